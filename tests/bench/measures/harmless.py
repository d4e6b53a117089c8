"""An hour of heavy load that harms nobody, with default settings."""

import time
from collections.abc import Iterator

from lab import MIB, Json, load, pod
from lab.disks import POD_DISK, ballast, filesystem, free_mib, move_pods_to

from ..machines import Machine
from ..measure import Measure, Row
from ..rig import Rig
from ..scarcity import CLUSTER_DISK, default_lines

SECONDS = 3600
FREE_MIB = 560
CHURN_SECONDS = 60
SAMPLE_SECONDS = 1


def residents(line_mib: int) -> list[Json]:
    """The spikes pass kubelet's line for nodefs, and so its higher one for imagefs."""
    return [
        pod("build", load.build(300, 1 << 17, 4, path="/volume/tree"), empty_dir=True),
        pod("streamer", load.read_file(3000, rate=8)),
        pod("rotator", load.write(16, 16, "rotate", block=1 << 16, path="/volume/log"), empty_dir=True),
        pod("talker", load.write(load.WITHOUT_END_MIB, 8, "stdout", block=1 << 14)),
        pod("database", load.write(48, 32, "overwrite", block=1 << 16, path="/host/table"),
            host_path=f"{POD_DISK}/database"),
        pod("spiker", load.spike(line_mib * 6 // 10, 3000, rest_ms=150_000)),
    ]


def run(rig: Rig) -> None:
    node, guest = rig.cluster, rig.guest
    move_pods_to(node, filesystem(*CLUSTER_DISK))
    rig.daemon.start(*default_lines(rig))
    [nodefs] = (each for each in rig.daemon.status()["levels"] if each["name"] == "nodefs.available")
    line_mib = int(nodefs["line"]) // MIB
    pods = node.start(*residents(line_mib))
    rig.callback(guest.run, f"rm -rf {POD_DISK}/database")
    rig.enter_context(ballast(guest, FREE_MIB, f"{POD_DISK}/ballast"))
    for each in pods:
        each.app.begin()

    began, daemon_pid = time.monotonic(), rig.daemon.pid()
    free, churned = [FREE_MIB], 0
    while (elapsed := time.monotonic() - began) < rig.scaled(SECONDS):
        if elapsed > churned * CHURN_SECONDS:
            node.api.delete("pods", node.namespace, f"job-{churned}")
            churned += 1
            node.create(pod(f"job-{churned}", load.write(30, 10, autostart=True, children=20)))
        free.append(free_mib(guest, POD_DISK))
        time.sleep(SAMPLE_SECONDS)

    kinds = [entry["kind"] for entry in rig.daemon.journal()]
    survivors = [each for each in pods if each.alive()]
    rig.record(
        minutes=elapsed / 60,
        records={kind: kinds.count(kind) for kind in set(kinds)},
        daemon_lasted=rig.daemon.pid() == daemon_pid and rig.daemon.status()["armed"],
        lost=len(pods) - len(survivors),
        steps={each.name: each.app.progress().steps for each in survivors},
        failures=sum(each.app.progress().failures for each in survivors),
        churned=churned,
        dips=sum(after < line_mib <= before for before, after in zip(free, free[1:])),
        line_mib=line_mib,
        lowest_mib=min(free),
    )
    node.clear()


def rows(runs: list[Json]) -> Iterator[Row]:
    [run] = runs
    evictions = run["records"].get("evict", 0)
    yield Row(
        f"{run['minutes']:.0f} minutes of harmless heavy load with default settings",
        f"{evictions} evictions and {run['lost']} pods lost; free space passed kubelet's line of "
        f"{run['line_mib']} MiB {run['dips']} times, down to {run['lowest_mib']} MiB; "
        f"{run['churned']} pods came and went",
        "no eviction",
        not evictions and not run["lost"] and run["daemon_lasted"] and run["dips"] > 0,
    )


MEASURE = Measure("harmless", Machine.CLUSTER_SMALL_DISK, {"plimsoll": run}, rows)
