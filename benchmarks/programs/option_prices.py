"""A chain of transcendental functions: Black-Scholes, with a tanh for the normal distribution."""

import functools
from typing import Any

import numpy


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    rng = numpy.random.default_rng(0)
    return tuple(rng.uniform(*span, side * side) for span in ((5, 30), (1, 100), (0.25, 10)))


def run(np: Any, price: Any, strike: Any, years: Any) -> Any:
    def normal(x: Any) -> Any:
        return 0.5 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))

    spread = 0.3 * np.sqrt(years)
    d1 = (np.log(price / strike) + 0.065 * years) / spread
    return price * normal(d1) - strike * np.exp(-0.02 * years) * normal(d1 - spread)


def numba_port(njit: Any, prange: Any) -> Any:
    import numba

    @numba.njit(inline="always")
    def normal(x: float) -> Any:
        return 0.5 * (1 + numpy.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))

    @njit
    def port(price: Any, strike: Any, years: Any) -> Any:
        result = numpy.empty_like(price)
        for i in prange(len(price)):
            spread = 0.3 * numpy.sqrt(years[i])
            d1 = (numpy.log(price[i] / strike[i]) + 0.065 * years[i]) / spread
            discounted = strike[i] * numpy.exp(-0.02 * years[i])
            result[i] = price[i] * normal(d1) - discounted * normal(d1 - spread)
        return result

    return port


def jax_port() -> Any:
    import jax

    return jax.jit(functools.partial(run, jax.numpy))
