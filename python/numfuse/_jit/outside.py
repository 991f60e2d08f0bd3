"""What the caller owns: arguments, globals, closure variables, and all that they lead to.

Staging reads an example of each place. The compiled program reads them all again on every call:
numbers and arrays as inputs, and the rest to see that it is what the program was compiled for.
"""

import argparse
import builtins
import ctypes
import enum
import functools
import inspect
import random
import sys
import types
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy

from .. import _core
from .._redirect import is_library_file
from .._variants import is_compiled
from . import growing, sparse
from .state import MOST_UNROLLED, State
from .values import (
    ONLY_IN_KERNELS,
    STAGED_MARK,
    UNBOUND,
    Bound,
    Cell,
    Function,
    Growing,
    Intrinsic,
    Iterable,
    Opaque,
    Record,
    Refused,
    Sparse,
    Special,
    Value,
    is_numbas,
    is_plain_tuple,
    is_tuple,
    number_type,
    numpy_type,
    tuple_like,
)

# After this many variants that differ in one string or length, it is left to Python.
_MOST_SPECIALISATIONS = 4
C_FUNCTION: Any = vars(ctypes)["_CFuncPtr"]
_CONSTANT_TYPES = (
    type,
    types.ModuleType,
    types.NoneType,
    types.EllipsisType,
    enum.Enum,
    numpy.ufunc,
    numpy.finfo,
    numpy.iinfo,
    type(numpy.sum),
    C_FUNCTION,
    ctypes.CDLL,
    _core.Function,
)
_BUILT_IN_METHODS = (types.WrapperDescriptorType, types.MethodDescriptorType)
_CODE_HOLDERS = ("functools", "builtins", "itertools", "unittest.mock", "ctypes")


class Identity:
    """Lets any object be part of a path."""

    def __init__(self, target: Any) -> None:
        self.target = target

    def __hash__(self) -> int:
        return id(self.target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.target is self.target


@dataclass(eq=False)
class Place:
    path: Any  # The parent's path, the kind of access and its key.
    parent: "Place | None"
    index: int  # Among the program's reads.
    example: Any
    can_change: bool
    is_library: bool  # Numbers here, such as `np.pi`, are constants.
    cell: Cell | None = None
    handle: _core.Handle | None = None


class Outside:
    def __init__(
        self, state: State, arguments: tuple[Any, ...], history: dict[Any, set[Any]], origin: Any
    ) -> None:
        self._state = state
        self._arguments = arguments
        self._history = history
        self._package = origin.__module__ and origin.__module__.partition(".")[0]
        self._places: dict[Any, Place] = {}
        self._seen: dict[int, Place] = {}
        self._first_values: dict[Any, Value] = {}
        self._arrays: list[tuple[Any, tuple[int, int]]] = []

    def replay(self) -> None:
        """Read what earlier passes did, so that loops and callbacks know of it from the start."""
        for path in list(self._state.hints.places):
            place = self._find(path)
            if path[2] == "cell_contents" and place.parent:
                self.closure_variable(place.parent)
            self.cell(place)

    def _find(self, path: Any) -> Place:
        parent, access, key = path
        return self._places.get(path) or self.step(parent and self._find(parent), access, key)

    def step(self, parent: Place | None, access: str, key: Any, is_lasting: bool = False) -> Place:
        path = (parent and parent.path, access, key)
        if path in self._places:
            return self._places[path]
        holder: Any = parent.example if parent else None
        if access == "argument":
            example = self._arguments[key]
        elif access == "constant":
            example = key.target
        elif access == "call":
            example = key(holder)
        else:
            try:
                example = getattr(holder, key) if access == "attribute" else holder[key]
            except (AttributeError, LookupError, ValueError):
                example = UNBOUND
        is_library = bool(parent and parent.is_library) or (
            access == "constant" and self.is_library(example)
        )
        can_change = (
            parent is not None
            and parent.path[1] != "argument"
            and not (is_library or is_lasting)
            and not isinstance(holder, tuple | types.FunctionType | types.MethodType)
        )
        index = self._state.program.read(
            access,
            parent.index if parent else key if access == "argument" else -1,
            example if access == "constant" else key,
            can_change,
        )
        place = self._places[path] = Place(path, parent, index, example, can_change, is_library)
        return place

    def root(self, target: Any) -> Place:
        return self.step(None, "constant", Identity(target))

    def is_library(self, thing: Any) -> bool:
        """Whether a module, its dict, a class or a function is installed code, not the user's."""
        if isinstance(thing, types.ModuleType):
            thing = vars(thing)
        if isinstance(thing, types.FunctionType):
            thing = thing.__globals__
        if not isinstance(thing, dict):
            module = sys.modules.get(getattr(thing, "__module__", ""))
            return isinstance(thing, type) and module is not None and self.is_library(module)
        if STAGED_MARK in thing:
            return False
        package = str(thing.get("__name__")).partition(".")[0]
        if package in ("numfuse", "numpy", "scipy") or package in sys.builtin_module_names:
            return True
        return package != self._package and is_library_file(thing.get("__file__") or "")

    def defines(self, cls: type, *names: str) -> bool:
        """Whether a class of the user's gives `cls` one of these attributes."""
        return any(
            name in vars(base)
            and not isinstance(vars(base)[name], _BUILT_IN_METHODS)
            and not self.is_library(vars(base)[name])
            and not self.is_library(base)
            for base in cls.__mro__
            for name in names
        )

    def global_place(self, namespace: dict[str, Any], name: str) -> Place:
        place = self.step(self.root(namespace), "item", name)
        if self.cell(place).value is UNBOUND and name in vars(builtins):
            return self.step(self.root(vars(builtins)), "item", name)
        return place

    def closure_variable(self, holder: Place) -> Cell:
        """Several functions can share one."""
        first = self._seen.setdefault(id(holder.example), holder)
        if first is holder:
            self._expect(holder, "unique", types.CellType)
        else:
            self._expect(holder, "same", first.index)
        return self.cell(self.step(first, "attribute", "cell_contents"))

    def measure(self, place: Place, function: Any, is_lasting: bool = False) -> Any:
        """`function` of the example, such as its length, which every call must then agree with."""
        measured = self.step(place, "call", function, is_lasting)
        self._state.program.expect(measured.index, "equal", measured.example)
        return measured.example

    def pin(self, parent: Place, name: str) -> Any:
        """An attribute that must be this very object in every call."""
        place = self.step(parent, "attribute", name)
        return self._expect(place, "identical", place.example)

    def function(self, place: Place) -> Function:
        code = self.pin(place, "__code__")
        return Function(code, code.co_filename, self.pin(place, "__globals__"), place)

    def handle(self, place: Place) -> _core.Handle:
        place.handle = place.handle or self._state.program.input_object(place.index)
        return place.handle

    def read(self, parent: Place, access: str, key: Any) -> Value:
        return self.cell(self.step(parent, access, key)).value

    def cell(self, place: Place) -> Cell:
        if place.cell is None:
            state = self._state
            state.hints.places[place.path] = None
            place.cell = state.new_cell(place.path, UNBOUND, 0)
            place.cell.place = place
            place.cell.value = self._first_values[place.path] = self._convert(place)
            state.must_restage |= state.has_called_back and self.is_reloaded(place.cell, True)
        return place.cell

    def unknown_objects(self) -> list[Any]:
        """Any object that only Python knows comes from these, or from code that they lead to."""
        return [
            place.example
            for place in self._places.values()
            if place.handle and place.path[1] != "constant"
        ]

    def value_at(self, path: Any) -> Value:
        """What was there on entry."""
        self.cell(self._find(path))
        return self._first_values[path]

    def place_of(self, value: Value) -> Place | None:
        """Where this very value was on entry."""
        found = (path for path, first in self._first_values.items() if first is value)
        return self._places.get(next(found, None))

    def first_values(self) -> list[Value]:
        """What was there on entry, once for each place that has been read."""
        return list(self._first_values.values())

    def reloadable(self) -> list[Cell]:
        return [place.cell for place in self._places.values() if place.cell and place.can_change]

    def is_reloaded(self, cell: Cell, runs_user_code: bool) -> bool:
        """Whether a callback may change it. Reloading an integer forgets what is known of it."""
        if not (cell.place and cell.place.can_change):
            return False
        if type(cell.value) is Opaque:
            return runs_user_code
        kind = number_type(cell.value)
        if self._state.derivatives:  # A loop could not run again if it took numbers from Python.
            return False
        return kind is not None and (runs_user_code or kind[0].kind not in "iu")

    def find_overlaps(self) -> set[Any]:
        return {
            path
            for path, (first, end) in self._arrays
            for other, (other_first, other_end) in self._arrays
            if other != path and first < other_end and other_first < end
        }

    def places(self) -> list[Place]:
        return list(self._places.values())

    def _is_open(self, place: Place) -> bool:
        return self._state.export is not None and self._state.export.is_open(place)

    def _varies(self, place: Place, trait: Any) -> bool:
        seen = self._history.setdefault(place.path, set())
        if len(seen) <= _MOST_SPECIALISATIONS:
            seen.add(trait)
        return len(seen) > _MOST_SPECIALISATIONS

    def _expect(self, place: Place, how: str, expected: Any) -> Any:
        self._state.program.expect(place.index, how, expected)
        return expected

    def _opaque(self, place: Place, may_change_type: bool = False) -> Opaque:
        if may_change_type:
            return Opaque(self.handle(place))
        cls = self._expect(place, "type", type(place.example))
        is_plain = (
            cls in (list, dict, set, str, numpy.ndarray) or cls.__module__ not in _CODE_HOLDERS
        )
        kinds = {cls}
        if cls in (list, tuple, set, dict):
            kinds.update(map(type, place.example.values() if cls is dict else place.example))
        is_library = is_plain and all(map(self.is_library, kinds))
        opaque = Opaque(self.handle(place), cls, is_library, cls is list)
        if sparse.describe(place.example):
            opaque.matrix = Sparse(*self.measure(place, sparse.describe, is_lasting=True))
            opaque.is_library = True
        return opaque

    def _name_of(self, place: Place) -> Any:
        if place.path[2] != "cell_contents":
            return place.path[2]
        cell = place.parent
        assert cell and cell.parent and cell.parent.parent
        return cell.parent.parent.example.__code__.co_freevars[cell.path[2]]

    def _convert(self, place: Place) -> Value:
        example, hints = place.example, self._state.hints
        cls = type(example)
        if cls is Intrinsic:
            return self._intrinsic(place)
        if (scalar_type := numpy_type(example)) is not example:
            self._expect(place, "identical", example)
            return scalar_type
        name = self._name_of(place) if place.can_change else None
        if name in hints.stored_names and example is not UNBOUND:
            return self._opaque(place, may_change_type=True)
        if example is UNBOUND:
            self._expect(place, "absent", None)
            return UNBOUND
        if earlier := self._seen.get(id(example)):
            self._expect(place, "same", earlier.index)
            return self._first_values[earlier.path]
        if place.path in hints.opaque or (cls in (list, dict) and name in hints.mentioned_names):
            return self._opaque(place)
        if number_type(example) and not place.is_library:
            return self._state.program.input_number(place.index, example, self._is_open(place))
        if cls in (str, bytes, int) and self._varies(place, example):
            return self._opaque(place)
        if cls in (str, bytes, int) or number_type(example) or isinstance(example, numpy.dtype):
            return self._expect(place, "equal", example)
        if cls in (numpy.ndarray, _core.ndarray):
            return self._remember(place, self._array(place))
        if cls is list and place.path in hints.growing:
            return self._remember(place, self._growing(place))
        if is_numbas(example) and hasattr(cls, "compile") and hasattr(example, "py_func"):
            return self._numba_function(place)
        if cls is functools.partial:
            return self._partial(place)
        if cls in (tuple, list) or is_plain_tuple(cls):
            if len(example) > MOST_UNROLLED or self._varies(place, len(example)):
                return self._remember(place, self._opaque(place))
            if cls is not list:
                self._expect(place, "type", cls)
                if cls.__dictoffset__ and self.measure(
                    self.step(place, "attribute", "__dict__"), len
                ):
                    return self._remember(place, self._opaque(place))
                return tuple_like(
                    cls, [self.read(place, "item", i) for i in range(self.measure(place, len))]
                )
        if issubclass(cls, tuple) and not place.is_library:
            return self._remember(place, self._opaque(place))
        if cls in (slice, range):
            self._expect(place, "type", cls)
            bounds = tuple(
                self.read(place, "attribute", name) for name in ("start", "stop", "step")
            )
            return slice(*bounds) if cls is slice else Iterable(range, bounds)
        if cls is types.FunctionType or cls is types.MethodType or cls is types.BuiltinFunctionType:
            return self._callable(place)
        # What cannot be hashed can change, as `os.environ` and `sys.argv` do.
        is_fixed = place.is_library and place.parent and isinstance(example, Hashable)
        if is_fixed or isinstance(example, _CONSTANT_TYPES):
            return self._expect(place, "identical", example)
        is_instance = not self.is_library(cls) and not any(
            self.is_library(base) and base.__basicsize__ > object.__basicsize__ + 16
            for base in cls.__mro__
        )
        if is_instance or cls in (list, dict, types.SimpleNamespace, argparse.Namespace):
            self._expect(place, "unique", cls)
            return self._remember(place, Record(cls, place.path, 0, place=place))
        return self._opaque(place)

    def _growing(self, place: Place) -> Growing:
        self._expect(place, "unique", list)
        count = self.measure(place, len) if place.path in self._state.hints.read_lists else 0
        first = [self.read(place, "item", i) for i in range(count)]
        items = growing.create(self._state, place.path, first, 0)
        items.place = place
        return items

    def _partial(self, place: Place) -> Special:
        self._expect(place, "type", functools.partial)

        def call(*args: Value, **kwargs: Value) -> Value:
            function, first = (self.read(place, "attribute", name) for name in ("func", "args"))
            keywords = self.step(place, "attribute", "keywords")
            named = {
                name: self.read(keywords, "item", name) for name in self.measure(keywords, tuple)
            }
            if not is_tuple(first):
                raise Refused("a partial function has too many arguments")
            return self._state.call(function, [*first, *args], named | kwargs)

        return Special(call, place)

    def _numba_function(self, place: Place) -> Special:
        """A kernel cannot call Numba's code, but can compile its source."""
        state, compiled = self._state, self._opaque(place)

        def call(*args: Value, **kwargs: Value) -> Value:
            function = self.read(place, "attribute", "py_func") if state.kernel else compiled
            return state.call(function, list(args), kwargs)

        return Special(call, place)

    def _intrinsic(self, place: Place) -> Special:
        state, intrinsic = self._state, self._expect(place, "identical", place.example)

        def call(*args: Value, **kwargs: Value) -> Value:
            if not (state.kernel or intrinsic.in_python):
                state.fail("RuntimeError", ONLY_IN_KERNELS)
            try:
                inspect.signature(intrinsic.stage).bind(state, *args, **kwargs)
            except TypeError as error:
                state.refuse_in_kernel(f"the call does not fit this part of numfuse.simt: {error}")
            try:
                return intrinsic.stage(state, *args, **kwargs)
            except _core.NotCompiled as error:
                state.refuse_in_kernel(error.args[0])

        return Special(call, place, intrinsic.is_value)

    def _remember(self, place: Place, value: Value) -> Value:
        self._seen[id(place.example)] = place
        return value

    def _array(self, place: Place) -> Value:
        example = place.example
        view = _core.outline_in_numpy(example) if type(example) is _core.ndarray else example
        array = self._state.program.input_array(
            place.index,
            view,
            place.path in self._state.hints.overlapping,
            example,
            self._is_open(place),
        )
        if array is None:
            return self._opaque(place)
        if view.size:
            self._arrays.append((place.path, numpy.lib.array_utils.byte_bounds(view)))
        return array

    def _callable(self, place: Place) -> Value:
        example = place.example
        if type(example) is types.FunctionType:
            if not is_compiled(example) and self.is_library(example):
                return self._expect(place, "identical", example)
            if is_compiled(example):
                self.pin(place, "__code__")
                return self.read(place, "attribute", "__wrapped__")
            return self.function(place)
        function = getattr(example, "__func__", None)
        if type(function) is types.FunctionType and (
            is_compiled(function) or not self.is_library(function)
        ):
            self._expect(place, "type", types.MethodType)
            return Bound(
                self.read(place, "attribute", "__func__"), self.read(place, "attribute", "__self__")
            )
        is_lasting = isinstance(example.__self__, types.ModuleType | type | random.Random | None)
        if is_lasting or place.is_library or type(example.__self__).__name__ == "RandomState":
            return self._expect(place, "equal", example)
        return self._opaque(place)
