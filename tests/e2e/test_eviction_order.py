"""Who goes, and who is spared."""

import pytest

from lab import container, load, pod, pod_of, wait_for
from support.memory import line_above, line_below
from support.outcomes import assert_survive, victims, wait_evicted


@pytest.mark.runtime
def test_steady_pods_go_in_qos_order(node, daemon):
    # Each is larger than the one before, so size alone would give the opposite order.
    remaining = node.start(
        pod("best-effort", load.hold(200)),
        pod("over-request", load.hold(220), "memory=100Mi"),
        pod("within-request", load.hold(240), "memory=300Mi"),
        pod("guaranteed", load.hold(260), limits="cpu=500m,memory=300Mi"),
    )
    while remaining:
        victim, *remaining = remaining
        daemon.start(*line_above(node, 50))

        wait_evicted(node, victim)

        assert_survive(*remaining, seconds=1)
        daemon.reset()


@pytest.mark.runtime
def test_lower_priority_goes_first_and_a_pod_too_small_to_help_is_spared(node, daemon):
    important, cheap, tiny = node.start(
        pod("important", load.hold(300), priority=1000),
        pod("cheap", load.hold(250), "memory=32Mi", priority=10),
        pod("tiny", load.hold(5)),
    )

    daemon.start(*line_above(node, 80))

    wait_evicted(node, cheap)
    assert_survive(important, tiny)


@pytest.mark.runtime
def test_an_idle_best_effort_pod_survives_a_burstable_pods_leak(node, daemon):
    idle, leaker = node.start(pod("idle", load.hold(400)), pod("leaker", load.leak(100), "memory=50Mi"))
    daemon.start(*line_below(node, 250))

    leaker.app.begin()
    wait_evicted(node, leaker)

    assert_survive(idle)
    assert victims(daemon) == [leaker.ref]


@pytest.mark.cluster(extended=True)
def test_memory_that_is_still_being_released_costs_no_second_victim(node, daemon):
    """rfjakob/earlyoom#309"""
    hog, *small = node.start(
        pod("hog", load.leak(100, hold=600, term="linger")),
        *(pod(f"small-{number}", load.hold(10)) for number in range(5)),
    )
    daemon.start(*line_below(node, 200))

    hog.app.begin()
    wait_evicted(node, hog)

    assert_survive(*small)
    assert victims(daemon) == [hog.ref]


@pytest.mark.runtime
def test_the_hog_goes_with_all_its_processes_not_the_neighbour_that_it_stalls(node, daemon, no_kernel_oom):
    """systemd/systemd#32687"""
    neighbour, hog = node.start(
        pod("neighbour", load.map_file(10, dense=True, rate=200, autostart=True)),
        pod("hog", load.leak(100, hold=node.available_mib() - 400, children=3)),
    )
    assert len(hog.app.cgroup.read("cgroup.procs").split()) == 4
    daemon.start()

    hog.app.begin()
    wait_evicted(node, hog)

    assert not hog.cgroup.populated()
    assert_survive(neighbour)
    assert victims(daemon) == [hog.ref]
    no_kernel_oom()


@pytest.mark.cluster(extended=True)
def test_rank_classifies_as_kubernetes_does_and_protects_critical_pods(node, daemon):
    guaranteed = "cpu=200m,memory=64Mi"
    pod_level = pod("pod-level", load.hold(10))
    amounts = {"cpu": "200m", "memory": "64Mi"}
    pod_level["spec"]["resources"] = {"requests": amounts, "limits": amounts}
    critical = pod("critical", load.hold(100))
    critical["spec"]["priorityClassName"] = "system-node-critical"
    with_sidecar = pod_of(
        "with-sidecar",
        [container("app", load.hold(10), limits=guaranteed)],
        sidecars=[container("proxy", load.hold())],
    )
    pods = node.start(pod("plain", load.hold(10)), with_sidecar, pod_level, critical)
    daemon.start()

    ranked = daemon.rank()

    assert [(each["pod"], each["qos"], each["evictable"]) for each in ranked] == [
        (each.ref, node.manifest(each)["status"]["qosClass"], each.name != "critical") for each in pods
    ]
    assert [each["qos"] for each in ranked] == ["BestEffort", "Burstable", "Guaranteed", "BestEffort"]
    assert all(each["why"] for each in ranked)


@pytest.fixture
def stock_free_lists(node):
    setting = "/proc/sys/vm/percpu_pagelist_high_fraction"
    before = node.guest.read(setting).strip()
    node.guest.run(f"echo 0 >{setting}")
    yield
    node.guest.run(f"echo {before} >{setting}")


@pytest.mark.cluster(extended=True)
def test_memory_freed_onto_the_cpus_own_lists_costs_no_second_victim(node, daemon, stock_free_lists):
    # Small pages, which the kernel keeps on those lists, unseen by MemAvailable.
    first, *others = node.start(
        pod("first", load.fill(120, autostart=True), tmpfs=True),
        *(pod(f"other-{number}", load.hold(100), "memory=16Mi") for number in range(2)),
    )
    first.app.wait_done()
    node.guest.run("echo 1 >/proc/sys/vm/compact_memory")

    daemon.start(*line_above(node, 40))

    wait_evicted(node, first)
    wait_for("kubelet to tear the pod down", lambda: not first.cgroup.exists())
    assert_survive(*others, seconds=4)
