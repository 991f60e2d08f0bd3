"""Two coupled nonlinear stencils on a periodic grid, by their initial state."""

import numpy as np

ARGNUMS = (0, 1)


def inputs(scale):
    random = np.random.default_rng(0)
    side = round(512 * scale**0.5)
    return random.uniform(0.5, 1, (side, side)), random.uniform(0, 0.3, (side, side))


def step(np, u, v):
    def laplacian(a):
        return np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1) - 4 * a

    reaction = u * v * v
    return (
        u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u),
        v + 0.08 * laplacian(v) + reaction - 0.095 * v,
    )


def function(u, v):
    for _ in range(100):
        u, v = step(np, u, v)
    return (v * v).sum()


def jax_port(u, v):
    from jax import lax
    from jax import numpy as jnp

    u, v = lax.scan(lambda state, _: (step(jnp, *state), None), (u, v), length=100)[0]
    return (v * v).sum()
