"""Finds the line of the user's that is running."""

import functools
import os
import sys
from types import FrameType

from ._redirect import is_library_file

_OWN_FOLDER = os.path.join(os.path.dirname(__file__), "")
# The installed packages that count as the user's.
included: set[str] = set()


@functools.cache
def is_users_file(path: str) -> bool:
    return not (path.startswith(_OWN_FOLDER) or is_library_file(path))


def current_line() -> tuple[str, int]:
    """The innermost one."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        is_included = frame.f_globals.get("__name__", "").partition(".")[0] in included
        if is_included or is_users_file(frame.f_code.co_filename):
            return frame.f_code.co_filename, frame.f_lineno
        frame = frame.f_back
    return "<libraries>", 0
