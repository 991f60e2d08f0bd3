"""What compositions are made of, besides operators and methods."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from .. import _core
from .._functions import wrap


class _Compiled:
    """numfuse's versions of NumPy's functions, each looked up after all have been registered."""

    def __getattr__(self, name: str) -> Any:
        function = vars(self)[name] = wrap(getattr(numpy, name))
        return function


np: Any = _Compiled()


def _form(name: str) -> Callable[..., Any]:
    def decline(*args: Any) -> Any:
        raise _core.NotCompiled("it has no compiled form for these arguments", False)

    return _core.function(decline, name)


# src/bindings/selection_forms.cpp has their parameters. They raise `NotCompiled` to decline.
accumulate = _form("_accumulate")
reduce = _form("_reduce")
update_at = _form("_at")
restride = _form("_restride")
iota = _form("_iota")
borrow_loop = functools.cache(_core.borrow_loop)


def as_array(number: Any, dtype: Any) -> Any:
    """With one axis, so that operations on it give arrays too."""
    return np.full(1, number, dtype)


def as_int(number: Any) -> Any:
    """A bool or a whole float as something that can be an extent."""
    if type(number) is not _core.Scalar:
        return int(number)
    return as_array(number, number.dtype).astype(numpy.int64)[0]


def converted(operand: Any, dtype: Any) -> Any:
    if type(operand) is _core.ndarray:
        return operand.astype(dtype, copy=False)
    return np.full((), operand, dtype)


def on_axis(line: Any, axis: int, rank: int) -> Any:
    """A view of a 1-D array with `rank` axes, of which all but `axis` have length 1."""
    return line[tuple(slice(None) if other == axis % rank else None for other in range(rank))]


def inverse(permutation: Sequence[int]) -> list[int]:
    return sorted(range(len(permutation)), key=permutation.__getitem__)


def empty_in_order(shape: Sequence[Any], dtype: Any, order: Sequence[int]) -> Any:
    """`order` lists the axes from the widest stride to the narrowest."""
    if list(order) == sorted(order):
        return np.empty(shape, dtype)
    return np.empty([shape[axis] for axis in order], dtype).transpose(inverse(order))


def into(out: Any, result: Any, casting: Any = "same_kind") -> Any:
    """Finish a call that may have an `out`."""
    if out is None or result is NotImplemented:
        return result
    if type(out) is tuple:
        (out,) = out
    is_number = type(result) is not _core.ndarray
    fits = type(out) is _core.ndarray and out.ndim == (0 if is_number else result.ndim)
    if not (fits and numpy.can_cast(result.dtype, out.dtype, casting)):
        return NotImplemented
    for own, given in zip(() if is_number else result.shape, out.shape, strict=True):
        _core.require_equal(own, given, "the output has the wrong shape")
    out[...] = result
    return out
