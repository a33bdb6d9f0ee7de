"""A campaign's results, as a table for the terminal and as a page."""
import html
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from fuzz.campaign.coverage import Coverage
from fuzz.campaign.harness import Harness
from fuzz.campaign.libfuzzer import Outcome

HEADINGS = ["harness", "executions", "per second", "corpus", "lines", "branches", "findings"]
PRINTED_BYTES = 450  # For a machine of which only the output is kept.
STYLE = "body{font-family:sans-serif} td,th{padding:.2em 1em;text-align:right}"


@dataclass(frozen=True)
class Result:
    harness: Harness
    outcome: Outcome
    coverage: Coverage | None

    def cells(self) -> list[str]:
        shares = (self.coverage.lines, self.coverage.branches) if self.coverage else ("-", "-")
        return [self.harness.name, f"{self.outcome.executions:,}",
                f"{self.outcome.executions / self.outcome.seconds:,.0f}",
                str(len(list(self.harness.corpus.iterdir()))), *map(str, shares),
                "1" if self.outcome.finding else "0"]


def format_table(results: list[Result]) -> str:
    rows = [HEADINGS] + [result.cells() for result in results]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
                     for row in rows)


def format_findings(results: list[Result]) -> str:
    text = ""
    for result in results:
        if finding := result.outcome.finding:
            command = shlex.join(map(os.path.relpath, (result.harness.fuzzer, finding.path)))
            text += (f"\n{result.harness.name}: {ascii(finding.cause)[1:-1]}\n"
                     f"  reproduce ({finding.path.stat().st_size} bytes): {command}\n"
                     f"  once fixed, copy the input to fuzz/findings/{result.harness.name}/\n")
            if len(data := finding.path.read_bytes()) <= PRINTED_BYTES:
                text += f"  the input in hex: {data.hex()}\n"
    return text


def write_page(results: list[Result], path: Path) -> None:
    rows = ["".join(f"<th>{heading}" for heading in HEADINGS)]
    for result in results:
        cells = [html.escape(cell) for cell in result.cells()]
        if result.coverage:
            link = html.escape(str(result.coverage.report.relative_to(path.parent)))
            cells[0] = f'<a href="{link}">{cells[0]}</a>'
        rows.append("".join(f"<td>{cell}" for cell in cells))
    table = "".join(f"<tr>{row}\n" for row in rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<!doctype html><meta charset="utf-8"><title>cairn fuzzing</title>\n'
                    f"<style>{STYLE}</style><h1>cairn fuzzing</h1>\n<table>\n{table}</table>\n"
                    f"<pre>{html.escape(format_findings(results))}</pre>\n")
