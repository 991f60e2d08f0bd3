"""What each rank does for `numfuse.distributed`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy

from . import calls

_kept: list[Any] = []


@dataclass(frozen=True)
class Outline:
    shape: tuple[int, ...]
    dtype: numpy.dtype[Any]
    is_writable: bool = True

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    def block_in(self, memory: Any, rows: list[int]) -> Any:
        count = rows[calls.ranks.rank + 1] - rows[calls.ranks.rank]
        block = memory.view(self.dtype).reshape(count, *self.shape[1:])
        block.flags.writeable = self.is_writable
        return block


def offsets_of(first_row: int, axes: int) -> tuple[int, ...]:
    return (first_row,) + (0,) * (axes - 1)


def apply(
    function: Callable[..., Any], outlines: list[Outline], rows: list[int], *memory: Any
) -> Any:
    """An array stays here until `deliver`, and only its outline goes to rank 0."""
    blocks = [outline.block_in(own, rows) for outline, own in zip(outlines, memory, strict=True)]
    _kept.clear()
    result = function(*blocks, offsets_of(rows[calls.ranks.rank], blocks[0].ndim), calls.ranks)
    if not (isinstance(result, numpy.ndarray) and result.ndim > 0):
        return result
    _kept.append(numpy.asarray(result))
    return Outline(result.shape, result.dtype)


def deliver(outline: Outline, rows: list[int], memory: Any) -> None:
    outline.block_in(memory, rows)[...] = _kept.pop()


def take_kept() -> Any:
    return _kept.pop() if _kept else None
