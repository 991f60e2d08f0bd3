"""Times some cases of table.py for one contestant, in a process of its own."""

import contextlib
import ctypes
import functools
import gc
import importlib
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

numpy = importlib.import_module("numpy")  # The launcher would give numfuse for `import numpy`.
SAMPLES = 2000


@dataclass
class Entry:
    run: Callable[..., Any]
    copy: Callable[[Any], Any] = field(default=numpy.array)
    wait: Callable[[Any], Any] = field(default=lambda _: None)
    module: Any = None  # If set, a single operation is timed as a bare statement, with this as `np`.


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
        return exported(function, inputs, folder)
    if way == "grad":
        function = numfuse.grad(loss_of(function), program["ARGNUMS"])
    compiled = numfuse.jit(function, strict=True)
    return Entry(compiled) if way == name else Entry(compiled, numfuse.array, lambda _: numfuse.sync())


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
    if "function" in program:
        return Entry(njit(program["function"]))
    return Entry(functools.partial(njit(program["run"]), numpy))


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


def time_statement(entry: Entry, case: dict[str, Any], arrays: Any, seconds: float) -> float:
    """A function call would hide the cost of a small operation. Its result is always computed."""
    operations = importlib.import_module("operations")
    text = case["name"] if operations.is_statement(case["name"]) else f"result = {case['name']}"
    names = dict(zip(operations.operands_of(case["name"]), arrays, strict=True), np=entry.module)
    if entry.module is not numpy:
        numfuse = sys.modules["numfuse"]
        exec(text, names)
        launched = numfuse.stats()["kernels_launched"]
        numfuse.sync()
        text += "; sync()" * (numfuse.stats()["kernels_launched"] > launched)
        names.update(sync=numfuse.sync, result=None)
    timer = timeit.Timer(text, "a = names.get('a')", globals={**names, "names": names})
    count = 1
    timer.timeit(min(2500, 10**7 // case["size"]))  # Kernels are optimised when they are hot.
    while (taken := timer.timeit(count)) < seconds / 4:
        count = max(2 * count, int(count * seconds / 3 / taken))
    return min(timer.repeat(3 if taken < 0.2 else 1, count)) / count


def measure(name: str, case: dict[str, Any], folder: Path, seconds: float) -> dict[str, Any]:
    program = runpy.run_path(case["path"])
    if "inputs" in program:
        inputs = program["inputs"](case["size"])
    else:
        operations = importlib.import_module("operations")
        names = operations.operands_of(case["name"])
        inputs = [numpy.asarray(operations.operand(n, case["size"], case["dtype"])) for n in names]
        program["ARGNUMS"] = (names.index(min(set(names) & set("amt"), default=names[0])),)
    start = time.perf_counter()
    entry = entry_of(name, program, inputs, folder)
    preparing = time.perf_counter() - start
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < seconds or (len(times) < 4 and times[-1] < 5 * seconds):
        result = arrays = None
        if len(times) == 1:
            gc.collect()
        arrays = [laid_out(entry, array, case["layout"]) for array in inputs]
        entry.wait(arrays)
        if not times:
            Path("/proc/self/clear_refs").write_text("5")
            before = resident_bytes("VmRSS")
        start = time.perf_counter()
        result = entry.run(*arrays)
        entry.wait(result)
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            peak, samples = resident_bytes("VmHWM") - before, samples_of(result)
            if entry.module is not None and "inputs" not in program:
                result = None
                times.append(time_statement(entry, case, arrays, seconds))
                break
        if len(times) > 200:
            break
    first = times[0] + (preparing if name == "export" else 0)
    later = statistics.median(times[len(times) // 2 :])
    return {"first": first, "later": later, "peak": peak, "samples": samples}


def main() -> None:
    job = Path(sys.argv[1])
    name, cases, seconds = pickle.loads(job.read_bytes())
    sys.path.insert(0, str(Path(__file__).parent))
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
