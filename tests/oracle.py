"""Comparing numfuse with NumPy."""

import contextlib
import copy
import sys
import warnings

import numpy
import pytest

import numfuse

INTEGERS = tuple(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u"))
FLOATS = ("float16", "float32", "float64")
DTYPES = ("bool", *INTEGERS, *FLOATS, "complex64", "complex128")
# The order of a sum, and of `add.at`, then depends on where the terms lie.
IS_DISTRIBUTED = "--distributed" in sys.orig_argv
_ERRORS = (ArithmeticError, AssertionError, LookupError, NameError, TypeError, ValueError)


def layout_of(array):
    """Strides that matter: NumPy's are arbitrary along axes of one element, or of none."""
    pairs = zip(array.shape, array.strides, strict=True)
    return [stride for extent, stride in pairs if extent > 1 and array.size]


def _assert_alike(actual, expected):
    assert isinstance(actual, numpy.ndarray) == isinstance(expected, numpy.ndarray)
    if not isinstance(expected, numpy.ndarray):
        assert type(actual) is type(expected)
    actual, expected = numpy.asarray(actual), numpy.asarray(expected)
    assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
    assert actual.shape == expected.shape, (actual.shape, expected.shape)
    return actual, expected


def assert_same(actual, expected):
    """Type, dtype, shape, strides and bits, except those of a NaN."""
    if isinstance(expected, tuple | list):
        assert type(actual) is type(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
        return
    actual, expected = _assert_alike(actual, expected)
    assert layout_of(actual) == layout_of(expected), (actual.strides, expected.strides)
    numpy.testing.assert_array_equal(actual, expected)
    if expected.dtype.kind == "f":
        numbers = ~numpy.isnan(expected)
        assert (numpy.signbit(actual) == numpy.signbit(expected))[numbers].all(), "sign of zero"


def assert_close(actual, expected, ulps=None):
    """Within `ulps` if given, and otherwise as close as two orders of summation are."""
    if isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair, ulps)
        return
    actual, expected = _assert_alike(actual, expected)
    if expected.dtype.kind not in "fc":
        numpy.testing.assert_array_equal(actual, expected)
        return
    finite = numpy.isfinite(expected) & numpy.isfinite(actual)
    numpy.testing.assert_array_equal(actual[~finite], expected[~finite])
    actual, expected = actual[finite], expected[finite]
    if ulps is None:
        ulps = {2: 8, 4: 64, 8: 4096}[expected.real.itemsize]
    with numpy.errstate(all="ignore"):
        size = numpy.maximum(abs(expected.real), abs(expected.imag))
        error = abs(actual - expected) / numpy.spacing(size)
    assert error.max(initial=0) <= ulps, (error.max(), expected[error.argmax()])


def assert_like_numpy(program, compare=assert_same):
    """`program(np)` gives NumPy's result, or raises NumPy's exception."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            expected = program(numpy)
        except Exception as error:
            with pytest.raises(type(error)):
                program(numfuse)
        else:
            compare(program(numfuse), expected)


@contextlib.contextmanager
def counting():
    """Gives a dict that afterwards holds how much each of `stats()` grew."""
    numfuse.sync()
    before = numfuse.stats()
    grown = {}
    yield grown
    numfuse.sync()
    grown.update({name: total - before[name] for name, total in numfuse.stats().items()})


@contextlib.contextmanager
def compiling_everything():
    """Even the work on small arrays goes to kernels."""
    numfuse._core.work_at_once(False)
    try:
        yield
    finally:
        numfuse._core.work_at_once(True)


def _copy_with_layout(value):
    if type(value) is not numpy.ndarray:
        return copy.deepcopy(value)
    low, high = numpy.lib.array_utils.byte_bounds(value)
    offset = value.ctypes.data - low
    twin = numpy.ndarray(value.shape, value.dtype, bytearray(high - low), offset, value.strides)
    twin[...] = value
    return twin


def assert_like_python(compiled, arguments, compare=assert_same):
    """A function under `jit` has the same result or exception, and effects, as without."""
    outcomes = []
    for function in (compiled, compiled.__wrapped__):
        given = [_copy_with_layout(argument) for argument in arguments]
        try:
            with numpy.errstate(all="ignore"):
                result = function(*given)
        except _ERRORS as error:
            result = type(error).__name__
        outcomes.append((result, [value for value in given if type(value) is numpy.ndarray]))
    try:
        compare(*outcomes)
    except AssertionError as error:
        raise AssertionError(f"{arguments}: {outcomes[0][0]} != {outcomes[1][0]}") from error
