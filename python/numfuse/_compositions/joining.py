"""Arrays made of pieces or repeats of others."""

from typing import Any

import numpy

from .. import _core
from .._functions import composes
from .arguments import are_arrays, has_axes, is_axis, is_integer, is_operand, is_real
from .parts import into, np, update_at

# NumPy repeats fewer elements, each by a count of its own, sooner.
_FEW_REPEATED = 2**16


def _piece(item: Any) -> Any:
    """A number or a short list of them as an array, such as the ends in `([0], x, [0])`."""
    if has_axes(item):
        return item
    if is_operand(item):
        return item[None] if type(item) is _core.ndarray else np.full(1, item)
    if type(item) not in (list, tuple) or not item or not all(map(is_real, item)):
        raise TypeError
    return np.concatenate(list(map(_piece, item))) if _core.is_staging() else np.array(item)


@composes(numpy.concatenate)
def _concatenate(arrays: Any, /, axis: Any = 0, out: Any = None) -> Any:
    if type(arrays) not in (list, tuple) or not any(map(has_axes, arrays)):
        return NotImplemented
    if axis is None and are_arrays(arrays):
        return into(out, np.concatenate([array.ravel() for array in arrays]))
    if axis is None or (out is None and are_arrays(arrays)):
        return NotImplemented
    if any(is_operand(item) and not has_axes(item) for item in arrays):
        return NotImplemented
    return into(out, np.concatenate(list(map(_piece, arrays)), axis))


@composes(numpy.hstack)
def _hstack(tup: Any) -> Any:
    if type(tup) not in (list, tuple) or not any(map(has_axes, tup)):
        return NotImplemented
    pieces = list(map(_piece, tup))
    return np.concatenate(pieces, 0 if pieces[0].ndim == 1 else 1)


@composes(numpy.dstack)
def _dstack(tup: Any) -> Any:
    if not are_arrays(tup) or any(part.ndim == 1 for part in tup):
        return NotImplemented
    return np.concatenate([part[..., None] if part.ndim == 2 else part for part in tup], 2)


@composes(numpy.vstack)
def _vstack(tup: Any) -> Any:
    if not are_arrays(tup):
        return NotImplemented
    return np.concatenate([part[None] if part.ndim == 1 else part for part in tup])


@composes(numpy.column_stack)
def _column_stack(tup: Any) -> Any:
    if not are_arrays(tup):
        return NotImplemented
    return np.concatenate([part[:, None] if part.ndim == 1 else part for part in tup], 1)


@composes(numpy.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    if not has_axes(arr) or (axis is not None and not has_axes(values)):
        return NotImplemented
    values = _piece(values)
    if axis is None:
        arr, values, axis = arr.ravel(), values.ravel(), 0
    return np.concatenate((arr, values), axis)


def _repeated(array: Any, axis: int, count: int, is_whole: bool) -> Any:
    """Along `axis`, either the whole array or each element comes `count` times."""
    before, extent, after = array.shape[:axis], array.shape[axis], array.shape[axis + 1 :]
    spread = np.expand_dims(array, axis if is_whole else axis + 1)
    middle = (count, extent) if is_whole else (extent, count)
    copies = np.broadcast_to(spread, (*before, *middle, *after)).copy()
    return copies.reshape(*before, extent * count, *after)


def _is_count(count: Any) -> bool:
    return is_integer(count) and bool(count > 0)


@composes(numpy.repeat, numpy.ndarray.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    if axis is None and has_axes(a):
        a, axis = a.ravel(), 0
    if not (has_axes(a) and is_axis(axis, a)):
        return NotImplemented
    if is_integer(repeats):
        _core.require_at_least(repeats, 0, "negative dimensions are not allowed")
        return _repeated(a, axis % a.ndim, repeats, False)
    if not (has_axes(repeats) and repeats.ndim == 1 and repeats.dtype.kind == "i"):
        return NotImplemented
    if a.size < 1 or (not _core.is_staging() and a.device == "cpu" and a.size < _FEW_REPEATED):
        return NotImplemented
    counts = np.broadcast_to(repeats, a.shape[axis])
    ends = counts.cumsum()
    _core.require_at_least(counts.min(), 0, "repeats may not contain negative values.")
    starts = np.zeros(ends[-1] + 1, numpy.intp)
    update_at("add", starts, ends, 1, "clip")
    return a.take(starts[:-1].cumsum(), axis, mode="clip")


@composes(numpy.tile)
def _tile(A: Any, reps: Any) -> Any:
    counts = tuple(reps) if type(reps) in (tuple, list) else (reps,)
    if (
        not (has_axes(A) and all(map(_is_count, counts)))
        or not any(count > 1 for count in counts)
        or A.size < 1
    ):
        return NotImplemented
    tiled = A[(None,) * (len(counts) - A.ndim)]
    for axis, count in enumerate(counts, tiled.ndim - len(counts)):
        if count > 1:
            tiled = _repeated(tiled, axis, count, True)
    return tiled


def _pad_widths(pad_width: Any, rank: int) -> list[list[int]] | None:
    if type(pad_width) is int:
        widths = [[pad_width, pad_width]] * rank
    elif type(pad_width) in (tuple, list):
        given = numpy.array(pad_width)
        if given.dtype.kind != "i" or given.shape not in ((1,), (2,), (1, 2), (rank, 2)):
            return None
        widths = numpy.broadcast_to(given, (rank, 2)).tolist()
    else:
        return None
    return widths if min(map(min, widths)) >= 0 else None


def _borders(part: Any, mode: str, before: int, after: int) -> tuple[Any, Any]:
    """What goes before and after `part` along its first axis."""
    if mode == "edge":
        stretch = np.broadcast_to
        return stretch(part[:1], (before, *part.shape[1:])), stretch(
            part[-1:], (after, *part.shape[1:])
        )
    if mode == "wrap":
        return part[part.shape[0] - before :], part[:after]
    skipped = 1 if mode == "reflect" else 0
    return part[skipped : skipped + before][::-1], part[::-1][skipped : skipped + after]


@composes(numpy.pad)
def _pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    if not has_axes(array) or array.size < 1:
        return NotImplemented
    widths = _pad_widths(pad_width, array.ndim)
    if widths is None:
        return NotImplemented
    axes = list(zip(array.shape, widths, strict=True))
    order = "F" if array.flags.fnc else "C"

    if mode == "constant":
        value = options.pop("constant_values", 0)
        if options or not (type(value) is int or (is_real(value) and array.dtype.kind in "fc")):
            return NotImplemented
        if array.dtype.kind in "iu" and not 0 <= value < 128:
            return NotImplemented
        padded = np.full([n + sum(pair) for n, pair in axes], value, array.dtype, order)
        padded[tuple(slice(before, before + n) for n, (before, _) in axes)] = array
        return padded

    is_narrow = mode == "edge" or all(max(pair) < n for n, pair in axes)
    if options or mode not in ("edge", "wrap", "reflect", "symmetric") or not is_narrow:
        return NotImplemented
    padded = array.copy(order)
    for axis, (before, after) in enumerate(widths):
        if before or after:
            first, last = _borders(padded.swapaxes(0, axis), mode, before, after)
            pieces = (first.swapaxes(0, axis), padded, last.swapaxes(0, axis))
            padded = np.concatenate(pieces, axis).copy(order)
    return padded
