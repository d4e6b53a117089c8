"""The operator's ways to hold the daemon back."""

import pytest

from lab import load, pod, wait_for
from support.memory import line_below
from support.outcomes import assert_survive, victims, wait_evicted

pytestmark = pytest.mark.runtime

HEADROOM_MIB = 150


def hog(name):
    """Crosses the line, and stops well short of exhausting the node."""
    return pod(name, load.leak(300, HEADROOM_MIB + 150))


def test_dry_run_names_the_victim_and_changes_nothing(node, daemon):
    [leaker] = node.start(hog("leaker"))
    daemon.start("--dry-run", *line_below(node, HEADROOM_MIB))

    leaker.app.begin()
    decisions = wait_for("a decision", lambda: daemon.decisions("would-evict"))

    assert decisions[0]["pod"] == leaker.ref
    assert daemon.status()["mode"] == "dry-run"
    assert_survive(leaker, seconds=3)
    assert daemon.metric("plimsoll_evictions_total") == 0


def test_pause_holds_across_a_restart_until_resume(node, daemon):
    [leaker] = node.start(hog("leaker"))
    daemon.start(*line_below(node, HEADROOM_MIB))
    assert daemon.cli("pause").code == 0

    leaker.app.begin()
    leaker.app.wait_done()
    daemon.stop()
    daemon.start_again()
    assert daemon.status()["mode"] == "paused"
    assert_survive(leaker)

    assert daemon.cli("resume").code == 0
    wait_evicted(node, leaker)


def test_a_sandbox_made_again_in_a_victims_cgroup_survives_a_restart(node, daemon):
    [victim] = node.start(hog("worker"))
    daemon.start(*line_below(node, HEADROOM_MIB))
    victim.app.begin()
    wait_evicted(node, victim)
    wait_for("the eviction to end", lambda: not daemon.status()["unfinished"])
    daemon.stop()
    [sandbox] = node.cri.sandboxes()
    node.cri.call("RemovePodSandbox", pod_sandbox_id=sandbox["id"])
    again = pod("worker", load.hold())
    again["metadata"]["uid"] = victim.uid
    [successor] = node.start(again)

    daemon.start_again()

    assert_survive(successor)


def test_the_cap_stops_evictions_and_raises_an_alert(node, daemon):
    first, second = node.start(hog("first"), hog("second"))
    daemon.start("--max-evictions", "1", "--max-evictions-period", "1h", *line_below(node, HEADROOM_MIB))
    first.app.begin()
    wait_evicted(node, first)

    second.app.begin()
    wait_for("the cap to be reported", lambda: daemon.decisions("capped"))

    assert_survive(second, seconds=3)
    assert daemon.status()["mode"] == "capped"
    assert daemon.metric("plimsoll_eviction_cap_reached") == 1


def test_a_protected_pod_is_never_evicted_nor_a_bystander_that_cannot_help(node, daemon):
    protected, bystander = node.start(pod("db-0", load.burst(500)), pod("bystander", load.hold(5)))
    daemon.start("--protect", f"{node.namespace}/db-*", *line_below(node, HEADROOM_MIB))

    protected.app.begin()
    wait_for("the daemon to find no cure", lambda: daemon.decisions("no-cure"))

    assert_survive(protected, bystander, seconds=3)
    assert victims(daemon) == []
    assert [(each["pod"], each["evictable"]) for each in daemon.rank()] == [
        (bystander.ref, True),
        (protected.ref, False),
    ]
