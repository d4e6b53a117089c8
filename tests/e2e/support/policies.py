"""Objects and annotations that steer a resize."""

import yaml

from lab import pod, wait_for

RESCUE_CEILING = "plimsoll.io/rescue-ceiling"


def rescuable(name, work, ceiling="384Mi"):
    """A Burstable pod with a limit of 128 MiB, which has opted in to a rescue."""
    return pod(name, work, "memory=64Mi", "memory=128Mi", annotations={RESCUE_CEILING: ceiling})


def set_quota(node, hard):
    node.create({"kind": "ResourceQuota", "metadata": {"name": "quota"}, "spec": {"hard": hard}})
    wait_for(
        "the quota to be counted",
        lambda: node.api.get("resourcequotas", node.namespace, "quota")["status"].get("used"),
    )


def write_vpa(node, target, recommendations, policy=None):
    """Writes what `kubectl get vpa -o yaml` would print, and returns the file's path in the guest."""
    containers = [{"containerName": name, "target": values} for name, values in recommendations.items()]
    vpa = {
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": {"name": target.name, "namespace": target.namespace},
        "spec": {
            "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": target.name},
            "updatePolicy": {"updateMode": "Off"},
        },
        "status": {"recommendation": {"containerRecommendations": containers}},
    }
    if policy:
        vpa["spec"]["resourcePolicy"] = {"containerPolicies": [{"containerName": "*", **policy}]}
    node.guest.write("/run/vpa.yaml", yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [vpa]}))
    return "/run/vpa.yaml"


def hpa(deployment, resource, target):
    metric = {"type": "Resource", "resource": {"name": resource, "target": target}}
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment}
    spec = {"scaleTargetRef": scaled, "maxReplicas": 10, "metrics": [metric]}
    return {"kind": "HorizontalPodAutoscaler", "metadata": {"name": deployment}, "spec": spec}
