"""Scores `plimsoll recommend` on usage traces. docs/benchmarks.md defines the measures."""

import argparse
import csv
import gzip
import math
import os
import subprocess
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

DAY = 86400
VPA_FLOORS = ["--min-cpu", "25m", "--min-memory", "250Mi"]
CANDIDATES: dict[str, list[str]] = {
    "default": [],
    "default, VPA's floors": VPA_FLOORS,
    "default --steady": ["--steady"],
    "vpa": ["--estimator", "vpa"],
    "p95": ["--estimator", "p95"],
}

Row = tuple[float, float, float]  # Time, cores and bytes.


@dataclass(frozen=True)
class Outcome:
    """For one resource of one trace."""

    slack: float
    reserved: float
    samples: int
    samples_over: int
    days: int
    days_over: int


def rows_in(lines: Iterable[str]) -> list[Row]:
    return [(float(row[0]), float(row[1]), float(row[2])) for row in list(csv.reader(lines))[1:]]


def read(path: Path) -> list[Row]:
    with gzip.open(path, "rt") as lines:
        return rows_in(lines)


def recommend(trace: Path, flags: list[str]) -> list[Row]:
    build = Path(os.environ.get("PLIMSOLL_BUILD", Path(__file__).resolve().parents[2] / "build"))
    command = [str(build / "bin/plimsoll"), "recommend", *flags, str(trace)]
    return rows_in(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines())


def judge(usage: list[Row], targets: list[Row], column: int) -> Outcome:
    """Each sample after the first day meets the target that was set before it."""
    start = usage[0][0] + DAY
    scored = [
        (math.ceil((used[0] - start) / DAY), used[column], target[column])
        for used, target in zip(usage[1:], targets) if used[0] > start
    ]
    reserved = sum(target for _, _, target in scored)
    over = [day for day, used, target in scored if used > target]
    return Outcome(
        slack=sum(target - used for _, used, target in scored if used < target) / reserved,
        reserved=reserved / sum(used for _, used, _ in scored),
        samples=len(scored), samples_over=len(over),
        days=len({day for day, _, _ in scored}), days_over=len(set(over)),
    )


def changes_a_day(targets: list[Row]) -> float:
    scored = [row for row in targets if row[0] >= targets[0][0] + DAY]
    changes = sum(before[1:] != after[1:] for before, after in zip(scored, scored[1:]))
    return changes * DAY / (scored[-1][0] - scored[0][0])


def table_row(name: str, traces: dict[Path, list[Row]]) -> str:
    cpu, memory, changes = [], [], []
    for path, usage in traces.items():
        targets = recommend(path, CANDIDATES[name])
        cpu.append(judge(usage, targets, 1))
        memory.append(judge(usage, targets, 2))
        changes.append(changes_a_day(targets))
    samples = sum(each.samples for each in cpu)
    cells = [
        name,
        f"{fmean(each.slack for each in cpu):.1%}",
        f"{sum(each.samples_over for each in cpu) / samples:.2%}",
        f"{fmean(each.slack for each in memory):.1%}",
        f"{fmean(each.reserved for each in memory):.2f}",
        f"{sum(each.days_over for each in memory) / sum(each.days for each in memory):.2%}",
        f"{sum(each.samples_over for each in memory) / samples:.3%}",
        f"{fmean(changes):.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def agreement(traces: Iterable[Path], upstream: Path) -> str:
    agreed = []
    for path in traces:
        ours = recommend(path, CANDIDATES["vpa"])
        for theirs in read(upstream / path.name):
            latest = ours[bisect_left(ours, (theirs[0], math.inf, math.inf)) - 1]
            agreed.append(all(abs(latest[at] - theirs[at]) <= theirs[at] / 100 for at in (1, 2)))
    return f"vpa is within 1% of upstream on {sum(agreed)} of {len(agreed)} rows"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path, help="a folder of NAME.csv.gz, each over a day long")
    parser.add_argument("--upstream", type=Path, help="upstream VPA's targets, under the same names")
    arguments = parser.parse_args()
    traces = {path: read(path) for path in sorted(arguments.traces.glob("*.csv.gz"))}
    if not traces:
        parser.error(f"{arguments.traces} has no *.csv.gz")
    print("| Estimator | CPU slack | CPU samples over | Memory slack | Memory reserved | Memory days over "
          "| Memory samples over | Changes a day |\n" + "|---" * 8 + "|")
    for name in CANDIDATES:
        print(table_row(name, traces), flush=True)
    if arguments.upstream:
        print(f"\n{agreement(traces, arguments.upstream)}")


if __name__ == "__main__":
    main()
