"""NumPy's functions beyond the ufuncs and views: its results, lazily and under `jit`.

Each expression sees a matrix `m`, a vector `v` as long as its rows, a cube `c`, a sorted vector
`s`, and `i` and `j`, which index the rows and the columns of `m`.
"""

import linecache

import numpy
import pytest

import numfuse
from oracle import assert_close, assert_like_numpy, assert_like_python, assert_same, counting

# On floats and on integers.
EXACT = """
np.diff(m); np.diff(m, 2, axis=0); np.diff(m, prepend=0); np.diff(v, append=v[:1]); np.outer(m, v)
np.subtract.outer(m, v); np.maximum.reduce(m); np.logical_or.reduce(m, 1, keepdims=True)
np.ptp(m, 0); np.count_nonzero(m), np.count_nonzero(m, axis=1); np.triu(m, 1), np.tril(m, -2)
np.meshgrid(v, m[:, 0]); np.meshgrid(v, v[1:], v[2:], indexing="ij", sparse=True)
np.flipud(m), np.fliplr(m), np.atleast_1d(v), np.atleast_2d(v); np.column_stack((v, m.T))
np.append(m, v), np.append(m, m, 1), np.append(v, 3); np.hstack((0, v, [1, 2])); np.dstack((m, m))
np.concatenate(([0], v)), np.concatenate((m, v), None); np.split(c, 2); m.mT; m * [[2]] + (1,)
np.repeat(v, 3), m.repeat(2, axis=0), np.repeat(m, 2, -1), np.repeat(v, 0); np.repeat(j, abs(j) % 3)
np.tile(v, 2), np.tile(v, (2, 1)), np.tile(m, (2, 3)); np.expand_dims(m, (0, -1))
np.copyto(m, v), m; np.copyto(m, 3, where=m > 1), m; np.clip(m, min=-1, max=2); m.flatten("F")

m[i]; m[:, j]; m[i, j]; m[i[:, None], j]; m[i, 1:]; m[1, j]; m[None, i]; m[[0, -1]]; m.T[j]
c[:, i]; c[0, :, j]; c[:, i, j]; c[i % 2, :, j]; c[..., j]; c.T[j, i]; c[i % 2, ..., None, j]
c[:, i[:, None].T]; v[np.stack([j, j]).T]; m[np.ix_(i, j)]; v[j.astype("i1")]
v[abs(j) // 2][1:] * 2
m[m > 0]; m[m[:, 0] > 0]; m[:, v > 0]; c[:, m > 0]; c[c[..., 0] > 0]; m[::2, 1:][m[::2, 1:] > 0]
m[m > 99]; c[1, :, v > 0]; m[m > 0].sum() > 99; v[v > 0] * v[v > 0]; v[v[:, None].T[0] > 0][::-1]
np.take(m, j), m.take(i, 0), np.take(m, j, axis=1), v.take([1, 0]), v.take(1)
v.take(j * 3, mode="wrap"), v.take(j * 3, mode="clip")
np.take_along_axis(m, m.argsort(kind="stable"), 1)
np.nonzero(m > 0), np.where(v), np.flatnonzero(m), np.argwhere(c > 0)
np.select([m > 1, m < -1], [m, 2], -1); np.putmask(m, m > 0, m * 2), m
np.bincount(abs(j)), np.bincount(abs(j), minlength=20), np.bincount(abs(j), m.ravel()[j])
np.searchsorted(s, m), s.searchsorted(s, "right"), np.searchsorted(s, 0.5), s.searchsorted(j)
np.add.at(v, j, 1), v; np.add.at(m, (i, j), j), m; np.maximum.at(m, i, v), m
np.negative.at(v, j), v
np.multiply.at(m, (slice(None), j), 2), m; np.subtract.at(v, v > 0, 1), v; np.add.at(v, j, v[j]), v

np.cumsum(m), m.cumsum(0), np.cumsum(m, 1), c.cumsum(1), np.cumsum(m > 0, 1), np.cumprod(v)
np.maximum.accumulate(m), np.subtract.accumulate(m, 1), np.logical_xor.accumulate(m > 0)
np.cumsum(m, 0, out=np.zeros_like(m.cumsum(0))); v.cumsum()[1:] - v.cumsum()[:-1]
np.subtract.reduce(m), np.subtract.reduce(c, 2), np.fmax.reduce(c, (0, 2)), np.logical_xor.reduce(m)
np.bitwise_and.reduce(i), np.bitwise_xor.reduce(i[:, None] * j, None), np.gcd.reduce(i * 6)
m.max(1, initial=1), np.min(m, where=m > 0, initial=9), np.sum(j, where=j > 0, initial=5)
np.sort(m), np.sort(m, 0), np.sort(c, None), np.argsort(m, 0, "stable"), s.argsort(stable=True)
m.sort(), m; m.diagonal(), np.diagonal(c, 1, 2, 1), np.diag(m, -1), np.diag(v, 1)
v[v > 99].min(initial=5), m[m[:, 0] > 99].max(0, initial=0), np.max(m[m > 99], initial=1)
np.fill_diagonal(m, 7), m; np.nanmax(m, 0), np.nanargmin(m, 1)
np.lib.stride_tricks.sliding_window_view(v, 1), np.lib.stride_tricks.sliding_window_view(m, 2, 0)
np.einsum("ij->ji", m), np.einsum("ii->i", np.outer(v, v)), np.einsum("i,j", v, v)
np.cross(m[:, :3], v[:3])
np.add(m, 1, out=m, where=m > 0); np.multiply(m, v, dtype="f8")
divmod(m, 2), divmod(7, v), np.divmod(m, v)
np.gcd(i, j), np.lcm(i, 4), np.bitwise_count(i), j ** abs(j), j.astype("u1") > 300
j < j.astype("u8")
np.mgrid[: m.shape[0], 1:9:2], np.ogrid[0:1:5j, : v.size], np.mgrid[0:1:0.3, -1:1:3j], np.mgrid[2:7]
np.indices(m.shape), np.eye(v.size, k=1), np.identity(3), np.linspace(0, 3, v.size)
np.arange(0.1, v.size, 0.7)
"""
EXACT_ON_FLOATS = """
np.gradient(m); np.gradient(v, 0.3), np.gradient(m, 2, axis=-1), *np.gradient(m, 0.1, 0.7)
np.gradient(m, 0.3, edge_order=2); np.round(m), m.round(2), np.around(m, -1)
np.modf(m), np.frexp(m)
np.ldexp(m, 3), np.ldexp(v[j], j), np.nextafter(m, v), np.spacing(m), np.logaddexp.accumulate(m)
np.nan_to_num(np.where(m > 1, np.nan, m / (m > -1))); np.isclose(m, v, atol=2)
np.nanmin(np.where(m > 0, np.nan, m), 1), np.nancumsum(np.where(m > 1, np.nan, m), 0)
np.fft.fft(m), np.fft.ifft(m, axis=0), np.fft.fft(v, 12, norm="ortho"), np.fft.fft2(m + 1j)
np.fft.rfft(m), np.fft.rfft(m, axis=0), np.fft.rfft(v, 4), np.fft.rfft(v, 11), np.fft.irfft(m + 1j)
np.fft.irfft2(np.fft.rfft2(m), m.shape), np.fft.ifftn(c, norm="forward")
np.fft.irfftn(np.fft.rfftn(c))
np.fft.fftshift(m), np.fft.ifftshift(m, 1), np.fft.fftfreq(v.size, 0.1), np.fft.rfftfreq(v.size)
np.sqrt(m + 1j), np.log(m * 1j), (m + 1j) ** 3, np.sin(v * 1j), (m + 1j * v).max(0), m + 1j < v
"""
EXACT_ON_FLOAT64 = """
np.interp(m, s, v), np.interp(s, s, v), np.interp(m, s, v, -9, 9), np.interp(0.5, s, v)
np.gradient(m, s, axis=1), np.gradient(v, np.arange(v.size) * 0.5)
np.histogram(m, 5), np.histogram(m, 4, (-1, 2)); np.linalg.inv((w := np.rint(m * 64)) @ w.T)
np.linalg.solve((w := np.rint(m * 64)) @ w.T, m), np.linalg.cholesky(w @ w.T)
np.linalg.det((w := np.rint(c * 64)) @ w.mT), np.linalg.solve(w @ w.mT, m[:, 0])
np.linalg.eigh((w := np.rint(m * 64)) @ w.T).eigenvalues, np.linalg.svd(m)[1], np.linalg.qr(m).R
np.median(m, 0)
"""
CLOSE = """
np.add.reduce(m), np.multiply.reduce(m, None), np.hypot.reduce(m), np.logaddexp.reduce(m, 1)
np.linalg.norm(v, 2), np.linalg.norm(m, 2, 1), np.linalg.norm(m + 1j), np.linalg.norm(v, np.inf)
np.nansum(np.where(m > 1, np.nan, m), 0); np.nanprod(np.where(m > 1, np.nan, m))
np.nanmean(np.where(m > 1, np.nan, m), 0), np.nanstd(np.where(m > 1, np.nan, m), 1, ddof=1)
m.sum(0, out=v), m.mean(1, where=m > -1), m.sum(where=v > 0, axis=1, keepdims=1); np.trace(m)
np.einsum("ij,kj->ik", m, m), np.einsum("ij,j", m, v), np.einsum("i,i", v, v), np.einsum("ij->", m)
np.einsum("aij,j,bij->ba", c, v, c), np.einsum("...j,...j->...", c, m)
np.einsum("ij,ij->j", m, m[:1])
np.einsum("aij,akj->aik", c, c), np.einsum("ii", np.outer(v, v))
np.einsum("aij,ij->a", c, m, optimize=True)
np.tensordot(c, m), np.tensordot(c, c, ([1, 2], [1, 2])), np.tensordot(m, m, (0, 0))
np.tensordot(v, v, 0)
np.dot(c, v), np.dot(c, m.T), np.dot(m, 2), np.inner(m, m), np.vdot(m + 1j, m)
np.matmul(m, v, out=m[:, 0])
np.vecdot(m, v), np.matvec(c, v), np.vecmat(v, m.T); np.float_power(abs(m), v)
np.sinc(m), np.angle(m + 1j)
np.trapezoid(m), np.trapezoid(m, s), np.cov(m), np.histogram(m, 5, weights=m)[0]
"""
# These go into `m`, `v` or `c`, which are compared afterwards.
ASSIGNMENTS = """
m[i] = v; m[:, j] = 2; m[i, j] = j; m[i[:, None], j] = m[0, j]; m[i, 1:] += 1; v[[0, 1]] = [5, 6]
m[m > 0] = 0; m[m[:, 0] > 0] = v; m[:, v > 0] = 1; c[:, m > 0] = c[::-1, m > 0]; m[m > 0] *= 2
k = m > 0\\nm[k] = m[k] * c[0][k] + 1\\nk[0] = True\\nm[k] -= 1; c[1, m < 0] = v[0]
v[j] = v[::-1][j]
v[j] = v[j][None]; j[abs(j) % 3] = j[::-1]; m[:] = m[np.arange(len(m))[::-1]]; v[:] = v.cumsum()
k = v[j]\\nv[:] = 0\\nv[: k.size // 2] = k[: k.size // 2]
k = v[j]\\nj[:] = 0\\nv[0] = k.max() + v[j].min()
"""
# Bad input, and input that only NumPy handles.
LEFT_TO_NUMPY = """
np.cov(m[m[:, 0] == m[0, 0]]); np.unique(i, len(v) - 7); np.polyval(v[v > 99], s[0])
np.eye(2, dtype=object)
np.linalg.matrix_power(np.eye(2, dtype=int), 6 - len(v)); np.fft.fft(v[v > 99], 4)
np.einsum("i,i", v, v[v == v[0]] > 99); np.outer(v[v == v[0]], v, out=m); np.broadcast_arrays(m, v)
np.histogram(np.arange(50.0) * 1e-320, 5); np.histogram(v, 3, (np.float32(0.1), np.float32(3)))
np.einsum("i,j->i", v * np.inf, v[:0]); np.reshape(m, 7, 6, order="F")
np.diff(v[:0], prepend=-1, append=5); np.round((m * 9).astype(int).T); np.ptp(m > 0); np.diff(v, 0)
np.diff(m > 0); np.diff(m, axis=2); np.diff(m, nonsense=1); np.gradient(m, 1, 2, 3); np.triu(v)
np.repeat(m, 2, 2); np.repeat(j, j); np.tile(m.T, 1); np.copyto(v, m); np.append(m, v, 0)
np.linalg.norm(m, 2); np.linalg.norm(v[0, ...], axis=0); np.meshgrid(v, v, indexing="yx")
m[j + 9]; m[:, -9 - abs(j)]; m[i, j[1:]]; m[v > 0]; m[v]; m[i, j, i]; m[[]]; m[np.array(True)]
v.take(j + 9); v[:0].take(j, mode="clip"); np.bincount(j); np.bincount(v); np.bincount(abs(j), v)
np.add.at(v, j + 9, 1); np.add.at(v, j, m); np.subtract.reduce(m, None); np.subtract.reduce(m[:0])
np.less.reduce(m); np.add.accumulate(m, None); j ** j; np.nanargmax(m * np.nan); np.sort(m, 2)
np.einsum("ij,ij", m, m.T); np.einsum("ij->k", m); np.einsum("i", m); np.tensordot(m, m, 1)
np.fft.fft(v, 0); np.fft.fft(m, axis=2); np.fft.rfft(m + 1j); np.fft.fft(v, norm="no")
np.interp(v, s, j)
np.histogram(m * np.nan); np.histogram(m, 0); np.linalg.inv(m); np.linalg.inv(m.T @ m * 0)
np.linalg.cholesky(-m @ m.T); np.lib.stride_tricks.sliding_window_view(v, 99)
np.arange(0, v.size, 0)
np.add(j, 0.5, out=j, where=j > 0); np.sum(m, 0, out=s[1:]); np.average(v, weights=v * 0)
np.split(v, 4)
"""


def listed(text):
    return [
        item.strip().replace("\\n", "\n    ") for item in text.replace("\n", ";").split(";") if item
    ]


def function_of(text):
    """With its source where `jit` finds it."""
    body = f"{text}\n    return m, v, c, j" if text in listed(ASSIGNMENTS) else f"return {text}"
    source = f"def function(np, m, v, c, s, i, j):\n    {body}\n"
    name = f"<composition {hash(text)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    names = {}
    exec(compile(source, name, "exec"), names)
    return names["function"]


def inputs(dtype, rows=6, columns=7, order="C"):
    rng = numpy.random.default_rng(rows)
    m, v, c = (
        (rng.normal(size=shape) * 3).astype(dtype, order)
        for shape in ((rows, columns), columns, (2, rows, columns))
    )
    s = numpy.sort(rng.normal(size=columns) * 3).astype(dtype)
    i, j = (rng.integers(-n, max(n, 1), 2 * columns - 3 if columns > 1 else 1) for n in m.shape)
    return m, v, c, s, i, j


CASES = [
    *((text, dtype, assert_same) for text in listed(EXACT + ASSIGNMENTS) for dtype in "dh"),
    *((text, dtype, assert_same) for text in listed(EXACT_ON_FLOATS) for dtype in "fd"),
    *((text, "d", assert_same) for text in listed(EXACT_ON_FLOAT64)),
    *((text, "d", assert_close) for text in listed(CLOSE)),
]


def check_lazily(text, given, compare=assert_same):
    function = function_of(text)
    assert_like_numpy(lambda np: function(np, *map(np.array, given)), compare)


@pytest.mark.parametrize(("text", "dtype", "compare"), CASES)
def test_lazily_without_a_fallback(text, dtype, compare):
    for order in "CF":
        given = inputs(dtype, order=order)
        with numpy.errstate(all="ignore"):
            function_of(text)(numpy, *map(numpy.array, given))  # The case itself is valid.
        with counting() as grown:
            check_lazily(text, given, compare)
        assert grown["numpy_fallbacks"] == 0


@pytest.mark.parametrize(("text", "dtype", "compare"), [c for c in CASES if c[1] == "d"])
def test_small_empty_and_large_arrays(text, dtype, compare):
    for shape in ((1, 1), (2, 2), (0, 3), (3, 0), (90, 301)):
        if compare is assert_same or shape < (9,):
            check_lazily(text, inputs(dtype, *shape), compare)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("text", "dtype", "compare"), [c for c in CASES if c[1] == "d"])
def test_under_jit(text, dtype, compare):
    function = function_of(text)
    compiled = numfuse.jit(lambda *arrays: function(numpy, *arrays), strict=True)
    for shape in ((6, 7), (9, 12)):
        assert_like_python(compiled, inputs(dtype, *shape), compare)


@pytest.mark.parametrize("text", listed(LEFT_TO_NUMPY))
def test_other_arguments_are_left_to_numpy(text):
    check_lazily(text, inputs("d"))


@pytest.mark.parametrize("text", listed(LEFT_TO_NUMPY))
def test_other_arguments_under_jit(text):
    function = function_of(text)
    assert_like_python(numfuse.jit(lambda *arrays: function(numpy, *arrays)), inputs("d"))


def test_a_step_known_only_at_run_time():
    compiled = numfuse.jit(lambda m, step: numpy.gradient(m, step, axis=0), strict=True)
    for step in (0.1, 0.7, 3):
        assert_like_python(compiled, (inputs("d")[0], step))


def test_an_axis_known_only_at_run_time():
    compiled = numfuse.jit(
        lambda m, k: (numpy.flip(m, k), numpy.diff(m, axis=k), numpy.triu(m, k), m.cumsum(k))
    )
    for axis in (0, 1, 2):
        assert_like_python(compiled, (inputs("d")[0], axis))


def test_setting_parts_of_a_complex_array():
    def program(np):
        z = np.zeros(5, complex)
        z.real = np.arange(5.0)
        z.imag = 2.0
        z.imag += z.real
        return z

    with counting() as grown:
        assert_like_numpy(program)
    assert grown["numpy_fallbacks"] == 0
