"""The CPU time and memory that a service of the guest takes."""

import time

from lab import Cgroup, Json
from lab.daemon import UNIT
from lab.guest import Guest

from .rig import Rig

SERVICES = "/sys/fs/cgroup/system.slice"


def cpu_seconds(cgroup: Cgroup) -> float:
    return cgroup.counters("cpu.stat")["usage_usec"] / 1e6


class CpuMeter:
    """Counts every process of a unit, so the daemon's figure includes its warden."""

    def __init__(self, guest: Guest, unit: str = UNIT) -> None:
        self._cgroup = Cgroup(guest, f"{SERVICES}/{unit}")
        self._used = cpu_seconds(self._cgroup)
        self._began = time.monotonic()

    def percent_of_a_core(self) -> float:
        return 100 * (cpu_seconds(self._cgroup) - self._used) / (time.monotonic() - self._began)


def process_memory(guest: Guest, pid: int) -> Json:
    rows = (line.split() for line in guest.run(f"grep -E '^(RssAnon|VmRSS)' /proc/{pid}/status").splitlines())
    mib = {name: int(kib) / 1024 for name, kib, _ in rows}
    return {"anonymous_mib": mib["RssAnon:"], "rss_mib": mib["VmRSS:"]}


def daemon_memory(rig: Rig) -> Json:
    pid = rig.daemon.pid()
    [warden] = set(map(int, rig.guest.read(f"{SERVICES}/{UNIT}/cgroup.procs").split())) - {pid}
    return {"daemon": process_memory(rig.guest, pid), "warden": process_memory(rig.guest, warden)}


def describe_memory(run: Json, *processes: str) -> str:
    return "; ".join(
        f"{name} {run[name]['anonymous_mib']:.1f} MiB anonymous, {run[name]['rss_mib']:.1f} MiB RSS"
        for name in processes
    )
