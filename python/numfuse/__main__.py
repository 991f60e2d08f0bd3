"""Runs an unedited script or module, in which `import numpy` gives numfuse."""

import atexit
import os
import runpy
import sys

from . import _core, _user_lines
from ._redirect import redirect


def _say_if_nothing_was_compiled() -> None:
    if not _core.stats()["kernels_launched"]:
        advice = "Work inside an installed package needs --include."
        print(f"numfuse: nothing was compiled. {advice}", file=sys.stderr)


def main() -> None:
    command, options, checker = sys.argv[1:], None, None
    # Importing a parser of options would add a twentieth to a short script's time.
    if not command or command[0].startswith("-") or not os.path.exists(command[0]):
        from . import _options

        options = _options.parse()
        command = options.command
    is_module, packages = (options.m, options.include) if options else (False, [])
    folder = os.getcwd() if is_module else os.path.dirname(os.path.realpath(command[0]))
    if not sys.flags.safe_path:
        sys.path[0] = folder
    if options:
        checker = _options.apply(options)
    redirect(folder, packages)
    _user_lines.included.update(package.partition(".")[0] for package in packages)
    if options and options.serves:
        from ._cluster import calls

        return calls.serve()
    if not checker:
        atexit.register(_say_if_nothing_was_compiled)

    sys.argv = command
    if is_module:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(command[0], run_name="__main__")
    if checker and checker.has_found:
        sys.exit(1)


if __name__ == "__main__":
    main()
