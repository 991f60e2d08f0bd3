"""Calls, and the inlining of the user's functions."""

import ast
import functools
import inspect
from types import CodeType

from . import (
    attributes,
    containers,
    library_rules,
    numpy_calls,
)
from .callbacks import call_back, describe, raise_in_python
from .frames import Frame
from .instances import instantiate
from .library_calls import call_library, call_method, in_library
from .merging import dispatch
from .source import definition_of
from .state import State
from .statements import Statements
from .values import (
    STAGED_MARK,
    UNBOUND,
    Bound,
    Function,
    Opaque,
    Refused,
    Special,
    Value,
    is_constant,
    number_type,
)

_DEEPEST_CALL = 32


def _default(state: State, function: Function, arguments: ast.arguments, name: str) -> Value:
    if function.place is None:
        return function.defaults.get(name, UNBOUND)
    if STAGED_MARK in function.globals:  # Nobody changes these, so they are constants.
        default = inspect.signature(function.place.example).parameters[name].default
        return UNBOUND if default is inspect.Parameter.empty else default
    outside = state.outside
    positional = [parameter.arg for parameter in (*arguments.posonlyargs, *arguments.args)]
    if name in positional:
        defaults = outside.read(function.place, "attribute", "__defaults__") or ()
        return dict(zip(reversed(positional), reversed(defaults), strict=False)).get(name, UNBOUND)
    return (
        outside.read(outside.step(function.place, "attribute", "__kwdefaults__"), "item", name)
        if function.place.example.__kwdefaults__
        else UNBOUND
    )


def _bind(
    state: State,
    function: Function,
    arguments: ast.arguments,
    args: list[Value],
    kwargs: dict[str, Value],
) -> dict[str, Value]:
    positional = [parameter.arg for parameter in (*arguments.posonlyargs, *arguments.args)]
    by_name = [parameter.arg for parameter in (*arguments.args, *arguments.kwonlyargs)]
    bound = dict(zip(positional, args, strict=False))
    others = {name: value for name, value in kwargs.items() if name not in by_name}
    fits = (arguments.vararg or len(args) <= len(positional)) and (arguments.kwarg or not others)
    for name in dict.fromkeys(positional + by_name):
        if name in kwargs and name in by_name:
            fits = fits and name not in bound
            bound[name] = kwargs[name]
        elif name not in bound:
            bound[name] = _default(state, function, arguments, name)
    if not fits or any(value is UNBOUND for value in bound.values()):
        if state.kernel:
            state.refuse_in_kernel(
                f"{len(args) + len(kwargs)} arguments do not fit {describe(function)}, "
                f"which takes ({', '.join(positional)})"
            )
        state.fail(
            "TypeError", f"the arguments do not fit the parameters of {describe(function)}()"
        )
    if arguments.vararg:
        bound[arguments.vararg.arg] = tuple(args[len(positional) :])
    if arguments.kwarg:
        bound[arguments.kwarg.arg] = containers.new_container(state, dict, others, arguments)
    return bound


def inline(state: State, function: Function, args: list[Value], kwargs: dict[str, Value]) -> Value:
    source = function.source
    node = definition_of(source) if isinstance(source, CodeType) else source
    is_open = node in state.open_functions and STAGED_MARK not in function.globals
    if is_open or len(state.open_functions) > _DEEPEST_CALL:
        raise Refused("it is recursive")
    outer = state.where, state.function_name, state.site
    with state.within((state.site, node)):
        frame = Frame(state, function, node, _bind(state, function, node.args, args, kwargs))
        state.open_functions.append(node)
        state.function_name = getattr(node, "name", "<lambda>")
        try:
            return Statements(state, frame).run_function()
        finally:
            state.open_functions.pop()
            where, state.function_name, state.site = outer
            state.move_to(*where)


def _call_function(
    state: State, function: Function, args: list[Value], kwargs: dict[str, Value]
) -> Value:
    key = (state.path, state.site, function.source)
    if key in state.hints.in_python:
        return call_back(state, function, *args, kwargs=kwargs, reason=state.hints.in_python[key])
    try:
        return inline(state, function, args, kwargs)
    except Refused as refusal:
        state.hints.in_python[key] = str(refusal)
        state.restage()


def call(state: State, callee: Value, args: list[Value], kwargs: dict[str, Value]) -> Value:
    def of(function: Value) -> Value:
        if type(function) is Function:
            return _call_function(state, function, args, kwargs)
        if type(function) is Special:
            return function.call(*args, **kwargs)
        if type(function) is Bound and type(function.function) is Function:
            return _call_function(state, function.function, [function.receiver, *args], kwargs)
        if type(function) is Bound:
            return call_method(state, function, args, kwargs)
        if method := attributes.user_method(state, function, "__call__"):
            return of(method)
        if function is None or number_type(function):
            raise_in_python(state, function, *args, kwargs=kwargs)
        if not is_constant(function):
            if (result := in_library(state, function, args, kwargs)) is not NotImplemented:
                return result
            return call_back(
                state,
                function,
                *args,
                kwargs=kwargs,
                reason="only Python knows what it is",
                takes_numpy=type(function) is Opaque and function.is_library,
            )
        if isinstance(function, type) and (
            hasattr(function, "_make") or not state.outside.is_library(function)
        ):
            made = instantiate(state, function, args, kwargs)
            if made is not NotImplemented:
                return made
            return call_back(
                state,
                function,
                *args,
                kwargs=kwargs,
                reason=None
                if issubclass(function, BaseException)
                else "the object is used by Python",
            )
        if isinstance(function, type) and issubclass(function, BaseException):
            return call_back(
                state, function, *args, kwargs=kwargs, reason=None, only_reads=True, effect="shows"
            )
        return call_library(state, function, args, kwargs)

    return dispatch(state, of, callee)


def connect(state: State) -> None:
    state.call = functools.partial(call, state)
    state.as_array = functools.partial(numpy_calls.as_array, state)
    state.call_with_rule = functools.partial(library_rules.call_with_rule, state)
