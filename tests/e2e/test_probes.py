"""The eBPF probes, and life without them."""

import json

import pytest

from lab import container, load, pod, pod_of, wait_for
from support.memory import line_below
from support.outcomes import wait_evicted


def probes_loaded(node):
    return "name plim_" in node.guest.run("bpftool prog show")


def pods_in_maps(node):
    tracked, active = (
        json.loads(node.guest.run(f"bpftool -j map dump name {name}")) for name in ("cgroups", "activities")
    )
    return len(tracked) + sum(each["formatted"]["key"]["is_pod"] for each in active)


@pytest.mark.runtime
@pytest.mark.cluster(extended=True)
def test_probes_count_reclaim_and_oom_kills_for_each_pod(node, daemon):
    # The second container keeps the pod running after the kill.
    doomed_containers = [
        container("app", load.burst(100), limits="memory=32Mi"),
        container("keeper", load.hold()),
    ]
    reader, doomed, idle = node.start(
        pod("reader", load.read_file(128, passes=1), limits="memory=32Mi"),
        pod_of("doomed", doomed_containers, restart="Never"),
        pod("idle", load.hold(10)),
    )
    daemon.start()
    assert daemon.status()["probes"]["ok"] and probes_loaded(node)

    reader.app.begin()
    doomed.app.begin()

    def counted():
        rows = {each["pod"]: each for each in daemon.query("top", "--once")["pods"]}
        return rows if rows[reader.ref]["reclaims"] and rows[doomed.ref]["oomKills"] else None

    rows = wait_for("the probes' counts", counted)
    assert rows[reader.ref]["oomKills"] == 0
    assert (rows[idle.ref]["reclaims"], rows[idle.ref]["oomKills"]) == (0, 0)
    [missed] = wait_for("the kill to be recorded", lambda: daemon.decisions("missed-oom-kill"))
    assert missed["pod"] == doomed.ref and "limit of its own" in missed["message"]

    # A pod that has gone leaves nothing in the maps.
    assert pods_in_maps(node) >= 3
    node.remove(reader, doomed, idle)
    wait_for("the maps to forget the pods", lambda: pods_in_maps(node) == 0)


@pytest.mark.runtime
def test_without_ebpf_the_timer_covers_and_status_says_so(node, daemon, no_kernel_oom):
    [leaker] = node.start(pod("leaker", load.leak(200)))
    daemon.start("--ebpf", "false", *line_below(node, 200))
    probes = daemon.status()["probes"]
    assert not probes["ok"] and probes["detail"]
    wait_for("an earlier daemon's probes to be unloaded", lambda: not probes_loaded(node))

    leaker.app.begin()

    wait_evicted(node, leaker)
    no_kernel_oom()
