"""Processes and ports on the host."""

import resource
import socket
import subprocess
import sys
from pathlib import Path

Argument = str | Path | int


def announce(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def run(*command: Argument, stdin: bytes = b"", timeout: float = 1800) -> str:
    """Runs a command to its end and returns its output."""
    words = [str(word) for word in command]
    result = subprocess.run(words, input=stdin, capture_output=True, timeout=timeout)
    if result.returncode != 0:
        complaint = result.stderr.decode(errors="replace")[-4000:]
        raise RuntimeError(f"{' '.join(words)} exited {result.returncode}:\n{complaint}")
    return result.stdout.decode()


def mortal(*command: Argument) -> list[str]:
    """Wraps a command so that the kernel kills it when the thread that started it ends."""
    return ["setpriv", "--pdeathsig", "KILL", *map(str, command)]


def allow_most_files() -> None:
    """For this process and those that it starts from now on."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))


_handed_out: set[int] = set()


def free_port() -> int:
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        if port not in _handed_out:
            _handed_out.add(port)
            return port


class Children:
    """Long-running processes, each with a log in one directory. Start them from the main thread."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._commands: dict[str, tuple[Argument, ...]] = {}

    def start(self, name: str, *command: Argument) -> "subprocess.Popen[bytes]":
        self._commands[name] = command
        with open(self.directory / f"{name}.log", "wb") as log:
            # Not a new session: the scheduler shares the CPUs out by session, whatever the priorities.
            self._processes[name] = subprocess.Popen(
                mortal(*command), stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
            )
        return self._processes[name]

    def signal(self, name: str, number: int) -> None:
        self._processes[name].send_signal(number)

    def start_again(self, name: str) -> None:
        """After it has been killed."""
        self._processes[name].wait()
        self.start(name, *self._commands[name])

    def check(self, name: str) -> None:
        """Raises, with the end of its log, if the process has exited."""
        if self._processes[name].poll() is not None:
            log = (self.directory / f"{name}.log").read_text(errors="replace")
            raise RuntimeError(f"{name} exited:\n{log[-4000:]}")

    def stop(self) -> None:
        while self._processes:
            _, process = self._processes.popitem()
            process.kill()
            process.wait()
