"""The options and methods of ufuncs, and the ufuncs that are not in the table of operations."""

from typing import Any

import numpy

from .. import _core
from .._core import ndarray
from .._functions import composes, wrap
from . import parts
from .arguments import are_arrays, has_axes, is_operand, type_of
from .parts import converted, into, np

_BORROWED = (numpy.bitwise_count, numpy.ldexp, numpy.nextafter, numpy.spacing)
_OPTIONS_THAT_CHANGE_NOTHING = {"casting": "same_kind", "order": "K", "subok": True}


def _borrowed(ufunc: Any, inputs: Any, dtypes: Any) -> Any:
    # Of the shape and layout that any ufunc gives. Nothing reads it, so it is never computed.
    model = np.logical_and(inputs[0], inputs[-1])
    if type(model) is not ndarray:
        return NotImplemented
    result = np.empty_like(model, dtypes[-1])
    _core.call_routine(parts.borrow_loop(ufunc.__name__, *dtypes), result, *inputs)
    return result


@composes(numpy.ufunc)
def _call(
    ufunc: Any, *inputs: Any, out: Any = None, where: Any = True, dtype: Any = None, **options: Any
) -> Any:
    if len(inputs) == ufunc.nin + 1 and out is None:
        inputs, out = inputs[:-1], inputs[-1]
    if not (ufunc.nout == 1 and len(inputs) == ufunc.nin and all(map(is_operand, inputs))):
        return NotImplemented
    is_special = ufunc in _BORROWED or ufunc is numpy.float_power
    if ufunc.signature or not (is_special or options or dtype is not None or where is not True):
        return NotImplemented
    if ndarray not in map(type, inputs) or options.items() - _OPTIONS_THAT_CHANGE_NOTHING.items():
        return NotImplemented
    if is_special or dtype is not None:
        given = (*map(type_of, inputs), None)
        forced = (*[None] * ufunc.nin, None if dtype is None else numpy.dtype(dtype))
        dtypes = ufunc.resolve_dtypes(given, signature=forced)
        inputs = tuple(map(converted, inputs, dtypes))
    if ufunc in _BORROWED:
        result = _borrowed(ufunc, inputs, dtypes)
    elif ufunc is numpy.power and where is not True and numpy.dtype(type_of(inputs[1])).kind == "i":
        return NotImplemented  # Only the chosen exponents must not be negative.
    else:
        result = wrap(numpy.power if ufunc is numpy.float_power else ufunc)(*inputs)
    (out,) = out if type(out) is tuple else (out,)
    if out is None or result is NotImplemented:
        return result if where is True else NotImplemented
    if not (has_axes(out) and numpy.can_cast(result.dtype, out.dtype, "same_kind")):
        return NotImplemented
    return out if _copy_where(out, result, where) is None else NotImplemented


def _copy_where(destination: Any, source: Any, where: Any) -> Any:
    if where is not True and not (type(where) is ndarray and where.dtype == bool):
        return NotImplemented
    source = np.broadcast_to(converted(source, destination.dtype), destination.shape)
    if where is not True:
        source = np.where(np.broadcast_to(where, destination.shape), source, destination)
    destination[...] = source
    return None


@composes(numpy.copyto)
def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> Any:
    if not (has_axes(dst) and is_operand(src)):
        return NotImplemented
    own = type_of(src)
    own = numpy.result_type(dst.dtype, own(0)) if isinstance(own, type) else own
    if not (
        numpy.can_cast(own, dst.dtype, casting) and numpy.can_cast(own, dst.dtype, "same_kind")
    ):
        return NotImplemented
    return _copy_where(dst, src, where)


@composes(numpy.divmod, numpy.ndarray.__divmod__)
def _divmod(a: Any, b: Any, /) -> Any:
    if not (is_operand(a) and is_operand(b) and (has_axes(a) or has_axes(b))):
        return NotImplemented
    numpy.divmod.resolve_dtypes((type_of(a), type_of(b), None, None))
    return np.floor_divide(a, b), np.remainder(a, b)


composes(numpy.ndarray.__rdivmod__)(lambda b, a: _divmod(a, b))


@composes(numpy.modf)
def _modf(x: Any, /) -> Any:
    if not has_axes(x):
        return NotImplemented
    x = x.astype(numpy.modf.resolve_dtypes((x.dtype, None, None))[0], copy=False)
    whole = np.trunc(x)
    return np.copysign(np.where(np.isinf(x), 0, x - whole), x), whole


@composes(numpy.frexp)
def _frexp(x: Any, /) -> Any:
    if not has_axes(x):
        return NotImplemented
    x = x.astype(numpy.frexp.resolve_dtypes((x.dtype, None, None))[0], copy=False)
    size = np.where(np.isfinite(x) & (x != 0), abs(x), 0.5).astype(float)
    # The logarithm may round across a power of two.
    guess = np.floor(np.log2(size)).astype(numpy.intc)
    scaled = np.ldexp(size, -guess)
    exponent = guess + (scaled >= 1) + (scaled >= 2)
    return np.ldexp(x, -exponent), exponent


@composes(numpy.ufunc.outer)
def _outer(ufunc: Any, a: Any, b: Any, /, **options: Any) -> Any:
    if ufunc.nin != 2 or ufunc.signature or not are_arrays((a, b)):
        return NotImplemented
    return wrap(ufunc)(a[(..., *[None] * b.ndim)], b, **options)


@composes(numpy.ufunc.accumulate)
def _accumulate(
    ufunc: Any, array: Any, /, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    if ufunc.nin != 2 or not has_axes(array):
        return NotImplemented
    return into(out, parts.accumulate(ufunc.__name__, array, axis, dtype), "no")


def _cumulative(ufunc: Any) -> Any:
    def composition(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        if axis is None and has_axes(a):
            a, axis = a.ravel(), 0
        return _accumulate(ufunc, a, axis, dtype, out)

    return composition


composes(numpy.cumsum, numpy.ndarray.cumsum)(_cumulative(numpy.add))
composes(numpy.cumprod, numpy.ndarray.cumprod)(_cumulative(numpy.multiply))


@composes(numpy.ufunc.at)
def _at(ufunc: Any, a: Any, indices: Any, b: Any = None, /) -> Any:
    if not has_axes(a) or ufunc.nin != (1 if b is None else 2):
        return NotImplemented
    return parts.update_at(ufunc.__name__, a, indices, False if b is None else b)
