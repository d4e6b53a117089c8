"""Killed at any step, the daemon restarts and brings cgroup, runtime and spec to agreement."""

import pytest

from lab import MIB, holds_for, load, pod
from lab.daemon import STATE
from support.agreement import wait_agreement
from support.faults import kill_daemon_when_limit_changes
from support.policies import rescuable

pytestmark = [pytest.mark.runtime, pytest.mark.cluster(extended=True)]


def test_killed_in_the_middle_of_a_resize(node, daemon):
    [web] = node.start(pod("web", load.hold(20), "memory=64Mi", "memory=128Mi"))
    daemon.start()

    # The pod's cgroup grows first and the container's second, so these are two different steps.
    for watched in (web.cgroup, web.app.cgroup):
        before = web.app.cgroup.memory_max()
        resize = f"plimsoll resize {web.ref} --limits memory={2 * before // MIB}Mi"
        kill_daemon_when_limit_changes(node, daemon, watched, resize)

        daemon.start_again()

        wait_agreement(node, web)
        assert web.app.cgroup.memory_max() in (before, 2 * before)


def test_killed_just_after_a_lift_and_its_state_damaged(node, daemon, no_kernel_oom):
    [web] = node.start(rescuable("web", load.leak(100, 200), ceiling="2x"))
    daemon.start()
    daemon.wait_brake(web)
    kill_daemon_when_limit_changes(node, daemon, web.app.cgroup, f"kill -USR1 {web.app.pid}")
    web.app.wait_done()
    node.guest.run(f"truncate -s 20 {STATE}/resizes.json")

    daemon.start_again()

    wait_agreement(node, web)
    assert web.app.cgroup.memory_max() == 256 * MIB
    no_kernel_oom()
    # A new brake would mean that the factor was applied to the lifted limit, and would compound.
    assert holds_for(2, lambda: web.app.cgroup.memory_high() is None)
