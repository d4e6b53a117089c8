"""The daemon's way into the cluster, with no right beyond those that it documents."""

from enum import Enum

from .cluster import GUEST_API_PORT, ClusterNode
from .specs import Json

ACCOUNT = "plimsolld"
ACCOUNT_NAMESPACE = "kube-system"
KUBECONFIG = "/etc/plimsoll/kubeconfig"
POD_SECRETS = "/var/run/secrets/kubernetes.io/serviceaccount"
RIGHTS = {
    "pods": ["get", "list", "watch"],
    "nodes": ["get", "list", "watch", "patch"],
    "nodes/status": ["patch"],
    "pods/eviction": ["create"],
    "pods/status": ["patch"],
    "pods/resize": ["patch"],
    "events": ["create"],
    "namespaces": ["get"],
    "resourcequotas": ["list"],
}


class Credentials(Enum):
    TOKEN = "token"
    CERTIFICATE = "certificate"
    IN_CLUSTER = "in-cluster"


def grant(node: ClusterNode, credentials: Credentials) -> tuple[list[str], dict[str, str]]:
    """Places credentials in the guest. Returns the flags and the environment that lead to them."""
    _create_role(node)
    if credentials is Credentials.IN_CLUSTER:
        node.guest.write(f"{POD_SECRETS}/token", _token(node))
        node.guest.write(f"{POD_SECRETS}/ca.crt", node.authority.certificate.read_text())
        node.guest.write(f"{POD_SECRETS}/namespace", ACCOUNT_NAMESPACE)
        return [], {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(GUEST_API_PORT)}
    if credentials is Credentials.CERTIFICATE:
        user = node.authority.certificate_user(ACCOUNT, f"/CN={ACCOUNT}")
    else:
        user = {"token": _token(node)}
    node.guest.write(KUBECONFIG, node.authority.kubeconfig(GUEST_API_PORT, user))
    return ["--kubeconfig", KUBECONFIG], {}


def rotate_token(node: ClusterNode) -> None:
    """Revokes the in-cluster token, and puts a new one in its place."""
    node.api.delete("serviceaccounts", ACCOUNT_NAMESPACE, ACCOUNT)
    _create_role(node)
    node.guest.write(f"{POD_SECRETS}/token.new", _token(node))
    node.guest.run(f"mv {POD_SECRETS}/token.new {POD_SECRETS}/token")


def _create_role(node: ClusterNode) -> None:
    metadata = {"name": ACCOUNT}
    rules = [{"apiGroups": [""], "resources": [name], "verbs": verbs} for name, verbs in RIGHTS.items()]
    node.api.ensure({"kind": "ServiceAccount", "metadata": metadata}, ACCOUNT_NAMESPACE)
    node.api.ensure({"kind": "ClusterRole", "metadata": metadata, "rules": rules})
    node.api.ensure({
        "kind": "ClusterRoleBinding",
        "metadata": metadata,
        "roleRef": {"kind": "ClusterRole", "name": ACCOUNT},
        "subjects": [
            {"kind": "ServiceAccount", "name": ACCOUNT, "namespace": ACCOUNT_NAMESPACE},
            {"kind": "User", "name": ACCOUNT},
        ],
    })


def _token(node: ClusterNode) -> str:
    request: Json = {"spec": {"expirationSeconds": 24 * 3600}}
    reply = node.api.post("serviceaccounts", ACCOUNT_NAMESPACE, f"{ACCOUNT}/token", request)
    return str(reply["status"]["token"])
