"""Whether cgroups, the runtime and the API server tell the same story about a pod's resources."""

from contextlib import suppress

from lab import ClusterNode, to_bytes, to_millicores, wait_for
from lab.specs import all_containers


def _numbers(resource_list):
    parsers = {"memory": to_bytes, "cpu": to_millicores}
    return {name: parsers[name](quantity) for name, quantity in resource_list.items()}


def _present(memory, cpu):
    return {name: value for name, value in (("memory", memory), ("cpu", cpu)) if value and value > 0}


def _resources(holder):
    return {side: _numbers(holder.get("resources", {}).get(side, {})) for side in ("requests", "limits")}


def _named(entries, name):
    return next(each for each in entries if each["name"] == name)


def spec_of(node, pod, container="app"):
    """Requests and limits from the pod's spec, in bytes and millicores."""
    return _resources(_named(all_containers(node.manifest(pod)), container))


def limits_of(cgroup):
    return _present(cgroup.memory_max(), cgroup.cpu_max())


def disagreements(node, pod):
    found = []

    def compare(what, value, expected):
        if value != expected:
            found.append(f"{what} has {value}, not {expected}")

    enforced = {name: limits_of(each.cgroup) for name, each in pod.containers.items()}
    everywhere = [name for name in ("memory", "cpu") if all(name in each for each in enforced.values())]
    total = {name: sum(each[name] for each in enforced.values()) for name in everywhere}
    compare("the pod's cgroup", limits_of(pod.cgroup), total)

    for name, container in pod.containers.items():
        stored = node.cri.resources(container.id)
        millicores = stored["cpu_quota"] * 1000 // (stored["cpu_period"] or 100_000)
        compare(f"{name}'s runtime", _present(stored["memory_limit_in_bytes"], millicores), enforced[name])

    if isinstance(node, ClusterNode):
        manifest = node.manifest(pod)
        states = manifest["status"]["containerStatuses"] + manifest["status"].get("initContainerStatuses", [])
        for name in pod.containers:
            spec = _resources(_named(all_containers(manifest), name))
            compare(f"{name}'s spec", spec["limits"], enforced[name])
            compare(f"{name}'s status", _resources(_named(states, name)), spec)
    return found


def assert_agreement(node, pod):
    assert pod.alive(), "a container was killed or restarted"
    assert disagreements(node, pod) == []


def wait_agreement(node, pod, timeout=90):
    with suppress(TimeoutError):
        wait_for("agreement", lambda: not pod.alive() or not disagreements(node, pod), timeout, 0.5)
    assert_agreement(node, pod)
