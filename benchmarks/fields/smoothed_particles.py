"""A polytropic toy star settling in a harmonic well, by all-pairs smoothed particles."""

import math
from typing import Any

import numpy

STEPS = 8
DT = 0.02
SMOOTHING = 0.2
STAR_MASS = 2.0
STIFFNESS = 0.1
POLYTROPIC_INDEX = 1.5
GRAVITY = 2.0
DAMPING = 1.0
ARGNUMS = (0, 1)


def inputs(size: int) -> tuple[Any, ...]:
    rng = numpy.random.default_rng(0)
    n = max(10, math.isqrt(size))
    return 0.4 * rng.standard_normal((n, 3)), 0.1 * rng.standard_normal((n, 3))


def kernel(np: Any, r2: Any) -> Any:
    return np.exp(-r2 / SMOOTHING**2) / (SMOOTHING**3 * np.pi**1.5)


def pressure(rho: Any) -> Any:
    return STIFFNESS * rho ** (1 + 1 / POLYTROPIC_INDEX)


def acceleration(np: Any, pos: Any, vel: Any) -> Any:
    mass = STAR_MASS / len(pos)
    d = pos[:, None, :] - pos[None, :, :]
    w = kernel(np, np.sum(d**2, axis=-1))
    rho = mass * np.sum(w, axis=1)
    load = pressure(rho) / rho**2
    repulsion = (2 * mass / SMOOTHING**2) * (load[:, None] + load[None, :]) * w
    return np.sum(repulsion[:, :, None] * d, axis=1) - GRAVITY * pos - DAMPING * vel, rho


def run(np: Any, pos: Any, vel: Any) -> Any:
    for _ in range(STEPS):
        acc, rho = acceleration(np, pos, vel)
        vel += DT * acc
        pos += DT * vel
    return rho, pos, vel


def jax_port() -> Any:
    import jax
    import jax.numpy as jnp

    def step(_: Any, state: Any) -> Any:
        _, pos, vel = state
        acc, rho = acceleration(jnp, pos, vel)
        vel = vel + DT * acc
        return rho, pos + DT * vel, vel

    return lambda pos, vel: jax.lax.fori_loop(0, STEPS, step, (jnp.zeros(len(pos)), pos, vel))


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    import scalars

    register_jitable(kernel)
    register_jitable(pressure)

    @register_jitable
    def separation(pos: Any, i: int, j: int) -> Any:
        return pos[i, 0] - pos[j, 0], pos[i, 1] - pos[j, 1], pos[i, 2] - pos[j, 2]

    @njit
    def port(pos: Any, vel: Any) -> Any:
        n = len(pos)
        mass = STAR_MASS / n
        w = numpy.empty((n, n))  # kept, so that each pair costs one exponential
        rho, load, moved = numpy.empty(n), numpy.empty(n), numpy.empty_like(pos)
        for _ in range(STEPS):
            for i in prange(n):
                total = 0.0
                for j in range(n):
                    dx, dy, dz = separation(pos, i, j)
                    w[i, j] = kernel(scalars, dx * dx + dy * dy + dz * dz)
                    total += w[i, j]
                rho[i] = mass * total
                load[i] = pressure(rho[i]) / rho[i] ** 2
            for i in prange(n):
                ax = ay = az = 0.0
                for j in range(n):
                    dx, dy, dz = separation(pos, i, j)
                    repulsion = (2 * mass / SMOOTHING**2) * (load[i] + load[j]) * w[i, j]
                    ax += repulsion * dx
                    ay += repulsion * dy
                    az += repulsion * dz
                for k, push in enumerate((ax, ay, az)):
                    vel[i, k] += DT * (push - GRAVITY * pos[i, k] - DAMPING * vel[i, k])
                    moved[i, k] = pos[i, k] + DT * vel[i, k]
            pos, moved = moved, pos
        return rho, pos, vel

    return port
