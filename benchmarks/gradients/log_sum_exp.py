"""The sum of the log-sum-exp of each row."""

import numpy as np

ARGNUMS = (0,)


def inputs(scale):
    return (np.random.default_rng(0).normal(size=(round(2000 * scale), 1000)),)


def function(x):
    peak = x.max(axis=1, keepdims=True)
    return (peak[:, 0] + np.log(np.exp(x - peak).sum(axis=1))).sum()


def jax_port(x):
    from jax.nn import logsumexp

    return logsumexp(x, axis=1).sum()
