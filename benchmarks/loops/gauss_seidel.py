"""Sweeps that use each new value at once, until the change is small."""

from typing import Any

import numpy as np


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    rng = np.random.default_rng(0)
    return rng.random((side // 3, side // 3)), rng.random((side // 3, side // 3))


def function(u: Any, source: Any) -> Any:
    rows, columns = u.shape
    for _ in range(10):
        change = 0
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                new = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - source[i, j])
                change = max(change, abs(new - u[i, j]))
                u[i, j] = new
        if change < 1e-9:
            break
    return u
