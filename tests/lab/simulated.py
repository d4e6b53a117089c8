"""A daemon's side of agent/api/fleet.proto, with made-up pods.

    with SimulatedDaemon(aggregator, "node-1") as daemon:
        daemon.report(usage("web-1", "Deployment/web", cpu=0.2, memory_mib=100, requests=(500, 256)))
        daemon.record("evict", "default/web-1", "It leaked.")
"""

import queue
import random
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import json_format

from .aggregator import Aggregator
from .protocol import message_type
from .specs import MIB, Json

CONNECT = "/plimsoll.v1.Fleet/Connect"
CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
NODE: Json = {
    "mode": "active",
    "capacity": {"cpu_millicores": 16_000, "memory_bytes": 65_536 * MIB},
    "interval_seconds": 60,
}


def usage(
    name: str, workload: str = "", *, namespace: str = "default", uid: str = "", container: str = "app",
    cpu: float = 0.1, memory_mib: float = 100, requests: tuple[int, int] | None = None,
    limits: tuple[int, int] | None = None, **more: object,
) -> Json:
    """One pod. Requests and limits are millicores and MiB; `more` has fields of ContainerUsage."""
    one: Json = {"name": container, "cpu_cores": cpu, "memory_peak_bytes": int(memory_mib * MIB), **more}
    for field, amounts in (("requests", requests), ("limits", limits)):
        if amounts:
            one[field] = {"cpu_millicores": amounts[0], "memory_bytes": amounts[1] * MIB}
    return {"uid": uid or f"{namespace}-{name}", "namespace_name": namespace, "name": name,
            "workload": workload, "containers": [one]}


def live_pod(
    name: str, namespace: str, millicores: int = 100, memory_mib: int = 100, *,
    containers: Sequence[str] = ("app",), **more: float,
) -> Json:
    """`more` has fields of LiveCgroup."""
    figures: Json = {"cpu_nanocores": millicores * 10**6, "working_set_bytes": memory_mib * MIB, **more}
    return {"namespace_name": namespace, "name": name,
            "containers": [{"name": each, **figures} for each in containers]}


def live_usage(*pods: Json) -> Json:
    """The node itself uses a core and a GiB."""
    node = {"cpu_nanocores": 10**9, "working_set_bytes": 1024 * MIB}
    return {"window_milliseconds": 2000, "node": node, "pods": pods}


def channel_credentials(authority: Path, pem: str = "") -> Any:
    identity = pem.encode() or None
    return grpc.ssl_channel_credentials(authority.read_bytes(), identity, identity)


class SimulatedDaemon(ExitStack):
    """Shows the token if one is given, or else a certificate, by default that of `node`.

    A refusal raises grpc.RpcError. Replies are dictionaries, in which 64-bit numbers are strings.
    """

    def __init__(self, aggregator: Aggregator, node: str, *, token: str = "", pem: str | None = None) -> None:
        super().__init__()
        if pem is None:
            pem = "" if token else aggregator.certify(node)
        self.run = random.getrandbits(64)
        self.summaries = self.entries = 0
        self._unread: list[Json] = []
        self._outgoing: queue.SimpleQueue[Any] = queue.SimpleQueue()
        credentials = channel_credentials(aggregator.authority, pem)
        channel = grpc.secure_channel(aggregator.address, credentials, CHANNEL_OPTIONS)
        self.callback(channel.close)
        self.callback(self._outgoing.put, None)
        connect = channel.stream_stream(CONNECT, None, message_type("Downstream").FromString)
        headers = [("authorization", f"Bearer {token}")] if token else []
        self._incoming = connect(iter(self._outgoing.get, None), metadata=headers, timeout=600)
        self.send(hello={"node": node})
        try:
            self.welcome = self.receive("welcome")
        except grpc.RpcError:
            self.close()
            raise

    def send(self, **body: Json) -> None:
        self._outgoing.put(message_type("Upstream")(**body).SerializeToString())

    def receive(self, kind: str) -> Json:
        """Waits for the next message of one kind, such as "targets"."""
        while not (found := next((each for each in self._unread if kind in each), None)):
            self._unread.append(json_format.MessageToDict(
                next(self._incoming), including_default_value_fields=True, preserving_proto_field_name=True))
        self._unread.remove(found)
        return dict(found[kind])

    def report(self, *pods: Json, at: float | None = None, node: Json = NODE, wait: bool = True) -> None:
        """Sends a summary, dated `at` in Unix seconds."""
        self.summaries += 1
        self.send(summary={"run": self.run, "sequence": self.summaries, "node": node, "pods": pods,
                           "unix_seconds": int(time.time() if at is None else at)})
        while wait:
            stored = self.receive("stored")
            wait = (int(stored["run"]), int(stored["summary"])) != (self.run, self.summaries)

    def report_live(self, *pods: Json) -> None:
        self.send(live=live_usage(*pods))

    def record(self, kind: str, pod: str, message: str, **more: object) -> None:
        """Sends a journal entry, and waits until it is stored. `more` has fields of JournalEntry."""
        self.entries += 1
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        entry: Json = {"time": now, "kind": kind, "pod": pod, "message": message, **more}
        self.send(entry={"sequence": self.entries, "entry": entry})
        while int(self.receive("stored")["entry"]) != self.entries:
            pass
