"""Settings, and what importing does."""

import re

import pytest

pytestmark = pytest.mark.cpu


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
    script = 'a = np.ones(5000) * 2 + 1; print(a[0], np.stats()["kernels_launched"])'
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


def test_importing_loads_only_numpys_core(python):
    script = (
        "import sys; print([m for m in ('numpy.random', 'numpy.fft', 'scipy') if m in sys.modules])"
    )
    assert python(script) == "[]"
