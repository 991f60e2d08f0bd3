"""Values that each use the one before twice, so that a walk of them as a tree would not end."""

import runpy

import numpy
import pytest

import numfuse
from oracle import assert_like_python

pytestmark = pytest.mark.cpu


def written(folder, parameters, lines):
    path = folder / "chain.py"
    path.write_text("\n    ".join([f"import numpy as np\ndef function({parameters}):", *lines]))
    return runpy.run_path(str(path))["function"]


def test_the_gradient_of_repeated_squares(tmp_path):
    lines = ["x = np.zeros(())", "x += s", *["x *= x"] * 20, "return x + 0"]
    assert numfuse.grad(written(tmp_path, "s", lines))(1.0) == 2**20


def test_a_tuple_index_that_is_doubled_many_times(tmp_path):
    lines = ["h = np.int64(s)", *["h = h + h"] * 40, "return (x, 2 * x)[h]"]
    assert_like_python(numfuse.jit(written(tmp_path, "x, s", lines)), (numpy.arange(9.0), 0))


def test_an_index_whose_coefficient_overflows(tmp_path):
    body = ["h = np.int64(i)", *["h = h + h"] * 64, "a[h] += 1"]
    lines = ["for i in range(3):", *(f"    {line}" for line in body), "return a"]
    assert_like_python(numfuse.jit(written(tmp_path, "a", lines)), (numpy.zeros(9),))
