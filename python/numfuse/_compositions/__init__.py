"""NumPy functions that are a few compiled operations put together. Importing registers them.

They also run under `jit`, where extents and numbers may be `_core.Scalar`s. Those can be added,
subtracted, ordered with `<` and `>`, and passed to compiled forms; `==` does not compare them.
"""

from . import arithmetic, creation, joining, reductions, shapes  # noqa: F401
