"""Creation, indexing and shapes: values, strides, and whether a write reaches the base."""

import numpy
import pytest

import numfuse
from oracle import assert_like_numpy, assert_same, counting

COMPILED = """
a[1]; a[-1, 2:]; a[..., ::-2]; a[:, None, 1:99]; a[2:1]; a[1, 2, 3, ...]; a[np.int8(1), -9:2]
a.T; a.transpose(1, 0, 2); np.transpose(a, [2, 0, -2]); a.swapaxes(0, 2); np.moveaxis(a, 0, -1)
a.reshape(6, -1); a.T.reshape(-1); a[:, :, ::2].reshape(12, 3); a[:, :, :4].reshape(12, 2, 2)
a[:, :, :4].reshape(-1); a.ravel(); a[::2].ravel(); a.flatten(); a[:1].squeeze(); np.flip(a, 1)
np.expand_dims(a, -1); np.broadcast_to(a[0, 0], (2, 6)); a.real; a.imag; a.conj(); (a * 1j).imag
a.copy(); a.T.copy(); np.copy(a.T); np.array(a.T); np.asarray(a); np.ascontiguousarray(a.T)
np.asfortranarray(a); a.astype(float, copy=False); a.swapaxes(0, 1).astype('f4'); +a; a.T + a.T
np.roll(a, 2); np.roll(a.T, (1, -7), (0, 2)); np.roll(a, 0, 1); np.roll(a[:0], 1, 0)
np.concatenate([a]); np.concatenate((a.T, a.T[:0], a.T), -3); np.stack([a, a + 1], 1)
np.hstack([a[0, 0], a[1, 1]]); np.vstack([a[0], a[1, 1]]); np.pad(a, 2); np.pad(a.T, (1, 0))
np.pad(a, [(1, 2), (0, 0), (3, 1)], 'wrap'); np.pad(a, 2, 'reflect'); np.pad(a.T, 2, 'symmetric')
np.pad(a, 7, 'edge'); np.pad(a, 1, constant_values=2.5); np.zeros_like(a.T); np.ones_like(a, 'i1')
np.full_like(a[::2].swapaxes(1, 2), 7); np.zeros((2, 3), bool, 'F'); np.ones(()); np.full(3, 1j)
np.arange(3); np.arange(9000); np.arange(7, -20000, -3); np.arange(0.1, 999, 0.07)
np.arange(5000, dtype=float); np.linspace(-1, 2.3, 9001); np.linspace(0, 1, 5000, endpoint=False)
np.eye(3); np.array([[1, 2], [3, 4.5]]); np.linalg.norm(a, axis=1); np.where(a > 9, a, 0)
a[[2, 0]]; a[a > 50]; a[:, [1]]; a.diagonal(); a.mT; np.split(a, 3)[1]; np.cumsum(a, 1)
a.reshape(-1, order='F'); np.lib.stride_tricks.sliding_window_view(a, 2, 1)
np.einsum('iij', a[:, 1:])
"""
IN_NUMPY = """
a[True]; a.view('u1'); np.rot90(a); np.atleast_3d(a[0]); np.tile(a, 1)
np.lib.stride_tricks.as_strided(a, (3,), (16,))
np.pad(a, 9, 'wrap'); np.meshgrid(a[0, 0], a[1, 1], copy=False)[0].copy(); np.ndarray((3,), 'f8', a)
"""


def listed(text):
    return text.strip().replace("\n", "; ").split("; ")


def evaluate(np, expression):
    a = np.arange(72.0).reshape(3, 4, 6).copy()
    result = eval(expression)
    before = numpy.array(result)
    if result.flags.writeable:
        result[...] = 1
    return before, result, a, result.flags.writeable, result.flags.c_contiguous, result is a


@pytest.mark.parametrize("expression", listed(COMPILED) + listed(IN_NUMPY))
def test_matches_numpy(expression):
    assert_like_numpy(lambda np: evaluate(np, expression))


@pytest.mark.parametrize("expression", listed(COMPILED) + listed(IN_NUMPY))
def test_only_what_has_no_compiled_form_falls_back(expression):
    with counting() as grown:
        result = eval(expression, {"np": numfuse, "a": numfuse.ones((3, 4, 6))})
    assert type(result) is numfuse.ndarray
    assert (grown["numpy_fallbacks"] > 0) == (expression in listed(IN_NUMPY))


BAD = """
a[3]; a[0, 0, 0]; a[..., ...]; a[::0]; a[1.5]; a[[0, 9]] = 1; a[0] = a; a[:] = 'x'; del a[0]
a + a.T; a += a[None]; a[0, 0] = a[0]; i += 0.5; i + 300; i[0] = 300; i[:] = np.nan; i ** -1
a & a; -(a > 0); a.reshape(5); a.reshape(-1, -1); a.transpose(0, 0); a.sum(2); a.sum((0, 0))
a.argmax((0, 1)); a[:0].max(); a @ a; a @ 2; np.concatenate([a, a.T]); np.concatenate([])
np.stack([a, a[1:]]); np.roll(a, 1, 5); np.roll(a, (1, 2, 3), (0, 1)); np.pad(a, -1); bool(a)
np.zeros(-1); np.zeros((2**40, 2**40)); np.zeros(2, 'no'); np.zeros(1.5); np.broadcast_to(a, (4,))
np.broadcast_to(a, (2, 3, 4))[0] = 1; np.add(a); np.add(a, a, out=a[0]); np.sqrt(a, out=i)
np.where(a, a); a.squeeze(0); len(a[0, 0, ...]); iter(a[0, 0, ...]); hash(a); a.nothing; np.nothing
a.shape = 5; float(a); a.astype('no'); np.arange(0, 9000, 0); np.linspace(0, 1, -1); a.sum(no=1)
"""


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("statement", listed(BAD))
def test_bad_input_raises_numpys_exception_and_changes_nothing(statement):
    outcomes = []
    for np in (numfuse, numpy):
        names = {"np": np, "a": np.ones((3, 4)) * 2, "i": np.ones((3, 4), "int8") * 2}
        with pytest.raises(Exception) as caught:
            exec(statement, names)
        outcomes.append((caught.type.__name__, names["a"], names["i"]))
    assert_same(*outcomes)


@pytest.mark.parametrize(
    "statement",
    [
        "a[1:] = a[:-1]",
        "a[:-1] += a[1:]",
        "a[::-1] = a",
        "a -= a.T",
        "a /= a[0]",
        "a[1:-1, 1:-1] = a[2:, 1:-1] - a[1:-1, :-2]",
        "a[::2] += a[1::2]",
        "a[0, ::2] = a[0, 30:130]",
        "a[...] = np.roll(a, 1, 1)",
        "a[0], a[1] = a[1], a[0]",
        "b = a * 2; a[:] = 0; a += b.T",
        "b = a.reshape(-1); c = a + 1; b[5:] = 3; a += c",
        "a = a.astype(complex); a.imag = a.real.T; a.real += 1",
        "np.matmul(a, a, out=a)",
    ],
)
def test_overlapping_writes(statement):
    def program(np):
        names = {"np": np, "a": np.arange(1.0, 40_001).reshape(200, 200).copy()}
        exec(statement, names)
        return names["a"]

    assert_like_numpy(program)


def test_elements_and_reductions_are_numpys_scalars():
    a = numfuse.arange(4.0)
    element, window = a[2], a[2, ...]
    a += 1
    assert (type(element), type(a.sum()), type(window + 1)) == (numpy.float64,) * 3
    assert (element, float(window), list(a)) == (2, 3, [1, 2, 3, 4])


def test_base_and_flags():
    a = numfuse.zeros((4, 4))
    assert (a.base, a.flags.owndata, a[1:].flags["OWNDATA"]) == (None, True, False)
    assert a[1:].T.base is a
    assert numfuse.fliplr(a).base is a
    assert repr(a.T.flags) == repr(numpy.zeros((4, 4)).T.flags)
    a.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        a += 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        a[1:].setflags(write=True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_changing_an_array_in_place():
    def program(np):
        a = np.arange(6.0) * 2
        a.shape = (2, 3)
        a.flat[1] = -1
        b = a + 1
        b.resize((3, 3), refcheck=False)
        b.sort(0)
        return a, b

    assert_like_numpy(program)


def test_offsets_past_two_gigabytes():
    a = numfuse.empty(2**31 + 64, "int8")
    a[:: 2**30] = 3
    a[-64:] += a[0] * 0 * a[-64:] - a[-64:] + 5
    assert_same(a[:: 2**30] * 2, numpy.array([6, 6, 10], "int8"))
