"""Two sweeps over rows, which solve a tridiagonal system for each column."""

import numpy as np

ARGNUMS = (0, 1, 2, 3)


def inputs(scale):
    random = np.random.default_rng(0)
    lower, diagonal, upper, right = random.random((4, round(4000 * scale), 128))
    return lower, diagonal + 3, upper, right


def function(lower, diagonal, upper, right):
    ratio, x = np.empty_like(upper), np.empty_like(right)
    ratio[0], x[0] = upper[0] / diagonal[0], right[0] / diagonal[0]
    for i in range(1, len(x)):
        pivot = diagonal[i] - lower[i] * ratio[i - 1]
        ratio[i] = upper[i] / pivot
        x[i] = (right[i] - lower[i] * x[i - 1]) / pivot
    for i in range(len(x) - 2, -1, -1):
        x[i] -= ratio[i] * x[i + 1]
    return (x * x).sum()


def jax_port(lower, diagonal, upper, right):
    from jax import lax
    from jax import numpy as jnp

    def down(before, row):
        pivot = row[1] - row[0] * before[0]
        both = row[2] / pivot, (row[3] - row[0] * before[1]) / pivot
        return both, both

    def up(after, row):
        x = row[1] - row[0] * after
        return x, x

    zero = jnp.zeros_like(right[0])
    rows = lax.scan(down, (zero, zero), (lower, diagonal, upper, right))[1]
    x = lax.scan(up, zero, rows, reverse=True)[1]
    return (x * x).sum()
