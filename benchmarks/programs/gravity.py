"""Broadcast and reduce: the pull of every body on every other."""

import functools
from typing import Any

import numpy


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    rng = numpy.random.default_rng(0)
    return rng.normal(size=(side, 3)), rng.random(side)


def run(np: Any, position: Any, mass: Any) -> Any:
    dx = position[:, 0] - position[:, 0, None]
    dy = position[:, 1] - position[:, 1, None]
    dz = position[:, 2] - position[:, 2, None]
    squared = dx**2 + dy**2 + dz**2 + 0.01
    pull = mass / (squared * np.sqrt(squared))
    return (dx * pull).sum(axis=1), (dy * pull).sum(axis=1), (dz * pull).sum(axis=1)


def numba_port(njit: Any, prange: Any) -> Any:
    @njit(fastmath={"reassoc"}, error_model="numpy")
    def port(position: Any, mass: Any) -> Any:
        x, y, z = position[:, 0].copy(), position[:, 1].copy(), position[:, 2].copy()
        result = numpy.empty((3, len(mass)))
        for i in prange(len(mass)):
            ax = ay = az = 0.0
            for j in range(len(mass)):
                dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
                squared = dx**2 + dy**2 + dz**2 + 0.01
                pull = mass[j] / (squared * numpy.sqrt(squared))
                ax += dx * pull
                ay += dy * pull
                az += dz * pull
            result[0, i], result[1, i], result[2, i] = ax, ay, az
        return result[0], result[1], result[2]

    return port


def jax_port() -> Any:
    import jax

    return jax.jit(functools.partial(run, jax.numpy))
