"""Finds the calls in which it matters that a derivative works on copies of the caller's arrays."""

import functools
import gc
import types
from collections.abc import Iterator
from typing import Any

import numpy

from .._errors import DerivativeError
from .callbacks import call_back
from .state import State
from .values import Opaque, Value, is_array

# How far the search for an object's arrays goes.
_DEEPEST = 4
_MOST_PARTS = 2000
_NOT_DATA = (type, types.ModuleType, types.FunctionType)


def _arrays_in(objects: Any) -> Iterator[Any]:
    for _ in range(_DEEPEST):
        objects = gc.get_referents(*objects)[:_MOST_PARTS]
        yield from (one for one in objects if type(one) is numpy.ndarray)
        objects = [one for one in objects if not isinstance(one, _NOT_DATA)]


def _check(
    where: str, roles: dict[int, bool], reshapes: bool, originals: Any, objects: Any, *after: Any
) -> None:
    """`roles` says for each of `after` which original it stands for, and if it is a variable."""
    held = list(_arrays_in([objects]))
    for (i, is_variable), new in zip(roles.items(), after, strict=True):
        old = originals[i]
        others = [originals[j] for j in roles if j != i and (is_variable or roles[j])]
        if is_variable and reshapes and not old.flags.forc:
            reason = "is not contiguous, and it reshapes arrays"
        elif any(numpy.shares_memory(old, other) for other in others + held):
            reason = "shares its memory with another of its arrays or objects"
        else:
            continue
        if not numpy.array_equal(old, new, equal_nan=True):
            raise DerivativeError(
                f"{where} cannot be differentiated, because it writes to an array of the caller's "
                f"that {reason}. Pass a copy of that array"
            )


def _given(*arrays: Any) -> Any:
    return arrays


class Watch:
    """Made before a derivative's block. A call from Python can reach all the caller's arrays that
    have been read, and one from compiled code is taken to reach only its arguments."""

    def __init__(self, state: State, args: list[Value]) -> None:
        self._state = state
        self._args = args if len(state.open_functions) > 1 else None
        self._key = ("watch", state.path, state.site)
        self._reshapes = state.reshapes
        self._before = self._arrays() if self._key in state.hints.prepared else []
        self._originals = self._show(_given, *self._before) if self._before else None
        self._uses: list[tuple[Value, Value]] = []

    def _reached(self) -> list[Value]:
        return self._state.outside.first_values() if self._args is None else self._args

    def _arrays(self) -> list[Value]:
        return list(filter(is_array, self._reached()))

    def _show(self, function: Any, *args: Value) -> Value:
        options: dict[str, Any] = {"runs_user_code": False, "takes_numpy": True, "effect": "shows"}
        return call_back(self._state, function, *args, reason=None, **options)

    def note(self, given: Value, variable: Value = None) -> None:
        """The function gets `variable` in place of this, or without one does not get it."""
        self._uses.append((given, variable))

    def finish(self) -> None:
        """At the end of the block."""
        state, arrays = self._state, self._arrays()
        now: dict[int, Value] = dict(enumerate(arrays))
        variables = set()
        for given, variable in self._uses:
            free = [i for i in now if arrays[i] is given and i not in variables]
            if free and variable is None:
                del now[free[-1]]
            elif free:
                now[free[0]] = variable
                variables.add(free[0])
        objects = tuple(
            one for one in self._reached() if type(one) is Opaque and one.cls is not str
        )
        buffers = [state.buffer_of(arrays[i]).id for i in now]
        reshapes = state.reshapes > self._reshapes
        may_matter = (
            objects
            or len(set(buffers)) < len(buffers)
            or (state.hints.overlapping and len(now) > 1)
            or (reshapes and not all(state.program.is_dense(arrays[i]) for i in variables))
        )
        if not (now and may_matter):
            return
        if len(self._before) != len(arrays):
            state.hints.prepared.add(self._key)
            state.must_restage = True
            return
        roles = {i: i in variables for i in now}
        where = "the function ({}, line {})".format(*state.where)
        check = functools.partial(_check, where, roles, reshapes)
        self._show(check, self._originals, objects, *now.values())
