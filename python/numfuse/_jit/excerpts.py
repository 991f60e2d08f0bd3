"""Statements and expressions that run in Python as written, inside the compiled program."""

import ast
import functools
import types
from typing import Any

from . import callbacks
from .frames import Frame
from .source import all_code, jumps_out_of, names_bound, names_captured, names_read
from .values import BOOL, DEAD, INT, UNBOUND, Choice, Refused, Unstageable, Value, is_array

_TEMPLATE = """
def outer({captured}):
    def excerpt(_unbound, _locals, {parameters}):
        {declarations}
{unbinding}
        pass
        _now = _locals()
        return ({results})
"""


def can_run_in_python(node: ast.AST) -> bool:
    return not isinstance(node, ast.stmt) or not jumps_out_of([node])


def _check_variables(frame: Frame, node: ast.stmt | ast.expr, assigned: set[str]) -> None:
    """An excerpt can assign only to its own function's variables."""
    shared = {name for name in assigned if name not in frame.cells and frame.enclosed(name)}
    shared |= {name for n in ast.walk(node) if isinstance(n, ast.Nonlocal) for name in n.names}
    if shared:
        raise Refused(f"it assigns to {min(shared)!r} of an enclosing function")
    if "super" in names_read(node):
        raise Refused("it calls super()")
    if names_read(node) & {"locals", "eval", "exec"}:
        raise Unstageable("it looks at its own variables", frame.state.where)


def _compile(
    frame: Frame,
    statement: ast.stmt,
    captured: list[str],
    parameters: list[str],
    results: list[str],
) -> Any:
    """Its code, whose free variables are `captured`, in order."""
    declared = (("global", frame.scope.globals), ("nonlocal", captured))
    text = _TEMPLATE.format(
        captured=", ".join(captured),
        parameters=", ".join(parameters),
        declarations="".join(f"{how} {', '.join(names)}; " for how, names in declared if names)
        + "pass",
        unbinding="\n".join(f"        if {name} is _unbound: del {name}" for name in parameters),
        results="".join(f"{name!r} in _now, _now.get({name!r}), " for name in results),
    )
    module: Any = ast.parse(text)
    for node in ast.walk(module):
        ast.copy_location(node, statement)
    module.body[0].body[0].body[-3] = statement
    code = list(all_code(compile(module, frame.file, "exec")))[2]
    return code.replace(co_name=frame.state.function_name)


def _only_updates(node: ast.AST, name: str) -> bool:
    updates = {n.target for n in ast.walk(node) if isinstance(n, ast.AugAssign)}
    stores = (
        n
        for n in ast.walk(node)
        if isinstance(n, ast.Name) and n.id == name and not isinstance(n.ctx, ast.Load)
    )
    return all(store in updates for store in stores) and bool(updates)


def run_in_python(frame: Frame, node: ast.stmt | ast.expr, reason: str) -> Value:
    state = frame.state
    assigned = names_bound(node) - frame.scope.globals
    _check_variables(frame, node, assigned)
    cells = {
        name: cell for name in sorted(names_read(node) | assigned) if (cell := frame.enclosed(name))
    }
    # An array that is updated in place is still the same array.
    results = [
        name
        for name in sorted(assigned)
        if not (is_array(cells[name].value) and _only_updates(node, name))
    ]
    statement: Any = node
    if isinstance(node, ast.expr):
        results.append("_value")
        statement = ast.fix_missing_locations(
            ast.copy_location(ast.Assign([ast.Name("_value", ast.Store())], node), node)
        )
    # A function or generator that it makes may outlive it, and must see later assignments.
    captured = sorted(names_captured(node, ast.GeneratorExp) & cells.keys())
    copied = {name: cell.value for name, cell in cells.items() if name not in captured}
    code = _compile(frame, statement, captured, list(copied), results)

    site = callbacks.Site(state, copies_records=False)
    site.user_code.append(
        types.FunctionType(
            code, frame.function.globals, closure=tuple(types.CellType() for _ in captured)
        )
    )
    site.listed(cells[name].value for name in captured if cells[name].value is not DEAD)
    holders = tuple(frame.holder_of(cells[name]) for name in code.co_freevars)
    maker = functools.partial(types.FunctionType, code, frame.function.globals, None, None)
    values = [UNBOUND if value is DEAD else value for value in copied.values()]
    expression = f"{site.call(maker, [holders], {})}({site.listed([UNBOUND, locals, *values])})"
    if state.kernel:
        state.refuse_in_kernel(reason)
    state.note(f"runs in Python: {reason}", is_fallback=True)
    outputs = iter(callbacks.emit(state, site, expression, [BOOL, None] * len(results)))
    for name, is_bound, value in zip(results, outputs, outputs, strict=True):
        if name == "_value":
            return value
        state.write(cells[name], Choice(state.program.cast(is_bound, *INT), [UNBOUND, value], {}))
    return None
