"""Derivatives through kernels, on the default device."""

import math

import numpy as np
import pytest

import numfuse
from differences import check_derivatives, check_gradient
from numfuse import simt as cuda
from test_simt import ALL, RANDOM, TILE, axpy, block_sums, matmul, warp_sum


def test_arrays_and_scalars():
    def function(a, x, y):
        axpy[2, 32](a * a, x, y)
        axpy[2, 32](a, y, y)
        return y

    check_derivatives(function, 1.5, *RANDOM.normal(size=(2, 50)))
    check_derivatives(function, 1.5j, *RANDOM.normal(size=(2, 50, 2)) @ [1, 1j])


def test_shared_memory_and_barriers():
    def norm(x):
        sums = np.empty(2)
        block_sums[2, 8, 0, 64](x * x, sums)
        return np.sqrt(sums).sum()

    def product(a, b):
        c = np.empty((len(a), b.shape[1]))
        matmul[(2, 2), (TILE, TILE)](a, b, c)
        return c

    check_gradient(norm, RANDOM.normal(size=37))
    check_derivatives(product, RANDOM.normal(size=(19, 35)), RANDOM.normal(size=(35, 22)))


def test_shuffles_and_atomic_sums():
    @cuda.jit
    def spread(x, total):
        value = x[cuda.grid(1)]
        value = warp_sum(value * math.erf(cuda.shfl_sync(ALL, value, 3)))
        if cuda.laneid == 0:
            cuda.atomic.sub(total, 0, value**2)

    def function(x):
        total = np.ones(1)
        spread[2, 64](x, total)
        return total[0]

    check_derivatives(function, RANDOM.normal(size=128))


def test_a_value_that_many_threads_store_counts_once():
    @cuda.jit
    def broadcast(x, out):
        common = cuda.shared.array(1, np.float64)
        common[0] = x[0] ** 2
        cuda.syncthreads()
        out[0] = common[0] * x[1]

    def function(x):
        out = np.empty(1)
        broadcast[3, 40](x, out)
        return out[0]

    check_gradient(function, np.array([2.0, 3.0]))


@pytest.mark.parametrize("memory", [None, "20kB"])
def test_a_time_loop_of_launches(memory):
    @cuda.jit
    def step(u, new):
        i = cuda.grid(1)
        if i < len(u):
            new[i] = u[i] + 0.1 * math.sin(u[i - 1] - u[i])

    def with_kernel(u):
        new = np.empty_like(u)
        for _ in range(200):
            step[4, 32](u, new)
            u, new = new, u
        return (u * u).sum()

    def with_arrays(u):
        for _ in range(200):
            u = u + 0.1 * np.sin(np.roll(u, 1) - u)
        return (u * u).sum()

    u = RANDOM.normal(size=100)
    found = numfuse.grad(with_kernel, memory=memory)(u)
    np.testing.assert_allclose(found, numfuse.grad(with_arrays)(u), rtol=1e-9)


def test_a_kernel_prints_once(capsys):
    @cuda.jit
    def square(x):
        print(x[0])
        x[0] *= x[0]

    def function(x):
        square[1, 1](x)
        return x[0]

    assert numfuse.grad(function)(np.array([3.0])) == 6
    assert capsys.readouterr().out == "3.0\n"


def largest(x, out, count):
    cuda.atomic.max(out, 0, x[cuda.grid(1)])


def queued(x, out, count):
    out[cuda.atomic.add(count, 0, 1)] = x[cuda.grid(1)]


def chosen(x, out, count):
    out[0] = (x if cuda.grid(1) else out)[0]


@pytest.mark.parametrize("body", [largest, queued, chosen])
def test_what_has_no_derivative_names_the_line(body):
    kernel = cuda.jit(body)

    def function(x):
        out = np.zeros(9)
        kernel[1, 9](x, out, np.zeros(1, int))
        return out[0]

    with pytest.raises(numfuse.DerivativeError, match=f"line {body.__code__.co_firstlineno + 1}"):
        numfuse.grad(function)(np.ones(9))
