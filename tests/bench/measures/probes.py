"""The time spent in the probes, as a share of the CPU time of a workload that does little but fault."""

import json
import time
from collections.abc import Iterator

from lab import Json, load, pod

from ..footprint import cpu_seconds
from ..machines import Machine
from ..measure import Measure, Row, column
from ..rig import Rig

HUGE_PAGES = "/sys/kernel/mm/transparent_hugepage/enabled"
STATISTICS = "/proc/sys/kernel/bpf_stats_enabled"
SECONDS = 10


def totals(rig: Rig) -> dict[str, float]:
    programs = json.loads(rig.guest.run("bpftool --json prog show"))
    probes = [each for each in programs if each.get("name", "").startswith("plim_")]
    if not probes:
        raise RuntimeError("no probe is loaded")
    nanoseconds, calls = (sum(column(probes, key)) for key in ("run_time_ns", "run_cnt"))
    return {"probe_seconds": nanoseconds / 1e9, "calls": calls}


def run(rig: Rig) -> None:
    huge_pages = rig.guest.read(HUGE_PAGES).partition("[")[2].partition("]")[0]
    rig.callback(rig.guest.run, f"echo {huge_pages} >{HUGE_PAGES}; echo 0 >{STATISTICS}")
    rig.guest.run(f"echo never >{HUGE_PAGES} && echo 1 >{STATISTICS}")
    [faulter] = rig.node.start(pod("faulter", load.churn(16)))
    rig.daemon.start()

    def read() -> dict[str, float]:
        faults = faulter.app.cgroup.counters("memory.stat")["pgfault"]
        return totals(rig) | {"workload_seconds": cpu_seconds(faulter.app.cgroup), "faults": faults}

    before = read()
    faulter.app.begin()
    time.sleep(rig.scaled(SECONDS))
    faulter.app.stop_working()
    rig.record(**{key: value - before[key] for key, value in read().items()})


def rows(runs: list[Json]) -> Iterator[Row]:
    [run] = runs
    share = run["probe_seconds"] / run["workload_seconds"]
    yield Row(
        "The probes' cost to a page-fault-heavy workload",
        f"{share:.2%} of its CPU time ({run['calls']:,} calls for {run['faults']:,} faults)",
        "≤ 2%",
        share <= 0.02,
    )


MEASURE = Measure("probes", Machine.CLUSTER_2_GIB, {"plimsoll": run}, rows)
