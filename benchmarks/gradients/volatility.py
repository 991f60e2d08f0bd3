"""A scalar recurrence: the likelihood of a GARCH model, by its parameters."""

import numpy as np

ARGNUMS = (0,)


def inputs(scale):
    return np.array([0.1, 0.15, 0.8]), np.random.default_rng(0).normal(size=round(1e6 * scale))


def function(parameters, returns):
    base, shock, persistence = parameters
    variance, total = 1.0, 0.0
    for value in returns:
        total += np.log(variance) + value * value / variance
        variance = base + shock * value * value + persistence * variance
    return total


def jax_port(parameters, returns):
    from jax import lax
    from jax import numpy as jnp

    base, shock, persistence = parameters

    def step(state, value):
        variance, total = state
        total += jnp.log(variance) + value * value / variance
        return (base + shock * value * value + persistence * variance, total), None

    return lax.scan(step, (1.0, 0.0), returns)[0][1]
