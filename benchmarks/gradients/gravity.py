"""Twenty leapfrog steps of N bodies, by their initial positions and velocities."""

import numpy as np

ARGNUMS = (0, 1)


def inputs(scale):
    random = np.random.default_rng(0)
    count = round(400 * scale**0.5)
    return *random.normal(size=(2, count, 3)), random.random(count) / count


def step(np, position, velocity, mass):
    apart = position[None, :, :] - position[:, None, :]
    pull = mass * ((apart**2).sum(axis=2) + 0.01) ** -1.5
    velocity = velocity + 0.01 * (pull[:, :, None] * apart).sum(axis=1)
    return position + 0.01 * velocity, velocity


def function(position, velocity, mass):
    for _ in range(20):
        position, velocity = step(np, position, velocity, mass)
    return (position**2).sum()


def jax_port(position, velocity, mass):
    from jax import lax
    from jax import numpy as jnp

    def advance(state, _):
        return step(jnp, *state, mass), None

    return (lax.scan(advance, (position, velocity), length=20)[0][0] ** 2).sum()
