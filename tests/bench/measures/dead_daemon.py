"""A daemon that dies with the brake on must not turn a leak's OOM kill into a stall."""

import time
from collections.abc import Iterator

from lab import Json, load

from ..machines import Machine
from ..measure import Measure, Row, column, having, spread
from ..rig import Rig
from ..workloads import comes_true, container_status, rescuable, wait_braked

LIMITS_MIB = [128, 512, 64]


def run(rig: Rig, with_daemon: bool) -> None:
    limits = LIMITS_MIB[:rig.scaled(len(LIMITS_MIB))]
    leakers = rig.node.start(*(rescuable(f"leak-{mib}", load.leak(), mib, restart="Never") for mib in limits))
    for limit, leaker in zip(limits, leakers):
        command = f"kill -USR1 {leaker.app.pid}"
        if with_daemon:
            rig.daemon.start()
            wait_braked(leaker)
            command = f"kill -KILL {rig.daemon.pid()} && {command}"
        began = time.monotonic()
        rig.guest.run(command)
        gone = comes_true(lambda: not leaker.alive(), 60)
        took_ms = 1000 * (time.monotonic() - began)

        def reason() -> object:
            return container_status(rig.cluster, leaker)["state"].get("terminated", {}).get("reason")

        comes_true(reason, 30)
        rig.record(limit_mib=limit, ms=took_ms if gone else None, reason=reason())
        rig.daemon.reset()


def summary(runs: list[Json]) -> str:
    killed = having(runs, reason="OOMKilled")
    return f"{len(killed)} of {len(runs)} `OOMKilled`, in {spread(column(runs, 'ms'))}"


def rows(runs: list[Json]) -> Iterator[Row]:
    if ours := having(runs, part="plimsoll"):
        yield Row(
            "Daemon killed with the brake on, then a leak",
            summary(ours),
            "`OOMKilled` within 10 s",
            all(run["reason"] == "OOMKilled" and run["ms"] and run["ms"] <= 10_000 for run in ours),
        )
    if control := having(runs, part="no-daemon"):
        yield Row("Such leaks with no daemon", summary(control))


MEASURE = Measure("dead-daemon", Machine.CLUSTER_4_GIB, {
    "plimsoll": lambda rig: run(rig, with_daemon=True),
    "no-daemon": lambda rig: run(rig, with_daemon=False),
}, rows)
