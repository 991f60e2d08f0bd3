"""Arrays on a device. With NUMFUSE_DEVICE set, the other tests run there too."""

import shutil
import subprocess

import numpy as np
import pytest

import numfuse
from numfuse import _cuda, simt
from oracle import assert_close, assert_same, counting

HAS_DRIVER = bool(shutil.which("nvidia-smi"))
needs_gpu = pytest.mark.skipif(not HAS_DRIVER, reason="there is no GPU")
X = np.random.default_rng(0).normal(size=(70, 300))


@pytest.fixture(params=["cuda-emulated", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return request.param


def test_results_are_where_their_operands_are(device):
    a = numfuse.asarray(X, device=device)
    made = [numfuse.zeros(3, device=device), numfuse.linspace(0, 1, 5, device=device)]
    derived = [a + X, a[a > 0], a[[1, 2]], a.T @ a, numfuse.unique(a), numfuse.ones_like(a)]
    derived += [numfuse.concatenate([a, a]), numfuse.tril(a), numfuse.fft.fft(a).imag, a.imag]
    assert {array.device for array in made + derived} == {device}
    assert numfuse.ones_like(a, device="cpu").device == "cpu"


def test_moving_copies(device):
    given = X.copy()
    a = numfuse.asarray(given, device=device)
    given[:] = 0
    assert a.to_device(device) is a
    back = (a.T * 2).to_device("cpu")
    a += 1
    back[0] += 1
    assert back.device == "cpu"
    assert_same(back[1:], (X.T * 2)[1:])
    assert_same(a, X + 1)


def test_mixed_and_unknown_devices_are_errors(device):
    here, there = numfuse.ones(9, device="cpu"), numfuse.ones(9, device=device)
    for call in (
        lambda: here + there,
        lambda: numfuse.stack([here, there]),
        lambda: there[here > 0],
        lambda: there.__setitem__(..., here),
        lambda: numfuse.jit(lambda a, b: a * b)(here, there),
    ):
        with pytest.raises(ValueError, match=r"different devices.*to_device"):
            call()
    for call in (lambda: numfuse.zeros(3, device="gpu"), lambda: here.to_device(None)):
        with pytest.raises(ValueError, match="the device must be"):
            call()
    assert (there + 1).sum() == 18


def test_a_view_for_numpy_is_never_stale(device):
    a = numfuse.asarray(X, device=device) * 1
    view = np.asarray(a)
    a += 1
    assert_same(view, X + 1)
    view[:] = 5
    assert (a * 2).sum() == 10 * X.size


@pytest.mark.parametrize("size", [9, 2_000_000])
def test_single_elements_between_kernels(device, size):
    def steps(a):
        for i in range(100):
            a[i % 9] = a[(i + 1) % 9] + i
            if i % 40 == 0:
                a *= 0.5
        return a

    wanted = steps(np.ones(size))
    assert_same(steps(numfuse.ones(size, device=device)), wanted)
    assert_same(numfuse.jit(steps, strict=True)(numfuse.ones(size, device=device)), wanted)


@pytest.mark.parametrize("shape", [(1, 3_000_001), (3, 70_001), (70_001, 3), (2049, 513), (9, 0)])
@pytest.mark.parametrize("axis", [0, 1])
def test_reductions_in_lanes_and_chunks(device, shape, axis):
    values = np.random.default_rng(1).integers(-99, 99, shape) * 0.5
    a = numfuse.asarray(values, device=device)
    assert_same((a * 1j).sum(axis), (values * 1j).sum(axis))
    assert_same(a.cumsum(axis), values.cumsum(axis))
    if values.size:
        assert_same(a.argmax(axis), values.argmax(axis))


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_matrix_products_in_every_layout(device, dtype):
    values = (X[:60, :90] * (1 + 1j if "c" in dtype else 1)).astype(dtype)

    def products(a):
        stack = a.reshape(2, 3, 30, 30)
        return (
            a @ a.T,
            a.T @ a,
            a[:9, ::2] @ a[:45],
            a[0] @ a.T,
            stack @ stack[0, 0].T,
            stack[::-1] @ stack,
        )

    for own, wanted in zip(
        products(numfuse.asarray(values, device=device)), products(values), strict=True
    ):
        np.testing.assert_allclose(own, wanted, 0, 3000 * np.finfo(dtype).eps)


def simulate(u, c, seen):
    for step in range(20):
        u[1:-1] += c * np.sin(u[2:] - u[:-2])
        if step == 9:
            seen(u)
    return (u * u).sum(0)


def test_a_compiled_function_follows_its_arguments(device):
    compiled, kept = numfuse.jit(simulate), []
    u, wanted = numfuse.asarray(X, device=device), X.copy()
    result = compiled(u, X[0] / 9, kept.append)
    assert (result.device, kept[0] is u) == (device, True)
    assert_close((result, u), (simulate(wanted, X[0] / 9, id), wanted))
    assert compiled(numfuse.array(X, device="cpu"), X[0], kept.append).device == "cpu"
    with counting() as counts:
        compiled(numfuse.asarray(X[:50], device=device) * 1, X[0], kept.append).sum()
        before = numfuse.stats()["kernels_compiled"]
        compiled(numfuse.asarray(X[:40], device=device) * 1, X[0], kept.append).sum()
    assert (numfuse.stats()["kernels_compiled"], counts["numpy_fallbacks"]) == (before, 0)


def test_a_gradient_stays_on_the_device(device):
    def energy(u):
        return simulate(u, 0.1, len).sum()

    slope = numfuse.grad(energy, memory=1_000_000)(numfuse.asarray(X, device=device))
    assert slope.device == device
    assert_close(slope, numfuse.grad(energy)(X))


def test_running_out_of_memory_loses_nothing(device):
    a = numfuse.ones(100_000, device=device)
    with pytest.raises(MemoryError):
        np.asarray(a[:, None, None] * a[:, None] * a[:1000])
    with pytest.raises(MemoryError):
        numfuse.jit(lambda a: a[:, None, None] * a[:, None] * a[:1000])(a)
    assert a.sum() == 100_000


@pytest.mark.skipif(HAS_DRIVER, reason="there is a GPU")
def test_without_a_driver():
    with pytest.raises(RuntimeError, match="needs NVIDIA's driver"):
        numfuse.zeros(3, device="cuda")
    assert numfuse.ones(3).sum() == 3


@needs_gpu
@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_memory_is_shared_through_dlpack(name):
    library = pytest.importorskip(name)
    a = numfuse.asarray(X, device="cuda") * 2
    theirs = library.from_dlpack(a[::2].T)
    theirs += 1
    a += 1
    assert (a[0, 0], float(theirs[1, 0])) == (X[0, 0] * 2 + 1 + 1, X[0, 1] * 2 + 1 + 1)
    back = numfuse.from_dlpack(theirs)
    back[...] = 7
    np.asarray(back)[0, 0] = 8
    assert (back.device, float(theirs.sum()), a[2, 5]) == ("cuda", 7 * back.size + 1, 7)


@needs_gpu
def test_jax_takes_and_gives_arrays():
    jax = pytest.importorskip("jax")
    theirs = jax.numpy.from_dlpack(numfuse.arange(9, dtype="f4", device="cuda") * 2)
    assert numfuse.from_dlpack(theirs + 1).sum() == 81


@needs_gpu
def test_more_elements_than_32_bits_can_count():
    @simt.jit
    def mark_last(a):
        if simt.grid(1) == len(a) - 1:
            a[simt.grid(1)] = 9

    a = numfuse.ones(2**32 + 6, "uint8", device="cuda")
    mark_last.forall(len(a))(a)
    a[1:] += a[:-1]
    assert (a.sum(), a.argmax(), a.reshape(-1, 2).max(0).tolist()) == (
        2**33 + 19,
        2**32 + 5,
        [2, 10],
    )


LAYOUTS = [lambda a: a, lambda a: a.T.copy().T, lambda a: np.pad(a, 1)[(slice(1, -1),) * a.ndim]]


def on(device, array):
    """With the same strides."""
    whole = array if array.base is None else array.base
    offset = array.ctypes.data - whole.ctypes.data
    flat = numfuse.asarray(whole.ravel("K"), device=device)[offset // array.itemsize :]
    return numfuse.lib.stride_tricks.as_strided(flat, array.shape, array.strides)


@pytest.mark.parametrize("dtype", "fdFD")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_what_the_gpus_libraries_do(device, dtype, layout):
    def check(function, *arrays):
        wanted = function(*arrays)
        found = numfuse.jit(function, strict=True)(*(on(device, array) for array in arrays))
        assert (found.dtype, found.device) == (wanted.dtype, device)
        np.testing.assert_allclose(found, wanted, 0, 300 * np.finfo(dtype).eps * abs(wanted).max())

    values = np.random.default_rng(1).normal(size=(2, 2, 70, 70))
    a, b = (values + 1j * values[::-1] if dtype.isupper() else values).astype(dtype)
    a = layout(a @ a.conj().mT + 70 * np.eye(70, dtype=dtype))
    b = layout(b[:, :, :9].copy())
    check(lambda a, b: a @ b, a, b)
    check(lambda a, b: b[0].T @ a, a, b)
    check(lambda a, b: np.linalg.solve(a, b) + np.linalg.solve(a[0], b[0, :, 1])[:, None], a, b)
    check(lambda a: np.linalg.inv(a) + np.linalg.cholesky(a), a)
    check(lambda b: np.fft.ifft(np.fft.fft(b, 12), 50, 1, "ortho"), b)
    check(lambda b: np.fft.irfft(b * 1j, 10) + np.fft.irfft(b, 21)[..., :10], b)
    check(lambda b: np.fft.rfft2(b.real.copy()), b)
    with pytest.raises(np.linalg.LinAlgError):
        numfuse.jit(lambda a: np.linalg.inv(a * 0))(on(device, a))


def test_a_time_loop_runs_as_graphs(device):
    def steps(u, count):
        for _ in range(count):
            v = np.roll(u, 1, 0) - u
            u = u + v / (1 + np.abs(v).max())
            u[0, 0] = u[1, 1]
        return u

    with counting() as counts:
        found = numfuse.jit(steps)(numfuse.asarray(X, device=device), 500)
    assert_same(found, steps(X, 500))
    assert counts["graphs_launched"] > 20  # So the host waited for no scalar.


EVERY_KIND = """
a = np.random.rand(300, 200)
for dtype in "?bHqefdFD":
    b = a.astype(dtype)
    print((b * b[0])[1:].T.copy()[1, 2], b.sum(), b.cumsum(0)[1, 1], np.roll(b, 1, 1).max(0)[0])
from numfuse import simt

@simt.jit
def kernel(x, out):
    tile, t = simt.shared.array(64, np.float64), simt.threadIdx.x
    tile[t] = simt.shfl_xor_sync(-1, x[t], 1) * simt.ballot_sync(-1, t > 3)
    simt.syncthreads()
    for k in range(t):
        tile[t] *= tile[t] + k
    simt.atomic.add(out, 0, tile[t])

def total(x):
    out = np.zeros(1)
    kernel[1, 64](x, out)
    return out[0]

print(np.grad(total)(a[0])[0])
print(np.searchsorted(a[0], a)[a > 0.5].argmin(), np.exp(a)[0, 0])
if {has_libdevice}:
    print((np.sin(a) ** a % 3).sum())
"""


@pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not installed")
def test_the_assembly_is_valid(python, tmp_path):
    script = EVERY_KIND.format(has_libdevice=bool(_cuda.find_file("libdevice")))
    python(script, DEVICE="cuda-emulated", DUMP=tmp_path / "dump")
    files = sorted(tmp_path.glob("dump/*.ptx"))
    assert len(files) > 20
    for path in files:
        subprocess.run(["ptxas", "-arch=sm_90", path, "-o", tmp_path / "code"], check=True)
