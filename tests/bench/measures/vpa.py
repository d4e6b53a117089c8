"""From a new recommendation in a VPA's status to the container's cgroup."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from lab import MIB, Aggregator, Json, controller, load, pod, wait_for
from lab.autoscaling import Vpa, admit, install_crd, start_leading

from ..machines import Machine
from ..measure import Measure, Row, column, having, spread
from ..rig import Rig
from ..workloads import agreed_resources, undisturbed

# Neighbours differ by more than the 10% that is worth a resize.
MEMORY_MIB = [64, 80, 100, 128, 160, 200, 256]


def run(rig: Rig) -> None:
    node = rig.cluster
    aggregator = rig.enter_context(Aggregator())
    install_crd(node.api)
    start_leading(aggregator, *admit(aggregator, node.api, node.authority))
    work = pod("web", load.hold(20), "memory=32Mi", "memory=64Mi",
               annotations={"plimsoll.io/shrink-memory-limit": "true"})
    [web] = node.start(controller("Deployment", work))
    rig.daemon.start(*aggregator.reach_from(node))
    vpa = Vpa(node.api, node.namespace, "web", "InPlace")

    def reached(limit: int) -> float:
        # Builtins alone, because a fork costs an emulator tens of milliseconds.
        loop = (f"exec 3<> <(:); until read -r now <{web.app.cgroup.path}/memory.max && [ $now = {limit} ]; "
                "do read -rt 0.01 -u3; done; true")
        node.guest.run(f"bash -c '{loop}'")
        return time.monotonic()

    size = 32
    with ThreadPoolExecutor(1) as pool:
        for _ in range(rig.scaled(20, at_least=2)):
            before, size = size, rig.random.choice([each for each in MEMORY_MIB if each != size])
            witness = pool.submit(reached, 2 * size * MIB)
            time.sleep(1 + rig.random.random())
            began = time.monotonic()
            vpa.recommend(memory=f"{size}Mi")
            ms = 1000 * (witness.result() - began)
            wanted = {"requests": {"memory": size * MIB}, "limits": {"memory": 2 * size * MIB}}
            wait_for("kubelet to agree", lambda: agreed_resources(node, web) == wanted)
            rig.record(raised=size > before, ms=ms, unharmed=undisturbed(node, web))


def rows(runs: list[Json]) -> Iterator[Row]:
    times = column(runs, "ms")
    up, down = (spread(column(having(runs, raised=each), "ms")) for each in (True, False))
    yield Row(
        f"VPA status changed → cgroup changed, {len(runs)} times",
        f"{spread(times)}; up {up}, down {down}; {len(having(runs, unharmed=False))} with a restart",
        "median ≤ 1 s",
        median(times) <= 1000,
    )


MEASURE = Measure("vpa", Machine.CLUSTER_2_GIB, {"plimsoll": run}, rows)
