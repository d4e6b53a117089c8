"""Nodes that exist only as objects, for the real control plane, and a stand-in for their kubelets.

    with control_plane() as plane, PaperNodes(plane) as paper:
        paper.add_node("worker-1")
        paper.api.create(workload("ReplicaSet", "web", 2), paper.add_namespace("shop"))
        paper.settle()
        plan = paper.dry_run("worker-1")
"""

import http.client
import json
import socket
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from .api import ApiError
from .control_plane import ControlPlane
from .paths import built
from .specs import Json, container, controller
from .waiting import wait_for

HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
# A pod with the first of these labels never gets ready, and one with the second never ends.
UNREADY, STUCK = "unready", "stuck"
CONTROLLERS = ["deployments", "replicasets", "statefulsets", "daemonsets", "jobs"]


def workload(kind: str, name: str, replicas: int = 1, requests: str = "", limits: str = "",
             labels: dict[str, str] | None = None, **spec: Any) -> Json:
    """A controller, or with the kind "Pod" a bare pod. `spec` has fields of the pod's."""
    template: Json = {
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name} | (labels or {}), "annotations": {}},
        "spec": {"containers": [container("app", [], requests, limits)],
                 "restartPolicy": "Never" if kind == "Job" else "Always",
                 "automountServiceAccountToken": False, **spec},
    }
    if kind == "Pod":
        return template
    made = controller(kind, template)
    if kind != "DaemonSet":
        made["spec"]["parallelism" if kind == "Job" else "replicas"] = replicas
    return made


def budget(name: str, app: str = "", **spec: object) -> Json:
    selector = {"matchLabels": {"app": app or name}}
    return {"kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": {"selector": selector, **spec}}


def pod_term(app: str, key: str = HOSTNAME) -> Json:
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}


def node_terms(key: str, operator: str, *values: str) -> Json:
    test = {"key": key, "operator": operator, "values": values}
    return {"nodeSelectorTerms": [{"matchExpressions": [test]}]}


def condition(pod: Json, name: str) -> str:
    return next((each["status"] for each in pod["status"].get("conditions", []) if each["type"] == name), "")


def is_serving(pod: Json) -> bool:
    return condition(pod, "Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


class PaperNodes(ExitStack):
    """A pod starts as soon as it has a node, and ends as soon as it is deleted."""

    def __init__(self, plane: ControlPlane) -> None:
        super().__init__()
        self.api = plane.api.keeping_connections()
        self.kubeconfig = plane.admin_kubeconfig
        # Every change to a pod, in order: its type and the pod.
        self.history: list[tuple[str, Json]] = []
        self.start_delay = 0.0
        self._pods: dict[str, Json] = {}
        self._namespaces: list[str] = []
        self._changed = time.monotonic()
        watch = self.api.connect()
        self.api.send(watch, "GET", "/api/v1/pods?watch=true&timeoutSeconds=86400")
        watch.sock.settimeout(None)
        self._following = self.enter_context(ThreadPoolExecutor(1)).submit(self._follow, watch.getresponse())
        self.callback(socket.socket.shutdown, watch.sock, socket.SHUT_RDWR)

    def add_node(self, name: str, size: Json | None = None, labels: Json | None = None,
                 **spec: object) -> None:
        capacity = {"cpu": "4", "memory": "8Gi", "pods": "110"} | (size or {})
        self.api.create({
            "kind": "Node", "metadata": {"name": name, "labels": {HOSTNAME: name} | (labels or {})},
            "spec": spec,
            "status": {"capacity": capacity, "conditions": [{"type": "Ready", "status": "True"}]},
        })
        # Admission taints a new node as not ready.
        self.api.patch("nodes", "", name, {"spec": {"taints": spec.get("taints")}})

    def add_namespace(self, name: str) -> str:
        self.api.ensure({"kind": "Namespace", "metadata": {"name": name}})
        self.api.ensure({"kind": "ServiceAccount", "metadata": {"name": "default"}}, name)
        self._namespaces.append(name)
        return name

    def add_volume(self, namespace: str, claim: str, key: str, value: str) -> None:
        """A claim, and its volume, which only nodes with that label can use."""
        common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        name = f"{namespace}-{claim}"
        self.api.create({"kind": "PersistentVolume", "metadata": {"name": name}, "spec": common | {
            "capacity": {"storage": "1Gi"}, "local": {"path": "/data"},
            "nodeAffinity": {"required": node_terms(key, "In", value)}}})
        # A claim that comes before the controller has seen its volume waits 15 s.
        volume = partial(self.api.get, "persistentvolumes", "", name)
        wait_for(name, lambda: bool(volume()["status"]["phase"] == "Available"), interval=0.02)
        spec = common | {"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}
        made = {"kind": "PersistentVolumeClaim", "metadata": {"name": claim}, "spec": spec}
        self.api.create(made, namespace)

    def pods(self, namespace: str = "") -> list[Json]:
        return [pod for pod in list(self._pods.values()) if namespace in ("", pod["metadata"]["namespace"])]

    def settle(self, quiet: float = 0.5, timeout: float = 90) -> None:
        """Waits until the controllers and the scheduler have had their say, and then changed no pod."""
        def settled() -> bool:
            if self._following.done():
                raise RuntimeError("the watch of pods has ended") from self._following.exception()
            changed = self._changed
            return time.monotonic() > changed + quiet and not self._unsettled() and changed == self._changed

        self._changed = time.monotonic()
        try:
            wait_for("the cluster to settle", settled, timeout)
        except TimeoutError as error:
            raise TimeoutError(f"{error}: {self._unsettled() or self.history[-3:]}") from None

    def clear(self) -> None:
        for namespace in self._namespaces:
            for resource in [*CONTROLLERS, "poddisruptionbudgets", "pods"]:
                self.api.delete(resource, namespace)
        self.api.delete("nodes")
        self._namespaces.clear()
        self.history.clear()

    def command(self, *words: str) -> list[str]:
        return [str(built("bin/plimsoll")), *words, "--kubeconfig", str(self.kubeconfig)]

    def cli(self, *words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(self.command(*words), capture_output=True, text=True, timeout=120)

    def dry_run(self, *words: str) -> dict[str, Json]:
        """By NAMESPACE/POD."""
        done = self.cli("drain", "--dry-run", "-o", "json", *words)
        return {each["pod"]: each for each in json.loads(done.stdout)["pods"]}

    def _unsettled(self) -> Json | None:
        """An object on which somebody has yet to act."""
        pods = [each for each in self.pods() if each["metadata"]["namespace"] in self._namespaces]
        for pod in pods:
            ending = "deletionTimestamp" in pod["metadata"] and STUCK not in pod["metadata"]["labels"]
            if ending or (pod["status"]["phase"] != "Running" and condition(pod, "PodScheduled") != "False"):
                return pod
        for claim in self.api.items("persistentvolumeclaims"):
            if claim["status"]["phase"] != "Bound" and claim["metadata"]["namespace"] in self._namespaces:
                return claim
        owned = Counter(owner["uid"] for pod in pods for owner in pod["metadata"].get("ownerReferences", []))
        for each in [*self.api.items("replicasets"), *self.api.items("statefulsets")]:
            in_order = each["spec"].get("podManagementPolicy") == "OrderedReady"
            if owned[each["metadata"]["uid"]] < (1 if in_order else each["spec"]["replicas"]):
                return each
        budgets = self.api.items("poddisruptionbudgets")
        return next((each for each in budgets if "conditions" not in each["status"]), None)

    def _follow(self, events: http.client.HTTPResponse) -> None:
        for line in events:
            event = json.loads(line)
            pod = event["object"]
            self._changed = time.monotonic()
            self.history.append((event["type"], pod))
            if event["type"] == "DELETED":
                self._pods.pop(pod["metadata"]["uid"], None)
            else:
                self._pods[pod["metadata"]["uid"]] = pod
                self._tend(pod)

    def _tend(self, pod: Json) -> None:
        metadata = pod["metadata"]
        if "deletionTimestamp" in metadata:
            if metadata["deletionGracePeriodSeconds"] > 0 and STUCK not in metadata["labels"]:
                self.api.delete("pods", metadata["namespace"], metadata["name"])
        elif "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending":
            if self.start_delay:
                threading.Timer(self.start_delay, self._start, [metadata]).start()
            else:
                self._start(metadata)

    def _start(self, metadata: Json) -> None:
        ready = {"type": "Ready", "status": str(UNREADY not in metadata["labels"])}
        patch = {"metadata": {"uid": metadata["uid"]}, "status": {"phase": "Running", "conditions": [ready]}}
        # It may be gone by now.
        with suppress(ApiError):
            self.api.patch("pods", metadata["namespace"], f"{metadata['name']}/status", patch)
