"""Reads the NUMFUSE_* variables, once, at import."""

import atexit
import os

from . import _core, _cuda

_MAX_THREADS = 1024


def _text(name: str) -> str:
    return os.environ.get(f"NUMFUSE_{name}", "")


def _flag(name: str, default: bool) -> bool:
    text = _text(name).lower()
    if text in ("1", "true", "yes", "on"):
        return True
    if text in ("0", "false", "no", "off"):
        return False
    if text:
        raise ValueError(f"NUMFUSE_{name} must be 0 or 1, not {text!r}")
    return default


def number(name: str, low: int, high: int) -> int | None:
    text = _text(name)
    if not text:
        return None
    if not (text.isdecimal() and low <= int(text) <= high):
        raise ValueError(f"NUMFUSE_{name} must be a number from {low} to {high}, not {text!r}")
    return int(text)


def threads() -> int | None:
    return number("NUM_THREADS", 1, _MAX_THREADS)


def _cache_directory() -> str:
    if not _flag("CACHE", True):
        return ""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return _text("CACHE_DIR") or os.path.join(caches, "numfuse")


def _absolute(path: str) -> bytes:
    return os.fsencode(path and os.path.abspath(path))


def apply() -> None:
    if _text("DUMP"):
        os.makedirs(_text("DUMP"), exist_ok=True)
    _core.configure(
        threads=threads() or len(os.sched_getaffinity(0)),
        eager=_flag("EAGER", False),
        cache_directory=_absolute(_cache_directory()),
        dump_directory=_absolute(_text("DUMP")),
        passes=_text("PASSES"),
        opt_level=number("OPT_LEVEL", 0, 3),
        tiles=_flag("TILING", True),
        verify=_flag("VERIFY", False),
    )
    try:
        _core.use_device(_text("DEVICE") or "cpu", _cuda.find_file)
    except ValueError as error:
        raise ValueError(str(error).replace("the device", "NUMFUSE_DEVICE", 1)) from None
    # Neither a child nor the end of the process may come upon another thread in mid-flush.
    os.register_at_fork(before=_core.wait_until_idle)
    atexit.register(_core.wait_until_idle)
