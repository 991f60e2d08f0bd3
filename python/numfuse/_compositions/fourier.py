"""FFTs, by NumPy's own loops, which numfuse shares out over its threads."""

import functools
import importlib
from typing import Any

import numpy

from .. import _core
from .._functions import composes
from .arguments import along, has_axes, is_axis, is_integer, is_real
from .parts import as_array, borrow_loop, empty_in_order, into, iota, np


@functools.cache
def _routine(name: str, dtype: numpy.dtype[Any], is_scaled: bool) -> tuple[int, Any, Any, Any]:
    """With the dtypes of its scale and its result, and the dtype that NumPy returns."""
    loops = importlib.import_module("numpy.fft._pocketfft_umath")
    ufunc = getattr(loops, "rfft_n_even" if name == "rfft" else name)
    real = numpy.result_type(numpy.empty(0, dtype).real.dtype, 1.0)
    returned = real if name == "irfft" else numpy.result_type(dtype, 1j)
    dtypes = ufunc.resolve_dtypes((dtype, real if is_scaled else int, returned))
    return borrow_loop(name, *dtypes), real, dtypes[2], returned


def _transform(
    name: str, a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None
) -> Any:
    if not (has_axes(a) and is_axis(axis, a) and (n is None or is_integer(n))):
        return NotImplemented
    if norm not in (None, "backward", "ortho", "forward"):
        return NotImplemented
    axis, length = axis % a.ndim, a.shape[axis]
    order = _core.axis_order(a)
    if n is None:
        n = (length - 1) * 2 if name == "irfft" else length
    _core.require_at_least(
        _core.least(n, length) if name == "irfft" else n, 1, "Invalid number of FFT data points"
    )
    if name == "rfft" and n is not length:  # Its routine goes by the length of the input.
        padded = np.zeros((*a.shape[:axis], n, *a.shape[axis + 1 :]), a.dtype)
        along(padded, axis, None, length)[...] = along(a, axis, None, n)
        a = padded
    is_scaled = norm == "ortho" or (norm == "forward") != name.startswith("i")
    routine, real, computed, returned = _routine(name, a.dtype, is_scaled)
    scale: Any = 1
    if is_scaled:
        points = as_array(n, real)
        scale = (1 / (np.sqrt(points) if norm == "ortho" else points))[0, ...]
    shape = (*a.shape[:axis], n // 2 + 1 if name == "rfft" else n, *a.shape[axis + 1 :])
    result = empty_in_order(shape, computed, order)
    _core.call_routine(routine, result.swapaxes(axis, -1), a.swapaxes(axis, -1), scale)
    return into(out, result.astype(returned, copy=False), "no")


def _transform_all(
    name: str,
    default_axes: Any,
    a: Any,
    s: Any = None,
    axes: Any = ...,
    norm: Any = None,
    out: Any = None,
) -> Any:
    axes = default_axes if axes is ... else axes
    if not has_axes(a) or (axes is None and s is not None):
        return NotImplemented
    axes = range(a.ndim) if axes is None else axes
    if not axes or not all(is_axis(axis, a) for axis in axes):
        return NotImplemented
    if s is None:
        if len({axis % a.ndim for axis in axes}) < len(axes):
            return NotImplemented
    elif not all(is_integer(n) and n > 0 for n in s):
        return NotImplemented
    steps = list(zip(axes, [None] * len(axes) if s is None else s, strict=True))
    names = [name.replace("r", "")] * (len(steps) - 1) + [name]
    for one, (axis, n) in list(zip(names, steps, strict=True))[:: 1 if name == "irfft" else -1]:
        a = _transform(one, a, n, axis, norm)
    return into(out, a, "no")


for _name in ("fft", "ifft", "rfft", "irfft"):
    composes(f"fft.{_name}")(functools.partial(_transform, _name))
    composes(f"fft.{_name}2")(functools.partial(_transform_all, _name, (-2, -1)))
    composes(f"fft.{_name}n")(functools.partial(_transform_all, _name, None))


def _shift(sign: int, x: Any, axes: Any = None) -> Any:
    if not has_axes(x):
        return NotImplemented
    axes = range(x.ndim) if axes is None else (axes,) if type(axes) is int else axes
    return np.roll(x, [x.shape[axis] // 2 * sign for axis in axes], list(axes))


composes("fft.fftshift")(functools.partial(_shift, 1))
composes("fft.ifftshift")(functools.partial(_shift, -1))


def _frequencies(is_real_input: bool, n: Any, d: Any = 1.0) -> Any:
    if not (_core.is_staging() and is_integer(n) and is_real(d)):
        return NotImplemented
    _core.require_nonzero(n, "division by zero")
    cycles = iota(n // 2 + 1 if is_real_input else n)
    if not is_real_input:
        cycles = np.where(cycles > (n - 1) // 2, cycles - n, cycles)
    return cycles * np.divide(1.0, np.multiply(n, d))


composes("fft.fftfreq")(functools.partial(_frequencies, False))
composes("fft.rfftfreq")(functools.partial(_frequencies, True))
