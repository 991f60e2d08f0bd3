"""What a thread can say. Staging reads this module as if it were the user's."""

import functools
import types
from typing import Any

import numpy

from .._jit import threads
from .._jit.values import Intrinsic

__numfuse_staged__ = True

# Where a thread is


def _axes(first: int) -> Any:
    return types.SimpleNamespace(
        **{
            name: Intrinsic(functools.partial(threads.index, position=first + axis), is_value=True)
            for axis, name in enumerate("xyz")
        }
    )


threadIdx, blockIdx, blockDim, gridDim = map(_axes, (0, 3, 6, 9))
laneid = Intrinsic(threads.lane, is_value=True)
warpsize = 32
grid = Intrinsic(threads.grid)
gridsize = Intrinsic(threads.gridsize)

shared = types.SimpleNamespace(array=Intrinsic(threads.shared_array))
local = types.SimpleNamespace(array=Intrinsic(threads.local_array))
const = types.SimpleNamespace(array_like=lambda array: array)

# Barriers

syncthreads = Intrinsic(lambda state: state.program.barrier())
threadfence = threadfence_block = threadfence_system = Intrinsic(
    lambda state: state.program.fence()
)


def syncthreads_count(predicate: Any) -> Any:
    """A barrier that gives how many of the block's threads have a true `predicate`."""
    count = shared.array(1, numpy.int64)
    syncthreads()
    count[0] = 0
    syncthreads()
    if predicate:
        atomic.add(count, 0, 1)
    syncthreads()
    return count[0]


def syncthreads_and(predicate: Any) -> Any:
    return int(syncthreads_count(not predicate) == 0)


def syncthreads_or(predicate: Any) -> Any:
    return int(syncthreads_count(predicate) != 0)


# Atomics. Each gives what the element was.


def _atomic(function: str, kinds: str) -> Intrinsic:
    return Intrinsic(functools.partial(threads.atomic, function, kinds))


_swap, _maximum, _minimum = (_atomic(name, "iuf") for name in ("astype", "maximum", "minimum"))
atomic = types.SimpleNamespace(
    add=_atomic("add", "iufc"),
    sub=_atomic("subtract", "iufc"),
    # A NaN that is in the array stays, and one that is given changes nothing.
    max=lambda array, idx, val: _maximum(array, idx, _unless_nan(val, -numpy.inf)),
    min=lambda array, idx, val: _minimum(array, idx, _unless_nan(val, numpy.inf)),
    nanmax=_atomic("fmax", "iuf"),
    nanmin=_atomic("fmin", "iuf"),
    and_=_atomic("bitwise_and", "iu"),
    or_=_atomic("bitwise_or", "iu"),
    xor=_atomic("bitwise_xor", "iu"),
    inc=_atomic("increment", "u"),
    dec=_atomic("decrement", "u"),
    exch=_swap,
    cas=lambda array, idx, old, val: _swap(array, idx, val, old),
    compare_and_swap=lambda array, old, val: _swap(array, 0, val, old),
)


def _unless_nan(value: Any, otherwise: float) -> Any:
    if isinstance(value, (float, numpy.floating)) and value != value:
        return type(value)(otherwise)
    return value


# Warps. A mask has a bit for each lane that takes part.

_shuffle = Intrinsic(threads.shuffle)
_lane = Intrinsic(threads.lane)
ballot_sync = Intrinsic(threads.ballot)
syncwarp = Intrinsic(lambda state, mask=0xFFFFFFFF: state.program.warp_barrier(mask))


def shfl_sync(mask: int, value: Any, src_lane: int) -> Any:
    return _shuffle(mask, value, src_lane & 31)


def shfl_up_sync(mask: int, value: Any, delta: int) -> Any:
    return _shuffle(mask, value, _lane() - delta if _lane() >= delta else _lane())


def shfl_down_sync(mask: int, value: Any, delta: int) -> Any:
    return _shuffle(mask, value, _lane() + delta if _lane() + delta < 32 else _lane())


def shfl_xor_sync(mask: int, value: Any, lane_mask: int) -> Any:
    return _shuffle(mask, value, _lane() ^ lane_mask if lane_mask < 32 else _lane())


def any_sync(mask: int, predicate: Any) -> Any:
    return ballot_sync(mask, predicate) != 0


def all_sync(mask: int, predicate: Any) -> Any:
    return ballot_sync(mask, not predicate) == 0


def eq_sync(mask: int, predicate: Any) -> Any:
    return any_sync(mask, predicate) == all_sync(mask, predicate)
