"""Runs the Python in the README and the docs."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.cpu
ROOT = Path(__file__).parent.parent
SNIPPETS = {
    f"{page.name}-{number}": snippet
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    for number, snippet in enumerate(
        re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    )
}


@pytest.mark.parametrize("name", SNIPPETS)
def test_snippet_runs_and_prints(python, name):
    assert python(SNIPPETS[name])
