"""What is done at once, or in NumPy, because that is quicker than a kernel."""

import itertools
import re

import numpy
import pytest

import numfuse
from oracle import (
    DTYPES,
    assert_close,
    assert_like_numpy,
    assert_same,
    compiling_everything,
    counting,
)
from test_elementwise import EXACT, EXTREMES, edge_values

AT_ONCE = """a.copy(); m.T.copy(); a[::-2].copy(); a[j]; a[::-1][j]; a[mask]; a[j[::-3]]
np.concatenate([a, a[::3]]); m.argmax(); m.argmin(1); mask.any(); mask.all(); mask[:0].all()
np.count_nonzero(mask); np.sort(a); np.repeat(a, 2); a[1:] = b[:-1]; a[::2] = 1; a[j] = b; a[j] = 1
a[mask] = b[mask]; m[1:, ::2] = m.copy()[:-1, 1::2]
a + b; a * 2; a > b; abs(a); np.maximum(m, m.T); m - m[0]; m[:, :3] * m[:, :1]; a + j; np.diff(m)
a.astype("f4"); np.arange(9); m[:] = m[0] + 1; m[2] = m[1]; m[None, ::2, None] / m[::2]"""
DECLINED = """a[j + 1]; a[j - 2]; a[j + 1] = 0; a[mask[1:]]; a[j] = b[1:]; a[1:] = a[:-1]; a[j] = a
j[j] = j; a[j[:0]]; a[:0].argmax(); m.argmax(2); a[...] = m; m[:] = m.T
np.add(a[:-1], 1, a[1:]); np.add(m, m[3], m); np.add(m, m.T, m); np.less(a, b, a); a + m"""
AT_ONCE, DECLINED = (re.split("; |\n", text) for text in (AT_ONCE, DECLINED))


def operands(np, dtype):
    rng = numpy.random.default_rng(0)
    a, b = rng.integers(0, 9, (2, 300)).astype(dtype)
    arrays = {"a": a, "b": b, "m": a[:64].reshape(8, 8), "mask": rng.random(300) > 0.5}
    arrays["j"] = numpy.r_[299, -299, rng.integers(-300, 300, 298)]
    return {name: np.array(array) for name, array in arrays.items()} | {"np": np}


def run(text, names):
    exec(text if " = " in text else f"a = {text}", names)
    return names["a"], names["m"], names["j"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_results_are_numpys(dtype):
    for text in (*AT_ONCE, *DECLINED):
        assert_like_numpy(lambda np, text=text: run(text, operands(np, dtype)))


@pytest.mark.cpu
@pytest.mark.parametrize("text", AT_ONCE)
def test_nothing_is_launched(text):
    names = operands(numfuse, "float64")
    with counting() as grown:
        run(text, names)
    assert grown["kernels_launched"] == grown["numpy_fallbacks"] == 0


def assert_same_as_compiled(function, values):
    """Rows of up to 22 elements are few enough even for an outer product."""
    ways = {numpy: compiling_everything()(function), numfuse: function}
    for start in range(2):
        own = numfuse.array(values[start::2] if len(values) > 22 else values)
        assert_like_numpy(lambda np, own=own: ways[np](own))


@pytest.mark.cpu
@pytest.mark.parametrize("name", [*EXACT, *EXTREMES, "power"])
def test_ufuncs_give_a_kernels_bits(name):
    ufunc = getattr(numfuse, name)
    for values in map(edge_values, DTYPES):
        if ufunc.nin == 1:
            assert_same_as_compiled(ufunc, values)
        else:
            assert_same_as_compiled(lambda a: ufunc(a[:, None], a), values)
            assert_same_as_compiled(lambda a: ufunc(a, a[::-1].copy()), values)


@pytest.mark.cpu
def test_conversions_give_a_kernels_bits():
    for one, other in itertools.product(DTYPES, repeat=2):
        assert_same_as_compiled(lambda a, other=other: a.astype(other), edge_values(one))
    for one, number in itertools.product(DTYPES, (True, 3, 0.1, 1e300, 2**53 + 1, 0.1j)):
        assert_same_as_compiled(lambda a, number=number: a + number, edge_values(one))


@pytest.mark.parametrize("bounds", [(9999,), (numpy.int64(9999),), (1, 9999), (0.0, 1.0, 1e-4)])
def test_a_long_range_is_computed_by_a_kernel(bounds):
    numfuse.sync()
    with counting() as grown:
        found = numpy.asarray(numfuse.arange(*bounds))
    assert grown["kernels_launched"] == 1
    assert_same(found, numpy.arange(*bounds))


def test_pending_work_keeps_its_place():
    def program(np):
        a, j = np.array(numpy.arange(9.0)), np.array([0, 2])
        before = a * 2
        a[j] = -1.0
        a += 1
        a[:2] = before[-2:]
        return before, a.copy(), a[j]

    assert_like_numpy(program)


def test_a_write_to_an_index_or_a_mask_is_seen():
    def program(np):
        a, j = np.arange(5000.0), np.arange(5000)
        mask = a > 10
        first = a[j], a[mask]
        j[:2], mask[:2] = np.array([7, -1]), np.array([True, True])
        return first, a[j], a[mask]

    assert_like_numpy(program)


@pytest.mark.parametrize("size", [1, 239, 240, 5000])
def test_masks_of_any_length_and_any_bytes(size):
    for position in (0, size // 2, size - 1):
        for usual, odd in ((0, 2), (7, 0), (0, 0)):
            raw = numpy.full(size, usual, "uint8")
            raw[position] = odd
            mask = numfuse.array(raw).view(bool)
            found = mask.any(), mask.all(), numfuse.count_nonzero(mask)
            assert found == (raw.any(), raw.all(), numpy.count_nonzero(raw))
            assert (mask[::-2].any(), mask[::-2].all()) == (raw[::-2].any(), raw[::-2].all())


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    "subscripts", ["ij,ij->i", "ij,ij", "ij,j->i", "i,ij->j", "ijk,ijk->ik", "ijk,ik->j", "ijk,k"]
)
def test_einsum_of_two_has_the_bits_that_it_has_under_jit(subscripts, order):
    extents = {"i": 6, "j": 70, "k": 9}
    a, b = (
        numpy.random.default_rng(0).random([extents[c] for c in own]).copy(order)
        for own in subscripts.split("->")[0].split(",")
    )
    found = numfuse.einsum(subscripts, numfuse.array(a), numfuse.array(b))
    assert_close(found, numpy.einsum(subscripts, a, b))
    compiled = numfuse.jit(lambda a, b: numpy.einsum(subscripts, a, b), strict=True)
    assert_same(found, compiled(a, b))


def test_a_small_table_of_numpys_is_no_fallback():
    table, out = numpy.eye(3), numpy.zeros((20, 30))
    f = numfuse.ones((3, 20, 30))
    with counting() as grown:
        assert numfuse.tensordot(table, f, 1).sum() == 1800
        assert numfuse.round(f[0], 0, out) is out
    assert (out.sum(), grown["numpy_fallbacks"]) == (600, 0)
