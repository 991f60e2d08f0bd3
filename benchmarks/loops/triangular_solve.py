"""Forward substitution by rows and back substitution by columns, on slices that grow and shrink."""

from typing import Any

import numpy as np


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    rng = np.random.default_rng(0)
    n = side // 3
    return rng.random((n, n)) + n * np.eye(n), rng.random((20, n))


def function(m: Any, sides: Any) -> Any:
    n = len(m)
    for x in sides:
        for i in range(n):
            x[i] = (x[i] - np.dot(m[i, :i], x[:i])) / m[i, i]
        for i in range(n - 1, -1, -1):
            x[i] /= m[i, i]
            x[:i] -= x[i] * m[i, :i]
    return sides
