"""Kubernetes' own programs, fetched once."""

import hashlib
import shutil
import urllib.request
from pathlib import Path

from . import host
from .paths import cached

VERSION = "1.34.3"
PROGRAMS = ["kubelet", "kubectl", "kube-apiserver", "kube-controller-manager", "kube-scheduler"]


def kubernetes_program(name: str) -> Path:
    return cached(f"kubernetes-{VERSION}", _fetch) / name


def _fetch(directory: Path) -> None:
    host.announce(f"fetching Kubernetes {VERSION}")
    if shutil.which("micromamba"):
        _fetch_from_conda_forge(directory)
    else:
        for program in PROGRAMS:
            _fetch_from_release(directory / program)


def _fetch_from_conda_forge(directory: Path) -> None:
    prefix = directory / "environment"
    packages = [f"kubernetes-{part}={VERSION}" for part in ("node", "server", "client")]
    host.run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *packages)
    for program in PROGRAMS:
        shutil.copy(prefix / "bin" / program, directory)
    shutil.rmtree(prefix)


def _fetch_from_release(target: Path) -> None:
    url = f"https://dl.k8s.io/release/v{VERSION}/bin/linux/amd64/{target.name}"
    with urllib.request.urlopen(f"{url}.sha256", timeout=60) as reply:
        expected = reply.read().decode().split()[0]
    with urllib.request.urlopen(url, timeout=60) as reply:
        content = reply.read()
    if hashlib.sha256(content).hexdigest() != expected:
        raise RuntimeError(f"{url} does not match its checksum")
    target.write_bytes(content)
    target.chmod(0o755)
