"""The compiled variants of one function. Staging, in `_jit`, is imported on first use."""

import contextvars
import functools
import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy

from . import _core
from ._errors import CompileError, CompileWarning

# Calls that fit none of this many variants run in Python, rather than compile for ever.
_MOST_VARIANTS = 64
_MARK = "__numfuse_code__"


def mark_as_compiled(function: Any) -> None:
    vars(function)[_MARK] = function.__code__


def is_compiled(function: Any) -> bool:
    """Whether it is what `jit` returns. Other decorators copy the mark, but not the code."""
    return type(function) is FunctionType and vars(function).get(_MARK) is function.__code__


class Variants:
    """If it cannot run in Python, `must_compile` has an error, and what cannot be done."""

    def __init__(
        self,
        function: Any,
        is_strict: bool,
        has_fast_math: bool,
        must_compile: tuple[type[Exception], str] | None = None,
    ) -> None:
        self.all: list[Callable[..., Any]] = []
        self.function = function
        self.origin = function  # What the user knows it by.
        self.is_strict = is_strict
        self.has_fast_math = has_fast_math
        # What earlier calls have shown: the strings and lengths at each place, and the types that
        # custom rules gave.
        self.history: dict[Any, set[Any]] = {}
        self.types: dict[Any, Any] = {}
        self._must_compile = must_compile
        self._types_compiled: dict[Any, Any] = {}
        self._has_warned = False

    def _refuse(self, reason: object, where: tuple[str, int] | None) -> None:
        code = self.origin.__code__
        file, line = where or (code.co_filename, code.co_firstlineno)
        subject = f"{self.origin.__qualname__} ({file}, line {line})"
        if self._must_compile:
            error, done = self._must_compile
            raise error(f"{subject} cannot be {done}, because {reason}")
        message = f"{subject} is not compiled, because {reason}"
        if self.is_strict:
            raise CompileError(message)
        if not self._has_warned:
            self._has_warned = True
            warnings.warn_explicit(f"{message}; it runs in Python", CompileWarning, file, line)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """As `Program.call`, with the variant that fits."""
        for variant in self.all:
            outcome: tuple[Any, ...] | None = variant(self.function, args, kwargs)
            if outcome is not None:
                return outcome
        return self.add_and_call(args, kwargs)

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """The same if it must compile, and so cannot leave it to NumPy to raise."""
        if outcome := self.call(args, kwargs):
            return outcome
        with numpy.errstate(all="ignore"):
            return self.call(args, kwargs)

    def add_and_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        from ._jit.driver import compile_variant

        if len(self.all) >= _MOST_VARIANTS:
            if not self._must_compile:
                self._refuse(
                    f"it has been compiled for {_MOST_VARIANTS} kinds of arguments already", None
                )
                return ()
            del self.all[0]
        # Where NumPy would raise, operations are left to Python, and here they cannot be.
        with numpy.errstate(all="ignore" if self._must_compile else None):
            work = functools.partial(
                contextvars.copy_context().run, compile_variant, self, args, kwargs
            )
            # On another thread, so that signal handlers can run, and use arrays, meanwhile.
            variant, refusal = _core.aside(work)
        if not (refusal and self._must_compile):
            self.all.append(variant)
        if refusal:
            self._refuse(refusal, refusal.where)
        return variant(self.function, args, kwargs) or ()

    def forget_misjudged(self) -> bool:
        """Drops the variants if a custom rule has given a new type, and says whether one has."""
        if self.types == self._types_compiled:
            return False
        self._types_compiled = dict(self.types)
        self.all.clear()
        return True
