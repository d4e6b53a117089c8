"""The aggregator with no cluster, and with simulated daemons."""

import json
import subprocess
import time

import grpc
import pytest

from lab import MIB, Aggregator, SimulatedDaemon
from lab.simulated import CHANNEL_OPTIONS, channel_credentials, usage

SHORTAGE = {
    "level": {"capacity": 2048 * MIB, "available": 10 * MIB},
    "pods": [{"uid": "1", "namespace_name": "shop", "name": "web", "priority": 0}],
    "victims": [0],
}


def refusal(attempt):
    with pytest.raises(grpc.RpcError) as refused:
        attempt()
    return refused.value.code().name, refused.value.details()


def failed_start(aggregator, *flags):
    done = subprocess.run(aggregator.command(*flags), capture_output=True, text=True, timeout=60)
    return done.returncode, done.stderr


def test_a_daemon_speaks_only_for_the_node_that_it_proves(aggregator):
    aggregator.start()
    with Aggregator() as stranger:
        stranger.start()
        foreign = stranger.certify("a")

    code, why = refusal(lambda: SimulatedDaemon(aggregator, "b", pem=aggregator.certify("a")))
    assert code == "PERMISSION_DENIED" and '"a", not "b"' in why
    assert refusal(lambda: SimulatedDaemon(aggregator, "a", pem=""))[0] == "UNAUTHENTICATED"
    assert refusal(lambda: SimulatedDaemon(aggregator, "a", token=aggregator.token()))[0] == "UNAUTHENTICATED"
    assert refusal(lambda: SimulatedDaemon(aggregator, "a", pem=foreign))[0] == "UNAVAILABLE"

    long_name = "n" * 200
    with SimulatedDaemon(aggregator, long_name) as daemon:
        daemon.record("evict", "shop/web", "It leaked.", node="b")
        assert [each["node"] for each in aggregator.events()] == [long_name]
        daemon.send(entry={"entry": {"message": "x" * 5 * MIB}})
        refusal(lambda: daemon.receive("stored"))
    assert len(aggregator.events()) == 1


def test_only_an_operator_can_pause_and_the_pause_outlasts_a_crash(aggregator):
    aggregator.start()
    token = aggregator.directory / "token"
    token.write_text("not-the-token-of-an-operator")
    for command in ("pause", "events", "status"):
        refused = aggregator.cli(command, "--aggregator-token-file", token)
        assert refused.code == 1 and "the token is not valid" in refused.stderr

    with SimulatedDaemon(aggregator, "a") as daemon:
        assert not daemon.welcome["orders"]["paused"]
        token.write_text(f"\ufeff{aggregator.token()}\r\n")
        assert "paused" in aggregator.output("pause", "--aggregator-token-file", token)
        assert daemon.receive("orders")["paused"]
    aggregator.kill()
    aggregator.start()
    with SimulatedDaemon(aggregator, "a") as daemon:
        assert daemon.welcome["orders"]["paused"]
        aggregator.output("resume")
        assert not daemon.receive("orders")["paused"]
        assert aggregator.stop() == 0

    aggregator.start("--dry-run")
    with SimulatedDaemon(aggregator, "a") as daemon:
        assert daemon.welcome["orders"]["paused"]
    assert [each["kind"] for each in aggregator.events()] == ["pause", "resume"]


def test_a_decision_outlives_its_node_and_a_crash_and_counts_once(aggregator):
    aggregator.start()
    entry = {"time": "2026-01-02T03:04:05Z", "inputs": SHORTAGE}
    with SimulatedDaemon(aggregator, "a") as daemon:
        daemon.record("evict", "shop/web", "It \x1b[2Jleaked.", **entry)
        daemon.report(usage("web"))
    aggregator.kill()
    aggregator.start()

    with SimulatedDaemon(aggregator, "a") as daemon:
        assert (daemon.welcome["stored"]["entry"], daemon.welcome["stored"]["summary"]) == ("1", "1")
        daemon.record("evict", "shop/web", "It \x1b[2Jleaked.", **entry)

    explanation = json.loads(aggregator.output("explain", "shop/web", "-o", "json"))
    assert [each["fate"] for each in explanation["eviction"]["pods"]] == ["chosen"]
    assert [each["node"] for each in explanation["entries"]] == ["a"]
    assert "\x1b" not in aggregator.output("explain", "shop/web")
    assert aggregator.output("events", "--node", "b") == ""
    assert aggregator.cli("explain", "shop/stranger").code == 1
    assert aggregator.cli("rank").code == 2
    assert aggregator.metric("plimsoll_aggregator_running_containers") == 1


def test_a_journal_larger_than_the_write_buffer_arrives_whole(aggregator):
    aggregator.start()
    messages = [f"{number} {'x' * 900}" for number in range(200)]
    with SimulatedDaemon(aggregator, "a") as daemon:
        for message in messages:
            daemon.record("evict", "shop/web", message)
    assert [each["message"] for each in aggregator.events()] == messages


def test_a_strangers_message_is_not_taken_in(aggregator):
    aggregator.start()
    before = aggregator.memory_mib("VmHWM")
    credentials = channel_credentials(aggregator.authority)
    with grpc.secure_channel(aggregator.address, credentials, CHANNEL_OPTIONS) as channel:
        for method in ("Operations/GetFleetStatus", "Operations/ReadFleetJournal", "Reports/GetReport"):
            with pytest.raises(grpc.RpcError) as refusal:
                channel.unary_unary(f"/plimsoll.v1.{method}")(bytes(40 << 20), timeout=60)
            assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED
    assert aggregator.memory_mib("VmHWM") - before < 20


def test_state_stays_flat_while_pods_come_and_go(aggregator):
    """kubernetes/autoscaler#1548"""
    aggregator.start()
    minute = int(time.time() / 60)
    with SimulatedDaemon(aggregator, "a") as daemon:
        def run_jobs(runs):
            for run in runs:
                jobs = [f"Job/cron{i}-{minute - run}" for i in range(10)]
                daemon.report(*(usage(f"pod-{run}-{i}", jobs[i % 10]) for i in range(1000)))

        run_jobs(range(10))
        warm_mib = aggregator.memory_mib("RssAnon")
        run_jobs(range(10, 50))

    assert aggregator.metric("plimsoll_aggregator_histories") == 10
    # Even 250 bytes for each pod would be more.
    assert aggregator.memory_mib("RssAnon") < warm_mib + 8


def test_what_it_cannot_use_is_named_and_left_alone(aggregator):
    aggregator.start()
    assert "another plimsoll-aggregator" in failed_start(aggregator)[1]
    assert "cannot listen" in failed_start(aggregator, "--state-dir", aggregator.directory / "other")[1]
    mismatched = "--tls-certificate", aggregator.authority, "--tls-key", aggregator.state / "server.key"
    code, message = failed_start(aggregator, *mismatched)
    assert code == 2 and "cannot use the key with the certificate" in message
    assert aggregator.stop() == 0

    history = aggregator.state / "history.sqlite"
    history.write_text("something else " * 100)
    code, message = failed_start(aggregator)
    assert code == 1 and "history.sqlite: file is not a database" in message
    assert history.read_text() == "something else " * 100
