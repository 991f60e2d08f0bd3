"""Large random arrays, drawn in chunks from NumPy's streams."""

import functools
import numbers
from typing import Any

import numpy

from .. import _core
from .._compositions.parts import np
from .._functions import composes
from . import chunks

# Those that draw one element after another, by how many parameters come before `size`.
_POSITION_OF_SIZE = {
    name: position
    for position, names in enumerate(
        [
            "random random_sample standard_cauchy standard_exponential standard_normal",
            """chisquare exponential geometric logseries pareto poisson power rayleigh
            standard_gamma standard_t weibull zipf""",
            """beta binomial f gamma gumbel integers laplace logistic lognormal negative_binomial
            noncentral_chisquare normal randint uniform vonmises wald""",
            "hypergeometric noncentral_f triangular",
        ]
    )
    for name in names.split()
}
_WITH_EXTENTS = {"rand": "random_sample", "randn": "standard_normal"}


def _draw(name: str, generator: Any, *args: Any, **kwargs: Any) -> Any:
    if name in _WITH_EXTENTS:
        return NotImplemented if kwargs else _draw(_WITH_EXTENTS[name], generator, args)
    position = _POSITION_OF_SIZE[name]
    by_name = "size" in kwargs
    size = kwargs.pop("size") if by_name else args[position]
    before, after = args[:position], args[position + 1 :]
    shape = tuple(size) if isinstance(size, tuple | list) else (size,)
    values = (*before, *after, *kwargs.values())
    if (
        _core.is_staging()
        or (by_name and len(args) > position)
        or not all(isinstance(extent, int | numpy.integer) for extent in shape)
        or numpy.prod(shape, dtype=float) <= chunks.BYTES // 8
        or not all(isinstance(one, numbers.Number | type | str | numpy.dtype) for one in values)
    ):
        return NotImplemented
    is_legacy = isinstance(generator, numpy.random.RandomState)
    method = getattr(numpy.random.RandomState if is_legacy else numpy.random.Generator, name)

    def produce(count: int) -> Any:
        if by_name:
            return method(generator, *before, size=count, **kwargs)
        return method(generator, *before, count, *after, **kwargs)

    dtype = produce(0).dtype
    # Narrower integers share a draw with their neighbours.
    if dtype.itemsize < 4 or not chunks.is_worthwhile(shape, dtype):
        return NotImplemented
    result = np.empty(shape, dtype)
    chunks.fill(result, produce)
    return result


for _name in (*_POSITION_OF_SIZE, *_WITH_EXTENTS):
    for _class in (numpy.random.Generator, numpy.random.RandomState):
        if _name in vars(_class):
            composes(vars(_class)[_name])(functools.partial(_draw, _name))
    if _function := getattr(numpy.random, _name, None):
        composes(_function)(functools.partial(_draw, _name, _function.__self__))
