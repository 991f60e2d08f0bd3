"""Mirrors NumPy's public names and submodules, each on first use."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy

from . import _core
from ._compositions.creation import grid_maker  # Importing this registers all the compositions.
from ._functions import wrap

# These use only an array's attributes, methods and indexing, so they work on lazy ones as they are.
DUCK_TYPED = frozenset(
    getattr(numpy, name)
    for name in "flip imag iscomplexobj isrealobj isscalar moveaxis ndim real shape size".split()
)
_UNDERSCORED = ("__array_api_version__", "_NoValue")


class Indexable:
    """Stands for `mgrid`, `r_` and the like."""

    def __init__(self, original: Any) -> None:
        self._original = original
        self.get = indexing_of(original)

    def __getitem__(self, key: Any) -> Any:
        return self.get(key)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __reduce__(self) -> Any:
        return Indexable, (self._original,)


def indexing_of(original: Any) -> _core.Function:
    if original is numpy.mgrid or original is numpy.ogrid:
        return grid_maker(original)
    return _core.function(original.__getitem__)


def mirror_attribute(module: ModuleType, name: str) -> Any:
    """Return numfuse's version of an attribute of NumPy or of one of its submodules."""
    own_name = module.__name__.replace("numpy", "numfuse", 1)
    if name.startswith("_") and name not in (*_UNDERSCORED, *getattr(module, "__all__", ())):
        raise AttributeError(f"module {own_name!r} has no attribute {name!r}")
    value = getattr(module, name)
    if isinstance(value, ModuleType):
        is_submodule = value.__name__ == f"{module.__name__}.{name}"
        if is_submodule or (module is numpy and value.__name__.startswith("numpy.")):
            return importlib.import_module(f"{own_name}.{name}")
    elif module is numpy and name in ("mgrid", "ogrid", "r_", "c_"):
        return Indexable(value)
    elif isinstance(value, numpy.ufunc) or hasattr(value, "__qualname__"):
        if value in DUCK_TYPED:
            return getattr(value, "__wrapped__", value)
        is_type_alias = hasattr(type(value), "__getitem__")
        if not (isinstance(value, type) or is_type_alias):
            return wrap(value)
    return value


def _numpy_module(name: str) -> ModuleType:
    """Some submodules, such as `numpy.emath`, are only attributes."""
    original = name.replace("numfuse", "numpy", 1)
    attribute = vars(numpy).get(original.partition(".")[2])
    return attribute if isinstance(attribute, ModuleType) else importlib.import_module(original)


class _Submodule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        original = _numpy_module(self.__name__)
        if name == "__all__":
            return getattr(original, "__all__", dir(self))
        value = vars(self)[name] = mirror_attribute(original, name)
        return value

    def __reduce__(self) -> Any:
        return importlib.import_module, (self.__name__,)

    def __dir__(self) -> list[str]:
        return [name for name in dir(_numpy_module(self.__name__)) if not name.startswith("_")]


class _SubmoduleFinder:
    """Makes `import numfuse.linalg` work for every public submodule of NumPy."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith("numfuse.") or "._" in name:
            return None
        try:
            _numpy_module(name)
        except ModuleNotFoundError:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Submodule(spec.name, _numpy_module(spec.name).__doc__)

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ == "numfuse.random":
            from . import _generators

            vars(module).update(_generators.PUBLIC)


def install_submodule_finder() -> None:
    sys.meta_path.append(_SubmoduleFinder())
