"""Random valid resizes of busy pods."""

import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from lab import Json, Pod, load, pod

from ..machines import Machine
from ..measure import Measure, Row, column, having, spread
from ..rig import Rig
from ..workloads import agreed_resources, amounts, comes_true, patch_resources, undisturbed

PODS = 5
HELD_MIB = 48
# Clear of what is held plus the daemon's margin; and five of the largest requests fit the node.
MEMORY_MIB = range(96, 385, 8)
MILLICORES = range(150, 351, 25)

# Asks for a resize, and returns its outcome.
Resizer = Callable[[Rig, Pod, Json], str]


def draw(dice: random.Random, guaranteed: bool) -> Json:
    memory, cpu = dice.choice(MEMORY_MIB), dice.choice(MILLICORES)
    limits = {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}
    smaller = {"cpu": f"{dice.randrange(50, cpu, 25)}m", "memory": f"{dice.randrange(32, memory, 8)}Mi"}
    return {"requests": limits if guaranteed else smaller, "limits": limits}


def as_flag(resource_list: Json) -> str:
    return ",".join(f"{name}={quantity}" for name, quantity in resource_list.items())


def through_daemon(rig: Rig, target: Pod, wanted: Json) -> str:
    requests, limits = as_flag(wanted["requests"]), as_flag(wanted["limits"])
    reply = rig.daemon.resize(target, "--requests", requests, "--limits", limits)
    return "done" if reply["exit"] == 0 else f"{reply['outcome']}: {reply['message']}"


def through_kubelet(rig: Rig, target: Pod, wanted: Json) -> str:
    patch_resources(rig.cluster, target, wanted)
    done = comes_true(lambda: agreed_resources(rig.cluster, target) == amounts(wanted), 60)
    return "done" if done else "pending"


def run(rig: Rig, count: int, resize: Resizer) -> None:
    count = rig.scaled(count, at_least=2)
    guaranteed = [index % 2 == 1 for index in range(min(PODS, rig.at_once, count))]
    work = load.churn(HELD_MIB, rate=20, autostart=True)
    pods = rig.node.start(*(
        pod(f"busy-{index}", work, *map(as_flag, draw(rig.random, each).values()))
        for index, each in enumerate(guaranteed)
    ))
    if resize is through_daemon:
        rig.daemon.start()
    plan = [draw(rig.random, guaranteed[step % len(pods)]) for step in range(count)]

    def follow_plan(index: int) -> None:
        target = pods[index]
        for wanted in plan[index::len(pods)]:
            began = time.monotonic()
            result = resize(rig, target, wanted)
            ms = 1000 * (time.monotonic() - began)
            agreed = agreed_resources(rig.cluster, target) == amounts(wanted)
            unharmed = undisturbed(rig.cluster, target)
            rig.record(pod=target.name, **wanted, outcome=result, ms=ms, agreed=agreed, unharmed=unharmed)

    with ThreadPoolExecutor(len(pods)) as pool:
        list(pool.map(follow_plan, range(len(pods))))


def summary(runs: list[Json]) -> str:
    harmed = set(column(having(runs, unharmed=False), "pod"))
    return (
        f"{len(having(runs, outcome='done', agreed=True))} of {len(runs)} done and in agreement; "
        f"{len(harmed)} pods killed or restarted; each took {spread(column(runs, 'ms'))}"
    )


def rows(runs: list[Json]) -> Iterator[Row]:
    if ours := having(runs, part="plimsoll"):
        yield Row(
            f"{len(ours)} random resizes under load",
            summary(ours),
            "no kill, no restart; cgroup, spec and status agree",
            having(ours, outcome="done", agreed=True, unharmed=True) == ours,
        )
    if control := having(runs, part="no-daemon"):
        yield Row("Such resizes through `pods/resize`, with no daemon", summary(control))


MEASURE = Measure("resizes", Machine.CLUSTER_4_GIB, {
    "plimsoll": lambda rig: run(rig, 200, through_daemon),
    "no-daemon": lambda rig: run(rig, 15, through_kubelet),
}, rows)
