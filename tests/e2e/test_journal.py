"""Every decision can be listed, explained and replayed, whatever has happened to the daemon since."""

import json

import pytest

from lab import load, pod, wait_for
from support.memory import line_below
from support.outcomes import wait_evicted

SMALL_DISK = "/run/small-disk"


def wait_journalled(daemon, victim):
    wait_for("the entry", lambda: ("evict", victim.ref) in [(e["kind"], e["pod"]) for e in daemon.journal()])


@pytest.mark.runtime
def test_an_eviction_is_followed_explained_and_replayed_after_a_crash(node, daemon):
    idle, vault, leaker = node.start(
        pod("idle", load.hold(400)),
        pod("vault", load.hold(10)),
        pod("leaker", load.leak(100), "memory=50Mi"),
    )
    daemon.start("--protect", "*/vault", *line_below(node, 200))
    node.guest.run("plimsoll events -f </dev/null >/run/followed 2>&1 &")

    leaker.app.begin()
    wait_evicted(node, leaker)
    wait_for("the follower to print it", lambda: leaker.ref in node.guest.read("/run/followed"))
    daemon.kill()
    daemon.start_again()

    wait_journalled(daemon, leaker)
    story = daemon.query("explain", leaker.ref)["eviction"]
    fates = {each["pod"]: each["fate"] for each in story["pods"]}
    assert fates == {leaker.ref: "chosen", idle.ref: "spared", vault.ref: "exempt"}
    assert story["minuteBytes"][-1] < story["lineBytes"] < story["minuteBytes"][0]
    assert "memory.available was" in daemon.cli("explain", leaker.ref).stdout
    assert "number 1" in daemon.query("explain", idle.ref)["now"]
    assert daemon.cli("explain", "default/stranger").code == 1

    assert [each["same"] for each in daemon.query("replay")["decisions"]] == [True]
    node.guest.write("/run/trial.yaml", "eviction-hard: memory.available<100Mi\n")
    [trial] = daemon.query("replay", "--config", "/run/trial.yaml")["decisions"]
    assert (trial["recorded"], trial["replayed"]) == ([leaker.ref], [])


@pytest.fixture
def small_disk(node):
    node.guest.run(f"mkdir -p {SMALL_DISK} && mount -t tmpfs -o size=12m none {SMALL_DISK}")
    yield SMALL_DISK
    node.guest.run(f"umount --lazy {SMALL_DISK}")


@pytest.mark.runtime
def test_a_full_state_disk_stops_neither_the_eviction_nor_its_record_nor_a_read_only_one_a_start(
    node, daemon, small_disk
):
    [leaker] = node.start(pod("leaker", load.leak(200)))
    daemon.start("--state-dir", small_disk, *line_below(node, 200))
    assert "No space left" in node.guest.attempt(f"cat /dev/zero >{small_disk}/filler").stderr

    leaker.app.begin()
    wait_evicted(node, leaker)

    wait_journalled(daemon, leaker)
    daemon.kill()
    node.guest.run(f"mount -o remount,ro {small_disk}")
    daemon.start_again()
    assert [each["pod"] for each in daemon.journal() if each["kind"] == "evict"] == [leaker.ref]


def faults(daemon):
    result = daemon.cli("doctor", "-o", "json")
    checks = json.loads(result.stdout)["checks"]
    assert all(each["remedy"] for each in checks if each["verdict"] != "ok")
    return result.code, {each["name"]: each["verdict"] for each in checks if each["verdict"] != "ok"}


@pytest.mark.cluster(extended=True)
def test_doctor_passes_a_sound_node_and_names_each_fault(node, daemon):
    assert faults(daemon) == (1, {"daemon": "failed"})

    daemon.start()
    wait_for("a clean bill of health", lambda: faults(daemon) == (0, {}), timeout=30)
    daemon.stop()

    daemon.start("--ebpf", "false", "--runtime-endpoint", "/run/nothing.sock")
    # Only the runtime knows where imagefs is.
    expected = {"probes": "warning", "runtime": "failed", "signals": "warning"}
    wait_for("the faults", lambda: faults(daemon) == (1, expected), 30)
