"""The types of what some callbacks return, so that compiled code can go on with the result.

These functions give a type that follows from the types of their arguments. Staging finds it by
calling them on small stand-ins, and random draws on a generator of its own.
"""

import math
import operator
import random
import time
import warnings
from typing import Any

import numpy

from .._core import Scalar
from .state import MOST_UNROLLED, State
from .values import (
    Bound,
    NewArray,
    Opaque,
    Record,
    Value,
    class_of,
    is_array,
    is_constant,
    is_tuple,
    number_type,
)

_OF_NUMPY = """allclose arange argsort array array_equal average clip concatenate convolve
correlate count_nonzero cross cumprod cumsum diff digitize dot eye flatnonzero full identity inner
interp isclose kron linspace logspace mean median nanmax nanmean nanmin nansum outer pad percentile
ptp repeat searchsorted sort std sum take tensordot tile trace trapezoid tril triu unique vdot where
det inv norm solve cholesky pinv fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn fftfreq
rfftfreq""".split()
_OF_TIME = [
    getattr(time, name + unit)
    for name in ("time", "perf_counter", "monotonic", "process_time")
    for unit in ("", "_ns")
]
_OF_RANDOM = ("random", "gauss", "normalvariate", "expovariate", "randint", "randrange")
_STAND_IN_EXTENT = 4


class _Unknown(Exception):
    pass


def _array_like(state: State, array: Value, fill: int) -> Any:
    shape = [
        n if type(n) is int and 0 < n < _STAND_IN_EXTENT else _STAND_IN_EXTENT for n in array.shape
    ]
    order = state.program.parts(array)[1]
    made = numpy.full(
        [shape[axis] for axis in order], 1 if array.dtype == bool else fill, array.dtype
    )
    if array.dtype.kind in "fc" and array.ndim == 2:
        numpy.fill_diagonal(made, 9)  # So that it can be inverted.
    return made.transpose(numpy.argsort(order))


def _stand_in(state: State, value: Value, fill: int) -> Any:
    if type(value) is Scalar and value.dtype != bool:  # A flag may decide the type.
        return class_of(value)(0.5 if value.dtype.kind == "f" else 2 * fill)
    if is_array(value):
        return _array_like(state, value, fill)
    if type(value) is Record and value.cls is list and value.place is None:
        return [_stand_in(state, cell.value, fill) for cell in value.cells.values()]
    if type(value) is tuple:
        return tuple(_stand_in(state, item, fill) for item in value)
    if type(value) is slice:
        return slice(None)
    if not is_constant(value):
        raise _Unknown
    return min(value, MOST_UNROLLED) if type(value) is int else value


def _type_of(
    state: State, function: Any, args: Any, kwargs: dict[str, Value], fill: int = 1
) -> Any:
    """As `call_back` takes it: None if it is not known."""
    try:
        given = _stand_in(state, (*args, *kwargs.values()), fill)
        with warnings.catch_warnings(), numpy.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            result = function(
                *given[: len(args)], **dict(zip(kwargs, given[len(args) :], strict=True))
            )
    except Exception:
        return None
    if type(result) is not numpy.ndarray:
        return number_type(result)
    is_new = not any(type(a) is numpy.ndarray and numpy.may_share_memory(a, result) for a in given)
    if not (is_new and 0 < result.ndim <= 8 and number_type(result.dtype.type(0))):
        return None
    order = sorted(range(result.ndim), key=lambda axis: -abs(result.strides[axis]))
    return NewArray(result.dtype, tuple(order))


def _has_array(key: Value) -> bool:
    return (
        any(map(_has_array, key))
        if is_tuple(key)
        else (is_array(key) and key.ndim > 0) or type(key) is Record
    )


def of_item(state: State, array: Value, key: Value) -> Any:
    """An index with an array or a list in it gives a copy."""
    return _type_of(state, operator.getitem, (array, key), {}, 0) if _has_array(key) else None


def _of_draw(state: State, owner: Any, name: str, args: Any, kwargs: dict[str, Value]) -> Any:
    if name in ("shuffle", "seed", "set_state", "bytes", "spawn"):
        return None
    if issubclass(owner, random.Random):
        ordered = [
            1 + i if type(a) is Scalar and a.dtype.kind == "i" else a for i, a in enumerate(args)
        ]
        return (
            _type_of(state, getattr(random.Random(0), name), ordered, kwargs)
            if name in _OF_RANDOM
            else None
        )
    if issubclass(owner, numpy.random.Generator):
        generator: Any = numpy.random.default_rng(0)
    elif issubclass(owner, numpy.random.RandomState):
        generator = numpy.random.RandomState(0)
    else:
        return None
    if name in ("integers", "randint") and len(args) > 1 and all(map(number_type, args[:2])):
        args = [0, 1, *args[2:]]
    return _type_of(state, getattr(generator, name, None), args, kwargs)


def of_call(state: State, function: Value, args: list[Value], kwargs: dict[str, Value]) -> Any:
    if type(function) is Bound and isinstance(function.function, str):
        receiver, name = function.receiver, function.function
        if (
            type(receiver) is Opaque
            and receiver.is_library
            and receiver.cls
            and "random" in receiver.cls.__module__ + "." + receiver.cls.__mro__[-2].__module__
        ):
            return _of_draw(state, receiver.cls, name, args, kwargs)
        if is_array(receiver) and name in _OF_NUMPY and name != "sort":
            return _type_of(state, getattr(numpy.ndarray, name, None), [receiver, *args], kwargs)
        return None
    if not is_constant(function):
        return None
    name, module = getattr(function, "__name__", ""), str(getattr(function, "__module__", ""))
    if any(function is clock for clock in _OF_TIME) or getattr(math, name, None) is function:
        return _type_of(state, function, args, kwargs)
    if isinstance(function, numpy.ufunc):
        is_plain = (
            len(args) == function.nin
            and function.nout == 1
            and "O" not in "".join(function.types[:1])
        )
        return _type_of(state, function, args, kwargs) if is_plain else None
    owner = type(getattr(function, "__self__", None))
    if owner is random.Random or owner.__name__ == "RandomState":
        return _of_draw(state, owner, name, args, kwargs)
    is_pure = module.partition(".")[0] == "numpy" and "random" not in module and ".ma" not in module
    return (
        _type_of(state, function, args, kwargs)
        if is_pure and name in _OF_NUMPY and "copy" not in kwargs
        else None
    )
