"""Seeded random functions with loops and branches, run with and without `jit` and compared.

    python tests/random_functions.py FIRST_SEED COUNT

Their array statements come from random_programs.py. Around and between those go loops, branches,
jumps, scalars, single elements and slices that move, some of them out of range.
"""

import linecache
import warnings

import numpy

import random_programs
from oracle import assert_same
from random_programs import Unsuitable, Writer

_ERRORS = (ArithmeticError, IndexError, TypeError, ValueError, NameError)


class FunctionWriter(Writer):
    """The arrays of a loop keep their shapes and dtypes, so its statements suit every iteration."""

    POINTS = (3, 7, 16, 40, 130, 700, 2500, 60_000)
    # What is exact for the first values may not be for those of later iterations.
    DTYPES = ("float64", "float64", "float32", "int64", "int32", "uint8")

    def __init__(self, seed):
        super().__init__(seed)
        self.inputs = {}
        self.counters = []
        self.in_loop = False

    def fresh(self, shape):
        made = super().fresh(shape)
        if not made.text.startswith(("data", "np.asarray")):
            return made
        name = f"given{len(self.inputs)}"
        self.inputs[name] = made.value
        self.runner.names[name] = made.value.copy()
        return self.evaluate(name)

    def check_binary(self, name, a, b):
        if name in ("maximum", "minimum") and numpy.result_type(a.value, b.value).kind == "f":
            raise Unsuitable

    def check_cast(self, value, dtype):
        if numpy.asarray(value).dtype.kind == "f" and numpy.dtype(dtype).kind != "f":
            raise Unsuitable

    def reduction_of(self, a, axis, keepdims=False):
        if a.value.dtype.kind == "f":
            return self.evaluate(f"({{}} > 0).sum(axis={axis}, keepdims={keepdims})", a)
        return super().reduction_of(a, axis, keepdims)

    def product(self, shape, depth):
        raise Unsuitable

    def integer(self, depth=2):
        if depth == 0 or self.chance(0.4):
            return self.random.choice(
                (*self.counters * 3, "n", "k", "0", "1", "2", "-1", "len(va)")
            )
        a, b = self.integer(depth - 1), self.integer(depth - 1)
        return self.random.choice(
            (
                f"({a} + {b})",
                f"({a} - {b})",
                f"({a} * 2)",
                f"({a} // 2)",
                f"({a} % 3)",
                f"min({a}, {b})",
                f"abs({a})",
                f"({a} & 5)",
                f"({a} % len(va))",
            )
        )

    def element(self):
        variable = self.variable()
        indexes = (
            self.integer() if self.chance(0.1) else f"{self.integer()} % {n}"
            for n in variable.value.shape
        )
        return f"{variable}[{', '.join(indexes) or '()'}]"

    def number(self, depth=2):
        if depth == 0 or self.chance(0.3):
            return self.random.choice(
                ("s", "t", "0.5", self.element(), self.element(), self.integer(1))
            )
        a, b = self.number(depth - 1), self.number(depth - 1)
        return self.random.choice(
            (
                f"({a} + {b})",
                f"({a} * 0.5 - {b})",
                f"max({a}, {b})",
                f"({a} / 4)",
                f"({a} if {self.test(0)} else {b})",
                f"float({a})",
            )
        )

    def test(self, depth=1):
        if depth and self.chance(0.3):
            return f"({self.test(0)} {self.random.choice(('and', 'or', 'and not'))} {self.test(0)})"
        left, right = (
            (self.integer(1), self.integer(1))
            if self.chance(0.6)
            else (self.element(), self.number(0))
        )
        return f"{left} {self.random.choice(('<', '<=', '==', '!=', '>'))} {right}"

    def moving_slices(self):
        target, source = self.variable(), self.variable()
        self.check_cast(source.value, target.value.dtype)
        if min(target.value.ndim, source.value.ndim) == 0:
            raise Unsuitable
        first, length = self.integer(1), self.integer(1)
        rows = [
            f"{v}[{'-1, ' * (v.value.ndim - 1)}{start} : {start} + {length}]"
            for v, start in ((target, first), (source, self.random.choice((first, "0", "1"))))
        ]
        return f"{rows[0]} {self.random.choice(('=', '+='))} {rows[1]} * 2"

    def rebinding(self):
        a, b = self.variable(), self.variable()
        if (a.value.shape, a.value.dtype) == (b.value.shape, b.value.dtype) and self.chance(0.5):
            return f"{a}, {b} = {b}, {a}"
        value = self.expression(a.value.shape, 2)
        self.check_cast(value.value, a.value.dtype)
        return f"{a} = {value}.astype('{a.value.dtype}', copy={self.chance(0.5)})"

    def simple(self):
        kind = self.random.choices(range(9), (3, 3, 2, 2, 3, 2, 2, 1, 1))[0]
        if kind < 4:
            return (self.assign, self.update, self.moving_slices, self.rebinding)[kind]()
        if kind == 4:
            how = self.random.choice(("=", "+=", "-="))
            return f"{self.random.choice('st')} {how} {self.number()}"
        if kind == 5:
            target = self.element()
            is_float = self.runner.names[target.partition("[")[0]].dtype.kind == "f"
            return f"{target} = {self.number() if is_float else self.integer() + ' % 50'}"
        if kind == 6:
            return f"k = {self.integer()} % 7"
        if kind == 7:
            return f"log.append(({self.integer()}, {self.number(1)}))"
        jump = self.random.choice(("break", "continue") * 2 * self.in_loop + ("return s, k",))
        return f"if {self.test()}: {jump}"

    def loop(self, depth):
        name = f"i{depth}"
        bound = f"min({self.integer(1)}, 4)"
        headers = (
            f"for {name} in range({bound}):",
            f"for {name} in range(n, {self.integer(0)} % 3, -2):",
            f"for {name} in range(1, min(len(va), 5)):",
            f"for {name} in (2, 0):",
        )
        if self.chance(0.2):
            lines = [f"{name} = 0", f"while {name} < {bound}:", f"    {name} += 1"]
        else:
            lines = [self.random.choice(headers)]
        outer, self.in_loop = self.in_loop, True
        self.counters.append(name)
        lines += self.block(depth + 1)
        self.counters.pop()
        self.in_loop = outer
        return lines + (["else:", *self.block(depth + 1)] if self.chance(0.1) else [])

    def block(self, depth):
        lines = []
        for _ in range(self.random.randint(1, 5 - depth)):
            if depth < 3 and self.chance(0.5 if depth == 0 else 0.2):
                lines += self.loop(depth)
            elif depth < 3 and self.chance(0.2):
                lines += [f"if {self.test()}:", *self.block(depth + 1)]
                lines += ["else:", *self.block(depth + 1)] if self.chance(0.5) else []
            else:
                try:
                    lines.append(self.simple())
                except Unsuitable:
                    lines.append("pass")
        return [f"    {line}" for line in lines]

    def write(self):
        for name in ("va", "vb"):
            self.add(f"{name} = {self.fresh(self.shape)}")
        self.add(f"vc = {self.expression(self.any_shape(), 2)}[...]")
        body = self.block(0)
        start = [f"    {line}" for line in (*self.lines, "s, k = 0, 1")]
        results = ", ".join(name for name in (*self.variables, "s", "t", "k") if self.chance(0.7))
        return "\n".join(
            (
                f"def function(log, n, t, {', '.join(self.inputs)}):",
                *start,
                *body,
                f"    return [{results}]\n",
            )
        )


def _outcome(function, writer, n):
    log, inputs = [], [numpy.array(value) for value in writer.inputs.values()]
    try:
        result = function(log, n, 1.5, *inputs)
    except _ERRORS as error:
        result = next(kind.__name__ for kind in _ERRORS if isinstance(error, kind))
    arrays = [
        numpy.array(item, order="C") if isinstance(item, numpy.ndarray) else item for item in result
    ]
    return result if isinstance(result, str) else arrays, log, inputs


def check_function(seed, numfuse):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        writer = FunctionWriter(seed)
        text, path, names = writer.write(), f"<random function {seed}>", {"np": numpy}
        linecache.cache[path] = (len(text), None, text.splitlines(True), path)
        exec(compile(text, path, "exec"), names)
        warnings.simplefilter("error", numfuse.CompileWarning)
        compiled = numfuse.jit(names["function"])
        try:
            for n in (3, 0, 5):
                assert_same(_outcome(compiled, writer, n), _outcome(names["function"], writer, n))
        except Exception as error:
            raise AssertionError(f"seed {seed}, n = {n}:\n{text}") from error


if __name__ == "__main__":
    random_programs.main(check_function)
