"""Tests for the arguments that compositions handle."""

from typing import Any

from .._core import ndarray


def has_axes(array: Any, count: int = 1) -> bool:
    """Whether it is a numfuse array with at least so many."""
    return type(array) is ndarray and array.ndim >= count


def are_arrays(values: Any) -> bool:
    return type(values) in (list, tuple) and bool(values) and all(map(has_axes, values))


def is_axis(axis: Any, array: Any) -> bool:
    return type(axis) is int and -array.ndim <= axis < array.ndim


def along(array: Any, axis: int, start: int | None, stop: int | None) -> Any:
    return array[(*[slice(None)] * (axis % array.ndim), slice(start, stop))]
