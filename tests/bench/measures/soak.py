"""An hour in which pods keep coming, being resized, rescued and evicted, and going."""

import json
import time
from collections.abc import Iterator
from statistics import median

from lab import Aggregator, Json, load, pod

from ..footprint import process_memory
from ..machines import KUBELET_ASIDE, Machine, ensure_kubelet
from ..measure import Measure, Row
from ..rig import Rig
from ..workloads import rescuable

SECONDS = 3600
STEP_SECONDS = 20
# Each pod lives for this many steps, so every step ends with one pod of each kind.
KINDS = 4
MAPS = ("cgroups", "activities")
# How much each may grow from the second quarter to the last, and still count as flat.
SLACK = {"anonymous_mib": 0.5, "descriptors": 4, "threads": 1, "watches": 2, "cgroups": 2, "activities": 8}


def visitor(step: int) -> Json:
    name = f"visitor-{step}"
    return [
        pod(name, load.write(4, 2, autostart=True, children=5)),
        rescuable(name, load.leak(40, 80), 64),
        pod(name, load.hold(10), "memory=32Mi", "memory=64Mi"),
        pod(name, load.leak(100, 400), priority=-10),
    ][step % KINDS]


def exercise(rig: Rig, step: int) -> None:
    running = rig.cluster.running(f"visitor-{step}")
    if step % KINDS == 2:
        rig.daemon.resize(running, "--limits", "memory=96Mi")
    elif step % KINDS != 0:
        running.app.begin()
    rig.daemon.http_get("/metrics")


def sample(rig: Rig, pid: int) -> Json:
    def count(command: str) -> int:
        return len(rig.guest.run(command).splitlines())

    return {
        "anonymous_mib": process_memory(rig.guest, pid)["anonymous_mib"],
        "descriptors": count(f"ls /proc/{pid}/fd"),
        "threads": count(f"ls /proc/{pid}/task"),
        "watches": count(f"grep -hs ^inotify /proc/{pid}/fdinfo/*; true"),
        **{name: len(json.loads(rig.guest.run(f"bpftool -j map dump name {name}"))) for name in MAPS},
    }


def run(rig: Rig) -> None:
    node = rig.cluster
    ensure_kubelet(node, KUBELET_ASIDE)
    aggregator = rig.enter_context(Aggregator())
    aggregator.start()
    [resident] = node.start(pod("resident", load.hold(50)))
    rig.daemon.start(f"--eviction-hard=memory.available<{node.available_mib() - 400}Mi",
                     "--report-interval=10s", *aggregator.reach_from(node))
    pid, began, step = rig.daemon.pid(), time.monotonic(), 0
    while (elapsed := time.monotonic() - began) < rig.scaled(SECONDS):
        # Just before a leaker starts, the last one has long been torn down.
        if step % KINDS == 3:
            rig.record(minutes=elapsed / 60, pods=step, **sample(rig, pid))
        node.api.delete("pods", node.namespace, f"visitor-{step - KINDS}")
        node.create(visitor(step))
        exercise(rig, step)
        step += 1
        time.sleep(max(0, began + step * STEP_SECONDS - time.monotonic()))
    kinds = [entry["kind"] for entry in rig.daemon.journal()]
    assert resident.alive() and rig.daemon.pid() == pid
    rig.record(minutes=elapsed / 60, pods=step, records={kind: kinds.count(kind) for kind in set(kinds)})


def rows(runs: list[Json]) -> Iterator[Row]:
    *samples, end = runs
    quarter = max(1, len(samples) // 4)
    early, late = samples[quarter:2 * quarter] or samples, samples[-quarter:]
    if not samples:
        return
    levels = {key: [median(each[key] for each in span) for span in (early, late)] for key in SLACK}
    records = end.get("records", {})
    done = ", ".join(f"{records.get(kind, 0)} `{kind}`" for kind in ("evict", "rescue", "resize"))
    changes = "; ".join(f"{key} {before:.4g} → {after:.4g}" for key, (before, after) in levels.items())
    yield Row(
        f"{end['minutes']:.0f} minutes in which {end['pods']} pods came and went",
        f"{changes}. Records: {done}",
        "flat",
        all(after - before <= SLACK[key] for key, (before, after) in levels.items()),
    )


MEASURE = Measure("soak", Machine.CLUSTER_2_GIB, {"plimsoll": run}, rows)
