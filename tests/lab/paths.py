"""Where the lab finds the build and keeps its cache."""

import fcntl
import os
import shutil
from collections.abc import Callable
from pathlib import Path

LAB = Path(__file__).resolve().parent
REPOSITORY = LAB.parent.parent
BUILD = Path(os.environ.get("PLIMSOLL_BUILD") or REPOSITORY / "build")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "plimsoll-lab"


def built(relative: str) -> Path:
    """A file of the build, such as bin/plimsolld."""
    path = BUILD / relative
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run packaging/build first")
    return path


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """A directory of the cache. `fill` runs once, and again if it was interrupted."""
    directory = CACHE / name
    complete = directory / ".complete"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            fill(directory)
            complete.touch()
    return directory
