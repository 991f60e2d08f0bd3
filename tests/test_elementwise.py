"""Every compiled ufunc on every dtype, at the values where compilers go wrong."""

import itertools

import numpy
import pytest

import numfuse
from oracle import DTYPES, FLOATS, assert_close, assert_like_numpy, assert_same, counting

pytestmark = pytest.mark.usefixtures("compiled")
EXACT = """add subtract multiply divide floor_divide remainder fmod negative positive absolute fabs
sign square reciprocal conjugate copysign heaviside floor ceil trunc rint equal not_equal less
less_equal greater greater_equal isnan isinf isfinite signbit logical_and logical_or logical_xor
logical_not bitwise_and bitwise_or bitwise_xor invert left_shift right_shift sqrt gcd lcm
logaddexp logaddexp2""".split()
EXTREMES = ["maximum", "minimum", "fmax", "fmin"]
ROUNDED = """power cbrt hypot exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan
arctan2 sinh cosh tanh arcsinh arccosh arctanh radians deg2rad degrees rad2deg""".split()


def edge_values(dtype):
    dtype = numpy.dtype(dtype)
    if dtype.kind == "b":
        return numpy.array([False, True])
    if dtype.kind in "iu":
        info = numpy.iinfo(dtype)
        near = [0, 1, 2, 3, 7, info.bits - 1, info.bits, 100, -1, -2, -7, 2**49 + 1, 2**53 + 1]
        ends = [info.min, info.min + 1, info.max - 1, info.max]
        return numpy.array([v for v in near + ends if info.min <= v <= info.max], dtype)
    if dtype.kind == "c":
        parts = [0.0, 1.0, -2.5, 0.3, numpy.inf, numpy.nan]
        return numpy.array([complex(a, b) for a in parts for b in parts], dtype)
    info = numpy.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, info.eps, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7, 88.9]
    sizes = numpy.array([*sizes, 709.9, 60000, info.max, numpy.inf, numpy.nan], dtype)
    return numpy.concatenate([sizes, -sizes])


def apply(np, name, values):
    ufunc = getattr(np, name)
    array = np.array(values)
    return ufunc(array) if ufunc.nin == 1 else ufunc(array[:, None], array)


@pytest.mark.parametrize("name", EXACT + EXTREMES + ROUNDED)
def test_ufunc_at_edge_values(name):
    for dtype in DTYPES:
        values = edge_values(dtype)
        if name in EXTREMES and values.dtype.kind == "f":  # NumPy leaves ties of zeros open.
            values = values[(values != 0) | ~numpy.signbit(values)]
        is_exact = name not in ROUNDED and values.dtype.kind != "c"
        compare = assert_same if is_exact else lambda *pair: assert_close(*pair, ulps=4)
        assert_like_numpy(lambda np, values=values: apply(np, name, values), compare)


@pytest.mark.parametrize("name", EXACT + EXTREMES + ROUNDED)
def test_ufunc_is_compiled(name):
    values = numpy.arange(1, 5, dtype="f8" if "d->" in str(getattr(numpy, name).types) else "i8")
    with counting() as grown:
        result = apply(numfuse, name, values)
    assert (grown["numpy_fallbacks"], grown["kernels_launched"], result.size > 0) == (0, 1, True)


@pytest.mark.parametrize("dtype", FLOATS[1:])
@pytest.mark.parametrize("name", ROUNDED)
def test_function_is_within_four_ulp(name, dtype):
    rng = numpy.random.default_rng(1)
    decades = numpy.finfo(dtype).maxexp * 0.3
    samples = [rng.uniform(-size, size, 20_000) for size in (1, 6, 800)]
    samples += [10 ** rng.uniform(-decades, decades, 20_000), numpy.arange(5000) * numpy.pi / 2]
    samples += [1 + rng.normal(size=20_000) * 10 ** rng.uniform(-12, -1, 20_000)]
    x = numpy.concatenate(samples).astype(dtype)
    operands = [x, rng.permutation(x)][: getattr(numpy, name).nin]
    assert_like_numpy(
        lambda np: getattr(np, name)(*map(np.array, operands)),
        lambda *pair: assert_close(*pair, ulps=4),
    )


def test_exact_powers_and_logarithms_are_exact():
    exponents = numpy.arange(23.0)
    powers = numpy.array([float(10**k) for k in range(23)])
    assert_same(numfuse.log10(powers), exponents)
    assert_same(10.0 ** numfuse.array(exponents), powers)
    assert_same(numfuse.log2(2.0 ** numfuse.array(exponents)), exponents)
    assert_same(numfuse.cbrt(numfuse.array(exponents) ** 3), exponents)


@pytest.mark.parametrize(
    "exponent",
    [-1, 0, 0.5, 1, 2, 2.0, 3, 6, 7, numpy.float64(2), -4, -3, -2, -2.5, -1.5, -0.5, 1.5, 2.5, 3.5],
)
def test_power_with_a_scalar_exponent(exponent):
    for dtype in DTYPES:
        values = edge_values(dtype)
        values = values[numpy.isfinite(values)] if values.dtype.kind == "c" else values
        assert_like_numpy(
            lambda np, values=values: np.array(values) ** exponent,
            lambda *pair: assert_close(*pair, ulps=4),
        )


@pytest.mark.parametrize("exponent", [-4, -3, -2.5, -2, -1.5, -0.5, 1.5, 2.5, 3.5])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_powers_by_roots_and_quotients_are_accurate_over_the_whole_range(exponent, dtype):
    info, rng = numpy.finfo(dtype), numpy.random.default_rng(0)
    values = (2.0 ** rng.uniform(info.minexp - info.nmant, info.maxexp - 1, 200_000)).astype(dtype)
    with numpy.errstate(all="ignore"):
        expected = (values.astype(numpy.longdouble) ** exponent).astype(dtype)
    assert_close(numfuse.array(values) ** exponent, expected, ulps=4)


SCALARS = [
    True,
    3,
    -3,
    300,
    2**63,
    2**70,
    0.1,
    1j,
    numpy.int8(3),
    numpy.uint64(3),
    numpy.float32(3),
]


@pytest.mark.parametrize(
    "name", ["add", "divide", "less", "floor_divide", "arctan2", "logical_and"]
)
def test_result_types(name):
    def description(np, operands):
        result = getattr(np, name)(*[np.ones(2, x) if isinstance(x, str) else x for x in operands])
        return str(result.dtype), result.shape

    for first, second in itertools.product(DTYPES, [*DTYPES, *SCALARS]):
        for operands in ((first, second), (second, first)):
            assert_like_numpy(lambda np, operands=operands: description(np, operands))


def test_result_types_of_three_operands():
    for types in itertools.product(DTYPES, repeat=3):
        arrays = [numfuse.empty(2, dtype) for dtype in types]
        assert numfuse.concatenate(arrays).dtype == numpy.result_type(*types), types


@pytest.mark.parametrize("scalar", SCALARS, ids=repr)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "complex64"])
def test_scalar_operands(dtype, scalar):
    def assigned(np):
        a = np.zeros(3, dtype)
        a[0], a[1:] = scalar, scalar
        return a

    for program in (
        lambda np: np.arange(3).astype(dtype) * scalar,
        lambda np: scalar == np.arange(3).astype(dtype),
        lambda np: np.where(np.arange(3) > 0, np.ones(3, dtype), scalar),
        lambda np: np.clip(np.arange(3).astype(dtype), 1, scalar),
        lambda np: np.full(3, scalar, dtype),
        assigned,
    ):
        assert_like_numpy(program)


@pytest.mark.parametrize("source", DTYPES)
def test_casts(source):
    for target in map(numpy.dtype, DTYPES):
        values = edge_values(source)
        if values.dtype.kind in "fc" and target.kind in "iu":  # Out of range is undefined.
            values = values[
                (values.real > (-100 if target.kind == "i" else -1)) & (abs(values) < 100)
            ]
        assert_like_numpy(lambda np, v=values, t=target: np.array(v).astype(t))


def test_float64_rounds_to_float16_once():
    halfway = 1 + 2.0**-11
    values = numpy.array([halfway, halfway + 2.0**-40, halfway - 2.0**-40, 2.0**-25 + 2.0**-60])
    assert_like_numpy(lambda np: np.array(values).astype("float16"))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_integer_division_of_random_values(dtype):
    rng = numpy.random.default_rng(2)
    info = numpy.iinfo(dtype)
    a, b = rng.integers(info.min, info.max, (2, 50_000), dtype)
    a, b = a >> numpy.sort(rng.integers(0, info.bits, a.size, dtype)), b >> (b % info.bits)
    assert_like_numpy(lambda np: (np.array(a) // b, np.array(a) % b, np.array(a // 7 * 7) // 7))


def test_no_contraction_or_reassociation():
    def program(np):
        a = np.full(100_000, 1 + 2.0**-27)
        return a * a - (1 + 2.0**-26), (a + 2.0**60) - 2.0**60, a / 10

    assert_like_numpy(program)


def test_out_returns_its_argument_and_converts():
    def program(np):
        a = np.arange(6.0)
        narrow, theirs = np.zeros((2, 6), "float32"), numpy.zeros(6)
        assert np.add(a, 0.1, out=narrow) is narrow
        assert np.multiply(a, a, theirs) is theirs
        assert np.clip(a, 1, 4, out=a) is a
        return narrow, theirs, a

    assert_like_numpy(program)


@pytest.mark.parametrize("state", [{"divide": "raise"}, {"all": "raise"}])
def test_errstate_raise_is_honoured(state):
    a = numfuse.zeros(4)
    with numfuse.errstate(**state), pytest.raises(FloatingPointError):
        _ = 1 / a
    assert_same(1 / a, numpy.full(4, numpy.inf))


@pytest.mark.parametrize("dtype", DTYPES)
def test_no_numeric_ufunc_falls_back(dtype):
    values = edge_values(dtype)
    values = values[values >= 0] if values.dtype.kind == "i" else values
    ufuncs = {u for u in vars(numpy).values() if isinstance(u, numpy.ufunc) and not u.signature}
    for ufunc in sorted(ufuncs, key=str):
        with numpy.errstate(all="ignore"), counting() as grown:
            try:
                expected = apply(numpy, ufunc.__name__, values)
            except TypeError:
                continue
            assert_close(apply(numfuse, ufunc.__name__, values), expected, ulps=4)
        assert grown["numpy_fallbacks"] == 0, ufunc


@pytest.mark.parametrize("name", EXACT + EXTREMES)
def test_methods_of_a_ufunc(name):
    def program(np, method, dtype):
        ufunc = getattr(np, name)
        a = np.array(numpy.random.default_rng(0).integers(1, 4, (5, 19)).astype(dtype))
        if method == "at":
            return ufunc.at(a, ([0, 3, 0], [2, 2, 2]), *[a[1, :3]] * (ufunc.nin - 1)), a
        return [getattr(ufunc, method)(a, axis) for axis in (0, 1)]

    for method, dtype in itertools.product(("reduce", "accumulate", "at"), "?Bif"):
        assert_like_numpy(lambda np, m=method, d=dtype: program(np, m, d), assert_close)


def test_conversions_between_64_bit_integers_and_floats_at_every_magnitude():
    rng = numpy.random.default_rng(0)
    integers = rng.integers(-(2**63), 2**63, 20_000) >> rng.integers(0, 64, 20_000)
    floats = integers / rng.choice([1, 1.5, 3], 20_000)
    assert_same(numfuse.array(integers).astype(float), integers.astype(float))
    for dtype in ("float32", "float64"):
        values = floats[abs(floats) < 2.0**62].astype(dtype)
        assert_same(numfuse.array(values).astype("int64"), values.astype("int64"))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "uint64", "float32", "float64"])
@pytest.mark.parametrize("period", [1, 7, 100, -7])
def test_remainders_within_one_period_of_the_range(dtype, period):
    near = numpy.linspace(-abs(period), 2 * abs(period), 3001)
    tiny = [-0.0, 0.0, -1e-30, 1e-30] * 16
    a = numpy.r_[tiny, near].astype("int64" if "int" in dtype else dtype).astype(dtype)
    divisor = numpy.array(period).astype(dtype)
    found, wanted = numfuse.array(a) % divisor, a % divisor
    assert numpy.asarray(found).tobytes() == wanted.tobytes()


@pytest.mark.parametrize("dtype", ["bool", "int16", "float16", "float32", "complex128"])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_components_that_are_stored_together(dtype, count):
    parts = numpy.random.default_rng(0).integers(0, 3, (count, 5001)).astype(dtype)

    def program(np):
        gapped = np.array(numpy.ones((5001, count + 1), dtype))
        gapped[:, 1:] = stacked = np.stack(list(np.array(parts)), 1)
        return stacked, gapped

    assert_like_numpy(program)
