"""What a benchmark is made of: a suite has experiments, and an experiment measures rows."""
import time
from dataclasses import dataclass, replace
from typing import Callable, Sequence

from tests.bench.subject import Load, Settings, Subject, fill, started

SERVERS = ("cairn", "Redis", "Valkey")
EVERYSEC: Settings = {"save": "", "appendonly": "yes", "appendfsync": "everysec"}
MANUAL = EVERYSEC | {"auto_aof_rewrite_percentage": 0}  # checkpoints only when asked for
SYNCED: Settings = {"appendfsync": "always"}
MORE_IS_BETTER = ("ops/s", "% hits")

# The "value" in the row's unit, and perhaps the server's "cpu_us" per request, the share of a core
# that the load generator took ("load_cpu"), or "resident_mb".
Sample = dict[str, float]
# One round of one row, by column. The first column is compared with the best of the others.
Round = dict[str, Sample]


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    target: float | None = None  # the least ratio that is good enough
    limit: float | None = None   # the greatest value that is


@dataclass(frozen=True)
class Experiment:
    rows: Sequence[Row]
    # Given the names of the wanted rows and the scale, measures one round of at least those.
    run: Callable[[set[str], float], dict[str, Round]]


@dataclass(frozen=True)
class Suite:
    title: str
    description: str
    experiments: Sequence[Experiment]

    @property
    def rows(self) -> list[Row]:
        return [row for experiment in self.experiments for row in experiment.rows]


@dataclass(frozen=True)
class Step:
    row: Row
    measure: Callable[[Subject], Sample | float]


def take_steps(subject: Subject, fills: Sequence[Load], steps: Sequence[Step],
               wanted: set[str]) -> dict[str, Sample]:
    for load in fills:
        subject.run(load)
    found = {step.row.name: step.measure(subject) for step in steps if step.row.name in wanted}
    return {name: it if isinstance(it, dict) else {"value": it} for name, it in found.items()}


def by_row(columns: dict[str, dict[str, Sample]]) -> dict[str, Round]:
    names = next(iter(columns.values()))
    return {name: {column: rows[name] for column, rows in columns.items()} for name in names}


def on_servers(fills: Sequence[Load], *steps: Step, settings: Settings = MANUAL,
               for_cairn: Settings | None = None, sync_delay_us: int = 0,
               servers: Sequence[str] = SERVERS) -> Experiment:
    """Each server in turn is started, filled and taken through the wanted steps. `for_cairn` adds
    to the settings of cairn alone."""
    def run(wanted: set[str], scale: float) -> dict[str, Round]:
        columns = {}
        for name in servers:
            own = for_cairn if for_cairn and name == "cairn" else {}
            with started(name, settings | own, scale, sync_delay_us) as subject:
                columns[name] = take_steps(subject, fills, steps, wanted)
        return by_row(columns)
    return Experiment([step.row for step in steps], run)


def throughput(subject: Subject, load: Load) -> Sample:
    cpu_before = subject.cpu_seconds()
    outcome = subject.run(load)
    return {"value": outcome.requests / outcome.seconds,
            "cpu_us": 1e6 * (subject.cpu_seconds() - cpu_before) / outcome.requests,
            "load_cpu": outcome.cpu_seconds / outcome.seconds}


def speed(name: str, target: float | None, load: Load, seconds: float = 2) -> Step:
    return Step(Row(name, "ops/s", target),
                lambda subject: throughput(subject, replace(load, seconds=seconds)))


def expire_together(subject: Subject, count: int) -> None:
    """Makes `count` keys with one deadline, and returns at that moment."""
    filling_s = subject.run(fill(count, "SET key:@s @v")).seconds
    deadline_s = time.time() + 2 * filling_s + 0.3
    subject.run(fill(count, f"PEXPIREAT key:@s {round(deadline_s * 1000)}"))
    if time.time() > deadline_s:
        raise RuntimeError(f"{subject.name}: the deadline came before all keys had it")
    time.sleep(max(deadline_s - time.time(), 0))


def wait_until_empty(subject: Subject) -> float:
    """Gives the seconds that it took."""
    began = time.monotonic()
    while subject.client("DBSIZE"):
        time.sleep(0.005)
    return time.monotonic() - began
