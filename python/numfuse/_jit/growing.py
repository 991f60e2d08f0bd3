"""Lists that a differentiated loop appends to. Their items are kept in one array."""

import functools
import math
from typing import Any, NamedTuple, NoReturn

import numpy

from .._compositions.parts import np
from .._core import NotCompiled
from . import numbers
from .merging import branch, dispatch
from .state import State
from .values import (
    INT,
    Choice,
    Growing,
    Iterable,
    Unstageable,
    Value,
    is_array,
    is_tuple,
    number_type,
    options_of,
)


class Column(NamedTuple):
    dtype: numpy.dtype[Any]
    rank: int | None  # None for numbers.


def column_of(value: Value) -> Any:
    """A `Column`, a list of them for a tuple, or None if it cannot be kept."""
    if is_tuple(value) and type(value) is tuple:
        columns = [column_of(item) for item in value]
        return columns if columns and all(type(one) is Column for one in columns) else None
    options = options_of(value)
    if all(map(is_array, options)) and len({option.ndim for option in options}) == 1:
        return Column(numpy.result_type(*(option.dtype for option in options)), options[0].ndim)
    kinds = [kind[0] for kind in map(number_type, options) if kind]
    return Column(numpy.result_type(*kinds), None) if len(kinds) == len(options) else None


def _joined(a: Any, b: Any) -> Any:
    if type(a) is list and type(b) is list and len(a) == len(b):
        columns = list(map(_joined, a, b))
        return None if None in columns else columns
    if type(a) is Column and type(b) is Column and a.rank == b.rank:
        return Column(numpy.promote_types(a.dtype, b.dtype), a.rank)
    return None


def _columns(items: Any) -> list[Column]:
    return items if type(items) is list else [items]


def leave_to_python(state: State, items: Growing) -> NoReturn:
    state.hints.opaque.add(items.key)
    state.restage()


def create(state: State, key: Any, first: list[Value], birth: int | None = None) -> Growing:
    """The hints say what its items are."""
    kind = state.hints.growing[key]
    cells = [
        tuple(
            state.new_cell((key, i, part), value, birth)
            for part, value in enumerate((np.empty(0, column.dtype), (0,) * (column.rank or 0)))
        )
        for i, column in enumerate(_columns(kind))
    ]
    items = Growing(key, kind, state.new_cell((key, "count"), 0, birth), cells)
    for item in first:
        _store(state, items, item)
    return items


def _part(
    state: State, storage: Value, first: Value, shape: Any, is_writable: bool = False
) -> Value:
    """A C array, from the element `first` on."""
    strides = [storage.itemsize]
    for extent in reversed(shape):
        strides.insert(0, extent * strides[0])
    leaves = [state.buffer_of(storage), first * storage.itemsize, *shape, *strides[1:]]
    return state.program.assemble(storage.dtype, leaves, list(range(len(shape))), True, is_writable)


def append(state: State, items: Growing, value: Value) -> None:
    if not state.derivatives:
        leave_to_python(state, items)
    if items.place is None or items.key in state.hints.read_lists:
        _store(state, items, value)


def _store(state: State, items: Growing, value: Value) -> None:
    kind = _joined(items.kind, column_of(value))
    if kind is None:
        leave_to_python(state, items)
    if kind != items.kind:
        state.hints.growing[items.key] = kind
        state.restage()
    for cells, part in zip(items.columns, value if type(kind) is list else [value], strict=True):
        dispatch(state, functools.partial(_store_part, state, items.count.value, *cells), part)
    state.write(items.count, numbers.cast(state, items.count.value + 1, INT))


def _store_part(state: State, count: Value, storage: Any, shapes: Any, value: Value) -> None:
    shape = value.shape if is_array(value) else ()
    for old, new in zip(shapes.value, shape, strict=True):
        differs = numbers.apply(state, "not_equal", old, new)
        state.program.fail_if(
            numbers.apply(state, "bitwise_and", differs, numbers.apply(state, "greater", count, 0)),
            "ValueError",
            "under a derivative, the arrays that a loop appends to a list must have one shape",
        )
    used, size = count * math.prod(shape), math.prod(shape)

    def grow() -> None:
        larger = np.empty(2 * (used + size), storage.value.dtype)
        _part(state, larger, 0, (used,), True)[...] = _part(state, storage.value, 0, (used,))
        state.write(storage, larger)

    branch(
        state, numbers.apply(state, "less", storage.value.shape[0], used + size), grow, lambda: None
    )
    _part(state, storage.value, used, shape, True)[...] = value
    state.write(shapes, shape)
    if is_array(value) and state.derivatives:
        state.program.freeze(state.buffer_of(value).id)


def length(state: State, items: Growing) -> Value:
    """What the caller's list had is read only if the function looks at the list."""
    if items.place is not None and items.key not in state.hints.read_lists:
        state.hints.read_lists.add(items.key)
        state.restage()
    return items.count.value


def item(state: State, items: Growing, index: Value) -> Value:
    """The index must be in range. An array cannot be written to, since it is a copy."""
    length(state, items)
    parts = []
    for column, (storage, shapes) in zip(_columns(items.kind), items.columns, strict=True):
        part = _part(state, storage.value, index * math.prod(shapes.value), shapes.value)
        parts.append(part[()] if column.rank is None else part)
    return tuple(parts) if type(items.kind) is list else parts[0]


def _tables(state: State, items: Growing) -> list[Value]:
    count = length(state, items)
    return [
        _part(state, storage.value, 0, (count, *shapes.value)) for storage, shapes in items.columns
    ]


def get_item(state: State, items: Growing, key: Value) -> Value:
    count = length(state, items)
    if type(key) is slice:
        tables = [table[key] for table in _tables(state, items)]
        part = create(state, _key_of_part(state, items), [])
        state.write(part.count, tables[0].shape[0])
        for (storage, shapes), table in zip(part.columns, tables, strict=True):
            state.write(storage, table.flatten())
            state.write(shapes, table.shape[1:])
        return part
    if type(key) is Choice or not number_type(key):
        leave_to_python(state, items)
    return item(state, items, state.program.checked_index(key, count))


def _key_of_part(state: State, items: Growing) -> Any:
    key = (state.path, state.site, "slice")
    if key in state.hints.opaque:
        leave_to_python(state, items)
    state.hints.growing[key] = _joined(items.kind, state.hints.growing.get(key, items.kind))
    return key


def as_array(state: State, items: Growing) -> Value:
    tables = _tables(state, items)
    if type(items.kind) is not list:
        return tables[0].copy()
    if len({table.ndim for table in tables}) > 1:
        raise Unstageable("it makes an array of tuples whose items differ in shape", state.where)
    return np.stack(tables, axis=1)


def as_result(state: State, items: Growing) -> Value:
    """A list that is made when Python asks for it."""
    tables = tuple(table.copy() for table in _tables(state, items))
    return Iterable(list, (Iterable(zip, tables),) if type(items.kind) is list else tables)


def join(state: State, function: Any, items: Growing, axis: Value = 0) -> Value:
    """As one of NumPy's functions that take a sequence of arrays."""
    table, is_stacked = as_array(state, items), function is numpy.stack
    if function is numpy.vstack:
        table = table[(slice(None), *[None] * (3 - table.ndim))]
    elif function is numpy.hstack:
        table = table[(slice(None), *[None] * (2 - table.ndim))]
        axis = min(table.ndim - 2, 1)
    elif function is numpy.column_stack:
        table, axis = table[(..., *[None] * (3 - table.ndim))], 1
    axis = axis if type(axis) is int else state.constant(axis) if number_type(axis) else None
    rank = table.ndim - (not is_stacked)
    if axis is None or not -rank <= axis < rank:
        raise NotCompiled("its axis is not one that the items have", False)
    axis %= rank
    moved = table.transpose([*range(1, axis + 1), 0, *range(axis + 1, table.ndim)])
    if is_stacked:
        return moved
    return moved.reshape(
        (*moved.shape[:axis], math.prod(moved.shape[axis : axis + 2]), *moved.shape[axis + 2 :])
    )


JOINERS = (numpy.stack, numpy.concatenate, numpy.vstack, numpy.hstack, numpy.column_stack)
