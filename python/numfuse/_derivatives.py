"""`grad` and its relatives.

`jit` stages this module as if it were the user's, which is why they work inside compiled code too.
`_differentiation` has the functions that staging treats specially.
"""

from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

from . import _differentiation

__numfuse_staged__ = True


class Derivative:
    """What `grad` and `value_and_grad` return."""

    def __init__(
        self, kind: str, function: Any, argnums: Any, has_aux: bool, memory: int | str | None
    ) -> None:
        self.function = function
        # Compiled code is specialised for strings, and takes numbers as inputs.
        self.kind = kind
        self.aux = "given" if has_aux else "none"
        self.argnums = argnums
        self.memory = _differentiation.budget(memory)
        _differentiation.prepare(self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _differentiation.run(self, args, kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)


def evaluate(derivative: Derivative, /, *args: Any, **kwargs: Any) -> Any:
    """The function that is compiled for a call from Python."""
    return _differentiation.run(derivative, args, kwargs)


def grad(
    fun: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    *,
    memory: int | str | None = None,
) -> Callable[..., Any]:
    """Return a function that gives the gradient of `fun`, whose result is a real number.

    It is taken with respect to the positional arguments that `argnums` names: arrays, numbers or
    containers of them. With `has_aux`, `fun` returns a pair, whose second item is passed on beside
    the gradient. `memory`, in bytes or as in "500MB", limits what loops keep for the reverse pass.
    """
    return Derivative("grad", fun, argnums, has_aux, memory)


def value_and_grad(
    fun: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    *,
    memory: int | str | None = None,
) -> Callable[..., Any]:
    """As `grad`, but the function gives the result of `fun` and then the gradient."""
    return Derivative("value_and_grad", fun, argnums, has_aux, memory)


def jvp(
    fun: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> Any:
    """Return `fun(*primals)` and its derivative in the direction of `tangents`."""
    return Derivative("jvp", fun, None, has_aux, None)(primals, tangents)


def vjp(
    fun: Callable[..., Any], *primals: Any, has_aux: bool = False, memory: int | str | None = None
) -> Any:
    """Return `fun(*primals)` and its pullback.

    That takes a cotangent for the result, and gives a tuple of one for each of `primals`.
    """
    return Derivative("vjp", fun, None, has_aux, memory)(*primals)


def stop_gradient(value: Any) -> Any:
    """Return a copy of an array, a number or a container of them, which counts as a constant."""
    return _differentiation.detach(value)


class custom_vjp:
    """A function with a reverse rule of its own, which `defvjp` supplies.

    The arguments that `nondiff_argnums` names are passed to the rule as they are.
    """

    def __init__(self, fun: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> None:
        self.function = fun
        self.nondiff_argnums = tuple(nondiff_argnums)
        self.forward: Any = None
        self.backward: Any = None
        _differentiation.name_after(self, fun)

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """`fwd` takes the function's arguments, and gives its result and any residuals.

        `bwd` takes those of `nondiff_argnums`, the residuals and the result's cotangent. It gives a
        tuple with a cotangent, or None, for each of the other arguments.
        """
        self.forward = fwd
        self.backward = bwd

    def __call__(self, *args: Any) -> Any:
        return _differentiation.call_custom(self, args)
