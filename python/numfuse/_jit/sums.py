"""Python's `sum`, which keeps the rounding error of its own floats and adds it at the end."""

import math
import operator
from typing import Any

from . import numbers, operators
from .merging import dispatch
from .state import State
from .values import (
    BOOL,
    FLOAT,
    INT,
    Opaque,
    Value,
    class_of,
    is_constant,
    number_type,
    options_of,
)


def _may_be_float(value: Value) -> bool:
    is_unknown = type(value) is Opaque and not (value.cls or value.matrix)
    return is_unknown or class_of(value) is float


class Sum:
    """An error that is not finite is ignored, so NaN stands for a sum that keeps none."""

    def __init__(self, state: State, key: Any, first: Value) -> None:
        self._state = state
        self._is_compensated = not (state.kernel or state.has_fast_math)
        self.total = state.new_cell(key, first)
        self._error = state.new_cell(
            (key, "error"), math.nan if number_type(first) == BOOL else 0.0
        )

    def needs_python(self, item: Value) -> bool:
        """Whether only Python can tell if the next addition is one of two floats."""
        totals, items = options_of(self.total.value), options_of(item)
        # Under a derivative such a value gets its type as it is added.
        return (
            self._is_compensated
            and not self._state.levels
            and any(type(value) is Opaque and _may_be_float(value) for value in totals + items)
            and any(_may_be_float(total) or number_type(total) == INT for total in totals)
            and any(map(_may_be_float, items))
        )

    def add(self, item: Value) -> None:
        state, total, error = self._state, self.total.value, self._error.value
        may_keep_error = (
            self._is_compensated
            and FLOAT in map(number_type, options_of(total))
            and (not is_constant(error) or error or FLOAT in map(number_type, options_of(item)))
        )
        if may_keep_error:
            total, error = dispatch(state, self._step, total, item)
            state.write(self._error, error)
        else:
            total = operators.binary(state, operator.add, total, item)
        state.write(self.total, total)

    def result(self) -> Value:
        if is_constant(self._error.value) and not self._error.value:
            return self.total.value
        return dispatch(self._state, self._corrected, self.total.value)

    def _step(self, total: Value, item: Value) -> tuple[Value, Value]:
        state, error = self._state, self._error.value
        if number_type(total) != FLOAT or number_type(item) in (INT, BOOL):
            return operators.binary(state, operator.add, total, item), error
        if number_type(item) != FLOAT:
            return operators.binary(state, operator.add, self._corrected(total), item), math.nan
        added = numbers.apply(state, "add", total, item)
        sizes = (numbers.apply(state, "absolute", number) for number in (total, item))
        is_larger = numbers.apply(state, "greater_equal", *sizes)
        large, small = self._pick(is_larger, total, item), self._pick(is_larger, item, total)
        lost = numbers.apply(state, "add", numbers.apply(state, "subtract", large, added), small)
        return added, numbers.apply(state, "add", error, lost)

    def _corrected(self, total: Value) -> Value:
        state, error = self._state, self._error.value
        if number_type(total) != FLOAT:
            return total
        is_finite = numbers.apply(state, "less", numbers.apply(state, "absolute", error), math.inf)
        counts = numbers.apply(
            state, "bitwise_and", is_finite, numbers.apply(state, "not_equal", error, 0)
        )
        return self._pick(counts, numbers.apply(state, "add", total, error), total)

    def _pick(self, condition: Value, a: Value, b: Value) -> Value:
        if is_constant(condition):
            return a if condition else b
        return numbers.cast(self._state, self._state.program.ufunc("where", condition, a, b), FLOAT)
