"""Real nodes to test on: throwaway QEMU guests, cached in ~/.cache/plimsoll-lab.

With tests/ on the path, and after packaging/build:

    from lab import Daemon, cluster_node, load, pod, wait_for

    with cluster_node(memory_mib=2048, kubelet={"evictionHard": {"memory.available": "50Mi"}}) as node:
        web, leaker = node.start(
            pod("web", load.hold(100), requests="memory=128Mi"),
            pod("leaker", load.leak(rate=50, term="ignore")),
        )
        daemon = Daemon(node)
        daemon.start("--eviction-hard", "memory.available<300Mi")
        leaker.app.begin()
        wait_for("the eviction", lambda: node.evicted(leaker))
        assert web.alive() and node.kernel_oom_kills() == 0

Nodes
    cluster_node()  Debian 13, kubelet, the systemd driver, a real control plane on the host's
                    loopback. earlyoom is installed and disabled.
    runtime_node()  Debian 12, containerd alone, the cgroupfs driver. Pods start faster.

    Both (node.py): start, remove, clear, evicted, available_mib, kernel_oom_kills, logs;
    `guest` (guest.py: run, attempt, read, write, install) and `cri` (cri.py).
    A cluster also has (cluster.py): create, running, manifest, events, use_namespace,
    configure_kubelet, wait_schedulable, cut_api_server, restore_api_server, and `api` (api.py).

Pods
    specs.py builds manifests (pod, pod_of, container, controller), and load.py what they run
    (hold, leak, burst, fill, read_file, map_file, churn, spin; for disks and PIDs write,
    create_files, spike, build, multiply, spawn, bystander). A running Pod (pods.py) has a
    `cgroup` and `containers`, of which `app` is the first. A Container has `id`, `pid`, `cgroup`,
    begin, stop_working, progress, alive, wait_done and wait_gone.

Scarcity
    disks.py makes disks small, and pids.py makes PIDs few.

The product
    Daemon (daemon.py) installs the build in the guest: start, kill, start_again, stop, reset;
    cli, status, rank, decisions, resize, wait_tracked, wait_brake, metric.
    Aggregator (aggregator.py) runs on the host: start, kill, stop; cli, events, page, metric, and
    reach_from(node), which gives the flags that lead a guest's daemon to it.
    SimulatedDaemon (simulated.py) speaks a daemon's side of the protocol.
    autoscaling.py lets it into a cluster, and makes VPAs. lifecycle.control_plane() needs no guest.
    adapters.py leads the API server to its metrics.k8s.io, and calls it as KEDA would.

Nodes on paper
    paper.py has nodes that are only objects, for the real scheduler. random_drains.py drains random ones.

Keeping a lab up
    cd tests && python3 -m lab up cluster &      # also: ssh KIND, kubectl ..., down KIND
    PLIMSOLL_LAB=default python3 -m pytest e2e -k sidecar

    With PLIMSOLL_LAB set, cluster_node() and runtime_node() attach to the lab of that name if it
    is up, and ignore their arguments. PLIMSOLL_BUILD names another build directory than build/.
"""

from . import load
from .access import Credentials
from .aggregator import Aggregator
from .cluster import ClusterNode
from .daemon import Daemon
from .lifecycle import cluster_node, runtime_node
from .node import Node
from .pods import Cgroup, Container, Pod
from .runtime import RuntimeNode
from .simulated import SimulatedDaemon
from .specs import MIB, Json, container, controller, pod, pod_of, to_bytes, to_millicores
from .waiting import holds_for, wait_for

__all__ = [
    "MIB", "Aggregator", "Cgroup", "ClusterNode", "Container", "Credentials", "Daemon", "Json", "Node",
    "Pod", "RuntimeNode", "SimulatedDaemon", "cluster_node", "container", "controller", "holds_for",
    "load", "pod", "pod_of", "runtime_node", "to_bytes", "to_millicores", "wait_for",
]
