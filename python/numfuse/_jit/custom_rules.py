"""Calls of a `custom_vjp`. Its rules are compiled like any other code, as far as they can be."""

import contextlib
import itertools
import operator
from collections.abc import Iterator
from typing import Any

import numpy

from . import observed, rules, trees
from .attributes import get_attribute
from .callbacks import call_back
from .state import Level, State
from .values import NewArray, Opaque, Unstageable, Value, is_array, is_instance, is_tuple

_NUMBER = numpy.dtype(float), False


def _exactly(items: Any, count: int, what: str) -> Any:
    if not isinstance(items, tuple | list) or len(items) != count:
        raise TypeError(what)
    return items


def _unpacked(state: State, items: Value, count: int, what: str) -> list[Value]:
    if type(items) is Opaque:
        call_back(state, _exactly, items, count, what, reason=None, runs_user_code=False)
        return [observed.item(state, items, i) for i in range(count)]
    members = trees.members(state, items)
    if members is None or list(members) != list(range(count)):
        state.fail("TypeError", what)
    return list(members.values())


def _add_in_python(shadow: Any, given: Any) -> None:
    if given is None:
        return
    if numpy.shape(given) != shadow.shape:
        raise ValueError(
            f"a cotangent has shape {numpy.shape(given)}, and its value {shadow.shape}"
        )
    shadow += numpy.conj(given) if shadow.dtype.kind == "c" else numpy.real(given)


def _add_all(state: State, sources: Value, given: Value) -> None:
    parts = trees.members(state, sources)
    if parts is not None and type(given) is Opaque:
        read = getattr if is_instance(sources) else operator.getitem
        for key, part in parts.items():
            _add_all(
                state,
                part,
                call_back(state, _member, read, given, key, reason=None, runs_user_code=False),
            )
    elif parts is not None:
        for key, other in trees.like(state, parts, given).items():
            _add_all(state, parts[key], other)
    elif given is None or not (is_array(sources) and trees.is_inexact(sources)):
        return
    elif type(given) is Opaque:
        own = rules.shadow(state, sources)
        call_back(
            state, _add_in_python, own, given, reason=None, runs_user_code=False, takes_numpy=True
        )
    else:
        rules.add_cotangent(state, sources, given)


def _member(read: Any, container: Any, key: Any) -> Any:
    return None if container is None else read(container, key)


@contextlib.contextmanager
def _in_rule(state: State, step: str) -> Iterator[None]:
    outer, state.is_in_custom_rule = state.is_in_custom_rule, True
    try:
        with state.within((state.site, step)):
            yield
    finally:
        state.is_in_custom_rule = outer


def _copies(state: State, tree: Value, arrays: list[Value]) -> Value:
    def copy(leaf: Value) -> Value:
        if trees.is_inexact(leaf):
            arrays.append(leaf := trees.to_array(state, leaf))
        return leaf

    return trees.transform(state, copy, tree)


def _as_given(
    state: State, arrays: Value, model: Value, action: Any = lambda array: array
) -> Value:
    def convert(leaf: Value, array: Value) -> Value:
        return (
            trees.like_leaf(state, action(array), leaf, False) if trees.is_inexact(leaf) else leaf
        )

    return trees.transform(state, convert, model, arrays)


def _with_rule(state: State, level: Level, rule: Value, args: tuple[Value, ...]) -> Value:
    forward, backward = (get_attribute(state, rule, name) for name in ("forward", "backward"))
    if forward is None:
        raise Unstageable("its custom_vjp has no rules; give it some with defvjp", state.where)
    fixed = [
        n if type(n) is int else state.constant(n)
        for n in get_attribute(state, rule, "nondiff_argnums")
    ]
    varying = [i for i in range(len(args)) if i not in fixed]
    inputs: list[Value] = []
    sources = [_copies(state, args[i], inputs) for i in varying]
    given = list(args)
    for i in varying:
        given[i] = trees.transform(
            state, lambda leaf: rules.detached(state, leaf, [level]), args[i]
        )

    site = state.site
    with _in_rule(state, "forward"):
        pair = state.call(forward, given, {})
        result, residuals = _unpacked(
            state, pair, 2, "a forward rule must give its result and its residuals"
        )
        # What Python computes is taken to be like the first argument, until a run shows otherwise.
        first = inputs[0] if inputs else None
        guess = (
            NewArray(first.dtype, tuple(range(first.ndim)))
            if first is not None and first.ndim
            else _NUMBER
        )
        numbers = itertools.count()
        result = trees.transform(
            state,
            lambda leaf: observed.typed(state, leaf, (state.path, next(numbers)), guess),
            result,
        )
    outputs: list[Value] = []
    results = _copies(state, result, outputs)

    def body() -> None:
        if level.is_forward:
            state.fail("TypeError", "a custom_vjp has no rule for jvp")
        cotangents = _as_given(
            state, results, result, lambda a: rules.conjugate(rules.shadow(state, a)).copy()
        )
        state.site = site
        with _in_rule(state, "backward"):
            back = state.call(
                backward, [*(args[i] for i in fixed if i is not None), residuals, cotangents], {}
            )
            what = f"a backward rule must give a tuple of {len(varying)} cotangents"
            for source, one in zip(
                sources, _unpacked(state, back, len(varying), what), strict=True
            ):
                _add_all(state, source, one)

    if inputs and outputs:
        rules.stage_rule(state, level, inputs, outputs, body)
    return _as_given(state, results, result)


def call_custom(state: State, rule: Value, args: Value) -> Value:
    """In the `jvp` of a gradient, the rules are differentiated as the code that they are."""
    assert is_tuple(args)
    if not state.levels or (state.is_in_custom_rule and state.levels[-1].is_forward):
        return state.call(get_attribute(state, rule, "function"), list(args), {})
    with rules.innermost_level(state) as level:
        return _with_rule(state, level, rule, args)
