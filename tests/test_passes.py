"""Runs the FileCheck tests in passes/. `make test` puts numfuse-opt and FileCheck on the PATH."""

import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.cpu
FILES = sorted((Path(__file__).parent / "passes").glob("*.mlir"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_pass(path):
    command = re.match(r"// RUN: (.*)", path.read_text())[1].replace("%s", path.name)
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command], cwd=path.parent, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
