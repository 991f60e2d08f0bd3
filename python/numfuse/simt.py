"""Kernels for the threads of a GPU, spelled as in `numba.cuda`. They run on a CPU too.

Staging reads this module as if it were the user's. `_jit.threads` has what it treats specially.
"""

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy

from . import _core
from ._errors import CompileError
from ._functions import wrap
from ._jit import threads as _threads
from ._jit.values import Intrinsic, numpy_type
from ._variants import Variants

__numfuse_staged__ = True

_FORALL_THREADS = 256


class Kernel:
    """What `jit` gives. `kernel[blocks, threads](*args)` launches it."""

    def __init__(self, function: Any) -> None:
        functools.update_wrapper(self, function)
        self.py_func = function
        self.variants = Variants(_enter, False, False, (CompileError, "compiled"))
        self.variants.origin = function

    def __getitem__(self, configuration: Any) -> Callable[..., None]:
        return lambda *args: _launch(self, configuration, args)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _call(self.py_func, args, kwargs)

    def forall(self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> Callable[..., None]:
        """A launch with at least `ntasks` threads along one axis."""
        threads = tpb or _FORALL_THREADS
        blocks = (ntasks + threads - 1) // threads
        return lambda *args: self[blocks, threads, stream, sharedmem](*args) if ntasks else None


def _enter(kernel: Kernel, configuration: Any, *args: Any) -> None:
    _launch(kernel, configuration, args)


def _launch_from_python(kernel: Kernel, configuration: Any, args: tuple[Any, ...]) -> None:
    kernel.variants.run((kernel, configuration, *args), {})


def _refuse_call(*_: Any) -> None:
    raise ValueError(_threads.NO_CONFIGURATION)


_launch = Intrinsic(_threads.launch, _launch_from_python)
_call = Intrinsic(_threads.call_from_kernel, _refuse_call)


def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Make a kernel, or with `device` a function for kernels to call.

    The types come from the arguments. A signature and Numba's other options have no effect.
    """
    if not isinstance(func_or_sig, types.FunctionType):
        return functools.partial(jit, device=device, **options)
    return func_or_sig if device else Kernel(func_or_sig)


# Memory of the host and of the device


def to_device(obj: Any, stream: Any = 0, copy: bool = True, to: Any = None, *, device: str | None = None) -> Any:
    """Return a copy of an array on the default device, or fill the array `to`."""
    source = obj if isinstance(obj, numpy.ndarray) else numpy.asarray(obj)
    target = device_array_like(source, device=device) if to is None else to
    if copy:
        target.copy_to_device(source)
    return target


def device_array(shape: Any, dtype: Any = float, strides: None = None, order: str = "C", stream: Any = 0, *, device: str | None = None) -> Any:
    """Return an array without values on the default device."""
    if strides is not None:
        raise ValueError("device_array takes an order, but no strides")
    return wrap(numpy.empty)(shape, numpy_type(dtype), order, device=device)


def device_array_like(ary: Any, stream: Any = 0, *, device: str | None = None) -> Any:
    """The same with the shape, dtype and order of another array."""
    order = "F" if ary.flags.f_contiguous and not ary.flags.c_contiguous else "C"
    return device_array(ary.shape, ary.dtype, order=order, device=device)


synchronize = Intrinsic(lambda state: None, _core.sync)


def is_available() -> bool:
    """Kernels can always run, on the CPU if need be."""
    return True


def stream() -> Any:
    """There is one stream, so launches and copies happen in order."""
    return types.SimpleNamespace(synchronize=synchronize)


# Where a thread is


def _axes(first: int) -> Any:
    return types.SimpleNamespace(**{
        name: Intrinsic(functools.partial(_threads.index, position=first + axis), is_value=True) for axis, name in enumerate("xyz")
    })


threadIdx, blockIdx, blockDim, gridDim = map(_axes, (0, 3, 6, 9))
laneid = Intrinsic(_threads.lane, is_value=True)
warpsize = 32
grid = Intrinsic(_threads.grid)
gridsize = Intrinsic(_threads.gridsize)

shared = types.SimpleNamespace(array=Intrinsic(_threads.shared_array))
local = types.SimpleNamespace(array=Intrinsic(_threads.local_array))
const = types.SimpleNamespace(array_like=lambda array: array)

# Barriers

syncthreads = Intrinsic(lambda state: state.program.barrier())
threadfence = threadfence_block = threadfence_system = Intrinsic(lambda state: state.program.fence())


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
    return Intrinsic(functools.partial(_threads.atomic, function, kinds))


_swap, _maximum, _minimum = (_atomic(name, "iuf") for name in ("astype", "maximum", "minimum"))
atomic = types.SimpleNamespace(
    add=_atomic("add", "iufc"),
    sub=lambda array, idx, val: atomic.add(array, idx, -val),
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

_shuffle = Intrinsic(_threads.shuffle)
_lane = Intrinsic(_threads.lane)
ballot_sync = Intrinsic(_threads.ballot)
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
