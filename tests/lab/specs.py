"""Pod manifests. Both kinds of node run the same ones."""

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from .load import IMAGE

Json = dict[str, Any]

MIB = 1 << 20
_SUFFIXES = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "Ki": 1 << 10, "Mi": MIB, "Gi": 1 << 30}


def to_bytes(quantity: str) -> int:
    number = re.split("[kKMG]", quantity)[0]
    return int(Fraction(number) * _SUFFIXES[quantity.removeprefix(number)])


def to_millicores(quantity: str) -> int:
    return int(quantity[:-1]) if quantity.endswith("m") else int(Fraction(quantity) * 1000)


def _resource_list(text: str) -> dict[str, str]:
    return dict(item.split("=") for item in text.split(",") if item)


def container(name: str, work: Sequence[str], requests: str = "", limits: str = "", **fields: Any) -> Json:
    """`requests` and `limits` read like "cpu=100m,memory=64Mi". A request defaults to its limit."""
    return {
        "name": name,
        "image": IMAGE,
        "imagePullPolicy": "Never",
        "args": list(work),
        "resources": {
            "requests": _resource_list(limits) | _resource_list(requests),
            "limits": _resource_list(limits),
        },
        **fields,
    }


def pod_of(
    name: str,
    containers: Sequence[Json],
    *,
    sidecars: Sequence[Json] = (),
    annotations: dict[str, str] | None = None,
    priority: int = 0,
    restart: str = "Always",
    tmpfs: bool = False,
    empty_dir: bool = False,
    host_path: str = "",
) -> Json:
    """A pod of several containers. They share `tmpfs` at /scratch, `empty_dir` at /volume
    and the node's directory `host_path` at /host."""
    volumes: list[Json] = []
    if tmpfs:
        volumes.append({"name": "scratch", "emptyDir": {"medium": "Memory"}})
    if empty_dir:
        volumes.append({"name": "volume", "emptyDir": {}})
    if host_path:
        volumes.append({"name": "host", "hostPath": {"path": host_path, "type": "DirectoryOrCreate"}})
    mounts = [{"name": each["name"], "mountPath": f"/{each['name']}"} for each in volumes]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}, "annotations": annotations or {}},
        "spec": {
            "containers": [each | {"volumeMounts": mounts} for each in containers],
            "initContainers": [each | {"restartPolicy": "Always"} for each in sidecars],
            "volumes": volumes,
            "priority": priority,
            "restartPolicy": restart,
            # The workload uses neither a network nor a token, and both slow a pod's start.
            "hostNetwork": True,
            "automountServiceAccountToken": False,
        },
    }


def pod(name: str, work: Sequence[str], requests: str = "", limits: str = "", **options: Any) -> Json:
    """A pod of one container, "app". The options are those of `pod_of`."""
    return pod_of(name, [container("app", work, requests, limits)], **options)


def under_crun(manifest: Json) -> Json:
    """The same pod, run by crun in place of runc. Only the cluster's guest has it."""
    return manifest | {"spec": manifest["spec"] | {"runtimeClassName": "crun"}}


def controller(kind: str, template: Json) -> Json:
    """A Deployment, StatefulSet or Job that keeps one pod like `template`."""
    metadata = template["metadata"]
    inherited = {key: metadata[key] for key in ("labels", "annotations")}
    spec: Json = {"template": {"metadata": inherited, "spec": template["spec"]}}
    if kind == "Job":
        spec["backoffLimit"] = 0
    else:
        spec["selector"] = {"matchLabels": metadata["labels"]}
    version = "batch/v1" if kind == "Job" else "apps/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": metadata["name"]}, "spec": spec}


def all_containers(manifest: Json) -> list[Json]:
    return [*manifest["spec"]["containers"], *manifest["spec"].get("initContainers", [])]


def qos_class(manifest: Json) -> str:
    resources = [each["resources"] for each in all_containers(manifest)]
    if not any(each["requests"] for each in resources):
        return "BestEffort"
    if all(each["requests"] == each["limits"] and len(each["limits"]) == 2 for each in resources):
        return "Guaranteed"
    return "Burstable"
