"""The Debian package and `cmake --install`, by the commands of docs/installing.md."""

import json
import re
from pathlib import Path

import pytest

from lab import load, pod, wait_for
from lab.cluster import GUEST_API_PORT
from lab.host import announce
from lab.installing import send_package, send_tree, shell
from lab.lifecycle import add_kubelet
from lab.paths import REPOSITORY
from support.installed import assert_evicts, assert_no_trace, assert_rescues, marks, start_braked
from support.memory import KUBELET_SETTINGS

CONFIG = "/etc/plimsoll/config.yaml"


def status(guest):
    return json.loads(guest.run("plimsoll status -o json"))


def unit(guest, field):
    return guest.run(f"systemctl show --value -p {field} plimsolld").strip()


def reload_with(guest, text, config=CONFIG):
    guest.write(config, text)
    guest.run("systemctl reload plimsolld")


def assert_main_job(node, config=CONFIG):
    web, leaker = node.start(pod("web", load.hold(50)), pod("leaker", load.leak(200)))
    line = node.available_mib() - 750
    reload_with(node.guest, f"eviction-hard: {{memory.available: {line}Mi, nodefs.available: 1%}}\n", config)

    def reloaded():
        reply = node.guest.attempt("plimsoll status -o json").stdout
        return (
            reply
            and json.loads(reply)["armed"]
            and json.loads(reply)["signals"][0]["lineBytes"] == line << 20
        )

    wait_for("the new line", reloaded, 120)
    assert "disks" in status(node.guest)["probes"]["detail"]
    checks = json.loads(node.guest.attempt("plimsoll doctor -o json").stdout)["checks"]
    assert [each for each in checks if each["verdict"] != "ok"] == []
    assert_evicts(node, leaker, web)


def report_on_unit(guest):
    started, armed = (
        int(unit(guest, f"{each}TimestampMonotonic")) for each in ("ExecMainStart", "ActiveEnter")
    )
    announce(f"from start to armed: {(armed - started) / 1e6:.1f} s")
    for name in ("plimsolld", "plimsoll-aggregator"):
        announce(guest.run(f"systemd-analyze security {name} | tail -n 1").strip())


def assert_life_cycle(guest):
    pid, line = unit(guest, "MainPID"), status(guest)["signals"][0]["lineBytes"]
    good = guest.read(CONFIG)
    guest.write(CONFIG, "eviction-hrad: memory.available<1Gi\n")
    assert not guest.succeeds("systemctl reload plimsolld")
    guest.run(f"kill -HUP {pid}")
    wait_for("the refusal", lambda: "did you mean eviction-hard" in guest.run("plimsoll events"))
    assert (unit(guest, "MainPID"), status(guest)["signals"][0]["lineBytes"]) == (pid, line)
    guest.write(CONFIG, good)

    second = guest.attempt("plimsolld --state-dir /tmp/second --socket /tmp/second.sock")
    assert second.code == 1 and "another plimsolld holds" in second.stderr

    # A daemon that hangs no longer feeds the watchdog.
    assert unit(guest, "NRestarts") == "0"
    guest.run(f"kill -STOP {pid}")
    wait_for(
        "a restart", lambda: unit(guest, "NRestarts") == "1" and unit(guest, "ActiveState") == "active", 120
    )


@pytest.mark.fresh(extended=True)
def test_the_package_and_then_a_clone_are_installed_do_the_job_and_are_removed(booted, tmp_path):
    guest = booted.guest
    package = REPOSITORY / shell("packaging/deb").split()[-1]
    send_package(guest, package, "/root/packages")
    assert not guest.succeeds("command -v cc c++ cmake")
    guest.run("dpkg --force-unsafe-io --install /root/packages/*.deb", timeout=900)
    assert unit(guest, "ActiveState") == "active" and unit(guest, "UnitFileState") == "enabled"
    assert "eviction\\-hard" in guest.run("zcat /usr/share/man/man8/plimsolld.8.gz")
    complete = "COMP_WORDS=(plimsoll doc) COMP_CWORD=1; _plimsoll plimsoll; echo $COMPREPLY"
    assert (
        guest.run(f"bash -c '. /usr/share/bash-completion/completions/plimsoll; {complete}'").strip()
        == "doctor"
    )
    guest.run("systemctl start plimsoll-aggregator && systemctl stop plimsoll-aggregator")

    assert_main_job(booted)
    assert_life_cycle(guest)
    report_on_unit(guest)

    with add_kubelet(booted, KUBELET_SETTINGS) as node:
        admin = node.admin_kubeconfig
        shell(
            "kubectl apply -f manifests/namespace.yaml && helm install plimsoll manifests/chart -n plimsoll "
            "--set bareMetal.enabled=true,daemon.enabled=false,aggregator.enabled=false",
            admin,
        )
        shell(f"packaging/node-credential node >{tmp_path}/kubeconfig", admin)
        # The API server takes a moment to put a new policy into force.
        label = "kubectl label node node trusted=yes --dry-run=server || true"
        wait_for("the policy", lambda: "only taints and conditions" in shell(label, tmp_path / "kubeconfig"))
        # The guest reaches the API server on a port of its own.
        credential = re.sub(
            r"(127.0.0.1):\d+", rf"\1:{GUEST_API_PORT}", (tmp_path / "kubeconfig").read_text()
        )
        guest.write("/etc/plimsoll/kubeconfig", credential)

        assert_main_job(node)
        wait_for("the node's marks", lambda: marks(node))
        rescued, braked = start_braked(node, "rescued"), start_braked(node, "braked")
        assert_rescues(rescued)
        wait_for("the rescue's record", lambda: rescued.ref in guest.run("plimsoll resized"))

        assert rescued.ref in guest.run("dpkg --purge plimsoll")
        assert_no_trace(node, braked)
        assert guest.run(
            "find /etc /lib/systemd /usr/share /usr/bin /var/lib /run -xdev -name '*plimsoll*'"
        ).split() == ["/etc/plimsoll"]
        node.clear()

        shell(
            f"git clone -q file://{REPOSITORY} clone && cd clone && packaging/build programs && "
            f"source packaging/toolchain && DESTDIR={tmp_path}/staged cmake --install build && "
            "cd .. && rm -rf clone",
            directory=tmp_path,
        )
        send_tree(guest, Path(tmp_path, "staged/usr/local"), "/usr/local")
        guest.run("systemctl daemon-reload && systemctl enable --now plimsolld")
        assert_main_job(node, "/usr/local/etc/plimsoll/config.yaml")
