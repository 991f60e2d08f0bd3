"""Wraps NumPy's callables, so that each tries its compiled form and otherwise runs in NumPy."""

import functools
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


def composes(*originals: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make the decorated function the compiled form of some of NumPy's functions or methods.

    It returns NotImplemented for any call that it does not handle. It need not name parameters
    that it does not handle: a call that does not fit it is left to NumPy.
    """

    def register(composition: Callable[..., Any]) -> Callable[..., Any]:
        def attempt(*args: Any, **kwargs: Any) -> Any:
            try:
                return composition(*args, **kwargs)
            except (TypeError, ValueError, IndexError):
                return NotImplemented  # NumPy does the work, or raises its own exception.

        _compositions.update(dict.fromkeys(originals, attempt))
        return composition

    return register


def wrap(original: Any) -> _core.Function:
    """Return numfuse's version of one of NumPy's functions, ufuncs or methods of a ufunc."""
    wrapper = _wrappers.get(original)
    if wrapper is not None:
        return wrapper
    name = getattr(original, "__name__", "")
    if isinstance(ufunc := getattr(original, "__self__", None), numpy.ufunc):
        composition = _compositions.get(vars(numpy.ufunc).get(name))
        return _core.function(original, composition and functools.partial(composition, ufunc))
    compiled = _compositions.get(original, name if vars(numpy).get(name) is original else None)
    wrapper = _core.function(original, compiled, counted=original not in _CREATION)
    if compiled:  # Ufuncs that programs make themselves must not be kept alive here.
        _wrappers[original] = wrapper
    return wrapper


def wrap_method(original: Any) -> _core.Method:
    """The same for a method of `numpy.ndarray`."""
    return _core.method(original, _compositions.get(original, f".{original.__name__}"))


def _forward_attribute(self: Any, name: str) -> Any:
    value = getattr(self.__wrapped__, name)
    is_ufunc_method = callable(value) and isinstance(self.__wrapped__, numpy.ufunc)
    return wrap(value) if is_ufunc_method and not name.startswith("_") else value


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
