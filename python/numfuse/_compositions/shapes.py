"""Views, and conversions that may be none."""

from typing import Any

import numpy

from .. import _core
from .._core import ndarray
from .._functions import composes
from .arguments import has_axes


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


@composes(numpy.copyto)
def _copyto(dst: Any, src: Any) -> Any:
    if not (has_axes(dst) and has_axes(src) and dst.dtype == src.dtype):
        return NotImplemented
    dst[...] = src
    return None


@composes(numpy.require)
def _require(a: Any, dtype: Any = None, requirements: Any = None, **options: Any) -> Any:
    """NumPy sees only a view, which never owns its data."""
    if type(a) is not ndarray or not a.flags.owndata or not requirements:
        return NotImplemented
    others = [flag for flag in requirements if flag.upper() not in ("O", "OWNDATA")]
    return _core.function(numpy.require)(a, dtype, others, **options)
