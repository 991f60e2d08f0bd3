"""What gets fused, stored and compiled, by the counts in `stats()`."""

import numpy
import pytest

import numfuse as np
from oracle import assert_same, counting


def test_a_stencil_is_one_kernel_with_no_temporary(python):
    printed = python("""
        a, b = np.arange(1e6) ** 2, np.zeros(10**6)
        np.sync()
        before = np.stats()
        b[1:-1] = 0.25 * (a[:-2] + a[2:]) - 0.5 * a[1:-1]
        np.sync()
        print([np.stats()[key] - before[key] for key in ("kernels_launched", "peak_bytes")], b[9])
    """)
    assert printed == "[1, 0] 0.5"


@pytest.mark.parametrize(
    ("statements", "kernels"),
    [
        ("c = np.exp(a) * b + a.T", 1),
        ("c = np.roll(a, 1, 0) + np.roll(a * 2, -1, 1)", 1),
        ("c = np.pad(a, 1)[2:, 1:-1] - np.concatenate([b[1:], b[:1]])", 1),
        ("c = np.stack([a, b]).sum(0)", 1),
        ("c = a.copy(); c[1:-1, 1:-1] += a[2:, 2:]", 1),
        ("a += b; b *= a; c = a - b", 1),
        ("a[1:-1] = a[2:] + a[:-2]", 1),
        ("a[::2] += a[1::2]", 1),
        ("c = (a * b).sum()", 1),
        ("c = (a + b) @ a[0]", 1),
        ("c = a.reshape(-1, 3, 3) @ b.reshape(-1, 3, 3) + 1", 1),
        ("a -= b; c = (a * a).sum()", 1),
        ("c, d = a.min(1), a.max(1)", 1),
        ("c = np.sqrt(((a[:, None, :3] - b[:, :3]) ** 2).sum(-1)).sum(1)", 1),
        ("c = a - a.mean(1, keepdims=True)", 2),
        ("c = np.exp(a); c = c[2:] + c[1:-1] + c[:-2]", 2),
        ("np.exp(a) + b", 0),
    ],
)
def test_kernels_launched(statements, kernels):
    results = []
    for library in (numpy, np):
        a = library.arange(90_000.0).reshape(300, 300).copy() % 5
        names = {"np": library, "a": a, "b": a[::-1] + 1}
        with counting() as grown:
            exec(statements, names)
        results.append([names.get(name, 0) for name in "abcd"])
    assert grown["kernels_launched"] == kernels
    for actual, expected in zip(*results, strict=True):
        numpy.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-12)


def test_a_temporary_that_is_only_reduced_is_never_stored(python):
    printed = python("""
        x = np.arange(20_000.0)
        print(np.abs(x[:, None] - x).max(), np.stats()["peak_bytes"] < 10**6)
    """)
    assert printed == "19999.0 True"


def test_an_unstored_array_is_computed_before_its_inputs_change():
    a = np.arange(1000.0)
    with counting() as grown:
        kept = (a * 2,)
        total = np.sum(*kept)  # The tuple's is the only reference, so it looks like a temporary.
        a[0] = 5
    assert (total, grown["kernels_launched"]) == (999_000, 2)
    assert_same(kept[0], numpy.arange(1000.0) * 2)


def test_new_sizes_offsets_and_scalars_compile_nothing():
    def run(rows, columns, first, scale):
        a = np.ones((rows, columns))
        np.sync()
        return (a[first:, 1:] * scale + a[: rows - first, :-1]).sum()

    run(50, 50, 1, 2)
    with counting() as grown:
        totals = [run(31, 77, 20, 0.5), run(1000, 900, 3, -7)]
    assert (totals, grown["kernels_compiled"]) == ([11 * 76 * 1.5, 997 * 899 * -6], 0)


@pytest.mark.parametrize(
    "step",
    ["u[1:-1] += 0.1 * (u[2:] - u[:-2])", "u = u + 0.1 * (np.roll(u, 1) - u); u = np.tanh(u)"],
)
def test_a_long_loop_stops_compiling_and_runs_in_constant_memory(python, step):
    printed = python(f"""
        import resource
        u = np.linspace(0, 1, 2500)
        for step in range(100_000):
            {step}
            if step in (2000, 99_999):
                now = np.stats()
                resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
                print(now["kernels_compiled"], now["compile_seconds"], now["peak_bytes"], resident)
    """)
    early, late = (line.split() for line in printed.splitlines())
    assert early[:3] == late[:3]
    assert int(late[3]) - int(early[3]) < 2048


@pytest.mark.cpu
def test_inputs_that_only_the_trace_keeps_alive_are_bounded(python):
    printed = python("""
        total = np.zeros(5_000_000)
        for _ in range(30):
            total += np.asarray(numpy.ones(5_000_000))
        print(total[-1], np.stats()["peak_bytes"] < 450e6)
    """)
    assert printed == "30.0 True"


def test_a_very_long_expression():
    def program(library):
        x = library.arange(100.0)
        for i in range(20_000):
            x = x * 0.5 + i if i % 7 else x[::-1] - x
        return x

    assert_same(program(np), program(numpy))


@pytest.mark.cpu
def test_a_row_that_is_overwritten_is_copied_instead_of_the_result(python):
    printed = python("""
        @np.jit
        def relax(a, k):
            a[...] = np.minimum(a, a[:, k, None] + a[k])

        a = numpy.arange(1e6).reshape(1000, 1000)[::-1].copy()
        relax(a, 999)
        print(np.stats()["peak_bytes"] < 1_000_000, a[0, 999])
    """)
    assert printed == "True 999999.0"


def test_a_loop_over_small_blocks_makes_few_plans(compiled):
    a, b = np.arange(8.0**4).reshape(8, 8, 8, 8) + 0, np.ones((8, 8, 8, 8))
    with counting() as grown:
        for index in numpy.ndindex(8, 8, 8):
            a[index] += b[index[::-1]]
    assert grown["cache_hits"] > 500
    assert_same(a, numpy.arange(8.0**4).reshape(8, 8, 8, 8) + 1)


def test_components_and_their_sums_share_a_pass():
    def collide(np, f, weights):
        density = f.sum(-1, keepdims=True)
        return np.stack([(f + density * weights)[..., i] * i for i in range(9)], -1)

    given = numpy.arange(90_000.0).reshape(100, 100, 9), numpy.arange(9.0)
    arrays = [np.array(x) for x in given]
    with counting() as grown:
        result = collide(np, *arrays)
    assert grown["kernels_launched"] == 1
    assert_same(result, collide(numpy, *given))


def test_narrow_components_are_not_unrolled(python, tmp_path):
    script = "print((np.ones((5000, 23), 'u1') + np.arange(23, dtype='u1'))[7, 22])"
    assert python(script, DUMP=tmp_path / "dump") == "23"
    kernels = "".join(path.read_text() for path in (tmp_path / "dump").glob("*outline*"))
    assert 0 < kernels.count("nf.store") < 5
