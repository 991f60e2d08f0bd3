"""Python's built-in functions, and the methods of lists and dicts.

Each gives NotImplemented for arguments that it leaves to Python.
"""

import operator
from collections.abc import Callable
from typing import Any

from .._core import Scalar
from . import attributes, containers, indexing, loops, numbers, operators, thread_numbers
from .callbacks import call_back
from .merging import branch, dispatch
from .state import State
from .sums import Sum
from .values import (
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    STRICT_ZIP,
    Function,
    Iterable,
    Opaque,
    Unstageable,
    Value,
    class_of,
    is_array,
    is_constant,
    is_tuple,
    number_type,
)

Handler = Callable[..., Value]
HANDLERS: dict[Any, Handler] = {}
# With constants these can run while staging, and with anything else they only read.
PURE = (
    abs,
    bin,
    bool,
    chr,
    complex,
    divmod,
    float,
    format,
    hex,
    int,
    len,
    max,
    min,
    ord,
    pow,
    repr,
    round,
    str,
    sum,
)
# Through these they would run the user's code, even for a constant.
HOOKS = [f"__{name}__" for name in "abs add bool complex float index int len pow round".split()]
RESULT_TYPES = {
    len: INT,
    int: INT,
    float: FLOAT,
    bool: BOOL,
    complex: COMPLEX,
    isinstance: BOOL,
    hasattr: BOOL,
    any: BOOL,
    all: BOOL,
}


def _handles(*functions: Any, sees_choices: bool = False) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        def for_each_option(state: State, function: Any, *args: Value) -> Value:
            def plain(*values: Value) -> Value:
                result = handler(state, function, *values)
                return (
                    in_python(state, function, list(values), {})
                    if result is NotImplemented
                    else result
                )

            return plain(*args) if sees_choices else dispatch(state, plain, *args)

        HANDLERS.update(dict.fromkeys(functions, for_each_option))
        return handler

    return register


def in_python(state: State, function: Any, args: list[Value], kwargs: dict[str, Value]) -> Value:
    is_text = function in (print, str, repr, format)
    result = call_back(
        state,
        function,
        *args,
        kwargs=kwargs,
        reason=None if is_text else "it has no compiled form for these arguments",
        result=RESULT_TYPES.get(function),
        only_reads=is_text or function in (len, bool, isinstance, sum),
        runs_user_code=False if is_text else None,
        effect="shows" if is_text else None,
    )
    if is_text and function is not print:
        result.cls = str
    return result


def _number(value: Value) -> Value:
    return value[()] if is_array(value) and value.ndim == 0 else value


@_handles(int, float, complex)
def _convert(state: State, function: Any, *args: Value) -> Value:
    args = tuple(map(_number, args))
    if not args or not all(map(number_type, args)):
        return NotImplemented
    if function is complex and len(args) == 2:
        return state.program.complex(*(numbers.to_float(state, part) for part in args))
    if len(args) > 1:
        return NotImplemented
    if (
        state.kernel
        and thread_numbers.dtype_of(args[0]).kind in {int: "iu", float: "f", complex: "c"}[function]
    ):
        return args[0]
    if function is complex:
        return numbers.cast(state, args[0], COMPLEX)
    return (numbers.to_int if function is int else numbers.to_float)(state, args[0])


@_handles(bool, sees_choices=True)
def _bool(state: State, _: Any, *args: Value) -> Value:
    return operators.truth(state, args[0]) if len(args) == 1 else NotImplemented


@_handles(abs, sees_choices=True)
def _abs(state: State, _: Any, *args: Value) -> Value:
    return operators.unary(state, abs, args[0]) if len(args) == 1 else NotImplemented


@_handles(pow, divmod)
def _arithmetic(state: State, function: Any, *args: Value) -> Value:
    if len(args) != 2 or not all(is_array(a) or number_type(a) for a in args):
        return NotImplemented
    if function is pow:
        return operators.binary(state, operator.pow, *args)
    return tuple(operators.binary(state, part, *args) for part in (operator.floordiv, operator.mod))


@_handles(round)
def _round(state: State, _: Any, *args: Value) -> Value:
    return (
        numbers.to_int(state, args[0], "rint")
        if len(args) == 1 and number_type(args[0])
        else NotImplemented
    )


@_handles(len)
def _len(state: State, _: Any, *args: Value) -> Value:
    if len(args) != 1:
        return NotImplemented
    if attributes.has_own(state, args[0], "__len__"):
        return operators.length(state, args[0])
    sequence = (
        None
        if type(args[0]) is Opaque or class_of(args[0]) is None
        else loops.sequence_of(state, args[0])
    )
    return numbers.apply(state, "maximum", sequence.length, 0) if sequence else NotImplemented


def better_of(state: State, function: Any, best: Value, other: Value) -> Value:
    """As `min` or `max` of two: the first, unless the other beats it."""
    kind = number_type(best)
    if kind == number_type(other) == INT:
        return numbers.apply(state, "minimum" if function is min else "maximum", best, other)
    beats = operators.truth(
        state, operators.binary(state, operator.lt if function is min else operator.gt, other, best)
    )
    if kind and kind == number_type(other) and type(beats) is Scalar:
        chosen = state.program.ufunc("where", beats, other, best)
        return state.pass_on(numbers.cast(state, chosen, kind))
    return branch(state, beats, lambda: other, lambda: best)


@_handles(min, max, sees_choices=True)
def _extreme(state: State, function: Any, *args: Value) -> Value:
    if len(args) == 1 and is_array(args[0]) and args[0].ndim == 1:
        array = args[0]
        state.program.fail_if(
            numbers.apply(state, "equal", array.shape[0], 0), "ValueError", "the sequence is empty"
        )
        return fold_items(
            state, array[1:], array[0], lambda best, item: better_of(state, function, best, item)
        )
    items = (
        list(args)
        if len(args) > 1
        else loops.all_items(state, args[0])
        if args and containers.is_sequence(args[0])
        else None
    )
    if not items:
        return NotImplemented
    best = items[0]
    for item in items[1:]:
        best = better_of(state, function, best, item)
    return best


def fold_items(
    state: State, items: Value, first: Value, combine: Callable[[Value, Value], Value]
) -> Value:
    key = (state.path, state.site, "fold")
    total = state.new_cell(key, first)
    loops.iterate(
        state,
        loops.Loop(key, [total]),
        items,
        lambda item: state.write(total, combine(total.value, item)),
    )
    return total.value


@_handles(sum)
def _sum(state: State, _: Any, *args: Value) -> Value:
    if len(args) not in (1, 2) or type(args[0]) is Opaque:
        return NotImplemented
    first = args[1] if args[1:] else 0
    key = (state.path, state.site, "sum")
    if key in state.hints.in_python or class_of(first) in (str, bytes, bytearray):
        return NotImplemented
    running = Sum(state, key, first)

    def add(item: Value) -> None:
        if running.needs_python(item):
            state.hints.in_python[key] = "only Python knows whether it adds floats"
            state.restage()
        running.add(item)

    loops.iterate(state, loops.Loop(key, [running.total]), args[0], add)
    return running.result()


@_handles(any, all)
def _any_or_all(state: State, function: Any, *args: Value) -> Value:
    if len(args) != 1 or type(args[0]) is Opaque:
        return NotImplemented
    name = "bitwise_or" if function is any else "bitwise_and"

    def combine(sofar: Value, item: Value) -> Value:
        if number_type(item):  # Testing it has no effect, so it needs no branch.
            return numbers.apply(state, name, sofar, operators.truth(state, item))
        sides = (lambda: operators.truth(state, item), lambda: sofar)
        return branch(state, sofar, *(sides if function is all else sides[::-1]))

    return fold_items(state, args[0], function is all, combine)


@_handles(range, sees_choices=True)
def _range(state: State, _: Any, *args: Value) -> Value:
    args = tuple(
        call_back(state, operator.index, a, result=INT, reason=None)
        if type(a) is Opaque
        else _number(a)
        for a in args
    )
    return loops.make_range(state, *args)


@_handles(tuple, list)
def _collect(state: State, function: Any, *args: Value) -> Value:
    items = (
        []
        if not args
        else None
        if type(args[0]) is Opaque or args[1:]
        else loops.all_items(state, args[0])
    )
    if items is None:
        return NotImplemented
    return tuple(items) if function is tuple else containers.new_list(state, items)


@_handles(slice, sees_choices=True)
def _slice(state: State, _: Any, *args: Value) -> Value:
    return slice(*args) if 1 <= len(args) <= 3 else NotImplemented


@_handles(isinstance)
def _isinstance(state: State, _: Any, *args: Value) -> Value:
    if len(args) != 2 or class_of(args[0]) is None or not is_constant(args[1]):
        return NotImplemented
    try:
        return issubclass(class_of(args[0]), args[1])
    except TypeError:
        return NotImplemented


@_handles(type)
def _type(state: State, _: Any, *args: Value) -> Value:
    return (
        class_of(args[0]) or NotImplemented
        if len(args) == 1 and not is_array(args[0])
        else NotImplemented
    )


@_handles(callable)
def _callable(state: State, _: Any, *args: Value) -> Value:
    if len(args) == 1 and (type(args[0]) is Function or is_constant(args[0])):
        return type(args[0]) is Function or callable(args[0])
    return NotImplemented


@_handles(getattr, setattr, sees_choices=True)
def _attribute(state: State, function: Any, *args: Value) -> Value:
    if function is setattr and len(args) == 3 and type(args[1]) is not str:
        raise Unstageable("it sets an attribute whose name is not known", state.where)
    if len(args) != (2 if function is getattr else 3) or type(args[1]) is not str:
        return NotImplemented
    if function is getattr:
        return attributes.get_attribute(state, *args)
    attributes.set_attribute(state, *args)
    return None


@_handles(operator.setitem, sees_choices=True)
def _setitem(state: State, _: Any, *args: Value) -> Value:
    if len(args) != 3:
        return NotImplemented
    indexing.set_item(state, *args)
    return None


def make_iterable(function: Any, args: list[Value], kwargs: dict[str, Value]) -> Value:
    """What `zip`, `enumerate` or `reversed` gives to a loop that uses it at once."""
    if function is enumerate and args and len(args) + len(kwargs) <= 2 and set(kwargs) <= {"start"}:
        first = args[1] if args[1:] else kwargs.get("start", 0)
        return (
            Iterable(enumerate, (args[0], first)) if number_type(first) == INT else NotImplemented
        )
    if (
        function is zip
        and set(kwargs) <= {"strict"}
        and type(is_strict := kwargs.get("strict", False)) is bool
    ):
        return Iterable(STRICT_ZIP if is_strict else zip, tuple(args))
    return (
        Iterable(reversed, tuple(args))
        if function is reversed and len(args) == 1 and not kwargs
        else NotImplemented
    )


def container_method(
    state: State, record: Value, name: str, args: list[Value], kwargs: dict[str, Value]
) -> Value:
    if is_tuple(record):
        if name == "_replace" and not args and set(kwargs) <= set(getattr(record, "_fields", ())):
            return record._replace(**kwargs)
        return NotImplemented
    if kwargs:
        return NotImplemented
    if name == "copy" and not args:
        return containers.new_container(state, record.cls, containers.entries_of(state, record))
    if record.cls is list and name == "append" and len(args) == 1:
        containers.may_grow(state, record, args[0])
        return containers.store(state, record, len(record.cells), args[0])
    if record.cls is dict and name == "get" and len(args) in (1, 2) and is_constant(args[0]):
        is_there = args[0] in containers.keys_of(state, record)
        return (
            indexing.get_item(state, record, args[0])
            if is_there
            else (args[1] if args[1:] else None)
        )
    return NotImplemented
