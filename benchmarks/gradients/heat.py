"""A linear stencil in time, by its initial state."""

import numpy as np

ARGNUMS = (0,)


def inputs(scale):
    random = np.random.default_rng(0)
    side = round(1000 * scale**0.5)
    return random.random((side, side)), random.random((side, side))


def function(u, target):
    u = u.copy()
    for _ in range(100):
        u[1:-1, 1:-1] += 0.2 * (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
    return ((u - target) ** 2).sum()


def jax_port(u, target):
    from jax import lax
    from jax import numpy as jnp

    def step(u, _):
        change = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        return u + jnp.pad(0.2 * change, 1), None

    return ((lax.scan(step, u, length=100)[0] - target) ** 2).sum()
