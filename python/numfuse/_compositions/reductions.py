"""The options of reductions, and reductions that are others in disguise."""

import functools
from typing import Any

import numpy

from .. import _core
from .._functions import composes, wrap
from . import parts
from .arguments import are_arrays, has_axes, is_axis, is_operand
from .parts import into, np, on_axis

_ABSENT: Any = object()


@composes(numpy.ufunc.reduce)
def _reduce(
    ufunc: Any,
    array: Any,
    /,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = _ABSENT,
    where: Any = True,
) -> Any:
    if ufunc.nin != 2 or not has_axes(array):
        return NotImplemented
    if where is True and initial is _ABSENT:
        return into(out, parts.reduce(ufunc.__name__, array, axis, dtype, keepdims), "no")
    is_extreme = ufunc in (numpy.maximum, numpy.minimum, numpy.fmax, numpy.fmin)
    neutral = initial if is_extreme else ufunc.identity
    if not is_operand(neutral) or not (initial is _ABSENT or is_operand(initial)):
        return NotImplemented
    own = ufunc.reduce(numpy.zeros(1, array.dtype), dtype=dtype).dtype
    if where is not True:
        if not (has_axes(where) and where.dtype == bool):
            return NotImplemented
        chosen = np.broadcast_to(where, array.shape)
        array = np.where(chosen, array.astype(own), np.full((), neutral, own))
    if initial is not _ABSENT:
        start = np.empty((), own)
        start[()] = initial
        if ufunc.identity is None and (_core.is_staging() or array.size == 0):
            array = _never_empty(array, axis, start) if is_extreme else NotImplemented
            if array is NotImplemented:
                return array
    result = parts.reduce(ufunc.__name__, array, axis, dtype, True)
    if initial is not _ABSENT:
        result = wrap(ufunc)(start, result)
    return into(out, dropped(result, axis, keepdims), "no")


def _never_empty(array: Any, axis: Any, start: Any) -> Any:
    """For a reduction that may have no terms: `start` becomes one."""
    if axis is None:
        array, axis = array.ravel()[(None,) * (array.ndim - 1)], -1
    if not is_axis(axis, array):
        return NotImplemented
    shape = [1 if other == axis % array.ndim else n for other, n in enumerate(array.shape)]
    return np.concatenate((np.broadcast_to(start, shape), array), axis)


def _in_given_type(ufunc: Any, a: Any, axis: Any = None, *args: Any, **kwargs: Any) -> Any:
    return _reduce(ufunc, a, axis, *args, **kwargs)


def _in_own_type(ufunc: Any, a: Any, axis: Any = None, *args: Any, **kwargs: Any) -> Any:
    return _reduce(ufunc, a, axis, None, *args, **kwargs)


for _names, _composition, _ufunc in (
    ("sum", _in_given_type, numpy.add),
    ("prod", _in_given_type, numpy.multiply),
    ("max amax", _in_own_type, numpy.maximum),
    ("min amin", _in_own_type, numpy.minimum),
):
    _originals = [getattr(numpy, name) for name in _names.split()]
    composes(*_originals, getattr(numpy.ndarray, _names.split()[0]))(
        functools.partial(_composition, _ufunc)
    )


@composes(numpy.mean, numpy.ndarray.mean)
def _mean(
    a: Any, axis: Any = None, *, out: Any = None, keepdims: Any = False, where: Any = True
) -> Any:
    if not has_axes(a) or a.dtype.char not in "fdFD" or (out is None and where is True):
        return NotImplemented
    if where is True:
        return into(out, a.mean(axis, keepdims=keepdims), "no")
    total = a.sum(axis, keepdims=True, where=where)
    total /= np.broadcast_to(where, a.shape).sum(axis, keepdims=True)
    return into(out, dropped(total, axis, keepdims), "no")


def dropped(result: Any, axis: Any, keepdims: Any) -> Any:
    """The result of a reduction that has kept its axes so far."""
    if keepdims:
        return result
    result = result.squeeze(tuple(range(result.ndim)) if axis is None else axis)
    return result if result.ndim else result[()]


@composes(numpy.average)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False) -> Any:
    if weights is None:
        return a.mean(axis, keepdims=keepdims) if has_axes(a) else NotImplemented
    # Weights that sum to zero raise ZeroDivisionError, which only NumPy can do.
    if _core.is_staging() or not (are_arrays((a, weights)) and a.dtype == weights.dtype == float):
        return NotImplemented
    if weights.shape != a.shape:
        if not (is_axis(axis, a) and weights.shape == (a.shape[axis],)):
            return NotImplemented
        weights = on_axis(weights, axis, a.ndim)
    total, scale = (x.sum(axis, keepdims=True) for x in (a * weights, weights))
    return dropped(total / scale, axis, keepdims) if scale.all() else NotImplemented


@composes(numpy.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    if not (has_axes(x) and x.dtype.char in "fdFD" and (axis is None or is_axis(axis, x))):
        return NotImplemented
    is_of_vectors = axis is not None or x.ndim == 1
    if type(ord) not in (int, float, str, type(None)):
        return NotImplemented
    if ord is None or (ord == 2 if is_of_vectors else ord == "fro" and x.ndim == 2):
        squares = x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x
        return np.sqrt(squares.sum(axis, keepdims=keepdims))
    if is_of_vectors and ord == 1:
        return abs(x).sum(axis, keepdims=keepdims)
    if is_of_vectors and ord == numpy.inf and x.size > 0:
        return abs(x).max(axis, keepdims=keepdims)
    return NotImplemented


@composes(numpy.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    if not has_axes(a):
        return NotImplemented
    return a.astype(bool, copy=False).sum(axis, numpy.intp, keepdims=keepdims)


@composes(numpy.cov)
def _cov(m: Any, *, rowvar: Any = True) -> Any:
    if not (has_axes(m, 2) and m.ndim == 2 and m.dtype.kind in "iuf" and type(rowvar) is bool):
        return NotImplemented
    samples = (m if rowvar else m.T).astype(float)
    if samples.shape[0] < 2 or samples.shape[1] < 2:
        return NotImplemented
    centred = samples - samples.mean(1, keepdims=True)
    return centred @ centred.T * np.divide(1, samples.shape[1] - 1)
