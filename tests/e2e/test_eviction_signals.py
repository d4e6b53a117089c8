"""What counts as a shortage of memory, and what does not."""

import pytest

from lab import MIB, Cgroup, load, pod, wait_for
from support.memory import line_at, line_below, memory_signal
from support.outcomes import assert_survive, victims, wait_evicted

# Far above any slowness of the emulator, and far below the minutes of a frozen node.
LASTING_STALL_SECONDS = 15


@pytest.mark.runtime
@pytest.mark.parametrize(
    "rate, line, hot",
    [(20, 300, 200), (0, 300, 200), (50, 150, 300)],
    ids=["slow", "unthrottled", "hot-files-twice-the-line"],
)
def test_a_leak_ends_before_the_node_freezes(node, daemon, no_kernel_oom, rate, line, hot):
    """awslabs/amazon-eks-ami#1145"""
    head_start = node.available_mib() - max(line, hot) - 180
    reader, leaker = node.start(
        pod("reader", load.map_file(hot, dense=True, rate=400, autostart=True)),
        pod("leaker", load.leak(rate, hold=head_start)),
    )
    wait_for("the file to be hot", lambda: reader.app.progress().steps > 2 * hot)
    assert reader.cgroup.counters("memory.stat")["file_mapped"] > hot * MIB // 2
    daemon.start(*line_at(line))

    leaker.app.begin()
    wait_evicted(node, leaker)

    assert_survive(reader)
    assert reader.app.progress().longest_pause < LASTING_STALL_SECONDS
    assert victims(daemon) == [leaker.ref]
    no_kernel_oom()


@pytest.mark.cluster
def test_default_settings_stop_a_leak_before_the_kernel_does(node, daemon, no_kernel_oom):
    web, leaker = node.start(
        pod("web", load.hold(50), "memory=64Mi"),
        pod("leaker", load.leak(200, hold=node.available_mib() - 600, term="ignore"), "memory=32Mi"),
    )
    daemon.start()

    leaker.app.begin()
    wait_evicted(node, leaker)

    assert_survive(web)
    assert victims(daemon) == [leaker.ref]
    no_kernel_oom()


@pytest.mark.runtime
def test_clean_cache_is_no_shortage_but_the_same_size_of_heap_is(node, daemon):
    """kubernetes/kubernetes#43916"""
    reader, hog = node.start(
        pod("reader", load.read_file(600, passes=3, hold=50)),
        pod("hog", load.burst(600)),
    )
    daemon.start(*line_below(node, 300))

    reader.app.begin()
    reader.app.wait_done()
    assert_survive(reader, hog, seconds=3)
    assert victims(daemon) == []

    hog.app.begin()
    wait_evicted(node, hog)
    assert_survive(reader)


@pytest.fixture
def huge_pages_mib(node):
    node.drop_caches()
    node.guest.run("echo 256 >/proc/sys/vm/nr_hugepages")
    yield 2 * int(node.guest.read("/proc/sys/vm/nr_hugepages"))
    node.guest.run("echo 0 >/proc/sys/vm/nr_hugepages")


@pytest.mark.runtime(extended=True)
def test_a_hugepage_pool_does_not_hide_a_shortage(node, daemon, huge_pages_mib):
    """kubernetes/kubernetes#137984"""
    headroom, growth = 150, 300
    assert growth < headroom + huge_pages_mib, "the pod must fit if the pool counted as free"
    [leaker] = node.start(pod("leaker", load.leak(200, growth)))
    daemon.start(*line_below(node, headroom))
    assert leaker.alive()

    leaker.app.begin()

    wait_evicted(node, leaker)


@pytest.mark.runtime(extended=True)
@pytest.mark.cluster(extended=True)
def test_a_tmpfs_writer_goes_and_nobody_pays_while_its_volume_lingers(node, daemon):
    """kubernetes/kubernetes#128339"""
    writer, *small = node.start(
        pod("writer", load.fill(400, term="ignore"), tmpfs=True),
        pod("small-1", load.hold(100)),
        pod("small-2", load.hold(100)),
    )
    daemon.start(*line_below(node, 300))

    writer.app.begin()
    wait_evicted(node, writer)

    if node.kind == "cluster":
        wait_for("kubelet to unmount the volume", lambda: writer.uid not in node.guest.read("/proc/mounts"))
    # With no kubelet, the volume stays mounted for as long as the test runs.
    assert_survive(*small, seconds=10 if node.kind == "runtime" else 2)
    assert victims(daemon) == [writer.ref]


@pytest.mark.runtime(extended=True)
def test_reclaim_at_a_pods_own_limit_is_not_node_pressure(node, daemon):
    """siderolabs/talos#13746"""
    reader, idle = node.start(
        pod("reader", load.read_file(512), limits="memory=64Mi"),
        pod("idle", load.hold(300)),
    )
    daemon.start(*line_below(node, 200))

    reader.app.begin()
    wait_for("the file to be refaulted", lambda: reader.app.progress().steps > 2 * 512)

    assert_survive(reader, idle, seconds=4)
    assert not memory_signal(daemon)["thrashing"]
    assert victims(daemon) == []


@pytest.mark.runtime(extended=True)
def test_a_node_just_above_its_line_loses_nothing(node, daemon):
    line = node.available_mib() - 400
    daemon.start(*line_at(line))
    [worker] = node.start(pod("worker", load.churn(50, rate=50, autostart=True)))
    [ballast] = node.start(pod("ballast", load.hold(node.available_mib() - line - 60)))

    assert_survive(worker, ballast, seconds=6)
    assert 0 < memory_signal(daemon)["availableBytes"] - line * MIB < 100 * MIB
    assert victims(daemon) == []


@pytest.fixture
def pods_parent(node):
    parent = Cgroup(node.guest, "/sys/fs/cgroup/kubepods")
    yield parent
    parent.write("memory.max", "max")


@pytest.mark.runtime(extended=True)
def test_the_pods_parent_cgroup_has_its_own_line(node, daemon, pods_parent, no_kernel_oom):
    idle, reader, leaker = node.start(
        pod("idle", load.hold(100)),
        pod("reader", load.read_file(600, passes=1)),
        pod("leaker", load.leak(200), "memory=32Mi"),
    )
    pods_parent.write("memory.max", 500 * MIB)
    daemon.start(*line_at(100))

    reader.app.begin()
    reader.app.wait_done()
    assert victims(daemon) == []
    leaker.app.begin()
    wait_evicted(node, leaker)

    assert_survive(idle, reader)
    assert "allocatableMemory.available" in daemon.decisions("evict")[0]["message"]
    no_kernel_oom()
