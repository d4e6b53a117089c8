"""Running the daemon: settings, status, metrics, the socket, and a runtime that goes away."""

import json

import pytest

from lab import MIB, load, pod, wait_for
from lab.daemon import SOCKET
from support.faults import frozen
from support.memory import KUBELET_LINE_MIB, line_at, line_below, memory_signal
from support.outcomes import wait_evicted


@pytest.mark.cluster
def test_with_no_flags_it_finds_kubelets_line_and_the_cgroup_driver(node, daemon):
    daemon.start()

    status = daemon.status()

    assert (status["node"], status["mode"], status["cgroupDriver"]) == ("node", "active", "systemd")
    assert status["runtime"]["ok"] and status["apiServer"]["ok"]
    assert memory_signal(daemon)["lineBytes"] == KUBELET_LINE_MIB * MIB


@pytest.mark.runtime
def test_tables_metrics_health_and_json_logs_tell_of_an_eviction(node, daemon):
    line = node.available_mib() - 300
    daemon.start("--log-format", "json", *line_at(line))
    [leaker] = node.start(pod("leaker", load.leak(200, hold=50)))
    daemon.wait_tracked(leaker)

    assert daemon.status()["cgroupDriver"] == "cgroupfs"
    assert 50 * MIB <= daemon.rank()[0]["usageBytes"] < 70 * MIB
    assert "leaker" in daemon.cli("rank").stdout and "leaker" in daemon.cli("top", "--once").stdout
    assert [daemon.http_get(path)[0] for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3
    available = daemon.metric("plimsoll_memory_available_bytes", signal="memory.available")
    assert line < available / MIB < line + 300
    assert daemon.metric("plimsoll_evictions_total") == 0

    leaker.app.begin()
    wait_evicted(node, leaker)

    wait_for("the eviction to be counted", lambda: daemon.metric("plimsoll_evictions_total") == 1)
    assert daemon.metric("plimsoll_guard_wakeups_total") > 0
    assert any(leaker.ref in str(json.loads(record)) for record in daemon.log().splitlines())


@pytest.mark.runtime
def test_the_socket_is_roots_alone(node, daemon):
    as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups plimsoll"
    daemon.start()

    assert node.guest.succeeds(f"{as_nobody} --help")
    assert node.guest.attempt(f"{as_nobody} pause").code == 1
    assert daemon.status()["mode"] == "active"
    owner, mode = node.guest.run(f"stat -c '%U %a' {SOCKET}").split()
    assert owner == "root" and int(mode, 8) & 0o077 == 0


@pytest.mark.runtime
def test_the_client_exits_1_when_there_is_no_daemon(daemon):
    result = daemon.cli("status")

    assert result.code == 1
    assert SOCKET in result.stderr


@pytest.mark.runtime
def test_check_config_accepts_a_good_file_and_names_a_bad_setting(node, daemon):
    node.guest.write("/run/good.yaml", "ranking: kubelet\neviction-hard: memory.available<10%\n")
    node.guest.write("/run/bad.yaml", "ranking: alphabetical\n")

    good = node.guest.attempt("plimsolld --check-config --config /run/good.yaml")
    bad = node.guest.attempt("plimsolld --check-config --config /run/bad.yaml")

    assert good.code == 0, good.stderr
    assert bad.code == 2
    assert all(word in bad.stderr for word in ("ranking", "alphabetical", "qos")), bad.stderr


@pytest.mark.runtime
def test_a_host_without_cgroup_v2_is_told_so(node, daemon):
    # Under cgroup v1, /sys/fs/cgroup is a tmpfs.
    result = node.guest.attempt(
        "unshare --mount sh -c 'mount -t tmpfs none /sys/fs/cgroup && exec timeout 30 plimsolld'"
    )

    assert result.code in (1, 2)
    assert "cgroup v2" in result.stderr


@pytest.mark.runtime
def test_a_hung_runtime_does_not_stop_an_eviction(node, daemon, no_kernel_oom):
    [leaker] = node.start(pod("leaker", load.leak(200)))
    daemon.start(*line_below(node, 200))

    with frozen(node, "containerd"):
        leaker.app.begin()
        leaker.app.wait_gone()

    wait_evicted(node, leaker)
    no_kernel_oom()


@pytest.mark.runtime
def test_the_daemon_reconnects_to_a_restarted_runtime(node, daemon):
    daemon.start()

    node.guest.run("systemctl restart containerd")
    node.wait_runtime()

    daemon.wait_tracked(*node.start(pod("newcomer", load.hold())))
    assert daemon.status()["runtime"]["ok"]
