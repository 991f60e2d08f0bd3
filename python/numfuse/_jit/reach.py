"""What the user's code may change when it runs in Python, inside a compiled program."""

import dis
import gc
import types
from collections import deque
from typing import Any

from .._variants import is_compiled
from .source import all_code
from .state import State
from .values import Unstageable

# A change that this search misses is still noticed when it happens, and raises.
_MOST_OBJECTS = 5000
_STORES = ("STORE_ATTR", "STORE_GLOBAL", "STORE_DEREF", "DELETE_ATTR", "DELETE_GLOBAL")
_BY_COMPUTED_NAME = {"setattr", "delattr", "globals", "vars", "__dict__", "exec"}
# These assign to every attribute, but of a new object.
_CONSTRUCTORS = ("__init__", "__post_init__", "__new__")


class _Search:
    """Follows references from objects, and names from code."""

    def __init__(self, state: State) -> None:
        self._outside = state.outside
        self._namespaces: dict[int, Any] = {}
        self._pending: deque[Any] = deque()
        self.stored: set[str] = set()
        self.mentioned: set[str] = set()

    def run(self, roots: list[Any]) -> None:
        self._pending.extend(roots)
        seen: dict[int, Any] = {}
        while self._pending and len(seen) < _MOST_OBJECTS:
            thing = self._pending.popleft()
            if id(thing) not in seen and gc.is_tracked(thing):
                seen[id(thing)] = thing
                self._visit(thing)

    def _visit(self, thing: Any) -> None:
        if is_compiled(thing):
            thing = thing.__wrapped__
        if isinstance(thing, types.GeneratorType) and thing.gi_frame:
            if not self._outside.is_library(thing.gi_frame.f_globals):
                self._read(thing.gi_code, thing.gi_frame.f_globals)
            self._pending.extend(thing.gi_frame.f_locals.values())
        elif not isinstance(thing, type | types.ModuleType | types.FunctionType):
            self._pending.extend((type(thing), *gc.get_referents(thing)[:_MOST_OBJECTS]))
        elif isinstance(thing, types.FunctionType):
            if not self._outside.is_library(thing):
                self._read(thing.__code__, thing.__globals__)
                self._pending.extend(thing.__closure__ or ())
        elif not self._outside.is_library(thing):
            self._open(thing, vars(thing))
            if isinstance(thing, type):
                special = (
                    name
                    for name in vars(thing)
                    if name.startswith("__") and name not in _CONSTRUCTORS
                )
                self._pending.extend((*thing.__bases__, *(vars(thing)[name] for name in special)))

    def _open(self, owner: Any, namespace: Any) -> None:
        if id(owner) not in self._namespaces:
            self._namespaces[id(owner)] = namespace
            self._pending.extend(namespace[name] for name in self.mentioned if name in namespace)

    def _read(self, code: types.CodeType, namespace: dict[str, Any]) -> None:
        for part in all_code(code):
            stores = {step.argval for step in dis.get_instructions(part) if step.opname in _STORES}
            self.stored |= stores - set(part.co_cellvars)
            names = {*part.co_names, *part.co_freevars} - self.mentioned
            self.mentioned |= names
            for known in self._namespaces.values():
                self._pending.extend(known[name] for name in names if name in known)
        self._open(namespace, namespace)


def leave_to_python(state: State, roots: list[Any]) -> None:
    """What code that these objects lead to may assign to cannot be held in registers."""
    search = _Search(state)
    search.run(roots)
    if search.mentioned & _BY_COMPUTED_NAME:
        name = min(search.mentioned & _BY_COMPUTED_NAME)
        raise Unstageable(f"it calls code that may change anything, through {name}", state.where)
    state.leave_names(search.stored, search.mentioned)
