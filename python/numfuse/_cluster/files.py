"""`save` and `load`, with each rank at its own part of the file.

Where the ranks do not all see one file, it goes through rank 0 in chunks.
"""

import functools
import os
import secrets
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy
from numpy.lib import format as npy

from .. import _core
from .._compositions.parts import np
from .._functions import composes
from .._libraries import load_if_exported
from . import calls, chunks

_TOKEN_BYTES = 16


def _flat_loan(array: Any, writes: bool) -> calls.Loan:
    return calls.Loan(array, writes, calls.even_starts(array.size, array.itemsize))


def _fingerprint(path: str, start: int) -> Any:
    """Differs between two files of one name."""
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            return (
                status.st_size,
                status.st_mtime_ns,
                status.st_ino,
                file.read(start + _TOKEN_BYTES),
            )
    except OSError:
        return None


def _is_seen_by_all(path: str, start: int) -> bool:
    found = calls.on_every_rank(functools.partial(_fingerprint, path, start))
    return found[0] is not None and len(set(found)) == 1


def _write_block(path: str, starts: list[int], block: Any) -> None:
    with open(path, "r+b") as file:
        file.seek(starts[calls.ranks.rank])
        file.write(block)


def _read_block(path: str, starts: list[int], block: Any) -> None:
    with open(path, "rb") as file:
        file.seek(starts[calls.ranks.rank])
        if file.readinto(block) != len(block):
            raise OSError(f"{path} has become shorter while it was being read")


def _write_header(file: BinaryIO, array: Any) -> Any:
    """Gives the elements in the file's order."""
    is_fortran = array.flags.f_contiguous and not array.flags.c_contiguous
    header = {
        "descr": npy.dtype_to_descr(array.dtype),
        "fortran_order": is_fortran,
        "shape": array.shape,
    }
    elements = array.T if is_fortran else np.ascontiguousarray(array)
    npy.write_array_header_1_0(file, header)
    return elements


def _write_chunks(file: BinaryIO, parts: Iterator[Any]) -> None:
    for chunk in parts:
        file.write(chunk.data)


@composes(numpy.save)
def _save(file: Any, arr: Any, allow_pickle: bool = True) -> Any:
    if not (calls.is_distributed(arr) and chunks.is_worthwhile(arr.shape, arr.dtype)):
        return NotImplemented
    if hasattr(file, "write"):
        return _write_chunks(file, chunks.read(_write_header(file, arr)))
    path = os.path.abspath(file)
    path += "" if path.endswith(".npy") else ".npy"
    _core.sync()  # If that fails, an earlier file stays whole.
    with open(path, "wb") as own:
        elements = _write_header(own, arr)
        if own.seekable():
            start = own.tell()
            own.write(secrets.token_bytes(_TOKEN_BYTES))
            own.flush()
            os.fsync(own.fileno())
            if _is_seen_by_all(path, start):
                loan = _flat_loan(elements, False)
                starts = [start + offset for offset in loan.starts]
                calls.on_every_rank(functools.partial(_write_block, path, starts), [loan])
                return None
            own.seek(start)
        return _write_chunks(own, chunks.read(elements))


@composes(numpy.load)
def _load(file: Any, mmap_mode: Any = None, allow_pickle: bool = False) -> Any:
    if (library := load_if_exported(file)) is not NotImplemented:
        return library
    if mmap_mode is not None or not isinstance(file, str | os.PathLike) or not os.path.isfile(file):
        return NotImplemented
    path = os.path.abspath(file)
    with open(path, "rb") as own:
        if npy.read_magic(own) != (1, 0):
            return NotImplemented
        shape, is_fortran, dtype = npy.read_array_header_1_0(own)
        if not chunks.is_worthwhile(shape, dtype):
            return NotImplemented
        start = own.tell()
        if os.path.getsize(path) < start + numpy.prod(shape, dtype=float) * dtype.itemsize:
            return NotImplemented
        result = np.empty(shape, dtype, "F" if is_fortran else "C")
        elements = result.T if is_fortran else result
        if _is_seen_by_all(path, start):
            loan = _flat_loan(elements, True)
            starts = [start + offset for offset in loan.starts]
            calls.on_every_rank(functools.partial(_read_block, path, starts), [loan])
        else:
            chunks.fill(elements, lambda count: numpy.fromfile(own, dtype, count))
    return result
