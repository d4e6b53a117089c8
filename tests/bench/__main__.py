"""Runs the chosen measures, then reports everything that is stored."""

import argparse
import sys
import time
import traceback

from . import chart, report, store
from .machines import Machine
from .measure import Measure
from .measures import MEASURES, reaction
from .rig import Desk, Options, Rig, announce

Choice = tuple[Measure, str]


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {each.name:12} {', '.join(each.parts)}" for each in MEASURES)
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description="Measures Plimsoll beside its peers. Exits 1 if a chosen measure fails or misses.",
        epilog=f"measures, and their parts:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="MEASURE[/PART]", help="what to run (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="share of the full run counts, such as 0.1")
    parser.add_argument("--seed", type=int, default=1, help="for sizes, rates and delays")
    parser.add_argument("--at-once", type=int, default=8, metavar="PODS",
                        help="the most that start, burst or are resized together; a slow host needs fewer")
    parser.add_argument("--report", action="store_true", help="run nothing; report what is stored")
    arguments = parser.parse_args()
    for name in arguments.names:
        if not choose([name]):
            parser.error(f"there is no measure {name}; see --help")
    if min(arguments.scale, arguments.at_once) <= 0:
        parser.error("--scale and --at-once must be above 0")
    return arguments


def choose(names: list[str]) -> list[Choice]:
    return [
        (measure, part) for measure in MEASURES for part in measure.parts
        if not names or {measure.name, f"{measure.name}/{part}"} & set(names)
    ]


def run_on_host(choices: list[Choice], options: Options) -> bool:
    for measure, part in choices:
        announce(f"{measure.name}/{part}")
        record = store.Record(measure.name, part, options.scale)
        with Desk(record, options) as desk:
            measure.parts[part](desk)
            record.finish()
    return True


def run_on(machine: Machine, choices: list[Choice], options: Options) -> bool:
    """Returns whether every part ran to its end. After a failure the rest get a fresh guest."""
    if machine is Machine.HOST:
        return run_on_host(choices, options)
    succeeded = True
    pending = list(choices)
    while pending:
        with machine.boot() as node:
            while pending:
                measure, part = pending.pop(0)
                announce(f"{measure.name}/{part}")
                began = time.monotonic()
                record = store.Record(measure.name, part, options.scale)
                try:
                    with Rig(node, record, options) as rig:
                        measure.parts[part](rig)
                        record.finish()
                except Exception:
                    if node.emulator_crashed():
                        announce("the emulator crashed; starting this part again on a new guest")
                        pending.insert(0, (measure, part))
                        break
                    traceback.print_exc()
                    announce(f"failed; the node's logs are in {record.keep_logs(node.logs())}")
                    succeeded = False
                    break
                announce(f"{measure.name}/{part} took {time.monotonic() - began:.0f} s")
    return succeeded


def main() -> int:
    arguments = parse_arguments()
    choices = choose(arguments.names)
    options = Options(arguments.scale, arguments.seed, arguments.at_once)
    succeeded = True
    for machine in [] if arguments.report else list(Machine):
        own = [(measure, part) for measure, part in choices if measure.machine is machine]
        try:
            succeeded &= run_on(machine, own, options)
        except (OSError, RuntimeError):
            traceback.print_exc()
            succeeded = False

    lines = {measure.name: report.lines_of(measure) for measure in MEASURES}
    table = report.table([line for each in lines.values() for line in each])
    print(table)
    store.save("results.md", f"{table}\n")
    if times := reaction.times_by_guard(store.load(reaction.MEASURE.name, reaction.MEASURE.parts).runs):
        announce(f"the chart is {store.save('reaction.svg', chart.draw(times))}")
    missed = any(row.met is False for measure, _ in choices for row, _ in lines[measure.name])
    return 0 if succeeded and not missed else 1


if __name__ == "__main__":
    sys.exit(main())
