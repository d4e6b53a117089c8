"""Each fault is a generator: it breaks something, yields while that lasts, and mends it."""

import shlex
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from lab import load, pod
from lab.access import rotate_token
from lab.daemon import STATE, UNIT

from ..footprint import SERVICES
from .stage import FREEZABLE, Stage

Course = Iterator[None]
DAEMON_PID = f"$(systemctl show --property=MainPID --value {UNIT})"


@dataclass(frozen=True)
class Fault:
    name: str
    # Faults of one round differ in this, so that mending one does not undo or wait for another.
    part: str
    course: Callable[[Stage], Course]
    # It is in place before the pressure begins.
    early: bool = False
    # The daemon may die before it has stored its last decision, or be unable to.
    costs_last_moment: bool = False


def _signal_unit(stage: Stage, unit: str, name: str) -> None:
    stage.guest.attempt(f"systemctl kill --kill-whom=main --signal={name} {unit}")


def killed(unit: str, stage: Stage) -> Course:
    """systemd starts it again."""
    if unit == "kubelet":
        stage.guest.run(": >/var/log/kubelet.log")
        stage.kubelet_was_killed = True
    _signal_unit(stage, unit, "KILL")
    yield


def stopped(unit: str, stage: Stage) -> Course:
    _signal_unit(stage, unit, "STOP")
    yield
    _signal_unit(stage, unit, "CONT")


def daemon_and_warden_killed(stage: Stage) -> Course:
    stage.guest.attempt(f"echo 1 >{SERVICES}/{UNIT}/cgroup.kill")
    yield


def _kill_daemon_after(stage: Stage, unchanged: str) -> Course:
    """From inside the guest, to strike within a few milliseconds of a step."""
    delay = stage.random.choice([0, 0, 0.02, 0.1, 0.5])
    pause = f"sleep {delay}" if delay else ":"
    script = f"pid={DAEMON_PID}; while {unchanged} && [ -e /run/armed ]; do :; done; {pause}; kill -9 $pid"
    stage.guest.run(f": >/run/armed; setsid -f flock /run/trap sh -c {shlex.quote(script)} >/dev/null 2>&1")
    yield
    # If another fault has kept the step from coming, it strikes now.
    stage.guest.run("rm /run/armed; flock /run/trap true")


def daemon_killed_as_victim_dies(stage: Stage) -> Course:
    return _kill_daemon_after(stage, f"[ -e /proc/{stage.cast.leaker.app.pid}/fd/100 ]")


def daemon_killed_as_limit_lifts(stage: Stage) -> Course:
    cgroup = stage.cast.burster.app.cgroup
    unchanged = f"read -r now <{cgroup.path}/memory.max && [ $now = {cgroup.memory_max()} ]"
    return _kill_daemon_after(stage, unchanged)


def no_btf(stage: Stage) -> Course:
    stage.guest.run("mount -t tmpfs none /sys/kernel/btf")
    stage.daemon.restart()
    stage.wait_serving()
    stage.daemon.wait_brake(stage.cast.burster)
    assert not stage.daemon.status()["probes"]["ok"]
    yield
    stage.guest.run("umount /sys/kernel/btf")


def _corrupt(stage: Stage, damage: str) -> Course:
    """The daemon reads its files only as it starts."""
    _signal_unit(stage, UNIT, "STOP")
    stage.guest.attempt(damage)
    _signal_unit(stage, UNIT, "KILL")
    yield


def corrupt_state(stage: Stage) -> Course:
    return _corrupt(stage, f"truncate --no-create -s {stage.random.randrange(30)} {STATE}/*.json")


def corrupt_journal(stage: Stage) -> Course:
    offset = stage.random.randrange(4000)
    return _corrupt(stage, f"printf '\\252' | dd of={STATE}/journal.v1 bs=1 seek={offset} conv=notrunc")


def state_disk_full(stage: Stage) -> Course:
    stage.guest.attempt(f"dd if=/dev/zero of={STATE}/ballast bs=1M; dd if=/dev/zero of={STATE}/rest bs=4k")
    yield
    stage.guest.run(f"rm -f {STATE}/ballast {STATE}/rest")


def state_disk_read_only(stage: Stage) -> Course:
    stage.guest.run(f"mount --bind -o ro {STATE} {STATE}")
    yield
    stage.guest.run(f"umount --lazy {STATE}")


def victim_stuck(stage: Stage) -> Course:
    """Whoever writes to a frozen filesystem sleeps uninterruptibly."""
    stage.guest.run(f"/sbin/fsfreeze --freeze {FREEZABLE}")
    yield
    # Well past the grace period, for a second victim to show.
    time.sleep(6)
    stage.guest.run(f"/sbin/fsfreeze --unfreeze {FREEZABLE}")


def api_server_killed(stage: Stage) -> Course:
    stage.node.host_processes.signal("kube-apiserver", signal.SIGKILL)
    yield
    stage.node.host_processes.start_again("kube-apiserver")


def api_server_stopped(stage: Stage) -> Course:
    stage.node.host_processes.signal("kube-apiserver", signal.SIGSTOP)
    yield
    stage.node.host_processes.signal("kube-apiserver", signal.SIGCONT)


def token_rotated(stage: Stage) -> Course:
    rotate_token(stage.node)
    stage.proxy.end_watches()
    yield


def pod_name_reused(stage: Stage) -> Course:
    leaker = stage.cast.leaker
    stage.node.api.delete("pods", leaker.namespace, leaker.name)
    stage.node.create(pod(leaker.name, load.hold(10)))
    yield


def calls_hang(stage: Stage) -> Course:
    stage.proxy.flowing.clear()
    yield
    stage.proxy.flowing.set()


def calls_throttled(stage: Stage) -> Course:
    stage.proxy.throttling = True
    stage.proxy.end_watches()
    yield
    stage.proxy.throttling = False


def watches_expire(stage: Stage) -> Course:
    stage.proxy.expiring = True
    stage.proxy.end_watches()
    yield
    stage.proxy.expiring = False


def aggregator_killed(stage: Stage) -> Course:
    stage.aggregator.kill()
    yield
    stage.aggregator.start()


def aggregator_stopped(stage: Stage) -> Course:
    stage.aggregator.signal(signal.SIGSTOP)
    yield
    stage.aggregator.signal(signal.SIGCONT)


def clock_steps(stage: Stage) -> Course:
    stage.guest.run(f"date -s @{time.time() + stage.random.choice([-3600, -90, 90, 7200]):.3f}")
    yield
    stage.guest.run(f"date -s @{time.time():.3f}")


def cgroup_vanishes(stage: Stage) -> Course:
    """Kubelet makes another of the same name."""
    target = stage.random.choice([stage.cast.leaker, stage.cast.burster]).cgroup.path
    unit = target.rpartition("/")[2]
    stage.guest.attempt(f"echo 1 >{target}/cgroup.kill; systemctl stop --no-block {unit}")
    yield


def swap_on(stage: Stage) -> Course:
    stage.guest.run(f"/sbin/swapon /var/swap; echo '24M swappiness=200' >{SERVICES}/memory.reclaim; true")
    yield
    stage.guest.run("/sbin/swapoff /var/swap")


def already_in_place(stage: Stage) -> Course:
    yield


CRUN = Fault("crun", "runtime class", already_in_place, early=True)
STUCK = Fault("victim in uninterruptible sleep", "victim", victim_stuck, early=True)
NO_BTF = Fault("no BTF", "kernel", no_btf, early=True)
CORRUPT_JOURNAL = Fault("corrupt journal", "daemon", corrupt_journal, costs_last_moment=True)

FAULTS = [
    Fault("daemon killed", "daemon", partial(killed, UNIT), costs_last_moment=True),
    Fault("daemon stopped", "daemon", partial(stopped, UNIT)),
    Fault("daemon and warden killed", "daemon", daemon_and_warden_killed, costs_last_moment=True),
    Fault("daemon killed as the victim dies", "daemon", daemon_killed_as_victim_dies, True, True),
    Fault("daemon killed as a limit lifts", "daemon", daemon_killed_as_limit_lifts, True, True),
    Fault("corrupt state", "daemon", corrupt_state, costs_last_moment=True),
    CORRUPT_JOURNAL,
    Fault("containerd killed", "containerd", partial(killed, "containerd")),
    Fault("containerd stopped", "containerd", partial(stopped, "containerd")),
    Fault("kubelet killed", "kubelet", partial(killed, "kubelet")),
    Fault("kubelet stopped", "kubelet", partial(stopped, "kubelet")),
    Fault("API server killed", "API server", api_server_killed),
    Fault("API server stopped", "API server", api_server_stopped),
    Fault("token rotated", "API server", token_rotated),
    Fault("pod's name is reused", "API server", pod_name_reused),
    Fault("calls hang", "network", calls_hang),
    Fault("429", "network", calls_throttled),
    Fault("watches expire", "network", watches_expire),
    Fault("aggregator killed", "aggregator", aggregator_killed),
    Fault("aggregator stopped", "aggregator", aggregator_stopped),
    Fault("state disk full", "state disk", state_disk_full),
    Fault("state disk read-only", "state disk", state_disk_read_only),
    Fault("clock steps", "clock", clock_steps),
    Fault("swap on", "kernel", swap_on, early=True),
    NO_BTF,
    Fault("cgroup vanishes and its name is reused", "victim", cgroup_vanishes),
    STUCK,
    CRUN,
]
