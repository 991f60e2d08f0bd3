"""Unedited scripts in the usual styles: NumPy's results, and no fallback inside the step."""

import pathlib
import sys
import types

import numpy
import pytest

import numfuse
from oracle import counting

SCRIPTS = sorted((pathlib.Path(__file__).parents[1] / "examples/simulations").glob("*.py"))


def load(path, np, monkeypatch):
    script = types.ModuleType(path.stem)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "the_array_library", np)
        source = path.read_text().replace("import numpy as", "import the_array_library as")
        exec(compile(source, path, "exec"), vars(script))
    return script


def advance(step, state, count):
    for _ in range(count):
        state = step(state)
    return state


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_lazily_and_under_jit(path, monkeypatch):
    plain, lazy = load(path, numpy, monkeypatch), load(path, numfuse, monkeypatch)
    expected = plain.result(advance(plain.step, plain.start(24), 12))

    state = lazy.start(24)
    with counting() as grown:
        state = advance(lazy.step, state, 12)
    assert grown["numpy_fallbacks"] == 0
    numpy.testing.assert_allclose(lazy.result(state), expected, rtol=0, atol=1e-13)

    state = numfuse.jit(advance, strict=True)(plain.step, plain.start(24), 12)
    numpy.testing.assert_allclose(plain.result(state), expected, rtol=0, atol=1e-13)
