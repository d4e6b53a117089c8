"""Whoever uses up the PIDs goes before a neighbour is refused one."""

import pytest

from lab import load, pod
from lab.pids import NODE_LIMIT, RUNTIME_PODS_LIMIT, task_limit
from support.outcomes import wait_evicted
from support.scarcity import assert_evicted_for

pytestmark = pytest.mark.runtime


@pytest.mark.parametrize("limit, flags, kinds", [
    (RUNTIME_PODS_LIMIT, ["--eviction-hard", "pid.available<10%"], ["process", "thread", "zombie"]),
    (NODE_LIMIT, [], ["thread"]),
], ids=["line-of-the-pods", "floor-of-the-node"])
def test_a_bomb_goes_before_a_neighbour_fails_to_fork(node, daemon, limit, flags, kinds):
    """kubernetes/kubernetes#98206 and #89807"""
    neighbour, *bombs = node.start(
        pod("neighbour", load.bystander(children=50)),
        *(pod(kind, load.multiply(kind, 2000)) for kind in kinds),
    )
    with task_limit(node.guest, limit, 1000):
        daemon.start(*flags)
        for bomb in bombs:
            bomb.app.begin()
            wait_evicted(node, bomb)

    progress = neighbour.app.progress()
    assert progress.steps > 0 and progress.failures == 0
    assert_evicted_for(daemon, *((bomb, "pids") for bomb in bombs))
