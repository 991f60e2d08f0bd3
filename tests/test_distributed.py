"""Scripts on several ranks: their results, and what the ranks hold and send."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.cpu
EXAMPLES = Path(__file__).parents[1] / "examples"
USUAL = 1 << 20

RANDOM = """
import random_functions, random_gradients, random_loops, random_programs
first = {first}
for seed in range(first, first + 40):
    random_programs.check_program(seed, numfuse)
for seed in range(first, first + 5):
    random_functions.check_function(seed, numfuse)
    random_loops.check_loops(seed, numfuse)
for seed in range(first, first + 2):
    random_gradients.check_gradients(seed, numfuse)
print(np.ones(1).device, numfuse.stats()["messages_sent"] > 0)
"""

SIMULATIONS = f"""
import glob, runpy
from oracle import counting

def load(path, library):
    text = open(path).read().replace("import numpy as np", "")
    names = {{"np": library, "__name__": "example"}}
    exec(compile(text, path, "exec"), names)
    return names

def advance(step, state):
    for _ in range(6):
        state = step(state)
    return state

def close(found, wanted):
    numpy.testing.assert_allclose(found, wanted, rtol=0, atol=1e-12 * abs(wanted).max())

for path in sorted(glob.glob("{EXAMPLES}/simulations/*.py")):
    plain, lazy = load(path, numpy), load(path, np)
    wanted = plain["result"](advance(plain["step"], plain["start"](26)))
    close(lazy["result"](advance(lazy["step"], lazy["start"](26))), wanted)
    compiled = numfuse.jit(advance, strict=True)
    close(lazy["result"](compiled(lazy["step"], lazy["start"](26))), wanted)

water = runpy.run_path("{EXAMPLES}/shallow_water.py")
depth = water["initial_depth"](29)
close(water["simulate"](np, depth, 6), water["simulate"](numpy, depth, 6))

seismic = runpy.run_path("{EXAMPLES}/seismic_inversion.py")
survey = seismic["Survey"](25)
survey.shots = survey.shots[:2]
guess, truth = seismic["models"](25)
observed = numpy.array([survey.seismograms(truth, shot) for shot in survey.shots])
slopes = [
    numfuse.grad(survey.misfit, memory="200KB")(np.array(guess, device=device), observed)
    for device in ("mpi", "cpu")
]
close(*map(numpy.asarray, slopes))
print(slopes[0].device)
"""


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7])
def test_random_programs(ranks, count):
    assert ranks(count, RANDOM.format(first=100 * count)) == f"mpi {count > 1}"


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7])
def test_examples_and_their_gradients(ranks, count):
    assert ranks(count, SIMULATIONS) == "mpi"


def test_with_a_gpu_for_each_rank(ranks):
    assert ranks(3, RANDOM.format(first=900), "--device=cuda-emulated") == "mpi True"


def test_between_two_network_namespaces(ranks, tmp_path):
    private = ["unshare", "--user", "--map-root-user", "--net"]
    if not shutil.which("ip") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("this system gives no network namespaces")
    launcher = tmp_path / "two_hosts.sh"
    launcher.write_text("""set -e
        unshare --net sleep 600 >/dev/null 2>&1 & other=$!
        trap "kill $other" EXIT
        while [ "$(readlink /proc/$other/ns/net)" = "$(readlink /proc/$$/ns/net)" ]; do :; done
        there="nsenter --net=/proc/$other/ns/net"
        ip link add wire type veth peer name wire netns $other
        ip address add 192.0.2.1/24 dev wire; ip link set wire up
        $there ip address add 192.0.2.2/24 dev wire; $there ip link set wire up
        ip link set lo up; $there ip link set lo up
        # libfabric passes over a link until the kernel reports its carrier, up to a second later.
        for side in "" "$there"; do
          until $side ip link show wire | grep -q "state UP"; do sleep 0.1; done
        done
        export MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=wire
        mpiexec -n 2 "$@" : -n 1 $there "$@"
        awk '/wire/ { print ($2 > 1e6) }' /proc/net/dev
    """)
    printed = ranks(3, RANDOM.format(first=300) + SIMULATIONS, launcher=[*private, "sh", launcher])
    assert printed.split() == ["mpi", "True", "mpi", "1"]


STENCIL = """
from oracle import counting

def steps(u, count):
    for _ in range(count):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
"""


@pytest.mark.parametrize("tiling", [0, 1])
def test_a_five_point_step_sends_one_row_to_each_neighbour(ranks, tiling):
    script = """
    start = numpy.random.default_rng(0).random((2002, 1000))
    for run in (steps, numfuse.jit(steps, strict=True)):
        u, wanted = np.array(start), start.copy()
        run(u, 2)
        with counting() as grown:
            run(u, 40)
        steps(wanted, 42)
        assert (numpy.asarray(u) == wanted).all()
        print(grown["messages_sent"] / 40, round(grown["bytes_sent"] / 40 / 8000), grown["gathers"])
    """
    printed = ranks(4, STENCIL + script.replace("\n    ", "\n"), SHARD_BYTES=USUAL, TILING=tiling)
    assert printed.splitlines() == ["6.0 6 0"] * 2


def test_halos_are_merged_and_kept_while_valid(ranks):
    script = """
    from oracle import counting
    u, v = np.random.rand(2, 1200, 500)
    u, v = u + 0, v + 0
    for _ in range(2):
        with counting() as grown:
            w = np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 2, 0) + np.roll(v, 1, 0)
        print(grown["messages_sent"], grown["bytes_sent"] // 4000)
    """
    assert ranks(4, script, SHARD_BYTES=USUAL).splitlines() == ["8 16", "0 0"]


@pytest.mark.parametrize(
    ("count", "shape", "face"),
    [(2, (6, 400_000), 6), (2, (9, 600, 600), 9 * 600), (9, (270, 270, 270), 2 / 3 * 270**2)],
    ids=["the long axis", "not the components", "two axes"],
)
def test_the_shape_chooses_the_blocks(ranks, count, shape, face):
    script = f"""
    from oracle import counting
    def step(u):
        u = sum(np.roll(u, shift, axis) for axis in range(u.ndim) for shift in (1, -1)) / 8
        u[0] = u[..., -1] = 1
        numfuse.sync()
        u *= 2
        return u
    u = step(step(np.ones({shape})))
    with counting() as grown:
        u = step(u)
    wanted = step(step(step(np.ones({shape}, device="cpu"))))
    print(grown["bytes_sent"] / 8, (u.to_device("cpu") == wanted).all())
    """
    sent, is_right = ranks(count, script, SHARD_BYTES=USUAL).split()
    assert float(sent) == pytest.approx(2 * count * face, rel=0.01)
    assert is_right == "True"


def test_each_of_four_ranks_holds_about_its_share(ranks):
    script = """
    from numfuse.distributed import map_blocks
    def memory(name):
        def read(*_):
            return next(int(line.split()[1]) for line in open("/proc/self/status") if name in line)
        return 1024 * numpy.array(map_blocks(read, np.ones(4)))
    def work(side):
        u = np.random.default_rng(0).random((side, side))
        for _ in range(3):
            steps(u, 1)
            u -= u.mean()
        np.save("u.npy", u)
        del u
        return np.load("u.npy").max()
    work(1100)
    before = memory("VmRSS")
    work(8000)
    print(*(memory("VmHWM") - before) / (2 * 8 * 8000**2 / 4))
    """
    shares = ranks(4, STENCIL + script.replace("\n    ", "\n"), SHARD_BYTES=USUAL).split()
    assert len(shares) == 4
    assert all(0.8 < float(share) < 1.2 for share in shares)


# With the most that may be sent, as a part of one array.
OPERATIONS = {
    "a.sum(), a.max(0), a.mean(1), a.argmin(), np.vdot(a, a)": 0.05,
    "a - a.mean(0) + a[:, :1] * a[3]": 0.05,
    "a.T.copy()": 0.7,
    "a.reshape(600, -1) + 1, a.ravel() * 2": 0.01,
    "a.cumsum(), a.cumsum(1), np.maximum.accumulate(a.ravel()), np.hypot.reduce(a.ravel())": 0.01,
    "a.cumsum(0)": 0.7,
    "a @ a[:600]": 1.1,
    "a @ a[0], a[:, 0] @ a": 0.05,
    "np.fft.fft(a), np.sort(a), np.argsort(a, kind='stable')": 0.01,
    "np.fft.fft2(a)": 1.4,
    "a[a > 0.5], np.nonzero(a < 0.1)": 0.1,
    "np.bincount((a * 50).astype(int).ravel(), a.ravel()), np.histogram(a, 20)": 0.01,
    "a[[0, 1199, 600]], a[[5, 1100], [7, 8]], a[:, [3, 1]], a[np.array([777])]": 0.02,
    "a[np.arange(1200).clip(2) - 2]": 0.02,
    "a.__setitem__(([5, 1100, 5], [7, 8, 7]), [1, 2, 3]) or a": 0.01,
    "a.__setitem__(a > 0.5, np.arange((a > 0.5).sum())) or a": 0.05,
    "np.add.at(a, (np.arange(1200) * 7 % 1200, 3), 1) or a": 0.02,
    "np.add.at(a.ravel(), np.arange(a.size).clip(900) - 900 * (a.ravel() > 0.5), 1) or a": 0.05,
    "a[700, 3], float(a[900, 1, ...]), a[5, :4].tolist(), len(str(a)), len(repr(a[800, :9]))": 0.01,
}


def test_operations_move_little_and_gather_nothing(ranks):
    script = f"""
    from oracle import counting
    def check(found, wanted):
        if isinstance(wanted, tuple):
            return [check(*pair) for pair in zip(found, wanted, strict=True)]
        numpy.testing.assert_allclose(found, wanted, rtol=1e-11, atol=1e-11)
    start = numpy.random.default_rng(0).random((1200, 600))
    for text, most in {OPERATIONS}.items():
        a = np.array(start) + 0
        with counting() as grown:
            found = eval(text)
        check(found, eval(text, {{"np": numpy, "a": start.copy()}}))
        if grown["gathers"] or grown["bytes_sent"] > most * start.nbytes:
            print(text, grown["gathers"], grown["bytes_sent"] / start.nbytes)
    """
    assert ranks(3, script, SHARD_BYTES=USUAL) == ""


def test_other_work_gathers_once_and_writes_back(ranks):
    script = """
    from oracle import counting
    a = np.arange(400_000.0)[::-1] + 0
    with counting() as grown:
        a.partition(1000)
        total = sum(a[i] for i in range(1000))
    print(grown["gathers"], total == a[:1000].sum() == 499_500)
    a += 1
    shared = numpy.asarray(a)
    shared[-1] = -5
    a *= 2
    print(shared[-1], a.min())
    del shared
    with counting() as grown:
        a += 1
        print(a.min())
    print(grown["gathers"])
    """
    assert ranks(3, script, SHARD_BYTES=USUAL).split() == "1 True -10.0 -10.0 -9.0 0".split()


def test_effects_and_kernels_run_once(ranks):
    script = """
    from numfuse import simt
    @simt.jit
    def double(a):
        if simt.grid(1) < a.size:
            a[simt.grid(1)] *= 2
    @numfuse.jit
    def run(a, log):
        for step in range(2):
            a += np.random.rand(1000, 1000) * 0 + 1
            double[4000, 256](a.ravel())
            print(step, a.sum())
            log.append(a[-1, -1])
    log = []
    run(np.zeros((1000, 1000)), log)
    print(*log)
    """
    printed = ranks(3, script, SHARD_BYTES=USUAL)
    assert printed.splitlines() == ["0 2000000.0", "1 6000000.0", "2.0 6.0"]


def test_random_arrays_have_numpys_streams(ranks):
    script = """
    from numfuse._cluster.random import _POSITION_OF_SIZE
    from oracle import assert_same, counting
    special = {"hypergeometric": (9, 8, 7), "triangular": (0, 1, 3), "zipf": (2,)}
    usual = {1: (0.5,), 2: (2, 9), 3: (2, 3, 4)}
    calls = [("rand", (700, 801), {}), ("randn", (560_001,), {})]
    calls += [("random", (), {"size": 1_100_001, "dtype": "f"})]
    calls += [("integers", (9,), {"size": [1_100_001], "dtype": d}) for d in ("i4", "u1")]
    for name, position in _POSITION_OF_SIZE.items():
        given = (5, 0.5) if "binomial" in name else special.get(name, usual.get(position, ()))
        calls.append((name, (*given, (3, 180_001)), {}))
    for make in ("default_rng", "RandomState"):
        own, theirs = (getattr(library.random, make)(1) for library in (np, numpy))
        for name, args, kwargs in calls:
            if hasattr(theirs, name) and not (make == "RandomState" and kwargs):
                with counting() as grown:
                    found = getattr(own, name)(*args, **kwargs)
                assert grown["bytes_sent"] > 0 or found.itemsize == 1, name
                assert_same(found, getattr(theirs, name)(*args, **kwargs))
    np.random.seed(2)
    found = np.random.normal(size=(900, 900)), np.random.rand()
    numpy.random.seed(2)
    assert_same(found, (numpy.random.normal(size=(900, 900)), numpy.random.rand()))
    """
    assert ranks(2, script, SHARD_BYTES=USUAL) == ""


@pytest.mark.parametrize("is_shared", [True, False])
def test_files_are_numpys_and_need_no_gather(ranks, is_shared):
    # Through /proc/self/cwd, one name is another file on each rank.
    script = f"""
    import io, os, pytest
    from oracle import assert_same, counting
    def leave(block, offsets, comm):
        os.makedirs(str(comm.rank), exist_ok=True)
        os.chdir(str(comm.rank))
        open("a.npy", "w").write("older")
    from numfuse.distributed import map_blocks
    map_blocks(leave, np.ones(1))
    name = "{"a" if is_shared else "/proc/self/cwd/a"}"
    start = numpy.random.default_rng(0).random((1100, 1001))
    for text in ("a", "a.T", "a[::-1, 1:]", "a.astype('F')", "a[3]"):
        a = np.array(start) + 0
        a = eval(text)
        with counting() as grown:
            np.save(name, a)
            loaded = np.load(name + ".npy")
            numfuse.sync()
        wanted = io.BytesIO()
        numpy.save(wanted, eval(text, {{"a": start}}))
        assert open("a.npy", "rb").read() == wanted.getvalue()
        assert_same(loaded, numpy.load("a.npy"))
        if text == "a":
            print(grown["bytes_sent"] < 0.01 * start.nbytes)
    np.save(name, start)
    os.truncate("a.npy", 5_000_000)
    with pytest.raises(ValueError):
        np.load(name + ".npy")
    with pytest.raises(FileNotFoundError):
        np.save("nowhere/a", np.ones(start.shape))
    print(open("../1/a.npy").read())
    """
    assert ranks(3, script, SHARD_BYTES=USUAL).split() == [str(is_shared), "older"]


BLOCKS = """
from numfuse.distributed import from_blocks, gather, map_blocks
from oracle import assert_same

def rows(shape, offsets, comm):
    return offsets[0] + np.indices(shape)[0]

@numfuse.jit
def scale(a, b, offsets, comm):
    a *= b

for count in (2, 11):
    a = from_blocks(rows, (count, 3), "i4")
    wanted = numpy.indices((count, 3), "i4")[0]
    assert_same(gather(a), wanted)
    assert type(gather(a)) is numpy.ndarray
    assert map_blocks(scale, a[::-1, 1:], np.full((count, 1), 2, "i4")) is None
    wanted[:, 1:] *= 2
    assert_same(gather(a), wanted)
    totals = map_blocks(lambda block, offsets, comm: comm.allreduce(block.sum()), a)
    assert set(totals) == {wanted.sum()}
    odd = map_blocks(lambda block, *_: block[block[:, 0] % 2 == 1] + 0.5, a)
    assert_same(odd + 1, wanted[1::2] + 1.5)
    assert_same(map_blocks(lambda x, y, *_: x - y, a[1:], a[:-1]), numpy.diff(wanted, axis=0))
print(len(totals))
"""


def test_functions_on_blocks(ranks, python):
    assert ranks(3, BLOCKS) == "3"
    start = f"import numfuse, sys\nsys.path.append({str(Path(__file__).parent)!r})"
    assert python(start + BLOCKS) == "1"


def test_ranks_share_the_cores(ranks):
    script = """
    import os, threadpoolctl
    from numfuse.distributed import map_blocks
    def threads(*_):
        return max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
    print(map_blocks(threads, np.ones(2)) == [max(len(os.sched_getaffinity(0)) // 2, 1)] * 2)
    """
    assert ranks(2, script) == "True"


def test_the_trace_shows_every_rank(ranks, tmp_path):
    ranks(3, "a = np.ones(900) + 0\nprint(a[0])\nprint(np.roll(a, 1).sum())", "--trace=t.json")
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    for kind in ("part", "exchange"):
        found = {(one["pid"], one["args"]["line"]) for one in events if one.get("cat") == kind}
        assert found >= {(rank, 5) for rank in range(3)}


@pytest.mark.parametrize("options", [(), ("--report",)])
def test_several_threads_of_the_script(ranks, options):
    script = """
    from concurrent.futures import ThreadPoolExecutor
    sys.setswitchinterval(1e-5)
    def work(library, start):
        u = library.arange(start, start + 900.0)
        for _ in range(60):
            u[1:-1] = numpy.float64(0.5) * (u[2:] + u[:-2]) - u.max() / 1024
            u = library.sort(u.reshape(30, 30)).ravel()
        return u.tolist()
    found = ThreadPoolExecutor(4).map(work, [np] * 4, range(4))
    print(list(found) == [work(numpy, start) for start in range(4)])
    """
    assert ranks(2, script, *options) == "True"


def test_random_programs_with_small_arrays_kept_on_rank_0(ranks):
    assert ranks(2, RANDOM.format(first=7000), SHARD_BYTES=300) == "mpi True"


def test_work_on_small_arrays_moves_between_rank_0_and_all(ranks):
    script = """
        def program(np):
            small, large = np.linspace(0, 1, 900), np.ones((300, 900))
            for _ in range(3):
                small = np.floor(small * 7)
                large += small
                small[::2] += large[5, ::2]
                small[0] = small.sum()
                small[1:9] -= 1
            return small.tolist(), large.sum()

        print(program(np) == program(numpy))
    """
    assert ranks(2, script, SHARD_BYTES=USUAL) == "True"


def test_an_array_that_is_filled_slice_by_slice_is_divided(ranks):
    script = """
        from oracle import counting
        a = np.empty((2000, 50, 12))
        for t in range(50):
            a[:, t] = t
            numfuse.sync()
        with counting() as grown:
            total = (a * a).sum()
        print(total == 24_000 * 40_425, grown["bytes_sent"] < 1000)
    """
    assert ranks(2, script, SHARD_BYTES=USUAL) == "True True"
