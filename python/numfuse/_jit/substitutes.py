"""Under a derivative, stages code that has one in place of a library function that has none."""

import inspect
import sys
from typing import Any

import numpy

from .._core import NotCompiled
from .._substitutes import SUBSTITUTES
from .state import State
from .values import Opaque, Value, class_of, is_array

_FOURIER = "fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn".split()
_NOT_ARRAYS = ("axis", "c_and_lower")  # For any other parameter a sequence means an array.


def _is(function: Any, module: str, name: str) -> bool:
    return module in sys.modules and vars(sys.modules[module]).get(name) is function


def call_substitute(
    state: State, function: Any, args: list[Value], kwargs: dict[str, Value]
) -> Value:
    """NotImplemented if there is none for these arguments."""
    name = getattr(function, "__name__", "")
    if name in _FOURIER and _is(function, "scipy.fft", name) and args and is_array(args[0]):
        options = {key: value for key, value in kwargs.items() if key != "workers"}
        if len(args) <= 4 and set(options) <= {"n", "s", "axis", "axes", "norm"}:
            return state.call(getattr(numpy.fft, name), args, options)
    found = [
        own
        for module, owns in SUBSTITUTES.items()
        for own in owns
        if own.__name__ == name and _is(function, module, name)
    ]
    if not found:
        return NotImplemented
    try:
        arguments = inspect.signature(found[0]).bind(*args, **kwargs).arguments
    except TypeError:
        return NotImplemented
    if any(type(value) is Opaque for value in arguments.values()):
        return NotImplemented
    try:
        for key, value in arguments.items():
            if class_of(value) in (list, tuple) and key not in _NOT_ARRAYS:
                arguments[key] = state.as_array(value)
    except NotCompiled:
        return NotImplemented
    return state.call(state.outside.function(state.outside.root(found[0])), [], arguments)
