"""The aggregator as an operator, on the real control plane. Daemons are simulated."""

import http.client
import ssl
from base64 import b64decode
from contextlib import closing, suppress
from urllib.parse import urlsplit

import grpc
import pytest

from lab import MIB, Aggregator, controller, holds_for, to_bytes, wait_for
from lab.autoscaling import ACCOUNT, NAMESPACE, admit, install_crd, start_leading
from lab.lifecycle import control_plane
from lab.simulated import SimulatedDaemon, usage
from support.paper_cluster import NODE, WRITTEN, PaperCluster, now, requests_of, template
from support.policies import hpa

ADVISED = {"cpu": "300m", "memory": "256Mi"}


@pytest.fixture(scope="module")
def plane():
    with control_plane() as started:
        yield started


@pytest.fixture
def cluster(plane):
    return PaperCluster(plane)


def flags_for(cluster, aggregator):
    return [*admit(aggregator, cluster.api, cluster.authority), "--vpa-settle", "500ms"]


def start(cluster, aggregator):
    install_crd(cluster.api)
    start_leading(aggregator, *flags_for(cluster, aggregator))


def next_targets(daemon):
    while not (targets := daemon.receive("targets")["pods"]):
        pass
    return targets


def answer(daemon, target, outcome, reason=""):
    one = {"pod_uid": target["pod_uid"], "revision": int(target["revision"]), "outcome": outcome}
    daemon.send(outcomes={"pods": [one | {"reason": reason, "message": reason and "the test says so"}]})


def advise_during_a_drain(cluster, vpa, taint):
    cluster.api.patch("nodes", "", NODE, {"spec": {"taints": [{"key": taint, "effect": "NoSchedule"}]}})
    vpa.recommend(**ADVISED)
    assert "draining" in vpa.wait_event("NotResized")
    cluster.api.patch("nodes", "", NODE, {"spec": {"taints": None}})


def post_to_webhook(cluster, body):
    [webhook] = cluster.api.get("mutatingwebhookconfigurations", name="plimsoll")["webhooks"]
    url = urlsplit(webhook["clientConfig"]["url"])
    trust = ssl.create_default_context(cadata=b64decode(webhook["clientConfig"]["caBundle"]).decode())
    with closing(http.client.HTTPSConnection(url.netloc, context=trust, timeout=60)) as connection:
        connection.request("POST", url.path, body)
        return connection.getresponse().status


def uids(pods):
    return {each["metadata"]["uid"] for each in pods}


def test_new_pods_are_sized_only_under_adopted_vpas(cluster, aggregator):
    start_leading(aggregator, *flags_for(cluster, aggregator))
    # The definitions come only now.
    install_crd(cluster.api)
    scaled_object = cluster.define("keda.sh", "ScaledObject", "v1alpha1")
    widget = cluster.define("example.com", "Widget", scale={
        "specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".status.selector"})
    cluster.deploy("web")
    web = cluster.vpa("web", "Initial", adopted=False)
    web.recommend(**ADVISED)

    wait_for("the VPA to be listed", lambda: "annotate --overwrite vpa web" in aggregator.log())
    assert requests_of(cluster.admitted("web")) == WRITTEN
    web.edit({"metadata": {"annotations": {"plimsoll.io/apply": "true"}}})
    sized = cluster.wait_admitted("web", ADVISED)
    assert sized["spec"]["containers"][0]["resources"]["limits"] == {"cpu": "600m", "memory": "512Mi"}
    assert sized["metadata"]["annotations"] == {"plimsoll.io/vpa": "web"}

    for kind in ("StatefulSet", "DaemonSet"):
        name = kind.lower()
        cluster.vpa(name, "Initial", kind=f"apps/v1/{kind}").recommend(**ADVISED)
        cluster.wait_admitted(name, ADVISED, owner=f"apps/v1/{kind}")

    widget("gadget", spec={"replicas": 1}, status={"selector": "part in (wheel, axle),!spare"})
    cluster.vpa("gadget", "Initial", kind="example.com/v1/Widget").recommend(**ADVISED)
    cluster.wait_admitted("gadget", ADVISED, owner="example.com/v1/Part", part="wheel")
    spare = cluster.admitted("gadget", owner="example.com/v1/Part", part="wheel", spare="1")
    assert requests_of(spare) == WRITTEN

    # A pod that broke the LimitRange would be refused.
    limits = [{"type": "Container", "max": {"memory": "256Mi"}}]
    cluster.create({"kind": "LimitRange", "metadata": {"name": "small"}, "spec": {"limits": limits}})
    web.wait_event("Capped")
    assert requests_of(cluster.admitted("web")) == {"cpu": "300m", "memory": "128Mi"}

    # An absolute target does not depend on requests.
    cluster.create(hpa("web", "memory", {"type": "AverageValue", "averageValue": "50Mi"}))
    triggers = [{"type": "cpu", "metricType": "Utilization"}]
    scaled_object("web", spec={"scaleTargetRef": {"name": "web"}, "triggers": triggers})
    assert "ScaledObject/web" in web.wait_event("LeftToHpa")
    assert requests_of(cluster.admitted("web")) == {"cpu": "100m", "memory": "128Mi"}

    assert post_to_webhook(cluster, b"no review") == 400
    assert post_to_webhook(cluster, b'{"request": {"uid": "u"}}'.ljust(4 * MIB)) == 200
    before = aggregator.memory_mib("VmHWM")
    with suppress(OSError):
        post_to_webhook(cluster, (bytes(MIB) for _ in range(200)))
    assert aggregator.memory_mib("VmHWM") < before + 50

    aggregator.output("pause")
    assert requests_of(cluster.admitted("web")) == WRITTEN
    aggregator.output("resume")
    assert requests_of(cluster.admitted("web")) != WRITTEN
    aggregator.kill()
    assert requests_of(cluster.admitted("web")) == WRITTEN


def test_a_change_rolls_and_stops_when_a_resized_pod_gets_worse(cluster, aggregator):
    start(cluster, aggregator)
    pods = {each["metadata"]["uid"]: each for each in cluster.deploy("web", replicas=8)}
    vpa = cluster.vpa("web", "InPlace")
    with SimulatedDaemon(aggregator, NODE) as daemon:
        advise_during_a_drain(cluster, vpa, "ToBeDeletedByClusterAutoscaler")

        [first] = next_targets(daemon)
        assert first["recommendation"]["containers"]["app"]["target"]["memory_bytes"] == str(256 * MIB)
        answer(daemon, first, "done")
        second, third = next_targets(daemon)
        assert len({each["pod_uid"] for each in (first, second, third)}) == 3
        cluster.set_running(pods[first["pod_uid"]], restarts=1)

        assert pods[first["pod_uid"]]["metadata"]["name"] in vpa.wait_event("RolloutHalted")
        assert aggregator.metric("plimsoll_aggregator_vpa_remarks", reason="RolloutHalted") == 1
    assert uids(cluster.pods("web")) == set(pods)


def test_a_pod_that_cannot_grow_is_recreated_but_not_while_karpenter_drains_its_node(cluster, aggregator):
    start(cluster, aggregator)
    old = uids(cluster.deploy("web", replicas=2))
    vpa = cluster.vpa("web", "InPlaceOrRecreate")
    with SimulatedDaemon(aggregator, NODE) as daemon:
        advise_during_a_drain(cluster, vpa, "karpenter.sh/disrupted")

        [target] = next_targets(daemon)
        answer(daemon, target, "refused", "NoRoom")
        new = wait_for("a replacement", lambda: uids(cluster.pods("web")) - old)
        assert [requests_of(each) for each in cluster.pods("web") if uids([each]) == new] == [ADVISED]
        assert target["pod_uid"] not in uids(cluster.pods("web"))


def test_recreation_honours_budgets_and_the_off_switches(cluster, aggregator):
    install_crd(cluster.api)
    flags = flags_for(cluster, aggregator)
    old = uids(cluster.deploy("web", replicas=2))
    guarded = uids(cluster.deploy("guarded", replicas=2))
    single = uids(cluster.deploy("single"))
    budget = {"selector": {"matchLabels": {"app": "guarded"}}, "maxUnavailable": 0}
    cluster.create({"kind": "PodDisruptionBudget", "metadata": {"name": "guarded"}, "spec": budget})
    vpas = {name: cluster.vpa(name, "Recreate") for name in ("web", "guarded", "single")}
    for each in vpas.values():
        each.recommend(**ADVISED)

    aggregator.start(*flags, "--dry-run")
    wait_for("its verdict", lambda: "resized, but the aggregator runs with --dry-run" in aggregator.log())
    assert not cluster.api.items("leases", NAMESPACE)
    aggregator.output("pause")
    assert aggregator.stop() == 0
    start_leading(aggregator, *flags)
    assert holds_for(1, lambda: uids(cluster.pods("web")) == old)
    aggregator.output("resume")

    def replacement(*known):
        return next((each for each in cluster.pods("web") if not uids([each]) & old.union(*known)), None)

    first = wait_for("a replacement", replacement)
    assert requests_of(first) == ADVISED
    assert holds_for(1.5, lambda: len(uids(cluster.pods("web")) & old) == 1), "the second went too soon"
    cluster.set_running(first)
    assert requests_of(wait_for("another", lambda: replacement(uids([first])))) == ADVISED

    assert "disruption budget" in vpas["guarded"].wait_event("NotRecreated")
    assert "minReplicas" in vpas["single"].wait_event("NotRecreated")
    assert (uids(cluster.pods("guarded")), uids(cluster.pods("single"))) == (guarded, single)
    assert len(aggregator.events("recreate")) == 2


def test_recommendations_are_written_unless_a_stock_part_runs(cluster, aggregator):
    """With kubernetes/autoscaler#9521: kills under a cap do not add up."""
    def hold_lease(name):
        spec = {"holderIdentity": "stock", "leaseDurationSeconds": 15, "renewTime": now()}
        cluster.create({"kind": "Lease", "metadata": {"name": name}, "spec": spec})

    def report(name, workload, **more):
        daemon.report(usage(name, workload, namespace=cluster.namespace, **more))

    hold_lease("vpa-recommender-lease")
    start(cluster, aggregator)
    cluster.deploy("plain")
    plain = cluster.vpa("plain", "Initial", recommender="")
    job = controller("Job", template("nightly", restart="Never"))["spec"]
    job["template"]["spec"]["containers"][0]["resources"] = {"requests": WRITTEN}
    schedule = {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": {"spec": job}}
    cron_job = cluster.create({"kind": "CronJob", "metadata": {"name": "nightly"}, "spec": schedule})
    owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "nightly", "controller": True,
             "uid": cron_job["metadata"]["uid"]}

    def run_job(name, **spec):
        metadata = {"name": name, "ownerReferences": [owner]}
        cluster.create({"kind": "Job", "metadata": metadata, "spec": job | spec})

    run_job("earlier", suspend=True)
    nightly = cluster.vpa("nightly", "Initial", recommender="plimsoll", kind="batch/v1/CronJob",
                          policy={"maxAllowed": {"memory": "512Mi"}})
    wait_for("a status", lambda: "NoPodsMatched" in nightly.conditions())
    with SimulatedDaemon(aggregator, NODE) as daemon:
        report("plain-1", "Deployment/plain", cpu=0.01, memory_mib=20)
        for kill in range(20):
            report(f"run-{kill}", "Job/earlier", memory_mib=512, oom_kills=1, short_at_bytes=512 * MIB)

    wait_for("the cap", lambda: nightly.recommendation().get("target", {}).get("memory") == "512Mi")
    assert 600 * MIB < to_bytes(nightly.recommendation()["uncappedTarget"]["memory"]) < 800 * MIB
    run_job("next")
    assert requests_of(wait_for("the next run", lambda: cluster.pods("nightly"))[0])["memory"] == "512Mi"
    assert "vpa-recommender-lease" in plain.wait_event("StandingDown")
    assert plain.status() == {}

    cluster.api.delete("leases", cluster.namespace)
    assert wait_for("a recommendation", plain.recommendation)["target"] == WRITTEN
    assert set(plain.conditions()) == {"RecommendationProvided", "LowConfidence"}

    plain.recommend(**ADVISED)
    cluster.wait_admitted("plain", ADVISED)
    hold_lease("vpa-updater")
    cluster.wait_admitted("plain", WRITTEN)
    assert plain.recommendation()["target"] == ADVISED
    cluster.api.delete("leases", cluster.namespace)


def test_one_aggregator_leads_and_daemons_evict_only_on_their_own_node(cluster, aggregator):
    def evict(node):
        with SimulatedDaemon(aggregator, node) as daemon:
            names = {key: victim["metadata"][key] for key in ("name", "uid")}
            daemon.send(eviction={"id": 1, "namespace_name": cluster.namespace, "grace_seconds": 5, **names})
            return daemon.receive("eviction")["code"]

    def holder():
        return cluster.api.get("leases", NAMESPACE, ACCOUNT)["spec"]["holderIdentity"]

    start(cluster, aggregator)
    [victim] = cluster.deploy("web")
    refused = grpc.StatusCode.PERMISSION_DENIED.value[0]
    wait_for("the refusal", lambda: evict("node-2") == refused)
    assert uids(cluster.pods("web")) == uids([victim])
    assert evict(NODE) == 0
    assert not uids(cluster.pods("web")) & uids([victim])

    first = holder()
    with Aggregator() as second:
        second.start(*flags_for(cluster, second))
        assert holds_for(2.5, lambda: holder() == first)
        assert aggregator.stop() == 0
        wait_for("the second to lead", lambda: holder() not in ("", first), timeout=10)
