"""`--check-finite`: stops at the first line that makes a NaN or an infinity."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy

from . import _core
from ._user_lines import current_line, is_users_file

# These pass on what they are given, even in text or in a file, or memory as they find it.
_MAKE_NOTHING = frozenset(
    """empty empty_like ndarray load loadtxt genfromtxt fromfile frombuffer fromstring fromiter view
    array asarray asanyarray""".split()
)
# These write to their first argument.
_WRITERS = frozenset(("at", "copyto", "put", "putmask", "__setitem__"))


def _numbers(value: Any, depth: int = 8) -> Iterator[Any]:
    if isinstance(value, tuple | list) and depth:
        for item in value:
            yield from _numbers(item, depth - 1)
    elif isinstance(value, str):
        yield from [numpy.array(numpy.nan)] * any(word in value.lower() for word in ("nan", "inf"))
    elif isinstance(value, float | complex) or hasattr(type(value), "__array__"):
        array = numpy.asarray(value)
        if array.dtype.kind in "fc":
            yield array


class Checker:
    def __init__(self) -> None:
        self.has_found = False
        self._is_in_call = False
        self._overflow: tuple[str, int] | None = None

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        name = getattr(function, "__name__", "")
        if self._is_in_call or name in _MAKE_NOTHING:
            return function(*args, **kwargs)
        given = [kwargs[key] for key in kwargs if key != "out"]
        inputs = [x for x in _numbers([*args, *given]) if not numpy.isfinite(x).all()]
        if self._overflow and any(x.ndim == 0 for x in inputs):
            self._found("an infinity", "", self._overflow)
        before = [(numpy.isnan(x), ~numpy.isfinite(x)) for x in inputs]
        self._is_in_call = True
        try:
            result = function(*args, **kwargs)
        finally:
            self._is_in_call = False
        is_elementwise = isinstance(function, numpy.ufunc) and not function.signature
        is_elementwise |= name.startswith("__") and "item" not in name and "matmul" not in name
        for output in _numbers([*args, *given][0] if name in _WRITERS else result):
            if numpy.isfinite(output).all():
                continue
            for which, what in enumerate(("a NaN", "an infinity")):
                made = numpy.isinf(output) if which else numpy.isnan(output)
                made = made & kwargs.get("where", True) if is_elementwise else made
                for masks in before:
                    made = made & ~(masks[which] if is_elementwise else masks[which].any())
                if made.any():
                    self._found(what, "invalid" if not which else "over divide")
        return result

    def on_flag(self, error: str, flags: int) -> None:
        """NumPy calls this for arithmetic on scalars, which numfuse does not see."""
        if self._is_in_call or not is_users_file(sys._getframe(1).f_code.co_filename):
            return
        if "overflow" in error:  # Of an integer, unless an infinite scalar turns up.
            self._overflow = current_line()
        elif "invalid" not in error or not self._overflow:
            self._found("a NaN" if "invalid" in error else "an infinity", "")
        else:
            self._found("an infinity", "", self._overflow)

    def _found(self, what: str, errors: str, where: tuple[str, int] | None = None) -> None:
        file, line = where or current_line()
        message = f"{file}, line {line}, made {what}"
        was_first, self.has_found = not self.has_found, True
        modes = dict(numpy.geterr())
        if not any(modes[error] == "ignore" for error in errors.split()):
            raise FloatingPointError(message)
        if was_first:
            print(f"numfuse: {message}, where NumPy's errors are ignored", file=sys.stderr)


def start() -> Checker:
    checker = Checker()
    numpy.seterr(divide="call", over="call", invalid="call")
    numpy.seterrcall(checker.on_flag)
    _core.run_through(checker.call)
    return checker
