"""Differences, outer products and rounding."""

from typing import Any

import numpy

from .. import _core
from .._functions import composes, wrap
from .arguments import along, are_arrays, has_axes, is_axis


@composes(numpy.diff)
def _diff(a: Any, n: Any = 1, axis: Any = -1) -> Any:
    if not (has_axes(a) and type(n) is int and n > 0 and is_axis(axis, a)):
        return NotImplemented
    subtract = wrap(numpy.not_equal if a.dtype.kind == "b" else numpy.subtract)
    for _ in range(n):
        a = subtract(along(a, axis, 1, None), along(a, axis, None, -1))
    return a


def _derivative(f: Any, axis: int, step: Any) -> Any:
    twice = wrap(numpy.multiply)(2.0, step) if type(step) is _core.Scalar else 2.0 * step
    slope = wrap(numpy.empty_like)(f)
    for where, ahead, behind, distance in (
        ((1, -1), (2, None), (None, -2), twice),
        ((None, 1), (1, 2), (None, 1), step),
        ((-1, None), (-1, None), (-2, -1), step),
    ):
        rise = along(f, axis, *ahead) - along(f, axis, *behind)
        along(slope, axis, *where)[...] = rise / distance
    return slope


@composes(numpy.gradient)
def _gradient(f: Any, *steps: Any, axis: Any = None) -> Any:
    if not (has_axes(f) and f.dtype.char in "fd" and (axis is None or is_axis(axis, f))):
        return NotImplemented
    axes = range(f.ndim) if axis is None else [axis]
    steps = (steps or (1.0,)) * len(axes) if len(steps) < 2 else steps
    # Twice a staged step is a float64 of NumPy's, which would widen a float32.
    kinds = (int, float, numpy.float64, *[_core.Scalar] * (f.dtype.char == "d"))
    is_regular = len(steps) == len(axes) and all(type(step) in kinds for step in steps)
    if not is_regular or any(f.shape[axis] < 2 for axis in axes):
        return NotImplemented
    slopes = tuple(_derivative(f, axis, step) for axis, step in zip(axes, steps, strict=True))
    return slopes if len(slopes) > 1 else slopes[0]


@composes(numpy.outer)
def _outer(a: Any, b: Any) -> Any:
    return a.ravel()[:, None] * b.ravel()[None] if are_arrays((a, b)) else NotImplemented


@composes(numpy.ufunc.outer)
def _ufunc_outer(ufunc: Any, a: Any, b: Any, /) -> Any:
    if ufunc.nin != 2 or ufunc.signature or not are_arrays((a, b)):
        return NotImplemented
    return wrap(ufunc)(a[(..., *[None] * b.ndim)], b)


@composes(numpy.round, numpy.around, numpy.ndarray.round)
def _round(a: Any, decimals: Any = 0) -> Any:
    if not (has_axes(a) and a.dtype.kind == "f" and type(decimals) is int and decimals == 0):
        return NotImplemented
    return wrap(numpy.rint)(a)
