"""Races ranks of one thread against one process with as many threads, on the files in programs/.

Each runs with one pass a step, and with tiling across the steps. A program that has
    mpi_port(comm, *arrays)    which gives a function that runs and one that gives the result
also races that hand-written NumPy and mpi4py version.
"""

import argparse
import functools
import importlib
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

numpy = importlib.import_module("numpy")  # The launcher would give numfuse for `import numpy`.


def prepare(program: dict[str, Any], inputs: Any, options: argparse.Namespace) -> tuple[Any, Any]:
    if options.measure == "mpi4py":
        from mpi4py import MPI

        return tuple(program["mpi_port"](MPI.COMM_WORLD, *inputs))
    import numfuse

    arrays, results = [numfuse.array(array) for array in inputs], []
    if "function" not in program:
        jit = functools.partial(numfuse.jit, strict=True) if options.jit else lambda plain: plain
        program["function"] = functools.partial(jit(program["run"]), numfuse)

    def run() -> None:
        results.append(program["function"](*arrays))
        numfuse.sync()

    # The first use sends them to the ranks.
    for array in arrays:
        array += False
    numfuse.sync()
    return run, results.pop


def measure(options: argparse.Namespace) -> None:
    program = runpy.run_path(str(options.programs[0]))
    inputs = program["inputs"](options.side**2)
    times = []
    for _ in range(options.repeats + 1):
        run, collect = prepare(program, inputs, options)
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
        result = collect()
    if result is not None:
        results = result if isinstance(result, tuple) else (result,)
        numpy.savez(options.folder / "result", *map(numpy.asarray, results))
        (options.folder / "time").write_text(json.dumps(min(times[1:])))


def contestant(
    kind: str, tiles: bool, path: Path, options: argparse.Namespace
) -> tuple[float, Any]:
    launcher = [] if kind == "threads" else [options.mpiexec, "-n", str(options.ranks)]
    runner = ["-m", "numfuse", "--distributed"] if kind == "ranks" else []
    threads = str(options.ranks if kind == "threads" else 1)
    variables = {"NUMFUSE_NUM_THREADS": threads, "NUMFUSE_TILING": str(int(tiles))}
    with tempfile.TemporaryDirectory() as folder:
        own = [
            path,
            f"--side={options.side}",
            f"--repeats={options.repeats}",
            *["--jit"] * options.jit,
        ]
        command = [
            *launcher,
            sys.executable,
            *runner,
            __file__,
            *own,
            "--measure",
            kind,
            "--folder",
            folder,
        ]
        subprocess.run(command, env={**os.environ, **variables}, check=True)
        with numpy.load(Path(folder, "result.npz")) as saved:
            return json.loads(Path(folder, "time").read_text()), list(saved.values())


def race(path: Path, options: argparse.Namespace) -> str:
    kinds = [(kind, tiles) for tiles in (False, True) for kind in ("threads", "ranks")]
    # The contestants take turns, and each one's best counts, since the machine's speed drifts.
    rounds = [[contestant(*kind, path, options) for kind in kinds] for _ in range(options.rounds)]
    outcomes = [min(own, key=lambda one: one[0]) for own in zip(*rounds, strict=True)]
    if "def mpi_port" in path.read_text():
        outcomes.append(contestant("mpi4py", False, path, options))
    times, results = zip(*outcomes, strict=True)
    for arrays in results[1:]:
        for found, wanted in zip(arrays, results[0], strict=True):
            numpy.testing.assert_allclose(
                found, wanted, 1e-5 if found.dtype == "float32" else 1e-9, 1e-9
            )
    row = "".join(f"{times[i + 1] * 1e3:10.1f} ms{times[i] / times[i + 1]:9.2f}x" for i in (0, 2))
    return row + "".join(
        f"{by_hand / times[1]:9.1f}x{by_hand / times[3]:9.1f}x" for by_hand in times[4:]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", type=Path)
    parser.add_argument("--side", type=int, default=4000)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3, help="in each process")
    parser.add_argument("--rounds", type=int, default=5, help="processes for each contestant")
    parser.add_argument("--jit", action="store_true")
    parser.add_argument("--mpiexec", default=str(Path(sys.executable).with_name("mpiexec")))
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(options)
    print(f"{'one pass':>33}{'threads':>10}{'tiled':>13}{'threads':>10}{'mpi4py, for each':>20}")
    for path in options.programs or sorted(Path(__file__).parent.glob("programs/*.py")):
        print(f"{path.stem:20}{race(path, options)}", flush=True)


if __name__ == "__main__":
    main()
