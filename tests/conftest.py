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


def pytest_runtest_setup(item):
    if item.get_closest_marker("cpu") and os.environ.get("NUMFUSE_DEVICE", "cpu") != "cpu":
        pytest.skip("it is not about devices")
