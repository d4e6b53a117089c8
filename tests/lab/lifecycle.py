"""Booting a node, or attaching to one that is kept up."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from . import host, load
from .cluster import ClusterNode
from .control_plane import ControlPlane
from .guest import boot_guest
from .images import image
from .node import METRICS_PORT, Node
from .paths import CACHE, LAB
from .releases import kubernetes_program
from .runtime import RuntimeNode
from .specs import Json
from .waiting import wait_for

DEFAULT_MEMORY_MIB = 2048


def kept_link(kind: str) -> Path:
    """Points at the directory of the lab that is kept up under the name in $PLIMSOLL_LAB."""
    return CACHE / f"kept-{os.environ.get('PLIMSOLL_LAB') or 'default'}-{kind}"


@contextmanager
def cluster_node(memory_mib: int = DEFAULT_MEMORY_MIB, kubelet: Json | None = None) -> Iterator[ClusterNode]:
    """Debian 13 with kubelet. `kubelet` holds KubeletConfiguration fields."""
    with ExitStack() as stack:
        kept = _kept_directory("cluster")
        children = host.Children(kept) if kept else _boot("cluster", memory_mib, stack)
        node = stack.enter_context(closing(ClusterNode(children.directory)))
        node.host_processes = children
        if not kept:
            _prepare(node)
            node.join(kubelet or {})
        yield node


@contextmanager
def runtime_node(memory_mib: int = DEFAULT_MEMORY_MIB) -> Iterator[RuntimeNode]:
    """Debian 12 with containerd alone."""
    with ExitStack() as stack:
        kept = _kept_directory("runtime")
        directory = kept or _boot("runtime", memory_mib, stack).directory
        node = stack.enter_context(closing(RuntimeNode(directory)))
        if not kept:
            _prepare(node)
            node.make_pod_parents()
        yield node


@contextmanager
def control_plane() -> Iterator[ControlPlane]:
    """The cluster's control plane, with no guest."""
    with tempfile.TemporaryDirectory(prefix="plimsoll-lab-") as directory, ExitStack() as stack:
        children = host.Children(Path(directory))
        stack.callback(children.stop)
        plane = ControlPlane(Path(directory), children)
        plane.start_api_server(image("cluster") / "etcd")
        plane.start_controllers()
        yield plane


@contextmanager
def fresh_node() -> Iterator[RuntimeNode]:
    """A runtime node that has never had the product, and a control plane for `add_kubelet`."""
    with ExitStack() as stack:
        directory = _boot("cluster", DEFAULT_MEMORY_MIB, stack, disk_kind="runtime").directory
        node = stack.enter_context(closing(RuntimeNode(directory)))
        node.kind = "fresh"
        _prepare(node)
        node.make_pod_parents()
        yield node


@contextmanager
def add_kubelet(node: RuntimeNode, kubelet: Json) -> Iterator[ClusterNode]:
    node.clear()
    node.guest.run("find /sys/fs/cgroup/kubepods -depth -type d -delete")
    node.guest.install(kubernetes_program("kubelet"), "/usr/local/bin/kubelet")
    overlay = LAB / "rootfs" / "cluster"
    for file in (each for each in overlay.rglob("*") if each.is_file()):
        node.guest.write(f"/{file.relative_to(overlay)}", file.read_text())
    node.guest.run("systemctl daemon-reload && systemctl restart containerd")
    node.wait_runtime()
    with closing(ClusterNode(node.directory)) as joined:
        joined.join(kubelet)
        yield joined
        joined.clear()
        joined.guest.run("systemctl stop kubelet")


def _kept_directory(kind: str) -> Path | None:
    link = kept_link(kind)
    return link.resolve() if os.environ.get("PLIMSOLL_LAB") and link.exists() else None


def _boot(kind: str, memory_mib: int, stack: ExitStack, disk_kind: str = "") -> host.Children:
    disk = image(disk_kind or kind)
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="plimsoll-lab-")))
    children = host.Children(directory)
    stack.callback(children.stop)
    facts: Json = {"metrics_port": host.free_port()}

    host.announce(f"booting the {kind} guest")
    if kind == "cluster":
        control_plane = ControlPlane(directory, children)
        control_plane.start_api_server(image(kind) / "etcd")
        boot_guest(disk, directory, memory_mib, children)
        control_plane.connect_to_guest()
        control_plane.start_controllers()
        facts |= control_plane.facts()
    else:
        boot_guest(disk, directory, memory_mib, children)
    (directory / "facts.json").write_text(json.dumps(facts))
    return children


def _prepare(node: Node) -> None:
    guest = node.guest
    # The kernel patches its hot paths when the first CPU quota or cgroup filter comes and the last goes,
    # which can crash an emulated guest. With one of each that stays, that happens once, while all is quiet.
    pinned = ["CPUQuota=10%", "DevicePolicy=closed", "IPAccounting=yes"]
    guest.run(f"systemd-run --unit=pin {' '.join(f'--property={each}' for each in pinned)} sleep infinity")
    wait_for("containerd", lambda: guest.succeeds("systemctl is-active containerd"), timeout=180)
    guest.forward("-L", f"{node.directory / 'cri'}:/run/containerd/containerd.sock")
    guest.forward("-L", f"127.0.0.1:{node.facts['metrics_port']}:127.0.0.1:{METRICS_PORT}")
    node.wait_runtime()
    node.import_image(load.image_archive())
