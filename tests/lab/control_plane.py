"""etcd, the API server, the controllers and the scheduler, on the host's loopback."""

import json
import secrets
import sys
from pathlib import Path

from . import host
from .api import Api
from .credentials import Authority
from .guest import Guest
from .paths import LAB
from .releases import kubernetes_program
from .specs import Json
from .waiting import wait_for

SERVICE_RANGE = "10.96.0.0/24"
API_SERVICE_ADDRESS = "10.96.0.1"
FRONT_PROXY = "front-proxy-client"


class ControlPlane:
    def __init__(self, directory: Path, children: host.Children) -> None:
        self._directory = directory
        self._children = children
        self.authority = Authority(directory)
        self.proxy_authority = Authority(directory, "front-proxy-ca")
        self.admin_kubeconfig = directory / "admin.conf"
        self.egress = directory / "egress"
        self._port = host.free_port()
        self._token = secrets.token_hex(16)
        self.api = Api(self._port, self.authority.certificate, self._token)

    def facts(self) -> Json:
        return {"api_port": self._port, "admin_token": self._token}

    def start_api_server(self, etcd: Path) -> None:
        """Returns at once, so that the guest can boot meanwhile."""
        clients, peers = (f"http://127.0.0.1:{host.free_port()}" for _ in range(2))
        self._start(etcd, {
            "data-dir": self._directory / "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "unsafe-no-fsync": "true",
        })
        tokens = self._directory / "tokens.csv"
        tokens.write_text(f"{self._token},admin,admin,system:masters\n")
        certificate, key = self.authority.issue(
            "apiserver", "/O=system:masters/CN=kube-apiserver", API_SERVICE_ADDRESS
        )
        proxy_certificate, proxy_key = self.proxy_authority.issue("front-proxy", f"/CN={FRONT_PROXY}")
        signer_certificate, signer_key = self.authority.issue("signer", "/CN=service-accounts")
        self._start(kubernetes_program("kube-apiserver"), {
            "etcd-servers": clients,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self._port,
            "tls-cert-file": certificate,
            "tls-private-key-file": key,
            "client-ca-file": self.authority.certificate,
            "token-auth-file": tokens,
            "authorization-mode": "Node,RBAC",
            "enable-admission-plugins": "NodeRestriction",
            "service-account-issuer": "plimsoll-lab",
            "service-account-key-file": signer_certificate,
            "service-account-signing-key-file": signer_key,
            # The host must never dial the guest's addresses, which mean something else out here.
            "egress-selector-config-file": self._write_egress(),
            "service-cluster-ip-range": SERVICE_RANGE,
            "kubelet-preferred-address-types": "InternalIP",
            "kubelet-client-certificate": certificate,
            "kubelet-client-key": key,
            "endpoint-reconciler-type": "none",
            "proxy-client-cert-file": proxy_certificate,
            "proxy-client-key-file": proxy_key,
            "requestheader-client-ca-file": self.proxy_authority.certificate,
            "requestheader-allowed-names": FRONT_PROXY,
            "requestheader-username-headers": "X-Remote-User",
            "requestheader-group-headers": "X-Remote-Group",
            "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        })

    def start_controllers(self) -> None:
        def serving() -> bool:
            self._children.check("kube-apiserver")
            return self.api.ready()

        wait_for("the API server", serving, timeout=180)
        self.admin_kubeconfig.write_text(self.authority.kubeconfig(self._port, {"token": self._token}))
        common: Json = {"kubeconfig": self.admin_kubeconfig, "leader-elect": "false", "secure-port": 0}
        # By default they ration their own requests, which only makes tests wait.
        common |= {"kube-api-qps": 1000, "kube-api-burst": 1000}
        self._start(kubernetes_program("kube-scheduler"), common)
        self._start(kubernetes_program("kube-controller-manager"), common | {
            "controllers": "*,-serviceaccount-token",
            "root-ca-file": self.authority.certificate,
            "cluster-signing-cert-file": self.authority.certificate,
            "cluster-signing-key-file": self.authority.key,
            # A starved emulator must not pass for a dead node.
            "node-monitor-grace-period": "1h",
            "horizontal-pod-autoscaler-sync-period": "2s",
            "horizontal-pod-autoscaler-downscale-stabilization": "2s",
        })

    def connect_to_guest(self) -> None:
        """Until then, whatever the API server addresses to a node, a pod or a Service fails."""
        tunnel = [sys.executable, "-I", str(LAB / "tunnel.py"), str(self.egress)]
        self._children.start("tunnel", *tunnel, *Guest(self._directory).ssh())

    def _write_egress(self) -> Path:
        transport = {"uds": {"udsName": str(self.egress)}}
        file = self._directory / "egress.json"
        file.write_text(json.dumps({
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [
                {"name": "cluster", "connection": {"proxyProtocol": "HTTPConnect", "transport": transport}}
            ],
        }))
        return file

    def _start(self, program: Path, flags: Json) -> None:
        # The guest is what is measured, so it gets the CPU first.
        words = (f"--{name}={value}" for name, value in flags.items())
        self._children.start(program.name, "nice", "-n", 5, "env", "GOMAXPROCS=2", program, *words)
