"""Drops of water falling into a basin: the same simulation in NumPy and in numfuse.

It solves the nonlinear shallow-water equations on a staggered grid with walls, prints both times
and the largest difference between the results, and saves a picture of the surface.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy
from matplotlib.figure import Figure
from tqdm import trange

import numfuse

GRAVITY = 9.81
VISCOSITY = 0.01
DROPS = ((0.3, 0.35, 0.05), (0.62, 0.7, 0.04), (0.75, 0.3, 0.03))


def initial_depth(side: int) -> Any:
    x, y = numpy.ogrid[0 : 1 : side * 1j, 0 : 1 : side * 1j]
    return 1 + sum(0.3 * numpy.exp(-((x - a) ** 2 + (y - b) ** 2) / r**2) for a, b, r in DROPS)


def acceleration(u: Any, v: Any, h: Any) -> Any:
    """Of the velocity `u` along the first axis, away from the walls. `v` is the other one."""
    here = u[1:-1, 1:-1]
    across = 0.25 * (v[:-1, 1:-2] + v[1:, 1:-2] + v[:-1, 2:-1] + v[1:, 2:-1])
    carried = here * (u[2:, 1:-1] - u[:-2, 1:-1]) + across * (u[1:-1, 2:] - u[1:-1, :-2])
    curvature = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * here
    return VISCOSITY * curvature - 0.5 * carried - GRAVITY * (h[1:, 1:-1] - h[:-1, 1:-1])


def simulate(np: Any, depth: Any, steps: int) -> Any:
    """Plain NumPy code. `np` is either library."""
    h = np.array(depth)
    side = len(h)
    u = np.zeros((side + 1, side))
    v = np.zeros((side, side + 1))
    dt = 0.15  # With cells one unit wide.
    for _ in trange(steps, desc=f"{np.__name__:>7}"):
        u[1:-1, 1:-1] += dt * acceleration(u, v, h)
        v[1:-1, 1:-1] += dt * acceleration(v.T, u.T, h.T).T
        flux_x = u[1:-1, 1:-1] * 0.5 * (h[1:, 1:-1] + h[:-1, 1:-1])
        flux_y = v[1:-1, 1:-1] * 0.5 * (h[1:-1, 1:] + h[1:-1, :-1])
        h[1:-1, 1:-1] -= dt * (flux_x[1:] - flux_x[:-1] + flux_y[:, 1:] - flux_y[:, :-1])
    return numpy.asarray(h)


def save_picture(surface: Any, path: Path) -> None:
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    reach = abs(surface - 1).max()
    image = axes.imshow(surface, cmap="RdBu", vmin=1 - reach, vmax=1 + reach, origin="lower")
    axes.set_title("Shallow water, computed by numfuse")
    figure.colorbar(image, label="depth")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=1000, help="cells along each side")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--picture", type=Path, default=Path("out/shallow_water.png"))
    options = parser.parse_args()
    if options.side < 4 or options.steps < 0:
        parser.error("--side must be at least 4, and --steps must not be negative")

    depth = initial_depth(options.side)
    surfaces, seconds = [], []
    for np in (numpy, numfuse):
        start = time.perf_counter()
        surfaces.append(simulate(np, depth, options.steps))
        seconds.append(time.perf_counter() - start)
    save_picture(surfaces[1], options.picture)

    compiling = numfuse.stats()["compile_seconds"]
    print(f"NumPy               {seconds[0]:.2f} s")
    print(f"numfuse             {seconds[1]:.2f} s, of which {compiling:.2f} s compiling")
    print(f"speed-up            {seconds[0] / seconds[1]:.1f}x")
    print(f"largest difference  {abs(surfaces[0] - surfaces[1]).max():g}")
    print(f"picture             {options.picture}")


if __name__ == "__main__":
    main()
