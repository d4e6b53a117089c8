"""A resize that would harm a pod, or break a rule, is refused with a reason."""

import json

import pytest

from lab import MIB, container, load, pod, pod_of, wait_for
from lab.cluster import STATIC_PODS
from support.agreement import assert_agreement, limits_of, wait_agreement
from support.outcomes import assert_done, assert_outcome, assert_refused, wait_event
from support.policies import set_quota

REQUESTS, LIMITS = "cpu=100m,memory=64Mi", "cpu=200m,memory=128Mi"


def assert_untouched(node, web):
    assert limits_of(web.app.cgroup) == {"cpu": 200, "memory": 128 * MIB}
    assert node.manifest(web)["metadata"]["generation"] == 1
    assert_agreement(node, web)


@pytest.mark.runtime
def test_a_limit_under_a_containers_own_demand_is_refused(node, daemon):
    """mitodl/ol-infrastructure#5142, kubernetes/kubernetes#129152"""
    containers = [
        container("app", load.hold(200), "memory=32Mi", "memory=512Mi"),
        container("idle", load.hold(), "memory=32Mi", "memory=512Mi"),
    ]
    heap, tmpfs = node.start(
        pod_of("heap", containers),
        pod("tmpfs", load.fill(200, autostart=True), "memory=32Mi", "memory=512Mi", tmpfs=True),
    )
    tmpfs.app.wait_done()
    daemon.start()

    for each in (heap, tmpfs):
        assert_refused(daemon.resize(each, "-c", "app", "--limits", "memory=128Mi"), "BelowUsage")
        assert each.app.cgroup.memory_max() == 512 * MIB
        assert_agreement(node, each)


@pytest.mark.cluster(extended=True)
def test_the_class_never_changes_no_limit_is_invented_and_the_node_is_not_overbooked(node, daemon):
    """kubernetes/autoscaler#9374"""
    web, best_effort, unlimited = node.start(
        pod("web", load.hold(), REQUESTS, LIMITS),
        pod("best-effort", load.hold()),
        pod("unlimited", load.hold(), REQUESTS),
    )
    daemon.start()

    assert_refused(daemon.resize(web, "--requests", LIMITS), "QosChange")
    assert_refused(daemon.resize(best_effort, "--requests", "memory=64Mi"), "QosChange")
    assert_done(daemon.resize(unlimited, "--requests", "cpu=150m,memory=96Mi"))
    assert_refused(daemon.resize(web, "--requests", "memory=256Mi"), "Invalid")
    assert_refused(daemon.resize(web, "--requests", "cpu=64", "--limits", "cpu=64"), "NoRoom")

    assert_untouched(node, web)
    assert limits_of(unlimited.app.cgroup) == {}
    assert wait_event(node, web, "ResizeRefused")["message"]


@pytest.mark.cluster(extended=True)
def test_limit_ranges_and_quotas_hold(node, daemon):
    bounds = [{"type": "Container", "max": {"memory": "256Mi"}}]
    node.create({"kind": "LimitRange", "metadata": {"name": "bounds"}, "spec": {"limits": bounds}})
    [web] = node.start(pod("web", load.hold(), REQUESTS, LIMITS))
    set_quota(node, {"limits.cpu": "400m"})
    daemon.start()

    over_range = daemon.resize(web, "--limits", "memory=512Mi")
    over_quota = daemon.resize(web, "--limits", "cpu=800m")

    assert_refused(over_range, "Denied")
    assert "maximum memory" in over_range["message"]
    assert_refused(over_quota, "Denied")
    assert "exceeded quota" in over_quota["message"]
    assert_untouched(node, web)

    assert_done(daemon.resize(web, "--limits", "cpu=400m,memory=256Mi"))
    assert_agreement(node, web)


@pytest.mark.cluster(extended=True)
def test_a_resize_policy_that_restarts_needs_consent(node, daemon):
    policy = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    [web] = node.start(pod_of("web", [container("app", load.hold(), REQUESTS, LIMITS, resizePolicy=policy)]))
    daemon.start()

    larger = "--limits", "memory=256Mi"
    assert_refused(daemon.resize(web, *larger), "RestartRequired")
    assert_outcome(daemon.resize(web, *larger, "--allow-restart", "--dry-run"), 0, "planned")
    assert_untouched(node, web)

    assert_done(daemon.resize(web, *larger, "--allow-restart"))
    web.app.wait_gone()
    restarted = node.running("web")
    assert restarted.app.cgroup.memory_max() == 256 * MIB
    wait_agreement(node, restarted)


@pytest.fixture
def unlisted_static_pod(node):
    """Its namespace does not exist, so it has no mirror, and only kubelet knows of its request."""
    manifest = pod("static", load.hold(), "cpu=1")
    manifest["metadata"]["namespace"] = "nowhere"
    node.guest.write(f"{STATIC_PODS}/static.json", json.dumps(manifest))
    yield "nowhere/static-node"
    node.guest.run(f"rm {STATIC_PODS}/static.json")


@pytest.mark.cluster(extended=True)
def test_a_resize_that_kubelet_defers_is_rolled_back(node, daemon, unlisted_static_pod):
    [web] = node.start(pod("web", load.hold(), REQUESTS, LIMITS))
    daemon.start()
    [static] = wait_for(
        "the static pod", lambda: [each for each in daemon.rank() if each["pod"] == unlisted_static_pod]
    )
    assert not static["evictable"] and "static" in static["why"]

    assert_refused(daemon.resize(web, "--requests", "cpu=1500m", "--limits", "cpu=1500m"), "Deferred")

    assert limits_of(web.app.cgroup) == {"cpu": 200, "memory": 128 * MIB}
    wait_agreement(node, web)
