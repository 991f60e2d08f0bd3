"""Expectation-maximisation for a Gaussian mixture with diagonal covariances.
Gives the means, variances and weights, and the mean log-likelihood at each iteration."""

from typing import Any

import numpy

DIMENSIONS = 6
COMPONENTS = 8
ITERATIONS = 5
VARIANCE_FLOOR = 1e-2
ARGNUMS = (0, 1)


def inputs(size: int) -> tuple[Any, ...]:
    rng = numpy.random.default_rng(0)
    n = max(4 * COMPONENTS, size // DIMENSIONS)
    shape = COMPONENTS, DIMENSIONS
    centres, spreads = rng.normal(0, 2, shape), rng.uniform(0.6, 1.4, shape)
    label = rng.permutation(n) % COMPONENTS
    points = centres[label] + spreads[label] * rng.standard_normal((n, DIMENSIONS))
    guess = centres + rng.normal(0, 0.7, shape)
    return points, guess, numpy.full(shape, 2.0), numpy.full(COMPONENTS, 1 / COMPONENTS)


def log_scales(np: Any, variances: Any, weights: Any) -> Any:
    return np.log(weights) - 0.5 * np.log(2 * np.pi * variances).sum(axis=1)


def expectation(np: Any, points: Any, means: Any, variances: Any, weights: Any) -> Any:
    distance = ((points[:, None, :] - means) ** 2 / variances).sum(axis=2)
    log_joint = log_scales(np, variances, weights) - 0.5 * distance
    peak = log_joint.max(axis=1, keepdims=True)
    log_density = peak + np.log(np.exp(log_joint - peak).sum(axis=1, keepdims=True))
    return np.exp(log_joint - log_density), log_density.mean()


def from_moments(mass: Any, first: Any, second: Any) -> Any:
    means = first / mass[:, None]
    return means, second / mass[:, None] - means**2 + VARIANCE_FLOOR, mass / mass.sum()


def maximisation(points: Any, resp: Any) -> Any:
    return from_moments(resp.sum(axis=0), resp.T @ points, resp.T @ points**2)


def run(np: Any, points: Any, means: Any, variances: Any, weights: Any) -> Any:
    likelihood = np.empty(ITERATIONS)
    for iteration in range(ITERATIONS):
        resp, likelihood[iteration] = expectation(np, points, means, variances, weights)
        means, variances, weights = maximisation(points, resp)
    return means, variances, weights, likelihood


def jax_port() -> Any:
    import jax

    def port(points: Any, means: Any, variances: Any, weights: Any) -> Any:
        def step(model: Any, _: Any) -> Any:
            resp, likelihood = expectation(jax.numpy, points, *model)
            return maximisation(points, resp), likelihood

        model, likelihood = jax.lax.scan(step, (means, variances, weights), length=ITERATIONS)
        return *model, likelihood

    return port


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    register_jitable(log_scales)
    register_jitable(from_moments)
    block = 2048

    @register_jitable
    def accumulate(points: Any, means: Any, precision: Any, scales: Any, out: Any) -> float:
        moments = numpy.zeros((COMPONENTS, 1 + 2 * DIMENSIONS))
        joint = numpy.empty(COMPONENTS)
        likelihood = 0.0
        for i in range(len(points)):
            peak, density = -numpy.inf, 0.0
            for k in range(COMPONENTS):
                distance = 0.0
                for d in range(DIMENSIONS):
                    distance += (points[i, d] - means[k, d]) ** 2 * precision[k, d]
                joint[k] = scales[k] - 0.5 * distance
                peak = max(peak, joint[k])
            for k in range(COMPONENTS):
                joint[k] = numpy.exp(joint[k] - peak)
                density += joint[k]
            likelihood += peak + numpy.log(density)
            inverse = 1 / density
            for k in range(COMPONENTS):
                resp = joint[k] * inverse
                moments[k, 0] += resp
                for d in range(DIMENSIONS):
                    x = points[i, d]
                    moments[k, 1 + d] += resp * x
                    moments[k, 1 + DIMENSIONS + d] += resp * x * x
        out[:] = moments
        return likelihood

    @njit
    def port(points: Any, means: Any, variances: Any, weights: Any) -> Any:
        n = len(points)
        partial = numpy.empty(((n + block - 1) // block, COMPONENTS, 1 + 2 * DIMENSIONS))
        likelihood = numpy.empty(ITERATIONS)
        for iteration in range(ITERATIONS):
            scales, precision = log_scales(numpy, variances, weights), 1 / variances
            total = 0.0
            for b in prange(len(partial)):
                chunk = points[b * block : (b + 1) * block]
                total += accumulate(chunk, means, precision, scales, partial[b])
            likelihood[iteration] = total / n
            moments = partial.sum(axis=0)
            means, variances, weights = from_moments(
                moments[:, 0], moments[:, 1 : 1 + DIMENSIONS], moments[:, 1 + DIMENSIONS :]
            )
        return means, variances, weights, likelihood

    return port
