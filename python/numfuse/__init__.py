"""A drop-in NumPy that records array work, fuses it and compiles it.

Write ``import numfuse as np``. Every public name of NumPy is here; those without a compiled form
run in NumPy on the same memory.
"""

from typing import TYPE_CHECKING, Any

import numpy as _numpy

from . import _namespace, _settings
from ._core import stats as stats
from ._core import sync as sync
from ._decorators import explain as explain
from ._decorators import jit as jit
from ._derivatives import custom_vjp as custom_vjp
from ._derivatives import grad as grad
from ._derivatives import jvp as jvp
from ._derivatives import stop_gradient as stop_gradient
from ._derivatives import value_and_grad as value_and_grad
from ._derivatives import vjp as vjp
from ._errors import CompileError as CompileError
from ._errors import CompileWarning as CompileWarning
from ._errors import DerivativeError as DerivativeError
from ._libraries import export as export
from ._redirect import install as install

if TYPE_CHECKING:  # NumPy's own stubs describe everything that is mirrored.
    from numpy import *  # noqa: F403
else:
    from ._ndarray import ndarray as ndarray

__version__ = "0.1.0.dev0"  # type: ignore[misc]
# Only NumPy's names, so that `import *` shadows nothing that it did not shadow before.
__all__ = list(_numpy.__all__)

_settings.apply()
_namespace.install_submodule_finder()


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        value = globals()[name] = _namespace.mirror_attribute(_numpy, name)
        return value


def __dir__() -> list[str]:
    return sorted({*__all__, *globals()})
