"""A soft line evicts through the Eviction API, and tells the cluster of the pressure."""

import pytest

from lab import Credentials, load, pod, wait_for
from lab.api_proxy import GUEST_PROXY_PORT, api_proxy
from support.memory import line_at, line_below
from support.outcomes import assert_survive, marks, victims, wait_evicted

pytestmark = pytest.mark.cluster

OPTED_OUT = {"karpenter.sh/do-not-disrupt": "true"}


def soft_line_at(mib):
    return "--eviction-soft", f"memory.available<{mib}Mi", "--eviction-soft-grace-period=memory.available=2s"


def forbid_disruption(node, app):
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}
    budgets = f"/apis/policy/v1/namespaces/{node.namespace}/poddisruptionbudgets"
    node.api.request("POST", budgets, {"metadata": {"name": app}, "spec": spec})


def test_budgets_and_opt_outs_hold_at_the_soft_line_and_not_at_the_hard_one(node, daemon):
    """koordinator-sh/koordinator#1758"""
    budgeted, opted_out, willing = node.start(
        pod("budgeted", load.leak(200, hold=240)),
        pod("opted-out", load.hold(220), annotations=OPTED_OUT),
        pod("willing", load.hold(200)),
    )
    forbid_disruption(node, "budgeted")

    daemon.start(*soft_line_at(node.available_mib() + 50), *line_below(node, 200))

    willing.app.wait_gone()
    assert_survive(budgeted, opted_out)
    assert [each["pod"] for each in daemon.decisions("evict-refused")] == [budgeted.ref]
    assert victims(daemon) == [willing.ref]

    budgeted.app.begin()
    wait_evicted(node, budgeted)
    assert "budgets do not hold" in node.manifest(budgeted)["status"]["message"]
    assert opted_out.alive()
    assert all(each["same"] for each in daemon.query("replay")["decisions"])


@pytest.mark.cluster(extended=True)
def test_a_long_soft_eviction_does_not_delay_a_hard_one(node, daemon, no_kernel_oom):
    """kubernetes/kubernetes#123872"""
    stubborn = pod("stubborn", load.hold(400, term="ignore"))
    stubborn["spec"]["terminationGracePeriodSeconds"] = 600
    # Opted out, so that only the hard line can take it.
    slow, leaker = node.start(stubborn, pod("leaker", load.leak(200), "memory=32Mi", annotations=OPTED_OUT))
    daemon.start(*soft_line_at(node.available_mib() + 50), *line_below(node, 200))
    wait_for("the soft eviction", lambda: "deletionTimestamp" in node.manifest(slow)["metadata"])
    assert node.manifest(slow)["metadata"]["deletionGracePeriodSeconds"] == 600
    assert_survive(slow, leaker)

    leaker.app.begin()

    wait_evicted(node, leaker)
    assert slow.alive()
    no_kernel_oom()


@pytest.mark.cluster(extended=True)
def test_a_soft_eviction_whose_answer_is_lost_is_on_record_and_takes_no_second_pod(node, daemon):
    large, small = node.start(pod("large", load.hold(300)), pod("small", load.hold(200)))
    with api_proxy(node) as proxy:
        proxy.mute_evictions = True
        daemon.start(*soft_line_at(node.available_mib() + 50), credentials=Credentials.IN_CLUSTER,
                     api_port=GUEST_PROXY_PORT)

        [decision] = wait_for("the record", lambda: daemon.decisions("evict"))

        assert decision["pod"] == large.ref and "got no answer" in decision["message"]
        assert_survive(small)


@pytest.mark.cluster(extended=True)
def test_a_restart_does_not_get_round_the_soft_lines_cap(node, daemon):
    large, small = node.start(pod("large", load.hold(300)), pod("small", load.hold(200)))
    cap = "--max-evictions", "1", "--max-evictions-period", "10m"
    daemon.start(*soft_line_at(node.available_mib() + 50), *cap)
    large.app.wait_gone()
    daemon.stop()
    node.remove(large)

    daemon.start(*soft_line_at(node.available_mib() + 50), *cap)

    wait_for("the cap to hold", lambda: daemon.decisions("capped"))
    assert_survive(small)


@pytest.mark.cluster(extended=True)
def test_the_node_is_marked_until_pressure_ends_the_daemon_stops_or_it_restarts(node, daemon):
    [hog] = node.start(pod("hog", load.hold(300)))
    # The one pod is protected, so the shortage lasts for as long as it runs.
    short = "--protect", "*/hog", *line_at(node.available_mib() + 100)

    daemon.start(*short, "--pressure-taint", "NoSchedule")
    wait_for("the marks", lambda: marks(node) == ["NoSchedule", "True"])
    daemon.stop()
    assert marks(node) == []

    daemon.start(*short)
    wait_for("the marks", lambda: marks(node) == ["PreferNoSchedule", "True"])
    daemon.kill()
    daemon.start()
    wait_for("the marks to be cleared", lambda: marks(node) == [])
    daemon.stop()

    daemon.start(*short, "--eviction-pressure-transition-period", "2s")
    wait_for("the marks", lambda: marks(node))
    node.remove(hog)
    wait_for("the pressure to end", lambda: marks(node) == [])
