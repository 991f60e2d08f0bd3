"""Views, and conversions that may be none."""

import functools
from typing import Any

import numpy

from .. import _core
from .._core import ndarray
from .._functions import composes
from .arguments import along, has_axes, is_axis


@composes(numpy.flipud)
def _flipud(m: Any) -> Any:
    return m[::-1] if has_axes(m) else NotImplemented


@composes(numpy.fliplr)
def _fliplr(m: Any) -> Any:
    return m[:, ::-1] if has_axes(m, 2) else NotImplemented


@composes(numpy.atleast_1d)
def _atleast_1d(a: Any, /) -> Any:
    return a if has_axes(a) else NotImplemented


@composes(numpy.atleast_2d)
def _atleast_2d(a: Any, /) -> Any:
    if not has_axes(a):
        return NotImplemented
    return a[None] if a.ndim == 1 else a


@composes(numpy.matrix_transpose)
def _matrix_transpose(x: Any, /) -> Any:
    return x.swapaxes(-1, -2) if has_axes(x, 2) else NotImplemented


@composes(numpy.ndarray.reshape)
def _reshape(a: Any, *shape: Any, order: Any = None) -> Any:
    if not has_axes(a) or order not in ("C", "F") or not shape:
        return NotImplemented
    shape = shape[0] if len(shape) == 1 and type(shape[0]) in (tuple, list) else shape
    return a.reshape(shape) if order == "C" else a.T.reshape(shape[::-1]).T


composes(numpy.reshape)(lambda a, /, shape, order: _reshape(a, shape, order=order))


def _flattened(method: str, a: Any, order: Any) -> Any:
    if not has_axes(a) or order not in ("C", "F"):
        return NotImplemented
    return getattr(a if order == "C" else a.T, method)()


composes(numpy.ravel, numpy.ndarray.ravel)(functools.partial(_flattened, "ravel"))
composes(numpy.ndarray.flatten)(functools.partial(_flattened, "flatten"))


@composes(numpy.split)
def _split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    if not (has_axes(ary) and is_axis(axis, ary)):
        return NotImplemented
    if type(count := indices_or_sections) is not int or count < 1:
        return NotImplemented
    _core.require_equal(
        ary.shape[axis] % count, 0, "array split does not result in an equal division"
    )
    length = ary.shape[axis] // count
    return [along(ary, axis, i * length, (i + 1) * length) for i in range(count)]


@composes(numpy.require)
def _require(a: Any, dtype: Any = None, requirements: Any = None, **options: Any) -> Any:
    """NumPy sees only a view, which never owns its data."""
    if type(a) is not ndarray or not a.flags.owndata or not requirements:
        return NotImplemented
    others = [flag for flag in requirements if flag.upper() not in ("O", "OWNDATA")]
    return _core.function(numpy.require)(a, dtype, others, **options)
