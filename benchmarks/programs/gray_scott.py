"""Reaction and diffusion, with periodic boundaries by `roll`."""

from typing import Any

import numpy

STEPS = 20


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    rng = numpy.random.default_rng(0)
    return 1 - 0.5 * rng.random((side, side)), 0.25 * rng.random((side, side))


def laplacian(np: Any, a: Any) -> Any:
    return np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1) - 4 * a


def step(np: Any, u: Any, v: Any) -> Any:
    reaction = u * v * v
    return (
        u + (0.16 * laplacian(np, u) - reaction + 0.035 * (1 - u)),
        v + (0.08 * laplacian(np, v) + reaction - 0.1 * v),
    )


def run(np: Any, u: Any, v: Any) -> Any:
    for _ in range(STEPS):
        u, v = step(np, u, v)
    return u, v


def numba_port(njit: Any, prange: Any) -> Any:
    import numba

    @numba.njit(inline="always")
    def update(u: Any, v: Any, u2: Any, v2: Any, i: int, j: int, near: Any) -> None:
        up, down, left, right = near
        reaction = u[i, j] * v[i, j] * v[i, j]
        du = u[up, j] + u[down, j] + u[i, left] + u[i, right] - 4 * u[i, j]
        dv = v[up, j] + v[down, j] + v[i, left] + v[i, right] - 4 * v[i, j]
        u2[i, j] = u[i, j] + (0.16 * du - reaction + 0.035 * (1 - u[i, j]))
        v2[i, j] = v[i, j] + (0.08 * dv + reaction - 0.1 * v[i, j])

    @njit
    def port(u: Any, v: Any) -> Any:
        n = u.shape[0]
        u2, v2 = numpy.empty_like(u), numpy.empty_like(v)
        for _ in range(STEPS):
            for row in prange(n):
                i = numba.int64(row)
                up, down = (i - 1) % n, (i + 1) % n
                update(u, v, u2, v2, i, 0, (up, down, n - 1, 1))
                for j in range(1, n - 1):
                    update(u, v, u2, v2, i, j, (up, down, j - 1, j + 1))
                update(u, v, u2, v2, i, n - 1, (up, down, n - 2, 0))
            u, u2, v, v2 = u2, u, v2, v
        return u, v

    return port


def jax_port() -> Any:
    import jax

    return jax.jit(
        lambda *state: jax.lax.fori_loop(0, STEPS, lambda _, now: step(jax.numpy, *now), state)
    )
