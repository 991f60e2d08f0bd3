"""Races kernels on the CPU against Numba's CUDA simulator and against `prange` loops.

The simulator runs each file of kernels/ with only its import changed. It gets a small input, and
so does numfuse beside it. The loops are what a user would write for a CPU instead.
"""

import argparse
import os
import runpy
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"

import numba
import numpy

# Numba's threads spin for a while after a loop.
PAUSE = 0.3


def timed(run: Callable[..., None], inputs: Any, seconds: float | None) -> tuple[float, Any]:
    """The median after the first call, or without `seconds` that call, and what it wrote."""
    arrays = [array.copy() for array in inputs]
    times: list[float] = []
    time.sleep(PAUSE)
    while not times or (seconds and (len(times) < 6 or sum(times[1:]) < seconds)):
        start = time.perf_counter()
        run(*arrays)
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            result = arrays[-1].copy()
    return statistics.median(times[1:] or times), result


def race(own: Any, other: Any, inputs: Any, seconds: float | None) -> str:
    (mine, found), (theirs, wanted) = timed(own, inputs, 0.3), timed(other, inputs, seconds)
    numpy.testing.assert_allclose(found, wanted, 1e-5 if found.dtype == "float32" else 1e-12)
    return f"{mine * 1e3:10.3f} ms{theirs / mine:12,.{2 if seconds else 0}f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=4000, help="against loops (default: 4000)")
    parser.add_argument("--small", type=int, default=128, help="against the simulator, or 0")
    options = parser.parse_args()
    print(f"{'':20}{'numfuse':>13}{'prange':>13}{'numfuse':>13}{'simulator':>13}")
    for path in sorted(Path(__file__).parent.glob("kernels/*.py")):
        program = runpy.run_path(str(path))
        loop = numba.njit(program["loop"], parallel=True)
        row = race(program["launch"], loop, program["inputs"](options.side), 0.3)
        if options.small:
            simulated: dict[str, Any] = {}
            exec(path.read_text().replace("numfuse import simt as", "numba import"), simulated)
            row += race(
                program["launch"], simulated["launch"], program["inputs"](options.small), None
            )
        print(f"{path.stem:20}{row}", flush=True)


if __name__ == "__main__":
    main()
