"""Sorting, by NumPy's own loops, which numfuse shares out over its threads."""

import functools
from typing import Any

import numpy

from .. import _core
from .._functions import composes
from .arguments import has_axes, is_axis
from .parts import borrow_loop, np

_IS_STABLE = {None: False, "quicksort": False, "stable": True, "mergesort": True}


def _sorted(
    gives_order: bool, a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None
) -> Any:
    if axis is None and has_axes(a):
        a, axis = a.ravel(), 0
    if not (has_axes(a) and is_axis(axis, a) and kind in _IS_STABLE):
        return NotImplemented
    if stable is not None and (kind is not None or type(stable) is not bool):
        return NotImplemented
    name = ("stable " if stable or _IS_STABLE[kind] else "") + (
        "argsort" if gives_order else "sort"
    )
    routine = borrow_loop(name, a.dtype)
    result = np.empty(a.shape, numpy.intp) if gives_order else np.empty_like(a)
    _core.call_routine(routine, result.swapaxes(axis, -1), a.swapaxes(axis, -1))
    return result


composes(numpy.sort)(functools.partial(_sorted, False))
composes(numpy.argsort, numpy.ndarray.argsort)(functools.partial(_sorted, True))


@composes(numpy.ndarray.sort)
def _sort_in_place(a: Any, axis: Any = -1, *args: Any, **kwargs: Any) -> Any:
    # Outside `jit` NumPy needs no second array.
    if axis is None or not _core.is_staging():
        return NotImplemented
    if (result := _sorted(False, a, axis, *args, **kwargs)) is NotImplemented:
        return result
    a[...] = result
    return None
