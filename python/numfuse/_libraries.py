"""`export`, and `load` for what it has made. Their work, in `_export`, is imported on first use."""

import os
from typing import Any

import numpy

from ._functions import composes


def export(
    function: Any,
    /,
    *example_args: Any,
    path: str | os.PathLike[str],
    cpu: str | None = None,
    threads: bool = False,
    fast_math: bool = False,
) -> None:
    """Write `function` as a native library that needs no Python: for "out/name", the files
    `libname.so`, `libname.a`, `name.h` and `name.f90` in "out".

    The examples give the types and ranks. A dict of functions, or of tuples of a function and its
    own examples, makes one library. `cpu` is "native" or LLVM's name for a processor.
    """
    from ._export.library import write

    write(function, example_args, path, cpu, threads, fast_math)


def load_if_exported(file: Any) -> Any:
    """`numfuse.load` is NumPy's too. A file of NumPy's is never taken for a library."""
    if not isinstance(file, str | os.PathLike) or not isinstance(path := os.fspath(file), str):
        return NotImplemented
    folder, name = os.path.split(path)
    if not os.path.exists(path):
        path = os.path.join(folder, f"lib{name}.so")
    elif not (name.startswith("lib") and name.endswith(".so")):
        return NotImplemented
    if not os.path.isfile(path):
        return NotImplemented
    from ._export.loading import Library

    return Library(path)


composes(numpy.load)(load_if_exported)
