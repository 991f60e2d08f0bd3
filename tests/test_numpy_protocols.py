"""Code that NumPy's own arrays, subclasses and generators take part in."""

import copy
import pickle

import numpy
import pytest

import numfuse

SCENARIOS = []
scenario = SCENARIOS.append


@scenario
def shuffling_a_list_of_arrays(np):
    rows = [np.full(2, k) for k in range(5)]
    pairs = list(zip(rows, range(5), strict=True))
    np.random.default_rng(0).shuffle(pairs)
    return pairs, [row is rows[k] for row, k in pairs]


@scenario
def copied_generators(np):
    results = []
    for generator in (np.random.RandomState(1), np.random.default_rng(1)):
        generator.standard_normal(3)
        for twin in (copy.deepcopy(generator), pickle.loads(pickle.dumps(generator))):
            rows = np.arange(8).reshape(4, 2)
            twin.shuffle(rows)
            results += [rows, twin.standard_normal(2)]
    return results


@scenario
def arrays_as_seeds(np):
    seed = np.array([1, 2])
    sequences = np.random.SeedSequence(seed).spawn(2)
    return [
        np.random.default_rng(given).random(2)
        for given in (seed, np.random.PCG64(seed), np.random.MT19937(seed).jumped(), *sequences)
    ]


@scenario
def subclasses_go_first(np):
    a = np.array([[2.0, 1], [0, 3]])
    with pytest.warns(PendingDeprecationWarning):
        return a * np.matrix(a), a ** np.ma.array([-1.0, -1]), a < np.ma.array(a, mask=a > 2)


@scenario
def methods_called_through_the_class(np):
    class Doubled(np.ndarray):
        def __new__(cls, length):
            return np.ndarray.__new__(cls, length)

        def __getitem__(self, key):
            return 2 * np.ndarray.__getitem__(self, key)

    doubled, plain, own = Doubled(2), numpy.zeros(2), np.zeros(2)
    for array in (doubled, plain, own):
        np.ndarray.fill(array, 3)
    return doubled[0], np.ndarray.tolist(plain), np.ndarray.__add__(own, 1)


@scenario
def functions_as_keys(np):
    class Handler:
        def __array_function__(self, function, types, args, kwargs):
            return {np.sum: "sum"}.get(function)

        def __array_ufunc__(self, ufunc, method, *inputs):
            return ufunc == np.add, ufunc != np.add, ufunc == np.subtract

    return np.sum(Handler()), np.ones(2) + Handler()


@scenario
def requiring_ownership(np):
    a = np.zeros(4)
    np.require(a, requirements="O")[0] = 1
    np.require(a[1:], requirements="O")[0] = 2
    return a


@pytest.mark.parametrize("play", SCENARIOS)
def test_it_agrees_with_numpy(play):
    assert repr(play(numfuse)) == repr(play(numpy))


def test_round_trips_through_numpy_build_no_chain(python):
    script = """
        x = np.ones(50)
        for _ in range(50_000):
            x = np.asarray(numpy.asarray(x))
            x = np.from_dlpack(numpy.from_dlpack(x))
        x += 1
        print(x.sum(), sum(type(o) is memoryview for o in __import__("gc").get_objects()) < 10)
        del x
    """
    assert python(script) == "100.0 True"


def test_numpys_own_shuffle_refuses_rather_than_losing_rows(python):
    script = """
        rows = np.arange(8).reshape(4, 2)
        try:
            numpy.random.shuffle(rows)
        except UserWarning:
            print(rows.ravel())
    """
    assert python(script) == "[0 1 2 3 4 5 6 7]"
