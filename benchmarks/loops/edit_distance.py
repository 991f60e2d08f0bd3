"""Dynamic programming over two strings."""

from typing import Any

import numpy as np


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    rng = np.random.default_rng(0)
    return rng.integers(0, 4, side, np.uint8), rng.integers(0, 4, side + 7, np.uint8)


def function(a: Any, b: Any) -> Any:
    table = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    for i in range(len(a) + 1):
        table[i, 0] = i
    for j in range(len(b) + 1):
        table[0, j] = j
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            change = 0 if a[i - 1] == b[j - 1] else 1
            table[i, j] = min(
                table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + change
            )
    return table[-1, -1]
