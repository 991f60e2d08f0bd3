"""Flow past a sphere by D3Q19 BGK lattice Boltzmann with bounce-back: the velocity, the density
and the history of the drag. The inlet is at equilibrium and the sides are periodic."""

import itertools
from typing import Any

import numpy

OMEGA = 1.5
INLET_SPEED = 0.05
STEPS = 40
ARGNUMS = (0,)

VELOCITIES = [c for c in itertools.product((-1, 0, 1), repeat=3) if 0 in c]
C = numpy.array(VELOCITIES, dtype=float)
W = numpy.array([(1 / 3, 1 / 18, 1 / 36)[3 - c.count(0)] for c in VELOCITIES])
OPPOSITE = numpy.array([VELOCITIES.index((-x, -y, -z)) for x, y, z in VELOCITIES])


def equilibrium(weight: Any, rho: Any, cu: Any, usq: Any) -> Any:
    return weight * rho * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * usq)


INLET = equilibrium(W, 1.0, C[:, 0] * INLET_SPEED, INLET_SPEED**2)


def inputs(size: int) -> tuple[Any, ...]:
    n = max(4, round((size / 38) ** (1 / 3)))
    rng = numpy.random.default_rng(14)
    x, y, z = numpy.ogrid[: 2 * n, :n, :n]
    solid = (x - 0.7 * n) ** 2 + (y - 0.5 * n) ** 2 + (z - 0.48 * n) ** 2 < (0.2 * n) ** 2
    f = INLET[:, None, None, None] * (1 + 0.01 * rng.standard_normal((19, 2 * n, n, n)))
    return f, solid


def moments(np: Any, f: Any) -> Any:
    rho = f.sum(axis=0)
    return rho, np.tensordot(C.T, f, axes=1) / rho


def run(np: Any, f: Any, solid: Any) -> Any:
    drag = np.zeros(STEPS)
    for step in range(STEPS):
        rho, u = moments(np, f)
        usq = (u**2).sum(axis=0)
        incoming = f[:, solid]
        drag[step] = 2 * C[:, 0] @ incoming.sum(axis=1)
        for q, (cx, cy, cz) in enumerate(VELOCITIES):
            cu = cx * u[0] + cy * u[1] + cz * u[2]
            f[q] += OMEGA * (equilibrium(W[q], rho, cu, usq) - f[q])
        f[:, solid] = incoming[OPPOSITE]
        for q, c in enumerate(VELOCITIES):
            f[q] = np.roll(f[q], c, axis=(0, 1, 2))
        f[:, 0] = INLET[:, None, None]
        f[:, -1] = f[:, -2]
    rho, u = moments(np, f)
    u[:, solid] = 0
    return u, rho, drag


def jax_port() -> Any:
    import jax
    import jax.numpy as jnp

    def along(c: Any, parts: Any) -> Any:
        return sum(sign * part for sign, part in zip(c, parts, strict=True) if sign)

    def port(f: Any, solid: Any) -> Any:
        def step(f: Any, _: None) -> Any:
            rho = sum(f)
            momentum = [along(c, f) for c in zip(*VELOCITIES, strict=True)]
            u = [m / rho for m in momentum]
            usq = u[0] ** 2 + u[1] ** 2 + u[2] ** 2
            streamed = []
            for q, c in enumerate(VELOCITIES):
                relaxed = f[q] + OMEGA * (equilibrium(W[q], rho, along(c, u), usq) - f[q])
                moved = jnp.roll(jnp.where(solid, f[OPPOSITE[q]], relaxed), c, (0, 1, 2))
                streamed.append(moved.at[0].set(INLET[q]).at[-1].set(moved[-2]))
            return streamed, 2 * jnp.where(solid, momentum[0], 0).sum()

        populations, drag = jax.lax.scan(step, list(f), length=STEPS)
        rho, u = moments(jnp, jnp.stack(populations))
        return jnp.where(solid, 0, u), rho, drag

    return port


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    register_jitable(forceinline=True)(equilibrium)
    shifts = numpy.array(VELOCITIES)

    @register_jitable(error_model="numpy")
    def plane_moments(f: Any, i: int, rho: Any, ux: Any, uy: Any, uz: Any) -> None:
        rho[:] = ux[:] = uy[:] = uz[:] = 0.0
        for q in range(19):
            cx, cy, cz = C[q, 0], C[q, 1], C[q, 2]
            for s in range(len(rho)):
                value = f[q, i, s]
                rho[s] += value
                ux[s] += cx * value
                uy[s] += cy * value
                uz[s] += cz * value
        for s in range(len(rho)):
            inverse = 1 / rho[s]
            ux[s] *= inverse
            uy[s] *= inverse
            uz[s] *= inverse

    @register_jitable
    def collide_and_push(f: Any, g: Any, solid: Any, fields: Any, i: int, nz: int) -> float:
        nx, area = solid.shape
        ny = area // nz
        rho, ux, uy, uz, post = fields[0, i], fields[1, i], fields[2, i], fields[3, i], fields[4, i]
        plane_moments(f, i, rho, ux, uy, uz)
        for q in range(19):
            cx, cy, cz, w = C[q, 0], C[q, 1], C[q, 2], W[q]
            own, opposite, wall = f[q, i], f[OPPOSITE[q], i], solid[i]
            for s in range(area):
                cu = cx * ux[s] + cy * uy[s] + cz * uz[s]
                usq = ux[s] ** 2 + uy[s] ** 2 + uz[s] ** 2
                relaxed = own[s] + OMEGA * (equilibrium(w, rho[s], cu, usq) - own[s])
                bounced = opposite[s]
                post[s] = bounced if wall[s] else relaxed
            target = g[q, (i + shifts[q, 0]) % nx]
            dz = shifts[q, 2]
            for j in range(ny):
                start, end = j * nz, (j + shifts[q, 1]) % ny * nz
                source, line = post[start + max(-dz, 0) :], target[end + max(dz, 0) :]
                for k in range(nz - abs(dz)):
                    line[k] = source[k]
                if dz == 1:
                    target[end] = post[start + nz - 1]
                elif dz == -1:
                    target[end + nz - 1] = post[start]
        force = 0.0
        for s in range(area):
            if solid[i, s]:
                force += 2 * rho[s] * ux[s]
        return force

    @register_jitable
    def inlet_and_outlet(f: Any) -> None:
        last = f.shape[1] - 1
        for q in range(19):
            for s in range(f.shape[2]):
                f[q, 0, s] = INLET[q]
                f[q, last, s] = f[q, last - 1, s]

    @njit
    def port(populations: Any, obstacle: Any) -> Any:
        nx, ny, nz = obstacle.shape
        f, solid = populations.reshape(19, nx, ny * nz), obstacle.reshape(nx, ny * nz)
        g = numpy.empty_like(f)
        fields = numpy.empty((5, nx, ny * nz))
        drag = numpy.empty(STEPS)
        for step in range(STEPS):
            force = 0.0
            for i in prange(nx):
                force += collide_and_push(f, g, solid, fields, numpy.int64(i), nz)
            drag[step] = force
            inlet_and_outlet(g)
            f, g = g, f
        for i in prange(nx):
            plane_moments(f, i, fields[0, i], fields[1, i], fields[2, i], fields[3, i])
            for s in range(ny * nz):
                if solid[i, s]:
                    fields[1, i, s] = fields[2, i, s] = fields[3, i, s] = 0.0
        shaped = fields.reshape(5, nx, ny, nz)
        return shaped[1:4], shaped[0], drag

    return port
