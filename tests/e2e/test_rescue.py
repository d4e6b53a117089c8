"""A pod that opted in gets a higher memory limit before the kernel kills it."""

import pytest

from lab import MIB, load, pod, wait_for
from lab.specs import under_crun
from support.agreement import assert_agreement, spec_of, wait_agreement
from support.faults import api_outage
from support.outcomes import assert_done, assert_survive, wait_event, wait_oom_killed
from support.policies import RESCUE_CEILING, rescuable

LIMIT, CEILING = 128 * MIB, 384 * MIB


def survive_burst(daemon, rescued):
    daemon.wait_brake(rescued)
    wait_for("the brake to be set", rescued.app.cgroup.memory_high)
    rescued.app.begin()
    rescued.app.wait_done()
    assert rescued.app.cgroup.memory_max() == CEILING


@pytest.mark.runtime
@pytest.mark.cluster(extended=True)
def test_bursts_are_rescued_and_each_pod_keeps_its_class(node, daemon, no_kernel_oom):
    """FootprintAI/Containarium#1454"""
    burstable, guaranteed = node.start(
        rescuable("burstable", load.burst(250, threads=16)),
        pod("guaranteed", load.burst(250), limits="cpu=1,memory=128Mi", annotations={RESCUE_CEILING: "3x"}),
    )
    daemon.start()

    for each in (burstable, guaranteed):
        survive_burst(daemon, each)
        wait_agreement(node, each)

    no_kernel_oom()
    assert daemon.metric("plimsoll_rescues_total") == 2
    if node.kind == "cluster":
        assert spec_of(node, burstable)["requests"] == {"memory": 64 * MIB}
        assert spec_of(node, guaranteed)["requests"] == {"cpu": 1000, "memory": CEILING}
        assert wait_event(node, burstable, "Rescued")["message"]


@pytest.mark.cluster(extended=True)
def test_under_crun_a_burst_is_rescued_and_a_resize_reaches_the_inner_cgroup(node, daemon, no_kernel_oom):
    [web] = node.start(under_crun(rescuable("web", load.burst(200))))
    daemon.start()

    survive_burst(daemon, web)
    wait_agreement(node, web)
    assert_done(daemon.resize(web, "--limits", "memory=320Mi"))

    assert_agreement(node, web)
    assert int(web.app.cgroup.read("container/memory.max")) == 320 * MIB
    no_kernel_oom()


@pytest.mark.cluster(extended=True)
def test_a_namespace_opts_in_and_the_brake_returns_after_a_restart_or_an_update(node, daemon):
    node.use_namespace(f"{node.namespace}-opted-in", {RESCUE_CEILING: "384Mi"})
    [first_run] = node.start(pod("web", load.burst(250), "memory=64Mi", "memory=128Mi"))
    daemon.start()
    daemon.wait_brake(first_run)

    first_run.app.signal("KILL")
    first_run.app.wait_gone()
    web = node.running("web")
    wait_for("a brake on the new container", web.app.cgroup.memory_high)
    # Under the systemd driver, any update through the runtime clears memory.high.
    node.cri.call("UpdateContainerResources", container_id=web.app.id, linux={"cpu_shares": 2})

    survive_burst(daemon, web)


@pytest.mark.runtime
def test_cache_never_triggers_a_rescue(node, daemon):
    [reader] = node.start(rescuable("reader", load.read_file(400, passes=3, hold=20)))
    daemon.start()
    daemon.wait_brake(reader)

    reader.app.begin()
    reader.app.wait_done()

    assert reader.app.cgroup.counters("memory.events")["high"] > 0
    assert reader.app.cgroup.memory_max() == LIMIT
    assert daemon.decisions("rescue") == []


@pytest.mark.runtime
def test_a_leak_stops_at_the_ceiling_and_a_pod_that_did_not_opt_in_at_its_limit(node, daemon):
    leaker, ordinary = node.start(
        rescuable("leaker", load.leak(100)),
        pod("ordinary", load.leak(100), "memory=64Mi", "memory=128Mi"),
    )
    daemon.start()
    daemon.wait_brake(leaker)
    assert ordinary.app.cgroup.memory_high() is None

    for each, limit in ((leaker, CEILING), (ordinary, LIMIT)):
        each.app.begin()
        wait_oom_killed(each)
        assert abs(int(each.cgroup.read("memory.peak")) - limit) < 8 * MIB

    wait_for("the runtime to report it", lambda: node.cri.status(leaker.app.id)["reason"] == "OOMKilled")
    assert [each["pod"] for each in daemon.decisions("rescue")] == [leaker.ref]


@pytest.mark.cluster(extended=True)
def test_a_rescue_with_the_api_server_down_survives_daemon_reload_and_is_recorded_later(node, daemon):
    """moby/moby#41233"""
    [web] = node.start(rescuable("web", load.burst(250)))
    daemon.start()
    daemon.wait_brake(web)

    with api_outage(node):
        survive_burst(daemon, web)
        wait_for(
            "the runtime to be told",
            lambda: node.cri.resources(web.app.id)["memory_limit_in_bytes"] == CEILING,
        )
        # Kubelet knows nothing of the lift, so only what systemd was told can keep it.
        node.guest.run("systemctl daemon-reload && systemd-run --wait --property=MemoryMax=64M true")
        assert_survive(web)
        assert (web.cgroup.memory_max(), web.app.cgroup.memory_max()) == (CEILING, CEILING)
        assert spec_of(node, web)["limits"]["memory"] == LIMIT

    wait_agreement(node, web, timeout=150)
    assert spec_of(node, web)["limits"]["memory"] == CEILING


@pytest.mark.cluster(extended=True)
def test_a_cpu_only_resize_just_after_a_rescue_keeps_the_memory(node, daemon, no_kernel_oom):
    opted_in = {RESCUE_CEILING: "384Mi"}
    [web] = node.start(
        pod("web", load.burst(250), "cpu=100m,memory=64Mi", "cpu=1,memory=128Mi", annotations=opted_in)
    )
    daemon.start()
    survive_burst(daemon, web)

    assert_done(daemon.resize(web, "--limits", "cpu=500m"))

    assert spec_of(node, web)["limits"] == {"cpu": 500, "memory": CEILING}
    assert_agreement(node, web)
    no_kernel_oom()
