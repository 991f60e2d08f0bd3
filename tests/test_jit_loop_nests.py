"""Loops that `jit` turns into axes, runs inside one kernel, or shares among the threads."""

import os
import signal
import threading

import numpy as np
import pytest

import numfuse
from oracle import assert_close, assert_like_python, assert_same, counting


def by_elements(a, b):
    for j in range(1, a.shape[1] - 1):
        for i in range(1, a.shape[0] - 1):
            a[i, j] = 0.5 * (b[i - 1, j] + b[i, j + 1]) + i - j


def by_rows(a, b):
    for i in range(len(a) - 1, 0, -2):
        a[i] = np.roll(b[i], 1) * b[i - 1, 0] - b[i].max()


def by_windows(a, b):
    for i in range(a.shape[0] - 4):
        for j in range(a.shape[1] - 4):
            a[i, j] = b[i : i + 5, j : j + 5].min()


def by_blocks(a, b):
    for i in range(len(a) // 5):
        a[5 * i : 5 * i + 5] = b[i] - a[5 * i : 5 * i + 5]


def exchanged(a, b):
    for j in range(a.shape[1]):
        held = a[0, j]
        a[0, j] = b[1, j]
        b[1, j] = held


def along_rows(a, b):
    for j in range(2, a.shape[1]):
        scale = 1 / (4 - b[:, j - 1])
        b[:, j] = b[:, j] * scale
        a[:, j] = (a[:, j] - a[:, j - 1] + 0.1 * a[:, j - 2]) * scale


def down_columns(a, b):
    for i in range(len(a) - 2, -1, -1):
        a[i] = a[i + 1] * b[i, 3] + b[i]


def accumulated(a, b):
    for k in range(b.shape[1]):
        a[:, 0] += b[:, k] * b[0, k]


def stepped(a, b):
    for _ in range(a.shape[1]):
        a += 0.01 * b
        b -= 0.01 * a


LIFTED = [by_elements, by_rows, by_windows, by_blocks, exchanged]
LIFTED += [along_rows, down_columns, accumulated, stepped]


def triangular(a, b):
    for i in range(min(a.shape)):
        a[i, : i + 1] = np.sqrt(b[i, : i + 1]) - b[i, : i + 1].min()


def ragged(a, b):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            x, steps = b[i, j], 0
            while x < 50 and steps < 30:
                x, steps = x * 1.7 + 0.01, steps + 1
            a[i, j] = steps + x


def with_large_temporaries(a, b):
    for i in range(len(a)):
        spread = abs(b - b[i]).max(0)
        a[i, 0] = (b[i] / (spread + 1)).min()


def carried_along(a, b):
    for i in range(a.shape[0]):
        total = 0.0
        for j in range(a.shape[1]):
            total += b[i, j]
            a[i, j] = total


SHARED = [triangular, ragged, with_large_temporaries, carried_along]


def from_the_row_before(a, b):
    for i in range(1, len(a)):
        a[i, 1:] = 0.5 * (a[i - 1, :-1] + b[i, 1:])


def into_one_place(a, b):
    for i in range(len(a)):
        a[i // 2, :] = b[i] + a[0, 0]


def in_overlapping_blocks(a, b):
    for i in range(len(a) // 5 - 1):
        a[5 * i : 5 * i + 6] += b[i]


def transposing(a, b):
    for i in range(min(a.shape)):
        for j in range(min(a.shape)):
            a[i, j] = a[j, i] + b[i, j]


DEPENDENT = [from_the_row_before, into_one_place, in_overlapping_blocks, transposing]


def arrays(shape, dtype="d", order="C"):
    return [np.asarray(x, dtype, order) for x in np.random.default_rng(0).random((2, *shape))]


@pytest.mark.parametrize("function", LIFTED + SHARED + DEPENDENT)
def test_gives_numpys_bits(function):
    compiled = numfuse.jit(function, strict=True)
    for shape in ((5, 7), (37, 16), (150, 203)):
        assert_like_python(compiled, arrays(shape))
    assert_like_python(compiled, arrays((41, 70), "f", "F"))


@pytest.mark.parametrize("function", LIFTED + SHARED)
def test_arguments_that_overlap_keep_their_order(function):
    outcomes = []
    for run in (function, numfuse.jit(function, strict=True)):
        memory = arrays((81, 90))[0]
        run(memory[1:], memory[:-1])
        outcomes.append(memory)
    assert_same(*outcomes)


@pytest.mark.parametrize(
    ("functions", "decisions"), [(LIFTED, ("run as one", "one kernel")), (SHARED, ("the threads",))]
)
@pytest.mark.cpu
def test_explain_names_the_decision(functions, decisions):
    def first_line_of_loop(function):
        text = str(numfuse.explain(function, *arrays((50, 60))))
        return next(line for line in text.splitlines() if "iterations" in line or "loop r" in line)

    for function in functions:
        assert first_line_of_loop(function).endswith(decisions)


@pytest.mark.parametrize("function", LIFTED)
def test_launches_do_not_grow_with_the_iterations(function):
    compiled, given = numfuse.jit(function, strict=True), arrays((300, 400))
    with counting() as grown:
        compiled(*given)
    assert grown["kernels_launched"] <= 5


@pytest.mark.parametrize("dtype", ["f", "d", "D"])
@pytest.mark.parametrize("rows", [5, 129, 700, 40_000])
def test_lifted_sums_have_the_bits_of_single_ones(dtype, rows):
    def sums(np, a, weights):
        result = np.zeros((2, 37), a.dtype)
        for j in range(37):
            result[0, j] = np.dot(weights, a[:, j])
        for j in range(6):
            result[1, 6 * j : 6 * j + 6] = (a[:, j : j + 6] * a[:, :6]).sum(0)
        return result

    a, b = arrays((rows, 37), dtype)
    lifted = numfuse.jit(sums, strict=True)(np, a, b[:, 0].copy())
    assert_same(lifted, sums(numfuse, numfuse.array(a), numfuse.array(b[:, 0])))
    assert_close(lifted, sums(np, a.astype("D"), b[:, 0]).real.astype(dtype))


def test_a_loop_of_no_iterations_does_nothing_and_compiles_for_some():
    def function(a, b, n, m):
        for i in range(n):
            for j in range(m):
                a[i, j] = b[j, i] * 2
        for i in range(n):
            a[i, : i + 1] += b[: i + 1].sum(1) // 1 / 2

    compiled = numfuse.jit(function, strict=True)
    for n, m in ((-3, -2), (0, 5), (5, -1), (20, 30)):
        assert_like_python(compiled, [*arrays((40, 40)), n, m])


def test_short_loops_over_components_fuse():
    @numfuse.jit(strict=True)
    def function(a):
        total = np.zeros_like(a[1:, 1:])
        for i in range(2):
            for j in range(2):
                total += a[i : i - 1 or None, j : j - 1 or None]
        return total

    given = arrays((500, 500))[0]
    with counting() as grown:
        result = function(given)
    assert grown["kernels_launched"] == 2  # The function counts as one.
    assert_same(result, function.__wrapped__(given))


def looked_up(table, rows, out):
    for i in range(len(rows)):
        total = 0.0
        for j in range(rows.shape[1]):
            total += table[rows[i, j]]
        out[i] = total
    return out


@pytest.mark.parametrize(
    "function", [looked_up, lambda table, rows, out: looked_up(table, rows, np.empty_like(out))]
)
def test_the_first_error_is_raised_and_no_later_iteration_shows(function):
    rows = np.random.default_rng(0).integers(0, 50, (4000, 100))
    rows[2500, 99], rows[2501:, 0] = 77, 88
    given = [np.arange(50.0), rows, np.zeros(4000)]
    compiled = numfuse.jit(function, strict=True)
    assert_like_python(compiled, given)
    with pytest.raises(IndexError, match="index 77"):
        compiled(*given)


def endless_on_a_thread(a, n):
    for i in range(len(a)):
        x = a[i]
        while x > 0 and n > 0:
            x = x * 0.5 + 1
        for _ in range(2000):
            x = x * 0.5 - 1
        a[i] = x


def endless_in_a_kernel(a, n):
    for _ in range(n):
        a[...] = np.sin(a) + 1


@pytest.mark.parametrize("function", [endless_on_a_thread, endless_in_a_kernel])
def test_ctrl_c_stops_them(function, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    run, a = numfuse.jit(function, strict=True), np.zeros(1000)
    run(a, 0)
    a[900] = 1
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        run(a, 10**15)


def test_lifting_does_not_multiply_temporaries(python):
    script = """
        @np.jit
        def spreads(a, out):
            for i in range(len(out)):
                out[i] = np.sum((a * out[i]).sum(0) ** 2)

        spreads(numpy.ones((8, 20_000)), numpy.ones(2000))
        print(np.stats()["peak_bytes"] < 4_000_000)
    """
    assert python(script) == "True"


@pytest.mark.parametrize("axis", [0, 1])
def test_an_extent_that_turns_out_to_be_one(axis):
    def function(a, n):
        rows, columns = a[:n].sum(axis), np.cumsum(a[:, :n], axis).max(axis)
        return rows, columns, ("x", "y")[n]

    compiled, a = numfuse.jit(function, strict=True), arrays((20, 30))[0].round(0)
    for n in (1, 0):
        assert_like_python(compiled, [a, n])
