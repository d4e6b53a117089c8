"""The daemon's memory and reaction, before and after a pod's volume gains a million files."""

from collections.abc import Iterator
from statistics import median

from lab import MIB, Json, load, pod, wait_for
from lab.disks import POD_DISK, filesystem, free_mib, move_pods_to

from ..footprint import daemon_memory
from ..machines import KUBELET_ASIDE, Machine, ensure_kubelet
from ..measure import Measure, Row, having, spread
from ..rig import Rig
from ..scarcity import NO_CAP, reactions, witness_growth

FILES = 1_000_000
DISK = 1024, 1_100_000  # MiB and inodes.
HEADROOM_MIB = 60
WALK_SECONDS = 1800


def race(rig: Rig, stage: str, line_mib: int) -> None:
    work = load.write(3 * HEADROOM_MIB, 30)
    manifests = (pod(f"{stage}-{index}", work, restart="Never") for index in range(rig.scaled(6)))
    for culprit in rig.node.start(*manifests):
        rig.daemon.wait_tracked(culprit)
        rig.record(stage=stage, **witness_growth(rig, culprit, "bytes", line_mib * MIB))
        wait_for("the eviction to be on record", lambda: rig.node.evicted(culprit))
        rig.node.remove(culprit)
        wait_for("the space to return", lambda: free_mib(rig.guest, POD_DISK) > line_mib + HEADROOM_MIB / 2)


def run(rig: Rig) -> None:
    move_pods_to(rig.node, filesystem(*DISK, FILES))
    # Kubelet's own walks would take the CPU that is being timed.
    ensure_kubelet(rig.cluster, KUBELET_ASIDE | {"volumeStatsAggPeriod": "-1s"})
    [keeper] = rig.node.start(pod("keeper", load.hold(), empty_dir=True))
    line_mib = free_mib(rig.guest, POD_DISK) - HEADROOM_MIB
    rig.daemon.start("--eviction-hard", f"nodefs.available<{line_mib}Mi", *NO_CAP)

    def counted() -> bool:
        pods = rig.daemon.query("rank", "--signal", "nodefs.inodesFree")["pods"]
        return any(each["pod"] == keeper.ref and int(each.get("held") or 0) >= FILES for each in pods)

    race(rig, "empty", line_mib)
    before = daemon_memory(rig)["daemon"]
    # Within one mount, so that this is a rename.
    rig.guest.run(f"mv {POD_DISK}/many {POD_DISK}/kubelet/pods/{keeper.uid}/volumes/*/volume")
    race(rig, "full", line_mib)
    wait_for("the daemon to count the files", counted, WALK_SECONDS, interval=10)
    rig.record(stage="counted", before=before, after=daemon_memory(rig)["daemon"], survived=keeper.alive())


def rows(runs: list[Json]) -> Iterator[Row]:
    empty, full = (reactions(having(runs, stage=stage)) for stage in ("empty", "full"))
    for run in having(runs, stage="counted"):
        before, after = (run[when]["anonymous_mib"] for when in ("before", "after"))
        unchanged = len(full) == len(empty) and median(full) <= max(empty)
        yield Row(
            "A volume with a million files",
            f"daemon {before:.1f} MiB anonymous before, {after:.1f} MiB once it has counted them; "
            f"line crossed → culprit gone {spread(empty)} before, {spread(full)} with them",
            "memory within 1 MiB; median reaction within the earlier range",
            after - before <= 1 and unchanged and run["survived"],
        )


MEASURE = Measure("million-files", Machine.CLUSTER_MILLION_FILES, {"plimsoll": run}, rows)
