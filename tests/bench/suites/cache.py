"""cairn as a cache: how well the limit holds, and what the memory buys."""
import time

from tests.bench.experiment import (EVERYSEC, MANUAL, Experiment, Row, Sample, Step, Suite,
                                    on_servers)
from tests.bench.subject import Settings, Subject, fill

CHURN_LIMIT = 256 << 20
CHURN_SIZES = (40, 400, 30_000, 150, 4000, 12_000, 1000)
KEY_COST = 60  # roughly, in any of the servers

RESIDENT_BUDGET = 64 << 20
# A read that stores the value when it misses, as an application would.
TRACE = fill(500_000, "SET key:@z @v NX GET", keys=5_000_000, value_size=200, pipeline=64)


def peak_under_churn(subject: Subject) -> float:
    """Each size in turn writes the limit's worth. Reads keep a scattering of older keys alive."""
    resident = []

    def sample() -> None:
        resident.append(subject.memory_bytes())
        time.sleep(0.05)

    for turn, size in enumerate(CHURN_SIZES):
        count = CHURN_LIMIT // (size + KEY_COST)
        command = f"SET {turn}:@s @v ; TOUCH {max(turn - 1, 0)}:@r"
        subject.run_watched(fill(count, command, value_size=size, pipeline=min(64, 10**5 // size)),
                            sample)
    return max(resident) / CHURN_LIMIT


def churn(name: str, settings: Settings) -> Experiment:
    """cairn alone, because Redis refuses some of these writes although it may evict."""
    return on_servers([], Step(Row(name, "times the limit", limit=1.2), peak_under_churn),
                      servers=["cairn"], settings=settings | {"maxmemory": CHURN_LIMIT,
                                                              "maxmemory_policy": "allkeys-lru"})


def hit_rate(subject: Subject) -> Sample:
    """Raises maxmemory until the process fills the budget, since lowering it would leave holes."""
    limit = RESIDENT_BUDGET // 2
    for _ in range(6):
        subject.client("CONFIG", "SET", "maxmemory", limit)
        subject.run(TRACE)
        if subject.client.info("memory")["used_memory"] > 0.97 * limit:
            limit += int(0.8 * max(RESIDENT_BUDGET - subject.memory_bytes(), 0))
    outcome = subject.run(TRACE)
    return {"value": 100 * (1 - outcome.nulls / outcome.requests),
            "resident_mb": subject.memory_bytes() / 1e6}


CACHE = Suite(
    "As a cache",
    "`churn` is the peak resident memory at a 256 MB limit while values shift between 40 B and "
    "30 KB. A running checkpoint adds the keys that are evicted before it has saved them. "
    "The hit rates are for a Zipf trace over five million "
    "keys, without a log, each server's `maxmemory` set so that the process takes 64 MiB. The "
    "trace lasts seconds, which is hard on an LRU clock that ticks once a second.",
    [churn("cache/churn", MANUAL), churn("cache/churn-checkpoints", EVERYSEC),
     *(on_servers([], Step(Row(f"cache/zipf-{policy}", "% hits", 1), hit_rate),
                  settings={"save": "", "appendonly": "no",
                            "maxmemory_policy": f"allkeys-{policy}"})
       for policy in ("lru", "lfu"))])
