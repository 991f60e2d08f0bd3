"""Python's operators on any staged values."""

import operator
from typing import Any

from .._core import NotCompiled, Scalar
from . import attributes, containers, growing, numbers, observed, sparse, thread_numbers
from .callbacks import call_back, call_library_for, fold, not_compiled, raise_in_python
from .merging import branch, dispatch
from .state import State
from .values import (
    BOOL,
    INT,
    Choice,
    Function,
    Growing,
    Opaque,
    Record,
    Value,
    class_of,
    is_array,
    is_constant,
    is_tuple,
    number_type,
)

IN_PLACE = {
    getattr(operator, f"__{name}__"): getattr(operator, f"__i{name}__")
    for name in "add sub mul truediv floordiv mod pow lshift rshift and or xor matmul".split()
}
_MIRRORED = {
    operator.lt: "gt",
    operator.le: "ge",
    operator.gt: "lt",
    operator.ge: "le",
    operator.eq: "eq",
    operator.ne: "ne",
}


def _dunder(function: Any, prefix: str = "") -> str:
    return f"__{prefix}{function.__name__.rstrip('_')}__"


def _is_operand(value: Value) -> bool:
    return is_array(value) or type(value) is int or number_type(value) is not None


def truth(state: State, value: Value) -> Value:
    """A constant bool, or a staged one."""

    def of(value: Value) -> Value:
        if number_type(value):
            return numbers.truth(state, value)
        if is_constant(value):
            return fold(state, bool, value)
        if type(value) is Growing:
            return of(growing.length(state, value))
        if is_tuple(value) or (type(value) is Record and value.cls in (list, dict)):
            return len(containers.keys_of(state, value)) > 0
        if type(value) is Function or (
            type(value) is Record and not {"__bool__", "__len__"} & set(dir(value.cls))
        ):
            return True
        if is_array(value) and value.ndim == 0:
            return of(value[()])
        return call_back(state, bool, value, result=BOOL, only_reads=True)

    if type(value) is Choice and len(value.casts) == 1 and all(map(number_type, value.options)):
        value = value.options[0]
    return dispatch(state, of, value)


def unary(state: State, function: Any, operand: Value) -> Value:
    def of(value: Value) -> Value:
        if is_constant(value) and state.kernel and _is_operand(value):
            return thread_numbers.unary(state, numbers.UFUNCS[function], value)
        if is_constant(value):
            return fold(state, function, value)
        if method := attributes.user_method(state, value, _dunder(function)):
            return state.call(method, [], {})
        try:
            if is_array(value):
                return function(value)
            if type(value) is Scalar:
                return numbers.apply(state, numbers.UFUNCS[function], value)
        except NotCompiled as error:
            return not_compiled(state, error, function, value)
        return call_back(state, function, value, only_reads=True)

    return dispatch(state, of, operand)


def _on_arrays(state: State, function: Any, a: Value, b: Value, in_place: bool) -> Value:
    if function is operator.pow and number_type(b) == INT and type(b) is Scalar:
        b = small if (small := state.program.specialize(b, 8)) is not None else b
    if is_array(a):
        return (IN_PLACE[function] if in_place else function)(a, b)
    mirrored = f"__{_MIRRORED[function]}__" if function in _MIRRORED else _dunder(function, "r")
    return getattr(b, mirrored)(a)


def _on_sequences(state: State, function: Any, a: Value, b: Value) -> Value:
    """NotImplemented unless they are tuples or lists that can be joined, repeated or compared."""
    cls = class_of(a)
    if not containers.is_sequence(a):
        return NotImplemented
    if function is operator.mul and number_type(b) == INT:
        count = state.program.specialize(b, 64)
        return (
            NotImplemented
            if count is None
            else containers.sequence_like(state, a, containers.items_of(state, a) * count)
        )
    if not containers.is_sequence(b) or (cls is list) != (class_of(b) is list):
        return NotImplemented
    left, right = containers.items_of(state, a), containers.items_of(state, b)
    if function is operator.add:
        return containers.sequence_like(state, a, left + right)
    if function not in (operator.eq, operator.ne) or not all(map(number_type, left + right)):
        return NotImplemented
    same: Value = len(left) == len(right)
    for x, y in zip(left, right, strict=False):
        same = numbers.apply(
            state, "bitwise_and", same, numbers.truth(state, numbers.apply(state, "equal", x, y))
        )
    return same if function is operator.eq else numbers.negate(state, same)


def binary(state: State, function: Any, left: Value, right: Value, in_place: bool = False) -> Value:
    if not (in_place and type(left) is Opaque):
        left, right = observed.operands(state, left, right)
    if function in (
        operator.add,
        operator.sub,
        operator.mul,
        operator.truediv,
        *numbers.COMPARISONS,
    ):
        if is_array(left):
            right = numbers.for_array(state, right, left)
        elif is_array(right):
            left = numbers.for_array(state, left, right)
        elif Choice in (type(left), type(right)):
            result = numbers.apply_to_choices(state, numbers.UFUNCS[function], left, right)
            if result is not NotImplemented:
                return result

    def of(a: Value, b: Value) -> Value:
        actual = IN_PLACE[function] if in_place else function
        if is_constant((a, b)) and state.kernel and _is_operand(a) and _is_operand(b):
            return fold(state, thread_numbers.fold, state, numbers.UFUNCS.get(function), a, b)
        if is_constant((a, b)):
            return fold(state, function, a, b)
        is_equality = function in (operator.eq, operator.ne)
        if (a is None and _is_operand(b)) or (b is None and _is_operand(a)):
            if not is_equality:
                raise_in_python(state, function, a, b)
            if not (is_array(a) or is_array(b)):
                return function is operator.ne
        if method := attributes.user_method(state, a, _dunder(actual)) or attributes.user_method(
            state, a, _dunder(function)
        ):
            result = state.call(method, [b], {})
            if result is not NotImplemented:
                return result
        if (
            _is_operand(a)
            and (method := attributes.user_method(state, b, _dunder(function, "r")))
            and not is_array(a)
        ):
            return state.call(method, [a], {})
        try:
            if is_array(a) and containers.is_sequence(b):
                return _on_arrays(state, function, a, state.as_array(b), in_place)
            if is_array(b) and containers.is_sequence(a) and not in_place:
                return _on_arrays(state, function, state.as_array(a), b, False)
            if _is_operand(a) and _is_operand(b) and (is_array(a) or is_array(b)):
                return _on_arrays(state, function, a, b, in_place)
            if _is_operand(a) and _is_operand(b) and function in numbers.UFUNCS:
                return numbers.apply(state, numbers.UFUNCS[function], a, b)
        except NotCompiled as error:
            result = not_compiled(state, error, actual, a, b)
            return a if in_place and is_array(a) else result
        is_change = in_place and not is_tuple(a)
        if not is_change and (result := _on_sequences(state, function, a, b)) is not NotImplemented:
            return result
        if result := sparse.of_product(function, a, b):
            return call_library_for(state, actual, [a, b], {}, result)
        is_text = function is operator.mod and type(a) is str
        result = call_back(
            state,
            actual,
            a,
            b,
            only_reads=not in_place or is_array(a),
            reason=None if is_text else "it has no compiled form",
            effect="shows" if is_text else None,
        )
        if is_text or (function is operator.add and class_of(a) is class_of(b) is str):
            result.cls = str
        result.matrix = None if in_place else sparse.of_matrix(function, (a, b), {})
        return a if in_place and is_array(a) else result

    return dispatch(state, of, left, right)


def is_identical(state: State, left: Value, right: Value) -> Value:
    def of(a: Value, b: Value) -> Value:
        if a is b or is_constant((a, b)):
            return a is b
        if type(a) is Record and type(b) is Record and not (a.merged_with or b.merged_with):
            return False
        classes = class_of(a), class_of(b)
        if classes[0] is classes[1] is bool:
            return numbers.apply(state, "equal", a, b)
        if (None not in classes and classes[0] is not classes[1]) or (
            Opaque not in (type(a), type(b)) and (a is None or b is None)
        ):
            return False
        if is_array(a) and is_array(b) and (a.base is b or b.base is a):
            return False
        return call_back(state, operator.is_, a, b, result=BOOL, runs_user_code=False)

    return dispatch(state, of, left, right)


def contains(state: State, container: Value, item: Value) -> Value:
    def search(items: list[Value]) -> Value:
        if not items:
            return False
        found = truth(state, binary(state, operator.eq, items[0], item))
        return branch(state, found, lambda: True, lambda: search(items[1:]))

    if is_constant((container, item)):
        return fold(state, operator.contains, container, item)
    if type(container) is Record and container.cls is dict and is_constant(item):
        return item in containers.keys_of(state, container)
    if containers.is_sequence(container) and number_type(item):
        return search(containers.items_of(state, container))
    return call_back(state, operator.contains, container, item, result=BOOL, only_reads=True)
