"""Races programs in NumPy, numfuse, Numba and JAX, checks each result and prints the ratios.

A program is a file like those in programs/, with
    inputs(side)        NumPy arrays for a problem of about side * side elements
    run(np, *arrays)    plain NumPy code, which numfuse runs unedited
    numba_port()        each gives a function of the arrays; these two may be left out
    jax_port()
or like those in loops/, with `inputs` and
    function(*arrays)   which `numfuse.jit` and `numba.njit` both compile as it is
Each contestant runs in a process of its own, so that first calls are cold and thread pools do
not compete.
"""

import argparse
import functools
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy

CONTESTANTS = ("numpy", "numfuse", "numba", "jax")
PROGRAMS = Path(__file__).parent / "programs"


def prepare(contestant: str, program: dict[str, Any], with_jit: bool) -> tuple[Any, ...] | None:
    """Return how to copy an input, how to run, and how to wait for the results."""
    function = program.get("function") or (lambda *arrays: program["run"](numpy, *arrays))
    if contestant == "numfuse":
        import numfuse

        if not (with_jit or "function" in program):
            return (
                numfuse.array,
                functools.partial(program["run"], numfuse),
                lambda _: numfuse.sync(),
            )
        function = numfuse.jit(function, strict=True)
    elif contestant == "numba" and "function" in program:
        import numba

        function = numba.njit(function)
    elif contestant != "numpy" and f"{contestant}_port" not in program:
        return None
    elif contestant == "numba":
        function = program["numba_port"]()
    elif contestant == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)
        return jax.numpy.array, program["jax_port"](), jax.block_until_ready
    return numpy.array, function, lambda _: None


def measure(contestant: str, folder: Path, options: argparse.Namespace) -> None:
    program = runpy.run_path(str(options.programs[0]))
    prepared = prepare(contestant, program, options.jit)
    if prepared is None:
        return
    copy, run, wait = prepared
    inputs = program["inputs"](options.side)
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < options.seconds:
        result = None
        arrays = [copy(array) for array in inputs]
        wait(arrays)
        start = time.perf_counter()
        result = run(*arrays)
        wait(result)
        times.append(time.perf_counter() - start)
    results = result if isinstance(result, tuple) else (result,)
    numpy.savez(folder / contestant, *map(numpy.asarray, results))
    (folder / f"{contestant}.json").write_text(json.dumps([times[0], statistics.median(times[1:])]))


def check(folder: Path, contestant: str) -> None:
    with (
        numpy.load(folder / "numpy.npz") as expected,
        numpy.load(folder / f"{contestant}.npz") as got,
    ):
        for name in expected:
            tolerance = 1e-9 if expected[name].dtype == numpy.float64 else 1e-4
            scale = float(abs(expected[name]).max()) if expected[name].dtype.kind == "f" else 0
            numpy.testing.assert_allclose(
                got[name], expected[name], 0, tolerance * scale, err_msg=contestant, strict=True
            )


def race(path: Path, options: argparse.Namespace) -> dict[str, list[float]]:
    """Return each contestant's time for the first call and for the later ones."""
    times = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environment = {**os.environ, "NUMFUSE_CACHE_DIR": str(folder / "cache")}
        for contestant in ("numpy", "numfuse", *options.peers):
            command = [sys.executable, __file__, str(path), "--measure", contestant, name]
            command += ["--side", str(options.side), "--seconds", str(options.seconds)]
            command += ["--jit"] if options.jit else []
            subprocess.run(command, env=environment, check=True)
            if (folder / f"{contestant}.json").exists():
                check(folder, contestant)
                times[contestant] = json.loads((folder / f"{contestant}.json").read_text())
    return times


def report(results: dict[str, dict[str, list[float]]], call: int, title: str) -> None:
    rivals = [c for c in CONTESTANTS if c != "numfuse" and any(c in r for r in results.values())]
    print(f"\n{title}: numfuse's time, and each rival's time over numfuse's\n")
    print(f"{'':22}{'numfuse':>12}" + "".join(f"{rival:>10}" for rival in rivals))
    ratios: dict[str, list[float]] = {rival: [] for rival in rivals}
    for name, times in results.items():
        own = times["numfuse"][call]
        row = f"{name:22}{own * 1e3:9.3f} ms"
        for rival in rivals:
            if rival in times:
                ratios[rival].append(times[rival][call] / own)
            row += f"{ratios[rival][-1]:9.2f}x" if rival in times else f"{'-':>10}"
        print(row)
    means = "".join(f"{statistics.geometric_mean(ratios[rival]):9.2f}x" for rival in rivals)
    print(f"{'geometric mean':34}{means}")
    median = statistics.median(times["numfuse"][call] for times in results.values())
    print(f"{'median':22}{median * 1e3:9.3f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "programs",
        nargs="*",
        help="files or folders (default: programs/)",
        type=Path,
        default=[PROGRAMS],
    )
    parser.add_argument("--side", type=int, default=1200, help="the problem's size (default: 1200)")
    parser.add_argument("--seconds", type=float, default=1, help="how long to repeat each call")
    parser.add_argument("--peers", nargs="*", choices=CONTESTANTS[2:], default=CONTESTANTS[2:])
    parser.add_argument("--jit", action="store_true", help="run `run` under jit instead of lazily")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        contestant, folder = options.measure
        measure(contestant, Path(folder), options)
        return

    paths = [
        path
        for given in options.programs
        for path in (sorted(given.glob("*.py")) if given.is_dir() else [given])
    ]
    if not paths or not all(path.is_file() for path in paths):
        parser.error("name Python files, or folders that have some")
    results = {}
    for path in paths:
        print(f"racing {path.stem}", file=sys.stderr)
        results[path.stem] = race(path, options)
    report(results, 0, "First call, with empty caches")
    report(results, 1, "Later calls (median)")


if __name__ == "__main__":
    main()
