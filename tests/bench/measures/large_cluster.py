"""What it costs the aggregator to know a large cluster, and to keep all its VPAs in view."""

import time
from collections.abc import Iterator

from lab import Aggregator, Json, wait_for

from ..fake_cluster import CONTAINERS, REPLICAS, FakeCluster
from ..machines import Machine
from ..measure import Measure, Row
from ..rig import Desk
from .fleet import cpu_seconds


def run(desk: Desk) -> None:
    workloads = desk.scaled(7500)
    cluster = desk.enter_context(FakeCluster(workloads))
    aggregator = desk.enter_context(Aggregator())
    aggregator.start()
    alone_mib = aggregator.memory_mib()
    aggregator.kill()
    kubeconfig = aggregator.directory / "kubeconfig"
    kubeconfig.write_text(cluster.kubeconfig())
    aggregator.start("--kubeconfig", kubeconfig, "--dry-run", "--vpa-adopt-all", "--ca-config-map", "")
    wait_for("the listings", lambda: cluster.watched >= set(cluster.kinds), timeout=600)
    time.sleep(5)
    listing = cpu_seconds(aggregator.pid)
    time.sleep(60)
    desk.record(containers=workloads * REPLICAS * len(CONTAINERS), vpas=workloads, listing_seconds=listing,
                cores=(cpu_seconds(aggregator.pid) - listing) / 60,
                mib=aggregator.memory_mib("VmHWM") - alone_mib)


def rows(runs: list[Json]) -> Iterator[Row]:
    for each in runs:
        yield Row(
            f"The aggregator's view of {each['containers']:,} containers under {each['vpas']:,} VPAs",
            f"{each['mib']:.0f} MiB at most; {each['listing_seconds']:.0f} s of CPU to list them, then "
            f"{each['cores']:.1%} of a core",
        )


MEASURE = Measure("large-cluster", Machine.HOST, {"plimsoll": run}, rows)
