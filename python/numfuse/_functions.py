"""Wraps NumPy's callables, so that each tries its compiled form and otherwise runs in NumPy."""

import functools
from collections.abc import Callable
from typing import Any

import numpy

from . import _core

# NumPy is how these read Python's data or fill small arrays, so that is not a fallback.
_CREATION = frozenset("array asarray asanyarray arange linspace eye identity indices".split())
_SORTING = frozenset(
    """sort argsort partition argpartition lexsort median nanmedian percentile nanpercentile
    quantile nanquantile""".split()
)

# NumPy gives these the same bits as their compiled forms. Up to this many elements it is quicker.
_FEW_ELEMENTS = {
    name: count
    for count, names in {
        512: "gradient repeat searchsorted add.at subtract.at",
        4096: "interp histogram",
        2**15: "sort argsort fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn",
        2**62: "frexp",
    }.items()
    for name in names.split()
}

Composition = Callable[..., Any]
_compositions: dict[Any, Composition] = {}
wrappers: dict[Any, _core.Function] = {}


def _attempting(composition: Composition) -> Composition:
    def attempt(*args: Any, **kwargs: Any) -> Any:
        try:
            return composition(*args, **kwargs)
        except (TypeError, ValueError, IndexError, OverflowError, ZeroDivisionError):
            return NotImplemented  # NumPy does the work, or raises its own exception.
        except _core.NotCompiled:
            if _core.is_staging():
                raise
            return NotImplemented

    return attempt


def composes(*originals: Any) -> Callable[[Composition], Composition]:
    """Make the decorated function the compiled form of some of NumPy's functions or methods.

    It returns NotImplemented for any call that it does not handle. It need not name parameters
    that it does not handle: a call that does not fit it is left to NumPy. Where there is a form in
    C++ too, it gets the calls that that one declines. A function of a submodule that NumPy imports
    on demand is given by its name, such as "fft.fft".
    """

    def register(composition: Composition) -> Composition:
        _compositions.update(dict.fromkeys(originals, _attempting(composition)))
        return composition

    return register


def composition_of(original: Any) -> Composition | None:
    return _compositions.get(original)


def composed(original: Any, composition: Composition, counted: bool = True) -> _core.Function:
    """For what has no name in NumPy's namespace."""
    return _core.function(original, "", _attempting(composition), counted)


def is_library_call(original: Any) -> bool:
    """Whether NumPy's function is a library's work, which compiling has nothing to add to."""
    module = str(getattr(original, "__module__", ""))
    name = getattr(original, "__name__", "")
    return module.startswith(("numpy.linalg", "numpy.fft")) or name in _SORTING


def _bound(method: Any, ufunc: numpy.ufunc) -> Composition | None:
    composition = _compositions.get(method)
    return composition and functools.partial(composition, ufunc)


def wrap(original: Any) -> _core.Function:
    """Return numfuse's version of one of NumPy's functions, ufuncs or methods of a ufunc."""
    wrapper = wrappers.get(original)
    if wrapper is not None:
        return wrapper
    name = getattr(original, "__name__", "")
    owner = getattr(original, "__self__", None)
    form = name if vars(numpy).get(name) is original else ""
    if isinstance(owner, numpy.ufunc):
        is_numpys = vars(numpy).get(owner.__name__) is owner
        composition = _bound(vars(numpy.ufunc).get(name), owner) if is_numpys else None
        form = f"{owner.__name__}.reduce" if is_numpys and name == "reduce" else ""
    else:
        path = f"{getattr(original, '__module__', '')}.{name}".removeprefix("numpy.")
        composition = _compositions.get(original) or _compositions.get(path)
    if form and not composition and isinstance(original, numpy.ufunc):
        composition = _bound(numpy.ufunc, original)
    is_counted = not (name in _CREATION or is_library_call(original))
    own_name = f"{owner.__name__}.{name}" if isinstance(owner, numpy.ufunc) else name
    few = _FEW_ELEMENTS.get(own_name, 0) if form or composition else 0
    wrapper = _core.function(original, form, composition, is_counted, few)
    if form or composition:  # Ufuncs that programs make themselves must not be kept alive here.
        wrappers[original] = wrapper
    return wrapper


def wrap_method(original: Any) -> _core.Method:
    """The same for a method of `numpy.ndarray`."""
    name = original.__name__
    composition, few = _compositions.get(original), _FEW_ELEMENTS.get(name, 0)
    return _core.method(original, f".{name}", composition, name not in _SORTING, few)


def _forward_attribute(self: Any, name: str) -> Any:
    value = getattr(self.__wrapped__, name)
    is_ufunc_method = callable(value) and isinstance(self.__wrapped__, numpy.ufunc)
    if is_ufunc_method and not name.startswith("_"):
        setattr(self, name, value := wrap(value))
    return value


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
