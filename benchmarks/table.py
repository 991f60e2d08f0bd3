"""Races numfuse through each way in against its peers, checks the results, and prints one table.

A program is a file with `inputs(size)`, which gives NumPy arrays of about that many elements, and
    run(np, *arrays)            plain NumPy code, which numfuse runs unedited
    jax_port()                  optional, as are the next two; it gives a function of the arrays
    numba_port(njit, prange)    the same
    ARGNUMS                     the arguments by which to differentiate the first result's squares
or  function(*arrays)           which `numfuse.jit` and `numba.njit` both compile as it is
or  launch(*arrays) and loop(*arrays), a `simt` kernel's launch and its port to `prange`.
Each contestant runs in a process of its own, with empty caches.
"""

import argparse
import itertools
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy

import operations

HERE = Path(__file__).parent
CPU_PEERS = ("NumPy", "JAX", "njit", "prange")
# Each way in, with its peers. The first of those gives the right results.
WAYS = {
    "lazy": CPU_PEERS,
    "launcher": CPU_PEERS,
    "jit": CPU_PEERS,
    "grad": ("JAX grad",),
    "simt": ("prange",),
    "export": CPU_PEERS,
    "mpi": CPU_PEERS,
    "cuda lazy": ("CuPy", "cuda JAX"),
    "cuda jit": ("CuPy", "cuda JAX"),
    "cuda grad": ("cuda JAX grad",),
}
KINDS = {
    "float64": ("float64", "C"),
    "float32": ("float32", "C"),
    "int64": ("int64", "C"),
    "complex": ("complex128", "C"),
    "Fortran": ("float64", "Fortran"),
    "strided": ("float64", "strided"),
}
# Larger programs would not fit in memory, and larger operations only come first in their families.
MOST_ELEMENTS = 2 * 10**7

Case = dict[str, Any]
Row = dict[str, Any]


def ways_of(case: Case, options: argparse.Namespace) -> list[str]:
    text = Path(case["path"]).read_text()
    if "def launch" in text:
        ways = ["simt"]
    elif "def function" in text:
        ways = ["jit", "export"]
    elif case["group"] == "other operations":
        ways = ["lazy"]
    else:
        is_smooth = "ARGNUMS" in text or (
            "float" in case["dtype"] and "searchsorted" not in text and "fft" not in text
        )
        unfit = ["simt"] + ["grad", "cuda grad"] * (not is_smooth)
        ways = [way for way in WAYS if way not in unfit + ["export"] * (case["layout"] != "C")]
    return [way for way in options.ways if way in ways]


def batches(options: argparse.Namespace, folder: Path) -> Iterator[list[Case]]:
    """The cases that one process runs. The contestants take turns, as a machine's speed drifts."""
    for path in options.programs:
        for size in [size for size in options.sizes if size <= MOST_ELEMENTS]:
            case = {"name": path.stem, "path": str(path), "group": path.parent.name, "size": size}
            yield [case | {"kind": "", "dtype": "", "layout": "C"}]
    families = [operations.of_family(family) for family in operations.FAMILIES]
    groups = {"families": [own[0] for own in families]}
    groups["other operations"] = [one for own in families for one in own[1:]]
    if options.operations is not None:
        groups = {"other operations": options.operations}
    paths = {one: str(operations.source_of(one, folder)) for own in groups.values() for one in own}
    for group, size, kind in itertools.product(groups, options.sizes, options.kinds):
        if size > MOST_ELEMENTS and group != "families" and options.operations is None:
            continue
        varied = {"Fortran": {"m", "p"}, "float64": set(operations.OPERANDS)}.get(
            kind, set("abmpst")
        )
        dtype, layout = KINDS[kind]
        case = {"group": group, "size": size, "kind": kind, "dtype": dtype, "layout": layout}
        yield [
            case | {"name": one, "path": paths[one]}
            for one in groups[group]
            if varied & set(operations.operands_of(one))
        ]


def run(contestant: str, cases: list[Case], threads: int, seconds: float) -> list[Any]:
    command = [sys.executable]
    if contestant == "mpi":
        command = [str(Path(sys.executable).with_name("mpiexec")), "-n", str(threads), *command]
    command += {"launcher": ["-m", "numfuse"], "mpi": ["-m", "numfuse", "--distributed"]}.get(
        contestant, []
    )
    is_on_gpu = "cuda" in contestant
    cores = sorted(os.sched_getaffinity(0))[:threads]
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job")
        job.write_bytes(pickle.dumps((contestant, cases, seconds)))
        variables = {
            "NUMFUSE_CACHE_DIR": f"{folder}/cache",
            "NUMFUSE_DEVICE": "cuda" if is_on_gpu else "cpu",
            "JAX_PLATFORMS": "cuda" if is_on_gpu else "cpu",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        }
        subprocess.run(
            [*command, HERE / "contestants.py", job],
            env=os.environ | variables,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
            check=False,
        )
        out = job.with_suffix(".out")
        outcomes = pickle.loads(out.read_bytes()) if out.exists() else []
    return outcomes + [{"error": "its process ended"}] * (len(cases) - len(outcomes))


def agree(outcome: Any, wanted: Any) -> bool:
    for own, other in zip(outcome["samples"], wanted["samples"], strict=True):
        if own.shape != other.shape:
            return False
        precision = numpy.finfo(other.dtype).precision if other.dtype.kind in "fc" else numpy.inf
        scale = numpy.nanmax(abs(other.astype(complex)), initial=0)
        if not numpy.allclose(own, other, 0, scale * 10 ** (-precision / 2.5), equal_nan=True):
            return False
    return True


def race(cases: list[Case], threads: int, options: argparse.Namespace) -> Iterator[Row]:
    entered = defaultdict(list)
    for number, case in enumerate(cases):
        ways = ways_of(case, options)
        peers = [peer for way in ways for peer in WAYS[way] if peer in options.peers]
        peers = [p for p in peers if p == "NumPy" or case["group"] != "other operations"]
        for contestant in dict.fromkeys(ways + peers):
            entered[contestant].append(number)
    outcomes: list[dict[str, Any]] = [{} for _ in cases]
    for _, (contestant, numbers) in itertools.product(range(options.rounds), entered.items()):
        found = run(contestant, [cases[number] for number in numbers], threads, options.seconds)
        for number, outcome in zip(numbers, found, strict=True):
            best = outcomes[number].get(contestant, outcome)
            outcomes[number][contestant] = min(best, outcome, key=lambda one: one.get("later", 0))
    for case, own in zip(cases, outcomes, strict=True):
        if own.get("NumPy", {}).get("error"):  # NumPy has no such operation for this dtype.
            continue
        for way in ways_of(case, options):
            peers = {p: own[p] for p in WAYS[way] if p in own and "error" not in own[p]}
            wanted = next(iter(peers.values()), None)
            peers = {name: peer for name, peer in peers.items() if agree(peer, wanted)}
            row = case | own[way] | {"way": way, "threads": threads, "peers": peers}
            if "error" not in row and wanted and not agree(row, wanted):
                row["error"] = "the results differ"
            yield row


def ratios_of(row: Row, key: str = "later") -> dict[str, float]:
    ratios = {name: peer[key] / row[key] for name, peer in row["peers"].items()}
    return ratios | ({"the fastest": min(ratios.values())} if ratios else {})


def describe(row: Row) -> str:
    return f"{row['name']:28}{row['size']:>12,} {row['kind']:8}{row['way']:10}{row['threads']:3}"


def report(rows: list[Row]) -> None:
    print("Each peer's time over numfuse's, for later calls. Memory is the peak beyond NumPy's.\n")
    print(f"{'elements':>40}{'way in':>15}{'cores':>7}{'time':>14}{'first':>9}{'memory':>10}")
    timed = [row for row in rows if "error" not in row]
    means = defaultdict(lambda: defaultdict(list))
    for row in sorted(timed, key=lambda row: ratios_of(row).get("the fastest", numpy.inf)):
        ratios = ratios_of(row)
        extra = (row["peak"] - row["peers"].get("NumPy", row)["peak"]) / 1e6
        cells = "".join(
            f"{ratios[name]:8.2f} {name}" for name in sorted(row["peers"], key=ratios.get)
        )
        costs = f"{row['later'] * 1e6:11.2f} us{row['first']:7.2f} s{extra:7.0f} MB"
        print(describe(row) + costs + cells)
        for name, ratio in ratios.items():
            means[row["group"], row["way"], row["size"], row["threads"]][name].append(ratio)
        if first := ratios_of(row, "first").get("njit"):
            means[row["group"], row["way"], row["size"], row["threads"]]["njit at first"].append(
                first
            )
    print("\nGeometric means, with the number of cases\n")
    for (group, way, size, threads), all_ratios in sorted(means.items()):
        cells = "".join(
            f"{statistics.geometric_mean(own):8.2f} {name} ({len(own)})"
            for name, own in all_ratios.items()
        )
        print(f"{group:28}{size:>12,} {'':8}{way:10}{threads:3}{cells}")
    for row in rows:
        if "error" in row:
            print(f"FAILED {describe(row)} {row['error'].splitlines()[0][:200]}")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    peers = sorted({peer for own in WAYS.values() for peer in own})
    ways = [way for way in WAYS if "cuda" not in way or Path("/dev/nvidiactl").exists()]
    parser.add_argument(
        "programs", nargs="*", type=Path, help="files or folders, and no operations"
    )
    parser.add_argument("--operations", nargs="*", help="these, or all, and no programs")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=ways)
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--sizes", nargs="+", type=float, default=[100, 1e4, 1e6, 1e8])
    parser.add_argument(
        "--kinds", nargs="+", choices=KINDS, default=list(KINDS), help="of operands"
    )
    parser.add_argument("--threads", nargs="+", type=int, default=[len(os.sched_getaffinity(0))])
    parser.add_argument("--seconds", type=float, default=0.03, help="how long to repeat each call")
    parser.add_argument("--rounds", type=int, default=1, help="of which each one's best counts")
    options = parser.parse_args()
    options.sizes = [int(size) for size in options.sizes]
    if options.programs:
        options.operations = options.operations or []
    elif options.operations is None:
        options.programs = [HERE / "fields", HERE / "kernels"]
    elif not options.operations:
        options.operations = None
    options.programs = [
        path for one in options.programs for path in (sorted(one.glob("*.py")) or [one])
    ]
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder:
        for cases, threads in itertools.product(batches(options, Path(folder)), options.threads):
            rows += race(cases, threads, options)
    report(rows)
    return any("error" in row for row in rows)


if __name__ == "__main__":
    sys.exit(main())
