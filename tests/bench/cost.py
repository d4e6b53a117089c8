"""The CPU time and memory that one command takes on the host."""

import subprocess
from dataclasses import dataclass

from lab import host


@dataclass(frozen=True)
class Cost:
    code: int
    stdout: str
    stderr: list[str]
    cpu_seconds: float
    peak_mib: float


def cost_of(*command: host.Argument) -> Cost:
    # A child of this process would inherit its peak of memory.
    words = ["time", "--quiet", "--format=%U %S %M", *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True)
    *said, figures = done.stderr.splitlines()
    user, system, kib = map(float, figures.split())
    return Cost(done.returncode, done.stdout, said, user + system, kib / 1024)
