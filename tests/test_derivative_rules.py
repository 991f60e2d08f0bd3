"""The derivative of each compiled operation."""

import linecache
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg
import scipy.special

import numfuse
from differences import check_derivatives, check_gradient

_random = np.random.default_rng(0)
A, B = _random.uniform(0.2, 0.8, (2, 5, 7))
V = _random.uniform(0.2, 0.8, 7)
Z, W = A + 1j * B, B - 0.5j * A[::-1]
M = _random.normal(size=(6, 6)) + 4 * np.eye(6)
R = _random.normal(size=(6, 5))
STACK = _random.normal(size=(3, 6, 6)) + 4 * np.eye(6)
ROWS = np.array([3, 0, 3, -1])
COLUMNS = np.array([1, 1, 1, 6])

TABLE = (Path(__file__).parent.parent / "src/support/elementwise.def").read_text()
UFUNCS = [
    ufunc
    for name in re.findall(r'^NF_OP\(\w+,\s+"(\w+)"', TABLE, re.MULTILINE)
    if isinstance(ufunc := getattr(np, name, None), np.ufunc)
    and "d" * ufunc.nin + "->d" in ufunc.types
]


def expression(text):
    """The function of the capital letters in `text`, and its arguments."""
    names = [name for name in dict.fromkeys(re.findall(r"\b[A-Z]+\b", text)) if name in globals()]
    variables = [name for name in names if globals()[name].dtype.kind in "fc"]
    *steps, result = text.split("; ")
    source = f"def f({', '.join(variables)}):\n    {'; '.join([*steps, 'return ' + result])}\n"
    file = f"<{text}>"
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)
    scope = dict(globals())
    exec(compile(source, file, "exec"), scope)
    return scope["f"], *(globals()[name] for name in variables)


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_real_ufunc(ufunc):
    first = A + 1 if ufunc is np.arccosh else A

    def arrays_and_numbers(*operands):
        return ufunc(*operands), ufunc(*[operand[0, 0] for operand in operands])

    check_derivatives(arrays_and_numbers, *(first, B)[: ufunc.nin])


@pytest.mark.parametrize(
    "ufunc",
    [
        u
        for u in UFUNCS
        if u is not np.sign and any(t.startswith("D" * u.nin + "->") for t in u.types)
    ],
    ids=lambda ufunc: ufunc.__name__,
)
def test_complex_ufunc(ufunc):
    check_derivatives(lambda *operands: ufunc(*operands), *(Z, W)[: ufunc.nin])


@pytest.mark.parametrize(
    "text",
    """
    np.where(A > 0.5, A * V, B)
    np.clip(A, 0.3, B + 0.1), A**3, A**-1.5, 2.0**A, (A * 3).astype(complex)
    Z.real * Z.imag, np.angle(Z), (Z * A).conj(), abs(Z[0, 0] * W[1, 1]), Z[1, 1].imag * A
    Z.imag *= Z.real; Z, complex(A[0, 0], A[1, 1]) ** 2
    A.sum(), A.sum(0), A.sum(1), A.mean(), A.var(1), A.std(), STACK.sum((0, 2)), STACK.sum(0)
    A.max(), A.min(0), A.max(1), np.ptp(A), np.nanmax(A), np.nansum(A, 0), STACK.max((0, 2))
    A.prod(), A.prod(0), A.prod(1), STACK.prod((1, 2)) * 1e-3, Z.prod(1)
    A.cumsum(0), A.cumsum(1), A.cumsum(), A.cumprod(0), A.cumprod(1), np.maximum.accumulate(A, 1)
    np.logaddexp.reduce(A, 1), np.hypot.reduce(A, 0)
    np.subtract.reduce(V), np.logaddexp.accumulate(V)
    A.T * 2, A[::-1, ::2] ** 2, (A * A)[1::2, ::-3], A.reshape(7, 5)[2] * A[:, 0], A.T.ravel() ** 2
    np.roll(A, 2, 1) * A, np.roll(A * B, (1, -3), (0, 1)), np.roll(V, 7) * V, np.flip(A) * A
    np.concatenate([A, B * A]), np.stack([V, V * V], 1), np.tile(V, (2, 2)), np.repeat(V, 2) ** 2
    np.pad(A * A, 2), np.pad(A, 1, "edge"), np.pad(A, 2, "wrap"), np.pad(V, 3, "reflect")
    np.diff(A * A), np.gradient(A * A, axis=0), np.trapezoid(V * V), np.outer(V, V), np.kron(V, V)
    np.trace(M * M), np.diag(M) ** 2, np.diag(V * V), np.tril(M * M), np.diagonal(STACK, 1, 1, 2)
    np.broadcast_to(V, (3, 7)) ** 2, A[:, None] * B, A[:, :1] * V, np.meshgrid(V, V * V)[1]
    A[ROWS] ** 2, A[ROWS, COLUMNS] ** 2, A[:, COLUMNS] * A[:, :4], np.take(V * V, COLUMNS)
    A[ROWS, COLUMNS] = V[:4] ** 2; A[ROWS] *= V; A * A
    np.add.at(A, ROWS, V); np.multiply.at(V, COLUMNS, A[0, :4]); A * V
    np.maximum.at(B, ROWS, V); B * V
    np.bincount(COLUMNS, V[:4] ** 2)
    np.interp(A, np.arange(7) / 6, V), np.interp(V, np.sort(B[0]), A[0])
    A[A > 0.5] *= B[A > 0.5]; B[B < 0.4] = A[B < 0.4].cumsum(); A * B, A[B > 0.5].sum()
    M @ R, R.T @ M, M @ M[0], M[0] @ R, M[0] @ M[1], STACK @ R, STACK @ STACK, M.T @ STACK, Z @ W.T
    np.einsum("ij,jk,k", M, R, R[0]), np.tensordot(STACK, M, 2)
    np.cross(A[:, :3], B[:, :3]), np.vdot(Z, W)
    np.linalg.solve(M, R), np.linalg.solve(M, R[:, 0])
    np.linalg.solve(STACK, R), np.linalg.inv(STACK)
    np.linalg.det(STACK / 4), np.linalg.det(M / 4)
    np.linalg.det(Z[:, :5]), np.linalg.solve(Z[:, :5], W)
    np.linalg.cholesky(M @ M.T), np.linalg.cholesky(STACK + 4 * np.eye(6))
    np.linalg.cholesky(Z @ Z.T.conj() + np.eye(5))
    np.linalg.norm(A), np.linalg.norm(A, axis=1), np.linalg.norm(Z), np.linalg.norm(V, 1)
    np.fft.fft(Z), np.fft.ifft(Z, axis=0), np.fft.fft(A, 9)
    np.fft.fft(Z, 4, norm="ortho"), np.fft.fft2(Z)
    np.fft.rfft(A), np.fft.rfft(M), np.fft.rfft(A, 10, norm="forward")
    np.fft.rfft2(A), np.fft.fftshift(A * A)
    np.fft.irfft(Z), np.fft.irfft(Z, 13), np.fft.irfft(Z, 6), np.fft.irfft(Z, 20), np.fft.irfft2(Z)
    np.sort(A) ** 2, np.sort(A, 0), np.sort(A, None), np.take_along_axis(A, np.argsort(B), 1)
    np.median(A), np.median(A[:4], 0), np.polyval(V, A)
    np.polyval([1.0, V[0]], V[1]), np.kron(A, M)
    np.convolve(V, M[0, :4]), np.convolve(M[0, :4], V, "same"), np.convolve(V, V[:3], mode="valid")
    np.convolve(V, (0.25, V[0])), np.convolve(V, 2.0), np.convolve(V, v=[V[1], 1.0])
    np.kron(V, V[0]), np.kron(V[0], V[1]), np.kron(V[:2], STACK), np.median(STACK, (2, 0))
    scipy.special.logsumexp((V, V * V), (0, 1)), np.median((V[0], V[1], V[2]))
    np.linalg.matrix_power(M / 4, 3), np.linalg.matrix_power(M, -2), scipy.fft.rfft(A, workers=2)
    scipy.linalg.solve(M, R), scipy.linalg.inv(M)
    scipy.linalg.det(M / 4), scipy.linalg.cholesky(M + 4 * np.eye(6))
    scipy.linalg.solve_triangular(M, R, lower=True)
    scipy.linalg.cho_solve(scipy.linalg.cho_factor(M @ M.T), R)
    scipy.special.logsumexp(A), scipy.special.logsumexp(A, 1)
    scipy.special.softmax(A, 0), scipy.special.expit(R)
    A.sort(); np.copyto(B, A * V); np.multiply(A, B, out=A); A, B
    """.strip().splitlines(),
    ids=str.strip,
)
def test_operation(text):
    check_derivatives(*expression(text.strip()))


def test_single_precision_stays_single():
    def f(a, m):
        return np.tanh(m @ a).sum(0) * a.max(), np.fft.rfft(a)

    check_derivatives(f, R.astype("f"), M.astype("f") / 4, step=1e-3, tolerance=3e-2)


@pytest.mark.parametrize(
    "text",
    [
        "np.linalg.solve(M, M[0] ** 2).sum() + np.linalg.det(M / 4)",
        "(np.linalg.cholesky(M @ M.T) ** 3).sum()",
        "(abs(np.fft.rfft(V)) ** 3).sum() + (np.fft.irfft(V * V) ** 3).sum()",
        "(np.sort(V) ** np.arange(7)).sum() + V.max() ** 3",
        "V[2] = 0; V.prod() + np.cumprod(V + V[0]).sum()",
    ],
)
def test_second_derivative(text):
    check_gradient(*expression(text))


SPARSE = scipy.sparse.csr_array(np.where(abs(M) > 0.7, M, 0))
LOWER = scipy.sparse.csr_array(np.tril(M))
TWISTED = (SPARSE * (1 + 2j) + 1j * SPARSE.T).tocsc()
FACTORS = scipy.sparse.linalg.splu(TWISTED)
SOLVE = scipy.sparse.linalg.factorized(SPARSE.tocsc())


def test_sparse_products():
    def products(x, r):
        return SPARSE @ x**2, x @ SPARSE, SPARSE.dot(r), r.T @ SPARSE, SPARSE.T @ x, TWISTED @ x

    check_derivatives(products, M[0], R)


def test_sparse_solves():
    def solves(x, z):
        return (
            scipy.sparse.linalg.spsolve(SPARSE, x * x),
            scipy.sparse.linalg.spsolve_triangular(LOWER, x),
            SOLVE(x),
            FACTORS.solve(z),
            FACTORS.solve(z, "H"),
            FACTORS.solve(z, trans="T"),
        )

    check_derivatives(solves, M[0], M[1] + 1j * M[2])


def test_sparse_time_steps():
    def steps(x):
        for _ in range(5):
            x = SOLVE(np.sin(SPARSE @ x))
        return (x * x).sum()

    check_gradient(steps, M[0])


def test_banded_solves():
    bands, positive = M[:4] + np.c_[[0, 9, 0, 0]], M[:2] * [[1j], [0]] + [[0], [9]]

    def solves(x, r):
        return scipy.linalg.solve_banded((2, 1), bands, x * x), scipy.linalg.solveh_banded(
            positive, r
        )

    check_derivatives(solves, M[0], R)


def test_the_reverse_pass_has_a_sparse_matrix_as_it_was():
    matrix = SPARSE.copy()
    _, pull_back = numfuse.vjp(lambda x: matrix @ x, M[0])
    matrix.data *= 5
    assert pull_back(M[1])[0].tolist() == (SPARSE.T @ M[1]).tolist()


def test_a_sparse_matrix_that_changes_between_uses_is_an_error():
    def changing(x):
        values = np.ones(6)
        matrix = scipy.sparse.csr_matrix((values, np.arange(6), np.arange(7)))
        for step in range(9):
            values[:] = step
            x = matrix @ x
        return x.sum()

    with pytest.raises(numfuse.DerivativeError, match=r"line \d+\) has changed"):
        numfuse.grad(changing)(M[0])


@pytest.mark.parametrize(
    ("function", "x", "wanted"),
    [
        (lambda x: abs(x).sum(), [0.0, -2.0], [0, -1]),
        (lambda x: np.maximum(x, 1).sum(), [1.0, 2.0, 0.0], [0.5, 1, 0]),
        (lambda x: np.clip(x, 0, 1).sum(), [0.0, 0.5, 1.0, 2.0], [0.5, 1, 0.5, 0]),
        (lambda x: x.max(), [3.0, 1.0, 3.0], [0.5, 0, 0.5]),
        (lambda x: max(x[0], x[1]), [3.0, 3.0], [1, 0]),
        (lambda x: np.sqrt((x * x).sum()), [0.0, 0.0], [0, 0]),
        (lambda x: np.hypot(x[0], x[1]), [0.0, 0.0], [0, 0]),
        (lambda x: np.arctan2(x[0], x[1]), [0.0, 2.0**-600], [2.0**600, 0]),
        (lambda x: np.where(x > 0, np.log(x), 0).sum(), [2.0, 0.0, -1.0], [0.5, 0, 0]),
        (lambda x: np.sqrt(x).sum(), [0.0, 4.0], [np.inf, 0.25]),
        (lambda x: (0.0**x).sum(), [2.0], [0]),
        (lambda x: (x ** np.arange(3)).sum(), [0.0, 0.0, 0.0], [0, 1, 0]),
        (lambda x: np.logaddexp(x[0], x[1]), [1.0, -np.inf], [1, 0]),
        (lambda x: x.prod(), [0.0, 2.0, 3.0], [6, 0, 0]),
        (lambda x: (np.floor(x) + np.sign(x) + x.astype(int)).sum(), [1.5], [0]),
    ],
)
def test_kinks_and_infinities(function, x, wanted):
    x = np.array(x)
    assert numfuse.grad(function)(x).tolist() == wanted
    assert [numfuse.jvp(function, (x,), (unit,))[1] for unit in np.eye(len(x))] == wanted


def test_the_gradient_by_a_complex_number_is_as_in_jax():
    assert numfuse.grad(lambda z: abs(z) ** 2)(3 + 4j) == pytest.approx(6 - 8j)
