"""Instances of the user's classes and named tuples that a staged function makes."""

import dataclasses
import inspect
from typing import Any

from . import (
    attributes,
    containers,
)
from .state import State
from .values import (
    Value,
    is_constant,
    is_plain_tuple,
    tuple_like,
)


def _dataclass_fields(
    state: State, cls: Any, args: list[Value], kwargs: dict[str, Value]
) -> dict[str, Value] | None:
    """What its generated `__init__` would assign, unless that does more."""
    fields: Any = dataclasses.fields(cls)
    if "__dataclass_fields__" not in vars(cls) or any(
        "InitVar" in str(field.type) for field in cls.__dataclass_fields__.values()
    ):
        return None
    hook = "__getattribute__" if cls.__dataclass_params__.frozen else "__setattr__"
    if not all(attributes.is_plain(cls, field.name, hook) for field in fields):
        return None
    try:
        given = dict(inspect.signature(cls).bind(*args, **kwargs).arguments)
    except TypeError:
        return None
    values = {}
    for field in fields:
        if field.name in given:
            values[field.name] = given.pop(field.name)
        elif field.default is not dataclasses.MISSING and is_constant(field.default):
            values[field.name] = field.default
        elif field.default_factory in (list, dict):
            values[field.name] = containers.new_container(
                state, field.default_factory, {}, (state.site, field.name)
            )
        elif field.init or field.default_factory is not dataclasses.MISSING:
            return None
    return None if given else values


def instantiate(state: State, cls: Any, args: list[Value], kwargs: dict[str, Value]) -> Value:
    """NotImplemented if Python must make it."""
    if issubclass(cls, tuple) and hasattr(cls, "_make"):
        if not is_plain_tuple(cls):
            return NotImplemented
        try:
            bound = inspect.signature(cls).bind(*args, **kwargs)
        except TypeError:
            return NotImplemented
        bound.apply_defaults()
        return (
            tuple_like(cls, bound.args)
            if cls.__new__.__code__.co_filename == "<string>"
            else NotImplemented
        )
    key = (state.path, state.site, cls)
    is_plain = (
        cls.__new__ is object.__new__
        and type(cls).__call__ is type.__call__
        and not hasattr(cls, "__del__")
    )
    if key in state.hints.opaque or not is_plain or inspect.isabstract(cls):
        return NotImplemented
    initializer = getattr(cls.__init__, "__code__", None)
    if (
        hasattr(cls, "__dataclass_fields__")
        and initializer
        and initializer.co_filename == "<string>"
    ):
        fields = _dataclass_fields(state, cls, args, kwargs)
        if fields is None:
            return NotImplemented
        record = state.new_record(cls, key, fields)
        name, args, kwargs = "__post_init__", [], {}
    else:
        record, name = state.new_record(cls, key, {}), "__init__"
    if method := attributes.user_method(state, record, name):
        if state.call(method, args, kwargs) is not None and name == "__init__":
            state.hints.opaque.add(key)  # Python checks the result.
            state.restage()
    elif args or kwargs or getattr(cls, name, object.__init__) is not object.__init__:
        return NotImplemented  # A library's method, say, has to run in Python.
    return record
