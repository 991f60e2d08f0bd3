"""Canny-like edge strength of a float32 image, averaged over scales: Gaussian blur, Sobel
gradients and a soft suppression of non-maxima."""

import math
from typing import Any

import numpy

SIGMAS = (1.0, 1.4, 2.0, 2.8, 4.0)
SHARPNESS = numpy.float32(20)
HALF = numpy.float32(0.5)
TINY = numpy.float32(1e-6)
ARGNUMS = (0,)


def inputs(size: int) -> tuple[Any, ...]:
    rng = numpy.random.default_rng(0)
    side = max(10, math.isqrt(size))
    y, x = numpy.ogrid[:side, :side]
    patches = numpy.sin(0.11 * x + 0.05 * y - 0.7) * numpy.cos(0.08 * y - 0.03 * x) > 0
    return ((0.2 + 0.6 * patches + rng.normal(0, 0.05, (side, side))).astype(numpy.float32),)


def gaussian_taps(sigma: float) -> Any:
    radius = math.ceil(3 * sigma)
    taps = numpy.exp(-0.5 * (numpy.arange(-radius, radius + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(numpy.float32)


FILTERS = tuple(gaussian_taps(sigma) for sigma in SIGMAS)


def blur(np: Any, image: Any, taps: Any) -> Any:
    h, w = image.shape
    padded = np.pad(image, len(taps) // 2, mode="edge")
    rows = sum(tap * padded[k : k + h] for k, tap in enumerate(taps))
    return sum(tap * rows[:, k : k + w] for k, tap in enumerate(taps))


def sobel(np: Any, image: Any) -> Any:
    p = np.pad(image, 1, mode="edge")
    across, down = p[:, 2:] - p[:, :-2], p[2:] - p[:-2]
    return across[:-2] + 2 * across[1:-1] + across[2:], down[:, :-2] + 2 * down[:, 1:-1] + down[
        :, 2:
    ]


def magnitude(np: Any, gx: Any, gy: Any) -> Any:
    return np.sqrt(gx * gx + gy * gy + TINY)


def suppress(np: Any, gx: Any, gy: Any, centre: Any, ring: Any) -> Any:
    """Fades a pixel that is weaker than the magnitude one step along or against its gradient."""
    nw, north, ne, west, east, sw, south, se = ring
    ax, ay = np.abs(gx), np.abs(gy)
    slope = np.minimum(ax, ay) / (np.maximum(ax, ay) + TINY)
    flat, falling = ax > ay, gx * gy > 0
    ahead = np.where(flat, east, np.where(falling, south, north))
    behind = np.where(flat, west, np.where(falling, north, south))
    ahead += slope * (np.where(falling, se, ne) - ahead)
    behind += slope * (np.where(falling, nw, sw) - behind)
    gate = np.tanh(SHARPNESS * (centre - np.maximum(ahead, behind)))
    return HALF * (centre + centre * gate)


def run(np: Any, image: Any) -> Any:
    h, w = image.shape
    edges = np.zeros_like(image)
    for taps in FILTERS:
        gx, gy = sobel(np, blur(np, image, taps))
        strength = magnitude(np, gx, gy)
        p = np.pad(strength, 1)
        ring = [p[i : i + h, j : j + w] for i in range(3) for j in range(3) if (i, j) != (1, 1)]
        edges += suppress(np, gx, gy, strength, ring) / len(FILTERS)
    return edges


def jax_port() -> Any:
    import jax.numpy as jnp

    return lambda image: run(jnp, image)


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    import scalars

    register_jitable(magnitude)
    register_jitable(suppress)
    two, scales = numpy.float32(2), numpy.float32(len(FILTERS))

    @register_jitable
    def blur_row(image: Any, taps: Any, i: int, out: Any) -> None:
        """Writes row i with one repeated pixel at each end."""
        h, w = image.shape
        r = len(taps) // 2
        line = numpy.zeros(w + 2 * r, numpy.float32)
        middle, inner = line[r : r + w], out[1:-1]
        for k, tap in enumerate(taps):
            source = image[min(max(i + k - r, 0), h - 1)]
            for j in range(w):
                middle[j] += tap * source[j]
        line[:r] = middle[0]
        line[r + w :] = middle[-1]
        inner[:] = 0
        for k, tap in enumerate(taps):
            shifted = line[k:]
            for j in range(w):
                inner[j] += tap * shifted[j]
        out[0], out[-1] = inner[0], inner[-1]

    @njit
    def detect(image: Any, filters: Any) -> Any:
        h, w = image.shape
        edges, gx, gy = numpy.zeros_like(image), numpy.empty_like(image), numpy.empty_like(image)
        smooth = numpy.empty((h, w + 2), numpy.float32)
        strength = numpy.zeros((h + 2, w + 2), numpy.float32)
        for taps in filters:
            for i in prange(h):
                blur_row(image, taps, numpy.int64(i), smooth[i])
            for row in prange(h):
                i = numpy.int64(row)
                a, b, c = smooth[max(i - 1, 0)], smooth[i], smooth[min(i + 1, h - 1)]
                for j in range(w):
                    x = (a[j + 2] - a[j]) + two * (b[j + 2] - b[j]) + (c[j + 2] - c[j])
                    y = (c[j] - a[j]) + two * (c[j + 1] - a[j + 1]) + (c[j + 2] - a[j + 2])
                    gx[i, j], gy[i, j] = x, y
                    strength[i + 1, j + 1] = magnitude(scalars, x, y)
            for i in prange(h):
                a, b, c = strength[i], strength[i + 1], strength[i + 2]
                for j in range(w):
                    ring = a[j], a[j + 1], a[j + 2], b[j], b[j + 2], c[j], c[j + 1], c[j + 2]
                    edges[i, j] += suppress(scalars, gx[i, j], gy[i, j], b[j + 1], ring) / scales
        return edges

    return lambda image: detect(image, FILTERS)
