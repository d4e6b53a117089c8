"""Overlapping faults, at random moments of an eviction, a rescue and a resize."""

import json
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from lab import Json, holds_for

from ..chaos import judge
from ..chaos.catalogue import CORRUPT_JOURNAL, CRUN, FAULTS, NO_BTF, STUCK, Fault
from ..chaos.stage import Stage
from ..machines import Machine
from ..measure import Measure, Row, column, spread
from ..rig import Rig
from ..workloads import comes_true

# An emulator's crash costs only the part that it falls in.
PARTS = 8
ROUNDS = 5
FAULTS_A_ROUND = 5
SETTLING_SECONDS = 30


def draw(rig: Rig, used: Counter[str]) -> list[Fault]:
    """Favours those that have had the fewest turns."""
    chosen: dict[str, Fault] = {}
    for fault in sorted(FAULTS, key=lambda each: used[each.name] + 1.5 * rig.random.random()):
        if len(chosen) < FAULTS_A_ROUND:
            chosen.setdefault(fault.part, fault)
    used.update(each.name for each in chosen.values())
    return list(chosen.values())


def play(stage: Stage, faults: list[Fault]) -> None:
    dice, cast = stage.random, stage.cast
    limit = dice.randrange(96, 200, 8)
    resize = f"setsid -f plimsoll resize {stage.bystanders[0].ref} --limits memory={limit}Mi >/dev/null 2>&1"
    # Whatever a fault has already ended cannot begin.
    script: list[tuple[float, Callable[[], object]]] = [
        (dice.uniform(0, 1), partial(stage.guest.attempt, f"kill -USR1 {cast.burster.app.pid}")),
        (dice.uniform(1, 2), partial(stage.guest.attempt, f"kill -USR1 {cast.leaker.app.pid}")),
        (dice.uniform(0, 5), partial(stage.guest.attempt, resize)),
    ]
    # Hiding BTF restarts the daemon, which the others must not get in the way of.
    for fault in sorted(faults, key=lambda each: each is not NO_BTF):
        step = partial(next, fault.course(stage), None)
        if fault.early:
            step()
            script.append((11, step))
        else:
            start = dice.uniform(0, 6)
            script += [(start, step), (start + dice.uniform(1, 6), step)]
    began = time.monotonic()
    for moment, action in sorted(script, key=lambda each: each[0]):
        time.sleep(max(0, began + moment - time.monotonic()))
        action()


def settle(stage: Stage) -> tuple[float | None, dict[str, float]]:
    """Seconds until nothing is amiss, and stays so; and when each trouble was last seen."""
    began = time.monotonic()
    last_seen: dict[str, float] = {}

    def in_order() -> bool:
        troubles = judge.troubles(stage)
        last_seen.update(dict.fromkeys(troubles, round(time.monotonic() - began, 1)))
        return not troubles

    while comes_true(in_order, began + 3 * SETTLING_SECONDS - time.monotonic()):
        took = time.monotonic() - began
        if holds_for(2, in_order, interval=1):
            return took, last_seen
    return None, last_seen


def as_texts(journal: list[Json]) -> set[str]:
    return {json.dumps(entry, sort_keys=True) for entry in journal}


def one_round(stage: Stage, faults: list[Fault]) -> bool:
    """Returns whether the stage is fit for another."""
    stage.begin_round(crun=CRUN in faults, stuck=STUCK in faults)
    stored = as_texts(stage.daemon.journal())
    play(stage, faults)
    stage.wait_serving()
    seconds, troubles = settle(stage)

    journal = stage.daemon.journal()
    fate, wrong = judge.leakers_fate(stage), judge.wrong_victims(stage, journal)
    on_record = any((each["kind"], each["pod"]) == ("evict", stage.cast.leaker.ref) for each in journal)
    unrecorded = fate == "evicted" and not on_record and not any(each.costs_last_moment for each in faults)
    stage.rig.record(
        faults=[each.name for each in faults],
        leaker=fate,
        rescued=stage.cast.burster.alive(),
        seconds=seconds,
        troubles=troubles,
        wrong_victims=wrong,
        lost_by_runtime=judge.lost_by_runtime(stage),
        # The one record that was overwritten is past saving.
        lost=max(0, len(stored - as_texts(journal)) - (CORRUPT_JOURNAL in faults)) + unrecorded,
    )
    if wrong or seconds is None:
        return False
    stage.end_round()
    if NO_BTF in faults:
        stage.daemon.restart()
        stage.wait_serving()
    return True


def run(part: int, rig: Rig) -> None:
    rig.random.seed(f"{rig.random.random()} {part}")
    stage, used = Stage(rig), Counter[str]()
    for _ in range(rig.scaled(ROUNDS)):
        if not one_round(stage, draw(rig, used)):
            raise RuntimeError("a round left the node in disorder")


def rows(runs: list[Json]) -> Iterator[Row]:
    faults = [name for run in runs for name in run["faults"]]
    wrong = sum(map(len, column(runs, "wrong_victims")))
    lost = sum(column(runs, "lost"))
    seconds = column(runs, "seconds")
    fates = ", ".join(f"{count} {fate}" for fate, count in Counter(column(runs, "leaker")).most_common())
    yield Row(
        f"{len(faults)} faults of {len(set(faults))} kinds, in {len(runs)} rounds",
        f"{wrong} wrong victims; {len(runs) - len(seconds)} rounds left a pod throttled, half evicted or "
        f"at odds with its spec; {lost} stored records lost. Leakers: {fates}. "
        f"Bystanders that containerd lost as it restarted: {sum(map(len, column(runs, 'lost_by_runtime')))}",
        "none of the three",
        not wrong and not lost and len(seconds) == len(runs),
    )
    yield Row(
        "From recovery until all is in order",
        spread([1000 * each for each in seconds]),
        f"≤ {SETTLING_SECONDS} s",
        max(seconds, default=math.inf) <= SETTLING_SECONDS,
    )


MEASURE = Measure(
    "faults", Machine.CLUSTER_2_GIB, {str(part): partial(run, part) for part in range(1, PARTS + 1)}, rows
)
