"""Functions that find the interval which each value lies in."""

from typing import Any

import numpy

from .. import _core
from .._functions import composes
from . import parts
from .arguments import are_arrays, has_axes, is_integer, is_real
from .creation import are_plain_numbers, evenly_spaced
from .parts import as_array, as_int, np


@composes(numpy.interp)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    if not (are_arrays((xp, fp)) and xp.ndim == fp.ndim == 1 and (has_axes(x) or is_real(x))):
        return NotImplemented
    if not all(end is None or is_real(end) for end in (left, right)) or xp.size < 2:
        return NotImplemented
    if "c" in (xp.dtype.kind, fp.dtype.kind) or (has_axes(x) and x.dtype.kind == "c"):
        return NotImplemented
    _core.require_equal(xp.size, fp.size, "fp and xp are not of the same length.")
    points = x.astype(float, "C", copy=False) if has_axes(x) else as_array(x, float)
    xp, fp = xp.astype(float, copy=False), fp.astype(float, copy=False)
    after = xp.searchsorted(points, "right")
    x0, x1, f0, f1 = (
        table.take(index, mode="clip") for table in (xp, fp) for index in (after - 1, after)
    )
    slope = (f1 - f0) / (x1 - x0)
    value = slope * (points - x0) + f0
    # As in NumPy, an infinity at one end need not spoil the interval.
    other = slope * (points - x1) + f1
    value = np.where(np.isnan(value), np.where(np.isnan(other) & (f0 == f1), f0, other), value)
    value = np.where(points == x0, f0, value)
    value = np.where(points < xp[:1], fp[:1] if left is None else left, value)
    value = np.where(points > xp[-1:], fp[-1:] if right is None else right, value)
    value = np.where(np.isnan(points), points, value)
    return value if has_axes(x) else value[0]


@composes(numpy.histogram)
def _histogram(a: Any, bins: Any = 10, range: Any = None, *, weights: Any = None) -> Any:
    if not (has_axes(a) and a.dtype == float and is_integer(bins)) or a.size < 1:
        return NotImplemented
    if weights is not None:
        if not (has_axes(weights) and weights.dtype == float and weights.ndim == a.ndim):
            return NotImplemented
        for own, given in zip(a.shape, weights.shape, strict=True):
            _core.require_equal(own, given, "weights should have the same shape as a.")
    _core.require_at_least(bins, 1, "`bins` must be positive, when an integer")
    if range is None:
        low, high = a.min(keepdims=True).ravel(), a.max(keepdims=True).ravel()
    elif are_plain_numbers(*range):
        low, high = (as_array(end, float) for end in range)
    else:
        return NotImplemented
    margin = np.where(low == high, 0.5, 0)
    low, high = low - margin, high + margin
    edges = evenly_spaced(low, high, bins + 1, True)
    is_valid = ((edges[:-1] < edges[1:]) & np.isfinite(high - low)).all()
    _core.require_equal(as_int(is_valid), 1, "the range is not finite, or too narrow for the bins")

    # The edges decide, where rounding puts a value in a neighbouring bin.
    step = (high - low) / bins
    guess = np.floor((a - low) / step)
    index = guess - (a < guess * step + low) + (a >= (guess + 1) * step + low)
    index = np.where((a >= low) & (a <= high), np.minimum(index, bins - 1), bins)
    counts = np.zeros(bins + 1, numpy.intp if weights is None else float)
    terms = 1 if weights is None else weights
    parts.update_at("add", counts, index.astype(numpy.intp), terms, "clip")
    return counts[:-1].copy(), edges
