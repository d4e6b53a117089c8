"""Endless leaks against a daemon and a kubelet that both have their default settings."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from lab import MIB, Json, Pod, load, pod
from lab.guest import Guest

from ..ballast import Ballast, kubelet_available_mib, mem_available_mib
from ..machines import Machine, ensure_kubelet
from ..measure import Measure, Row, column, having, spread
from ..rig import Rig
from ..workloads import comes_true, start_when_admitted, undisturbed

RUNS = 40
BATCH = 10
KUBELET_LINE_MIB = 100
ROOM_FOR_A_BATCH_MIB = 500
# By default the daemon evicts at most ten pods a minute.
SECONDS_BETWEEN_EVICTIONS = 6.2
RATES = [200, 50, 0, 100, 10]


@dataclass(frozen=True)
class Case:
    rate: int
    saturated: bool
    term: str

    def starting_level_mib(self) -> int:
        return KUBELET_LINE_MIB + 60 + (self.rate or 200)


def cases(count: int) -> list[Case]:
    # Four conditions and five rates, so that every twenty runs hold each pair once.
    conditions = itertools.cycle([(False, "exit"), (True, "ignore"), (False, "ignore"), (True, "exit")])
    return [Case(rate, *next(conditions)) for rate in itertools.islice(itertools.cycle(RATES), count)]


def lower_gauge(guest: Guest) -> int:
    return min(mem_available_mib(guest), kubelet_available_mib(guest))


def start_bystanders(rig: Rig, batch: int) -> list[Pod]:
    """The first saturates both CPUs whenever it is continued."""
    bystanders = start_when_admitted(
        rig.cluster,
        pod(f"spinner-{batch}", load.spin(threads=4), "cpu=100m,memory=16Mi"),
        pod(f"best-effort-{batch}", load.hold(60)),
        pod(f"burstable-{batch}", load.hold(60), "memory=32Mi"),
        pod(f"guaranteed-{batch}", load.hold(60), limits="cpu=500m,memory=96Mi"),
    )
    bystanders[0].app.signal("STOP")
    bystanders[0].app.begin()
    return bystanders


def leak(rig: Rig, case: Case, leaker: Pod, spinner: Pod) -> Json:
    if not leaker.alive():
        return {"gone": False}
    if case.saturated:
        spinner.app.signal("CONT")
    try:
        app = leaker.app
        return rig.witness("leak", 90, app.cgroup.path, app.pid, "meminfo", KUBELET_LINE_MIB * MIB)
    finally:
        rig.guest.attempt(f"kill -STOP {spinner.app.pid}")


def run(rig: Rig) -> None:
    node = rig.cluster
    ensure_kubelet(node, {})
    rig.daemon.start()
    ballast = Ballast(rig, lower_gauge)
    pending = cases(rig.scaled(RUNS, at_least=2))
    bystanders: list[Pod] = []
    last_eviction = 0.0
    for batch in itertools.count():
        if not pending:
            return
        ballast.leave(ROOM_FOR_A_BATCH_MIB + (0 if bystanders else 200))
        bystanders = bystanders or start_bystanders(rig, batch)
        leakers = start_when_admitted(node, *(
            pod(f"leaker-{batch}-{index}", load.leak(case.rate, term=case.term))
            for index, case in enumerate(pending[:BATCH])
        ))
        rig.daemon.wait_tracked(*leakers)
        while leakers:
            case, leaker = pending.pop(0), leakers.pop(0)
            earlier_kills = node.kernel_oom_kills()
            ballast.leave(case.starting_level_mib())
            time.sleep(max(0, last_eviction + SECONDS_BETWEEN_EVICTIONS - time.monotonic()))
            seen = leak(rig, case, leaker, bystanders[0])
            last_eviction = time.monotonic()
            evicted = comes_true(lambda: node.evicted(leaker), 45)
            harmed = [each.name for each in bystanders if not undisturbed(node, each)]
            harmed += [each.name for each in leakers if not each.alive()]
            by_daemon = leaker.ref in column(rig.daemon.decisions("evict"), "pod")
            seen["kernel_oom_kills"] = node.kernel_oom_kills() - earlier_kills
            rig.record(**asdict(case), **seen, evicted=evicted, by_daemon=by_daemon, harmed=harmed)
            if harmed or not evicted:
                node.clear()
                bystanders, leakers = [], []


def rows(runs: list[Json]) -> Iterator[Row]:
    kills = sum(column(runs, "kernel_oom_kills"))
    harmed = sum(map(len, column(runs, "harmed")))
    evicted = having(runs, gone=True, evicted=True)
    yield Row(
        f"{len(runs)} leaks with default settings, half on saturated CPUs, half ignoring SIGTERM",
        f"{kills} kernel OOM kills; {harmed} bystanders harmed; {len(evicted)} `Evicted`, "
        f"{len(having(evicted, by_daemon=True))} of them by Plimsoll",
        "no kernel OOM kill, no bystander harmed, each leaker `Evicted`",
        not kills and not harmed and len(evicted) == len(runs),
    )
    yield Row(
        "Until the leaker's memory is back, in those runs",
        f"{spread(column(runs, 'crossed_to_back_ms'))} from MemAvailable crossing {KUBELET_LINE_MIB} MiB; "
        f"{spread(column(runs, 'gone_to_back_ms'))} from the end of the process",
    )


MEASURE = Measure("defaults", Machine.CLUSTER_2_GIB, {"plimsoll": run}, rows)
