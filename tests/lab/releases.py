"""Kubernetes' own programs and Helm, fetched once."""

import hashlib
import io
import shutil
import tarfile
import urllib.request
from pathlib import Path

from . import host
from .paths import cached

VERSION = "1.34.3"
HELM_VERSION = "4.2.0"
PROGRAMS = ["kubelet", "kubectl", "kube-apiserver", "kube-controller-manager", "kube-scheduler"]


def kubernetes_program(name: str) -> Path:
    return cached(f"kubernetes-{VERSION}", _fetch) / name


def helm_program() -> Path:
    return cached(f"helm-{HELM_VERSION}", _fetch_helm) / "helm"


def _fetch(directory: Path) -> None:
    host.announce(f"fetching Kubernetes {VERSION}")
    if shutil.which("micromamba"):
        packages = [f"kubernetes-{part}={VERSION}" for part in ("node", "server", "client")]
        _fetch_from_conda_forge(directory, packages, PROGRAMS)
        return
    for program in PROGRAMS:
        url = f"https://dl.k8s.io/release/v{VERSION}/bin/linux/amd64/{program}"
        _write_program(directory / program, _download(url, f"{url}.sha256"))


def _fetch_helm(directory: Path) -> None:
    host.announce(f"fetching Helm {HELM_VERSION}")
    if shutil.which("micromamba"):
        _fetch_from_conda_forge(directory, [f"kubernetes-helm={HELM_VERSION}"], ["helm"])
        return
    url = f"https://get.helm.sh/helm-v{HELM_VERSION}-linux-amd64.tar.gz"
    with tarfile.open(fileobj=io.BytesIO(_download(url, f"{url}.sha256sum"))) as archive:
        program = archive.extractfile("linux-amd64/helm")
        assert program
        _write_program(directory / "helm", program.read())


def _fetch_from_conda_forge(directory: Path, packages: list[str], programs: list[str]) -> None:
    prefix = directory / "environment"
    host.run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *packages)
    for program in programs:
        shutil.copy(prefix / "bin" / program, directory)
    shutil.rmtree(prefix)


def _download(url: str, checksum_url: str) -> bytes:
    with urllib.request.urlopen(checksum_url, timeout=60) as reply:
        expected = reply.read().decode().split()[0]
    with urllib.request.urlopen(url, timeout=60) as reply:
        content: bytes = reply.read()
    if hashlib.sha256(content).hexdigest() != expected:
        raise RuntimeError(f"{url} does not match its checksum")
    return content


def _write_program(target: Path, content: bytes) -> None:
    target.write_bytes(content)
    target.chmod(0o755)
