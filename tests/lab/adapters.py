"""The aggregator's metrics.k8s.io and KEDA's scaler, for an aggregator on the host's loopback."""

import http.client
import json
import select
import socket
import socketserver
import ssl
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import grpc
import yaml

from . import host
from .aggregator import Aggregator
from .api import Api, ApiError
from .autoscaling import NAMESPACE
from .cluster import ClusterNode
from .control_plane import ControlPlane
from .installing import shell
from .paths import REPOSITORY
from .protocol import compile_protocol
from .simulated import CHANNEL_OPTIONS, channel_credentials
from .specs import Json
from .waiting import wait_for

METRICS = "/apis/metrics.k8s.io/v1beta1"
API_SERVICE = "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io"


def api_service(api: Api) -> Json | None:
    try:
        return dict(json.loads(api.request("GET", API_SERVICE)))
    except ApiError as error:
        if error.status == 404:
            return None
        raise


def wait_served(api: Api, timeout: float = 90) -> None:
    def served() -> bool:
        with suppress(ApiError):
            return "items" in api.request("GET", f"{METRICS}/nodes")
        return False

    wait_for("metrics.k8s.io", served, timeout)


def connect_unverified(port: int, identity: tuple[Path, Path] | None = None) -> http.client.HTTPSConnection:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if identity:
        tls.load_cert_chain(*identity)
    return http.client.HTTPSConnection("127.0.0.1", port, context=tls, timeout=60)


def ask_directly(
    port: int, identity: tuple[Path, Path] | None, user: str, path: str = "pods",
) -> tuple[int, str]:
    """As the API server would, with that certificate and key."""
    with closing(connect_unverified(port, identity)) as connection:
        connection.request("GET", f"{METRICS}/{path}", headers={"X-Remote-User": user})
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


class _Relay(socketserver.StreamRequestHandler):
    """Like tunnel.py, but whatever is asked for, it connects to one port on loopback."""

    rbufsize = 0
    port = 0

    def handle(self) -> None:
        while self.rfile.readline().strip():
            pass
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {self.request: far, far: self.request}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)


class MetricsApi(ExitStack):
    """The chart's option, but with a Service that leads to `port` on the host. The aggregator must have been
    admitted. Give it `flags`."""

    def __init__(self, cluster: ControlPlane | ClusterNode, directory: Path) -> None:
        super().__init__()
        self.port = host.free_port()
        self.flags = ["--metrics-api-address", f"127.0.0.1:{self.port}"]
        self._api, self._kubeconfig = cluster.api, cluster.admin_kubeconfig
        if isinstance(cluster, ClusterNode):
            route = f"127.0.0.1:443:127.0.0.1:{self.port}"
            cluster.guest.forward("-R", route)
            self.callback(cluster.guest.cancel_forward, "-R", route)
        else:
            self._relay(cluster.egress)
        objects = list(yaml.safe_load_all(self.run(
            f"helm template manifests/chart -n {NAMESPACE} --kube-version 1.34.0 "
            "--set metricsApi.enabled=true -s templates/metrics-api.yaml")))
        for each in objects:
            if each["kind"] == "Service":
                each["spec"] = {"type": "ExternalName", "externalName": "localhost"}
        self._manifests = directory / "metrics-api.yaml"
        self._manifests.write_text(yaml.safe_dump_all(objects))
        self.run(f"kubectl create --validate=false -f {self._manifests}")
        self.callback(self.remove)

    def run(self, command: str) -> str:
        return shell(command, self._kubeconfig)

    def remove(self) -> None:
        self.run(f"kubectl delete --ignore-not-found -f {self._manifests}")
        wait_for("the APIService to go", lambda: not api_service(self._api))

    def _relay(self, path: Path) -> None:
        handler = type("Relay", (_Relay,), {"port": self.port})
        server = socketserver.ThreadingUnixStreamServer(str(path), handler)
        server.daemon_threads = True
        self.callback(path.unlink)
        self.enter_context(server)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.callback(server.shutdown)


class Scaler(ExitStack):
    """Calls as KEDA would for the ScaledObject `name`, with `pem` or else KEDA's own certificate.
    Each call takes a trigger's metadata. A refusal raises grpc.RpcError."""

    def __init__(
        self, aggregator: Aggregator, port: int, namespace: str, name: str, pem: str | None = None,
    ) -> None:
        super().__init__()
        if pem is None:
            pem = host.run(*aggregator.command("--certify-keda"))
        credentials = channel_credentials(aggregator.authority, pem)
        self._channel = grpc.secure_channel(f"127.0.0.1:{port}", credentials, CHANNEL_OPTIONS)
        self.callback(self._channel.close)
        self._object = {"namespace_name": namespace, "name": name}

    def target(self, **metadata: str) -> float:
        return float(next(self.call("GetMetricSpec", **metadata)).targets[0].exact)

    def value(self, **metadata: str) -> float:
        return float(next(self.call("GetMetrics", **metadata)).values[0].exact)

    def call(self, name: str, **metadata: str) -> Iterator[Any]:
        """The replies, of which only a stream has more than one."""
        messages = compile_protocol(REPOSITORY, "agent/api/keda.proto")
        method = messages.pool.FindServiceByName("externalscaler.ExternalScaler").methods_by_name[name]
        fields: Json = self._object | {"metadata": metadata}
        asked, answered = map(messages.GetPrototype, (method.input_type, method.output_type))
        request = asked(object=fields) if name == "GetMetrics" else asked(**fields)
        send = self._channel.unary_stream(f"/externalscaler.ExternalScaler/{name}", None, answered.FromString)
        return iter(send(request.SerializeToString(), timeout=600))
