"""Calls of `grad`, `value_and_grad`, `jvp` and `vjp`, and of what the last gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy

from .. import _differentiation
from .._compositions.parts import np
from . import callbacks, containers, custom_rules, growing, library_rules, rules, trees
from .attributes import get_attribute
from .merging import dispatch, stage_region
from .shared_memory import Watch
from .state import Level, State
from .values import (
    FLOAT,
    Growing,
    Halt,
    Opaque,
    Special,
    Unstageable,
    Value,
    class_of,
    is_array,
    is_constant,
    number_type,
)


@dataclass
class _Variable:
    array: Value
    gradient: Value


def _stage(state: State, is_forward: bool, budget: Value, body: Callable[[Level], Value]) -> Value:
    """Stage a derivative's block. What it assigns to older variables and objects is undone."""
    level = Level(state.now(), is_forward, state.derivatives)
    outer = state.derivatives, state.levels
    state.derivatives, state.levels = (*state.derivatives, level), (*state.levels, level)
    where = state.where
    if not level.around:
        library_rules.prepare(state)
    block, _ = state.program.begin_block([], None)
    try:
        result, after, ends = stage_region(state, lambda: body(level))
    finally:
        state.derivatives, state.levels = outer
    state.program.leave()
    state.move_to(*where)
    state.program.make_derivative(block, level.number, is_forward, budget)
    for cell, value in after.items():
        if cell.place and cell not in state.withheld:
            state.write(cell, value)  # Python has changed it.
    if state.withheld and state.where_python_ran:
        raise Unstageable(
            "this runs in Python, where the function's changes to the caller's objects do not show",
            state.where_python_ran,
        )
    if not state.derivatives:
        state.withheld, state.where_python_ran = set(), None
    if not ends:
        raise Halt
    return result


def _described(leaf: Value) -> str:
    cls = class_of(leaf)
    return f"a value of type {cls.__name__}" if cls else "an object"


def _variable(state: State, leaf: Value) -> Value:
    """The function's own copy, as an array."""
    if trees.is_inexact(leaf):
        return trees.to_array(state, leaf)
    if kind := (leaf.dtype,) if is_array(leaf) else number_type(leaf):
        dtype = kind[0]
        reason = f"an argument to differentiate by has type {dtype}; convert it to floats"
    else:
        reason = (
            f"an argument to differentiate by is or holds {_described(leaf)}, which is not a plain "
            "array of native numbers, a number, or a tuple, list, dict or "
            "object of them; a list must have at most 64 items, and stay as long from call to call"
        )
    raise Unstageable(reason, state.where)


def _result(state: State, leaf: Value) -> Value:
    """An object counts as a constant. Showing it to Python makes it an error if it is none."""
    if type(leaf) is Opaque:
        callbacks.call_back(state, id, leaf, reason=None, runs_user_code=False)
    return trees.to_array(state, leaf) if is_array(leaf) or number_type(leaf) else leaf


def _zeros(constant: Any) -> Any:
    is_numeric = isinstance(constant, numpy.ndarray | numpy.number | float | int | complex)
    return numpy.zeros(numpy.shape(constant))[()] if is_numeric else None


def _number(state: State, leaf: Value) -> Value:
    if type(leaf) is not Opaque:
        return leaf
    return callbacks.call_back(state, float, leaf, reason=None, result=FLOAT, runs_user_code=False)


def _auxiliary(state: State, tree: Value) -> Value:
    """Copies, since an array may be the derivative's own version of one of the caller's."""
    if type(tree) is Growing:
        return growing.as_result(state, tree)
    parts = trees.members(state, tree)
    if parts is None:
        return dispatch(state, trees.copied, tree)
    return trees.rebuilt(state, tree, {key: _auxiliary(state, part) for key, part in parts.items()})


class _Call:
    def __init__(self, state: State, derivative: Value) -> None:
        self.state = state
        self.function, self.kind, aux, self.argnums, self.budget = (
            get_attribute(state, derivative, name)
            for name in ("function", "kind", "aux", "argnums", "memory")
        )
        self.has_aux = aux == "given"
        self.aux: tuple[Value, ...] = ()

    def apply(self, args: list[Value], kwargs: dict[str, Value], watch: Watch) -> Value:
        """Gives the function's result, with one type for each leaf."""
        state = self.state
        with state.within((state.site, self.kind)):
            result = state.call(self.function, args, kwargs)
            if self.has_aux:
                pair = trees.members(state, result)
                if pair is None or list(pair) != [0, 1]:
                    raise Unstageable("with has_aux its result must be a pair", state.where)
                result, self.aux = pair[0], (_auxiliary(state, pair[1]),)
            if self.kind.endswith("grad"):
                result = dispatch(state, lambda one: _number(state, one), result)
            watch.finish()
            return trees.transform(state, lambda leaf: leaf, result)

    def forward(self, primals: Value, tangents: Value) -> Value:
        state = self.state
        if not (containers.is_sequence(primals) and containers.is_sequence(tangents)):
            raise Unstageable("jvp takes the primals and the tangents as two tuples", state.where)
        watch = Watch(
            state, [*containers.items_of(state, primals), *containers.items_of(state, tangents)]
        )

        def body(level: Level) -> Value:
            def seeded(leaf: Value, tangent: Value) -> Value:
                array = _variable(state, leaf)
                watch.note(leaf, array)
                watch.note(tangent)

                def seed() -> None:
                    own = rules.shadow(state, array)
                    own[...] = (
                        0 if tangent is None else rules.fitted(state, tangent, array, "tangent")
                    )

                rules.stage_rule(state, level, [], [array], seed)
                return trees.like_leaf(state, array, leaf)

            def tangent_of(leaf: Value) -> Value:
                array = _result(state, leaf)
                if not is_array(array):
                    return (
                        None
                        if type(array) is not Opaque
                        else callbacks.call_back(state, _zeros, array, reason=None)
                    )
                change = np.zeros(array.shape, array.dtype if trees.is_inexact(array) else float)
                if trees.is_inexact(array):
                    rules.stage_rule(
                        state,
                        level,
                        [array],
                        [],
                        lambda: change.__setitem__(..., rules.shadow(state, array)),
                    )
                return trees.like_leaf(state, change, leaf, False)

            args = trees.transform(
                state, seeded, tuple(containers.items_of(state, primals)), tangents
            )
            result = self.apply(list(args), {}, watch)
            value = trees.transform(state, trees.copied, result)
            return value, trees.transform(state, tangent_of, result, keeps_others=False), *self.aux

        return _stage(state, True, 0, body)

    def reverse(self, args: list[Value], kwargs: dict[str, Value], positions: list[int]) -> Any:
        """Gives the result, arrays for its cotangents, and what pulls those back."""
        state = self.state
        watch = Watch(state, [*args, *kwargs.values()])

        def body(level: Level) -> Any:
            def watched(leaf: Value) -> Value:
                array = _variable(state, leaf)
                watch.note(leaf, array)
                gradient = np.empty_like(array)

                def keep() -> None:
                    gradient[...] = rules.conjugate(rules.shadow(state, array))

                rules.stage_rule(state, level, [], [array], keep)
                return _Variable(array, gradient)

            def inbox_for(leaf: Value) -> Value:
                array = _result(state, leaf)
                if not trees.is_inexact(array):
                    return None
                inbox = np.empty_like(array)
                rules.stage_rule(
                    state, level, [array], [], lambda: rules.add_cotangent(state, array, inbox)
                )
                return inbox

            models = tuple(trees.transform(state, lambda leaf: leaf, args[i]) for i in positions)
            pairs = trees.transform(state, watched, models)
            given = list(args)
            variables = trees.transform(
                state, lambda leaf, pair: trees.like_leaf(state, pair.array, leaf), models, pairs
            )
            for i, variable in zip(positions, variables, strict=True):
                given[i] = variable
            result = self.apply(given, kwargs, watch)
            value = trees.transform(state, trees.copied, result)

            def pull() -> Value:
                def gradient_of(leaf: Value, pair: Value) -> Value:
                    own = pair.gradient.copy("K") if self.kind == "vjp" else pair.gradient
                    return trees.like_leaf(state, own, leaf, False)

                if state.derivatives[: len(level.around)] != level.around:
                    raise Unstageable(
                        "a pullback is used outside the derivative it was made in", state.where
                    )
                state.program.pull(level.number)
                return trees.transform(state, gradient_of, models, pairs, keeps_others=False)

            return value, trees.transform(state, inbox_for, result, keeps_others=False), pull

        return _stage(state, False, self.budget, body)

    def gradient(self, args: list[Value], kwargs: dict[str, Value]) -> Value:
        state = self.state
        is_several = containers.is_sequence(self.argnums)
        given = containers.items_of(state, self.argnums) if is_several else [self.argnums]
        numbers = [n if type(n) is int else state.constant(n) for n in given]
        positions = [
            n % len(args) for n in numbers if n is not None and -len(args) <= n < len(args)
        ]
        if len(set(positions)) < len(given):
            raise Unstageable(
                f"argnums must name different ones of its {len(args)} positional arguments",
                state.where,
            )
        value, inbox, pull = self.reverse(args, kwargs, positions)
        if number_type(value) and inbox is None:
            raise Unstageable("its result is an integer, not a float", state.where)
        if not (is_array(inbox) and inbox.ndim == 0 and inbox.dtype.kind == "f"):
            raise Unstageable("its result is not one real number; use vjp or jvp", state.where)
        inbox[...] = 1
        gradients = pull() if is_several else pull()[0]
        if self.kind == "grad":
            return (gradients, *self.aux) if self.has_aux else gradients
        return (value, *self.aux) if self.has_aux else value, gradients

    def pullback(self, primals: list[Value], is_for_python: bool) -> Value:
        state = self.state
        value, inboxes, pull = self.reverse(primals, {}, list(range(len(primals))))
        if is_for_python:
            block, _ = state.program.begin_block([], None)
            callbacks.finish(state, pull())
            state.program.leave()
            state.program.make_later(block)
            return value, inboxes, *self.aux

        def deliver(inbox: Value, given: Value) -> None:
            inbox[...] = 0 if given is None else rules.fitted(state, given, inbox, "cotangent")

        def pull_back(cotangent: Value) -> Value:
            trees.transform(state, deliver, inboxes, cotangent)
            return pull()

        return value, Special(pull_back), *self.aux


def _run(state: State, derivative: Value, args: Value, keywords: Value) -> Value:
    call = _Call(state, derivative)
    if call.kind == "jvp":
        return call.forward(*args)
    if call.kind == "vjp":
        return call.pullback(list(args), len(state.open_functions) == 1)
    return call.gradient(list(args), trees.members(state, keywords) or {})


def _budget(state: State, memory: Value) -> Value:
    return (
        callbacks.fold(state, _differentiation.budget, memory)
        if is_constant(memory)
        else state.program.cast(memory, int, True)
    )


# What stands for each function of `_differentiation` in compiled code.
HANDLERS: dict[Any, Callable[..., Value]] = {
    _differentiation.run: _run,
    _differentiation.budget: _budget,
    _differentiation.prepare: lambda state, derivative: None,
    _differentiation.name_after: lambda state, wrapper, function: None,
    _differentiation.detach: rules.stop_gradient,
    _differentiation.call_custom: custom_rules.call_custom,
}
