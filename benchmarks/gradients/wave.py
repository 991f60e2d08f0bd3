"""A wave's misfit at a line of receivers, by the wave speed."""

import numpy as np

ARGNUMS = (0,)


def inputs(scale):
    random = np.random.default_rng(0)
    side = round(400 * scale**0.5)
    pulse = np.exp(-(((np.arange(400) - 30) / 8) ** 2))
    return random.uniform(0.4, 0.6, (side, side)), pulse, random.random((400, side))


def function(speed, pulse, observed):
    factor = speed[1:-1, 1:-1] ** 2
    before, u = np.zeros_like(speed), np.zeros_like(speed)
    traces = np.zeros_like(observed)
    for t in range(len(pulse)):
        curve = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        before[1:-1, 1:-1] = 2 * u[1:-1, 1:-1] - before[1:-1, 1:-1] + factor * curve
        before[9, 20] += pulse[t]
        before, u = u, before
        traces[t] = u[5]
    return ((traces - observed) ** 2).sum()


def jax_port(speed, pulse, observed):
    from jax import lax
    from jax import numpy as jnp

    factor = speed[1:-1, 1:-1] ** 2

    def step(state, source):
        before, u = state
        curve = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        after = jnp.pad(2 * u[1:-1, 1:-1] - before[1:-1, 1:-1] + factor * curve, 1)
        after = after.at[9, 20].add(source)
        return (u, after), after[5]

    rest = jnp.zeros_like(speed)
    return ((lax.scan(step, (rest, rest), pulse)[1] - observed) ** 2).sum()
