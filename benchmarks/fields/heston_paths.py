"""Antithetic Monte Carlo prices of an Asian call and a smoothed up-and-out call under the Heston
model, at several maturities from the same normal draws."""

from typing import Any

import numpy

STEPS = 50
MATURITIES = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0)
SPOT, STRIKE, BARRIER = 100.0, 100.0, 135.0
BARRIER_WIDTH = 2.0
VARIANCE_FLOOR = 1e-8
ARGNUMS = (0,)


def inputs(size: int) -> tuple[Any, ...]:
    rng = numpy.random.default_rng(0)
    paths = max(4, size // STEPS)
    # Initial variance, reversion speed, long-run variance, vol of vol, correlation, interest rate.
    params = numpy.array([0.04, 2.0, 0.05, 0.3, -0.7, 0.03])
    return params, rng.standard_normal((STEPS, paths)), rng.standard_normal((STEPS, paths))


def advance(np: Any, params: Any, dt: Any, state: Any, z1: Any, z2: Any) -> Any:
    _, kappa, theta, xi, rho, rate = params
    spot, variance, total, alive = state
    positive = np.maximum(variance, VARIANCE_FLOOR)
    deviation = np.sqrt(positive * dt)
    shock = rho * z1 + np.sqrt(1 - rho * rho) * z2
    spot = spot * np.exp((rate - 0.5 * positive) * dt + deviation * z1)
    variance = variance + kappa * (theta - positive) * dt + xi * deviation * shock
    survival = 0.5 * (1 + np.tanh((BARRIER - spot) / BARRIER_WIDTH))
    return spot, variance, total + spot, alive * survival


def payoffs(np: Any, state: Any) -> tuple[Any, Any]:
    spot, _, total, alive = state
    return np.maximum(total / STEPS - STRIKE, 0.0), alive * np.maximum(spot - STRIKE, 0.0)


def start(np: Any, params: Any, shape: Any) -> Any:
    return np.full(shape, SPOT), np.full(shape, params[0]), np.zeros(shape), np.ones(shape)


def run(np: Any, params: Any, z1: Any, z2: Any) -> Any:
    prices = np.zeros((len(MATURITIES), 2))
    for m, maturity in enumerate(MATURITIES):
        for sign in (1.0, -1.0):
            state = start(np, params, z1.shape[1])
            for t in range(STEPS):
                state = advance(np, params, maturity / STEPS, state, sign * z1[t], sign * z2[t])
            asian, barrier = payoffs(np, state)
            prices[m, 0] += 0.5 * asian.mean()
            prices[m, 1] += 0.5 * barrier.mean()
        prices[m] *= np.exp(-params[5] * maturity)
    return prices


def jax_port() -> Any:
    import jax
    import jax.numpy as jnp

    def port(params: Any, z1: Any, z2: Any) -> Any:
        maturity = jnp.array(MATURITIES)[:, None]
        dt = maturity[:, :, None] / STEPS
        sign = jnp.array([[1.0], [-1.0]])

        def step(state: Any, z: Any) -> Any:
            return advance(jnp, params, dt, state, sign * z[0], sign * z[1]), None

        first = start(jnp, params, (len(MATURITIES), 2, z1.shape[1]))
        last, _ = jax.lax.scan(step, first, (z1, z2))
        means = jnp.stack([payoff.mean(axis=(1, 2)) for payoff in payoffs(jnp, last)], axis=1)
        return means * jnp.exp(-params[5] * maturity)

    return port


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    import scalars

    register_jitable(advance)
    register_jitable(payoffs)
    block = 128

    @register_jitable
    def add_payoffs(p: Any, z1: Any, z2: Any, first: int, sums: Any) -> None:
        count = min(block, z1.shape[1] - first)
        s = numpy.empty((4, count))
        for m in range(len(MATURITIES)):
            dt = MATURITIES[m] / STEPS
            for sign in (1.0, -1.0):
                s[0], s[1], s[2], s[3] = SPOT, p[0], 0.0, 1.0
                for t in range(STEPS):
                    a, b = z1[t, first:], z2[t, first:]
                    for i in range(count):
                        now = s[0, i], s[1, i], s[2, i], s[3, i]
                        now = advance(scalars, p, dt, now, sign * a[i], sign * b[i])
                        s[0, i], s[1, i], s[2, i], s[3, i] = now
                for i in range(count):
                    asian, barrier = payoffs(scalars, (s[0, i], s[1, i], s[2, i], s[3, i]))
                    sums[m, 0] += asian
                    sums[m, 1] += barrier

    @njit
    def port(params: Any, z1: Any, z2: Any) -> Any:
        paths = z1.shape[1]
        sums = numpy.zeros(((paths + block - 1) // block, len(MATURITIES), 2))
        for k in prange(len(sums)):
            p = params[0], params[1], params[2], params[3], params[4], params[5]
            add_payoffs(p, z1, z2, numpy.int64(k) * block, sums[k])
        prices = sums.sum(axis=0)
        for m in range(len(MATURITIES)):
            for option in range(2):
                prices[m, option] *= numpy.exp(-params[5] * MATURITIES[m]) / (2 * paths)
        return prices

    return port
