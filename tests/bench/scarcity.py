"""What the measures of disks and PIDs share."""

import json
import time

from lab import Json, Pod
from lab.cluster import KUBELET_DEFAULTS
from lab.disks import POD_DISK

from .machines import KUBELET_ASIDE, ensure_kubelet
from .measure import Row, column
from .rig import Rig

PATIENCE_SECONDS = 90
CLUSTER_DISK = 2048, 16384  # MiB and inodes.
NO_CAP = "--max-evictions", "1000"


def default_lines(rig: Rig) -> tuple[str, str]:
    """Turns kubelet's own lines off, and returns flags that make the daemon inherit the default ones.

    Otherwise kubelet would evict for whatever dip it happened to see.
    """
    ensure_kubelet(rig.cluster, KUBELET_ASIDE)
    path = "/run/default-kubelet.yaml"
    rig.guest.write(path, json.dumps(KUBELET_DEFAULTS))
    return "--kubelet-config", path


def witness_growth(rig: Rig, culprit: Pod, resource: str, line: int, poll_seconds: float = 1) -> Json:
    # A guard that polls must be caught at any point of its cycle.
    time.sleep(rig.random.uniform(0, poll_seconds))
    return rig.witness("growth", PATIENCE_SECONDS, POD_DISK, culprit.app.pid, resource, line)


def reactions(runs: list[Json]) -> list[float]:
    """Of the runs that began above the line, crossed it and were ended."""
    return column((run for run in runs if run["first_margin"] > 0), "reaction_ms")


def replay(rig: Rig) -> Json:
    decisions = rig.daemon.query("replay")["decisions"]
    return {"replayed": len(decisions), "reproduced": sum(each["same"] for each in decisions)}


def replay_row(label: str, runs: list[Json]) -> Row:
    replayed, reproduced = (sum(column(runs, key)) for key in ("replayed", "reproduced"))
    return Row(
        f"`replay` with unchanged settings, after {label}",
        f"{reproduced} of {replayed} decisions reproduced",
        "all",
        reproduced == replayed > 0,
    )
