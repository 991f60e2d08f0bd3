"""`--report` and `--trace`: what numfuse did, by source line and by time."""

import collections
import contextlib
import json
import linecache
import os
import time
from dataclasses import dataclass, field
from typing import Any, TextIO

from . import _core
from ._cluster import calls
from ._user_lines import current_line

_LONGEST_REPORT = 40
_LINES_BETWEEN_DRAINS = 1000


@dataclass
class _Totals:
    """Each event's time leaves out that of the events inside it."""

    nanoseconds: collections.Counter[str] = field(default_factory=collections.Counter)
    counts: collections.Counter[str] = field(default_factory=collections.Counter)
    in_numpy: dict[str, None] = field(default_factory=dict)


def _watch_rank() -> None:
    if calls.ranks.rank > 0:
        _core.watch_commands()


def _events_of_rank() -> tuple[int, list[Any]]:
    """With its clock's reading at about one moment."""
    calls.ranks.Barrier()
    return time.monotonic_ns(), _core.take_events() if calls.ranks.rank > 0 else []


class Profile:
    def __init__(self, timeline: TextIO | None, is_distributed: bool) -> None:
        self._timeline = timeline
        self._has_ranks = is_distributed and timeline is not None
        self._numbers: dict[tuple[str, int], int] = {}
        self._lines: list[tuple[str, int]] = []
        self._totals: dict[int, _Totals] = collections.defaultdict(_Totals)
        self._threads: dict[int, int] = {}
        self._latest_call = ""
        self._calls = 0
        self._separator = ""
        if timeline:
            timeline.write('{"traceEvents": [')
        if self._has_ranks:
            calls.on_every_rank(_watch_rank)
        _core.watch_lines(self._number_of_line)

    def _number_of_line(self) -> int:
        self._calls += 1
        if self._calls % _LINES_BETWEEN_DRAINS == 0:
            self._drain()
        line = current_line()
        if line not in self._numbers:
            self._numbers[line] = len(self._lines)
            self._lines.append(line)
        return self._numbers[line]

    def _drain(self) -> None:
        for kind, name, number, thread, start, duration, own in _core.take_events():
            totals = self._totals[number]
            totals.nanoseconds[kind] += own
            totals.counts[kind] += kind != "compile" or name != "plan"
            if kind == "numpy":
                self._latest_call = name
            elif kind == "fallback":
                totals.in_numpy[self._latest_call] = None
            if self._timeline and kind != "fallback":
                self._write_span(0, kind, name, number, thread, start, duration)

    def _write(self, event: dict[str, Any]) -> None:
        assert self._timeline
        self._timeline.write(f"{self._separator}\n{json.dumps(event)}")
        self._separator = ","

    def _write_span(
        self, rank: int, kind: str, name: str, number: int, thread: int, start: int, duration: int
    ) -> None:
        file, line = self._lines[number] if self._lines else ("", 0)
        self._write(
            {
                "name": f"{name} ({os.path.basename(file)}:{line})",
                "cat": kind,
                "ph": "X",
                "ts": start / 1000,
                "dur": duration / 1000,
                "pid": rank,
                "tid": self._threads.setdefault(thread, len(self._threads) + 1),
                "args": {"file": file, "line": line},
            }
        )

    def _add_ranks(self) -> None:
        found = calls.on_every_rank(_events_of_rank)
        for rank, (now, events) in enumerate(found):
            self._write(
                {"name": "process_name", "ph": "M", "pid": rank, "args": {"name": f"rank {rank}"}}
            )
            for kind, name, number, thread, start, duration, _ in events:
                self._write_span(
                    rank, kind, name, number, thread, start + found[0][0] - now, duration
                )

    def finish(self) -> None:
        if self._has_ranks:
            # Not if the ranks have failed.
            with contextlib.suppress(MemoryError, RuntimeError):
                self._add_ranks()
        self._drain()
        if self._timeline:
            self._timeline.write("\n]}\n")
            self._timeline.close()
            self._timeline = None

    def report(self) -> str:
        ranked = sorted(self._totals.items(), key=lambda item: -item[1].nanoseconds.total())
        everything = _Totals()
        for _, totals in ranked:
            everything.nanoseconds += totals.nanoseconds
            everything.counts += totals.counts
        rows = [
            "numfuse report: a fused kernel counts for the last line in it",
            "  time ms  compiling  kernels  compiles  fallbacks  sharing  line",
        ]
        # A line that falls back or shares memory is listed however little time it took.
        for rank, (number, totals) in enumerate(ranked):
            if rank < _LONGEST_REPORT or totals.counts["fallback"] or totals.counts["sharing"]:
                file, line = self._lines[number]
                text = f"{os.path.relpath(file)}:{line}  {linecache.getline(file, line).strip()}"
                names = f"  [in NumPy: {', '.join(totals.in_numpy)}]" if totals.in_numpy else ""
                rows.append(_row(totals, text + names))
        return "\n".join([*rows, _row(everything, "total")])


def _row(totals: _Totals, text: str) -> str:
    times, counts = totals.nanoseconds, totals.counts
    return (
        f"{times.total() / 1e6:9.1f}{times['compile'] / 1e6:11.1f}{counts['kernel']:9}"
        f"{counts['compile']:10}{counts['fallback']:11}{counts['sharing']:9}  {text}"
    )
