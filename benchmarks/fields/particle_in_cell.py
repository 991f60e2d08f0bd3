"""Landau damping in a periodic 1-D electrostatic plasma, by cloud-in-cell particles."""

from typing import Any

import numpy

STEPS = 12
DT = 0.1
LENGTH = 4 * numpy.pi
PER_CELL = 200
ARGNUMS = (0, 1)


def inputs(size: int) -> tuple[Any, ...]:
    rng = numpy.random.default_rng(0)
    x = rng.uniform(0, LENGTH, size)
    return (x + 0.4 * numpy.sin(0.5 * x)) % LENGTH, rng.standard_normal(size)


def cell_count(particles: int) -> int:
    return max(8, particles // PER_CELL)


def locate(np: Any, x: Any, cells: int) -> Any:
    s = x * (cells / LENGTH)
    whole = np.floor(s)
    left = whole.astype(np.int64) % cells
    return left, (left + 1) % cells, s - whole


def solve_field(np: Any, counts: Any, particles: int) -> Any:
    """Gauss's law for electrons on a uniform background of ions."""
    charge = LENGTH * (1 / len(counts) - counts / particles)
    field = np.cumsum(charge) - 0.5 * charge
    return field - np.mean(field)


def run(np: Any, x: Any, v: Any) -> Any:
    cells = cell_count(len(x))
    for step in range(STEPS):
        left, right, w = locate(np, x, cells)
        counts = np.bincount(left, weights=1 - w, minlength=cells)
        counts += np.bincount(right, weights=w, minlength=cells)
        field = solve_field(np, counts, len(x))
        kick = DT if step else DT / 2  # the first one staggers v against x
        v -= kick * ((1 - w) * field[left] + w * field[right])
        x += DT * v
        x %= LENGTH
    return v, x, field


def jax_port() -> Any:
    import jax
    import jax.numpy as jnp

    def step(state: Any, kick: Any) -> Any:
        v, x, field = state
        left, right, w = locate(jnp, x, len(field))
        counts = jnp.zeros_like(field).at[left].add(1 - w).at[right].add(w)
        field = solve_field(jnp, counts, len(x))
        v = v - kick * ((1 - w) * field[left] + w * field[right])
        return (v, (x + DT * v) % LENGTH, field), None

    def port(x: Any, v: Any) -> Any:
        kicks = jnp.full(STEPS, DT).at[0].set(DT / 2)
        return jax.lax.scan(step, (v, x, jnp.zeros(cell_count(len(x)))), kicks)[0]

    return port


def numba_port(njit: Any, prange: Any) -> Any:
    import numba
    from numba.extending import register_jitable

    register_jitable(solve_field)

    @register_jitable
    def place(x: float, cells: int) -> Any:
        s = x * (cells / LENGTH)
        left = min(int(s), cells - 1)
        return left, left + 1 if left + 1 < cells else 0, s - left

    @register_jitable
    def deposit(counts: Any, x: float) -> None:
        left, right, w = place(x, len(counts))
        counts[left] += 1 - w
        counts[right] += w

    @njit
    def advance(x: Any, v: Any, cells: int, chunks: int) -> Any:
        n = len(x)
        bounds = numpy.arange(chunks + 1) * n // chunks
        private = numpy.zeros((chunks, cells))
        field = numpy.empty(cells)
        for c in prange(chunks):
            counts = private[c]
            for p in range(bounds[c], bounds[c + 1]):
                deposit(counts, x[p])
        for step in range(STEPS):
            field = solve_field(numpy, private.sum(axis=0), n)
            kick = DT if step else DT / 2
            for c in prange(chunks):
                counts = private[c]
                counts[:] = 0
                for p in range(bounds[c], bounds[c + 1]):
                    left, right, w = place(x[p], cells)
                    v[p] -= kick * ((1 - w) * field[left] + w * field[right])
                    moved = x[p] + DT * v[p]
                    x[p] = moved if 0 <= moved < LENGTH else moved % LENGTH
                    if step < STEPS - 1:
                        deposit(counts, x[p])
        return v, x, field

    return lambda x, v: advance(x, v, cell_count(len(x)), numba.get_num_threads())
