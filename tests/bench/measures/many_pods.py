"""Memory, one full decision and the CLI's speed on a full node, and on one ten times as full."""

import math
import time
from collections.abc import Iterator
from statistics import median

from lab import Json, wait_for

from ..fake_runtime import FakeRuntime
from ..footprint import daemon_memory, describe_memory
from ..machines import Machine
from ..measure import Measure, Row, duration, spread
from ..rig import Rig

SIZES = [110, 1100]
DECISIONS = 7
COMMANDS = ["status", "rank", "top --once"]
# No eviction would cure this, so each decision weighs every pod.
LASTING_SHORTAGE = ["--dry-run", "--eviction-hard=memory.available<99%"]


def decision_ms(rig: Rig) -> float:
    time.sleep(1)
    return 1000 * rig.daemon.metric("plimsoll_decision_seconds")


def command_ms(rig: Rig, command: str) -> float:
    began = time.monotonic()
    rig.guest.run(f"plimsoll {command} >/dev/null")
    return 1000 * (time.monotonic() - began)


def start(rig: Rig, runtime: FakeRuntime, pods: int, *flags: str) -> None:
    rig.daemon.start("--runtime-endpoint", runtime.endpoint, *flags)

    def all_named() -> bool:
        return len([each for each in rig.daemon.rank() if each["pod"].startswith("default/")]) == pods

    wait_for("the daemon to know every pod", all_named, timeout=240, interval=2)


def run(rig: Rig) -> None:
    runtime = FakeRuntime(rig)
    for size in SIZES:
        pods = rig.scaled(size, at_least=size // 50)
        runtime.grow_to(pods)
        start(rig, runtime, pods, *LASTING_SHORTAGE)
        decisions = [decision_ms(rig) for _ in range(rig.scaled(DECISIONS))]
        rig.daemon.reset()
        start(rig, runtime, pods)
        commands = {each: [command_ms(rig, each) for _ in range(rig.scaled(3))] for each in COMMANDS}
        rig.record(pods=pods, decisions_ms=decisions, commands_ms=commands, **daemon_memory(rig))
        rig.daemon.reset()


def rows(runs: list[Json]) -> Iterator[Row]:
    full, *larger = runs
    yield Row(
        f"Memory at {full['pods']} pods",
        describe_memory(full, "daemon", "warden"),
        "≤ 8 MiB anonymous, ≤ 32 MiB RSS",
        full["daemon"]["anonymous_mib"] <= 8 and full["daemon"]["rss_mib"] <= 32,
    )
    for crowded in larger:
        few, many = full["pods"], crowded["pods"]
        growth = median(crowded["decisions_ms"]) / median(full["decisions_ms"])
        allowed = many * math.log(many) / (few * math.log(few))
        yield Row(f"Memory at {many:,} pods", describe_memory(crowded, "daemon", "warden"))
        yield Row(
            f"One full decision at {few} and {many:,} pods",
            f"{spread(full['decisions_ms'])} and {spread(crowded['decisions_ms'])}: {growth:.1f}×",
            f"no worse than n log n ({allowed:.1f}×)",
            growth <= allowed,
        )
    for run in runs:
        times = (f"`{command}` {duration(median(each))}" for command, each in run["commands_ms"].items())
        yield Row(f"The CLI at {run['pods']:,} pods", ", ".join(times))


MEASURE = Measure("many-pods", Machine.RUNTIME_2_GIB, {"plimsoll": run}, rows)
