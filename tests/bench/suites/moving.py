"""Following a running Redis, and taking its place."""
import contextlib
import signal
import time

from tests.bench.experiment import MANUAL, SERVERS, Experiment, Round, Row, Sample, Suite
from tests.bench.subject import PATIENCE_S, Load, Subject, fill, started
from tests.support import wait_until
from tests.support.job_move import count_faults, move_under_load
from tests.support.replicas import is_level

KEYS = 1_000_000
PRIMARY = {"save": "", "repl_diskless_sync_delay": 0, "repl_timeout": PATIENCE_S,
           "client_output_buffer_limit": ["replica", 0, 0, 0]}
SYNC = Row("from-redis/full-sync", "s")
STREAMS = {
    Row("from-redis/set", "ops/s", target=2): fill(3_000_000, "SET key:@r @v", keys=KEYS),
    Row("from-redis/transactions", "ops/s", target=2): fill(
        500_000, "MULTI ; HSET job:@r data @v ; LPUSH waiting @r ; RPOP waiting ; EXEC", keys=KEYS),
}
PAUSE = Row("from-redis/write-pause", "ms", limit=1000)


def catch_up(replica: Subject, primary: Subject) -> float:
    began = time.monotonic()
    while not is_level(replica.server, primary.server):
        if time.monotonic() - began > PATIENCE_S:
            raise RuntimeError(f"{replica.name} does not catch up")
        time.sleep(0.005)
    return time.monotonic() - began


def sync(replica: Subject, primary: Subject) -> Sample:
    replica.client("REPLICAOF", "127.0.0.1", primary.server.port)
    seconds = catch_up(replica, primary)
    wait_until(lambda: not replica.forks(), "the rewrite that follows a sync")
    return {"value": seconds}


def race(replicas: list[Subject], primary: Subject, load: Load) -> Round:
    for replica in replicas:
        replica.server.process.send_signal(signal.SIGSTOP)
    count = primary.run(load).requests
    samples = {}
    for replica in replicas:
        replica.server.process.send_signal(signal.SIGCONT)
        samples[replica.name] = {"value": count / catch_up(replica, primary)}
    return samples


def follow(wanted: set[str], scale: float) -> dict[str, Round]:
    with contextlib.ExitStack() as servers:
        primary = servers.enter_context(started("Valkey", PRIMARY, scale))
        primary.run(fill(KEYS, "SET key:@s @v"))
        replicas = [servers.enter_context(started(name, MANUAL, scale)) for name in SERVERS]
        rounds = {SYNC.name: {replica.name: sync(replica, primary) for replica in replicas}}
        rounds |= {row.name: race(replicas, primary, load) for row, load in STREAMS.items()
                   if row.name in wanted}
    return rounds


def move(wanted: set[str], scale: float) -> dict[str, Round]:
    with started("Redis", PRIMARY, scale) as redis, started("cairn", {}, scale) as cairn:
        redis.run(fill(KEYS, "SET key:@s @v"))
        queue = move_under_load(redis.server, cairn.server, jobs=2000)
        if count_faults(queue, cairn.server):
            raise RuntimeError("the move lost a job")
        return {PAUSE.name: {"cairn": {"value": 1000 * queue.longest_write_s}}}


MOVING = Suite(
    "Following a Redis",
    "Each server, with its log on, is the replica of one primary that has a million strings. That "
    "is a Valkey, whose RDB all three can read. A primary makes its stream more slowly than they "
    "take it in, so they are stopped while it piles up, and then each catches up alone. A "
    "transaction has three writes. The pause is the longest write of a job queue during a "
    "[live move](moving-from-redis.md#a-live-move) from Redis, to cairn with its defaults.",
    [Experiment([SYNC, *STREAMS], follow), Experiment([PAUSE], move)])
