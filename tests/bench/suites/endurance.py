"""Whether cairn's costs stay level with ten times the data, and as time passes."""
import statistics
import time
from typing import Callable

from tests.bench.experiment import (MANUAL, Experiment, Round, Row, Step, Suite, by_row,
                                    take_steps)
from tests.bench.subject import Load, Subject, fill, started
from tests.bench.suites.programs import time_program
from tests.support import program

LEVEL = 0.8  # A ratio from here up counts as level.
SIZES = {"50M keys": 50_000_000, "5M keys": 5_000_000}
# A virtual machine gives free pages back to its host, and pays for touching them again. Without a
# wait, the small run would have the big one's pages for nothing.
COOLING_S = 30


def per_key(name: str, unit: str, measure: Callable[[Subject], float]) -> Step:
    factor = 1e9 if unit == "ns" else 1
    return Step(Row(f"scale/{name}", f"{unit} a key", LEVEL),
                lambda subject: factor * measure(subject) / subject.history[0].requests)


def tool(name: str, command: str) -> Callable[[Subject], float]:
    return lambda subject: time_program(program(name), command, subject.server.dir)


SCALE_STEPS = [
    per_key("write", "ns", lambda subject: subject.history[0].seconds),
    per_key("memory", "bytes", Subject.memory_bytes),
    per_key("log", "bytes", Subject.disk_bytes),
    per_key("restart-log", "ns", Subject.restart),
    per_key("cairn-aof-verify", "ns", tool("cairn-aof", "verify")),
    per_key("cairn-recover-check", "ns", tool("cairn-recover", "check")),
    per_key("checkpoint", "ns", Subject.checkpoint),
    per_key("restart-checkpoint", "ns", Subject.restart_from_checkpoint),
]


def at_both_sizes(wanted: set[str], scale: float) -> dict[str, Round]:
    columns = {}
    for label, count in SIZES.items():
        time.sleep(COOLING_S * scale)
        with started("cairn", MANUAL, scale) as subject:
            fills = [fill(count, "SET key:@s @v", value_size=90)]
            columns[label] = take_steps(subject, fills, SCALE_STEPS, wanted)
    return by_row(columns)


SOAK_SLICES = 30
SOAK_LOAD = Load("SET key:@r @v EX 60 ; GET key:@r ; HSET user:@R f@1 @v ; ZADD board @8 m:@R ; "
                 "LPUSH queue:@3 @v ; RPOP queue:@3", 4, fields=100_000, seconds=600 / SOAK_SLICES)
SOAK_ROWS = [Row("soak/rate", "ops/s", LEVEL), Row("soak/p99", "ms", LEVEL),
             Row("soak/peak-memory", "MB", LEVEL), Row("soak/peak-disk", "MB", LEVEL)]


def soak_for(subject: Subject, slices: int) -> dict[str, float]:
    memory, disk = [], []

    def sample() -> None:
        memory.append(subject.memory_bytes())
        disk.append(subject.disk_bytes())
        time.sleep(0.25)

    outcomes = [subject.run_watched(SOAK_LOAD, sample) for _ in range(slices)]
    return {"soak/rate": statistics.median(it.requests / it.seconds for it in outcomes),
            "soak/p99": statistics.median(it.p99_us for it in outcomes) / 1e3,
            "soak/peak-memory": max(memory) / 1e6, "soak/peak-disk": max(disk) / 1e6}


def soak(wanted: set[str], scale: float) -> dict[str, Round]:
    with started("cairn", {}, scale) as subject:
        first, _, last = (soak_for(subject, SOAK_SLICES // 3) for _ in range(3))
    return {name: {"last third": {"value": last[name]}, "first third": {"value": first[name]}}
            for name in wanted}


SCALE = Suite("Ten times the data", "cairn alone, with 90-byte values.",
              [Experiment([step.row for step in SCALE_STEPS], at_both_sizes)])
SOAK = Suite("Soak", "Ten minutes with the default settings. An operation is six commands on "
             "strings with deadlines, hashes, a sorted set and lists.",
             [Experiment(SOAK_ROWS, soak)])
