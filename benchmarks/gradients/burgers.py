"""A nonlinear stencil in one dimension, by its initial state and its viscosity."""

import numpy as np

ARGNUMS = (0, 1)


def inputs(scale):
    return np.sin(np.linspace(0, 40, round(4000 * scale))), np.float64(0.2)


def function(u, viscosity):
    u = u.copy()
    for _ in range(2000):
        u[1:-1] += viscosity * (u[2:] - 2 * u[1:-1] + u[:-2]) - 0.1 * u[1:-1] * (u[2:] - u[:-2])
    return (u * u).sum()


def jax_port(u, viscosity):
    from jax import lax
    from jax import numpy as jnp

    def step(u, _):
        change = viscosity * (u[2:] - 2 * u[1:-1] + u[:-2]) - 0.1 * u[1:-1] * (u[2:] - u[:-2])
        return u + jnp.pad(change, 1), None

    u = lax.scan(step, u, length=2000)[0]
    return (u * u).sum()
