"""Keeps a lab up between runs: see `python3 -m lab --help`."""

import argparse
import json
import os
import signal
import sys

from .guest import Guest
from .host import announce
from .lifecycle import DEFAULT_MEMORY_MIB, cluster_node, kept_link, runtime_node
from .releases import kubernetes_program
from .waiting import wait_for

KINDS = ["cluster", "runtime"]


def up(kind: str, memory_mib: int, kubelet: str) -> None:
    link = kept_link(kind)
    if link.exists():
        sys.exit(f"a {kind} lab is already up; end it with: python3 -m lab down {kind}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    lab = cluster_node(memory_mib, json.loads(kubelet)) if kind == "cluster" else runtime_node(memory_mib)
    with lab as node:
        link.unlink(missing_ok=True)
        link.symlink_to(node.directory)
        announce(f"up; attach with PLIMSOLL_LAB={os.environ.get('PLIMSOLL_LAB') or 'default'}")
        # Removing the link is how `down` asks, so that no stale process id is ever signalled.
        try:
            wait_for("the lab to be taken down", lambda: not link.is_symlink(), timeout=float("inf"))
        finally:
            link.unlink(missing_ok=True)


def down(kind: str) -> None:
    link = kept_link(kind)
    if link.is_symlink():
        directory = link.resolve()
        link.unlink()
        wait_for("the lab to stop", lambda: not directory.exists(), timeout=20)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python3 -m lab", description="Keeps a lab up. $PLIMSOLL_LAB names it (default: default)."
    )
    verbs = parser.add_subparsers(dest="verb", required=True)
    boot = verbs.add_parser("up", help="boot a node, and stay in the foreground until `down` or Ctrl-C")
    boot.add_argument("kind", choices=KINDS)
    boot.add_argument("--memory", type=int, default=DEFAULT_MEMORY_MIB, metavar="MIB")
    boot.add_argument("--kubelet", default="{}", metavar="JSON", help="KubeletConfiguration fields")
    verbs.add_parser("down", help="stop a node").add_argument("kind", choices=KINDS)
    ssh = verbs.add_parser("ssh", help="run a command or a shell in the guest")
    ssh.add_argument("kind", choices=KINDS)
    ssh.add_argument("command", nargs=argparse.REMAINDER)
    verbs.add_parser("kubectl", help="run kubectl on the cluster").add_argument("command", nargs="...")
    arguments = parser.parse_args()

    if arguments.verb == "up":
        up(arguments.kind, arguments.memory, arguments.kubelet)
    elif arguments.verb == "down":
        down(arguments.kind)
    elif arguments.verb == "ssh":
        os.execvp("ssh", [*Guest(kept_link(arguments.kind).resolve()).ssh(), *arguments.command])
    else:
        kubeconfig = f"--kubeconfig={kept_link('cluster') / 'admin.conf'}"
        os.execv(kubernetes_program("kubectl"), ["kubectl", kubeconfig, *arguments.command])


if __name__ == "__main__":
    main()
