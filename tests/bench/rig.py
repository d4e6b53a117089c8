"""What a part of a measure works with: a clean node, the daemon, dice and a record."""

import json
import random
import sys
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

from lab import ClusterNode, Daemon, Json, Node
from lab.paths import built

from .store import Record


def announce(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Options:
    scale: float
    seed: int
    at_once: int


class Desk(ExitStack):
    """For a part that needs no guest. It registers what it must undo with `callback` or `enter_context`."""

    def __init__(self, record: Record, options: Options) -> None:
        super().__init__()
        self.random = random.Random(options.seed)
        self.at_once = options.at_once
        self._record = record
        self._scale = options.scale
        self._recording = threading.Lock()

    def scaled(self, count: int, at_least: int = 1) -> int:
        return max(at_least, round(count * self._scale))

    def record(self, **run: object) -> None:
        with self._recording:
            self._record.add(run)
            announce(f"  {json.dumps(run)}")


class Rig(Desk):
    def __init__(self, node: Node, record: Record, options: Options) -> None:
        super().__init__(record, options)
        self.node = node
        self.guest = node.guest
        self.daemon = Daemon(node)

    def __enter__(self) -> Self:
        for program in ("witness", "crowd", "load"):
            self.guest.install(built(f"lab/{program}"), f"/usr/local/bin/{program}")
        self.daemon.reset()
        self.node.clear()
        self.node.forget_logs()
        self.callback(self.daemon.reset)
        return self

    @property
    def cluster(self) -> ClusterNode:
        assert isinstance(self.node, ClusterNode)
        return self.node

    def witness(self, verb: str, seconds: int, *arguments: object) -> Json:
        """Runs guest/witness.cpp, which gives up after `seconds`."""
        command = " ".join(map(str, ("witness", verb, seconds, *arguments)))
        return dict(json.loads(self.guest.run(command, timeout=seconds + 60)))
