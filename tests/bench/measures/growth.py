"""From crossing a disk, inode or PID line until the culprit is gone, for each guard at the same lines."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import median

from lab import MIB, Json, load, pod, wait_for
from lab.disks import POD_DISK, ballast, filesystem, free_inodes, free_mib, move_pods_to
from lab.guest import Guest
from lab.pids import NODE_LIMIT, free_pids, task_limit

from ..machines import KUBELET_ASIDE, Machine, ensure_kubelet
from ..measure import Measure, Row, column, having, spread
from ..rig import Rig
from ..scarcity import CLUSTER_DISK, NO_CAP, reactions, witness_growth
from ..workloads import start_when_admitted

FREE_MIB = 600
# systemd allows a container 15% of these.
TASKS = 10_000


@dataclass(frozen=True)
class Race:
    """The culprit stops short of exhaustion, so that a slow guard finds a working node."""

    label: str
    signal: str
    line: int
    left: Callable[[Guest], int]
    work: Callable[[int], list[str]]
    rate: int


RACES = {
    "bytes": Race("Disk", "nodefs.available", 500 * MIB, lambda guest: free_mib(guest, POD_DISK) * MIB,
                  functools.partial(load.write, 400), 30),
    "inodes": Race("Inode", "nodefs.inodesFree", 14000, lambda guest: free_inodes(guest, POD_DISK),
                   functools.partial(load.create_files, 10000), 700),
    "pids": Race("PID", "pid.available", 9400, free_pids,
                 functools.partial(load.multiply, "process", 1200), 100),
}


def prepare(rig: Rig, kubelet: Json) -> None:
    move_pods_to(rig.node, filesystem(*CLUSTER_DISK))
    ensure_kubelet(rig.cluster, kubelet)
    rig.enter_context(ballast(rig.guest, FREE_MIB, f"{POD_DISK}/ballast"))
    rig.enter_context(task_limit(rig.guest, NODE_LIMIT, TASKS))


def race(rig: Rig, resource: str, rates: list[int], poll_seconds: float) -> None:
    """Starts a culprit for each rate, and lets them go one by one."""
    node, course = rig.cluster, RACES[resource]
    names = (f"culprit-{rig.random.getrandbits(32):x}" for _ in rates)
    manifests = [pod(name, course.work(rate), restart="Never") for name, rate in zip(names, rates)]
    for rate, culprit in zip(rates, start_when_admitted(node, *manifests)):
        before = course.left(rig.guest)
        if rig.daemon.pid():
            rig.daemon.wait_tracked(culprit)
        run = witness_growth(rig, culprit, resource, course.line, poll_seconds)
        rig.record(resource=resource, rate=rate, **run)
        # The next run must not pay for this one's clearing up.
        wait_for("the pod to end", lambda: "Running" not in node.manifest(culprit)["status"].values())
        node.remove(culprit)
        wait_for("the resource to return", lambda: course.left(rig.guest) > (before + course.line) / 2, 180)


def plimsoll(rig: Rig, resource: str) -> None:
    prepare(rig, KUBELET_ASIDE)
    lines = ",".join(f"{each.signal}<{each.line}" for each in RACES.values())
    rig.daemon.start("--eviction-hard", lines, *NO_CAP)
    race(rig, resource, [RACES[resource].rate, 0] * rig.scaled(3), poll_seconds=1)


def kubelet(rig: Rig, resource: str) -> None:
    prepare(rig, {"evictionHard": {each.signal: str(each.line) for each in RACES.values()}})
    # Alone on the node, or kubelet might spend its turn on a pod that is only waiting.
    for rate in [RACES[resource].rate, 0] * rig.scaled(3):
        race(rig, resource, [rate], poll_seconds=10)


def rows(runs: list[Json]) -> Iterator[Row]:
    for resource, course in RACES.items():
        own, other = (having(runs, part=f"{guard}-{resource}") for guard in ("plimsoll", "kubelet"))
        ours, theirs = reactions(own), reactions(other)
        # A killed bomb forks no more, but waits for a CPU among its dying children. Under kubelet it stops
        # at its own cap, so there its end stands for the end of its growth.
        ends = column(own, "growth_ms") if resource == "pids" else []
        ours, gone = (ends, ours) if ends else (ours, [])
        result = f"Plimsoll {spread(ours)}; kubelet {spread(theirs)}"
        met = None
        if ours and theirs:
            result += f", {median(theirs) / median(ours):.0f}× as long"
            met = median(ours) * 100 <= median(theirs)
        result += f"; {len(ours)} of {len(own)} and {len(theirs)} of {len(other)} runs timed"
        if gone:
            result += f"; with Plimsoll it got at most {-min(column(own, 'lowest_margin'))} past the line"
            result += f", and was gone after {spread(gone)}"
        end = "growth ends" if resource == "pids" else "culprit gone"
        yield Row(f"{course.label} line crossed → {end}", result, "median ≤ 1/100 of kubelet's", met)


MEASURE = Measure("growth", Machine.CLUSTER_SMALL_DISK, {
    f"{guard.__name__}-{resource}": functools.partial(guard, resource=resource)
    for guard in (plimsoll, kubelet) for resource in RACES
}, rows)
