"""Diagonals, triangles and sliding windows."""

from typing import Any

import numpy

from .. import _core
from .._functions import composes
from .arguments import has_axes, is_axis, is_integer, is_real
from .parts import iota, np, restride


def merge_axes(a: Any, first: int, second: int) -> Any:
    """A view of the diagonal of two axes, which takes the place of the first."""
    shape, strides = list(a.shape), list(a.strides)
    shape[first] = _core.least(shape[first], shape[second])
    strides[first] = strides[first] + strides[second]
    del shape[second], strides[second]
    return restride(a, shape, strides, True)


def _writable_diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    if not (has_axes(a, 2) and type(offset) is int and is_axis(axis1, a) and is_axis(axis2, a)):
        raise TypeError
    last = (axis1 % a.ndim, axis2 % a.ndim)
    if last[0] == last[1]:
        raise ValueError
    a = a.transpose(*(axis for axis in range(a.ndim) if axis not in last), *last)
    return merge_axes(a[..., max(-offset, 0) :, max(offset, 0) :], a.ndim - 2, a.ndim - 1)


@composes(numpy.diagonal, numpy.ndarray.diagonal)
def _diagonal(*args: Any, **kwargs: Any) -> Any:
    view = _writable_diagonal(*args, **kwargs)
    _core.set_writable(view, False)
    return view


@composes(numpy.trace, numpy.ndarray.trace)
def _trace(*args: Any, **kwargs: Any) -> Any:
    return _writable_diagonal(*args, **kwargs).sum(-1)


@composes(numpy.diag)
def _diag(v: Any, k: Any = 0) -> Any:
    if not (has_axes(v) and v.ndim <= 2 and type(k) is int):
        return NotImplemented
    if v.ndim == 2:
        return _diagonal(v, k)
    matrix = np.zeros((v.size + abs(k),) * 2, v.dtype)
    _writable_diagonal(matrix, k)[...] = v
    return matrix


@composes(numpy.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> Any:
    if not (has_axes(a) and a.ndim == 2 and is_real(val)):
        return NotImplemented
    _writable_diagonal(a)[...] = val
    return None


def _offsets(shape: Any, k: Any) -> tuple[Any, Any]:
    if not is_integer(k) or (type(k) is int and abs(k) > 2**53):
        raise TypeError
    return iota(shape[-2])[:, None], iota(shape[-1]) - k


@composes(numpy.triu)
def _triu(m: Any, k: Any = 0) -> Any:
    if not has_axes(m, 2):
        return NotImplemented
    return np.where(np.less_equal(*_offsets(m.shape, k)), m, np.zeros(1, m.dtype))


@composes(numpy.tril)
def _tril(m: Any, k: Any = 0) -> Any:
    if not has_axes(m, 2):
        return NotImplemented
    return np.where(np.greater_equal(*_offsets(m.shape, k)), m, np.zeros(1, m.dtype))


@composes(numpy.eye)
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    if not _core.is_staging():
        return NotImplemented  # Untouched zeros cost NumPy nothing.
    return np.equal(*_offsets((N, N if M is None else M), k)).astype(dtype)


composes(numpy.identity)(lambda n, dtype=None: _eye(n, dtype=float if dtype is None else dtype))


@composes(numpy.lib.stride_tricks.sliding_window_view)
def _sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Any:
    widths = window_shape if type(window_shape) in (tuple, list) else (window_shape,)
    if not (has_axes(x) and all(map(is_integer, widths))):
        return NotImplemented
    axes = range(x.ndim) if axis is None else axis if type(axis) in (tuple, list) else (axis,)
    shape, strides = list(x.shape), list(x.strides)
    for one, width in zip(axes, widths, strict=True):
        if not is_axis(one, x):
            return NotImplemented
        _core.require_at_least(width, 0, "`window_shape` cannot contain negative values")
        _core.require_at_least(shape[one % x.ndim], width, "the window is larger than the array")
        shape[one % x.ndim] -= width - 1
        shape.append(width)
        strides.append(x.strides[one])
    view = restride(x, shape, strides, False)
    _core.set_writable(view, False)
    return view
