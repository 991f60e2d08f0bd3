"""The time and the resident memory of a long simulation's gradient within a budget."""

import argparse
import resource
import time
from typing import Any

import numpy as np

import numfuse


def separate(u: Any, steps: int) -> Any:
    """The Allen-Cahn equation."""
    new = u.copy()
    for _ in range(steps):
        middle = u[1:-1, 1:-1]
        curve = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * middle
        new[1:-1, 1:-1] = middle + 0.2 * curve + 0.001 * (middle - middle**3)
        u, new = new, u
    return (u * u).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=512)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--memory", default="500MB")
    options = parser.parse_args()
    start = np.random.default_rng(0).uniform(-1, 1, (options.side, options.side))
    forward, gradient = numfuse.jit(separate), numfuse.grad(separate, memory=options.memory)

    def best(function: Any) -> float:
        times = []
        for _ in range(4):
            u, before = start.copy(), time.perf_counter()
            function(u, options.steps)
            times.append(time.perf_counter() - before)
        return min(times)

    once, back = best(forward), best(gradient)
    direction = np.random.default_rng(1).normal(size=start.shape)
    ahead, behind = (forward(start + h * direction, options.steps) for h in (1e-5, -1e-5))
    slope = (gradient(start, options.steps) * direction).sum()
    np.testing.assert_allclose(slope, (ahead - behind) / 2e-5, rtol=1e-4)
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(
        f"forward {once:.2f} s, gradient {back:.2f} s ({back / once:.1f}x), "
        f"{resident / 1e6:.0f} MB resident"
    )


if __name__ == "__main__":
    main()
