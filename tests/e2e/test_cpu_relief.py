"""Sustained throttling raises a CPU limit for as long as it is needed."""

import pytest

from lab import load, pod, wait_for
from support.agreement import wait_agreement
from support.outcomes import wait_event


@pytest.mark.runtime
@pytest.mark.cluster(extended=True)
def test_a_throttled_pod_that_opted_in_gets_more_cpu_and_gives_it_back(node, daemon):
    relieved, ordinary = node.start(
        pod("relieved", load.spin(), "cpu=100m", "cpu=200m", annotations={"plimsoll.io/cpu-ceiling": "2x"}),
        pod("ordinary", load.spin(), "cpu=100m", "cpu=200m"),
    )
    daemon.start("--cpu-relief-hold", "2s")

    relieved.app.begin()
    ordinary.app.begin()
    wait_for("the limit to rise", lambda: relieved.app.cgroup.cpu_max() > 200)
    wait_agreement(node, relieved)
    assert 200 < relieved.app.cgroup.cpu_max() <= 400
    assert ordinary.app.cgroup.cpu_max() == 200

    relieved.app.stop_working()
    wait_for("the limit to return", lambda: relieved.app.cgroup.cpu_max() == 200)
    wait_agreement(node, relieved)
    if node.kind == "cluster":
        assert wait_event(node, relieved, "CpuRelief")["message"]
