"""Makes `import numpy` give numfuse in the user's own code, and only there."""

import builtins
import functools
import os
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

_NEVER = ("numpy", "numfuse")


@functools.cache
def _library_folders() -> tuple[str, ...]:
    import sysconfig

    return tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def is_library_file(path: str) -> bool:
    return path.startswith((*_library_folders(), "<frozen")) or "-packages/" in path


class _Redirection:
    """Takes the place of `__import__`, which alone is told who is importing."""

    def __init__(self) -> None:
        self.packages = {"__main__"}
        self.folders: set[str] = set()
        self._import = builtins.__import__
        builtins.__import__ = self

    def _applies_to(self, importer: Mapping[str, Any]) -> bool:
        module, file = f"{importer.get('__name__')}.", importer.get("__file__") or ""
        if module.partition(".")[0] in _NEVER:
            return False
        if any(module.startswith(f"{package}.") for package in self.packages):
            return True
        is_beside = bool(file) and os.path.realpath(file).startswith(tuple(self.folders))
        return is_beside and not is_library_file(file)

    def __call__(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        # Always first: C code that imports by name looks for the result in `sys.modules`.
        module = self._import(name, globals, locals, fromlist, level)
        if level or name.partition(".")[0] != "numpy" or not self._applies_to(globals or {}):
            return module
        if "._" in name:
            return module if fromlist else self._import("numfuse")
        return self._import(name.replace("numpy", "numfuse", 1), globals, locals, fromlist)


_redirection = functools.cache(_Redirection)


def redirect(folder: str, packages: Sequence[str]) -> None:
    for package in packages:
        if not (isinstance(package, str) and all(map(str.isidentifier, package.split(".")))):
            raise ValueError(f"expected the name of a package, as it is imported, not {package!r}")
    _redirection().packages.update(packages)
    _redirection().folders.add(os.path.join(os.path.realpath(folder), ""))


def install(*packages: str) -> None:
    """From now on, `import numpy` gives numfuse in the user's code and in `packages`.

    The user's code is the notebook or script, and the modules under the working directory that are
    not installed packages. What has been imported already keeps NumPy.
    """
    redirect(os.getcwd(), packages)
