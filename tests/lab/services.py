"""Stands in for kube-proxy and the cluster's DNS, which the lab does not run."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .cluster import GUEST_API_PORT, ClusterNode
from .control_plane import API_SERVICE_ADDRESS, SERVICE_RANGE
from .specs import Json

POD_NETWORK = "/etc/cni/net.d/pods.conflist"
PROXY = "/lib/systemd/systemd-socket-proxyd"


class _Router:
    def __init__(self, node: ClusterNode, namespace: str) -> None:
        self._node, self._namespace = node, namespace
        self._routes: dict[str, str] = {}
        self._named: set[str] = set()

    def route(self, address: str, port: int, target: str) -> None:
        unit = f"service-{address}-{port}"
        if self._routes.get(unit) == target:
            return
        self._node.guest.run(
            f"ip address replace {address}/32 dev lo; systemctl stop {unit}.socket {unit}.service; "
            f"systemd-run --collect --unit={unit} --socket-property=ListenStream={address}:{port} "
            f"{PROXY} {target}"
        )
        self._routes[unit] = target

    def follow(self) -> None:
        pods = self._node.api.items("pods", self._namespace)
        pods = [
            each for each in pods if "podIP" in each["status"] and "deletionTimestamp" not in each["metadata"]
        ]
        for service in self._node.api.items("services", self._namespace):
            if service["spec"]["clusterIP"] != "None":
                self._serve(service, pods)

    def _serve(self, service: Json, pods: list[Json]) -> None:
        address = service["spec"]["clusterIP"]
        record = f"{address} {service['metadata']['name']}.{self._namespace}.svc"
        for pod in pods:
            if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items():
                for port in service["spec"]["ports"]:
                    self.route(address, port["port"], f"{pod['status']['podIP']}:{port['targetPort']}")
            # Kubelet writes the file afresh for each container that it starts.
            started = [each.get("containerID") for each in pod["status"].get("containerStatuses", [])]
            if all(started) and f"{started} {record}" not in self._named:
                self._node.guest.run(
                    f"echo {record} >>/var/lib/kubelet/pods/{pod['metadata']['uid']}/etc-hosts"
                )
                self._named.add(f"{started} {record}")

    def close(self) -> None:
        self._node.guest.attempt("systemctl stop 'service-*.socket' 'service-*.service'")


@contextmanager
def services(node: ClusterNode, namespace: str) -> Iterator[None]:
    """Meanwhile, pods can reach the API server, and the namespace's Services work by address and by name."""
    network = json.loads(node.guest.read(POD_NETWORK))
    network["plugins"][0]["ipam"]["routes"] = [{"dst": SERVICE_RANGE}]
    node.guest.write(POD_NETWORK, json.dumps(network))
    router = _Router(node, namespace)
    router.route(API_SERVICE_ADDRESS, 443, f"127.0.0.1:{GUEST_API_PORT}")
    done = threading.Event()

    def keep_following() -> None:
        while not done.wait(1):
            # A pod can go at any moment, and the next round mends that.
            with suppress(OSError, RuntimeError):
                router.follow()

    thread = threading.Thread(target=keep_following)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        with suppress(OSError):
            router.close()
