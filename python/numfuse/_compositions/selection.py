"""Functions that pick elements by index or by mask."""

from typing import Any

import numpy

from .. import _core
from .._functions import composes
from .arguments import are_arrays, has_axes, is_axis, is_operand
from .parts import converted, into, iota, np, on_axis


@composes(numpy.where)
def _where(condition: Any, /) -> Any:
    return condition.nonzero() if has_axes(condition) else NotImplemented


@composes(numpy.flatnonzero)
def _flatnonzero(a: Any) -> Any:
    return a.ravel().nonzero()[0] if has_axes(a) else NotImplemented


@composes(numpy.argwhere)
def _argwhere(a: Any) -> Any:
    return np.stack(a.nonzero()).T if has_axes(a) else NotImplemented


@composes(numpy.take, numpy.ndarray.take)
def _take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
    if out is None or not has_axes(a):
        return NotImplemented
    return into(out, a.take(indices, axis, mode=mode), "no")


def _index_along(arr: Any, indices: Any, axis: Any) -> Any:
    if not (are_arrays((arr, indices)) and is_axis(axis, arr)):
        raise TypeError
    if indices.ndim != arr.ndim or indices.dtype.kind not in "iu":
        raise TypeError
    return tuple(
        indices if other == axis % arr.ndim else on_axis(iota(extent), other, arr.ndim)
        for other, extent in enumerate(arr.shape)
    )


@composes(numpy.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    index = _index_along(arr, indices, axis)
    return arr[index]


@composes(numpy.put_along_axis)
def _put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> Any:
    arr[_index_along(arr, indices, axis)] = values


@composes(numpy.putmask)
def _putmask(a: Any, /, mask: Any, values: Any) -> Any:
    if not (are_arrays((a, mask)) and a.ndim == mask.ndim and mask.dtype == bool):
        return NotImplemented
    if type(values) in (int, float) and a.dtype.kind == "f":
        a[mask] = values
        return None
    if not (has_axes(values) and values.dtype == a.dtype and values.ndim == a.ndim):
        return NotImplemented
    for extent, *others in zip(a.shape, mask.shape, values.shape, strict=True):
        if any(other < extent or other > extent for other in others):
            return NotImplemented
    a[...] = np.where(mask, values, a)
    return None


@composes(numpy.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if not are_arrays(condlist) or any(condition.dtype != bool for condition in condlist):
        return NotImplemented
    if type(choicelist) not in (list, tuple) or not all(map(is_operand, (*choicelist, default))):
        return NotImplemented
    kinds = [
        c.dtype.type(0).item() if type(c) is _core.Scalar and c.weak else getattr(c, "dtype", c)
        for c in (*choicelist, default)
    ]
    dtype = numpy.result_type(*kinds)
    choices = [converted(c, dtype) for c in (*choicelist, default)]
    result = choices.pop()
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        result = np.where(condition, choice, result)
    return result.copy()


@composes(numpy.ix_)
def _ix(*args: Any) -> Any:
    if not are_arrays(args) or any(a.ndim != 1 or a.dtype.kind not in "iu" for a in args):
        return NotImplemented
    return tuple(on_axis(a, axis, len(args)) for axis, a in enumerate(args))
