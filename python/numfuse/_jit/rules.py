"""Rules: code that only a derivative runs, and that tells it how shadows relate."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from .. import _core
from . import trees
from .merging import stage_region
from .state import Level, State
from .values import Value, is_array, number_type


def stage_rule(
    state: State,
    level: Level,
    inputs: list[Value],
    outputs: list[Value],
    body: Callable[[], object],
) -> None:
    """The arrays must be new ones. What the body assigns to is forgotten."""
    program = state.program
    block, _ = program.begin_block([], None)
    stage_region(state, body)
    program.leave()
    buffers = ([state.buffer_of(array).id for array in side] for side in (inputs, outputs))
    program.make_rule(block, level.number, *buffers)


def shadow(state: State, array: Value) -> Value:
    """In a rule: the tangents or the cotangents of one of its arrays."""
    (buffer, *numbers), order, *_ = state.program.parts(array)
    return state.program.assemble(
        array.dtype, [state.program.shadow(buffer.id), *numbers], order, True, True
    )


def conjugate(array: Value) -> Value:
    """Users see JAX's cotangents, which are the conjugates of those in shadows."""
    return array.conj() if array.dtype.kind == "c" else array


def fitted(state: State, given: Value, model: Value, what: str) -> Value:
    """A tangent or cotangent that the user gives for an array."""
    given = trees.settled(state, given)
    if not (is_array(given) or number_type(given) or trees.members(state, given)):
        state.fail("TypeError", f"a {what} must be an array or a number")
    array = given if is_array(given) else state.as_array(given)
    message = f"a {what} must have the shape of its value"
    if array.ndim != model.ndim:
        state.fail("ValueError", message)
    for own, wanted in zip(array.shape, model.shape, strict=True):
        try:
            _core.require_equal(own, wanted, message)
        except _core.NotCompiled:
            state.fail("ValueError", message)
    return array.real if array.dtype.kind == "c" and model.dtype.kind != "c" else array


def add_cotangent(state: State, array: Value, given: Value) -> None:
    own = shadow(state, array)
    own[...] = own + conjugate(fitted(state, given, array, "cotangent"))


@contextlib.contextmanager
def innermost_level(state: State) -> Iterator[Level]:
    """What is staged meanwhile has rules only for the derivatives around that one."""
    levels = state.levels
    state.levels = levels[:-1]
    try:
        yield levels[-1]
    finally:
        state.levels = levels


def detached(state: State, leaf: Value, levels: Any) -> Value:
    if not trees.is_inexact(leaf):
        return trees.copied(leaf)
    array = leaf if is_array(leaf) else trees.to_array(state, leaf)
    copy = state.program.detached_copy(array, [level.number for level in levels])
    return trees.like_leaf(state, copy, leaf)


def stop_gradient(state: State, tree: Value) -> Value:
    return trees.transform(state, lambda leaf: detached(state, leaf, state.derivatives), tree)


Linear = Callable[[Value], Value]


def _attach(
    state: State, level: Level, result: Value, source: Value, apply: Linear, transposed: Linear
) -> None:
    """Say that the new array `result` changes by `apply` of the change in `source`."""
    source = trees.to_array(state, source)

    def body() -> None:
        if level.is_forward:
            change = shadow(state, result)
            change[...] = change + linear(state, apply, transposed, shadow(state, source))
        else:
            back = linear(state, transposed, apply, conjugate(shadow(state, result)))
            add_cotangent(state, source, back)

    stage_rule(state, level, [source], [result], body)


def linear(state: State, apply: Linear, transposed: Linear, operand: Value) -> Value:
    """Stage a linear map that a library applies, given its transpose. Each gives a new array."""
    if not state.levels:
        return apply(operand)
    with innermost_level(state) as level:
        result = linear(state, apply, transposed, detached(state, operand, [level]))
        _attach(state, level, result, operand, apply, transposed)
    return result
