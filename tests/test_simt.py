"""Kernels, on the default device."""

import math
import operator

import numpy as np
import pytest

import numfuse
import random_kernels
from numfuse import simt as cuda
from oracle import assert_close, assert_same, counting

RANDOM = np.random.default_rng(0)
TILE = 16
ALL = 0xFFFFFFFF


@cuda.jit
def axpy(a, x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] += a * x[i]


@cuda.jit
def block_sums(x, sums):
    part = cuda.shared.array(0, x.dtype)
    t = cuda.threadIdx.x
    part[t] = 0
    for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        part[t] += x[i]
    half = cuda.blockDim.x // 2
    while half > 0:
        cuda.syncthreads()
        if t < half:
            part[t] += part[t + half]
        half //= 2
    if t == 0:
        sums[cuda.blockIdx.x] = part[0]


@cuda.jit
def matmul(a, b, c):
    left = cuda.shared.array(shape=(TILE, TILE), dtype=np.float64)
    right = cuda.shared.array((TILE, TILE), np.float64)
    x, y = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = 0
    for first in range(0, a.shape[1], TILE):
        left[ty, tx] = a[y, first + tx] if y < a.shape[0] and first + tx < a.shape[1] else 0
        right[ty, tx] = b[first + ty, x] if x < b.shape[1] and first + ty < b.shape[0] else 0
        cuda.syncthreads()
        for k in range(TILE):
            total += left[ty, k] * right[k, tx]
        cuda.syncthreads()
    if y < c.shape[0] and x < c.shape[1]:
        c[y, x] = total


@cuda.jit(device=True)
def warp_sum(value):
    for offset in (16, 8, 4, 2, 1):
        value += cuda.shfl_down_sync(ALL, value, offset)
    return value


def each(function, *arrays, dtype=None, threads=32):
    """`function` of each element, in a kernel."""

    @cuda.jit
    def apply(out, *arrays):
        i = cuda.grid(1)
        if i < len(out):
            out[i] = function(*[array[i] for array in arrays])

    out = np.empty(len(arrays[0]), dtype or arrays[0].dtype)
    apply[-(-len(out) // threads), threads](out, *arrays)
    return out


def test_a_kernel_takes_either_kind_of_array_and_compiles_once():
    x = RANDOM.normal(size=1000)
    y = np.ones(1000)
    axpy[4, 256](2.0, x, y)
    assert_same(y, 1 + 2 * x)
    with counting() as counts:
        axpy[9, 100](3.0, x[:777], y[:777])
    assert counts["kernels_compiled"] == 0
    axpy[[9], (100, 1), cuda.stream()](3.0, x, y)
    axpy.forall(0)(3.0, x, y)
    there = cuda.to_device(y)
    axpy.forall(len(x))(1.0, cuda.to_device(x) * 2, there)
    cuda.synchronize()
    assert_same(there.copy_to_host(), y + x * 2)
    assert type(there.copy_to_host()) is np.ndarray and there.copy_to_host(x) is x
    with pytest.raises(ValueError, match="cannot copy"):
        there.copy_to_host(np.empty(3))


@pytest.mark.parametrize("threads", [1, 8, 64, 1024])
def test_a_reduction_with_barriers_in_a_loop(threads):
    x, sums = RANDOM.integers(-99, 99, 5000), np.empty(3, int)
    block_sums[3, threads, 0, 8 * threads](x, sums)
    assert_same(sums, np.bincount(np.arange(5000) // threads % 3, x).astype(int))


def test_a_tiled_product():
    a, b, c = RANDOM.normal(size=(37, 50)), RANDOM.normal(size=(21, 50)).T, np.empty((37, 21))
    matmul[(2, 3), (TILE, TILE)](a, b, c)
    np.testing.assert_allclose(c, a @ b, atol=1e-13)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_three_axes_and_negative_indexes(order):
    @cuda.jit
    def differences(u, out):
        i, j, k = cuda.grid(3)
        if i < u.shape[0] and j < u.shape[1] and k < u.shape[2]:
            out[i, j, k] = u[i - 1, j, k] - u[i, j - 1][k] * u[i, j, k - 1]

    u = RANDOM.normal(size=(21, 18, 35)).transpose(order)
    out = np.empty_like(u)
    differences[(7, 9, 2), (5, 4, 19)](u, out)
    assert_same(out, np.roll(u, 1, 0) - np.roll(u, 1, 1) * np.roll(u, 1, 2))


def test_arrays_can_be_swapped_and_chosen():
    @cuda.jit
    def scan(x, y):
        old, new = cuda.shared.array(48, np.int64), cuda.shared.array(48, np.int64)
        first, second = cuda.local.array(2, np.int64), cuda.local.array(2, np.int64)
        t = cuda.threadIdx.x
        own = first if t % 3 else second
        own[1] = old[t] = (x if t % 2 else y)[t]
        for step in range(6):
            cuda.syncthreads()
            new[t] = old[t] + (old[t - 2**step] if t >= 2**step else 0)
            old, new = new, old
        y[t] = old[t] - own[1]

    x, y = np.arange(48), np.arange(48) * 7
    terms = np.where(x % 2, x, y)
    scan[1, 48](x, y)
    assert_same(y, terms.cumsum() - terms)


@pytest.mark.parametrize("bins", [7, 100_000])
@pytest.mark.parametrize("dtype", ["int32", "uint64", "float32", "complex128"])
def test_a_histogram(bins, dtype):
    @cuda.jit
    def histogram(keys, counts):
        for i in range(cuda.grid(1), len(keys), cuda.gridsize(1)):
            cuda.atomic.add(counts, keys[i], 2)

    keys, counts = RANDOM.integers(0, bins, 300_000), np.ones(2 * bins, dtype)[::-2]
    histogram[50, 100](keys, counts)
    assert_same(counts.copy(), (1 + 2 * np.bincount(keys, minlength=bins)).astype(dtype))


@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize(
    ("name", "dtype", "combine"),
    [
        ("sub", "float64", operator.sub),
        ("max", "float32", max),
        ("min", "int32", min),
        ("nanmax", "uint64", max),
        ("nanmin", "float64", min),
        ("and_", "int64", operator.and_),
        ("or_", "uint32", operator.or_),
        ("xor", "int32", operator.xor),
        ("exch", "float32", lambda old, new: new),
        ("inc", "uint32", lambda old, limit: 0 if old >= limit else old + 1),
        ("dec", "uint64", lambda old, limit: limit if old == 0 or old > limit else old - 1),
    ],
)
def test_atomics_give_the_old_value(name, dtype, combine, is_shared):
    atomic = getattr(cuda.atomic, name)

    @cuda.jit
    def update(array, values):
        t = cuda.threadIdx.x
        copy = cuda.shared.array(40, dtype)
        copy[t] = array[t]
        values[t] = atomic(copy if is_shared is True else array, t, values[t])
        if is_shared:
            array[t] = copy[t]

    old, given = RANDOM.integers(0, 9, (2, 40))
    array, values = old.astype(dtype), given.astype(dtype)
    update[1, 40](array, values)
    assert array.tolist() == list(map(combine, old.tolist(), given.tolist()))
    assert values.tolist() == old.tolist()


def test_atomic_extremes_and_nan():
    @cuda.jit
    def extremes(out, x):
        value = x[cuda.threadIdx.x]
        cuda.atomic.max(out, (0, 0), value)
        cuda.atomic.max(out, (0, 1), value)
        cuda.atomic.nanmin(out, (1, 1), value)

    out = np.array([[0, np.nan], [0, np.nan]])
    extremes[1, 3](out, np.array([2, np.nan, 5]))
    assert_same(out, np.array([[5, np.nan], [0, 2]]))


def test_an_atomic_converts_before_it_subtracts():
    @cuda.jit
    def subtract(total, amounts):
        cuda.atomic.sub(total, 0, amounts[0])

    total = np.full(1, 10.0)
    subtract[1, 2](total, np.full(1, 3, "I"))
    assert total[0] == 4


def test_a_lock_does_not_hang():
    @cuda.jit
    def count(lock, total):
        while cuda.atomic.compare_and_swap(lock, 0, 1) != 0:
            pass
        cuda.threadfence()
        total[0] += 1
        cuda.threadfence()
        cuda.atomic.exch(lock, 0, 0)

    total = np.zeros(1)
    count[20, 50](np.zeros(1, "int32"), total)
    assert total[0] == 1000


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64", "complex128"])
def test_shuffles(dtype):
    x = (RANDOM.integers(1, 99, 96) * (2**33 if dtype == "int64" else 1)).astype(dtype)
    warps, lanes = x.reshape(3, 32), np.arange(32)
    assert_same(each(warp_sum, x, threads=96)[::32].copy(), warps.sum(1, dtype=dtype))
    for shuffle, given, sources in [
        (cuda.shfl_sync, 37, lanes * 0 + 5),
        (cuda.shfl_up_sync, 3, np.where(lanes >= 3, lanes - 3, lanes)),
        (cuda.shfl_xor_sync, 5, lanes ^ 5),
    ]:
        found = each(lambda value, shuffle=shuffle, given=given: shuffle(ALL, value, given), x)
        assert_same(found, warps[:, sources].ravel())


def test_votes_in_a_block_of_two_axes():
    @cuda.jit
    def vote(x, out):
        y, t = cuda.threadIdx.y, cuda.threadIdx.x
        own = x[y, t]
        cuda.syncwarp()
        out[0, y, t] = cuda.ballot_sync(ALL, own)
        out[1, y, t] = cuda.any_sync(ALL, own) + 2 * cuda.all_sync(ALL, own) + 4 * cuda.laneid
        out[2, y, t] = (
            cuda.syncthreads_count(own)
            + 100 * cuda.syncthreads_and(own)
            + 200 * cuda.syncthreads_or(own)
        )

    x = np.concatenate([np.ones(32), np.zeros(32), np.arange(32) == 31]).reshape(8, 12)
    out = np.empty((3, 8, 12), int)
    vote[1, (12, 8)](x, out)
    assert_same(out[0].ravel(), np.repeat([ALL, 0, 2**31], 32))
    assert_same(out[1].ravel(), np.repeat([3, 0, 1], 32) + 4 * (np.arange(96) % 32))
    assert (out[2] == 233).all()


@pytest.mark.parametrize(
    ("function", "dtypes", "operands", "wanted"),
    [
        (operator.add, "BB", (200, 100), 300),
        (operator.sub, "BB", (1, 2), 2**64 - 1),
        (operator.sub, "Bb", (1, 2), -1),
        (operator.mul, "ii", (2**30, 8), 2**33),
        (operator.add, "??", (True, True), 2),
        (operator.invert, "?", (True,), 0),
        (operator.lshift, "Ib", (2**31, 2), 2**33),
        (lambda a: a * 6364136223846793005 >> 60, "l", (3,), 0),
        (lambda a: a * 0xD1342543DE82EF95 >> 60, "L", (3,), 7),
        (lambda a: a / 2**32 + a / 2**64, "L", (2**63 + 2**62,), 3 * 2**30 + 0.75),
        (lambda a: int(a) / 2.0**64, "L", (2**63 + 2**62,), 0.75),
        (lambda a: a & (1 << 64) - 1 > 0, "L", (2**63,), 1),
        (lambda a: ~a >> 16, "I", (5,), 65535),
        (operator.neg, "B", (5,), 251),
        (lambda a: np.uint8(200) + np.uint8(100) + np.uint32(-1), "l", (0,), 299 + 2**32),
        (lambda a: ((c := 12345) * 6364136223846793005 + c >> 33) + a, "l", (0,), 67366457),
        (lambda a: np.float32(0.1) * 3 + 1.0 / 0.0 * 0**a, "l", (0,), math.inf),
        (lambda a: np.exp(a) > 1e5 and math.log(0.0) < 0, "B", (12,), 1),
        (lambda a: (a**2).imag, "F", (1 + 2j,), 4),
        (lambda a: a + 0.1, "f", (1,), 1.1),
        (lambda a: a + np.float32(0.1), "f", (1,), float(np.float32(1) + np.float32(0.1))),
        (lambda a: math.sqrt(a) ** 2, "f", (2,), float(np.sqrt(np.float32(2)) ** 2)),
        (lambda a: math.floor(a), "d", (1e300,), 1e300),
        (operator.truediv, "ll", (1, 0), math.inf),
        (operator.floordiv, "ll", (-7, 2), -4),
        (operator.pow, "ll", (3, -1), 0),
        (lambda a: math.log(a), "d", (0,), -math.inf),
        (lambda a, b: max(a, b, 0), "fl", (1.5, 1), 1.5),
    ],
)
def test_numbers_follow_numbas_rules(function, dtypes, operands, wanted):
    arrays = [np.full(20, value, dtype) for value, dtype in zip(operands, dtypes, strict=True)]
    assert each(function, *arrays, dtype=float).tolist() == [float(wanted)] * 20


def test_the_error_function():
    x = RANDOM.normal(size=50)
    assert_close(
        each(lambda a: math.erf(a) + math.erfc(2 * a), x),
        np.array([math.erf(a) + math.erfc(2 * a) for a in x]),
    )


def test_numbas_types_and_signatures():
    numba = pytest.importorskip("numba")
    float32 = numba.float32

    halved = numba.njit(lambda a: a / 2)
    whole = cuda.jit(numba.uint8(float32), device=True)(lambda a: a * 1000)

    @cuda.jit("void(float64[::1], f4)", fastmath=True)
    def rounded(x, given):
        own = cuda.local.array(1, dtype=numba.float32)
        own[0] = x[0]
        x[0], x[1], x[2], x[3] = own[0], float32(x[1]), given, halved(whole(0.2555))

    x = np.full(4, 0.1)
    rounded[1, 1](x, 0.1)
    assert x.tolist() == [float(np.float32(0.1))] * 3 + [127.5]
    assert numfuse.jit(lambda a: halved(a))(3) == 1.5


def test_a_launch_inside_jit_keeps_its_place_among_array_work():
    def steps(x, count):
        x, y = cuda.to_device(x), cuda.device_array(x.shape, x.dtype)
        y[:] = 0
        for _ in range(count):
            before = y * 2
            axpy[(len(x) + 63) // 64, 64](0.5, x + 1, y)
            x, y = y + before, x.copy()
        return x.copy_to_host()

    x = RANDOM.normal(size=300)
    assert_same(numfuse.jit(steps, strict=True)(x, 5), steps(x, 5))


def test_printing_goes_to_python_in_order_even_before_a_failure(capsys):
    @cuda.jit
    def talk(x):
        i = cuda.grid(1)
        if i % 20 == 0:
            print("thread", i, x[i], i > 0, 1j * i)
        assert x[i] >= 0

    x = np.arange(48, dtype="float32") / 8
    talk[2, 24](x)
    assert capsys.readouterr().out.splitlines() == [
        "thread 0 0.0 False 0j",
        "thread 20 2.5 True 20j",
        "thread 40 5.0 True 40j",
    ]
    with pytest.raises(AssertionError):
        talk[1, 1](x - 1)
    assert capsys.readouterr().out == "thread 0 -1.0 False 0j\n"


def test_too_much_output_is_cut(capsys):
    cuda.jit(lambda: print(cuda.grid(1)))[100, 1000]()
    *lines, last = capsys.readouterr().out.splitlines()
    assert 60_000 < len(set(map(int, lines))) < 100_000 and "more than can be kept" in last


@cuda.jit
def faulty(x, fault):
    i, j = cuda.grid(2)
    is_it = i == 21 and j == 4
    x[-100 if is_it and fault == 0 else i] = 1
    assert not (is_it and fault == 1), "a {bad} thread"
    if is_it and fault == 2:
        raise ValueError("no")


@pytest.mark.parametrize(
    ("fault", "error", "text"),
    [
        (0, IndexError, "index -100 is out of bounds for an axis of size 32"),
        (1, AssertionError, "a {bad} thread"),
        (2, ValueError, "no"),
    ],
)
def test_a_failure_names_block_thread_and_line(fault, error, text):
    x = np.zeros(32)
    with pytest.raises(error) as caught:
        faulty[(2, 2), (16, 3)](x, fault)
    line = faulty.py_func.__code__.co_firstlineno + (4, 5, 7)[fault]
    assert (
        str(caught.value)
        == f"{text} in block (1, 1, 0), thread (5, 1, 0) ({__file__}, line {line})"
    )
    faulty[(2, 2), (16, 3)](x, 3)
    assert x.all()


@pytest.mark.skipif(numfuse.empty(0).device == "cuda", reason="a GPU does not check barriers")
def test_a_barrier_that_only_some_threads_reach():
    @cuda.jit
    def wait(counts, limit):
        t = cuda.threadIdx.x
        if t >= limit:
            return
        for step in range(counts[t]):
            if step < 2:
                cuda.syncthreads()

    wait[2, 40](np.arange(40) + 2, 40)
    wait[2, 40](np.arange(40), 0)
    for counts, limit, thread in [(np.full(40, 2), 33, 33), (20 - np.arange(40) // 2, 40, 38)]:
        with pytest.raises(RuntimeError, match=rf"barrier.*thread \({thread}, 0, 0\).*line"):
            wait[2, 40](counts, limit)


@pytest.mark.parametrize(
    "configuration",
    [
        (0, 1),
        (1, -1),
        (1, 1025),
        (1, (32, 33)),
        (1, (1, 1, 65)),
        ((1, 65536), 1),
        (1, ()),
        4,
        (1, 1, 0, 10**6),
        (1.5, 1),
    ],
)
def test_a_bad_launch_changes_nothing(configuration):
    y = np.zeros(5)
    with pytest.raises((ValueError, TypeError), match=r"launch|block"):
        axpy[configuration](1.0, y + 1, y)
    assert not y.any()


def recursive(x):
    return recursive(x)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (lambda x: x.sum() and None, "whole arrays"),
        (lambda x: math.lgamma(x[0]) and None, "needs Python"),
        (lambda x: x[0], "returns a value"),
        (lambda x: cuda.shared.array(cuda.blockDim.x, float) and None, "must be constant"),
        (lambda x: cuda.local.array(10**6, float) and None, "at most"),
        (lambda x: cuda.atomic.xor(x, 0, 1) and None, "does not take an array of float64"),
        (lambda x: axpy[1, 1](1, x, x), "launches another"),
        (lambda x: x[len(x) / 2] and None, "must be an integer"),
        (lambda x: cuda.grid() and None, "does not fit"),
        (lambda x: cuda.threadIdx.w and None, "no attribute 'w'"),
        (lambda x, y: None, "1 arguments do not fit"),
        (lambda x: int(x[0]) % 2**64 and None, "more than 64 bits"),
        (recursive, "recursive"),
    ],
)
def test_what_a_kernel_cannot_do_is_an_error_with_the_line(body, reason):
    with pytest.raises(numfuse.CompileError, match=rf"test_simt.py, line \d+.*{reason}"):
        cuda.jit(body)[1, 1](np.zeros(9))


def test_misuse_from_python():
    with pytest.raises(ValueError, match="launch configuration"):
        axpy(1, np.ones(3), np.ones(3))
    with pytest.raises(RuntimeError, match="only inside a kernel"):
        cuda.syncthreads()
    with pytest.raises(ValueError, match="read-only"):
        axpy[1, 9](1, np.ones(9), np.broadcast_to(1.0, 9))
    with pytest.raises(ValueError, match="different devices"):
        axpy[1, 9](1, numfuse.ones(9, device="cpu"), cuda.device_array(9, device="cuda-emulated"))


@pytest.mark.parametrize("seed", range(12))
def test_random_kernels(seed):
    random_kernels.check(seed, with_derivatives=seed % 2 == 0)
