"""The table of results."""

from . import store
from .measure import Measure, Row

VERDICTS = {True: "met", False: "**missed**", None: ""}

Line = tuple[Row, str]


def lines_of(measure: Measure) -> list[Line]:
    """Each row, with a caveat if it rests on less than a full run."""
    stored = store.load(measure.name, measure.parts)
    caveat = "(scaled down)" if stored.scaled_down else ""
    lines = [(row, caveat) for row in measure.rows(stored.runs)] if stored.runs else []
    for part in stored.unfinished:
        lines.append((Row(f"`{measure.name}/{part}`", "stopped early", "runs to its end", False), ""))
    return lines


def table(lines: list[Line]) -> str:
    text = ["| Measure | Result | Target | Verdict |", "|---|---|---|---|"]
    for row, caveat in lines:
        verdict = f"{VERDICTS[row.met]} {caveat}".strip()
        text.append(f"| {row.measure} | {row.result} | {row.target} | {verdict} |")
    return "\n".join(text)
