"""The parts of `numfuse.ndarray` that need not be fast. The type itself is defined in C++."""

import functools
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy

from . import _compositions, _core, _cuda  # noqa: F401  (importing registers the compositions)
from ._core import ndarray, to_numpy
from ._flags import Flags
from ._functions import composed, wrap, wrap_method, wrappers

__all__ = ["ndarray"]


_NUMPY_METHODS = frozenset(
    name
    for name, member in vars(numpy.ndarray).items()
    if callable(member) and name != "__class_getitem__"
)


_construct = composed(
    numpy.ndarray, lambda shape, dtype=float, *, order="C": wrap(numpy.empty)(shape, dtype, order)
)


@functools.cache
def _unbound_method(name: str) -> Callable[..., Any]:
    """`np.ndarray.name(x)` must take NumPy's arrays too, as subclasses call it that way."""
    numpys = getattr(numpy.ndarray, name)
    own = vars(ndarray).get(name, numpys)

    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return (own if type(self) is ndarray else numpys)(self, *args, **kwargs)

    return functools.update_wrapper(method, numpys)


class _ArrayType(type):
    """Lets `numfuse.ndarray` do all that programs do with the class `numpy.ndarray`."""

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: Any, **kwargs: Any) -> Any:
        bases = tuple(numpy.ndarray if base is ndarray else base for base in bases)
        return type(name, bases, namespace, **kwargs)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return _construct(*args, **kwargs)

    def __getattribute__(cls, name: str) -> Any:
        return _unbound_method(name) if name in _NUMPY_METHODS else type.__getattribute__(cls, name)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, numpy.ndarray)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return subclass is ndarray or issubclass(subclass, numpy.ndarray)


def _on_numpy_view(name: str) -> Callable[..., Any]:
    """A method whose result is Python's or NumPy's own, so that it is no fallback."""

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(to_numpy(self), name)(*args, **kwargs)

    return functools.update_wrapper(method, getattr(numpy.ndarray, name))


def _on_values(name: str) -> Callable[..., Any]:
    """The same for one that only reads. No more than those values need leave a device."""
    on_view = _on_numpy_view(name)

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return on_view(self if self.device == "cpu" else self.copy("K"), *args, **kwargs)

    return functools.update_wrapper(method, getattr(numpy.ndarray, name))


def _str(self: Any) -> str:
    options = numpy.get_printoptions()
    edge = options["edgeitems"]
    if self.device == "cpu" or self.size <= options["threshold"] or edge < 1:
        return str(_on_values("__str__")(self))
    for axis, extent in enumerate(self.shape):
        if extent > 2 * edge + 1:
            before = (slice(None),) * axis
            ends = self[*before, : edge + 1], self[*before, -edge:]
            self = wrap(numpy.concatenate)(ends, axis)
    with numpy.printoptions(threshold=0):
        return str(to_numpy(self))


def _change_in_place(self: Any, change: Callable[[Any], object]) -> None:
    """Let NumPy change how an array views its memory."""

    def changed(view: Any) -> Any:
        view = view.view()
        change(view)
        return view

    other = _core.function(changed)(self)
    if type(other) is not ndarray:
        raise TypeError("a numfuse array cannot change to this dtype or rank; use a view instead")
    _core.become(self, other)


def _settable(name: str) -> property:
    def set_value(self: Any, value: Any) -> None:
        _change_in_place(self, lambda view: setattr(view, name, value))

    return property(vars(ndarray)[name].__get__, set_value)


def _in_numpy(name: str) -> property:
    return property(
        _core.function(operator.attrgetter(name)),
        _core.function(lambda view, value: setattr(view, name, value)),
    )


def _raw_address(name: str) -> property:
    return property(lambda self: getattr(_core.share_forever(self), name))


def _part(name: str) -> property:
    of_complex = _core.function(operator.attrgetter(name), f".{name}")

    def get(self: Any) -> Any:
        if self.dtype.kind == "c":
            return of_complex(self)
        if name == "real":
            return self
        zeros = wrap(numpy.zeros_like)(self, order="A")
        _core.set_writable(zeros, False)
        return zeros

    in_numpy = _in_numpy(name)

    def set_value(self: Any, value: Any) -> None:
        is_real = type(value) is float or (type(value) is ndarray and value.dtype.kind == "f")
        if is_real and self.dtype.kind == "c":
            of_complex(self)[...] = value
        else:
            in_numpy.__set__(self, value)

    return property(get, set_value)


def _resize(self: Any, *shape: Any, refcheck: bool = True) -> None:
    resized = to_numpy(self).copy("A")
    resized.resize(*shape, refcheck=False)
    if resized.size == self.size:
        order = "F" if resized.flags.fnc else "C"
        if not any(_core.contiguity(self)):
            raise ValueError("resize only works on single-segment arrays")
        _core.become(self, self.reshape(resized.shape, order=order))
    elif self.base is not None:
        raise ValueError("cannot resize this array: it does not own its data")
    elif refcheck and _core.count_views(self) > 0:
        raise ValueError("cannot resize an array that is referenced by another array")
    else:
        _core.become(self, wrap(numpy.asarray)(resized))


def _setflags(self: Any, write: Any = None, align: Any = None, uic: Any = None) -> None:
    if align is not None or uic is not None:
        to_numpy(self).setflags(align=align, uic=uic)
    if write is not None:
        self.flags.writeable = write


def _to_device(self: Any, device: Any, /, *, stream: Any = None) -> Any:
    numpy.empty(0).to_device("cpu", stream=stream)
    return _core.to_device(self, device)


def _copy_between(source: Any, target: Any) -> None:
    if (source.shape, source.dtype) != (target.shape, target.dtype):
        raise ValueError(
            f"cannot copy {source.dtype} {source.shape} to {target.dtype} {target.shape}"
        )
    target[...] = source.to_device(target.device) if type(source) is type(target) else source


def _copy_to_host(self: Any, ary: Any = None, stream: Any = 0) -> Any:
    """Return a copy as a NumPy array, or fill `ary`. It is spelled as in Numba."""
    if ary is None:
        return _core.to_numpy(self).copy("K")
    _copy_between(self, ary)
    return ary


def _copy_to_device(self: Any, ary: Any, stream: Any = 0) -> None:
    """Fill this array from one on any device. It is spelled as in Numba."""
    _copy_between(ary, self)


def _array_ufunc(self: Any, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
    return wrap(ufunc if method == "__call__" else getattr(ufunc, method))(*inputs, **kwargs)


def _array_function(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """Libraries that call NumPy itself get NumPy's arrays back, which their C code accepts."""
    if not all(issubclass(other, ndarray) for other in types):
        return NotImplemented
    return _core.call_for_numpy(getattr(function, "__wrapped__", function), args, kwargs)


def _array_namespace(self: Any, *, api_version: Any = None) -> Any:
    import numfuse

    numpy.empty(0).__array_namespace__(api_version=api_version)
    return numfuse


def _define_members() -> None:
    members: dict[str, Any] = {
        # It is not a subclass in C, whose memory could be read while work on it is pending.
        "__class__": numpy.ndarray,
        "__hash__": None,
        "__array_priority__": 0.0,
        "__array_ufunc__": _core.ufunc_override(wrappers, _array_ufunc),
        "__array_function__": _array_function,
        "__array_namespace__": _array_namespace,
        "__class_getitem__": numpy.ndarray.__class_getitem__,
        "__copy__": lambda self: self.copy("K"),
        "__deepcopy__": lambda self, memo: self.copy("K"),
        # Pickles hold a NumPy array, and load without numfuse.
        "__reduce__": lambda self: to_numpy(self).__reduce__(),
        "__reduce_ex__": lambda self, protocol: self.__reduce__(),
        "__dlpack__": _cuda.dlpack,
        "__dlpack_device__": _cuda.dlpack_device,
        "device": property(_core.device_of),
        "flags": property(Flags),
        "mT": property(wrap(numpy.matrix_transpose)),
        "nbytes": property(lambda self: self.size * self.itemsize),
        "real": _part("real"),
        "imag": _part("imag"),
        "__str__": _str,
        "tolist": _on_values("tolist"),
        "resize": _resize,
        "setflags": _setflags,
        "to_device": _to_device,
        "copy_to_host": _copy_to_host,
        "copy_to_device": _copy_to_device,
    }
    for name in ("shape", "strides", "dtype"):
        members[name] = _settable(name)
    for name in ("ctypes", "__array_interface__", "__array_struct__"):
        members[name] = _raw_address(name)
    for name in ("__array__", "item", "tobytes", "tofile", "dump", "dumps"):
        members[name] = _on_numpy_view(name)
    for name in "bool complex float index int format repr".split():
        members[f"__{name}__"] = _on_values(f"__{name}__")
    for name in ("contains", "divmod", "rdivmod", "imatmul", "array_wrap"):
        members[f"__{name}__"] = wrap_method(getattr(numpy.ndarray, f"__{name}__"))

    for name, member in vars(numpy.ndarray).items():
        if not (name.startswith("_") or name in members or name in vars(ndarray)):
            members[name] = wrap_method(member) if callable(member) else _in_numpy(name)
    for name, member in members.items():
        _core.set_member(ndarray, name, member)
    _core.set_array_metaclass(_ArrayType)


_define_members()
# NumPy's own `shuffle` takes these arrays for lists, and would overwrite rows as it swaps views.
warnings.filterwarnings("error", "you are shuffling a 'ndarray' object", UserWarning)
