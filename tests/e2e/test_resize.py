"""`plimsoll resize` changes a running container in place."""

import pytest

from lab import MIB, container, load, pod, pod_of, wait_for
from support.agreement import assert_agreement, limits_of, spec_of, wait_agreement
from support.faults import frozen
from support.memory import line_below
from support.outcomes import assert_done, assert_outcome, wait_event


@pytest.mark.runtime
@pytest.mark.cluster(extended=True)
def test_a_resized_container_keeps_its_pid_and_everything_agrees(node, daemon):
    [web] = node.start(pod("web", load.hold(40), "cpu=100m,memory=64Mi", "cpu=200m,memory=128Mi"))
    daemon.start()

    assert_done(daemon.resize(web, "--requests", "cpu=200m", "--limits", "cpu=500m,memory=256Mi"))
    assert limits_of(web.app.cgroup) == {"cpu": 500, "memory": 256 * MIB}
    assert_agreement(node, web)

    assert_done(daemon.resize(web, "--limits", "cpu=300m,memory=96Mi"))
    assert limits_of(web.app.cgroup) == {"cpu": 300, "memory": 96 * MIB}
    assert_agreement(node, web)

    assert_outcome(daemon.resize(web, "--limits", "memory=96Mi"), 0, "unchanged")
    assert daemon.metric("plimsoll_resizes_total", outcome="done") == 2
    if node.kind == "cluster":
        assert spec_of(node, web)["requests"] == {"cpu": 200, "memory": 64 * MIB}
        assert wait_event(node, web, "Resized")["type"] == "Normal"


@pytest.mark.runtime
def test_dry_run_prints_the_plan_and_changes_nothing(node, daemon):
    [web] = node.start(pod("web", load.hold(10), "memory=64Mi", "memory=128Mi"))
    daemon.start()

    plan = daemon.resize(web, "--limits", "memory=256Mi", "--dry-run")

    assert_outcome(plan, 0, "planned")
    assert plan["changes"] == [{"container": "app", "field": "limits.memory", "from": "128Mi", "to": "256Mi"}]
    assert plan["steps"]
    assert web.app.cgroup.memory_max() == 128 * MIB
    assert_agreement(node, web)


@pytest.mark.cluster(extended=True)
def test_several_containers_and_a_sidecar_resize_at_once(node, daemon):
    size = "cpu=100m,memory=64Mi"
    app, worker, proxy = (container(name, load.hold(10), limits=size) for name in ("app", "worker", "proxy"))
    [web] = node.start(pod_of("web", [app, worker], sidecars=[proxy]))
    daemon.start()

    larger = "cpu=200m,memory=128Mi"
    assert_done(daemon.resize(web, "-c", "app", "-c", "proxy", "--requests", larger, "--limits", larger))

    limits = {name: each.cgroup.memory_max() // MIB for name, each in web.containers.items()}
    assert limits == {"app": 128, "worker": 64, "proxy": 128}
    assert_agreement(node, web)
    assert node.manifest(web)["status"]["qosClass"] == "Guaranteed"


@pytest.mark.runtime
@pytest.mark.cluster(extended=True)
def test_a_shrink_reclaims_cache_and_kills_nothing(node, daemon, no_kernel_oom):
    work = load.read_file(200, passes=2, hold=20, autostart=True)
    [reader] = node.start(pod("reader", work, "memory=32Mi", "memory=320Mi"))
    reader.app.wait_done()
    assert reader.app.cgroup.memory_current() > 200 * MIB
    daemon.start()

    assert_done(daemon.resize(reader, "--limits", "memory=96Mi"))

    assert reader.app.cgroup.memory_max() == 96 * MIB
    assert_agreement(node, reader)
    no_kernel_oom()


@pytest.mark.cluster(extended=True)
def test_a_resize_in_a_crash_loop_reaches_the_pods_cgroup(node, daemon):
    """kubernetes/kubernetes#138760"""
    [first_run] = node.start(pod("hungry", load.burst(300), "memory=64Mi", "memory=128Mi"))
    daemon.start()
    # Kubelet backs off only from the second death.
    for _ in range(2):
        run = node.running("hungry")
        run.app.begin()
        run.app.wait_gone()

    assert_done(daemon.resize(first_run, "--limits", "memory=512Mi"))

    assert first_run.cgroup.memory_max() == 512 * MIB
    revived = node.running("hungry")
    revived.app.begin()
    revived.app.wait_done()
    assert revived.app.cgroup.memory_max() == 512 * MIB
    wait_agreement(node, revived)


@pytest.mark.cluster(extended=True)
def test_a_stuck_resize_is_bounded_invents_no_limit_and_leaves_the_guard_working(node, daemon):
    """kubernetes/kubernetes#126388"""
    web, leaker = node.start(pod("web", load.hold(10), "cpu=200m"), pod("leaker", load.leak(200)))
    daemon.start("--resize-timeout", "3s", *line_below(node, 200))

    with frozen(node, "kubelet"):
        assert_outcome(daemon.resize(web, "--requests", "cpu=300m"), 3, "pending", "Stuck")
        leaker.app.begin()
        leaker.app.wait_gone()

    wait_event(node, web, "ResizePending")
    wait_for("the leaker's eviction to be on record", lambda: node.evicted(leaker))
    wait_agreement(node, web)
    assert spec_of(node, web) == {"requests": {"cpu": 300}, "limits": {}}


@pytest.mark.cluster(extended=True)
def test_a_limit_is_added_when_asked_for_and_a_drifted_pod_cgroup_is_repaired(node, daemon):
    """kubernetes/kubernetes#138760"""
    [web] = node.start(pod("web", load.hold(10), "memory=64Mi"))
    daemon.start()

    assert_done(daemon.resize(web, "--limits", "memory=256Mi"))
    assert_agreement(node, web)

    web.cgroup.write("memory.max", 100 * MIB)
    assert_done(daemon.resize(web, "--limits", "memory=256Mi"))
    assert (web.cgroup.memory_max(), web.app.cgroup.memory_max()) == (256 * MIB, 256 * MIB)
