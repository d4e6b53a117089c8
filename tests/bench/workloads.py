"""Pods that several measures run, and the questions that they ask about them."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from lab import ClusterNode, Container, Json, Pod, pod, to_bytes, to_millicores, wait_for
from lab.load import Phase, Progress

RESCUE_CEILING = "plimsoll.io/rescue-ceiling"


def rescuable(name: str, work: list[str], limit_mib: int, restart: str = "Always") -> Json:
    """A Burstable pod whose limit may be doubled."""
    sizes = f"memory={limit_mib // 2}Mi", f"memory={limit_mib}Mi"
    return pod(name, work, *sizes, annotations={RESCUE_CEILING: "2x"}, restart=restart)


def start_when_admitted(node: ClusterNode, *manifests: Json) -> list[Pod]:
    """After a leak kubelet refuses pods for some seconds, which the node's status shows only later."""
    def attempt() -> list[Pod]:
        node.wait_schedulable()
        try:
            return node.start(*manifests)
        except RuntimeError as error:
            if "Pressure" not in str(error):
                raise
        for manifest in manifests:
            node.api.delete("pods", node.namespace, manifest["metadata"]["name"])
        return []

    return wait_for("kubelet to admit the pods", attempt, timeout=120, interval=5)


def comes_true(probe: Callable[[], object], timeout: float) -> bool:
    """Like `wait_for`, where a timeout is a result and not a failure."""
    with suppress(TimeoutError):
        return bool(wait_for("a result", probe, timeout, interval=0.3))
    return False


def wait_braked(pod: Pod) -> None:
    wait_for(f"a brake on {pod.name}", pod.app.cgroup.memory_high)


def outcome(app: Container) -> Progress | None:
    """Waits for the work to end. None if the container died."""
    with suppress(RuntimeError, ValueError):
        wait_for(f"{app.name} to finish", lambda: app.progress().phase == Phase.DONE, 180, interval=0.5)
        return app.progress()
    return None


def speed(app: Container, seconds: float) -> float:
    """Steps a second."""
    earlier = app.progress()
    time.sleep(seconds)
    return app.progress().rate_since(earlier)


def container_status(node: ClusterNode, pod: Pod) -> Json:
    return dict(node.manifest(pod)["status"]["containerStatuses"][0])


def undisturbed(node: ClusterNode, pod: Pod) -> bool:
    """Whether the pod was neither killed, restarted nor evicted."""
    return pod.alive() and not node.evicted(pod) and container_status(node, pod)["restartCount"] == 0


def amounts(resources: Json) -> dict[str, dict[str, int]]:
    """Requests and limits in bytes and millicores."""
    parsers = {"memory": to_bytes, "cpu": to_millicores}
    return {
        side: {name: parsers[name](quantity) for name, quantity in resources.get(side, {}).items()}
        for side in ("requests", "limits")
    }


def agreed_resources(node: ClusterNode, pod: Pod) -> dict[str, dict[str, int]] | None:
    """The resources of a pod's one container, if its spec, its status and both cgroups agree on them."""
    manifest = node.manifest(pod)
    spec = amounts(manifest["spec"]["containers"][0]["resources"])
    status = amounts(manifest["status"]["containerStatuses"][0].get("resources", {}))
    memory, cpu = spec["limits"].get("memory"), spec["limits"].get("cpu")
    # Whenever systemd rewrites a unit's limits, it rounds the CPU quota up to a whole percent.
    limits = {(memory, cpu), (memory, cpu and math.ceil(cpu / 10) * 10)}
    cgroups = (pod.cgroup, pod.app.cgroup)
    with suppress(RuntimeError):
        if status == spec and all((each.memory_max(), each.cpu_max()) in limits for each in cgroups):
            return spec
    return None


def patch_resources(node: ClusterNode, pod: Pod, resources: Json) -> None:
    """A bare `pods/resize`, which kubelet carries out."""
    patch = {"spec": {"containers": [{"name": pod.app.name, "resources": resources}]}}
    node.api.patch("pods", pod.namespace, f"{pod.name}/resize", patch)
