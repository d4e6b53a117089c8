"""The chart's life on a real node, by the commands of docs/installing.md."""

import json
import re
from contextlib import suppress
from datetime import datetime

import pytest

from lab import MIB, controller, load, pod, wait_for
from lab.adapters import api_service, wait_served
from lab.api import Api, ApiError
from lab.autoscaling import Vpa
from lab.host import announce
from lab.installing import shell
from lab.paths import REPOSITORY
from lab.services import services
from support.installed import TAINT, assert_no_trace, assert_rescues, marks, start_braked
from support.outcomes import assert_survive, wait_evicted

VOLUME = "/var/lib/lab-volume"


class Release:
    def __init__(self, node):
        self.node = node

    def run(self, command):
        return shell(command, self.node.admin_kubeconfig)

    def ask(self, where, arguments):
        return self.run(f"kubectl -n plimsoll exec {where} -- plimsoll {arguments}")

    def events(self, kind):
        lines = self.ask("deployment/plimsoll-aggregator", "events -o json").splitlines()
        return [
            each for each in (json.loads(line) for line in lines if line[0] == "{") if each["kind"] == kind
        ]

    def daemons(self):
        pods = self.node.api.items("pods", "plimsoll")
        return [each["metadata"] for each in pods if each["metadata"]["name"].startswith("plimsolld-")]

    def nudge(self):
        """Kubelet takes up a changed ConfigMap within 90 s, or whenever the pod changes."""
        self.run("kubectl -n plimsoll annotate pods --all --overwrite nudged=$RANDOM")

    def upgrade(self, flags):
        self.run(
            f"helm upgrade plimsoll manifests/chart -n plimsoll --reuse-values --wait --timeout 6m {flags}"
        )

    def forget(self):
        self.run("kubectl delete --ignore-not-found --wait=false daemonset,deployment,job --all -n plimsoll")
        self.node.clear()
        self.run(
            """kubectl delete --ignore-not-found namespace/plimsoll persistentvolume/lab node/other \
            mutatingwebhookconfiguration/plimsoll \
            {clusterrole,clusterrolebinding}/{plimsolld,plimsoll-{aggregator,viewer,uninstall}} \
            {clusterrole,clusterrolebinding}/plimsoll-metrics-{api,reader} \
            validatingadmissionpolicy{,binding}/{plimsolld-{pods,nodes,events},plimsoll-metrics-api}"""
        )
        self.node.guest.run(f"rm -rf {VOLUME} /var/lib/plimsoll")


@pytest.fixture
def release(node):
    announce(shell("packaging/image").splitlines()[-1])
    node.import_image((REPOSITORY / "build/plimsoll-image.tar").read_bytes())
    installed = Release(node)
    installed.forget()
    node.guest.run(f"mkdir {VOLUME}")
    here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["node"]}]}
    node.api.request(
        "POST",
        "/api/v1/persistentvolumes",
        {
            "metadata": {"name": "lab"},
            "spec": {
                "capacity": {"storage": "5Gi"},
                "accessModes": ["ReadWriteOnce"],
                "local": {"path": VOLUME},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}},
            },
        },
    )
    with services(node, "plimsoll"):
        yield installed
        with suppress(RuntimeError):
            print(node.guest.run("tail -n 40 /var/log/pods/plimsoll_*/*/*.log | cut -c -400"))
            print(installed.run("kubectl -n plimsoll get pods,events"))
    installed.forget()


def assert_confined(release, own_pod):
    """With the token that the daemon's pod really has."""
    node = release.node
    directory = f"/var/lib/kubelet/pods/{release.daemons()[0]['uid']}/volumes/kubernetes.io~projected"
    stolen = Api(
        node.api.port, node.authority.certificate, node.guest.run(f"cat {directory}/kube-api-*/token")
    )
    node.api.create({"kind": "Node", "metadata": {"name": "other"}})
    elsewhere = pod("elsewhere", load.hold(), "cpu=10m")
    elsewhere["spec"]["nodeName"] = "other"
    node.create(elsewhere)
    failed = {"status": {"phase": "Failed"}}
    larger = {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "20m"}}}]}}
    for resource, name, patch, why in [
        ("pods", "elsewhere/status", failed, "only the pods of its own node"),
        ("pods", "elsewhere/resize", larger, "only the pods of its own node"),
        ("pods", f"{own_pod.name}/status", {"metadata": {"labels": {"app": "database"}}}, "labels"),
        (
            "nodes",
            "other",
            {"spec": {"taints": [{"key": TAINT, "effect": "NoSchedule"}]}},
            "only its own node",
        ),
        ("nodes", "node/status", {"metadata": {"labels": {"trusted": "yes"}}}, "only taints and conditions"),
        ("nodes", "node", {"spec": {"taints": [{"key": TAINT, "effect": "NoExecute"}]}}, "none may evict"),
    ]:
        with pytest.raises(ApiError, match=f"403.*{why}"):
            stolen.patch(resource, node.namespace, name, patch)
    with pytest.raises(ApiError, match="403"):
        stolen.post("pods", node.namespace, "elsewhere/eviction", {"metadata": {"name": "elsewhere"}})
    node.api.delete("pods", node.namespace, "elsewhere")
    node.api.delete("nodes", name="other")


def roll_daemons(release):
    node = release.node
    [old] = release.daemons()
    [state] = node.api.get("pods", "plimsoll", old["name"])["status"]["containerStatuses"]
    log = node.guest.run("cat /var/log/pods/plimsoll_plimsolld-*/plimsolld/*.log")
    assert state["restartCount"] == 0, f"a reload has cost it its liveness probe:\n{log}"
    # Kubelet deletes the old pod's log, but not this second name for it.
    node.guest.run(f"ln -f /var/log/pods/plimsoll_{old['name']}_*/plimsolld/0.log /var/log/old-daemon.log")
    release.upgrade("--set-string daemon.podAnnotations.release=2")
    wait_for(
        "the old daemon to go", lambda: old["uid"] not in [each["uid"] for each in release.daemons()], 240
    )
    logs = (
        f"cat /var/log/old-daemon.log /var/log/pods/plimsoll_{release.daemons()[0]['name']}_*/plimsolld/0.log"
    )
    log = wait_for(
        "the new one to arm",
        lambda: re.search(
            r"(?s).* (\S+) info no longer guarding.*standing by.* (\S+) info armed", node.guest.run(logs)
        ),
        120,
    )
    stopped, armed = map(datetime.fromisoformat, log.groups())
    announce(
        f"unguarded during the upgrade: {(armed - stopped).total_seconds():.1f} s"
    )


@pytest.mark.cluster
def test_the_chart_is_tried_then_acts_and_is_upgraded_and_removed(node, release):
    release.run("kubectl apply -f manifests/namespace.yaml -f manifests/crds")
    release.run("helm install plimsoll manifests/chart -n plimsoll --set dryRun=true --wait --timeout 6m "
                "--set metricsApi.enabled=true,keda.enabled=true")
    web, leaker = node.start(
        controller("Deployment", pod("web", load.hold(20), "cpu=50m,memory=64Mi")),
        controller("Deployment", pod("leaker", load.leak(200, 850), "memory=32Mi")),
    )
    release.upgrade(f"--set 'daemon.config.eviction-hard=memory.available<{node.available_mib() - 750}Mi'")
    release.nudge()

    def reloaded():
        with suppress(RuntimeError):
            status = json.loads(release.ask("daemonset/plimsolld", "status -o json"))
            return status["signals"][0]["lineSource"] == "explicit" and status["aggregator"]["ok"]

    wait_for("the new line, and the aggregator", reloaded, 240, 2)
    checks = json.loads(release.ask("daemonset/plimsolld", "doctor -o json"))["checks"]
    assert [each for each in checks if each["verdict"] != "ok"] == []

    wait_served(node.api)
    assert web.name in release.run(f"kubectl top pods -n {node.namespace} -l app=web")
    assert "PRIVATE KEY" in release.run(
        "kubectl -n plimsoll exec deployment/plimsoll-aggregator -- plimsoll-aggregator --certify-keda")

    leaker.app.begin()
    assert (
        wait_for("a would-be eviction", lambda: release.events("would-evict"), 120, 2)[0]["pod"] == leaker.ref
    )
    assert_survive(leaker, web)
    assert marks(node) == set()

    release.upgrade("--set dryRun=false")
    release.nudge()
    wait_evicted(node, leaker, timeout=240)
    wait_for("the node's marks", lambda: marks(node) == {TAINT, "plimsoll.io/MemoryPressure"})
    node.running("leaker", other_than=leaker)
    node.api.delete("deployments", node.namespace, "leaker")

    rescued = start_braked(node, "rescued")
    assert_rescues(rescued)
    vpa = Vpa(node.api, node.namespace, "web", "InPlaceOrRecreate")
    vpa.recommend(cpu="100m", memory="96Mi")
    wait_for(
        "the resize",
        lambda: node.manifest(web)["status"]["containerStatuses"][0]["resources"]["requests"]
        == {"cpu": "100m", "memory": "96Mi"},
        120,
    )
    assert web.alive()
    template = node.api.get("deployments", node.namespace, "web")["spec"]["template"]
    template["metadata"] = node.manifest(web)["metadata"] | {"name": "next", "resourceVersion": "", "uid": ""}
    sized = node.api.post("pods", node.namespace, "?dryRun=All", template)
    assert sized["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "100m", "memory": "96Mi"}

    roll_daemons(release)
    assert "was evicted" in release.ask("daemonset/plimsolld", f"explain {leaker.ref}")
    assert rescued.app.cgroup.memory_max() > 200 * MIB
    assert_confined(release, web)

    braked = start_braked(node, "braked")
    # As a daemon that crashed would leave it.
    node.api.patch("nodes", "", "node", {"spec": {"taints": [{"key": TAINT, "effect": "PreferNoSchedule"}]}})
    farewell = release.run("helm uninstall plimsoll -n plimsoll --wait --timeout 6m")
    assert set(re.findall(rf"{node.namespace}/[\w-]+", farewell)) == {web.ref, rescued.ref}
    wait_for("the aggregator to stop", lambda: not node.guest.succeeds("pgrep plimsoll"))
    assert_no_trace(node, braked)
    kinds = "mutatingwebhookconfigurations,validatingadmissionpolicies,clusterroles,clusterrolebindings"
    assert "plimsoll" not in release.run(f"kubectl get {kinds} -o name")
    assert api_service(node.api) is None
    assert vpa.recommendation()
    node.api.delete("verticalpodautoscalers", node.namespace)
