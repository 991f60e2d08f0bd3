"""What a variable can hold while its function is staged.

Besides the classes here: `_core.Scalar` for a number and `_core.ndarray` for an array that exist
only when the program runs, tuples and slices of values, and any immutable object as a constant.
"""

import ast
import enum
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy

from .._core import Handle, Scalar, ndarray

if TYPE_CHECKING:
    from .frames import Frame
    from .outside import Place

Value = Any
NumberType = tuple[numpy.dtype[Any], bool]  # The flag says that it is Python's, and so weak.

BOOL: NumberType = (numpy.dtype(bool), True)
INT: NumberType = (numpy.dtype("int64"), True)
FLOAT: NumberType = (numpy.dtype(float), True)
COMPLEX: NumberType = (numpy.dtype(complex), True)
PYTHON_TYPES: dict[type, NumberType] = {bool: BOOL, int: INT, float: FLOAT, complex: COMPLEX}
_NUMPY_TYPES = {numpy.dtype(code).type: (numpy.dtype(code), False) for code in "?bBhHiIlLefdFD"}
_OF_NAMED_TUPLES = ("_make", "_replace", "_fields")
_OF_TUPLES = """__init__ __del__ __len__ __iter__ __reversed__ __getitem__ __getattribute__
    __array__ __array_ufunc__ __array_function__ __array_priority__""".split()


# A module of numfuse that has this name is staged as the user's code is.
STAGED_MARK = "__numfuse_staged__"
ONLY_IN_KERNELS = "this part of numfuse.simt can be used only inside a kernel"


class Missing(enum.Enum):
    UNBOUND = "no value has been given"
    DEAD = "whatever value there is will never be read"


UNBOUND = Missing.UNBOUND
DEAD = Missing.DEAD


class Restage(Exception):
    """A hint has changed, and staging must start again."""


class Halt(Exception):
    """The program raises here, so nothing that follows on this path runs."""


class Unstageable(Exception):
    """The whole function must run in Python."""

    def __init__(self, reason: str, where: tuple[str, int] | None = None) -> None:
        super().__init__(reason)
        self.where = where


class Refused(Unstageable):
    """The construct being staged must run in Python, as part of the smallest one that can."""


@dataclass(frozen=True)
class NewArray:
    """The type of an array that a callback makes."""

    dtype: numpy.dtype[Any]
    order: tuple[int, ...]  # Of its axes in memory.


@dataclass(frozen=True)
class NewTuple:
    """The type of several results of a callback: each a `NewArray` or a `NumberType`."""

    cls: Any
    items: tuple[Any, ...]


@dataclass(eq=False)
class Cell:
    """Anything that can be assigned to: a variable, an attribute or an item."""

    key: Any  # The same in every pass.
    value: Value
    birth: int  # Branches and loops that begin later must merge what they write to it.
    place: "Place | None" = None  # Where it is, if it is the caller's.
    holder: "Opaque | None" = None  # A copy of a variable, for functions that run in Python.


@dataclass(eq=False)
class Record:
    """A list, a dict or an instance, whose contents staging follows."""

    cls: type
    key: Any
    birth: int
    cells: dict[Any, Cell] = field(default_factory=dict)
    place: "Place | None" = None
    is_named: bool = False  # Otherwise only the expression that made it refers to it.
    # The records that a merge has confused it with, which makes writing to any of them unsafe.
    merged_with: frozenset[Any] = frozenset()


@dataclass(eq=False)
class Growing:
    """A list that a loop appends to under a derivative. `growing` has its operations."""

    key: Any
    kind: Any  # Of its items: a column, or a list of them for tuples.
    count: Cell
    columns: list[tuple[Cell, ...]]  # A flat array, and the shape of one item.
    place: "Place | None" = None


@dataclass(eq=False)
class Special:
    """A callable that staging itself carries out, such as a `functools.partial`."""

    call: Callable[..., Value]
    place: "Place | None" = None
    is_value: bool = False  # As an attribute, it stands for what it gives.


@dataclass(eq=False)
class Intrinsic:
    """What staging takes for a `Special`. Without `in_python` it is only for kernels."""

    stage: Callable[..., Value]  # It takes the state first.
    in_python: Callable[..., Any] | None = None
    is_value: bool = False

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.in_python is None:
            raise RuntimeError(ONLY_IN_KERNELS)
        return self.in_python(*args, **kwargs)


class Sparse(NamedTuple):
    dtype: numpy.dtype[Any]
    kind: str  # "array"; "matrix", for which `*` is the product; or "factors".


@dataclass(eq=False)
class Opaque:
    """An object that only callbacks look into."""

    handle: Handle
    cls: type | None = None
    is_library: bool = False  # Its methods run none of the user's code.
    is_output: bool = False  # A list that the function fills.
    lets_exceptions_through: bool = False  # As a context manager.
    items: Value = None  # What iterating over it gives, if that is known.
    matrix: Sparse | None = None


@dataclass(eq=False)
class Choice:
    """One of several values of different types. `tag` says which."""

    tag: Value
    options: list[Value]
    # If it is a number, that number converted to each of the dtypes that it may have.
    casts: dict[numpy.dtype[Any], Value]


@dataclass(eq=False)
class Function:
    """One of the user's functions: one that exists, at `place`, or one that the call defines."""

    source: CodeType | ast.FunctionDef | ast.Lambda
    file: str
    globals: dict[str, Any]
    place: "Place | None" = None
    parent: "Frame | None" = None
    defaults: dict[str, Value] = field(default_factory=dict)
    key: Any = None


@dataclass(eq=False)
class Bound:
    """A method: the user's `Function`, or the name of any other."""

    function: Function | str
    receiver: Value


@dataclass(eq=False)
class Iterable:
    """What `range`, `zip`, `enumerate` or `reversed` gives, or a `list` of one of those."""

    maker: Any
    arguments: tuple[Value, ...]


STRICT_ZIP = functools.partial(zip, strict=True)


@dataclass(eq=False)
class Super:
    cls: type
    receiver: Value

    @property
    def classes(self) -> tuple[type, ...]:
        """Those in which it looks for an attribute."""
        order: tuple[type, ...] = (class_of(self.receiver) or self.cls).__mro__
        return order[order.index(self.cls) + 1 :]


@dataclass(eq=False)
class Address:
    """`array.ctypes`, or the pointer that it gives."""

    array: ndarray
    steps: tuple[tuple[str, tuple[Value, ...] | None], ...]  # The attributes and calls on the way.


_STAGED = (
    Scalar,
    ndarray,
    Record,
    Growing,
    Special,
    Opaque,
    Choice,
    Function,
    Bound,
    Iterable,
    Super,
    Address,
    Missing,
)


def is_array(value: Value) -> bool:
    return type(value) is ndarray


def is_tuple(value: Value) -> bool:
    return issubclass(type(value), tuple)


def is_instance(value: Value) -> bool:
    """Whether it is a record of attributes, and not of items."""
    return type(value) is Record and value.cls not in (list, dict)


def is_constant(value: Value) -> bool:
    if is_tuple(value):
        return all(map(is_constant, value))
    if type(value) is slice:
        return is_constant((value.start, value.stop, value.step))
    return type(value) not in _STAGED


def number_type(value: Value) -> NumberType | None:
    """None for anything but a number that compiled code can hold."""
    kind = type(value)
    if kind is Scalar:
        return value.dtype, value.weak
    if kind is int and not -(2**63) <= value < 2**63:
        return None
    return PYTHON_TYPES.get(kind) or _NUMPY_TYPES.get(kind)


def is_integer(value: Value) -> bool:
    kind = number_type(value)
    return kind is not None and kind[0].kind in "iu"


def class_of(value: Value) -> Any:
    """What `type` will give at run time, or None if that is not known."""
    if type(value) is Scalar:
        own = (cls for cls, kind in PYTHON_TYPES.items() if kind == (value.dtype, value.weak))
        return next(own, value.dtype.type)
    if isinstance(value, Record | Opaque):
        return value.cls
    if type(value) is Growing:
        return list
    if type(value) is Iterable:
        return value.maker if value.maker in (range, list) else None
    if is_array(value):
        return numpy.ndarray
    return type(value) if is_tuple(value) or type(value) not in _STAGED else None


def options_of(value: Value) -> list[Value]:
    return value.options if type(value) is Choice else [] if value is DEAD else [value]


def tuple_like(cls: Any, items: Any) -> Any:
    return tuple(items) if cls is tuple else cls._make(items)


def is_plain_tuple(cls: type) -> bool:
    """Whether it is a named tuple that is made, measured and read as any tuple is."""
    if not (issubclass(cls, tuple) and hasattr(cls, "_make")):
        return False
    # The class that `namedtuple` has made is the last to have fields.
    made = next((base for base in reversed(cls.__mro__) if "_fields" in vars(base)), None)
    return made is not None and all(
        inspect.getattr_static(cls, name, None) is vars(made).get(name)
        if name in _OF_NAMED_TUPLES
        else inspect.getattr_static(cls, name, None) is inspect.getattr_static(tuple, name, None)
        for name in (*_OF_NAMED_TUPLES, *_OF_TUPLES)
    )


def is_numbas(thing: Any) -> bool:
    return type(thing).__module__.startswith("numba.")


def numpy_type(dtype: Any) -> Any:
    """NumPy's scalar type for one of Numba's, and anything else as it is."""
    is_scalar = is_numbas(dtype) and type(dtype).__name__ in (
        "Boolean",
        "Integer",
        "Float",
        "Complex",
    )
    return numpy.dtype(dtype.name).type if is_scalar else dtype


def in_kernel(dtype: numpy.dtype[Any]) -> NumberType:
    """A kernel has one type for each dtype: Python's if there is one."""
    return dtype, (dtype, True) in PYTHON_TYPES.values()
