"""How `grad` and its relatives are called, and what they refuse."""

import collections
import dataclasses
import functools
import gc
import inspect
import logging

import numpy as np
import pytest
import scipy.interpolate
import scipy.linalg
import scipy.optimize
import scipy.sparse

import numfuse
from differences import assert_close, check_gradient
from numfuse import DerivativeError, custom_vjp, grad, jvp, value_and_grad, vjp

X = np.array([0.9, 1.4, 0.35, 1.1, 0.6])


def cubes(x, scale=1.0):
    return scale * (x**3).sum()


def test_argnums_keywords_and_aux():
    def f(a, b, *, shift):
        return (a * b + shift).sum(), {"product": a * b, "name": "kept", "count": len(a)}

    (value, aux), (by_b, by_a) = value_and_grad(f, (-1, 0), has_aux=True)(X, 2.0, shift=1)
    assert_close((value, by_a, by_b), (2 * X.sum() + 5, np.full(5, 2), X.sum()), 1e-15)
    assert (type(value), type(by_b)) == (np.float64, np.float64)
    assert (aux["product"].tolist(), aux["name"], aux["count"]) == ((2 * X).tolist(), "kept", 5)
    assert grad(f, has_aux=True)(X, 2.0, shift=1)[1]["count"] == 5


def test_a_list_that_grew_comes_back_as_aux():
    def f(x, steps):
        history = []
        for step in range(steps):
            x = x * 0.5
            history.append((step, x.sum()))
        return x.sum(), history

    assert grad(f, has_aux=True)(np.ones(4), 3)[1] == [(0, 2.0), (1, 1.0), (2, 0.5)]


Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Material:
    stiffness: np.ndarray
    density: float
    cells: int


def test_containers():
    def f(p):
        layers = sum((w * X).sum() * b for w, b in p["layers"])
        material = p["material"]
        return layers + p["pair"].left ** 2 + material.stiffness[material.cells] * material.density

    given = {
        "layers": [(X, 2.0), (X, 3.0)],
        "pair": Pair(4.0, None),
        "material": Material(X, 7.0, 1),
    }
    found = grad(f)(given)
    assert_close(found["layers"], [(2 * X, X @ X), (3 * X, X @ X)], 1e-15)
    assert found["pair"] == Pair(8.0, None)
    material = found["material"]
    assert (material.stiffness.tolist(), material.density, material.cells) == (
        [0, 7, 0, 0, 0],
        1.4,
        None,
    )


def test_any_callable():
    class Model:
        weight = 2.0

        def __call__(self, x):
            return cubes(x, self.weight)

        slope = grad(__call__, 1)

    for function in (Model(), Model().__call__, functools.partial(cubes, scale=2.0)):
        assert_close(grad(function)(X), 6 * X**2, 1e-15)
    assert_close(Model().slope(X), 6 * X**2, 1e-15)
    assert_close(grad(numfuse.jit(cubes))(X), 3 * X**2, 1e-15)
    assert_close(numfuse.jit(grad(cubes), strict=True)(X), 3 * X**2, 1e-15)
    assert grad(cubes).__name__ == "cubes"


def test_arrays_come_back_as_they_went_in():
    assert type(grad(cubes)(X)) is np.ndarray
    found = grad(cubes)(numfuse.asarray(X) * 2)
    assert type(found) is numfuse.ndarray
    assert_close(found, 12 * X**2, 1e-15)
    for x in (
        X[::-2],
        np.broadcast_to(X, (6, 5)),
        np.asfortranarray(np.outer(X, X)),
        X[:0],
        X[0, ...],
    ):
        assert_close(grad(cubes)(x), 3 * x**2, 1e-15)


def test_a_new_size_budget_or_closure_compiles_nothing():
    def slope(x, rate, memory):
        return grad(lambda y: np.sin(rate * y).sum(), memory=memory)(x)

    slope(X, 1.0, None)
    before = numfuse.stats()["kernels_compiled"]
    assert_close(slope(np.zeros(100), 3.0, "1GB"), np.full(100, 3), 1e-15)
    assert numfuse.stats()["kernels_compiled"] == before


def test_inside_jit():
    @numfuse.jit(strict=True)
    def descend(x, steps):
        for _ in range(steps):
            value, slope = value_and_grad(cubes, memory="1MB")(x, 0.5)
            x -= 0.1 * slope
        return value, jvp(grad(cubes), (x,), (np.ones(5),))[1]

    x, wanted = X.copy(), X.copy()
    value, curvature = descend(x, 9)
    for _ in range(9):
        last, wanted = cubes(wanted, 0.5), wanted - 0.15 * wanted**2
    assert_close((x, value, curvature), (wanted, last, 6 * wanted), 1e-14)


def mixed(x):
    for _ in range(6):
        x = np.sin(x) * x[::-1] + 0.5
    return x


def test_a_pullback_in_a_compiled_loop_sees_the_inputs_as_they_were():
    @numfuse.jit(strict=True)
    def jacobian(x):
        _, pull_back = vjp(mixed, x)
        x[:] = 0
        rows = np.eye(5)
        for row in rows:
            (row[:],) = pull_back(row)
        return rows

    columns = [jvp(mixed, (X,), (unit,))[1] for unit in np.eye(5)]
    assert_close(jacobian(X.copy()), np.transpose(columns), 1e-14)


def test_a_pullback_outlives_changes_and_runs_no_effect_again(capsys):
    weights, random = X.copy(), np.random.default_rng(1)

    def f(x):
        print("running")
        return {"y": x * x * weights * random.uniform(1, 2, 5)}, "aux"

    x = X.copy()
    value, pull_back, aux = vjp(f, x, has_aux=True)
    wanted = 2 * value["y"] / X
    x[:] = weights[:] = value["y"][:] = 0
    del f
    gc.collect()
    for scale in (1, 3):
        assert_close(pull_back({"y": np.full(5, scale)}), (scale * wanted,), 1e-15)
    assert (capsys.readouterr().out, aux) == ("running\n", "aux")
    with pytest.raises(ValueError, match="shape"):
        pull_back({"y": 1.0})
    with pytest.raises(TypeError, match="container"):
        pull_back(X)


def test_it_serves_an_optimiser():
    def valley(x):
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    found = scipy.optimize.minimize(
        value_and_grad(valley),
        X,
        jac=True,
        hessp=lambda x, p: jvp(grad(valley), (x,), (p,))[1],
        method="trust-ncg",
    )
    assert_close(found.x, np.ones(5), 1e-4)


def test_printing_and_tests_need_no_derivative(capsys):
    def f(x):
        print(f"{x.sum():.2f}", x[0])
        assert np.allclose(x, X), f"{x} is wrong"
        return cubes(x)

    assert_close(grad(f)(X), 3 * X**2, 1e-15)
    assert capsys.readouterr().out == "4.35 0.9\n"


def test_stop_gradient():
    def f(x):
        return (x * np.unique(numfuse.stop_gradient(x)) + numfuse.stop_gradient(x[0]) * x).sum()

    assert_close(grad(f)(X), np.sort(X) + X[0], 1e-15)
    assert f(X) == pytest.approx(X @ np.sort(X) + X[0] * X.sum())


@functools.partial(custom_vjp, nondiff_argnums=(0,))
def limited(limit, x):
    return x


limited.defvjp(lambda limit, x: (x, None), lambda limit, _, g: (np.clip(g, -limit, limit),))


def test_a_custom_rule_that_compiles():
    def f(x):
        for _ in range(10):
            x = 2 * limited(5.0, x)
        return x.sum() + limited(0.25, x[0])

    assert numfuse.jit(grad(f), strict=True)(X).tolist() == [5] * 5
    assert limited(1.0, X) is X
    with pytest.raises(TypeError, match="no rule for jvp"):
        jvp(f, (X,), (X,))


@custom_vjp
def cube_root(x):
    return np.array([scipy.optimize.brentq(lambda r, v=v: r**3 - v, 0, 2, xtol=1e-15) for v in x])


cube_root.defvjp(
    lambda x: (root := cube_root(x), {"root": root}),
    lambda kept, g: (np.vectorize(lambda a, r: a / (3 * r * r))(g, kept["root"]),),
)


def test_a_custom_rule_may_call_any_python():
    def f(x):
        for _ in range(5):
            x = cube_root(x) * x[0]
        return x @ x

    check_gradient(f, X, second_order=False)


def test_a_custom_rule_may_give_any_type():
    @custom_vjp
    def summary(x):
        return functools.reduce(lambda _, one: (one.sum(), np.outer(one, one)), [0, x])

    summary.defvjp(lambda x: (summary(x), x), lambda x, g: (g[0] + (g[1] + g[1].T) @ x,))

    def f(x):
        total, table = summary(x)
        return total * table.sum()

    assert_close(grad(f)(X), np.full(5, 3 * X.sum() ** 2), 1e-14)


def test_the_hessian_goes_through_a_custom_rule():
    @custom_vjp
    def soft(x):
        return np.log1p(np.exp(x))

    soft.defvjp(lambda x: (soft(x), x), lambda x, g: (g / (1 + np.exp(-x)),))
    check_gradient(lambda x: (soft(x * x) ** 2).sum(), X)


def test_constants_that_only_python_can_compute():
    spline = scipy.interpolate.CubicSpline([0, 1, 2, 3], [1, 2, 0, 1])

    def f(x):
        nodes, weights = np.polynomial.legendre.leggauss(5)
        x = x * np.hanning(5) + np.maximum(x, nodes) * spline(0.4)
        x[:2] = spline([0.1, 0.2])
        pairs = np.outer(x, x)[np.nonzero(scipy.linalg.toeplitz([0, 1, 0, 0, 1]))]
        return pairs.sum() + weights @ np.sin(x)

    check_gradient(f, X, second_order=False)


def test_logging_and_error_states(caplog):
    log = logging.getLogger("model")

    def f(x):
        log.warning("first %g", x[0])
        logging.warning(f"second {x[1]}")
        return cubes(x)

    with np.errstate(all="raise"):
        assert_close(grad(f)(X), 3 * X**2, 1e-15)
    assert caplog.messages == ["first 0.9", "second 1.4"]


def doubles_the_first(a, b):
    a *= 2
    return (a * b).sum()


def writes_through_ravel(a):
    a.ravel()[0] = 3
    return (a * a).sum()


def fills_a_table(x, values, table):
    values[:] = x * x
    return (table @ np.ones(5)).sum()


def test_a_write_that_a_copy_would_hide_is_an_error():
    values = np.ones(5)
    table = scipy.sparse.csr_matrix((values, np.arange(5), np.arange(6)))
    inside_jit = numfuse.jit(lambda x: grad(doubles_the_first)(*[x * 1] * 2))
    for call in (
        lambda: grad(doubles_the_first)(X, X),
        lambda: grad(doubles_the_first, 1)(X[1:], X[:-1]),
        lambda: jvp(doubles_the_first, (X, X), (values, values)),
        lambda: inside_jit(X),
        lambda: grad(writes_through_ravel)(np.ones((2, 6))[:, :3]),
        lambda: grad(fills_a_table)(X, values, table),
    ):
        with pytest.raises(DerivativeError, match=r"line \d+.*Pass a copy"):
            call()


def test_arguments_may_share_memory_where_that_changes_nothing():
    columns = np.outer(X, [1, 2])
    assert_close(grad(doubles_the_first, (0, 1))(*columns.T), (4 * X, 2 * X), 1e-15)
    assert_close(grad(lambda a, b: a @ b)(X, X), X, 0)
    assert jvp(writes_through_ravel, (X,), (X,))[1] == pytest.approx(2 * X[1:] @ X[1:])


def goes_through_text(x):
    text = f"{x[0]:.17g}"
    return x[1] * float(text)  # here


def escapes_to_numpy(x):
    return np.linalg.eigvalsh(np.diag(x))[0]  # here


def escapes_to_python(x):
    kept = collections.deque([x[0]])  # here
    return kept.pop() * x[1]


def escapes_as_a_result(x):
    y = x * 2
    return np.unique(y).sum() + x[0]  # here


def is_viewed_as_bits(x):
    return x.sum() + x.view(np.int64)[0]  # here


def has_no_rule(x):
    return np.sign(x + 1j).real.sum()  # here


def changes_what_it_appended(x):
    states = []
    for _ in range(9):
        states.append(x)  # here
        x *= 2
    return np.array(states).sum()


def is_recursive(x, n=3):
    return x.sum() if n == 0 else is_recursive(x * x, n - 1)  # here


def catches_an_exception(x):
    try:  # here
        y = x * 2
    except ValueError:
        y = x
    return y.sum()


@pytest.mark.parametrize(
    "function",
    [
        goes_through_text,
        escapes_to_numpy,
        escapes_to_python,
        escapes_as_a_result,
        is_viewed_as_bits,
        has_no_rule,
        changes_what_it_appended,
        is_recursive,
        catches_an_exception,
    ],
    ids=lambda function: function.__name__,
)
def test_an_error_names_the_line(function):
    lines, first = inspect.getsourcelines(function)
    line = first + next(i for i, text in enumerate(lines) if "# here" in text)
    for call in (lambda: grad(function)(X), lambda: jvp(function, (X,), (X,))):
        with pytest.raises(DerivativeError, match=rf"test_gradient_interface.py, line {line}\)"):
            call()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: grad(cubes)(np.arange(3)), DerivativeError, "type int64"),
        (lambda: grad(cubes)(2), DerivativeError, "type int64"),
        (lambda: grad(cubes)("text"), DerivativeError, "type str"),
        (lambda: grad(np.sin)(X), DerivativeError, "not one real number"),
        (lambda: grad(lambda x: x.sum() * 1j)(X), DerivativeError, "not one real number"),
        (lambda: grad(np.argmax)(X), DerivativeError, "an integer"),
        (lambda: grad(cubes, 1)(X), DerivativeError, "argnums"),
        (lambda: grad(cubes, (0, 0))(X), DerivativeError, "argnums"),
        (lambda: grad(cubes, has_aux=True)(X), DerivativeError, "pair"),
        (lambda: grad(cubes, "x"), TypeError, "argnums"),
        (lambda: grad(None), TypeError, "expected a function"),
        (lambda: grad(cubes, memory="much"), ValueError, "500MB"),
        (lambda: grad(cubes, memory=0), ValueError, "at least one byte"),
        (lambda: jvp(cubes, X, X), DerivativeError, "two tuples"),
        (lambda: jvp(cubes, (X,), (X, X)), TypeError, "container"),
        (lambda: jvp(cubes, (X,), (X[:3],)), ValueError, "shape"),
        (lambda: jvp(cubes, (X,), (1.0,)), ValueError, "shape"),
        (lambda: grad(lambda x: x[9])(X), IndexError, "out of bounds"),
        (lambda: grad(custom_vjp(cubes))(X), DerivativeError, "defvjp"),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()
