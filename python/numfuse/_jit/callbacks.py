"""Calls from the compiled program back into Python."""

import operator
import types
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from .._compositions.parts import inverse
from .._core import Handle, NotCompiled, Scalar
from .reach import leave_to_python
from .state import State
from .values import (
    UNBOUND,
    Address,
    Bound,
    Cell,
    Choice,
    Function,
    Growing,
    Iterable,
    Missing,
    NewArray,
    NewTuple,
    Opaque,
    Record,
    Refused,
    Special,
    Super,
    Value,
    is_array,
    is_constant,
    is_tuple,
    number_type,
    tuple_like,
)

_CONVERSIONS = """__index__ __int__ __float__ __complex__ __bool__ __len__ __iter__ __getitem__
    __array__ __array_ufunc__ __array_function__""".split()


def _instance(cls: type, attributes: dict[str, Any]) -> Any:
    instance: Any = object.__new__(cls)
    for name, value in attributes.items():
        if value is not UNBOUND:
            object.__setattr__(instance, name, value)
    return instance


class Site:
    """Writes the Python function that a callback calls. It rebuilds values from the program's."""

    def __init__(self, state: State, copies_records: bool) -> None:
        if state.kernel:
            state.refuse_in_kernel("it needs a value that only Python can hold or change")
        self._state = state
        self._copies_records = copies_records
        self._constants: dict[str, Any] = {}
        self._records: dict[Record, str] = {}
        self.inputs: list[Value] = []
        self.user_code: list[Any] = []  # Objects through which the call may run the user's code.
        self.has_unknown_code = False
        self.may_convert = False  # It may call an object's own `__float__` and the like.
        self.has_output = False
        self.has_mutable_objects = False
        self.takes_numpy = False  # Its arrays are NumPy's, whichever the caller uses.

    def constant(self, value: Any) -> str:
        name = f"c{len(self._constants)}"
        self._constants[name] = value
        return name

    def _input(self, leaf: Value) -> str:
        for index, earlier in enumerate(self.inputs if type(leaf) is Scalar else ()):
            if earlier is leaf:  # It stays one object, which is how a list finds a NaN.
                return f"v{index}"
        self.inputs.append(leaf)
        return f"v{len(self.inputs) - 1}"

    def listed(self, values: Any) -> str:
        return "".join(f"{self.text(value)}, " for value in values)

    def text(self, value: Value) -> str:
        """An expression that gives `value`."""
        cls = type(value)
        if cls is Scalar or is_array(value):
            return self._input(value)
        if cls is Opaque:
            self.has_unknown_code |= not value.is_library
            self.has_output |= value.is_output
            self.has_mutable_objects |= not value.matrix
            return self._input(value.handle)
        if cls is Missing or is_constant(value):
            if isinstance(value, type) and not self._state.outside.is_library(value):
                self.user_code.append(value)
            return self.constant(value)
        if is_tuple(value):
            return (
                f"({self.listed(value)})"
                if cls is tuple
                else f"{self.constant(cls._make)}(({self.listed(value)}))"
            )
        if cls is slice:
            return f"{self.constant(slice)}({self.listed((value.start, value.stop, value.step))})"
        if cls is Choice:
            return f"({self.listed(value.options)})[{self.text(value.tag)}]"
        if cls is Record:
            return self._record(value)
        if cls is Growing:
            self._state.hints.opaque.add(value.key)
            self._state.restage()
        if cls is Special and value.place is None:
            raise Refused("it passes a pullback to Python")
        if cls is Iterable:
            return f"{self.constant(value.maker)}({self.listed(value.arguments)})"
        if cls is Super:
            return f"{self.constant(super)}({self.listed((value.cls, value.receiver))})"
        if cls is Address:
            steps = (
                f".{name}" + ("" if given is None else f"({self.listed(given)})")
                for name, given in value.steps
            )
            return self.text(value.array) + "".join(steps)
        if cls is Bound and isinstance(value.function, str):
            return f"{self.text(value.receiver)}.{value.function}"
        if cls is Bound:
            return self.call(types.MethodType, (value.function, value.receiver), {})
        return self._function(value)

    def _function(self, function: Any) -> str:
        if function.place is None:
            self._state.hints.in_python[function.key] = "the function is passed to Python"
            self._state.restage()
        self.user_code.append(function.place.example)
        return self._input(self._state.outside.handle(function.place))

    def _record(self, record: Record) -> str:
        is_container = record.cls in (list, dict)
        is_shared = record.is_named if record.place is None else is_container
        may_change = self.may_convert and self._state.outside.defines(record.cls, *_CONVERSIONS)
        if is_shared and (may_change or not self._copies_records):
            self._state.make_opaque(record)
        if not is_container:
            self.user_code.append(record.place.example if record.place else record.cls)
        if record.place is not None:
            return self._input(self._state.outside.handle(record.place))
        if record in self._records:
            if not self._records[record]:
                self._state.make_opaque(record)  # It contains itself.
            return self._records[record]
        self._records[record] = ""
        if record.cls is list:
            text = f"[{self.listed(cell.value for cell in record.cells.values())}]"
        else:
            items = (
                f"{self.constant(key)}: {self.text(cell.value)}"
                for key, cell in record.cells.items()
            )
            text = "{" + ", ".join(items) + "}"
        if not is_container:
            text = f"{self.constant(_instance)}({self.constant(record.cls)}, {text})"
        name = self._records[record] = f"r{len(self._constants)}"
        self.constant(None)
        return f"({name} := {text})"

    def call(self, function: Value, args: Sequence[Value], kwargs: dict[str, Value]) -> str:
        callee = self.text(function)
        positional = self.listed(args)
        keywords = ", ".join(f"{name!r}: {self.text(value)}" for name, value in kwargs.items())
        return f"{callee}({positional}{f'**{{{keywords}}}' if kwargs else ''})"

    def compile(self, expression: str) -> Callable[..., Any]:
        """Tracebacks and warnings show it as the user's line."""
        parameters = ", ".join(f"v{i}" for i in range(len(self.inputs)))
        return function_at(
            f"lambda {parameters}: {expression}",
            self._constants,
            *self._state.where,
            self._state.function_name,
        )


def function_at(
    text: str, names: dict[str, Any], file: str, line: int, name: str
) -> Callable[..., Any]:
    function: types.FunctionType = eval(compile(text, file, "eval"), names)
    function.__code__ = function.__code__.replace(co_firstlineno=line, co_name=name or "<compiled>")
    return function


def emit(
    state: State,
    site: Site,
    expression: str,
    results: list[Any],
    is_fresh: bool = False,
    runs_user_code: bool | None = None,
    effect: str | None = None,
) -> list[Value]:
    """Make the callback, and read again what it may have changed.

    `Staging.callback` describes `results`. By default it runs the user's code if it is given any.
    `effect` is "shows" or "none" for a call that a derivative need not fear.
    """
    if runs_user_code is None:
        runs_user_code = bool(site.user_code or site.has_unknown_code)
    if runs_user_code:
        leave_to_python(
            state, site.user_code + state.outside.unknown_objects() * site.has_unknown_code
        )
    cells = [
        cell
        for cell in state.outside.reloadable()
        if state.outside.is_reloaded(cell, runs_user_code)
    ]
    reloads = [(cell.place.index, number_type(cell.value)) for cell in cells if cell.place]
    if runs_user_code and state.derivatives and not state.is_in_custom_rule:
        state.where_python_ran = state.where
    if effect is None or runs_user_code:
        usual = "anything" if runs_user_code else "arguments"
        effect = "repeatable" if state.is_in_custom_rule else usual
    function = site.compile(expression)
    values = state.program.callback(
        function, site.inputs, results, is_fresh, reloads, False, site.takes_numpy, effect
    )
    state.has_called_back = True
    for cell, value in zip(cells, values[len(results) :], strict=True):
        old = cell.value
        state.write(
            cell,
            Opaque(value, old.cls, old.is_library, old.is_output)
            if type(value) is Handle
            else state.pass_on(value),
        )
    return [
        Opaque(value, None, not runs_user_code) if type(value) is Handle else value
        for value in values[: len(results)]
    ]


def call_back(
    state: State,
    function: Value,
    *args: Value,
    kwargs: dict[str, Value] | None = None,
    reason: str | None = "it has no compiled form",
    result: Any = None,
    only_reads: bool = False,
    runs_user_code: bool | None = None,
    takes_numpy: bool = False,
    effect: str | None = None,
) -> Value:
    """Call `function` in Python when the program gets here.

    Without a `reason` that is how this is meant to be compiled, as printing is. A function that
    `only_reads` its arguments can be given copies of the lists and objects that the call has made.
    """
    if state.kernel:
        state.refuse_in_kernel(
            f"it needs Python for {describe(function)}" + f", because {reason}" * bool(reason)
        )
    site = Site(state, only_reads)
    site.takes_numpy = takes_numpy
    site.may_convert = runs_user_code is None
    expression = site.call(function, args, kwargs or {})
    if reason and not site.has_output:
        state.note(f"calls back into Python for {describe(function)}: {reason}", is_fallback=True)
    if only_reads and result and not site.has_mutable_objects:
        effect = effect or "none"
    if type(result) not in (NewArray, NewTuple):
        return emit(state, site, expression, [result], False, runs_user_code, effect)[0]
    kinds = result.items if type(result) is NewTuple else (result,)
    arrange = _each_in_memory_order if type(result) is NewTuple else _in_memory_order
    expression = f"{site.constant(arrange)}({expression}, {site.constant(result)})"
    forms = [(k.dtype, len(k.order), True) if type(k) is NewArray else k for k in kinds]
    values = [
        value.transpose(inverse(kind.order)) if type(kind) is NewArray else value
        for kind, value in zip(
            kinds, emit(state, site, expression, forms, True, runs_user_code, effect), strict=True
        )
    ]
    return tuple_like(result.cls, values) if type(result) is NewTuple else values[0]


def call_library_for(
    state: State,
    function: Value,
    args: Sequence[Value],
    kwargs: dict[str, Value],
    result: Any,
    name: str = "",
) -> Value:
    """For work that a library is meant to do, which gives a result of a known type."""
    if state.levels:
        with_rule = state.call_with_rule(function, args, kwargs, result)
        if with_rule is not NotImplemented:
            return with_rule
    state.note(f"calls a library for {name or describe(function)}, through Python")
    return call_back(
        state,
        function,
        *args,
        kwargs=kwargs,
        reason=None,
        result=result,
        only_reads=True,
        runs_user_code=False,
        takes_numpy=True,
        effect="none",
    )


def _in_memory_order(array: Any, kind: Any) -> Any:
    if type(kind) is not NewArray:
        return array
    array = array.transpose(kind.order)
    return array if array.flags.c_contiguous and array.flags.writeable else array.copy("C")


def _each_in_memory_order(values: Any, kind: NewTuple) -> Any:
    return tuple(map(_in_memory_order, values, kind.items))


def describe(function: Value) -> str:
    if type(function) is Bound:
        function = function.function
    if type(function) is Function:
        return getattr(function.source, "co_name", "a function")
    return function if isinstance(function, str) else getattr(function, "__name__", "a call")


def raise_in_python(
    state: State, function: Value, *args: Value, kwargs: dict[str, Value] | None = None
) -> NoReturn:
    """For a call that is sure to raise, so that it raises Python's own exception."""
    if state.kernel or state.export:
        state.fail("TypeError", f"{describe(function)} does not take these arguments")
    call_back(
        state,
        function,
        *args,
        kwargs=kwargs,
        reason=None,
        only_reads=True,
        runs_user_code=False,
        effect="shows",
    )
    state.fail("RuntimeError", f"{describe(function)} was expected to raise an exception")


def not_compiled(
    state: State, error: NotCompiled, function: Value, *args: Value, **options: Any
) -> Value:
    """Leave an operation to Python. Bad input raises there, and is no failure to compile."""
    reason, is_bad_input = error.args
    if is_bad_input and (state.kernel or state.export):
        state.fail(
            "IndexError"
            if function in (operator.getitem, operator.setitem) and "ind" in reason
            else "ValueError",
            reason,
        )
    if is_bad_input and state.derivatives:
        raise_in_python(state, function, *args, kwargs=options.get("kwargs"))
    return call_back(state, function, *args, reason=None if is_bad_input else reason, **options)


def fold(state: State, function: Any, *args: Value, **kwargs: Value) -> Value:
    """Apply a pure function to constants now. If that raises, it does so when the program runs."""
    try:
        result = function(*args, **kwargs)
    except Exception:
        raise_in_python(state, function, *args, kwargs=kwargs)
    if isinstance(result, list | dict | set | bytearray) or type(result).__name__ == "ndarray":
        return call_back(state, function, *args, kwargs=kwargs)  # Each run needs its own.
    return result


def handle_of(state: State, value: Value) -> Handle:
    if type(value) is Opaque:
        return value.handle
    site = Site(state, False)
    expression = site.text(value)
    # It changes nothing, so nothing is read again.
    effect = "arguments" if any(map(is_array, site.inputs)) else "none"
    handle: Handle = state.program.callback(
        site.compile(expression), site.inputs, [None], False, [], False, False, effect
    )[0]
    return handle


def write_outside(state: State, cell: Cell, value: Value) -> None:
    """Assign to something of the caller's, by the time that Python next runs.

    Under a derivative only the function sees it.
    """
    place = cell.place
    assert place and place.parent
    if value is UNBOUND:
        raise Refused("it deletes something of the caller's")
    if state.derivatives:
        state.withheld.add(cell)
        return state.write(cell, value)
    site = Site(state, False)
    _, access, key = place.path
    setter = site.constant(setattr if access == "attribute" else operator.setitem)
    holder = site.text(Opaque(state.outside.handle(place.parent)))
    expression = f"{setter}({holder}, {site.constant(key)}, {site.text(value)})"
    state.program.defer(place.index, site.compile(expression), site.inputs)
    state.write(cell, value)


def finish(state: State, value: Value) -> None:
    site = Site(state, True)
    expression = site.text(value)
    state.program.callback(
        site.compile(expression), site.inputs, [], False, [], True, False, "anything"
    )
