"""Running pods and containers, as the guest's kernel sees them."""

from dataclasses import dataclass

from .guest import Guest
from .load import Phase, Progress
from .waiting import wait_for


@dataclass(frozen=True)
class Cgroup:
    guest: Guest
    path: str

    def read(self, file: str) -> str:
        return self.guest.read(f"{self.path}/{file}")

    def write(self, file: str, value: object) -> None:
        self.guest.run(f"echo {value} >{self.path}/{file}")

    def counters(self, file: str) -> dict[str, int]:
        return self.guest.read_counters(f"{self.path}/{file}")

    def exists(self) -> bool:
        return self.guest.succeeds(f"test -d {self.path}")

    def populated(self) -> bool:
        return self.guest.succeeds(f"grep -q 'populated 1' {self.path}/cgroup.events")

    def memory_current(self) -> int:
        return int(self.read("memory.current"))

    def memory_max(self) -> int | None:
        return self._limit("memory.max")

    def memory_high(self) -> int | None:
        return self._limit("memory.high")

    def cpu_max(self) -> int | None:
        """The CPU limit in millicores."""
        quota, period = self.read("cpu.max").split()
        return None if quota == "max" else int(quota) * 1000 // int(period)

    def _limit(self, file: str) -> int | None:
        value = self.read(file)
        return None if value == "max" else int(value)


@dataclass(frozen=True)
class Container:
    """One run of a container: after a restart this one is not `alive`."""

    name: str
    id: str
    pid: int
    cgroup: Cgroup

    @staticmethod
    def find(name: str, container_id: str, cgroup: Cgroup) -> "Container | None":
        """The container, once its workload is ready."""
        # crun puts the processes in a child.
        listing = f"cat {cgroup.path}/cgroup.procs {cgroup.path}/container/cgroup.procs | sort -n"
        first_pid = cgroup.guest.attempt(listing).stdout.split()[:1]
        if not first_pid:
            return None
        result = cgroup.guest.attempt(Progress.command(int(first_pid[0])))
        if result.code != 0 or Progress.parse(result.stdout).phase == Phase.PREPARING:
            return None
        return Container(name, container_id, int(first_pid[0]), cgroup)

    def alive(self) -> bool:
        return self.cgroup.guest.succeeds(f"test -e /proc/{self.pid}/fd/100")

    def signal(self, name: str) -> None:
        self.cgroup.guest.run(f"kill -{name} {self.pid}")

    def begin(self) -> None:
        self.signal("USR1")

    def stop_working(self) -> None:
        self.signal("USR2")

    def progress(self) -> Progress:
        """Raises if the container has died."""
        return Progress.parse(self.cgroup.guest.run(Progress.command(self.pid)))

    def wait_done(self, timeout: float = 90) -> Progress:
        wait_for(f"{self.name} to finish its work", lambda: self.progress().phase == Phase.DONE, timeout)
        return self.progress()

    def wait_gone(self, timeout: float = 90) -> None:
        wait_for(f"process {self.pid} of {self.name} to end", lambda: not self.alive(), timeout)


@dataclass(frozen=True)
class Pod:
    namespace: str
    name: str
    uid: str
    cgroup: Cgroup
    containers: dict[str, Container]

    @property
    def ref(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def app(self) -> Container:
        """The first container."""
        return next(iter(self.containers.values()))

    def alive(self) -> bool:
        """Whether every container still runs its first process."""
        return all(each.alive() for each in self.containers.values())
