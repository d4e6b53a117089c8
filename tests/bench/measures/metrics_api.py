"""How soon metrics.k8s.io shows a step in load, and what it costs the aggregator."""

import json
import math
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress

from lab import Aggregator, Json, host, load, pod, wait_for
from lab.adapters import METRICS, MetricsApi, ask_directly, wait_served
from lab.api import ApiError
from lab.autoscaling import admit
from lab.credentials import Authority
from lab.paths import built
from lab.protocol import message_type
from lab.simulated import live_pod, live_usage

from ..fake_cluster import CONTAINERS, PODS_ON_A_NODE, REPLICAS, FakeCluster
from ..machines import Machine
from ..measure import Measure, Row, column, spread
from ..rig import Desk, Rig
from .fleet import certifier, cpu_seconds

LIMIT_MILLICORES = 500
SHARES = {"half_ms": 0.5, "most_ms": 0.9}
ROUNDS = 20
LISTS = {
    "a workload's pods": "namespaces/team-0/pods?labelSelector=app.kubernetes.io%2Flabel-0%3Da-workload-0",
    "all nodes": "nodes",
    "all pods": "pods",
}


def step(rig: Rig) -> None:
    node = rig.cluster
    aggregator = rig.enter_context(Aggregator())
    flags = admit(aggregator, node.api, node.authority)
    aggregator.start(*flags, *aggregator.enter_context(MetricsApi(node, aggregator.directory)).flags)
    [spinner] = node.start(pod("spinner", load.spin(autostart=True), limits=f"cpu={LIMIT_MILLICORES}m"))
    rig.daemon.start(*aggregator.reach_from(node))
    wait_served(node.api)

    def share() -> float:
        with suppress(ApiError):
            reply = json.loads(node.api.request("GET", f"{METRICS}/namespaces/{node.namespace}/pods/spinner"))
            return int(reply["containers"][0]["usage"]["cpu"].removesuffix("n")) / 1e6 / LIMIT_MILLICORES
        return math.nan

    for _ in range(rig.scaled(10, at_least=2)):
        spinner.app.signal("STOP")
        wait_for("an idle pod", lambda: share() < 0.01)
        time.sleep(rig.random.random())
        began, times = time.monotonic(), {}
        spinner.app.signal("CONT")
        for name, least in SHARES.items():
            wait_for("the step", lambda: share() >= least, interval=0.05)
            times[name] = 1000 * (time.monotonic() - began)
        rig.record(**times)


def write_daemons(aggregator: Aggregator, cluster: FakeCluster) -> None:
    certify = certifier(aggregator.state)
    count, make = cluster.kinds["pods"]
    for first in range(0, count, PODS_ON_A_NODE):
        pods = [make(index) for index in range(first, min(first + PODS_ON_A_NODE, count))]
        message = message_type("Upstream")(live=live_usage(*(
            live_pod(each["metadata"]["name"], each["metadata"]["namespace"], containers=CONTAINERS,
                     cpu_stall_percent=1, memory_stall_percent=0) for each in pods)))
        name = pods[0]["spec"]["nodeName"]
        (aggregator.directory / f"{name}.pem").write_text(certify(name))
        (aggregator.directory / f"{name}.bin").write_bytes(message.SerializeToString())


def cost(desk: Desk, nodes: int) -> None:
    nodes = desk.scaled(nodes, at_least=2) // 2 * 2
    cluster = desk.enter_context(FakeCluster(nodes * PODS_ON_A_NODE // REPLICAS))
    aggregator = desk.enter_context(Aggregator())
    authority = Authority(aggregator.directory)
    proxy = authority.issue("proxy", "/CN=proxy")
    cluster.become_front_proxy(nodes, authority.certificate.read_text())
    kubeconfig, port = aggregator.directory / "kubeconfig", host.free_port()
    kubeconfig.write_text(cluster.kubeconfig())
    aggregator.start("--kubeconfig", kubeconfig, "--dry-run", "--ca-config-map", "",
                     "--metrics-api-address", f"127.0.0.1:{port}")
    write_daemons(aggregator, cluster)
    wait_for("the listings", lambda: cluster.watched >= set(cluster.kinds), timeout=600)

    host.allow_most_files()
    command = host.mortal(
        built("lab/live_daemons"), aggregator.address, aggregator.authority, aggregator.directory)
    daemons = desk.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    desk.callback(daemons.kill)
    assert daemons.stdout
    marks = [(int(daemons.stdout.readline()), time.monotonic(), cpu_seconds(aggregator.pid))
             for _ in range(ROUNDS)]
    sent, seconds, cpu = (after - before for before, after in zip(marks[1], marks[-1]))
    steady_mib = aggregator.memory_mib()

    lists_ms: dict[str, list[float]] = {name: [] for name in LISTS}
    for (name, path), count in 3 * list(zip(LISTS.items(), (REPLICAS, nodes, nodes * PODS_ON_A_NODE))):
        began = time.monotonic()
        code, body = ask_directly(port, proxy, "admin", path)
        lists_ms[name].append(1000 * (time.monotonic() - began))
        assert (code, body.count('"window"')) == (200, count), f"{path} answered {code}: {body[:200]}"
    desk.record(nodes=nodes, each_second=sent / seconds, cores=cpu / seconds, steady_mib=steady_mib,
                peak_mib=aggregator.memory_mib("VmHWM"), lists_ms=lists_ms)


def step_rows(runs: list[Json]) -> Iterator[Row]:
    half, most = (column(runs, name) for name in SHARES)
    yield Row(f"A step in CPU load → `metrics.k8s.io`, {len(runs)} times",
              f"half of it {spread(half)}; 90% of it {spread(most)}",
              "90% of it in ≤ 3 s", max(most) <= 3000)


def cost_rows(runs: list[Json]) -> Iterator[Row]:
    for run in runs:
        times = ", ".join(f"{name} {spread(each)}" for name, each in run["lists_ms"].items())
        yield Row(
            f"The aggregator serving `metrics.k8s.io` for {run['nodes']:,} nodes of 30 containers",
            f"{run['cores']:.1%} of a core for {run['each_second']:,.0f} reports a second; "
            f"{run['steady_mib']:.0f} MiB RSS, {run['peak_mib']:.0f} MiB at most. Listing {times}")


STEP = Measure("metrics-step", Machine.CLUSTER_2_GIB, {"plimsoll": step}, step_rows)
COST = Measure("metrics-cost", Machine.HOST, {
    "500": lambda desk: cost(desk, 500),
    "5000": lambda desk: cost(desk, 5000),
}, cost_rows)
