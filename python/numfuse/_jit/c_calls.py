"""Calls of C functions that are given as `ctypes` pointers."""

import ctypes
from typing import Any

import numpy

from .._core import NotCompiled
from . import numbers
from .state import State
from .values import Address, Value, is_array, number_type

# Calls through these flags do more than call: ctypes' FUNCFLAG_PYTHONAPI and FUNCFLAG_USE_ERRNO.
_NEEDS_CTYPES = 0x4 | 0x8


def _dtype_of(ctype: Any) -> Any:
    """None unless it is a plain number."""
    code = getattr(ctype, "_type_", None)
    is_number = (
        isinstance(code, str) and code in "?bBhHiIlLqQfd" and ctype.__base__ is ctypes._SimpleCData
    )
    return numpy.dtype(numpy.dtype(ctype).str) if is_number else None


def _pointer(ctype: Any, value: Value) -> Value:
    if type(value) is Address:
        name, given = value.steps[-1]
        if ctype is ctypes.c_void_p or (name == "data_as" and given == (ctype,)):
            return value.array
    elif is_array(value) and hasattr(ctype, "_dtype_"):  # From `numpy.ctypeslib.ndpointer`.
        flags = value.flags
        has = flags.c_contiguous * 0x1 | flags.f_contiguous * 0x2 | 0x100 | flags.writeable * 0x400
        fits = ctype._dtype_ in (None, value.dtype) and ctype._ndim_ in (None, value.ndim)
        if fits and ctype._shape_ is None and not (ctype._flags_ or 0) & ~has:
            return value
    raise NotCompiled("an argument is not a number or the address of an array", False)


def call_c(state: State, function: Any, args: list[Value]) -> Value:
    outside = state.outside
    place = outside.root(function)
    argtypes, restype, errcheck = (
        outside.pin(place, name) for name in ("argtypes", "restype", "errcheck")
    )
    is_plain = not function._flags_ & _NEEDS_CTYPES
    if argtypes is None or len(argtypes) != len(args) or errcheck is not None or not is_plain:
        raise NotCompiled(
            "its `argtypes` must be set, and it must need no checks after the call", False
        )
    result = restype and _dtype_of(restype)
    address = ctypes.cast(function, ctypes.c_void_p).value
    if (restype and result is None) or not address:
        raise NotCompiled("it does not return a number", False)
    inputs = []
    for ctype, value in zip(argtypes, args, strict=True):
        dtype, kind = _dtype_of(ctype), number_type(value)
        if dtype is None:
            inputs.append(_pointer(ctype, value))
        elif kind is None or kind[0].kind not in ("biuf" if dtype.kind in "fb" else "biu"):
            raise NotCompiled("an argument is not a number of its type", False)
        else:
            inputs.append(state.program.cast(value, dtype, False))
    # As an input, so that the compiled code suits a process in which the address is another.
    entry = state.program.input_number(outside.root(address).index, address)
    returned = state.program.call_c(entry, inputs, result)
    return None if result is None else numbers.to_python(state, returned)
