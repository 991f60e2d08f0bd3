"""Arithmetic on scalars: Python's rules where all are Python's, and NumPy's otherwise."""

import functools
import itertools
import math
import operator
from typing import Any

import numpy

from .._core import NotCompiled, Scalar
from . import thread_numbers
from .merging import branch
from .state import State
from .values import (
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    Choice,
    NumberType,
    Value,
    is_integer,
    number_type,
    options_of,
)

COMPARISONS: dict[Any, str] = {
    operator.lt: "less",
    operator.le: "less_equal",
    operator.gt: "greater",
    operator.ge: "greater_equal",
    operator.eq: "equal",
    operator.ne: "not_equal",
}
UFUNCS: dict[Any, str] = {
    operator.add: "add",
    operator.sub: "subtract",
    operator.mul: "multiply",
    operator.truediv: "divide",
    operator.floordiv: "floor_divide",
    operator.mod: "remainder",
    operator.pow: "power",
    operator.lshift: "left_shift",
    operator.rshift: "right_shift",
    operator.and_: "bitwise_and",
    operator.or_: "bitwise_or",
    operator.xor: "bitwise_xor",
    operator.neg: "negative",
    operator.pos: "positive",
    operator.invert: "invert",
    abs: "absolute",
    **COMPARISONS,
}
_SAME_NAMES = """sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh fabs hypot
copysign fmod radians degrees isnan isinf isfinite erf erfc""".split()
_MATH = {
    **{name: name for name in _SAME_NAMES},
    **{f"a{name}": f"arc{name}" for name in "sin cos tan tan2 sinh cosh tanh".split()},
    "pow": "power",
}
_ROUNDINGS = ("floor", "ceil", "trunc")
_MOST_MULTIPLIED = 6  # As for arrays.
_TOO_BIG = "a Python int in compiled code does not fit in 64 bits"


def _kind(value: Value) -> NumberType:
    kind = number_type(value)
    if kind is None:
        raise NotCompiled("an integer of more than 64 bits", False)
    return kind


def cast(state: State, value: Value, kind: NumberType) -> Value:
    return value if number_type(value) == kind else state.program.cast(value, *kind)


def truth(state: State, value: Value) -> Value:
    return cast(state, value, BOOL) if type(value) is Scalar else bool(value)


def negate(state: State, condition: Value) -> Value:
    return (
        cast(state, state.program.ufunc("logical_not", condition), BOOL)
        if type(condition) is Scalar
        else not condition
    )


def _options(value: Value) -> list[Value]:
    """Empty unless it is a number, whichever option it is."""
    options = options_of(value)
    return options if all(map(number_type, options)) else []


def _in_dtype(state: State, value: Value, dtype: Any) -> Value:
    return value.casts.get(dtype) if type(value) is Choice else cast(state, value, (dtype, False))


def _is_pythons(state: State, value: Value) -> Value:
    if type(value) is not Choice:
        return _kind(value)[1]
    tests = (
        apply(state, "equal", value.tag, i)
        for i, option in enumerate(value.options)
        if _kind(option)[1]
    )
    return functools.reduce(functools.partial(apply, state, "bitwise_or"), tests, False)


def apply_to_choices(state: State, name: str, a: Value, b: Value) -> Value:
    """Arithmetic that is the same whichever types the numbers have, or else NotImplemented.

    It spares a sum that starts as `0` a test in every iteration.
    """
    pairs = list(itertools.product(_options(a), _options(b)))
    dtypes = {state.program.signature("add", *pair) for pair in pairs}
    may_be_pythons = any(_kind(x)[1] and _kind(y)[1] for x, y in pairs)
    may_raise = name == "divide" and may_be_pythons and (type(b) not in (int, float) or b == 0)
    if len(dtypes) != 1 or (dtype := dtypes.pop()).kind != "f" or may_raise:
        return NotImplemented
    operands = [_in_dtype(state, value, dtype) for value in (a, b)]
    if any(operand is None for operand in operands):
        return NotImplemented
    result = state.program.ufunc(
        name, *(cast(state, operand, (dtype, False)) for operand in operands)
    )
    if not may_be_pythons:
        return result
    is_pythons = apply(state, "bitwise_and", _is_pythons(state, a), _is_pythons(state, b))
    return Choice(
        cast(state, is_pythons, INT),
        [result, cast(state, result, (result.dtype, True))],
        {result.dtype: result},
    )


def for_array(state: State, value: Value, array: Value) -> Value:
    """A number of several types as one, if all of them would become the array's float type."""
    if type(value) is Choice and array.dtype.kind == "f" and array.dtype in value.casts:
        options = _options(value)
        if options and all(
            state.program.signature("add", option, array.dtype.type(0)) == array.dtype
            for option in options
        ):
            return cast(state, value.casts[array.dtype], (array.dtype, False))
    return value


def as_index(state: State, value: Value) -> Value:
    """An integer of several types as one, where only its value matters."""
    if type(value) is Choice and INT[0] in value.casts and all(map(is_integer, value.options)):
        return cast(state, value.casts[INT[0]], INT)
    return value


def _fail_if(state: State, test: str, a: Value, b: Value, exception: str, message: str) -> None:
    if state.kernel:
        return
    condition = apply(state, test, a, b)
    if type(condition) is Scalar or condition:
        state.program.fail_if(condition, exception, message)


def _multiplied(state: State, base: Value, exponent: int) -> Value:
    if exponent == 1:
        return base
    half = _multiplied(state, base, exponent // 2)
    square = apply(state, "multiply", half, half)
    return apply(state, "multiply", square, base) if exponent % 2 else square


def _is_small_exponent(exponent: Value) -> bool:
    return type(exponent) in (int, float) and exponent in range(1, _MOST_MULTIPLIED + 1)


def _check_math(
    state: State,
    result: Value,
    operands: list[Value],
    nan: tuple[str, str],
    infinite: tuple[str, str],
) -> None:
    """Python raises where finite numbers give one that is not."""
    ufunc = state.program.ufunc

    def diagnose() -> None:
        for found, given, failure in (("isnan", "isnan", nan), ("isinf", "isinf", infinite)):
            is_new = ufunc(found, result)
            for operand in operands:
                is_new = ufunc("logical_and", is_new, ufunc("logical_not", ufunc(given, operand)))
            state.program.fail_if(is_new, *failure)

    if not state.kernel:
        branch(state, ufunc("isfinite", result), lambda: None, diagnose)


def _integer_power(state: State, base: Value, exponent: Value) -> Value:
    if type(exponent) is int and 0 <= exponent < 64:
        return _multiplied(state, base, exponent) if exponent else 1

    def whole() -> Value:
        roughly = state.program.ufunc(
            "power", cast(state, base, FLOAT), cast(state, exponent, FLOAT)
        )
        _fail_if(
            state,
            "greater_equal",
            apply(state, "absolute", roughly),
            2.0**63,
            "OverflowError",
            _TOO_BIG,
        )
        return cast(state, state.program.ufunc("power", base, exponent), INT)

    if state.program.is_at_least(exponent, 0, True):
        return whole()
    if state.kernel:
        vanishes = apply(
            state,
            "bitwise_and",
            apply(state, "less", exponent, 0),
            apply(state, "greater", apply(state, "absolute", base), 1),
        )
        return branch(state, vanishes, lambda: 0, whole)
    return branch(
        state,
        apply(state, "less", exponent, 0),
        lambda: apply(state, "power", cast(state, base, FLOAT), exponent),
        whole,
    )


def _fail_at_pole(state: State, base: Value, exponent: Value, exception: str, message: str) -> None:
    """Zero to the power of minus infinity is no error."""
    is_pole = apply(state, "equal", base, 0)
    for test, bound in (("less", 0), ("greater", -math.inf)):
        is_pole = apply(state, "bitwise_and", is_pole, apply(state, test, exponent, bound))
    _fail_if(state, "equal", is_pole, True, exception, message)


def _float_power(state: State, base: Value, exponent: Value) -> Value:
    if _is_small_exponent(exponent):
        result = _multiplied(state, base, int(exponent))
    else:
        result = cast(state, state.program.ufunc("power", base, exponent), FLOAT)
        message = "0.0 cannot be raised to a negative power"
        _fail_at_pole(state, base, exponent, "ZeroDivisionError", message)
    complex_result = (
        "ValueError",
        "a negative float to a fractional power is complex: write complex(x) ** y",
    )
    _check_math(
        state,
        result,
        [base, exponent],
        complex_result,
        ("OverflowError", "Numerical result out of range"),
    )
    return result


def _repeated(state: State, base: Value, count: int) -> Value:
    """Python's order of multiplications, which decides between an infinity and a NaN."""
    result: Value = 1 + 0j
    for bit in range(count.bit_length()):
        if count >> bit & 1:
            result = apply(state, "multiply", result, base)
        base = apply(state, "multiply", base, base)
    return result


def _complex_power(state: State, base: Value, exponent: Value) -> Value:
    program = state.program

    def checked(result: Value) -> Value:
        if type(result) is Scalar and not state.kernel:
            is_infinite = program.ufunc("isinf", result)
            program.fail_if(is_infinite, "OverflowError", "complex exponentiation")
        return result

    if _is_small_exponent(exponent):
        quick = _multiplied(state, base, int(exponent))
        if not state.kernel:

            def diagnose() -> None:
                checked(_repeated(state, base, int(exponent)))

            branch(state, program.ufunc("isfinite", quick), lambda: None, diagnose)
        return quick
    base = cast(state, base, COMPLEX)
    if type(exponent) in (int, float) and exponent in range(-100, 101) and not state.kernel:
        power = _repeated(state, base, abs(int(exponent)))
        return checked(apply(state, "divide", 1 + 0j, power) if exponent < 0 else power)
    exponent = cast(state, exponent, COMPLEX)
    if not state.kernel:
        real, imag = (
            program.complex_part(exponent, part == "imag")
            if type(exponent) is Scalar
            else getattr(exponent, part)
            for part in ("real", "imag")
        )
        is_pole = apply(
            state, "bitwise_or", apply(state, "less", real, 0), apply(state, "not_equal", imag, 0)
        )
        is_pole = apply(state, "bitwise_and", is_pole, apply(state, "equal", base, 0))
        message = "0.0 to a negative or complex power"
        _fail_if(state, "equal", is_pole, True, "ZeroDivisionError", message)
    return checked(cast(state, program.ufunc("power", base, exponent), COMPLEX))


def _python_integers(state: State, name: str, a: Value, b: Value) -> Value:
    program = state.program
    if name in ("floor_divide", "remainder") and not program.is_at_least(b, 1, True):
        _fail_if(state, "equal", b, 0, "ZeroDivisionError", "integer division or modulo by zero")
        if name == "floor_divide":
            is_lost = apply(
                state,
                "bitwise_and",
                apply(state, "equal", b, -1),
                apply(state, "equal", a, -(2**63)),
            )
            _fail_if(state, "equal", is_lost, True, "OverflowError", _TOO_BIG)
    if name in ("add", "subtract", "multiply", "floor_divide", "remainder", "minimum", "maximum"):
        return program.integer(name, a, b)
    if name == "power":
        return _integer_power(state, a, b)
    if name.endswith("shift"):
        _fail_if(state, "less", b, 0, "ValueError", "negative shift count")
    result = cast(state, program.ufunc(name, a, b), INT)
    if name == "left_shift":
        _fail_if(
            state,
            "not_equal",
            program.ufunc("right_shift", result, b),
            a,
            "OverflowError",
            _TOO_BIG,
        )
    return result


def _known_comparison(state: State, name: str, a: Value, b: Value) -> bool | None:
    """What the bounds of two of Python's integers say, without a guard."""
    if name.startswith("greater"):
        name, a, b = name.replace("greater", "less"), b, a
    if name == "less" and state.program.is_at_least(a, b, False):
        return False
    if name == "less":
        return (
            True
            if type(a) is int and a < 2**62 and state.program.is_at_least(b, a + 1, False)
            else None
        )
    if name == "less_equal":
        return True if state.program.is_at_least(b, a, False) else None
    is_apart = type(b) is int and b < 2**62 and state.program.is_at_least(a, b + 1, False)
    return name == "not_equal" if is_apart else None


def _python(state: State, name: str, operands: list[Value]) -> Value:
    kinds = [_kind(operand) for operand in operands]
    kind = max(kinds, key=[BOOL, INT, FLOAT, COMPLEX].index)
    if name in COMPARISONS.values():
        if kind == COMPLEX and name not in ("equal", "not_equal") and not state.kernel:
            raise NotCompiled("complex numbers have no order", True)
        known = _known_comparison(state, name, *operands) if kinds == [INT, INT] else None
        return cast(state, state.program.ufunc(name, *operands), BOOL) if known is None else known
    if kind == BOOL and not name.startswith("bitwise"):
        kind = INT
    if name == "divide" and kind == INT:
        kind = FLOAT
    if name == "power" and kind == FLOAT:
        return _float_power(state, cast(state, operands[0], FLOAT), operands[1])
    if name == "power" and kind == COMPLEX:
        return _complex_power(state, *operands)
    given = operands[-1]
    operands = [cast(state, operand, kind) for operand in operands]
    if kind == INT and name in ("negative", "absolute"):
        negated = state.program.integer("subtract", 0, operands[0])
        return (
            negated
            if name == "negative"
            else state.program.integer("maximum", operands[0], negated)
        )
    if kind == INT and len(operands) == 2:
        return _python_integers(state, name, *operands)
    if name in ("divide", "floor_divide", "remainder"):
        _fail_if(state, "equal", given, 0, "ZeroDivisionError", "division by zero")
    result = state.program.ufunc(name, *operands)
    if name == "absolute" and kind == COMPLEX:
        too_large = ("OverflowError", "absolute value too large")
        _check_math(state, result, operands, too_large, too_large)
    return cast(state, result, (result.dtype, True))


def numpy_ufunc(state: State, name: str, *operands: Value) -> Value:
    """As NumPy's ufunc of that name on scalars."""
    given = list(operands)
    for index, operand in enumerate(given):
        is_huge = type(operand) is int and 2**63 <= operand < 2**64
        if is_huge and number_type(given[index - 1]) == (numpy.dtype("uint64"), False):
            given[index] = numpy.uint64(operand)
    if name in COMPARISONS.values() and all(map(is_integer, given)):
        # Any two integers compare exactly, whatever their types.
        is_unsigned = [_kind(operand)[0] == "uint64" for operand in given]
        if not any(is_unsigned):
            given = [cast(state, operand, (INT[0], False)) for operand in given]
        elif not all(is_unsigned) and not (type(given[1]) is int and given[1] >= 0):
            return _compare_with_uint64(state, name, given, is_unsigned.index(False))
    if name == "power":
        base, exponent = given
        dtype = state.program.signature("add", base, exponent)
        if _is_small_exponent(exponent) and dtype.itemsize > 2:
            return _multiplied(state, cast(state, base, (dtype, False)), int(exponent))
        if dtype.kind in "iu":
            _fail_if(
                state,
                "less",
                exponent,
                0,
                "ValueError",
                "Integers to negative integer powers are not allowed.",
            )
    return state.program.ufunc(name, *given)


def _compare_with_uint64(state: State, name: str, operands: list[Value], signed: int) -> Value:
    ufunc = state.program.ufunc
    if_negative = ufunc(name, signed, 1 - signed)
    unsigned = [cast(state, operand, (numpy.dtype("uint64"), False)) for operand in operands]
    return ufunc(
        "where",
        numpy_ufunc(state, "less", operands[signed], 0),
        if_negative,
        ufunc(name, *unsigned),
    )


_FUNCTIONS: dict[str, Any] = {name: function for function, name in UFUNCS.items()} | {
    "minimum": min,
    "maximum": max,
}


def apply(state: State, name: str, *operands: Value) -> Value:
    """As Python's operator for the ufunc of that name. Raises `NotCompiled` if it cannot."""
    if not any(type(operand) is Scalar for operand in operands):
        return _FUNCTIONS[name](*operands)
    if state.kernel and len(operands) == 1 and _kind(operands[0]) != INT:
        return thread_numbers.unary(state, name, *operands)
    if state.kernel:
        operands = thread_numbers.promoted(state, name, operands)
    if all(type(operand) is int or _kind(operand)[1] for operand in operands):
        return _python(state, name, list(operands))
    return numpy_ufunc(state, name, *operands)


def to_int(state: State, value: Value, rounding: str = "trunc") -> Value:
    kind = _kind(value)[0].kind
    if kind == "c":
        raise NotCompiled("a complex number is no integer", True)
    if kind == "f":
        value = state.program.ufunc(rounding, cast(state, value, FLOAT))
    return cast(state, state.program.stored_as(value, INT[0]), INT)


def to_float(state: State, value: Value) -> Value:
    if _kind(value)[0].kind == "c":
        raise NotCompiled("a complex number is no float", True)
    return cast(state, value, FLOAT) if type(value) is Scalar else float(value)


def to_python(state: State, number: Scalar) -> Value:
    """As NumPy's `item`."""
    kind = _kind(number.dtype.type(0).item())
    return to_int(state, number) if kind == INT else cast(state, number, kind)


def math_function(state: State, function: Any, *args: Value) -> Value:
    name = function.__name__
    if (
        state.kernel
        and all(_kind(argument)[0] == "float32" for argument in args)
        and name in (*_MATH, *_ROUNDINGS)
    ):
        return state.program.ufunc(_MATH.get(name, name), *args)
    if name in _ROUNDINGS and len(args) == 1:
        if state.kernel:
            return cast(state, state.program.ufunc(name, to_float(state, args[0])), FLOAT)
        return to_int(state, args[0], name)
    if function is math.log and len(args) == 2:
        logarithms = (math_function(state, math.log, x) for x in args)
        return apply(state, "divide", *logarithms)
    if name not in _MATH:
        raise NotCompiled("it has no compiled form", False)
    operands = [to_float(state, argument) for argument in args]
    result = state.program.ufunc(_MATH[name], *operands)
    if (
        name not in ("fabs", "copysign", "atan", "atan2", "tanh", "hypot", "radians", "degrees")
        and result.dtype != bool
    ):
        domain = ("ValueError", "math domain error")
        if name == "pow":
            _fail_at_pole(state, operands[0], operands[1], *domain)
        has_pole = name.startswith("log") or name == "atanh"
        _check_math(
            state,
            result,
            operands,
            domain,
            domain if has_pole else ("OverflowError", "math range error"),
        )
    return cast(state, result, (result.dtype, True))
