"""Calls of what the user has not written: compiled where they can be, or else called back."""

import cmath
import ctypes
import logging
import math
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy

from .._core import NotCompiled, Scalar
from . import (
    attributes,
    builtin_calls,
    c_calls,
    containers,
    derivatives,
    growing,
    loops,
    numbers,
    numpy_calls,
    observed,
    operators,
    predictions,
    sparse,
    substitutes,
    thread_numbers,
    thread_output,
)
from .callbacks import call_back, call_library_for, describe, fold, not_compiled
from .merging import dispatch
from .outside import C_FUNCTION
from .state import State
from .values import (
    FLOAT,
    Address,
    Bound,
    Choice,
    Growing,
    Iterable,
    Opaque,
    Record,
    Super,
    Unstageable,
    Value,
    class_of,
    is_array,
    is_constant,
    is_tuple,
    number_type,
)

_MOST_CHOICES = 3
_VIEW_OR_COPY = ("ravel", "reshape", "ascontiguousarray", "asfortranarray")
_WRITE_TO_FIRST = ("at", "copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask")
_LOG_LEVELS = ("debug", "info", "warning", "error", "critical", "log")


def in_library(state: State, function: Value, args: list[Value], kwargs: dict[str, Value]) -> Value:
    """NotImplemented unless it is work that a library is meant to do, of a known type."""
    firsts = [a.options[0] if type(a) is Choice else a for a in args]
    kind = predictions.of_library_call(state, function, firsts, kwargs)
    if not kind:
        return NotImplemented
    if Choice in map(type, args):
        return dispatch(state, lambda *values: state.call(function, list(values), kwargs), *args)
    return call_library_for(state, function, args, kwargs, kind)


def _log(state: State, function: Value, args: list[Value], kwargs: dict[str, Value]) -> Value:
    return call_back(state, function, *args, kwargs=kwargs, effect="shows")


def call_method(state: State, method: Bound, args: list[Value], kwargs: dict[str, Value]) -> Value:
    receiver, name = method.receiver, method.function
    assert isinstance(name, str)
    if type(receiver) is Choice:
        return dispatch(
            state,
            lambda one: state.call(attributes.get_attribute(state, one, name, True), args, kwargs),
            receiver,
        )
    result: Value = NotImplemented
    if is_array(receiver) or isinstance(receiver, Scalar | numpy.ufunc):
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
        and not any(name in vars(cls) for cls in receiver.classes[:-1])
    ):
        result = None
    elif type(receiver) is Growing and name == "append" and len(args) == 1 and not kwargs:
        return growing.append(state, receiver, args[0])
    elif is_tuple(receiver) or (type(receiver) is Record and receiver.cls in (list, dict)):
        result = builtin_calls.container_method(state, receiver, name, args, kwargs)
    elif type(receiver) in (str, int, float) and is_constant((*args, *kwargs.values())):
        result = fold(state, getattr(receiver, name), *args, **kwargs)
    if result is not NotImplemented:
        return result
    if (result := in_library(state, method, args, kwargs)) is not NotImplemented:
        return result
    if name in _LOG_LEVELS and issubclass(class_of(receiver) or object, logging.Logger):
        return _log(state, method, args, kwargs)
    is_text = type(receiver) is str
    result = call_back(
        state,
        method,
        *args,
        kwargs=kwargs,
        result=predictions.of_call(state, method, args, kwargs),
        only_reads=is_text,
        **({"reason": None, "effect": "shows"} if is_text else {}),
        runs_user_code=False
        if type(receiver) is Opaque and receiver.cls is list and name == "append"
        else None,
        takes_numpy=name == "solve" and type(receiver) is Opaque and receiver.is_library,
    )
    if name in ("tocsr", "tocsc", "copy", "transpose"):
        attributes.keep_sparse_type(receiver, result)
    return result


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
            refusal = error
        if kind := predictions.of_library_call(state, original or function, list(values), kwargs):
            return call_library_for(state, original or function, values, kwargs, kind)
        return not_compiled(
            state,
            refusal,
            function,
            *values,
            kwargs=kwargs,
            only_reads=True,
            result=predictions.of_call(state, original or function, list(values), kwargs),
        )

    name = describe(original or function)
    state.reshapes += name in _VIEW_OR_COPY
    # Only what is read may be copied, and a ufunc's last arguments may be its outputs.
    first = int(name in _WRITE_TO_FIRST + _VIEW_OR_COPY)
    end = getattr(original, "nin", len(args))
    receiver = function.receiver if type(function) is Bound else None
    args = [*args[:first], *observed.operands(state, receiver, *args[first:end])[1:], *args[end:]]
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


def _is_math(function: Any) -> bool:
    return getattr(math, getattr(function, "__name__", ""), None) is function


def _in_kernel(state: State, function: Any, args: list[Value], kwargs: dict[str, Value]) -> Value:
    """NotImplemented unless the call means something else there."""
    if function is print:
        return thread_output.add(state, args, kwargs)
    function = numpy.exp if function is cmath.exp else numpy_calls.original_of(function)
    if kwargs or not args or not all(type(a) is int or number_type(a) for a in args):
        return NotImplemented
    if isinstance(function, type) and issubclass(function, numpy.integer) and len(args) == 1:
        if thread_numbers.dtype_of(args[0]).kind != "c":
            return thread_numbers.converted(state, args[0], function)
    elif isinstance(function, numpy.ufunc) and len(args) == function.nin:
        args = thread_numbers.for_ufunc(state, function, args)
        return _compiled_or_python(
            state,
            function,
            args,
            {},
            lambda *values: numbers.numpy_ufunc(state, function.__name__, *values),
        )
    elif _is_math(function) and is_constant(tuple(args)):
        try:
            return function(*args)
        except (ArithmeticError, TypeError, ValueError):  # A kernel gives NaN or an infinity.
            return state.call(function, [state.program.cast(a, *FLOAT) for a in args], {})
    return NotImplemented


def call_library(state: State, function: Any, args: list[Value], kwargs: dict[str, Value]) -> Value:
    if isinstance(function, FunctionType) and function in derivatives.HANDLERS:
        return derivatives.HANDLERS[function](state, *args)
    if state.kernel and (result := _in_kernel(state, function, args, kwargs)) is not NotImplemented:
        return result
    original = numpy_calls.original_of(function)
    state.uses_numfuse |= original is not function
    are_constant = is_constant((*args, *kwargs.values())) and not any(
        attributes.has_own(state, argument, *builtin_calls.HOOKS)
        or (function in (str, repr, format) and attributes.has_own_text(state, argument))
        for argument in args
    )
    if state.levels and not are_constant:
        substituted = substitutes.call_substitute(state, original, args, kwargs)
        if substituted is not NotImplemented:
            return substituted
    is_builtin = isinstance(function, type | BuiltinFunctionType)
    is_math = _is_math(function)
    if are_constant and (
        is_math
        or function in (*builtin_calls.PURE, ctypes.POINTER)
        or numpy_calls.is_foldable(original, args, kwargs)
    ):
        return fold(state, original, *args, **kwargs)
    if is_builtin and function in builtin_calls.HANDLERS and not kwargs:
        return _builtin(state, function, args)
    if (
        is_builtin
        and function in numbers.UFUNCS
        and not kwargs
        and len(args) == getattr(numpy, numbers.UFUNCS[function]).nin
    ):
        return (operators.binary if args[1:] else operators.unary)(state, function, *args)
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
    if module == "logging" and name in _LOG_LEVELS:
        return _log(state, function, args, kwargs)
    if function in (locals, globals, vars, eval, exec, delattr) or (function is dir and not args):
        raise Unstageable(f"it calls {name}()", state.where)
    if (result := in_library(state, function, args, kwargs)) is not NotImplemented:
        return result
    result = call_back(
        state,
        function,
        *args,
        kwargs=kwargs,
        result=predictions.of_call(state, original, args, kwargs),
        takes_numpy=module.startswith("scipy."),
    )
    if type(result) is Opaque:
        result.matrix = sparse.of_matrix(function, args, kwargs)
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
