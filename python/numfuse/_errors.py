class CompileError(TypeError):
    """A function under `jit(strict=True)` cannot be compiled whole."""


class CompileWarning(UserWarning):
    """A function under `jit` runs in Python instead."""


class DerivativeError(TypeError):
    """A function cannot be differentiated. The message names the line."""
