"""Settings, the disk cache, memory that runs out, threads and forks."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import numfuse

pytestmark = pytest.mark.cpu
SCRIPT = """
    u = np.linspace(0, 1, 3000)
    for _ in range(2000):
        u[1:-1] = 0.5 * (u[2:] + u[:-2])
    print(round(u.sum(), 6), np.stats()["kernels_compiled"], np.stats()["compile_seconds"] > 0)
"""
COLD = "1500.0 2 True"


def test_a_second_process_compiles_nothing(python):
    assert [python(SCRIPT), python(SCRIPT)] == [COLD, "1500.0 0 False"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, others: b"",
        lambda data, others: data[: len(data) // 2],
        lambda data, others: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        lambda data, others: next(other for other in others if other != data),
    ],
)
def test_a_damaged_cache_only_costs_time(python, tmp_path, damage):
    python(SCRIPT)
    entries = {path: path.read_bytes() for path in (tmp_path / "cache").glob("llvmcache-*")}
    for path, data in entries.items():
        path.write_bytes(damage(data, entries.values()))
    assert [python(SCRIPT), python(SCRIPT)] == [COLD, "1500.0 0 False"]


def test_an_unusable_cache_only_costs_time(python, tmp_path):
    (tmp_path / "file").touch()
    assert python(SCRIPT, CACHE_DIR=tmp_path / "file" / "cache") == COLD
    full = "import resource, signal; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert python(f"\n    {full}{SCRIPT}") == COLD
    assert list((tmp_path / "cache").glob("llvmcache-*")) == []


def test_a_cache_that_others_can_write_is_not_read(python, tmp_path):
    python(SCRIPT)
    (tmp_path / "cache").chmod(0o777)
    assert python(SCRIPT) == COLD


def test_the_cache_can_be_turned_off(python, tmp_path):
    assert python(SCRIPT, CACHE=0) == COLD
    assert not (tmp_path / "cache").exists()


def test_dump_has_each_stage_and_its_time(python, tmp_path):
    python("print(np.exp(np.ones(10**6) * 2)[0])", DUMP=tmp_path / "dump")
    times = (tmp_path / "dump" / "times.txt").read_text()
    files = re.findall(r"\d ms  (\S+)", times)
    assert all((tmp_path / "dump" / name).stat().st_size for name in files)
    assert all(
        stage in times for stage in ("import", "resolve-overlaps", "lower-for-cpu", "optimize")
    )
    optimized = next(name for name in files if "optimize" in name)
    assert re.search(r"<\d+ x double>", (tmp_path / "dump" / optimized).read_text())


@pytest.mark.parametrize(
    ("variables", "launches"),
    [({}, 1), ({"EAGER": 1}, 3), ({"PASSES": "resolve-overlaps,outline-kernels,reuse-memory"}, 3)],
)
def test_switches_change_the_kernels_and_not_the_result(python, variables, launches):
    script = 'a = np.ones(5) * 2 + 1; print(a[0], np.stats()["kernels_launched"])'
    assert python(script, **variables) == f"3.0 {launches}"


@pytest.mark.parametrize(
    ("name", "value"), [("NUM_THREADS", 0), ("DEVICE", "tpu"), ("OPT_LEVEL", 9), ("EAGER", "maybe")]
)
def test_a_bad_setting_is_named(python, name, value):
    assert f"ValueError: NUMFUSE_{name} must be" in python("", fails=True, **{name: value})


def test_a_bad_pipeline_is_an_error(python):
    assert "nonsense" in python("np.ones(3).sum()", fails=True, PASSES="nonsense")


@pytest.mark.parametrize("threads", [1, 3])
def test_large_kernels_use_the_threads(python, threads):
    script = """
        import os
        before = len(os.listdir("/proc/self/task"))
        print(np.ones(10**6).sum(), len(os.listdir("/proc/self/task")) - before + 1)
    """
    assert python(script, NUM_THREADS=threads) == f"1000000.0 {threads}"


def test_an_impossible_array_raises_memory_error_and_blocks_nothing():
    with pytest.raises(MemoryError):
        numfuse.zeros(10**15)
    a = numfuse.ones(10**5)
    a += 1
    huge = a[:, None, None] * a[:, None] * a
    for _ in range(2):
        with pytest.raises(MemoryError):
            numpy.asarray(huge)
    assert a.sum() == 200_000
    del huge
    numfuse.sync()


def test_huge_zeros_take_no_memory_until_written(python):
    printed = python("""
        def peak_kilobytes():  # `getrusage` would count the parent's peak too.
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

        for _ in range(2):
            a = np.zeros(2**31, "int8")
            print(a[::2**28].sum(), peak_kilobytes() < 2**19)
            a[::2**28] += 1
            np.sync()
    """)
    assert printed.split() == ["0", "True"] * 2


def test_work_stays_pending_when_memory_runs_out(python):
    printed = python("""
        import resource
        a = np.ones(10**7)
        a.sum()
        a += 1
        b = np.concatenate([a] * 8)
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 10**8, resource.RLIM_INFINITY))
        try:
            np.sync()
        except MemoryError:
            resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
            print(a[0], b[-1])
    """)
    assert printed == "2.0 2.0"


def test_python_threads_at_once():
    def simulate(np, seed):
        u = np.arange(200_000.0) % (seed + 2)
        for _ in range(30):
            u[1:-1] = 0.5 * (u[2:] + u[:-2])
            u = u / u.max()
        return numpy.asarray(u)

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda seed: simulate(numfuse, seed), range(12)))
    for seed, result in enumerate(results):
        numpy.testing.assert_array_equal(result, simulate(numpy, seed))


def test_fork_after_use_with_work_pending(python):
    printed = python("""
        import os
        a = np.ones(10**6)
        a.sum()
        a += 1
        if os.fork() == 0:
            print(a.sum(), flush=True)
            os._exit(0)
        os.wait()
        print(a.sum())
        a += 1
    """)
    assert printed.split() == ["2000000.0"] * 2


def test_importing_loads_only_numpys_core(python):
    script = (
        "import sys; print([m for m in ('numpy.random', 'numpy.fft', 'scipy') if m in sys.modules])"
    )
    assert python(script) == "[]"
