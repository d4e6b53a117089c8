"""What an installed Plimsoll must do, and must not leave behind."""

from lab import MIB, load, wait_for
from support.outcomes import assert_survive, wait_evicted
from support.policies import rescuable

TAINT = "status-taint.cluster-autoscaler.kubernetes.io/plimsoll-memory-pressure"


def assert_evicts(node, leaker, bystander):
    before = node.kernel_oom_kills()
    leaker.app.begin()
    wait_evicted(node, leaker, timeout=180)
    assert_survive(bystander)
    assert node.kernel_oom_kills() == before


def start_braked(node, name):
    [pod] = node.start(rescuable(name, load.burst(200)))
    wait_for("the brake to be set", pod.app.cgroup.memory_high, timeout=120)
    return pod


def assert_rescues(pod):
    pod.app.begin()
    pod.app.wait_done()
    assert pod.alive() and pod.app.cgroup.memory_max() > 200 * MIB


def marks(node):
    [found] = [each for each in node.api.items("nodes") if each["metadata"]["name"] == "node"]
    names = [each["key"] for each in found["spec"].get("taints", [])]
    names += [each["type"] for each in found["status"]["conditions"]]
    return {name for name in names if "plimsoll" in name}


def assert_no_trace(node, braked):
    assert not node.guest.succeeds("pgrep plimsoll")
    assert marks(node) == set()
    assert braked.alive() and not braked.app.cgroup.memory_high()
    wait_for("the probes to go", lambda: "plim_" not in node.guest.run("bpftool prog show"))
