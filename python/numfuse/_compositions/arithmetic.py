"""Differences, and functions of each element that are not ufuncs."""

from typing import Any

import numpy

from .. import _core
from .._functions import composes
from .arguments import along, are_arrays, has_axes, is_axis, is_operand, is_real
from .parts import into, np, on_axis


@composes(numpy.diff)
def _diff(a: Any, n: Any = 1, axis: Any = -1, **ends: Any) -> Any:
    if not (ends and has_axes(a) and type(n) is int and n > 0 and is_axis(axis, a)):
        return NotImplemented
    if ends.keys() - {"prepend", "append"} or not all(map(is_operand, ends.values())):
        return NotImplemented
    for side, end in ends.items():
        if not has_axes(end):
            end = end if type(end) is _core.ndarray else np.full((), end)
            end = np.broadcast_to(
                end, [1 if i == axis % a.ndim else n for i, n in enumerate(a.shape)]
            )
        a = np.concatenate((end, a) if side == "prepend" else (a, end), axis)
    return np.diff(a, n, axis)


def _even_slopes(part: Any, step: Any, edge_order: int) -> tuple[Any, Any, Any]:
    # NumPy does this arithmetic on the step before the array's dtype has a say.
    is_staged = type(step) is _core.Scalar
    inner = (part(2, None) - part(None, -2)) / (np.multiply(2.0, step) if is_staged else 2.0 * step)
    if edge_order == 1:
        return (part(1, 2) - part(0, 1)) / step, inner, (part(-1, None) - part(-2, -1)) / step
    a, b, c = (np.divide(k, step) if is_staged else k / step for k in (-1.5, 2.0, -0.5))
    first = part(0, 1) * a + part(1, 2) * b + part(2, 3) * c
    return first, inner, -(part(-3, -2) * c) - part(-2, -1) * b - part(-1, None) * a


def _uneven_slopes(part: Any, steps: Any, axis: int) -> tuple[Any, Any, Any]:
    behind, ahead = along(steps, axis, None, -1), along(steps, axis, 1, None)
    both = behind + ahead
    weighted = (
        -ahead / (behind * both) * part(None, -2)
        + (ahead - behind) / (behind * ahead) * part(1, -1)
        + behind / (ahead * both) * part(2, None)
    )
    step = along(steps, axis, 0, 1)
    is_even = (steps == step).all(keepdims=True)
    inner = np.where(is_even, (part(2, None) - part(None, -2)) / (2.0 * step), weighted)
    last = (part(-1, None) - part(-2, -1)) / along(steps, axis, -1, None)
    return (part(1, 2) - part(0, 1)) / step, inner, last


def _derivative(f: Any, axis: int, spacing: Any, edge_order: int) -> Any:
    def part(start: int | None, stop: int | None) -> Any:
        return along(f, axis, start, stop)

    if has_axes(spacing):
        _core.require_equal(spacing.size, f.shape[axis], "distances must match the axis")
        steps = np.diff(spacing)[(slice(None), *[None] * (f.ndim - 1 - axis % f.ndim))]
        pieces = _uneven_slopes(part, steps, axis % f.ndim - f.ndim)
    else:
        pieces = _even_slopes(part, spacing, edge_order)
    slope = np.empty_like(f)
    for where, piece in zip(((None, 1), (1, -1), (-1, None)), pieces, strict=True):
        along(slope, axis, *where)[...] = piece
    return slope


@composes(numpy.gradient)
def _gradient(f: Any, *steps: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    if not has_axes(f) or f.dtype.char not in "fdFDbBhHiIlL" or edge_order not in (1, 2):
        return NotImplemented
    f = f.astype(float) if f.dtype.kind in "iu" else f
    axes = range(f.ndim) if axis is None else axis if type(axis) is tuple else [axis]
    if not all(is_axis(one, f) for one in axes) or len({one % f.ndim for one in axes}) < len(axes):
        return NotImplemented
    if len(steps) < 2 and not any(map(has_axes, steps)):
        steps = (steps or (1.0,)) * len(axes)
    for one, step in zip(axes, steps, strict=True):
        _core.require_at_least(f.shape[one], edge_order + 1, "the array is too small")
        if has_axes(step):
            is_handled = step.ndim == 1 and step.dtype == float and edge_order == 1
        else:  # Arithmetic on a staged step gives a float64 of NumPy's, which widens a float32.
            is_handled = is_real(step) and (type(step) is not _core.Scalar or f.dtype.char in "dD")
        if not is_handled:
            return NotImplemented
    slopes = tuple(_derivative(f, *pair, edge_order) for pair in zip(axes, steps, strict=True))
    return slopes if len(slopes) > 1 else slopes[0]


@composes(numpy.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    if not (has_axes(y) and is_axis(axis, y) and (is_real(dx) if x is None else has_axes(x))):
        return NotImplemented
    if x is not None and x.ndim == 1:
        dx = on_axis(np.diff(x), axis, y.ndim)
    elif x is not None:
        dx = np.diff(x, axis=axis)
    return ((along(y, axis, 1, None) + along(y, axis, None, -1)) * dx / 2.0).sum(axis)


@composes(numpy.round, numpy.around, numpy.ndarray.round)
def _round(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    if not (has_axes(a) and a.dtype.kind == "f" and type(decimals) is int and abs(decimals) < 16):
        return NotImplemented
    if decimals == 0:
        return into(out, np.rint(a), "no")
    scale = 10.0 ** abs(decimals)
    rounded = np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale
    return into(out, rounded.copy("F" if a.flags.fnc else "C"), "no")


@composes(numpy.clip)
def _clip(a: Any, *, min: Any = None, max: Any = None, out: Any = None) -> Any:
    return a.clip(min, max, out) if has_axes(a) else NotImplemented


@composes(numpy.angle)
def _angle(z: Any) -> Any:
    return (
        np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real) if has_axes(z) else NotImplemented
    )


@composes(numpy.sinc)
def _sinc(x: Any) -> Any:
    if not (has_axes(x) and x.dtype.char in "fd"):
        return NotImplemented
    angle = x * numpy.pi
    return np.where(angle == 0, 1, np.sin(angle) / angle)


@composes(numpy.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    if not (has_axes(a) and (has_axes(b) or is_real(b)) and is_real(rtol) and is_real(atol)):
        return NotImplemented
    if type(equal_nan) is not bool or (not has_axes(b) and a.dtype.char not in "dD"):
        return NotImplemented
    b = (
        b.astype(numpy.result_type(b.dtype, 1.0), copy=False)
        if has_axes(b)
        else np.full(1, b, float)
    )
    close = (abs(a - b) <= abs(b) * rtol + atol) & np.isfinite(b) | (a == b)
    return close | np.isnan(a) & np.isnan(b) if equal_nan else close


@composes(numpy.allclose)
def _allclose(*args: Any, **kwargs: Any) -> Any:
    # Under `jit` the result would be NumPy's bool and not Python's.
    close = NotImplemented if _core.is_staging() else _isclose(*args, **kwargs)
    return close if close is NotImplemented else bool(close.all())


@composes(numpy.cross)
def _cross(a: Any, b: Any) -> Any:
    if not (are_arrays((a, b)) and a.shape[-1] == b.shape[-1] == 3) or "b" in (
        a.dtype.kind,
        b.dtype.kind,
    ):
        return NotImplemented

    def component(i: int, j: int) -> Any:
        return a[..., i : i + 1] * b[..., j : j + 1] - a[..., j : j + 1] * b[..., i : i + 1]

    return np.concatenate([component(1, 2), component(2, 0), component(0, 1)], -1).copy()
