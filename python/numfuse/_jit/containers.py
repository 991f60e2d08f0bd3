"""The contents of tuples and records."""

from typing import Any

from . import growing
from .callbacks import call_back, write_outside
from .merging import dispatch
from .state import State
from .values import (
    UNBOUND,
    Cell,
    Choice,
    Opaque,
    Record,
    Unstageable,
    Value,
    is_instance,
    is_tuple,
)


def is_sequence(value: Value) -> bool:
    return is_tuple(value) or (type(value) is Record and value.cls is list)


def keys_of(state: State, container: Value) -> list[Any]:
    if is_tuple(container):
        return list(range(len(container)))
    if container.place is None:
        return list(container.cells)
    if container.cls is list:
        return list(range(state.outside.measure(container.place, len)))
    return list(state.outside.measure(container.place, tuple))


def _cell(state: State, record: Record, key: Any) -> Cell | None:
    if record.place is None:
        return record.cells.get(key)
    access = "attribute" if is_instance(record) else "item"
    return state.outside.cell(state.outside.step(record.place, access, key))


def value_at(state: State, record: Record, key: Any) -> Value:
    cell = _cell(state, record, key)
    return cell.value if cell else UNBOUND


def items_of(state: State, container: Value) -> list[Value]:
    return (
        list(container)
        if is_tuple(container)
        else [value_at(state, container, key) for key in keys_of(state, container)]
    )


def entries_of(state: State, container: Value) -> dict[Any, Value]:
    return dict(zip(keys_of(state, container), items_of(state, container), strict=True))


def new_container(state: State, cls: type, items: dict[Any, Value], site: Any = None) -> Value:
    """A list, whose keys count from 0, or a dict. It is opaque if staging cannot follow it."""
    key = (state.path, site or state.site, cls)
    if key not in state.hints.opaque:
        if key in state.hints.growing:
            return growing.create(state, key, list(items.values()))
        return state.new_record(cls, key, items)
    contents = tuple(items.values() if cls is list else items.items())
    made = call_back(state, cls, contents, reason=None, runs_user_code=False)
    return Opaque(made.handle, cls, is_library=True, is_output=True)


def new_list(state: State, items: list[Value]) -> Value:
    return new_container(state, list, dict(enumerate(items)))


def sequence_like(state: State, model: Value, items: list[Value]) -> Value:
    return tuple(items) if is_tuple(model) else new_list(state, items)


def may_grow(state: State, record: Record, item: Value) -> None:
    """A container changes its keys only where it was made, not inside a later loop or branch."""
    if record.place is None and not record.merged_with and record.birth >= state.regions[-1].birth:
        return
    if state.derivatives and not record.merged_with:
        if record.cls is list and (kind := growing.column_of(item)):
            state.hints.growing[record.key] = kind
            state.restage()
        if record.place is not None:
            raise Unstageable("it adds this to a container of the caller's", state.where)
    state.make_opaque(record)


def store(state: State, record: Record, key: Any, value: Value) -> None:
    cell = _cell(state, record, key)
    if record.merged_with:
        state.make_opaque(record)
    if cell is None or (record.cls is dict and cell.value is UNBOUND):
        may_grow(state, record, value)
        record.cells[key] = state.new_cell((record.key, key), value, record.birth)
    elif cell.place is None:
        state.write(cell, value)
    else:
        write_outside(state, cell, value)


def bound_or_fail(state: State, value: Value, exception: str, message: str) -> Value:
    """`value`, which may be unbound on some paths."""
    if value is UNBOUND:
        state.fail(exception, message)
    if type(value) is not Choice or not any(option is UNBOUND for option in value.options):
        return value
    return dispatch(state, lambda option: bound_or_fail(state, option, exception, message), value)
