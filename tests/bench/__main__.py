"""Measures cairn beside Redis 8.8 and Valkey 9.1. Nothing else should run meanwhile."""
import argparse
import fnmatch
import resource
import subprocess
import sys
import time
from typing import Sequence

from tests.bench import results
from tests.bench.experiment import Experiment, Row
from tests.bench.publish import PAGE, publish
from tests.bench.results import Result, number, times
from tests.bench.suites import SUITES
from tests.support import ReplyError, ServerExited

FAILURES = (RuntimeError, OSError, AssertionError, ReplyError, ServerExited,
            subprocess.SubprocessError)


def matches(row: Row, pattern: str) -> bool:
    return fnmatch.fnmatch(row.name, pattern) or row.name.startswith(f"{pattern}/")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tests/bench/run", description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN",
                        help="rows to run, such as core or 'wide/zset-*' (all)")
    parser.add_argument("--rounds", type=int, default=1, metavar="N",
                        help="take the median of N rounds (1)")
    parser.add_argument("--scale", type=float, default=1, metavar="F",
                        help="multiply large counts and durations by F (1)")
    parser.add_argument("--list", action="store_true", help="only name the rows")
    parser.add_argument("--publish", action="store_true",
                        help=f"put all results so far in docs/{PAGE.name} and the README, keeping "
                             "the other rows; without a PATTERN, measure nothing")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not arguments.scale > 0:
        parser.error("--rounds and --scale must be positive")
    for pattern in arguments.patterns:
        if not any(matches(row, pattern) for suite in SUITES for row in suite.rows):
            parser.error(f"no row matches {pattern!r}: see --list")
    if not arguments.patterns and not arguments.publish:
        arguments.patterns = ["*"]
    return arguments


def describe(result: Result) -> str:
    figures = "".join(f"{number(value):>12}" for value in result.medians())
    line = (f"{result.row.name:30}{figures} {times(result.ratio()):>7} {result.goal:>5}"
            f"{'!' if result.is_short else ' '} {result.row.unit}")
    if result.has("cpu_us"):
        line += (f"  cpu {'/'.join(map(number, result.medians('cpu_us')))} µs "
                 f"{times(result.ratio('cpu_us'))}, generator {result.medians('load_cpu')[0]:.0%}")
    if result.has("resident_mb"):
        line += f"  in {'/'.join(map(number, result.medians('resident_mb')))} MB"
    return line


def measure(chosen: Sequence[tuple[Experiment, list[Row]]], rounds: int, scale: float) -> bool:
    """Prints and saves each row as it comes. Gives whether all ran and met their targets."""
    machine, began = results.describe_machine(), time.monotonic()
    columns: list[str] = []
    short: list[str] = []
    for experiment, rows in chosen:
        try:
            runs = [experiment.run({row.name for row in rows}, scale) for _ in range(rounds)]
        except FAILURES as error:
            print(f"{', '.join(row.name for row in rows)} failed: {error}", flush=True)
            short += [f"{row.name} (failed)" for row in rows]
            continue
        for row in rows:
            result = Result(row, [run[row.name] for run in runs], scale, machine)
            results.save(result)
            if result.columns != columns:
                columns = result.columns
                print(" " * 30 + "".join(f"{it:>12}" for it in columns) + "   ratio target")
            print(describe(result), flush=True)
            short += [row.name] if result.is_short else []
    verdict = f"Short: {', '.join(short)}" if short else "Every target is met"
    print(f"{verdict}. That took {time.monotonic() - began:.0f} s.")
    return not short


def main() -> int:
    arguments = parse_arguments()
    chosen = [(experiment, rows) for suite in SUITES for experiment in suite.experiments
              if (rows := [row for row in experiment.rows
                           if any(matches(row, pattern) for pattern in arguments.patterns)])]
    if arguments.list:
        print(*(row.name for _, rows in chosen for row in rows), sep="\n")
        return 0
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # for 1,000 clients
    all_met = not chosen or measure(chosen, arguments.rounds, arguments.scale)
    if arguments.publish:
        if not (stored := results.load()):
            sys.exit(f"There is nothing to publish: {results.FILE} has no results.")
        publish(stored)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
