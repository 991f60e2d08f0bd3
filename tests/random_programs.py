"""Seeded random NumPy programs, run in NumPy and in numfuse and compared.

    python tests/random_programs.py FIRST_SEED COUNT

A program is source text. The writer evaluates each expression in NumPy as it goes, and keeps only
those whose result is the same on every platform and in every order of summation. So the two runs
must agree to the bit, except in `close(...)` lines.
"""

import math
import random
import sys
import warnings
from contextlib import nullcontext
from dataclasses import dataclass

import numpy

from oracle import DTYPES, IS_DISTRIBUTED, assert_close, assert_same, compiling_everything

OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "floor_divide": "//",
    "remainder": "%",
    "bitwise_and": "&",
    "bitwise_xor": "^",
    "left_shift": "<<",
    "right_shift": ">>",
    "less": "<",
    "equal": "==",
}
BINARY = (*OPERATORS, *("add", "subtract", "multiply") * 4, "maximum", "minimum", "logical_or")
UNARY = ("negative", "absolute", "sqrt", "floor", "square", "sign", "isnan", "invert", "conjugate")
INEXACT = ("exp", "log", "sin", "tanh", "arctan")
REDUCTIONS = ("sum", "sum", "sum", "max", "min", "argmax", "argmin", "any", "all")


class Unsuitable(Exception):
    """The expression is invalid, or NumPy's answer to it is not the only right one."""


@dataclass
class Expression:
    text: str
    value: object

    def __str__(self):
        return self.text


def make_data(seed, shape, dtype):
    rng = numpy.random.default_rng(seed)
    values = rng.integers(-9, 10, shape)
    kind = numpy.dtype(dtype).kind
    if kind == "c":
        values = values + 1j * rng.integers(-9, 10, shape)
    elif kind == "f" and seed % 3 == 0:
        values = values + rng.random(shape)
    return numpy.asarray(values > 0 if kind == "b" else values).astype(dtype)


def is_summed_exactly(value, terms=1):
    """Whether sums of `terms` products of such numbers are exact in any order."""
    value = numpy.asarray(value)
    if value.dtype.kind not in "fc":
        return True
    wide = value.astype(numpy.complex128)
    limit = 2.0 ** (numpy.finfo(value.dtype).nmant - 1)
    return bool((wide == wide.round()).all() and abs(wide).max(initial=0) ** 2 * terms < limit)


def has_negative_zero(value):
    value = numpy.asarray(value)
    return value.dtype.kind == "f" and bool(((value == 0) & numpy.signbit(value)).any())


def require(condition):
    if not condition:
        raise Unsuitable


class Runner:
    """The names that a program uses, for one of the two libraries."""

    def __init__(self, np):
        self.seen = []
        self.names = {
            "np": np,
            "data": lambda *args: np.array(make_data(*args)),
            "foreign": lambda *args: make_data(*args),
            "sync": getattr(np, "sync", lambda: None),
            "numpy": numpy,
            "same": lambda value: self.seen.append((assert_same, numpy.array(value, order="K"))),
            "close": lambda value: self.seen.append((assert_close, numpy.array(value))),
        }

    def run(self, line):
        try:
            exec(line, self.names)
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            self.seen.append((assert_same, type(error).__name__))
            return False
        return True


class Writer:
    # Around a vector, the thresholds of threads and tiers, and the chunks of a reduction.
    POINTS = (1, 3, 7, 16, 40, 130, 700, 2500, 2500, 9000, 40_000, 150_000, 600_000)
    DTYPES = (*DTYPES, *("float64", "float32", "int64") * 4)

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.runner = Runner(numpy)
        self.lines = []
        self.variables = []
        self.count = 0
        self.dtypes = self.random.choices(self.DTYPES, k=2)
        rank = self.random.choice((1, 1, 2, 2, 2, 3, 3, 4))
        self.points = self.random.choice(self.POINTS)
        side = self.points ** (1 / rank)
        self.shape = [max(1, round(side * self.random.uniform(0.7, 1.4))) for _ in range(rank)]
        if rank > 1 and self.chance(0.25):
            self.shape[self.random.choice((0, -1, -1))] = self.random.randint(1, 4)
        if self.chance(0.3):
            self.shape = [round(math.prod(self.shape) ** (1 / rank))] * rank

    def chance(self, probability):
        return self.random.random() < probability

    def evaluate(self, template, *operands):
        names = {f"_{i}": operand.value for i, operand in enumerate(operands)}
        try:
            value = eval(template.format(*names), self.runner.names, names)
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            raise Unsuitable from error
        require(numpy.size(value) <= 8 * self.points + 4000)
        return Expression(template.format(*operands), value)

    # Expressions of a given shape

    def fresh(self, shape):
        require(math.prod(shape) <= 8 * self.points + 4000)
        dtype = self.random.choice(self.dtypes)
        kind = self.random.choices(("data", "zeros", "full", "foreign"), (12, 2, 1, 1))[0]
        if kind == "zeros":
            return self.evaluate(f"np.zeros({shape}, '{dtype}', '{self.random.choice('CCF')}')")
        if kind == "full":
            return self.evaluate(f"np.full({shape}, 3, '{dtype}')")
        text = f"{kind}({self.random.randrange(1000)}, {shape}, '{dtype}')"
        return self.evaluate(f"np.asarray({text})" if kind == "foreign" else text)

    def slice_of_length(self, extent, length):
        steps = [s for s in (1, 1, 1, 1, 1, 1, -1, 2, -2, 3, 7) if abs(s) * (length - 1) < extent]
        step = self.random.choice(steps)
        slack = extent - abs(step) * (length - 1) - 1
        first = self.random.choice((0, slack, min(1, slack), self.random.randint(0, slack)))
        last = first + abs(step) * (length - 1)
        if step > 0:
            return f"{first}:{last + 1}:{step}"
        return f"{last}:{first - 1 if first else ''}:{step}"

    def view_of(self, source, shape):
        """A view of `source` with this shape, or with 1 where it has no axis to offer."""
        extents = numpy.shape(source.value)
        order = list(range(len(extents)))
        if self.chance(0.2):
            self.random.shuffle(order)
            source = self.evaluate(f"{{}}.transpose({order})", source)
        wanted = list(shape)
        index = []
        for position, axis in enumerate(order):
            while wanted and wanted[0] > extents[axis] and len(wanted) >= len(order) - position:
                wanted.pop(0)
                index.append("None")
            is_spare = len(order) - position > len(wanted) and self.chance(0.5)
            if wanted and wanted[0] <= extents[axis] and not is_spare:
                index.append(self.slice_of_length(extents[axis], wanted.pop(0)))
            else:
                index.append(str(self.random.randrange(-extents[axis], extents[axis])))
        index += ["None"] * len(wanted)
        return self.evaluate(f"{{}}[{', '.join(index)}, ...]" if index else "{}", source)

    def variable(self):
        name = self.random.choice(self.variables)
        return Expression(name, self.runner.names[name])

    def leaf(self, shape):
        for _ in range(4 if self.variables else 0):
            view = self.view_of(self.variable(), shape)
            if view.value.shape == tuple(shape):
                return view
        return self.fresh(shape)

    def scalar(self):
        choices = ("2", "3", "1", "0", "-1", "0.5", "-1.5", "0.1", "True", "np.float32(2)")
        return self.evaluate(self.random.choice((*choices, "np.int16(3)", "np.float64(0.25)")))

    def operand(self, shape, depth):
        """Something that broadcasts to `shape`."""
        if self.chance(0.25):
            return self.scalar()
        if self.chance(0.2):
            shape = [1 if self.chance(0.5) else n for n in shape][self.random.randint(0, 1) :]
        return self.expression(shape, depth)

    def check_binary(self, name, a, b):
        values = (numpy.asarray(a.value), numpy.asarray(b.value))
        if any(value.dtype.kind == "c" for value in values):
            require(
                name != "divide" and (name != "multiply" or all(map(is_summed_exactly, values)))
            )
        require(name not in ("maximum", "minimum") or not any(map(has_negative_zero, values)))

    def binary(self, shape, depth):
        name = self.random.choice(BINARY)
        operands = [self.expression(shape, depth), self.operand(shape, depth)]
        self.random.shuffle(operands)
        self.check_binary(name, *operands)
        # NumPy's operators reuse large temporaries, with whatever strides those have.
        if name in OPERATORS and math.prod(shape) < 16_000:
            return self.evaluate(f"({{}} {OPERATORS[name]} {{}})", *operands)
        return self.evaluate(f"np.{name}({{}}, {{}})", *operands)

    def unary(self, shape, depth):
        name = self.random.choice(UNARY)
        a = self.expression(shape, depth)
        require(a.value.dtype.kind != "c" or name in ("negative", "conjugate", "isnan"))
        return self.evaluate(f"np.{name}({{}})", a)

    def check_cast(self, value, dtype):
        value, dtype = numpy.asarray(value), numpy.dtype(dtype)
        require(value.dtype.kind != "c" or dtype.kind == "c")
        if value.dtype.kind == "f" and dtype.kind in "iu":
            require(((value > numpy.iinfo(dtype).min - 1.0) & (value < 100)).all())

    def cast(self, shape, depth):
        a = self.expression(shape, depth)
        dtype = self.random.choice(self.DTYPES if self.chance(0.3) else self.dtypes)
        self.check_cast(a.value, dtype)
        return self.evaluate(f"{{}}.astype('{dtype}', '{self.random.choice('KKCFA')}')", a)

    def where(self, shape, depth):
        operands = (
            self.expression(shape, depth),
            self.operand(shape, depth),
            self.operand(shape, 0),
        )
        return self.evaluate("np.where({} > 0, {}, {})", *operands)

    def rolled(self, shape, depth):
        axis = self.random.choice((*range(len(shape)), None, tuple(range(len(shape)))))
        shift = self.random.choice((1, -1, 1, -1, 2, self.random.randint(-100, 100)))
        return self.evaluate(f"np.roll({{}}, {shift}, {axis})", self.expression(shape, depth))

    def joined(self, shape, depth):
        axis = self.random.randrange(len(shape))
        if shape[axis] <= 4 and len(shape) > 1:
            parts = [
                self.expression(shape[:axis] + shape[axis + 1 :], depth) for _ in range(shape[axis])
            ]
            return self.evaluate(f"np.stack([{'{}, ' * len(parts)}], {axis})", *parts)
        require(shape[axis] > 1)
        cut = self.random.choice((1, shape[axis] - 1, self.random.randrange(1, shape[axis])))
        parts = [
            self.expression([*shape[:axis], n, *shape[axis + 1 :]], depth)
            for n in (cut, shape[axis] - cut)
        ]
        return self.evaluate(f"np.concatenate([{{}}, {{}}], {axis})", *parts)

    def padded(self, shape, depth):
        widths = [(self.random.randint(0, 2), self.random.randint(0, 1)) for _ in shape]
        inner = [n - sum(pair) for n, pair in zip(shape, widths, strict=True)]
        require(min(inner) > 0)
        mode = self.random.choice(("constant", "constant", "edge", "wrap", "reflect", "symmetric"))
        return self.evaluate(f"np.pad({{}}, {widths}, '{mode}')", self.expression(inner, depth))

    def sliced(self, shape, depth):
        view = self.view_of(
            self.expression([n + self.random.randint(0, 2) for n in shape], depth), shape
        )
        require(view.value.shape == tuple(shape))
        return view

    def reshaped(self, shape, depth):
        other = self.random.choice((shape[::-1], [math.prod(shape)], [1, *shape]))
        return self.evaluate(f"{{}}.reshape({shape})", self.expression(other, depth))

    def reduction_of(self, a, axis, keepdims=False):
        name = self.random.choice(REDUCTIONS)
        terms = a.value.size // numpy.sum(a.value, axis).size
        require(
            is_summed_exactly(a.value, terms) if name == "sum" else not has_negative_zero(a.value)
        )
        return self.evaluate(f"{{}}.{name}(axis={axis}, keepdims={keepdims})", a)

    def reduced(self, shape, depth):
        axis = self.random.randint(0, len(shape))
        room = max(4 * self.points // math.prod(shape), 1)
        extent = min(room, self.random.choice((2, 3, 5, 20, *self.shape, room)))
        return self.reduction_of(
            self.expression([*shape[:axis], extent, *shape[axis:]], depth), axis
        )

    def product(self, shape, depth):
        inner = self.random.choice((1, 3, 20))
        left = [*shape[:-1], inner] if len(shape) > 1 else [inner]
        a, b = self.expression(left, depth), self.expression([inner, shape[-1]], depth)
        dtype = numpy.result_type(a.value, b.value)
        require(all(is_summed_exactly(x.value.astype(dtype), inner) for x in (a, b)))
        return self.evaluate("np.add({} @ {}, False)", a, b)  # The sign of a zero is up to BLAS.

    def indexes(self, shape, extent):
        values = f"data({self.random.randrange(1000)}, {shape}, 'int64')"
        return self.evaluate(f"({values} * 37 % {2 * extent} - {extent})")

    def gathered(self, shape, depth):
        axis = self.random.randrange(len(shape))
        if self.chance(0.3):
            source = self.expression([max(self.shape)], depth)
            return self.evaluate("{}[{}]", source, self.indexes(shape, max(self.shape)))
        extent = max(1, shape[axis] + self.random.randint(-1, 1))
        source = self.expression([*shape[:axis], extent, *shape[axis + 1 :]], depth)
        return self.evaluate(
            f"{{}}[{':, ' * axis}{{}}]", source, self.indexes([shape[axis]], extent)
        )

    def scanned(self, shape, depth):
        name = self.random.choice(("add", "add", "subtract", "bitwise_xor"))
        axis = self.random.randrange(len(shape))
        return self.evaluate(f"np.{name}.accumulate({{}}, {axis})", self.expression(shape, depth))

    def expression(self, shape, depth):
        shape = list(shape)
        makers = (self.binary, self.unary, self.cast, self.where, self.rolled, self.joined)
        makers += (self.padded, self.sliced, self.reshaped, self.reduced, self.product)
        makers += (self.gathered, self.scanned)
        weights = (16, 3, 2, 2, 3, 2, 1, 3, 1, 2, 0.5, 2, 1)
        for _ in range(3 if depth > 0 and shape and self.chance(0.85) else 0):
            try:
                return self.random.choices(makers, weights)[0](shape, depth - 1)
            except Unsuitable:
                pass
        return self.leaf(shape)

    # Statements

    def new_name(self):
        if len(self.variables) > 2 and self.chance(0.5):
            return self.random.choice(self.variables)
        self.count += 1
        return f"v{self.count}"

    def any_shape(self):
        shape = [max(1, n - self.random.choice((0, 0, 0, 1, 2))) for n in self.shape]
        if len(shape) > 1 and self.chance(0.15):
            del shape[self.random.randrange(len(shape))]
        return shape

    def target(self):
        variable = self.variable()
        extents = variable.value.shape
        if self.chance(0.3):
            return variable
        shrink = self.random.choice((lambda n: n - 2, lambda n: n - 1, lambda n: (n + 1) // 2))
        shape = [max(1, shrink(n)) for n in extents if self.chance(0.9)]
        return self.view_of(variable, shape)

    def define(self):
        return f"{self.new_name()} = {self.expression(self.any_shape(), self.random.randint(0, 3))}"

    def assign(self):
        target = self.target()
        value = self.operand(list(target.value.shape), self.random.randint(0, 3))
        self.check_cast(value.value, target.value.dtype)
        return f"{target}[...] = {value}"

    def update(self):
        target = self.target()
        value = self.operand(list(target.value.shape), self.random.randint(0, 2))
        name = self.random.choice(("add", "add", "subtract", "multiply"))
        self.check_binary(name, target, value)
        if self.chance(0.7):
            return f"{target}[...] {OPERATORS[name]}= {value}"
        other = self.operand(list(target.value.shape), 1)
        self.check_binary(name, other, value)
        return f"np.{name}({other}, {value}, out={target})"

    def scatter(self):
        target = self.target()
        shape = list(target.value.shape)
        require(shape)
        if self.chance(0.5):
            mask = self.evaluate(
                "({} != 1)", self.expression(shape[: self.random.randint(1, 4)], 1)
            )
            value = self.random.choice((self.scalar(), self.expression(shape, 1)))
            self.check_cast(value.value, target.value.dtype)
            chosen = f"{value}[mask]" if numpy.ndim(value.value) else value
            return f"mask = {mask}; {target}[mask] = +{chosen}; same({target}[mask]); del mask"
        value, index = self.operand(shape, 2), self.indexes(shape[:1], shape[0])
        self.check_cast(value.value, target.value.dtype)
        if self.chance(0.5):
            return f"{target}[{index}] = np.copy({value})"
        require(
            target.value.dtype.kind in "fc"
            or target.value.dtype == numpy.asarray(value.value).dtype
        )
        if IS_DISTRIBUTED:
            terms = [numpy.asarray(x.value).astype(target.value.dtype) for x in (target, value)]
            require(all(is_summed_exactly(x, shape[0] + 1) for x in terms))
            require(numpy.can_cast(numpy.asarray(value.value).dtype, target.value.dtype))
        return f"np.add.at({target}, {index}, np.copy({value}))"

    def observe(self):
        a = self.expression(self.any_shape(), self.random.randint(0, 2))
        axes = tuple(axis for axis in range(a.value.ndim) if self.chance(0.6))
        axis = self.random.choice((None, axes, axes[0] if axes else None))
        if self.chance(0.6):
            return f"same({self.reduction_of(a, axis, self.chance(0.3))})"
        require(a.value.dtype.kind == "f" and a.value.itemsize > 2)
        if self.chance(0.5):
            return f"close(np.{self.random.choice(INEXACT)}({a}))"
        return f"close(abs({a}).astype(float).mean({axis}))"

    def other(self):
        variable = self.variable()
        corner = ", ".join(str(self.random.randrange(n)) for n in variable.value.shape) or "()"
        return self.random.choice(
            (
                "sync()",
                f"same({variable}[{corner}])",
                f"{variable}[{corner}] = 1",
                f"{self.new_name()} = {self.target()}",
                f"{self.new_name()} = np.flipud({variable})",
                f"outside = numpy.asarray({variable}); outside[{corner}] = 0",
                "outside = None",
                f"{variable}[...] = np.ones({[n + 1 for n in variable.value.shape]})",
                f"del {variable}" if len(self.variables) > 2 else "sync()",
            )
        )

    def add(self, line):
        self.lines.append(line)
        self.runner.run(line)
        self.variables = sorted(
            name
            for name, value in self.runner.names.items()
            if name.startswith("v") and isinstance(value, numpy.ndarray)
        )

    def write(self):
        for name in ("va", "vb"):
            self.add(f"{name} = {self.fresh(self.shape)}")
        makers = (self.define, self.assign, self.update, self.observe, self.other, self.scatter)
        for _ in range(self.random.randint(2, 12)):
            try:
                self.add(self.random.choices(makers, (5, 4, 4, 2, 2, 2))[0]())
            except Unsuitable:
                pass
        for name in self.variables:
            if self.chance(0.6):
                self.add(f"del {name}")
        self.add("sync()")
        for name in self.variables:
            self.add(f"same({name})")


def check_program(seed, np):
    with warnings.catch_warnings(), compiling_everything() if seed % 2 else nullcontext():
        warnings.simplefilter("ignore")
        writer = Writer(seed)
        writer.write()
        runner = Runner(np)
        try:
            for line in writer.lines:
                runner.run(line)
            for (compare, actual), (_, expected) in zip(
                runner.seen, writer.runner.seen, strict=True
            ):
                compare(actual, expected)
        except Exception as error:
            raise AssertionError("\n".join((f"seed {seed}:", *writer.lines))) from error


def failures(check, first, count):
    import numfuse

    failed = 0
    for seed in range(first, first + count):
        try:
            check(seed, numfuse)
        except AssertionError as error:
            failed += 1
            notes = getattr(error, "__notes__", [])
            print(error, *notes, repr(error.__cause__), sep="\n", flush=True)
    return failed


def main(check):
    first, count = map(int, sys.argv[1:])
    failed = failures(check, first, count)
    print(f"{count - failed} passed, {failed} failed")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main(check_program)
