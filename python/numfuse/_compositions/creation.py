"""Ranges, grids and triangles."""

import math
from typing import Any

import numpy

from .. import _core
from .._functions import composes, wrap
from .arguments import are_arrays, has_axes

# A shorter range is quicker to make at once than to record.
_LONG_RANGE = 4096
# Up to here every integer is a float, and no sum of two overflows.
_EXACT = 2**53


def _are_numbers(*values: Any) -> bool:
    return all(
        type(value) in (int, float, numpy.float64) and abs(value) < _EXACT for value in values
    )


@composes(numpy.arange)
def _arange(*args: Any, dtype: Any = None) -> Any:
    if not 1 <= len(args) <= 3 or not _are_numbers(*args):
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
def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    if not _are_numbers(start, stop, num) or type(num) is not int or num < _LONG_RANGE:
        return NotImplemented
    step = (stop - float(start)) / (num - 1 if endpoint else num)
    if step == 0:
        return NotImplemented
    positions = _core.iota(num)
    values = positions * step + start
    return wrap(numpy.where)(positions == num - 1, stop, values) if endpoint else values


@composes(numpy.meshgrid)
def _meshgrid(*xi: Any, indexing: Any = "xy", sparse: Any = False) -> Any:
    if not are_arrays(xi) or indexing not in ("xy", "ij") or type(sparse) is not bool:
        return NotImplemented
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    lines = [x.reshape(-1) for x in xi]
    grids = [
        line[tuple(slice(None) if other == axis else None for other in range(len(xi)))]
        for line, axis in zip(lines, axes, strict=True)
    ]
    if not sparse:
        shape = [lines[axis].shape[0] for axis in axes]
        grids = [wrap(numpy.broadcast_to)(grid, shape) for grid in grids]
    return tuple(grid.copy() for grid in grids)


def _triangle(m: Any, k: Any, is_upper: bool) -> Any:
    if not (has_axes(m, 2) and type(k) is int and abs(k) < _EXACT):
        return NotImplemented
    rows, columns = _core.iota(m.shape[-2])[:, None], _core.iota(m.shape[-1]) - k
    is_kept = rows <= columns if is_upper else rows >= columns
    return wrap(numpy.where)(is_kept, m, wrap(numpy.zeros)(1, m.dtype))


@composes(numpy.triu)
def _triu(m: Any, k: Any = 0) -> Any:
    return _triangle(m, k, True)


@composes(numpy.tril)
def _tril(m: Any, k: Any = 0) -> Any:
    return _triangle(m, k, False)
