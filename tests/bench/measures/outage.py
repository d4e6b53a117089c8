"""The aggregator is killed while it writes, and stays away, while a real daemon carries on."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

import grpc

from lab import Aggregator, Json, SimulatedDaemon, load, pod, wait_for
from lab.node import NODE_NAME
from lab.simulated import usage

from ..machines import Machine
from ..measure import Measure, Row
from ..rig import Rig
from ..workloads import comes_true, outcome, rescuable, wait_braked

KILLS = 10
AWAY = 600
INTERVAL = 10


def kill_while_writing(rig: Rig, aggregator: Aggregator, node: str) -> int:
    """Returns the number of the last summary that was acknowledged."""
    acknowledged = 0
    pods = [usage(f"pod-{i}", f"Deployment/service-{i}") for i in range(200)]
    with SimulatedDaemon(aggregator, node) as flooder, suppress(grpc.RpcError):
        killer = threading.Timer(rig.random.uniform(0.5, 1), aggregator.kill)
        killer.start()
        rig.callback(killer.cancel)
        while True:
            while flooder.summaries < acknowledged + 40:
                flooder.report(*pods, wait=False)
            acknowledged = int(flooder.receive("stored")["summary"])
    killer.join()
    return acknowledged


def run(rig: Rig) -> None:
    aggregator = rig.enter_context(Aggregator())
    aggregator.start()
    bursting, leaker = rig.node.start(
        rescuable("bursting", load.burst(200), 128),
        pod("leaker", load.leak(50)),
    )
    line = f"--eviction-hard=memory.available<{rig.node.available_mib() - 600}Mi"
    rig.daemon.start(*aggregator.reach_from(rig.node), f"--report-interval={INTERVAL}s", line)
    wait_braked(bursting)
    wait_for("the first summary", lambda: aggregator.summaries(NODE_NAME))

    acknowledged = {}
    for kill in range(rig.scaled(KILLS)):
        if kill:
            aggregator.start()
        acknowledged[f"flooder-{kill}"] = kill_while_writing(rig, aggregator, f"flooder-{kill}")

    went = time.time()
    bursting.app.begin()
    rescued = outcome(bursting.app) is not None
    leaker.app.begin()
    evicted = comes_true(lambda: rig.node.evicted(leaker), 120)
    time.sleep(max(went + rig.scaled(AWAY) - time.time(), 0))
    aggregator.start()
    back = time.time()

    filled = comes_true(lambda: aggregator.summaries(NODE_NAME)[-1].unix_seconds >= back - INTERVAL, 120)
    filled_after = time.time() - back
    summaries = aggregator.summaries(NODE_NAME)
    stored = {node: {each.sequence for each in aggregator.summaries(node)} for node in acknowledged}
    rig.record(
        kills=len(acknowledged),
        acknowledged=sum(acknowledged.values()),
        lost=sum(len(set(range(1, last + 1)) - stored[node]) for node, last in acknowledged.items()),
        away=back - went,
        rescued=rescued,
        evicted=evicted,
        summaries=len(summaries),
        each_once=filled and [each.sequence for each in summaries] == list(range(1, len(summaries) + 1)),
        longest_gap=max(b.unix_seconds - a.unix_seconds for a, b in itertools.pairwise(summaries)),
        filled_after=filled_after,
        decisions=comes_true(lambda: len(aggregator.events("rescue")) == len(aggregator.events("evict")) == 1,
                             30),
    )


def rows(runs: list[Json]) -> Iterator[Row]:
    for run in runs:
        yield Row(
            f"The aggregator killed {run['kills']} times while it writes",
            f"{run['lost']} of {run['acknowledged']:,} acknowledged summaries lost",
            "none lost",
            run["lost"] == 0 < run["acknowledged"],
        )
        facts = {
            "a burst rescued": run["rescued"],
            "a leaker evicted": run["evicted"],
            "both decisions delivered": run["decisions"],
            f"all {run['summaries']} summaries stored once, {run['filled_after']:.0f} s after its return":
                run["each_once"],
        }
        yield Row(
            f"Then away for {run['away'] / 60:.0f} minutes",
            "; ".join(fact if true else f"not: {fact}" for fact, true in facts.items()),
            "eviction and rescue go on; the gap is filled",
            all(facts.values()) and run["longest_gap"] <= 2 * INTERVAL,
        )


MEASURE = Measure("outage", Machine.RUNTIME_2_GIB, {"plimsoll": run}, rows)
