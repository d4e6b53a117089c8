"""`plimsoll drain`, with the real scheduler and controllers. Nodes are objects only."""

import json
import os
import subprocess

import pytest

from lab import wait_for
from lab.lifecycle import control_plane
from lab.paper import HOSTNAME, REQUIRED, STUCK, PaperNodes, budget, is_serving, pod_term, workload
from lab.paths import built
from lab.random_drains import claim_template, try_drains

SIZE = "cpu=100m,memory=64Mi"


@pytest.fixture(scope="module")
def nodes():
    with control_plane() as plane, PaperNodes(plane) as started:
        yield started


@pytest.fixture
def paper(nodes):
    yield nodes
    nodes.start_delay = 0
    nodes.clear()


def codes(row):
    return {each["code"] for each in row["reasons"]}


def app_of(pod):
    return pod["metadata"]["labels"]["app"]


def by_app(rows):
    return {each["pod"].partition("/")[2].partition("-")[0]: each for each in rows}


def is_cordoned(paper, node):
    return paper.api.get("nodes", "", node)["spec"].get("unschedulable", False)


def test_a_database_pod_stays_pending_as_foretold_and_the_api_stays_up(paper):
    shop = paper.add_namespace("shop")
    paper.add_node("worker-0")
    # Both of its pods are on the node to be drained, so only the budget keeps one up.
    paper.api.create(workload("Deployment", "api", 2, SIZE), shop)
    paper.api.create(budget("api", minAvailable=1), shop)
    wait_for("the API's pods", lambda: sum(map(is_serving, paper.pods(shop))) == 2)
    for index in range(3):
        paper.add_volume(shop, f"data-db-{index}", HOSTNAME, f"worker-{index}")
    paper.add_node("worker-1")
    paper.add_node("worker-2")
    apart = {"podAntiAffinity": {REQUIRED: [pod_term("db")]}}
    database = workload("StatefulSet", "db", 3, limits=SIZE, affinity=apart)
    database["spec"]["volumeClaimTemplates"] = [claim_template("data")]
    paper.api.create(database, shop)
    wait_for("the database", lambda: sum(map(is_serving, paper.pods(shop))) == 5)
    paper.settle()
    before = paper.pods(shop)

    plan = paper.dry_run("worker-0", "--dry-run=server")
    assert [each["outcome"] for each in plan.values()] == ["rescheduled", "rescheduled", "pending"]
    assert codes(plan["shop/db-0"]) == {"anti-affinity", "volume"}
    table = paper.cli("drain", "--dry-run", "worker-0")
    assert table.returncode == 0
    assert "anti-affinity to shop/db-1" in table.stdout and "data-db-0" in table.stdout
    assert paper.pods(shop) == before and not is_cordoned(paper, "worker-0")

    paper.start_delay = 0.7
    paper.history.clear()
    done = paper.cli("drain", "worker-0")
    assert done.returncode == 0, done.stderr
    assert "must wait: The disruption budget api" in done.stdout
    assert done.stdout.endswith("node/worker-0 drained\n")
    wait_for("the other four", lambda: sum(map(is_serving, paper.pods(shop))) == 4)
    paper.settle()
    [stranded] = [each for each in paper.pods(shop) if not is_serving(each)]
    assert stranded["metadata"]["name"] == "db-0"
    assert stranded["status"]["conditions"][0]["reason"] == "Unschedulable"
    serving = {each["metadata"]["uid"]: True for each in before if app_of(each) == "api"}
    for _, pod in paper.history:
        serving[pod["metadata"]["uid"]] = app_of(pod) == "api" and is_serving(pod)
        assert any(serving.values())

    environment = os.environ | {"KUBECONFIG": str(paper.kubeconfig)}
    command = [built("bin/plimsoll"), "uncordon", "node/worker-0"]
    assert subprocess.check_output(command, env=environment, text=True) == "node/worker-0 uncordoned\n"
    wait_for("the database pod's return", lambda: sum(map(is_serving, paper.pods(shop))) == 5)


def test_kubectls_rules_hold_and_a_budget_holds_up_only_its_own_pod(paper):
    space = paper.add_namespace("rules")
    paper.add_node("old", labels={"pool": "old"})
    mirror = workload("Pod", "mirror", nodeName="old")
    mirror["metadata"]["annotations"]["kubernetes.io/config.mirror"] = "hash"
    for each in (workload("Deployment", "single"), budget("only-one", "single", minAvailable=1),
                 workload("ReplicaSet", "guaranteed", limits=SIZE),
                 workload("ReplicaSet", "burstable", 1, SIZE, volumes=[{"name": "cache", "emptyDir": {}}]),
                 workload("Pod", "bare"), workload("Pod", "stuck", labels={STUCK: ""}),
                 workload("DaemonSet", "agent"), mirror):
        paper.api.create(each, space)
    wait_for("the pods", lambda: sum(map(is_serving, paper.pods(space))) == 7)
    paper.add_node("new")
    paper.settle()
    paper.history.clear()

    plan = by_app(paper.dry_run("-l", "pool=old", "--chunk-size", "2").values())
    assert {app: (each["outcome"], *each["missingFlags"]) for app, each in plan.items()} == {
        "single": ("blocked",), "guaranteed": ("rescheduled",), "mirror": ("stays",),
        "burstable": ("rescheduled", "--delete-emptydir-data"), "agent": ("stays", "--ignore-daemonsets"),
        "bare": ("lost", "--force"), "stuck": ("lost", "--force")}
    assert "rules/only-one" in plan["single"]["reasons"][0]["message"]

    for words in (["-l", ""], ["old", "-l", "a=b"], ["old", "--timeout", "5"], ["old", "--dry-run=yes"]):
        assert paper.cli("drain", *words).returncode == 2, words
    assert paper.cli("drain", "old", "missing").returncode == 1
    assert not is_cordoned(paper, "old")
    refused = paper.cli("drain", "old", "--force")
    assert refused.returncode == 1
    assert "--ignore-daemonsets" in refused.stderr and "emptydir" in refused.stderr
    assert is_cordoned(paper, "old") and not paper.history

    flags = ["--force", "--ignore-daemonsets", "--delete-emptydir-data"]
    late = paper.cli("drain", "old", *flags, "--timeout", "4s", "-o", "json")
    assert late.returncode == 1
    assert "timed out after 4s" in late.stderr
    assert "budget only-one needs 1 healthy" in late.stderr.splitlines()[-1]
    assert {app: each["outcome"] for app, each in by_app(json.loads(late.stdout)["pods"]).items()} == {
        "single": "blocked", "guaranteed": "evicted", "burstable": "evicted", "bare": "evicted",
        "stuck": "terminating", "agent": "stays", "mirror": "stays"}
    evicted = dict.fromkeys(app_of(pod) for _, pod in paper.history if "deletionTimestamp" in pod["metadata"])
    assert list(evicted) == ["bare", "stuck", "burstable", "guaranteed"]

    assert paper.cli("drain", "old", "--pod-selector", "app=single", "--disable-eviction").returncode == 0
    assert paper.cli("drain", "old", *flags, "--grace-period", "0").returncode == 0
    assert paper.cli("cordon", "old").stdout == "node/old already cordoned\n"


def test_the_dry_run_agrees_with_the_scheduler_in_random_clusters(paper):
    verdicts = [each for cluster in try_drains(paper, range(6)).values() for each in cluster]
    assert not [each for each in verdicts if each["wrong"]]
    assert {"rescheduled", "pending"} <= {each["said"] for each in verdicts}
