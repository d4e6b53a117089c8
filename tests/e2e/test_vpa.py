"""VerticalPodAutoscalers on a real node."""

from contextlib import suppress

import pytest

from lab import MIB, controller, load, pod, to_bytes, wait_for
from lab.autoscaling import Vpa, admit, install_crd, start_leading
from lab.daemon import STATE
from support.agreement import spec_of, wait_agreement
from support.policies import hpa

pytestmark = pytest.mark.cluster

WRITTEN = {"requests": {"cpu": 20, "memory": 32 * MIB}, "limits": {"cpu": 200, "memory": 64 * MIB}}
ADVISED = {"requests": {"cpu": 30, "memory": 48 * MIB}, "limits": {"cpu": 300, "memory": 96 * MIB}}
ALONE = {"minReplicas": 1}


def deployment(name):
    return controller("Deployment", pod(name, load.hold(), "cpu=20m,memory=32Mi", "cpu=200m,memory=64Mi"))


def start(node, daemon, aggregator, *flags):
    install_crd(node.api)
    start_leading(aggregator, *admit(aggregator, node.api, node.authority), "--vpa-settle", "1s", *flags)
    daemon.start(*aggregator.reach_from(node), "--report-interval", "10s")


def test_every_update_mode(node, daemon, aggregator):
    """With kubernetes/autoscaler#2939: what an HPA scales on is left alone."""
    def vpa(name, mode, **options):
        return Vpa(node.api, node.namespace, name, mode, update=ALONE, **options)

    start(node, daemon, aggregator)
    boost = {"cpu": {"type": "Factor", "factor": 5}}
    vpas = {
        "off": vpa("off", "Off", startupBoost=boost),
        "initial": vpa("initial", "Initial"),
        "recreate": vpa("recreate", "Recreate"),
        "auto": vpa("auto", "Auto"),
        "either": vpa("either", "InPlaceOrRecreate"),
        "in-place": vpa("in-place", "InPlace"),
    }
    node.create(hpa("auto", "cpu", {"type": "Utilization", "averageUtilization": 60}))
    pods = dict(zip(vpas, node.start(*map(deployment, vpas))))
    annotations = node.manifest(pods["off"])["metadata"]["annotations"]
    assert annotations["plimsoll.io/cpu-boost"] == "app=20m:100m"
    wait_for("the boost to end", lambda: spec_of(node, pods["off"]) == WRITTEN)

    for each in vpas.values():
        each.recommend(cpu="30m", memory="48Mi")

    for name in ("either", "in-place"):
        wait_for(f"{name} to be resized", lambda: spec_of(node, pods[name]) == ADVISED)
    wait_for("auto to be resized", lambda: spec_of(node, pods["auto"])["requests"]["memory"] == 48 * MIB)
    assert spec_of(node, pods["auto"])["requests"]["cpu"] == 20
    assert "HorizontalPodAutoscaler/auto" in vpas["auto"].wait_event("LeftToHpa")
    assert spec_of(node, node.running("recreate", other_than=pods["recreate"])) == ADVISED
    for name in ("off", "initial", "auto", "either", "in-place"):
        wait_agreement(node, pods[name])
    assert spec_of(node, pods["off"]) == spec_of(node, pods["initial"]) == WRITTEN

    # More CPU than the node has left, though an empty one would have it.
    node.start(pod("hog", load.hold(), "cpu=1"))
    for name in ("in-place", "either"):
        vpas[name].recommend(cpu="1500m", memory="48Mi")
    node.remove(pods["initial"])

    assert "NoRoom" in vpas["in-place"].wait_event("NotResized")
    wait_for("the pod that cannot grow to be recreated", lambda: node.events(pods["either"], "EvictedByVPA"))
    assert spec_of(node, node.running("initial", other_than=pods["initial"])) == ADVISED
    assert pods["in-place"].alive()
    assert len(node.events(pods["in-place"], "ResizeRefused")) == 1

    # A daemon keeps its targets through a pause, a crash and the loss of the aggregator.
    assert daemon.cli("pause").code == 0
    vpas["in-place"].recommend(cpu="40m", memory="64Mi")
    kept = f"grep -q {64 * MIB} {STATE}/targets.json"
    wait_for("the target to be stored", lambda: node.guest.succeeds(kept))
    aggregator.kill()
    daemon.kill()
    daemon.start_again()
    assert spec_of(node, pods["in-place"]) == ADVISED
    assert daemon.cli("resume").code == 0
    wait_for("the kept target to be applied", lambda: pods["in-place"].app.cgroup.memory_max() == 128 * MIB)
    wait_agreement(node, pods["in-place"])


@pytest.mark.cluster(extended=True)
def test_kills_and_peaks_raise_the_recommendation(node, daemon, aggregator):
    """kubernetes/autoscaler#4981 and #9521, and robusta-dev/krr#110"""
    def vpa(name, mode, most=None, **options):
        policy = {"controlledResources": ["memory"], "maxAllowed": most or {}}
        return Vpa(node.api, node.namespace, name, mode, recommender="plimsoll", policy=policy, **options)

    def greedy(name, **options):
        return pod(name, load.hold(100), limits="memory=32Mi", **options)

    start(node, daemon, aggregator, "--probation-days", "0")
    vpa("crashing", "InPlace")
    vpa("job", "Initial", kind="batch/v1/Job")
    capped = vpa("capped", "InPlace", most={"memory": "64Mi"})
    peaky = vpa("peaky", "Initial")

    brief_peak = pod("peaky", load.fill(150), limits="memory=400Mi", tmpfs=True)
    [first] = node.start(controller("Deployment", brief_peak))
    daemon.wait_tracked(first)
    first.app.begin()
    first.app.wait_done()
    node.guest.run(f"truncate --size=0 /proc/{first.app.pid}/root/scratch/fill")

    job = controller("Job", greedy("job", restart="Never"))
    job["spec"]["backoffLimit"] = 4
    node.create(job)
    for name in ("crashing", "capped"):
        node.create(controller("Deployment", greedy(name)))

    wait_for("the cap to be blamed", lambda: "OOM-killed" in capped.conditions().get("Capped", ""))
    assert capped.recommendation()["target"] == {"memory": "64Mi"}
    capped.edit({"spec": {"resourcePolicy": None}})

    def advised():
        return to_bytes(peaky.recommendation().get("target", {}).get("memory", "0"))

    with suppress(TimeoutError):
        wait_for("the peak to count", lambda: advised() > 150 * MIB, timeout=120)
    assert advised() > 150 * MIB, aggregator.output("report", "-o", "csv")
    node.remove(first)
    second = node.running("peaky", other_than=first)
    assert second.app.cgroup.memory_max() < 400 * MIB
    second.app.begin()
    second.app.wait_done()

    for name in ("crashing", "job", "capped"):
        assert 100 * MIB < node.running(name).app.cgroup.memory_max() < 300 * MIB, name
    assert not aggregator.events("recreate")
