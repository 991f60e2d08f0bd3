"""Large arrays that pass through rank 0 a little at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy

from .. import _core
from .._compositions.parts import np

BYTES = 4 << 20


def is_worthwhile(shape: Any, dtype: Any) -> bool:
    """Whether an array would be large, and distributed."""
    if _core.is_staging() or numpy.prod(shape, dtype=float) * dtype.itemsize <= BYTES:
        return False
    sample = np.empty((0,) * len(shape), dtype)
    return type(sample) is _core.ndarray and sample.device == "mpi"


def _ranges(array: Any) -> Iterator[tuple[int, int]]:
    step = BYTES // array.itemsize
    for first in range(0, array.size, step):
        yield first * array.itemsize, min(step, array.size - first)


def fill(array: Any, produce: Callable[[int], Any]) -> None:
    """`produce` gives the next so many elements of a C-contiguous array."""
    for offset, count in _ranges(array):
        _core.upload(array, offset, produce(count).view(numpy.uint8))


def read(array: Any) -> Iterator[Any]:
    for offset, count in _ranges(array):
        chunk = numpy.empty(count * array.itemsize, numpy.uint8)
        _core.download(array, offset, chunk)
        yield chunk
