"""Ranges and grids."""

import math
from typing import Any

import numpy

from .. import _core
from .._functions import composed, composes
from .arguments import are_arrays, is_integer, is_operand, is_real, type_of
from .parts import as_array, as_int, iota, np, on_axis

# A shorter range is quicker to make at once than to record.
_LONG_RANGE = 4096
# Up to here every integer is a float, and no sum of two overflows.
_EXACT = 2**53


def are_plain_numbers(*values: Any) -> bool:
    return all(
        is_real(value)
        and type_of(value) in (int, float, numpy.dtype(int), numpy.dtype(float))
        and (type(value) is _core.Scalar or abs(value) < _EXACT)
        for value in values
    )


def _is_worth_recording(count: Any) -> bool:
    return _core.is_staging() or _LONG_RANGE <= count < _EXACT


def _count(start: Any, stop: Any, step: Any) -> Any:
    """Of the points from `start` up to `stop`."""
    if _core.Scalar not in map(type, (start, stop, step)):
        return max(math.ceil((stop - start) / step), 0)
    if all(map(is_integer, (start, stop, step))) and type(step) is int and step:
        distance = stop - start if step > 0 else start - stop
        return _core.most((distance + (abs(step) - 1)) // abs(step), 0)
    _core.require_nonzero(as_int(np.not_equal(step, 0)), "division by zero")
    length = np.ceil(np.divide(np.subtract(stop, start), step))
    _core.require_equal(as_int(np.less(length, _EXACT)), 1, "cannot compute the length")
    return as_int(np.maximum(length, 0))


@composes(numpy.arange)
def _arange(*args: Any, dtype: Any = None) -> Any:
    if not 1 <= len(args) <= 3 or not are_plain_numbers(*args):
        return NotImplemented
    start, stop, step = (0, *args, 1)[:3] if len(args) == 1 else (*args, 1)[:3]
    count = _count(start, stop, step)
    if not _is_worth_recording(count):
        return NotImplemented
    are_integers = all(map(is_integer, args))
    dtype = numpy.dtype((int if are_integers else float) if dtype is None else dtype)
    if are_integers and dtype.char in "ld":
        return (iota(count) * step + start).astype(dtype, copy=False)
    if are_integers and dtype.kind in "iu":
        # NumPy checks only the first two elements, and lets the rest wrap.
        as_array(start, dtype)
        as_array(start + step * _core.least(_core.most(count - 1, 0), 1), dtype)
        return (iota(count) * step + start).astype(dtype)
    if dtype.char not in "fd":
        return NotImplemented
    # NumPy sets the first two elements, and takes their difference as the step for the rest.
    first, second = as_array(start, dtype), as_array(np.add(start, step), dtype)
    positions = iota(count)
    values = positions.astype(dtype) * (second - first) + first
    return np.where(positions == 0, first, np.where(positions == 1, second, values))


def evenly_spaced(start: Any, stop: Any, num: Any, endpoint: bool) -> Any:
    """`linspace` between arrays of one element."""
    positions, intervals = iota(num), num - 1 if endpoint else num
    span = stop - start
    step = span / _core.most(intervals, 1)
    values = np.where(step == 0, positions / _core.most(intervals, 1) * span, positions * step)
    if not endpoint:
        return values + start
    return np.where(positions == _core.most(intervals, 1), stop, values + start)


@composes(numpy.linspace)
def _linspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, *, dtype: Any = float
) -> Any:
    if not (are_plain_numbers(start, stop) and is_integer(num) and _is_worth_recording(num)):
        return NotImplemented
    if type(endpoint) is not bool or numpy.dtype(dtype).kind not in "fc":
        return NotImplemented
    values = evenly_spaced(as_array(start, float), as_array(stop, float), num, endpoint)
    return values.astype(numpy.dtype(dtype), copy=False)


def _grids(lines: list[Any], is_sparse: bool) -> Any:
    grids = tuple(on_axis(line, axis, len(lines)) for axis, line in enumerate(lines))
    if is_sparse:
        return grids
    stacked = np.empty((len(lines), *(line.size for line in lines)), lines[0].dtype)
    for axis, grid in enumerate(grids):
        stacked[axis] = grid
    return stacked


@composes(numpy.meshgrid)
def _meshgrid(*xi: Any, indexing: Any = "xy", sparse: Any = False) -> Any:
    if not are_arrays(xi) or indexing not in ("xy", "ij") or type(sparse) is not bool:
        return NotImplemented
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    lines = [x.reshape(-1) for x in xi]
    grids = [on_axis(line, axis, len(xi)) for line, axis in zip(lines, axes, strict=True)]
    if not sparse:
        shape = [lines[axis].shape[0] for axis in axes]
        grids = [np.broadcast_to(grid, shape) for grid in grids]
    return tuple(grid.copy() for grid in grids)


@composes(numpy.indices)
def _indices(dimensions: Any, dtype: Any = int, sparse: Any = False) -> Any:
    if not (type(dimensions) in (tuple, list) and dimensions and type(sparse) is bool):
        return NotImplemented
    if not _is_worth_recording(0 if _core.is_staging() else math.prod(dimensions)):
        return NotImplemented
    return _grids([iota(count).astype(dtype) for count in dimensions], sparse)


def grid_maker(original: Any) -> _core.Function:
    """The indexing of `mgrid` or `ogrid`."""

    def composition(key: Any) -> Any:
        if type(key) is slice and type(key.step) is not complex:
            return _arange(
                0 if key.start is None else key.start, key.stop, 1 if key.step is None else key.step
            )
        keys = key if type(key) is tuple else (key,)
        axes, are_integers = [], True
        for one in keys:
            if type(one) is not slice:
                return NotImplemented
            start, step = 0 if one.start is None else one.start, 1 if one.step is None else one.step
            is_count = is_operand(step) and type_of(step) is complex
            if not are_plain_numbers(start, one.stop, *[step] * (not is_count)):
                return NotImplemented
            are_integers &= all(map(is_integer, (start, one.stop, step)))
            if is_count:
                count = as_int(np.absolute(step))
                step = np.divide(np.subtract(one.stop, start), _core.most(count - 1, 1))
            else:
                count = _count(start, one.stop, step)
                if type(count) is int and count == 0:
                    return NotImplemented
            axes.append((count, step, start))
        if not _is_worth_recording(0 if _core.is_staging() else math.prod(a[0] for a in axes)):
            return NotImplemented
        dtype = int if are_integers else float
        lines = [iota(count).astype(dtype) * step + start for count, step, start in axes]
        return _grids(lines, original.sparse) if type(key) is tuple else lines[0]

    return composed(original.__getitem__, composition, counted=False)
