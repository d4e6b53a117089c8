"""An API server on loopback that lists made-up Deployments, pods and VPAs, which never change."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from lab import Json, container, pod_of

REPLICAS = 10
CONTAINERS = ["app", "proxy"]
WORKLOADS_IN_A_NAMESPACE = 25
PODS_ON_A_NODE = 15
PAGE = 500
HASH = "5d8f7c9b6d"
TEMPLATE = pod_of("", [container(name, [], "cpu=100m,memory=64Mi", "memory=128Mi") for name in CONTAINERS])


def _metadata(workload: int, suffix: str = "", owner: str = "", owner_suffix: str = "") -> Json:
    name = f"a-workload-{workload}"
    owners = [{"kind": owner, "name": name + owner_suffix, "controller": True}] if owner else []
    labels = {"pod-template-hash": HASH} | {f"app.kubernetes.io/label-{n}": name for n in range(5)}
    return {"name": name + suffix, "namespace": f"team-{workload // WORKLOADS_IN_A_NAMESPACE}",
            "uid": f"{workload}{suffix}".zfill(36), "labels": labels, "ownerReferences": owners}


def _controller(metadata: Json) -> Json:
    return {"metadata": metadata, "spec": {"replicas": REPLICAS, "template": TEMPLATE}}


def _pod(index: int) -> Json:
    return {
        "metadata": _metadata(index // REPLICAS, f"-{HASH}-{index:05x}", "ReplicaSet", f"-{HASH}"),
        "spec": TEMPLATE["spec"] | {"nodeName": f"a-node-of-the-cluster-{index // PODS_ON_A_NODE}"},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    }


def _node(index: int) -> Json:
    name = f"a-node-of-the-cluster-{index}"
    return {"metadata": {"name": name, "labels": {f"node.kubernetes.io/label-{n}": name for n in range(15)}}}


def _scaled_object(index: int) -> Json:
    metadata = _metadata(index)
    spec = {"scaleTargetRef": {"name": metadata["name"]}, "triggers": [{"type": "external"}]}
    return {"metadata": metadata, "spec": spec}


def made_up_vpa(index: int) -> Json:
    metadata = _metadata(index)
    advice = [{"containerName": name, "target": {"cpu": "101m", "memory": "64Mi"},
               "lowerBound": {"cpu": "50m"}} for name in CONTAINERS]
    return {
        "metadata": metadata,
        "spec": {"targetRef": {"kind": "Deployment", "name": metadata["name"]}},
        "status": {"recommendation": {"containerRecommendations": advice}},
    }


class FakeCluster(ThreadingHTTPServer):
    def __init__(self, workloads: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.kinds: dict[str, tuple[int, Callable[[int], Json]]] = {
            "pods": (workloads * REPLICAS, _pod),
            "deployments": (workloads, lambda index: _controller(_metadata(index))),
            "replicasets": (workloads, lambda index: _controller(_metadata(index, f"-{HASH}", "Deployment"))),
            "verticalpodautoscalers": (workloads, made_up_vpa),
        }
        # By name, for a GET of one. A kind may also be listed under "KIND?FIELD_SELECTOR".
        self.objects: dict[str, Json] = {}
        self.watched: set[str] = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def become_front_proxy(self, nodes: int, authority: str) -> None:
        """Also lists nodes, and says how an extension's callers prove themselves."""
        self.kinds["nodes"] = (nodes, _node)
        self.objects["extension-apiserver-authentication"] = {"data": {
            "requestheader-client-ca-file": authority, "requestheader-username-headers": '["X-Remote-User"]'}}

    def add_webhook_and_scalers(self) -> None:
        """A configuration named webhook, and for each workload a ScaledObject on our signals."""
        self.objects["webhook"] = {"webhooks": [{"name": "a", "clientConfig": {"url": "https://localhost"}}]}
        self.kinds["scaledobjects"] = (self.kinds["deployments"][0], _scaled_object)

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def kubeconfig(self) -> str:
        return json.dumps({
            "clusters": [{"name": "fake", "cluster": {"server": f"http://127.0.0.1:{self.server_port}"}}],
            "users": [{"name": "fake", "user": {"token": "none"}}],
            "contexts": [{"name": "fake", "context": {"cluster": "fake", "user": "fake"}}],
            "current-context": "fake",
        })


class _Handler(BaseHTTPRequestHandler):
    server: FakeCluster

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        """Allows whatever a review asks about."""
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(201)
        self.end_headers()
        self.wfile.write(b'{"status": {"allowed": true}}')

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query, kind = parse_qs(url.query), url.path.rpartition("/")[2]
        self.send_response(200)
        self.end_headers()
        if "watch" in query:
            self.server.watched.add(kind)
            with suppress(OSError):
                self.rfile.read()
            return
        if kind in self.server.objects:
            self.wfile.write(json.dumps(self.server.objects[kind]).encode())
            return
        selected = f"{kind}?{query.get('fieldSelector', [''])[0]}"
        count, make = self.server.kinds.get(selected if selected in self.server.kinds else kind, (0, _pod))
        start = int(query.get("continue", ["0"])[0])
        metadata = {"resourceVersion": "1", "continue": str(start + PAGE) if start + PAGE < count else ""}
        items = [make(index) for index in range(start, min(start + PAGE, count))]
        self.wfile.write(json.dumps({"metadata": metadata, "items": items}).encode())
