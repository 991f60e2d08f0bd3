import os
import subprocess
import sys
import tempfile
import textwrap

import pytest

# Before numfuse is imported: tests neither read nor fill the user's cache.
_cache = tempfile.TemporaryDirectory()
os.environ["NUMFUSE_CACHE_DIR"] = _cache.name
os.environ["NUMFUSE_VERIFY"] = "1"

pytest.register_assert_rewrite("oracle")


@pytest.fixture
def python(tmp_path):
    """Runs a script in a new process, with NUMFUSE_* variables, and returns what it printed."""

    def run(script, fails=False, **variables):
        path = tmp_path / "script.py"
        path.write_text("import numpy\nimport numfuse as np\n" + textwrap.dedent(script))
        variables = {"CACHE_DIR": tmp_path / "cache", **variables}
        environment = {**os.environ, **{f"NUMFUSE_{k}": str(v) for k, v in variables.items()}}
        done = subprocess.run(
            [sys.executable, path], env=environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == (1 if fails else 0), done.stderr
        return (done.stderr if fails else done.stdout).strip()

    return run


@pytest.fixture
def compiled():
    from oracle import compiling_everything

    with compiling_everything():
        yield


def pytest_runtest_setup(item):
    if item.get_closest_marker("cpu") and os.environ.get("NUMFUSE_DEVICE", "cpu") != "cpu":
        pytest.skip("it is not about devices")


@pytest.fixture
def ranks(tmp_path):
    """Runs a script under `--distributed`, with even the smallest arrays divided by default.

    `numpy` is the real one there, and `np` is what the script's own `import numpy` gives.
    """

    def run(count, script, *options, status=0, launcher=None, **variables):
        path = tmp_path / "script.py"
        start = "import sys, numfuse, numpy as np\nnumpy = sys.modules['numpy']\n"
        path.write_text(start + textwrap.dedent(script))
        variables = {f"NUMFUSE_{k}": str(v) for k, v in {"SHARD_BYTES": 0, **variables}.items()}
        environment = {**os.environ, **variables, "PYTHONPATH": os.path.dirname(__file__)}
        launcher = ["mpiexec", "-n", str(count)] if launcher is None else launcher
        command = [*launcher, sys.executable, "-m", "numfuse", "--distributed", *options, path]
        done = subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=200
        )
        assert done.returncode == status or (status is None and done.returncode), done.stderr
        return (done.stdout if status == 0 else done.stderr).strip()

    return run
