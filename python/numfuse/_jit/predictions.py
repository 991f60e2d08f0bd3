"""The types of what some callbacks return, so that compiled code can go on with the result.

These functions give a type that follows from the types of their arguments. Staging finds it by
calling them on small stand-ins, and random draws on a generator of its own.
"""

import math
import operator
import random
import sys
import time
import warnings
from typing import Any, NamedTuple

import numpy

from .._core import Scalar
from . import sparse
from .state import MOST_UNROLLED, State
from .values import (
    Bound,
    NewArray,
    NewTuple,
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
choose compress corrcoef cov delete extract histogram insert isin polyval rot90 unwrap
bartlett blackman hamming hanning kaiser geomspace tri vander diag_indices diag_indices_from
tril_indices triu_indices""".split()
# These are meant to be called, so even `strict` allows them.
_LIBRARY_CALLS = {
    "numpy": """argpartition argsort lexsort median nanmedian nanpercentile nanquantile partition
        percentile quantile sort""",
    "numpy.linalg": """cholesky cond cross det eigh eigvalsh inv lstsq matrix_norm matrix_power
        multi_dot norm pinv qr slogdet solve svd svdvals tensorinv tensorsolve vector_norm""",
    "numpy.fft": """fft fft2 fftfreq fftn fftshift hfft ifft ifft2 ifftn ifftshift ihfft irfft
        irfft2 irfftn rfft rfft2 rfftfreq rfftn""",
    "scipy.fft": """dct dctn dst dstn fft fft2 fftn idct idctn idst idstn ifft ifft2 ifftn irfft
        irfft2 irfftn rfft rfft2 rfftn""",
    "scipy.linalg": """cho_solve cholesky det eigh eigvalsh expm inv lu_factor lu_solve norm solve
        solve_triangular""",
    "scipy.ndimage": """convolve convolve1d correlate correlate1d gaussian_filter gaussian_filter1d
        laplace maximum_filter median_filter minimum_filter sobel uniform_filter""",
    "scipy.signal": "convolve convolve2d correlate correlate2d fftconvolve",
    "scipy.special": "lambertw log_softmax logsumexp softmax spherical_jn spherical_yn zeta",
}
# The position of the matrix, which the right-hand side follows.
_SOLVERS = {"solve_banded": 1, "solveh_banded": 0, "spsolve": 0, "spsolve_triangular": 0}
_OF_TIME = [
    getattr(time, name + unit)
    for name in ("time", "perf_counter", "monotonic", "process_time")
    for unit in ("", "_ns")
]
_OF_RANDOM = ("random", "gauss", "normalvariate", "expovariate", "randint", "randrange")
_STAND_IN_EXTENT = 4


class _Probe(NamedTuple):
    """What stands in for an extent that may be small, and for an integer."""

    extent: int
    integer: int


# A type that depends on these is not predicted.
_PROBES = (_Probe(_STAND_IN_EXTENT, 2), _Probe(1, 2), _Probe(0, 2), _Probe(4, 0), _Probe(4, -1))


class _Unknown(Exception):
    pass


def _array_like(state: State, array: Value, fill: int, probe: _Probe) -> Any:
    def stand_in(n: Value) -> int:
        if type(n) is int:
            return min(n, _STAND_IN_EXTENT)
        return _STAND_IN_EXTENT if state.program.is_at_least(n, 2, True) else probe.extent

    shape = list(map(stand_in, array.shape))
    order = state.program.parts(array)[1]
    made = numpy.full(
        [shape[axis] for axis in order], 1 if array.dtype == bool else fill, array.dtype
    )
    if fill and array.ndim == 2:
        numpy.fill_diagonal(made, 9)  # So that it can be inverted.
    return made.transpose(numpy.argsort(order))


def _stand_in(state: State, value: Value, fill: int, probe: _Probe) -> Any:
    if type(value) is Scalar and value.dtype != bool:  # A flag may decide the type.
        return class_of(value)(0.5 if value.dtype.kind == "f" else probe.integer * fill)
    if is_array(value):
        return _array_like(state, value, fill, probe)
    if type(value) is Record and value.cls is list and value.place is None:
        return [_stand_in(state, cell.value, fill, probe) for cell in value.cells.values()]
    if type(value) is tuple:
        return tuple(_stand_in(state, item, fill, probe) for item in value)
    if type(value) is slice:
        return slice(None)
    # An integer past 64 bits changes the dtype, which a small one in its place would hide.
    if not is_constant(value) or (type(value) is int and not number_type(value)):
        raise _Unknown
    return min(value, MOST_UNROLLED) if type(value) is int else value


def _type_of(
    state: State, function: Any, args: Any, kwargs: dict[str, Value], fill: int = 1
) -> Any:
    """As `call_back` takes it: None if it is not known."""
    found: list[Any] = []
    for probe in _PROBES:
        try:
            given = _stand_in(state, (*args, *kwargs.values()), fill, probe)
            with warnings.catch_warnings(), numpy.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                result = function(
                    *given[: len(args)], **dict(zip(kwargs, given[len(args) :], strict=True))
                )
        except Exception:
            if not found:
                return None
            continue
        if isinstance(result, tuple):
            items = tuple(_type_like(x, (*given, *result[:i])) for i, x in enumerate(result))
            is_known = len(items) > 1 and None not in items
            found.append(NewTuple(type(result), items) if is_known else None)
        else:
            found.append(_type_like(result, given))
    return found[0] if len(set(map(_without_order, found))) == 1 else None


def _without_order(kind: Any) -> Any:
    if type(kind) is NewTuple:
        return kind.cls, *map(_without_order, kind.items)
    return NewArray(kind.dtype, tuple(sorted(kind.order))) if type(kind) is NewArray else kind


def _type_like(result: Any, others: Any) -> Any:
    if type(result) is not numpy.ndarray:
        return number_type(result)
    is_new = not any(type(a) is numpy.ndarray and numpy.may_share_memory(a, result) for a in others)
    if not (
        is_new
        and 0 < result.ndim <= 8
        and result.dtype != object
        and number_type(result.dtype.type(0))
    ):
        return None
    order = sorted(range(result.ndim), key=lambda axis: -abs(result.strides[axis]))
    return NewArray(result.dtype, tuple(order))


def of_library_call(
    state: State, function: Value, args: list[Value], kwargs: dict[str, Value]
) -> Any:
    """None unless it is a call that a library is meant to do, and its type is known."""
    if type(function) is Bound:
        receiver, name = function.receiver, function.function
        if is_array(receiver) and name in ("argsort", "argpartition"):
            return _type_of(state, getattr(numpy.ndarray, name), [receiver, *args], kwargs)
        if name == "dot" and len(args) == 1 and not kwargs:
            return sparse.of_product(operator.matmul, receiver, args[0])
        function = receiver if name == "solve" else None
    if type(function) is Opaque:
        is_solver = function.matrix and function.matrix.kind == "factors"
        return sparse.of_solve(function, args[0], 2) if is_solver and args else None
    if not is_constant(function) or any(key.startswith(("out", "overwrite")) for key in kwargs):
        return None
    name = getattr(function, "__name__", "")
    if isinstance(function, numpy.ufunc):
        is_special = getattr(sys.modules.get("scipy.special._ufuncs"), name, None) is function
        is_plain = len(args) == function.nin and not kwargs
        return _type_of(state, function, args, {}) if is_special and is_plain else None
    module = str(getattr(function, "__module__", "")).partition("._")[0]
    if module.startswith("scipy.") and len(args) == _SOLVERS.get(name, -9) + 2:
        return sparse.of_solve(args[-2], args[-1], 2 if "banded" in name else 1)
    is_listed = name in _LIBRARY_CALLS.get(module, "").split()
    return _type_of(state, function, args, kwargs) if is_listed else None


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
