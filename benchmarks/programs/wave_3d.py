"""A seven-point leapfrog stencil with a varying wave speed."""

from typing import Any

import numpy

STEPS = 20


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    rng = numpy.random.default_rng(0)
    shape = (round(side ** (2 / 3)),) * 3
    u = rng.random(shape)
    return u, u.copy(), 0.1 + 0.1 * rng.random(shape)


def interior_after_step(u: Any, old: Any, speed: Any) -> Any:
    middle = u[1:-1, 1:-1, 1:-1]
    around = u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1] + u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1]
    around = around + u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2]
    return 2 * middle - old[1:-1, 1:-1, 1:-1] + speed[1:-1, 1:-1, 1:-1] * (around - 6 * middle)


def run(np: Any, u: Any, old: Any, speed: Any) -> Any:
    for _ in range(STEPS):
        old[1:-1, 1:-1, 1:-1] = interior_after_step(u, old, speed)
        u, old = old, u
    return u


def numba_port(njit: Any, prange: Any) -> Any:
    @njit
    def port(u: Any, old: Any, speed: Any) -> Any:
        n = u.shape[0]
        for _ in range(STEPS):
            for i in prange(1, n - 1):
                for j in range(1, n - 1):
                    for k in range(1, n - 1):
                        around = u[i + 1, j, k] + u[i - 1, j, k] + u[i, j + 1, k] + u[i, j - 1, k]
                        around = around + u[i, j, k + 1] + u[i, j, k - 1] - 6 * u[i, j, k]
                        old[i, j, k] = 2 * u[i, j, k] - old[i, j, k] + speed[i, j, k] * around
            u, old = old, u
        return u

    return port


def jax_port() -> Any:
    import jax

    def port(u: Any, old: Any, speed: Any) -> Any:
        def step(_: Any, state: Any) -> Any:
            u, old = state
            return old.at[1:-1, 1:-1, 1:-1].set(interior_after_step(u, old, speed)), u

        # Two steps an iteration put each array back in its own buffer, which saves copies.
        return jax.lax.fori_loop(0, STEPS, step, (u, old), unroll=2)[0]

    return jax.jit(port)
