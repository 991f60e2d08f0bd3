"""Repeated products with a matrix in compressed sparse rows."""

from typing import Any

import numpy as np


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    rng = np.random.default_rng(0)
    n = 10 * side
    starts = np.concatenate([[0], rng.integers(3, 20, n).cumsum()])
    return (
        starts,
        rng.integers(0, n, starts[-1], np.int32),
        rng.random(starts[-1]) / 6,
        rng.random(n),
    )


def function(starts: Any, columns: Any, values: Any, x: Any) -> Any:
    y = np.empty_like(x)
    for _ in range(10):
        for row in range(len(starts) - 1):
            total = 0.0
            for k in range(starts[row], starts[row + 1]):
                total += values[k] * x[columns[k]]
            y[row] = total
        x, y = y, x
    return x
