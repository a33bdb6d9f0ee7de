"""Rewrites the measured parts of docs/performance.md and the README, and the chart."""
import itertools
import re
import textwrap
from typing import Sequence

from tests.bench import chart, table
from tests.bench.experiment import SERVERS, Suite
from tests.bench.results import Result, times
from tests.bench.suites import CHARTED, SUITES
from tests.bench.table import Line
from tests.support import ROOT

PAGE = ROOT / "docs/performance.md"
CHART = PAGE.with_suffix(".svg")
README = ROOT / "README.md"
MARKER = "<!-- tests/bench/run --publish writes the rest. -->\n"
FOLD_ABOVE_ROWS = 30

# The README's table: a row, what it measures, and cairn's appendfsync and the peers'.
HEADLINES = [
    ("sync-1ms/mixed", "90% reads, no pipeline, 1 ms syncs", "always", "everysec"),
    ("sync-1ms/mixed-read-p99", "The same: p99 of reads", "always", "everysec"),
    ("sync-1ms/mixed-peers-always", "The same, when the peers are as safe", "always", "always"),
    ("sync-4ms/mixed-200-clients", "90% reads, 200 clients, 4 ms syncs", "always", "everysec"),
    ("sync-1ms/one-queue", "Only writes, no pipeline, 1 ms syncs", "always", "everysec"),
    ("sync-1ms/set-p64", "Pipelined SET, 1 ms syncs", "always", "everysec"),
    ("core/set-p64", "Pipelined SET, fast disk", "everysec", "everysec"),
    ("core/get-p64", "Pipelined GET", "everysec", "everysec"),
    ("wide/get-1-client", "GET from one client, with busy polling", "everysec", "everysec"),
    ("wide/get-1-client-no-polling", "The same with `busy-poll-us 0`", "everysec", "everysec"),
    ("restart/checkpoint-strings", "Restart with 5M keys, from a checkpoint", "", ""),
    ("restart/log-strings", "The same from the log", "", ""),
    ("memory/string", "Memory for a string key", "", ""),
]


def paragraph(words: str) -> str:
    return textwrap.fill(words, 100, break_on_hyphens=False, break_long_words=False)


def section(suite: Suite, lines: Sequence[Line]) -> list[str]:
    tables = [table.write(list(alike))
              for _, alike in itertools.groupby(lines, lambda it: it.columns)]
    if len(lines) > FOLD_ABOVE_ROWS:
        ratios = sorted(line.ratio or 0 for line in lines)
        tables = [f"<details><summary>{len(ratios)} rows: the median ratio is "
                  f"{times(ratios[len(ratios) // 2])}, and {sum(it >= 2 for it in ratios)} reach 2x"
                  "</summary>", *tables, "</details>"]
    return [f"## {suite.title}", paragraph(suite.description), *tables]


def losses(lines: Sequence[Line]) -> list[str]:
    behind = [it for it in lines if it.columns[0] in (SERVERS[0], "libcairn")
              and it.ratio is not None and it.ratio < 1]
    short = [it for it in lines if it.is_short and it not in behind]

    def listing(chosen: Sequence[Line]) -> str:
        return ", ".join(f"{it.cells['Row']} ({it.cells.get('Ratio', it.figure)})"
                         for it in chosen) or "none of the rows below"
    return ["## Where cairn loses", paragraph(f"Behind the better peer: {listing(behind)}."),
            paragraph(f"Otherwise short of its target: {listing(short)}.")]


def provenance(results: Sequence[Result], earlier_page: str) -> str:
    """Names the machines and rounds of the results, and of the page whose rows are kept."""
    machines = {result.machine for result in results}
    rounds = {len(result.rounds) for result in results}
    if earlier := re.search(r"Measured on (.*?)\. Rounds for each row: (.*?)\.",
                            earlier_page.replace("\n", " ")):
        machines |= set(earlier[1].split("; "))
        rounds |= set(map(int, earlier[2].split(" or ")))
    return paragraph(f"Measured on {'; '.join(sorted(machines))}. "
                     f"Rounds for each row: {' or '.join(map(str, sorted(rounds)))}.")


def update_readme(lines: dict[str, Line]) -> None:
    """Replaces the first table under "Speed"."""
    rows = [[what, ours and f"`{ours}` / `{theirs}`", line.figure, line.cells["Ratio"]]
            for name, what, ours, theirs in HEADLINES
            if (line := lines.get(name)) and line.is_full_scale]
    headlines = table.markdown(["", "`appendfsync`: cairn / peers", "cairn", "Ratio"], rows)
    text = README.read_text()
    old = re.search(r"## Speed\n[^|#]*((?:\|.*\n)+)", text)
    if not old:
        raise RuntimeError(f"{README} has no table under the heading Speed")
    README.write_text(text[:old.start(1)] + headlines + "\n" + text[old.end(1):])


def publish(stored: dict[str, Result]) -> None:
    """Rows that have no result keep the figures that the page has."""
    introduction, earlier_page = PAGE.read_text().split(MARKER)
    lines = {line.name: line
             for line in [*table.read(earlier_page), *map(table.line_of, stored.values())]}

    def measured(*suites: Suite) -> list[Line]:
        return [lines[row.name] for suite in suites for row in suite.rows if row.name in lines]

    keeps_rows = any(line.name not in stored for line in measured(*SUITES))
    CHART.write_text(chart.draw([(lines[row.name], row.target)
                                 for suite in CHARTED for row in suite.rows
                                 if row.name in lines and lines[row.name].is_full_scale]))
    blocks = [provenance(list(stored.values()), earlier_page if keeps_rows else ""),
              f"![The ratios of the first three tables as bars]({CHART.name})",
              *losses(measured(*SUITES))]
    for suite in SUITES:
        if found := measured(suite):
            blocks += section(suite, found)
    PAGE.write_text(introduction + MARKER + "\n" + "\n\n".join(blocks) + "\n")
    update_readme(lines)
