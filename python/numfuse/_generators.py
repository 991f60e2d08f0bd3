"""NumPy's random generators, with the same streams, taking and giving numfuse arrays."""

from typing import Any

import numpy

from . import _core
from ._functions import composition_of


class _CountsNumpysOwn(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        if cls in PUBLIC.values():
            return isinstance(instance, cls.__mro__[1])
        return super().__instancecheck__(instance)


def _subclass(original: Any, members: dict[str, Any]) -> Any:
    members["__init__"] = _core.method(original.__init__, counted=False)
    members["__module__"] = "numfuse.random"
    return _CountsNumpysOwn(original.__name__, (original,), members)


def _generator(original: Any) -> Any:
    members: dict[str, Any] = {
        name: _core.method(member, composition=composition_of(member))
        for name, member in vars(original).items()
        if callable(member) and not name.startswith("_")
    }
    # NumPy's would make copies and pickles of its own class.
    members["__reduce__"] = lambda self: (type(self), *original.__reduce__(self)[1:])
    return _subclass(original, members)


def default_rng(seed: Any = None) -> Any:
    """As `numpy.random.default_rng`."""
    if isinstance(seed, numpy.random.Generator):
        return seed
    made = _core.function(numpy.random.default_rng, counted=False)(seed)
    return PUBLIC["Generator"](made.bit_generator)


PUBLIC: dict[str, Any] = {
    "default_rng": default_rng,
    "Generator": _generator(numpy.random.Generator),
    "RandomState": _generator(numpy.random.RandomState),
    # NumPy's C code reads what the methods of these return, so only their seeds are translated.
    **{
        name: _subclass(getattr(numpy.random, name), {})
        for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64", "SeedSequence")
    },
}
