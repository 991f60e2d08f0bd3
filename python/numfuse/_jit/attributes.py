"""Attributes of staged values."""

import ctypes
import enum
import inspect
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy

from .._core import Scalar
from .callbacks import call_back, call_library_for, fold, write_outside
from .containers import bound_or_fail, store, value_at
from .merging import dispatch
from .state import State
from .values import (
    UNBOUND,
    Address,
    Bound,
    Choice,
    Function,
    Opaque,
    Record,
    Sparse,
    Special,
    Super,
    Unstageable,
    Value,
    class_of,
    is_array,
    is_constant,
    is_instance,
    is_tuple,
    options_of,
)

_ARRAY_ATTRIBUTES = "shape ndim dtype size T mT real imag itemsize nbytes strides".split()
_IMMUTABLE = (type, numpy.dtype, numpy.finfo, numpy.iinfo, numpy.generic, numpy.ufunc, slice)
_ABSENT = object()
_FIELD = type(vars(Sparse)["kind"])  # That of any named tuple.


def _class_attribute(state: State, classes: Any, name: str) -> tuple[Any, Any]:
    """What the first of `classes` to define `name` has, and the place through which it is found."""
    for cls in classes:
        if name in vars(cls):
            # Through the first class, so that a later override shows, unless `super` skips some.
            first = classes[0] if classes[0].__mro__ == classes else cls
            return vars(cls)[name], state.outside.step(state.outside.root(first), "attribute", name)
    return _ABSENT, None


def _through_class(state: State, receiver: Value, classes: Any, name: str) -> Value:
    """NotImplemented if only Python can tell."""
    found, place = _class_attribute(state, classes, name)
    if type(found) is property:
        getter = state.outside.read(place, "attribute", "fget")
        return state.call(getter, [receiver], {}) if type(getter) is Function else NotImplemented
    if type(found) in (types.FunctionType, staticmethod, classmethod) or (
        found is not _ABSENT and not hasattr(type(found), "__get__")
    ):
        value = state.outside.cell(place).value
        if type(found) is not types.FunctionType:
            return (
                value
                if type(found) is not classmethod or class_of(receiver) is place.parent.example
                else NotImplemented
            )
        return Bound(value, receiver) if type(value) is Function else NotImplemented
    return NotImplemented


def user_method(state: State, value: Value, name: str) -> Bound | None:
    """A special method that a class of the user's defines."""
    cls = class_of(value)
    if cls is None or not (type(value) is Record or is_tuple(value)):
        return None
    if type(inspect.getattr_static(cls, name, None)) is not types.FunctionType:
        return None
    method = _through_class(state, value, cls.__mro__, name)
    return method if type(method) is Bound else None


def has_own(state: State, value: Value, *names: str) -> bool:
    """Whether it is an object, a named tuple or a member of an enum with such a method."""
    is_users = is_instance(value) or is_tuple(value) or isinstance(value, enum.Enum)
    return is_users and state.outside.defines(class_of(value), *names)


def has_own_text(state: State, value: Value) -> bool:
    """Whether showing it, or an item of it, runs the user's code."""
    return has_own(state, value, "__str__", "__repr__", "__format__") or (
        is_tuple(value) and any(has_own_text(state, item) for item in value)
    )


def call_special(
    state: State, owner: Value, name: str, args: list[Value], is_final: Callable[[Value], bool]
) -> Value:
    """NotImplemented unless the method compiles, and Python would take its result as it is."""
    key = (state.path, state.site, class_of(owner), name)
    if key in state.hints.in_python or not (method := user_method(state, owner, name)):
        return NotImplemented
    result = state.call(method, args, {})
    if not all(map(is_final, options_of(result))):
        state.hints.in_python[key] = "Python must look at its result"
        state.restage()
    return result


def is_plain(cls: type, name: str, hook: str) -> bool:
    """Whether getting or setting the attribute runs no code, and setting it is allowed."""
    found = inspect.getattr_static(cls, name, None)
    is_slot = type(found) is types.MemberDescriptorType
    if hook == "__setattr__" and not (is_slot or cls.__dictoffset__):
        return False
    return type(getattr(cls, hook)) is types.WrapperDescriptorType and (
        is_slot or not hasattr(type(found), "__set__")
    )


def _of_instance(state: State, record: Record, name: str) -> Value:
    if name == "__class__":
        return record.cls
    if is_plain(record.cls, name, "__getattribute__"):
        if record.place is None:
            is_own = name in record.cells
        else:
            found = inspect.getattr_static(record.place.example, name, _ABSENT)
            is_own = type(found) in (
                types.FunctionType,
                staticmethod,
                classmethod,
                types.MemberDescriptorType,
            ) or not hasattr(type(found), "__get__")
            is_own |= name in getattr(record.place.example, "__dict__", ())
        value = value_at(state, record, name) if is_own else UNBOUND
        if value is not UNBOUND:
            return bound_or_fail(
                state,
                value,
                "AttributeError",
                f"{record.cls.__name__!r} object has no attribute {name!r}",
            )
    if type(record.cls.__getattribute__) is not types.WrapperDescriptorType:
        return NotImplemented
    return _through_class(state, record, record.cls.__mro__, name)


def _of_constant(state: State, owner: Any, name: str) -> Value:
    outside = state.outside
    if isinstance(owner, types.ModuleType):
        if owner.__name__.startswith("numfuse"):
            state.uses_numfuse = True
        if outside.is_library(owner) and name not in vars(owner):
            fold(state, getattr, owner, name)  # Libraries define some names on first use.
        if name in vars(owner):
            return outside.read(outside.root(vars(owner)), "item", name)
        return getattr(owner, name) if outside.is_library(owner) else NotImplemented
    if isinstance(owner, type) and not outside.is_library(owner):
        found = inspect.getattr_static(owner, name, _ABSENT)
        is_safe = type(found) in (types.FunctionType, staticmethod, classmethod) or not hasattr(
            type(found), "__get__"
        )
        if name == "__name__" or issubclass(owner, enum.Enum):
            return fold(state, getattr, owner, name)
        return (
            outside.read(outside.root(owner), "attribute", name)
            if is_safe and found is not _ABSENT
            else NotImplemented
        )
    if isinstance(owner, ctypes.CDLL):
        return (
            outside.read(outside.root(owner), "attribute", name)
            if hasattr(owner, name)
            else NotImplemented
        )
    if owner is None or isinstance(owner, (*_IMMUTABLE, complex, float, int, str, bytes)):
        value = fold(state, getattr, owner, name)
        return Bound(name, owner) if callable(value) and not isinstance(value, type) else value
    return (
        fold(state, getattr, owner, name)
        if isinstance(owner, enum.Enum) and name in ("name", "value")
        else NotImplemented
    )


def _of_scalar(state: State, scalar: Scalar, name: str) -> Value:
    if name in ("real", "imag") and scalar.dtype.kind == "c":
        return state.program.complex_part(scalar, name == "imag")
    if name in ("real", "imag") and scalar.dtype.kind != "b":
        return scalar if name == "real" else class_of(scalar)(0)
    if not scalar.weak and name in ("dtype", "shape", "ndim", "size", "itemsize"):
        return getattr(scalar.dtype.type(0), name)
    return NotImplemented


def keep_sparse_type(source: Value, result: Opaque) -> Opaque:
    if type(source) is Opaque and type(result) is Opaque:
        result.matrix = source.matrix
    return result


def get_attribute(state: State, owner: Value, name: str, is_called: bool = False) -> Value:
    """A method that `is_called` at once need not be fetched first."""

    def of(owner: Value) -> Value:
        value: Value = NotImplemented
        if is_array(owner) and name in _ARRAY_ATTRIBUTES:
            value = getattr(owner, name)
        elif is_array(owner) and name == "ctypes":
            value = Address(owner, ((name, None),))
        elif type(owner) is Address and name == "data":
            value = Address(owner.array, (*owner.steps, (name, None)))
        elif type(owner) is Scalar:
            value = _of_scalar(state, owner, name)
        elif is_tuple(owner) and type(getattr(type(owner), name, None)) is _FIELD:
            value = getattr(owner, name)
        elif is_tuple(owner):
            value = (
                _through_class(state, owner, type(owner).__mro__, name)
                if type(owner) is not tuple
                else value
            )
        elif is_instance(owner):
            value = _of_instance(state, owner, name)
        elif type(owner) is Super:
            value = _through_class(state, owner.receiver, owner.classes, name)
        elif type(owner) is slice or is_constant(owner):
            value = _of_constant(state, owner, name)
        if value is not NotImplemented:
            return value.call() if type(value) is Special and value.is_value else value
        if state.kernel and not (
            is_called and (is_array(owner) or type(owner) in (Scalar, Record))
        ):
            state.refuse_in_kernel(f"this value has no attribute {name!r} in a kernel")
        if name == "__dict__":
            raise Unstageable("it uses __dict__", state.where)
        if type(owner) is Opaque and not owner.is_library:
            state.leave_names(set(), {name})  # It may be a list that is also known by another way.
        if is_called:
            return Bound(name, owner)
        if name == "T" and type(owner) is Opaque and owner.matrix:
            return keep_sparse_type(
                owner, call_library_for(state, getattr, (owner, name), {}, None)
            )
        return call_back(state, getattr, owner, name)

    return Bound(name, owner) if is_called and type(owner) is Choice else dispatch(state, of, owner)


def set_attribute(state: State, owner: Value, name: str, value: Value) -> None:
    def of(owner: Value) -> None:
        if is_instance(owner):
            if is_plain(owner.cls, name, "__setattr__"):
                return store(state, owner, name, value)
            found, place = _class_attribute(state, owner.cls.__mro__, name)
            if (
                type(found) is property
                and type(setter := state.outside.read(place, "attribute", "fset")) is Function
            ):
                state.call(setter, [owner, value], {})
                return None
        if isinstance(owner, types.ModuleType) and not state.outside.is_library(owner):
            place = state.outside.step(state.outside.root(vars(owner)), "item", name)
            return write_outside(state, state.outside.cell(place), value)
        if is_array(owner) and name in ("real", "imag") and owner.dtype.kind == "c":
            state.call(operator.setitem, [getattr(owner, name), ..., value], {})
            return None
        if is_tuple(owner) and type(owner).__dictoffset__:
            raise Unstageable("it sets an attribute of a named tuple", state.where)
        if is_array(owner) and name not in ("real", "flat"):
            raise Unstageable(f"it changes the {name} of an array in place", state.where)
        if not (type(owner) is Opaque and owner.is_library and owner.cls):
            state.leave_names({name}, set())
        call_back(state, setattr, owner, name, value, runs_user_code=True)
        return None

    dispatch(state, of, owner)
