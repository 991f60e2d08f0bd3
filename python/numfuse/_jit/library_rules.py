"""The derivatives of what compiled code has SciPy do with sparse matrices."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy

from . import rules
from .callbacks import call_library_for
from .state import State
from .values import Bound, NewArray, Opaque, Value, is_array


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
    if getattr(function, "__name__", "").startswith("spsolve") and is_sparse[0]:
        return 1, _by_solver, [function, args[0], None]
    return None


def call_with_rule(
    state: State, function: Value, args: Sequence[Value], kwargs: dict[str, Value], result: Any
) -> Value:
    found = _transpose_of(function, args) if type(result) is NewArray else None
    if found is None or not is_array(args[found[0]]):
        return NotImplemented
    position, transpose, others = found
    state.has_sparse_rules = True

    def call(callee: Value, given: Sequence[Value], dense: Value) -> Value:
        kind = NewArray(numpy.promote_types(result.dtype, dense.dtype), result.order)
        values = [dense.astype(kind.dtype, copy=False) if one is None else one for one in given]
        return call_library_for(state, callee, values, kwargs, kind)

    own = [None if i == position else one for i, one in enumerate(args)]
    return rules.linear(
        state,
        lambda dense: call(function, own, dense),
        lambda dense: call(transpose, others, dense),
        args[position],
    )
