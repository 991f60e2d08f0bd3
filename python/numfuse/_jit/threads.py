"""Launches of `simt` kernels, and what a kernel can say that other code cannot."""

import functools
import math
from typing import Any

import numpy

from .._core import NotCompiled
from . import attributes, containers, indexing, numbers, thread_output
from .merging import dispatch, stage_region
from .state import Kernel, State
from .values import (
    BOOL,
    INT,
    Opaque,
    Record,
    Unstageable,
    Value,
    is_array,
    is_constant,
    is_integer,
    is_tuple,
    number_type,
)

NO_CONFIGURATION = "a kernel needs a launch configuration: call it as kernel[blocks, threads](...)"
# Those of NVIDIA's GPUs. They hold on a CPU too, so that what runs there also runs on a GPU.
_MOST_BLOCKS = (2**31 - 1, 65535, 65535)
_MOST_THREADS = (1024, 1024, 64)
_MOST_SHARED_BYTES = 227 << 10
_MOST_LOCAL_BYTES = 512 << 10
_SHARED_ALIGNMENT = 16
_MOST_BLOCKS_IN_ALL = 2**52  # So that the threads can be counted.


def _require(state: State, value: Value, least: int, most: int, message: str) -> None:
    for test, bound in (("less", least), ("greater", most)):
        is_bad = numbers.apply(state, test, value, bound)
        if is_bad is True:
            state.fail("ValueError", message)
        if is_bad is not False:
            state.program.fail_if(is_bad, "ValueError", message)


def _integer(state: State, value: Value, what: str) -> Value:
    value = numbers.as_index(state, value)
    if not is_integer(value):
        state.fail("TypeError", f"{what} must be given as integers")
    return numbers.cast(state, value, INT)


def _extents(
    state: State, given: Value, limits: tuple[int, ...], most: int, what: str
) -> list[Value]:
    items = containers.items_of(state, given) if containers.is_sequence(given) else [given]
    if not 1 <= len(items) <= 3:
        state.fail("ValueError", f"the {what} must have one, two or three axes")
    extents = [_integer(state, item, f"the {what}") for item in (*items, 1, 1)[:3]]
    for axis, extent, limit in zip("xyz", extents, limits, strict=True):
        _require(state, extent, 1, limit, f"a launch needs from 1 to {limit} {what} along {axis}")
    total = functools.reduce(functools.partial(numbers.apply, state, "multiply"), extents)
    _require(state, total, 1, most, f"a launch can have at most {most} {what}")
    return extents


def _aligned(state: State, size: Value) -> Value:
    return numbers.apply(
        state,
        "bitwise_and",
        numbers.apply(state, "add", size, _SHARED_ALIGNMENT - 1),
        -_SHARED_ALIGNMENT,
    )


def launch(state: State, kernel: Record, configuration: Value, args: tuple[Value, ...]) -> None:
    if state.kernel:
        state.refuse_in_kernel("it launches another")
    if not (is_tuple(configuration) and 2 <= len(configuration) <= 4):
        state.fail(
            "ValueError",
            "a launch is kernel[blocks, threads] or kernel[blocks, threads, stream, shared_bytes]",
        )
    sizes = [
        *_extents(state, configuration[0], _MOST_BLOCKS, _MOST_BLOCKS_IN_ALL, "blocks"),
        *_extents(state, configuration[1], _MOST_THREADS, _MOST_THREADS[0], "threads in a block"),
    ]
    dynamic = (
        _integer(state, configuration[3], "the bytes of shared memory") if configuration[3:] else 0
    )
    too_much = f"a block can have from 0 to {_MOST_SHARED_BYTES} bytes of shared memory"
    _require(state, dynamic, 0, _MOST_SHARED_BYTES, too_much)
    function = attributes.get_attribute(state, kernel, "body")
    for position, argument in enumerate(args, 1):
        if type(argument) is Opaque:
            kind = argument.cls.__name__ if argument.cls else "an object"
            state.refuse_in_kernel(
                f"argument {position} ({kind}) is not a number or a plain numeric array"
            )
    output = thread_output.prepare(state)
    program = state.program

    block, indexes = program.begin_kernel()
    own = Kernel(indexes, program.thread_memory(dynamic, True), dynamic, output)
    _stage_body(state, own, function, args)
    program.leave()
    total = numbers.apply(state, "add", _aligned(state, dynamic), own.shared_bytes)
    _require(state, total, 0, _MOST_SHARED_BYTES, too_much)
    with thread_output.shown(state, output):
        program.make_launch(block, [*sizes, total, 0])


def _stage_body(state: State, kernel: Kernel, function: Value, args: tuple[Value, ...]) -> None:
    levels, state.levels, state.kernel = state.levels, (), kernel
    try:
        result, written, ends = stage_region(state, lambda: state.call(function, list(args), {}))
    except Unstageable as refusal:
        state.where = refusal.where or state.where
        state.refuse_in_kernel(str(refusal))
    except NotCompiled as error:
        state.refuse_in_kernel(error.args[0])
    if written:
        state.refuse_in_kernel("it assigns to something outside it, and not to an array")
    if ends and result is not None:
        state.refuse_in_kernel("it returns a value. Write results to an array")
    state.levels, state.kernel = levels, None


def call_from_kernel(
    state: State, function: Value, args: tuple[Value, ...], kwargs: Record
) -> Value:
    if not state.kernel:
        state.fail("ValueError", NO_CONFIGURATION)
    return state.call(function, list(args), containers.entries_of(state, kwargs))


# The rest are called only inside a kernel.


def _kernel(state: State) -> Kernel:
    assert state.kernel
    return state.kernel


def index(state: State, position: int) -> Value:
    return _kernel(state).indexes[position]


def lane(state: State) -> Value:
    return numbers.apply(state, "bitwise_and", _kernel(state).flat_index(state.program, 0), 31)


def _for_axes(state: State, ndim: Value, values: list[Value]) -> Value:
    count = state.constant(ndim) if is_integer(ndim) else None
    if count not in (1, 2, 3):
        state.refuse_in_kernel("a grid has 1, 2 or 3 axes")
    return values[0] if count == 1 else tuple(values[:count])


def grid(state: State, ndim: Value) -> Value:
    at = _kernel(state).indexes
    return _for_axes(
        state,
        ndim,
        [state.program.offset(at[axis], at[3 + axis], at[6 + axis]) for axis in range(3)],
    )


def gridsize(state: State, ndim: Value) -> Value:
    at = _kernel(state).indexes
    return _for_axes(
        state, ndim, [state.program.offset(0, at[9 + axis], at[6 + axis]) for axis in range(3)]
    )


def _layout(state: State, shape: Value, dtype: Value) -> tuple[list[int], numpy.dtype[Any]]:
    extents = [
        state.constant(item) if is_integer(item) else None
        for item in (shape if is_tuple(shape) else (shape,))
    ]
    known = [extent for extent in extents if extent is not None and extent >= 0]
    if len(known) < len(extents):
        state.refuse_in_kernel(
            "the shape of a shared or local array must be constant, and not negative"
        )
    if not (is_constant(dtype) and number_type(numpy.dtype(dtype).type())):
        state.refuse_in_kernel("a shared or local array must have a numeric dtype")
    return known, numpy.dtype(dtype)


def _array_in(state: State, buffer: Value, shape: list[Value], dtype: numpy.dtype[Any]) -> Value:
    strides = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return state.program.assemble(
        dtype, [buffer, 0, *shape, *strides], list(range(len(shape))), True, True
    )


def shared_array(state: State, shape: Value, dtype: Value) -> Value:
    """Each place in the source has one array, however often it runs."""
    kernel = _kernel(state)
    extents, dtype = _layout(state, shape, dtype)
    if extents == [0]:
        length = numbers.apply(state, "floor_divide", kernel.dynamic_bytes, dtype.itemsize)
        return _array_in(state, kernel.dynamic, [length], dtype)
    size = dtype.itemsize * math.prod(extents)
    key = (state.site, size, dtype)
    if key not in kernel.shared:
        kernel.shared[key] = state.program.thread_memory(size, True)
        kernel.shared_bytes += _aligned(state, size)
    return _array_in(state, kernel.shared[key], extents, dtype)


def local_array(state: State, shape: Value, dtype: Value) -> Value:
    kernel = _kernel(state)
    extents, dtype = _layout(state, shape, dtype)
    size = dtype.itemsize * math.prod(extents)
    kernel.local_bytes += size
    if kernel.local_bytes > _MOST_LOCAL_BYTES:
        state.refuse_in_kernel(
            f"a thread can have at most {_MOST_LOCAL_BYTES} bytes of local arrays"
        )
    return _array_in(state, state.program.thread_memory(size, False), extents, dtype)


def atomic(
    function: str, kinds: str, state: State, array: Value, idx: Value, val: Value, *expected: Value
) -> Value:
    """`kinds` are those of the dtypes that it takes."""

    def on(array: Value, *operands: Value) -> Value:
        key = idx if is_tuple(idx) else (idx,)
        if not is_array(array):
            state.refuse_in_kernel("an atomic operation takes an array first, and then an index")
        if array.dtype.kind not in kinds or array.itemsize < 4:
            state.refuse_in_kernel(f"this atomic operation does not take an array of {array.dtype}")
        if len(key) != array.ndim or not all(map(number_type, operands)):
            state.refuse_in_kernel("an atomic operation takes an index for each axis, and a number")
        indexing.require_writable(state, array)
        element = indexing.get_item(state, array, (*key, ...))
        if function == "subtract":
            amount = state.program.ufunc(
                "negative", state.program.stored_as(operands[0], array.dtype)
            )
            return state.program.atomic("add", element, amount)
        return state.program.atomic(function, element, *operands)

    return dispatch(state, on, array, val, *expected)


def shuffle(state: State, mask: Value, value: Value, source: Value) -> Value:
    if not number_type(value):
        state.refuse_in_kernel("only a number can be shuffled")
    return state.program.shuffle(value, source, mask)


def ballot(state: State, mask: Value, predicate: Value) -> Value:
    bits = state.program.ballot(numbers.cast(state, predicate, BOOL), mask)
    return numbers.cast(state, bits, (numpy.dtype("uint32"), False))
