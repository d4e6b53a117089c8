"""A container that settles between its brake and its limit must not stay throttled."""

import secrets
import time
from collections.abc import Iterator

from lab import MIB, Json, Pod, load, wait_for

from ..machines import Machine
from ..measure import Measure, Row, duration
from ..rig import Rig
from ..workloads import rescuable, speed, wait_braked

LIMIT_MIB = 512
HELD_MIB = 460
FILLER = "/dev/shm/filler"
WINDOW_SECONDS = 0.25
PATIENCE_SECONDS = 20
# An emulator's speed wavers by this much; a brake takes away nearly all of it.
FULL_SPEED = 0.75
CASES = {"refused": "the lift refused", "killed": "the daemon killed", "no-daemon": "no daemon"}


def start(rig: Rig) -> Pod:
    rig.callback(rig.guest.run, f"rm -f {FILLER}")
    return rig.node.start(rescuable("steady", load.churn(HELD_MIB, autostart=True), LIMIT_MIB))[0]


def fill_up(rig: Rig, steady: Pod) -> None:
    """Takes the container to 99% with tmpfs pages, in the background because the brake stalls that too."""
    cgroup = steady.app.cgroup
    missing = LIMIT_MIB * MIB * 99 // 100 - cgroup.memory_current()
    rig.guest.run(f"(echo 0 >{cgroup.path}/cgroup.procs && exec fallocate -l {missing} {FILLER}) >&- 2>&- &")


def record_recovery(rig: Rig, steady: Pod, full_speed: float) -> None:
    app = steady.app
    began = time.monotonic()
    recovered_ms = None
    while recovered_ms is None and time.monotonic() < began + PATIENCE_SECONDS:
        filled = app.cgroup.memory_current() >= 0.985 * LIMIT_MIB * MIB
        window_began = time.monotonic()
        if filled and speed(app, WINDOW_SECONDS) >= FULL_SPEED * full_speed:
            recovered_ms = 1000 * (window_began - began)
        elif not filled:
            time.sleep(0.05)
    rig.record(
        recovered_ms=recovered_ms,
        later_speed=speed(app, 3) / full_speed,
        fullness=app.cgroup.memory_current() / (LIMIT_MIB * MIB),
        brake_events=app.cgroup.counters("memory.events")["high"],
        lifted=app.cgroup.memory_max() != LIMIT_MIB * MIB,
    )


def refused(rig: Rig) -> None:
    node = rig.cluster

    def quota(mib: int) -> Json:
        hard = {"limits.memory": f"{mib}Mi"}
        return {"kind": "ResourceQuota", "metadata": {"name": "quota"}, "spec": {"hard": hard}}

    def enforced() -> object:
        current = node.api.get("resourcequotas", node.namespace, "quota")
        return current["status"].get("used") and current["status"]["hard"] == current["spec"]["hard"]

    rig.callback(node.use_namespace, node.namespace)
    node.use_namespace(f"quota-{secrets.token_hex(4)}")
    steady = start(rig)
    node.create(quota(4 * LIMIT_MIB))
    wait_for("the quota to be enforced", enforced)
    rig.daemon.start()
    wait_braked(steady)
    full_speed = speed(steady.app, 2)
    # The quota loses its room only now, since a ceiling that is refused from the start gets no brake.
    node.api.patch("resourcequotas", node.namespace, "quota", quota(LIMIT_MIB))
    wait_for("the smaller quota to be enforced", enforced)
    fill_up(rig, steady)
    record_recovery(rig, steady, full_speed)


def killed(rig: Rig) -> None:
    steady = start(rig)
    rig.daemon.start()
    wait_braked(steady)
    full_speed = speed(steady.app, 2)
    # Stopped, the daemon cannot lift the limit, so it dies while the brake is biting.
    pid = rig.daemon.pid()
    rig.guest.run(f"kill -STOP {pid}")
    fill_up(rig, steady)
    wait_for("the brake to bite", lambda: steady.app.cgroup.counters("memory.events")["high"], 20, 0.05)
    rig.guest.run(f"kill -KILL {pid}")
    record_recovery(rig, steady, full_speed)


def no_daemon(rig: Rig) -> None:
    steady = start(rig)
    full_speed = speed(steady.app, 2)
    fill_up(rig, steady)
    record_recovery(rig, steady, full_speed)


def rows(runs: list[Json]) -> Iterator[Row]:
    for run in runs:
        took = run["recovered_ms"]
        name = f"A container steady at 99% of its limit, with {CASES[run['part']]}"
        result = "still slow" if took is None else f"at speed after {duration(took)}"
        result += f"; then {run['later_speed']:.0%} of its earlier speed"
        if run["part"] == "no-daemon":
            yield Row(name, result)
            continue
        result += "; the limit was lifted" * run["lifted"] + "; no brake was met" * (not run["brake_events"])
        met = took is not None and took <= 2000 and run["later_speed"] >= FULL_SPEED and not run["lifted"]
        yield Row(name, result, "back at full speed within 2 s", met)


MEASURE = Measure(
    "steady", Machine.CLUSTER_4_GIB, {"refused": refused, "killed": killed, "no-daemon": no_daemon}, rows
)
