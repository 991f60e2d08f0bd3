"""`jit` and `explain`."""

import functools
import types
from collections.abc import Callable
from typing import Any, overload

from ._derivatives import Derivative, evaluate
from ._differentiation import with_options
from ._variants import Variants, is_compiled, mark_as_compiled


def _python_function(function: Any) -> Any:
    if not isinstance(function, types.FunctionType):
        raise TypeError(f"expected a Python function or method, not {type(function).__name__}")
    return vars(function)["__wrapped__"] if is_compiled(function) else function


@overload
def jit[F: Callable[..., Any]](
    function: F, *, strict: bool = False, fast_math: bool = False
) -> F: ...
@overload
def jit[F: Callable[..., Any]](
    *, strict: bool = False, fast_math: bool = False
) -> Callable[[F], F]: ...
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
    if isinstance(function, functools.partial):
        inner = jit(function.func, strict=strict, fast_math=fast_math)
        return functools.partial(inner, *function.args, **function.keywords)
    if isinstance(function, Derivative):
        return with_options(function, strict, fast_math)
    function = _python_function(function)
    variants = Variants(function, strict, fast_math)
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

    mark_as_compiled(compiled)
    return compiled


def fresh_variants(function: Any) -> tuple[Variants, tuple[Any, ...]]:
    """For staging it apart from its calls. The arguments go before those of the caller."""
    first: tuple[Any, ...] = ()
    while isinstance(function, types.MethodType):
        function, first = function.__func__, (function.__self__, *first)
    if not isinstance(function, Derivative):
        return Variants(_python_function(function), False, False), first
    variants = Variants(evaluate, False, False)
    variants.origin = vars(function)["variants"].origin
    return variants, (function, *first)


def explain(function: Any, /, *args: Any, **kwargs: Any) -> str:
    """Say, by source line, how `jit` or `grad` compiles this call. The function is not run."""
    from ._jit.driver import explanation

    if isinstance(function, functools.partial):
        return explain(function.func, *function.args, *args, **function.keywords | kwargs)
    variants, first = fresh_variants(function)
    return explanation(variants, (*first, *args), kwargs)
