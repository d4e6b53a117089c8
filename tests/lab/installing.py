"""The project's own packaging, and the tools that an operator installs it with."""

import io
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

from . import host
from .guest import Guest
from .paths import REPOSITORY
from .releases import helm_program, kubernetes_program


def shell(command: str, kubeconfig: Path | None = None, directory: Path = REPOSITORY) -> str:
    """Runs a command of the docs, with helm and kubectl on the path. Returns all that it prints."""
    path = f"{helm_program().parent}:{kubernetes_program('kubectl').parent}:{os.environ['PATH']}"
    # With no kubeconfig, these tools must find no cluster at all.
    environment = os.environ | {"PATH": path, "KUBECONFIG": str(kubeconfig or os.devnull)}
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", command],
        cwd=directory,
        env=environment,
        text=True,
        timeout=1800,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if result.returncode != 0:
        raise RuntimeError(f"`{command}` exited {result.returncode}:\n{result.stdout[-4000:]}")
    return result.stdout


def send_tree(guest: Guest, tree: Path, destination: str) -> None:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as writer:
        for entry in sorted(tree.iterdir()):
            writer.add(entry, entry.name)
    guest.feed(f"mkdir -p {destination} && tar -C {destination} --no-same-owner -xf -", archive.getvalue())


def send_package(guest: Guest, package: Path, destination: str) -> None:
    """With those of its dependencies that the guest lacks, since it has no network."""
    with tempfile.TemporaryDirectory() as scratch:
        status, archives = Path(scratch, "status"), Path(scratch, "archives")
        status.write_text(guest.run("cat /var/lib/dpkg/status"))
        (archives / "partial").mkdir(parents=True)
        options = [
            f"-oDir::State::status={status}",
            f"-oDir::Cache={scratch}",
            f"-oDir::Cache::archives={archives}",
            f"-oDir::State::lists={scratch}",
            "-oDebug::NoLocking=true",
        ]
        host.run("apt-get", *options, "update")
        host.run("apt-get", *options, "install", "--download-only", "-y", "--no-install-recommends", package)
        (archives / package.name).write_bytes(package.read_bytes())
        send_tree(guest, archives, destination)
