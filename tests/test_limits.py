"""Memory that runs out or must stay flat, very large arrays and very long programs."""

import runpy
import warnings

import numpy
import pytest

import numfuse
from oracle import assert_like_numpy, assert_like_python, assert_same

pytestmark = pytest.mark.cpu
RESIDENT = """
    def resident():
        return int(open("/proc/self/statm").read().split()[1]) * 4096 / 2**20
"""


def test_an_impossible_array_raises_memory_error_and_blocks_nothing():
    with pytest.raises(MemoryError):
        numfuse.zeros(10**15)
    a = numfuse.ones(10**5)
    a += 1
    huge = a[:, None, None] * a[:, None] * a
    for _ in range(2):
        with pytest.raises(MemoryError):
            numpy.asarray(huge)
    assert a.sum() == 200_000
    del huge
    numfuse.sync()


def test_huge_zeros_take_no_memory_until_written(python):
    printed = python("""
        def peak_kilobytes():  # `getrusage` would count the parent's peak too.
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

        for _ in range(2):
            a = np.zeros(2**31, "int8")
            print(a[::2**28].sum(), peak_kilobytes() < 2**19)
            a[::2**28] += 1
            np.sync()
    """)
    assert printed.split() == ["0", "True"] * 2


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_large_mask_selects_as_in_numpy(order):
    def program(np):
        a = np.array(values, order=order)
        mask = a > 9
        mask[:2500] = False  # A whole slab.
        chosen, places = a[mask], [one[::999].copy() for one in np.nonzero(mask)]
        a[mask] = chosen[::-1]
        own = a.ravel("K")[: len(chosen)]
        a[mask] = own.copy() if np is numpy else own  # NumPy would read what it has written.
        mask[mask] = chosen > 50
        return a, chosen, places, mask

    values = numpy.random.default_rng(0).integers(0, 100, (5500, 4000), "int8")
    assert_like_numpy(program)


def test_masks_take_a_bounded_amount_of_memory(python):
    printed = python("""
        a = np.ones(10**8, "int8")
        mask = a > 0
        a[mask] = a[mask][::-1] + 1
        masks = [a[: 10**6] > -i for i in range(90)]
        print(a.sum(), sum(a[: 10**6][one].sum() for one in masks), np.stats()["peak_bytes"] < 6e8)
    """)
    assert printed == "200000000 180000000 True"


def test_work_stays_pending_when_memory_runs_out(python):
    printed = python("""
        import resource
        a = np.ones(10**7)
        a.sum()
        a += 1
        b = np.concatenate([a] * 8)
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 10**8, resource.RLIM_INFINITY))
        try:
            np.sync()
        except MemoryError:
            resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
            print(a[0], b[-1])
    """)
    assert printed == "2.0 2.0"


def test_memory_is_flat_over_a_million_steps(python):
    script = """
    double = np.jit(lambda u: u * 2)
    u, sizes = np.ones(40), []
    for step in range(1_000_000):
        u[1:-1] = 0.5 * (u[2:] + u[:-2])
        if step % 10 == 0:
            u = double(np.asarray(numpy.asarray(u) / 2))
        if step % 100_000 == 99_999:
            sizes.append(resident())
    print(u.sum(), max(sizes) - sizes[0] < 2)
    """
    assert python(RESIDENT + script) == "40.0 True"


@pytest.mark.slow
def test_memory_is_flat_over_twenty_thousand_kernels(python):
    script = """
    import itertools
    steps = (np.negative, np.square, np.floor, np.ceil, np.trunc, np.rint, np.abs, np.sqrt)
    ones, sizes = np.ones(1000), []
    for chosen in itertools.islice(itertools.product(steps, repeat=5), 20_000):
        a = ones
        for step in chosen:
            a = step(a)
        a[0]
        sizes.append(resident())
    print(np.stats()["kernels_compiled"] >= 20_000, max(sizes[10_000:]) - max(sizes[:10_000]) < 20)
    """
    assert python(RESIDENT + script, VERIFY=0, CACHE=0) == "True True"


def test_arrays_past_two_to_the_31_elements(python):
    printed = python("""
        size = 2**31 + 1000
        a = np.ones(size, "int8")
        a[-3] = 5
        a[1:] += 1
        print(a.sum() - 2 * size, size - a.argmax(), a[[size - 3, -1]].tolist(), a[::-1][2])
        print(size - np.flatnonzero(a == 6)[0], a.reshape(-1, 8).max(0).tolist())

        @np.jit(strict=True)
        def tail(a):
            total = 0
            for i in range(len(a) - 4, len(a)):
                total += int(a[i])
            return total, (a[1:] > a[:-1]).sum()

        print(*tail(a))
    """)
    assert printed.splitlines() == ["3 3 [6, 2] 6", "3 [2, 2, 2, 2, 2, 6, 2, 2]", "12 2"]


def long_function(folder, lines):
    path = folder / "long.py"
    path.write_text("\n    ".join(["def function(a, b, s):", *lines, "return a, b, s"]))
    return runpy.run_path(str(path))["function"]


@pytest.mark.parametrize(
    "lines",
    [
        ["s = s * 0.5 + a[3]", "if s > 1: b[4] = s"] * 1000,
        ["a = a * 0.5 + b", "b[1:-1] += 0.1 * (a[2:] - a[:-2])"] * 1000,
        ["for i in range(len(a)):", "    s += a[i] * 0.5"] * 1000,
    ],
    ids=["scalars", "arrays", "loops"],
)
def test_a_function_of_two_thousand_lines(tmp_path, lines):
    compiled = numfuse.jit(long_function(tmp_path, lines), strict=True)
    assert_like_python(compiled, (*numpy.random.default_rng(0).random((2, 99)), 1.0))


NESTED = "a = " + "(" * 25 + "a" + " * 0.5 + b)" * 25


@pytest.mark.parametrize(
    "compile", [lambda f: f, pytest.param(numfuse.jit, marks=pytest.mark.slow)]
)
def test_an_expression_of_a_hundred_thousand_operations(tmp_path, compile):
    function = long_function(tmp_path, [NESTED] * 2000)
    a, b = numpy.random.default_rng(0).random((2, 99))
    with warnings.catch_warnings(action="error"):
        assert_same(compile(function)(numfuse.array(a), numfuse.array(b), 0), function(a, b, 0))


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["s = " + " + ".join(["s"] * 900)], "nested too deeply"),
        (["s = [[[1 for _ in (0,) * 60] for _ in (0,) * 60] for _ in (0,) * 60]"] * 9, "300,000"),
    ],
)
def test_a_function_past_the_limits_is_refused(tmp_path, lines, reason):
    with pytest.raises(numfuse.CompileError, match=reason):
        numfuse.jit(long_function(tmp_path, lines), strict=True)(numpy.ones(9), numpy.ones(9), 1)
