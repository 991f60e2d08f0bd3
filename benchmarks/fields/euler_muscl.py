"""A blast under a heavy layer of gas: 2-D Euler equations with gravity, by MUSCL-Hancock and HLLC.
The box is periodic in x and has reflecting walls in y."""

from typing import Any

import numpy

GAMMA = 1.4
GRAVITY = -0.5
CFL = 0.8
STEPS = 2
NG = 2  # ghost cells on each side
ARGNUMS = (0,)


def inputs(size: int) -> tuple[Any, ...]:
    n = max(8, round(size**0.5))
    rng = numpy.random.default_rng(11)
    centres = (numpy.arange(n) + 0.5) / n
    x, y = numpy.meshgrid(centres, centres, indexing="ij")
    rho = numpy.where(y > 0.6 + 0.02 * numpy.cos(4 * numpy.pi * x), 2.0, 1.0)
    p = 2.5 + GRAVITY * rho * (y - 0.6)
    p[numpy.hypot(x - 0.5, y - 0.35) < 0.15] *= 10
    u = 0.3 * numpy.tanh((y - 0.6) / 0.05) + 0.01 * rng.standard_normal((n, n))
    v = 0.01 * rng.standard_normal((n, n))
    # Exactly equal slopes would lie on the limiter's kinks, where gradients need not agree.
    rho, p = (field * (1 + 0.001 * rng.standard_normal((n, n))) for field in (rho, p))
    state = numpy.zeros((4, n + 2 * NG, n + 2 * NG))
    state[:, NG:-NG, NG:-NG] = conserved((rho, u, v, p))
    return (state,)


def conserved(w: Any) -> Any:
    rho, u, v, p = w
    return rho, rho * u, rho * v, p / (GAMMA - 1) + 0.5 * rho * (u * u + v * v)


def primitive(q: Any) -> Any:
    rho, mx, my, energy = q
    u = mx / rho
    v = my / rho
    return rho, u, v, (GAMMA - 1) * (energy - 0.5 * (mx * u + my * v))


def sound_speed(np: Any, w: Any) -> Any:
    return np.sqrt(GAMMA * w[3] / w[0])


def signal_speed(np: Any, w: Any) -> Any:
    return np.abs(w[1]) + np.abs(w[2]) + 2 * sound_speed(np, w)


def minmod(np: Any, a: Any, b: Any) -> Any:
    return np.where(a * b > 0, np.where(np.abs(a) < np.abs(b), a, b), 0.0)


def slopes(np: Any, below: Any, w: Any, above: Any) -> Any:
    return (
        minmod(np, w[0] - below[0], above[0] - w[0]),
        minmod(np, w[1] - below[1], above[1] - w[1]),
        minmod(np, w[2] - below[2], above[2] - w[2]),
        minmod(np, w[3] - below[3], above[3] - w[3]),
    )


def predict(w: Any, sx: Any, sy: Any, dt: Any, dx: float) -> Any:
    """Hancock's half step, in primitive variables."""
    rho, u, v, p = w
    h = 0.5 * dt / dx
    divergence = sx[1] + sy[2]
    return (
        rho - h * (u * sx[0] + v * sy[0] + rho * divergence),
        u - h * (u * sx[1] + v * sy[1] + sx[3] / rho),
        v - h * (u * sx[2] + v * sy[2] + sy[3] / rho) + 0.5 * dt * GRAVITY,
        p - h * (u * sx[3] + v * sy[3] + GAMMA * p * divergence),
    )


def extrapolate(w: Any, s: Any, by: float) -> Any:
    return w[0] + by * s[0], w[1] + by * s[1], w[2] + by * s[2], w[3] + by * s[3]


def swap(w: Any) -> Any:
    return w[0], w[2], w[1], w[3]


def hllc(np: Any, left: Any, right: Any) -> Any:
    """The flux through a face whose normal is the first velocity component."""
    rho_l, u_l, v_l, p_l = left
    rho_r, u_r, v_r, p_r = right
    c_l = sound_speed(np, left)
    c_r = sound_speed(np, right)
    s_l = np.minimum(u_l - c_l, u_r - c_r)
    s_r = np.maximum(u_l + c_l, u_r + c_r)
    m_l = rho_l * (s_l - u_l)
    m_r = rho_r * (s_r - u_r)
    s_star = (p_r - p_l + m_l * u_l - m_r * u_r) / (m_l - m_r)

    from_left = s_star >= 0
    rho = np.where(from_left, rho_l, rho_r)
    u = np.where(from_left, u_l, u_r)
    v = np.where(from_left, v_l, v_r)
    p = np.where(from_left, p_l, p_r)
    s = np.where(from_left, s_l, s_r)
    _, mx, my, energy = conserved((rho, u, v, p))

    m = rho * (s - u)
    rho_star = m / (s - s_star)
    energy_star = rho_star * (energy / rho + (s_star - u) * (s_star + p / m))
    wave = np.where(from_left, np.minimum(s, 0.0), np.maximum(s, 0.0))  # zero if supersonic
    return (
        mx + wave * (rho_star - rho),
        mx * u + p + wave * (rho_star * s_star - mx),
        mx * v + wave * (rho_star * v - my),
        u * (energy + p) + wave * (energy_star - energy),
    )


def weight(half: Any, dt: Any) -> Any:
    """What gravity adds to the vertical momentum and to the energy."""
    impulse = dt * GRAVITY * half[0]
    return impulse, impulse * half[2]


def window(fields: Any, rows: slice, columns: slice) -> Any:
    return tuple(field[rows, columns] for field in fields)


def face_fluxes(np: Any, w: Any, dt: Any, dx: float) -> Any:
    low, mid, high = slice(None, -2), slice(1, -1), slice(2, None)
    centre = window(w, mid, mid)
    sx = slopes(np, window(w, low, mid), centre, window(w, high, mid))
    sy = slopes(np, window(w, mid, low), centre, window(w, mid, high))
    half = predict(centre, sx, sy, dt, dx)

    before, after = slice(None, -1), slice(1, None)
    east = window(extrapolate(half, sx, 0.5), before, mid)
    west = window(extrapolate(half, sx, -0.5), after, mid)
    fx = hllc(np, east, west)
    north = window(extrapolate(half, sy, 0.5), mid, before)
    south = window(extrapolate(half, sy, -0.5), mid, after)
    fy = swap(hllc(np, swap(north), swap(south)))
    return fx, fy, window(half, mid, mid)


def outflow(fx: Any, fy: Any) -> Any:
    return fx[1:, :] - fx[:-1, :] + fy[:, 1:] - fy[:, :-1]


def fill_ghosts(state: Any) -> None:
    state[:, :NG, :] = state[:, -2 * NG : -NG, :]
    state[:, -NG:, :] = state[:, NG : 2 * NG, :]
    state[:, :, :NG] = state[:, :, 2 * NG - 1 : NG - 1 : -1]
    state[:, :, -NG:] = state[:, :, -NG - 1 : -2 * NG - 1 : -1]
    state[2, :, :NG] *= -1
    state[2, :, -NG:] *= -1


def run(np: Any, state: Any) -> Any:
    dx = 1 / (state.shape[1] - 2 * NG)
    interior = state[:, NG:-NG, NG:-NG]
    time_steps = np.zeros(STEPS)
    for step in range(STEPS):
        fill_ghosts(state)
        w = primitive(state)
        dt = CFL * dx / np.max(signal_speed(np, w))
        fx, fy, half = face_fluxes(np, w, dt, dx)
        for k in range(4):
            interior[k] -= dt / dx * outflow(fx[k], fy[k])
        impulse, work = weight(half, dt)
        interior[2] += impulse
        interior[3] += work
        time_steps[step] = dt
    return interior, time_steps


def jax_port() -> Any:
    import jax
    import jax.numpy as jnp

    mirror = numpy.array([1.0, 1.0, -1.0, 1.0])[:, None, None]

    def with_ghosts(q: Any) -> Any:
        floor, ceiling = mirror * q[:, :, NG - 1 :: -1], mirror * q[:, :, : -NG - 1 : -1]
        q = jnp.concatenate([floor, q, ceiling], axis=2)
        return jnp.concatenate([q[:, -NG:], q, q[:, :NG]], axis=1)

    def step(q: Any, _: None) -> Any:
        dx = 1 / q.shape[1]
        w = primitive(with_ghosts(q))
        dt = CFL * dx / jnp.max(signal_speed(jnp, w))
        fx, fy, half = face_fluxes(jnp, w, dt, dx)
        source = (0.0, 0.0, *weight(half, dt))
        return jnp.stack([q[k] - dt / dx * outflow(fx[k], fy[k]) + source[k] for k in range(4)]), dt

    return lambda state: jax.lax.scan(step, state[:, NG:-NG, NG:-NG], length=STEPS)


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    import scalars

    inline = register_jitable(error_model="numpy", forceinline=True)
    for helper in (conserved, primitive, sound_speed, signal_speed, minmod, slopes):
        inline(helper)
    for helper in (predict, extrapolate, swap, hllc, weight):
        inline(helper)
    strip_rows = 32

    @inline
    def load(a: Any, i: int, j: int) -> Any:
        return a[0, i, j], a[1, i, j], a[2, i, j], a[3, i, j]

    @inline
    def store(a: Any, i: int, j: int, values: Any) -> None:
        a[0, i, j], a[1, i, j], a[2, i, j], a[3, i, j] = values

    @register_jitable
    def boundaries(state: Any) -> None:
        n = state.shape[1] - 2 * NG
        for k in range(4):
            sign = -1.0 if k == 2 else 1.0
            for g in range(NG):
                for j in range(NG, n + NG):
                    state[k, g, j] = state[k, n + g, j]
                    state[k, n + NG + g, j] = state[k, NG + g, j]
            for i in range(n + 2 * NG):
                for g in range(NG):
                    state[k, i, NG - 1 - g] = sign * state[k, i, NG + g]
                    state[k, i, n + NG + g] = sign * state[k, i, n + NG - 1 - g]

    @register_jitable(error_model="numpy")
    def sweep(state: Any, w: Any, scratch: Any, first: int, last: int, dt: float) -> None:
        """Advances a strip of rows, keeping only this row's and the last row's intermediates."""
        n = state.shape[1] - 2 * NG
        dx = 1 / n
        half, sx, sy, fx, fy = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
        for i in range(first - 1, last + 1):
            now, old = i & 1, 1 - (i & 1)
            for j in range(n + 2):
                centre = load(w, i, j + 1)
                along_x = slopes(scalars, load(w, i - 1, j + 1), centre, load(w, i + 1, j + 1))
                along_y = slopes(scalars, load(w, i, j), centre, load(w, i, j + 2))
                store(sx, now, j, along_x)
                store(sy, now, j, along_y)
                store(half, now, j, predict(centre, along_x, along_y, dt, dx))
            if i < first:
                continue
            for j in range(n):
                east = extrapolate(load(half, old, j + 1), load(sx, old, j + 1), 0.5)
                west = extrapolate(load(half, now, j + 1), load(sx, now, j + 1), -0.5)
                store(fx, now, j, hllc(scalars, east, west))
            if i == first:
                continue
            for j in range(n + 1):
                north = extrapolate(load(half, old, j), load(sy, old, j), 0.5)
                south = extrapolate(load(half, old, j + 1), load(sy, old, j + 1), -0.5)
                store(fy, 0, j, swap(hllc(scalars, swap(north), swap(south))))
            for k in range(4):
                for j in range(n):
                    net = fx[k, now, j] - fx[k, old, j] + fy[k, 0, j + 1] - fy[k, 0, j]
                    state[k, i - 1, j + NG] -= dt / dx * net
            for j in range(n):
                impulse, work = weight(load(half, old, j + 1), dt)
                state[2, i - 1, j + NG] += impulse
                state[3, i - 1, j + NG] += work

    @njit
    def port(state: Any) -> Any:
        side = state.shape[1]
        n = side - 2 * NG
        strips = (n + strip_rows - 1) // strip_rows
        w = numpy.empty_like(state)
        scratch = numpy.empty((strips, 5, 4, 2, n + 2))
        time_steps = numpy.empty(STEPS)
        for step in range(STEPS):
            boundaries(state)
            fastest = 0.0
            for i in prange(side):
                for j in range(side):
                    cell = primitive(load(state, i, j))
                    store(w, i, j, cell)
                    fastest = max(fastest, signal_speed(scalars, cell))
            dt = CFL / n / fastest
            for strip in prange(strips):
                first = NG + numpy.int64(strip) * strip_rows
                sweep(state, w, scratch[strip], first, min(first + strip_rows, n + NG), dt)
            time_steps[step] = dt
        return state[:, NG:-NG, NG:-NG], time_steps

    return port
