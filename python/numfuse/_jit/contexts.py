"""The `with` blocks that compiled programs are in, so that an exception leaves them."""

import contextlib
import contextvars
from typing import Any

_open: contextvars.ContextVar[list[contextlib.ExitStack]] = contextvars.ContextVar("open")


def enter_context(manager: Any) -> Any:
    block = contextlib.ExitStack()
    entered = block.enter_context(manager)
    _open.get().append(block)
    return entered


def leave_context() -> None:
    _open.get().pop().close()


def call_in_contexts(call: Any, *args: Any) -> Any:
    blocks: list[contextlib.ExitStack] = []
    token = _open.set(blocks)
    try:
        return call(*args)
    except BaseException:
        with contextlib.ExitStack() as unwinding:
            for block in blocks:
                unwinding.push(block)
            raise
    finally:
        _open.reset(token)
