"""Checkerboard Metropolis sweeps of the periodic 2-D Ising model, with hashed random numbers.
Gives the final spins, and the magnetisation and energy after each sweep."""

import math
from typing import Any

import numpy

SWEEPS = 12
BETA = 0.42
# A flip that costs 4 or 8 is taken when a 32-bit random number is below these.
ACCEPT_4 = int(math.exp(-4 * BETA) * 2**32)
ACCEPT_8 = int(math.exp(-8 * BETA) * 2**32)


def inputs(size: int) -> tuple[Any, ...]:
    side = max(4, math.isqrt(size) // 2 * 2)
    rng = numpy.random.default_rng(0)
    return (2 * rng.integers(0, 2, (side, side), dtype=numpy.int8) - 1,)


def random_bits(np: Any, site: Any, sweep: Any) -> Any:
    # The casts only matter to single numbers in Numba, which widens them to 64 bits.
    h = np.uint32(site * np.uint32(0x9E3779B1) + sweep)
    h = np.uint32((h ^ (h >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    h = np.uint32((h ^ (h >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return h ^ (h >> np.uint32(16))


def accepted(np: Any, cost: Any, bits: Any) -> Any:
    return (
        (cost <= 0)
        | ((cost == 4) & (bits < np.uint32(ACCEPT_4)))
        | ((cost == 8) & (bits < np.uint32(ACCEPT_8)))
    )


def lattice(np: Any, side: int) -> tuple[Any, Any]:
    index = np.arange(side)
    black = (index[:, None] + index[None, :]) % 2 == 0
    return np.arange(side * side, dtype=np.uint32).reshape(side, side), black


def flip_cost(np: Any, s: Any) -> Any:
    return 2 * s * (np.roll(s, 1, 0) + np.roll(s, -1, 0) + np.roll(s, 1, 1) + np.roll(s, -1, 1))


def measure(np: Any, s: Any) -> tuple[Any, Any]:
    bonds = s * (np.roll(s, -1, 0) + np.roll(s, -1, 1))
    return s.sum(dtype=np.int64), -bonds.sum(dtype=np.int64)


def run(np: Any, spins: Any) -> Any:
    site, black = lattice(np, spins.shape[0])
    magnetisation = np.zeros(SWEEPS, dtype=np.int64)
    energy = np.zeros(SWEEPS, dtype=np.int64)
    for sweep in range(SWEEPS):
        bits = random_bits(np, site, np.uint32(sweep))
        for colour in (black, ~black):
            flip = colour & accepted(np, flip_cost(np, spins), bits)
            spins[flip] *= -1
        magnetisation[sweep], energy[sweep] = measure(np, spins)
    return spins, magnetisation, energy


def jax_port() -> Any:
    import jax
    import jax.numpy as jnp

    def port(spins: Any) -> Any:
        site, black = lattice(jnp, spins.shape[0])

        def step(s: Any, sweep: Any) -> Any:
            bits = random_bits(jnp, site, sweep)
            for colour in (black, ~black):
                s = jnp.where(colour & accepted(jnp, flip_cost(jnp, s), bits), -s, s)
            return s, measure(jnp, s)

        spins, history = jax.lax.scan(step, spins, jnp.arange(SWEEPS, dtype=jnp.uint32))
        return spins, *history

    return port


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    register_jitable(random_bits)
    register_jitable(accepted)

    @njit
    def port(s: Any) -> Any:
        n = s.shape[0]
        magnetisation = numpy.zeros(SWEEPS, numpy.int64)
        energy = numpy.zeros(SWEEPS, numpy.int64)
        for sweep in range(SWEEPS):
            for colour in range(2):
                for row in prange(n):
                    i = numpy.int64(row)
                    up, here, down = s[i - 1], s[i], s[(i + 1) % n]
                    for j in range((i + colour) % 2, n, 2):
                        near = up[j] + down[j] + here[j - 1] + here[j + 1 if j + 1 < n else 0]
                        bits = random_bits(numpy, numpy.uint32(i * n + j), numpy.uint32(sweep))
                        here[j] *= 1 - 2 * accepted(numpy, 2 * here[j] * near, bits)
            total, bonds = 0, 0
            for row in prange(n):
                here, down = s[row], s[(numpy.int64(row) + 1) % n]
                row_total = numpy.int64(here[n - 1])
                row_bonds = here[n - 1] * (down[n - 1] + here[0])
                for j in range(n - 1):
                    row_total += here[j]
                    row_bonds += here[j] * (down[j] + here[j + 1])
                total += row_total
                bonds += row_bonds
            magnetisation[sweep], energy[sweep] = total, -bonds
        return s, magnetisation, energy

    return port
