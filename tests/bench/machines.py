"""The guests that measures run in."""

import json
from contextlib import AbstractContextManager
from enum import Enum, auto

from lab import ClusterNode, Json, Node, cluster_node, runtime_node
from lab.cluster import KUBELET_CONFIG, KUBELET_DEFAULTS


def kubelet_line(mib: int) -> Json:
    return {"evictionHard": {"memory.available": f"{mib}Mi"}}


# Kubelet never acts first while another guard is the subject.
KUBELET_ASIDE = kubelet_line(10)


class Machine(Enum):
    CLUSTER_2_GIB = auto()
    RUNTIME_2_GIB = auto()
    CLUSTER_4_GIB = auto()
    # Each of these keeps the pods on a disk of its own, which other measures must not inherit.
    CLUSTER_SMALL_DISK = auto()
    RUNTIME_SMALL_DISK = auto()
    CLUSTER_MILLION_FILES = auto()
    HOST = auto()  # No guest: nothing is killed or limited.

    def boot(self) -> AbstractContextManager[Node]:
        if self in (Machine.RUNTIME_2_GIB, Machine.RUNTIME_SMALL_DISK):
            return runtime_node(2048)
        if self in (Machine.CLUSTER_2_GIB, Machine.CLUSTER_SMALL_DISK, Machine.CLUSTER_MILLION_FILES):
            return cluster_node(2048, KUBELET_ASIDE)
        return cluster_node(4096)


def ensure_kubelet(node: ClusterNode, settings: Json) -> None:
    """Restarts kubelet, which is slow, only if its settings differ."""
    if json.loads(node.guest.read(KUBELET_CONFIG)) != KUBELET_DEFAULTS | settings:
        node.configure_kubelet(settings)
