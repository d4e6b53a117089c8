"""Throwaway keys, certificates and kubeconfig files."""

import base64
import json
from pathlib import Path

from . import host
from .specs import Json


class Authority:
    """A certificate authority that lives in a lab's directory."""

    def __init__(self, directory: Path, name: str = "ca") -> None:
        self._directory = directory
        self.certificate = directory / f"{name}.crt"
        self.key = directory / f"{name}.key"
        if not self.certificate.exists():
            self._make(name, f"/CN=plimsoll-lab-{name}", "-addext", "keyUsage=keyCertSign")

    def issue(self, name: str, subject: str, *addresses: str) -> tuple[Path, Path]:
        """A certificate and its key, good for a client, or for a server on loopback and `addresses`."""
        names = ",".join(f"IP:{each}" for each in ("127.0.0.1", *addresses))
        return self._make(
            name, subject, "-CA", self.certificate, "-CAkey", self.key,
            "-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={names}",
        )

    def certificate_user(self, name: str, subject: str) -> Json:
        certificate, key = self.issue(name, subject)
        return {"client-certificate-data": _base64(certificate), "client-key-data": _base64(key)}

    def kubeconfig(self, port: int, user: Json) -> str:
        server = f"https://127.0.0.1:{port}"
        cluster = {"server": server, "certificate-authority-data": _base64(self.certificate)}
        return json.dumps({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "current-context": "lab",
        })

    def _make(self, name: str, subject: str, *flags: host.Argument) -> tuple[Path, Path]:
        certificate, key = self._directory / f"{name}.crt", self._directory / f"{name}.key"
        host.run(
            "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
            "-days", 365, "-subj", subject, "-keyout", key, "-out", certificate, *flags,
        )
        return certificate, key


def _base64(file: Path) -> str:
    return base64.b64encode(file.read_bytes()).decode()
