"""numfuse arrays, with work pending on them, in the hands of other libraries."""

import io
import pickle
import subprocess
import sys

import h5py
import matplotlib.figure
import numpy
import pandas
import pytest
import scipy.integrate
import scipy.interpolate
import scipy.optimize
import scipy.signal
import scipy.sparse.linalg
import scipy.stats
import xarray

import numfuse
from oracle import assert_close, assert_like_numpy


def grid(np):
    return np.sqrt(np.arange(1.0, 49).reshape(6, 8)) * 2


def check(program):
    assert_like_numpy(lambda np: numpy.array(program(np, grid(np))), assert_close)


@pytest.mark.parametrize(
    "program",
    [
        lambda np, a: scipy.integrate.solve_ivp(lambda t, y: -np.sqrt(y), (0, 1), a[0]).y,
        lambda np, a: scipy.interpolate.CubicSpline(a[0], a[1])(a[0] + 0.1),
        lambda np, a: scipy.optimize.curve_fit(lambda x, k: k * np.sqrt(x), a[0], a[1])[0],
        lambda np, a: scipy.signal.convolve2d(a, a[:2, :2]),
        lambda np, a: scipy.stats.zscore(a) + 9,
        lambda np, a: scipy.sparse.csr_array(a) @ a[0],
        lambda np, a: pandas.DataFrame(a).rolling(2).mean().dropna(),
        lambda np, a: pandas.DataFrame({"k": a[0] > 4, "v": a[1]}).groupby("k").sum(),
        lambda np, a: (a[1] * pandas.Series(a[0])).where(a[0] > 3, 1).iloc[a[0].argsort()[::-1]],
        lambda np, a: xarray.DataArray(a, {"x": a[:, 0], "y": a[0]}).sel(x=6, method="nearest"),
        lambda np, a: np.sqrt(xarray.DataArray(a, dims=("x", "y")) * a).rolling(y=2).mean()[:, 1:],
        lambda np, a: xarray.Dataset({"u": (("x", "y"), a)}).mean("x").to_dataframe(),
    ],
)
def test_scipy_pandas_and_xarray(program):
    check(program)


def test_matplotlib_draws_the_same_picture():
    def draw(np, a):
        figure = matplotlib.figure.Figure((3, 3), 40)
        first, second, third, fourth = figure.subplots(2, 2).flat
        first.plot(a[0], a.T)
        second.imshow(a)
        third.contourf(a[0], a[:, 0], a)
        fourth.quiver(a, -a)
        fourth.hist(a.ravel())
        with io.BytesIO() as file:
            figure.savefig(file, format="raw")
            return bytearray(file.getvalue())

    check(draw)


def test_h5py_writes_and_reads(tmp_path):
    def round_trip(np, a):
        with h5py.File(tmp_path / f"{np.__name__}.h5", "w") as file:
            file["a"] = a.T
            file["a"][1] = a[:, 0] * 3
            file.attrs["row"] = a[0]
            target = np.zeros((8, 6))
            file["a"].read_direct(numpy.asarray(target))
            return target + np.asarray(file["a"]) + file.attrs["row"][:, None]

    check(round_trip)


def test_an_extension_that_needs_a_true_array_fails_loudly():
    factors = scipy.sparse.linalg.splu(scipy.sparse.csc_array(numpy.eye(8) * 2))
    row = grid(numfuse)[0]
    with pytest.raises(TypeError):
        factors.solve(row)
    assert_close(factors.solve(numpy.asarray(row)), row / 2)


def test_pickles_load_with_numpy_alone():
    script = "import pickle, sys; sys.modules['numfuse'] = None\n"
    script += "print(pickle.load(sys.stdin.buffer).sum())"
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(grid(numfuse)), capture_output=True
    )
    assert float(done.stdout) == grid(numpy).sum()


@pytest.mark.parametrize("first", ["numfuse", "numba", "jax"])
def test_one_process_with_numba_and_jax(first, tmp_path):
    """Each brings its own LLVM."""
    pytest.importorskip("numba")
    script = f"""
import {first}, numpy, numfuse, numba, jax
a = numfuse.arange(8.0) * 2
total = numba.njit(lambda x: x.sum())
try:
    direct = total(a)
except (TypeError, numba.TypingError):
    direct = 56
doubled = jax.jit(lambda x: x * 2)(numpy.asarray(a))
print(direct == 56, total(numpy.asarray(a + 1)), (numfuse.from_dlpack(doubled) + a).sum())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "True 64.0 168.0\n", done.stderr


def test_type_checkers_see_numpys_signatures(tmp_path):
    (tmp_path / "user.py").write_text(
        "import numfuse as np\nreveal_type(np.zeros(3))\n"
        "reveal_type(np.jit(len))\nnp.zeros(3, no=1)\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "user.py"], cwd=tmp_path, capture_output=True, text=True
    )
    lines = done.stdout.splitlines()
    assert "numpy.ndarray[" in lines[0] and "Sized" in lines[1] and "error" in lines[2], lines
