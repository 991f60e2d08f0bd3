"""Times some cases of table.py for one contestant, in a process of its own."""

import contextlib
import ctypes
import functools
import pickle
import re
import runpy
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import operations

numpy = operations.numpy
SAMPLES = 2000


@dataclass
class Entry:
    run: Callable[..., Any]
    copy: Callable[[Any], Any] = field(default=numpy.array)
    wait: Callable[[Any], Any] = field(default=lambda _: None)
    # If set, a single operation is timed as a bare statement, with this as `np`.
    module: Any = None


def loss_of(run: Callable[..., Any]) -> Callable[..., Any]:
    def loss(*arrays: Any) -> Any:
        result = run(*arrays)
        first = result[0] if isinstance(result, tuple) else result
        return (first * first).sum()

    return loss


def plain(program: dict[str, Any], np: Any) -> Callable[..., Any]:
    return program.get("function") or functools.partial(program["run"], np)


def with_numfuse(name: str, program: dict[str, Any], inputs: Any, folder: Path) -> Entry:
    import numfuse

    way = name.removeprefix("cuda ")
    if way in ("lazy", "launcher", "mpi"):
        import numpy as np  # The launcher turns this into numfuse.

        np = numfuse if way == "lazy" else np
        return Entry(plain(program, np), np.array, lambda _: numfuse.sync(), np)
    if way == "simt":
        return Entry(lambda *arrays: program["launch"](*arrays) or arrays[-1])
    function = plain(program, numpy)
    if way == "export":
        return exported(lambda *arrays: function(*arrays), inputs, folder)
    if way == "grad":
        function = numfuse.grad(loss_of(function), program["ARGNUMS"])
    compiled = numfuse.jit(function, strict=True)
    return (
        Entry(compiled) if way == name else Entry(compiled, numfuse.array, lambda _: numfuse.sync())
    )


def exported(function: Callable[..., Any], inputs: Any, folder: Path) -> Entry:
    """Calls the C entry point, with the results in memory that the caller keeps."""
    import numfuse

    path = folder / f"entry{time.monotonic_ns()}"
    numfuse.export({"entry": function}, *inputs, path=path, cpu="native", threads=True)
    results = numfuse.load(path.with_name(f"lib{path.name}.so")).entry(*map(numpy.array, inputs))
    results = [numpy.array(one) for one in (results if isinstance(results, tuple) else [results])]
    entry = ctypes.CDLL(str(path.with_name(f"lib{path.name}.so"))).entry

    def words_of(array: Any) -> list[Any]:
        return [ctypes.c_int64(word) for word in (array.ctypes.data, *array.shape)]

    outputs = [word for one in results for word in words_of(one)]

    def run(*given: Any) -> Any:
        assert entry(*[word for _, words in given for word in words], *outputs) == 0
        return tuple(results)

    return Entry(run, lambda array: (own := array.copy(), words_of(own)))


def with_jax(name: str, program: dict[str, Any]) -> Entry:
    import jax

    jax.config.update("jax_enable_x64", True)
    port = program["jax_port"]() if "jax_port" in program else plain(program, jax.numpy)
    if name.endswith("grad"):
        port = jax.grad(loss_of(port), program["ARGNUMS"])
    return Entry(jax.jit(port), jax.numpy.array, jax.block_until_ready)


def with_numba(name: str, program: dict[str, Any]) -> Entry:
    import numba

    njit = functools.partial(numba.njit, parallel=name == "prange")
    if "numba_port" in program:
        return Entry(program["numba_port"](njit, numba.prange))
    if "loop" in program:
        loop = njit(program["loop"])
        return Entry(lambda *arrays: loop(*arrays) or arrays[-1])
    return Entry(njit(program.get("function") or program["with_numpy"]))


def entry_of(name: str, program: dict[str, Any], inputs: Any, folder: Path) -> Entry:
    if name == "NumPy":
        return Entry(plain(program, numpy), module=numpy)
    if name == "CuPy":
        import cupy

        return Entry(plain(program, cupy), cupy.array, lambda _: cupy.cuda.Device().synchronize())
    if "JAX" in name:
        return with_jax(name, program)
    if name in ("njit", "prange"):
        return with_numba(name, program)
    return with_numfuse(name, program, inputs, folder)


def laid_out(entry: Entry, array: Any, layout: str) -> Any:
    if layout == "strided":
        return entry.copy(numpy.repeat(array, 2, -1))[..., ::2]
    return entry.copy(numpy.asfortranarray(array) if layout == "Fortran" else array)


def resident_bytes(key: str) -> int:
    return 1024 * int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def samples_of(result: Any) -> list[Any]:
    arrays = result if isinstance(result, tuple | list) else [result]
    flat = [(one.get() if hasattr(one, "get") else numpy.asarray(one)).ravel() for one in arrays]
    return [one[:: len(one) // SAMPLES | 1].copy() for one in flat]


def time_operation(entry: Entry, case: dict[str, Any], arrays: Any, seconds: float) -> float:
    """In a tight loop over the same operands. The result is always computed."""
    text = case["name"] if operations.is_statement(case["name"]) else f"result = {case['name']}"
    names = dict(zip(operations.operands_of(case["name"]), arrays, strict=True), np=entry.module)
    if entry.module is None:
        text = "wait(run(*arrays))"
        names.update(wait=entry.wait, run=entry.run, arrays=arrays)
    elif entry.module is not numpy:
        numfuse = sys.modules["numfuse"]
        exec(text, names)
        launched = numfuse.stats()["kernels_launched"]
        numfuse.sync()
        text += "; sync()" * (numfuse.stats()["kernels_launched"] > launched)
        names.update(sync=numfuse.sync, result=None)
    timer = timeit.Timer(text, "a = names.get('a')", globals={**names, "names": names})
    timer.timeit(min(2500, 10**7 // case["size"]))  # Kernels are optimised when they are hot.
    count = 1
    while (taken := timer.timeit(count)) < seconds / 4:
        count = max(2 * count, int(count * seconds / 3 / taken))
    return min(taken, *timer.repeat(3 if taken < 0.2 else 1, count)) / count


def time_call(entry: Entry, arrays: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    entry.wait(result := entry.run(*arrays))
    return time.perf_counter() - start, result


def measure(name: str, case: dict[str, Any], folder: Path, seconds: float) -> dict[str, Any]:
    program = runpy.run_path(case["path"])
    if is_program := "inputs" in program:
        inputs = program["inputs"](case["size"])
    else:
        names = operations.operands_of(case["name"])
        inputs = [operations.operand(n, case["size"], case["dtype"]) for n in names]
        program["ARGNUMS"] = (0,)
    start = time.perf_counter()
    entry = entry_of(name, program, inputs, folder)
    exporting = time.perf_counter() - start if name == "export" else 0

    def fresh() -> list[Any]:
        entry.wait(arrays := [laid_out(entry, array, case["layout"]) for array in inputs])
        return arrays

    arrays = fresh()
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_bytes("VmRSS")
    first, result = time_call(entry, arrays)
    outcome = {"first": exporting + first, "peak": resident_bytes("VmHWM") - before}
    outcome["samples"] = samples_of(result)
    del result
    if not is_program:
        return outcome | {"later": time_operation(entry, case, arrays, seconds)}
    del arrays
    times = [time_call(entry, fresh())[0]]
    while len(times) < 200 and (
        sum(times) < seconds or (len(times) < 4 and times[0] < 10 * seconds)
    ):
        times.append(time_call(entry, fresh())[0])
    return outcome | {"later": statistics.median_low(times[len(times) // 3 :])}


def main() -> None:
    job = Path(sys.argv[1])
    name, cases, seconds = pickle.loads(job.read_bytes())
    outcomes: list[dict[str, Any]] = []
    for case in cases:
        try:
            with contextlib.redirect_stderr(None):
                outcomes.append(measure(name, case, job.parent, seconds))
        except Exception as error:
            outcomes.append({"error": f"{type(error).__name__}: {error}"})
        job.with_suffix(".out").write_bytes(pickle.dumps(outcomes))


if __name__ == "__main__":
    main()
