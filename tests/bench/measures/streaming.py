"""A container that streams a file through its cache, and so leans on its brake all the time."""

import time
from collections.abc import Iterator
from statistics import mean, median

from lab import MIB, Json, load

from ..footprint import CpuMeter
from ..machines import Machine
from ..measure import Measure, Row, column
from ..rig import Rig
from ..workloads import rescuable, speed, wait_braked

ROUNDS = 5
WINDOW_SECONDS = 3
LIMIT_MIB = 128
# "Near idle": this many percent of a core above it.
CPU_ALLOWANCE = 1


def run(rig: Rig) -> None:
    work = load.read_file(4 * LIMIT_MIB, hold=20, autostart=True)
    [reader] = rig.node.start(rescuable("reader", work, LIMIT_MIB))
    app = reader.app
    time.sleep(WINDOW_SECONDS)
    # The two cases take turns, so that a drift in the machine's speed falls on both.
    for _ in range(rig.scaled(ROUNDS)):
        if app.cgroup.memory_high():
            raise RuntimeError("the brake outlived the daemon")
        unbraked = speed(app, WINDOW_SECONDS)

        # Probes come and go only while the reader is stopped, or the emulator may crash.
        app.signal("STOP")
        rig.daemon.start()
        wait_braked(reader)
        app.signal("CONT")
        time.sleep(1)
        meter = CpuMeter(rig.guest)
        braked = speed(app, WINDOW_SECONDS)
        streaming_cpu = meter.percent_of_a_core()
        still_braked = app.cgroup.memory_high() is not None

        app.signal("STOP")
        meter = CpuMeter(rig.guest)
        time.sleep(WINDOW_SECONDS)
        rig.record(
            unbraked_mib_s=unbraked,
            braked_mib_s=braked,
            streaming_cpu=streaming_cpu,
            idle_cpu=meter.percent_of_a_core(),
            still_braked=still_braked,
            raised=app.cgroup.memory_max() != LIMIT_MIB * MIB,
        )
        rig.daemon.stop()
        app.signal("CONT")
        time.sleep(1)


def rows(runs: list[Json]) -> Iterator[Row]:
    ratios = [run["braked_mib_s"] / run["unbraked_mib_s"] for run in runs]
    busy, idle = mean(column(runs, "streaming_cpu")), mean(column(runs, "idle_cpu"))
    raised = any(column(runs, "raised"))
    yield Row(
        "A container streaming files under its limit",
        f"{'raised' if raised else 'never raised'}; {median(ratios):.1%} of its speed with no daemon "
        f"({min(ratios):.0%} to {max(ratios):.0%}); daemon {busy:.2f}% of a core, {idle:.2f}% when idle",
        f"never raised; ≥ 97% of its speed; daemon within {CPU_ALLOWANCE}% of a core of idle",
        not raised and median(ratios) >= 0.97 and busy <= idle + CPU_ALLOWANCE,
    )


MEASURE = Measure("streaming", Machine.CLUSTER_4_GIB, {"plimsoll": run}, rows)
