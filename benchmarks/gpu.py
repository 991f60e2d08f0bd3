"""Races numfuse on a GPU against CuPy, JAX and PyTorch, and checks that they agree.

It times single operations against the speed of a copy, the files in programs/, and those in
gradients/. CuPy and `torch.compile` run a program's NumPy code, and JAX its port.
"""

import argparse
import functools
import os
import runpy
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["NUMFUSE_DEVICE"] = "cuda"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy
import jax
import numpy
import torch

import numfuse

MOST_RUNS = 20
HERE = Path(__file__).parent
# Each with the number of arrays that it reads and writes.
STREAMS: dict[str, tuple[int, Callable[..., Any]]] = {
    "a + 2 * b": (3, lambda a, b: a + 2 * b),
    "a * b[0]": (2, lambda a, b: a * b[0]),
    "stencil": (2, lambda a, b: a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2]),
    "transpose": (2, lambda a, b: a.T.copy()),
    "sum": (1, lambda a, b: a.sum(keepdims=True)),
    "sum of rows": (1, lambda a, b: a.sum(1)),
    "sum of columns": (1, lambda a, b: a.sum(0)),
    "max of rows": (1, lambda a, b: a.max(1)),
}


def finish(result: Any) -> None:
    jax.block_until_ready(result)
    numfuse.sync()
    cupy.cuda.runtime.deviceSynchronize()


def timed(run: Callable[..., Any], arrays: Callable[[], Any], seconds: float) -> tuple[float, Any]:
    """The median time after the first call, and the results on the host."""
    times: list[float] = []
    while len(times) < 4 or (len(times) < MOST_RUNS and sum(times[1:]) < seconds):
        result, given = None, arrays()
        finish(given)
        start = time.perf_counter()
        result = run(*given)
        finish(result)
        times.append(time.perf_counter() - start)
    results = result if isinstance(result, tuple) else (result,)
    return statistics.median(times[1:]), list(map(fetch, results))


def fetch(array: Any) -> Any:
    if isinstance(array, torch.Tensor):
        return array.numpy(force=True)
    return array.get() if type(array) is cupy.ndarray else numpy.asarray(array)


def with_numpy(run: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arrays: run(numpy, *arrays)


def compiled_by_torch(run: Callable[..., Any]) -> Callable[..., Any]:
    compiled = torch.compile(torch.compiler.wrap_numpy(with_numpy(run)))

    def on_device(*tensors: Any) -> Any:
        with tensors[0].device:
            return compiled(*tensors)

    return on_device


def race(name: str, contestants: dict[str, Any], inputs: Any, seconds: float) -> dict[str, float]:
    """Each contestant is how to copy an array to it, and what to run."""
    times, first = {}, None
    for contestant, (copy, run) in contestants.items():
        times[contestant], results = timed(
            run, lambda copy=copy: [copy(numpy.asarray(array)) for array in inputs], seconds
        )
        first = first or results
        for own, other in zip(first, results, strict=True):
            tolerance = 1e-8 if own.dtype == float else 1e-3 if own.dtype.kind == "f" else 0
            numpy.testing.assert_allclose(own, other, 0, tolerance * abs(other).max(), err_msg=name)
    return times


def on_gpu(array: Any) -> Any:
    return numfuse.asarray(array, device="cuda")


def report(name: str, own: float, ratios: dict[str, float], table: dict[str, Any]) -> None:
    for key, ratio in ratios.items():
        table.setdefault(key, []).append(ratio)
    cells = "".join(f"{ratio:9.2f}x {key}" for key, ratio in ratios.items())
    print(f"{name:26}{own * 1e3:9.3f} ms{cells}", flush=True)


def streams(options: argparse.Namespace, table: dict[str, Any]) -> None:
    for dtype in ("float32", "float64"):
        a, b = cupy.random.default_rng(0).random((2, 16000, 16000), dtype)
        own = [numfuse.from_dlpack(array, copy=True) for array in (a, b)]
        copy = timed(lambda a=a, b=b: cupy.copyto(b, a) or b[0], tuple, options.seconds)[0] / 2
        b[...] = cupy.from_dlpack(own[1])
        for name, (count, run) in STREAMS.items():
            seconds, result = timed(run, lambda own=own: own, options.seconds)
            rival, wanted = timed(run, lambda a=a, b=b: (a, b), options.seconds)
            numpy.testing.assert_allclose(result[0][::99], wanted[0][::99], 1e-3)
            ratios = {"copy": count * copy / seconds, "CuPy": rival / seconds}
            report(f"{name}, {dtype}", seconds, ratios, table)


def programs(options: argparse.Namespace, table: dict[str, Any]) -> None:
    for path in sorted(HERE.glob("programs/*.py")):
        program = runpy.run_path(str(path))
        contestants = {
            "jit": (on_gpu, numfuse.jit(with_numpy(program["run"]), strict=True)),
            "lazy": (on_gpu, functools.partial(program["run"], numfuse)),
            "CuPy": (cupy.array, functools.partial(program["run"], cupy)),
            "JAX": (jax.numpy.array, program["jax_port"]()),
        }
        if not options.no_torch:
            copy = functools.partial(torch.tensor, device="cuda")
            contestants["PyTorch"] = copy, compiled_by_torch(program["run"])
        times = race(path.stem, contestants, program["inputs"](options.side**2), options.seconds)
        own = times.pop("jit")
        times["the faster"] = min(times["JAX"], times.get("PyTorch", times["JAX"]))
        report(path.stem, own, {key: other / own for key, other in times.items()}, table)


def gradients(options: argparse.Namespace, table: dict[str, Any]) -> None:
    for path in sorted(HERE.glob("gradients/*.py")):
        if path.stem in ("predators", "volatility"):  # They have no parallel work.
            continue
        program = runpy.run_path(str(path))
        contestants = {
            "numfuse": (on_gpu, numfuse.grad(program["function"], program["ARGNUMS"])),
            "JAX": (jax.numpy.array, jax.jit(jax.grad(program["jax_port"], program["ARGNUMS"]))),
        }
        times = race(path.stem, contestants, program["inputs"](options.scale), options.seconds)
        report(path.stem, times["numfuse"], {"JAX": times["JAX"] / times["numfuse"]}, table)


def main() -> None:
    parts = {part.__name__: part for part in (streams, programs, gradients)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--side", type=int, default=4000, help="of the programs (default: 4000)")
    parser.add_argument("--scale", type=float, default=16, help="of the gradients (default: 16)")
    parser.add_argument("--seconds", type=float, default=0.03, help="how long to repeat each call")
    parser.add_argument("--no-torch", action="store_true", help="it takes minutes to compile")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    for name in [options.only] if options.only else parts:
        print(f"\n{name}: numfuse's time, and each other's time over that")
        table: dict[str, list[float]] = {}
        parts[name](options, table)
        means = "".join(f"{statistics.geometric_mean(r):9.2f}x {key}" for key, r in table.items())
        print(f"{'geometric mean':38}{means}")


if __name__ == "__main__":
    main()
