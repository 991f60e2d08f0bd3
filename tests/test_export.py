"""Exported libraries, called from C, C++, Fortran and Python."""

import ctypes
import os
import platform
import re
import runpy
import subprocess
import threading
import types

import numpy as np
import pytest

import numfuse
from numfuse import simt
from oracle import assert_close, assert_same

pytestmark = pytest.mark.cpu
RNG = np.random.default_rng(0)
WEIGHTS = np.arange(12.0).reshape(3, 4)[::-1, ::2]
SCALE = 0.25


def simulate(u, c, steps):
    """Heat, with a source. Its */ stays text."""
    for _ in range(steps):
        middle = u[1:-1, 1:-1]
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        middle += c[1:-1, 1:-1] * (around - 4 * middle) + 0.01 * np.sin(middle)
    return (u * u).sum()


def pick(a, i):
    assert a[i] >= 0, "a must not be negative"
    return np.ones(int(a[i])).cumsum()[-1]


slope = numfuse.grad(simulate, 1, memory="12MB")
EXAMPLES = (np.ones((9, 8)), np.ones((9, 8)), 3)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a b 'é\" $x")
    functions = {"simulate": simulate, "pick": (pick, np.ones(9), 1)}
    numfuse.export(functions, *EXAMPLES, path=folder / "heat")
    numfuse.export(slope, *EXAMPLES, path=folder / "adjoint", threads=True)
    return folder


def output(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def under_valgrind(folder, program):
    return output(folder, "valgrind", "-q", "--error-exitcode=1", "--leak-check=full", program)


def assert_has_jits_bits(path):
    cells = np.arange(310 * 203).reshape(310, 203)
    u, c = cells % 17 / 16, cells % 5 / 32
    gradient = slope(u, c, 30)
    energy = numfuse.jit(simulate)(u, c, 30)
    assert path.read_bytes() == b"".join(x.tobytes() for x in (energy, u, gradient))


C_CALLER = r"""
#include <stdio.h>
#include <stdlib.h>
#include "adjoint.h"
#include "heat.h"
#define SHOW(call, wanted) if ((call) == HEAT_ERROR_##wanted) puts(heat_error()); else return 2;

int main(void) {
  const int64_t n = 310, m = 203;
  double energy, few[] = {-1, 1e17};
  double* u = (double*)malloc(8 * n * m);
  double* c = (double*)malloc(8 * n * m);
  double* g = (double*)malloc(8 * n * m);
  for (int i = 0; i < n * m; ++i) u[i] = i % 17 / 16.0, c[i] = i % 5 / 32.0;
  SHOW(simulate(u, n, m, c, n, m - 1, 30, &energy), VALUE)
  SHOW(simulate(NULL, n, m, c, n, m, 30, &energy), ARGUMENT)
  SHOW(simulate(u, n, m, c, n, m, 30, NULL), ARGUMENT)
  SHOW(simulate(u, -1, m, c, n, m, 30, &energy), ARGUMENT)
  SHOW(simulate(u, n, m, u + 1, n - 1, m, 30, &energy), ARGUMENT)
  SHOW(pick(few, 2, 2, &energy), INDEX)
  SHOW(pick(few, 2, -2, &energy), VALUE)
  SHOW(pick(few, 2, 1, &energy), MEMORY)
  if (simulate_grad(u, n, m, c, n, m, 30, g, m, n) != ADJOINT_ERROR_RESULT_SIZE) return 3;
  if (adjoint_result_extents()[0] != n) return 4;
  if (simulate_grad(u, n, m, c, n, m, 30, g, n, m) || simulate(u, n, m, c, n, m, 30, &energy))
    return 5;
  FILE* file = fopen("from_c", "wb");
  fwrite(&energy, 8, 1, file), fwrite(u, 8, n * m, file), fwrite(g, 8, n * m, file);
  free(u), free(c), free(g);
  return fclose(file);
}
"""


@pytest.mark.parametrize(
    "command",
    ["cc -std=c99 caller.c libheat.a libadjoint.a -lm", "c++ caller.c -L. -lheat -ladjoint"],
)
def test_a_c_caller_of_two_libraries(built, command):
    (built / "caller.c").write_text(C_CALLER)
    output(built, *command.split(), "-Wall", "-Wextra", "-Werror", "-Wl,-rpath,.", "-o", "caller")
    printed = under_valgrind(built, "./caller").splitlines()
    assert_has_jits_bits(built / "from_c")
    wanted = ["needs c_n1 == u_n1", "u is a null", "result is a null", "negative", "c overlaps u"]
    wanted += ["index 2 is out of bounds", "must not be negative (test_export.py, line", "Memory"]
    for line, part in zip(printed, wanted, strict=True):
        assert part in line


def test_a_fortran_caller(built):
    (built / "caller.f90").write_text("""
    program caller
      use heat_library
      use adjoint_library
      implicit none
      integer(c_int64_t), parameter :: n = 310, m = 203, steps = 30
      real(c_double), save :: u(m, n), c(m, n), g(m, n), energy
      integer :: i, j
      do concurrent (i = 1:int(n), j = 1:int(m))
        u(j, i) = mod((i - 1) * m + j - 1, 17_c_int64_t) / 16d0
        c(j, i) = mod((i - 1) * m + j - 1, 5_c_int64_t) / 32d0
      end do
      if (simulate(u, -n, m, c, n, m, steps, energy) == heat_error_argument) print *, heat_message()
      if (simulate_grad(u, n, m, c, n, m, steps, g, n, m) /= 0) stop 1
      if (simulate(u, n, m, c, n, m, steps, energy) /= 0) stop 2
      open (10, file="from_fortran", access="stream")
      write (10) energy, u, g
      close (10)
    end program
    """)
    files = "heat.f90 adjoint.f90 caller.f90 libheat.a libadjoint.a".split()
    output(built, "gfortran", "-std=f2008", "-Wall", "-Werror", *files, "-o", "fortran")
    assert under_valgrind(built, "./fortran").strip() == "ValueError: u has a negative extent"
    assert_has_jits_bits(built / "from_fortran")


def test_a_library_is_small_and_needs_only_the_c_libraries(built):
    assert (built / "libheat.so").stat().st_size < 200_000
    for name in ("heat", "adjoint"):
        lines = output(built, "readelf", "-d", f"lib{name}.so").splitlines()
        needed = {line.split("[")[1].split(".")[0] for line in lines if "NEEDED" in line}
        assert {one for one in needed if not one.startswith("ld-")} <= {
            "libc",
            "libm",
            "libpthread",
        }
    symbols = output(built, "nm", "-g", "--defined-only", "-j", "libheat.a").split()
    assert {one for one in symbols if not one.startswith("heat_")} == {"simulate", "pick"}
    assert "pthread_create" not in output(built, "nm", "-D", "libheat.so")


@pytest.mark.parametrize("shape", [(700, 900), (5, 6), (4, 40)])
@pytest.mark.parametrize("steps", [4, 0, -1])
def test_any_sizes(built, shape, steps):
    u, c = RNG.random((2, *shape)) / 8
    assert_close(numfuse.load(built / "adjoint")(u, c, steps), slope(u, c, steps))
    own = np.asfortranarray(u.copy())
    found = numfuse.load(built / "libheat.so").simulate(own, c, steps)
    assert_close(found, numfuse.jit(simulate)(u, c, steps))
    assert own.tobytes() == u.tobytes()


def test_calls_from_several_threads(built):
    library, found = numfuse.load(built / "adjoint"), {}
    inputs = [tuple(RNG.random((2, 300 + i, 300)) / 8) for i in range(4)]

    def call(i):
        found[i] = [library(*inputs[i], 25) for _ in range(3)]

    threads = [threading.Thread(target=call, args=(i,)) for i in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    for i, pair in enumerate(inputs):
        assert_same(found[i], [slope(*pair, 25)] * 3)


def exported(tmp_path, function, *examples, **options):
    numfuse.export({"entry": function}, *examples, path=tmp_path / "one", **options)
    return numfuse.load(tmp_path / "one")


@simt.jit
def reverse_blocks(a):
    tile = simt.shared.array(32, np.float64)
    tile[simt.threadIdx.x] = a[simt.grid(1)]
    simt.syncthreads()
    a[simt.grid(1)] = tile[31 - simt.threadIdx.x]


def with_a_kernel(a):
    b = a.ravel().copy()
    reverse_blocks[b.size // 32, 32](b)
    return b


def with_loops(a):
    total, ends = 0, np.zeros(len(a), np.int32)
    for i in range(len(a)):
        while ends[i] < a.shape[1] and a[i, ends[i]] < 0.9:
            ends[i] += 1
    for x in a[0]:
        total += x
    return {"total": total, "rest": [ends, None, 2]}


def with_constants(a):
    return a[:3, :2] * WEIGHTS * SCALE, a[::2].T


def with_masks(a):
    a *= 2
    return a[a > 1], np.sort(a, 0), np.argsort(a), np.bincount((a[0] * 9).astype(int))


def with_matrices(a):
    b = a @ a.T + np.eye(len(a))
    whole = (a * 9).astype(np.int32)
    products = b.astype("f") @ b[0].astype("f"), (a * 1j).T @ a, whole @ whole[::-1].T
    products += (a * 1j).T @ a[::-1, 0].copy(), a.astype("f") @ a.astype("f").T[:, 1]
    solved = np.linalg.solve(b, a), np.linalg.solve(b + 1j, a[:, 0]), np.linalg.inv(b)
    return *products, *solved, np.linalg.cholesky(b), np.linalg.det(b[::-1] / len(a))


def with_transforms(a):
    z = a + 1j * a[::-1]
    real = (
        np.fft.rfft(a, 120),
        np.fft.irfft(z),
        np.fft.irfft(z, 9),
        np.fft.rfft(a, 77),
        np.fft.rfft2(a.astype("f")),
    )
    return *real, np.fft.fft2(z), np.fft.ifft(z, 64), np.sqrt(z), z**3, z**z, np.arctan(z)


@pytest.mark.parametrize("function", [with_a_kernel, with_loops, with_constants, with_masks])
def test_what_jit_compiles_has_its_bits(tmp_path, function):
    library = exported(tmp_path, function, RNG.random((8, 8)), threads=True, cpu="native")
    for shape in ((300, 401), (7, 5)):
        own = RNG.random(shape)
        theirs = own.copy()
        np.testing.assert_equal(library(own), numfuse.jit(function, strict=True)(theirs))
        assert_same(own, theirs)


@pytest.mark.parametrize("function", [with_matrices, with_transforms])
def test_routines_agree_to_rounding(tmp_path, function):
    library = exported(tmp_path, function, RNG.random((8, 9)))
    for shape in ((32, 77), (45, 16)):
        a = RNG.random(shape)
        for found, wanted in zip(library(a), function(a), strict=True):
            assert found.dtype == wanted.dtype
            digits = 1e3 * np.finfo(found.dtype).eps if found.dtype.kind != "i" else 0
            np.testing.assert_allclose(found, wanted, 0, digits * abs(wanted).max())


def test_a_singular_matrix_is_an_error(tmp_path):
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        exported(tmp_path, lambda a: np.linalg.inv(a), np.eye(9))(np.ones((7, 7)))


def test_containers_and_every_kind_of_number(tmp_path):
    def combine(state, options, int, I, *rest):  # noqa: E741
        state.u[options["at"]] += options["by"][1]
        return (state.u * I if int else state.u * rest[0]), rest[1] + 1, rest[2] * 2

    def arguments(size, flag):
        state = types.SimpleNamespace(u=np.arange(size, dtype="f"), label="a")
        numbers = flag, 1 + 2j, np.complex64(3j), np.uint8(size), np.float16(1.5)
        return state, {"at": size // 2 - 4, "by": (0.5, 1.5)}, *numbers

    library = exported(tmp_path, combine, *arguments(9, True))
    for given in ((20, True), (5, False)):
        assert_same(library(*arguments(*given)), combine(*arguments(*given)))
    output(tmp_path, "gfortran", "-std=f2008", "-c", "one.f90")
    output(tmp_path, "c++", "-fsyntax-only", "-include", "complex.h", "one.h")
    with pytest.raises(TypeError, match="rest_1 must be a number"):
        library(*arguments(9, True)[:5], 1.5, 1)
    state, *others = arguments(9, True)
    state.label = "b"
    with pytest.raises(TypeError, match="were exported as"):
        library(state, *others)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the features are x86's")
def test_a_processor_without_the_features_gets_an_error(tmp_path):
    with pytest.raises(RuntimeError, match="needs a processor with"):
        exported(tmp_path, lambda a: a + 1, np.ones(9), cpu="bdver2")(np.ones(9))


def prints(a):
    print(a.sum())


def writes_a_global(a):
    WEIGHTS[0] += a[0]


def calls_c(a):
    return COSINE(a[0])


COSINE = ctypes.CDLL("libm.so.6").cos
COSINE.argtypes, COSINE.restype = [ctypes.c_double], ctypes.c_double


@pytest.mark.parametrize(
    ("function", "options", "error", "message"),
    [
        (prints, {}, numfuse.CompileError, r"line \d+.*needs Python"),
        (writes_a_global, {}, numfuse.CompileError, "writes to the array 'WEIGHTS'"),
        (calls_c, {}, numfuse.CompileError, "C function"),
        ({"f": lambda a: np.unique(a)}, {}, numfuse.CompileError, "cannot be exported"),
        ({"f": lambda a: np.spacing(a)}, {}, numfuse.CompileError, "only NumPy"),
        (lambda a: a, {}, ValueError, "not a name"),
        ({"exp": lambda a: a}, {}, ValueError, "not a name"),
        ({"f": lambda a: a}, {"cpu": "abacus"}, ValueError, "no processor"),
        ({"f": lambda a: a}, {"CC": "no-such-cc"}, FileNotFoundError, "C compiler"),
        ({"f": lambda a: a}, {"AR": "false"}, RuntimeError, "failed"),
    ],
)
def test_a_failed_export_changes_nothing(tmp_path, monkeypatch, function, options, error, message):
    (tmp_path / "libone.so").write_text("earlier")
    for name in filter(str.isupper, options):
        monkeypatch.setenv(name, options[name])
    with pytest.raises(error, match=message):
        numfuse.export(function, np.ones(9), path=tmp_path / "one", cpu=options.get("cpu"))
    assert os.listdir(tmp_path) == ["libone.so"]
    assert (tmp_path / "libone.so").read_text() == "earlier"


def test_load_sees_the_latest_export_and_still_reads_numpys_files(tmp_path):
    assert exported(tmp_path, lambda x: x + 1, 1.0)(2.0) == 3
    assert exported(tmp_path, lambda x: x - 1, 1.0)(2.0) == 1
    with open(tmp_path / "one", "wb") as file:
        np.save(file, [1, 2])
    assert numfuse.load(tmp_path / "one").tolist() == [1, 2]


def test_odd_names_and_paths_stay_text(tmp_path):
    folder = tmp_path / "a b \\ 'é\" */ $(x) %s {0}"
    folder.mkdir(parents=True)
    (folder / "модель.py").write_text(
        'def шаг(поле, int):\n    """Ends */ early ??/\n    "é" \\\\"""\n    return поле[int] * 2\n'
    )
    function = runpy.run_path(str(folder / "модель.py"))["шаг"]
    with pytest.raises(ValueError, match="шаг"):
        numfuse.export(function, np.ones(9), 1, path=folder / "model")
    numfuse.export({"step": function}, np.ones(9), 1, path=folder / "model")
    output(folder, "cc", "-Wall", "-Werror", "-fsyntax-only", "-xc", "model.h")
    output(folder, "gfortran", "-std=f2008", "-Wall", "-Werror", "-c", "model.f90")
    library = numfuse.load(folder / "libmodel.so")
    assert library.step(np.arange(9.0), 3) == 6
    with pytest.raises(IndexError, match=re.escape("модель.py, line 4")):
        library.step(np.arange(9.0), 9)
