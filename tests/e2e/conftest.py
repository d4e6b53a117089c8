"""A test is marked `cluster`, `runtime` or both, and gets a clean `node` of each kind, or needs no node.

With `extended=True` in a mark, the run on that kind is left out of CI, for time.
"""

import secrets
from contextlib import ExitStack

import pytest
from _pytest.runner import runtestprotocol

from lab import Aggregator, ClusterNode, Daemon, cluster_node, runtime_node
from lab.disks import ballast
from lab.host import announce
from lab.lifecycle import fresh_node
from support.memory import KUBELET_SETTINGS

pytest.register_assert_rewrite("support.agreement", "support.outcomes", "support.scarcity")

BOOT = {
    "runtime": runtime_node,
    "cluster": lambda: cluster_node(kubelet=KUBELET_SETTINGS),
    "fresh": fresh_node,
}
KINDS = list(BOOT)
MOST_TRIES = 4


class Lab:
    """The one guest that is up."""

    def __init__(self):
        self.node = self.daemon = None
        self._stack = ExitStack()

    def boot(self, kind):
        if self.node and self.node.kind == kind:
            return self.node
        self.shut_down()
        node = self._stack.enter_context(BOOT[kind]())
        self.node = node
        # Per-CPU free lists can hide hundreds of MiB from MemAvailable, which sizes every test.
        node.guest.run("echo 256 >/proc/sys/vm/percpu_pagelist_high_fraction")
        node.clear()
        if kind != "fresh":
            self.daemon = Daemon(node)
            self.daemon.reset()
        return node

    def shut_down(self):
        self.node = self.daemon = None
        self._stack.close()


LAB = Lab()


def pytest_configure(config):
    config.addinivalue_line("markers", "runtime: runs with containerd alone, under the cgroupfs driver")
    config.addinivalue_line("markers", "cluster: runs beside kubelet, under the systemd driver")
    config.addinivalue_line("markers", "fresh: runs on a Debian 12 that has never had the product")
    config.addinivalue_line("markers", "extended: left out of CI")


def pytest_generate_tests(metafunc):
    if "booted" in metafunc.fixturenames:
        marks = filter(None, map(metafunc.definition.get_closest_marker, KINDS))
        kinds = [
            pytest.param(mark.name, marks=[pytest.mark.extended] if mark.kwargs.get("extended") else [])
            for mark in marks
        ]
        assert kinds, f"{metafunc.definition.name} needs a mark from {KINDS}"
        metafunc.parametrize("booted", kinds, indirect=True)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Boots each kind of guest once, and only one at a time."""
    def guest(item):
        return KINDS.index(item.callspec.params["booted"]) if "booted" in item.fixturenames else -1

    items.sort(key=lambda item: (guest(item), item.location[:2]))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and "booted" in item.funcargs and call.when != "teardown":
        report.sections.extend(item.funcargs["booted"].logs().items())
    if report.failed and "aggregator" in item.funcargs and call.when != "teardown":
        report.sections.append(("plimsoll-aggregator", item.funcargs["aggregator"].log()[-20_000:]))


def pytest_runtest_protocol(item, nextitem):
    """Only a crash of the emulator itself earns a test another try, on a new guest."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for _ in range(MOST_TRIES):
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        if not (LAB.node and LAB.node.emulator_crashed()):
            break
        announce(f"the emulator crashed during {item.name}")
        LAB.shut_down()
    # One lost guest must not fail all the tests that follow.
    if any(report.failed for report in reports) and LAB.node and not LAB.node.answers():
        LAB.shut_down()
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_sessionfinish():
    LAB.shut_down()


@pytest.fixture
def booted(request):
    return LAB.boot(request.param)


@pytest.fixture
def node(booted):
    if isinstance(booted, ClusterNode):
        booted.wait_schedulable()
        booted.use_namespace(f"test-{secrets.token_hex(3)}")
    booted.forget_logs()
    yield booted
    booted.clear()


@pytest.fixture
def daemon(node):
    """Installed but not started: the test chooses the flags."""
    yield LAB.daemon
    LAB.daemon.reset()


@pytest.fixture
def aggregator():
    """Not started: the test chooses the flags."""
    with Aggregator() as unstarted:
        yield unstarted


@pytest.fixture
def no_kernel_oom(node):
    """Call it to assert that the kernel has killed nothing since the test began."""
    before = node.kernel_oom_kills()

    def check():
        assert node.kernel_oom_kills() == before, "the kernel's OOM killer acted"

    return check


@pytest.fixture
def scarce_disk(node):
    """The root filesystem, which holds everything, has 512 MiB free."""
    with ballast(node.guest, 512):
        yield
