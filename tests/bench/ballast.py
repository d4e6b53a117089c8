"""Memory held outside the pods, so that each leak starts at a chosen distance from the line."""

from collections.abc import Callable

from lab import MIB, wait_for
from lab.guest import Guest

from .rig import Rig

MOUNT = "/run/ballast"
TOLERANCE_MIB = 4
ATTEMPTS = 6

Gauge = Callable[[Guest], int]


def mem_available_mib(guest: Guest) -> int:
    return guest.read_counters("/proc/meminfo")["MemAvailable"] >> 10


def kubelet_available_mib(guest: Guest) -> int:
    stat = guest.read_counters("/sys/fs/cgroup/memory.stat")
    capacity = guest.read_counters("/proc/meminfo")["MemTotal"] << 10
    return (capacity - stat["anon"] - stat["file"] + stat["inactive_file"]) // MIB


def drain_free_lists(guest: Guest) -> None:
    """After a big free the kernel parks pages on per-CPU lists, where MemAvailable misses them."""
    def drained() -> bool:
        rows = [line.split() for line in guest.run("grep -E '^ +(count:|low) ' /proc/zoneinfo").splitlines()]
        parked, low = (sum(int(pages) for name, pages in rows if name == key) for key in ("count:", "low"))
        if parked >= low:
            guest.run("echo 1 >/proc/sys/vm/compact_memory")
        return parked < low

    wait_for("the per-CPU free lists to drain", drained)


class Ballast:
    def __init__(self, rig: Rig, gauge: Gauge) -> None:
        self._guest = rig.guest
        self._gauge = gauge
        self._mib = 0
        self._guest.run(f"mkdir -p {MOUNT} && mount -t tmpfs -o size=100% ballast {MOUNT}")
        rig.callback(self._guest.run, f"umount {MOUNT}")

    def leave(self, available_mib: int) -> None:
        """Grows or shrinks until the gauge reads about `available_mib`."""
        drain_free_lists(self._guest)
        for _ in range(ATTEMPTS):
            wanted = max(0, self._mib + self._gauge(self._guest) - available_mib)
            if abs(wanted - self._mib) <= TOLERANCE_MIB:
                return
            if wanted > self._mib:
                self._guest.run(f"fallocate -o {self._mib}MiB -l {wanted - self._mib}MiB {MOUNT}/weight")
            else:
                self._guest.run(f"truncate -s {wanted}MiB {MOUNT}/weight")
            self._mib = wanted
            drain_free_lists(self._guest)
