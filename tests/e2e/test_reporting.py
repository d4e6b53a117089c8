"""What a real daemon tells the aggregator, and what it is told."""

import json

import grpc
import pytest

from lab import MIB, SimulatedDaemon, controller, load, pod, wait_for
from lab.access import ACCOUNT, ACCOUNT_NAMESPACE
from lab.runtime import VOLUMES
from support.policies import rescuable

GUEST_TOKEN = "/etc/plimsoll/aggregator-token"


def reported(aggregator, workload):
    return [container for summary in aggregator.summaries("node") for each in summary.pods
            if each.workload == workload for container in each.containers]


def wait_reported(aggregator, workload, what, wanted):
    return wait_for(what, lambda: next(filter(wanted, reported(aggregator, workload)), None), timeout=180)


@pytest.mark.runtime
def test_peaks_and_rescues_arrive_late_rather_than_never_and_a_pause_comes_down(node, daemon, aggregator):
    """robusta-dev/krr#110"""
    aggregator.start()
    daemon.start(*aggregator.reach_from(node), "--report-interval", "3s")
    spiky, bursting, busy = node.start(
        pod("spiky", load.fill(100), tmpfs=True),
        rescuable("bursting", load.burst(250)),
        pod("busy", load.spin(autostart=True), limits="cpu=100m"),
    )
    daemon.wait_brake(bursting)
    throttled = wait_reported(aggregator, "Pod/busy", "the throttling", lambda each: each.throttled > 0.5)
    assert 0.02 < throttled.cpu_cores < 0.2 and throttled.limits.cpu_millicores == 100
    node.remove(busy)

    aggregator.kill()
    bursting.app.begin()
    bursting.app.wait_done()
    # The daemon takes no sample while the memory is held.
    node.guest.run(f"kill -STOP {daemon.pid()}")
    spiky.app.begin()
    spiky.app.wait_done()
    node.guest.run(f"truncate -s 0 {VOLUMES}/{spiky.uid}/*; kill -CONT {daemon.pid()}")
    assert "summaries wait" in daemon.status()["aggregator"]["detail"]
    aggregator.start()

    rescue = wait_reported(aggregator, "Pod/bursting", "the rescue", lambda each: each.rescues)
    assert rescue.short_at_bytes == 128 * MIB
    wait_reported(aggregator, "Pod/spiky", "the peak", lambda each: each.memory_peak_bytes > 95 * MIB)
    wait_for("the decision", lambda: [each["pod"] for each in aggregator.events("rescue")] == [bursting.ref])

    aggregator.output("pause")
    wait_for("the pause", lambda: daemon.status()["mode"] == "paused")
    assert daemon.cli("resume").code == 1
    aggregator.kill()
    daemon.kill()
    daemon.start_again()
    assert daemon.status()["mode"] == "paused"
    assert daemon.query("resume")["mode"] == "active"


@pytest.fixture
def silent_name_server(node):
    """Each lookup in the guest hangs for 150 s."""
    before = node.guest.read("/etc/resolv.conf")
    node.guest.run("systemd-run --unit=silent-dns --socket-property=ListenDatagram=127.0.0.1:53 sleep inf")
    node.guest.write("/etc/resolv.conf", "nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
    yield
    node.guest.write("/etc/resolv.conf", before)
    node.guest.run("systemctl stop silent-dns.socket; systemctl stop silent-dns.service")


@pytest.mark.runtime
def test_a_name_server_that_hangs_or_refuses_costs_no_reload_and_no_socket(node, daemon, silent_name_server):
    """grpc/grpc#33871"""
    kubeconfig = {
        "current-context": "lab",
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        "clusters": [{"name": "lab", "cluster": {"server": "https://api.test:6443"}}],
        "users": [{"name": "lab", "user": {"token": "unused"}}],
    }
    node.guest.write("/run/kubeconfig", json.dumps(kubeconfig))
    node.guest.write("/run/token", "x" * 16)
    daemon.start("--kubeconfig", "/run/kubeconfig", "--aggregator", "aggregator.test:9743",
                 "--aggregator-token-file", "/run/token")
    wait_for("a lookup", lambda: node.guest.succeeds("systemctl is-active silent-dns.service"))
    node.guest.run(f"kill -HUP {daemon.pid()}")
    wait_for("the reload", lambda: daemon.log().count("info armed") == 2, 60)
    assert "no aggregator" not in daemon.log()

    node.guest.run(f"echo nameserver 127.0.0.2 >/etc/resolv.conf && kill -HUP {daemon.pid()}")
    wait_for("the refusal", lambda: "no aggregator" in daemon.log() and daemon.log().count("info armed") == 3)
    # The harm is a race that no test can force. These words show that it was libc that asked.
    assert "Temporary failure in name resolution" in daemon.log()
    assert daemon.http_get("/healthz")[0] == 200


def token_for(node, account, audience="plimsoll", bound=True):
    node.api.ensure({"kind": "ServiceAccount", "metadata": {"name": account}}, ACCOUNT_NAMESPACE)
    spec = {"audiences": [audience]}
    if bound:
        spec["boundObjectRef"] = {"apiVersion": "v1", "kind": "Node", "name": "node"}
    reply = node.api.post("serviceaccounts", ACCOUNT_NAMESPACE, f"{account}/token", {"spec": spec})
    return reply["status"]["token"]


@pytest.mark.cluster
def test_a_token_proves_one_node_and_a_kill_in_the_first_second_is_reported(node, daemon, aggregator):
    """kubernetes/autoscaler#4981"""
    aggregator.start("--kubeconfig", node.directory / "admin.conf", "--namespace", ACCOUNT_NAMESPACE)
    for claimed, token, why in [
        ("other", token_for(node, ACCOUNT), "those of node"),
        ("node", token_for(node, ACCOUNT, bound=False), "names no node"),
        ("node", token_for(node, ACCOUNT, audience="plimsoll-lab"), "audience"),
        ("node", token_for(node, "bystander"), "daemons run as"),
    ]:
        with pytest.raises(grpc.RpcError, match=why):
            SimulatedDaemon(aggregator, claimed, token=token)

    reader = aggregator.directory / "reader"
    reader.write_text(token_for(node, "reader", bound=False))
    rules = [{"apiGroups": ["plimsoll.io"], "resources": ["fleet"], "verbs": ["get"]}]
    node.api.ensure({"kind": "ClusterRole", "metadata": {"name": "reader"}, "rules": rules})
    node.api.ensure({
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "reader"},
        "roleRef": {"kind": "ClusterRole", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": ACCOUNT_NAMESPACE}],
    })
    assert "may not update" in aggregator.cli("pause", "--aggregator-token-file", reader).stderr
    aggregator.output("status", "--aggregator-token-file", reader)
    published = node.api.get("configmaps", ACCOUNT_NAMESPACE, "plimsoll-ca")
    assert published["data"]["ca.crt"] == aggregator.authority.read_text()

    node.guest.write(GUEST_TOKEN, token_for(node, ACCOUNT))
    by_token = "--aggregator-certificate", "", "--aggregator-token-file", GUEST_TOKEN
    daemon.start(*aggregator.reach_from(node), *by_token)
    greedy = load.burst(200, autostart=True)
    node.create(controller("Job", pod("once", greedy, limits="memory=32Mi", restart="Never")))

    kill = wait_reported(aggregator, "Job/once", "the kill", lambda each: each.oom_kills)
    assert kill.short_at_bytes == 32 * MIB
