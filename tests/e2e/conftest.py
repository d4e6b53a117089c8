"""A test is marked `cluster`, `runtime` or both, and gets a clean `node` of each kind."""

import secrets

import pytest

from lab import ClusterNode, Daemon, cluster_node, runtime_node
from support.memory import KUBELET_SETTINGS

pytest.register_assert_rewrite("support.agreement", "support.outcomes")

KINDS = ["runtime", "cluster"]


def pytest_configure(config):
    config.addinivalue_line("markers", "runtime: runs with containerd alone, under the cgroupfs driver")
    config.addinivalue_line("markers", "cluster: runs beside kubelet, under the systemd driver")


def pytest_generate_tests(metafunc):
    if "booted" in metafunc.fixturenames:
        kinds = [kind for kind in KINDS if metafunc.definition.get_closest_marker(kind)]
        assert kinds, f"{metafunc.definition.name} needs a mark from {KINDS}"
        metafunc.parametrize("booted", kinds, indirect=True, scope="session")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Boots each kind of guest once, and only one at a time."""
    items.sort(key=lambda item: (KINDS.index(item.callspec.params["booted"]), item.location[:2]))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and "booted" in item.funcargs and call.when != "teardown":
        report.sections.extend(item.funcargs["booted"].logs().items())


@pytest.fixture(scope="session")
def booted(request):
    with cluster_node(kubelet=KUBELET_SETTINGS) if request.param == "cluster" else runtime_node() as node:
        # Per-CPU free lists can hide hundreds of MiB from MemAvailable, which sizes every test.
        node.guest.run("echo 256 >/proc/sys/vm/percpu_pagelist_high_fraction")
        node.clear()
        yield node


@pytest.fixture
def node(booted):
    if isinstance(booted, ClusterNode):
        booted.wait_schedulable()
        booted.use_namespace(f"test-{secrets.token_hex(3)}")
    booted.forget_logs()
    yield booted
    booted.clear()


@pytest.fixture(scope="session")
def installed(booted):
    daemon = Daemon(booted)
    daemon.reset()
    return daemon


@pytest.fixture
def daemon(node, installed):
    """Installed but not started: the test chooses the flags."""
    yield installed
    installed.reset()


@pytest.fixture
def no_kernel_oom(node):
    """Call it to assert that the kernel has killed nothing since the test began."""
    before = node.kernel_oom_kills()

    def check():
        assert node.kernel_oom_kills() == before, "the kernel's OOM killer acted"

    return check
