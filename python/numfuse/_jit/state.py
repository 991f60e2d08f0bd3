"""The state of one pass of staging, and what earlier passes have learnt."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

from .._core import Handle, Scalar, Staging
from .._errors import CompileError
from .values import Cell, Halt, Record, Restage, Value, is_tuple

if TYPE_CHECKING:
    from .outside import Outside
    from .thread_output import Log

# Loops over Python's containers, or whose index Python needs, are unrolled up to this length.
MOST_UNROLLED = 64


@dataclass
class Hints:
    """Staging assumes the best, and starts again with one more hint whenever that proves wrong."""

    carried: dict[Any, dict[Any, Any]] = field(default_factory=dict)  # loop: cell: template
    unrolled: set[Any] = field(default_factory=set)
    in_python: dict[Any, str] = field(default_factory=dict)  # With the reason.
    opaque: set[Any] = field(default_factory=set)  # Records, and places of the caller's.
    places: dict[Any, None] = field(default_factory=dict)  # Each one that has been read, in order.
    captured: set[Any] = field(default_factory=set)  # Variables, by functions that run in Python.
    growing: dict[Any, Any] = field(default_factory=dict)  # Lists, with the kind of their items.
    looped: set[Any] = field(default_factory=set)  # Comprehensions that make such lists.
    read_lists: set[Any] = field(default_factory=set)  # Those of them whose first items matter.
    prepared: set[Any] = field(default_factory=set)  # What derivatives and launches must do first.
    overlapping: set[Any] = field(default_factory=set)
    # The names that code which runs in Python assigns to, and all those that it mentions.
    stored_names: set[str] = field(default_factory=set)
    mentioned_names: set[str] = field(default_factory=set)


@dataclass
class Region:
    """One side of a branch, or the body of a loop."""

    birth: int
    before: dict[Cell, Value] = field(default_factory=dict)  # Of the older cells that it writes.


@dataclass(frozen=True)
class Note:
    file: str
    line: int
    text: str
    is_fallback: bool


@dataclass(frozen=True)
class Level:
    """One derivative."""

    number: int
    is_forward: bool
    around: tuple["Level", ...]


@dataclass
class Kernel:
    """One for the threads of a GPU, while its body is staged."""

    indexes: list[Value]  # Three axes each of threadIdx, blockIdx, blockDim and gridDim.
    dynamic: Value  # The shared memory whose size the launch gives.
    dynamic_bytes: Value
    output: "Log"
    shared: dict[Any, Value] = field(default_factory=dict)
    shared_bytes: int = 0
    local_bytes: int = 0

    def flat_index(self, program: Staging, first: int) -> Value:
        """Of the thread, or from 3 on of the block."""
        x, y, z = self.indexes[first : first + 3]
        width, height = self.indexes[first + 6 : first + 8]
        return program.offset(x, program.offset(y, z, height), width)


@dataclass(frozen=True)
class Export:
    """What differs in a program that will run without Python."""

    is_open: Callable[[Any], bool]  # Given a place, as `Staging.input_number` takes it.
    finish: Callable[["State", Value], None]


class State:
    outside: "Outside"
    # Properties and operators call functions, and functions use both, so these come from above.
    call: Callable[[Value, list[Value], dict[str, Value]], Value]
    as_array: Callable[..., Value]
    # As `call_library_for`, under a derivative. NotImplemented if the call has no rule.
    call_with_rule: Callable[[Value, Any, dict[str, Value], Any], Value]

    def __init__(self, hints: Hints, types: dict[Any, Any], export: Export | None = None) -> None:
        self.hints = hints
        self.export = export
        self.types = types  # Of the results of custom rules, as earlier runs have shown them.
        self.program = Staging()
        self.cells: dict[Any, Cell] = {}
        self.regions = [Region(0)]
        self.path: tuple[Any, ...] = ()  # The calls and unrolled iterations that lead here.
        self.copies = 1  # How often those iterations repeat what is here.
        self.site: Any = None  # The expression being applied.
        self.where = ("", 0)
        self.function_name = ""
        self.open_functions: list[Any] = []
        self.counters: dict[int, tuple[Any, Value]] = {}  # Of the open loops: key and count.
        self.passed_on: set[int] = set()  # Scalars that may be the same object as an earlier one.
        self.notes: list[Note] = []
        self.has_called_back = False
        self.must_restage = False
        self.has_fast_math = False
        self.uses_numfuse = False
        self.enters_contexts = False
        self.kernel: Kernel | None = None
        self._clock = itertools.count(1)

        self.derivatives: tuple[Level, ...] = ()  # Those around this point, from the outermost.
        self.levels: tuple[Level, ...] = ()  # Those of them that need rules for what is here.
        self.is_in_custom_rule = False
        self.trees = itertools.count()
        self.expressions = itertools.count()
        self.withheld: set[Cell] = set()  # The caller's, which a derivative has assigned to.
        self.where_python_ran: tuple[str, int] | None = None
        self.matrices: Value = None  # The `_Snapshots` of the outermost derivative.
        self.reshapes = 0  # Counts the calls that give a view or a copy, as the strides allow.

    def now(self) -> int:
        return next(self._clock)

    def move_to(self, file: str, line: int) -> None:
        if self.where != (file, line):
            self.where = (file, line)
            self.program.move_to(file, line)

    def note(self, text: str, is_fallback: bool = False) -> None:
        self.notes.append(Note(*self.where, text, is_fallback))

    def refuse_in_kernel(self, reason: str) -> NoReturn:
        file, line = self.where
        raise CompileError(f"a kernel cannot be compiled ({file}, line {line}): {reason}") from None

    @contextmanager
    def within(self, step: Any, copies: int = 1) -> Iterator[None]:
        outer = self.path, self.copies
        self.path = (self.path, step)
        self.copies *= copies
        try:
            yield
        finally:
            self.path, self.copies = outer

    def new_cell(self, key: Any, value: Value, birth: int | None = None) -> Cell:
        cell = self.cells[key] = Cell(key, value, self.now() if birth is None else birth)
        _name(value)
        return cell

    def new_record(self, cls: type, key: Any, items: dict[Any, Value]) -> Record:
        record = Record(cls, key, self.now())
        for name, value in items.items():
            record.cells[name] = self.new_cell((key, name), value, record.birth)
        return record

    def write(self, cell: Cell, value: Value) -> None:
        region = self.regions[-1]
        if cell.birth < region.birth:
            region.before.setdefault(cell, cell.value)
        cell.value = value
        _name(value)

    def restage(self) -> NoReturn:
        """After a hint that changes what is staged, and so what is read and what loops carry."""
        self.hints.carried.clear()
        self.hints.places.clear()
        raise Restage

    def make_opaque(self, record: Record) -> NoReturn:
        self.hints.opaque |= record.merged_with | {record.key}
        self.restage()

    def leave_names(self, stored: set[str], mentioned: set[str]) -> None:
        hints = self.hints
        if not (stored <= hints.stored_names and mentioned <= hints.mentioned_names):
            hints.stored_names |= stored
            hints.mentioned_names |= mentioned
            self.restage()

    def pass_on(self, value: Value) -> Value:
        if type(value) is Scalar:
            self.passed_on.add(value.id)
        return value

    def buffer_of(self, array: Value) -> Handle:
        buffer: Handle = self.program.parts(array)[0][0]
        return buffer

    def fail(self, exception: str, message: str) -> NoReturn:
        self.program.fail_if(True, exception, message.replace("{", "{{").replace("}", "}}"))
        raise Halt

    def constant(self, integer: Value) -> int | None:
        """The integer's value, by a guard on the inputs or by unrolling the loops that give it."""
        known: int | None = self.program.specialize(integer, 2**31)
        if known is not None:
            return known
        for counter in self.program.counters_in(integer):
            key, count = self.counters.get(counter, (None, None))
            if (
                key
                and self.program.is_at_least(MOST_UNROLLED, count, True)
                and self.constant(count) is not None
            ):
                self.hints.unrolled.add(key)
                self.restage()
        return None


def _name(value: Value) -> None:
    if type(value) is Record:
        value.is_named = True
    elif is_tuple(value):
        for item in value:
            _name(item)
