"""Stages and compiles one function for a library.

It gets a variant for sizes like its examples', as under `jit`, and where it can another for any
extents and integers that fit together as theirs do.
"""

import copy
import functools
import inspect
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy

from .._decorators import fresh_variants
from .._derivatives import evaluate
from .._errors import CompileError, DerivativeError
from .._jit import numbers, trees
from .._jit.driver import staged
from .._jit.merging import dispatch
from .._jit.outside import Place
from .._jit.state import Export, State
from .._jit.values import Choice, Record, Unstageable, Value, is_array, is_tuple, number_type
from .signatures import TYPES, Names, Parameter, Polynomial, Signature, outline_of, parts_of

HANDLE, NUMBER = -2, -1  # As in standalone/library.h.
RESULT_SIZE = "result size"  # In place of an exception's name.


def _negated(polynomial: Polynomial) -> Polynomial:
    return sorted((-coefficient, words) for coefficient, words in polynomial)


@dataclass
class Variant:
    """As `nf_variant`. An input's source is a `Parameter`, a constant, or None for the extents."""

    compiled: dict[str, Any] = field(default_factory=dict)
    inputs: list[tuple[int, Any, int]] = field(default_factory=list)
    guards: list[Polynomial] = field(default_factory=list)
    result_extents: list[Polynomial] | None = None
    word_count: int = 0

    def equalities(self) -> list[Polynomial]:
        known = [sorted(guard) for guard in self.guards]
        return [one for one in known if _negated(one) in known]

    def limits(self) -> list[str]:
        """Each guard as text."""
        return [
            "{} {} {}".format(
                self.text_of([term for term in guard if term[0] > 0]),
                "==" if sorted(guard) in self.equalities() else ">=",
                self.text_of(_negated([term for term in guard if term[0] < 0])),
            )
            for guard in self.guards
        ]

    def text_of(self, polynomial: Polynomial) -> str:
        sources = {word: (source, part) for word, source, part in self.inputs}
        terms = []
        for coefficient, words in sorted(polynomial, key=lambda term: (not term[1], -term[0])):
            factors = [str(abs(coefficient))] * (abs(coefficient) != 1 or not words)
            for source, part in map(sources.__getitem__, words):
                if isinstance(source, Parameter):
                    factors.append(source.extents[part] if part >= 0 else source.name)
                else:
                    factors.append(str(source.shape[part] if part >= 0 else source))
            terms.append(("- " if coefficient < 0 else "+ ") + " * ".join(factors))
        return " ".join(terms).removeprefix("+ ") or "0"


@dataclass
class Options:
    cpu: str
    fast_math: bool
    programs: int = 0  # So far, as are the routines.
    routines: list[Any] = field(default_factory=list)


def _keys_of(place: Place) -> tuple[Any, ...] | None:
    """From the positional arguments, if it is among them."""
    if place.parent is None:
        return () if place.path == (None, "argument", 1) else None
    outer = _keys_of(place.parent)
    return None if outer is None else (*outer, place.path[2])


class Function:
    def __init__(self, name: str, function: Any, examples: tuple[Any, ...], names: Names) -> None:
        self._names = names
        doc = inspect.getdoc(function) or ""
        bound = inspect.signature(function).bind(*examples)
        self._variants, self._first = fresh_variants(function)
        if self._variants.function is evaluate:
            doc = f"`{self._first[0].kind}` of {self._variants.origin.__name__}."
        self.signature = Signature(name, doc, outline_of(examples), [])
        self.variants: list[Variant] = []
        labels = [
            label
            for key, given in bound.arguments.items()
            for label in (
                [f"{key}_{i}" for i in range(len(given))]
                if bound.signature.parameters[key].kind is inspect.Parameter.VAR_POSITIONAL
                else [key]
            )
        ]
        self._examples = tuple(self._adopt(one, (i,), labels[i]) for i, one in enumerate(examples))

    def _parameter(self, label: str, dtype: Any, rank: int, is_number: bool) -> Parameter:
        name = self._names.take(label)
        extents = [self._names.take(f"{name}_n{axis}") for axis in range(rank)]
        return Parameter(name, dtype, extents, is_number)

    def _adopt(self, example: Any, keys: tuple[Any, ...], label: str) -> Any:
        """Notes the parameters in it, and gives a copy whose arrays are in C order."""
        if isinstance(example, numpy.ndarray):
            example = numpy.array(example, order="C")
            if example.dtype.name not in TYPES or not example.dtype.isnative:
                raise TypeError(f"{label} is an array of {example.dtype}, which C has no type for")
            parameter = self._parameter(label, example.dtype, example.ndim, False)
        elif kind := number_type(example):
            parameter = self._parameter(label, kind[0], 0, True)
        else:
            parts = {
                key: self._adopt(part, (*keys, key), f"{label}_{key}")
                for key, part in parts_of(example).items()
            }
            if isinstance(example, tuple):
                return getattr(example, "_make", tuple)(parts.values())
            if isinstance(example, list | dict):
                return parts if isinstance(example, dict) else list(parts.values())
            if parts:
                vars(example := copy.copy(example)).update(parts)
            return example
        parameter.keys = keys
        self.signature.parameters.append(parameter)
        return example

    def _parameter_at(self, place: Place) -> Parameter | None:
        keys = _keys_of(place)
        own = keys and (keys[0] - len(self._first), *keys[1:])
        return next((one for one in self.signature.parameters if one.keys == own), None)

    def _can_be_open(self, parameter: Parameter | None) -> bool:
        """A size that had to be broadcast at run time would take far longer to compile."""
        if parameter is None or not parameter.is_number:
            return parameter is not None
        first = self.variants[0]
        words = {word for word, source, _ in first.inputs if source is parameter}
        return not any(words.intersection(term[1]) for one in first.equalities() for term in one)

    def _refuse(self, file: str, line: int, why: object) -> NoReturn:
        code = self._variants.origin.__code__
        where = f"{file or code.co_filename}, line {line or code.co_firstlineno}"
        raise CompileError(f"{self.signature.name} ({where}) cannot be exported, because {why}")

    def compile(self, options: Options) -> None:
        self.variants.append(self._compile(options, False))
        try:
            if self.variants[0].guards:
                self.variants.append(self._compile(options, True))
        except (CompileError, DerivativeError):
            pass  # The header then says what the first one needs.
        first, last = self.variants[0], self.variants[-1]
        # An equality is two guards, and one without a name is about constants.
        limits = {frozenset(text.split(" == ")): text for text in last.limits()}
        self.signature.limits = sorted(one for one in limits.values() if one.lower() != one.upper())
        if first.result_extents is not None:
            formulas = map(first.text_of, first.result_extents)
            for result in self.signature.results:
                result.formulas = [next(formulas) for _ in result.extents]

    def _compile(self, options: Options, is_open: bool) -> Variant:
        variant = Variant()
        leaves: list[tuple[str, Any, int, bool]] = []
        export = Export(
            lambda place: is_open and self._can_be_open(self._parameter_at(place)),
            functools.partial(self._finish, variant, leaves),
        )
        args = (*self._first, *self._examples)
        with numpy.errstate(all="ignore"), staged(self._variants, args, {}, export) as outcome:
            state, refusal = outcome
            if refusal:
                self._refuse(*(refusal.where or ("", 0)), refusal)
            for note in state.notes:
                if note.is_fallback:
                    self._refuse(note.file, note.line, f"it {note.text}")
            places = [
                (one, state.program.describe_input(one.index)) for one in state.outside.places()
            ]
            known = [routine[0] for routine in options.routines]
            compiled = state.program.export(options.programs, options.cpu, options.fast_math, known)
        for obstacle in compiled["obstacles"]:
            self._refuse(*obstacle)
        results = self._results_for(leaves)
        variant.inputs = [
            (word, None if at is None else results[at], part) for word, at, part in variant.inputs
        ]
        variant.compiled, variant.word_count = compiled, compiled["word_count"]
        variant.guards = compiled["guards"]
        for place, described in places:
            if described:
                self._bind(variant, place, is_open, *described)
        options.programs += 1
        options.routines = compiled["routines"]
        return variant

    def _results_for(self, leaves: list[tuple[str, Any, int, bool]]) -> list[Parameter]:
        results = self.signature.results
        if not self.variants:
            results += (self._parameter(*leaf) for leaf in leaves)
        if [(r.dtype, len(r.extents)) for r in results] != [leaf[1:3] for leaf in leaves]:
            self._refuse("", 0, "the types of its results depend on the sizes")
        for result in results:
            result.is_written = True
        return results

    def _bind(
        self,
        variant: Variant,
        place: Place,
        is_open: bool,
        word: int,
        parts: list[tuple[str, int]],
        extents: list[int],
        least: int,
    ) -> None:
        source: Any = self._parameter_at(place)
        is_written = word in variant.compiled["written"]
        if source is None:
            if is_written:
                self._refuse(
                    "", 0, f"it writes to the array {place.path[2]!r}; pass that as an argument"
                )
            return self._bind_constant(variant, place.example, word, parts)
        variant.inputs.append((word, source, NUMBER if source.is_number else HANDLE))
        source.is_written |= is_written
        words = {axis: word + 1 + i for i, (kind, axis) in enumerate(parts) if kind == "extent"}
        for i, (kind, _) in enumerate(parts):
            assert kind == "extent" or place.example.size == 0, "the example is in C order"
            if kind != "extent":
                variant.inputs.append((word + 1 + i, numpy.array(0), NUMBER))
        for axis, extent in enumerate(extents):
            own = words.get(axis, variant.word_count)
            variant.word_count += axis not in words
            variant.inputs.append((own, source, axis))
            if axis not in words:
                variant.guards += [[(sign, [own]), (-sign * extent, [])] for sign in (1, -1)]
            elif not is_open:
                variant.guards.append([(1, [own]), (-least, [])])

    def _bind_constant(
        self, variant: Variant, example: Any, word: int, parts: list[tuple[str, int]]
    ) -> None:
        value = numpy.asarray(example)
        if not isinstance(example, numpy.ndarray):
            return variant.inputs.append((word, value, NUMBER))
        low, high = numpy.lib.array_utils.byte_bounds(value)
        memory = numpy.zeros(high - low, numpy.uint8)
        offset = value.ctypes.data - low
        numpy.ndarray(value.shape, value.dtype, memory, offset, value.strides)[...] = value
        variant.inputs.append((word, memory, HANDLE))
        for i, (kind, axis) in enumerate(parts):
            number = (
                offset
                if kind == "offset"
                else (value.shape if kind == "extent" else value.strides)[axis]
            )
            variant.inputs.append((word + 1 + i, numpy.array(number), NUMBER))

    def _finish(self, variant: Variant, leaves: list[Any], state: State, value: Value) -> None:
        """The program writes its results to the caller's memory."""
        values: list[tuple[str, Value]] = []
        self.signature.layout = _flatten(state, value, "result", values)
        program = state.program
        shapes = [one.shape if is_array(one) else () for _, one in values]
        extents = [extent for shape in shapes for extent in shape]
        formulas = [program.in_words(extent) for extent in extents]
        variant.inputs, variant.result_extents = [], None if None in formulas else formulas
        if variant.result_extents is None:
            report, word = program.output_array(numpy.int64, [len(extents)])
            variant.inputs.append((word, None, HANDLE))
            for i, extent in enumerate(extents):
                report[i] = extent
            for at, axis in (
                (at, axis) for at, shape in enumerate(shapes) for axis in range(len(shape))
            ):
                given, word = program.output_extent()
                variant.inputs.append((word, at, axis))
                program.fail_if(
                    numbers.apply(state, "not_equal", given, shapes[at][axis]), RESULT_SIZE, ""
                )
        leaves.clear()
        for at, (label, one) in enumerate(values):
            dtype = one.dtype if is_array(one) else _dtype_of_number(one)
            output, word = program.output_array(dtype, list(shapes[at]))
            output[... if is_array(one) else ()] = one
            variant.inputs.append((word, at, HANDLE))
            leaves.append((label, dtype, len(shapes[at]), not is_array(one)))


def _dtype_of_number(value: Value) -> Any:
    kind = number_type(value)
    return kind and kind[0]


def _flatten(state: State, value: Value, label: str, leaves: list[tuple[str, Value]]) -> Any:
    if type(value) is Choice and all(map(number_type, value.options)):
        samples = (
            kind[0].type(1).item() if kind[1] else kind[0]
            for kind in map(number_type, value.options)
            if kind
        )
        common = numpy.result_type(*samples), False
        value = dispatch(state, lambda one: numbers.cast(state, one, common), value)
    if is_array(value) or number_type(value):
        leaves.append((label, value))
        return len(leaves) - 1
    if value is None:
        return None
    if (parts := trees.members(state, value)) is None:
        raise Unstageable("its result is not made of arrays and numbers of fixed types")
    layouts = {
        str(key): _flatten(state, part, f"{label}_{key}", leaves) for key, part in parts.items()
    }
    if is_tuple(value) or (type(value) is Record and value.cls is list):
        return (tuple if is_tuple(value) else list)(layouts.values())
    return layouts
