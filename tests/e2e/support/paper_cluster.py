"""The real control plane, with nodes that exist only as objects. The test stands in for kubelet."""

import secrets
import time

from lab import controller, load, pod, wait_for
from lab.autoscaling import Vpa

NODE = "node-1"
WRITTEN = {"cpu": "100m", "memory": "64Mi"}


def template(name, **options):
    made = pod(name, load.hold(), "cpu=100m,memory=64Mi", "cpu=200m,memory=128Mi", **options)
    made["spec"]["nodeName"] = NODE
    return made


def requests_of(manifest):
    return manifest["spec"]["containers"][0]["resources"]["requests"]


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime())


def define(api, namespace, group, kind, version="v1", **subresources):
    """Makes a custom resource's definition. Returns a function that creates one."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema}
    api.ensure({
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                 "versions": [served | {"subresources": subresources}]},
    })

    def create(name, **fields):
        made = {"apiVersion": f"{group}/{version}", "kind": kind, "metadata": {"name": name}, **fields}
        api.request("POST", f"/apis/{group}/{version}/namespaces/{namespace}/{plural}", made)

    return create


class PaperCluster:
    """One fresh namespace of it."""

    def __init__(self, plane):
        self.api = plane.api
        self.authority = plane.authority
        self.namespace = f"test-{secrets.token_hex(3)}"
        self.api.create({"kind": "Namespace", "metadata": {"name": self.namespace}})
        self.api.ensure({"kind": "ServiceAccount", "metadata": {"name": "default"}}, self.namespace)
        size = {"cpu": "4", "memory": "8Gi", "pods": "100"}
        status = {"capacity": size, "conditions": [{"type": "Ready", "status": "True"}]}
        self.api.ensure({"kind": "Node", "metadata": {"name": NODE}, "status": status})

    def create(self, manifest):
        return self.api.create(manifest, self.namespace)

    def vpa(self, name, mode, **options):
        return Vpa(self.api, self.namespace, name, mode, **options)

    def pods(self, app):
        """Those that are not being deleted."""
        return [each for each in self.api.items("pods", self.namespace)
                if each["metadata"]["labels"]["app"] == app and "deletionTimestamp" not in each["metadata"]]

    def deploy(self, name, replicas=1):
        """Returns its pods, once they are ready."""
        deployment = controller("Deployment", template(name))
        deployment["spec"]["replicas"] = replicas
        self.create(deployment)
        wait_for(f"the pods of {name}", lambda: len(self.pods(name)) == replicas, interval=0.05)
        return [self.set_running(each) for each in self.pods(name)]

    def set_running(self, manifest, restarts=0):
        state = {"name": "app", "restartCount": restarts, "ready": True, "image": load.IMAGE, "imageID": ""}
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": now()}
        status = {"phase": "Running", "conditions": [ready], "containerStatuses": [state]}
        name = manifest["metadata"]["name"]
        return self.api.patch("pods", self.namespace, f"{name}/status", {"status": status})

    def admitted(self, name, owner="apps/v1/Deployment", **labels):
        """What admission would make of a new pod, without creating it."""
        manifest = template(name)
        version, _, kind = owner.rpartition("/")
        owners = [{"apiVersion": version, "kind": kind, "name": name, "uid": "none", "controller": True}]
        manifest["metadata"] = {"generateName": f"{name}-", "labels": labels, "ownerReferences": owners}
        return self.api.post("pods", self.namespace, "?dryRun=All", manifest)

    def wait_admitted(self, name, requests, **options):
        def sized():
            manifest = self.admitted(name, **options)
            return manifest if requests_of(manifest) == requests else None

        return wait_for(f"a new pod of {name} to request {requests}", sized, interval=0.1)

    def define(self, *names, **subresources):
        return define(self.api, self.namespace, *names, **subresources)
