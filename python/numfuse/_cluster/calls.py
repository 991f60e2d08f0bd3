"""Running a Python function on every rank, with its blocks of some arrays."""

import pickle
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _core

# After a failure, ranks that are still at work are taken to be waiting for the one that failed.
_SECONDS_OF_GRACE = 6
_LONGEST_NAP = 0.005

_control: Any = None
ranks: Any = None  # The communicator for the function. None without `--distributed`.


@dataclass
class Loan:
    """Of a C-contiguous array."""

    array: Any
    writes: bool
    starts: list[int]  # In bytes: of each rank's block, and the end of the last.


def connect(control: Any, for_functions: Any) -> None:
    global _control, ranks
    _control, ranks = control, for_functions


def even_starts(count: int, step: int = 1) -> list[int]:
    return [count * rank // ranks.size * step for rank in range(ranks.size + 1)]


def is_distributed(array: Any) -> bool:
    return type(array) is _core.ndarray and array.device == "mpi"


def _dumps(value: Any) -> bytes:
    import cloudpickle

    return bytes(cloudpickle.dumps(value))


def _portable(error: BaseException) -> bytes:
    text = "".join(traceback.format_exception(error)).rstrip()
    try:
        copy = pickle.loads(_dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note(f"It was raised on rank {ranks.rank}:\n{text}")
    return _dumps(copy)


def _wait_for_others(error: BaseException | None) -> None:
    everyone, start = _control.Ibarrier(), time.monotonic()
    while not everyone.Test():
        waited = time.monotonic() - start
        if error and waited > _SECONDS_OF_GRACE:
            traceback.print_exception(error)
            print(f"numfuse: rank {ranks.rank} has failed, and others wait for it", file=sys.stderr)
            sys.stderr.flush()
            _control.Abort(1)
        time.sleep(min(waited / 100, _LONGEST_NAP))


def _take_part(call: bytes | None, blocks: list[Any]) -> Any:
    call, error = _control.bcast(call), None
    try:
        outcome = _core.call_on_cpu(lambda: _dumps(pickle.loads(call)(*blocks)))
    except BaseException as raised:
        error, outcome = raised, _portable(raised)
    sys.stdout.flush()
    _wait_for_others(error)
    return _control.gather((error is None, outcome))


def on_every_rank(function: Callable[..., Any], loans: Sequence[Loan] = ()) -> list[Any]:
    """Gives each rank's result. The function gets its blocks as NumPy arrays of bytes."""
    call = _dumps(function)
    blocks = _core.lend_blocks([(one.array, one.writes, one.starts) for one in loans])
    try:
        outcomes = _take_part(call, blocks)
    except BaseException:
        traceback.print_exc()
        _control.Abort(1)
    _core.take_back([one.array for one in loans])
    for has_succeeded, outcome in outcomes:
        if not has_succeeded:
            raise pickle.loads(outcome)
    return [pickle.loads(outcome) for _, outcome in outcomes]


def serve() -> None:
    """All that the other ranks do."""
    try:
        while (blocks := _core.serve()) is not None:
            _take_part(None, blocks)
            blocks.clear()
    except BaseException:
        traceback.print_exc()
        _control.Abort(1)
