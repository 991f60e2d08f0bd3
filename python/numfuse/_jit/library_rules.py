"""The derivatives of SciPy's products and solves with constant sparse or banded matrices."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy

from .._errors import DerivativeError
from . import rules
from .callbacks import call_back, call_library_for, describe
from .state import State
from .values import Bound, NewArray, Opaque, Value, is_array

_NEEDS_SNAPSHOTS = "snapshots"


def _are_equal(a: Any, b: Any) -> bool:
    if hasattr(a, "indptr") and all(
        numpy.array_equal(getattr(a, name), getattr(b, name))
        for name in ("data", "indices", "indptr")
    ):
        return True
    return bool(a.shape == b.shape and (a != b).nnz == 0)


class _Snapshots:
    """The matrices of one call as it first used them, which is how the reverse pass needs them."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[Any, Any]] = {}  # The original keeps its `id` in use.

    def _copy_of(self, matrix: Any, where: str | None) -> Any:
        key = id(matrix)
        _, copy = self._copies.get(key, (None, None))
        if copy is None:
            copy = matrix.copy()
            self._copies[key] = matrix, copy
        elif where and not _are_equal(matrix, copy):
            raise DerivativeError(
                f"the sparse matrix that is used here ({where}) has changed since the derivative "
                "first used it. Make a new matrix instead"
            )
        return copy

    def call(self, where: str | None, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """The forward pass gives its line, and checks that the matrices are still the same."""
        copies = (self._copy_of(one, where) if hasattr(one, "tocsr") else one for one in args)
        return function(*copies, **kwargs)


def prepare(state: State) -> None:
    """Before an outermost derivative."""
    if _NEEDS_SNAPSHOTS in state.hints.prepared:
        state.matrices = call_back(
            state, _Snapshots, reason=None, runs_user_code=False, effect="shows"
        )


def _product(matrix: Any, is_on_left: bool, dense: Any) -> Any:
    return matrix.T @ dense if is_on_left else dense @ matrix.T


def _by_factors(solver: Any, dense: Any, trans: str = "N") -> Any:
    solve = getattr(solver, "solve", solver)
    if trans == "H":
        return solve(dense.conj()).conj()
    return solve(dense, "T" if trans == "N" else "N")


def _by_solver(solver: Any, matrix: Any, dense: Any, **options: Any) -> Any:
    if solver.__name__ == "spsolve_triangular":
        options["lower"] = not options.get("lower", True)
    return solver(matrix.T, dense, **options)


def _by_bands(solver: Any, counts: Any, bands: Any, dense: Any, **options: Any) -> Any:
    below, above = counts
    rows = [numpy.roll(row, below - i) for i, row in enumerate(bands[::-1])]
    return solver((above, below), numpy.array(rows), dense, **options)


def _by_hermitian(solver: Any, bands: Any, dense: Any, **options: Any) -> Any:
    return solver(bands.conj(), dense, **options)


def _transpose_of(function: Value, args: Sequence[Value]) -> tuple[int, Any, list[Value]] | None:
    """Which argument it is linear in, and the transposed call, with None in that one's place."""
    is_sparse = [type(a) is Opaque and a.matrix is not None for a in args]
    if type(function) is Bound and function.function == "dot":
        return 0, _product, [function.receiver, True, None]
    if type(function) in (Bound, Opaque):
        solver = function.receiver if type(function) is Bound else function
        return (0, _by_factors, [solver, None, *args[1:]]) if type(solver) is Opaque else None
    if function in (operator.matmul, operator.mul) and any(is_sparse):
        return int(is_sparse[0]), _product, [args[int(is_sparse[1])], is_sparse[0], None]
    name = getattr(function, "__name__", "")
    if name in ("solve_banded", "solveh_banded"):
        transpose = _by_bands if name == "solve_banded" else _by_hermitian
        return len(args) - 1, transpose, [function, *args[:-1], None]
    if name.startswith("spsolve") and is_sparse[0]:
        return 1, _by_solver, [function, args[0], None]
    return None


def call_with_rule(
    state: State, function: Value, args: Sequence[Value], kwargs: dict[str, Value], result: Any
) -> Value:
    found = _transpose_of(function, args) if type(result) is NewArray else None
    if found is None or not is_array(args[found[0]]):
        return NotImplemented
    position, transpose, others = found
    is_reversed = not all(level.is_forward for level in state.derivatives)
    if is_reversed and state.matrices is None:
        state.hints.prepared.add(_NEEDS_SNAPSHOTS)
        state.restage()
    where = "{}, line {}".format(*state.where)

    def call(callee: Value, given: Sequence[Value], dense: Value) -> Value:
        kind = NewArray(numpy.promote_types(result.dtype, dense.dtype), result.order)
        values = [dense.astype(kind.dtype, copy=False) if one is None else one for one in given]
        if not is_reversed:
            return call_library_for(
                state, operator.call, [callee, *values], kwargs, kind, describe(function)
            )
        if type(callee) is Bound and callee.function == "dot":
            callee, values = operator.matmul, [callee.receiver, *values]
        checked = None if callee is transpose else where
        arguments = [snapshots, checked, callee, *values]
        return call_library_for(state, _Snapshots.call, arguments, kwargs, kind, describe(function))

    snapshots = state.matrices
    own = [None if i == position else one for i, one in enumerate(args)]
    return rules.linear(
        state,
        lambda dense: call(function, own, dense),
        lambda dense: call(transpose, others, dense),
        args[position],
    )
