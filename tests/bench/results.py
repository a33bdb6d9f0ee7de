"""What was measured: kept row by row in the build folder, and summed up over the rounds."""
import json
import os
import re
import statistics
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.bench.experiment import MORE_IS_BETTER, Round, Row
from tests.bench.subject import SCRATCH
from tests.support import BUILD

FILE = BUILD / "bench-results.json"


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    file_system = subprocess.check_output(["df", "--output=fstype", SCRATCH], text=True).split()[1]
    return (f"{os.cpu_count()} cores of {model[1] if model else os.uname().machine}, "
            f"{memory_gb:.0f} GB, {file_system}, Linux {os.uname().release.split('-')[0]}")


@dataclass(frozen=True)
class Result:
    row: Row
    rounds: list[Round]
    scale: float
    machine: str

    @property
    def columns(self) -> list[str]:
        return list(self.rounds[0])

    def has(self, figure: str) -> bool:
        return figure in self.rounds[0][self.columns[0]]

    def medians(self, figure: str = "value") -> list[float]:
        return [statistics.median(each[column][figure] for each in self.rounds)
                for column in self.columns]

    def ratio(self, figure: str = "value") -> float | None:
        """How many times better the first column is than the best of the others."""
        def of(each: Round) -> float:
            ours, *others = (max(sample[figure], 1e-3) for sample in each.values())
            if figure == "value" and self.row.unit in MORE_IS_BETTER:
                return ours / max(others)
            return min(others) / ours
        return statistics.median(map(of, self.rounds)) if len(self.columns) > 1 else None

    @property
    def is_short(self) -> bool:
        """Whether it misses its target or its limit."""
        if self.row.limit is not None:
            return self.medians()[0] > self.row.limit
        return self.row.target is not None and (self.ratio() or 0) < self.row.target

    @property
    def goal(self) -> str:
        if self.row.limit is not None:
            return f"≤ {self.row.limit:g}"
        return f"{self.row.target:g}x" if self.row.target else ""


def number(value: float) -> str:
    """Three significant digits, without an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.{0 if rounded >= 100 else 1 if rounded >= 10 else 2}f}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.{2 if ratio < 10 else 0}f}x"


def load() -> dict[str, Result]:
    stored = json.loads(FILE.read_text()) if FILE.exists() else {}
    return {name: Result(**(it | {"row": Row(**it["row"])})) for name, it in stored.items()}


def save(result: Result) -> None:
    """Replaces the row's earlier result."""
    results = load() | {result.row.name: result}
    draft = FILE.with_suffix(".tmp")
    draft.write_text(json.dumps({name: asdict(it) for name, it in results.items()}, indent=1))
    draft.replace(FILE)
