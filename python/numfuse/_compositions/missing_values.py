"""The functions that skip or replace NaN. A slice of nothing else gives NaN without a warning."""

import functools
from typing import Any

import numpy

from .. import _core
from .._functions import composes
from .arguments import has_axes, is_real
from .parts import as_int, np
from .reductions import dropped


def _without_nans(a: Any, neutral: float) -> Any:
    return np.where(np.isnan(a), neutral, a) if a.dtype.kind in "fc" else a


def _replacing(name: str, neutral: int, a: Any, *args: Any, **kwargs: Any) -> Any:
    if not has_axes(a):
        return NotImplemented
    return getattr(np, name)(_without_nans(a, neutral), *args, **kwargs)


for _name, _neutral in (("sum", 0), ("prod", 1), ("cumsum", 0), ("cumprod", 1)):
    composes(getattr(numpy, f"nan{_name}"))(functools.partial(_replacing, _name, _neutral))


def _position(name: str, worst: float, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    if not has_axes(a):
        return NotImplemented
    is_empty = np.isnan(a).all(axis, keepdims=True).any()
    _core.require_equal(as_int(is_empty), 0, "All-NaN slice encountered")
    return getattr(_without_nans(a, worst), name)(axis, keepdims=keepdims)


composes(numpy.nanargmax)(functools.partial(_position, "argmax", -numpy.inf))
composes(numpy.nanargmin)(functools.partial(_position, "argmin", numpy.inf))


def _sum_and_count(a: Any, terms: Any, axis: Any) -> tuple[Any, Any]:
    is_number = ~np.isnan(a)
    total = np.where(is_number, terms, 0).sum(axis, keepdims=True)
    return total, is_number.sum(axis, keepdims=True)


def _mean(a: Any, axis: Any) -> Any:
    total, count = _sum_and_count(a, a, axis)
    total /= count
    return total


@composes(numpy.nanmean)
def _nanmean(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    if not has_axes(a):
        return NotImplemented
    if a.dtype.kind not in "fc":
        return a.mean(axis, keepdims=keepdims)
    return dropped(_mean(a, axis), axis, keepdims)


@composes(numpy.nanvar)
def _nanvar(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    if not has_axes(a) or a.dtype.kind == "c" or not is_real(ddof):
        return NotImplemented
    if a.dtype.kind != "f":
        return a.var(axis, ddof=ddof, keepdims=keepdims)
    total, count = _sum_and_count(a, (a - _mean(a, axis)) ** 2, axis)
    total /= count - ddof
    return dropped(np.where(count - ddof > 0, total, numpy.nan), axis, keepdims)


@composes(numpy.nanstd)
def _nanstd(*args: Any, **kwargs: Any) -> Any:
    variance = _nanvar(*args, **kwargs)
    return variance if variance is NotImplemented else np.sqrt(variance)


@composes(numpy.nan_to_num)
def _nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    if not (has_axes(x) and x.dtype.kind == "f" and type(copy) is bool):
        return NotImplemented
    largest = numpy.finfo(x.dtype).max
    masks = np.isnan(x), x == numpy.inf, x == -numpy.inf
    values = nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
    if not all(map(is_real, values)):
        return NotImplemented
    result = x.copy("K") if copy else x
    for mask, value in zip(masks, values, strict=True):
        result[mask] = value
    return result
