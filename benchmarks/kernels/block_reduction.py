import numba
import numpy as np

from numfuse import simt as cuda

THREADS = 256


@cuda.jit
def kernel(x, sums):
    part = cuda.shared.array(THREADS, np.float64)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    part[t] = x[i] if i < x.size else 0.0
    cuda.syncthreads()
    half = THREADS // 2
    while half > 0:
        if t < half:
            part[t] += part[t + half]
        cuda.syncthreads()
        half //= 2
    if t == 0:
        sums[cuda.blockIdx.x] = part[0]


def launch(x, sums):
    kernel[len(sums), THREADS](x, sums)


def loop(x, sums):
    for block in numba.prange(len(sums)):
        sums[block] = x[block * THREADS : (block + 1) * THREADS].sum()


def inputs(size):
    side = round(size**0.5)
    return np.random.default_rng(0).random(side * side), np.zeros(-(-side * side // THREADS))
