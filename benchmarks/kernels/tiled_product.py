import numba
import numpy as np

from numfuse import simt as cuda

TILE = 16


@cuda.jit
def kernel(a, b, c):
    left = cuda.shared.array((TILE, TILE), np.float32)
    right = cuda.shared.array((TILE, TILE), np.float32)
    x, y = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = np.float32(0)
    for first in range(0, a.shape[1], TILE):
        left[ty, tx] = 0
        right[ty, tx] = 0
        if y < a.shape[0] and first + tx < a.shape[1]:
            left[ty, tx] = a[y, first + tx]
        if x < b.shape[1] and first + ty < b.shape[0]:
            right[ty, tx] = b[first + ty, x]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[ty, k] * right[k, tx]
        cuda.syncthreads()
    if y < c.shape[0] and x < c.shape[1]:
        c[y, x] = total


def launch(a, b, c):
    blocks = -(-len(c) // TILE)
    kernel[(blocks, blocks), (TILE, TILE)](a, b, c)


def loop(a, b, c):
    for i in numba.prange(len(c)):
        c[i] = 0
        for k in range(len(b)):
            for j in range(b.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


def inputs(size):
    side = round(size**0.5)
    return np.random.default_rng(0).random((3, side // 4, side // 4), np.float32)
