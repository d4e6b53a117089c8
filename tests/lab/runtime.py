"""A node with containerd alone. The lab plays kubelet: it lays out cgroups and calls CRI."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from .host import announce
from .node import Node
from .pods import Cgroup, Container, Pod
from .specs import Json, all_containers, qos_class, to_bytes, to_millicores
from .waiting import wait_for

CGROUPS = "/sys/fs/cgroup"
VOLUMES = "/run/volumes"
KUBELET_ROOT = "/var/lib/kubelet"
POD_LOGS = "/var/log/pods"
CPU_PERIOD_US = 100_000
PARENTS = {
    "Guaranteed": "/kubepods",
    "Burstable": "/kubepods/burstable",
    "BestEffort": "/kubepods/besteffort",
}
OOM_SCORE_ADJ = {"Guaranteed": -997, "Burstable": 900, "BestEffort": 1000}
NAMESPACES = {"namespace_options": {"network": "NODE", "pid": "CONTAINER"}}


class RuntimeNode(Node):
    kind = "runtime"

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self._requests: dict[tuple[str, str], Json] = {}  # To CreateContainer, by pod UID and name.

    def make_pod_parents(self) -> None:
        for parent in PARENTS.values():
            path = CGROUPS + parent
            self.guest.run(f"mkdir -p {path} && echo +cpu +memory +pids >{path}/../cgroup.subtree_control"
                           f" && echo +cpu +memory +pids >{path}/cgroup.subtree_control")

    def start(self, *manifests: Json) -> list[Pod]:
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(self._start_pod, manifests))

    def restart(self, pod: Pod) -> Pod:
        """Ends the first container and starts its next attempt. As under kubelet, the dead one stays."""
        app = pod.app
        app.signal("KILL")
        wait_for("the exit", lambda: "CONTAINER_EXITED" in self.cri.status(app.id).values())
        request = self._requests[pod.uid, app.name]
        request["config"]["metadata"]["attempt"] += 1
        successor = self._start_container(request, pod.cgroup)
        return replace(pod, containers=pod.containers | {app.name: successor})

    def remove(self, *pods: Pod) -> None:
        self._remove_uids([pod.uid for pod in pods])

    def clear(self) -> None:
        uids = [sandbox["metadata"]["uid"] for sandbox in self.cri.sandboxes()]
        try:
            self._remove_uids(uids)
        except TimeoutError as stuck:
            # One wedged shim must not fail every later test.
            announce(f"{stuck}; restarting containerd and its shims")
            self.guest.run(f"echo 1 >{CGROUPS}/kubepods/cgroup.kill")
            self.guest.run("systemctl kill --signal=KILL containerd; systemctl restart containerd")
            self.wait_runtime()
            self._remove_uids(uids)

    def evicted(self, pod: Pod) -> bool:
        states = [each["state"] for each in self.cri.sandboxes() if each["metadata"]["uid"] == pod.uid]
        return states == ["SANDBOX_NOTREADY"]

    def describe_pods(self) -> str:
        lines = [f"{each['metadata']['name']}: {each['state']}" for each in self.cri.sandboxes()]
        for each in self.cri.containers():
            pod_name = each["labels"]["io.kubernetes.pod.name"]
            lines.append(f"{pod_name}/{each['metadata']['name']}: {self.cri.status(each['id'])}")
        return "\n".join(lines)

    def _start_pod(self, manifest: Json) -> Pod:
        name, uid = manifest["metadata"]["name"], manifest["metadata"].get("uid") or str(uuid.uuid4())
        parent = f"{PARENTS[qos_class(manifest)]}/pod{uid}"
        cgroup = Cgroup(self.guest, CGROUPS + parent)
        self._make_pod_cgroup(cgroup, [_resources(each) for each in all_containers(manifest)])
        volumes = {each["name"]: self._make_volume(each, uid) for each in manifest["spec"]["volumes"]}
        logs = f"{POD_LOGS}/{self.namespace}_{name}_{uid}"
        self.guest.run("mkdir -p " + " ".join(f"{logs}/{each['name']}" for each in all_containers(manifest)))

        identity = {"name": name, "namespace": self.namespace, "uid": uid}
        sandbox = {
            "metadata": identity,
            "log_directory": logs,
            "labels": {f"io.kubernetes.pod.{key}": value for key, value in identity.items()},
            "annotations": _annotations(manifest),
            "linux": {"cgroup_parent": parent, "security_context": NAMESPACES},
        }
        sandbox_id = self.cri.call("RunPodSandbox", config=sandbox)["pod_sandbox_id"]
        containers = {}
        for spec in all_containers(manifest):
            config = _container_config(spec, sandbox, qos_class(manifest), volumes)
            request = {"pod_sandbox_id": sandbox_id, "config": config, "sandbox_config": sandbox}
            self._requests[uid, spec["name"]] = request
            containers[spec["name"]] = self._start_container(request, cgroup)
        return Pod(self.namespace, name, uid, cgroup, containers)

    def _make_volume(self, volume: Json, uid: str) -> str:
        if volume.get("emptyDir", {}).get("medium") == "Memory":
            self.guest.run(f"mkdir -p {VOLUMES}/{uid} && mount -t tmpfs -o size=100% none {VOLUMES}/{uid}")
            return f"{VOLUMES}/{uid}"
        empty_dir = f"{KUBELET_ROOT}/pods/{uid}/volumes/kubernetes.io~empty-dir/{volume['name']}"
        path: str = volume["hostPath"]["path"] if "hostPath" in volume else empty_dir
        self.guest.run(f"mkdir -p {path}")
        return path

    def _make_pod_cgroup(self, cgroup: Cgroup, resources: list[Json]) -> None:
        self.guest.run(f"mkdir -p {cgroup.path}")
        for file, field in (("memory.max", "memory_limit_in_bytes"), ("cpu.max", "cpu_quota")):
            if all(each[field] for each in resources):
                cgroup.write(file, sum(each[field] for each in resources))

    def _start_container(self, request: Json, parent: Cgroup) -> Container:
        metadata = request["config"]["metadata"]
        name = metadata["name"]
        request["config"]["log_path"] = f"{name}/{metadata['attempt']}.log"
        container_id = self.cri.call("CreateContainer", **request)["container_id"]
        self.cri.call("StartContainer", container_id=container_id)
        cgroup = Cgroup(self.guest, f"{parent.path}/{container_id}")
        return wait_for(f"container {name} to be ready", lambda: Container.find(name, container_id, cgroup))

    def _remove_uids(self, uids: list[str]) -> None:
        sandboxes = [each for each in self.cri.sandboxes() if each["metadata"]["uid"] in uids]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._remove_sandbox, sandboxes))

    def _remove_sandbox(self, sandbox: Json) -> None:
        def removed() -> bool:
            # containerd refuses while it is still handling a container's exit.
            try:
                self.cri.call("StopPodSandbox", pod_sandbox_id=sandbox["id"])
                self.cri.call("RemovePodSandbox", pod_sandbox_id=sandbox["id"])
            except OSError as refusal:
                refusals.add(str(refusal))
                return False
            return True

        uid = sandbox["metadata"]["uid"]
        refusals: set[str] = set()
        try:
            wait_for(f"pod {sandbox['metadata']['name']} to be removed", removed, timeout=30)
        except TimeoutError as stuck:
            raise TimeoutError(f"{stuck}; containerd said {sorted(refusals)}") from None
        delete_cgroups = f"find {CGROUPS}/kubepods -depth -type d -path '*/pod{uid}*' -delete"
        wait_for("a removed pod's cgroup to be free", lambda: self.guest.succeeds(delete_cgroups), timeout=30)
        self.guest.run(f"if [ -d {VOLUMES}/{uid} ]; then umount {VOLUMES}/{uid}; rmdir {VOLUMES}/{uid}; fi")
        self.guest.run(f"rm -rf {KUBELET_ROOT}/pods/{uid} {POD_LOGS}/*_{uid}")


def _annotations(manifest: Json) -> dict[str, str]:
    """CRI knows neither priority nor memory requests, so annotations carry them."""
    requests = (each["resources"]["requests"].get("memory", "0") for each in all_containers(manifest))
    annotations = {"plimsoll.io/priority": str(manifest["spec"]["priority"])}
    if request := sum(map(to_bytes, requests)):
        annotations["plimsoll.io/memory-request"] = str(request)
    return {**annotations, **manifest["metadata"]["annotations"]}


def _resources(spec: Json) -> Json:
    requests, limits = spec["resources"]["requests"], spec["resources"]["limits"]
    return {
        "cpu_period": CPU_PERIOD_US,
        "cpu_quota": to_millicores(limits.get("cpu", "0")) * CPU_PERIOD_US // 1000,
        "cpu_shares": max(2, to_millicores(requests.get("cpu", "0")) * 1024 // 1000),
        "memory_limit_in_bytes": to_bytes(limits.get("memory", "0")),
        "unified": {"memory.oom.group": "1"},
    }


def _container_config(spec: Json, sandbox: Json, qos: str, volumes: dict[str, str]) -> Json:
    mounts = spec.get("volumeMounts", [])
    return {
        "metadata": {"name": spec["name"], "attempt": 0},
        "image": {"image": spec["image"]},
        "args": spec["args"],
        "mounts": [{"container_path": m["mountPath"], "host_path": volumes[m["name"]]} for m in mounts],
        "labels": sandbox["labels"] | {"io.kubernetes.container.name": spec["name"]},
        "linux": {
            "resources": _resources(spec) | {"oom_score_adj": OOM_SCORE_ADJ[qos]},
            "security_context": NAMESPACES,
        },
    }
