"""Tests for the arguments that compositions handle."""

from typing import Any

import numpy

from .._core import Scalar, ndarray


def has_axes(array: Any, count: int = 1) -> bool:
    """Whether it is a numfuse array with at least so many."""
    return type(array) is ndarray and array.ndim >= count


def are_arrays(values: Any) -> bool:
    return type(values) in (list, tuple) and bool(values) and all(map(has_axes, values))


def is_axis(axis: Any, array: Any) -> bool:
    return type(axis) is int and -array.ndim <= axis < array.ndim


def along(array: Any, axis: int, start: int | None, stop: int | None) -> Any:
    return array[(*[slice(None)] * (axis % array.ndim), slice(start, stop))]


def is_integer(value: Any) -> bool:
    return type(value) is int or (
        isinstance(value, Scalar | numpy.integer) and value.dtype.kind in "iu"
    )


def is_real(value: Any) -> bool:
    """Whether it is a number, and neither a bool nor complex."""
    return type(value) in (int, float) or (
        isinstance(value, Scalar | numpy.number) and value.dtype.kind in "iuf"
    )


def is_operand(value: Any) -> bool:
    return type(value) in (ndarray, Scalar, int, float, complex, bool) or isinstance(
        value, numpy.number | numpy.bool
    )


def type_of(operand: Any) -> Any:
    """As `ufunc.resolve_dtypes` takes it: a dtype, or Python's type for a weak number."""
    if type(operand) is Scalar and operand.weak:
        return type_of(operand.dtype.type(0).item())
    if type(operand) in (int, float, complex):
        return type(operand)
    return numpy.dtype(bool) if type(operand) is bool else operand.dtype
