"""Runs an unedited script or module, in which `import numpy` gives numfuse."""

import argparse
import atexit
import importlib.util
import os
import runpy
import sys

from . import _core, _finite, _user_lines
from ._redirect import redirect


def _say_if_nothing_was_compiled() -> None:
    if not _core.stats()["kernels_launched"]:
        advice = "Work inside an installed package needs --include."
        print(f"numfuse: nothing was compiled. {advice}", file=sys.stderr)


def _start_profile(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    from ._profile import Profile

    if options.trace and options.trace.endswith(".py"):
        parser.error(f"--trace would overwrite {options.trace!r}; name the timeline's file first")
    try:
        timeline = open(options.trace, "w") if options.trace else None  # noqa: SIM115
    except OSError as error:
        parser.error(f"cannot write {options.trace!r}: {error.strerror}")
    profile = Profile(timeline)

    @atexit.register
    def finish() -> None:
        profile.finish()
        if options.report:
            print(profile.report(), file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m numfuse", description=__doc__)
    parser.add_argument(
        "--include",
        action="append",
        default=[],
        metavar="PKG",
        help="give numfuse to this installed package too",
    )
    parser.add_argument(
        "--report",
        action="store_true",
        help="at the end, list time, kernels, compiles, fallbacks and sharing by source line",
    )
    parser.add_argument("--trace", metavar="FILE", help="write a timeline that Perfetto opens")
    parser.add_argument(
        "--check-finite",
        action="store_true",
        help="stop at the first line that makes a NaN or an infinity; runs at NumPy's speed",
    )
    parser.add_argument("-m", action="store_true", help="run a module instead of a file")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the script and its arguments")
    options = parser.parse_args()
    if not options.command:
        parser.error("name a script, or a module with -m")
    target = options.command[0]
    packages = [*options.include, target.partition(".")[0]] if options.m else options.include
    if not (options.m or os.path.exists(target)):
        parser.error(f"there is no file {target!r}")
    folder = os.getcwd() if options.m else os.path.dirname(os.path.realpath(target))
    if not sys.flags.safe_path:
        sys.path[0] = folder
    for package in packages:
        if importlib.util.find_spec(package.partition(".")[0]) is None:
            parser.error(f"there is no package or module {package!r}")
    redirect(folder, packages)

    _user_lines.included.update(package.partition(".")[0] for package in packages)
    if options.report or options.trace:
        _start_profile(parser, options)
    checker = _finite.start() if options.check_finite else None
    if not checker:
        atexit.register(_say_if_nothing_was_compiled)

    sys.argv = options.command
    if options.m:
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(target, run_name="__main__")
    if checker and checker.has_found:
        sys.exit(1)


if __name__ == "__main__":
    main()
