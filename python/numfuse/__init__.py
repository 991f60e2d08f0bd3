"""A drop-in NumPy that records array work, fuses it and compiles it.

Write ``import numfuse as np``. Every public name of NumPy is here; those without a compiled form
run in NumPy on the same memory.
"""

from typing import Any

import numpy as _numpy

from . import _core, _namespace, _settings
from ._core import stats, sync
from ._ndarray import ndarray

__version__ = "0.1.0.dev0"
__all__ = sorted({*_numpy.__all__, "ndarray", "stats", "sync"} - {"__version__"})

_settings.apply()
_namespace.install_submodule_finder()


def __getattr__(name: str) -> Any:
    value = globals()[name] = _namespace.mirror_attribute(_numpy, name)
    return value


def __dir__() -> list[str]:
    return __all__
