"""The options of `python -m numfuse`."""

import argparse
import atexit
import importlib.util
import os
import sys

from . import _core, _cuda, _finite
from ._profile import Profile


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m numfuse",
        description="Runs an unedited script or module, in which `import numpy` gives numfuse.",
    )
    parser.add_argument(
        "--device", choices=["cpu", "cuda", "cuda-emulated"], help="where new arrays go"
    )
    parser.add_argument(
        "--distributed", action="store_true", help="divide the arrays among the ranks of mpiexec"
    )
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
    parser.set_defaults(serves=False)
    parser.add_argument("-m", action="store_true", help="run a module instead of a file")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the script and its arguments")
    return parser


def parse() -> argparse.Namespace:
    options = _parser().parse_args()
    if not options.command:
        _parser().error("name a script, or a module with -m")
    if not (options.m or os.path.exists(options.command[0])):
        _parser().error(f"there is no file {options.command[0]!r}")
    if options.m:
        options.include.append(options.command[0].partition(".")[0])
    return options


def apply(options: argparse.Namespace) -> _finite.Checker | None:
    """Once the script's folder is on the path."""
    for package in options.include:
        if importlib.util.find_spec(package.partition(".")[0]) is None:
            _parser().error(f"there is no package or module {package!r}")
    try:
        if options.distributed:
            from ._cluster import startup

            options.serves = not startup.join(options.device or os.environ.get("NUMFUSE_DEVICE"))
        elif options.device:
            _core.use_device(options.device, _cuda.find_file)
    except RuntimeError as error:
        _parser().error(str(error))
    if options.serves:
        return None
    if options.report or options.trace:
        _start_profile(_parser(), options)
    return _finite.start() if options.check_finite else None


def _start_profile(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    if options.trace and options.trace.endswith(".py"):
        parser.error(f"--trace would overwrite {options.trace!r}; name the timeline's file first")
    try:
        timeline = open(options.trace, "w") if options.trace else None  # noqa: SIM115
    except OSError as error:
        parser.error(f"cannot write {options.trace!r}: {error.strerror}")
    profile = Profile(timeline, options.distributed)

    @atexit.register
    def finish() -> None:
        profile.finish()
        if options.report:
            print(profile.report(), file=sys.stderr)
