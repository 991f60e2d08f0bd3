"""Single operations, as programs for table.py."""

import importlib
import re
from pathlib import Path
from typing import Any

numpy = importlib.import_module("numpy")  # The launcher would give numfuse for `import numpy`.

# The first of each family goes through every way in. `a` and `b` are vectors, `m` is a square and
# `p` has three columns; `s` is sorted, `t` a table of 1 in 16 of that, `j` indexes `a`, and `i`
# has small integers.
FAMILIES = {
    "arithmetic": """a * b + a; a + b; a * 3; a / b; a % b; a // b; a ** b; a ** 2; a > b; a += b
        abs(a); np.where(mask, a, b); np.clip(a, 1, 2); np.maximum(a, b); np.round(a); m + m[0]
        p * p[0]; a.astype('float32'); i & 5; i // 7; i % 7; i * 0.5; np.frexp(a)""",
    "functions": """np.exp(a); np.sqrt(a); np.log(a); np.log10(a); np.sin(a); np.tan(a); np.tanh(a)
        np.arctan2(a, b); np.arcsin(a / 4)""",
    "elements": "a[1:-1] + b[2:]; a[3]; a[3] = 1; m[1, 2]; a[1:-1]; a[1:-1] = b[2:]; a[::-1] + b",
    "copies": """m.T.copy(); a.copy(); m.copy(); m + m.T; np.zeros_like(a); np.ones_like(m)
        np.arange(len(a))""",
    "joining": """np.roll(m, 1, 1); np.roll(a, 1); np.concatenate([a, b]); np.stack([a, b], 1)
        np.pad(m, 1); np.tile(a, 2); np.repeat(a, 2); np.repeat(a, i % 3); np.append(a, b)
        np.triu(m); np.meshgrid(m[0], m[1]); np.diff(a); np.gradient(m)""",
    "reductions": """(a * a).sum(); a.sum(); a.mean(); a.max(); a.argmax(); a.std(); np.ptp(a)
        mask.any(); mask.sum(); np.count_nonzero(mask); np.nansum(a); np.nanmax(a)
        np.bitwise_or.reduce(i)""",
    "axes": "m.sum(0); m.sum(1); m.max(0); m.argmax(0); m.argmax(1); p.sum(0); p.sum(1)",
    "scans": "np.cumsum(a); m.cumsum(0); m.cumsum(1)",
    "indexes": """a[j]; a[j] = b; a[mask]; a[mask] = 0; a[mask] = b[mask] * 2; np.add.at(a, j, b)
        np.bincount(i); np.nonzero(mask)""",
    "searches": """np.searchsorted(t, a); np.interp(a, t, t); np.interp(s, t, t); np.histogram(a)
        np.sort(a); np.sort(m, 0)""",
    "products": """m @ m[0]; a @ b; m[0] @ m; m[:8] @ m; np.outer(m[0], m[1])
        np.einsum('ij,ij->i', m, m)""",
    "transforms": "np.fft.fft(m); np.fft.fft(a); np.fft.fft2(m)",
}
OPERANDS = ("a", "b", "m", "p", "s", "t", "i", "j", "mask")
# Larger arrays repeat their values, which is quicker than drawing them.
MOST_DRAWN = 1_000_003


def of_family(family: str) -> list[str]:
    return re.split(r"; |\n +", FAMILIES[family])


def operands_of(operation: str) -> list[str]:
    return [name for name in OPERANDS if re.search(rf"(?<![\w'.,]){name}(?![\w'])", operation)]


def is_statement(operation: str) -> bool:
    return bool(re.search(r" \+?= |\.at\(", operation))


def source_of(operation: str, folder: Path) -> Path:
    """Writes a file with `run(np, *operands)` and `with_numpy(*operands)`: compilers read those."""
    body = f"{operation}; return a" if is_statement(operation) else f"return {operation}"
    path = folder / f"operation_{len(list(folder.iterdir()))}.py"
    rest = f"{', '.join(operands_of(operation))}):\n    {body}\n"
    path.write_text(f"import numpy as np\ndef run(np, {rest}def with_numpy({rest}")
    return path


def operand(name: str, size: int, dtype: str) -> Any:
    rng = numpy.random.default_rng(OPERANDS.index(name))
    if name == "j":
        return rng.integers(0, size, size)
    if name in "st":
        return numpy.linspace(0.5, 3.5, size if name == "s" else max(size // 16, 2)).astype(dtype)
    values = rng.random(min(size, MOST_DRAWN))
    if name in ("i", "mask"):
        return numpy.resize((values * 1000).astype(int) if name == "i" else values > 0.5, size)
    side = round(size**0.5)
    values = (1 + 2.5 * values + (1j * values[::-1] if "complex" in dtype else 0)).astype(dtype)
    return numpy.resize(values, {"m": (side, side), "p": (size // 3, 3)}.get(name, size))
