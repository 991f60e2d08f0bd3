import numba
import numpy as np

from numfuse import simt as cuda


@cuda.jit
def kernel(u, out):
    i, j = cuda.grid(2)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        out[i, j] = u[i, j] + 0.1 * (
            u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4 * u[i, j]
        )


def launch(u, out):
    blocks = -(-len(u) // 16)
    kernel[(blocks, blocks), (16, 16)](u, out)


def loop(u, out):
    for i in numba.prange(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            out[i, j] = u[i, j] + 0.1 * (
                u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4 * u[i, j]
            )


def inputs(size):
    side = round(size**0.5)
    return np.random.default_rng(0).random((2, side, side))
