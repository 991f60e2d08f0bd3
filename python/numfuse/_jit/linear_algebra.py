"""The commonest of `numpy.linalg`, as direct calls of NumPy's LAPACK loops."""

import functools
from typing import Any

import numpy

from .. import _core
from .._compositions.parts import borrow_loop, np
from .._core import NotCompiled
from .callbacks import call_back
from .merging import branch
from .state import State
from .values import Value

# The name of each one's loop, and how many arrays it takes.
COMPILED: dict[Any, tuple[str, int]] = {
    numpy.linalg.solve: ("solve", 2),
    numpy.linalg.inv: ("inv", 1),
    numpy.linalg.cholesky: ("cholesky_lo", 1),
    numpy.linalg.det: ("det", 1),
}


def call(state: State, function: Any, arrays: list[Value]) -> Value:
    name, count = COMPILED[function]
    if len(arrays) != count or any(array.dtype.char not in "fdFD" for array in arrays):
        raise NotCompiled("it has no compiled form for these arguments", False)
    matrices, last = arrays[0], arrays[-1]
    core = 1 if last.ndim == 1 and count == 2 else 2
    if (
        matrices.ndim < 2
        or last.ndim < core
        or (count == 2 and last.ndim > 2 and matrices.ndim > 2 and not _stack_alike(state, arrays))
        or not state.program.are_equal(matrices.shape[-1], matrices.shape[-2])
        or not state.program.are_equal(matrices.shape[-1], last.shape[-core])
    ):
        raise NotCompiled("its matrices may not be square or of one size", False)
    returned = numpy.result_type(*(array.dtype for array in arrays))
    computed = numpy.promote_types(returned, float)
    loop = name + "1" * (core == 1)
    stack = matrices.shape[:-2] or last.shape[:-core]
    result = np.empty(stack if name == "det" else (*stack, *last.shape[-core:]), computed)
    _core.call_routine(borrow_loop(loop, *[computed] * (count + 1)), result, *arrays)
    if name == "det":
        return result.astype(returned, copy=False) if stack else result.astype(returned)[()]

    # A loop that fails fills its result with NaN, and only NumPy can tell that from NaN going in.
    def ask_numpy() -> None:
        if state.export:
            why = "Matrix is not positive definite" if name == "cholesky_lo" else "Singular matrix"
            is_finite = functools.reduce(np.logical_and, (np.isfinite(a).all() for a in arrays))
            state.program.fail_if(is_finite, "LinAlgError", why)
            return
        call_back(
            state,
            function,
            *arrays,
            reason=None,
            only_reads=True,
            runs_user_code=False,
            effect="shows",
        )

    corners = result[(..., *[slice(1)] * core)]
    branch(state, np.isnan(corners).any(), ask_numpy, lambda: None)
    return result.astype(returned, copy=False)


def _stack_alike(state: State, arrays: list[Value]) -> bool:
    one, other = (array.shape[:-2] for array in arrays)
    return len(one) == len(other) and all(map(state.program.are_equal, one, other))
