"""Races NPBench's unedited NumPy kernels, under `jit` and lazily, against the rivals' own ports.

    python benchmarks/npbench.py PATH_TO_A_CHECKOUT_OF_spcl/npbench

Each contestant runs in a process of its own, on the same inputs, and its results are checked
against NumPy's. A rival's time is that of its fastest port that gives the right results.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import pathlib
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import warnings

import numpy

OWN = ("jit", "lazy")
PORTS = {"numba": "numba_n*", "jax": "jax*", "dace": "dace"}
# Of the norm of the difference, relative to that of NumPy's result. It is NPBench's own. A chaotic
# kernel may be off by 100 times what NumPy is when its inputs change in the last bit.
TOLERANCE = 1e-5
# In the earlier half of this time caches fill, and lazy kernels reach their best code.
SECONDS = 0.6


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Kernel:
    def __init__(self, root, name):
        self.info = json.loads((root / f"bench_info/{name}.json").read_text())["benchmark"]
        self.folder = root / "npbench/benchmarks" / self.info["relative_path"]

    def files(self, suffix):
        return sorted(self.folder.glob(f"{self.info['module_name']}{suffix}.py"))

    def inputs(self, size):
        numpy.random.seed(0)
        values = dict(self.info["parameters"][size])
        if start := self.info.get("init"):
            make = getattr(load(self.files("")[0]), start["func_name"])
            made = make(*(values[name] for name in start["input_args"]))
            made = made if isinstance(made, tuple) else [made]
            values.update(zip(start["output_args"], made, strict=True))
        return values


def contestant(who, kernel, path, values):
    """A function of the arguments that finishes its work, and how to copy an array for it."""
    if who == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)
    module = load(path)
    function = getattr(module, kernel.info["func_name"])
    if who == "jax":
        return lambda *a: jax.block_until_ready(function(*a)), lambda a: jax.numpy.array(
            a
        ).block_until_ready()
    if who == "dace":
        import dace
        from dace.transformation.auto.auto_optimize import auto_optimize

        program = auto_optimize(function.to_sdfg(), dace.DeviceType.CPU)
        sizes = {name: values[name] for name in map(str, program.free_symbols) if name in values}
        compiled, names = program.compile(), kernel.info["input_args"]
        return lambda *a: compiled(**{**sizes, **dict(zip(names, a, strict=True))}), numpy.copy
    if who not in OWN:
        return function, numpy.copy
    import numfuse

    if who == "jit":
        return numfuse.jit(function), numpy.copy
    module.np = numfuse

    def finished(result):
        numfuse.sync()
        return result

    return lambda *a: finished(function(*a)), lambda a: finished(numfuse.array(a))


def norm(array):
    """Without BLAS, whose threads would go on spinning into the next timing."""
    return numpy.sqrt(numpy.square(numpy.abs(array), dtype=float).sum())


def error_of(actual, expected):
    actual = numpy.asarray(actual)
    if actual.size != expected.size:
        return numpy.inf
    return norm(actual.ravel() * 1.0 - expected.ravel()) / (norm(expected) or 1)


def nudged(array):
    return (
        numpy.nextafter(array, numpy.inf, where=array != 0, out=array.copy())
        if array.dtype.kind == "f"
        else array.copy()
    )


def measure(root, name, size, who, path, folder):
    """In the contestant's process. NumPy goes first, and leaves the inputs and its results."""
    warnings.simplefilter("ignore")
    kernel = Kernel(pathlib.Path(root), name)
    saved = pathlib.Path(folder) / "numpy.pickle"
    values, expected = (
        (kernel.inputs(size), None) if who == "numpy" else pickle.loads(saved.read_bytes())
    )
    function, copy = contestant(who, kernel, pathlib.Path(path), values)

    def call(copy):
        given = {key: values[key] for key in kernel.info["input_args"]}
        given = {key: copy(v) if isinstance(v, numpy.ndarray) else v for key, v in given.items()}
        start = time.perf_counter()
        result = function(*given.values())
        seconds = time.perf_counter() - start
        returned = [] if result is None else list(result) if isinstance(result, tuple) else [result]
        changed = [] if who == "jax" else kernel.info["output_args"]
        written = [given[key] for key in changed]
        return seconds, returned + written

    first, outputs = call(copy)
    if who == "numpy":
        expected = list(map(numpy.asarray, outputs))
        saved.write_bytes(pickle.dumps((values, expected), protocol=5))
        outputs = call(nudged)[1]
    if who == "jax":  # Its ports return what the others write in place, in any order.
        errors = [min((error_of(one, e) for e in expected), default=0) for one in outputs]
    else:
        errors = list(map(error_of, outputs, expected))
    del outputs
    times = []
    while sum(times) < SECONDS and len(times) < 40:
        times.append(call(copy)[0])
    error = float(numpy.max(errors, initial=0))
    later = statistics.median(times[len(times) // 2 :])
    arrays = [values[key] for key in kernel.info["input_args"]] + expected
    moved = sum(array.nbytes for array in arrays if isinstance(array, numpy.ndarray))
    print(json.dumps({"time": later, "first": first, "error": error, "bytes": moved}))


def race(options, name):
    kernel, entries = Kernel(options.root, name), {}
    with tempfile.TemporaryDirectory() as folder:
        for who in ("numpy", *OWN, *options.peers):
            for path in kernel.files("_" + PORTS.get(who, "numpy")):
                command = [sys.executable, __file__, "--measure", options.root, name, options.size]
                with contextlib.suppress(subprocess.SubprocessError):
                    done = subprocess.run(
                        [*command, who, path, folder],
                        env={**os.environ, "NUMFUSE_CACHE": "0"},
                        cwd=folder,
                        capture_output=True,
                        timeout=options.timeout,
                        check=True,
                    )
                    entry = json.loads(done.stdout.splitlines()[-1])
                    is_best = entry["time"] < entries.get(who, {"time": numpy.inf})["time"]
                    allowed = max(TOLERANCE, 100 * entries.get("numpy", entry)["error"])
                    if is_best and entry["error"] <= allowed:
                        entries[who] = entry
                    elif who in OWN:
                        print(f"{name}: {who} is off by {entry['error']:.1e}", file=sys.stderr)
    return entries


def speedups(entries):
    return {who: entries["numpy"]["time"] / entry["time"] for who, entry in entries.items()}


def summarise(results, peers):
    rows = [speedups(entries) for entries in results.values() if "numpy" in entries]
    for row in rows:
        row["the fastest rival"] = max(row.get(who, 0) for who in peers) if peers else 0
    for own, other in [(own, "numpy") for own in OWN] + [
        ("jit", p) for p in (*peers, "the fastest rival")
    ]:
        ratios = [row[own] / row[other] for row in rows if own in row and row.get(other)]
        if ratios:
            print(
                f"{own} against {other}: geometric mean {statistics.geometric_mean(ratios):.2f},"
                f" least {min(ratios):.2f}, over {len(ratios)} kernels"
            )
    first = statistics.median(e["jit"]["first"] for e in results.values() if "jit" in e)
    print(f"median first call under jit: {first:.2f} s")


def limits():
    """Bytes a second that the threads read from memory, and BLAS's operations a second."""
    import numfuse

    def rate(amount, work):
        return amount / min(timeit.repeat(work, number=1, repeat=5))

    large, square = numfuse.array(numpy.ones(2**27)), numpy.ones((3000, 3000))
    return rate(large.nbytes, large.sum), rate(2 * 3000**3, lambda: square @ square)


def report_losses(results, peers):
    bandwidth, arithmetic = limits()
    print(f"limits: {bandwidth / 1e9:.0f} GB/s, {arithmetic / 1e9:.0f} GFLOP/s in float64")
    print("losses under jit; the floor is the time to read the arguments and write the results")
    for name, entries in results.items():
        best = min((entries[who]["time"] for who in ("numpy", *peers) if who in entries), default=0)
        if "jit" in entries and (own := entries["jit"]["time"]) > best:
            floor = entries["jit"]["bytes"] / bandwidth
            print(f"{name:26}{best / own:6.2f}{own * 1e3:10.3f} ms, floor {floor * 1e3:.3f} ms")


def plot(results, peers, path):
    from matplotlib import pyplot, rcParams

    rows = {name: speedups(entries) for name, entries in results.items() if "numpy" in entries}
    names = sorted(rows, key=lambda name: rows[name].get("jit", 0))
    rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(8, 1 + 0.19 * len(names)), layout="constrained")
    for who, marker in zip((*OWN, *peers), "o.^sx", strict=False):
        ratios = [rows[name].get(who, numpy.nan) for name in names]
        fill = "full" if who in OWN else "none"
        axes.semilogx(ratios, names, marker, fillstyle=fill, label=who)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="times as fast as NumPy", ylim=(-1, len(names)))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("root", type=lambda path: pathlib.Path(path).resolve())
    parser.add_argument("kernels", nargs="*", help="default: all")
    parser.add_argument("--size", default="M", choices=("S", "M", "L", "paper"))
    parser.add_argument("--peers", nargs="*", default=list(PORTS), choices=PORTS)
    parser.add_argument("--timeout", type=float, default=300, help="seconds for each port")
    parser.add_argument("--plot", metavar="FILE", help="draw the table, with Matplotlib")
    options = parser.parse_args()
    names = options.kernels or sorted(path.stem for path in options.root.glob("bench_info/*.json"))
    if not names:
        parser.error(f"{options.root} is not a checkout of NPBench")
    columns = (*OWN, *options.peers)
    print("NumPy's time, and that over each contestant's; - marks a port that is missing or wrong")
    print(f"{'':26}{'numpy':>12}" + "".join(f"{who:>9}" for who in columns))
    results = {}
    for name in names:
        entries = results[name] = race(options, name)
        if "numpy" in entries:
            ratios = speedups(entries)
            cells = (f"{ratios[who]:9.2f}" if who in ratios else f"{'-':>9}" for who in columns)
            print(f"{name:26}{entries['numpy']['time'] * 1e3:9.1f} ms{''.join(cells)}", flush=True)
    summarise(results, options.peers)
    report_losses(results, options.peers)
    if options.plot:
        plot(results, options.peers, options.plot)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(*sys.argv[2:])
    else:
        main()
