"""Disk evictions as the cluster sees them."""

import json

import pytest

from lab import load, pod, wait_for
from lab.cluster import KUBELET_DEFAULTS
from lab.disks import free_mib
from support.outcomes import assert_survive, marks, victims, wait_evicted
from support.scarcity import assert_evicted_for, disk_line, holder, start_settled, wait_space

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("scarce_disk")]


def test_fillers_of_a_volume_and_a_layer_end_evicted_and_the_space_returns(node, daemon):
    larger, *fillers = start_settled(
        node,
        holder("larger", 150),
        pod("in-volume", load.write(300, 30, path="/volume/file"), empty_dir=True),
        pod("in-layer", load.write(300, 30)),
    )
    before = free_mib(node.guest)
    daemon.start("--eviction-hard", disk_line(node, 60))
    # Without the probes this test would pass too, so it must ask.
    assert "name plim_dirty" in node.guest.run("bpftool prog show")

    for filler in fillers:
        filler.app.begin()
        wait_evicted(node, filler)
        message = node.manifest(filler)["status"]["message"]
        assert message.startswith("The node was low on resource: ephemeral-storage.")
        wait_space(node, before)

    assert larger.alive()
    assert_evicted_for(daemon, *((filler, "ephemeral-storage") for filler in fillers))


@pytest.mark.cluster(extended=True)
def test_with_default_settings_only_a_filler_that_outruns_kubelet_goes(node, daemon):
    larger, filler = start_settled(
        node, holder("larger", 40), pod("filler", load.write(450, 100, "fallocate"))
    )
    # The disk is far under kubelet's default lines, which the running kubelet does not have.
    node.guest.write("/run/default-kubelet.yaml", json.dumps(KUBELET_DEFAULTS))
    before = free_mib(node.guest)
    daemon.start("--kubelet-config", "/run/default-kubelet.yaml")
    assert_survive(larger, filler)

    filler.app.begin()

    wait_evicted(node, filler)
    wait_space(node, before)
    assert larger.alive()
    assert_evicted_for(daemon, (filler, "ephemeral-storage"))


@pytest.mark.cluster(extended=True)
def test_a_soft_line_marks_the_node_caps_the_grace_and_reclaims_the_minimum(node, daemon):
    # The small pod is first in line and would clear the line, but not the minimum beyond it.
    stubborn = pod("large", load.write(150, mode="fallocate", autostart=True, term="ignore"), priority=10)
    stubborn["spec"]["terminationGracePeriodSeconds"] = 600
    small, large = start_settled(node, holder("small", 40), stubborn)

    daemon.start(
        "--eviction-soft", disk_line(node, -20), "--eviction-soft-grace-period", "nodefs.available=3s",
        "--eviction-minimum-reclaim", "nodefs.available=80Mi", "--eviction-max-pod-grace-period", "4",
        "--eviction-pressure-transition-period", "2s",
    )

    wait_for("the marks", lambda: marks(node, "Disk") == ["PreferNoSchedule", "True"])
    assert wait_for("grace", lambda: node.manifest(large)["metadata"].get("deletionGracePeriodSeconds")) == 4
    large.app.wait_gone()
    wait_for("the pressure to end", lambda: marks(node, "Disk") == [])
    assert_survive(small)
    assert victims(daemon) == [large.ref]
    assert all(each["same"] for each in daemon.query("replay")["decisions"])
