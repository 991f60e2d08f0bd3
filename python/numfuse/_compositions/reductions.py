"""Reductions that are other reductions in disguise."""

from typing import Any

import numpy

from .._functions import composes, wrap
from .arguments import has_axes, is_axis

_REDUCTIONS = {
    numpy.add: numpy.sum,
    numpy.multiply: numpy.prod,
    numpy.maximum: numpy.max,
    numpy.minimum: numpy.min,
    numpy.logical_or: numpy.any,
    numpy.logical_and: numpy.all,
}


@composes(numpy.ufunc.reduce)
def _reduce(ufunc: Any, array: Any, /, axis: Any = 0, *, keepdims: Any = False) -> Any:
    if ufunc not in _REDUCTIONS or not has_axes(array):
        return NotImplemented
    return wrap(_REDUCTIONS[ufunc])(array, axis, keepdims=keepdims)


@composes(numpy.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    if not (has_axes(x) and x.dtype.char in "fd" and (axis is None or is_axis(axis, x))):
        return NotImplemented
    is_of_vectors = axis is not None or x.ndim == 1
    if not (ord is None or (is_of_vectors and type(ord) is int and ord == 2)):
        return NotImplemented
    return wrap(numpy.sqrt)((x * x).sum(axis, keepdims=keepdims))


@composes(numpy.ptp)
def _ptp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    if not has_axes(a):
        return NotImplemented
    return wrap(numpy.subtract)(a.max(axis, keepdims=keepdims), a.min(axis, keepdims=keepdims))


@composes(numpy.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    if not has_axes(a):
        return NotImplemented
    return a.astype(bool, copy=False).sum(axis, numpy.intp, keepdims=keepdims)


def _without_nans(reduction: Any, neutral: int) -> Any:
    def composition(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        if not (has_axes(a) and a.dtype.kind in "fc"):
            return NotImplemented
        numbers = wrap(numpy.where)(wrap(numpy.isnan)(a), neutral, a)
        return wrap(reduction)(numbers, axis, keepdims=keepdims)

    return composition


composes(numpy.nansum)(_without_nans(numpy.sum, 0))
composes(numpy.nanprod)(_without_nans(numpy.prod, 1))
