"""The steps of packaging/demo. Every figure and table comes from the running guest."""

import shlex
import sys
import textwrap
from contextlib import suppress

from lab import MIB, Aggregator, Daemon, Node, Pod, load, pod, runtime_node, wait_for

HEADROOM_MIB = 500
LEAK_MIB_PER_SECOND = 100
BURST_MIB = 200


def heading(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n== {text}", flush=True)


def say(text: str) -> None:
    print(textwrap.fill(text, 100), flush=True)


def show(daemon: Daemon, *arguments: str) -> None:
    result = daemon.cli(*arguments)
    print(f"\n$ plimsoll {shlex.join(arguments)}\n{result.stdout}{result.stderr}", flush=True)
    expect(result.code == 0, f"plimsoll exited {result.code}")


def expect(holds: bool, complaint: str) -> None:
    if not holds:
        raise RuntimeError(complaint)


def describe(subject: Pod) -> str:
    expect(subject.alive(), f"{subject.name} was killed")
    cgroup = subject.app.cgroup
    usage, limit = cgroup.memory_current() // MIB, (cgroup.memory_max() or 0) // MIB
    return f"{subject.name} is process {subject.app.pid}, and uses {usage} MiB of its {limit} MiB limit."


def decision(daemon: Daemon, kind: str) -> str:
    return str(wait_for(f"a decision to {kind}", lambda: daemon.decisions(kind))[-1]["message"])


def start_daemon(node: Node, aggregator: Aggregator) -> Daemon:
    line = f"memory.available<{node.available_mib() - HEADROOM_MIB}Mi"
    daemon = Daemon(node)
    print(f"\n$ plimsolld --eviction-hard '{line}' &", flush=True)
    daemon.start("--eviction-hard", line, "--report-interval", "2s", *aggregator.reach_from(node))
    show(daemon, "status")
    show(daemon, "rank")
    return daemon


def evict(node: Node, daemon: Daemon, leaker: Pod, bystander: Pod) -> None:
    say(f"{leaker.name} now leaks {LEAK_MIB_PER_SECOND} MiB a second. By QoS class alone, the idle "
        f"{bystander.name} pod would go first, and that would cure nothing.")
    leaker.app.begin()
    wait_for("the eviction", lambda: node.evicted(leaker))
    expect(bystander.alive(), f"{bystander.name} was killed")
    say(f"The daemon's record: {decision(daemon, 'evict')}")
    say(f"{leaker.name} is gone, {bystander.name} still runs, and {node.available_mib()} MiB are available.")


def resize(daemon: Daemon, web: Pod) -> None:
    say(f"Before: {describe(web)}")
    show(daemon, "resize", web.ref, "--limits", "cpu=1,memory=256Mi", "--dry-run")
    show(daemon, "resize", web.ref, "--limits", "cpu=1,memory=256Mi")
    say(f"After: {describe(web)}")


def rescue(daemon: Daemon, report: Pod) -> None:
    daemon.wait_brake(report)
    say(f"Before: {describe(report)} It is annotated plimsoll.io/rescue-ceiling: 2x, and now "
        f"allocates {BURST_MIB} MiB as fast as it can. Ordinarily the kernel would kill it.")
    report.app.begin()
    progress = report.app.wait_done()
    say(f"The daemon's record: {decision(daemon, 'rescue')}")
    say(f"After: {describe(report)} Its longest pause was {progress.longest_pause * 1000:.0f} ms.")


def offer_dashboard(aggregator: Aggregator) -> None:
    wait_for("the aggregator to hear of the rescue", lambda: "rescued" in aggregator.output("report"))
    print(f"\n$ plimsoll report\n{aggregator.output('report')}", flush=True)
    expect(aggregator.page("/")[0] == 200, "the dashboard does not answer")
    if not sys.stdin.isatty():
        say("Run the demo in a terminal, and it stays up here for you to see the dashboard.")
        return
    print(f"The dashboard: http://127.0.0.1:{aggregator.dashboard_port}/\n"
          f"Sign in with any name, and this password: {aggregator.token()}", flush=True)
    with suppress(EOFError, KeyboardInterrupt):
        input("Press Enter to end the demo. ")


def tour(node: Node, aggregator: Aggregator) -> None:
    heading("2. Start four pods, the daemon and the aggregator")
    aggregator.start("--chart-step", "2s")
    opted_in = {"plimsoll.io/rescue-ceiling": "2x"}
    cache, leaker, web, report = node.start(
        pod("cache", load.hold(300)),
        pod("leaker", load.leak(LEAK_MIB_PER_SECOND), "memory=64Mi"),
        pod("web", load.hold(80), "cpu=100m,memory=96Mi", "cpu=500m,memory=128Mi"),
        pod("report", load.burst(BURST_MIB), "memory=64Mi", "memory=128Mi", annotations=opted_in),
    )
    daemon = start_daemon(node, aggregator)

    heading("3. Evict the pod that leaks")
    evict(node, daemon, leaker, cache)
    heading("4. Resize a pod without restarting it")
    resize(daemon, web)
    heading("5. Rescue a pod from its own memory limit")
    rescue(daemon, report)

    heading("6. See what happened, and why")
    show(daemon, "status")
    show(daemon, "top", "--once")
    say(f"Processes killed by the kernel's OOM killer: {node.kernel_oom_kills()}.")
    heading("7. See what each pod should request")
    offer_dashboard(aggregator)


def main() -> None:
    heading("1. Boot a throwaway Debian guest with containerd")
    with runtime_node() as node, Aggregator() as aggregator:
        try:
            tour(node, aggregator)
        except (OSError, RuntimeError) as error:
            for title, log in node.logs().items():
                print(f"--- {title}\n{log}", file=sys.stderr)
            sys.exit(f"The demo failed: {error}")
    say("The guest has been thrown away.")


if __name__ == "__main__":
    main()
