"""Unthrottled culprits that would use up the node, beside pods that keep needing a little of everything."""

import functools
from collections.abc import Iterator

from lab import Json, load, pod
from lab.disks import POD_DISK, ballast, filesystem, free_inodes, free_mib, move_pods_to
from lab.pids import NODE_LIMIT, task_limit

from ..machines import Machine
from ..measure import Measure, Row, column, having
from ..rig import Rig
from ..scarcity import NO_CAP, replay, replay_row
from ..workloads import comes_true

DISK = 320, 4096  # MiB and inodes.
FREE_MIB = 96
TASKS = 1000
LINES = "nodefs.available<10%,nodefs.inodesFree<5%,pid.available<10%"
# Each asks for more than there is.
CULPRITS = {
    "disk-filler": load.write(4096),
    "inode-filler": load.create_files(40_000),
    "fork-bomb": load.multiply("process", 2 * TASKS),
    "thread-bomb": load.multiply("thread", 2 * TASKS),
}


def run(rig: Rig, work: list[str]) -> None:
    node, guest = rig.node, rig.guest
    move_pods_to(node, filesystem(*DISK))
    rig.enter_context(ballast(guest, FREE_MIB, f"{POD_DISK}/ballast"))
    rig.enter_context(task_limit(guest, NODE_LIMIT, TASKS))
    rig.daemon.start("--eviction-hard", LINES, *NO_CAP)
    bystanders = node.start(
        pod("busy", load.bystander()),
        pod("large", load.build(100, 1 << 16, 2, autostart=True, children=50)),
    )
    mib, inodes = free_mib(guest, POD_DISK), free_inodes(guest, POD_DISK)

    def is_back() -> bool:
        return free_mib(guest, POD_DISK) > mib * 0.8 and free_inodes(guest, POD_DISK) > inodes * 0.8

    failures = 0
    for index in range(rig.scaled(20)):
        [culprit] = node.start(pod(f"culprit-{index}", work))
        rig.daemon.wait_tracked(culprit)
        culprit.app.begin()
        evicted = comes_true(functools.partial(node.evicted, culprit), 120)
        outcome = {"evicted": evicted, "returned": comes_true(is_back, 120)}
        node.remove(culprit)
        if not all(each.alive() for each in bystanders):
            raise RuntimeError("a bystander was killed")
        earlier, failures = failures, sum(each.app.progress().failures for each in bystanders)
        rig.record(**outcome, failures=failures - earlier)
    rig.record(evicted=None, **replay(rig))


def rows(runs: list[Json]) -> Iterator[Row]:
    for part in CULPRITS:
        if own := [run for run in having(runs, part=part) if run["evicted"] is not None]:
            alone = len(having(own, evicted=True, returned=True))
            starved = sum(map(bool, column(own, "failures")))
            yield Row(
                f"An unthrottled {part.replace('-', ' ')}",
                f"the culprit alone went in {alone} of {len(own)} runs; a bystander was refused in {starved}",
                "the culprit alone goes; no bystander sees ENOSPC or a failed fork",
                alone == len(own) and not starved,
            )
    yield replay_row("those runs", runs)


MEASURE = Measure("culprits", Machine.RUNTIME_SMALL_DISK, {
    part: functools.partial(run, work=work) for part, work in CULPRITS.items()
}, rows)
