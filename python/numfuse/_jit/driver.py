"""Stages a function for one call, pass after pass, until nothing new is learnt."""

import builtins
import functools
import linecache
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from .._core import NoDerivative
from .._errors import CompileError, DerivativeError
from .._variants import Variants
from . import callbacks, calls
from .contexts import call_in_contexts
from .outside import Outside
from .state import Export, Hints, State
from .values import Halt, Restage, Unstageable

# Every pass adds a hint, and real functions need a few for each loop.
_MOST_PASSES = 2000


def _fail(exception: str, message: str, values: list[int], file: str, line: int) -> NoReturn:
    error = getattr(builtins, exception)(f"{message.format(*values)} ({file}, line {line})")
    frame = callbacks.function_at("lambda: here()", {"here": sys._getframe}, file, line, "")()
    raise error.with_traceback(types.TracebackType(None, frame, -1, line))


def _stage_once(state: State, origin: Any) -> None:
    outside = state.outside
    code = origin.__code__
    state.move_to(code.co_filename, code.co_firstlineno)
    function, positional, keywords = (outside.step(None, "argument", i) for i in range(3))
    args = [outside.read(positional, "item", i) for i in range(outside.measure(positional, len))]
    kwargs = {
        name: outside.read(keywords, "item", name) for name in outside.measure(keywords, tuple)
    }
    callee = outside.function(function)
    outside.replay()
    try:
        finish = state.export.finish if state.export else callbacks.finish
        finish(state, calls.inline(state, callee, args, kwargs))
    except Halt:
        pass
    overlapping = outside.find_overlaps()
    if state.must_restage or overlapping != state.hints.overlapping:
        state.hints.overlapping = overlapping
        raise Restage


@contextmanager
def staged(
    variants: Variants, args: tuple[Any, ...], kwargs: dict[str, Any], export: Export | None = None
) -> Iterator[tuple[State, Unstageable | None]]:
    """Gives the last pass, and why the function cannot be compiled if it cannot."""
    hints = Hints()
    for passes_left in reversed(range(_MOST_PASSES)):
        state = State(hints, variants.types, export)
        state.has_fast_math = variants.has_fast_math
        try:
            state.outside = Outside(
                state, (variants.function, args, kwargs), variants.history, variants.origin
            )
            calls.connect(state)
            refusal = None
            try:
                _stage_once(state, variants.origin)
            except Restage:
                if passes_left:
                    continue
                refusal = Unstageable("its types do not settle")
            except RecursionError:
                refusal = Unstageable("it is nested too deeply")
            except Unstageable as error:
                refusal = error
            if refusal:
                refusal.where = refusal.where or state.where
            yield state, refusal
            return
        except NoDerivative as error:
            file, line, reason = error.args
            here = (note.text for note in state.notes if (note.file, note.line) == (file, line))
            reason += "".join(f". The line {text}" for text in list(here)[:1])
            subject = f"{variants.origin.__qualname__} ({file}, line {line})"
            raise DerivativeError(f"{subject} cannot be differentiated, because {reason}") from None
        finally:
            state.program.close()


def compile_variant(
    variants: Variants, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Callable[..., Any], Unstageable | None]:
    """The variant is called as `Program.call` is."""
    with staged(variants, args, kwargs) as (state, refusal):
        fallbacks = [note for note in state.notes if note.is_fallback]
        if variants.is_strict and (refusal or fallbacks):
            file, line = (
                refusal.where
                if refusal and refusal.where
                else (fallbacks[0].file, fallbacks[0].line)
            )
            why = f"it cannot be compiled: {refusal}" if refusal else f"it {fallbacks[0].text}"
            advice = "Change that line, or leave out strict=True."
            raise CompileError(
                f"{variants.origin.__qualname__} ({file}, line {line}): {why}. {advice}"
            )
        program = state.program.finish(
            refusal is None, variants.has_fast_math, state.uses_numfuse, _fail
        )
    if state.enters_contexts:
        return functools.partial(call_in_contexts, program.call), refusal
    return program.call, refusal


def explanation(variants: Variants, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    with staged(variants, args, kwargs) as (state, refusal):
        if refusal and refusal.where:
            notes = [(*refusal.where, f"the whole function runs in Python, because {refusal}")]
        else:
            notes = [
                (note.file, note.line, note.text) for note in state.notes
            ] + state.program.explain()
    lines = [f"{variants.origin.__qualname__}:"]
    previous = None
    for file, line, text in sorted(dict.fromkeys(notes), key=lambda note: note[:2]):
        if previous is None or previous[0] != file:
            lines.append(f"  {file}")
        if previous != (file, line):
            lines.append(f"    line {line}: {linecache.getline(file, line).strip()}")
        lines.append(f"        {text}")
        previous = file, line
    return "\n".join(
        lines if notes else [*lines, "  compiled whole, without array kernels or callbacks"]
    )
