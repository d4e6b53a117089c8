"""Arguments for the pods' workload (workload/), and the image that holds it.

Sizes are MiB. A rate is steps a second, where a step moves one MiB; 0 is unthrottled.
An activity waits for `Container.begin()`. Each of them also takes:

    hold=MIB        anonymous memory made resident before the container counts as ready
    autostart=True  begin without waiting
    threads=N       share the steps between N threads
    rest_ms=N       sleep after each step
    children=N      fork N idle processes
    term=...        on SIGTERM: "exit" with 0 (the default), "ignore", or "linger", which
                    gives the memory back over two seconds
"""

import gzip
import hashlib
import io
import json
import tarfile
from dataclasses import dataclass
from enum import IntEnum

from .paths import built

IMAGE = "localhost/load:lab"
WITHOUT_END_MIB = 65536

Option = int | str


def _arguments(activity: str, **options: Option) -> list[str]:
    words = (f"{key}={value if isinstance(value, str) else int(value)}" for key, value in options.items())
    return [activity, *words]


def hold(size: int = 0, **options: Option) -> list[str]:
    """Keeps `size` resident and idles."""
    return _arguments("idle", hold=size, **options)


def leak(rate: int = 0, size: int = WITHOUT_END_MIB, **options: Option) -> list[str]:
    """Grows by `size`, and keeps it."""
    return _arguments("leak", rate=rate, size=size, **options)


def burst(size: int, **options: Option) -> list[str]:
    """Grows by `size` as fast as it can, and keeps it."""
    return leak(0, size, **options)


def fill(size: int, rate: int = 0, **options: Option) -> list[str]:
    """Fills the pod's tmpfs volume; see `pod(tmpfs=True)`."""
    return _arguments("fill", size=size, rate=rate, **options)


def read_file(size: int, passes: int = 0, **options: Option) -> list[str]:
    """Reads a clean file `passes` times, or for ever. It is sparse unless `dense=True`."""
    return _arguments("read", size=size, passes=passes, **options)


def map_file(size: int, passes: int = 0, **options: Option) -> list[str]:
    """Like `read_file`, through a mapping."""
    return _arguments("map", size=size, passes=passes, **options)


def churn(level: int, **options: Option) -> list[str]:
    """Holds `level`; each step allocates and frees one MiB more."""
    return _arguments("churn", hold=level, **options)


def spin(**options: Option) -> list[str]:
    """Burns CPU."""
    return _arguments("spin", **options)


def write(size: int, rate: int = 0, mode: str = "append", **options: Option) -> list[str]:
    """Writes to `path=`, by default in the writable layer. A step is one `block=` of bytes, or one MiB.

    "append", "unlinked" (the file is deleted, and open), "fallocate" and "stdout" grow by `size`.
    "overwrite" loops over a file of `size`, and "rotate" keeps the last two; both go on for ever.
    """
    return _arguments("write", size=size, rate=rate, mode=mode, **options)


def create_files(count: int, rate: int = 0, **options: Option) -> list[str]:
    """Creates empty files under `path=`."""
    return _arguments("files", count=count, rate=rate, **options)


def spike(leave: int, stay_ms: int, **options: Option) -> list[str]:
    """Each step fills the disk until `leave` is free, stays there, and gives it all back."""
    return _arguments("spike", leave=leave, stay_ms=stay_ms, **options)


def build(count: int, block: int, rate: int = 0, **options: Option) -> list[str]:
    """Each step runs a program and writes a file of `block` bytes. Every `count` steps, all are deleted."""
    return _arguments("build", count=count, block=block, rate=rate, **options)


def bystander(rate: int = 10, **options: Option) -> list[str]:
    """Keeps needing a little disk, an inode and a PID. `Progress.failures` tells if it went without."""
    return build(4, 16384, rate, autostart=True, **options)


def multiply(kind: str, count: int, rate: int = 0, **options: Option) -> list[str]:
    """Each step leaves a "process", a "thread" or a "zombie" behind."""
    return _arguments("multiply", kind=kind, count=count, rate=rate, **options)


def spawn(**options: Option) -> list[str]:
    """Each step forks, executes and waits."""
    return _arguments("spawn", **options)


class Phase(IntEnum):
    PREPARING = 0
    READY = 1
    WORKING = 2
    DONE = 3


@dataclass(frozen=True)
class Progress:
    """What a workload has done. Times are seconds since the guest booted."""

    phase: Phase
    steps: int
    longest_pause: float  # The slowest finished step; waiting for the rate does not count.
    failures: int  # Refused writes and forks.
    now: float

    @staticmethod
    def command(pid: int) -> str:
        return f"od -An -v -td8 /proc/{pid}/fd/100 && read -r now _ </proc/uptime && echo $now"

    @staticmethod
    def parse(output: str) -> "Progress":
        phase, steps, _started, _last_step, pause, failures, now = output.split()
        return Progress(Phase(int(phase)), int(steps), int(pause) / 1e9, int(failures), float(now))

    def rate_since(self, earlier: "Progress") -> float:
        """Steps a second."""
        return (self.steps - earlier.steps) / (self.now - earlier.now)


def image_archive(name: str = IMAGE, padding: int = 0) -> bytes:
    """The workload as an archive for `Node.import_image`. Unpacked, it takes `padding` more."""
    layer = _tar({"load": built("lab/load").read_bytes(), "padding": bytes(padding << 20)})
    config = {
        "os": "linux",
        "architecture": "amd64",
        "config": {"Entrypoint": ["/load"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"RepoTags": [name], "Config": "image.json", "Layers": ["load.tar"]}]
    return _tar({
        "load.tar": gzip.compress(layer, 1, mtime=0) if padding else layer,
        "image.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    })


def _tar(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
