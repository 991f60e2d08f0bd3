"""Time loops over arrays that outgrow the cache, whose steps the runtime interleaves."""

import pathlib
import random

import numpy
import pytest

import numfuse
from oracle import assert_same

pytestmark = pytest.mark.cpu


def in_place(np, u, v):
    u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u, v


def swapped(np, u, v):
    v[3:-2] = 0.5 * (u[5:] + u[:-5]) - 0.1 * v[3:-2]
    return v, u


def periodic(np, u, v):
    return 0.5 * (np.roll(u, 1, 0) + np.roll(v, (-2, 1), (0, 1))), u


def ghost_cells(np, u, v):
    u[0], u[-1] = u[-2], u[1]
    u[:, 0] = u[:, 1]
    v[1:-1, 1:] += 0.1 * (u[2:, 1:] - u[:-2, :-1])
    u[1:-1] -= 0.1 * (v[2:] - v[:-2])
    return u, v


def mirrored(np, u, v):
    v[...] = 0.5 * (u[::-1] + v)
    u[1:] = 0.5 * (v[:-1] + u[1:])
    return u, v


def coarsened(np, u, v):
    half = len(u) // 2
    v[:half] = 0.5 * (u[: 2 * half : 2] + u[1::2])
    u[1::2] += 0.1 * v[:half]
    return u, v


def flattened(np, u, v):
    line = u.reshape(-1)
    line[7:] = 0.5 * (line[:-7] + v.reshape(-1)[7:])
    v[1:, 1:] = 0.9 * u[:-1, :-1]
    return u, v


def with_a_source(np, u, v):
    v[1:-1] = 0.5 * (u[2:] + u[:-2])
    v[40, 7] += u[500, 3] * 0.1
    if v[41, 7] > 0.5:
        v[1:] = 0.5 * (v[:-1] + v[1:])
    return v, u


def one_row_for_all(np, u, v):
    u[...] = np.minimum(u, v[300] + v[:, 5:6])
    v[1:] = 0.9 * u[:-1]
    return u / u.max(), v


def column_sweep(np, u, v):
    for k in range(1, 20):
        u.reshape(-1, 20)[:, k] = np.sqrt(abs(u.reshape(-1, 20)[:, k - 1]) + 1) / 2
    return v, u


def row_reductions(np, u, v):
    v[1:] = u[:-1] - u[:-1].max(1, keepdims=True) + u.argmin(1)[1:, None] / 1000
    u[...] = v.reshape(-1, 6).min(1).reshape(len(u), -1).repeat(6, 1) + np.cumsum(v, 1) / 1000
    return u, v


def column_reductions(np, u, v):
    v[1:] = 0.5 * (u[:-1] + v[1:])
    most, count = v.max(0), (u > 0.5).sum(0)
    u[...] = u * 0.5 + (v.argmin(0) + count) / 4000
    v[0] = most
    return u, v


STEPS = [
    column_reductions,
    row_reductions,
    *(in_place, swapped, periodic, ghost_cells, mirrored),
    *(coarsened, flattened, with_a_source, one_row_for_all, column_sweep),
]


def run(np, steps, u, v):
    for _ in range(12):
        for step in steps:
            u, v = step(np, u, v)
    return u, v


def check(steps):
    start = numpy.random.default_rng(0).random((2, 701, 600))
    expected = run(numpy, steps, *start.copy())
    assert_same(run(numfuse, steps, *map(numfuse.array, start)), expected)
    assert_same(numfuse.jit(run, strict=True)(numpy, steps, *map(numpy.array, start)), expected)


def check_mixtures(first, count):
    for seed in range(first, first + count):
        check(tuple(random.Random(seed).choices(STEPS, k=2)))


@pytest.mark.parametrize("step", STEPS)
def test_gives_numpys_bits(step):
    check((step,))


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_mixtures_with_other_numbers_of_threads(python, threads):
    script = f"""
        import sys
        sys.path.append({str(pathlib.Path(__file__).parent)!r})
        import test_tiling
        test_tiling.check_mixtures({10 * threads}, 4)
        print("equal")
    """
    assert python(script, NUM_THREADS=threads) == "equal"


def test_an_error_leaves_the_earlier_steps_done():
    def failing(u, v, last):
        for step in range(20):
            u[1:-1] = 0.5 * (v[2:] + v[:-2])
            v[1:-1] = 0.5 * (u[2:] + u[:-2])
            assert step != last

    start = numpy.random.default_rng(0).random((2, 700, 600))
    outcomes = [tuple(map(numpy.array, start)) for _ in range(2)]
    for function, arrays in zip((failing, numfuse.jit(failing)), outcomes, strict=True):
        with pytest.raises(AssertionError):
            function(*arrays, 7)
    assert_same(*outcomes)


def test_new_arrays_in_each_step_do_not_pile_up(python):
    script = """
        @np.jit
        def smooth(u):
            for _ in range(100):
                u = 0.5 * (np.roll(u, 1, 0) + u)
            return u

        smooth(numpy.ones((1000, 1000)))
        print(np.stats()["peak_bytes"] // 8_000_000)
    """
    assert python(script) == "2"


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
def test_products_that_share_a_pass_keep_their_bits(python, threads):
    script = """
        def products(a, x, y, pause):
            first = pause(a @ x)
            return pause(first @ a), pause(y @ a), pause(y[1:] @ a[1:, 5:]), first

        rng = numpy.random.default_rng(0)
        given = [np.array(rng.normal(size=shape)) for shape in ((4099, 2100), 2100, 4099)]
        together = products(*given, lambda x: x)
        compiled = np.jit(products, strict=True)(*given, lambda x: x)
        apart = products(*given, lambda x: (np.sync(), x)[1])
        numpys = products(*map(numpy.array, given), lambda x: x)
        print(all(map(np.array_equal, together + compiled, apart * 2)), end=" ")
        print(all(map(np.allclose, together, numpys)))
    """
    assert python(script, NUM_THREADS=threads) == "True True"
