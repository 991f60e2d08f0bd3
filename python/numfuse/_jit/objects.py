"""Attributes and items of staged values."""

import ctypes
import enum
import inspect
import operator
import types
from typing import Any

import numpy

from .._core import NotCompiled, Scalar
from . import numbers, predictions
from .callbacks import call_back, fold, raise_in_python, write_outside
from .merging import branch, dispatch
from .state import State
from .values import (
    UNBOUND,
    Address,
    Bound,
    Cell,
    Choice,
    Function,
    Opaque,
    Record,
    Super,
    Unstageable,
    Value,
    class_of,
    is_array,
    is_constant,
    is_integer,
    is_tuple,
    number_type,
)

_ARRAY_ATTRIBUTES = (
    "shape",
    "ndim",
    "dtype",
    "size",
    "T",
    "real",
    "imag",
    "itemsize",
    "nbytes",
    "strides",
)
_ABSENT = object()


# Containers


def is_sequence(value: Value) -> bool:
    return is_tuple(value) or (type(value) is Record and value.cls is list)


def keys_of(state: State, container: Value) -> list[Any]:
    if is_tuple(container):
        return list(range(len(container)))
    if container.place is None:
        return list(container.cells)
    if container.cls is list:
        return list(range(state.outside.measure(container.place, len)))
    return list(state.outside.measure(container.place, tuple))


def _cell(state: State, record: Record, key: Any) -> Cell | None:
    if record.place is None:
        return record.cells.get(key)
    access = "item" if record.cls in (list, dict) else "attribute"
    return state.outside.cell(state.outside.step(record.place, access, key))


def _value(state: State, record: Record, key: Any) -> Value:
    cell = _cell(state, record, key)
    return cell.value if cell else UNBOUND


def items_of(state: State, container: Value) -> list[Value]:
    return (
        list(container)
        if is_tuple(container)
        else [_value(state, container, key) for key in keys_of(state, container)]
    )


def new_container(state: State, cls: type, items: dict[Any, Value], site: Any = None) -> Value:
    """A list, whose keys count from 0, or a dict. It is Python's own if staging cannot follow it."""
    key = (state.path, site or state.site, cls)
    if key not in state.hints.opaque:
        return state.new_record(cls, key, items)
    contents = tuple(items.values() if cls is list else items.items())
    made = call_back(state, cls, contents, reason=None, runs_user_code=False)
    return Opaque(made.handle, cls, is_library=True, is_output=True)


def sequence_like(state: State, model: Value, items: list[Value]) -> Value:
    return tuple(items) if is_tuple(model) else new_container(state, list, dict(enumerate(items)))


def may_grow(state: State, record: Record) -> None:
    """A container changes its keys only where it was made, not inside a later loop or branch."""
    if record.place is not None or record.merged_with or record.birth < state.regions[-1].birth:
        state.make_opaque(record)


def store(state: State, record: Record, key: Any, value: Value) -> None:
    cell = _cell(state, record, key)
    if record.merged_with:
        state.make_opaque(record)
    if cell is None or (record.cls is dict and cell.value is UNBOUND):
        may_grow(state, record)
        record.cells[key] = state.new_cell((record.key, key), value, record.birth)
    elif cell.place is None:
        state.write(cell, value)
    else:
        write_outside(state, cell, value)


def bound_or_fail(state: State, value: Value, exception: str, message: str) -> Value:
    """`value`, which may be unbound on some paths."""
    if value is UNBOUND:
        state.fail(exception, message)
    if type(value) is not Choice or not any(option is UNBOUND for option in value.options):
        return value
    return dispatch(state, lambda option: bound_or_fail(state, option, exception, message), value)


# Attributes


def _class_attribute(state: State, classes: Any, name: str) -> tuple[Any, Any]:
    """What the first of `classes` to define `name` has, and the place where it does."""
    for cls in classes:
        if name in vars(cls):
            return vars(cls)[name], state.outside.step(state.outside.root(cls), "attribute", name)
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
                if type(found) is not classmethod or classes[0] is place.parent.example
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


def _is_plain(cls: type, name: str, hook: str) -> bool:
    """Whether getting or setting the attribute runs no code."""
    found = inspect.getattr_static(cls, name, None)
    is_slot = type(found) is types.MemberDescriptorType
    return type(getattr(cls, hook)) is types.WrapperDescriptorType and (
        is_slot or not hasattr(type(found), "__set__")
    )


def _of_instance(state: State, record: Record, name: str) -> Value:
    if name == "__class__":
        return record.cls
    if _is_plain(record.cls, name, "__getattribute__"):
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
        value = _value(state, record, name) if is_own else UNBOUND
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
        if outside.is_library(owner):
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
    if isinstance(
        owner,
        type
        | numpy.dtype
        | numpy.finfo
        | numpy.iinfo
        | numpy.generic
        | numpy.ufunc
        | slice
        | complex
        | float
        | int
        | str
        | bytes
        | None,
    ):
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
        return scalar if name == "real" else class_of(scalar)(0)  # type: ignore[misc]
    if not scalar.weak and name in ("dtype", "shape", "ndim", "size", "itemsize"):
        return getattr(scalar.dtype.type(0), name)
    return NotImplemented


def get_attribute(state: State, owner: Value, name: str, is_called: bool = False) -> Value:
    """A method that `is_called` at once need not be fetched first."""

    def of(owner: Value) -> Value:
        value = NotImplemented
        if is_array(owner) and name in _ARRAY_ATTRIBUTES:
            value = getattr(owner, name)
        elif is_array(owner) and name == "ctypes":
            value = Address(owner, ((name, None),))
        elif type(owner) is Address and name == "data":
            value = Address(owner.array, (*owner.steps, (name, None)))
        elif type(owner) is Scalar:
            value = _of_scalar(state, owner, name)
        elif is_tuple(owner) and name in getattr(owner, "_fields", ()):
            value = getattr(owner, name)
        elif is_tuple(owner):
            value = (
                _through_class(state, owner, type(owner).__mro__, name)
                if type(owner) is not tuple
                else value
            )
        elif type(owner) is Record and owner.cls not in (list, dict):
            value = _of_instance(state, owner, name)
        elif type(owner) is Super:
            classes = (class_of(owner.receiver) or owner.cls).__mro__
            value = _through_class(
                state, owner.receiver, classes[classes.index(owner.cls) + 1 :], name
            )
        elif type(owner) is slice or is_constant(owner):
            value = _of_constant(state, owner, name)
        if value is not NotImplemented:
            return value
        return Bound(name, owner) if is_called else call_back(state, getattr, owner, name)

    return Bound(name, owner) if is_called and type(owner) is Choice else dispatch(state, of, owner)


def set_attribute(state: State, owner: Value, name: str, value: Value) -> None:
    def of(owner: Value) -> None:
        if type(owner) is Record and owner.cls not in (list, dict):
            if _is_plain(owner.cls, name, "__setattr__"):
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
            return set_item(state, getattr(owner, name), ..., value)
        if is_array(owner) and name not in ("real", "flat"):
            raise Unstageable(f"it changes the {name} of an array in place", state.where)
        if type(owner) is not Opaque and name not in state.hints.stored_names:
            state.hints.stored_names.add(name)
            state.restage()
        call_back(state, setattr, owner, name, value, runs_user_code=True)
        return None

    dispatch(state, of, owner)


# Items


def _array_index(state: State, key: Value) -> Value:
    def part(item: Value) -> Value:
        if type(item) is not slice:
            return numbers.as_index(state, item)
        step = numbers.as_index(state, item.step)
        if type(step) is Scalar and is_integer(step):
            step = state.constant(step) or step
        return slice(numbers.as_index(state, item.start), numbers.as_index(state, item.stop), step)

    return tuple(map(part, key)) if type(key) is tuple else part(key)


def _position(state: State, index: Value) -> Any:
    """An index or a slice as constants, or None if they are not known."""
    if type(index) is slice:
        bounds = [
            b if b is None else _position(state, b) for b in (index.start, index.stop, index.step)
        ]
        known = [b for b in (index.start, index.stop, index.step) if b is not None]
        return slice(*bounds) if len(known) == sum(b is not None for b in bounds) else None
    if type(index) is Scalar:
        return state.constant(index) if is_integer(index) else None
    return operator.index(index) if is_integer(index) or type(index) is bool else None


def _by_search(state: State, items: list[Value], index: Value) -> Value:
    """An item whose index is known only at run time."""
    is_outside = numbers.apply(
        state,
        "bitwise_or",
        *(
            numbers.truth(state, numbers.apply(state, test, index, bound))
            for test, bound in (("less", -len(items)), ("greater_equal", len(items)))
        ),
    )
    state.program.fail_if(is_outside, "IndexError", "index out of range")
    position = numbers.apply(
        state, "remainder", numbers.cast(state, index, numbers.INT), len(items)
    )

    def among(first: int, end: int) -> Value:
        middle = (first + end) // 2
        if middle == first:
            return items[first]
        return branch(
            state,
            numbers.apply(state, "less", position, middle),
            lambda: among(first, middle),
            lambda: among(middle, end),
        )

    return among(0, len(items))


def _of_sequence(state: State, sequence: Value, index: Value) -> Value:
    length = len(keys_of(state, sequence))
    if (
        type(index) is Scalar
        and is_integer(index)
        and length
        and not state.program.counters_in(index)
    ):
        items = items_of(state, sequence)
        if all(map(number_type, items)):  # No reason to compile for each index.
            return _by_search(state, items, index)
    position = _position(state, index)
    if type(position) is slice:
        if position.step == 0:
            state.fail("ValueError", "slice step cannot be zero")
        return sequence_like(state, sequence, items_of(state, sequence)[position])
    if position is None:
        is_searchable = type(index) is Scalar and is_integer(index) and length
        return (
            _by_search(state, items_of(state, sequence), index) if is_searchable else NotImplemented
        )
    if not -length <= position < length:
        state.fail("IndexError", f"{'tuple' if is_tuple(sequence) else 'list'} index out of range")
    return sequence[position] if is_tuple(sequence) else _value(state, sequence, position % length)


def get_item(state: State, container: Value, key: Value) -> Value:
    def of(container: Value, key: Value) -> Value:
        value = NotImplemented
        if is_array(container):
            key = _array_index(state, key)
            try:
                return container[key]
            except NotCompiled as error:
                reason = None if error.args[1] else "the index is not made of integers and slices"
                return call_back(
                    state,
                    operator.getitem,
                    container,
                    key,
                    reason=reason,
                    only_reads=True,
                    result=predictions.of_item(state, container, key),
                )
        if method := user_method(state, container, "__getitem__"):
            return state.call(method, [key], {})
        if is_sequence(container):
            value = _of_sequence(state, container, key)
        elif type(container) is Record and container.cls is dict and is_constant(key):
            value = _value(state, container, key)
            if value is UNBOUND:
                raise_in_python(state, operator.getitem, container, key)
        elif container is None:
            raise_in_python(state, operator.getitem, container, key)
        elif type(container) in (str, bytes) and is_constant(key):
            value = fold(state, operator.getitem, container, key)
        if value is not NotImplemented:
            return value
        # What comes out of a container may be changed later, so it must not be a copy.
        return call_back(state, operator.getitem, container, key)

    return dispatch(state, of, container, numbers.as_index(state, key))


def set_item(state: State, container: Value, key: Value, given: Value) -> None:
    def of(container: Value, key: Value, value: Value) -> None:
        if is_array(container):
            key = _array_index(state, key)
            try:
                container[key] = state.as_array(value) if is_sequence(value) else value
            except NotCompiled as error:
                reason = None if error.args[1] else error.args[0]
                call_back(
                    state, operator.setitem, container, key, value, reason=reason, only_reads=True
                )
        elif method := user_method(state, container, "__setitem__"):
            state.call(method, [key, value], {})
        elif type(container) is Record and container.cls is dict and is_constant(key):
            store(state, container, key, value)
        elif (
            type(container) is Record
            and container.cls is list
            and type(position := _position(state, key)) is int
        ):
            length = len(keys_of(state, container))
            if not -length <= position < length:
                state.fail("IndexError", "list assignment index out of range")
            store(state, container, position % length, value)
        else:
            call_back(state, operator.setitem, container, key, value)

    key = numbers.as_index(state, key)
    if is_array(container):
        dispatch(state, of, container, key, numbers.for_array(state, given, container))
    else:
        dispatch(state, lambda container, key: of(container, key, given), container, key)
