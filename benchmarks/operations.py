"""Times single operations in NumPy and in numfuse, each forced to its result, worst ratio first."""

import argparse
import timeit
from typing import Any

import numpy

import numfuse

OPERATIONS = """
a + b; a * 2.5; a / b; a % b; a ** b; a > b; a += b; a.copy(); a[::-1] + b; a[::2] + b[::2]
a[3]; a[3] = 1.0; a[1:-1]; a[1:-1] = b[2:]; a.astype('float32'); np.zeros(n); np.ones(n)
np.where(mask, a, b); np.clip(a, 0.2, 0.8); np.maximum(a, b); np.roll(a, 1); np.concatenate([a, b])
np.sqrt(a); np.exp(a); np.log(a); np.log10(a); np.sin(a); np.tan(a); np.tanh(a); np.arctan2(a, b)
np.arcsin(a); np.exp(f); np.log(f); np.sin(f); np.tanh(f); f ** f; f + f; f.sum()
a.sum(); a.mean(); a.max(); a.argmax(); a.std(); mask.any(); mask.sum(); a @ b; a.sum() * a
m.sum(0); m.sum(1); m.max(0); m.argmax(0); m.argmax(1); m + m.T; m.T.copy(); m @ m[0]; m[0] @ m
m[:64] @ m; np.pad(m, 1); m + m[0]; p.sum(0); p.sum(1); p * p[0]; np.stack([a, b], 1)
i + i; i // 7; i % 7; i.sum(); i * 0.5; u + u; u // 3; u.sum(); z * z; abs(z); np.exp(z); z.sum()
np.diff(a); np.gradient(m); np.outer(m[0], m[1]); np.triu(m); np.meshgrid(m[0], m[1]); np.ptp(a)
np.tile(a, 2); np.repeat(a, 2); np.round(a); np.count_nonzero(mask); np.nansum(a); np.append(a, b)
a[j]; a[j] = b; a[mask]; a[mask] = 0; a[mask] = b[mask] * 2; np.add.at(a, j, b); np.bincount(i)
np.cumsum(a); m.cumsum(0); np.bitwise_or.reduce(i); np.nanmax(a); np.repeat(a, i % 3); np.frexp(a)
np.searchsorted(s[::999], a); np.interp(a, s[::15], s[::15]); np.interp(s, s[::15], s[::15])
np.histogram(a); np.sort(a); np.sort(m, 0); np.fft.fft(z); np.fft.fft2(m)
np.einsum('ij,ij->i', m, m)
"""


def operands(np: Any, size: int) -> dict[str, Any]:
    rng = numpy.random.default_rng(0)
    side = round(size**0.5)
    arrays = {
        "a": rng.random(size),
        "b": rng.random(size) + 0.5,
        "f": rng.random(size, numpy.float32),
        "i": rng.integers(0, 1000, size),
        "j": rng.integers(0, size, size),
        "s": numpy.sort(rng.random(size)),
        "u": rng.integers(0, 100, size, numpy.uint8),
        "z": rng.random(size) + 1j * rng.random(size),
        "mask": rng.random(size) > 0.5,
        "m": rng.random((side, side)),
        "p": rng.random((size // 3, 3)),
    }
    names = {name: np.array(array) for name, array in arrays.items()}
    return {**names, "np": np, "n": size, "sync": getattr(np, "sync", lambda: None)}


def seconds_for(np: Any, operation: str, size: int) -> float:
    is_statement = " = " in operation or " += " in operation
    statement = f"{'' if is_statement else 'result = '}{operation}; sync()"
    names = operands(np, size)
    timer = timeit.Timer(statement, "a = given", globals={**names, "given": names["a"]})
    repeats = max(3, 3_000_000 // (size + 1000))
    return min(timer.repeat(5, repeats)) / repeats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*")
    parser.add_argument("--sizes", type=int, nargs="+", default=[16, 10_000, 1_000_000])
    options = parser.parse_args()
    rows = []
    for operation in options.operations or OPERATIONS.strip().replace("\n", "; ").split("; "):
        times = [[seconds_for(np, operation, n) for np in (numpy, numfuse)] for n in options.sizes]
        rows.append(([theirs / ours for theirs, ours in times], operation, times))
    print(f"{'time; NumPy over numfuse':26}" + "".join(f"{n:>22,}" for n in options.sizes))
    for ratios, operation, times in sorted(rows, key=lambda row: min(row[0])):
        cells = (
            f"{t[1] * 1e6:11.2f} us {ratio:6.2f}x" for t, ratio in zip(times, ratios, strict=True)
        )
        print(f"{operation:26}" + "".join(cells))


if __name__ == "__main__":
    main()
