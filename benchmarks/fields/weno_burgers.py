"""Burgers' equation on a periodic line, by WENO5 with Lax-Friedrichs splitting and SSP-RK3."""

from typing import Any

import numpy

CFL = 0.5
EPSILON = 1e-6
STEPS = 3
ARGNUMS = (0,)


def inputs(size: int) -> tuple[Any, ...]:
    rng = numpy.random.default_rng(13)
    x = (numpy.arange(size) + 0.5) / size
    u = 0.2 + numpy.sin(2 * numpy.pi * x) + 0.02 * rng.standard_normal(size)
    u[(x > 0.6) & (x < 0.8)] += 1.5
    return (u,)


def weno5(a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    """The value at the face between c and d, for a wind that blows from a to e."""
    beta0 = 13 / 12 * (a - 2 * b + c) ** 2 + 0.25 * (a - 4 * b + 3 * c) ** 2
    beta1 = 13 / 12 * (b - 2 * c + d) ** 2 + 0.25 * (b - d) ** 2
    beta2 = 13 / 12 * (c - 2 * d + e) ** 2 + 0.25 * (3 * c - 4 * d + e) ** 2
    w0 = 0.1 / (EPSILON + beta0) ** 2
    w1 = 0.6 / (EPSILON + beta1) ** 2
    w2 = 0.3 / (EPSILON + beta2) ** 2
    blend = w0 * (2 * a - 7 * b + 11 * c) + w1 * (5 * c - b + 2 * d) + w2 * (2 * c + 5 * d - e)
    return blend / (6 * (w0 + w1 + w2))


def split(u: Any, alpha: Any) -> Any:
    flux = 0.5 * u**2
    return 0.5 * (flux + alpha * u), 0.5 * (flux - alpha * u)


def rhs(np: Any, u: Any, alpha: Any, dx: float) -> Any:
    fp, fm = split(np.pad(u, 3, mode="wrap"), alpha)
    flux = weno5(fp[:-5], fp[1:-4], fp[2:-3], fp[3:-2], fp[4:-1])
    flux += weno5(fm[5:], fm[4:-1], fm[3:-2], fm[2:-3], fm[1:-4])
    return -np.diff(flux) / dx


def step(np: Any, u: Any) -> Any:
    dx = 1 / len(u)
    alpha = np.abs(u).max()
    dt = CFL * dx / alpha
    u1 = u + dt * rhs(np, u, alpha, dx)
    u2 = 0.75 * u + 0.25 * (u1 + dt * rhs(np, u1, alpha, dx))
    return u / 3 + 2 / 3 * (u2 + dt * rhs(np, u2, alpha, dx))


def run(np: Any, u: Any) -> Any:
    for _ in range(STEPS):
        u = step(np, u)
    return u


def jax_port() -> Any:
    import jax

    return lambda u: jax.lax.fori_loop(0, STEPS, lambda _, now: step(jax.numpy, now), u)


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    for helper in (weno5, split):
        register_jitable(error_model="numpy", forceinline=True)(helper)
    block = 1024

    @register_jitable(error_model="numpy")
    def advance(u: Any, v: Any, out: Any, first: int, alpha: float, keep: float) -> None:
        """One block of out = keep * u + (1 - keep) * (v + dt * rhs(v)), kept in cache."""
        n = len(u)
        count = min(block, n - first)
        scratch = numpy.empty((3, count + 6))
        fp, fm, flux = scratch[0], scratch[1], scratch[2]
        u, here, out = u[first:], v[first:], out[first:]
        for g in range(3):
            fp[g], fm[g] = split(v[first + g - 3], alpha)
            fp[count + 3 + g], fm[count + 3 + g] = split(v[(first + count + g) % n], alpha)
        for i in range(count):
            fp[i + 3], fm[i + 3] = split(here[i], alpha)
        for i in range(count + 1):
            rightward = weno5(fp[i], fp[i + 1], fp[i + 2], fp[i + 3], fp[i + 4])
            flux[i] = rightward + weno5(fm[i + 5], fm[i + 4], fm[i + 3], fm[i + 2], fm[i + 1])
        for i in range(count):
            out[i] = keep * u[i] + (1 - keep) * (here[i] - CFL / alpha * (flux[i + 1] - flux[i]))

    @njit
    def stage(u: Any, v: Any, out: Any, alpha: float, keep: float) -> None:
        for b in prange((len(u) + block - 1) // block):
            advance(u, v, out, numpy.int64(b) * block, alpha, keep)

    @njit
    def port(u: Any) -> Any:
        u1, u2 = numpy.empty_like(u), numpy.empty_like(u)
        for _ in range(STEPS):
            alpha = 0.0
            for i in prange(len(u)):
                alpha = max(alpha, abs(u[i]))
            stage(u, u, u1, alpha, 0.0)
            stage(u, u1, u2, alpha, 0.75)
            stage(u, u2, u1, alpha, 1 / 3)
            u, u1 = u1, u
        return u

    return port
