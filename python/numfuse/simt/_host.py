"""Memory, streams and events. Staging reads this module as if it were the user's."""

import time
import types
from typing import Any

import numpy

from .. import _core
from .._functions import wrap
from .._jit.values import Intrinsic, numpy_type

__numfuse_staged__ = True

_array, _empty, _empty_like = map(wrap, (numpy.array, numpy.empty, numpy.empty_like))
_as_dtype = Intrinsic(lambda state, dtype: dtype, numpy_type)
synchronize = Intrinsic(lambda state: None, _core.sync)


def to_device(
    obj: Any, stream: Any = 0, copy: bool = True, to: Any = None, *, device: str | None = None
) -> Any:
    """Return a copy of an array as numfuse's, or fill the array `to`."""
    if to is not None:
        if copy:
            to.copy_to_device(obj)
        return to
    return _array(obj) if device is None else _array(obj).to_device(device)


def device_array(
    shape: Any,
    dtype: Any = float,
    strides: None = None,
    order: str = "C",
    stream: Any = 0,
    *,
    device: str | None = None,
) -> Any:
    """Return an array without values."""
    if strides is not None:
        raise ValueError("device_array takes an order, but no strides")
    if device is None:
        return _empty(shape, _as_dtype(dtype), order)
    return _empty(shape, _as_dtype(dtype), order, device=device)


def device_array_like(ary: Any, stream: Any = 0) -> Any:
    """The same with the shape, dtype and order of another array."""
    return _empty_like(ary)


def pinned_array(shape: Any, dtype: Any = float, strides: None = None, order: Any = "C") -> Any:
    """Return an ordinary NumPy array without values."""
    return numpy.empty(shape, _as_dtype(dtype), order)


def is_available() -> bool:
    """Kernels can always run, on the CPU if need be."""
    return True


def stream() -> Any:
    """There is one stream, so launches and copies happen in order."""
    return types.SimpleNamespace(synchronize=synchronize)


class event:
    """A moment at which all earlier work had finished."""

    def __init__(self, timing: bool = True) -> None:
        self.seconds = float("nan")

    def record(self, stream: Any = 0) -> None:
        _core.sync()
        self.seconds = time.perf_counter()

    def synchronize(self) -> None:
        """`record` has waited already."""

    def elapsed_time(self, evtend: "event") -> float:
        """In milliseconds."""
        return 1000 * (evtend.seconds - self.seconds)


event_elapsed_time = event.elapsed_time
