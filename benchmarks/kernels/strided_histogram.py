import numba
import numpy as np

from numfuse import simt as cuda


@cuda.jit
def kernel(x, low, high, counts):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        place = int((x[i] - low) * (len(counts) / (high - low)))
        if 0 <= place < len(counts):
            cuda.atomic.add(counts, place, 1)


def launch(x, counts):
    kernel[min(-(-x.size // 1024), 1024), 256](x, -4.0, 4.0, counts)


def loop(x, counts):
    parts = numba.get_num_threads()
    own = np.zeros((parts, len(counts)), counts.dtype)
    for part in numba.prange(parts):
        for value in x[part * x.size // parts : (part + 1) * x.size // parts]:
            place = int((value + 4.0) * (len(counts) / 8.0))
            if 0 <= place < len(counts):
                own[part, place] += 1
    for row in own:
        for place in range(len(counts)):
            counts[place] += row[place]


def inputs(size):
    side = round(size**0.5)
    return np.random.default_rng(0).normal(size=side * side), np.zeros(256, np.int32)
