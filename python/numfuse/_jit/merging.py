"""Where control flow joins: how several values become one.

A template says how to take a value apart into leaves, which are the numbers and handles that the
program's branches and loops pass on. It is `KEEP` for a value that needs no leaves because it is
the same on every path, and otherwise a dict with the details for each kind that the value can be.
Templates hold nothing of the program, so a loop's serve the next pass of staging too.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy

from .._core import Handle, Scalar
from . import callbacks
from .state import Region, State
from .values import (
    DEAD,
    INT,
    UNBOUND,
    Cell,
    Choice,
    Function,
    Halt,
    Opaque,
    Record,
    Value,
    in_kernel,
    is_array,
    is_constant,
    is_tuple,
    number_type,
    options_of,
    tuple_like,
)

Template = Any
KEEP = None
_VARIES = "varies"
_OBJECT = ("object",)
# With more kinds or deeper nesting than this, a value is left to Python.
_MOST_KINDS = 6
_DEEPEST = 5


def is_same(a: Value, b: Value) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) in (Scalar, Handle):
        return bool(a.id == b.id and number_type(a) == number_type(b))
    if is_tuple(a):
        return len(a) == len(b) and all(map(is_same, a, b))
    return (number_type(a) is not None or type(a) is str) and repr(a) == repr(b)


def _kind(state: State, value: Value) -> tuple[Any, ...]:
    if kind := number_type(value):
        return ("number", *kind)
    if is_array(value):
        return ("array", value.dtype, value.ndim, *state.program.parts(value)[2:])
    if is_tuple(value):
        return ("tuple", type(value), len(value))
    if type(value) is Record and value.place is None:
        return ("record", value.cls, tuple(value.cells))
    if type(value) in (Record, Function) and value.place:
        return ("outside", value.place.path)
    if value is UNBOUND or (is_constant(value) and type(value) not in (slice, int)):
        return ("constant", type(value), value)
    return _OBJECT


def _members(value: Value) -> list[Value]:
    return [cell.value for cell in value.cells.values()] if type(value) is Record else list(value)


def _widen_part(
    state: State, old: Any, parts: list[Value], are_a_pair: bool, is_extent: bool
) -> Any:
    if are_a_pair and old is KEEP:
        a, b = parts
        if is_same(a, b) or (is_extent and state.program.are_equal(a, b)):
            return KEEP
    constants = {part if type(part) is int else _VARIES for part in parts} | ({old} - {KEEP})
    return constants.pop() if len(constants) == 1 else _VARIES


def widen(
    state: State, old: Template, values: list[Value], are_a_pair: bool = True, depth: int = 0
) -> Template:
    """The least template that covers `old` and `values`. Only a pair can be kept."""
    if are_a_pair and old is KEEP and is_same(*values):
        return KEEP
    old = old or {}
    groups: dict[Any, list[Value]] = {kind: [] for kind in old}
    for value in values:
        for option in options_of(value):
            groups.setdefault(_kind(state, option), []).append(option)
    if state.kernel and (dtypes := _dtypes(groups)):
        groups = {kind: members for kind, members in groups.items() if kind[0] != "number"}
        groups["number", *in_kernel(numpy.result_type(*dtypes))] = []
    if old.get(_OBJECT) == "all" or len(groups) > _MOST_KINDS or depth > _DEEPEST:
        unbound = _kind(state, UNBOUND)
        return {_OBJECT: "all", **({unbound: None} if unbound in groups else {})}
    are_a_pair &= len(groups) == 1 and all(type(v) is not Choice and v is not DEAD for v in values)

    template = {}
    for kind, members in groups.items():
        details = old.get(kind)
        if members and kind[0] == "array":
            parts = [state.program.parts(array) for array in members]
            order, olds = details or (parts[0][1], [KEEP] * len(parts[0][0]))
            details = (
                order,
                [
                    _widen_part(
                        state, olds[i], [leaves[i] for leaves, *_ in parts], are_a_pair, i > 1
                    )
                    for i in range(len(olds))
                ],
            )
        elif members and kind[0] in ("tuple", "record"):
            columns = list(zip(*map(_members, members), strict=True))
            keys, olds = details or (frozenset(), [KEEP] * len(columns))
            if kind[0] == "record":
                keys = keys.union(*(record.merged_with | {record.key} for record in members))
            details = (
                keys,
                [
                    widen(state, item, list(column), are_a_pair, depth + 1)
                    for item, column in zip(olds, columns, strict=True)
                ],
            )
        elif kind == _OBJECT:
            traits = {
                (m.cls, m.is_library, m.is_output) if type(m) is Opaque else () for m in members
            }
            traits |= {details} - {None}
            details = traits.pop() if len(traits) == 1 else ()
        template[kind] = details
    return template


def _dtypes(template: Template) -> list[Any]:
    return list(dict.fromkeys(kind[1] for kind in template if kind[0] == "number"))


def _pick(state: State, choice: Choice, leaves: dict[int, Value]) -> Value:
    """The one of `leaves` that belongs to the option that `choice` is."""
    *others, (_, picked) = leaves.items()
    for index, leaf in others:
        picked = state.program.ufunc(
            "where", state.program.ufunc("equal", choice.tag, index), leaf, picked
        )
    return picked


def flatten(state: State, template: Template, value: Value) -> list[Value]:
    if template is KEEP:
        return []
    program = state.program
    options = dict(enumerate(options_of(value)))
    if template.get(_OBJECT) == "all":
        kinds = {i: _kind(state, UNBOUND) if v is UNBOUND else _OBJECT for i, v in options.items()}
    else:
        kinds = {i: _kind(state, option) for i, option in options.items()}
    if state.kernel:  # Its numbers take their common type where paths join.
        common = next((kind for kind in template if kind[0] == "number"), ())
        kinds = {i: common if kind[0] == "number" else kind for i, kind in kinds.items()}
    leaves = []
    if len(template) > 1:
        tags = {i: list(template).index(kind) for i, kind in kinds.items()}
        if type(value) is Choice:
            is_unchanged = all(i == tag for i, tag in tags.items())
            leaves.append(
                value.tag if is_unchanged else program.cast(_pick(state, value, tags), *INT)
            )
        else:
            leaves.append(tags.get(0, 0))

    numbers = {i: options[i] for i, kind in kinds.items() if kind[0] == "number"}
    for dtype in _dtypes(template):
        if type(value) is Choice and dtype in value.casts:
            leaves.append(value.casts[dtype])
        elif numbers:
            converted = {i: program.cast(number, dtype, False) for i, number in numbers.items()}
            leaves.append(_pick(state, value, converted))
        else:
            leaves.append(program.undefined((dtype, False)))

    for kind, details in template.items():
        members = [options[i] for i in kinds if kinds[i] == kind]
        member = members[0] if members else DEAD
        if kind[0] == "array":
            parts = (
                program.parts(member)[0]
                if members
                else [program.undefined("buffer"), *[0] * len(details[1])]
            )
            leaves += [part for part, how in zip(parts, details[1], strict=False) if how == _VARIES]
        elif kind[0] in ("tuple", "record"):
            if type(member) is Record:
                member.merged_with |= details[0]
            items = _members(member) if members else [DEAD] * len(details[1])
            for item_template, item in zip(details[1], items, strict=True):
                leaves += flatten(state, item_template, item)
        elif kind == _OBJECT:
            boxed = value if len(members) > 1 else member
            leaves.append(
                callbacks.handle_of(state, boxed) if members else program.undefined("object")
            )
    return leaves


def rebuild(
    state: State, template: Template, kept: Value, leaves: Iterator[Value], key: Any
) -> Value:
    """The inverse of `flatten`. What the template keeps comes from `kept`."""
    if template is KEEP:
        return kept
    program = state.program
    tag = next(leaves) if len(template) > 1 else 0
    casts = {dtype: next(leaves) for dtype in _dtypes(template)}
    options = []
    for kind, details in template.items():
        if kind[0] == "number":
            options.append(state.pass_on(program.cast(casts[kind[1]], *kind[1:])))
        elif kind[0] == "array":
            order, hows = details
            olds = program.parts(kept)[0] if KEEP in hows else hows
            parts = [
                next(leaves) if how == _VARIES else old if how is KEEP else how
                for how, old in zip(hows, olds, strict=True)
            ]
            options.append(program.assemble(kind[1], parts, order, *kind[3:]))
        elif kind[0] in ("tuple", "record"):
            keys, templates = details
            olds = _members(kept) if _kind(state, kept) == kind else [DEAD] * len(templates)
            items = [
                rebuild(state, item, olds[i], leaves, (key, i)) for i, item in enumerate(templates)
            ]
            if kind[0] == "tuple":
                options.append(tuple_like(kind[1], items))
            else:
                record = state.new_record(kind[1], key, dict(zip(kind[2], items, strict=True)))
                record.merged_with = keys
                options.append(record)
        elif kind == _OBJECT:
            options.append(Opaque(next(leaves), *(details if details != "all" else ())))
        else:
            options.append(state.outside.value_at(kind[1]) if kind[0] == "outside" else kind[2])
    if len(options) <= 1:
        return options[0] if options else DEAD
    return Choice(tag, options, casts)


def stage_region(
    state: State, action: Callable[[], Value]
) -> tuple[Value, dict[Cell, Value], bool]:
    """Return the action's result, what it left in older cells, and whether it can get to its end.

    The cells are as before afterwards.
    """
    region = Region(state.now())
    state.regions.append(region)
    try:
        result, ends = action(), True
    except Halt:
        result, ends = DEAD, False
    state.regions.pop()
    after = {cell: cell.value for cell in region.before}
    for cell, value in region.before.items():
        cell.value = value
    return result, after, ends


def branch(
    state: State,
    condition: Value,
    then: Callable[[], Value],
    otherwise: Callable[[], Value],
    is_live: Callable[[Cell], bool] = lambda cell: True,
) -> Value:
    """Stage both sides of a branch on a bool, and merge their results and what they write."""
    if type(condition) is not Scalar:
        return then() if condition else otherwise()
    program = state.program
    result = Cell((state.path, state.where), DEAD, 0)
    sides = []
    for action in (then, otherwise):
        block, _ = program.begin_block([], None)
        value, after, ends = stage_region(state, action)
        program.leave()
        sides.append((block, {**after, result: value}, ends))

    merged = {}
    for cell in sides[0][1] | sides[1][1]:
        values = [
            after.get(cell, cell.value) if ends and is_live(cell) else DEAD
            for _, after, ends in sides
        ]
        # What one side leaves dead may as well be what the other has, if that exists on both.
        survivors = [value for value in values if value is not DEAD]
        if len(survivors) == 1 and (survivors[0] is cell.value or is_constant(survivors[0])):
            values = survivors * 2
        merged[cell] = (widen(state, KEEP, values), values)
    yields = []
    for index, (block, _, _) in enumerate(sides):
        program.enter(block)
        yields.append(
            [
                leaf
                for template, values in merged.values()
                for leaf in flatten(state, template, values[index])
            ]
        )
        program.leave()
    leaves = iter(program.make_if(condition, sides[0][0], yields[0], sides[1][0], yields[1]))
    if not (sides[0][2] or sides[1][2]):
        raise Halt
    for cell, (template, values) in merged.items():
        value = rebuild(state, template, values[0], leaves, (cell.key, result.key))
        if cell is result:
            return_value = value
        else:
            state.write(cell, value)
    return return_value


def dispatch(state: State, action: Callable[..., Value], *values: Value) -> Value:
    """Apply `action` to plain values: once for each thing that a `Choice` among them can be."""
    at = next((i for i, value in enumerate(values) if type(value) is Choice), None)
    if at is None:
        return action(*values)
    before, after = values[:at], values[at + 1 :]
    return _each_option(
        state, values[at], lambda option: dispatch(state, action, *before, option, *after)
    )


def _each_option(
    state: State, choice: Choice, action: Callable[[Value], Value], index: int = 0
) -> Value:
    if index == len(choice.options) - 1:
        return action(choice.options[index])
    return branch(
        state,
        state.program.ufunc("equal", choice.tag, index),
        lambda: action(choice.options[index]),
        lambda: _each_option(state, choice, action, index + 1),
    )
