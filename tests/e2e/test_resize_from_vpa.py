"""`plimsoll resize --from-vpa` applies a recommendation without the harm that it can do."""

import pytest

from lab import MIB, container, load, pod, pod_of, wait_for
from support.agreement import assert_agreement, spec_of
from support.outcomes import assert_done, assert_refused
from support.policies import write_vpa


def apply(node, daemon, target, recommendations, policy=None):
    return daemon.resize(target, "--from-vpa", write_vpa(node, target, recommendations, policy))


@pytest.mark.cluster(extended=True)
def test_limits_keep_their_ratio_but_a_live_memory_limit_is_not_lowered(node, daemon):
    """zalando-incubator/kubernetes-on-aws#2542"""
    [web] = node.start(pod_of("web", [
        container("app", load.hold(10), "cpu=100m,memory=64Mi", "cpu=200m,memory=128Mi"),
        container("jvm", load.burst(320, hold=60), "cpu=100m,memory=256Mi", "cpu=1,memory=512Mi"),
    ]))
    daemon.start()

    assert_done(apply(node, daemon, web, {
        "app": {"cpu": "150m", "memory": "100Mi"},
        "jvm": {"cpu": "100m", "memory": str(80 * MIB)},
    }))

    assert spec_of(node, web, "app") == {
        "requests": {"cpu": 150, "memory": 100 * MIB},
        "limits": {"cpu": 300, "memory": 200 * MIB},
    }
    assert spec_of(node, web, "jvm") == {
        "requests": {"cpu": 100, "memory": 80 * MIB},
        "limits": {"cpu": 1000, "memory": 512 * MIB},
    }
    web.containers["jvm"].begin()
    web.containers["jvm"].wait_done()
    assert_agreement(node, web)


@pytest.mark.runtime
def test_an_allowed_shrink_stops_above_the_peak_and_says_why(node, daemon, no_kernel_oom):
    """mitodl/ol-infrastructure#5142"""
    containers = [
        container("app", load.hold(200), limits="memory=512Mi"),
        container("idle", load.hold(), limits="memory=512Mi"),
    ]
    [web] = node.start(pod_of("web", containers, annotations={"plimsoll.io/shrink-memory-limit": "true"}))
    daemon.start()

    reply = apply(node, daemon, web, {"app": {"memory": "64Mi"}})

    assert_done(reply)
    assert reply["notes"]
    assert 220 * MIB <= web.app.cgroup.memory_max() < 512 * MIB
    assert_agreement(node, web)
    no_kernel_oom()


@pytest.mark.cluster(extended=True)
def test_a_recommendation_never_changes_the_class(node, daemon):
    """kubernetes/autoscaler#9374"""
    best_effort, burstable = node.start(
        pod("best-effort", load.hold()),
        pod("burstable", load.hold(), "memory=64Mi", "cpu=100m,memory=128Mi"),
    )
    daemon.start()
    equal_to_limits = {"app": {"cpu": "100m", "memory": "128Mi"}}

    assert_refused(apply(node, daemon, best_effort, equal_to_limits), "QosChange")
    assert_done(apply(node, daemon, burstable, equal_to_limits, {"controlledValues": "RequestsOnly"}))

    resources = spec_of(node, burstable)
    assert resources["requests"]["memory"] > 64 * MIB
    assert resources["requests"] != resources["limits"]
    assert_agreement(node, burstable)


@pytest.mark.cluster(extended=True)
def test_a_cpu_limit_scaled_into_starvation_rises_under_throttling(node, daemon):
    """kubernetes/autoscaler#2359"""
    [web] = node.start(pod("web", load.spin(), "cpu=500m", "cpu=1"))
    daemon.start()
    assert_done(apply(node, daemon, web, {"app": {"cpu": "25m"}}))
    assert web.app.cgroup.cpu_max() == 50

    web.app.begin()
    wait_for("the CPU limit to rise", lambda: web.app.cgroup.cpu_max() > 50)

    assert web.app.cgroup.cpu_max() <= 1000
    assert web.alive()
