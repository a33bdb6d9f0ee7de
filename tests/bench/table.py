"""The tables of docs/performance.md. They are read back too, so rows outlive the build folder."""
import itertools
from dataclasses import dataclass
from typing import Sequence

from tests.bench.results import Result, number, times

MISSED = ", **missed**"
AFTER_FIGURES = ("Ratio", "Target", "CPU µs an op", "CPU ratio", "Generator", "Resident MB")


@dataclass(frozen=True)
class Line:
    """One row as it is printed."""
    cells: dict[str, str]  # by title, without the empty ones

    @property
    def name(self) -> str:
        return self.cells["Row"].split("`")[1]

    @property
    def is_full_scale(self) -> bool:
        return self.cells["Row"].endswith("`")

    @property
    def columns(self) -> list[str]:
        return [title for title in self.cells if title not in ("Row", "Unit", *AFTER_FIGURES)]

    @property
    def figure(self) -> str:
        """That of the first column, with its unit."""
        return f"{self.cells[self.columns[0]]} {self.cells['Unit']}"

    @property
    def ratio(self) -> float | None:
        return float(self.cells["Ratio"].removesuffix("x")) if "Ratio" in self.cells else None

    @property
    def is_short(self) -> bool:
        return self.cells.get("Target", "").endswith(MISSED)


def line_of(result: Result) -> Line:
    scale = f" at scale {result.scale:g}" if result.scale != 1 else ""
    cells = {"Row": f"`{result.row.name}`{scale}", "Unit": result.row.unit,
             **dict(zip(result.columns, map(number, result.medians()))),
             "Ratio": times(result.ratio()),
             "Target": result.goal + (MISSED if result.is_short else "")}
    if result.has("cpu_us"):
        cells["CPU µs an op"] = " / ".join(map(number, result.medians("cpu_us")))
        cells["CPU ratio"] = times(result.ratio("cpu_us"))
        cells["Generator"] = f"{result.medians('load_cpu')[0]:.0%}"
    if result.has("resident_mb"):
        cells["Resident MB"] = " / ".join(map(number, result.medians("resident_mb")))
    return Line({title: cell for title, cell in cells.items() if cell})


def markdown(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [titles, ["---"] * len(titles), *rows])


def write(lines: Sequence[Line]) -> str:
    """The lines must have the same columns."""
    titles = ["Row", "Unit", *lines[0].columns,
              *(title for title in AFTER_FIGURES if any(title in line.cells for line in lines))]
    return markdown(titles, [[line.cells.get(title, "") for title in titles] for line in lines])


def read(text: str) -> list[Line]:
    """The lines of all the tables that `write` put in the text."""
    lines = []
    for is_table, block in itertools.groupby(text.splitlines(), lambda it: it.startswith("| ")):
        if is_table:
            titles, _, *rows = (row[2:-2].split(" | ") for row in block)
            lines += [Line({title: cell for title, cell in zip(titles, row) if cell})
                      for row in rows]
    return lines
