"""Rewrites the measured part of docs/performance.md, and its chart, from the results."""
import itertools
import textwrap
from typing import Sequence

from tests.bench import chart
from tests.bench.experiment import SERVERS, Suite
from tests.bench.results import Result, number, times
from tests.bench.suites import CHARTED, SUITES
from tests.support import ROOT

PAGE = ROOT / "docs/performance.md"
CHART = PAGE.with_suffix(".svg")
MARKER = "<!-- tests/bench/run --publish writes the rest. -->\n"
FOLD_ABOVE_ROWS = 30


def paragraph(words: str) -> str:
    return textwrap.fill(words, 100, break_on_hyphens=False, break_long_words=False)


def label(result: Result) -> str:
    return f"`{result.row.name}`" + (f" at scale {result.scale:g}" if result.scale != 1 else "")


def cells(result: Result) -> dict[str, str]:
    found = {"Row": label(result), "Unit": result.row.unit,
             **dict(zip(result.columns, map(number, result.medians()))),
             "Ratio": times(result.ratio()),
             "Target": result.goal + (", **missed**" if result.is_short else "")}
    if result.has("cpu_us"):
        found["CPU µs an op"] = " / ".join(map(number, result.medians("cpu_us")))
        found["CPU ratio"] = times(result.ratio("cpu_us"))
        found["Generator"] = f"{result.medians('load_cpu')[0]:.0%}"
    if result.has("resident_mb"):
        found["Resident MB"] = " / ".join(map(number, result.medians("resident_mb")))
    return found


def table(results: Sequence[Result]) -> str:
    rows = [cells(result) for result in results]
    titles = [title for title in max(rows, key=len) if any(row.get(title) for row in rows)]
    lines = [titles, ["---"] * len(titles), *([row.get(it, "") for it in titles] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def section(suite: Suite, results: Sequence[Result]) -> list[str]:
    tables = [table(list(alike)) for _, alike in itertools.groupby(results, lambda it: it.columns)]
    if len(results) > FOLD_ABOVE_ROWS:
        ratios = sorted(result.ratio() or 0 for result in results)
        tables = [f"<details><summary>{len(ratios)} rows: the median ratio is "
                  f"{times(ratios[len(ratios) // 2])}, and {sum(it >= 2 for it in ratios)} reach 2x"
                  "</summary>", *tables, "</details>"]
    return [f"## {suite.title}", paragraph(suite.description), *tables]


def losses(results: Sequence[Result]) -> list[str]:
    behind = [it for it in results if it.columns[0] in (SERVERS[0], "libcairn")
              and (it.ratio() or 1) < 1]
    short = [it for it in results if it.is_short and it not in behind]

    def listing(chosen: Sequence[Result]) -> str:
        return ", ".join(f"{label(it)} ({times(it.ratio())})" if it.row.limit is None else
                         f"{label(it)} ({number(it.medians()[0])} {it.row.unit})"
                         for it in chosen) or "none of the rows below"
    return ["## Where cairn loses", paragraph(f"Behind the better peer: {listing(behind)}."),
            paragraph(f"Otherwise short of its target: {listing(short)}.")]


def publish(stored: dict[str, Result]) -> None:
    def measured(*suites: Suite) -> list[Result]:
        return [stored[row.name] for suite in suites for row in suite.rows if row.name in stored]

    results = measured(*SUITES)
    machines = "; ".join(sorted({result.machine for result in results}))
    rounds = " or ".join(map(str, sorted({len(result.rounds) for result in results})))
    blocks = [paragraph(f"Measured on {machines}. Rounds for each row: {rounds}.")]
    CHART.unlink(missing_ok=True)
    if charted := [result for result in measured(*CHARTED) if result.scale == 1]:
        CHART.write_text(chart.draw(charted))
        blocks.append(f"![The ratios of the first two tables as bars]({CHART.name})")
    blocks += losses(results)
    for suite in SUITES:
        if found := measured(suite):
            blocks += section(suite, found)
    PAGE.write_text(PAGE.read_text().split(MARKER)[0] + MARKER + "\n" + "\n\n".join(blocks) + "\n")
