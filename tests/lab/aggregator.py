"""plimsoll-aggregator as a process on the host's loopback, and its command-line client."""

import json
import sqlite3
import subprocess
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from . import host, web
from .node import NODE_NAME, Node
from .paths import built
from .protocol import message_type
from .shell import Result
from .specs import Json
from .waiting import wait_for

GUEST_PORT = 9743
GUEST_CA = "/etc/plimsoll/aggregator-ca.crt"
GUEST_CERTIFICATE = "/etc/plimsoll/node.pem"


class Aggregator(ExitStack):
    """Leaving its `with` ends it, and removes its state."""

    def __init__(self) -> None:
        super().__init__()
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="plimsoll-aggregator-")))
        self.state = self.directory / "state"
        self.authority = self.state / "ca.crt"
        self.token_file = self.state / "operator-token"
        self.port, self.dashboard_port, self.metrics_port = (host.free_port() for _ in range(3))
        self.address = f"127.0.0.1:{self.port}"
        self.pid = 0
        self._children = host.Children(self.directory)
        self.callback(self.kill)

    def command(self, *flags: host.Argument) -> list[str]:
        return [str(word) for word in (
            "env", "-u", "KUBERNETES_SERVICE_HOST", built("bin/plimsoll-aggregator"),
            "--state-dir", self.state,
            "--listen", self.address,
            "--dashboard-address", f"127.0.0.1:{self.dashboard_port}",
            "--metrics-address", f"127.0.0.1:{self.metrics_port}",
            *flags,
        )]

    def start(self, *flags: host.Argument) -> None:
        """Waits until it is ready. After `kill` or `stop` it has the same ports and state."""
        self._process = self._children.start("aggregator", *self.command(*flags))
        self.pid = self._process.pid

        def ready() -> bool:
            self._children.check("aggregator")
            with suppress(OSError):
                return web.get(self.metrics_port, "/readyz")[0] == 200
            return False

        wait_for("the aggregator to be ready", ready, interval=0.05)

    def kill(self) -> None:
        self._children.stop()

    def signal(self, number: int) -> None:
        self._process.send_signal(number)

    def stop(self) -> int:
        """An orderly stop. Returns the exit code."""
        self._process.terminate()
        return self._process.wait(timeout=60)

    def log(self) -> str:
        file = self.directory / "aggregator.log"
        return file.read_text(errors="replace") if file.exists() else ""

    def token(self) -> str:
        return self.token_file.read_text().strip()

    def certify(self, node: str) -> str:
        """The PEM by which a daemon proves that it is on this node."""
        return host.run(*self.command("--certify", node))

    def reach_from(self, node: Node) -> list[str]:
        """Opens a way from the guest. Returns the flags for its daemon, which shows a certificate."""
        route = f"127.0.0.1:{GUEST_PORT}:{self.address}"
        node.guest.forward("-R", route)
        self.callback(self._close_way, node, route)
        node.guest.write(GUEST_CA, self.authority.read_text())
        node.guest.write(GUEST_CERTIFICATE, self.certify(NODE_NAME))
        return ["--node-name", NODE_NAME, "--aggregator", f"127.0.0.1:{GUEST_PORT}",
                "--aggregator-ca", GUEST_CA, "--aggregator-certificate", GUEST_CERTIFICATE]

    def cli(self, *arguments: host.Argument) -> Result:
        """`plimsoll` with the operator's credentials, which later arguments may replace."""
        words = [built("bin/plimsoll"), "--aggregator", self.address, "--aggregator-ca", self.authority,
                 "--aggregator-token-file", self.token_file, *arguments]
        done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=60)
        return Result(done.returncode, done.stdout, done.stderr)

    def output(self, *arguments: host.Argument) -> str:
        """That of a command that must succeed."""
        result = self.cli(*arguments)
        if result.code != 0:
            raise RuntimeError(f"plimsoll {arguments[0]} exited {result.code}: {result.stderr}")
        return result.stdout

    def events(self, kind: str = "") -> list[Json]:
        entries = map(json.loads, self.output("events", "-o", "json").splitlines())
        return [entry for entry in entries if kind in ("", entry["kind"])]

    def summaries(self, node: str) -> list[Any]:
        """Those on disk, where each stays for at least five minutes of running."""
        with closing(sqlite3.connect(f"file:{self.state}/history.sqlite?mode=ro", uri=True)) as history:
            rows = history.execute("SELECT summary FROM summaries WHERE node = ? ORDER BY id", [node])
            return [message_type("Summary").FromString(stored) for stored, in rows]

    def page(self, path: str) -> tuple[int, str]:
        """From the dashboard, as the operator."""
        return web.get(self.dashboard_port, path, self.token())

    def metric(self, name: str, **labels: str) -> float:
        return web.metric(self.metrics_port, name, **labels)

    def memory_mib(self, field: str = "VmRSS") -> float:
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024

    @staticmethod
    def _close_way(node: Node, route: str) -> None:
        # The guest may be gone.
        with suppress(RuntimeError):
            node.guest.cancel_forward("-R", route)
