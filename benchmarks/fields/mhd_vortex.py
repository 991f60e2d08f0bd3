"""The Orszag-Tang vortex: 2-D ideal MHD in a periodic box, by a predictor and a corrector with
Rusanov fluxes and constrained transport. bx[i, j] and by[i, j] lie on a cell's lower faces."""

from typing import Any

import numpy

GAMMA = 5 / 3
DT_OVER_DX = 0.12
STEPS = 1
ARGNUMS = (0, 1, 2, 3, 4, 5)


def inputs(size: int) -> tuple[Any, ...]:
    n = max(8, round(size**0.5))
    rng = numpy.random.default_rng(12)
    edges = 2 * numpy.pi * numpy.arange(n) / n
    x, y = numpy.meshgrid(edges, edges, indexing="ij")
    potential = (numpy.cos(2 * x) / 2 + numpy.cos(y)) / (2 * numpy.pi * (4 * numpy.pi) ** 0.5)
    bx = n * (numpy.roll(potential, -1, 1) - potential)
    by = -n * (numpy.roll(potential, -1, 0) - potential)
    rho = 25 / (36 * numpy.pi) * (1 + 0.01 * rng.standard_normal((n, n)))
    u = -numpy.sin(y + numpy.pi / n) + 0.01 * rng.standard_normal((n, n))
    v = numpy.sin(x + numpy.pi / n) + 0.01 * rng.standard_normal((n, n))
    w = (rho, u, v, 5 / (12 * numpy.pi), *centred_field(numpy, bx, by))
    return rho, rho * u, rho * v, total_energy(w), bx, by


def centred_field(np: Any, bx: Any, by: Any) -> Any:
    return 0.5 * (bx + np.roll(bx, -1, 0)), 0.5 * (by + np.roll(by, -1, 1))


def total_energy(w: Any) -> Any:
    rho, u, v, p, bx, by = w
    return p / (GAMMA - 1) + 0.5 * (rho * (u * u + v * v) + bx * bx + by * by)


def primitive(rho: Any, mx: Any, my: Any, energy: Any, bx: Any, by: Any) -> Any:
    u = mx / rho
    v = my / rho
    p = (GAMMA - 1) * (energy - 0.5 * (mx * u + my * v + bx * bx + by * by))
    return rho, u, v, p, bx, by


def fast_speed(np: Any, w: Any) -> Any:
    rho, _, _, p, bn, bt = w
    thermal = GAMMA * p
    magnetic = bn * bn + bt * bt
    root = np.sqrt((thermal - magnetic) ** 2 + 4 * thermal * bt * bt)
    return np.sqrt(0.5 * (thermal + magnetic + root) / rho)


def state_and_flux(w: Any) -> Any:
    """Mass, normal and tangential momentum, energy and tangential field, and their fluxes."""
    rho, un, ut, p, bn, bt = w
    mn = rho * un
    energy = total_energy(w)
    p_total = p + 0.5 * (bn * bn + bt * bt)
    flux = (
        mn,
        mn * un + p_total - bn * bn,
        mn * ut - bn * bt,
        (energy + p_total) * un - bn * (un * bn + ut * bt),
        un * bt - ut * bn,
    )
    return (rho, mn, rho * ut, energy, bt), flux


def rusanov(np: Any, left: Any, right: Any, bn: Any) -> Any:
    """Each side is (rho, un, ut, p, bt); the normal field is the face's own."""
    w_l = (left[0], left[1], left[2], left[3], bn, left[4])
    w_r = (right[0], right[1], right[2], right[3], bn, right[4])
    q_l, f_l = state_and_flux(w_l)
    q_r, f_r = state_and_flux(w_r)
    speed = np.maximum(np.abs(w_l[1]) + fast_speed(np, w_l), np.abs(w_r[1]) + fast_speed(np, w_r))
    return (
        0.5 * (f_l[0] + f_r[0] - speed * (q_r[0] - q_l[0])),
        0.5 * (f_l[1] + f_r[1] - speed * (q_r[1] - q_l[1])),
        0.5 * (f_l[2] + f_r[2] - speed * (q_r[2] - q_l[2])),
        0.5 * (f_l[3] + f_r[3] - speed * (q_r[3] - q_l[3])),
        0.5 * (f_l[4] + f_r[4] - speed * (q_r[4] - q_l[4])),
    )


def half_slope(np: Any, backward: Any, forward: Any) -> Any:
    """Half of van Leer's limited slope."""
    product = backward * forward
    monotone = product > 0
    return np.where(monotone, product, 0.0) / np.where(monotone, backward + forward, 1.0)


def reconstruct(np: Any, fields: Any, axis: int, linear: bool) -> Any:
    """The values on the two sides of each cell's lower face."""
    if not linear:
        return [np.roll(field, 1, axis) for field in fields], fields
    left, right = [], []
    for field in fields:
        jump = field - np.roll(field, 1, axis)
        offset = half_slope(np, jump, np.roll(jump, -1, axis))
        left.append(np.roll(field + offset, 1, axis))
        right.append(field - offset)
    return left, right


def difference(np: Any, a: Any, axis: int) -> Any:
    return np.roll(a, -1, axis) - a


def advance(np: Any, start: Any, state: Any, ratio: float, linear: bool) -> Any:
    """Moves `start` on by `ratio` = dt / dx with the fluxes of `state`."""
    bx, by = state[4:]
    rho, u, v, p, bx_cell, by_cell = primitive(*state[:4], *centred_field(np, bx, by))
    mass_x, mx_x, my_x, energy_x, by_x = rusanov(
        np, *reconstruct(np, (rho, u, v, p, by_cell), 0, linear), bx
    )
    mass_y, my_y, mx_y, energy_y, bx_y = rusanov(
        np, *reconstruct(np, (rho, v, u, p, bx_cell), 1, linear), by
    )
    emf = 0.25 * (bx_y + np.roll(bx_y, 1, 0) - by_x - np.roll(by_x, 1, 1))
    return (
        start[0] - ratio * (difference(np, mass_x, 0) + difference(np, mass_y, 1)),
        start[1] - ratio * (difference(np, mx_x, 0) + difference(np, mx_y, 1)),
        start[2] - ratio * (difference(np, my_x, 0) + difference(np, my_y, 1)),
        start[3] - ratio * (difference(np, energy_x, 0) + difference(np, energy_y, 1)),
        start[4] - ratio * difference(np, emf, 1),
        start[5] + ratio * difference(np, emf, 0),
    )


def step(np: Any, state: Any) -> Any:
    midpoint = advance(np, state, state, 0.5 * DT_OVER_DX, linear=False)
    return advance(np, state, midpoint, DT_OVER_DX, linear=True)


def diagnostics(np: Any, state: Any) -> Any:
    """The current density at the corners, and the mean kinetic and magnetic energy."""
    rho, mx, my, _, bx, by = state
    current = len(rho) * (by - np.roll(by, 1, 0) - bx + np.roll(bx, 1, 1))
    kinetic = 0.5 * np.mean((mx**2 + my**2) / rho)
    magnetic = 0.5 * np.mean(bx**2 + by**2)
    return current, np.array([kinetic, magnetic])


def run(np: Any, rho: Any, mx: Any, my: Any, energy: Any, bx: Any, by: Any) -> Any:
    state = rho, mx, my, energy, bx, by
    for _ in range(STEPS):
        state = step(np, state)
    return *state, *diagnostics(np, state)


def jax_port() -> Any:
    import jax
    import jax.numpy as jnp

    def port(*state: Any) -> Any:
        state = jax.lax.fori_loop(0, STEPS, lambda _, now: step(jnp, now), state)
        return *state, *diagnostics(jnp, state)

    return port


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    import scalars

    inline = register_jitable(error_model="numpy", forceinline=True)
    for helper in (total_energy, primitive, fast_speed, state_and_flux, rusanov, half_slope):
        inline(helper)

    @register_jitable
    def wrap(a: Any, halo: int) -> None:
        n = a.shape[1] - 2 * halo
        for k in range(a.shape[0]):
            for i in range(halo, n + halo):
                for g in range(halo):
                    a[k, i, g] = a[k, i, n + g]
                    a[k, i, n + halo + g] = a[k, i, halo + g]
            for g in range(halo):
                for j in range(n + 2 * halo):
                    a[k, g, j] = a[k, n + g, j]
                    a[k, n + halo + g, j] = a[k, halo + g, j]

    @inline
    def sides(w: Any, k: int, i: int, j: int, di: int, dj: int, linear: bool) -> Any:
        below, above = w[k, i - di, j - dj], w[k, i, j]
        if not linear:
            return below, above
        jump = above - below
        return (
            below + half_slope(scalars, below - w[k, i - 2 * di, j - 2 * dj], jump),
            above - half_slope(scalars, jump, w[k, i + di, j + dj] - above),
        )

    @inline
    def face(w: Any, bn: Any, f: Any, i: int, j: int, di: int, dj: int, linear: bool) -> None:
        rho_l, rho_r = sides(w, 0, i + 2, j + 2, di, dj, linear)
        un_l, un_r = sides(w, 1 + dj, i + 2, j + 2, di, dj, linear)
        ut_l, ut_r = sides(w, 1 + di, i + 2, j + 2, di, dj, linear)
        p_l, p_r = sides(w, 3, i + 2, j + 2, di, dj, linear)
        bt_l, bt_r = sides(w, 4 + di, i + 2, j + 2, di, dj, linear)
        left, right = (rho_l, un_l, ut_l, p_l, bt_l), (rho_r, un_r, ut_r, p_r, bt_r)
        mass, normal, tangential, energy, field = rusanov(scalars, left, right, bn[i, j])
        f[0, i + 1, j + 1] = mass
        f[1 + dj, i + 1, j + 1] = normal
        f[1 + di, i + 1, j + 1] = tangential
        f[3, i + 1, j + 1] = energy
        f[4, i + 1, j + 1] = field

    @register_jitable
    def flux_row(w: Any, bx: Any, by: Any, fx: Any, fy: Any, i: int, linear: bool) -> None:
        n = len(bx)
        if linear:
            for j in range(n):
                face(w, bx, fx, i, j, 1, 0, True)
            for j in range(n):
                face(w, by, fy, i, j, 0, 1, True)
        else:
            for j in range(n):
                face(w, bx, fx, i, j, 1, 0, False)
            for j in range(n):
                face(w, by, fy, i, j, 0, 1, False)

    @inline
    def emf(fx: Any, fy: Any, i: int, j: int) -> float:
        return 0.25 * (
            fy[4, i + 1, j + 1] + fy[4, i, j + 1] - fx[4, i + 1, j + 1] - fx[4, i + 1, j]
        )

    @register_jitable
    def update_row(start: Any, out: Any, fx: Any, fy: Any, i: int, ratio: float) -> None:
        n = len(start[0])
        for k in range(4):
            old, new = start[k], out[k]
            for j in range(n):
                across_x = fx[k, i + 2, j + 1] - fx[k, i + 1, j + 1]
                across_y = fy[k, i + 1, j + 2] - fy[k, i + 1, j + 1]
                new[i, j] = old[i, j] - ratio * (across_x + across_y)
        old_bx, old_by, bx, by = start[4], start[5], out[4], out[5]
        for j in range(n):
            corner = emf(fx, fy, i, j)
            bx[i, j] = old_bx[i, j] - ratio * (emf(fx, fy, i, j + 1) - corner)
            by[i, j] = old_by[i, j] + ratio * (emf(fx, fy, i + 1, j) - corner)

    @register_jitable
    def primitive_row(state: Any, w: Any, i: int) -> None:
        rho, mx, my, energy, bx, by = state
        n = len(rho)
        up = (i + 1) % n
        for j in range(n):
            bx_cell = 0.5 * (bx[i, j] + bx[up, j])
            by_cell = 0.5 * (by[i, j] + by[i, j + 1 if j + 1 < n else 0])
            cell = primitive(rho[i, j], mx[i, j], my[i, j], energy[i, j], bx_cell, by_cell)
            for k in range(6):
                w[k, i + 2, j + 2] = cell[k]

    @njit
    def stage(start: Any, state: Any, out: Any, work: Any, ratio: float, linear: bool) -> None:
        w, fx, fy = work
        bx, by = state[4], state[5]
        n = len(bx)
        for i in prange(n):
            primitive_row(state, w, numpy.int64(i))
        wrap(w, 2)
        for i in prange(n):
            flux_row(w, bx, by, fx, fy, numpy.int64(i), linear)
        wrap(fx, 1)
        wrap(fy, 1)
        for i in prange(n):
            update_row(start, out, fx, fy, numpy.int64(i), ratio)

    @njit
    def port(rho: Any, mx: Any, my: Any, energy: Any, bx: Any, by: Any) -> Any:
        n = len(rho)
        state = rho, mx, my, energy, bx, by
        spare = numpy.empty((6, n, n))
        midpoint = spare[0], spare[1], spare[2], spare[3], spare[4], spare[5]
        fluxes = numpy.empty((2, 5, n + 2, n + 2))
        work = numpy.empty((6, n + 4, n + 4)), fluxes[0], fluxes[1]
        for _ in range(STEPS):
            stage(state, state, midpoint, work, 0.5 * DT_OVER_DX, False)
            stage(state, midpoint, state, work, DT_OVER_DX, True)
        current = numpy.empty((n, n))
        kinetic = magnetic = 0.0
        for row in prange(n):
            i = numpy.int64(row)
            for j in range(n):
                current[i, j] = n * (by[i, j] - by[i - 1, j] - bx[i, j] + bx[i, j - 1])
                kinetic += (mx[i, j] ** 2 + my[i, j] ** 2) / rho[i, j]
                magnetic += bx[i, j] ** 2 + by[i, j] ** 2
        energies = numpy.array([0.5 * kinetic / n**2, 0.5 * magnetic / n**2])
        return rho, mx, my, energy, bx, by, current, energies

    return port
