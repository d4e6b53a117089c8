"""A running virtual machine, reached through one multiplexed ssh connection."""

import shlex
import time
from pathlib import Path

from . import host, qemu
from .shell import Result, Shell
from .waiting import wait_for

MOST_BOOTS = 3


def boot_guest(image: Path, directory: Path, memory_mib: int, children: host.Children) -> None:
    """Starts QEMU and the ssh connection that every `Guest` of `directory` shares."""
    for tries_left in reversed(range(MOST_BOOTS)):
        try:
            return _boot_once(image, directory, memory_mib, children)
        except RuntimeError:
            # A booting kernel patches much of its code, and none of the product has run yet.
            console = (directory / "console.log").read_text(errors="replace")
            host.announce(f"the guest did not boot:\n{console[-2000:]}")
            if not tries_left:
                raise


def _boot_once(image: Path, directory: Path, memory_mib: int, children: host.Children) -> None:
    port = host.free_port()
    children.start("qemu", *qemu.command(image, directory, memory_mib, port))
    options = {
        "ControlPath": directory / "ssh",
        "IdentityFile": image / "key",
        "IdentitiesOnly": "yes",
        "BatchMode": "yes",
        "ConnectTimeout": 5,
        "StrictHostKeyChecking": "no",
        "UserKnownHostsFile": "/dev/null",
        "KexAlgorithms": "curve25519-sha256",
    }
    flags = [f"-o{name}={value}" for name, value in options.items()]

    def connect() -> bool:
        children.check("qemu")
        master = children.start("ssh", "ssh", "-F/dev/null", "-MN", *flags, "-p", port, "root@127.0.0.1")
        while master.poll() is None and not (directory / "ssh").exists():
            time.sleep(0.05)
        return master.poll() is None

    wait_for("the guest to boot", connect, timeout=300)


class Guest:
    """Runs commands as root. Safe to share between threads."""

    def __init__(self, directory: Path) -> None:
        self._idle_shells: list[Shell] = []
        # Without the shared connection ssh would fall back to the host's own port 22.
        self._ssh = ["ssh", "-F/dev/null", "-oProxyCommand=false", "-S", str(directory / "ssh")]

    def ssh(self, *flags: str) -> list[str]:
        """The command line that reaches the guest; append the remote command."""
        return [*self._ssh, *flags, "root@guest"]

    def attempt(self, command: str, timeout: float = 120) -> Result:
        """Runs a shell command. Whatever it leaves in the background must redirect its output."""
        try:
            shell = self._idle_shells.pop()
        except IndexError:
            shell = Shell(self.ssh())
        try:
            result = shell.run(command, timeout)
        except BaseException:
            shell.close()
            raise
        self._idle_shells.append(shell)
        return result

    def run(self, command: str, timeout: float = 120) -> str:
        """Like `attempt`, but returns the output and raises on failure."""
        result = self.attempt(command, timeout)
        if result.code != 0:
            raise RuntimeError(f"in the guest, `{command}` exited {result.code}: {result.stderr}")
        return result.stdout

    def succeeds(self, command: str) -> bool:
        return self.attempt(command).code == 0

    def read(self, path: str) -> str:
        return self.run(f"cat {shlex.quote(path)}").strip()

    def read_counters(self, path: str) -> dict[str, int]:
        """Parses a file of "name value" lines, such as /proc/vmstat or memory.stat."""
        rows = (line.split() for line in self.read(path).splitlines())
        return {row[0].rstrip(":"): int(row[1]) for row in rows}

    def write(self, path: str, text: str) -> None:
        self.run(f"mkdir -p {Path(path).parent} && printf %s {shlex.quote(text)} >{path}")

    def feed(self, command: str, data: bytes) -> None:
        """Runs a command with `data` as its input."""
        host.run(*self.ssh(), command, stdin=data, timeout=300)

    def install(self, program: Path, path: str) -> None:
        self.feed(f"mkdir -p {Path(path).parent} && rm -f {path} && cat >{path} && chmod 755 {path}",
                  program.read_bytes())

    def forward(self, direction: str, route: str) -> None:
        """Adds a forwarding, as ssh's -L or -R would."""
        host.run(*self.ssh("-O", "forward", direction, route))

    def cancel_forward(self, direction: str, route: str) -> None:
        host.run(*self.ssh("-O", "cancel", direction, route))

    def close(self) -> None:
        while self._idle_shells:
            self._idle_shells.pop().close()
