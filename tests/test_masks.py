"""Updates through masks, which are computed in place where their values allow it."""

import numpy
import pytest

import numfuse
from oracle import assert_same, counting


def one_mask(np, a, b):
    m = a > 0.3
    a[m] = a[m] ** 2 + b[m] * 0.5


def two_equal_masks(np, a, b):
    a[a > 0.3] = 1 / np.sqrt(a[a > 0.3])


def in_place(np, a, b):
    a[b < 0.5] += 2


def through_views(np, a, b):
    m = b[1:] > b[:-1]
    a[1:][m] = a[:-1][m] - b.T[1:][m]


def into_another_type(np, a, b):
    m, c = a > 0.3, b.astype("f4")
    c[m] = np.where(a[m] > b[m], a[m], 3)
    return c


def after_the_source_changed(np, a, b):
    m = a > 0.3
    held = b[m] * 2
    b += 1
    a[m] = held


def after_the_mask_changed(np, a, b):
    m = a > 0.3
    held = b[m]
    m[...] = m[::-1].copy()
    a[m] = held


def after_the_values_changed(np, a, b):
    m = a > 0.3
    held = b[m] + 1
    held[1:] *= 2
    a[m] = held
    other = b[m]
    other[0] = 7
    b[m] = other


def reordered(np, a, b):
    m = a > 0.3
    a[m] = b[m][::-1]
    b[m.T] = a[m]


def masks_that_only_look_equal(np, a, b):
    m = a > 0.3
    held = b[m]
    a[...] = a.T.copy()
    b[a > 0.3] = held


def from_a_temporary(np, a, b):
    m = a > 0.3
    a[m] = (b * 3)[m] - b[m].max()


FUSED = [one_mask, two_equal_masks, in_place, into_another_type]
OTHERS = [through_views, after_the_source_changed, after_the_mask_changed, after_the_values_changed]
OTHERS += [reordered, masks_that_only_look_equal, from_a_temporary]


def outcome(function, np, convert):
    arrays = [convert(x) for x in numpy.random.default_rng(0).random((2, 300, 300))]
    result = function(np, *arrays)
    return [*arrays, *([] if result is None else [result])]


@pytest.mark.parametrize("function", FUSED + OTHERS)
def test_gives_numpys_bits(function):
    expected = outcome(function, numpy, numpy.array)
    assert_same(outcome(function, numfuse, numfuse.array), expected)
    assert_same(outcome(numfuse.jit(function, strict=True), numpy, numpy.array), expected)


@pytest.mark.parametrize("function", FUSED)
def test_is_one_kernel_under_jit(function):
    with counting() as grown:
        outcome(numfuse.jit(function, strict=True), numpy, numpy.array)
    assert grown["kernels_launched"] == 2  # The function counts as one.


def test_a_selection_does_not_keep_its_source_alive(python):
    script = """
        kept = []
        for _ in range(20):
            a = np.arange(1e6)
            kept.append(a[a < 3] + 1)
            np.sync()
        print(np.stats()["peak_bytes"] < 20_000_000)
    """
    assert python(script) == "True"
