"""Dynamic programming whose indexes depend on the data."""

from typing import Any

import numpy as np


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    rng = np.random.default_rng(0)
    return rng.integers(1, 50, side), rng.random(side), np.zeros(2 * side)


def function(weights: Any, values: Any, best: Any) -> Any:
    for item in range(len(weights)):
        weight = weights[item]
        for room in range(len(best) - 1, weight - 1, -1):
            if best[room - weight] + values[item] > best[room]:
                best[room] = best[room - weight] + values[item]
    return best
