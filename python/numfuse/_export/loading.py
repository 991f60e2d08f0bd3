"""Calling an exported library from Python, through its C interface."""

import ast
import builtins
import ctypes
import functools
import os
import tempfile
from typing import Any

import numpy

from .signatures import ERRORS, Signature, outline_of, parts_of

_RESULT_SIZE = list(ERRORS).index("RESULT_SIZE") + 1


def describe(signatures: list[Signature]) -> str:
    """What the library says of itself, as a Python literal."""
    functions = {
        one.name: {
            "parameters": [
                (
                    p.name,
                    p.dtype.name,
                    len(p.extents),
                    p.is_number,
                    p.is_written,
                    tuple(map(str, p.keys)),
                )
                for p in one.parameters
            ],
            "results": [(r.dtype.name, len(r.extents), r.is_number) for r in one.results],
            "layout": one.layout,
            "outline": one.outline,
        }
        for one in signatures
    }
    return repr({"format": 1, "functions": functions})


@functools.cache
def _c_type(dtype: str) -> Any:
    if dtype.startswith("complex"):  # It is passed as a pair would be.
        part = ctypes.c_float if dtype == "complex64" else ctypes.c_double
        return type(dtype, (ctypes.Structure,), {"_fields_": [("real", part), ("imag", part)]})
    return numpy.ctypeslib.as_ctypes_type(numpy.dtype("uint16" if dtype == "float16" else dtype))


def _number(name: str, value: Any, dtype: str) -> Any:
    if numpy.ndim(value) or not numpy.can_cast(numpy.result_type(value, dtype), dtype, "same_kind"):
        raise TypeError(f"{name} must be a number that {dtype} can hold, not {value!r}")
    return _c_type(dtype).from_buffer_copy(
        numpy.array(numpy.asarray(value).item(), dtype).tobytes()
    )


def _find(tree: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        tree = {str(own): part for own, part in parts_of(tree).items()}[key]
    return tree


def _in_c(array: Any) -> list[Any]:
    return [ctypes.c_void_p(array.ctypes.data), *map(ctypes.c_int64, array.shape)]


def _laid_out(layout: Any, results: list[Any]) -> Any:
    if isinstance(layout, dict):
        return {key: _laid_out(part, results) for key, part in layout.items()}
    if isinstance(layout, tuple | list):
        return type(layout)(_laid_out(part, results) for part in layout)
    return None if layout is None else results[layout]


def _exception(message: str) -> Exception:
    name, _, text = message.partition(": ")
    kind = getattr(builtins, name, None) or getattr(numpy.linalg, name, None)
    is_known = isinstance(kind, type) and issubclass(kind, Exception)
    return kind(text) if kind and is_known else RuntimeError(message)


class Function:
    def __init__(self, library: "Library", name: str, description: dict[str, Any]) -> None:
        self._entry = library._code[name]
        self._error = library._own("error", ctypes.c_char_p)
        self._needed = library._own("result_extents", ctypes.POINTER(ctypes.c_int64))
        self._parameters, self._results = description["parameters"], description["results"]
        self._layout, self._outline = description["layout"], description["outline"]
        self._extents: dict[Any, list[int]] = {}  # For the latest sizes that the results had.

    def _attempt(self, given: list[Any], extents: list[int]) -> tuple[int, list[Any]]:
        rest = iter(extents)
        results = [
            numpy.empty([next(rest) for _ in range(rank)], dtype)
            for dtype, rank, _ in self._results
        ]
        return self._entry(*given, *(part for one in results for part in _in_c(one))), results

    def __call__(self, *args: Any) -> Any:
        if (outline := outline_of(args)) != self._outline:
            raise TypeError(f"the arguments were exported as {self._outline}, not {outline}")
        given, arrays, written = [], [], []
        for name, dtype, rank, is_number, is_written, keys in self._parameters:
            value = _find(args, keys)
            if is_number:
                given.append(_number(name, value, dtype))
                continue
            array = numpy.asarray(value)
            if array.dtype != dtype or array.ndim != rank:
                raise TypeError(
                    f"{name} must have {rank} axes of {dtype}, not {array.ndim} of {array.dtype}"
                )
            if is_written and not array.flags.writeable:
                raise ValueError(f"{name} is read-only, and the function writes to it")
            arrays.append(numpy.require(array, requirements=("C", "A")))
            given += _in_c(arrays[-1])
            if is_written:
                written.append((array, arrays[-1]))

        # A result's extents may show only when the function has run, and then it must run again.
        count = sum(rank for _, rank, _ in self._results)
        saved = [own.copy() for _, own in written if count]
        extents = self._extents.get(shapes := tuple(one.shape for one in arrays), [0] * count)
        code, results = self._attempt(given, extents)
        if code == _RESULT_SIZE:
            for (_, own), before in zip(written, saved, strict=True):
                own[...] = before
            self._extents = {shapes: (extents := self._needed()[:count])}
            code, results = self._attempt(given, extents)
        for array, own in written:
            if own is not array:
                array[...] = own
        if code:
            raise _exception(self._error().decode(errors="replace"))
        plain = [
            one[()] if row[2] else one for one, row in zip(results, self._results, strict=True)
        ]
        return _laid_out(self._layout, plain)


class Library:
    """Its functions are its attributes. If it has only one, it can be called itself."""

    def __init__(self, path: str) -> None:
        self._name = os.path.basename(path).removeprefix("lib").removesuffix(".so")
        # Under its own name, the loader would give whatever was there before.
        with tempfile.TemporaryDirectory() as folder:
            os.symlink(os.path.abspath(path), link := os.path.join(folder, "library.so"))
            self._code = ctypes.CDLL(link)
        if not hasattr(self._code, f"{self._name}_description"):
            raise OSError(f"{path} was not written by numfuse.export under that name")
        description = ast.literal_eval(self._own("description", ctypes.c_char_p)().decode())
        self._functions = {
            name: Function(self, name, one) for name, one in description["functions"].items()
        }
        vars(self).update(self._functions)

    def _own(self, name: str, result: Any) -> Any:
        function = self._code[f"{self._name}_{name}"]
        function.restype = result
        return function

    def __call__(self, *args: Any) -> Any:
        if len(self._functions) > 1:
            raise TypeError(f"call one of the library's functions: {', '.join(self._functions)}")
        return next(iter(self._functions.values()))(*args)
