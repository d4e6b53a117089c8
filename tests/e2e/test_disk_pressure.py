"""Whoever fills a disk is found, however it does so, and nobody else pays."""

import pytest

from lab import load, pod, wait_for
from lab.disks import filesystem, free_mib, mount_spare
from lab.runtime import KUBELET_ROOT
from support.outcomes import assert_survive, victims, wait_evicted
from support.scarcity import assert_evicted_for, disk_line, holder, start_settled, wait_record, wait_space

pytestmark = [pytest.mark.runtime, pytest.mark.usefixtures("scarce_disk")]

STORAGE = "ephemeral-storage"


@pytest.fixture
def host_directory(node):
    node.guest.run("mkdir -p /srv/shared")
    yield "/srv/shared"
    node.guest.run("rm -rf /srv/shared")


@pytest.mark.parametrize("mode, ebpf", [
    ("unlinked", "true"), ("fallocate", "true"), ("stdout", "true"), ("unlinked", "false"),
])
def test_the_filler_goes_and_not_the_pod_that_holds_more(node, daemon, mode, ebpf):
    """kubernetes/kubernetes#83107, where the file is unlinked"""
    larger, filler = start_settled(node, holder("larger", 150), pod("filler", load.write(300, 30, mode)))
    before = free_mib(node.guest)
    daemon.start("--eviction-hard", disk_line(node, 24), "--ebpf", ebpf)
    assert daemon.status()["probes"]["ok"] == (ebpf == "true")

    filler.app.begin()

    wait_evicted(node, filler)
    wait_space(node, before)
    assert larger.alive()
    assert_evicted_for(daemon, (filler, STORAGE))


def test_a_victims_layer_goes_though_the_shortage_has_ended(node, daemon, host_directory):
    [filler] = node.start(pod("filler", load.write(300, 30)))
    before = free_mib(node.guest)
    node.guest.run(f"fallocate -l 20MiB {host_directory}/spare")
    daemon.start("--eviction-hard", disk_line(node, 40))

    # Well before the victim is torn down, the disk is clear of its line.
    pid = filler.app.pid
    node.guest.run(f"kill -USR1 {pid}; tail --pid {pid} -s 0.01 -f /dev/null; rm {host_directory}/spare")

    wait_space(node, before)
    assert_evicted_for(daemon, (filler, STORAGE))


def test_limits_hold_without_pressure_and_count_deleted_files(node, daemon):
    """kubernetes/kubernetes#83107"""
    limit = {"plimsoll.io/ephemeral-storage-limit": "100Mi", "plimsoll.io/volume-size-limits": "/volume=30Mi"}
    within, hider, spiller = start_settled(
        node,
        holder("within", 90, annotations=limit),
        pod("hider", load.write(110, mode="unlinked"), annotations=limit),
        pod("spiller", load.write(40, path="/volume/file"), annotations=limit, empty_dir=True),
    )
    daemon.start()

    hider.app.begin()
    spiller.app.begin()

    wait_evicted(node, hider)
    wait_evicted(node, spiller)
    assert within.alive()
    assert sorted(victims(daemon)) == [hider.ref, spiller.ref]


def test_idle_pods_do_not_pay_for_a_host_process_or_a_host_path(node, daemon, host_directory):
    """kubernetes/kubernetes#127548"""
    *idle, writer = start_settled(
        node,
        *(pod(f"idle-{index}", load.write(1, mode="stdout", autostart=True)) for index in range(5)),
        pod("writer", load.write(300, 50, path="/host/of-a-pod"), host_path=host_directory),
    )
    before = free_mib(node.guest)
    daemon.start("--eviction-hard", disk_line(node, 40))

    node.guest.run(f"dd if=/dev/zero of={host_directory}/of-the-host bs=1M count=100")
    wait_record(daemon, "no-cure", "dd")
    assert_survive(*idle, writer)
    node.guest.run(f"rm {host_directory}/of-the-host")
    wait_space(node, before)

    writer.app.begin()
    wait_evicted(node, writer)
    assert_survive(*idle)
    assert int(node.guest.run(f"stat --format %s {host_directory}/of-a-pod")) >= 30 << 20
    assert_evicted_for(daemon, (writer, STORAGE))


def test_a_pod_that_cannot_be_measured_is_reported_and_not_blamed(node, daemon):
    """kubernetes/kubernetes#123591"""
    humble, opaque = start_settled(node, holder("humble", 300), holder("opaque", 1, priority=1000))
    node.guest.run(f"cd /proc/{opaque.app.pid}/root && mkdir -p {'d/' * 300}")

    daemon.start("--eviction-hard", disk_line(node, -50))

    wait_evicted(node, humble)
    assert wait_record(daemon, "unmeasured")["pod"] == opaque.ref
    assert opaque.alive()
    assert_evicted_for(daemon, (humble, STORAGE))


@pytest.mark.runtime(extended=True)
def test_overwriting_is_not_growth(node, daemon):
    database, creeper = node.start(
        pod("database", load.write(60, 60, "overwrite")), pod("creeper", load.write(300, 8))
    )
    daemon.start("--eviction-hard", disk_line(node, 24))

    database.app.begin()
    creeper.app.begin()

    wait_evicted(node, creeper)
    assert_survive(database)
    assert database.app.progress().steps > 60, "the database must outwrite the creeper"
    assert_evicted_for(daemon, (creeper, STORAGE))


@pytest.fixture
def separate_nodefs(node):
    mount_spare(node, filesystem(256, 2048), KUBELET_ROOT)
    yield KUBELET_ROOT
    node.clear()
    wait_for("the disk to be let go", lambda: node.guest.succeeds(f"umount {KUBELET_ROOT}"))


@pytest.mark.runtime(extended=True)
def test_each_filesystem_has_its_own_culprits_for_space_and_inodes(node, separate_nodefs, daemon):
    in_volume, in_layer, breeder = start_settled(
        node,
        pod("in-volume", load.write(100, 0, "unlinked", path="/volume/held", autostart=True), empty_dir=True),
        holder("in-layer", 60),
        pod("breeder", load.create_files(4000, 1000, path="/volume"), empty_dir=True),
    )
    lines = f"{disk_line(node, -20, 'imagefs')},nodefs.inodesFree<25%"

    daemon.start("--nodefs", separate_nodefs, "--eviction-hard", lines)
    capacities = {each["name"]: each["capacity"] for each in daemon.status()["levels"]}
    assert capacities["nodefs.available"] < 256 << 20 < capacities["imagefs.available"]
    wait_evicted(node, in_layer)

    breeder.app.begin()
    wait_evicted(node, breeder)
    assert_survive(in_volume)
    assert_evicted_for(daemon, (in_layer, STORAGE), (breeder, "inodes"))


@pytest.fixture
def images(node):
    names = {"localhost/used:lab": 1, "localhost/unused:lab": 40}
    for name, padding in names.items():
        node.import_image(load.image_archive(name, padding))
    yield list(names)
    node.clear()
    node.remove_images(*names)


def test_dead_containers_and_unused_images_go_before_any_pod(node, images, daemon):
    used, unused = images
    manifest = holder("restarted", 40)
    # No container runs the sandbox's image, so only being that can save it.
    manifest["spec"]["containers"][0]["image"] = used
    runs = start_settled(node, manifest)
    for _ in range(2):
        runs.append(node.restart(runs[-1]))
        runs[-1].app.wait_done()
    before = free_mib(node.guest)

    daemon.start("--eviction-hard", disk_line(node, -60))

    wait_space(node, before + 80)
    wait_record(daemon, "reclaim")
    assert_survive(runs[-1])
    # Kubelet counts restarts from the newest dead container.
    assert {each["id"] for each in node.cri.containers()} == {each.app.id for each in runs[1:]}
    assert {used, unused, load.IMAGE} & set(node.images()) == {used, load.IMAGE}
    assert victims(daemon) == []


def test_memory_and_disk_run_short_at_once(node, daemon, no_kernel_oom):
    bystander, leaker, filler = node.start(
        pod("bystander", load.bystander(hold=50)),
        pod("leaker", load.leak(100)),
        pod("filler", load.write(400, 50, "fallocate")),
    )
    daemon.start("--eviction-hard", f"memory.available<{node.available_mib() - 200}Mi,{disk_line(node, 100)}")

    node.guest.run(f"kill -USR1 {leaker.app.pid} {filler.app.pid}")

    wait_evicted(node, leaker)
    wait_evicted(node, filler)
    assert_survive(bystander)
    assert_evicted_for(daemon, (leaker, "memory"), (filler, STORAGE))
    no_kernel_oom()
