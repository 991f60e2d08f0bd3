"""Conway's automaton on uint8 cells, with dead borders."""

from typing import Any

import numpy

STEPS = 100


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    cells = numpy.random.default_rng(0).integers(0, 2, (side - 2, side - 2), numpy.uint8)
    return (numpy.pad(cells, 1),)


def next_interior(z: Any) -> Any:
    above = z[:-2, :-2] + z[:-2, 1:-1] + z[:-2, 2:]
    below = z[2:, :-2] + z[2:, 1:-1] + z[2:, 2:]
    neighbours = above + z[1:-1, :-2] + z[1:-1, 2:] + below
    return ((neighbours == 3) | ((neighbours == 2) & (z[1:-1, 1:-1] == 1))).astype(numpy.uint8)


def run(np: Any, z: Any) -> Any:
    for _ in range(STEPS):
        z[1:-1, 1:-1] = next_interior(z)
    return z


def numba_port(njit: Any, prange: Any) -> Any:
    @njit
    def port(z: Any) -> Any:
        new = z.copy()
        for _ in range(STEPS):
            for i in prange(1, z.shape[0] - 1):
                up, row, down, out = z[i - 1], z[i], z[i + 1], new[i]
                for j in range(z.shape[1] - 2):
                    above = up[j] + up[j + 1] + up[j + 2]
                    below = down[j] + down[j + 1] + down[j + 2]
                    count = numpy.uint8(above + row[j] + row[j + 2] + below)
                    out[j + 1] = (count == 3) | ((count == 2) & (row[j + 1] == 1))
            z, new = new, z
        return z

    return port


def jax_port() -> Any:
    import jax

    def step(_: Any, z: Any) -> Any:
        return z.at[1:-1, 1:-1].set(next_interior(z))

    return jax.jit(lambda z: jax.lax.fori_loop(0, STEPS, step, z))
