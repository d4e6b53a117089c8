"""plimsolld as a transient systemd unit in the guest, and its command-line client."""

import json
import shlex
from collections.abc import Sequence

from . import web
from .access import Credentials, grant
from .cluster import ClusterNode
from .node import DAEMON_LOG, NODE_NAME, Node
from .pods import Pod
from .product import install_product
from .shell import Result
from .specs import Json
from .waiting import wait_for

UNIT = "plimsolld.service"
SOCKET = "/run/plimsoll/plimsoll.sock"
STATE = "/var/lib/plimsoll"
# As in the package and the chart.
ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0"}


class Daemon:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._guest = node.guest
        self._command = ""
        install_product(node.guest)

    def start(
        self, *flags: str, credentials: Credentials = Credentials.TOKEN, unit: Sequence[str] = (),
        api_port: int | None = None,
    ) -> None:
        """Waits until the daemon is armed and knows the running pods. `unit` holds systemd's settings.
        `api_port` leads in-cluster credentials to a proxy."""
        environment: dict[str, str] = {}
        if isinstance(self._node, ClusterNode):
            access, environment = grant(self._node, credentials)
            flags = (*access, "--node-name", NODE_NAME, *flags)
        if api_port:
            environment["KUBERNETES_SERVICE_PORT"] = str(api_port)
        self._command = shlex.join([
            "systemd-run", "--quiet", "--collect", f"--unit={UNIT}",
            # The warden must outlive the main process.
            "--property=KillMode=process",
            f"--property=StandardOutput=append:{DAEMON_LOG}",
            *(f"--setenv={name}={value}" for name, value in (ENVIRONMENT | environment).items()),
            *(f"--property={setting}" for setting in unit),
            "/usr/local/bin/plimsolld", *flags,
        ])
        self.start_again()
        if api_port and not self.status()["apiServer"]["detail"].endswith(f":{api_port}"):
            raise RuntimeError("plimsolld goes round the proxy")

    def start_again(self, connected: bool = True) -> None:
        """Starts with the last flags and the stored state. Pass False during an API outage."""
        self._guest.run(self._command)

        def armed() -> bool:
            if not self.pid():
                raise RuntimeError(f"plimsolld exited:\n{self.log()}")
            if not self._guest.succeeds(f"test -S {SOCKET}"):
                return False
            result = self.cli("status", "-o", "json")
            if result.code != 0:
                return False
            status = json.loads(result.stdout)
            if not connected:
                return bool(status["armed"])
            informed = status["apiServer"]["ok"] or not isinstance(self._node, ClusterNode)
            return bool(status["armed"] and informed and status["pods"] >= self._live_pods())

        wait_for("plimsolld to be armed", armed)

    def pid(self) -> int:
        """The main process, or 0."""
        return int(self._guest.run(f"systemctl show --property=MainPID --value {UNIT}"))

    def kill(self) -> None:
        """SIGKILL to the main process alone, as in a crash."""
        self._guest.run(f"kill -KILL {self.pid()}")
        self.wait_exited()

    def wait_exited(self) -> None:
        unloaded = f"systemctl show --property=LoadState --value {UNIT} | grep -qx not-found"
        wait_for("plimsolld and its warden to exit", lambda: self._guest.succeeds(unloaded))

    def stop(self) -> None:
        """An orderly stop. The stored state stays."""
        self._guest.attempt(f"systemctl stop {UNIT}")
        self.wait_exited()

    def restart(self) -> None:
        """Does not wait until it is armed."""
        self._guest.run(f"systemctl restart {UNIT}")

    def reset(self) -> None:
        """Ends whatever is left of the daemon, and forgets its state."""
        cgroup = f"/sys/fs/cgroup/system.slice/{UNIT}"
        if self._guest.succeeds(f"echo 1 >{cgroup}/cgroup.kill"):
            self.wait_exited()
        self._guest.run(f"rm -rf {STATE} {SOCKET} /var/run/secrets")

    def log(self) -> str:
        return self._guest.read(DAEMON_LOG)

    def cli(self, *arguments: str) -> Result:
        return self._guest.attempt(shlex.join(["plimsoll", *arguments]))

    def query(self, *arguments: str) -> Json:
        """The JSON of a command that must succeed."""
        return dict(json.loads(self._guest.run(shlex.join(["plimsoll", *arguments, "-o", "json"]))))

    def status(self) -> Json:
        return self.query("status")

    def rank(self) -> list[Json]:
        return list(self.query("rank")["pods"])

    def decisions(self, kind: str) -> list[Json]:
        return [each for each in self.status()["decisions"] if each["kind"] == kind]

    def journal(self) -> list[Json]:
        return [json.loads(line) for line in self._guest.run("plimsoll events -o json").splitlines()]

    def resize(self, pod: Pod, *arguments: str) -> Json:
        """The JSON of `plimsoll resize`, with its exit code as "exit"."""
        result = self.cli("resize", pod.ref, *arguments, "-o", "json")
        if not result.stdout:
            raise RuntimeError(f"plimsoll resize exited {result.code}: {result.stderr}")
        return {"exit": result.code, **json.loads(result.stdout)}

    def wait_tracked(self, *pods: Pod) -> None:
        """Waits until the daemon knows pods that started after it."""
        refs = {pod.ref for pod in pods}
        wait_for("the daemon to see the pods", lambda: refs <= {each["pod"] for each in self.rank()})

    def brake(self, pod: Pod) -> Json | None:
        return next((each for each in self.status()["brakes"] if each["pod"] == pod.ref), None)

    def wait_brake(self, pod: Pod, state: str = "armed") -> Json:
        def in_state() -> Json | None:
            brake = self.brake(pod)
            return brake if brake and brake["state"] == state else None

        return wait_for(f"the brake of {pod.name} to be {state}", in_state)

    def http_get(self, path: str) -> tuple[int, str]:
        return web.get(self._node.facts["metrics_port"], path)

    def metric(self, name: str, **labels: str) -> float:
        return web.metric(self._node.facts["metrics_port"], name, **labels)

    def _live_pods(self) -> int:
        running = (each for each in self._node.cri.containers() if each["state"] == "CONTAINER_RUNNING")
        return len({each["labels"]["io.kubernetes.pod.uid"] for each in running})
