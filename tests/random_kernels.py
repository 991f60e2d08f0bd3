"""Random kernels, checked against plain Python that runs each thread as a generator.

python tests/random_kernels.py FIRST COUNT
"""

import itertools
import linecache
import math
import random
import types

import numpy

import random_programs
from differences import check_derivatives
from numfuse import simt

SHAPES = [(1,), (7,), (16,), (37,), (64,), (4, 5), (16, 3), (3, 2, 4)]
HEADER = """
def kernel(x, k, out, counts, scale):
    b = cuda.blockIdx.x
    size = cuda.blockDim.x * cuda.blockDim.y * cuda.blockDim.z
    t = (cuda.threadIdx.z * cuda.blockDim.y + cuda.threadIdx.y) * cuda.blockDim.x + cuda.threadIdx.x
    g = b * size + t
    s = cuda.shared.array(64, numpy.float64)
    own = cuda.local.array(3, numpy.float64)
    own[:] = 0.5
    i, j, u, v, w = t, k[g], b + 1, x[g], scale
"""


class Writer:
    """`u` is the same for a whole block. So is `k[b]`, although the compiler cannot know that."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = itertools.count()

    def pick(self, *options):
        return self.random.choice(options)

    def integer(self, uniform=False):
        atoms = ["u", "k[b]", "b", "2"] + ["i", "j", "t", "k[-1 - t]"] * (not uniform)
        return f"({self.pick(*atoms)} {self.pick('+', '-', '*', '^')} {self.pick(*atoms)})"

    def real(self, depth=2):
        if depth == 0:
            index = self.integer()
            reads = [f"x[{index} % len(x)]", f"own[{index} % 3]", "own[1]", "x[g - 1]", "out[g]"]
            return self.pick("v", "w", "scale", "x[b]", *reads)
        a, b = self.real(depth - 1), self.real(depth - 1)
        return self.pick(f"({a} - {b})", f"math.sin({a} * {b})", f"({a} if i < j else {b})")

    def condition(self, uniform):
        test = f"{self.integer(uniform)} % {self.pick(2, 3, 5)} {self.pick('==', '>')} 0"
        return (
            f"{test} {self.pick('and', 'or')} {self.integer(uniform)} < 9"
            if self.pick(0, 0, 1)
            else test
        )

    def simple(self, together):
        common = [f"u = {self.integer(True)} % 7"] * together
        return self.pick(
            *common,
            f"{self.pick('i', 'j')} = {self.integer()} % 11",
            f"{self.pick('v', 'w', 'out[g]', 'own[i % 3]', 'own[1]')} = {self.real()}",
            f"{self.pick('v', 'w')} += {self.real(1)}",
            f"cuda.atomic.add(counts, {self.integer()} % 5, {self.real(1)})",
        )

    def block(self, depth, together, jumps):
        return [
            f"    {line}"
            for _ in range(self.pick(1, 2, 3))
            for line in self.statement(depth, together, jumps)
        ]

    def statement(self, depth, together, jumps):
        """Threads that are `together` may wait for each other, and may jump only as one."""
        kind = self.pick(
            "simple", "simple", "exchange", "jump", *["if", "for", "while"] * (depth > 0)
        )
        uniform = together and self.pick(True, True, False)
        if kind == "exchange" and together:
            barrier = "cuda.syncthreads()"
            return [f"s[t] = {self.real(1)}", barrier, f"v = s[{self.integer()} % size]", barrier]
        if kind == "jump" and jumps:
            return [f"if {self.condition(together)}:", f"    {self.pick('break', 'continue')}"]
        if kind == "if":
            sides = (
                self.block(depth - 1, uniform, jumps and uniform == together) for _ in range(2)
            )
            return [f"if {self.condition(uniform)}:", *next(sides), "else:", *next(sides)]
        n = f"n{next(self.names)}"
        if kind == "for":
            return [
                f"for {n} in range({self.integer(uniform)} % 4):",
                f"    i = (i + {n}) % 9",
                *self.block(depth - 1, uniform, True),
            ]
        if kind == "while":
            return [
                f"{n} = {self.integer(uniform)} % 9",
                f"while {n} > 0:",
                f"    {n} //= 2",
                *self.block(depth - 1, uniform, True),
            ]
        return [self.simple(together)]

    def source(self):
        lines = [line for _ in range(3) for line in self.block(3, True, False)]
        ending = ["    if j == 3:", "        return", "    out[g] += v + w + own[j % 3] + i"]
        return HEADER + "\n".join(lines + ending) + "\n"


def define(source, cuda, name):
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    names = {"__name__": "kernel", "cuda": cuda, "numpy": numpy, "math": math}
    exec(compile(source, name, "exec"), names)
    return names["kernel"]


def simulate(source, blocks, shape, *args):
    def point(*numbers):
        return types.SimpleNamespace(**dict(zip("xyz", numbers, strict=True)))

    shape = (*shape, 1, 1)[:3]
    source = source.replace("cuda.syncthreads()", "yield") + "    yield\n"
    cuda = types.SimpleNamespace(
        blockDim=point(*shape), atomic=types.SimpleNamespace(add=numpy.add.at)
    )
    cuda.local = types.SimpleNamespace(array=numpy.empty)
    kernel = define(source, cuda, "<simulated>")
    for block in range(blocks):
        cuda.blockIdx = point(block, 0, 0)
        memory = numpy.empty(64)
        cuda.shared = types.SimpleNamespace(array=lambda *_, memory=memory: memory)
        threads = {index: kernel(*args) for index in numpy.ndindex(shape)}
        while threads:
            for index, thread in list(threads.items()):
                cuda.threadIdx = point(*index)
                if next(thread, "ended") == "ended":
                    del threads[index]


def check(seed, with_derivatives=True):
    source = Writer(seed).source()
    kernel = simt.jit(define(source, simt, f"<kernel {seed}>"))
    generator = numpy.random.default_rng(seed)
    try:
        for shape in random.Random(seed).sample(SHAPES, 2):
            count = 3 * math.prod(shape) + 5
            x, k = generator.normal(size=count), generator.integers(0, 9, count)
            found, wanted = ([x.copy(), numpy.zeros(5)] for _ in range(2))
            kernel[3, shape](x, k, *found, 0.7)
            simulate(source, 3, shape, x, k, *wanted, 0.7)
            for a, b in zip(found, wanted, strict=True):
                numpy.testing.assert_allclose(a, b, rtol=1e-8, atol=1e-8)

        def function(x, scale):
            out, counts = x.copy(), numpy.zeros(5)
            kernel[3, shape](x, k, out, counts, scale)
            return out, counts

        if with_derivatives:
            check_derivatives(function, x, 0.7, step=1e-7, tolerance=1e-4)
    except BaseException as error:
        error.add_note(source)
        raise


def check_kernel(seed, _):
    check(seed)


if __name__ == "__main__":
    random_programs.main(check_kernel)
