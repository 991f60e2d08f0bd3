"""`jit` and `explain`. The staging itself, in `_jit`, is imported on first use."""

import functools
import types
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, overload

from ._errors import CompileError, CompileWarning

Function = TypeVar("Function", bound=Callable[..., Any])

# Calls that fit none of this many variants run in Python, rather than compile for ever.
_MOST_VARIANTS = 64
_MARK = "__numfuse_code__"


class _Variants:
    def __init__(self, function: Any, is_strict: bool, has_fast_math: bool) -> None:
        self.all: list[Callable[..., Any]] = []
        self._function = function
        self._is_strict = is_strict
        self._has_fast_math = has_fast_math
        self._history: dict[Any, set[Any]] = {}
        self._has_warned = False

    def _warn(self, reason: object, where: tuple[str, int] | None) -> None:
        code = self._function.__code__
        file, line = where or (code.co_filename, code.co_firstlineno)
        message = (
            f"{self._function.__qualname__} ({file}, line {line}) is not compiled, because {reason}"
        )
        if self._is_strict:
            raise CompileError(message)
        if not self._has_warned:
            self._has_warned = True
            warnings.warn_explicit(f"{message}; it runs in Python", CompileWarning, file, line)

    def add_and_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        from ._jit.driver import compile_variant

        if len(self.all) >= _MOST_VARIANTS:
            self._warn(
                f"it has been compiled for {_MOST_VARIANTS} kinds of arguments already", None
            )
            return ()
        variant, refusal = compile_variant(
            (self._function, args, kwargs), self._history, self._is_strict, self._has_fast_math
        )
        self.all.append(variant)
        if refusal:
            self._warn(refusal, refusal.where)
        return variant(self._function, args, kwargs) or ()


def is_compiled(function: Any) -> bool:
    """Whether it is what `jit` returns. Other decorators copy the mark, but not the code."""
    return type(function) is types.FunctionType and vars(function).get(_MARK) is function.__code__


def _python_function(function: Any) -> Any:
    if not isinstance(function, types.FunctionType):
        raise TypeError(f"expected a Python function or method, not {type(function).__name__}")
    return vars(function)["__wrapped__"] if is_compiled(function) else function


@overload
def jit(function: Function, *, strict: bool = False, fast_math: bool = False) -> Function: ...
@overload
def jit(*, strict: bool = False, fast_math: bool = False) -> Callable[[Function], Function]: ...
def jit(function: Any = None, *, strict: bool = False, fast_math: bool = False) -> Any:
    """Compile a whole function, with its loops, its branches and the functions that it calls.

    What cannot be compiled is called back in Python, in order. With `strict` that is an error.
    `fast_math` lets arithmetic be contracted and reordered, so that results may differ in rounding.
    """
    if function is None:
        return functools.partial(jit, strict=strict, fast_math=fast_math)
    if isinstance(function, types.MethodType):
        return types.MethodType(
            jit(function.__func__, strict=strict, fast_math=fast_math), function.__self__
        )
    function = _python_function(function)
    variants = _Variants(function, strict, fast_math)
    known = variants.all

    @functools.wraps(function)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        for variant in known:
            outcome = variant(function, args, kwargs)
            if outcome is not None:
                break
        else:
            outcome = variants.add_and_call(args, kwargs)
        return outcome[0] if outcome else function(*args, **kwargs)

    wrapper: Any = compiled
    vars(wrapper)[_MARK] = wrapper.__code__
    return compiled


def explain(function: Any, /, *args: Any, **kwargs: Any) -> str:
    """Say, by source line, how `jit` compiles this call. The function is not run."""
    from ._jit.driver import explanation

    if isinstance(function, types.MethodType):
        function, args = function.__func__, (function.__self__, *args)
    return explanation((_python_function(function), args, kwargs))
