"""What a measure is: parts that record runs, and the rows that those runs add up to."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any

from lab import Json

from .machines import Machine


@dataclass(frozen=True)
class Row:
    measure: str
    result: str
    target: str = "reported"
    met: bool | None = None  # None where there is nothing to meet, or nothing to compare with.


@dataclass(frozen=True)
class Measure:
    name: str
    machine: Machine
    parts: Mapping[str, Callable[[Any], None]]  # Each takes a Rig or, on the host, a Desk.
    rows: Callable[[list[Json]], Iterator[Row]]


def having(runs: Iterable[Json], **fields: object) -> list[Json]:
    return [run for run in runs if all(run[key] == value for key, value in fields.items())]


def column(runs: Iterable[Json], key: str) -> list[Any]:
    """One field of each run that has a value for it."""
    return [run[key] for run in runs if run.get(key) is not None]


def duration(milliseconds: float) -> str:
    if milliseconds >= 1000:
        return f"{milliseconds / 1000:.1f} s"
    return f"{milliseconds:.{1 if milliseconds < 10 else 0}f} ms"


def spread(milliseconds: list[float]) -> str:
    """The median and the range."""
    if not milliseconds:
        return "no timing"
    if len(milliseconds) == 1:
        return duration(milliseconds[0])
    least, most = min(milliseconds), max(milliseconds)
    return f"{duration(median(milliseconds))} ({duration(least)} to {duration(most)})"
