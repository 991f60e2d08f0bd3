"""The Thomas algorithm, once for each row of right-hand sides."""

from typing import Any

import numpy as np


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    rng = np.random.default_rng(0)
    return rng.random(side), 3 + rng.random(side), rng.random(side), rng.random((side // 2, side))


def function(lower: Any, diagonal: Any, upper: Any, sides: Any) -> Any:
    n = len(diagonal)
    for row in range(len(sides)):
        x = sides[row]
        factor = np.empty(n)
        factor[0] = upper[0] / diagonal[0]
        x[0] /= diagonal[0]
        for i in range(1, n):
            pivot = diagonal[i] - lower[i] * factor[i - 1]
            factor[i] = upper[i] / pivot
            x[i] = (x[i] - lower[i] * x[i - 1]) / pivot
        for i in range(n - 2, -1, -1):
            x[i] -= factor[i] * x[i + 1]
    return sides
