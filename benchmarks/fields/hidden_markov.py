"""Scaled forward-backward posteriors and log-likelihoods for a batch of symbol sequences,
with the transition matrix re-estimated (Baum-Welch) after each pass."""

from typing import Any

import numpy

STATES = 12
SYMBOLS = 20
LENGTH = 50
PASSES = 12
PSEUDOCOUNT = 0.1
ARGNUMS = (1, 2, 3)


def inputs(size: int) -> tuple[Any, ...]:
    rng = numpy.random.default_rng(0)
    batch = max(2, size // (LENGTH * STATES))
    transition = 0.6 * numpy.eye(STATES) + 0.4 * rng.dirichlet(numpy.ones(STATES), STATES)
    emission = 0.1 / SYMBOLS + 0.9 * rng.dirichlet(numpy.full(SYMBOLS, 0.3), STATES)
    hidden = numpy.cumsum(rng.random((batch, LENGTH)) < 0.25, axis=1)
    hidden = (hidden + rng.integers(0, STATES, (batch, 1))) % STATES
    edges = numpy.cumsum(emission, axis=1)[:, :-1]
    symbols = (rng.random((batch, LENGTH, 1)) > edges[hidden]).sum(axis=2)
    return symbols, transition, emission, numpy.full(STATES, 1 / STATES)


def reestimate(transition: Any, flow: Any) -> Any:
    counts = transition * flow + PSEUDOCOUNT
    return counts / counts.sum(axis=1)[:, None]


def forward_backward(np: Any, evidence: Any, transition: Any, initial: Any) -> Any:
    alpha = np.empty_like(evidence)
    scale = np.empty(evidence.shape[:2])
    predicted = initial
    for t in range(LENGTH):
        alpha[:, t] = predicted * evidence[:, t]
        scale[:, t] = alpha[:, t].sum(axis=1)
        alpha[:, t] /= scale[:, t, None]
        predicted = alpha[:, t] @ transition

    beta = np.ones_like(evidence)
    flow = np.zeros((STATES, STATES))
    for t in range(LENGTH - 1, 0, -1):
        message = evidence[:, t] * beta[:, t] / scale[:, t, None]
        beta[:, t - 1] = message @ transition.T
        flow += alpha[:, t - 1].T @ message
    return alpha * beta, np.log(scale).sum(axis=1), flow


def run(np: Any, symbols: Any, transition: Any, emission: Any, initial: Any) -> Any:
    evidence = emission.T[symbols]
    for _ in range(PASSES):
        posterior, likelihood, flow = forward_backward(np, evidence, transition, initial)
        transition = reestimate(transition, flow)
    return posterior, likelihood, transition


def jax_port() -> Any:
    import jax
    import jax.numpy as jnp

    def one_pass(evidence: Any, transition: Any, initial: Any) -> Any:
        def forward(predicted: Any, seen: Any) -> Any:
            joint = predicted * seen
            scale = joint.sum(axis=1, keepdims=True)
            alpha = joint / scale
            return alpha @ transition, (alpha, scale)

        def backward(carry: Any, now: Any) -> Any:
            (beta, later, flow), (seen, alpha, scale) = carry, now
            message = seen * beta / scale
            return (message @ transition.T, message, flow + alpha.T @ later), alpha * beta

        shape = evidence.shape[1:]
        _, (alpha, scale) = jax.lax.scan(forward, jnp.broadcast_to(initial, shape), evidence)
        last = jnp.ones(shape), jnp.zeros(shape), jnp.zeros_like(transition)
        carry, posterior = jax.lax.scan(backward, last, (evidence, alpha, scale), reverse=True)
        likelihood = jnp.log(scale).sum(axis=(0, 2))
        return posterior.swapaxes(0, 1), likelihood, reestimate(transition, carry[2])

    def port(symbols: Any, transition: Any, emission: Any, initial: Any) -> Any:
        evidence = emission.T[symbols.T]
        transition = jax.lax.fori_loop(
            0, PASSES - 1, lambda _, now: one_pass(evidence, now, initial)[2], transition
        )
        return one_pass(evidence, transition, initial)

    return port


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    register_jitable(reestimate)

    @register_jitable
    def forward(seen: Any, transition: Any, table: Any, initial: Any, alpha: Any) -> Any:
        inverse, predicted = numpy.empty(LENGTH), initial.copy()
        for t in range(LENGTH):
            symbol, scale = seen[t], 0.0
            for j in range(STATES):
                alpha[t, j] = predicted[j] * table[symbol, j]
                scale += alpha[t, j]
                predicted[j] = 0.0
            inverse[t] = 1 / scale
            for i in range(STATES):
                share = alpha[t, i] * inverse[t]
                alpha[t, i] = share
                for j in range(STATES):
                    predicted[j] += share * transition[i, j]
        return inverse

    @register_jitable
    def backward(seen: Any, transition: Any, table: Any, inverse: Any, alpha: Any) -> Any:
        beta, message = numpy.ones(STATES), numpy.empty(STATES)
        flow = numpy.zeros((STATES, STATES))
        for t in range(LENGTH - 1, 0, -1):
            symbol = seen[t]
            for j in range(STATES):
                message[j] = table[symbol, j] * beta[j] * inverse[t]
            for i in range(STATES):
                share, total = alpha[t - 1, i], 0.0
                for j in range(STATES):
                    total += transition[i, j] * message[j]
                    flow[i, j] += share * message[j]
                beta[i] = total
                alpha[t - 1, i] = share * total
        return flow

    @njit
    def port(symbols: Any, transition: Any, emission: Any, initial: Any) -> Any:
        batch = len(symbols)
        table = emission.T.copy()
        posterior, likelihood = numpy.empty((batch, LENGTH, STATES)), numpy.zeros(batch)
        flows = numpy.empty((batch, STATES, STATES))
        for done in range(PASSES):
            for b in prange(batch):
                inverse = forward(symbols[b], transition, table, initial, posterior[b])
                flows[b] = backward(symbols[b], transition, table, inverse, posterior[b])
                if done == PASSES - 1:
                    for t in range(LENGTH):
                        likelihood[b] -= numpy.log(inverse[t])
            transition = reestimate(transition, flows.sum(axis=0))
        return posterior, likelihood, transition

    return port
