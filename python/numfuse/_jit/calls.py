"""Calls: the user's functions are inlined, and others are compiled or called back."""

import ast
import ctypes
import dataclasses
import functools
import inspect
import math
from types import BuiltinFunctionType, CodeType
from typing import Any

import numpy

from .._core import NotCompiled, Scalar
from . import (
    attributes,
    builtin_calls,
    c_calls,
    containers,
    loops,
    numbers,
    numpy_calls,
    predictions,
)
from .callbacks import call_back, describe, fold, raise_in_python
from .frames import Frame
from .merging import dispatch
from .outside import C_FUNCTION
from .source import definition_of
from .state import State
from .statements import Statements
from .values import (
    UNBOUND,
    Address,
    Bound,
    Choice,
    Function,
    Iterable,
    Opaque,
    Record,
    Refused,
    Super,
    Unstageable,
    Value,
    is_array,
    is_constant,
    is_tuple,
    number_type,
    tuple_like,
)

_DEEPEST_CALL = 32
_MOST_CHOICES = 3


def _default(state: State, function: Function, arguments: ast.arguments, name: str) -> Value:
    if function.place is None:
        return function.defaults.get(name, UNBOUND)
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
    if node in state.open_functions or len(state.open_functions) > _DEEPEST_CALL:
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


def _dataclass_fields(
    state: State, cls: Any, args: list[Value], kwargs: dict[str, Value]
) -> dict[str, Value] | None:
    fields: Any = dataclasses.fields(cls)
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


def _instantiate(state: State, cls: Any, args: list[Value], kwargs: dict[str, Value]) -> Value:
    if issubclass(cls, tuple) and hasattr(cls, "_make"):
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
        call(state, method, args, kwargs)
    elif args or kwargs:
        return NotImplemented
    return record


def _call_method(state: State, method: Bound, args: list[Value], kwargs: dict[str, Value]) -> Value:
    receiver, name = method.receiver, method.function
    if isinstance(name, Function):
        return _call_function(state, name, [receiver, *args], kwargs)
    if type(receiver) is Choice:
        return dispatch(
            state,
            lambda one: call(state, attributes.get_attribute(state, one, name, True), args, kwargs),
            receiver,
        )
    result: Value = NotImplemented
    if is_array(receiver) or type(receiver) is Scalar:
        return _compiled_or_python(
            state,
            method,
            args,
            kwargs,
            lambda *values: numpy_calls.call_method(state, receiver, name, list(values), kwargs),
        )
    if type(receiver) is Address and name == "data_as" and is_constant(tuple(args)):
        result = Address(receiver.array, (*receiver.steps, (name, tuple(args))))
    elif (
        type(receiver) is Super
        and name == "__init__"
        and not (args or kwargs)
        and receiver.cls.__mro__[1:] == (object,)
    ):
        result = None
    elif is_tuple(receiver) or (type(receiver) is Record and receiver.cls in (list, dict)):
        result = builtin_calls.container_method(state, receiver, name, args, kwargs)
    elif type(receiver) in (str, int, float) and is_constant((*args, *kwargs.values())):
        result = fold(state, getattr(receiver, name), *args, **kwargs)
    if result is not NotImplemented:
        return result
    is_text = type(receiver) is str
    return call_back(
        state,
        method,
        *args,
        kwargs=kwargs,
        result=predictions.of_call(method, args, kwargs),
        only_reads=is_text,
        **({"reason": None} if is_text else {}),
        runs_user_code=False
        if type(receiver) is Opaque and receiver.cls is list and name == "append"
        else None,
    )


def _compiled_or_python(
    state: State,
    function: Value,
    args: list[Value],
    kwargs: dict[str, Value],
    compiled: Any,
    original: Value = None,
) -> Value:
    def attempt(*values: Value) -> Value:
        try:
            return compiled(*values)
        except NotCompiled as error:
            reason, is_bad_input = error.args
        return call_back(
            state,
            function,
            *values,
            kwargs=kwargs,
            reason=None if is_bad_input else reason,
            only_reads=True,
            result=predictions.of_call(original or function, list(values), kwargs),
        )

    # The first argument of `concatenate`, say, may have arrays whose dtype a loop changes.
    items = containers.items_of(state, args[0]) if args and containers.is_sequence(args[0]) else []
    if (
        0
        < sum(type(item) is Choice and is_array(item.options[0]) for item in items)
        <= _MOST_CHOICES
    ):
        return dispatch(state, lambda *plain: dispatch(state, attempt, plain, *args[1:]), *items)
    return dispatch(state, attempt, *args)


def _are_harmless(modes: dict[str, Value], args: list[Value]) -> bool:
    return all(
        type(mode) is str and mode in ("ignore", "warn") for mode in (*modes.values(), *args)
    )


def _call_library(
    state: State, function: Any, args: list[Value], kwargs: dict[str, Value]
) -> Value:
    original = numpy_calls.original_of(function)
    state.uses_numfuse |= original is not function
    are_constant = is_constant((*args, *kwargs.values()))
    is_builtin = isinstance(function, type | BuiltinFunctionType)
    is_math = getattr(math, getattr(function, "__name__", ""), None) is function
    if are_constant and (
        is_math
        or function in (*builtin_calls.PURE, ctypes.POINTER)
        or numpy_calls.is_foldable(original, args, kwargs)
    ):
        return fold(state, original, *args, **kwargs)
    if is_builtin and function in builtin_calls.HANDLERS and not kwargs:
        return _builtin(state, function, args)
    if function is dict and not args:
        return containers.new_container(state, dict, kwargs)
    if function in (print, *builtin_calls.PURE, *builtin_calls.RESULT_TYPES):
        return builtin_calls.in_python(state, function, args, kwargs)
    if is_math and not kwargs:
        return _compiled_or_python(
            state,
            function,
            args,
            {},
            lambda *values: numbers.math_function(state, function, *values),
        )
    if isinstance(function, C_FUNCTION) and not kwargs:
        return _compiled_or_python(
            state, function, args, {}, lambda *values: c_calls.call_c(state, function, list(values))
        )
    name, module = getattr(original, "__name__", ""), str(getattr(original, "__module__", ""))
    if original is numpy.seterr and not _are_harmless(kwargs, args):
        raise Unstageable("it changes how floating-point errors are handled", state.where)
    is_manager = (
        function is open
        or module.partition(".")[0] == "tqdm"
        or (function is numpy.errstate and _are_harmless(kwargs, args))
    )
    if numpy_calls.is_numpys(original) and "random" not in module and not is_manager:
        return _compiled_or_python(
            state,
            function,
            args,
            kwargs,
            lambda *values: numpy_calls.call_numpy(state, original, list(values), kwargs),
            original,
        )
    if function in (locals, globals, vars, eval, exec, dir) and (
        function in (eval, exec) or not args
    ):
        raise Unstageable(f"it calls {name}()", state.where)
    result = call_back(
        state, function, *args, kwargs=kwargs, result=predictions.of_call(original, args, kwargs)
    )
    if is_manager:
        result.lets_exceptions_through = True
    if type(result) is Opaque and module.partition(".")[0] == "tqdm":
        items = (
            loops.make_range(state, *args) if name.endswith("range") else args[0] if args else None
        )
        result.items = items if type(items) is Iterable or is_array(items) else None
        result.cls = function if isinstance(function, type) else None
    elif type(result) is Opaque and name in ("default_rng", "RandomState") and "random" in module:
        result.cls = getattr(numpy.random, "Generator" if name == "default_rng" else name)
    return result


def _builtin(state: State, function: Any, args: list[Value]) -> Value:
    try:
        return builtin_calls.HANDLERS[function](state, function, *args)
    except NotCompiled:
        return builtin_calls.in_python(state, function, args, {})


def call(state: State, callee: Value, args: list[Value], kwargs: dict[str, Value]) -> Value:
    def of(function: Value) -> Value:
        if type(function) is Function:
            return _call_function(state, function, args, kwargs)
        if type(function) is Bound:
            return _call_method(state, function, args, kwargs)
        if method := attributes.user_method(state, function, "__call__"):
            return of(method)
        if function is None or number_type(function):
            raise_in_python(state, function, *args, kwargs=kwargs)
        if not is_constant(function):
            return call_back(
                state, function, *args, kwargs=kwargs, reason="only Python knows what it is"
            )
        if isinstance(function, type) and (
            hasattr(function, "_make") or not state.outside.is_library(function)
        ):
            made = _instantiate(state, function, args, kwargs)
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
            return call_back(state, function, *args, kwargs=kwargs, reason=None, only_reads=True)
        return _call_library(state, function, args, kwargs)

    return dispatch(state, of, callee)


def connect(state: State) -> None:
    state.call = functools.partial(call, state)
    state.as_array = functools.partial(numpy_calls.as_array, state)
