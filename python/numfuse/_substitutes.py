"""Stand-ins for library functions that compiled code would otherwise call through Python.

Under a derivative they are staged in those functions' place, and so are differentiated like the
user's code. Each has just those of the original's parameters that it supports.
"""

from typing import Any

import numpy as np

from ._derivatives import stop_gradient

__numfuse_staged__ = True


def solve(a: Any, b: Any, check_finite: bool = True) -> Any:
    return np.linalg.solve(a, b)


def inv(a: Any, check_finite: bool = True) -> Any:
    return np.linalg.inv(a)


def det(a: Any, check_finite: bool = True) -> Any:
    return np.linalg.det(a)


def cholesky(a: Any, lower: bool = False, check_finite: bool = True) -> Any:
    return np.linalg.cholesky(a) if lower else np.linalg.cholesky(a.mT.conj()).mT.conj()


def solve_triangular(a: Any, b: Any, *, lower: bool = False, check_finite: bool = True) -> Any:
    return np.linalg.solve(np.tril(a) if lower else np.triu(a), b)


def cho_solve(c_and_lower: Any, b: Any, check_finite: bool = True) -> Any:
    factor, lower = c_and_lower
    triangle = np.tril(factor) if lower else np.triu(factor).mT.conj()
    return np.linalg.solve(triangle.mT.conj(), np.linalg.solve(triangle, b))


def cho_factor(a: Any, lower: bool = False, check_finite: bool = True) -> Any:
    return cholesky(a, lower), lower


def matrix_power(a: Any, n: int) -> Any:
    base = np.linalg.inv(a) if n < 0 else a
    power = np.zeros_like(a) + np.eye(a.shape[-1], dtype=a.dtype)
    for _ in range(abs(n)):
        power = power @ base
    return power


def _with_axes(a: Any, rank: int) -> Any:
    a = np.asarray(a)
    return a[(None,) * (rank - a.ndim)] if a.ndim < rank else a


def kron(a: Any, b: Any) -> Any:
    rank = max(np.ndim(a), np.ndim(b))
    left, right = _with_axes(a, rank), _with_axes(b, rank)
    blocks = left[(slice(None), None) * rank] * right[(None, slice(None)) * rank]
    shape = [m * n for m, n in zip(left.shape, right.shape, strict=True)]
    return blocks.reshape(shape) if rank else blocks


def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = _with_axes(a, 1), _with_axes(v, 1)
    long, short = (a, v) if len(a) >= len(v) else (v, a)
    full = np.zeros(len(long) + len(short) - 1, np.result_type(a.dtype, v.dtype))
    for k in range(len(short)):
        full[k : k + len(long)] += short[k] * long
    first = {"full": 0, "same": (len(short) - 1) // 2, "valid": len(short) - 1}[mode]
    return full[first : first + len(long) if mode == "same" else len(full) - first]


def median(a: Any, axis: Any = None) -> Any:
    if isinstance(axis, tuple):
        moved = np.moveaxis(a, axis, tuple(range(len(axis))))
        a, axis = moved.reshape(-1, *moved.shape[len(axis) :]), 0
    ordered = np.sort(a.ravel() if axis is None else np.moveaxis(a, axis, 0), axis=0)
    middle = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
    return np.maximum(middle, np.minimum(ordered[-1], -np.inf))  # Any NaN comes last.


def polyval(p: Any, x: Any) -> Any:
    total = 0 * x
    for coefficient in p:
        total = total * x + coefficient
    return total


def expit(x: Any) -> Any:
    return np.exp(-np.logaddexp(0, -x))


def _shifted(x: Any, axis: Any) -> Any:
    """With the shift, which cancels, and so is no variable."""
    peak = stop_gradient(x.max(axis=axis, keepdims=True))
    peak = np.where(np.isfinite(peak), peak, 0)
    return x - peak, peak


def logsumexp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    shifted, peak = _shifted(a, axis)
    total = np.log(np.exp(shifted).sum(axis=axis, keepdims=True)) + peak
    return total if keepdims else total.sum(axis=axis)


def log_softmax(x: Any, axis: Any = None) -> Any:
    shifted = _shifted(x, axis)[0]
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def softmax(x: Any, axis: Any = None) -> Any:
    weights = np.exp(_shifted(x, axis)[0])
    return weights / weights.sum(axis=axis, keepdims=True)


SUBSTITUTES = {
    "numpy": (convolve, kron, median, polyval),
    "numpy.linalg": (matrix_power,),
    "scipy.linalg": (cho_factor, cho_solve, cholesky, det, inv, solve, solve_triangular),
    "scipy.special": (expit, log_softmax, logsumexp, softmax),
}
