"""NumPy's random generators, with the same streams, giving numfuse arrays."""

from typing import Any

import numpy

from . import _core

__all__ = ["Generator", "RandomState", "default_rng"]


class _CountsNumpysOwn(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        if cls in (Generator, RandomState):
            return isinstance(instance, cls.__mro__[1])
        return super().__instancecheck__(instance)


def _subclass(original: type) -> Any:
    members = {
        name: _core.method(member)
        for name, member in vars(original).items()
        if callable(member) and not name.startswith("_")
    }
    return _CountsNumpysOwn(original.__name__, (original,), {"__module__": __name__, **members})


Generator = _subclass(numpy.random.Generator)
RandomState = _subclass(numpy.random.RandomState)


def default_rng(seed: Any = None) -> Any:
    """As `numpy.random.default_rng`."""
    if isinstance(seed, numpy.random.Generator):
        return seed
    return Generator(numpy.random.default_rng(seed).bit_generator)
