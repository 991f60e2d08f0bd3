"""The types of SciPy's sparse matrices, factors, products and solves, without importing SciPy."""

import operator
from types import BuiltinMethodType
from typing import Any

import numpy

from .values import (
    NewArray,
    Opaque,
    Record,
    Sparse,
    Value,
    class_of,
    is_array,
    is_tuple,
    number_type,
)

_FACTORISERS = ("splu", "factorized")
_FORMATS = ("csr", "csc", "coo", "dia", "bsr", "lil")
_MAKERS = ("diags", "spdiags", "eye", "identity", "kron", "kronsum", *_FORMATS, *_FACTORISERS)


def describe(thing: Any) -> tuple[Any, str] | None:
    """The fields of `Sparse`, for a matrix, for what `splu` gives, or for that one's `solve`."""
    if isinstance(thing, BuiltinMethodType) and thing.__name__ == "solve":
        thing = thing.__self__
    cls = type(thing)
    if cls.__name__ == "SuperLU":
        return thing.solve(numpy.empty((thing.shape[0], 0), numpy.float32)).dtype, "factors"
    if cls.__module__.startswith("scipy.sparse._") and hasattr(cls, "tocsr") and thing.ndim == 2:
        if cls.__name__ == "coo_array" and 1 in thing.shape:
            return None  # Its product with a vector may be a number.
        return thing.dtype, cls.__name__.rpartition("_")[2]
    return None


def of_product(function: Any, a: Value, b: Value) -> NewArray | None:
    other, dense = (b, a) if is_array(a) else (a, b)
    if not (type(other) is Opaque and other.matrix and is_array(dense) and 0 < dense.ndim < 3):
        return None
    kinds = {operator.matmul: ("array", "matrix"), operator.mul: ("matrix",)}.get(function, ())
    dtype = numpy.promote_types(other.matrix.dtype, dense.dtype)
    if other.matrix.kind not in kinds or dtype.char not in "fdFD" or dense.dtype.char not in "fdFD":
        return None
    return NewArray(dtype, tuple(range(dense.ndim))[:: 1 if dense is b else -1])


def _widest_in(value: Value) -> Any:
    """The dtype that SciPy would give a matrix made of it, except that integers count as floats."""
    if is_tuple(value) or (type(value) is Record and value.cls is list and value.place is None):
        items = value if is_tuple(value) else [cell.value for cell in value.cells.values()]
        found = [_widest_in(item) for item in items]
        return None if any(one is None for one in found) else numpy.result_type(float, *found)
    if type(value) is Opaque and value.matrix:
        dtype = value.matrix.dtype
    elif is_array(value) or number_type(value):
        dtype = value.dtype if is_array(value) else numpy.dtype(class_of(value))
    else:
        return numpy.dtype(float) if value is None or type(value) is str else None
    return numpy.promote_types(dtype, float) if dtype.char in "ildD" else None


def _has_two_axes(args: Any) -> bool:
    return bool(args) and (is_tuple(args[0]) or (is_array(args[0]) and args[0].ndim == 2))


def of_matrix(function: Any, args: Any, kwargs: dict[str, Value]) -> Sparse | None:
    """What one of SciPy's constructors or operators makes."""
    name, module = getattr(function, "__name__", ""), str(getattr(function, "__module__", ""))
    count = sum(type(a) is Opaque and a.matrix is not None for a in args)
    if module.startswith("scipy.sparse."):
        # A dtype can be a string too, and comes among the later parameters.
        is_made = name.removesuffix("_array").removesuffix("_matrix") in _MAKERS
        # These give a number for their product with a vector, if they have one axis or one row.
        is_made &= name != "coo_array" and not (
            name.removesuffix("_array") in _FORMATS and not (count or _has_two_axes(args))
        )
        is_made &= "dtype" not in kwargs and all(type(a) is not str or a in _FORMATS for a in args)
    elif function in (operator.add, operator.sub, operator.matmul):
        is_made = count == 2
    else:
        is_scaled = function in (operator.mul, operator.truediv) and count == 1
        is_made = is_scaled and bool(number_type(args[1]) or number_type(args[0]))
    dtype = _widest_in((*args, *kwargs.values())) if is_made else None
    return None if dtype is None else Sparse(dtype, "factors" if name in _FACTORISERS else "array")


def of_solve(left: Value, right: Value, most_axes: int) -> NewArray | None:
    matrix = left if is_array(left) else left.matrix if type(left) is Opaque else None
    if is_array(left) and left.ndim != 2:
        return None
    if matrix is None or not (is_array(right) and 0 < right.ndim <= most_axes):
        return None
    dtype = numpy.promote_types(matrix.dtype, right.dtype)
    return NewArray(dtype, tuple(range(right.ndim))[::-1]) if dtype.char in "dD" else None
