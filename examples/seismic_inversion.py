"""Recovers the speed of sound underground from seismograms: full-waveform inversion.

`seismograms` is a plain NumPy simulation. numfuse gives the gradient of its misfit with respect to
the speed in every cell, and SciPy's optimiser does the rest. The data come from a made-up model,
with shots in one borehole and at the surface, and receivers in another borehole and at the surface.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import minimize
from tqdm import tqdm

import numfuse

DT = 0.2  # With cells one unit wide, and speeds in km/s.
SPEEDS = (1.5, 3.2)


class Survey:
    """A square of ground, whose margin absorbs the waves."""

    def __init__(self, side: int) -> None:
        self.side = side
        self.near, self.far = side // 6, side - 1 - side // 6
        along = np.linspace(self.near, self.far, 4).astype(int)
        self.shots = np.array([(z, self.near) for z in along] + [(self.near, x) for x in along[1:]])
        outside = np.maximum(abs(np.arange(side) - (side - 1) / 2) / side - 1 / 3, 0) * 6
        self.damping = np.exp(-10 / side * (outside[:, None] ** 2 + outside**2))[1:-1, 1:-1]
        phase = np.pi * (np.arange(4 * side) / (0.4 * side) - 1.2)
        self.wavelet = (1 - 2 * phase**2) * np.exp(-(phase**2))

    def seismograms(self, speed: Any, shot: Any) -> Any:
        factor = (DT * speed[1:-1, 1:-1]) ** 2
        before, u = np.zeros_like(speed), np.zeros_like(speed)
        traces = np.zeros((len(self.wavelet), 2, self.side))
        for t, push in enumerate(self.wavelet):
            middle = u[1:-1, 1:-1]
            curve = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * middle
            change = self.damping * (middle - before[1:-1, 1:-1])
            before[1:-1, 1:-1] = middle + change + factor * curve
            before[shot[0], shot[1]] += push
            before, u = u, before
            traces[t, 0], traces[t, 1] = u[self.near], u[:, self.far]
        return traces

    def misfit(self, speed: Any, observed: Any) -> Any:
        total = 0.0
        for shot, traces in zip(self.shots, observed, strict=True):
            total += ((self.seismograms(speed, shot) - traces) ** 2).sum()
        return total


def models(side: int) -> tuple[Any, Any]:
    """A guess that only grows with depth, and the truth, with a fast body and a slow one."""
    z, x = np.mgrid[0 : 1 : side * 1j, 0 : 1 : side * 1j]
    guess = 2 + 0.6 * z
    fast = np.hypot(z - 0.38, x - 0.42) < 0.1
    slow = np.hypot(1.5 * (z - 0.58), x - 0.6) < 0.13
    return guess, guess + 0.3 * fast - 0.3 * slow


def save_picture(speeds: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    panels = figure.subplots(1, len(speeds))
    for axes, (title, speed) in zip(panels, speeds.items(), strict=True):
        image = axes.imshow(speed, vmin=1.9, vmax=2.7)
        axes.set_title(title)
    figure.colorbar(image, ax=panels, label="km/s")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=120, help="cells along each side")
    parser.add_argument("--iterations", type=int, default=60)
    parser.add_argument("--memory", help='for the gradient, as in "20MB"')
    parser.add_argument("--picture", type=Path, default=Path("out/seismic_inversion.png"))
    options = parser.parse_args()
    if options.side < 24 or options.iterations < 1:
        parser.error("--side must be at least 24, and --iterations at least 1")

    survey = Survey(options.side)
    guess, truth = models(options.side)
    observed = np.array([survey.seismograms(truth, shot) for shot in survey.shots])
    misfit_and_slope = numfuse.value_and_grad(survey.misfit, memory=options.memory)
    start = time.perf_counter()
    first = misfit_and_slope(guess, observed)[0]

    def objective(speeds: Any) -> tuple[float, Any]:
        misfit, slope = misfit_and_slope(speeds.reshape(guess.shape), observed)
        return misfit / first, slope.ravel() / first

    with tqdm(total=options.iterations, desc="inverting") as progress:

        def show(intermediate_result: Any) -> None:
            progress.set_postfix(misfit=f"{intermediate_result.fun:.2e}", refresh=False)
            progress.update()

        found = minimize(
            objective,
            guess.ravel(),
            jac=True,
            method="L-BFGS-B",
            bounds=[SPEEDS] * guess.size,
            callback=show,
            options={"maxiter": options.iterations},
        )
    seconds = time.perf_counter() - start
    speed = found.x.reshape(guess.shape)
    save_picture({"First guess": guess, "Recovered": speed, "Truth": truth}, options.picture)

    errors = [np.sqrt(((model - truth) ** 2).mean()) for model in (guess, speed)]
    print(f"gradients    {found.nfev} of {len(survey.shots)} shots each, in {seconds:.1f} s")
    print(f"misfit       {found.fun:.1e} of the first")
    print(f"model error  {errors[0]:.3f} to {errors[1]:.3f} km/s")
    print(f"picture      {options.picture}")


if __name__ == "__main__":
    main()
