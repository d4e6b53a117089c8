"""From crossing the line until the leaking process is gone, for each guard at the same line."""

import time
from collections.abc import Callable, Iterator
from statistics import median

from lab import MIB, Json, Pod, load, pod, wait_for

from ..ballast import Ballast, Gauge, kubelet_available_mib, mem_available_mib
from ..chart import Times
from ..machines import KUBELET_ASIDE, Machine, ensure_kubelet, kubelet_line
from ..measure import Measure, Row, column, duration, having, spread
from ..rig import Rig
from ..workloads import comes_true, start_when_admitted

LINE_MIB = 512
# A leak stops this far past the line, so that the kernel's OOM killer cannot flatter a slow guard.
OVERSHOOT_MIB = 256
PATIENCE_SECONDS = 90
BATCH = 10
ROOM_FOR_A_BATCH_MIB = 300
RATES = {10: "10 MiB/s", 50: "50 MiB/s", 200: "200 MiB/s", 0: "unthrottled"}
GUARDS = {
    "plimsoll": "Plimsoll", "no-ebpf": "Plimsoll without eBPF", "earlyoom": "earlyoom", "kubelet": "kubelet",
}


def headroom_mib(rate: int) -> int:
    return min(2 * rate, 150) if rate else 150


def leaker_at(rate: int, name: str) -> Json:
    # Kubelet would restart any other pod whose process earlyoom kills.
    return pod(name, load.leak(rate, headroom_mib(rate) + OVERSHOOT_MIB), restart="Never")


def race(
    rig: Rig, runs_per_rate: int, gauge: Gauge, watch: Callable[[Pod], Json], batch_size: int = BATCH
) -> None:
    node = rig.cluster
    ballast = Ballast(rig, gauge)
    pending = list(RATES) * rig.scaled(runs_per_rate)
    for batch in range(len(pending)):
        if not pending:
            return
        rates, pending = pending[:batch_size], pending[batch_size:]
        ballast.leave(LINE_MIB + ROOM_FOR_A_BATCH_MIB)
        manifests = (leaker_at(rate, f"leaker-{batch}-{index}") for index, rate in enumerate(rates))
        leakers = start_when_admitted(node, *manifests)
        for rate, leaker in zip(rates, leakers):
            ballast.leave(LINE_MIB + headroom_mib(rate))
            if not leaker.alive():
                rig.record(rate=rate, killed_while_waiting=True)
                pending.append(rate)
                continue
            rig.record(rate=rate, killed_while_waiting=False, **watch(leaker))
            # The next run must not pay for this one's clearing up.
            if leaker.alive() or not comes_true(lambda: not leaker.cgroup.exists(), 30):
                node.remove(leaker)
            node.wait_schedulable()
    if pending:
        raise RuntimeError("the guard keeps killing pods that have not begun to leak")


def witness(rig: Rig, leaker: Pod, formula: str, line: float, poll_seconds: float = 1) -> Json:
    # A guard that polls must be caught at any point of its cycle.
    time.sleep(rig.random.uniform(0, poll_seconds))
    return rig.witness("leak", PATIENCE_SECONDS, leaker.app.cgroup.path, leaker.app.pid, formula, line)


def plimsoll(rig: Rig, ebpf: bool = True) -> None:
    def watch(leaker: Pod) -> Json:
        rig.daemon.wait_tracked(leaker)
        return witness(rig, leaker, "meminfo", LINE_MIB * MIB)

    ensure_kubelet(rig.cluster, KUBELET_ASIDE)
    line = f"memory.available<{LINE_MIB}Mi"
    rig.daemon.start("--eviction-hard", line, "--max-evictions", "1000", "--ebpf", str(ebpf).lower())
    if rig.daemon.status()["probes"]["ok"] != ebpf:
        raise RuntimeError(f"the probes are not as asked: {rig.daemon.status()['probes']}")
    race(rig, 5, mem_available_mib, watch)


def earlyoom(rig: Rig) -> None:
    def watch(leaker: Pod) -> Json:
        # Its line is a share of available plus anonymous memory, which moves with the ballast.
        memory = rig.guest.read_counters("/proc/meminfo")
        percent = round(100 * LINE_MIB * 1024 / (memory["MemAvailable"] + memory["AnonPages"]), 3)
        log = "/run/earlyoom.log"
        pid = rig.guest.run(f": >{log}; earlyoom -p -r 0 -m {percent},{percent} >{log} 2>&1 & echo $!")
        try:
            wait_for("earlyoom to start", lambda: "SIGKILL" in rig.guest.read(log))
            return witness(rig, leaker, "earlyoom", percent)
        finally:
            rig.guest.attempt(f"kill {pid}")

    ensure_kubelet(rig.cluster, KUBELET_ASIDE)
    race(rig, 5, mem_available_mib, watch)


def kubelet(rig: Rig) -> None:
    def watch(leaker: Pod) -> Json:
        return witness(rig, leaker, "kubelet", LINE_MIB * MIB, poll_seconds=10)

    ensure_kubelet(rig.cluster, kubelet_line(LINE_MIB))
    # Alone on the node, or kubelet might spend its turn on a pod that is only waiting.
    race(rig, 3, kubelet_available_mib, watch, batch_size=1)


def is_timed(run: Json) -> bool:
    """Whether the guard, and not the kernel, ended the leak, and only after it had crossed the line."""
    ended = run.get("reaction_ms") is not None
    return bool(ended and run["first_margin_mib"] > 0 and not run["kernel_oom_kills"])


def times_of(runs: list[Json], **fields: object) -> list[float]:
    return column(filter(is_timed, having(runs, **fields)), "reaction_ms")


def times_by_guard(runs: list[Json]) -> Times:
    return {
        name: {label: times_of(runs, part=guard, rate=rate) for rate, label in RATES.items()}
        for guard, name in GUARDS.items() if times_of(runs, part=guard)
    }


def describe_miss(run: Json) -> str:
    if run["killed_while_waiting"]:
        return "killed a pod that was not leaking"
    if run["kernel_oom_kills"]:
        return "kernel OOM kill"
    if not run["gone"]:
        return f"no kill in {PATIENCE_SECONDS} s"
    if not run["crossed"]:
        return f"killed with the lowest sample {run['lowest_margin_mib']:.1f} MiB above the line"
    return "began under the line"


def compare(runs: list[Json], label: str) -> Row:
    ours, early, slow = (times_of(runs, part=guard) for guard in ("plimsoll", "earlyoom", "kubelet"))
    results = [f"Plimsoll {spread(ours)}"]
    checks = [all(map(is_timed, having(runs, part="plimsoll")))]
    for name, theirs, factor in (("earlyoom", early, 5), ("kubelet", slow, 300)):
        if ours and theirs:
            results.append(f"{name} {duration(median(theirs))}, {median(theirs) / median(ours):.1f}× as long")
            checks.append(median(ours) * factor <= median(theirs))
    if ours and early:
        checks.append(max(ours) < median(early))
    undecided = all(checks) and not (ours and early and slow)
    return Row(
        f"Line crossed → process gone, {label}",
        "; ".join(results),
        "median ≤ 1/5 of earlyoom's and ≤ 1/300 of kubelet's; worst under earlyoom's median; no miss",
        None if undecided else all(checks),
    )


def rows(runs: list[Json]) -> Iterator[Row]:
    for rate, label in RATES.items():
        yield compare(having(runs, rate=rate), label)
    yield compare(runs, "all rates")
    for guard, name in GUARDS.items():
        if own := having(runs, part=guard):
            misses = [describe_miss(run) for run in own if not is_timed(run)]
            result = f"{spread(times_of(own))}; {len(misses)} of {len(own)} runs missed"
            yield Row(f"Reaction of {name}", "; ".join([result, *dict.fromkeys(misses)]))


MEASURE = Measure("reaction", Machine.CLUSTER_2_GIB, {
    "plimsoll": plimsoll,
    "no-ebpf": lambda rig: plimsoll(rig, ebpf=False),
    "earlyoom": earlyoom,
    "kubelet": kubelet,
}, rows)
