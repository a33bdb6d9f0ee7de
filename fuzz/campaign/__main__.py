"""Fuzzes each harness for a while, and reports executions, coverage and findings.

The exit status is 1 if anything was found.
"""
import argparse
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.campaign import coverage, libfuzzer, planted, report
from fuzz.campaign.harness import ROOT, CampaignError, Harness, build, harness_names


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def parse_options() -> argparse.Namespace:
    known = harness_names()
    parser = argparse.ArgumentParser(prog="fuzz/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help=f"harnesses to run (default: all of {', '.join(known)})")
    parser.add_argument("--seconds", type=positive, default=60, metavar="N",
                        help="how long to fuzz each harness (default: 60)")
    parser.add_argument("--jobs", type=positive, default=len(os.sched_getaffinity(0)), metavar="N",
                        help="how many harnesses run at once (default: one a core)")
    parser.add_argument("--seed", type=positive, default=random.randrange(1, 1 << 31), metavar="N",
                        help="with the same corpus, tries much the same inputs (default: random)")
    parser.add_argument("--dir", type=Path, default=ROOT / "build-campaign",
                        help="keeps corpora, findings and the report (default: build-campaign)")
    parser.add_argument("--quick", action="store_true",
                        help="neither minimise the corpus nor measure coverage")
    parser.add_argument("--save-corpus", action="store_true",
                        help="replace fuzz/corpus/NAME with a small sample of the corpus")
    parser.add_argument("--planted", action="store_true",
                        help="plant bugs in the decoders, and fail unless each is found")
    options = parser.parse_args()
    if options.planted:
        known = list(planted.BUGS)
    for name in options.names:
        if name not in known:
            parser.error(f"no harness is called {name!r}; there are {', '.join(known)}")
    options.names = list(dict.fromkeys(options.names)) or known
    options.dir = options.dir.resolve()
    return options


def run_harness(name: str, options: argparse.Namespace) -> report.Result:
    harness = Harness(name, options.dir / name)
    plan = harness.plan()
    print(f"fuzzing {name} for {options.seconds} s", file=sys.stderr)
    outcome = libfuzzer.fuzz(harness, plan, options.seconds, options.seed)
    measured = None
    if not options.quick:
        libfuzzer.minimise_corpus(harness)
        measured = coverage.measure(harness, plan, options.dir / "report" / name)
    if options.save_corpus:
        libfuzzer.save_sample(harness)
    return report.Result(harness, outcome, measured)


def run_campaign(options: argparse.Namespace) -> int:
    print(f"building; the seed is {options.seed}", file=sys.stderr)
    replayers = [f"{name}_fuzz" for name in options.names]
    build("fuzz", replayers + [f"{name}_fuzzer" for name in options.names])
    if options.planted:
        return 0 if planted.hunt_all(options.names, options.seconds, options.seed) else 1
    if not options.quick:
        build("coverage", replayers)

    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda name: run_harness(name, options), options.names))
    page = options.dir / "report/index.html"
    report.write_page(results, page)
    print(report.format_table(results))
    print(report.format_findings(results))
    print(f"report: {os.path.relpath(page)}")
    return 1 if any(result.outcome.finding for result in results) else 0


if __name__ == "__main__":
    try:
        sys.exit(run_campaign(parse_options()))
    except (CampaignError, OSError) as error:
        sys.exit(f"fuzz/run: {error}")
    except KeyboardInterrupt:
        sys.exit("fuzz/run: interrupted; the corpus so far is kept")
