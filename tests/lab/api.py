"""The Kubernetes API, as its administrator."""

import copy
import http.client
import json
import ssl
import threading
import time
from pathlib import Path

from .specs import Json

_GROUPS = {
    "apis/admissionregistration.k8s.io/v1": ["mutatingwebhookconfigurations"],
    "apis/apiextensions.k8s.io/v1": ["customresourcedefinitions"],
    "apis/apps/v1": ["deployments", "replicasets", "statefulsets", "daemonsets"],
    "apis/autoscaling.k8s.io/v1": ["verticalpodautoscalers"],
    "apis/autoscaling/v2": ["horizontalpodautoscalers"],
    "apis/batch/v1": ["jobs", "cronjobs"],
    "apis/coordination.k8s.io/v1": ["leases"],
    "apis/node.k8s.io/v1": ["runtimeclasses"],
    "apis/policy/v1": ["poddisruptionbudgets"],
    "apis/rbac.authorization.k8s.io/v1": ["clusterroles", "clusterrolebindings", "roles", "rolebindings"],
    "apis/scheduling.k8s.io/v1": ["priorityclasses"],
}
_CLUSTER_WIDE = {
    "namespaces", "nodes", "clusterroles", "clusterrolebindings", "priorityclasses",
    "persistentvolumes", "mutatingwebhookconfigurations", "customresourcedefinitions", "runtimeclasses",
}
# The API server closes a connection that has been idle for 90 s.
_MOST_IDLE_SECONDS = 30


class ApiError(OSError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


def resource_path(resource: str, namespace: str = "", name: str = "") -> str:
    """`resource` is a plural such as "pods"; `name` may end in a subresource."""
    group = next((group for group, members in _GROUPS.items() if resource in members), "api/v1")
    scope = f"/namespaces/{namespace}" if namespace and resource not in _CLUSTER_WIDE else ""
    return f"/{group}{scope}/{resource}/{name}".rstrip("/")


class Api:
    def __init__(self, port: int, authority: Path, token: str) -> None:
        self.port = port
        self._token = token
        self._tls = ssl.create_default_context(cafile=authority)
        self._kept: threading.local | None = None

    def keeping_connections(self) -> "Api":
        """The same, with one connection for each thread. It is quicker, but does not outlast a restart."""
        twin = copy.copy(self)
        twin._kept = threading.local()
        return twin

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=60)

    def send(self, connection: http.client.HTTPSConnection, method: str, path: str,
             body: Json | None = None) -> None:
        # A custom resource takes no strategic merge.
        patch = "merge-patch" if path.startswith("/apis/autoscaling.k8s.io/") else "strategic-merge-patch"
        content_type = f"application/{patch}+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        connection.request(method, path, None if body is None else json.dumps(body), headers)

    def request(self, method: str, path: str, body: Json | None = None) -> str:
        connection = self.connect()
        if self._kept:
            connection = vars(self._kept).setdefault("connection", connection)
            if time.monotonic() > vars(self._kept).get("used", 0) + _MOST_IDLE_SECONDS:
                connection.close()
            self._kept.used = time.monotonic()
        try:
            self.send(connection, method, path, body)
            reply = connection.getresponse()
            text = reply.read().decode()
        finally:
            if not self._kept:
                connection.close()
        if reply.status >= 300:
            raise ApiError(reply.status, f"{method} {path}: {text}")
        return text

    def ready(self) -> bool:
        try:
            return self.request("GET", "/readyz") == "ok"
        except OSError:
            return False

    def get(self, resource: str, namespace: str = "", name: str = "") -> Json:
        return dict(json.loads(self.request("GET", resource_path(resource, namespace, name))))

    def items(self, resource: str, namespace: str = "") -> list[Json]:
        return list(self.get(resource, namespace)["items"])

    def post(self, resource: str, namespace: str, name: str, body: Json) -> Json:
        return dict(json.loads(self.request("POST", resource_path(resource, namespace, name), body)))

    def create(self, manifest: Json, namespace: str = "") -> Json:
        kind = manifest["kind"].lower()
        return self.post(kind + ("es" if kind.endswith("s") else "s"), namespace, "", manifest)

    def ensure(self, manifest: Json, namespace: str = "") -> None:
        """Creates an object unless it exists."""
        try:
            self.create(manifest, namespace)
        except ApiError as error:
            if error.status != http.HTTPStatus.CONFLICT:
                raise

    def patch(self, resource: str, namespace: str, name: str, patch: Json) -> Json:
        return dict(json.loads(self.request("PATCH", resource_path(resource, namespace, name), patch)))

    def delete(self, resource: str, namespace: str = "", name: str = "") -> None:
        """Deletes one object, or with no name all of them, without grace."""
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        try:
            self.request("DELETE", resource_path(resource, namespace, name), options)
        except ApiError as error:
            if error.status != http.HTTPStatus.NOT_FOUND:
                raise
