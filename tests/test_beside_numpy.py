"""The fallback, and memory that NumPy and other libraries can see."""

import copy
import gc
import importlib
import inspect
import pickle

import numpy
import pytest
import scipy.linalg

import numfuse
from oracle import assert_like_numpy, assert_same, counting

SIZES = [10, 100_000]  # A small shared operand is copied, and a large one is read at once.


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("path", ["", ".linalg", ".fft", ".random", ".lib.stride_tricks", ".ma"])
def test_every_public_name_exists(path):
    theirs, ours = (importlib.import_module(root + path) for root in ("numpy", "numfuse"))
    public = [name for name in dir(theirs) if not name.startswith("_")]
    assert [name for name in public if not hasattr(ours, name)] == []
    assert set(ours.__all__) <= set(dir(theirs))


def test_every_method_and_attribute_exists():
    public = [name for name in dir(numpy.ndarray) if not name.startswith("_")]
    a = numpy.eye(2)
    assert [n for n in public if hasattr(a, n) != hasattr(numfuse.array(a), n)] == []


def test_functions_look_like_numpys():
    assert (numfuse.add.nin, numfuse.add.__name__, numfuse.sum.__doc__) == (
        2,
        "add",
        numpy.sum.__doc__,
    )
    assert isinstance(numfuse.sin, numfuse.ufunc)
    assert inspect.signature(numfuse.roll) == inspect.signature(numpy.roll)
    assert pickle.loads(pickle.dumps(numfuse.exp)) is numfuse.exp
    assert type("Layer", (), {"activate": numfuse.negative})().activate(1) == -1


@pytest.mark.parametrize(
    "program",
    [
        lambda np: np.linalg.eigh(np.eye(3) * 2).eigenvalues,
        lambda np: np.fft.rfft(np.arange(8.0) + 1),
        lambda np: np.unique(np.arange(9) % 4, return_counts=True),
        lambda np: np.block([[np.ones((1, 1)) * 2, np.zeros((1, 1))]]),
        lambda np: np.add.reduceat(np.arange(8) * 2, [0, 3]),
        lambda np: np.apply_along_axis(np.sum, 0, np.eye(3) + 1),
        lambda np: np.fromfunction(lambda i, j: np.maximum(i, j), (2, 3)),
        lambda np: np.mgrid[:2, 0:1:3j] + np.r_[np.ones(2) * 2, 5],
        lambda np: copy.copy(np.r_)[1, 2] + pickle.loads(pickle.dumps(np.mgrid))[0:2],
        lambda np: np.random.default_rng(5).normal(size=4) + np.random.RandomState(5).rand(4),
        lambda np: (np.random.seed(3), np.random.rand(3))[1],
        lambda np: divmod(np.arange(5) + 1, 2),
        lambda np: [1, 2, 3] + np.arange(3),  # noqa: RUF005
        lambda np: np.array(["a", "b"]) == "a",
        lambda np: np.ones((1,) * 9).sum(),
        lambda np: np.emath.sqrt(np.zeros(2) - 1),
        lambda np: scipy.linalg.solve(np.eye(2) * 2, np.ones(2) + 1),
        lambda np: (repr(np.eye(2) / 3), str(np.arange(2000) + 1), f"{np.ones(()) * 2:.2f}"),
        lambda np: (3 in np.arange(3) + 1, (np.eye(2) * 2).tolist(), int(np.ones(()))),
        lambda np: (copy.copy(np.eye(2).T + 1), copy.deepcopy([np.eye(2) + 1])),
    ],
)
def test_fallbacks_match_numpy(program):
    assert_like_numpy(program)


def test_fallback_results_are_adopted_and_stay_lazy():
    a = numfuse.random.default_rng(0).random(100_000)
    b = numfuse.sort(a)
    with counting() as grown:
        c = (a + b) * (a - b)
    assert (type(c), grown["kernels_launched"]) == (numfuse.ndarray, 1)


def test_other_dtypes_stay_numpys_and_count_as_arrays():
    words = numfuse.array(["a", "b"])
    assert type(words) is numpy.ndarray
    assert isinstance(words, numfuse.ndarray)
    assert isinstance(numfuse.ones(2), numpy.ndarray)
    assert not issubclass(numfuse.ndarray, numpy.ndarray)


def test_subclassing_ndarray_subclasses_numpys():
    class Tagged(numfuse.ndarray):
        pass

    tagged = (numfuse.ones(2) * 2).view(Tagged)
    assert (type(tagged + 1), tagged.tolist()) == (Tagged, [2, 2])


def test_a_fallback_writes_after_pending_reads():
    def program(np):
        a = np.arange(5.0) * 2
        before = a + 1
        assert np.cumsum(a, out=a) is a
        np.add.at(a, [0, 0], 1)
        numpy.copyto(a[3:], -1)
        return before, a

    assert_like_numpy(program)


@pytest.mark.parametrize("size", SIZES)
def test_wrapped_memory_is_never_stale_or_read_late(size):
    theirs = numpy.zeros(size)
    ours = numfuse.asarray(theirs)
    pending = [ours + 1, numfuse.ones(size) + theirs, numfuse.array(theirs) + 1]
    theirs[:] = 7
    ours[1:] += 1
    assert (theirs[0], theirs[-1], ours[0]) == (7, 8, 7)
    assert_same(pending, [numpy.ones(size)] * 3)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("export", [numpy.asarray, memoryview, numpy.from_dlpack, numpy.ravel])
def test_exported_memory_is_never_stale_or_read_late(export, size):
    ours = numfuse.ones(size) * 2
    earlier = ours + 1
    theirs = export(ours)
    later = ours + 1
    theirs[0] = 9.0
    ours[1:] = ours[:-1]
    assert (theirs[1], theirs[2], earlier[0], later[0]) == (9, 2, 3, 3)


def test_two_wrappers_of_one_memory_overlap():
    def program(np):
        memory = numpy.arange(100_000.0)
        np.add(np.asarray(memory[:-1]), 1, out=np.asarray(memory[1:]))
        return memory

    assert_like_numpy(program)


def test_sharing_ends_with_the_last_outside_reference():
    def launches(a):
        with counting() as grown:
            _ = (a + 1) * 2
        return grown["kernels_launched"]

    theirs = numpy.ones(100_000)
    ours = numfuse.asarray(theirs)
    assert launches(ours) == 2
    del theirs
    assert launches(ours) == 1
    view = numpy.asarray(ours)[1:]
    assert launches(ours) == 2
    del view
    gc.collect()
    assert launches(ours) == 1
    address = ours.ctypes.data
    ours[1:-1] = ours[2:] + ours[:-2]
    assert (launches(ours), ours.ctypes.data) == (2, address)


def test_read_only_memory_stays_read_only():
    a = numfuse.frombuffer(bytes(8), "uint8")
    with pytest.raises(ValueError, match="read-only"):
        a += 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        a.flags.writeable = True


def test_numpys_operands_on_the_left_stay_lazy():
    a = numfuse.ones(100_000)
    with counting() as grown:
        b = numpy.float64(2) * a + numpy.sqrt(a)
    assert (type(b), grown["kernels_launched"], grown["numpy_fallbacks"]) == (numfuse.ndarray, 1, 0)
    theirs = original = numpy.ones(100_000)
    theirs += b
    assert theirs is original
    assert theirs[-1] == 4


def test_pickles_hold_numpy_arrays():
    data = pickle.dumps(numfuse.eye(2) * 3)
    assert b"numfuse" not in data
    assert_same(pickle.loads(data), numpy.eye(2) * 3)
