"""The time spent in the probes, as a share of the CPU time of a workload that keeps hitting them."""

import json
import time
from collections.abc import Iterator

from lab import Json, Pod, load, pod

from ..footprint import cpu_seconds
from ..machines import Machine
from ..measure import Measure, Row, column
from ..rig import Rig
from ..scarcity import default_lines

HUGE_PAGES = "/sys/kernel/mm/transparent_hugepage/enabled"
STATISTICS = "/proc/sys/kernel/bpf_stats_enabled"
SECONDS = 10
# What the row calls the workload, the workload, and the share that the probes may take.
WORKLOADS = {
    "faults": ("a page-fault-heavy workload", load.churn(16), 0.02),
    "appends": ("appends of 4 KiB", load.write(16, mode="rotate", block=4096, path="/volume/log"), 0.03),
    "tiny-appends": ("appends of 128 bytes", load.write(1, mode="rotate", block=128), 0.03),
    "overwrites": ("overwrites of 4 KiB", load.write(16, mode="overwrite", block=4096), 0.03),
    "spawns": ("fork and exec", load.spawn(), 0.03),
}


def totals(rig: Rig) -> dict[str, float]:
    programs = json.loads(rig.guest.run("bpftool --json prog show"))
    probes = [each for each in programs if each.get("name", "").startswith("plim_")]
    if missing := {"plim_charge", "plim_dirty", "plim_fork"} - set(column(probes, "name")):
        raise RuntimeError(f"these probes are not loaded: {missing}")
    nanoseconds, calls = (sum(column(probes, key)) for key in ("run_time_ns", "run_cnt"))
    return {"probe_seconds": nanoseconds / 1e9, "calls": calls}


def run(rig: Rig) -> None:
    huge_pages = rig.guest.read(HUGE_PAGES).partition("[")[2].partition("]")[0]
    rig.callback(rig.guest.run, f"echo {huge_pages} >{HUGE_PAGES}; echo 0 >{STATISTICS}")
    rig.guest.run(f"echo never >{HUGE_PAGES} && echo 1 >{STATISTICS}")
    workers = rig.node.start(*(pod(name, work, empty_dir=True) for name, (_, work, _) in WORKLOADS.items()))
    rig.daemon.start(*default_lines(rig))

    def read(worker: Pod) -> dict[str, float]:
        faults = worker.app.cgroup.counters("memory.stat")["pgfault"]
        done = {"faults": faults, "steps": worker.app.progress().steps}
        return totals(rig) | done | {"workload_seconds": cpu_seconds(worker.app.cgroup)}

    for worker in workers:
        before = read(worker)
        worker.app.begin()
        time.sleep(rig.scaled(SECONDS))
        worker.app.stop_working()
        rig.record(workload=worker.name, **{key: value - before[key] for key, value in read(worker).items()})


def rows(runs: list[Json]) -> Iterator[Row]:
    for run in runs:
        label, _, most = WORKLOADS[run["workload"]]
        share = run["probe_seconds"] / run["workload_seconds"]
        work = f"{run['faults']:,} faults" if run["workload"] == "faults" else f"{run['steps']:,} of them"
        yield Row(
            f"The probes' cost to {label}",
            f"{share:.2%} of its CPU time ({run['calls']:,} calls for {work})",
            f"≤ {most:.0%}",
            share <= most,
        )


MEASURE = Measure("probes", Machine.CLUSTER_SMALL_DISK, {"plimsoll": run}, rows)
