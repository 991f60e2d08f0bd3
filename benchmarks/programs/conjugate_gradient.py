"""Solves a Poisson problem without a matrix. Each step needs two sums before it can go on."""

from typing import Any

import numpy

STEPS = 30


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    return (numpy.pad(numpy.random.default_rng(0).random((side - 2, side - 2)), 1),)


def stencil(p: Any) -> Any:
    return 4 * p[1:-1, 1:-1] - p[2:, 1:-1] - p[:-2, 1:-1] - p[1:-1, 2:] - p[1:-1, :-2]


def run(np: Any, b: Any) -> Any:
    x = np.zeros_like(b)
    r = b.copy()
    p = b.copy()
    residual = np.sum(r * r)
    for _ in range(STEPS):
        q = np.zeros_like(p)
        q[1:-1, 1:-1] = stencil(p)
        alpha = residual / np.sum(p * q)
        x += alpha * p
        r -= alpha * q
        previous, residual = residual, np.sum(r * r)
        p = r + residual / previous * p
    return x


def numba_port(njit: Any, prange: Any) -> Any:
    @njit(fastmath={"reassoc"})
    def port(b: Any) -> Any:
        n = b.shape[0]
        x, q, r, p = numpy.zeros_like(b), numpy.zeros_like(b), b.copy(), b.copy()
        residual = numpy.sum(r * r)
        for _ in range(STEPS):
            product = 0.0
            for i in prange(1, n - 1):
                for j in range(1, n - 1):
                    q[i, j] = 4 * p[i, j] - p[i + 1, j] - p[i - 1, j] - p[i, j + 1] - p[i, j - 1]
                    product += p[i, j] * q[i, j]
            alpha = residual / product
            squares = 0.0
            for i in prange(n):
                for j in range(n):
                    x[i, j] += alpha * p[i, j]
                    r[i, j] -= alpha * q[i, j]
                    squares += r[i, j] * r[i, j]
            beta, residual = squares / residual, squares
            for i in prange(n):
                for j in range(n):
                    p[i, j] = r[i, j] + beta * p[i, j]
        return x

    return port


def jax_port() -> Any:
    import jax
    import jax.numpy as jnp

    def step(_: Any, state: Any) -> Any:
        x, r, p, previous = state
        q = jnp.pad(stencil(p), 1)
        alpha = previous / jnp.sum(p * q)
        r = r - alpha * q
        residual = jnp.sum(r * r)
        return x + alpha * p, r, r + residual / previous * p, residual

    return jax.jit(
        lambda b: jax.lax.fori_loop(0, STEPS, step, (jnp.zeros_like(b), b, b, jnp.sum(b * b)))[0]
    )
