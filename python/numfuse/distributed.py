"""Work on each rank's own block of the arrays, under `python -m numfuse --distributed`.

A block is a run of rows, as a NumPy array. Without `--distributed` there is one block.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy

from . import _core
from ._cluster import blocks, calls
from ._compositions.parts import np

__all__ = ["from_blocks", "gather", "map_blocks"]


def _array_with_rows(value: Any) -> Any:
    array = np.asarray(value)
    if type(array) is not _core.ndarray or array.ndim == 0:
        raise ValueError("only arrays of numbers with at least one axis have blocks")
    return array


def _map_one_block(function: Callable[..., Any], arrays: list[Any]) -> Any:
    from mpi4py import MPI

    result = function(
        *map(_core.to_numpy, arrays), blocks.offsets_of(0, arrays[0].ndim), MPI.COMM_SELF
    )
    if isinstance(result, numpy.ndarray) and result.ndim > 0:
        return np.array(result)
    return None if result is None else [result]


def _joined(results: list[Any]) -> Any:
    outlines = [one for one in results if isinstance(one, blocks.Outline)]
    if not outlines:
        return None if all(one is None for one in results) else results
    rows = [0, *itertools.accumulate(one.shape[0] for one in outlines)]
    # An empty block says little about the others.
    kinds = {(one.shape[1:], one.dtype) for one in outlines if one.shape[0] or not rows[-1]}
    rest, dtype = next(iter(kinds))
    if (
        len(outlines) < len(results)
        or len(kinds) > 1
        or type(np.empty(0, dtype)) is not _core.ndarray
    ):
        kept = calls.on_every_rank(blocks.take_kept)
        return [one if array is None else array for one, array in zip(results, kept, strict=True)]
    outline = blocks.Outline((rows[-1], *rest), dtype)
    whole = np.empty(outline.shape, dtype)
    loan = calls.Loan(whole, True, [row * outline.row_bytes for row in rows])
    calls.on_every_rank(functools.partial(blocks.deliver, outline, rows), [loan])
    return whole


def map_blocks(function: Callable[..., Any], *arrays: Any) -> Any:
    """Call `function(*blocks, offsets, comm)` on every rank.

    The arrays must be equally long. The function may write to its blocks. `offsets` is the index of
    the first block's first element, and `comm` is an mpi4py communicator of all the ranks.

    Arrays that the ranks return are joined along their first axis, if they fit together. Otherwise
    the result is a list of what each returned, or None if that is None for all.
    """
    given = [_array_with_rows(array) for array in arrays]
    if len({len(array) for array in given}) != 1:
        raise ValueError("map_blocks needs one or more arrays whose first axes are equally long")
    if calls.ranks is None:
        return _map_one_block(function, given)

    rows = calls.even_starts(len(given[0]))
    places = [_core.outline_in_numpy(array) for array in given]
    outlines, loans = [], []
    for number, array in enumerate(given):
        overlaps = any(numpy.may_share_memory(places[number], other) for other in places[:number])
        outline = blocks.Outline(array.shape, array.dtype, array.flags.writeable and not overlaps)
        if overlaps or not (array.flags.c_contiguous and calls.is_distributed(array)):
            array = array.to_device("mpi").copy()
        outlines.append(outline)
        loans.append(
            calls.Loan(array, outline.is_writable, [row * outline.row_bytes for row in rows])
        )
    del places
    results = calls.on_every_rank(functools.partial(blocks.apply, function, outlines, rows), loans)
    for array, loan in zip(given, loans, strict=True):
        if loan.writes and loan.array is not array:
            array[...] = loan.array.to_device(array.device)
    return _joined(results)


def _fill(function: Callable[..., Any], block: Any, offsets: Any, comm: Any) -> None:
    values = numpy.asarray(function(block.shape, offsets, comm))
    if values.shape != block.shape:
        raise ValueError(
            f"the block at {offsets} must have shape {block.shape}, not {values.shape}"
        )
    numpy.copyto(block, values)


def from_blocks(function: Callable[..., Any], shape: Any, dtype: Any = float) -> Any:
    """Return an array whose blocks the ranks get from `function(block_shape, offsets, comm)`."""
    array = np.empty(shape, dtype)
    map_blocks(functools.partial(_fill, function), array)
    return array


def gather(array: Any) -> Any:
    """Return a copy of the whole array as a NumPy array, on rank 0."""
    copy = np.array(array)
    return _core.to_numpy(copy) if type(copy) is _core.ndarray else copy
