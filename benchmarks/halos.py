"""Counts what one step of a stencil sends. Run it under `--distributed`, with the array's shape."""

import sys
from typing import Any

import numfuse as np

STEPS = 4


def step(u: Any) -> None:
    middle = (slice(1, -1),) * u.ndim
    neighbours = [
        u[*middle[:axis], side, *middle[axis + 1 :]]
        for axis in range(u.ndim)
        for side in (slice(2, None), slice(None, -2))
    ]
    u[middle] = sum(neighbours) / len(neighbours)
    np.sync()


def main() -> None:
    u = np.ones([int(extent) for extent in sys.argv[1:]])
    for _ in range(2):
        step(u)
    before = np.stats()
    for _ in range(STEPS):
        step(u)
    for name in ("messages_sent", "bytes_sent"):
        print(f"{name} in each step: {(np.stats()[name] - before[name]) / STEPS:,.0f}")


if __name__ == "__main__":
    main()
