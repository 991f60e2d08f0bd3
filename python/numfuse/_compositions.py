"""NumPy functions that are a few compiled operations put together."""

import math
from typing import Any

import numpy

from . import _core
from ._core import ndarray
from ._functions import composes, wrap

# A shorter range is quicker to make at once than to record.
_LONG_RANGE = 4096
# Up to here every integer is a float, and no sum of two overflows.
_EXACT = 2**53


def _are_numbers(*values: Any) -> bool:
    return all(
        type(value) in (int, float, numpy.float64) and abs(value) < _EXACT for value in values
    )


@composes(numpy.arange)
def _arange(*args: Any, dtype: Any = None, **options: Any) -> Any:
    if options or not 1 <= len(args) <= 3 or not _are_numbers(*args):
        return NotImplemented
    start, stop, step = (0, *args, 1)[:3] if len(args) == 1 else (*args, 1)[:3]
    are_integers = type(start) is type(stop) is type(step) is int
    own = numpy.int64 if are_integers else numpy.float64
    is_float = dtype in (float, numpy.float64) or own is numpy.float64
    if step == 0 or dtype not in (None, own, float, numpy.float64):
        return NotImplemented
    length = (stop - start) / step
    # NumPy sets the first two elements, and takes their difference as the step for the rest.
    delta = (start + step) - start
    if not _LONG_RANGE <= length < _EXACT or start + delta != start + step or _is_minus_zero(start):
        return NotImplemented
    positions = _core.iota(math.ceil(length))
    return positions * (float(delta) if is_float else delta) + start


def _is_minus_zero(value: float) -> bool:
    return value == 0 and math.copysign(1, value) < 0


@composes(numpy.linspace)
def _linspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, *args: Any, **options: Any
) -> Any:
    if (
        args
        or options
        or not _are_numbers(start, stop, num)
        or type(num) is not int
        or num < _LONG_RANGE
    ):
        return NotImplemented
    step = (stop - float(start)) / (num - 1 if endpoint else num)
    if step == 0:
        return NotImplemented
    positions = _core.iota(num)
    values = positions * step + start
    return wrap(numpy.where)(positions == num - 1, stop, values) if endpoint else values


def _are_arrays(values: Any) -> bool:
    return type(values) in (list, tuple) and all(type(v) is ndarray and v.ndim for v in values)


@composes(numpy.hstack)
def _hstack(tup: Any, **options: Any) -> Any:
    if options or not _are_arrays(tup) or not tup:
        return NotImplemented
    return wrap(numpy.concatenate)(tup, 0 if tup[0].ndim == 1 else 1)


@composes(numpy.vstack)
def _vstack(tup: Any, **options: Any) -> Any:
    if options or not _are_arrays(tup):
        return NotImplemented
    return wrap(numpy.concatenate)([part[None] if part.ndim == 1 else part for part in tup])


@composes(numpy.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    is_plain = ord is None and (axis is None or type(axis) is int)
    if not (is_plain and type(x) is ndarray and x.dtype.char in "fd"):
        return NotImplemented
    return wrap(numpy.sqrt)((x * x).sum(axis, keepdims=keepdims))


@composes(numpy.require)
def _require(a: Any, dtype: Any = None, requirements: Any = None, **options: Any) -> Any:
    """NumPy sees only a view, which never owns its data."""
    if type(a) is not ndarray or not a.flags.owndata or not requirements:
        return NotImplemented
    others = [flag for flag in requirements if flag.upper() not in ("O", "OWNDATA")]
    return _core.function(numpy.require)(a, dtype, others, **options)


def _pad_widths(pad_width: Any, rank: int) -> list[list[int]] | None:
    if type(pad_width) is int:
        widths = [[pad_width, pad_width]] * rank
    elif type(pad_width) in (tuple, list):
        given = numpy.array(pad_width)
        if given.dtype.kind != "i" or given.shape not in ((1,), (2,), (1, 2), (rank, 2)):
            return None
        widths = numpy.broadcast_to(given, (rank, 2)).tolist()
    else:
        return None
    return widths if min(map(min, widths)) >= 0 else None


def _borders(part: Any, mode: str, before: int, after: int) -> tuple[Any, Any]:
    """What goes before and after `part` along its first axis."""
    if mode == "edge":
        stretch = wrap(numpy.broadcast_to)
        return stretch(part[:1], (before, *part.shape[1:])), stretch(
            part[-1:], (after, *part.shape[1:])
        )
    if mode == "wrap":
        return part[part.shape[0] - before :], part[:after]
    skipped = 1 if mode == "reflect" else 0
    return part[skipped : skipped + before][::-1], part[::-1][skipped : skipped + after]


@composes(numpy.pad)
def _pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    if type(array) is not ndarray or array.ndim == 0 or array.size < 1:
        return NotImplemented
    widths = _pad_widths(pad_width, array.ndim)
    if widths is None:
        return NotImplemented
    axes = list(zip(array.shape, widths, strict=True))
    order = "F" if array.flags.fnc else "C"

    if mode == "constant":
        value = options.pop("constant_values", 0)
        if options or not (
            type(value) is int or (type(value) is float and array.dtype.kind in "fc")
        ):
            return NotImplemented
        if array.dtype.kind in "iu" and not 0 <= value < 128:
            return NotImplemented
        padded = wrap(numpy.full)([n + sum(pair) for n, pair in axes], value, array.dtype, order)
        padded[tuple(slice(before, before + n) for n, (before, _) in axes)] = array
        return padded

    is_narrow = mode == "edge" or all(max(pair) < n for n, pair in axes)
    if options or mode not in ("edge", "wrap", "reflect", "symmetric") or not is_narrow:
        return NotImplemented
    padded = array.copy(order)
    for axis, (before, after) in enumerate(widths):
        if before or after:
            first, last = _borders(padded.swapaxes(0, axis), mode, before, after)
            pieces = (first.swapaxes(0, axis), padded, last.swapaxes(0, axis))
            padded = wrap(numpy.concatenate)(pieces, axis).copy(order)
    return padded
