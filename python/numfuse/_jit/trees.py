"""Containers of arrays and numbers, as derivatives take and give them."""

from collections.abc import Callable
from typing import Any

import numpy

from .._derivatives import Derivative, custom_vjp
from . import containers, growing, numbers
from .callbacks import handle_of
from .merging import dispatch
from .state import State
from .values import (
    Choice,
    Growing,
    Opaque,
    Record,
    Unstageable,
    Value,
    is_array,
    is_instance,
    is_tuple,
    number_type,
    tuple_like,
)


def _attribute_names(instance: Any) -> tuple[str, ...]:
    slots = (name for cls in type(instance).__mro__ for name in vars(cls).get("__slots__", ()))
    own = (name for name in slots if not name.startswith("__") and hasattr(instance, name))
    return (*getattr(instance, "__dict__", ()), *own)


def members(state: State, tree: Value) -> dict[Any, Value] | None:
    """None for a leaf."""
    if is_tuple(tree):
        return dict(enumerate(tree))
    if type(tree) is not Record or issubclass(tree.cls, Derivative | custom_vjp):
        return None
    if not is_instance(tree) or tree.place is None:
        return containers.entries_of(state, tree)
    keys = state.outside.measure(tree.place, _attribute_names)
    return {key: containers.value_at(state, tree, key) for key in keys}


def rebuilt(state: State, tree: Value, items: dict[Any, Value]) -> Value:
    """A new container of the same kind."""
    if is_tuple(tree):
        return tuple_like(type(tree), items.values())
    key = ("tree", next(state.trees))
    if not is_instance(tree):
        return containers.new_container(state, tree.cls, items, key)
    if key in state.hints.opaque:
        raise Unstageable("an object with arrays to differentiate goes to Python", state.where)
    return state.new_record(tree.cls, key, items)


def like(state: State, parts: dict[Any, Value], other: Value) -> dict[Any, Value]:
    """The members of another tree, which must have the same ones, or be None."""
    own = dict.fromkeys(parts) if other is None else members(state, other)
    if own is None or own.keys() != parts.keys():
        state.fail("TypeError", "a tangent or cotangent must be a container like its value")
    return own


def transform(
    state: State,
    action: Callable[..., Value],
    tree: Value,
    *others: Value,
    keeps_others: bool = True,
) -> Value:
    """A new tree of `action(leaf, *other leaves)`.

    The attributes of an object that hold no floats are left as they are, or else become None.
    """

    def visit(tree: Value, others: Any, is_attribute: bool) -> Value:
        parts = members(state, tree)
        if parts is None:
            leaf = settled(state, tree)
            if members(state, leaf) is not None:
                return visit(leaf, others, is_attribute)
            if leaf is None or (is_attribute and not is_inexact(leaf)):
                return leaf if keeps_others else None
            return action(leaf, *others)
        columns = [like(state, parts, other) for other in others]
        is_attribute |= is_instance(tree)
        items = {
            key: visit(part, [one[key] for one in columns], is_attribute)
            for key, part in parts.items()
        }
        return rebuilt(state, tree, items)

    return visit(tree, others, False)


def is_inexact(leaf: Value) -> bool:
    kind = (leaf.dtype,) if is_array(leaf) else number_type(leaf)
    return kind is not None and kind[0].kind in "fc"


def _something(state: State, value: Value) -> Value:
    if value is None:
        state.fail("TypeError", "a value to differentiate is None, unlike on other paths")
    return value


def settled(state: State, leaf: Value) -> Value:
    """With one type. A total that starts as the number 0 has two until its loop has run."""
    if type(leaf) is Growing:
        return growing.as_array(state, leaf)
    if type(leaf) is not Choice:
        return leaf
    if any(option is None for option in leaf.options):
        return settled(state, dispatch(state, lambda one: _something(state, one), leaf))
    if all(map(number_type, leaf.options)):
        dtype = numpy.result_type(*(kind[0] for kind in map(number_type, leaf.options) if kind))
        strong = [kind[0] for kind in map(number_type, leaf.options) if kind and not kind[1]]
        if strong and numpy.result_type(*strong).kind == dtype.kind:
            dtype = numpy.result_type(*strong)
        return dispatch(state, lambda one: numbers.cast(state, one, (dtype, False)), leaf)
    if any(type(option) is Opaque for option in leaf.options):
        return Opaque(handle_of(state, leaf))
    arrays = [option for option in leaf.options if is_array(option)]
    if not arrays:
        raise Unstageable(
            "a value to differentiate has different types on different paths", state.where
        )
    rank, dtype = max(a.ndim for a in arrays), numpy.result_type(*(a.dtype for a in arrays))

    def converted(option: Value) -> Value:
        if not (is_array(option) and option.ndim == rank):
            state.fail("TypeError", "an array was expected here, as on other paths of the function")
        return option.astype(dtype)

    return dispatch(state, converted, leaf)


def copied(leaf: Value) -> Value:
    return leaf.copy() if is_array(leaf) else leaf


def to_array(state: State, leaf: Value) -> Value:
    """A new array, without axes for a number."""
    return leaf.astype(leaf.dtype) if is_array(leaf) else state.as_array(leaf)


def like_leaf(state: State, array: Value, leaf: Value, may_be_weak: bool = True) -> Value:
    """The inverse."""
    kind = number_type(leaf)
    if kind is None:
        return array
    return numbers.cast(state, array[()], (array.dtype, may_be_weak and kind[1]))
