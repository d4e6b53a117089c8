"""What the daemon and kubelet cost on a quiet node with real pods."""

import time
from collections.abc import Iterator

from lab import Json, load, pod

from ..footprint import CpuMeter, daemon_memory, describe_memory, process_memory
from ..machines import Machine
from ..measure import Measure, Row
from ..rig import Rig

PODS = 30
SETTLING_SECONDS = 10
SECONDS = 60


def run(rig: Rig) -> None:
    classes = [("", ""), ("memory=8Mi", ""), ("", "cpu=150m,memory=32Mi")]
    count = rig.scaled(PODS)
    manifests = [pod(f"idle-{index}", load.hold(1), *classes[index % 3]) for index in range(count)]
    for first in range(0, count, rig.at_once):
        rig.node.start(*manifests[first:first + rig.at_once])
    rig.daemon.start()
    time.sleep(rig.scaled(SETTLING_SECONDS))

    daemon, kubelet = CpuMeter(rig.guest), CpuMeter(rig.guest, "kubelet.service")
    time.sleep(rig.scaled(SECONDS))
    cpu = {"daemon_cpu": daemon.percent_of_a_core(), "kubelet_cpu": kubelet.percent_of_a_core()}
    kubelet_pid = int(rig.guest.run("systemctl show --property=MainPID --value kubelet"))
    rig.record(pods=count, **cpu, **daemon_memory(rig), kubelet=process_memory(rig.guest, kubelet_pid))


def rows(runs: list[Json]) -> Iterator[Row]:
    [run] = runs
    ours, theirs = run["daemon_cpu"], run["kubelet_cpu"]
    yield Row(
        f"Idle CPU with {run['pods']} real pods",
        f"{ours:.2f}% of a core with the warden; kubelet {theirs:.1f}%",
        "≤ 1/20 of kubelet's",
        ours * 20 <= theirs,
    )
    memory = describe_memory(run, "daemon", "warden", "kubelet")
    yield Row(f"Memory with {run['pods']} real pods and an API server", memory)


MEASURE = Measure("idle", Machine.CLUSTER_2_GIB, {"plimsoll": run}, rows)
