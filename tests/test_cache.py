"""The disk cache."""

import os
import time

import pytest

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


def test_an_entry_that_others_can_write_is_not_read(python, tmp_path):
    python(SCRIPT)
    for entry in (tmp_path / "cache").glob("llvmcache-*"):
        assert entry.stat().st_mode & 0o077 == (tmp_path / "cache").stat().st_mode & 0o077 == 0
        entry.chmod(0o666)
    assert python(SCRIPT) == COLD


def test_sixteen_processes_fill_it_at_once(python):
    printed = python(f"""
    import subprocess, sys, textwrap
    command = [sys.executable, "-c", "import numfuse as np" + textwrap.dedent({SCRIPT!r})]
    for process in [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(16)]:
        print(float(process.communicate()[0].split()[0]), process.returncode)
    """)
    assert printed.splitlines() == ["1500.0 0"] * 16
    assert python(SCRIPT) == "1500.0 0 False"


def test_a_process_that_is_killed_while_it_writes(python, tmp_path):
    """The signal for a file that is too large ends it in the middle of the first entry."""
    fatal = """
    import resource, signal
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"""
    with pytest.raises(AssertionError):
        python(fatal + SCRIPT)
    assert [path.stat().st_size for path in (tmp_path / "cache").glob("llvmcache-*")] == [100]
    assert [python(SCRIPT), python(SCRIPT)] == [COLD, "1500.0 0 False"]


def test_a_cache_that_cannot_be_written_is_still_read(python):
    python(SCRIPT)
    frozen = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    printed = python(f"\n    {frozen}{SCRIPT}    print(np.exp(u).max().round(3))")
    assert printed.split() == ["1500.0", "0", "False", "2.718"]


def test_entries_of_another_compiler_are_not_read(python):
    """The passes are part of each key, as the processor and the version are."""
    python(SCRIPT, PASSES="resolve-overlaps,outline-kernels,reuse-memory")
    assert python(SCRIPT) == COLD


def test_the_oldest_entries_go_when_it_is_too_large(python, tmp_path):
    (tmp_path / "cache").mkdir(0o700)
    for age in range(1, 5):
        entry = tmp_path / "cache" / f"llvmcache-old{age}"
        entry.touch()
        os.truncate(entry, 200 << 20)
        os.utime(entry, (time.time() - 1000 * age,) * 2)
    assert python(SCRIPT) == COLD
    assert {path.name[-1] for path in (tmp_path / "cache").glob("*old*")} == {"1", "2"}
