"""Edge-preserving denoising of a float32 image by repeated 7x7 bilateral filtering."""

import math
from typing import Any

import numpy

PASSES = 2
RADIUS = 3
WINDOW = 2 * RADIUS + 1
SIGMA_SPACE = 2.0
SIGMA_RANGE = 0.15
FALLOFF = numpy.float32(-0.5 / SIGMA_RANGE**2)
DISTANCES = ((numpy.indices((WINDOW, WINDOW)) - RADIUS) ** 2).sum(axis=0)
SPATIAL = numpy.exp(-0.5 * DISTANCES / SIGMA_SPACE**2).astype(numpy.float32)
ARGNUMS = (0,)


def inputs(size: int) -> tuple[Any, ...]:
    side = max(10, math.isqrt(size))
    tiles = numpy.arange(side) // max(5, side // 12)
    clean = 0.2 + 0.3 * ((tiles[:, None] + tiles) % 3)
    noisy = numpy.random.default_rng(0).normal(clean, 0.06)
    return (noisy.astype(numpy.float32),)


def similarity(np: Any, difference: Any) -> Any:
    return np.exp(FALLOFF * difference * difference)


def bilateral(np: Any, image: Any) -> Any:
    h, w = image.shape
    padded = np.pad(image, RADIUS, mode="reflect")
    total, norm = np.zeros_like(image), np.zeros_like(image)
    for dy in range(WINDOW):
        for dx in range(WINDOW):
            shifted = padded[dy : dy + h, dx : dx + w]
            weight = SPATIAL[dy, dx] * similarity(np, shifted - image)
            total += weight * shifted
            norm += weight
    return total / norm


def run(np: Any, image: Any) -> Any:
    for _ in range(PASSES):
        image = bilateral(np, image)
    return image


def jax_port() -> Any:
    import jax

    return lambda image: jax.lax.fori_loop(0, PASSES, lambda _, a: bilateral(jax.numpy, a), image)


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    import scalars

    register_jitable(similarity)

    @njit
    def port(image: Any) -> Any:
        h, w = image.shape
        padded = numpy.empty((h + 2 * RADIUS, w + 2 * RADIUS), numpy.float32)
        for _ in range(PASSES):
            for i in prange(h + 2 * RADIUS):
                source = image[h - 1 - abs(h - 1 - abs(numpy.int64(i) - RADIUS))]
                for j in range(w):
                    padded[i, RADIUS + j] = source[j]
                for k in range(1, RADIUS + 1):
                    padded[i, RADIUS - k] = source[k]
                    padded[i, RADIUS + w - 1 + k] = source[w - 1 - k]
            for i in prange(h):
                for j in range(w):
                    centre = image[i, j]
                    total = norm = numpy.float32(0)
                    for dy in range(WINDOW):
                        for dx in range(WINDOW):
                            value = padded[numpy.int64(i) + dy, j + dx]
                            weight = SPATIAL[dy, dx] * similarity(scalars, value - centre)
                            total += weight * value
                            norm += weight
                    image[i, j] = total / norm
        return image

    return port
