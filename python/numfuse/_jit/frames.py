"""The variables of one call of a function, and how names are found."""

import ast
import enum
import types
from collections.abc import Callable

from .callbacks import call_back, write_outside
from .containers import bound_or_fail
from .source import FunctionNode, scope_of
from .state import State
from .values import DEAD, STAGED_MARK, UNBOUND, Cell, Function, Opaque, Unstageable, Value


def _set_contents(holder: types.CellType, value: object) -> None:
    holder.cell_contents = value
    if value is UNBOUND:
        del holder.cell_contents


class Flow(enum.IntEnum):
    """How the statement before has ended. From `BREAK` on, a loop does not go on."""

    NORMAL = 0
    CONTINUE = 1
    BREAK = 2
    EXHAUSTED = 3
    RETURN = 4


class Frame:
    def __init__(
        self, state: State, function: Function, node: FunctionNode, arguments: dict[str, Value]
    ) -> None:
        self.state = state
        self.function = function
        self.scope = scope_of(node)
        self.file = function.file
        self.cells = {
            name: state.new_cell((state.path, name), arguments.get(name, UNBOUND))
            for name in sorted(self.scope.locals)
        }
        self._names = {cell: name for name, cell in self.cells.items()}
        for cell in self.cells.values():
            if cell.key in state.hints.captured:
                made = call_back(state, types.CellType, reason=None)
                cell.holder = Opaque(made.handle, types.CellType, is_library=True)
                self._tell_python(cell)
        self.flow = state.new_cell((state.path, "<flow>"), int(Flow.NORMAL))
        self.result = state.new_cell((state.path, "<result>"), DEAD)

    def among(self, names: set[str]) -> Callable[[Cell], bool]:
        """A test of liveness: of this frame's variables, only these are live."""
        return lambda cell: self._names.get(cell, "") in names or cell not in self._names

    def enclosed(self, name: str) -> Cell | None:
        """The variable of this function or of one around it, unless `name` is a global."""
        if name in self.scope.globals:
            return None
        if name in self.cells:
            return self.cells[name]
        function, outside = self.function, self.state.outside
        if function.parent is not None:
            return function.parent.enclosed(name)
        free = getattr(function.source, "co_freevars", ())
        if function.place is None or name not in free:
            return None
        closure = outside.step(function.place, "attribute", "__closure__")
        return outside.closure_variable(outside.step(closure, "item", free.index(name)))

    def load(self, name: str) -> Value:
        state = self.state
        cell = self.enclosed(name)
        if cell is not None:
            exception = "UnboundLocalError" if name in self.cells else "NameError"
            bound = bound_or_fail(
                state, cell.value, exception, f"the variable {name!r} has no value here"
            )
            if bound is not cell.value and name in self.cells:
                state.write(cell, bound)
            return bound
        value = state.outside.cell(state.outside.global_place(self.function.globals, name)).value
        return bound_or_fail(state, value, "NameError", f"name {name!r} is not defined")

    def store(self, name: str, value: Value) -> None:
        outside = self.state.outside
        cell = self.enclosed(name) or outside.cell(
            outside.step(outside.root(self.function.globals), "item", name)
        )
        if cell.place is None:
            self.state.write(cell, value)
            self._tell_python(cell)
        else:
            write_outside(self.state, cell, value)

    def holder_of(self, cell: Cell) -> Opaque:
        """The variable as one of Python's closure cells."""
        if cell.place and cell.place.parent:
            return Opaque(
                self.state.outside.handle(cell.place.parent), types.CellType, is_library=True
            )
        if cell.holder is None:
            if cell.key in self.state.hints.captured:
                raise Unstageable("Python needs the variable of a comprehension", self.state.where)
            self.state.hints.captured.add(cell.key)
            self.state.restage()
        return cell.holder

    def _tell_python(self, cell: Cell) -> None:
        if cell.holder is not None:
            call_back(
                self.state,
                _set_contents,
                cell.holder,
                cell.value,
                reason=None,
                runs_user_code=False,
            )

    def move_to(self, node: ast.stmt | ast.expr) -> None:
        if STAGED_MARK not in self.function.globals:
            self.state.move_to(self.file, node.lineno)
