"""NumPy functions that are a few compiled operations put together. Importing registers them.

They also run under `jit`, where extents and numbers may be `_core.Scalar`s. Integer ones have
`+ - * // %`, `<` and `>`, and all can be passed to compiled forms; `==` does not compare them.
"""

from . import (  # noqa: F401
    arithmetic,
    contractions,
    creation,
    diagonals,
    fourier,
    joining,
    missing_values,
    reductions,
    searching,
    selection,
    shapes,
    sorting,
    ufuncs,
)
