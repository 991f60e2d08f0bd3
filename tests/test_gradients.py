"""Derivatives of programs: writes, views, control flow, objects and lists."""

import dataclasses
import types

import numpy as np
import pytest

import numfuse
from differences import assert_close, check_derivatives, check_gradient

X = np.array([0.9, 1.4, 0.35, 1.1, 0.6, 1.65, 0.75, 1.25])
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def overwrites_what_its_derivative_needs(x):
    y = np.tanh(x)
    y /= y[::-1] + 2
    y[1::3] = np.sqrt(y[:3])
    return (y * x).sum() * y[1]


@program
def writes_to_its_argument(x):
    for _ in range(5):
        x[1:-1] += 0.1 * x[1:-1] * (x[2:] - x[:-2])
        x[0] = x[1] ** 2
    return x @ x


@program
def writes_through_views(x):
    grid = x.reshape(2, 4)
    grid.T[::-2] *= np.sin(grid.T[:2])
    grid -= grid[0] ** 2
    return (x**3).sum()


@program
def fills_a_constant_array(x):
    table = np.full((3, 8), 0.5)
    for row in table[1:]:
        row *= x
        x = np.cos(x)
    return table.prod(0).sum()


@program
def swaps_arrays(x):
    old, new = x * 0.5, np.zeros(8)
    for step in range(7):
        new[1:-1] = np.sin(old[2:]) * old[:-2] + 0.1 * step
        old, new = new, old
    return (old * new * x).sum()


@program
def keeps_three_time_levels(x):
    before = now = x
    for _ in range(6):
        before, now = now, 2 * now - before + 0.1 * np.roll(now, 1) * np.cos(now)
    return ((now - x) ** 2).sum()


@program
def has_two_names_that_may_be_one_array(x):
    a, b = x * 2, np.cos(x)
    for i in range(6):
        c = a if x[i] > 1 else b
        c[i:] *= np.sin(a[i:]) + b[i]
        if i == 3:
            b = a
    return (a * b).sum()


@program
def starts_from_a_constant(x):
    u = X
    for _ in range(5):
        u = u + 0.1 * np.sin(u * x)
    return (u * X).sum()


@program
def leaves_a_loop_early(x):
    total = 0
    for i, value in enumerate(x):
        if value < 0.5:
            continue
        total = np.sin(total) + value * i
        if total > 6:
            break
    else:
        total = -total
    return total


@program
def returns_from_inside(x):
    for i in range(8):
        for j in range(i):
            x[i] += 0.3 * np.sin(x[j] * x[i])
            if x[i] > 2:
                return x[i] * x[:i].sum()
    return x[0]


@program
def iterates_until_it_converges(x):
    root = x.copy()
    while abs(root * root - x).max() > 1e-3:
        root = (root + x / root) / 2
    return (root * x).sum()


@program
def has_a_while_in_a_for(x):
    total = 0.0
    for i in range(8):
        window = x[: i + 1] * 0.7
        while window.sum() < 5:
            window += np.sqrt(window[::-1])
        total += (window**2).sum()
    return total


@program
def solves_a_tridiagonal_system(x):
    diagonal, right = x + 3, np.sin(x)
    for i in range(1, 8):
        factor = x[i - 1] / diagonal[i - 1]
        diagonal[i] -= factor * x[i]
        right[i] -= factor * right[i - 1]
    for i in range(6, -1, -1):
        right[i] = (right[i] - x[i + 1] * right[i + 1]) / diagonal[i]
    return right @ right


@program
def factorises_in_place(x):
    a = np.outer(x, x[::-1]) + 5 * np.eye(8)
    for k in range(7):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return np.log(np.diag(a)).sum()


@program
def changes_the_size_of_an_array(x):
    for _ in range(5):
        x = np.concatenate([np.sin(x), x[x > 0.8] * x[0]])
    return (x * x).sum()


@program
def broadcasts_only_at_run_time(x):
    small = x[x > 1.5]
    return (np.sin(small * x) * x[x > 0]).sum()


@program
def appends_arrays_and_numbers(x):
    states, energies = [x], []
    while len(energies) < 6:
        x = x + 0.2 * np.sin(x * states[-1][0])
        states.append(x)
        energies.append((x * x).sum())
    late = np.stack(states[-3:], axis=1)
    return np.array(states).var(0) @ late[:, 0] + sum(energies) * np.concatenate(states)[11]


@program
def appends_tuples(x):
    path = []
    for step in range(9):
        x *= np.cos(x[0] * 0.3)
        if step % 2:
            path.append((x[1], x[2] * step))
    total = 0.0
    for a, b in path:
        total += a * b
    return total + np.array(path)[:, 0].prod()


@program
def makes_a_long_list(x):
    return np.array([np.sin(k * x[k % 8]) * x[0] for k in range(100)]).std()


@dataclasses.dataclass
class Oscillator:
    position: np.ndarray
    speed: np.ndarray
    time: float = 0.0

    def step(self, dt):
        self.speed -= dt * np.sin(self.position) * np.cos(self.time)
        self.position = self.position + dt * self.speed
        self.time += dt


@program
def steps_an_object(x):
    system = Oscillator(x[:4], x[4:] * 0.5)
    while system.time < 1:
        system.step(0.1 * x[0])
    return system.position @ system.speed


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)
def test_program(function):
    check_gradient(function, X)
    check_derivatives(function, X)


@pytest.mark.parametrize("steps", [0, 1, 2, -3])
def test_a_loop_may_be_empty(steps):
    def f(x):
        total = x[0]
        for _ in range(steps):
            x = np.sin(x) * total
            total = total * x[1]
        return total * x.sum()

    check_gradient(f, X)


def test_the_caller_keeps_its_arrays_attributes_and_lists():
    grid = np.linspace(0, 1, 8)
    model = types.SimpleNamespace(grid=grid, inner=grid[1:-1], time=0.0, log=[1.0])
    scratch = np.ones(16)[::-2]

    def f(x):
        for _ in range(6):
            model.inner += 0.1 * np.sin(model.grid[2:] * x[1:-1])
            scratch[:] *= model.grid + model.time
            model.time += 0.1
            model.log.append(model.grid.sum())
        return scratch.sum()

    def on_copies(x):
        own, product = np.linspace(0, 1, 8), np.ones(8)
        for step in range(6):
            own[1:-1] += 0.1 * np.sin(own[2:] * x[1:-1])
            product *= own + 0.1 * step
        return product.sum()

    check_gradient(on_copies, X, second_order=False)
    for _ in range(2):
        assert_close(numfuse.grad(f)(X), numfuse.grad(on_copies)(X), 1e-14)
    assert (grid == np.linspace(0, 1, 8)).all()
    assert (model.time, model.log, scratch.tolist()) == (0.0, [1.0], [1] * 8)


def test_one_array_given_twice_is_two_variables():
    def f(a, b):
        return (a * a * b).sum()

    assert_close(numfuse.grad(f, (0, 1))(X, X), (2 * X * X, X * X), 1e-15)
    assert_close(numfuse.grad(f)(X[:-1], X[1:]), 2 * X[:-1] * X[1:], 1e-15)


def test_the_gradient_of_a_gradient():
    def f(x):
        for _ in range(3):
            x = x * np.sin(x)
        return x

    def slope(x):
        return numfuse.grad(f)(x[0]) * numfuse.jvp(f, (x[1],), (x[2],))[1]

    assert numfuse.grad(numfuse.grad(numfuse.grad(np.sin)))(0.5) == pytest.approx(-np.cos(0.5))
    check_gradient(slope, X[:3])


def test_a_gradient_step_can_be_differentiated():
    def energy(x, stiffness):
        for _ in range(5):
            x[1:] += 0.1 * np.sin(x[:-1] * stiffness)
        return (x**4).sum()

    def descend(stiffness):
        x = X.copy()
        for _ in range(5):
            x -= 0.01 * numfuse.grad(energy)(x, stiffness[0])
        return x @ x

    check_gradient(descend, X[:1], second_order=False)
