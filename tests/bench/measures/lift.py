"""From reaching the brake until the limit is lifted, against a bare `pods/resize`."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from lab import MIB, Json, Pod, load

from ..machines import Machine
from ..measure import Measure, Row, column, having, spread
from ..rig import Rig
from ..workloads import agreed_resources, comes_true, outcome, patch_resources, rescuable, wait_braked

RUNS = 8
LIMIT_MIB = 128


def manifest(name: str, threads: int) -> Json:
    return rescuable(name, load.burst(LIMIT_MIB * 3 // 2, threads=threads), LIMIT_MIB)


def settle(rig: Rig, resized: Pod) -> None:
    comes_true(lambda: agreed_resources(rig.cluster, resized), 30)


def rescue(rig: Rig) -> None:
    threads = [16 if index % 2 else 1 for index in range(rig.scaled(RUNS))]
    pods = rig.node.start(*(manifest(f"burst-{index}", count) for index, count in enumerate(threads)))
    rig.daemon.start()
    for count, each in zip(threads, pods):
        wait_braked(each)
        seen = rig.witness("lift", 30, each.app.cgroup.path, each.app.pid)
        done = outcome(each.app)
        rig.record(threads=count, **seen, survived=bool(done), pause_ms=done and 1000 * done.longest_pause)
        settle(rig, each)


def boot_time(rig: Rig) -> float:
    """When the guest booted, by the host's monotonic clock, from the quickest of several round trips."""
    def sample() -> tuple[float, float]:
        asked = time.monotonic()
        uptime = float(rig.guest.run("read -r now _ </proc/uptime && echo $now"))
        answered = time.monotonic()
        return answered - asked, (asked + answered) / 2 - uptime

    return min(sample() for _ in range(8))[1]


def bare_resize(rig: Rig) -> None:
    [web] = rig.node.start(manifest("web", 1))
    for index in range(rig.scaled(RUNS)):
        limit = (LIMIT_MIB + 32 * index) * MIB
        booted = boot_time(rig)
        with ThreadPoolExecutor(1) as pool:
            seen = pool.submit(rig.witness, "change", 60, web.app.cgroup.path, limit)
            time.sleep(rig.random.uniform(0.5, 1.5))
            sent_ms = 1000 * (time.monotonic() - booted)
            patch_resources(rig.cluster, web, {"limits": {"memory": str(limit + 32 * MIB)}})
            changed_ms = seen.result()["uptime_ms"]
        if changed_ms is None:
            raise TimeoutError("kubelet did not carry out a resize")
        rig.record(lift_ms=changed_ms - sent_ms)
        settle(rig, web)


def rows(runs: list[Json]) -> Iterator[Row]:
    rescues = having(runs, part="plimsoll")
    ours, bare = column(rescues, "lift_ms"), column(having(runs, part="no-daemon"), "lift_ms")
    met = median(ours) * 10 <= median(bare) if ours and bare else None
    lost = len(having(rescues, survived=False))
    yield Row(
        "Brake reached → limit lifted",
        f"{spread(ours)} in {len(ours)} of {len(rescues)} bursts; a bare `pods/resize` {spread(bare)}",
        "median ≤ 1/10 of a bare `pods/resize`",
        False if lost else met,
    )
    pauses = (
        f"{spread(column(having(rescues, threads=count), 'pause_ms'))} with {count} thread{'s' * (count > 1)}"
        for count in sorted(set(column(rescues, "threads")))
    )
    yield Row("The workload's longest pause in a rescue (its slowest MiB)", "; ".join(pauses))


MEASURE = Measure("lift", Machine.CLUSTER_4_GIB, {"plimsoll": rescue, "no-daemon": bare_resize}, rows)
