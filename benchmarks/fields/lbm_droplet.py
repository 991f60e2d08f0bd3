"""An elliptic droplet relaxing in its vapour, by Shan-Chen D2Q9 lattice Boltzmann in float32:
the density and the populations in a periodic box."""

from typing import Any

import numpy

G = -5.0
TAU = 0.9
LIQUID, VAPOUR = 1.93, 0.16
STEPS = 40
ARGNUMS = (0,)

VELOCITIES = ((0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))
C = numpy.array(VELOCITIES, dtype=numpy.float32)
W = numpy.array([4 / 9] + 4 * [1 / 9] + 4 * [1 / 36], dtype=numpy.float32)


def inputs(size: int) -> tuple[Any, ...]:
    n = max(10, round((size / 9) ** 0.5))
    rng = numpy.random.default_rng(15)
    y, x = numpy.ogrid[:n, :n]
    distance = numpy.hypot((x - n / 2) / 1.2, (y - n / 2) * 1.2) - 0.27 * n
    rho = VAPOUR + 0.5 * (LIQUID - VAPOUR) * (1 - numpy.tanh(distance / 2))
    rho *= 1 + 0.005 * rng.standard_normal((n, n))
    return ((rho[:, :, None] * W).astype(numpy.float32),)


def cohesion(np: Any, rho: Any) -> Any:
    psi = 1 - np.exp(-rho)
    pull_x = pull_y = 0
    for w, (cx, cy) in zip(W[1:], VELOCITIES[1:], strict=True):
        neighbour = w * np.roll(psi, (-cy, -cx), axis=(0, 1))
        pull_x += cx * neighbour
        pull_y += cy * neighbour
    return -G * psi * pull_x, -G * psi * pull_y


def equilibrium(weight: Any, rho: Any, cu: Any, usq: Any) -> Any:
    return weight * rho * (1 - 1.5 * usq + cu * (3 + 4.5 * cu))


def run(np: Any, f: Any) -> Any:
    for _ in range(STEPS):
        rho = f.sum(axis=2, keepdims=True)
        force = np.stack(cohesion(np, rho[:, :, 0]), axis=2)
        u = (f @ C + TAU * force) / rho
        usq = np.sum(u * u, axis=2, keepdims=True)
        f -= (f - equilibrium(W, rho, u @ C.T, usq)) / TAU
        for q, (cx, cy) in enumerate(VELOCITIES):
            f[:, :, q] = np.roll(f[:, :, q], (cy, cx), axis=(0, 1))
    return f.sum(axis=2), f


def jax_port() -> Any:
    import jax
    import jax.numpy as jnp

    def step(_: Any, f: Any) -> Any:
        rho = sum(f)
        force_x, force_y = cohesion(jnp, rho)
        ux = (f[1] - f[3] + f[5] - f[6] - f[7] + f[8] + TAU * force_x) / rho
        uy = (f[2] - f[4] + f[5] + f[6] - f[7] - f[8] + TAU * force_y) / rho
        usq = ux * ux + uy * uy
        streamed = []
        for q, (cx, cy) in enumerate(VELOCITIES):
            relaxed = f[q] - (f[q] - equilibrium(W[q], rho, cx * ux + cy * uy, usq)) / TAU
            streamed.append(jnp.roll(relaxed, (cy, cx), (0, 1)))
        return streamed

    def port(f: Any) -> Any:
        planes = jax.lax.fori_loop(0, STEPS, step, [f[:, :, q] for q in range(9)])
        return sum(planes), jnp.stack(planes, axis=2)

    return port


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    # Numba would widen Python's literals to float64, so the formulas are restated in float32.
    single = numpy.float32
    one, three, half_of_three, half_of_nine = single(1), single(3), single(1.5), single(4.5)
    omega, coupling = single(1 / TAU), single(-G * TAU)
    shifts = numpy.array(VELOCITIES)

    @register_jitable
    def density_row(f: Any, rho: Any, psi: Any) -> None:
        nx = len(rho)
        rho[:] = 0
        for q in range(9):
            for x in range(nx):
                rho[x] += f[q, x + 1]
        for x in range(nx):
            psi[x + 1] = one - numpy.exp(-rho[x])
        psi[0], psi[nx + 1] = psi[nx], psi[1]

    @register_jitable(error_model="numpy")
    def collide_and_push(f: Any, g: Any, rho: Any, psi: Any, ux: Any, uy: Any, y: int) -> None:
        ny, nx = len(g), len(rho)
        below, level, above = psi[y - 1], psi[y], psi[(y + 1) % ny]
        for x in range(nx):
            c = x + 1
            rising, falling = above[x + 2] - below[x], below[x + 2] - above[x]
            pull_x = W[1] * (level[x + 2] - level[x]) + W[5] * (rising + falling)
            pull_y = W[1] * (above[c] - below[c]) + W[5] * (rising - falling)
            jx = f[1, c] - f[3, c] + f[5, c] - f[6, c] - f[7, c] + f[8, c]
            jy = f[2, c] - f[4, c] + f[5, c] + f[6, c] - f[7, c] - f[8, c]
            ux[x] = (jx + coupling * level[c] * pull_x) / rho[x]
            uy[x] = (jy + coupling * level[c] * pull_y) / rho[x]
        for q in range(9):
            cx, cy, w, dx = C[q, 0], C[q, 1], W[q], shifts[q, 0]
            line = g[(y + shifts[q, 1]) % ny, q]
            source, target = f[q, 1:], line[1 + dx :]
            for x in range(nx):
                cu, usq = cx * ux[x] + cy * uy[x], ux[x] * ux[x] + uy[x] * uy[x]
                shape = one - half_of_three * usq + cu * (three + half_of_nine * cu)
                target[x] = source[x] - omega * (source[x] - w * rho[x] * shape)
            if dx == 1:
                line[1] = line[nx + 1]
            elif dx == -1:
                line[nx] = line[0]

    @njit
    def port(cells: Any) -> Any:
        ny, nx, _ = cells.shape
        f = numpy.empty((ny, 9, nx + 2), single)  # a row for each direction, for unit strides
        g = numpy.empty_like(f)
        rho, psi = numpy.empty((ny, nx), single), numpy.empty((ny, nx + 2), single)
        u = numpy.empty((ny, 2, nx), single)
        for y in prange(ny):
            for x in range(nx):
                for q in range(9):
                    f[y, q, x + 1] = cells[y, x, q]
        for _ in range(STEPS):
            for y in prange(ny):
                density_row(f[y], rho[y], psi[y])
            for y in prange(ny):
                collide_and_push(f[y], g, rho[y], psi, u[y, 0], u[y, 1], numpy.int64(y))
            f, g = g, f
        for y in prange(ny):
            density_row(f[y], rho[y], psi[y])
            for x in range(nx):
                for q in range(9):
                    cells[y, x, q] = f[y, q, x + 1]
        return rho, cells

    return port
