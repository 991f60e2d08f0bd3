"""Indexing of staged values."""

import contextlib
import operator
from typing import Any

import numpy

from .._core import NotCompiled, Scalar
from .._namespace import Indexable, indexing_of
from . import growing, loops, numbers, observed, predictions
from .attributes import user_method
from .callbacks import call_back, fold, not_compiled, raise_in_python
from .containers import is_sequence, items_of, keys_of, sequence_like, store, value_at
from .merging import branch, dispatch
from .numpy_calls import call_form
from .state import State
from .values import (
    INT,
    UNBOUND,
    Growing,
    Record,
    Value,
    class_of,
    is_array,
    is_constant,
    is_integer,
    is_tuple,
    number_type,
)


def _array_index(state: State, key: Value) -> Value:
    def part(item: Value) -> Value:
        if is_sequence(item) and keys_of(state, item):
            with contextlib.suppress(NotCompiled):
                return state.as_array(item)
        if state.kernel and number_type(item) and not is_integer(item):
            state.refuse_in_kernel(f"an index must be an integer, not a {class_of(item).__name__}")
        if type(item) is not slice:
            return numbers.as_index(state, item)
        step = numbers.as_index(state, item.step)
        if type(step) is Scalar and is_integer(step):
            step = state.constant(step) or step
        return slice(numbers.as_index(state, item.start), numbers.as_index(state, item.stop), step)

    return tuple(map(part, key)) if is_tuple(key) else part(key)


def _position(state: State, index: Value) -> Any:
    """An index or a slice as constants, or None if they are not known."""
    if type(index) is slice:
        bounds = [
            b if b is None else _position(state, b) for b in (index.start, index.stop, index.step)
        ]
        known = [b for b in (index.start, index.stop, index.step) if b is not None]
        return slice(*bounds) if len(known) == sum(b is not None for b in bounds) else None
    if type(index) is Scalar:
        return state.constant(index) if is_integer(index) else None
    return operator.index(index) if is_integer(index) or type(index) is bool else None


def _by_search(state: State, items: list[Value], index: Value) -> Value:
    """An item whose index is known only at run time."""
    is_outside = numbers.apply(
        state,
        "bitwise_or",
        *(
            numbers.truth(state, numbers.apply(state, test, index, bound))
            for test, bound in (("less", -len(items)), ("greater_equal", len(items)))
        ),
    )
    state.program.fail_if(is_outside, "IndexError", "index out of range")
    position = numbers.apply(state, "remainder", numbers.cast(state, index, INT), len(items))

    def among(first: int, end: int) -> Value:
        middle = (first + end) // 2
        if middle == first:
            return items[first]
        return branch(
            state,
            numbers.apply(state, "less", position, middle),
            lambda: among(first, middle),
            lambda: among(middle, end),
        )

    return among(0, len(items))


def _of_sequence(state: State, sequence: Value, index: Value) -> Value:
    length = len(keys_of(state, sequence))
    if (
        type(index) is Scalar
        and is_integer(index)
        and length
        and not state.program.counters_in(index)
    ):
        items = items_of(state, sequence)
        if all(map(number_type, items)):  # No reason to compile for each index.
            return _by_search(state, items, index)
    position = _position(state, index)
    if type(position) is slice:
        if position.step == 0:
            state.fail("ValueError", "slice step cannot be zero")
        return sequence_like(state, sequence, items_of(state, sequence)[position])
    if position is None:
        is_searchable = type(index) is Scalar and is_integer(index) and length
        return (
            _by_search(state, items_of(state, sequence), index) if is_searchable else NotImplemented
        )
    if not -length <= position < length:
        state.fail("IndexError", f"{'tuple' if is_tuple(sequence) else 'list'} index out of range")
    return (
        sequence[position] if is_tuple(sequence) else value_at(state, sequence, position % length)
    )


def get_item(state: State, container: Value, key: Value) -> Value:
    def of(container: Value, key: Value) -> Value:
        value: Value = NotImplemented
        if is_array(container):
            key = _array_index(state, key)
            try:
                return container[key]
            except NotCompiled as error:
                kind = predictions.of_item(state, container, key)
                return not_compiled(
                    state, error, operator.getitem, container, key, only_reads=True, result=kind
                )
        if container is numpy.mgrid or container is numpy.ogrid or type(container) is Indexable:
            form = container.get if type(container) is Indexable else indexing_of(container)
            with contextlib.suppress(NotCompiled):
                return call_form(state, form, "mgrid", [key], {})
        if method := user_method(state, container, "__getitem__"):
            return state.call(method, [key], {})
        if type(container) is Growing:
            return growing.get_item(state, container, _array_index(state, key))
        if is_sequence(container):
            value = _of_sequence(state, container, key)
        elif type(container) is Record and container.cls is dict and is_constant(key):
            value = value_at(state, container, key)
            if value is UNBOUND:
                raise_in_python(state, operator.getitem, container, key)
        elif container is None:
            raise_in_python(state, operator.getitem, container, key)
        elif type(container) in (str, bytes) and is_constant(key):
            value = fold(state, operator.getitem, container, key)
        if value is not NotImplemented:
            return value
        # What comes out of a container may be changed later, so it must not be a copy.
        return call_back(state, operator.getitem, container, key)

    if is_array(container):
        _, key = observed.operands(state, container, key)
    return dispatch(state, of, container, numbers.as_index(state, key))


def require_writable(state: State, array: Value) -> None:
    if not state.program.parts(array)[3]:
        state.fail("ValueError", "the array is read-only")


def _selects_many(array: Value, key: Value) -> Any:
    parts = key if is_tuple(key) else (key,)
    return sum(map(is_integer, parts)) < array.ndim


def _fill(state: State, array: Value, value: Value) -> None:
    """A thread of a kernel assigns to the elements one by one."""
    if is_array(value) or is_sequence(value):
        state.refuse_in_kernel("it can assign only a number to a slice")
    loop = loops.Loop((state.path, state.site, "fill", array.ndim), [])
    loops.iterate(
        state,
        loop,
        loops.make_range(state, array.shape[0]),
        lambda i: set_item(state, array, i, value),
    )


def set_item(state: State, container: Value, key: Value, given: Value) -> None:
    def of(container: Value, key: Value, value: Value) -> None:
        if is_array(container):
            key = _array_index(state, key)
            if state.kernel:
                require_writable(state, container)
            if state.kernel and _selects_many(container, key):
                return _fill(state, get_item(state, container, key), value)
            try:
                container[key] = state.as_array(value) if is_sequence(value) else value
            except NotCompiled as error:
                not_compiled(state, error, operator.setitem, container, key, value, only_reads=True)
        elif method := user_method(state, container, "__setitem__"):
            state.call(method, [key, value], {})
        elif type(container) is Record and container.cls is dict and is_constant(key):
            store(state, container, key, value)
        elif (
            type(container) is Record
            and container.cls is list
            and type(position := _position(state, key)) is int
        ):
            length = len(keys_of(state, container))
            if not -length <= position < length:
                state.fail("IndexError", "list assignment index out of range")
            store(state, container, position % length, value)
        else:
            call_back(state, operator.setitem, container, key, value)

    key = numbers.as_index(state, key)
    if is_array(container):
        _, key, given = observed.operands(state, container, key, given)
        dispatch(state, of, container, key, numbers.for_array(state, given, container))
    else:
        dispatch(state, lambda container, key: of(container, key, given), container, key)
