"""Runs the snippets of the README and the docs, and follows their links."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.cpu
ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
# A later command on the page builds these.
SOURCES = {"c": "main.c", "fortran": "main.f90"}
# These install, start the tests themselves, or need a cluster.
NOT_RUN = ("make ", "pip ", ".venv/bin/python tests/", "#", "module ", "srun ")

for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def printed_by(command, folder):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    done = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@for_each_page
def test_snippets_run_and_print(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for language, snippet in BLOCK.findall(page.read_text()):
        if language == "python":
            (tmp_path / "script.py").write_text(snippet)
            assert printed_by([sys.executable, "script.py"], tmp_path)
        elif language == "sh":
            for line in snippet.splitlines():
                assert line.startswith(NOT_RUN) or printed_by(["sh", "-c", line], tmp_path)
        elif language:  # A block without one is a diagram.
            (tmp_path / SOURCES[language]).write_text(snippet)


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@for_each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", prose):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_in(target), link
