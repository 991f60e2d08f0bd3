"""Loops: what they iterate over, and what they carry from one iteration to the next."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._core import Scalar
from . import containers, growing, numbers
from .callbacks import call_back
from .merging import KEEP, branch, flatten, rebuild, stage_region, widen
from .state import MOST_UNROLLED, State
from .values import (
    BOOL,
    DEAD,
    INT,
    STRICT_ZIP,
    Bound,
    Cell,
    Growing,
    Iterable,
    Opaque,
    Record,
    Refused,
    Restage,
    Value,
    is_array,
    is_integer,
    number_type,
)

_END = object()
_SHORT = 4
_MOST_TERMS = 32
_MOST_ATTEMPTS = 3
_MOST_COPIES = 16  # Of one statement, from the short loops around it.


@dataclass
class Sequence:
    """Something to iterate over whose length is known when the loop starts."""

    length: Value  # It may be negative.
    item: Callable[[Value], Value]
    is_listed: bool = False  # Its items are Python's, so the loop must be unrolled.
    finish: Callable[[], object] = lambda: None  # When its items are used up.
    close: Callable[[], object] = lambda: None  # However the loop ends.


def _listed(items: list[Value]) -> Sequence:
    return Sequence(len(items), items.__getitem__, True)


def _contents(state: State, record: Record, view: Any) -> Sequence:
    """Each item is read when the loop gets to it. The loop must not add any."""
    keys = containers.keys_of(state, record)

    def check() -> None:
        if containers.keys_of(state, record) != keys:
            state.make_opaque(record)

    def item(index: int) -> Value:
        check()
        if view is dict.keys:
            return keys[index]
        value = containers.value_at(state, record, keys[index])
        return value if view is dict.values else (keys[index], value)

    return Sequence(len(keys), item, True, check)


def _range_length(state: State, start: Value, stop: Value, step: Value) -> Value:
    """It is negative for some empty ranges."""
    if type(step) is not int or step == 0:
        state.program.fail_if(
            numbers.apply(state, "equal", step, 0), "ValueError", "the step must not be zero"
        )
        return numbers.apply(
            state,
            "negative",
            numbers.apply(
                state,
                "floor_divide",
                numbers.apply(state, "subtract", start, stop),
                1 if type(step) is int else step,
            ),
        )
    distance = numbers.apply(state, "subtract", *((stop, start) if step > 0 else (start, stop)))
    return numbers.apply(
        state, "floor_divide", numbers.apply(state, "add", distance, abs(step) - 1), abs(step)
    )


def _range(state: State, start: Value, stop: Value, step: Value) -> Sequence:
    return Sequence(
        _range_length(state, start, stop, step), lambda k: state.program.offset(start, k, step)
    )


def _zip(state: State, parts: list[Sequence], is_strict: bool) -> Sequence:
    lengths = [part.length for part in parts] or [0]
    is_listed = any(part.is_listed for part in parts)
    shortest = functools.reduce(functools.partial(numbers.apply, state, "minimum"), lengths)

    def finish() -> None:
        for length in lengths if is_strict else ():
            if not state.program.are_equal(length, shortest):
                has_more = numbers.apply(
                    state, "greater", length, numbers.apply(state, "maximum", shortest, 0)
                )
                state.program.fail_if(has_more, "ValueError", "zip() arguments differ in length")

    return Sequence(shortest, lambda k: tuple(part.item(k) for part in parts), is_listed, finish)


def _with_progress(state: State, bar: Opaque, items: Sequence) -> Sequence:
    """A progress bar is stepped in Python, and its items come from what it wraps."""
    iterator = call_back(state, iter, bar, reason=None)

    def step() -> None:
        call_back(state, next, iterator, None, reason="it shows progress")

    def item(index: Value) -> Value:
        step()
        return items.item(index)

    def close() -> None:
        call_back(state, Bound("close", iterator), reason=None)

    return Sequence(items.length, item, items.is_listed, step, close)


def sequence_of(state: State, value: Value) -> Sequence | None:
    if is_array(value) and value.ndim > 0:
        return Sequence(value.shape[0], value.__getitem__)
    if type(value) is Record and value.cls in (list, dict):
        return _contents(state, value, dict.values if value.cls is list else dict.keys)
    if containers.is_sequence(value) or (type(value) is str and len(value) <= MOST_UNROLLED):
        return _listed(list(value))
    if type(value) is Growing:
        return Sequence(growing.length(state, value), functools.partial(growing.item, state, value))
    if type(value) is Opaque and value.items is not None:
        items = sequence_of(state, value.items)
        return items and _with_progress(state, value, items)
    if type(value) is not Iterable:
        return None
    if value.maker in (dict.keys, dict.values, dict.items):
        return _contents(state, value.arguments[0], value.maker)
    if value.maker is range:
        return _range(state, *value.arguments)
    if value.maker is list:
        return sequence_of(state, value.arguments[0])
    is_zip = value.maker in (zip, STRICT_ZIP)
    sources = value.arguments if is_zip else value.arguments[:1]
    if value.maker is not enumerate and any(type(source) is Opaque for source in sources):
        return None
    parts = [part for source in sources if (part := sequence_of(state, source))]
    if len(parts) < len(sources):
        return None
    if is_zip:
        return _zip(state, parts, value.maker is STRICT_ZIP)
    inner = parts[0]
    if value.maker is reversed:
        last = numbers.apply(state, "subtract", inner.length, 1)
        return Sequence(
            inner.length, lambda k: inner.item(state.program.offset(last, k, -1)), inner.is_listed
        )
    first = value.arguments[1]
    return Sequence(
        inner.length,
        lambda k: (numbers.apply(state, "add", first, k), inner.item(k)),
        inner.is_listed,
        inner.finish,
        inner.close,
    )


def all_items(state: State, value: Value) -> list[Value] | None:
    """None unless there are few, and it is known how many."""
    sequence = sequence_of(state, value)
    if sequence is None:
        return None
    length = sequence.length
    if type(length) is Scalar:
        is_short = state.program.is_at_least(MOST_UNROLLED, length, True)
        length = state.constant(length) if is_short else None
    if length is None or (length > MOST_UNROLLED and not sequence.is_listed):
        return None
    items = [sequence.item(index) for index in range(length)]
    sequence.finish()
    return items


@dataclass
class Loop:
    key: Any
    assigned: list[Cell]  # Some of the cells that it writes, as a first guess.
    is_live_at_top: Callable[[Cell], bool] = lambda cell: True
    is_live_after: Callable[[Cell], bool] = lambda cell: True
    indexes_with_items: bool = False

    def is_live(self, cell: Cell) -> bool:
        return self.is_live_at_top(cell) or self.is_live_after(cell)


def _is_worth_unrolling(state: State, loop: Loop, length: Value) -> bool:
    """A few components or neighbours then have fixed slices, and fuse with what is around them."""
    if type(length) is not int:
        return False
    is_short = length <= _SHORT and length * state.copies <= _MOST_COPIES
    return length <= 1 or (is_short and loop.indexes_with_items)


def unroll_if_short(state: State, key: Any) -> None:
    """Of a loop that is being staged. Its length then becomes a condition of the program."""
    for own, count in state.counters.values():
        if (
            own == key
            and state.program.is_at_least(_MOST_TERMS, count, True)
            and state.constant(count)
        ):
            state.hints.unrolled.add(key)
            state.restage()


def stage_loop(state: State, loop: Loop, count: Value, body: Callable[[Value], Value]) -> None:
    """`body` takes the counter. It gives None to run `count` times, or else whether to go on."""
    # A pass that has learnt what a loop carries is lost. It goes on all the same, to learn that of
    # the later loops too, or a long function would take a pass for each.
    for _ in range(_MOST_ATTEMPTS):
        if _attempt_loop(state, loop, count, body):
            return
        state.must_restage = True
    raise Restage


def _attempt_loop(state: State, loop: Loop, count: Value, body: Callable[[Value], Value]) -> bool:
    program = state.program
    templates = state.hints.carried.setdefault(loop.key, {})

    def entering(cell: Cell) -> Value:
        return cell.value if loop.is_live_at_top(cell) else DEAD

    for cell in loop.assigned:
        if loop.is_live(cell) and number_type(entering(cell)):
            templates.setdefault(cell.key, {})
    cells = [state.cells[key] for key in templates if key in state.cells]
    initial = {cell: entering(cell) for cell in cells}
    for cell, value in initial.items():
        templates[cell.key] = widen(state, templates[cell.key], [value, value])
    first = [leaf for cell in cells for leaf in flatten(state, templates[cell.key], initial[cell])]

    block, arguments = program.begin_block(first, count)
    leaves = iter(arguments)
    counter = None if count is None else next(leaves)
    at_top = {}

    def iteration() -> Value:
        for cell in cells:
            at_top[cell] = rebuild(
                state, templates[cell.key], initial[cell], leaves, (loop.key, cell.key)
            )
            state.write(cell, at_top[cell])
        return body(counter)

    if counter is not None:
        state.counters[counter.id] = (loop.key, count)
    go_on, after, ends = stage_region(state, iteration)
    if counter is not None:
        del state.counters[counter.id]

    before = dict(templates)
    for cell, value in after.items():
        after[cell] = value = value if ends else entering(cell)
        if loop.is_live(cell):
            templates[cell.key] = widen(
                state, templates.get(cell.key, KEEP), [entering(cell), value]
            )
    if any(template != before.get(key, KEEP) for key, template in templates.items()):
        program.leave()
        return False
    last = [leaf for cell in cells for leaf in flatten(state, templates[cell.key], after[cell])]
    program.leave()
    results = iter(
        program.make_loop(
            block, first, last, go_on if ends else None if count is not None else False
        )
    )
    for cell in cells:
        state.write(
            cell, rebuild(state, templates[cell.key], initial[cell], results, (cell.key, loop.key))
        )
    for cell in after:
        if not loop.is_live(cell):
            state.write(cell, DEAD)
    return True


def iterate(
    state: State,
    loop: Loop,
    value: Value,
    body: Callable[[Value], None],
    goes_on: Callable[[], Value] | None = None,
) -> None:
    """Stage `body` for each item of `value`, for as long as `goes_on` gives true."""

    def unless_stopped(action: Callable[[], object]) -> None:
        def run() -> None:
            action()

        branch(state, goes_on() if goes_on else True, run, lambda: None, loop.is_live)

    def iteration(item: Value, if_unstoppable: Value) -> Value:
        body(item)
        return goes_on() if goes_on else if_unstoppable

    sequence = sequence_of(state, value)
    if sequence is None:
        iterator = call_back(state, iter, value, reason="only Python knows its items")

        def step(_: Value) -> Value:
            item = call_back(state, next, iterator, _END, reason=None)
            has_item = call_back(
                state, operator.is_not, item, _END, reason=None, result=BOOL, runs_user_code=False
            )
            return branch(
                state, has_item, lambda: iteration(item, True), lambda: False, loop.is_live
            )

        stage_loop(state, loop, None, step)
    elif (
        sequence.is_listed
        or loop.key in state.hints.unrolled
        or _is_worth_unrolling(state, loop, sequence.length)
    ):
        length = sequence.length
        known = length if type(length) is int else state.constant(length)
        if known is None:
            raise Refused("it zips Python's items with something whose length is not known")

        def visit(index: int) -> None:
            body(sequence.item(index))

        for index in range(known):
            with state.within((loop.key, index), known):
                unless_stopped(functools.partial(visit, index))
    else:

        def counted() -> None:
            stage_loop(state, loop, sequence.length, lambda k: iteration(sequence.item(k), None))

        has_items = numbers.apply(state, "greater", sequence.length, 0)
        branch(
            state,
            has_items if goes_on or type(has_items) is bool else True,
            counted,
            lambda: None,
            loop.is_live,
        )
    if sequence is not None:
        unless_stopped(sequence.finish)
        sequence.close()


def make_range(state: State, *args: Value) -> Value:
    """NotImplemented unless these are one to three integers."""
    args = tuple(numbers.as_index(state, argument) for argument in args)
    if not 1 <= len(args) <= 3 or not all(is_integer(a) or number_type(a) == BOOL for a in args):
        return NotImplemented
    bounds = [numbers.to_int(state, a) if number_type(a) != INT else a for a in args]
    start, stop, step = (0, *bounds, 1)[:3] if len(bounds) == 1 else (*bounds, 1)[:3]
    if type(step) is Scalar or step == 0:
        state.program.fail_if(
            numbers.apply(state, "equal", step, 0), "ValueError", "range() arg 3 must not be zero"
        )
    return Iterable(range, (start, stop, step))
