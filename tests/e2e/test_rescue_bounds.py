"""A rescue stays within quota and the node's margin, and its brake never becomes a stall."""

import pytest

from lab import MIB, holds_for, load, wait_for
from support.agreement import spec_of, wait_agreement
from support.faults import frozen
from support.memory import line_below
from support.outcomes import victims, wait_event, wait_oom_killed
from support.policies import rescuable, set_quota

LIMIT = 128 * MIB


@pytest.mark.cluster(extended=True)
def test_a_quota_admits_one_rescue_and_refuses_another(node, daemon):
    modest, greedy = node.start(
        rescuable("modest", load.leak(10, 30, hold=110), ceiling="192Mi"),
        rescuable("greedy", load.burst(250), ceiling="512Mi"),
    )
    set_quota(node, {"limits.memory": "384Mi"})
    daemon.start()
    daemon.wait_brake(modest)

    assert "quota" in wait_event(node, greedy, "RescueRefused")["message"]
    assert greedy.app.cgroup.memory_high() is None
    greedy.app.begin()
    wait_oom_killed(greedy)
    assert spec_of(node, greedy)["limits"]["memory"] == LIMIT

    modest.app.begin()
    modest.app.wait_done()
    wait_agreement(node, modest)
    assert spec_of(node, modest)["limits"]["memory"] == 192 * MIB


@pytest.mark.runtime
def test_a_container_at_rest_past_its_brake_is_left_alone_until_it_grows(node, daemon, no_kernel_oom):
    [resting] = node.start(rescuable("resting", load.leak(10, 20, hold=122)))
    cgroup = resting.app.cgroup
    daemon.start()
    assert wait_for("the brake to be set", cgroup.memory_high) < cgroup.counters("memory.stat")["anon"]

    times_braked = cgroup.counters("memory.events")["high"]
    assert holds_for(2, lambda: cgroup.counters("memory.events")["high"] == times_braked)
    assert cgroup.memory_max() == LIMIT

    resting.app.begin()
    resting.app.wait_done()
    assert cgroup.memory_max() > LIMIT
    no_kernel_oom()


@pytest.mark.runtime
def test_two_rescues_share_the_last_margin(node, daemon):
    margin_mib = 250
    rivals = node.start(*(rescuable(name, load.leak(100, 60, hold=100), "1Gi") for name in ("one", "two")))
    daemon.start(*line_below(node, margin_mib))
    for each in rivals:
        daemon.wait_brake(each)

    for each in rivals:
        each.app.begin()

    def settled(rival):
        try:
            return rival.app.progress().phase == load.Phase.DONE
        except RuntimeError:
            return True

    wait_for("each to finish or be killed", lambda: all(map(settled, rivals)), timeout=60)
    assert any(each.alive() for each in rivals)
    assert 0 < sum(each.cgroup.memory_max() - LIMIT for each in rivals) <= margin_mib * MIB
    assert victims(daemon) == []


@pytest.mark.runtime
def test_with_no_room_to_grow_the_kernel_kills_and_nobody_is_evicted(node, daemon):
    """FootprintAI/Containarium#1454"""
    [leaker] = node.start(rescuable("leaker", load.leak(50, hold=110), ceiling="1Gi"))
    daemon.start(*line_below(node, 100))
    wait_for("the daemon to consider the pod", lambda: daemon.brake(leaker))

    leaker.app.begin()

    wait_oom_killed(leaker)
    assert victims(daemon) == []


@pytest.mark.runtime
def test_a_killed_daemon_leaves_no_brake_behind(node, daemon):
    """FootprintAI/Containarium#1454"""
    [leaker] = node.start(rescuable("leaker", load.leak()))
    daemon.start()
    wait_for("the brake to be set", leaker.app.cgroup.memory_high)

    daemon.kill()

    assert leaker.app.cgroup.memory_high() is None
    leaker.app.begin()
    wait_oom_killed(leaker)


@pytest.mark.runtime
def test_brakes_are_released_while_the_daemon_hangs_or_is_paused(node, daemon):
    [web] = node.start(rescuable("web", load.hold(20)))
    brake = web.app.cgroup.memory_high
    daemon.start()
    assert wait_for("the brake to be set", brake) < LIMIT

    with frozen(node, "plimsolld"):
        wait_for("the warden to release the brake", lambda: brake() is None, timeout=30)
    assert wait_for("the brake to be set again", brake) < LIMIT

    assert daemon.cli("pause").code == 0
    wait_for("the pause to release the brake", lambda: brake() is None, timeout=30)


@pytest.mark.runtime(extended=True)
def test_a_memory_high_set_by_someone_else_is_left_alone(node, daemon):
    throttled, other = node.start(rescuable("throttled", load.hold(20)), rescuable("other", load.hold(20)))
    throttled.app.cgroup.write("memory.high", 100 * MIB)
    daemon.start()
    daemon.wait_brake(other)

    assert holds_for(2, lambda: throttled.app.cgroup.memory_high() == 100 * MIB)
    daemon.kill()
    assert throttled.app.cgroup.memory_high() == 100 * MIB
