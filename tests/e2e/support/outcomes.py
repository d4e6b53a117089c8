"""Waits and assertions about how pods end."""

from lab import holds_for, wait_for


def wait_evicted(node, pod, timeout=90):
    pod.app.wait_gone(timeout)
    wait_for(f"the eviction of {pod.name} to be on record", lambda: node.evicted(pod), timeout)


def assert_survive(*pods, seconds=2):
    """A second victim would go soon after the first, so keep watching."""
    holds_for(seconds, lambda: all(pod.alive() for pod in pods))
    assert [pod.name for pod in pods if not pod.alive()] == []


def victims(daemon):
    return [each["pod"] for each in daemon.decisions("evict")]


def wait_oom_killed(pod, timeout=60):
    """The process ends, and it was the kernel that ended it. For a pod whose cgroup stays."""
    pod.app.wait_gone(timeout)
    assert pod.cgroup.counters("memory.events")["oom_kill"] > 0


def wait_event(node, pod, reason):
    return wait_for(f"a {reason} Event about {pod.name}", lambda: node.events(pod, reason))[0]


def marks(node, resource="Memory"):
    """The effect of the daemon's taint on the node, and the status of its condition."""
    taint = f"status-taint.cluster-autoscaler.kubernetes.io/plimsoll-{resource.lower()}-pressure"
    condition = f"plimsoll.io/{resource}Pressure"
    manifest = node.api.get("nodes", name="node")
    effects = [each["effect"] for each in manifest["spec"].get("taints", []) if each["key"] == taint]
    conditions = manifest["status"]["conditions"]
    return effects + [each["status"] for each in conditions if each["type"] == condition]


def assert_outcome(reply, exit_code, outcome, reason=None):
    """`reply` comes from `Daemon.resize`."""
    assert (reply["exit"], reply["outcome"]) == (exit_code, outcome), reply
    assert reason is None or reply["reason"] == reason, reply


def assert_done(reply):
    assert_outcome(reply, 0, "done")


def assert_refused(reply, reason):
    assert_outcome(reply, 1, "refused", reason)
