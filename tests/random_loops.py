"""Seeded random loop nests over rows, columns and elements, of the kinds that `jit` may lift.

    python tests/random_loops.py FIRST_SEED COUNT

They must give NumPy's bits. Those with sums must give the bits of the same loops when they also
count their iterations, which keeps them from being lifted.
"""

import functools
import linecache
import random
import re

import numpy

import random_programs
from oracle import IS_DISTRIBUTED, assert_same


class LoopWriter:
    """Every array has `n + 4` elements along each axis, and every counter is less than `n`."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters = []
        # A sweep steps along one axis, and takes the same stretch of the others everywhere.
        self.swept_axis = self.pick(None, None, 0, 2)

    def pick(self, *options):
        return self.random.choice(options)

    def position(self):
        counter = self.pick(*self.counters, self.counters[-1])
        return self.pick(
            *[f"{counter} + 1"] * 4, counter, f"{counter} + 2", f"n - {counter}", "0", "-1"
        )

    def stretch(self, length):
        if self.swept_axis is not None and self.random.random() < 0.97:
            return f"1:1 + {length}"
        first = self.pick(0, 1, 1, 1, 1, 2)
        if length == "3" and self.random.random() < 0.7:
            first = self.pick(*self.counters)
        if length == "n" and self.random.random() < 0.05:
            return "n:0:-1"
        return f"{first}:{first} + {length}"

    def view(self, lengths, names):
        name = self.pick(*names)
        parts = [self.stretch(length) for length in lengths]
        while len(parts) < (3 if name == "c" else 2):
            axis = self.random.randint(0, len(parts))
            parts.insert(axis if self.swept_axis is None else self.swept_axis, self.position())
        return f"{name}[{', '.join(parts)}]"

    def length(self):
        return self.pick("n", "n", "n", "n", "3", self.counters[0] + " + 1")

    def value(self, lengths, depth=2):
        kind = self.random.randrange(12 if self.swept_axis is None else 8) if depth else 0
        if kind < 3:
            return self.view(lengths[self.pick(*[0] * 7, 1) :], "abcxxyy")
        a, b = self.view(lengths, "abcxy"), self.value(lengths, depth - 1)
        if kind < 7:
            return f"({a} {self.pick('+', '-', '*')} {b}) * 0.5"
        if kind == 7:
            return f"({b} + {self.pick(*self.counters)} * 0.01)"
        if kind == 8 and lengths:
            return f"(np.roll({a}, 1, -1) - {b})"
        if len(lengths) == 2:
            return f"np.maximum({a}, {b})"
        more = [*lengths]
        axis = self.random.randint(0, len(more))
        more.insert(axis, self.length())
        terms = f"({self.view(more, 'abcxyxy')} * {self.view(more, 'xy')})"
        return f"{terms}.{self.pick('sum', 'sum', 'mean', 'max', 'argmin')}({axis}) / 200"

    def block(self, depth):
        name = "ijk"[depth]
        outer = self.counters[:1] if self.random.random() < 0.2 else []
        bounds = self.pick("n", "n", "1, n", "n - 1, -1, -1", "0, n, 2", "m", *outer)
        self.counters.append(name)
        lengths = [self.length() for _ in range(self.pick(0, 0, 1, 1, 1, 2 if depth == 0 else 0))]
        lines = []
        for _ in range(self.pick(1, 1, 2, 3)):
            if depth == 0 and self.random.random() < 0.35:
                lines += self.block(depth + 1)
                continue
            target = self.view(lengths, "abc")
            if self.random.random() < 0.2:
                held = f"t = {self.value(lengths)} * 1"
                lines += [held, f"{target} = {self.value(lengths)} * 1"]
                lines += [f"{self.view(lengths, 'abc')} = t"]
            else:
                lines += [f"{target} {self.pick('=', '=', '+=')} {self.value(lengths)} * 0.5"]
        self.counters.pop()
        return [f"for {name} in range({bounds}):", *(f"    {line}" for line in lines)]

    def write(self):
        body = "".join(f"    {line}\n" for line in self.block(0))
        return f"def function(np, m, a, b, c, x, y):\n    n, count = len(a) - 4, 0\n{body}"


def function_of(text):
    path, names = f"<random loops {hash(text)}>", {}
    linecache.cache[path] = (len(text), None, text.splitlines(True), path)
    exec(compile(text, path, "exec"), names)
    return names["function"]


def check_loops(seed, numfuse):
    writer = LoopWriter(seed)
    text = writer.write()
    oracle = function_of(text)
    compiled = numfuse.jit(oracle, strict=True)
    compare = assert_same
    if ".sum" in text or ".mean" in text:
        if IS_DISTRIBUTED:
            compare = functools.partial(numpy.testing.assert_allclose, rtol=1e-4, atol=1e-6)
        counting = re.sub(r"( +)for .*\n", r"\g<0>\1    count += 1\n", text)
        oracle = numfuse.jit(function_of(counting + "    return count\n"), strict=True)
    dtype, order = writer.pick("d", "d", "f"), writer.pick("C", "C", "F")
    for n in (writer.pick(5, 9, 16), writer.pick(21, 37, 140)):
        rng = numpy.random.default_rng(seed)
        given = [rng.random((n + 4,) * rank).astype(dtype, order) for rank in (2, 2, 3, 2, 2)]
        m = writer.pick(-2, 0, 1, n // 2)
        changed = [x.copy("K") for x in given]
        try:
            compiled(numpy, m, *changed)
            with numpy.errstate(all="ignore"):
                oracle(numpy, m, *given)
            for pair in zip(changed, given, strict=True):
                compare(*pair)
        except Exception as error:
            raise AssertionError(f"seed {seed}, n = {n}, m = {m}:\n{text}") from error


if __name__ == "__main__":
    random_programs.main(check_loops)
