"""Races the files in programs/ as exported libraries against `jit`, with the same threads."""

import argparse
import ctypes
import os
import runpy
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy

import numfuse


def race(path: Path, folder: Path, options: argparse.Namespace) -> str:
    program = runpy.run_path(str(path))
    inputs, run = program["inputs"](options.side), program["run"]
    threads = os.environ.get("NUMFUSE_NUM_THREADS") != "1"
    numfuse.export(
        {"entry": run}, numpy, *inputs, path=folder / path.stem, cpu=options.cpu, threads=threads
    )
    library = folder / f"lib{path.stem}.so"
    entry, compiled = ctypes.CDLL(str(library)).entry, numfuse.jit(run, strict=True)
    wanted = compiled(numpy, *(array.copy() for array in inputs))
    wanted = [numpy.asarray(one) for one in (wanted if isinstance(wanted, tuple) else [wanted])]
    found = [numpy.zeros(one.shape, one.dtype) for one in wanted]

    def from_c(*arrays: Any) -> None:
        words = (word for one in (*arrays, *found) for word in (one.ctypes.data, *one.shape))
        assert entry(*map(ctypes.c_int64, words)) == 0

    times: list[list[float]] = [[], []]
    for _ in range(options.rounds):
        for own, function in zip(
            times, (from_c, lambda *arrays: compiled(numpy, *arrays)), strict=True
        ):
            arrays = [array.copy() for array in inputs]
            start = time.perf_counter()
            function(*arrays)
            own.append(time.perf_counter() - start)
    for pair in zip(found, wanted, strict=True):
        numpy.testing.assert_array_equal(*pair)
    exported, under_jit = map(min, times)
    size = library.stat().st_size
    return f"{exported * 1e3:10.2f} ms{under_jit / exported:9.2f}x{size / 1e3:8.0f} KB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", type=Path)
    parser.add_argument("--side", type=int, default=1200)
    parser.add_argument("--rounds", type=int, default=20, help="of which the best counts")
    parser.add_argument("--cpu", default="native")
    options = parser.parse_args()
    print(f"{'':20}{'exported':>13}{'jit':>10}{'size':>11}")
    with tempfile.TemporaryDirectory() as folder:
        for path in options.programs or sorted(Path(__file__).parent.glob("programs/*.py")):
            print(f"{path.stem:20}{race(path, Path(folder), options)}", flush=True)


if __name__ == "__main__":
    main()
