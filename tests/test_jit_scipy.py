"""SciPy inside a time step leaves the loop around it compiled."""

import numpy
import pytest
import scipy.fft
import scipy.linalg
import scipy.ndimage
import scipy.sparse
import scipy.sparse.linalg
import scipy.special

import numfuse
from oracle import assert_close

SIZE = 30
BANDS = numpy.array([[-1.0] * SIZE, [4.0] * SIZE, [-0.5] * SIZE])
ARRAY = scipy.sparse.dia_array((BANDS, [1, 0, -1]), (SIZE, SIZE)).tocsr()
MATRIX = scipy.sparse.coo_matrix(ARRAY)
FACTORS = scipy.sparse.linalg.splu(ARRAY.tocsc())
COMPLEX_SOLVE = scipy.sparse.linalg.factorized(ARRAY.tocsc() * (1 + 1j))
DENSE_FACTORS = scipy.linalg.lu_factor(ARRAY.toarray())

STEPS = [
    lambda u: ARRAY @ u - u @ ARRAY + ARRAY.T @ u,
    lambda u: MATRIX * u + MATRIX.dot(u) + (ARRAY @ numpy.stack([u, -u], 1))[:, 0],
    lambda u: FACTORS.solve(u) + FACTORS.solve(numpy.stack([u, u], 1))[:, 1],
    lambda u: COMPLEX_SOLVE(u),
    lambda u: scipy.sparse.linalg.spsolve(ARRAY, u),
    lambda u: scipy.linalg.solve_banded((1, 1), BANDS, u, check_finite=False),
    lambda u: scipy.linalg.lu_solve(DENSE_FACTORS, u),
    lambda u: scipy.special.erf(u) + scipy.special.jv(1, abs(u)) * scipy.special.expit(u[0]),
    lambda u: scipy.fft.idct(scipy.fft.dct(u)) + scipy.ndimage.laplace(u, mode="wrap"),
]


def simulate(step, u):
    for _ in range(5):
        u = 0.5 * u + 0.1 * step(u)
    return u


@pytest.mark.parametrize("np", [numpy, numfuse])
@pytest.mark.parametrize("step", STEPS)
def test_even_strict_allows_it(step, np):
    u = numpy.linspace(0, 1, SIZE)
    assert_close(numfuse.jit(simulate, strict=True)(step, np.array(u)), simulate(step, u))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("np", [numpy, numfuse])
def test_a_matrix_that_the_function_makes(np):
    def run(u):
        matrix = scipy.sparse.diags([-1.0, 4.0, -1.0], [-1, 0, 1], (len(u), len(u)), "csc")
        factors = scipy.sparse.linalg.splu(matrix)
        for _ in range(5):
            u[:] = factors.solve(u * 2)
            u = u + 0.1 * (matrix @ u)
        return u

    assert_close(numfuse.jit(run)(np.ones(SIZE)), run(numpy.ones(SIZE)))
    assert numfuse.explain(run, np.ones(SIZE)).count("calls back") == 2  # Both before the loop.


def test_another_dtype_of_matrix_compiles_again():
    product = numfuse.jit(lambda matrix, u: (matrix @ u) * 2, strict=True)
    for matrix in (ARRAY, ARRAY * 1j, ARRAY[:7], ARRAY.astype("f4")):
        assert_close(
            product(matrix, numpy.ones(SIZE, "f4")),
            product.__wrapped__(matrix, numpy.ones(SIZE, "f4")),
        )
