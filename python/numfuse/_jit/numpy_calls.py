"""Calls of NumPy's functions and methods, through the same compiled forms that lazy code uses."""

import functools
from types import FunctionType
from typing import Any

import numpy

from .. import _core
from .._core import NotCompiled, Scalar
from .._functions import wrap
from .._namespace import DUCK_TYPED
from . import attributes, containers, growing, linear_algebra, numbers
from .merging import dispatch
from .state import State
from .values import (
    PYTHON_TYPES,
    Choice,
    Growing,
    Value,
    class_of,
    is_array,
    is_constant,
    is_integer,
    is_tuple,
    number_type,
    options_of,
)

_MOST_LISTED = 256
_OF_ONE_ELEMENT = ("sum", "prod", "mean", "min", "max")
_ARRAY_MAKERS = (numpy.array, numpy.asarray, numpy.asanyarray)
_PURE = (
    numpy.dtype,
    numpy.finfo,
    numpy.iinfo,
    numpy.result_type,
    numpy.promote_types,
    numpy.issubdtype,
    numpy.can_cast,
)
_IMPLEMENTATIONS = {getattr(function, "__wrapped__", function): function for function in DUCK_TYPED}
_TAKE_SEQUENCES = """concatenate stack hstack vstack dstack column_stack empty zeros ones full
    reshape transpose indices select""".split()
# Beyond the first, the position and name of the parameters for which a list means an array.
_TAKE_ARRAYS = {
    "take": [(1, "indices")],
    "searchsorted": [(1, "v")],
    "interp": [(1, "xp"), (2, "fp")],
    "at": [(1, "indices"), (2, "b")],
    "repeat": [(1, "repeats")],
    "where": [(1, "x"), (2, "y")],
    "cross": [(1, "b")],
    "tensordot": [(1, "b")],
}


# The same for those whose integers decide what the compiled form is made of.
_TAKE_CONSTANTS = {"pad": (1, "pad_width"), "diff": (1, "n"), "round": (1, "decimals")}


def original_of(function: Any) -> Any:
    """NumPy's own function, if this is numfuse's version of one."""
    if type(function) is _core.Function:
        return function.__wrapped__
    return (
        _IMPLEMENTATIONS.get(function, function) if isinstance(function, FunctionType) else function
    )


def is_numpys(function: Any) -> bool:
    return (
        isinstance(function, numpy.ufunc)
        or str(getattr(function, "__module__", "")).partition(".")[0] == "numpy"
    )


def _is_number_class(function: Any) -> bool:
    return isinstance(function, type) and issubclass(function, numpy.number | numpy.bool)


def _nested(
    state: State, value: Value, index: tuple[int, ...], leaves: dict[Any, Value]
) -> tuple[Any, ...]:
    """The shape of nested lists. Their numbers and arrays go into `leaves`."""
    if not containers.is_sequence(value):
        if (
            not (is_array(value) or all(map(number_type, options_of(value))))
            or len(leaves) >= _MOST_LISTED
        ):
            raise NotCompiled("the list is not a short one of numbers or arrays", False)
        leaves[index] = value
        return value.shape if is_array(value) else ()
    shapes = [
        _nested(state, item, (*index, i), leaves)
        for i, item in enumerate(containers.items_of(state, value))
    ]
    for shape in shapes[1:]:
        if len(shape) != len(shapes[0]) or not all(map(state.program.are_equal, shape, shapes[0])):
            raise NotCompiled("the items of the list may differ in shape", False)
    return (len(shapes), *(shapes[0] if shapes else ()))


def as_array(state: State, value: Value, dtype: Any = None) -> Value:
    """`numpy.array` of numbers and arrays in nested lists."""
    if type(value) is Growing:
        table = growing.as_array(state, value)
        return table if dtype is None else table.astype(dtype, copy=False)
    leaves: dict[Any, Value] = {}
    shape = _nested(state, value, (), leaves)
    if dtype is None:
        # A number of several types must give the same dtype with the narrowest as with the widest.
        options = [
            [
                option.dtype if is_array(option) else numpy.dtype(class_of(option))
                for option in options_of(leaf)
            ]
            for leaf in leaves.values()
        ]
        dtype, widest = (
            numpy.result_type(*map(pick, options or [[numpy.dtype(float)]])) for pick in (min, max)
        )
        if dtype != widest:
            raise NotCompiled("its dtype depends on the path taken", False)
    array = wrap(numpy.empty)(shape, dtype)
    for index, leaf in leaves.items():
        dispatch(
            state,
            functools.partial(array.__setitem__, index),
            numbers.for_array(state, leaf, array),
        )
    return array


def _plain(state: State, value: Value) -> Value:
    """An argument as the compiled forms take it."""
    value = numbers.as_index(state, value) if type(value) is Choice else value
    if containers.is_sequence(value):
        items = [_plain(state, item) for item in containers.items_of(state, value)]
        return tuple(items) if is_tuple(value) else items
    if type(value) is slice:
        return slice(*(_plain(state, bound) for bound in (value.start, value.stop, value.step)))
    if not (is_array(value) or type(value) is Scalar or is_constant(value)):
        raise NotCompiled("one of its arguments is known only to Python", False)
    return value


def _with_constants(state: State, value: Value) -> Value:
    if isinstance(value, tuple | list):
        return type(value)(_with_constants(state, item) for item in value)
    known = state.constant(value) if type(value) is Scalar and is_integer(value) else None
    return value if known is None else known


def _converted(
    state: State, convert: Any, args: list[Value], kwargs: dict[str, Value]
) -> tuple[list[Value], dict[str, Value]]:
    return (
        [convert(state, argument) for argument in args],
        {key: convert(state, value) for key, value in kwargs.items()},
    )


def call_form(
    state: State, form: Any, name: str, args: list[Value], kwargs: dict[str, Value]
) -> Value:
    args, kwargs = _converted(state, _plain, args, kwargs)
    for position, parameter in _TAKE_ARRAYS.get(name, ()):
        holder: Any = kwargs if parameter in kwargs else args if position < len(args) else {}
        key = parameter if holder is kwargs else position
        if holder and type(holder[key]) is list:
            holder[key] = as_array(state, _as_tuples(holder[key]))
    position, parameter = _TAKE_CONSTANTS.get(name, (len(args), ""))
    if parameter in kwargs:
        kwargs[parameter] = _with_constants(state, kwargs[parameter])
    elif position < len(args):
        args[position] = _with_constants(state, args[position])
    try:
        result = form(*args, **kwargs)
    except NotCompiled as error:
        # An axis, say, has to be a constant.
        if "only at run time" in error.args[0] and name not in ("reshape", "ravel"):
            args, kwargs = _converted(state, _with_constants, args, kwargs)
        elif axes := kwargs.keys() & {"axis", "axes", "k", "offset"}:
            kwargs.update({key: _with_constants(state, kwargs[key]) for key in axes})
        else:
            raise
        result = form(*args, **kwargs)
    if type(result) is list:
        return containers.new_list(state, result)
    return result


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if type(value) is list else value


def _on_numbers(state: State, function: Any, args: list[Value]) -> Value:
    if isinstance(function, numpy.ufunc):
        fits = len(args) == function.nin
        return numbers.numpy_ufunc(state, function.__name__, *args) if fits else NotImplemented
    if function is numpy.clip and len(args) == 3:
        return state.program.ufunc("clip", *args)
    if len(args) != 1:
        return NotImplemented
    if _is_number_class(function) and (kind := number_type(function(0))):
        is_checked = class_of(args[0]) in PYTHON_TYPES or kind[0].kind not in "iu"
        return (
            state.program.stored_as(args[0], kind[0])
            if is_checked
            else numbers.cast(state, args[0], kind)
        )
    if function in (numpy.real, numpy.imag):
        return attributes.get_attribute(state, args[0], function.__name__)
    if function.__name__ in _OF_ONE_ELEMENT:
        return call_numpy(state, function, [as_array(state, args[0])], {})
    if function in (numpy.isscalar, numpy.ndim, numpy.shape, numpy.size):
        return function(0)
    return NotImplemented


def call_numpy(state: State, function: Any, args: list[Value], kwargs: dict[str, Value]) -> Value:
    """Raises `NotCompiled` if there is no compiled form for these arguments."""
    if (
        function in (numpy.ndarray, _core.ndarray)
        and len(args) <= 2
        and set(kwargs) <= {"shape", "dtype", "order"}
    ):
        function = numpy.empty
    name = function.__name__
    if (
        args
        and type(args[0]) is Growing
        and function in growing.JOINERS
        and set(kwargs) <= {"axis"}
    ):
        return growing.join(state, function, *args[:2], **kwargs)
    if name not in _TAKE_SEQUENCES:
        args = [growing.as_array(state, a) if type(a) is Growing else a for a in args]
    if (
        function in _ARRAY_MAKERS
        and args
        and not is_array(args[0])
        and len(args) + len(kwargs) <= 2
        and set(kwargs) <= {"dtype"}
    ):
        return as_array(state, args[0], _plain(state, args[1] if args[1:] else kwargs.get("dtype")))
    if args and not kwargs and all(number_type(a) or type(a) is int for a in args):
        result = _on_numbers(state, function, args)
        if result is not NotImplemented:
            return result
    if function in linear_algebra.COMPILED and not kwargs and all(map(is_array, args)):
        return linear_algebra.call(state, function, args)
    if isinstance(function, type):
        is_cast = len(args) == 1 and not kwargs and is_array(args[0]) and args[0].ndim > 0
        if is_cast and _is_number_class(function):
            return args[0].astype(function, copy=False)
        raise NotCompiled("it has no compiled form", False)
    if name not in _TAKE_SEQUENCES and function not in DUCK_TYPED:
        count = (
            function.nin
            if isinstance(function, numpy.ufunc)
            else 2
            if name in ("dot", "matmul")
            else 1
        )
        args = [
            as_array(state, a) if i < count and containers.is_sequence(a) else a
            for i, a in enumerate(args)
        ]
    if function not in DUCK_TYPED:
        return call_form(state, wrap(function), name, args, kwargs)
    if not (args and is_array(args[0])):
        raise NotCompiled("its argument is not an array", False)
    # This is NumPy's own Python, which needs its axes as constants.
    args, kwargs = _converted(state, _with_constants, *_converted(state, _plain, args, kwargs))
    try:
        return getattr(function, "__wrapped__", function)(*args, **kwargs)
    except (TypeError, ValueError, IndexError) as error:
        raise NotCompiled(str(error), not isinstance(error, TypeError)) from None


def is_foldable(function: Any, args: list[Value], kwargs: dict[str, Value]) -> bool:
    """Whether calling it now, with these constants, gives a constant and has no effect."""
    if function in _PURE:
        return True
    return (
        (_is_number_class(function) or isinstance(function, numpy.ufunc))
        and not kwargs
        and all(type(a) is int or number_type(a) for a in args)
    )


def call_method(
    state: State, receiver: Value, name: str, args: list[Value], kwargs: dict[str, Value]
) -> Value:
    """Of an array, a scalar or a ufunc. Raises `NotCompiled`."""
    if isinstance(receiver, numpy.ufunc):
        return call_form(state, wrap(getattr(original_of(receiver), name)), name, args, kwargs)
    if is_array(receiver):
        if name == "item" and not args and receiver.ndim == 0:
            return call_method(state, receiver[()], name, [], {})
        if name == "copy_to_host" and not args:
            return call_method(state, receiver, "copy", ["K"], {})
        member = vars(_core.ndarray).get(name)
        if type(member) is not _core.Method:
            raise NotCompiled("it has no compiled form", False)
        return call_form(state, member, name, [receiver, *args], kwargs)
    if name in ("conjugate", "conj") and not args and (name == "conjugate" or not receiver.weak):
        return numbers.cast(
            state, state.program.ufunc("conjugate", receiver), (receiver.dtype, receiver.weak)
        )
    if name in _OF_ONE_ELEMENT and not (receiver.weak or args or kwargs):
        return call_method(state, as_array(state, receiver), name, [], {})
    if name == "item" and not receiver.weak and not args:
        return numbers.to_python(state, receiver)
    if name == "astype" and not receiver.weak and len(args) == 1 and is_constant(args[0]):
        return numbers.cast(state, receiver, (numpy.dtype(args[0]), False))
    raise NotCompiled("it has no compiled form", False)
