"""Things going wrong in the guest."""

import shlex
from contextlib import contextmanager


@contextmanager
def api_outage(node):
    node.cut_api_server()
    try:
        yield
    finally:
        node.restore_api_server()


@contextmanager
def frozen(node, unit):
    """A service that is there, and answers nothing."""
    pid = int(node.guest.run(f"systemctl show --property=MainPID --value {unit}"))
    assert pid, f"{unit} is not running"
    node.guest.run(f"kill -STOP {pid}")
    try:
        yield
    finally:
        node.guest.attempt(f"kill -CONT {pid}")


def kill_daemon_when_limit_changes(node, daemon, cgroup, trigger):
    """Runs the command `trigger`, and watches from inside the guest to catch the daemon mid-step."""
    file = f"{cgroup.path}/memory.max"
    script = (
        f"read -r before <{file}; {trigger} >/dev/null 2>&1 & "
        f"while read -r now <{file} && [ $now = $before ]; do :; done; kill -KILL {daemon.pid()}"
    )
    node.guest.run(f"timeout 60 sh -c {shlex.quote(script)}")
    daemon.wait_exited()
