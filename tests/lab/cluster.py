"""A node with a real kubelet, joined to the lab's control plane."""

import copy
import json
from pathlib import Path

from .api import Api
from .credentials import Authority
from .host import Children
from .node import NODE_NAME, Node
from .pods import Cgroup, Container, Pod
from .specs import Json, all_containers
from .waiting import wait_for

GUEST_API_PORT = 6443
KUBEPODS = "/sys/fs/cgroup/kubepods.slice"
KUBELET_CONFIG = "/etc/kubernetes/kubelet.yaml"
AUTHORITY = "/etc/kubernetes/ca.crt"
STATIC_PODS = "/etc/kubernetes/manifests"
KUBELET_DEFAULTS: Json = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "systemd",
    "staticPodPath": STATIC_PODS,
    "evictionPressureTransitionPeriod": "1s",
    "authentication": {"x509": {"clientCAFile": AUTHORITY}},
    "makeIPTablesUtilChains": False,
    "failSwapOn": False,
    # The lab's one image cannot be pulled again.
    "imageGCHighThresholdPercent": 100,
}


class ClusterNode(Node):
    kind = "cluster"
    _log_files = [*Node._log_files, "/var/log/kubelet.log"]
    # QEMU and the control plane, if this process started them.
    host_processes: Children

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self.authority = Authority(directory)
        self.api = Api(self.facts["api_port"], self.authority.certificate, self.facts["admin_token"])
        self.admin_kubeconfig = directory / "admin.conf"
        self._api_route = f"127.0.0.1:{GUEST_API_PORT}:127.0.0.1:{self.facts['api_port']}"

    def join(self, kubelet: Json) -> None:
        user = self.authority.certificate_user("kubelet", f"/O=system:nodes/CN=system:node:{NODE_NAME}")
        self.guest.write("/etc/kubernetes/kubelet.conf", self.authority.kubeconfig(GUEST_API_PORT, user))
        self.guest.write(AUTHORITY, self.authority.certificate.read_text())
        self.guest.run(f"mkdir -p {STATIC_PODS}")
        self.restore_api_server()
        self.configure_kubelet(kubelet)
        self.use_namespace("default")

    def configure_kubelet(self, settings: Json) -> None:
        """Restarts kubelet with these KubeletConfiguration fields. Pods keep running."""
        self.guest.write(KUBELET_CONFIG, json.dumps(KUBELET_DEFAULTS | settings))
        self.guest.run("systemctl stop kubelet; : >/var/log/kubelet.log; systemctl start kubelet")
        self.wait_kubelet()
        self.wait_schedulable()

    def wait_kubelet(self) -> None:
        """Until it has listed its pods. Its log must have been emptied as it was restarted."""
        wait_for("kubelet to start", lambda: self.guest.succeeds(
            "grep -q 'SyncLoop ADD.*source=\"api\"' /var/log/kubelet.log"), timeout=240, interval=0.5)

    def wait_schedulable(self) -> None:
        def schedulable(node: Json) -> bool:
            true = [each["type"] for each in node["status"]["conditions"] if each["status"] == "True"]
            barred = any(each["effect"] != "PreferNoSchedule" for each in node["spec"].get("taints", []))
            return [each for each in true if not each.startswith("plimsoll.io/")] == ["Ready"] and not barred

        wait_for("a schedulable node", lambda: any(map(schedulable, self.api.items("nodes"))), timeout=240)

    def cut_api_server(self) -> None:
        """To the guest the API server is down: connections are reset and refused. `api` still works."""
        self.guest.cancel_forward("-R", self._api_route)
        listening = f"ss -Hltn sport = :{GUEST_API_PORT}"
        wait_for("the API server's port to close", lambda: not self.guest.run(listening))
        self.guest.run(f"ss --kill -tn dport = :{GUEST_API_PORT}")

    def restore_api_server(self) -> None:
        self.guest.forward("-R", self._api_route)

    def use_namespace(self, name: str, annotations: dict[str, str] | None = None) -> None:
        """Makes a namespace the home of the pods that follow."""
        self.api.ensure({"kind": "Namespace", "metadata": {"name": name, "annotations": annotations or {}}})
        self.api.ensure({"kind": "ServiceAccount", "metadata": {"name": "default"}}, name)
        self.namespace = name

    def create(self, manifest: Json) -> Json:
        """Creates any object in the current namespace, without waiting."""
        manifest = copy.deepcopy(manifest)
        if manifest["kind"] == "Pod" and (priority := manifest["spec"].pop("priority", 0)):
            name = manifest["spec"]["priorityClassName"] = f"priority-{priority}"
            self.api.ensure({"kind": "PriorityClass", "metadata": {"name": name}, "value": priority})
        if handler := manifest.get("spec", {}).get("runtimeClassName"):
            self.api.ensure({"kind": "RuntimeClass", "metadata": {"name": handler}, "handler": handler})
        return self.api.create(manifest, self.namespace)

    def start(self, *manifests: Json) -> list[Pod]:
        """Also takes controllers (see `specs.controller`), and returns the pod of each."""
        for manifest in manifests:
            self.create(manifest)
        return [self.running(manifest["metadata"]["name"]) for manifest in manifests]

    def running(self, app: str, other_than: Pod | None = None, timeout: float = 240) -> Pod:
        """Waits for a ready pod with the label app=`app`, and returns its current containers."""
        def find() -> Pod | None:
            for found in self.api.items("pods", self.namespace):
                metadata = found["metadata"]
                if metadata["labels"]["app"] != app or (other_than and metadata["uid"] == other_than.uid):
                    continue
                if found["status"]["phase"] == "Failed" and "ownerReferences" not in metadata:
                    raise RuntimeError(f"pod {app} failed: {found['status'].get('message')}")
                if pod := self._ready_pod(found):
                    return pod
            return None

        return wait_for(f"pod {app} to run", find, timeout, interval=0.3)

    def manifest(self, pod: Pod) -> Json:
        """The pod as the API server has it now."""
        return self.api.get("pods", pod.namespace, pod.name)

    def events(self, pod: Pod, reason: str) -> list[Json]:
        events = self.api.items("events", pod.namespace)
        return [e for e in events if e["involvedObject"].get("name") == pod.name and e["reason"] == reason]

    def evicted(self, pod: Pod) -> bool:
        status = self.manifest(pod)["status"]
        return (status["phase"], status.get("reason")) == ("Failed", "Evicted")

    def remove(self, *pods: Pod) -> None:
        for pod in pods:
            self.api.delete("pods", pod.namespace, pod.name)
        self._kill_until_gone(" ".join(pod.cgroup.path for pod in pods))

    def clear(self) -> None:
        for resource in ("deployments", "replicasets", "statefulsets", "jobs", "pods"):
            for namespace in {each["metadata"]["namespace"] for each in self.api.items(resource)}:
                self.api.delete(resource, namespace)
        self._kill_until_gone(f"{KUBEPODS}/*-pod*.slice {KUBEPODS}/*/*-pod*.slice")

    def describe_pods(self) -> str:
        lines = []
        for pod in self.api.items("pods", self.namespace):
            resources = {each["name"]: each.get("resources") for each in all_containers(pod)}
            lines += [f"{pod['metadata']['name']}: {json.dumps(resources)}", json.dumps(pod["status"])]
        for event in self.api.items("events", self.namespace):
            about = event["involvedObject"].get("name")
            lines.append(f"{event.get('lastTimestamp')} {about} {event['reason']}: {event.get('message')}")
        return "\n".join(lines)

    def _kill_until_gone(self, cgroups: str) -> None:
        script = f"for pod in {cgroups}; do [ -d $pod ] && echo $pod && echo 1 >$pod/cgroup.kill; done"
        wait_for("kubelet to remove the pods", lambda: not self.guest.attempt(script).stdout, 180, 0.3)

    def _ready_pod(self, manifest: Json) -> Pod | None:
        metadata, status = manifest["metadata"], manifest["status"]
        states = [*status.get("containerStatuses", []), *status.get("initContainerStatuses", [])]
        if status["phase"] != "Running" or not all("running" in each["state"] for each in states):
            return None
        qos = status["qosClass"].lower()
        prefix = "kubepods" if qos == "guaranteed" else f"kubepods-{qos}.slice/kubepods-{qos}"
        cgroup = Cgroup(self.guest, f"{KUBEPODS}/{prefix}-pod{metadata['uid'].replace('-', '_')}.slice")
        ids = {each["name"]: each["containerID"].removeprefix("containerd://") for each in states}
        containers = {}
        for name in (each["name"] for each in all_containers(manifest)):
            scope = Cgroup(self.guest, f"{cgroup.path}/cri-containerd-{ids[name]}.scope")
            container = Container.find(name, ids[name], scope)
            if container is None:
                return None
            containers[name] = container
        return Pod(metadata["namespace"], metadata["name"], metadata["uid"], cgroup, containers)
