"""Standardises each row, and finds its skew and its range."""

import functools
from typing import Any

import numpy


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    return (numpy.random.default_rng(0).gamma(2, size=(side, side)),)


def run(np: Any, x: Any) -> Any:
    scores = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    return scores, (scores * scores * scores).mean(axis=1), x.max(axis=1) - x.min(axis=1)


def numba_port(njit: Any, prange: Any) -> Any:
    @njit(fastmath={"reassoc", "nnan", "nsz"}, error_model="numpy")
    def port(x: Any) -> Any:
        rows, n = x.shape
        scores, skew, extent = numpy.empty_like(x), numpy.empty(rows), numpy.empty(rows)
        for i in prange(rows):
            total = squares = cubes = 0.0
            low = high = x[i, 0]
            for j in range(n):
                total += x[i, j]
                low, high = min(low, x[i, j]), max(high, x[i, j])
            mean = total / n
            for j in range(n):
                squares += (x[i, j] - mean) ** 2
            deviation = numpy.sqrt(squares / n)
            for j in range(n):
                scores[i, j] = (x[i, j] - mean) / deviation
                cubes += scores[i, j] ** 3
            skew[i], extent[i] = cubes / n, high - low
        return scores, skew, extent

    return port


def jax_port() -> Any:
    import jax

    return jax.jit(functools.partial(run, jax.numpy))
