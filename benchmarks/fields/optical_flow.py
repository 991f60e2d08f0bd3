"""Horn-Schunck optical flow between two frames, by bilinear warps and Jacobi iterations."""

import math
from typing import Any

import numpy

WARPS = 3
ITERATIONS = 6
SMOOTHNESS = 0.01
ARGNUMS = (0, 1)


def inputs(size: int) -> tuple[Any, ...]:
    rng = numpy.random.default_rng(0)
    side = max(10, math.isqrt(size))
    y, x = numpy.ogrid[:side, :side]

    def frame(x: Any, y: Any) -> Any:
        texture = numpy.sin(0.4 * x + 0.1 * y) + numpy.cos(0.35 * y - 0.15 * x)
        return 0.5 + 0.2 * texture + rng.normal(0, 0.005, (side, side))

    return frame(x, y), frame(x - 1.2 * numpy.cos(0.02 * y), y - 0.8 * numpy.sin(0.03 * x + 1))


def bilinear(image: Any, i: Any, j: Any, fy: Any, fx: Any) -> Any:
    top = (1 - fx) * image[i, j] + fx * image[i, j + 1]
    bottom = (1 - fx) * image[i + 1, j] + fx * image[i + 1, j + 1]
    return (1 - fy) * top + fy * bottom


def warp(np: Any, image: Any, u: Any, v: Any) -> Any:
    h, w = image.shape
    y = np.clip(np.arange(h)[:, None] + v, 0, h - 1)
    x = np.clip(np.arange(w) + u, 0, w - 1)
    i = np.minimum(y.astype(np.int64), h - 2)
    j = np.minimum(x.astype(np.int64), w - 2)
    return bilinear(image, i, j, y - i, x - j)


def linearise(np: Any, first: Any, second: Any, u: Any, v: Any) -> Any:
    """The terms of brightness constancy, ix * u + iy * v + offset = 0, about the present flow."""
    warped = warp(np, second, u, v)
    iy, ix = np.gradient(0.5 * (first + warped))
    return ix, iy, warped - first - ix * u - iy * v, 1 / (SMOOTHNESS + ix**2 + iy**2)


def local_mean(np: Any, a: Any) -> Any:
    p = np.pad(a, 1, mode="edge")
    return 0.25 * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:])


def relax(u_mean: Any, v_mean: Any, ix: Any, iy: Any, offset: Any, gain: Any) -> Any:
    residual = gain * (ix * u_mean + iy * v_mean + offset)
    return u_mean - ix * residual, v_mean - iy * residual


def run(np: Any, first: Any, second: Any) -> Any:
    u, v = np.zeros_like(first), np.zeros_like(first)
    for _ in range(WARPS):
        terms = linearise(np, first, second, u, v)
        for _ in range(ITERATIONS):
            u, v = relax(local_mean(np, u), local_mean(np, v), *terms)
    return u, v


def jax_port() -> Any:
    import jax
    import jax.numpy as jnp

    def port(first: Any, second: Any) -> Any:
        def refine(_: Any, flow: Any) -> Any:
            terms = linearise(jnp, first, second, *flow)

            def sweep(_: Any, flow: Any) -> Any:
                return relax(local_mean(jnp, flow[0]), local_mean(jnp, flow[1]), *terms)

            return jax.lax.fori_loop(0, ITERATIONS, sweep, flow)

        return jax.lax.fori_loop(0, WARPS, refine, (jnp.zeros_like(first), jnp.zeros_like(first)))

    return port


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    register_jitable(bilinear)
    register_jitable(relax)

    @register_jitable(inline="always")
    def update(old: Any, new: Any, terms: Any, i: int, j: int, near: Any) -> None:
        (u, v), (ix, iy, offset, gain), (up, down, left, right) = old, terms, near
        u_mean = 0.25 * (u[up, j] + u[down, j] + u[i, left] + u[i, right])
        v_mean = 0.25 * (v[up, j] + v[down, j] + v[i, left] + v[i, right])
        new[0][i, j], new[1][i, j] = relax(
            u_mean, v_mean, ix[i, j], iy[i, j], offset[i, j], gain[i, j]
        )

    @register_jitable
    def sweep_row(old: Any, new: Any, terms: Any, i: int) -> None:
        h, w = old[0].shape
        up, down = max(i - 1, 0), min(i + 1, h - 1)
        update(old, new, terms, i, 0, (up, down, 0, 1))
        for j in range(w - 2):
            update(old, new, terms, i, j + 1, (up, down, j, j + 2))
        update(old, new, terms, i, w - 1, (up, down, w - 2, w - 1))

    @njit
    def port(first: Any, second: Any) -> Any:
        h, w = first.shape
        u, v = numpy.zeros((h, w)), numpy.zeros((h, w))
        u2, v2, mean = numpy.empty((h, w)), numpy.empty((h, w)), numpy.empty((h, w))
        ix, iy = numpy.empty((h, w)), numpy.empty((h, w))
        offset, gain = numpy.empty((h, w)), numpy.empty((h, w))
        for _ in range(WARPS):
            for i in prange(h):
                for j in range(w):
                    y = min(max(i + v[i, j], 0.0), h - 1.0)
                    x = min(max(j + u[i, j], 0.0), w - 1.0)
                    top, left = min(int(y), h - 2), min(int(x), w - 2)
                    warped = bilinear(second, top, left, y - top, x - left)
                    mean[i, j] = 0.5 * (first[i, j] + warped)
                    offset[i, j] = warped - first[i, j]
            for row in prange(h):
                i = numpy.int64(row)
                up, down = max(i - 1, 0), min(i + 1, h - 1)
                for j in range(w):
                    left, right = max(j - 1, 0), min(j + 1, w - 1)
                    gx = (mean[i, right] - mean[i, left]) * (0.5 if right - left == 2 else 1.0)
                    gy = (mean[down, j] - mean[up, j]) * (0.5 if down - up == 2 else 1.0)
                    ix[i, j], iy[i, j] = gx, gy
                    offset[i, j] -= gx * u[i, j] + gy * v[i, j]
                    gain[i, j] = 1 / (SMOOTHNESS + gx * gx + gy * gy)
            for _ in range(ITERATIONS):
                for i in prange(h):
                    sweep_row((u, v), (u2, v2), (ix, iy, offset, gain), numpy.int64(i))
                u, u2, v, v2 = u2, u, v2, v
        return u, v

    return port
