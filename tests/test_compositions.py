"""Functions made of other compiled operations: NumPy's results, lazily and under `jit`."""

import numpy
import pytest

import numfuse
from oracle import assert_close, assert_like_numpy, assert_like_python, assert_same, counting

EXACT = [
    lambda np, m, v: np.diff(m),
    lambda np, m, v: np.diff(m, 2, axis=0),
    lambda np, m, v: np.outer(m, v),
    lambda np, m, v: np.subtract.outer(m, v),
    lambda np, m, v: np.maximum.reduce(m),
    lambda np, m, v: np.logical_or.reduce(m, 1, keepdims=True),
    lambda np, m, v: np.ptp(m, 0),
    lambda np, m, v: (np.count_nonzero(m), np.count_nonzero(m, axis=1)),
    lambda np, m, v: (np.triu(m, 1), np.tril(m), np.tril(m, -2)),
    lambda np, m, v: np.meshgrid(v, m[:, 0]),
    lambda np, m, v: np.meshgrid(v, v[1:], v[2:], indexing="ij", sparse=True),
    lambda np, m, v: (np.flipud(m), np.fliplr(m), np.atleast_1d(v), np.atleast_2d(v)),
    lambda np, m, v: np.column_stack((v, m.T)),
    lambda np, m, v: (np.append(m, v), np.append(m, m, 1)),
    lambda np, m, v: (np.repeat(v, 3), m.repeat(2, axis=0), np.repeat(m, 2, -1)),
    lambda np, m, v: (np.tile(v, 2), np.tile(v, (2, 1)), np.tile(m, (2, 3))),
    lambda np, m, v: (np.copyto(m, v), m),
]
EXACT_ON_FLOATS = [
    lambda np, m, v: np.gradient(m),
    lambda np, m, v: (np.gradient(v, 0.3), np.gradient(m, 2, axis=-1), *np.gradient(m, 0.1, 0.7)),
    lambda np, m, v: (np.round(m), m.round()),
]
CLOSE_ON_FLOATS = [
    lambda np, m, v: (np.add.reduce(m), np.multiply.reduce(m, None)),
    lambda np, m, v: (np.linalg.norm(v, 2), np.linalg.norm(m, 2, 1)),
    lambda np, m, v: np.nansum(np.where(m > 1, np.nan, m), 0),
    lambda np, m, v: np.nanprod(np.where(m > 1, np.nan, m)),
]
CASES = [
    *((program, dtype, assert_same) for program in EXACT for dtype in "dh"),
    *((program, dtype, assert_same) for program in EXACT_ON_FLOATS for dtype in "fd"),
    *((program, "d", assert_close) for program in CLOSE_ON_FLOATS),
]


def inputs(dtype, rows=6, columns=7, order="C"):
    values = numpy.random.default_rng(rows).normal(size=(rows + 1, columns)) * 3
    return values[1:].astype(dtype, order), values[0].astype(dtype)


@pytest.mark.parametrize(("program", "dtype", "compare"), CASES)
def test_lazily_without_a_fallback(program, dtype, compare):
    for order in "CF":
        given = inputs(dtype, order=order)
        with counting() as grown:
            assert_like_numpy(lambda np, given=given: program(np, *map(np.array, given)), compare)
        assert grown["numpy_fallbacks"] == 0


@pytest.mark.parametrize(("program", "dtype", "compare"), CASES)
def test_small_and_empty_arrays(program, dtype, compare):
    for shape in ((1, 1), (2, 2), (0, 3), (3, 0)):
        given = inputs(dtype, *shape)
        assert_like_numpy(lambda np, given=given: program(np, *map(np.array, given)), compare)


@pytest.mark.parametrize(("program", "dtype", "compare"), [c for c in CASES if c[1] == "d"])
def test_under_jit(program, dtype, compare):
    compiled = numfuse.jit(lambda m, v: program(numpy, m, v), strict=True)
    for shape in ((6, 7), (9, 5)):
        assert_like_python(compiled, inputs(dtype, *shape), compare)


@pytest.mark.parametrize(
    "program",
    [
        lambda np, m, v: np.diff(m, prepend=0),
        lambda np, m, v: np.diff(m > 0),
        lambda np, m, v: np.diff(m, axis=2),
        lambda np, m, v: np.diff(m, nonsense=1),
        lambda np, m, v: np.gradient(v, v),
        lambda np, m, v: np.gradient(m, 1, 2, 3),
        lambda np, m, v: np.gradient(m, edge_order=2),
        lambda np, m, v: np.repeat(v, 0),
        lambda np, m, v: np.repeat(m, 2, 2),
        lambda np, m, v: np.tile(m.T, 1),
        lambda np, m, v: np.round(m, 1),
        lambda np, m, v: np.triu(v),
        lambda np, m, v: np.copyto(v, m),
        lambda np, m, v: np.append(m, v, 0),
        lambda np, m, v: np.subtract.reduce(m),
        lambda np, m, v: np.linalg.norm(m, 2),
        lambda np, m, v: np.linalg.norm(v[0, ...], axis=0),
        lambda np, m, v: np.meshgrid(v, v, indexing="yx"),
    ],
)
def test_other_arguments_are_left_to_numpy(program):
    assert_like_numpy(lambda np: program(np, *map(np.array, inputs("d"))))


def test_a_step_known_only_at_run_time():
    compiled = numfuse.jit(lambda m, step: numpy.gradient(m, step, axis=0), strict=True)
    for step in (0.1, 0.7, 3):
        assert_like_python(compiled, (inputs("d")[0], step))


def test_an_axis_known_only_at_run_time():
    compiled = numfuse.jit(lambda m, k: (numpy.flip(m, k), numpy.diff(m, axis=k), numpy.triu(m, k)))
    for axis in (0, 1, 2):
        assert_like_python(compiled, (inputs("d")[0], axis))


def test_setting_parts_of_a_complex_array():
    def program(np):
        z = np.zeros(5, complex)
        z.real = np.arange(5.0)
        z.imag = 2.0
        z.imag += z.real
        return z

    with counting() as grown:
        assert_like_numpy(program)
    assert grown["numpy_fallbacks"] == 0
