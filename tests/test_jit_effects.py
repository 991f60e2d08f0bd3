"""What a compiled function sees of the program around it, and what it does to it."""

import contextlib
import ctypes
import ctypes.util
import functools
import gc
import io
import itertools
import linecache
import os
import random
import signal
import threading
import time
import traceback
import types
import warnings
import weakref

import numpy as np
import pytest
from tqdm import tqdm, trange

import numfuse
from oracle import assert_same, counting

GAIN = 2.0
TABLE = np.arange(3.0)
CALLS = 0


def helper(x):
    return x + 1


def both_ways(function, *arguments):
    """Runs it compiled and plain, with a log as its first argument, and compares everything."""
    outcomes = []
    for variant in (numfuse.jit(function), function):
        global CALLS
        CALLS, log, printed = 0, [], io.StringIO()
        np.random.seed(1)
        random.seed(1)
        with contextlib.redirect_stdout(printed), warnings.catch_warnings():
            warnings.simplefilter("error")
            result = variant(log, *(np.copy(a) if type(a) is np.ndarray else a for a in arguments))
        outcomes.append((result, log, printed.getvalue(), CALLS, np.random.random()))
    assert_same(*outcomes)


def in_python(function, *arguments):
    """The lines that `explain` says are not compiled."""
    return [
        line.strip()
        for line in numfuse.explain(function, *arguments).splitlines()
        if "Python" in line
    ]


def test_globals_closures_attributes_and_callees_are_current(monkeypatch):
    offset, options = 1.0, types.SimpleNamespace(scale=3, mode="plain")

    @numfuse.jit(strict=True)
    def run(a):
        return helper(a * GAIN + offset) * options.scale + TABLE[1] + (options.mode == "odd")

    assert run(1.0) == 13
    with counting() as grown:
        monkeypatch.setitem(globals(), "GAIN", -1.0)
        monkeypatch.setitem(globals(), "TABLE", np.full(9, 5.0))
        offset, options.scale = 4.0, 2
        assert run(1.0) == 13
    assert (grown["kernels_compiled"], grown["compile_seconds"]) == (0, 0)
    monkeypatch.setitem(globals(), "helper", lambda x: -x)
    options.mode, options.scale = "odd", 0.5
    assert run(1.0) == 4.5


def test_equal_scalars_of_other_types_are_told_apart():
    run = numfuse.jit(lambda a, x: a + x, strict=True)
    flags = np.array([True, False])
    for value in (1, 1.0, True, np.int8(1), -0.0):
        assert_same(run(flags, value), flags + value)


def test_new_sizes_and_step_counts_compile_nothing():
    @numfuse.jit(strict=True)
    def run(a, steps, dt):
        for _ in range(steps):
            for i in range(1, a.shape[0]):
                a[i, 1:] += dt * a[i - 1, :-1]
        return a.sum()

    run(np.ones((8, 8)), 2, 0.5)
    with counting() as grown:
        totals = [
            run(np.ones(shape), steps, 0.0) for shape, steps in (((600, 900), 3), ((5, 77), 0))
        ]
    assert (totals, grown["kernels_compiled"], grown["compile_seconds"]) == ([540_000, 385], 0, 0)


def count_call(x):
    global CALLS
    CALLS += 1
    return x


def count_call_carefully(x):
    global CALLS
    try:
        CALLS += 1
        return x
    finally:
        CALLS += 0.5


def prints_and_appends(log, a, steps):
    print("start")
    for step in range(steps):
        a *= 2
        if step % 3 == 1:
            print(f"step {step:03d}: {a[0]:.1f}", a[:2], "%d" % step, sep="|")  # noqa: UP031
            log.append(a.copy())
        if a[0] < 0:
            print("never")
    return a


def draws(log, a, steps):
    rng = np.random.default_rng(7)
    for _ in range(steps):
        a += np.random.normal(size=a.shape) * random.random() + rng.random()
        log.append(np.random.randint(0, steps))
    return a


def writes_globals(log, a, steps):
    for _ in range(steps):
        log.append(count_call(CALLS))
    return CALLS


def calls_what_cannot_be_inlined(log, a, steps):
    for _ in range(steps):
        a += count_call_carefully(1.0) * CALLS
    return a


def has_statements_for_python(log, a, steps):
    total = 0.0
    for step in range(steps):
        a += 1
        try:
            total += 1 / (step - 2)
        except ZeroDivisionError:
            log.append(sorted({int(x) for x in a}, key=lambda x: -x))
    return total, np.sort(-a)[1:] * 2, a[a > 5]


def shares_a_list(log, a, steps):
    mine = [1.0]
    log.append(mine)
    for _ in range(steps):
        mine.append(mine[-1] + a[1])
        mine[0] = len(mine)
    return sum(mine)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def recurses_and_generates(log, a, steps):
    def countdown(n):
        yield from range(n, 0, -1)

    for k in countdown(steps):
        a[0] += fibonacci(k)
    return a, functools.reduce(lambda x, y: x + y, a)


@pytest.mark.parametrize("steps", [0, 5])
@pytest.mark.parametrize(
    "function",
    [
        prints_and_appends,
        draws,
        writes_globals,
        calls_what_cannot_be_inlined,
        has_statements_for_python,
        shares_a_list,
        recurses_and_generates,
    ],
)
def test_side_effects_happen_as_in_python(function, steps):
    both_ways(function, np.arange(1.0, 5), steps)


def test_the_loop_stays_compiled_around_its_callbacks(tmp_path):
    def run(u, steps, folder, rng):
        start = time.perf_counter()
        for step in tqdm(range(steps), disable=True):
            u[1:-1] += 0.1 * (u[2:] - u[:-2]) + rng.normal(size=len(u) - 2)
            if step % 4 == 0:
                np.save(f"{folder}/{step}.npy", u)
        return time.perf_counter() - start

    arguments = (np.ones(9), 9, str(tmp_path))
    notes = in_python(run, *arguments, np.random.default_rng(0))
    assert {note.split()[5].rstrip(":") for note in notes} == {
        "perf_counter",
        "tqdm",
        "next",
        "normal",
        "save",
    }
    assert list(tmp_path.iterdir()) == []
    assert 0 < numfuse.jit(run)(*arguments, np.random.default_rng(0)) < 60
    saved = [np.load(tmp_path / f"{step}.npy") for step in (0, 4, 8)]
    run(np.ones(9), 9, str(tmp_path), np.random.default_rng(0))
    assert_same(saved, [np.load(tmp_path / f"{step}.npy") for step in (0, 4, 8)])


def test_progress_bars_count_and_close():
    @numfuse.jit
    def run(a, shown):
        for i in trange(len(a), file=shown):
            a[i] = i
        with tqdm(total=7, file=shown) as bar:
            for i in range(99):
                bar.update()
                a[i] += 1

    a, shown = np.zeros(6), io.StringIO()
    with pytest.raises(IndexError):
        run(a, shown)
    assert ("6/6" in shown.getvalue(), "7/7" in shown.getvalue(), a[-1]) == (True, True, 6)


def test_a_callback_sees_and_changes_attributes():
    class Solver:
        time, dt = 0.0, 1.0

    @numfuse.jit
    def run(solver, observe):
        for _ in range(3):
            solver.time += solver.dt
            observe()

    solver, seen = Solver(), []

    def observe():
        seen.append(solver.time)
        solver.dt *= 2

    run(solver, iter(observe, False).__next__)
    assert (seen, solver.dt) == ([1, 3, 7], 8)


def test_a_change_that_cannot_be_followed_is_an_error():
    options = types.SimpleNamespace(u=np.ones(3))

    @numfuse.jit
    def run(replace):
        for _ in range(2):
            options.u += 1
            replace()

    with pytest.raises(RuntimeError, match="changed 'u'"):
        run(itertools.starmap(setattr, itertools.repeat((options, "u", None))).__next__)


def test_a_function_that_cannot_be_compiled_runs_once_with_one_warning():
    def run(log, a):
        log.append(1)
        for x in a:
            try:
                return 1 / int(x)
            except ZeroDivisionError:
                continue

    compiled, log = numfuse.jit(run), []
    with pytest.warns(
        numfuse.CompileWarning, match=f"line {run.__code__.co_firstlineno + 3}"
    ) as caught:
        results = [compiled(log, a) for a in (np.arange(3), np.arange(3), np.arange(2.0, 4))]
    assert (results, log, len(caught)) == ([1, 1, 0.5], [1, 1, 1], 1)


@pytest.mark.parametrize("function", [draws, has_statements_for_python])
def test_strict_raises_before_anything_runs(function):
    log, a = [], np.ones(3)
    with pytest.raises(numfuse.CompileError, match=r"test_jit_effects.py, line \d+"):
        numfuse.jit(function, strict=True)(log, a, 2)
    assert (log, a[0]) == ([], 1)


def test_a_bad_index_names_the_line_keeps_earlier_writes_and_leaks_nothing():
    @numfuse.jit(strict=True)
    def run(a, n):
        scratch = np.ones(10**6)
        for i in range(n):
            scratch = scratch + 1
            a[i] = scratch[i]

    line = run.__wrapped__.__code__.co_firstlineno + 5
    peaks = []
    for _ in range(5):
        a = np.zeros(3)
        with pytest.raises(IndexError, match=f"index 3 .* size 3 .*line {line}") as caught:
            run(a, 9)
        assert traceback.extract_tb(caught.tb)[-1].line == "a[i] = scratch[i]"
        assert a.tolist() == [2, 3, 4]
        peaks.append(numfuse.stats()["peak_bytes"])
    watched = weakref.ref(a)
    del a, caught
    gc.collect()
    assert (watched(), peaks[0]) == (None, peaks[-1])


def test_an_int_that_outgrows_64_bits_raises():
    @numfuse.jit(strict=True)
    def factorial(n):
        product = 1
        for k in range(2, n + 1):
            product *= k
        return product

    assert factorial(20) == 2432902008176640000
    with pytest.raises(OverflowError, match="64 bits"):
        factorial(21)


@pytest.mark.parametrize("side", [10**5, 2**30])
def test_an_impossible_array_raises_memory_error(side):
    with pytest.raises(MemoryError):
        numfuse.jit(lambda n: np.zeros((n, n, n)), strict=True)(side)


def spins(a, n):
    while n:
        a[0] += 1


def counts(a, n):
    for i in range(n):
        a[i % 2] = a[0] * 0.5 + 1


def sweeps(a, n):
    for _ in range(n):
        a[1:] = np.sin(a[:-1])


@pytest.mark.parametrize(
    ("function", "size"), [(spins, 2), (counts, 2), (sweeps, 9), (sweeps, 10**6)]
)
def test_ctrl_c_stops_a_compiled_loop(function, size, request):
    # A job that a shell starts in the background inherits an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    run, a = numfuse.jit(function, strict=True), np.ones(size)
    run(a, 0)
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        run(a, 10**15)
    assert a[0] != 1 or a[1] != 1


def test_c_functions():
    libm, libc = (ctypes.CDLL(ctypes.util.find_library(name)) for name in "mc")
    libm.ldexp.argtypes, libm.ldexp.restype = [ctypes.c_double, ctypes.c_int], ctypes.c_double
    modf = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float, ctypes.POINTER(ctypes.c_float))(
        ("modff", libm)
    )
    libc.memset.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t]
    libc.memset.restype = None
    libc.memcmp.argtypes = [np.ctypeslib.ndpointer("f4")] * 2 + [ctypes.c_size_t]

    def run(a):
        whole = np.ones_like(a)
        for i in range(len(a)):
            a[i] = modf(
                libm.ldexp(a[i], i), whole[i:].ctypes.data_as(ctypes.POINTER(ctypes.c_float))
            )
        before = whole + 0
        libc.memset(whole[1:].ctypes.data, 0, 4)
        return a, before, whole, libc.memcmp(whole, whole, 8)

    a = np.array([0.3, 1.7, 2.6], "f4")
    assert_same(numfuse.jit(run, strict=True)(a.copy()), run(a.copy()))


def test_a_function_from_a_notebook_cell():
    text = "import numpy as np\n\ndef cell(a):\n    return np.sum(a * 2)\n"
    linecache.cache["<cell 1>"] = (len(text), None, text.splitlines(True), "<cell 1>")
    names = {}
    exec("import numpy as np", names)
    exec(compile(text.replace("import numpy as np", ""), "<cell 1>", "exec"), names)
    assert numfuse.jit(names["cell"], strict=True)(np.ones(3)) == 6


def test_source_that_has_changed_or_is_missing_is_not_trusted(tmp_path):
    path, names = tmp_path / "model.py", {}
    exec(compile("def edited(x):\n    return x + 1\n", str(path), "exec"), names)
    exec("def typed(x):\n    return x + 1\n", names)
    path.write_text("def edited(x):\n    return x - 1\n")
    for name in ("edited", "typed"):
        with pytest.warns(numfuse.CompileWarning):
            assert numfuse.jit(names[name])(1) == 2


def test_errstate_raise_is_honoured():
    run = numfuse.jit(lambda a: 1 / a)
    assert np.isinf(run(np.zeros(2))).all()
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        run(np.zeros(2))


def test_fast_math_may_reorder_a_sum_and_the_default_does_not():
    def total(a):
        s = 0.0
        for x in a:
            s += x
        return s

    a = np.random.default_rng(0).random(1000)
    assert numfuse.jit(total)(a) == total(a)
    assert numfuse.jit(total, fast_math=True)(a) == pytest.approx(total(a), rel=1e-13)


def test_explain_says_what_is_fused_copied_and_called_back():
    def run(u, steps):
        for _ in range(steps):
            slope = u[2:] - u[:-2]
            u[1:-1] = np.exp(slope)
            time.sleep(0)

    first = run.__code__.co_firstlineno
    text = numfuse.explain(numfuse.jit(run), np.ones(9), 2)
    assert f"fuses exp, subtract, from lines {first + 2}, {first + 3}" in text
    assert "copied through a temporary" in text
    assert f"line {first + 4}: time.sleep(0)\n        calls back into Python for sleep" in text


def test_a_second_process_compiles_nothing(python):
    script = """
        @np.jit
        def run(n):
            return sum(i * i for i in range(n)) + np.ones(n).sum()

        print(run(10), np.stats()["kernels_compiled"] > 0)
    """
    assert [python(script), python(script)] == ["295.0 True", "295.0 False"]
