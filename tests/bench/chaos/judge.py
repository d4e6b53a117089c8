"""What a round has left behind, as the kernel and the API server have it."""

from contextlib import suppress

from lab import Json, Pod, to_bytes
from lab.load import Phase

from .stage import Stage


def _is_disrupted(manifest: Json) -> bool:
    conditions = manifest["status"].get("conditions", [])
    return any((each["type"], each["status"]) == ("DisruptionTarget", "True") for each in conditions)


def _manifests(stage: Stage) -> dict[str, Json]:
    return {each["metadata"]["uid"]: each for each in stage.node.api.items("pods", stage.node.namespace)}


def lost_by_runtime(stage: Stage) -> list[str]:
    """A containerd that restarts can fail to find a sandbox's shim, and kubelet then starts the pod anew."""
    return [each.name for each in stage.bystanders
            if not each.alive() and stage.node.events(each, "SandboxChanged")]


def wrong_victims(stage: Stage, journal: list[Json]) -> list[str]:
    """The leaker has the lowest priority of those that may go, and its end always cures the shortage."""
    named = {each["pod"] for each in journal if each["kind"] == "evict" and "/leaker-" not in each["pod"]}
    others = (each for uid, each in _manifests(stage).items() if uid != stage.cast.leaker.uid)
    marked = {each["metadata"]["name"] for each in others
              if _is_disrupted(each) or each["status"]["phase"] == "Failed"}
    dead = {each.name for each in stage.bystanders if not each.alive()} - set(lost_by_runtime(stage))
    return sorted(named | marked | dead)


def leakers_fate(stage: Stage) -> str:
    manifest = _manifests(stage).get(stage.cast.leaker.uid)
    if manifest is None:
        return "deleted"
    status = manifest["status"]
    if status["phase"] in ("Failed", "Succeeded"):
        if stage.cast.leaker.cgroup.populated():
            return "half evicted"
        marked = status.get("reason") == "Evicted" or _is_disrupted(manifest)
        return "evicted" if marked and status["phase"] == "Failed" else "ended"
    if _is_disrupted(manifest):
        return "half evicted"
    # Killed before anything was stored or sent, it is simply a container that has restarted.
    running = all("running" in each["state"] for each in status["containerStatuses"])
    return "untouched" if stage.cast.leaker.alive() else "restarted" if running else "restarting"


def _is_throttled(stage: Stage, pod: Pod, scope: str) -> bool:
    """A brake holds only what grows, and a partial lift can leave a finished burst on either side of it."""
    with suppress(ValueError, RuntimeError):
        script = f"cat {scope}/memory.high; grep -w anon {scope}/memory.stat"
        high, _, used = stage.guest.attempt(script).stdout.split()
        if high != "max" and int(used) >= int(high) * 0.95:
            return pod.app.progress().phase != Phase.DONE
    return False


def _limit_troubles(stage: Stage, pod: Pod, manifest: Json) -> list[str]:
    [container], [status] = manifest["spec"]["containers"], manifest["status"]["containerStatuses"]
    wanted = to_bytes(container["resources"]["limits"]["memory"])
    scope = f"{pod.cgroup.path}/cri-containerd-{status.get('containerID', '').rpartition('/')[2]}.scope"
    # A container that waits to restart has no cgroup, and only crun's has a child.
    files = f"{pod.cgroup.path}/memory.max {scope}/memory.max {scope}/container/memory.max"
    limits = stage.guest.attempt(f"cat {files}").stdout.split()
    troubles = [] if set(limits) <= {str(wanted)} else [f"{pod.name} has {limits}, and its spec {wanted}"]
    if _is_throttled(stage, pod, scope):
        troubles.append(f"{pod.name} is throttled")
    return troubles


def troubles(stage: Stage) -> list[str]:
    """Each must pass by itself."""
    manifests = _manifests(stage)
    found = [trouble for pod in (stage.bystanders[0], stage.cast.burster)
             for trouble in _limit_troubles(stage, pod, manifests[pod.uid])]
    fate = leakers_fate(stage)
    if fate in ("half evicted", "restarting"):
        found.append(f"the leaker is {fate}")
    if stage.node.available_mib() < stage.line_mib:
        found.append("the shortage lasts")
    return found
