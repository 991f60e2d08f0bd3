"""Gives a type to what Python has computed, so that a derivative can go on with it.

Only a run shows that type. So a first program goes as far as the value, notes it, and stops.
"""

import functools
import operator
from typing import Any

import numpy

from .. import _core
from .._differentiation import HAS_GUESSED, MUST_OBSERVE, Misjudged
from .callbacks import call_back, raise_in_python
from .state import State
from .values import Choice, NewArray, Opaque, Value, is_array, number_type

_NOT_NUMERIC = "not numeric"


def _type_of(value: Any) -> Any:
    """As `call_back` takes it, or the length of a tuple."""
    if isinstance(value, tuple):
        return len(value)
    if type(value) not in (numpy.ndarray, _core.ndarray):
        return number_type(value) or _NOT_NUMERIC
    if value.dtype.kind not in "biufc" or not number_type(value.dtype.type()):
        return _NOT_NUMERIC
    return NewArray(value.dtype, tuple(range(value.ndim))) if value.ndim else (value.dtype, False)


def _as_result(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return tuple(value)
    if _type_of(array := numpy.asarray(value)) == _NOT_NUMERIC:
        raise TypeError(f"a custom_vjp must give arrays or numbers, not {type(value).__name__}")
    return array


def _conform(types: dict[Any, Any], key: Any, expected: Any, is_result: bool, value: Any) -> Any:
    value = _as_result(value) if is_result else value
    found = _type_of(value)
    if found != expected:
        types[key] = found
        raise Misjudged(
            "the type of this value is known only when Python has computed it. "
            "Assign it to an array, as in `out = np.empty(n); out[...] = solve(x)`"
        )
    return numpy.array(value)[()] if isinstance(value, numpy.ndarray) else value


def item(state: State, items: Value, key: Any) -> Value:
    return call_back(state, operator.getitem, items, key, reason=None, runs_user_code=False)


def typed(state: State, value: Value, key: Any, guess: Any = _NOT_NUMERIC) -> Value:
    """A copy. The result of a custom rule comes with a `guess`, and must be numeric."""
    if type(value) is not Opaque:
        return value
    kind = state.types.get(key)
    if kind is None and not state.types.get(MUST_OBSERVE):
        kind, state.types[HAS_GUESSED] = guess, True
    if kind == _NOT_NUMERIC:
        return value
    conform = functools.partial(_conform, state.types, key, kind, guess != _NOT_NUMERIC)
    if kind is None:
        raise_in_python(state, conform, value)
    if type(kind) is not int:
        return call_back(state, conform, value, reason=None, result=kind, runs_user_code=False)
    items = call_back(state, conform, value, reason=None, runs_user_code=False)
    return tuple(typed(state, item(state, items, i), (key, i), guess) for i in range(kind))


def operands(state: State, *values: Value) -> list[Value]:
    """Under a derivative, types what an operation reads if it also has a compiled operand."""
    if not (state.levels and any(is_array(v) or type(v) in (_core.Scalar, Choice) for v in values)):
        return list(values)

    def one(value: Value, key: Any) -> Value:
        if type(value) is tuple:
            return tuple(one(part, (key, i)) for i, part in enumerate(value))
        is_unknown = type(value) is Opaque and not (value.cls or value.matrix)
        return typed(state, value, key) if is_unknown else value

    return list(one(values, (state.path, state.site, state.where)))
