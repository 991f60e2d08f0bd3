"""Threads, forks, the end of the process and signals."""

from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import numfuse

pytestmark = pytest.mark.cpu


def test_python_threads_at_once():
    def simulate(np, seed):
        u = np.arange(200_000.0) % (seed + 2)
        for _ in range(30):
            u[1:-1] = 0.5 * (u[2:] + u[:-2])
            u = u / u.max()
        return numpy.asarray(u)

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda seed: simulate(numfuse, seed), range(16)))
    for seed, result in enumerate(results):
        numpy.testing.assert_array_equal(result, simulate(numpy, seed))


def test_fork_after_use_with_work_pending(python):
    printed = python("""
        import os
        a = np.ones(10**6)
        a.sum()
        a += 1
        if os.fork() == 0:
            print(a.sum(), flush=True)
            os._exit(0)
        os.wait()
        print(a.sum())
        a += 1
    """)
    assert printed.split() == ["2000000.0"] * 2


def test_threads_compile_and_differentiate_at_once():
    def energy(u, steps):
        for _ in range(steps):
            u[1:-1] += 0.1 * numpy.sin(u[2:] - u[:-2])
        return u @ u

    shared = numfuse.jit(energy, strict=True)

    def work(seed):
        u = numpy.linspace(0, seed, 50_000, dtype=("float32", "float64")[seed % 2])
        return shared(numfuse.array(u), 5), numfuse.grad(energy)(u, 3), numfuse.cos(u).max()

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(8)))
    numpy.testing.assert_equal(results, list(map(work, range(8))))


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_multiprocessing_after_use(python, method):
    printed = python(f"""
        import multiprocessing

        @np.jit
        def total(a):
            return (a * 2).sum()

        if __name__ == "__main__":
            a = np.ones(10**6)
            total(a)
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                print(*pool.map(total, [a + 1, a.astype("float32"), a[::2]]))
    """)
    assert printed == "4000000.0 2e+06 1000000.0"


def test_exit_with_work_pending_and_threads_at_work(python):
    printed = python("""
        import threading

        def forever():
            u = np.ones(10**6)
            while True:
                u = np.sin(u) + u.max()
                started.set()

        started = threading.Event()
        threading.Thread(target=forever, daemon=True).start()
        started.wait()
        a = np.ones(10**6) + 1
        print("done")
    """)
    assert printed == "done"


# Each long piece of work, and how to tell that it has ended.
LONG_WORK = {
    "a flush": ("pending = long_run()", "pending.sum()", "kernels_launched"),
    "a compile": ("np.grad(np.sum)(a)", "np.grad(long_function)(np.ones(99))", "kernels_launched"),
    "a loop": ("endless(a, 1)", "endless(a, 10**15)", "cache_hits"),
}
SIGNALLED = """
    import signal

    def long_run():
        u = np.linspace(0, 1, 3_000_000)
        for _ in range(25):
            u = np.arcsinh(u) ** u
        return u

    def long_function(u):
        for k in (1, 2, 3, 4, 5, 6, 7, 8):
            u = np.tanh(u) * np.roll(u, k) + np.log(1 + u * u).sum()
        return u.sum()

    @np.jit
    def endless(a, steps):
        for _ in range(steps):
            a[1:] = a[:-1]

    def handler(number, frame):
        print("early" if np.stats()["{count}"] == before else "late", (a + 1).sum())
        {ending}

    a = np.ones(1000)
    np.sync()
    {prepare}
    signal.signal(signal.SIGALRM, handler)
    before = np.stats()["{count}"]
    signal.setitimer(signal.ITIMER_REAL, 0.03)
    try:
        {work}
        print("ended")
    except KeyboardInterrupt:
        print("interrupted")
    print((a * 3).sum(), "pending" not in dir() or (pending == long_run()).all())
"""


@pytest.mark.parametrize("name", LONG_WORK)
def test_a_handler_runs_during_long_work_and_can_end_it(python, name):
    prepare, work, count = LONG_WORK[name]
    ending = "raise KeyboardInterrupt"
    printed = python(SIGNALLED.format(prepare=prepare, work=work, count=count, ending=ending))
    assert printed.splitlines() == ["early 2000.0", "interrupted", "3000.0 True"]


@pytest.mark.parametrize("name", ["a flush", "a compile"])
def test_work_goes_on_after_a_handler_that_returns(python, name):
    prepare, work, count = LONG_WORK[name]
    printed = python(SIGNALLED.format(prepare=prepare, work=work, count=count, ending=""))
    assert printed.splitlines() == ["early 2000.0", "ended", "3000.0 True"]


def test_exit_while_interrupted_work_goes_on(python):
    printed = python("""
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        u = np.linspace(0, 1, 3_000_000)
        for _ in range(25):
            u = np.arcsinh(u) ** u
        signal.setitimer(signal.ITIMER_REAL, 0.03)
        try:
            u.sum()
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert printed == "interrupted"
