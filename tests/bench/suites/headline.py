"""The headline rows: throughput, memory, restarts and checkpoints."""
import statistics
import time
from typing import Callable, Sequence

from tests.bench.experiment import (EVERYSEC, MANUAL, SYNCED, Experiment, Row, Step, Suite,
                                    on_servers, speed)
from tests.bench.subject import Load, Subject, fill

MILLION = 1_000_000
ALWAYS = MANUAL | SYNCED
SET = "SET key:@r @v"
KEYS = [fill(MILLION, "SET key:@s @v")]
BOARD = [fill(MILLION, "ZADD board @8 m:@s")]
STRINGS = [fill(5 * MILLION, "SET key:@s @v")]
MIXED = [fill(MILLION, "SET key:@s @v EX 86400"),
         fill(MILLION, "HSET user:@s f@S @v", keys=100_000, value_size=16), *BOARD,
         fill(MILLION, "SADD seen m:@s"),
         fill(MILLION, "RPUSH queue:@s @v", keys=100, value_size=32)]
VALUE_SIZES = (9, 20, 37, 58, 91, 150)


def overhead(name: str, target: float, fills: Sequence[Load], payload: float) -> Experiment:
    """`payload` is the mean size of the item that a request adds."""
    def measure(subject: Subject) -> float:
        empty = subject.memory_bytes()
        items = sum(subject.run(load).requests for load in fills)
        subject.client("MEMORY", "PURGE")
        time.sleep(1)
        return (subject.memory_bytes() - empty) / items - payload
    return on_servers([], Step(Row(name, "bytes over payload", target), measure))


def string_overhead(name: str, target: float, options: str) -> Experiment:
    fills = [fill(500_000, f"SET {size:03}:@s @v {options}", value_size=size)
             for size in VALUE_SIZES]
    return overhead(name, target, fills, 14 + statistics.mean(VALUE_SIZES))


def checkpoint_under_writes(subject: Subject, pipeline: int,
                            while_waiting: Callable[[], object]) -> int:
    """Gives the worst reply time in microseconds."""
    def checkpoint(_: object) -> None:
        time.sleep(0.3 * subject.scale)
        subject.checkpoint(while_waiting)
    load = Load(SET, pipeline, clients=8, keys=5 * MILLION, seconds=6)
    return subject.run(load, checkpoint).max_us


def extra_memory_mb(subject: Subject) -> float:
    time.sleep(1.5)
    samples = [subject.memory_bytes()]
    checkpoint_under_writes(subject, 16, lambda: samples.append(subject.memory_bytes()))
    return max(1, (max(samples) - samples[0]) / 1e6)


def worst_pause_ms(subject: Subject) -> float:
    time.sleep(1.5)
    return checkpoint_under_writes(subject, 1, lambda: None) / 1e3


THROUGHPUT = Suite(
    "Throughput",
    "Mostly 50 clients on a million 14-byte keys with 64-byte values, for two seconds. `p64` is a "
    "pipeline of 64, which most `types` rows use too.",
    [
        on_servers(KEYS, speed("core/set-p1", 1, Load(SET))),
        on_servers(KEYS, speed("core/set-p16", 2, Load(SET, 16))),
        on_servers(KEYS, speed("core/set-p64", 3, Load(SET, 64))),
        on_servers(KEYS, speed("core/get-p1", 1, Load("GET key:@r")),
                   speed("core/get-p64", 2.5, Load("GET key:@r", 64))),
        on_servers(KEYS, speed("core/set-always-p1", 1.3, Load(SET)), settings=ALWAYS),
        on_servers(KEYS, speed("core/set-always-p64", 3, Load(SET, 64)), settings=ALWAYS),
        on_servers(KEYS, speed("core/set-ttl-sustained", 2.5, Load(f"{SET} EX 3600", 64), 8),
                   settings=EVERYSEC),
        on_servers([], speed("types/incr", 2.5, Load("INCR n:@r", 64))),
        on_servers([], speed("types/hset", 2.5, Load("HSET user:@r f@R @v", 64, keys=100_000,
                                                     fields=10, value_size=16))),
        on_servers([], speed("types/lpush", 2,
                             Load("LPUSH queue:@r @v", 64, keys=1000, value_size=32))),
        on_servers([], speed("types/sadd", 2.5, Load("SADD seen m:@r", 64))),
        on_servers(BOARD, speed("types/zadd", 3, Load("ZADD board @8 m:@r", 64))),
        on_servers(BOARD, speed("types/zrank", 2.5, Load("ZRANK board m:@r", 64)),
                   speed("types/zrange", 2,
                         Load("ZRANGE board @8 +inf BYSCORE LIMIT 0 20 WITHSCORES", 16))),
        on_servers([fill(200_000, f"SADD {key} m:@r", keys=MILLION) for key in "ab"],
                   speed("types/sinter", 3, Load("SINTERCARD 2 a b", clients=2))),
        on_servers([fill(500_000, "GEOADD map 116.@8 39.@8 p:@s")],
                   speed("types/geosearch", 3, Load(
                       "GEOSEARCH map FROMLONLAT 116.@8 39.@8 BYRADIUS 1 km ASC COUNT 20", 4))),
        on_servers([], speed("types/bitfield", 2, Load(
            "BITFIELD c:@r OVERFLOW SAT INCRBY u8 #3 1 GET i16 40", 64, keys=100_000))),
        on_servers([fill(1, f"SET {key} @v", pipeline=1, value_size=12_500_000) for key in "ab"],
                   speed("types/bitop", 2, Load("BITOP AND both a b", clients=1))),
        on_servers([], speed("types/pfadd", 3, Load("PFADD uv:@r @8", 64, keys=5000))),
        on_servers([fill(900_000, "PFADD uv:@s @8", keys=30)],
                   speed("types/pfcount", 2, Load("PFCOUNT uv:@r uv:@r uv:@r", 16, keys=30))),
    ])

FOOTPRINT = Suite(
    "Memory, restarts and checkpoints",
    "Memory is per key or element. Restarts follow a `kill -9`, with five million strings or a mix "
    "of five million items, and the files in the page cache. A checkpoint is `BGREWRITEAOF` of "
    "the strings; its memory and pause are taken under writes.",
    [
        string_overhead("memory/string", 1.7, ""),
        string_overhead("memory/string-ttl", 2.2, "EX 86400"),
        overhead("memory/small-hash", 1.2,
                 [fill(3 * MILLION, "HSET user:@S f@s @v", keys=10, value_size=16)], 1.5 + 11 + 16),
        overhead("memory/big-hash", 1.8,
                 [fill(2 * MILLION, "HSET big f@s @v", value_size=16)], 11 + 16),
        overhead("memory/big-set", 1.4, [fill(2 * MILLION, "SADD seen m:@s")], 12),
        overhead("memory/big-zset", 1.7, [fill(2 * MILLION, "ZADD board @8 m:@s")], 12 + 8),
        on_servers(MIXED, Step(Row("restart/log-mixed", "s", 4), Subject.restart),
                   Step(Row("restart/checkpoint-mixed", "s", 5),
                        Subject.restart_from_checkpoint)),
        on_servers(STRINGS, Step(Row("restart/log-strings", "s", 5), Subject.restart)),
        on_servers(STRINGS, Step(Row("checkpoint/duration", "s", 3), Subject.checkpoint),
                   Step(Row("restart/checkpoint-strings", "s", 7),
                        Subject.restart_from_checkpoint)),
        on_servers(STRINGS, Step(Row("checkpoint/extra-memory", "MB", 5), extra_memory_mb)),
        on_servers(STRINGS, Step(Row("checkpoint/worst-pause", "ms", 5), worst_pause_ms)),
    ])
