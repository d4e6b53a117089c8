"""A remote shell that stays open: under emulation a new session costs far more than a command."""

import os
import secrets
import select
import shlex
import subprocess
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    code: int
    stdout: str
    stderr: str


class Shell:
    def __init__(self, ssh: list[str]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen([*ssh, "exec sh"], stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)

    def run(self, command: str, timeout: float) -> Result:
        process = self._process
        assert process.stdin and process.stdout and process.stderr
        end = secrets.token_hex(8)
        script = f"(eval {shlex.quote(command)}) </dev/null; printf ' %d{end}' $?; printf {end} >&2\n"
        process.stdin.write(script.encode())

        received = {process.stdout.fileno(): b"", process.stderr.fileno(): b""}
        deadline = time.monotonic() + timeout
        while pending := [pipe for pipe, data in received.items() if not data.endswith(end.encode())]:
            readable, _, _ = select.select(pending, [], [], max(0, deadline - time.monotonic()))
            if not readable:
                raise TimeoutError(f"the guest took over {timeout:g} s to run: {command}")
            for pipe in readable:
                chunk = os.read(pipe, 1 << 16)
                if not chunk:
                    raise ConnectionError(f"lost the guest while it ran: {command}")
                received[pipe] += chunk

        stdout, stderr = (data.decode(errors="replace").removesuffix(end) for data in received.values())
        stdout, _, code = stdout.rpartition(" ")
        return Result(int(code), stdout, stderr)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout, self._process.stderr):
            if pipe:
                pipe.close()
