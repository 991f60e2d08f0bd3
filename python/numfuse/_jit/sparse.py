"""Recognises SciPy's sparse matrices and their factors, without importing SciPy."""

from types import BuiltinMethodType
from typing import Any, NamedTuple

import numpy


class Sparse(NamedTuple):
    dtype: numpy.dtype[Any]
    kind: str  # "array"; "matrix", for which `*` is the product; or "factors".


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
