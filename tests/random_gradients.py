"""Seeded random functions of floats, whose derivatives are checked in three ways.

    python tests/random_gradients.py FIRST_SEED COUNT

`jvp` must match differences, `vjp` must be its transpose, and the least budget that will do must
give the bits of the default one. Every third seed takes a loop nest from random_loops.py instead.
"""

import random
import re

import numpy

import random_programs
from differences import assert_close, check_derivatives, difference, random_like, run
from oracle import IS_DISTRIBUTED
from random_loops import LoopWriter, function_of


class GradientWriter:
    """`a`, `b` and `c` have shape (n, n), `u`, `v` and `w` (n,), and `s` and `t` are numbers."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters = []

    def pick(self, *options):
        return self.random.choice(options)

    def index(self):
        return self.pick(
            "0", "-1", "2", *(f"({name} + {k}) % n" for name in self.counters for k in (0, 3))
        )

    def stretch(self, length):
        slices = {
            "n": (":", ":", "::-1"),
            "n - 2": ("1:-1", "2:", ":-2", "-2:0:-1"),
            "3": (":3", "-3:", "1:6:2", "4::-2"),
        }
        return self.pick(*slices.get(length, (f":{length}", f"n - ({length}):")))

    def place(self, shape):
        parts = [self.stretch(length) for length in shape]
        if not shape:
            return self.pick(
                f"{self.pick(*'uvw')}[{self.index()}]",
                f"{self.pick(*'abc')}[{self.index()}, {self.index()}]",
            )
        if len(shape) == 1 and self.random.random() < 0.6:
            return f"{self.pick(*'uvw')}[{parts[0]}]"
        if len(shape) == 1:
            parts.insert(self.pick(0, 1), self.index())
        return f"{self.pick(*'abc')}{self.pick('', '', '', '.T')}[{', '.join(parts)}]"

    def shape(self):
        lengths = (
            "n",
            "n",
            "n - 2",
            "n - 2",
            "3",
            *(f"{name} % n + 1" for name in self.counters[:1]),
        )
        return [self.pick(*lengths) for _ in range(self.pick(0, 1, 1, 2, 2))]

    def value(self, shape, depth=2):
        """It has exactly that shape, and stays within a few units."""
        if depth == 0 or self.random.random() < 0.15:
            return self.place(shape) if shape or self.random.random() < 0.6 else self.pick("s", "t")
        x = self.value(shape, depth - 1)
        y = self.value(shape[self.pick(0, 0, 0, 1, 2) :], depth - 1)
        forms = [
            f"np.sin({x} * {y})",
            f"({x} - 0.5 * {y}) * 0.6",
            f"np.tanh({x}) * np.cos({y})",
            f"{x} / (2 + ({y}) ** 2)",
            f"np.maximum({x}, 0.3 * {y} + 0.137)",
            f"({x} + 0.25) * 0.5",
        ]
        if len(shape) < 2:
            more = [*shape]
            more.insert(axis := self.random.randint(0, len(shape)), self.pick("n", "n - 2", "3"))
            terms = self.value(more, depth - 1)
            forms += [
                f"({terms}).{self.pick('mean', 'max', 'var')}({axis})",
                f"np.cos({terms}).prod({axis})",
            ]
        if shape:
            forms += [
                f"np.roll({x}, {self.pick('1', '-2', *self.counters)}, {self.pick(0, -1)})",
                f"np.where({x} > 0.4137, {y}, np.cos({x}))",
                f"np.sin(np.cumsum({x}, {self.pick(0, -1)}))",
                f"({x})[::-1]",
                f"({self.value(['n', *shape[1:]], depth - 1)})[picks[{self.stretch(shape[0])}]]",
                f"np.tanh(({self.value([shape[0], 'n'], depth - 1)})"
                f" @ {self.place(['n', *shape[1:]])} / n)",
            ]
        return f"({self.pick(*forms)})"

    def simple(self):
        shape = self.shape()
        names, whole = self.pick(("abc", ["n", "n"]), ("uvw", ["n"]))
        one, other = self.random.sample(names, 2)
        return self.pick(
            *[f"{self.place(shape)} = {self.value(shape)}"] * 3,
            f"{self.place(shape)} += 0.1 * {self.value(shape)}",
            f"{self.place(shape)} *= np.cos({self.value(shape[1:])})",
            f"{one} = {self.value(whole)} * 1",
            f"{self.pick('s', 't')} = {self.value([])}",
            f"{one}, {other} = {other}, {one}",
            self.pick(
                f"{one} = {other}",
                f"{one} = {other}[::-1]",
                f"{self.pick(*'uvw')} = a[{self.index()}]",
            ),
            f"{one}[picks] {self.pick('=', '*=')} np.cos({self.value(whole)})",
            f"np.add.at({one}, picks, 0.1 * {self.value(whole)})",
            f"mask = {one} > 0.5137; {other}[mask] = np.sin({one}[mask] * s)",
            f"kept.append({self.value(['3'])} * 1)",
        )

    def test(self):
        return self.pick(
            f"{self.value([], 1)} > 0.3137", *(f"{name} % 3 == 1" for name in self.counters)
        )

    def loop(self, depth):
        name = "ijk"[len(self.counters)]
        count = self.pick("m", "m", "5", *(f"{outer} % 3" for outer in self.counters))
        self.counters.append(name)
        body = self.block(depth + 1)
        if self.random.random() < 0.3:
            body.insert(0, f"    if {self.test()} and {name} > 1: {self.pick('break', 'continue')}")
        self.counters.pop()
        if self.random.random() < 0.7:
            return [f"for {name} in range({count}):", *body]
        return [f"{name} = 0", f"while {name} < {count}:", f"    {name} += 1", *body]

    def block(self, depth):
        lines = []
        for _ in range(self.pick(1, 2, 3) + (depth == 0)):
            chance = self.random.random() * (1 + depth)
            if chance < 0.45 and depth < 3:
                lines += self.loop(depth)
            elif chance < 0.65 and depth < 3:
                lines += [f"if {self.test()}:", *self.block(depth + 1)]
                lines += self.pick([], ["else:", *self.block(depth + 1)])
            else:
                lines.append(self.simple())
        return [f"    {line}" for line in lines]

    def write(self):
        start = (
            "n, c, w, t, kept = len(u), np.cos(a), np.ones(len(u)), np.float64(0.5), [u[:3] * 1]"
        )
        results = [
            name for name in (*"abcuvwst", "np.array(kept).sum(0)") if self.random.random() < 0.5
        ]
        return "\n".join(
            (
                "def function(np, m, picks, a, b, u, v, s):",
                f"    {start}",
                *self.block(0),
                f"    return {', '.join(results or 'a')},\n",
            )
        )


def _within_least_budget(numfuse, function, args, cotangent):
    memory = 1
    while True:
        try:
            return numfuse.vjp(function, *args, memory=memory)[1](cotangent)
        except MemoryError as error:
            memory = max(int(re.search(r"memory=(\d+)", str(error))[1]), 2 * memory)


def _is_smooth(function, args):
    """Differences say nothing beside a kink or a jump, or where rounding errors grow quickly."""
    direction = random_like(args, 1)
    try:
        assert_close(*(difference(function, args, direction, step) for step in (1e-6, 3e-7)), 1e-7)
    except AssertionError:
        return False
    return True


def check_gradients(seed, numfuse):
    rng = numpy.random.default_rng(seed)
    n, m = int(rng.choice([6, 9, 23])), int(rng.choice([0, 1, 4, 7, 7]))
    if seed % 3 == 2:
        text = LoopWriter(seed).write() + "    return a, b, c\n"
        fixed, args = (), tuple(rng.random((n + 4,) * rank) for rank in (2, 2, 3, 2, 2))
        m = min(m, n)
    else:
        text = GradientWriter(seed).write()
        fixed, args = (
            (rng.integers(-n, n, n),),
            tuple(rng.random((n,) * rank)[()] for rank in (2, 2, 1, 1, 0)),
        )
    written = function_of(text)

    def function(*variables):
        return written(numpy, m, *fixed, *variables)

    try:
        if _is_smooth(function, args):
            check_derivatives(function, *args)
        cotangent = random_like(run(function, args), 2)
        wanted = numfuse.vjp(function, *args)[1](cotangent)
        found = _within_least_budget(numfuse, function, args, cotangent)
        assert_close(found, wanted, 1e-12 if IS_DISTRIBUTED else 0)
    except Exception as error:
        raise AssertionError(f"seed {seed}, n = {n}, m = {m}:\n{text}") from error


if __name__ == "__main__":
    random_programs.main(check_gradients)
