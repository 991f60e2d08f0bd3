"""Wraps NumPy's callables, so that each tries its compiled form and otherwise runs in NumPy."""

from collections.abc import Callable
from typing import Any

import numpy

from . import _core

# NumPy is how these read Python's data or fill small arrays, so that is not a fallback.
_CREATION = frozenset(
    (numpy.array, numpy.asarray, numpy.asanyarray, numpy.arange, numpy.linspace, numpy.eye)
)

_compositions: dict[Any, Callable[..., Any]] = {}
_wrappers: dict[Any, _core.Function] = {}


def composes(original: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make the decorated function the compiled form of `original`.

    It returns NotImplemented for any call that it does not handle, bad input included.
    """

    def register(composition: Callable[..., Any]) -> Callable[..., Any]:
        _compositions[original] = composition
        return composition

    return register


def wrap(original: Any) -> _core.Function:
    """Return numfuse's version of one of NumPy's functions or ufuncs."""
    wrapper = _wrappers.get(original)
    if wrapper is None:
        name = getattr(original, "__name__", "")
        if vars(numpy).get(name) is not original:
            name = None
        wrapper = _core.function(
            original, _compositions.get(original, name), counted=original not in _CREATION
        )
        # Ufuncs that programs make themselves must not be kept alive here.
        if name or original in _compositions:
            _wrappers[original] = wrapper
    return wrapper


def _forward_attribute(self: Any, name: str) -> Any:
    value = getattr(self.__wrapped__, name)
    is_ufunc_method = callable(value) and isinstance(self.__wrapped__, numpy.ufunc)
    return _core.function(value) if is_ufunc_method and not name.startswith("_") else value


def _apparent_class(self: Any) -> type:
    return numpy.ufunc if isinstance(self.__wrapped__, numpy.ufunc) else type(self)


for _type in (_core.Function, _core.Method):
    for _name, _member in {
        "__class__": property(_apparent_class),
        "__doc__": property(lambda self: self.__wrapped__.__doc__),
        "__eq__": lambda self, other: self.__wrapped__ == other,
        "__ne__": lambda self, other: self.__wrapped__ != other,
        "__hash__": lambda self: hash(self.__wrapped__),
        "__getattr__": _forward_attribute,
        "__reduce__": lambda self: (wrap, (self.__wrapped__,)),
        "__repr__": lambda self: repr(self.__wrapped__),
    }.items():
        _core.set_member(_type, _name, _member)
