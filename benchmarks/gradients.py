"""Races gradients against JAX's, checks that they agree, and prints the ratios.

A program is a file like those in gradients/, with
    inputs(scale)       NumPy arrays; a scale of 1 is the usual size
    function(*arrays)   plain NumPy code that gives a number
    jax_port(*arrays)   the same for JAX
    ARGNUMS             the arguments to differentiate by
Each contestant runs in a process of its own. JAX gets the better of its times with and without
`jax.checkpoint` around the body of each `scan`.
"""

import argparse
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy

PROGRAMS = Path(__file__).parent / "gradients"
# With the variables that each runs under.
CONTESTANTS: dict[str, dict[str, str]] = {
    "numfuse": {},
    "untiled": {"NUMFUSE_TILING": "0"},
    "jax": {},
    "jax_checkpoint": {},
}


def timed(run: Callable[..., Any], arrays: Callable[[], Any], seconds: float) -> list[float]:
    """The first call's time, and the median of the others."""
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < seconds:
        given = arrays()
        start = time.perf_counter()
        run(*given)
        times.append(time.perf_counter() - start)
    return [times[0], statistics.median(times[1:])]


def measure(contestant: str, folder: Path, options: argparse.Namespace) -> None:
    program = runpy.run_path(str(options.programs[0]))
    inputs = program["inputs"](options.scale)
    times = {}
    if contestant.startswith("jax"):
        import jax

        jax.config.update("jax_enable_x64", True)
        if contestant == "jax_checkpoint":
            scan = jax.lax.scan
            jax.lax.scan = lambda body, *args, **kwargs: scan(
                jax.checkpoint(body, prevent_cse=False), *args, **kwargs
            )
        inputs = [jax.numpy.asarray(array) for array in inputs]
        compiled = jax.jit(jax.grad(program["jax_port"], program["ARGNUMS"]))

        def gradient(*arrays: Any) -> Any:
            return jax.block_until_ready(compiled(*arrays))

    else:
        import numfuse

        gradient = numfuse.jit(numfuse.grad(program["function"], program["ARGNUMS"]), strict=True)
    times["gradient"] = timed(gradient, lambda: inputs, options.seconds)
    if not contestant.startswith("jax"):
        forward = numfuse.jit(program["function"], strict=True)
        own = [array.copy() for array in inputs]
        changes = forward(*own) != forward(*own)
        fresh = (lambda: [array.copy() for array in inputs]) if changes else (lambda: inputs)
        times["forward"] = timed(forward, fresh, options.seconds)
    numpy.savez(folder / contestant, *map(numpy.asarray, gradient(*inputs)))
    (folder / f"{contestant}.json").write_text(json.dumps(times))


def race(path: Path, options: argparse.Namespace) -> dict[str, Any]:
    times = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for contestant, variables in CONTESTANTS.items():
            command = [sys.executable, __file__, str(path), "--measure", contestant, name]
            command += ["--scale", str(options.scale), "--seconds", str(options.seconds)]
            cache = {"NUMFUSE_CACHE_DIR": str(folder / contestant)}
            subprocess.run(command, env=os.environ | variables | cache, check=True)
            times[contestant] = json.loads((folder / f"{contestant}.json").read_text())
            with (
                numpy.load(folder / "numfuse.npz") as own,
                numpy.load(folder / f"{contestant}.npz") as other,
            ):
                for key in own:
                    numpy.testing.assert_allclose(
                        own[key], other[key], 0, 1e-9 * abs(other[key]).max()
                    )
    return times


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("programs", nargs="*", type=Path, default=sorted(PROGRAMS.glob("*.py")))
    parser.add_argument("--scale", type=float, default=1, help="of the problem's size (default: 1)")
    parser.add_argument("--seconds", type=float, default=1, help="how long to repeat each call")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(options.measure[0], Path(options.measure[1]), options)
        return

    print(f"{'':14}{'gradient':>12}{'JAX over':>11}{'over the forward run':>23}{'first call':>18}")
    print(f"{'':14}{'':12}{'numfuse':>11}{'untiled':>14}{'tiled':>9}{'numfuse':>11}{'JAX':>7}")
    ratios = []
    for path in options.programs:
        times = race(path, options)
        first, own = times["numfuse"]["gradient"]
        rival = min(
            (times[name]["gradient"] for name in ("jax", "jax_checkpoint")), key=lambda t: t[1]
        )
        ratios.append(rival[1] / own)
        untiled, tiled = (
            times[name]["gradient"][1] / times[name]["forward"][1]
            for name in ("untiled", "numfuse")
        )
        print(
            f"{path.stem:14}{own * 1e3:9.3f} ms{ratios[-1]:10.2f}x{untiled:13.2f}x{tiled:8.2f}x"
            f"{first:9.2f} s{rival[0]:5.2f} s",
            flush=True,
        )
    print(f"{'geometric mean':26}{statistics.geometric_mean(ratios):10.2f}x")


if __name__ == "__main__":
    main()
