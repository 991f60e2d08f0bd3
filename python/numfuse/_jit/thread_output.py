"""`print` in a kernel. Threads add to a log, which Python shows after the launch."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy

from .._core import Scalar
from .._functions import wrap
from . import numbers
from .callbacks import call_back
from .merging import branch, dispatch
from .state import State
from .values import Value, is_constant

_CAPACITY = 1 << 18  # In numbers.
_HEADER = 3  # A record starts with its form, its block and its thread.


@dataclass
class Log:
    """A number goes in whichever array suits it. The first integer counts those taken."""

    key: Any
    integers: Value = None
    floats: Value = None
    # For each `print`: its keywords, and its arguments with a dtype in place of each number.
    forms: list[tuple[dict[str, Any], list[Any]]] = field(default_factory=list)


def prepare(state: State) -> Log:
    log = Log((state.path, "print"))
    if log.key in state.hints.prepared:
        log.integers, log.floats = (wrap(numpy.empty)(_CAPACITY, dtype) for dtype in (int, float))
        log.integers[0] = 1
    return log


def _width(part: Any) -> int:
    return 0 if not isinstance(part, numpy.dtype) else 2 if part.kind == "c" else 1


def add(state: State, args: list[Value], kwargs: dict[str, Value]) -> None:
    kernel, program = state.kernel, state.program
    assert kernel
    log = kernel.output
    if log.integers is None:
        state.hints.prepared.add(log.key)
        state.restage()

    def record(*values: Value) -> None:
        if not is_constant((*kwargs.values(), *(v for v in values if type(v) is not Scalar))):
            state.refuse_in_kernel("it can print only numbers and constant text")
        fields = [len(log.forms), kernel.flat_index(program, 3), kernel.flat_index(program, 0)]
        log.forms.append((kwargs, [v.dtype if type(v) is Scalar else str(v) for v in values]))
        for value in (v for v in values if type(v) is Scalar):
            fields += (
                [program.complex_part(value, part) for part in (False, True)]
                if value.dtype.kind == "c"
                else [value]
            )
        first = numbers.to_int(state, program.atomic("add", log.integers[0, ...], len(fields)))

        def write() -> None:
            for offset, number in enumerate(fields):
                is_float = type(number) is Scalar and number.dtype.kind == "f"
                (log.floats if is_float else log.integers)[first + offset] = number

        def mark_end() -> None:
            log.integers[numbers.apply(state, "minimum", first, _CAPACITY - 1)] = -1

        branch(state, numbers.apply(state, "less", first, _CAPACITY - len(fields)), write, mark_end)

    dispatch(state, record, *args)


def _show(forms: Any, integers: Any, floats: Any) -> None:
    integers, floats = numpy.asarray(integers), numpy.asarray(floats)
    lines, at = [], 1
    while at < integers[0] and integers[at] >= 0:
        form, block, thread = integers[at : at + _HEADER]
        at += _HEADER
        keywords, parts = forms[form]
        values = []
        for part in parts:
            if _width(part) == 2:
                values.append(part.type(complex(*floats[at : at + 2])))
            else:
                values.append(
                    (floats if part.kind == "f" else integers)[at].astype(part)
                    if _width(part)
                    else part
                )
            at += _width(part)
        lines.append((block, thread, values, keywords))
    for _, _, values, keywords in sorted(lines, key=lambda line: line[:2]):
        print(*values, **keywords)
    if at < integers[0]:
        print("(the kernel printed more than can be kept)")


@contextlib.contextmanager
def shown(state: State, log: Log) -> Iterator[None]:
    """A call that is deferred from before the launch happens even if the launch fails."""
    show: Any = functools.partial(_show, log.forms)
    arrays = [log.integers, log.floats]
    if log.forms and not state.derivatives:
        state.program.defer(state.outside.root(_show).index, show, arrays)
        show, arrays = tuple, []  # Any callback first runs the deferred one.
    yield
    if log.forms:
        call_back(state, show, *arrays, reason=None, runs_user_code=False, effect="shows")
