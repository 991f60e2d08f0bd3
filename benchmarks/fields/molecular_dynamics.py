"""A Lennard-Jones crystal in a periodic box, by velocity Verlet with a fixed neighbour list."""

import itertools
from typing import Any

import numpy

STEPS = 6
DT = 0.005
CUTOFF = 2.5
LATTICE = 1.68
ARGNUMS = (0, 1)


def inputs(size: int) -> tuple[Any, ...]:
    """Face-centred cubic sites, each listing its four nearest shells (54 atoms)."""
    rng = numpy.random.default_rng(0)
    near = itertools.product(range(-2, 3), repeat=3)
    shells = numpy.array([o for o in near if sum(o) % 2 == 0 and 0 < numpy.dot(o, o) <= 8])
    side = 2 * max(3, round((size / (4 * len(shells))) ** (1 / 3)))
    occupied = numpy.indices((side, side, side)).sum(axis=0) % 2 == 0
    sites = numpy.argwhere(occupied)
    atom = numpy.cumsum(occupied).reshape(occupied.shape) - 1
    neighbours = numpy.stack([atom[tuple(((sites + o) % side).T)] for o in shells], axis=1)
    pos = (sites + 0.5) * (LATTICE / 2) + 0.03 * rng.standard_normal(sites.shape)
    vel = 0.7 * rng.standard_normal(sites.shape)
    return pos, vel - vel.mean(axis=0), neighbours, numpy.full(3, side * LATTICE / 2)


def minimum_image(np: Any, d: Any, box: Any) -> Any:
    return d - box * np.rint(d / box)


def force_over_distance(np: Any, r2: Any) -> Any:
    inv2 = 1 / r2
    inv6 = inv2**3
    return np.where(r2 < CUTOFF**2, 24 * inv2 * inv6 * (2 * inv6 - 1), 0.0)


def forces(np: Any, pos: Any, neighbours: Any, box: Any) -> Any:
    d = minimum_image(np, pos[:, None, :] - pos[neighbours], box)
    strength = force_over_distance(np, np.sum(d**2, axis=2))
    return np.sum(strength[:, :, None] * d, axis=1)


def run(np: Any, pos: Any, vel: Any, neighbours: Any, box: Any) -> Any:
    force = forces(np, pos, neighbours, box)
    for _ in range(STEPS):
        vel += 0.5 * DT * force
        pos += DT * vel
        force = forces(np, pos, neighbours, box)
        vel += 0.5 * DT * force
    return vel, pos


def jax_port() -> Any:
    import jax
    import jax.numpy as jnp

    def port(pos: Any, vel: Any, neighbours: Any, box: Any) -> Any:
        def step(_: Any, state: Any) -> Any:
            vel, pos, force = state
            vel = vel + 0.5 * DT * force
            pos = pos + DT * vel
            force = forces(jnp, pos, neighbours, box)
            return vel + 0.5 * DT * force, pos, force

        return jax.lax.fori_loop(0, STEPS, step, (vel, pos, forces(jnp, pos, neighbours, box)))[:2]

    return port


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    import scalars

    register_jitable(minimum_image)
    register_jitable(force_over_distance)

    @njit
    def port(pos: Any, vel: Any, neighbours: Any, box: Any) -> Any:
        moved = numpy.empty_like(pos)
        lx, ly, lz = box[0], box[1], box[2]
        for step in range(STEPS + 1):
            # Between two steps, the closing and the opening half kicks make one.
            kick = DT if 0 < step < STEPS else 0.5 * DT
            for i in prange(len(pos)):
                x, y, z = pos[i, 0], pos[i, 1], pos[i, 2]
                fx = fy = fz = 0.0
                for k in range(neighbours.shape[1]):
                    j = neighbours[i, k]
                    dx = minimum_image(scalars, x - pos[j, 0], lx)
                    dy = minimum_image(scalars, y - pos[j, 1], ly)
                    dz = minimum_image(scalars, z - pos[j, 2], lz)
                    strength = force_over_distance(scalars, dx * dx + dy * dy + dz * dz)
                    fx += strength * dx
                    fy += strength * dy
                    fz += strength * dz
                for axis, force in enumerate((fx, fy, fz)):
                    vel[i, axis] += kick * force
                    moved[i, axis] = pos[i, axis] + DT * vel[i, axis]
            if step < STEPS:
                pos, moved = moved, pos
        return vel, pos

    return port
