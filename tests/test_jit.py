"""Functions under `jit` give what they give without it, and leave their arguments the same."""

import collections
import copy
import dataclasses
import functools
import math
import typing

import numpy as np
import pytest

import numfuse
from oracle import assert_close, assert_like_python, assert_same

RNG = np.random.default_rng(0)
VECTOR = RNG.normal(size=23)
OTHER = RNG.normal(size=23)
MATRIX = RNG.normal(size=(9, 9)) + 5 * np.eye(9)
COUNTS = RNG.integers(0, 5, 23)
CASES = []


def case(*calls, compare=assert_same):
    """Each call is a tuple of arguments. All of them must compile with `strict=True`."""

    def register(function):
        CASES.append(pytest.param(function, calls, compare, id=function.__name__))
        return function

    return register


# Control flow


@case((VECTOR, 0), (VECTOR, 7), (VECTOR[:1], 3), (VECTOR[:0], 3), (MATRIX.T, 2), (VECTOR[::-2], 2))
def stencil(u, steps):
    for _ in range(steps):
        u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])
    return u


@case((0, 10, 3), (10, 0, -3), (5, 5, 1), (9, 2, 2), (-4, 4, 1), (0, 1, 0))
def ranges(start, stop, step):
    total, last = 0, None
    for i in range(start, stop, step):
        total, last = 3 * total + i, i
    for i in reversed(range(start, stop, 2)):
        total -= i
    return total, last


@case((VECTOR, COUNTS), (VECTOR[:4], COUNTS), (MATRIX, COUNTS))
def zipped(a, b):
    total = 0
    for i, (x, k) in enumerate(zip(a, b, strict=False), 1):
        total = total + i * x * k
    return total


@case((VECTOR, 1.2), (VECTOR, 99.0), (VECTOR[:0], 0.0))
def jumps(a, limit):
    skipped = 0
    for i in range(len(a)):
        if a[i] < 0:
            skipped += 1
            continue
        if a[i] > limit:
            break
        a[i] *= 2
    else:
        return -1, skipped
    return i, skipped


@case((MATRIX, 1.0), (MATRIX, 50.0))
def early_return(m, limit):
    for i in range(len(m)):
        j = 0
        while j < i:
            if m[i, j] > limit:
                return i, j
            j += 1
        m[i, 0] = 0


@case((27,), (1,), (2**40 + 1,))
def collatz(n):
    steps = 0
    while True:
        if n == 1:
            return steps
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1


@case((3,), (0,), (12,))
def while_else(n):
    k = 0
    while k < n:
        if k == 10:
            break
        k += 1
    else:
        k = -k
    return k


@case((0, 2.5), (3, 0.0), (1, 0.5), (True, np.float32(2)))
def logic(a, b):
    return a and b, a or b, not a, 0 < a <= b < 3, a if a > b else b, a == b != 1, a in (1, 2)


@case((3,), (0,))
def perhaps_unbound(n):
    for i in range(n):
        last = i * 0.5
    return last


@case((VECTOR,), (VECTOR[:0],), (VECTOR.astype("f4"),), (COUNTS,), (-abs(VECTOR),))
def types_that_change(a):
    total, best, previous, rises = 0, 0, None, 0
    for x in a:
        total += x
        best = max(best, x)
        if previous is not None and x > previous:
            rises += 1
        previous = x
    return total, best, previous, rises


@case((VECTOR, 1.5), (VECTOR, 9.0))
def checks(a, limit):
    assert len(a) > 2, "too short"
    for i, x in enumerate(a):
        a[i] = 0
        if x > limit:
            raise ArithmeticError(f"{x:.2f} at {i}")
    return a


# Scalars

INTEGERS = [(7, 2), (-7, 2), (7, -2), (0, 5), (5, 0), (-(2**30), 3)]
FLOATS = [(7.5, 2.0), (-7.5, 2), (3, -0.25), (1.0, 0.0), (True, True)]
NUMPYS = [(np.int8(100), 3), (np.uint8(3), -1), (np.float32(2.5), 0.1), (np.int64(7), np.uint8(2))]


@case(*INTEGERS, *FLOATS, *NUMPYS)
def arithmetic(a, b):
    return a + b, a - b, a * b, -a, abs(a), a**2, a < b, a == b, min(a, b), a / b, a // b, a % b


@case(*INTEGERS, (np.uint64(2**63), 3), (np.int32(-5), np.int32(40)))
def bits(a, b):
    return a & b, a | b, a ^ b, ~a, a >> b, a << b, a > 0xFFFFFFFF, a & 0xFF, divmod(a, 8)


@case(
    (2, 10),
    (2, -2),
    (0, -1),
    (2.5, 3),
    (-8.0, 3.0),
    (0.0, -1.0),
    (0.0, -math.inf),
    (np.int64(2), -1),
    compare=assert_close,
)
def powers(a, b):
    return a**b, pow(a, 3)


@case((0.0, -1.0), (0.0, -math.inf), (10.0, 400), (2, -2))
def powers_in_math(a, b):
    return math.pow(a, b)


@case((1j, 2), (np.complex128(1j), 2))
def complex_order(a, b):
    return a != b, a < b


@case((2.5,), (-3.5,), (7,), (np.float32(1.5),), (math.nan,), (math.inf,))
def conversions(x):
    return float(x), bool(x), np.float32(x), int(x), round(x), math.floor(x), np.int16(x)


@case((0.5,), (2,), (-1.0,), (0.0,), (800.0,), compare=assert_close)
def mathematics(x):
    return math.sqrt(x), math.log(x), math.exp(x), math.atan2(x, math.pi), np.sin(x), math.log(x, 3)


@case((-0.4, 0.6), (1.0, 1.0), compare=assert_close)
def mandelbrot(x, y):
    z, c = 0, complex(x, y)
    for n in range(12):  # noqa: B007
        z = z * z + c
        if abs(z) > 2:
            break
    return n, z.real, z.imag, z.conjugate()


@case(
    (COUNTS.astype("i1"), 5),
    (COUNTS.astype("i1"), 300),
    (COUNTS, 2.7),
    (COUNTS, math.nan),
    (VECTOR, True),
    (COUNTS.astype("u1"), np.int64(-1)),
)
def stores(a, value):
    a[0] = value
    a[1:3] = value
    return a + value


# Arrays


Position = collections.namedtuple("Position", "row column")


@case((MATRIX, Position(1, 2)), (MATRIX, Position(slice(2), COUNTS)))
def a_named_tuple_as_an_index(m, position):
    m[position] = 7
    m[Position(3, 4)] += 1
    return m[position]


@case((MATRIX, VECTOR[:9]), compare=assert_close)
def triangular_solve(m, b):
    x = np.zeros_like(b)
    for i in range(len(b)):
        x[i] = (b[i] - m[i, :i] @ x[:i]) / m[i, i]
    return x


@case((MATRIX,), (MATRIX[:3, :3],))
def elimination(m):
    for k in range(len(m)):
        for i in range(k + 1, len(m)):
            m[i, k:] -= m[i, k] / m[k, k] * m[k, k:]
    return m


@case((VECTOR, OTHER, 5), (VECTOR, OTHER, 0), (MATRIX, MATRIX.T, 3))
def swapped(a, b, steps):
    first = a
    for _ in range(steps):
        b[1:] = 0.5 * (a[1:] + a[:-1])
        a, b = b, a
    return a, b, first


@case((VECTOR, 6), (COUNTS, 3), (COUNTS, 0))
def rebound(a, steps):
    for _ in range(steps):
        a = np.concatenate([a[1:], a[:2]]) * 0.5 + np.roll(a, 1)[0]
    return a


@case((VECTOR, 3, 4), (VECTOR, 5, 1), (VECTOR, 1, 6), (VECTOR, 4, 4))
def broadcast_at_run_time(a, n, m):
    for i in range(n, n + 1):
        for j in range(m, m + 1):
            result = a[:i] * a[3 : 3 + j]
    return result


@case((MATRIX, 0), (MATRIX, -1), (MATRIX[:5].T, 1), compare=assert_close)
def array_functions(m, axis):
    centred = m - m.mean(axis=axis, keepdims=True)
    flat = np.where(centred > 0, centred, 0).reshape(-1) if m.shape[0] > 99 else centred[0]
    return (
        np.pad(centred, 1),
        np.stack([flat, flat]),
        m.T @ m,
        m.argmax(),
        np.linalg.norm(m),
        np.arange(m.shape[1]),
        np.ones((2, len(m)), int),
    )


@case((np.array([1.0, 2.0, 20.0]), 50))
def lorenz(y, steps):
    def slope(y):
        a, b, c = y
        return np.array([10 * (b - a), a * (28 - c) - b, a * b - 8 / 3 * c])

    for _ in range(steps):
        y = y + 0.01 * slope(y + 0.005 * slope(y))
    return y


@case((VECTOR, COUNTS), (VECTOR[:3], COUNTS), (VECTOR, -COUNTS))
def indirect(a, index):
    for i in range(len(index)):
        a[index[i]] += i
    return a[-1]


@case((VECTOR,))
def snapshots(a):
    before = a * 2
    first = a[0]
    for i in range(3):
        a[i] = -1
    later = a + 1
    a[5] = 9
    return before + later, first


# Functions and containers

Pair = collections.namedtuple("Pair", "low high")


class Point(typing.NamedTuple):
    x: float
    y: float = 2.0

    def size(self):
        return self.x + self.y


@dataclasses.dataclass
class State:
    position: np.ndarray
    velocity: np.ndarray
    time: float = 0.0

    @property
    def energy(self):
        return (self.velocity**2).max()


def scaled(x, *rest, by=2.0, **named):
    return x * by + sum(rest) + len(named)


@case((VECTOR, 3))
def calls(a, n):
    count = 0

    def bump(step=1):
        nonlocal count
        count += step
        return count

    twice = lambda f, x: f(f(x))  # noqa: E731
    for _ in range(n):
        a = twice(lambda x: scaled(x, 1, bump(), by=0.5, k=1), a)
    return a, count


@case((VECTOR, {"shifts": [1, -2, 0], "weights": (0.5, 0.25, 2.0)}, 4))
def containers(a, options, n):
    parts = [w * np.roll(a, s) for s, w in zip(options["shifts"], options["weights"], strict=True)]
    table = {"sum": parts[0] * 0, "n": 0}
    for k in range(3):
        table["sum"] += parts[k]
    for k in range(n):
        table["n"] += options["shifts"][k % 3]
    first, *rest = parts
    return (
        Pair(first, rest)._replace(low=1),
        list(table.values()),
        Point(n).size(),
        sum(x * x for x in a),
    )


@case((VECTOR, 4), (VECTOR, 0))
def states(a, steps):
    state = State(a, a * 0)
    for _ in range(steps):
        state = State(
            state.position + state.velocity, state.velocity - state.position, state.time + 1
        )
    return state.position, state.energy, state.time


@case((VECTOR, 5), (VECTOR, 0))
def collected(a, steps):
    sums, frames = [], []
    for _ in range(steps):
        a *= 0.5
        sums.append(a[0])
        frames.append(a + 1)
    return np.array(sums), frames, len(sums)


@pytest.mark.parametrize(("function", "calls", "compare"), CASES)
def test_matches_python(function, calls, compare):
    compiled = numfuse.jit(function, strict=True)
    for arguments in calls:
        assert_like_python(compiled, arguments, compare)


class Wave:
    speed = 0.3

    def __init__(self):
        self.now, self.before = VECTOR.copy(), OTHER.copy()
        self.state = State(VECTOR.copy(), OTHER.copy())
        self.time = 0
        self.peaks = []

    def step(self, dt):
        self.before[1:-1] = self.now[1:-1] + self.speed * (self.now[2:] - self.now[:-2])
        self.now, self.before = self.before, self.now
        self.state.position += dt
        self.time += dt

    @numfuse.jit(strict=True)
    def run(self, steps, fail_at=-1):
        for step in range(steps):
            self.step(0.25)
            self.peaks.append(self.now.max())
            self.last = step
            if step == fail_at:
                self.now[99] = 0


@pytest.mark.parametrize("arguments", [(5,), (0,), (4, 2)])
def test_attributes_are_loop_state(arguments):
    outcomes = []
    for run in (Wave.run, Wave.run.__wrapped__):
        wave = Wave()
        arrays = (wave.now, wave.before)
        try:
            run(wave, *arguments)
            run(wave, 2)
        except IndexError:
            pass
        position = wave.state.position
        outcomes.append(
            (wave.now, wave.time, wave.peaks, wave.last, position, wave.now is arrays[0])
        )
    assert_same(*outcomes)


def test_arguments_may_overlap():
    @numfuse.jit(strict=True)
    def shift(a, b):
        a[:] = b[::-1] + 1
        for i in range(1, len(a)):
            a[i] = b[i - 1]
        return a - b

    for views in (lambda m: (m[:9], m[9:18]), lambda m: (m[:9], m[2:11]), lambda m: (m, m)):
        ours, theirs = VECTOR.copy(), VECTOR.copy()
        assert_same((shift(*views(ours)), ours), (shift.__wrapped__(*views(theirs)), theirs))


def test_either_kind_of_array_goes_in_and_the_same_kind_comes_out():
    @numfuse.jit(strict=True)
    def update(a):
        a += numfuse.ones_like(a)
        return a, a[1:], np.sqrt(a)

    for library in (np, numfuse):
        a = library.arange(4.0) * 2
        pending = a + 0
        same, view, fresh = update(a)
        view[0] = -1
        assert same is a
        assert type(view) is type(fresh) is type(a)
        assert_same(
            (a, pending, fresh**2 > 0),
            (np.array([1.0, -1, 5, 7]), np.arange(4.0) * 2, np.ones(4, bool)),
        )


def test_a_result_has_the_bits_of_lazy_code():
    def program(a):
        b = np.tanh(a) * np.exp(a[0])
        return b, b.sum(), b.sum(0), b[:7, :50].mean(1), np.sin(a[1:2, 2])[0] - np.sin(a[1, 2:3])[0]

    a = RNG.normal(size=(300, 400))
    assert_same(numfuse.jit(program, strict=True)(a), program(numfuse.array(copy.copy(a))))


RADIUS = 2
WEIGHTS = np.arange(4.0)


def padded_by_a_global(a, taps):
    return np.pad(a, RADIUS, "reflect"), np.pad(a, len(taps) // 2), np.diff(a, RADIUS)


def zipped_with_a_tuple(a, taps):
    for weight, shift in zip(WEIGHTS[1:], (1, 2, 3), strict=True):
        a = a + weight * np.roll(a, shift)
    return a


def summed_and_sliced(a, taps):
    return sum(tap * a[k : k + 5] for k, tap in enumerate(taps))[1:]


def cast_by_a_type(a, taps):
    return np.uint32(a) * np.arange(len(a), dtype=np.uint32), np.arange(250, 262, dtype="uint8")


@pytest.mark.parametrize(
    "function", [padded_by_a_global, zipped_with_a_tuple, summed_and_sliced, cast_by_a_type]
)
def test_idioms_of_filters_compile_whole(function):
    compiled = numfuse.jit(function, strict=True)
    for count in (3, 5):
        assert_like_python(compiled, (np.arange(20.0) ** 2, np.arange(1.0, count + 1)))


def test_a_partial_function():
    scaled = functools.partial(lambda np, a, by: np.abs(a) * by, np, by=2)
    assert numfuse.jit(scaled, strict=True)(-np.ones(3)).tolist() == [2, 2, 2]
    assert "absolute" in numfuse.explain(scaled, np.ones(3))
