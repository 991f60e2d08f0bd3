"""A small ODE, by the classical Runge-Kutta method, by its start and its rates."""

import numpy as np

ARGNUMS = (0, 1)


def inputs(scale):
    observed = np.random.default_rng(0).random((round(20_000 * scale), 3))
    return np.array([1.0, 0.5, 0.3]), np.array([1.1, 0.9, 0.7, 0.4]), observed


def step(np, y, rates):
    def slope(y):
        grass, hares, lynxes = y
        return np.array(
            [
                grass * (rates[0] - 0.1 * grass - hares),
                hares * (rates[1] * grass - rates[2] - lynxes),
                lynxes * (hares - rates[3]),
            ]
        )

    dt = 0.001
    k1 = slope(y)
    k2 = slope(y + dt / 2 * k1)
    k3 = slope(y + dt / 2 * k2)
    k4 = slope(y + dt * k3)
    return y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def function(y, rates, observed):
    misfit = 0.0
    for seen in observed:
        y = step(np, y, rates)
        misfit += ((y - seen) ** 2).sum()
    return misfit


def jax_port(y, rates, observed):
    from jax import lax
    from jax import numpy as jnp

    def advance(state, seen):
        y = step(jnp, state[0], rates)
        return (y, state[1] + ((y - seen) ** 2).sum()), None

    return lax.scan(advance, (y, 0.0), observed)[0][1]
