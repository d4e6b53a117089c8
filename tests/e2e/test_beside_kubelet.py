"""Scenarios where kubelet's own eviction manager is the subject, so its line is high."""

import json

import pytest

from lab import MIB, load, pod, wait_for
from support.memory import KUBELET_SETTINGS, memory_signal
from support.outcomes import assert_survive, wait_event

pytestmark = [pytest.mark.cluster(extended=True), pytest.mark.usefixtures("high_kubelet_line")]

LINE_MIB = 700
STATS_PORT = 10255
KUBELET_PERIOD_SECONDS = 10


@pytest.fixture
def high_kubelet_line(node):
    node.configure_kubelet({
        "evictionHard": {"memory.available": f"{LINE_MIB}Mi"},
        "address": "127.0.0.1",
        "readOnlyPort": STATS_PORT,
    })
    yield
    # The restart also ends kubelet's memory pressure, under which it would turn pods away.
    node.clear()
    node.configure_kubelet(KUBELET_SETTINGS)


def kubelet_stats(node):
    reply = node.guest.run(
        f"bash -c 'exec 3<>/dev/tcp/127.0.0.1/{STATS_PORT} && "
        "printf \"GET /stats/summary?only_cpu_and_memory=true HTTP/1.0\\r\\n\\r\\n\" >&3 && cat <&3'"
    )
    return json.loads(reply.partition("\r\n\r\n")[2])


def kubelet_headroom_mib(node):
    return kubelet_stats(node)["node"]["memory"]["availableBytes"] // MIB - LINE_MIB


def wait_until_kubelet_has_measured(node, sizes):
    def measured():
        pods = kubelet_stats(node)["pods"] or []
        seen = {each["podRef"]["name"]: each.get("memory", {}).get("workingSetBytes", -1) for each in pods}
        return all(seen.get(name, -1) >= size * MIB for name, size in sizes.items())

    wait_for("kubelet to measure every pod", measured, interval=1)


def test_kubelet_ranking_picks_the_real_kubelets_victim(node, daemon):
    sizes = {"best-effort": 30, "over-request": 300, "guaranteed": 100, "important": 1}
    growth = kubelet_headroom_mib(node) - sum(sizes.values()) + 100
    *candidates, important = node.start(
        pod("best-effort", load.hold(sizes["best-effort"])),
        pod("over-request", load.hold(sizes["over-request"]), "memory=50Mi"),
        pod("guaranteed", load.hold(sizes["guaranteed"]), limits="cpu=200m,memory=150Mi"),
        pod("important", load.burst(growth, hold=sizes["important"]), priority=1000),
    )
    daemon.start("--dry-run", "--ranking", "kubelet")
    wait_until_kubelet_has_measured(node, sizes)
    predicted = daemon.rank()[0]["pod"]

    important.app.begin()
    pods = [*candidates, important]
    victim, *_ = wait_for("kubelet to evict", lambda: [each for each in pods if not each.alive()])

    assert wait_event(node, victim, "Evicted")["source"]["component"] == "kubelet"
    assert predicted == victim.ref
    missed = wait_for("the miss to be recorded", lambda: daemon.decisions("missed-eviction"))
    assert missed[0]["pod"] == victim.ref
    assert victim.name == "over-request", "the pods must tell kubelet's order from the order by QoS"


def test_cache_is_reclaimed_before_kubelet_evicts_for_it(node, daemon):
    """kubernetes/kubernetes#43916"""
    # Mapped pages are active at once, and kubelet counts active cache as used.
    size = kubelet_headroom_mib(node) + 200
    [reader] = node.start(pod("reader", load.map_file(size, passes=1, rate=150)))
    daemon.start()
    assert memory_signal(daemon)["lineBytes"] == LINE_MIB * MIB

    reader.app.begin()
    reader.app.wait_done()

    assert_survive(reader, seconds=KUBELET_PERIOD_SECONDS + 2)
    assert daemon.decisions("reclaim")
    assert kubelet_headroom_mib(node) > 0
