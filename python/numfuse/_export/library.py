"""Builds a library's files apart, and only then puts them in place."""

import ctypes
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
import types
from pathlib import Path
from typing import Any

from .. import _core
from .._derivatives import Derivative
from .._errors import CompileError
from . import entries, interfaces, loading
from .programs import Function, Options
from .signatures import ERRORS, Names, is_name

_PARTS = Path(_core.__file__).parent / "standalone"
_IN_LAPACK = ("solve", "solve1", "inv", "cholesky_lo", "det")
_OWN_FUNCTIONS = ("error", "result_extents", "description")


def _name_of(function: Any) -> str:
    if isinstance(function, types.MethodType):
        return _name_of(function.__func__)
    if isinstance(function, Derivative):
        return f"{_name_of(function.function)}_{function.kind}"
    if not callable(function):
        raise TypeError(f"expected a function or a dict of them, not {type(function).__name__}")
    return str(getattr(function, "__name__", function))


def _functions(given: Any, examples: tuple[Any, ...], library: str) -> list[Function]:
    table = given if isinstance(given, dict) else {_name_of(given): given}
    if not table:
        raise ValueError("there is no function to export")
    suffixes = (*_OWN_FUNCTIONS, "library", "message", "ok", *(f"error_{code}" for code in ERRORS))
    taken = {f"{library}_{suffix}".lower() for suffix in suffixes}
    standard = ctypes.CDLL("libm.so.6")
    for name in table:
        is_free = is_name(name) and not name.startswith(("numfuse_", "program_"))
        if not is_free or name.lower() in taken or hasattr(standard, name):
            raise ValueError(
                f"{name!r} is not a name that is free in C and Fortran; give the function "
                'another, as in export({"name": function}, ...)'
            )
        taken.add(name.lower())
    calls = {
        name: one if isinstance(one, tuple) else (one, *examples) for name, one in table.items()
    }
    return [Function(name, one[0], one[1:], Names(set(taken))) for name, one in calls.items()]


def _tool(variable: str, usual: str) -> list[str]:
    command = shlex.split(os.environ.get(variable) or usual)
    if not shutil.which(command[0]):
        raise FileNotFoundError(
            f"export links with a C compiler and its binutils, and there is no {command[0]!r}; "
            f"install them, or name it in the variable {variable}"
        )
    return command


def _libraries_for(routines: list[Any], runtime: bytes) -> list[str]:
    libraries = set()
    for routine in routines:
        name, dtype = routine[1], routine[4][0][0]
        if f"{entries.loop_of(routine)}\0".encode() not in runtime:
            raise CompileError(f"{name} of {dtype} cannot be exported, because only NumPy has it")
        if name in _IN_LAPACK or (name == "matmul" and dtype.kind in "fc"):
            libraries.add("-llapack" if name in _IN_LAPACK else "-lblas")
    own = os.environ.get("NUMFUSE_BLAS")
    return shlex.split(own) if libraries and own else sorted(libraries, reverse=True)


def _build(
    name: str, functions: list[Function], options: Options, threads: bool, folder: Path
) -> None:
    def run(*command: Any) -> None:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise RuntimeError(f"{shlex.join(map(str, command))} failed:\n{done.stderr}")

    compiler, objcopy, archiver = _tool("CC", "cc"), _tool("OBJCOPY", "objcopy"), _tool("AR", "ar")
    for function in functions:
        function.compile(options)
    runtime = _PARTS / ("with_threads.o" if threads else "no_threads.o")
    libraries = [*_libraries_for(options.routines, runtime.read_bytes()), "-lm", "-pthread"]
    signatures = [function.signature for function in functions]
    source = entries.Writer(folder).source(
        name, functions, options.routines, loading.describe(signatures)
    )
    texts = {
        f"{name}.h": interfaces.header(name, signatures, libraries),
        f"{name}.f90": interfaces.fortran_module(name, signatures),
        "numfuse-library.h": (_PARTS / "library.h").read_text(),
        "entries.c": source,
    }
    for file, text in texts.items():
        (folder / file).write_text(text, "utf-8")
    objects = []
    for variant in (variant for function in functions for variant in function.variants):
        objects.append(folder / f"{variant.compiled['symbol']}.o")
        objects[-1].write_bytes(variant.compiled["code"])

    # One object, whose other symbols are local, so that libraries cannot clash with anything.
    public = [*(one.name for one in signatures), *(f"{name}_{own}" for own in _OWN_FUNCTIONS)]
    run(*compiler, "-std=gnu23", "-O1", "-fPIC", "-fno-builtin", "-c", "entries.c")
    roots = [f"-Wl,-u,{symbol}" for symbol in public]
    run(
        *compiler,
        "-r",
        "-nostdlib",
        "-Wl,--gc-sections",
        *roots,
        "entries.o",
        *objects,
        runtime,
        "-o",
        "all.o",
    )
    patterns = (f"--localize-symbol={pattern}" for pattern in (*(f"!{one}" for one in public), "*"))
    run(*objcopy, "--wildcard", *patterns, "all.o")
    run(*archiver, "rcs", f"lib{name}.a", "all.o")
    flags = f"-Wl,--gc-sections,--no-undefined,--as-needed,-s,-soname,lib{name}.so"
    run(*compiler, "-shared", flags, "all.o", *libraries, "-o", f"lib{name}.so")


def write(
    given: Any,
    examples: tuple[Any, ...],
    path: Any,
    cpu: str | None,
    threads: bool,
    fast_math: bool,
) -> None:
    place, name = Path(path).parent, Path(path).name
    if not is_name(name):
        raise ValueError(f"the path must end in a name that C and Fortran allow, not in {name!r}")
    files = [f"lib{name}.so", f"lib{name}.a", f"{name}.h", f"{name}.f90"]
    for file in files:
        if (place / file).is_dir():
            raise IsADirectoryError(f"{place / file} is a folder")
    options = Options(
        cpu or ("x86-64-v3" if platform.machine() == "x86_64" else "native"), fast_math
    )
    functions = _functions(given, examples, name)
    with tempfile.TemporaryDirectory() as work:
        _core.call_on_cpu(lambda: _build(name, functions, options, threads, Path(work)))
        place.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{name}", dir=place) as near:
            for file in files:
                shutil.copy(Path(work, file), near)
            for file in files:
                Path(near, file).replace(place / file)
