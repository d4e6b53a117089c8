"""Few PIDs, for the whole guest or for its pods."""

from collections.abc import Iterator
from contextlib import contextmanager

from .guest import Guest

NODE_LIMIT = "/proc/sys/kernel/threads-max"
RUNTIME_PODS_LIMIT = "/sys/fs/cgroup/kubepods/pids.max"


def free_pids(guest: Guest) -> int:
    """At the node, where threads-max is the lower of the kernel's two limits."""
    tasks = guest.read("/proc/loadavg").split()[3].partition("/")[2]
    return int(guest.read(NODE_LIMIT)) - int(tasks)


@contextmanager
def task_limit(guest: Guest, file: str, tasks: int) -> Iterator[None]:
    before = guest.read(file)
    guest.run(f"echo {tasks} >{file}")
    try:
        yield
    finally:
        guest.run(f"echo {before} >{file}")
