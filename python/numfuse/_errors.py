class CompileError(TypeError):
    """A function under `jit(strict=True)` cannot be compiled whole."""


class CompileWarning(UserWarning):
    """A function under `jit` runs in Python instead."""
