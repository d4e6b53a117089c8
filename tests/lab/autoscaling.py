"""The aggregator in a cluster, with no right beyond those in manifests/; and VerticalPodAutoscalers."""

from contextlib import suppress

import yaml

from . import host
from .aggregator import Aggregator
from .api import Api, ApiError
from .credentials import Authority
from .paths import REPOSITORY
from .specs import Json
from .waiting import wait_for

NAMESPACE = "plimsoll"
ACCOUNT = "plimsoll-aggregator"
VPAS = "verticalpodautoscalers"


def _manifests(name: str) -> list[Json]:
    return list(yaml.safe_load_all((REPOSITORY / "manifests" / name).read_text()))


def _shipped(name: str, *kinds: str) -> list[Json]:
    named = [each for each in _manifests("plimsoll.yaml") if each["metadata"]["name"] == name]
    return [each for each in named if each["kind"] in kinds]


def install_crd(api: Api) -> None:
    api.ensure(_manifests("crds/vpa.yaml")[0])

    def served() -> bool:
        with suppress(ApiError):
            return "items" in api.get(VPAS)
        return False

    wait_for("the VPA's CRD", served)


def admit(aggregator: Aggregator, api: Api, authority: Authority) -> list[str]:
    """Grants the aggregator its rights and registers its webhook, on loopback. Returns its flags."""
    api.ensure({"kind": "Namespace", "metadata": {"name": NAMESPACE}})
    rights = _shipped(ACCOUNT, "ServiceAccount", "ClusterRole", "Role", "ClusterRoleBinding", "RoleBinding")
    for manifest in rights:
        api.ensure(manifest, NAMESPACE)
    token = api.post("serviceaccounts", NAMESPACE, f"{ACCOUNT}/token", {"spec": {}})["status"]["token"]
    kubeconfig = aggregator.directory / "kubeconfig"
    kubeconfig.write_text(authority.kubeconfig(api.port, {"token": token}))

    address = f"127.0.0.1:{host.free_port()}"
    [configuration] = _shipped("plimsoll", "MutatingWebhookConfiguration")
    [webhook] = configuration["webhooks"]
    webhook["clientConfig"] = {"url": f"https://{address}{webhook['clientConfig']['service']['path']}"}
    api.ensure(configuration)
    aggregator.callback(_dismiss, aggregator, api)
    return ["--kubeconfig", str(kubeconfig), "--webhook-address", address]


def start_leading(aggregator: Aggregator, *flags: host.Argument) -> None:
    """Starts it, and waits until it holds the Lease and sizes new pods."""
    aggregator.start(*flags)
    signs = ("this aggregator leads", "the webhook is registered")
    wait_for("the aggregator to lead", lambda: all(sign in aggregator.log() for sign in signs))


def _dismiss(aggregator: Aggregator, api: Api) -> None:
    aggregator.kill()
    # The control plane may be gone, or lack the CRD.
    with suppress(OSError):
        api.delete("mutatingwebhookconfigurations", name="plimsoll")
        api.delete("leases", NAMESPACE, ACCOUNT)
        for namespace in {each["metadata"]["namespace"] for each in api.items(VPAS)}:
            api.delete(VPAS, namespace)


class Vpa:
    """It targets the workload of its own name. With another `recommender` than plimsoll, it is annotated
    for adoption unless `adopted` is false. `policy` is for all containers."""

    def __init__(
        self, api: Api, namespace: str, name: str, mode: str, *, recommender: str = "tests",
        adopted: bool = True, kind: str = "apps/v1/Deployment", update: Json | None = None,
        policy: Json | None = None, **more: object,
    ) -> None:
        self._api, self._namespace, self.name = api, namespace, name
        version, _, kind = kind.rpartition("/")
        annotations = {"plimsoll.io/apply": "true"} if adopted and recommender != "plimsoll" else {}
        api.create({
            "apiVersion": "autoscaling.k8s.io/v1",
            "kind": "VerticalPodAutoscaler",
            "metadata": {"name": name, "annotations": annotations},
            "spec": {
                "targetRef": {"apiVersion": version, "kind": kind, "name": name},
                "recommenders": [{"name": recommender}] if recommender else [],
                "updatePolicy": {"updateMode": mode, **(update or {})},
                "resourcePolicy": {"containerPolicies": [{"containerName": "*", **(policy or {})}]},
                **more,
            },
        }, namespace)

    def edit(self, patch: Json) -> None:
        self._api.patch(VPAS, self._namespace, self.name, patch)

    def recommend(self, **target: str) -> None:
        """Writes a recommendation for the container "app", as another recommender would."""
        recommendation = {"containerRecommendations": [{"containerName": "app", "target": target}]}
        patch = {"status": {"recommendation": recommendation}}
        self._api.patch(VPAS, self._namespace, f"{self.name}/status", patch)

    def status(self) -> Json:
        return dict(self._api.get(VPAS, self._namespace, self.name).get("status", {}))

    def recommendation(self) -> Json:
        """That of the first container, or nothing."""
        return dict(self.status().get("recommendation", {}).get("containerRecommendations", [{}])[0])

    def conditions(self) -> dict[str, str]:
        """The message of each that holds."""
        held = (each for each in self.status().get("conditions", []) if each["status"] == "True")
        return {each["type"]: each.get("message", "") for each in held}

    def wait_event(self, reason: str) -> str:
        """Returns its message."""
        def find() -> Json | None:
            about = ("VerticalPodAutoscaler", self.name, reason)
            return next((each for each in self._api.items("events", self._namespace) if about == (
                each["involvedObject"]["kind"], each["involvedObject"]["name"], each["reason"])), None)

        return str(wait_for(f"the event {reason} on VPA {self.name}", find)["message"])
