"""Python's operators on any staged values."""

import cmath
import operator
from typing import Any

import numpy

from .._core import NotCompiled, Scalar
from . import attributes, containers, growing, numbers, observed, sparse, thread_numbers
from .callbacks import (
    Site,
    call_back,
    call_library_for,
    describe,
    emit,
    fold,
    not_compiled,
    raise_in_python,
)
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
    Unstageable,
    Value,
    class_of,
    is_array,
    is_constant,
    is_instance,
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


def _reflected(function: Any) -> str:
    return f"__{_MIRRORED[function]}__" if function in _MIRRORED else _dunder(function, "r")


def _is_operand(value: Value) -> bool:
    return is_array(value) or type(value) is int or number_type(value) is not None


def _by_users_code(state: State, function: Any, *args: Value, result: Any = None) -> Value:
    """Leaves to Python an operation whose special methods may change anything."""
    if state.kernel:
        state.refuse_in_kernel(f"it needs Python for {describe(function)}")
    site = Site(state, False)
    site.user_code += [cls for cls in map(class_of, args) if cls]
    expression = site.call(function, args, {})
    reason = "Python must choose among the special methods, or check their result"
    state.note(f"calls back into Python for {describe(function)}: {reason}", is_fallback=True)
    return emit(state, site, expression, [result])[0]


def length(state: State, value: Value) -> Value:
    """Of an object that has its own `__len__`."""
    size = attributes.call_special(state, value, "__len__", [], lambda n: number_type(n) == INT)
    if size is NotImplemented:
        return _by_users_code(state, len, value, result=INT)
    if (is_negative := numbers.apply(state, "less", size, 0)) is not False:
        state.program.fail_if(is_negative, "ValueError", "__len__() should return >= 0")
    return size


def truth(state: State, value: Value) -> Value:
    """A constant bool, or a staged one."""

    def of(value: Value) -> Value:
        if number_type(value):
            return numbers.truth(state, value)
        if attributes.has_own(state, value, "__bool__"):
            is_true = attributes.call_special(
                state, value, "__bool__", [], lambda result: number_type(result) == BOOL
            )
            if is_true is not NotImplemented:
                return is_true
        if attributes.has_own(state, value, "__bool__", "__len__"):
            return _by_users_code(state, bool, value, result=BOOL)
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
        if method := attributes.user_method(state, value, _dunder(function)):
            return state.call(method, [], {})
        if attributes.has_own(state, value, _dunder(function)):
            return _by_users_code(state, function, value)
        if is_constant(value):
            return fold(state, function, value)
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
    return getattr(b, _reflected(function))(a)


def _is_answer(result: Value) -> bool:
    """Whether it cannot be NotImplemented."""
    is_unknown = type(result) is Opaque and not (result.cls or result.matrix)
    return result is not NotImplemented and not is_unknown


def _passed_by(state: State, number: Value, other: Value) -> Value:
    """What the reflected method of `other` gets from `number`. None if only NumPy can tell."""
    cls = class_of(other)
    is_numpys = issubclass(class_of(number), numpy.generic) and not state.kernel
    if not is_numpys or getattr(cls, "__array_ufunc__", True) is None:
        return number
    if any(name.startswith(("__array", "__len__")) for name in dir(cls)):
        return None
    return numbers.to_python(state, number) if type(number) is Scalar else number.item()


def _by_methods(state: State, function: Any, a: Value, b: Value, in_place: bool) -> Value:
    """Inlines the method that Python tries first, if it answers. Otherwise Python goes on."""
    actual = IN_PLACE[function] if in_place else function
    first, second = class_of(a), class_of(b)
    name = _dunder(actual if hasattr(first, _dunder(actual)) else function)
    result: Value = NotImplemented
    if type(a) is int or number_type(a):
        is_ufunc = function in (*_MIRRORED, operator.matmul) and issubclass(first, numpy.generic)
        if not is_ufunc and (given := _passed_by(state, a, b)) is not None:
            result = attributes.call_special(state, b, _reflected(function), [given], _is_answer)
    elif first and second and first in second.__mro__[1:] and name == _dunder(function):
        # A subclass goes first, in arithmetic only with a method of its own.
        reflected = _reflected(function)
        is_own = getattr(second, reflected, None) is not getattr(first, reflected, None)
        if function in _MIRRORED or is_own:
            result = attributes.call_special(state, b, reflected, [a], _is_answer)
        else:
            result = attributes.call_special(state, a, name, [b], _is_answer)
    else:
        result = attributes.call_special(state, a, name, [b], _is_answer)
    if result is NotImplemented:
        result = _by_users_code(state, actual, a, b)
    return result


def _may_be_one_nan(state: State, a: Value, b: Value) -> bool:
    """Whether two numbers that staging holds apart may be one NaN object in Python."""
    kind = number_type(a)
    if not kind or kind != number_type(b) or kind[0].kind not in "fc" or is_constant((a, b)):
        return False
    if any(is_constant(number) and not cmath.isnan(number) for number in (a, b)):
        return False
    places = [state.outside.place_of(number) for number in (a, b)]
    # What the function has computed is a new object, which only a later value can share.
    for number, place, other in zip((a, b), places, (b, a), strict=True):
        is_new = type(number) is Scalar and not place and number.id not in state.passed_on
        if is_new and not (
            type(other) is Scalar and other.id >= number.id and other.id in state.passed_on
        ):
            return False
    return all(
        state.outside.measure(place, cmath.isnan, is_lasting=True) for place in places if place
    )


def _is_same_item(state: State, a: Value, b: Value) -> Value:
    """As containers compare their items: by identity first, which matters for a NaN."""

    def of(a: Value, b: Value) -> Value:
        if a is b and not state.kernel:
            return True
        # These three have no Python to fall back to.
        if not (state.kernel or state.export or state.derivatives) and _may_be_one_nan(state, a, b):
            raise Unstageable("it compares items that may be the very same NaN", state.where)
        return truth(state, binary(state, operator.eq, a, b))

    return of(a, b) if a is b else dispatch(state, of, a, b)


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
        same = numbers.apply(state, "bitwise_and", same, _is_same_item(state, x, y))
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
        # An array takes a named tuple for a sequence, whatever methods it has.
        if attributes.has_own(state, a, _dunder(actual), _dunder(function)) or (
            attributes.has_own(state, b, _reflected(function)) and not (is_array(a) and is_tuple(b))
        ):
            return _by_methods(state, function, a, b, in_place)
        if is_constant((a, b)) and state.kernel and _is_operand(a) and _is_operand(b):
            return fold(state, thread_numbers.fold, state, numbers.UFUNCS.get(function), a, b)
        is_text = function is operator.mod and type(a) is str
        if is_constant((a, b)) and not (is_text and attributes.has_own_text(state, b)):
            return fold(state, function, a, b)
        is_equality = function in (operator.eq, operator.ne)
        if (a is None and _is_operand(b)) or (b is None and _is_operand(a)):
            if not is_equality:
                raise_in_python(state, function, a, b)
            if not (is_array(a) or is_array(b)):
                return function is operator.ne
        # An inherited `!=`, say, calls their `==`.
        if (is_instance(a) or is_instance(b)) and not is_text:
            return _by_users_code(state, actual, a, b)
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
    def original(value: Value) -> Value:
        """The caller's own number, of which a callback would get a copy."""
        place = state.outside.place_of(value) if type(value) is Scalar else None
        return Opaque(state.outside.handle(place), is_library=True) if place else value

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
        objects = map(original, (a, b))
        return call_back(state, operator.is_, *objects, result=BOOL, runs_user_code=False)

    return dispatch(state, of, left, right)


def contains(state: State, container: Value, item: Value) -> Value:
    def search(items: list[Value]) -> Value:
        if not items:
            return False
        found = _is_same_item(state, items[0], item)
        return branch(state, found, lambda: True, lambda: search(items[1:]))

    if is_instance(container) or attributes.has_own(state, container, "__contains__"):
        return _by_users_code(state, operator.contains, container, item, result=BOOL)
    if is_constant((container, item)):
        return fold(state, operator.contains, container, item)
    if type(container) is Record and container.cls is dict and is_constant(item):
        return item in containers.keys_of(state, container)
    if containers.is_sequence(container) and number_type(item):
        return search(containers.items_of(state, container))
    return call_back(state, operator.contains, container, item, result=BOOL, only_reads=True)
