"""What gradients keep in memory."""

import re

import numpy as np
import pytest

import numfuse
from differences import assert_close, check_gradient
from numfuse import grad

U = np.sin(np.linspace(0, 9, 1000))
C = np.linspace(0.1, 0.2, 1000)


def in_place(u, c, steps):
    for _ in range(steps):
        u[1:-1] += c[1:-1] * (u[2:] - 2 * u[1:-1] + u[:-2] - 0.1 * u[1:-1] ** 3)
    return u @ u


def swapping(u, c, steps):
    new, trace = u.copy(), np.zeros(steps)
    for step in range(steps):
        new[1:-1] = u[1:-1] + c[1:-1] * np.sin(u[2:] - u[:-2])
        u, new = new, u
        trace[step] = u[5]
    return trace @ trace


def until_a_time(u, c, steps):
    time, previous = 0.0, u
    while time < steps * 0.1:
        dt = 0.1 / (1 + 0.1 * abs(u).max())
        previous, u = u, u + dt * c * np.cos(np.roll(previous, 1))
        time += dt
    return (u * previous).sum() * time


def nested(u, c, steps):
    total = 0.0
    for shot in range(steps // 40):
        total += in_place(u + 0.1 * shot, c, steps)
    return total


def ragged(u, c, steps):
    for step in range(steps):
        for _ in range(step % 3):
            u[step:] = np.tanh(u[step:]) + 0.1 * c[step:]
    return u @ u


def appending(u, c, steps):
    traces = []
    for _ in range(steps):
        u = u + c * np.cos(u)
        traces.append(u[::100])
    return (np.array(traces) ** 2).sum()


def scalars(u, c, steps):
    x = u[3]
    for step in range(300 * steps):
        x = np.sin(x) + c[step % 1000]
    return x


LOOPS = [in_place, swapping, until_a_time, nested, ragged, appending, scalars]


@pytest.mark.parametrize("function", LOOPS, ids=lambda function: function.__name__)
def test_the_budget_changes_no_bit(function):
    wanted = numfuse.value_and_grad(function, (0, 1))(U, C, 200)
    for memory in (2_000_000, 500_000, 230_000, 120_000):
        assert_close(numfuse.value_and_grad(function, (0, 1), memory=memory)(U, C, 200), wanted, 0)
    check_gradient(lambda x: function(U * x[0], C * x[1], 200), np.ones(2), second_order=False)


@pytest.mark.parametrize("function", [in_place, until_a_time, nested], ids=lambda f: f.__name__)
def test_hessian_products_and_pullbacks_keep_to_a_budget_too(function):
    def product(memory):
        slope = grad(function, memory=memory)
        return numfuse.jvp(lambda u: slope(u, C, 200), (U,), (C,))[1]

    assert_close(product(400_000), product(None), 0)
    _, pull_back = numfuse.vjp(lambda u: function(u, C, 200), U, memory=200_000)
    for _ in range(2):
        assert_close(pull_back(1.0), (grad(function)(U, C, 200),), 1e-15)


@pytest.mark.parametrize("function", [in_place, until_a_time, nested], ids=lambda f: f.__name__)
def test_a_budget_that_is_too_small_says_what_would_do(function):
    memory = 1000
    with pytest.raises(
        MemoryError, match=r"at least memory=\d+, and its budget is 1000 bytes"
    ) as error:
        grad(function, memory=memory)(U, C, 80)
    memory = int(re.search(r"memory=(\d+)", str(error.value))[1])
    assert memory < 20 * U.nbytes
    assert_close(grad(function, memory=memory)(U, C, 80), grad(function)(U, C, 80), 0)


def test_effects_happen_once(capsys):
    def f(u):
        for step in range(200):
            u = u + 0.01 * np.sin(u)
            print(step, u[0])
        return u.sum()

    grad(f, memory=100_000)(U)
    assert len(capsys.readouterr().out.splitlines()) == 200


def test_a_loop_that_draws_numbers_cannot_run_again():
    def f(u, random):
        for _ in range(200):
            u = u * (1 + 0.01 * random.normal(size=1000))
        return u.sum()

    wanted = f(np.ones(1000), np.random.default_rng(0))
    assert grad(f)(U, np.random.default_rng(0)).sum() == pytest.approx(wanted)
    with pytest.raises(MemoryError, match="at least"):
        grad(f, memory=100_000)(U, np.random.default_rng(0))


PEAK = """
def f(u, steps):
    step = 0
    {loop}:
        u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2] {term})
        step += 1
    return u @ u

np.grad(f, memory={memory})(numpy.linspace(0, 1, 12500), 2000)
print(np.stats()["peak_bytes"] // 100_000)
"""


@pytest.mark.parametrize("loop", ["for _ in range(steps)", "while step < steps"])
def test_memory_stays_within_the_budget(python, loop):
    arrays = int(python(PEAK.format(loop=loop, term="- u[1:-1] ** 3", memory='"3MB"')))
    assert arrays <= 30 + 7


@pytest.mark.parametrize("loop", ["for _ in range(steps)", "while step < steps"])
def test_a_linear_loop_saves_no_arrays(python, loop):
    assert int(python(PEAK.format(loop=loop, term="", memory=None))) <= 5


def saved(function, *args, **options):
    return re.findall(
        r"(an? \w+|the tape).*?(\d+) bytes", numfuse.explain(grad(function, **options), *args)
    )


def test_explain_says_what_is_saved():
    text = numfuse.explain(grad(in_place, (0, 1)), U, C, 200)
    assert "an array is saved for the gradient: 8000 bytes in each iteration" in text
    assert "the tape has 8000 bytes for each iteration, 1600000 bytes in all" in text


def test_what_does_not_depend_on_the_inputs_is_not_saved():
    def f(u, c, steps):
        for _ in range(steps):
            c = np.sin(c) * c
            u = 0.5 * u + c
        return u @ u

    assert saved(f, U, C, 200) == []


def test_one_element_is_saved_for_one_that_is_overwritten():
    def f(u):
        for i in range(1, len(u)):
            u[i] = np.sin(u[i - 1])
        return u[-1]

    assert saved(f, U) == [("a number", "8")]


def test_a_small_array_is_saved_once_and_not_each_read():
    def f(u):
        total = 0.0
        for i in range(len(u)):
            for j in range(len(u)):
                total += np.sin(u[i] * u[j])
        u[:] = 0
        return total

    assert saved(f, U) == [("an array", "8000")]
