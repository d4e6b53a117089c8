"""Unthrottled culprits that would use up the node, beside pods that keep needing a little of everything."""

import functools
from collections.abc import Callable, Iterator

from lab import Json, load, pod
from lab.disks import POD_DISK, ballast, filesystem, free_inodes, free_mib, move_pods_to
from lab.pids import NODE_LIMIT, task_limit

from ..machines import Machine
from ..measure import Measure, Row, column, having
from ..rig import Rig
from ..scarcity import CLUSTER_DISK, NO_CAP, default_lines, replay, replay_row
from ..workloads import comes_true

RUNTIME_DISK = 320, 4096  # MiB and inodes.
TASKS = 1000
LINES = "nodefs.available<10%,nodefs.inodesFree<5%,pid.available<10%"
# Each asks for more than there is.
CULPRITS = {
    "disk-filler": load.write(4096),
    "inode-filler": load.create_files(40_000),
    "fork-bomb": load.multiply("process", 2 * TASKS),
    "thread-bomb": load.multiply("thread", 2 * TASKS),
}


def series(rig: Rig, work: list[str], runs: int, *flags: str) -> None:
    node, guest = rig.node, rig.guest
    rig.enter_context(task_limit(guest, NODE_LIMIT, TASKS))
    rig.daemon.start(*NO_CAP, *flags)
    bystanders = node.start(
        pod("busy", load.bystander()),
        pod("large", load.build(100, 1 << 16, 2, autostart=True, children=50)),
    )
    mib, inodes = free_mib(guest, POD_DISK), free_inodes(guest, POD_DISK)

    def is_back() -> bool:
        return free_mib(guest, POD_DISK) > mib * 0.8 and free_inodes(guest, POD_DISK) > inodes * 0.8

    failures = 0
    for index in range(rig.scaled(runs)):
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


def at_explicit_lines(rig: Rig, work: list[str]) -> None:
    move_pods_to(rig.node, filesystem(*RUNTIME_DISK))
    rig.enter_context(ballast(rig.guest, 96, f"{POD_DISK}/ballast"))
    series(rig, work, 20, "--eviction-hard", LINES)


def with_defaults(rig: Rig, work: list[str]) -> None:
    move_pods_to(rig.node, filesystem(*CLUSTER_DISK))
    rig.enter_context(ballast(rig.guest, 400, f"{POD_DISK}/ballast"))
    series(rig, work, 5, *default_lines(rig))


def rows(runs: list[Json], setting: str) -> Iterator[Row]:
    for part in CULPRITS:
        if own := [run for run in having(runs, part=part) if run["evicted"] is not None]:
            alone = len(having(own, evicted=True, returned=True))
            starved = sum(map(bool, column(own, "failures")))
            yield Row(
                f"An unthrottled {part.replace('-', ' ')}, {setting}",
                f"the culprit alone went in {alone} of {len(own)} runs; a bystander was refused in {starved}",
                "the culprit alone goes; no bystander sees ENOSPC or a failed fork",
                alone == len(own) and not starved,
            )
    yield replay_row("those runs", runs)


def measure(name: str, machine: Machine, run: Callable[[Rig, list[str]], None], setting: str) -> Measure:
    parts = {part: functools.partial(run, work=work) for part, work in CULPRITS.items()}
    return Measure(name, machine, parts, functools.partial(rows, setting=setting))


AT_EXPLICIT_LINES = measure("culprits", Machine.RUNTIME_SMALL_DISK, at_explicit_lines, "at explicit lines")
WITH_DEFAULTS = measure("unconfigured", Machine.CLUSTER_SMALL_DISK, with_defaults, "with default settings")
