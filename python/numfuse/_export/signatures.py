"""The parameters and results of an exported function, with their names and types."""

import numbers
import re
import types
from dataclasses import dataclass, field
from typing import Any

import numpy

from .._differentiation import members_of

# A sum of terms, each a coefficient and the numbers of the words that it is multiplied by.
Polynomial = list[tuple[int, list[int]]]

# By name in NumPy: in C, and in Fortran, which has no unsigned integers. Neither has float16.
TYPES = {
    "bool": ("bool", "logical(c_bool)"),
    **{
        f"{sign}int{bits}": (f"{sign}int{bits}_t", f"integer(c_int{bits}_t)")
        for bits in (8, 16, 32, 64)
        for sign in ("", "u")
    },
    "float16": ("uint16_t", "integer(c_int16_t)"),
    "float32": ("float", "real(c_float)"),
    "float64": ("double", "real(c_double)"),
    "complex64": ("numfuse_complex64", "complex(c_float_complex)"),
    "complex128": ("numfuse_complex128", "complex(c_double_complex)"),
}
# In the order of standalone/library.h, from 1.
ERRORS = {
    "ARGUMENT": "a null or misaligned pointer, a negative extent, or arrays that overlap",
    "RESULT_SIZE": "a result's extents are not those that it must have",
    "VALUE": "sizes that do not fit together, or anything else that Python would raise",
    "INDEX": "an index is out of range",
    "MEMORY": "there is not enough memory",
    "CPU": "this processor lacks a feature that the library was compiled for",
}
_RESERVED = frozenset(
    """alignas alignof asm auto bitand bitor bool case catch char compl complex concept const
    consteval constexpr constinit decltype default delete do double enum errno explicit export
    extern false float friend goto imaginary inline int linux long main mutable namespace new
    noexcept nullptr operator private protected public register requires restrict short signed
    sizeof static struct switch template this throw true typedef typeid typename typeof union unix
    unsigned using virtual void volatile xor I NULL and break class continue else for if not or
    return try while""".split()
)
_LONGEST_NAME = 48  # Fortran allows 63 characters, and some names get suffixes.


def parts_of(argument: Any) -> dict[Any, Any]:
    return {} if isinstance(argument, types.ModuleType) else members_of(argument) or {}


def outline_of(argument: Any) -> Any:
    """All of it that is fixed at export."""
    if isinstance(argument, numpy.ndarray | numpy.bool | numbers.Number):
        return "..."
    parts = {str(key): outline_of(part) for key, part in parts_of(argument).items()}
    has_text = isinstance(argument, str | bytes | slice | range | numpy.dtype | None)
    text: str = repr(argument) if has_text else getattr(argument, "__name__", "")
    return parts or text


def is_fortrans(name: str) -> bool:
    return name.lower().startswith(("c_int", "c_float", "c_double", "c_bool", "c_ptr", "c_char"))


def is_name(text: Any) -> bool:
    """In both C and Fortran."""
    is_word = isinstance(text, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", text)
    return (
        bool(is_word)
        and len(text) <= _LONGEST_NAME
        and text not in _RESERVED
        and not is_fortrans(text)
    )


@dataclass
class Names:
    """Fortran ignores case."""

    taken: set[str] = field(default_factory=set)

    def take(self, wanted: str) -> str:
        name = re.sub(r"[^A-Za-z0-9]+", "_", wanted).strip("_")[:_LONGEST_NAME]
        name = name if name[:1].isalpha() and not is_fortrans(name) else f"x{name}"
        while name.lower() in self.taken or name in _RESERVED:
            name += "_"
        self.taken.add(name.lower())
        return name


@dataclass(eq=False)
class Parameter:
    """Or a result. A number that is a parameter is passed by value."""

    name: str
    dtype: Any
    extents: list[str]  # Their names.
    is_number: bool
    keys: tuple[Any, ...] = ()  # They lead to it from the arguments.
    is_written: bool = False
    formulas: list[str] | None = None  # For a result's extents, if they are known beforehand.

    @property
    def is_by_value(self) -> bool:
        return self.is_number and not self.is_written


@dataclass
class Signature:
    name: str
    doc: str
    outline: Any  # Of the examples.
    parameters: list[Parameter]
    results: list[Parameter] = field(default_factory=list)
    layout: Any = None  # Of the result: a number in `results`, or a tuple, list or dict of layouts.
    limits: list[str] = field(default_factory=list)  # What the sizes must be.

    @property
    def everything(self) -> list[Parameter]:
        return [*self.parameters, *self.results]
