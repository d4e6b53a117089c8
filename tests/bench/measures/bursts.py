"""Containers that burst past their memory limit, but not past their ceiling."""

import itertools
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from lab import Json, load, pod

from ..ballast import drain_free_lists
from ..machines import Machine
from ..measure import Measure, Row, column, duration, having
from ..rig import Rig
from ..workloads import RESCUE_CEILING, agreed_resources, comes_true, outcome, undisturbed, wait_braked

LIMITS_MIB = [64, 128, 256, 512, 64, 128, 96]
FACTORS = [3.0, 1.1, 2.0, 1.5, 2.5]
# For the node's line, and for what the pods cost outside their containers.
RESERVE_MIB = 400
# Every other pod is Guaranteed, and the node's two CPUs admit four of those.
LARGEST_BATCH = 8


@dataclass(frozen=True)
class Burst:
    limit_mib: int
    size_mib: int
    threads: int
    guaranteed: bool

    @property
    def ceiling_mib(self) -> int:
        return self.size_mib + max(32, self.size_mib // 10)

    def manifest(self, name: str) -> Json:
        requests = "" if self.guaranteed else f"memory={self.limit_mib // 2}Mi"
        limits = f"memory={self.limit_mib}Mi" + (",cpu=500m" if self.guaranteed else "")
        work = load.burst(self.size_mib, threads=self.threads)
        return pod(name, work, requests, limits, annotations={RESCUE_CEILING: f"{self.ceiling_mib}Mi"})


def plan(count: int) -> list[Burst]:
    """The cycles' lengths share no factor, so no combination comes twice."""
    kinds = itertools.cycle(itertools.product((1, 16), (False, True)))
    sizes = zip(range(count), itertools.cycle(LIMITS_MIB), itertools.cycle(FACTORS))
    return [Burst(limit, round(limit * factor), *next(kinds)) for _, limit, factor in sizes]


def batches(bursts: list[Burst], room_mib: int, most: int) -> Iterator[list[Burst]]:
    """Rescues share the node's margin, so the ceilings of a batch must fit in it together."""
    batch: list[Burst] = []
    for burst in bursts:
        if batch and (len(batch) == most or sum(b.ceiling_mib for b in [*batch, burst]) > room_mib):
            yield batch
            batch = []
        batch.append(burst)
    yield batch


def run(rig: Rig, count: int, rescued: bool) -> None:
    node = rig.cluster
    if rescued:
        rig.daemon.start()
    drain_free_lists(rig.guest)
    room_mib, most = node.available_mib() - RESERVE_MIB, min(LARGEST_BATCH, rig.at_once)
    for number, batch in enumerate(batches(plan(rig.scaled(count)), room_mib, most)):
        pods = node.start(*(burst.manifest(f"burst-{number}-{index}") for index, burst in enumerate(batch)))
        if rescued:
            for each in pods:
                wait_braked(each)
        rig.guest.run(f"kill -USR1 {' '.join(str(each.app.pid) for each in pods)}")
        for burst, each in zip(batch, pods):
            done = outcome(each.app)
            # Putting the lift on record updates the container, which it must survive too.
            recorded = bool(done) and comes_true(lambda: agreed_resources(node, each), 60)
            rig.record(
                **asdict(burst),
                survived=bool(done) and undisturbed(node, each),
                recorded=recorded,
                longest_pause_ms=done and 1000 * done.longest_pause,
            )
        node.remove(*pods)


def rows(runs: list[Json]) -> Iterator[Row]:
    if ours := having(runs, part="plimsoll"):
        survivors = having(ours, survived=True)
        recorded = having(survivors, recorded=True)
        yield Row(
            f"{len(ours)} bursts to 1.1–3× limits of 64–512 MiB; 1 and 16 threads; Burstable and Guaranteed",
            f"{len(survivors)} survive with no restart, {len(recorded)} with the lift "
            f"in spec and status; slowest MiB {duration(max(column(ours, 'longest_pause_ms'), default=0))}",
            "all survive, no restart",
            len(survivors) == len(ours),
        )
    if control := having(runs, part="no-daemon"):
        survivors = having(control, survived=True)
        yield Row("Such bursts with no daemon", f"{len(survivors)} of {len(control)} survive")


MEASURE = Measure("bursts", Machine.CLUSTER_4_GIB, {
    "plimsoll": lambda rig: run(rig, 100, rescued=True),
    "no-daemon": lambda rig: run(rig, 6, rescued=False),
}, rows)
