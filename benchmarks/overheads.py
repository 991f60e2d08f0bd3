"""Times what numfuse adds around the work: import, a warm call, a callback, Ctrl-C, compiling."""

import os
import signal
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy

import numfuse

IMPORT = "import numpy, time; t = time.time(); import numfuse; print(time.time() - t)"
FIRST_CALL = """
import numpy, numfuse, overheads, time
t = time.time(); numfuse.jit(overheads.smooth)(numpy.ones(40), {steps}, 1000)
cold = time.time() - t
run = numfuse.jit(overheads.smooth); run(numpy.ones(40), 1, 1)
t = time.time(); run(numpy.ones(40), {steps}, 1000)
print(cold - (time.time() - t))
"""


def smooth(u: Any, steps: int, every: int) -> None:
    for step in range(steps):
        for i in range(1, len(u) - 1):
            u[i] = 0.5 * u[i] + 0.25 * (u[i - 1] + u[i + 1])
        if step % every == 0:
            time.time()


def combine(a: Any, b: Any, c: Any) -> Any:
    return a + b * c


def fastest(call: Callable[[], object], number: int = 1) -> float:
    return min(timeit.repeat(call, number=number, repeat=9)) / number


def in_new_processes(script: str) -> float:
    environment = {**os.environ, "NUMFUSE_CACHE": "0"}
    command = [sys.executable, "-c", script]
    return statistics.median(
        float(subprocess.check_output(command, env=environment, cwd=Path(__file__).parent))
        for _ in range(7)
    )


def interrupt_delay(endless: Callable[[], object]) -> float:
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    due = time.perf_counter() + 0.1
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        endless()
    except KeyboardInterrupt:
        delay = time.perf_counter() - due
        numfuse._core.wait_until_idle()
        return delay
    raise AssertionError("the loop ended by itself")


def long_flush(_: int) -> None:
    u = numfuse.linspace(0, 1, 10**7)
    for _ in range(25):
        u = numfuse.arcsinh(u) ** u
    u.sum()


def long_compile(count: int) -> None:
    def chain(u: numpy.ndarray) -> float:
        for shift in shifts:
            u = numpy.tanh(u) * numpy.roll(u, shift) + u.sum()
        return u.sum()

    shifts = tuple(range(20 + count))
    numfuse.grad(chain)(numpy.ones(99))


def main() -> None:
    print(f"import, after NumPy's: {in_new_processes(IMPORT) * 1e3:.1f} ms")
    for steps in (10, 1_000_000):
        seconds = in_new_processes(FIRST_CALL.format(steps=steps))
        print(f"first call of {steps} steps, beyond a warm one: {seconds * 1e3:.0f} ms")

    compiled = numfuse.jit(combine)
    for np in (numpy, numfuse):
        a, b, c = (np.ones(16) for _ in range(3))
        seconds = fastest(lambda a=a, b=b, c=c: compiled(a, b, c), 20_000)
        print(f"warm call with three {np.__name__} arrays: {seconds * 1e6:.2f} µs")

    run, u = numfuse.jit(smooth), numpy.linspace(1, 2, 40) ** 2
    never, often = (fastest(lambda n=every: run(u, 200_000, n)) for every in (10**9, 100))
    print(f"a callback on every 100th step, its own time included: {often / never - 1:+.1%}")
    delay = max(interrupt_delay(lambda: run(u, 10**15, 10**15)) for _ in range(10))
    print(f"longest wait for an interrupt of a loop: {delay * 1e3:.1f} ms")
    for name, work in (("a flush", long_flush), ("a compile", long_compile)):
        delay = max(interrupt_delay(lambda n=n, work=work: work(n)) for n in range(5))
        print(f"longest wait for an interrupt of {name}: {delay * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
