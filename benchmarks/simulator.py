"""Races the files in kernels/ against Numba's CUDA simulator, with only their import changed."""

import os
import runpy
import time
from pathlib import Path
from typing import Any

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"

import numpy

SIZE = 128 * 128


def timed(program: dict[str, Any], calls: int) -> tuple[float, Any]:
    """The time of the last call, and what it wrote."""
    for _ in range(calls):
        arrays = program["inputs"](SIZE)
        start = time.perf_counter()
        program["launch"](*arrays)
    return time.perf_counter() - start, arrays[-1]


for path in sorted(Path(__file__).parent.glob("kernels/*.py")):
    simulated: dict[str, Any] = {}
    exec(path.read_text().replace("numfuse import simt as", "numba import"), simulated)
    (own, found), (other, wanted) = timed(runpy.run_path(str(path)), 20), timed(simulated, 1)
    numpy.testing.assert_allclose(found, wanted, 1e-5 if found.dtype == "float32" else 1e-12)
    print(f"{path.stem:20}{own * 1e3:10.3f} ms{other / own:12,.0f}x", flush=True)
