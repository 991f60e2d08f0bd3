import math

import numpy
import pytest

import numfuse
from oracle import DTYPES, assert_close, assert_like_numpy, assert_same, counting
from random_programs import make_data

NAMES = ["sum", "prod", "min", "max", "any", "all", "argmin", "argmax", "mean", "var", "std"]


@pytest.mark.parametrize("name", NAMES)
def test_every_dtype(name):
    for dtype in DTYPES:
        values = make_data(1, (6, 7), dtype)
        for axis in (None, 0, 1):
            if name != "prod" or axis is not None:
                assert_like_numpy(
                    lambda np, v=values, a=axis: getattr(np, name)(np.array(v), a), assert_close
                )


@pytest.mark.parametrize("name", ["sum", "max", "argmin"])
@pytest.mark.parametrize(
    "shape", [(5, 6, 7), (300, 3, 2), (3, 70_000), (70_000, 5), (2, 1, 3000, 9)]
)
def test_every_axis_and_layout(name, shape):
    values = make_data(1, shape, "float64")
    for axis in (None, *range(-1, len(shape)), (0, -1), ()):
        for view in (lambda a: a, lambda a: a.T, lambda a: a[::-1, ..., ::2]):
            assert_like_numpy(
                lambda np, view=view, axis=axis: getattr(view(np.array(values)), name)(
                    axis, keepdims=True
                )
            )


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_empty(name, axis):
    assert_like_numpy(lambda np: getattr(np.zeros((0, 3)), name)(axis))


@pytest.mark.parametrize("special", [numpy.nan, numpy.inf, -numpy.inf])
@pytest.mark.parametrize("place", [0, 517, 99_990])
def test_special_values_anywhere(special, place):
    def program(np):
        a = np.zeros(99_991, "float32")
        a[place] = a[-1] = special
        return a.sum(), a.max(), a.min(), a.argmax(), a.argmin()

    assert_like_numpy(program)


def test_the_first_of_equal_extremes_wins():
    assert_like_numpy(lambda np: np.array([-1.0, -0.0, 0.0] * 20).argmax())
    assert_like_numpy(lambda np: np.full((40, 40), -128, "int8").T.argmax())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sums_are_at_least_as_accurate_as_numpys(dtype):
    errors = numpy.zeros(2)
    for seed in range(20):
        values = (numpy.random.default_rng(seed).random(200_003) + 0.1).astype(dtype)
        sums = [float(numfuse.array(values).sum()), float(values.sum())]
        errors += [abs(math.fsum([*values.tolist(), -total])) for total in sums]
    assert errors[0] <= errors[1]


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("name", ["sum", "prod"])
def test_fusion_does_not_change_the_bits(name, axis):
    a = numfuse.array(1 + numpy.random.default_rng(3).normal(size=(403, 301)) / 1000)

    def terms():
        return numfuse.pad(a[1:, 2:-1], 1, "edge") * numfuse.roll(a, 5, 1)[0, 1:]

    stored = terms()
    numfuse.sync()
    assert_same(getattr(terms(), name)(axis), getattr(stored, name)(axis))


def test_threads_tiers_and_flush_points_do_not_change_the_bits(python):
    script = """
        import hashlib
        a = np.random.default_rng(0).normal(size=(700, 900))
        b = np.tanh(a) * np.roll(np.exp(a), 3, 1) + np.sin(a.astype("float32"))
        results = [b, b.sum(), b.sum(0), b.sum(1), b[::2, 1:].var(), b[:5].T.sum(0), a[0] @ b[1]]
        print(hashlib.sha256(b"".join(r.tobytes() for r in results)).hexdigest())
    """
    settings = [
        {"NUM_THREADS": 1},
        {"NUM_THREADS": 5},
        {"EAGER": 1},
        {"OPT_LEVEL": 0},
        {"OPT_LEVEL": 3},
    ]
    assert len({python(script, **variables) for variables in settings}) == 1


@pytest.mark.parametrize("dtype", DTYPES)
def test_matrix_products(dtype):
    shapes = [((5,), (5,)), ((4, 5), (5,)), ((5,), (5, 6)), ((4, 5), (5, 6)), ((4, 0), (0, 6))]
    shapes += [((2, 1, 4, 5), (3, 5, 1)), ((3, 4, 5), (5,)), ((4, 1), (1, 6))]
    for left, right in shapes:
        a, b = make_data(1, left, dtype), make_data(2, right, dtype)
        with counting() as grown:
            result = numfuse.array(a) @ numfuse.array(b)
        assert grown["numpy_fallbacks"] == 0
        assert_same(result + False, a @ b + False)


def test_matrix_products_of_views():
    values = numpy.random.default_rng(4).random((90, 90))

    def program(np):
        a = np.array(values)
        return a @ a.T, np.dot(a.T, a[:, 5:]), a[::2, ::3] @ a[:30], a @ a[0], a.astype("f4") @ a

    assert_like_numpy(program, lambda *pair: assert_close(*pair, ulps=8))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16", "i1", "?"])
@pytest.mark.parametrize("components", [5, 9, 16, 19, 27])
def test_sums_of_components_have_the_bits_of_any_other_rows(dtype, components):
    values = numpy.random.default_rng(0).normal(size=(5000, components)) * 9
    values[0], values[1, 2] = -0.0, 1e4
    many = numfuse.array(values.astype(dtype))
    totals = numpy.array(many.sum(1))
    assert_same(numfuse.array(numpy.array(many)[:100]).sum(1), totals[:100])
    assert_same(numfuse.jit(lambda a: a.sum(1), strict=True)(numpy.array(many)), totals)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_extreme_of_two_zeros_does_not_depend_on_their_places(dtype):
    for place in (0, 17, 2999):
        zeros = numpy.zeros(3000, dtype)
        zeros[place] = -0.0
        for a in (numfuse.array(zeros), -numfuse.array(zeros)):
            assert [numpy.signbit(one) for one in (a.min(), a.max())] == [True, False]
            assert (a * 1).argmax() == (a * 1).argmin() == 0


@pytest.mark.parametrize("name", ["bitwise_and", "bitwise_or", "bitwise_xor"])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_reductions_of_bits(name, axis):
    rng = numpy.random.default_rng(0)
    rare = (rng.random((700, 300)) < 1e-3) << rng.integers(0, 15, (700, 300))
    for dtype in ("bool", "uint16", "int64"):
        a = ~rare.astype(dtype) if name == "bitwise_and" else rare.astype(dtype)
        assert_like_numpy(lambda np, a=a: getattr(np, name).reduce(np.array(a), axis))


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64", "complex128"])
@pytest.mark.parametrize(
    "shapes",
    [
        ((9001, 9), (9, 7)),
        ((5, 19), (19, 9001)),
        ((901, 11, 12), (901, 12, 13)),
        ((3, 1, 5003, 8), (2, 8, 9)),
    ],
)
def test_thin_products_that_are_cut_into_small_ones(dtype, shapes):
    a, b = (numpy.random.default_rng(0).integers(-9, 9, shape).astype(dtype) for shape in shapes)
    for order in "CF":
        found = numfuse.array(a, order=order) @ numfuse.array(b, order=order)
        numpy.testing.assert_array_equal(found, a @ b)


@pytest.mark.parametrize("side", ["left", "right"])
def test_searches_for_keys_in_order_and_nearly_so(side):
    table = numpy.repeat(numpy.arange(700.0), 2)
    keys = numpy.linspace(-5, 710, 9000).round(1)
    keys[::97] = numpy.nan
    assert_like_numpy(lambda np: np.searchsorted(np.array(table), np.array(keys), side))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_search_in_even_and_nearly_even_tables(side, dtype):
    even = numpy.linspace(-3, 5, 257).astype(dtype)
    odd = [-numpy.inf, numpy.inf, numpy.nan, -9, 9, -0.0]
    keys = numpy.r_[even, numpy.random.default_rng(0).uniform(-4, 6, 999), odd].astype(dtype)
    ends = (numpy.r_[-numpy.inf, even, end].astype(dtype) for end in (numpy.inf, numpy.nan))
    for table in (even, even.repeat(2), even**3, even * 0, even[:32], *ends):
        assert_like_numpy(lambda np, t=table: np.searchsorted(np.array(t), np.array(keys), side))


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_search_of_complex_numbers(side):
    parts = numpy.r_[numpy.arange(-11.0, 12), numpy.nan]
    keys = numpy.array([complex(a, b) for a in parts for b in parts])
    table = numpy.sort(keys[::5])
    with counting() as grown:
        assert_like_numpy(lambda np: np.searchsorted(np.array(table), np.array(keys), side))
    assert grown["numpy_fallbacks"] == 0
