"""The types of a kernel's arithmetic are Numba's: none is weak, and integers have 64 bits."""

import ast
from typing import Any

import numpy

from .._core import NotCompiled, Scalar
from .state import State
from .values import Value, in_kernel, number_type

_COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
_LITERALS = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)


def held(number: Value) -> Value:
    """As a uint64, if it is one of Python's integers that only a uint64 can hold."""
    return numpy.uint64(number) if type(number) is int and 2**63 <= number < 2**64 else number


def literal(node: ast.expr) -> Value:
    """Python works out `2**63` and the like before Numba sees them. None for anything else."""
    if not all(isinstance(part, _LITERALS) for part in ast.walk(node)):
        return None
    try:
        return held(eval(compile(ast.Expression(node), "", "eval")))
    except (ArithmeticError, TypeError, ValueError):
        return None


def dtype_of(number: Value) -> numpy.dtype[Any]:
    kind = number_type(held(number))
    if kind is None:
        raise NotCompiled("an integer has more than 64 bits", False)
    return kind[0]


def converted(state: State, number: Value, dtype: Any) -> Value:
    """It wraps, and a constant stays one."""
    kind = in_kernel(numpy.dtype(dtype))
    if number_type(number) == kind:
        return number
    if type(number) is Scalar:
        return state.program.cast(number, *kind)
    with numpy.errstate(all="ignore"):
        result = numpy.asarray(held(number)).astype(dtype)[()]
    return result.item() if kind[1] else result


def widened(dtypes: list[numpy.dtype[Any]]) -> numpy.dtype[Any]:
    if any(dtype.kind in "fc" for dtype in dtypes):
        return numpy.result_type(*dtypes)
    return numpy.dtype("uint64" if all(dtype.kind == "u" for dtype in dtypes) else "int64")


def promoted(state: State, name: str, operands: tuple[Value, ...]) -> tuple[Value, ...]:
    """The operands of the operator for the ufunc of that name, in the type that it computes in."""
    operands = tuple(map(held, operands))
    if name == "divide":  # As in `bits / 2**64`.
        operands = tuple(x if number_type(x) else float(x) for x in operands)
    dtypes = list(map(dtype_of, operands))
    kinds = "".join(dtype.kind for dtype in dtypes)
    dtype = widened(dtypes[:1] if name.endswith("shift") and set(kinds) <= set("biu") else dtypes)
    if name == "power" and kinds[0] in "fc" and kinds[1] in "iu":
        if type(operands[1]) is int:
            return operands
        dtype = dtypes[0]
    elif dtype.kind in "iu" and name in _COMPARISONS:
        return operands
    elif dtype.kind in "iu" and name == "divide":
        dtype = numpy.dtype(float)
    elif set(kinds) == {"b"} and name.startswith("bitwise"):
        dtype = dtypes[0]
    return tuple(converted(state, operand, dtype) for operand in operands)


def unary(state: State, name: str, operand: Value) -> Value:
    """These work in the operand's own type, and only their result is widened."""
    dtype = dtype_of(operand)
    if dtype.kind == "b" and name != "invert":
        dtype = widened([dtype])
    operand = converted(state, operand, dtype)
    if type(operand) is Scalar:
        result = state.program.ufunc(name, operand)
    else:
        result = _folded(state, name, operand)
    dtype = dtype_of(result)
    return converted(state, result, dtype if dtype.kind == "b" else widened([dtype]))


def _folded(state: State, name: str, *operands: Value) -> Value:
    with numpy.errstate(all="ignore"):
        result = getattr(numpy, name)(*operands)
    return converted(state, result, result.dtype)


def fold(state: State, name: str, a: Value, b: Value) -> Value:
    """Of two constants."""
    a, b = promoted(state, name, (a, b))
    if name == "power" and dtype_of(a).kind == "i" and b < 0:
        return a ** (-b % 2) if abs(a) == 1 else 0
    return _folded(state, name, a, b)


def for_ufunc(state: State, function: numpy.ufunc, operands: list[Value]) -> list[Value]:
    """NumPy's functions take every number for strong, and compute no integer in float16."""
    dtype = numpy.result_type(*map(dtype_of, operands))
    is_half = (
        dtype.kind in "biu"
        and function.resolve_dtypes((*[dtype] * function.nin, *[None] * function.nout))[0]
        == "float16"
    )
    return [
        state.program.cast(
            held(operand), numpy.dtype("float32") if is_half else dtype_of(operand), False
        )
        for operand in operands
    ]
