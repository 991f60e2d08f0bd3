"""Sums of products: `einsum`, `tensordot` and their relatives."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy

from .. import _core
from .._functions import composes
from .arguments import are_arrays, has_axes, is_axis, is_operand
from .diagonals import merge_axes
from .parts import empty_in_order, into, inverse, iota, np

# An array, and a letter for each of its axes.
Term = tuple[Any, str]
# What a size that is known only at run time is taken to be.
_TYPICAL_EXTENT = 1000
# A sum of so few terms is unrolled, and fuses with its neighbours.
_SHORT_SUM = 4
_LETTERS = "abcdefghijklmnopqrstuvwxyz"


def _volume(extents: Any) -> int:
    return math.prod(n if type(n) is int else _TYPICAL_EXTENT for n in extents)


def _arranged(term: Term, labels: str) -> Any:
    """With these axes, of which those that it lacks are new."""
    array, own = term
    array = array.transpose([own.index(label) for label in labels if label in own])
    return array[(*(slice(None) if label in own else None for label in labels), ...)]


def _summed(term: Term, kept: str) -> Term:
    array, labels = term
    axes = tuple(axis for axis, label in enumerate(labels) if label not in kept)
    if not axes:
        return term
    total = array.sum(axes, array.dtype, keepdims=True).squeeze(axes)
    return total, "".join(label for label in labels if label in kept)


def _as_matrices(term: Term, batch: str, rows: str, columns: str) -> Any:
    array = _arranged(term, batch + rows + columns)
    if len(rows) == len(columns) == 1:
        return array
    if not array.flags.c_contiguous and _arranged(term, batch + columns + rows).flags.c_contiguous:
        return _as_matrices(term, batch, columns, rows).swapaxes(-1, -2)
    shape, middle = array.shape, len(batch) + len(rows)
    sizes = math.prod(shape[len(batch) : middle]), math.prod(shape[middle:])
    return np.ascontiguousarray(array).reshape(*shape[: len(batch)], *sizes)


def _labels_of_product(*shapes: tuple[Any, str]) -> str:
    (_, larger), (_, smaller) = sorted(shapes, key=lambda one: -_volume(one[0]))
    return "".join(label for label in smaller if label not in larger) + larger


def _contracted(one: Term, other: Term, kept: str, extents: dict[str, Any]) -> Term:
    one, other = _summed(one, kept + other[1]), _summed(other, kept + one[1])
    inner = "".join(label for label in one[1] if label not in kept)
    batch = "".join(label for label in one[1] if label in other[1] and label in kept)
    left = "".join(label for label in one[1] if label not in other[1])
    right = "".join(label for label in other[1] if label not in one[1])
    is_long = _volume(map(extents.get, inner)) > _SHORT_SUM
    if left and right and is_long and one[0].dtype.char in "fdFD":
        product = _as_matrices(one, batch, left, inner) @ _as_matrices(other, batch, inner, right)
        labels = batch + left + right
        return np.ascontiguousarray(product).reshape([extents[label] for label in labels]), labels
    labels = _labels_of_product((one[0].shape, one[1]), (other[0].shape, other[1]))
    product = _arranged(one, labels)[None] * _arranged(other, labels)[None]
    return _summed((product[0, ...], labels), kept)


def _without_repeats(array: Any, labels: str) -> Term:
    for second in reversed(range(len(labels))):
        if (first := labels.index(labels[second])) != second:
            _core.require_equal(
                array.shape[first], array.shape[second], "a diagonal must be square"
            )
            array, labels = merge_axes(array, first, second), labels[:second] + labels[second + 1 :]
    return array, labels


def _sum_of_products(terms: list[Term], result: str, order: Sequence[int]) -> Any:
    dtype = numpy.result_type(*(array.dtype for array, _ in terms))
    # NumPy rounds float16 only at the end, and an empty sum is zero whatever its other factors.
    if dtype == numpy.float16 or any(0 in array.shape for array, _ in terms):
        return NotImplemented
    terms = [(array.astype(dtype, copy=False), labels) for array, labels in terms]
    extents: dict[str, Any] = {}
    for array, labels in terms:
        for label, extent in zip(labels, array.shape, strict=True):
            _core.require_equal(extents.setdefault(label, extent), extent, "shape mismatch for sum")

    def kept_by(pair: tuple[int, int]) -> str:
        return result + "".join(term[1] for i, term in enumerate(terms) if i not in pair)

    def cost(pair: tuple[int, int]) -> tuple[int, int]:
        labels = set(terms[pair[0]][1] + terms[pair[1]][1])
        stored = labels & set(kept_by(pair))
        return _volume(map(extents.get, labels)), _volume(map(extents.get, stored))

    while len(terms) > 1:
        first, second = pair = min(itertools.combinations(range(len(terms)), 2), key=cost)
        terms[first] = _contracted(terms[first], terms[second], kept_by(pair), extents)
        del terms[second]
    values = _arranged(_summed(terms[0], result), result)
    if dtype.kind in "fc" and len(extents) == len(result):
        values = values + 0.0  # NumPy adds even one term to zero, so that none is -0.0.
    if not result:
        return values[()]
    if _core.axis_order(values) == tuple(order):
        return values
    arranged = empty_in_order(values.shape, dtype, order)
    arranged[...] = values
    return arranged


@functools.lru_cache(1024)
def _parsed(subscripts: str, *orders: tuple[int, ...]) -> tuple[list[str], str, tuple[int, ...]]:
    """The labels of each operand and of the result, and the order of the result's axes.

    NumPy checks the subscripts and shows its layout on small stand-ins.
    """
    stand_ins = [numpy.zeros((2,) * len(order)).transpose(inverse(order)) for order in orders]
    strides = numpy.einsum(subscripts, *stand_ins).strides
    inputs, arrow, result = subscripts.replace(" ", "").partition("->")
    spare = "".join(letter for letter in _LETTERS + _LETTERS.upper() if letter not in subscripts)
    texts = inputs.split(",")
    counts = [len(o) - len(text.replace("...", "")) for text, o in zip(texts, orders, strict=True)]
    dots = spare[: max(counts)]
    if not arrow:
        result = "..." + "".join(sorted(c for c in inputs if c.isalpha() and inputs.count(c) == 1))
    labels = [
        text.replace("...", dots[len(dots) - n :]) for text, n in zip(texts, counts, strict=True)
    ]
    order = tuple(sorted(range(len(strides)), key=lambda axis: -strides[axis]))
    return labels, result.replace("...", dots), order


@functools.lru_cache(1024)
def _plain_product(subscripts: str, a: Any, b: Any, dtype: Any, *orders: Any) -> Any:
    """For two shapes: the index of each and the axes to sum, if the sum takes no more than that."""
    (one, other), result, order = _parsed(subscripts, *orders)
    labels = _labels_of_product((a, one), (b, other))
    extents = dict(zip(one + other, a + b, strict=True))
    axes = tuple(axis for axis, label in enumerate(labels) if label not in result)
    is_plain = (
        axes
        and dtype != numpy.float16
        and labels in (one, other)
        and all(own == "".join(c for c in labels if c in own) for own in (one, other, result))
        and all(labels[axis] in one and labels[axis] in other for axis in axes)
        and len(set(labels)) == len(labels)
        and tuple(map(extents.get, one)) == a
        and min(a + b) > 1
    )
    indexes = [tuple(slice(None) if c in own else None for c in labels) for own in (one, other)]
    return is_plain and (*(None in index and index for index in indexes), axes, order)


def _einsum_of_two(subscripts: Any, a: Any, b: Any) -> Any:
    """The commonest calls, without the planning that would take longer than small ones do."""
    if not (type(a) is type(b) is _core.ndarray and (dtype := a.dtype) is b.dtype):
        return None
    orders = _core.axis_order(a), _core.axis_order(b)
    if not (plain := _plain_product(subscripts, a.shape, b.shape, dtype, *orders)):
        return None
    first, second, axes, order = plain
    total = ((a[first] if first else a) * (b[second] if second else b)).sum(axes, dtype)
    return total if len(order) < 2 or _core.axis_order(total) == order else None


@composes(numpy.einsum)
def _einsum(subscripts: Any, *operands: Any, out: Any = None, optimize: Any = False) -> Any:
    is_bare = len(operands) == 2 and out is None and not (optimize or _core.is_staging())
    if (
        is_bare
        and type(subscripts) is str
        and (total := _einsum_of_two(subscripts, *operands)) is not None
    ):
        return total
    if type(subscripts) is not str or not are_arrays(operands):
        return NotImplemented
    labels, result, order = _parsed(subscripts, *map(_core.axis_order, operands))
    # With `optimize`, NumPy keeps each pair's dtype, and what it gives for one number varies.
    if optimize and (not result or len({array.dtype for array in operands}) > 1):
        return NotImplemented
    terms = [_without_repeats(*term) for term in zip(operands, labels, strict=True)]
    if len(terms) == 1 and len(result) == len(terms[0][1]):
        return into(out, _arranged(terms[0], result), "no")
    # An axis of one element is broadcast to any other with its label.
    long = {label for a, own in terms for label, n in zip(own, a.shape, strict=True) if n != 1}
    for i, (array, own) in enumerate(terms):
        units = [axis for axis, n in enumerate(array.shape) if n == 1 and own[axis] in long]
        kept = "".join(label for axis, label in enumerate(own) if axis not in units)
        terms[i] = array.squeeze(tuple(units)), kept
    if _core.is_staging():  # An axis may also turn out to have one element when the program runs.
        lines: dict[str, Any] = {}
        for array, own in terms:
            for label, n in zip(own, array.shape, strict=True):
                lines[label] = iota(n) + lines[label] if label in lines else iota(n)
        terms = [(np.broadcast_to(a, [lines[c].size for c in own]), own) for a, own in terms]
    return into(out, _sum_of_products(terms, result, order), "no")


@composes(numpy.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    if not are_arrays((a, b)) or (type(axes) is int and axes < 0):
        return NotImplemented
    pair = (range(-axes, 0), range(axes)) if type(axes) is int else axes
    ours, theirs = ([one] if type(one) is int else one for one in pair)
    left, right = _LETTERS[: a.ndim], list(_LETTERS.upper()[: b.ndim])
    for own, other in zip(ours, theirs, strict=True):
        if (
            not (is_axis(own, a) and is_axis(other, b))
            or right[other] in left
            or left[own] in right
        ):
            return NotImplemented
        right[other] = left[own]
    both = left + "".join(right)
    result = "".join(label for label in both if both.count(label) == 1)
    total = _sum_of_products([(a, left), (b, "".join(right))], result, range(len(result)))
    return total if result or total is NotImplemented else np.full((), total)


def _over_last_axis(a: Any, b: Any, axis: int) -> Any:
    result = _tensordot(a, b, (-1, axis))
    return result[()] if type(result) is _core.ndarray and not result.ndim else result


@composes(numpy.dot, numpy.ndarray.dot)
def _dot(a: Any, b: Any, out: Any = None) -> Any:
    if out is not None:
        is_suitable = has_axes(out) and out.flags.c_contiguous and are_arrays((a, b))
        return into(out, np.dot(a, b), "no") if is_suitable else NotImplemented
    if are_arrays((a, b)):
        return _over_last_axis(a, b, max(b.ndim - 2, 0))
    if not (is_operand(a) and is_operand(b)) or _core.ndarray not in (type(a), type(b)):
        return NotImplemented
    return np.multiply(*(x if type(x) is _core.ndarray else np.full((), x) for x in (a, b)))


composes(numpy.inner)(lambda a, b, /: _over_last_axis(a, b, -1))


@composes(numpy.vdot)
def _vdot(a: Any, b: Any, /) -> Any:
    return a.conj().ravel() @ b.ravel() if are_arrays((a, b)) else NotImplemented


@composes(numpy.matmul)
def _matmul(a: Any, b: Any, /, out: Any = None) -> Any:
    return into(out, a @ b) if out is not None and are_arrays((a, b)) else NotImplemented


@composes(numpy.ndarray.__imatmul__)
def _imatmul(a: Any, b: Any, /) -> Any:
    return _matmul(a, b, a) if has_axes(b, 2) else NotImplemented


@composes(numpy.vecdot)
def _vecdot(a: Any, b: Any, /) -> Any:
    return _einsum("...i,...i->...", a.conj(), b) if _have_one_length(a, b, -1) else NotImplemented


@composes(numpy.matvec)
def _matvec(a: Any, b: Any, /) -> Any:
    return _einsum("...ij,...j->...i", a, b) if _have_one_length(a, b, -1) else NotImplemented


@composes(numpy.vecmat)
def _vecmat(a: Any, b: Any, /) -> Any:
    if not _have_one_length(a, b, -2):
        return NotImplemented
    return _einsum("...i,...ij->...j", a.conj(), b)


def _have_one_length(a: Any, b: Any, axis: int) -> bool:
    if are_arrays((a, b)):
        _core.require_equal(a.shape[-1], b.shape[axis], "the core dimensions do not match")
    return are_arrays((a, b))


@composes(numpy.outer)
def _outer(a: Any, b: Any, out: Any = None) -> Any:
    if not are_arrays((a, b)):
        return NotImplemented
    return np.multiply(a.ravel()[:, None], b.ravel()[None], out)
