"""`jit` and launches. Staging reads this module as if it were the user's."""

import ast
import functools
from collections.abc import Callable
from typing import Any

import numpy

from .._errors import CompileError
from .._jit import threads
from .._jit.values import Intrinsic, is_numbas, numpy_type
from .._variants import Variants

__numfuse_staged__ = True

_FORALL_THREADS = 256


class Kernel:
    """What `jit` gives. `kernel[blocks, threads](*args)` launches it."""

    def __init__(self, function: Any, typed: Any) -> None:
        functools.update_wrapper(self, function)
        self.py_func = function
        self.body = typed
        self.variants = Variants(_enter, False, False, (CompileError, "compiled"))
        self.variants.origin = function

    def __getitem__(self, configuration: Any) -> Callable[..., None]:
        def launch(*args: Any) -> None:
            _launch(self, configuration, args)

        return launch

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _call(self.body, args, kwargs)

    def forall(
        self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        """A launch with at least `ntasks` threads along one axis."""
        size = tpb or _FORALL_THREADS
        blocks = (ntasks + size - 1) // size
        return lambda *args: self[blocks, size, stream, sharedmem](*args) if ntasks else None


def _enter(kernel: Kernel, configuration: Any, *args: Any) -> None:
    _launch(kernel, configuration, args)


def _launch_from_python(kernel: Kernel, configuration: Any, args: tuple[Any, ...]) -> None:
    kernel.variants.run((kernel, configuration, *args), {})


def _refuse_call(*_: Any) -> None:
    raise ValueError(threads.NO_CONFIGURATION)


_launch = Intrinsic(threads.launch, _launch_from_python)
_call = Intrinsic(threads.call_from_kernel, _refuse_call)


def _scalar_type(node: ast.expr) -> Any:
    """None for an array, or for no value."""
    if not isinstance(node, ast.Name) or node.id in ("void", "none"):
        return None
    return numpy.dtype({"boolean": "bool", "float_": "float32"}.get(node.id, node.id)).type


def _types_in(signature: Any) -> tuple[Any, ...]:
    """The scalar type, or None, of the result and then of each parameter."""
    if isinstance(signature, str):
        node = ast.parse(signature.strip(), mode="eval").body
        if isinstance(node, ast.Call):
            return tuple(map(_scalar_type, (node.func, *node.args)))
        return None, *map(_scalar_type, node.elts if isinstance(node, ast.Tuple) else [node])
    kinds = (
        (None, *signature)
        if isinstance(signature, tuple)
        else (signature.return_type, *signature.args)
    )
    return tuple(None if is_numbas(kind := numpy_type(given)) else kind for given in kinds)


def _with_casts(function: Any, result: Any, *parameters: Any) -> Any:
    def typed(*args: Any) -> Any:
        casts = parameters + (None,) * len(args)
        value = function(*[cast(given) if cast else given for given, cast in zip(args, casts)])  # noqa: B905
        return result(value) if result else value

    return typed


def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Make a kernel, or with `device` a function for kernels to call.

    A signature converts the scalars that it names. Numba's other options have no effect.
    """

    def decorate(function: Any, signature: Any = None) -> Any:
        function = getattr(function, "py_func", function)
        if not hasattr(function, "__code__"):
            raise TypeError(f"expected a Python function, not {type(function).__name__}")
        typed = _with_casts(function, *_types_in(signature)) if signature else function
        return typed if device else Kernel(function, typed)

    if callable(func_or_sig):
        return decorate(func_or_sig)
    signatures = func_or_sig if isinstance(func_or_sig, list) else [func_or_sig]
    return functools.partial(decorate, signature=signatures[0] if len(signatures) == 1 else None)
