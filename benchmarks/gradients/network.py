"""The squared error of a network with two hidden layers, by its weights."""

import numpy as np

ARGNUMS = (0, 1, 2, 3, 4, 5)


def inputs(scale):
    random = np.random.default_rng(0)
    batch = round(1024 * scale)
    shapes = [(16, 64), 64, (64, 64), 64, (64, 1), 1, (batch, 16), (batch, 1)]
    return tuple(0.2 * random.normal(size=shape) for shape in shapes)


def error(np, w1, b1, w2, b2, w3, b3, x, y):
    hidden = np.tanh(np.tanh(x @ w1 + b1) @ w2 + b2)
    return ((hidden @ w3 + b3 - y) ** 2).mean()


def function(*arrays):
    return error(np, *arrays)


def jax_port(*arrays):
    from jax import numpy as jnp

    return error(jnp, *arrays)
