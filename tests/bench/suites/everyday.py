"""What ordinary applications meet: slow syncs, no pipeline, reads among writes, cached pages."""
import hashlib
import shlex
import time
from dataclasses import replace
from typing import Any, Callable, Sequence

from tests.bench.experiment import (EVERYSEC, MANUAL, SYNCED, Experiment, Row, Step, Suite,
                                    on_servers, speed)
from tests.bench.subject import Load, Outcome, Settings, Subject, fill
from tests.bench.suites.headline import ALWAYS, KEYS, SET

SECONDS = 3


def mostly(read: str, write: str, **options: Any) -> Load:
    return Load(f"{read} or {write}", other_percent=10, **options)


def rate(name: str, target: float | None, load: Load) -> Step:
    return speed(name, target, load, SECONDS)


def on_disk(sync_ms: int, fills: Sequence[Load], *steps: Step, peers: Settings = MANUAL,
            **for_cairn: object) -> Experiment:
    return on_servers(fills, *steps, settings=peers, for_cairn=SYNCED | for_cairn,
                      sync_delay_us=1000 * sync_ms)


def wait(row: Row, load: Load, figure_us: Callable[[Outcome], int]) -> Step:
    """Steps that follow one another with the same load share one run of it."""
    def measure(subject: Subject) -> float:
        outcome = subject.history[-1] if subject.last_load == load else subject.run(load)
        return figure_us(outcome) / 1e3
    return Step(row, measure)


def evalsha(script: str) -> str:
    return f"EVALSHA {hashlib.sha1(script.encode()).hexdigest()}"


MIX = mostly("GET key:@r", SET, seconds=SECONDS)
BUSY_MIX = replace(MIX, other_percent=30, value_size=1000, keys=200_000, seconds=20)

USERS = [fill(1_000_000, "HSET user:@s f@S @v", keys=100_000, value_size=16)]
HASHES = mostly("HGETALL user:@r", "HSET user:@r f@R @v", keys=100_000, fields=10, value_size=16)

JOBS = [fill(100_000, "RPUSH queue:@s @v", keys=1000)]
QUEUES = mostly("LRANGE queue:@r 0 0", "RPUSH queue:@s @v ; LPOP queue:@s", keys=1000)

READ_SCRIPT = "return {redis.call('GET', KEYS[1]), redis.call('PTTL', KEYS[1])}"
WRITE_SCRIPT = "redis.call('SET', KEYS[1], ARGV[1]) return redis.call('EXPIRE', KEYS[1], 3600)"
LOADED = [fill(1, f"SCRIPT LOAD {shlex.quote(it)}") for it in (READ_SCRIPT, WRITE_SCRIPT)]
SCRIPTS = mostly(f"{evalsha(READ_SCRIPT)} 1 key:@r", f"{evalsha(WRITE_SCRIPT)} 1 key:@r @v")

TRANSACTIONS = mostly("MULTI ; GET key:@r ; GET key:@r ; EXEC", f"MULTI ; {SET} ; {SET} ; EXEC")

SLOW_DISK = Suite(
    "A slow disk, with every write synced",
    "cairn has its default, `appendfsync always`. The peers have `everysec`, which may lose "
    "acknowledged writes, unless the row says `peers-always`. `1ms` and `4ms` are added to each "
    "sync. There are 50 clients, with no pipeline but in `p64`. A `mixed` load is 90% `GET` and "
    "10% `SET` on a million keys; the hashes, queues, scripts and transactions have the same "
    "share of writes. `one-queue` only pushes and pops, so every request waits for a sync. "
    "`relaxed-cache` only sets keys that `relaxed-keys 'cache:*'` exempts from that wait. "
    "`checkpoints-on` is 20 seconds of 30% writes of 1 KB with automatic checkpoints.",
    [
        on_disk(0, KEYS, rate("sync-0/mixed", 1.1, MIX)),
        on_disk(1, KEYS, rate("sync-1ms/mixed", 1, MIX),
                wait(Row("sync-1ms/mixed-read-p99", "ms", 2), MIX, lambda it: it.p99_us)),
        on_disk(1, KEYS, rate("sync-1ms/mixed-peers-always", 5, MIX), peers=ALWAYS),
        on_disk(1, KEYS, rate("sync-1ms/set-p64", 2.5, Load(SET, 64))),
        on_disk(1, USERS, rate("sync-1ms/hashes", 1, HASHES)),
        on_disk(1, JOBS, rate("sync-1ms/queues", 1, QUEUES)),
        on_disk(1, [], rate("sync-1ms/one-queue", None, Load("RPUSH jobs @v ; LPOP jobs"))),
        on_disk(1, KEYS + LOADED, rate("sync-1ms/scripts", 1, SCRIPTS)),
        on_disk(1, KEYS, rate("sync-1ms/transactions", 1, TRANSACTIONS)),
        on_disk(1, [], rate("sync-1ms/relaxed-cache", 1, Load("SET cache:@r @v")),
                relaxed_keys="cache:*"),
        on_disk(4, KEYS, rate("sync-4ms/mixed-200-clients", 1, replace(MIX, clients=200))),
        on_disk(4, KEYS, rate("sync-4ms/set-peers-always", 1.3, Load(SET)), peers=ALWAYS),
        on_disk(0, KEYS,
                wait(Row("checkpoints-on/read-p999", "ms", 2), BUSY_MIX, lambda it: it.p999_us),
                wait(Row("checkpoints-on/worst-write", "ms"), BUSY_MIX, lambda it: it.other_max_us),
                peers=EVERYSEC),
    ])


def pages(size: str, target: float, **shape: Any) -> Experiment:
    write = Load("SET page:@r @v", compressible=True, **shape)
    return on_servers([replace(write, command="SET page:@s @v", requests=write.keys)],
                      speed(f"pages/get-{size}", target, Load("GET page:@r", **shape)),
                      speed(f"pages/set-{size}", target, write))


def bytes_per_page(subject: Subject) -> float:
    subject.run(fill(200_000, "SET page:@s @v", pipeline=8, value_size=8000, compressible=True))
    time.sleep(1)
    return subject.memory_bytes() / int(subject.client("DBSIZE"))


PAGES = Suite(
    "Cached pages",
    "Values of JSON. The last row writes 1.6 GB of 8 KB pages under `maxmemory 256mb` and "
    "`allkeys-lru`, and divides the resident memory by the pages that are left.",
    [pages("16KB", 1.5, clients=16, pipeline=4, keys=20_000, value_size=16_000),
     pages("1MB", 1.3, clients=8, keys=200, value_size=1_000_000),
     on_servers([], Step(Row("pages/memory-when-full", "bytes a page", 2.5), bytes_per_page),
                settings=MANUAL | {"maxmemory": "256mb", "maxmemory_policy": "allkeys-lru"})])
