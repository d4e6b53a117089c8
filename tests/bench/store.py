"""Raw runs, as one JSON file for each part of a measure. Running a part again replaces its file."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lab import Json
from lab.paths import BUILD

DIRECTORY = BUILD / "bench"


def save(name: str, text: str) -> Path:
    DIRECTORY.mkdir(parents=True, exist_ok=True)
    draft = DIRECTORY / f"{name}.new"
    draft.write_text(text)
    return draft.replace(DIRECTORY / name)


class Record:
    """Is on disk after every run, so that a failure loses nothing that was measured."""

    def __init__(self, measure: str, part: str, scale: float) -> None:
        self._stem = f"{measure}.{part}"
        self._content: Json = {"scale": scale, "finished": False, "runs": []}
        self._save()

    def add(self, run: Json) -> None:
        self._content["runs"].append(run)
        self._save()

    def finish(self) -> None:
        self._content["finished"] = True
        self._save()

    def keep_logs(self, logs: dict[str, str]) -> Path:
        return save(f"{self._stem}.log", "".join(f"== {title}\n{text}\n" for title, text in logs.items()))

    def _save(self) -> None:
        save(f"{self._stem}.json", json.dumps(self._content, indent=1))


@dataclass(frozen=True)
class Stored:
    runs: list[Json]  # Each names its "part".
    unfinished: list[str]
    scaled_down: bool


def load(measure: str, parts: Iterable[str]) -> Stored:
    files = {part: DIRECTORY / f"{measure}.{part}.json" for part in parts}
    found = {part: json.loads(file.read_text()) for part, file in files.items() if file.exists()}
    return Stored(
        runs=[run | {"part": part} for part, content in found.items() for run in content["runs"]],
        unfinished=[part for part, content in found.items() if not content["finished"]],
        scaled_down=any(content["scale"] < 1 for content in found.values()),
    )
