"""What both kinds of node have in common."""

import json
from abc import ABC, abstractmethod
from pathlib import Path

from .cri import Cri
from .guest import Guest
from .pods import Pod
from .specs import Json
from .waiting import alarms, wait_for

NODE_NAME = "node"
METRICS_PORT = 9742
DAEMON_LOG = "/var/log/plimsolld.log"
IMAGES = "ctr --namespace k8s.io images"


class Node(ABC):
    """A view of a booted lab. All that it knows is in `directory`, so any process can attach."""

    kind: str
    _log_files = [DAEMON_LOG, "/var/log/containerd.log"]

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.facts: Json = json.loads((directory / "facts.json").read_text())
        self.guest = Guest(directory)
        self.cri = Cri(directory / "cri")
        self.namespace = "default"
        alarms.append(self._raise_if_crashed)

    @abstractmethod
    def start(self, *manifests: Json) -> list[Pod]:
        """Starts pods in parallel, and waits until every workload is ready."""

    @abstractmethod
    def remove(self, *pods: Pod) -> None:
        """Removes pods at once, and waits until their cgroups are gone."""

    @abstractmethod
    def clear(self) -> None:
        """Removes every pod."""

    @abstractmethod
    def evicted(self, pod: Pod) -> bool:
        """Whether the pod's eviction is on record."""

    @abstractmethod
    def describe_pods(self) -> str:
        """The pods' state, for a person to read."""

    def emulator_crashed(self) -> bool:
        """Multi-threaded emulation can run a stale breakpoint while the kernel patches its own code."""
        return b" int3: 0000 [#1]" in (self.directory / "console.log").read_bytes()

    def answers(self) -> bool:
        try:
            return self.guest.attempt("true", 30).code == 0
        except OSError:
            return False

    def _raise_if_crashed(self) -> None:
        if b"Kernel panic" in (self.directory / "console.log").read_bytes():
            raise ConnectionError("the guest's kernel has panicked")

    def wait_runtime(self) -> None:
        """containerd listens a little before it serves CRI."""
        def serving() -> bool:
            try:
                self.cri.sandboxes()
            except OSError:
                return False
            return True

        wait_for("containerd to serve CRI", serving)

    def import_image(self, archive: bytes) -> None:
        self.guest.feed(f"{IMAGES} import -", archive)

    def images(self) -> list[str]:
        return self.guest.run(f"{IMAGES} list --quiet").split()

    def remove_images(self, *names: str) -> None:
        """CRI adds a second reference to each image, by its digest."""
        rows = [line.split() for line in self.guest.run(f"{IMAGES} list").splitlines()]
        digests = {row[2] for row in rows if row[0] in names}
        if references := [row[0] for row in rows if row[2] in digests]:
            self.guest.run(f"{IMAGES} remove --sync {' '.join(references)}")

    def available_mib(self) -> int:
        return self.guest.read_counters("/proc/meminfo")["MemAvailable"] >> 10

    def kernel_oom_kills(self) -> int:
        return self.guest.read_counters("/proc/vmstat")["oom_kill"]

    def drop_caches(self) -> None:
        self.guest.run("sync && echo 1 >/proc/sys/vm/drop_caches")

    def forget_logs(self) -> None:
        self.guest.run(f"truncate -s 0 {' '.join(self._log_files)} && dmesg --clear")

    def logs(self) -> dict[str, str]:
        """By title, everything since `forget_logs` that could explain a failure."""
        console = (self.directory / "console.log").read_text(errors="replace")
        commands = {Path(file).stem: f"tail -n 80 {file} | cut -c -400" for file in self._log_files}
        commands |= {"kernel": "dmesg | tail -n 60", "memory": "head -n 24 /proc/meminfo"}
        try:
            logs = {title: self.guest.attempt(command, 20).stdout for title, command in commands.items()}
            return logs | {"pods": self.describe_pods()}
        except OSError as error:
            return {"console": f"{error}\n{console[-8000:]}"}

    def close(self) -> None:
        alarms.remove(self._raise_if_crashed)
        self.cri.close()
        self.guest.close()
