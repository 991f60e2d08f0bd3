"""An inner loop that ends when the data says so."""

from typing import Any

import numpy as np


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    return np.linspace(-2, 0.6, side // 4), np.linspace(-1.2, 1.2, side // 4)


def function(xs: Any, ys: Any) -> Any:
    counts = np.zeros((len(ys), len(xs)), np.int64)
    for i, y0 in enumerate(ys):
        for j, x0 in enumerate(xs):
            x = y = 0.0
            n = 0
            while n < 100 and x * x + y * y <= 4:
                x, y = x * x - y * y + x0, 2 * x * y + y0
                n += 1
            counts[i, j] = n
    return counts
