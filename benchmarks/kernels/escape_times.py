import numba
import numpy as np

from numfuse import simt as cuda


def escape_time(row, column, side):
    a, b = 3 * column / side - 2, 2 * row / side - 1
    x = y = 0.0
    for step in range(100):
        x, y = x * x - y * y + a, 2 * x * y + b
        if x * x + y * y > 4:
            return step
    return 100


on_device = cuda.jit(device=True)(escape_time)
in_numba = numba.njit(escape_time)


@cuda.jit
def kernel(image):
    column, row = cuda.grid(2)
    if row < image.shape[0] and column < image.shape[1]:
        image[row, column] = on_device(row, column, len(image))


def launch(image):
    kernel[(-(-len(image) // 32), -(-len(image) // 8)), (32, 8)](image)


def loop(image):
    for row in numba.prange(len(image)):
        for column in range(image.shape[1]):
            image[row, column] = in_numba(row, column, len(image))


def inputs(size):
    side = round(size**0.5)
    return [np.zeros((side // 2, side // 2), np.uint8)]
