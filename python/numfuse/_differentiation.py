"""What the names of `_derivatives` do when Python calls them. Staging has its own for each."""

import contextlib
import copy
import functools
import math
import operator
import re
import threading
import types
from collections.abc import Callable
from typing import Any

import numpy

from . import _core
from ._errors import DerivativeError
from ._variants import Variants

_SIZE = re.compile(r"\s*(\d+\.?\d*(?:e\d+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_MOST_FUNCTIONS = 256


# Among the types that runs have shown. Code that was staged with a wrong guess may not compile.
HAS_GUESSED = "has guessed"
MUST_OBSERVE = "must observe"


class Misjudged(TypeError):
    """Python gave a value of another type than the compiled derivative expects."""


def budget(memory: Any) -> int:
    """In bytes, or 0 for the default."""
    if memory is None:
        return 0
    if isinstance(memory, str) and (size := _SIZE.fullmatch(memory)):
        memory = float(size[1]) * (1024 if size[3] else 1000) ** (
            " kmgt".index((size[2] or " ").lower())
        )
    if isinstance(memory, bool) or not isinstance(memory, int | float | numpy.number):
        error = ValueError if isinstance(memory, str) else TypeError
        raise error(f'memory must be a number of bytes or a size such as "500MB", not {memory!r}')
    if math.isnan(memory) or memory < 1:
        raise ValueError(f"memory must be at least one byte, not {memory!r}")
    return int(min(memory, 2**60))


def origin_of(function: Any) -> types.FunctionType | None:
    """The Python function that a callable comes down to."""
    for _ in range(16):
        if isinstance(function, functools.partial):
            function = function.func
        elif isinstance(function, types.MethodType):
            function = function.__func__
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif isinstance(function, types.FunctionType):
            return function
        else:
            function = type(function).__call__
    return None


def name_after(wrapper: Any, function: Any) -> None:
    if not callable(function):
        raise TypeError(f"expected a function, not {type(function).__name__}")
    functools.update_wrapper(wrapper, function, updated=())


def prepare(derivative: Any, is_strict: bool = False, has_fast_math: bool = False) -> None:
    name_after(derivative, derivative.function)
    given = derivative.argnums
    if given is not None:
        try:
            numbers = (
                tuple(map(operator.index, given)) if numpy.ndim(given) else operator.index(given)
            )
        except TypeError:
            raise TypeError(
                f"argnums must be an integer or a tuple of them, not {given!r}"
            ) from None
        derivative.argnums = numbers
    origin = origin_of(derivative.function)
    code = origin and origin.__code__
    inner = getattr(derivative.function, "kind", None)
    variants = _variants_for(code, derivative.kind, str(inner), is_strict, has_fast_math)
    variants.origin = origin or variants.origin
    derivative.variants = variants


@functools.lru_cache(_MOST_FUNCTIONS)
def _variants_for(
    code: Any, kind: str, inner: str, is_strict: bool, has_fast_math: bool
) -> Variants:
    """Shared by all derivatives of the same code, so that making one again compiles nothing."""
    from ._derivatives import evaluate

    return Variants(evaluate, is_strict, has_fast_math, (DerivativeError, "differentiated"))


def with_options(derivative: Any, is_strict: bool, has_fast_math: bool) -> Any:
    other = copy.copy(derivative)
    prepare(other, is_strict, has_fast_math)
    return other


def run(derivative: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    variants = derivative.variants
    args = (derivative, *args)
    tried: list[dict[Any, Any]] = []
    while True:
        try:
            outcome = variants.run(args, kwargs)
            break
        except Misjudged:
            if variants.types in tried or not variants.forget_misjudged():
                raise  # The type changes within one call.
            tried.append(dict(variants.types))
        except DerivativeError:
            if not variants.types.pop(HAS_GUESSED, False):
                raise
            variants.types[MUST_OBSERVE] = True
    if derivative.kind != "vjp":
        return outcome[0]
    (value, inbox, *aux), resume = outcome
    return value, _Pullback(inbox, resume), *aux


class _Pullback:
    """Keeps what the forward pass saved, and runs the reverse pass for each cotangent."""

    def __init__(self, inbox: Any, resume: Callable[[], Any]) -> None:
        self._inbox = inbox
        self._resume = resume
        self._lock = threading.Lock()

    def __call__(self, cotangent: Any) -> Any:
        with self._lock:
            _deliver(cotangent, self._inbox)
            _core.wait_until_idle()
            return self._resume()


def members_of(tree: Any) -> dict[Any, Any] | None:
    if isinstance(tree, dict):
        return tree
    if isinstance(tree, list | tuple):
        return dict(enumerate(tree))
    with contextlib.suppress(TypeError):
        return None if isinstance(tree, numpy.ndarray) or callable(tree) else vars(tree)
    return None


def _deliver(given: Any, inbox: Any) -> None:
    if isinstance(inbox, numpy.ndarray):
        if numpy.shape(given) != inbox.shape:
            raise ValueError(
                f"a cotangent has shape {numpy.shape(given)}, and its result {inbox.shape}"
            )
        numpy.copyto(numpy.asarray(inbox), numpy.asarray(given))
    elif (wanted := members_of(inbox)) is not None:
        members = dict(enumerate(given)) if isinstance(given, numpy.ndarray) else members_of(given)
        if members is None or members.keys() != wanted.keys():
            raise TypeError("the cotangent must be a container like the function's result")
        for key, part in wanted.items():
            _deliver(members[key], part)


def detach(value: Any) -> Any:
    return copy.deepcopy(value)


def call_custom(rule: Any, args: tuple[Any, ...]) -> Any:
    return rule.function(*args)
