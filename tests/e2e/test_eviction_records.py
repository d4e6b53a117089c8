"""An evicted pod ends as kubelet would leave it, and its controller does the right thing."""

import pytest

from lab import Credentials, controller, holds_for, load, pod, wait_for
from lab.daemon import STATE
from support.faults import api_outage
from support.memory import line_below
from support.outcomes import assert_survive, wait_event, wait_evicted

pytestmark = pytest.mark.cluster


def condition(manifest, kind):
    return next((each for each in manifest["status"].get("conditions", []) if each["type"] == kind), None)


def assert_left_as_kubelet_would(node, victim):
    wait_for("kubelet to tear the pod down", lambda: not victim.cgroup.exists())
    wait_evicted(node, victim)
    assert holds_for(2, lambda: node.evicted(victim))
    manifest = node.manifest(victim)
    assert manifest["status"]["message"].startswith("The node was low on resource: memory.")
    disruption = condition(manifest, "DisruptionTarget")
    assert (disruption["status"], disruption["reason"]) == ("True", "TerminationByKubelet")
    event = wait_event(node, victim, "Evicted")
    assert (event["type"], event["source"]["component"]) == ("Warning", "plimsoll")


def test_a_deployments_leaker_is_evicted_and_replaced(node, daemon, no_kernel_oom):
    web, leaker = node.start(
        pod("web", load.hold(100)),
        controller("Deployment", pod("leaker", load.leak(100), "memory=32Mi")),
    )
    daemon.start(*line_below(node, 250), credentials=Credentials.IN_CLUSTER)

    leaker.app.begin()
    wait_evicted(node, leaker)

    assert_left_as_kubelet_would(node, leaker)
    # It exits 0 on SIGTERM. Kubelet reconciles every 10 s, and must keep the reason without being reminded.
    daemon.stop()
    assert holds_for(12, lambda: node.evicted(leaker))
    assert_survive(web, node.running("leaker", other_than=leaker))
    no_kernel_oom()


@pytest.mark.cluster(extended=True)
def test_an_evicted_job_that_would_exit_zero_on_sigterm_ends_failed(node, daemon):
    [task] = node.start(controller("Job", pod("task", load.leak(100, term="exit"), restart="Never")))
    daemon.start(*line_below(node, 200), credentials=Credentials.CERTIFICATE)

    task.app.begin()

    def finished_job():
        job = node.api.get("jobs", node.namespace, "task")
        return job if condition(job, "Failed") or condition(job, "Complete") else None

    job = wait_for("the Job to finish", finished_job)
    assert condition(job, "Failed") and not job["status"].get("succeeded")
    wait_evicted(node, task)


@pytest.mark.cluster(extended=True)
def test_a_statefulsets_replacement_never_overlaps_its_victim(node, daemon):
    # It ignores SIGTERM, so it lives on for a while after the decision.
    [victim] = node.start(controller("StatefulSet", pod("db", load.leak(40, term="ignore"))))
    daemon.start(*line_below(node, 150))

    def free_to_be_replaced():
        return not any(
            each["metadata"]["uid"] == victim.uid and each["status"]["phase"] == "Running"
            for each in node.api.items("pods", node.namespace)
        )

    victim.app.begin()
    wait_for("the API server to give the pod up", free_to_be_replaced, interval=0.02)

    assert not victim.app.alive()
    replacement = node.running("db", other_than=victim)
    assert replacement.name == victim.name
    assert_survive(replacement)
    assert not victim.cgroup.populated()


@pytest.mark.cluster(extended=True)
def test_a_pod_whose_eviction_was_forgotten_runs_on_without_our_condition(node, daemon):
    ours, theirs = node.start(pod("ours", load.hold()), pod("theirs", load.hold()))
    for each, message in ((ours, "Plimsoll chose this pod."), (theirs, "The node is shutting down.")):
        disruption = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
        patch = {"status": {"conditions": [disruption | {"message": message}]}}
        node.api.patch("pods", each.namespace, f"{each.name}/status", patch)

    daemon.start()

    wait_event(node, ours, "EvictionAbandoned")
    assert condition(node.manifest(ours), "DisruptionTarget") is None
    assert condition(node.manifest(theirs), "DisruptionTarget")
    assert ours.alive() and theirs.alive()


def test_with_the_api_server_down_the_node_is_saved_and_the_books_put_right(node, daemon, no_kernel_oom):
    """awslabs/amazon-eks-ami#1145"""
    web, first, second = node.start(
        pod("web", load.hold(100)),
        pod("first", load.leak(150)),
        pod("second", load.leak(150)),
    )
    daemon.start(*line_below(node, 250))

    with api_outage(node):
        first.app.begin()
        first.app.wait_gone()
        wait_for("status to show the outage", lambda: not daemon.status()["apiServer"]["ok"])

        # The new daemon has only its stored pod table and the note on the victim's cgroup to go by.
        daemon.kill()
        node.guest.run(f"truncate -s 20 {STATE}/evictions.json")
        daemon.start_again(connected=False)
        second.app.begin()
        second.app.wait_gone()
        assert not node.evicted(first)

    for victim in (first, second):
        wait_evicted(node, victim, timeout=150)
        assert_left_as_kubelet_would(node, victim)
    assert web.alive()
    no_kernel_oom()
