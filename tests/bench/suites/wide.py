"""A quick sweep of every command family, with small and large inputs."""
import hashlib
import itertools
import shlex
import tempfile
from typing import Any

from tests.bench.experiment import (MANUAL, Experiment, Row, Sample, Step, Suite,
                                    expire_together, on_servers, speed, wait_until_empty)
from tests.bench.subject import SCRATCH, Load, Subject, fill

KEYS = 200_000
HUGE = 5_000_000


def row(name: str, command: str, pipeline: int = 64, **options: Any) -> Step:
    defaults: dict[str, Any] = {"clients": 16, "keys": KEYS, "value_size": 16}
    return speed(f"wide/{name}", 1, Load(command, pipeline, **(defaults | options)), 0.4)


def slow_row(name: str, command: str, **options: Any) -> Step:
    return row(name, command, 2, clients=2, **options)


def on_warm_memory(step: Step) -> Step:
    """A virtual machine may pay its host for each first touch of a page, ten times what writing it
    costs. The first server would pay for all three, so a file is written and deleted before each.
    """
    def measure(subject: Subject) -> Sample | float:
        with tempfile.TemporaryFile(dir=SCRATCH) as file:
            file.writelines(itertools.repeat(bytes(1 << 20), 1024))
        return step.measure(subject)
    return Step(step.row, measure)


def values(label: str, size: int, compressible: bool = False) -> Experiment:
    shape: dict[str, Any] = {"value_size": size, "compressible": compressible, "clients": 8,
                             "keys": min(KEYS, 64_000_000 // size),
                             "pipeline": min(64, max(1, 262_144 // size))}
    reads = [] if compressible else [row(f"get-{label}", "GET k:@r", **shape)]
    writes = on_warm_memory(row(f"set-{label}", "SET k:@r @v", **shape))
    return on_servers([fill(shape["keys"], "SET k:@s @v", **shape)], *reads, writes)


def script(name: str, text: str, arguments: str) -> Experiment:
    digest = hashlib.sha1(text.encode()).hexdigest()
    return on_servers([fill(1, f"SCRIPT LOAD {shlex.quote(text)}")],
                      row(f"script-{name}", f"EVALSHA {digest} {arguments}", 32))


def function(name: str, body: str, arguments: str) -> Experiment:
    code = f"#!lua name=bench\nredis.register_function('f', function(KEYS, ARGV) {body} end)"
    return on_servers([fill(1, f"FUNCTION LOAD REPLACE {shlex.quote(code)}")],
                      row(f"fcall-{name}", f"FCALL f {arguments}", 32))


def collections(command: str, size: int, count: int, **options: Any) -> list[Load]:
    """`count` collections of `size` elements: in `command`, @s is the key and @S the element."""
    return [fill(size * count, command, keys=count, value_size=16, **options)]


def mass_expiry_s(subject: Subject) -> float:
    expire_together(subject, 300_000)
    return wait_until_empty(subject)


STRINGS = [
    values("8B", 8), values("1KB", 1000), values("1KB-json", 1000, True), values("16KB", 16_000),
    values("1MB", 1_000_000), values("1MB-json", 1_000_000, True),
    on_servers(
        [fill(KEYS, "SET k:@s @v", value_size=16)],
        row("get-1-client", "GET k:@r", 1, clients=1),
        row("get-1-client-p64", "GET k:@r", clients=1),
        row("get-1000-clients", "GET k:@r", 1, clients=1000),
        row("get-unix", "GET k:@r", 1, unix=True),
        row("get-unix-p64", "GET k:@r", unix=True),
        row("mget-20", "MGET" + " k:@r" * 20, 8),
        row("exists-5", "EXISTS" + " k:@r" * 5),
        row("scan-100", "SCAN @5 COUNT 100", 4),
        slow_row("keys", "KEYS k:*777"),
        row("set-1-client", "SET k:@r @v", 1, clients=1),
        row("set-1000-clients-p16", "SET k:@r @v", 16, clients=1000),
        row("mset-10", "MSET" + " k:@r @v" * 10, 16),
        row("expire-ttl", "EXPIRE k:@r 1@4 ; TTL k:@r"),
        row("append", "APPEND log:@r @v", keys=1000),
        row("incrbyfloat", "INCRBYFLOAT f:@r 1.@2"),
        row("set-rename-del", "SET a:@s @v ; RENAME a:@s b:@s ; DEL b:@s", 32),
        row("multi", "MULTI ; INCR n:@r ; SET k:@r @v ; GET k:@r ; EXEC", 16),
        row("watch-multi", "WATCH k:@s ; GET k:@s ; MULTI ; SET k:@s @v ; EXEC", 16)),
    on_servers([fill(KEYS, "SET k:@s @v", value_size=16)],
               row("get-1-client-no-polling", "GET k:@r", 1, clients=1),
               for_cairn={"busy_poll_us": 0}),
]

HASHES = [
    on_servers(collections("HSET h:@s f@S @v", 5, 20_000),
               row("hash-5-hgetall", "HGETALL h:@r", keys=20_000),
               row("hash-5-hgetall-resp3", "HGETALL h:@r", keys=20_000, protocol=3),
               row("hash-5-hincrby", "HINCRBY h:@r visits 1", keys=20_000)),
    on_servers(collections("HSET h:@s f@S @v", 100, 1000),
               row("hash-100-hmget", "HMGET h:@r f@R f@R f@R", keys=1000),
               row("hash-100-hset", "HSET h:@r f@R @v", keys=1000),
               row("hash-100-hexpire", "HEXPIRE h:@r 1@4 FIELDS 1 f@R", keys=1000)),
    on_servers(collections("HSET h:@s f@S @v", 1000, 100),
               row("hash-1K-hgetall", "HGETALL h:@r", 2, keys=100)),
    on_servers([fill(HUGE, "HSET h f@s @v", value_size=16)],
               row("hash-5M-hget", "HGET h f@r", keys=HUGE),
               row("hash-5M-hscan", "HSCAN h @6 COUNT 100", 4),
               row("hash-5M-hset", "HSET h f@r @v", keys=HUGE)),
]

LISTS = [
    on_servers(collections("RPUSH l:@s @8", 5, 20_000),
               row("list-5-lrange", "LRANGE l:@r 0 -1", keys=20_000),
               row("list-5-push-pop", "LPUSH l:@s @v ; BRPOP l:@s 0", keys=20_000)),
    on_servers(collections("RPUSH l:@s @8", 1000, 100),
               row("list-1K-lrange-100", "LRANGE l:@r 0 99", 8, keys=100),
               row("list-1K-lpos", "LPOS l:@r @8", 8, keys=100),
               slow_row("list-1K-sort", "SORT l:@r LIMIT 0 100", keys=100),
               row("list-1K-lmove", "LMOVE l:@r l:@r LEFT RIGHT", keys=100),
               row("list-1K-push-trim", "LPUSH l:@s @v ; LTRIM l:@s 0 999", keys=100)),
    on_servers([fill(HUGE // 10, "RPUSH l" + " @v" * 10, value_size=16)],
               row("list-5M-lindex", "LINDEX l @6", 16),
               row("list-5M-push-pop", "RPUSH l @v ; LPOP l")),
]

SETS = [
    on_servers(collections("SADD s:@s m@S", 5, 20_000),
               row("set-5-smembers", "SMEMBERS s:@r", keys=20_000),
               row("set-5-add-remove", "SADD s:@s new ; SREM s:@s new", keys=20_000)),
    on_servers(collections("SADD s:@s @3", 400, 200),
               row("set-ints-sismember", "SISMEMBER s:@r @3", keys=200),
               row("set-ints-sinter", "SINTER s:@r s:@r", 4, keys=200)),
    on_servers(collections("SADD s:@s m@5", 10_000, 10),
               slow_row("set-10K-sunionstore", "SUNIONSTORE out s:@r s:@r", keys=10),
               slow_row("set-10K-sdiff", "SDIFF s:@r s:@r", keys=10)),
    on_servers([fill(HUGE, "SADD s m@s")],
               row("set-5M-smismember", "SMISMEMBER s m@r m@r m@r", keys=HUGE),
               row("set-5M-srandmember", "SRANDMEMBER s"),
               row("set-5M-pop-add", "SPOP s ; SADD s n@r", keys=HUGE)),
]

SORTED_SETS = [
    on_servers(collections("ZADD z:@s @4 m@S", 5, 20_000),
               row("zset-5-zrange-resp3", "ZRANGE z:@r 0 -1 WITHSCORES", keys=20_000, protocol=3),
               row("zset-5-zincrby", "ZINCRBY z:@r 1.5 m@R", keys=20_000, fields=5)),
    on_servers(collections("ZADD z:@s @4.@2 m@S", 100, 1000),
               row("zset-100-zrevrange", "ZREVRANGE z:@r 0 9 WITHSCORES", 16, keys=1000),
               row("zset-100-zadd", "ZADD z:@r @4.@2 m@R", keys=1000)),
    on_servers(collections("ZADD z:@s @4 m@5", 10_000, 10),
               slow_row("zset-10K-zunionstore", "ZUNIONSTORE out 2 z:@r z:@r", keys=10),
               slow_row("zset-10K-zinter", "ZINTER 2 z:@r z:@r", keys=10)),
    on_servers([fill(KEYS, "ZADD z 0 m@s")],
               row("zset-ties-bylex", "ZRANGE z [m@r + BYLEX LIMIT 0 10", 16),
               row("zset-ties-zincrby", "ZINCRBY z 1 m@r")),
    on_servers([fill(HUGE, "ZADD z @s m@s")],
               row("zset-5M-zscore", "ZSCORE z m@r", keys=HUGE),
               row("zset-5M-zcount", "ZCOUNT z @5 @6"),
               row("zset-5M-pop-add", "ZPOPMIN z ; ZADD z @7 n@r", keys=HUGE)),
    on_servers([], row("geoadd", "GEOADD map 116.@6 39.@6 p@r")),
]

BITS = [
    on_servers([fill(1, "SET b @v", pipeline=1, value_size=12_500_000)],
               slow_row("setbit-bitcount-12MB", "SETBIT b @8 1 ; BITCOUNT b"),
               slow_row("bitop-bitcount-12MB", "BITOP NOT c b ; BITCOUNT c"),
               row("getrange-12MB", "GETRANGE b 1@2 2@2"),
               row("setbit-12MB", "SETBIT b @8 1")),
    on_servers([fill(200_000, "PFADD u:@s @8", keys=10)],
               row("pfadd-dense", "PFADD u:@r @8", keys=10),
               row("pfmerge", "PFMERGE all u:@r u:@r", 4, keys=10)),
]

LIMITER = ("redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, ARGV[1] - 500000) "
           "if redis.call('ZCARD', KEYS[1]) >= 20 then return 0 end "
           "redis.call('ZADD', KEYS[1], ARGV[1], ARGV[1]) "
           "return redis.call('PEXPIRE', KEYS[1], 60000)")
LOCK = ("if redis.call('GET', KEYS[1]) then return redis.call('DEL', KEYS[1]) end "
        "return redis.call('SET', KEYS[1], ARGV[1], 'PX', 30000)")
JSON = ("local job = cjson.decode(ARGV[1]) job.tries = job.tries + 1 "
        "return redis.call('SET', KEYS[1], cjson.encode(job))")

MESSAGING = [
    script("lock", LOCK, "1 lock:@r @v"),
    script("limiter", LIMITER, "1 user:@3 @6"),
    function("limiter", LIMITER, "1 user:@3 @6"),
    script("cjson", JSON, """1 job:@r '{"id":@6,"tries":0,"tags":["a","b"]}'"""),
    on_servers([], row("xadd", "XADD x * kind click user @v")),
    on_servers([], row("xadd-capped", "XADD x:@r MAXLEN ~ 1000 * kind click user @v", keys=100)),
    on_servers([fill(KEYS, "XADD x 1@s-0 kind click user @v", clients=1, value_size=16)],
               row("xrange-10", "XRANGE x 1@r + COUNT 10", 16)),
    on_servers([fill(1, "XGROUP CREATE x g $ MKSTREAM")],
               row("xadd-read-ack", "XADD x 1@s-1 job @v ; XREADGROUP GROUP g c COUNT 1 STREAMS x >"
                   " ; XACK x g 1@s-1", 256, clients=1, keys=10**9)),
    on_servers([], row("publish-to-1", "PUBLISH news @v", subscribers=1),
               row("publish-to-50", "PUBLISH news @v", 16, clients=4, subscribers=50)),
]

CACHING = [
    *(on_servers([fill(KEYS, "SET old:@s @v", value_size=200)],
                 row(f"evict-{policy}", "SET k:@r @v", keys=10**9, value_size=200),
                 settings=MANUAL | {"maxmemory": "32mb", "maxmemory_policy": f"allkeys-{policy}"})
      for policy in ("lru", "lfu")),
    on_servers([], row("short-ttl", "SET k:@r @v PX 50", keys=10**9)),
    on_servers([], Step(Row("wide/expire-300K", "s", 1), mass_expiry_s)),
]

WIDE = Suite(
    "Every family",
    "Mostly 16 pipelining clients, for 0.4 seconds, so single rows are rough. A number in a name "
    "is the size of the value or the collection, and an operation may be several commands. CPU "
    "time counts all of a server's threads, in the kernel too. Where the generator is near 100% "
    "or there is no pipeline, the server is not what limits the rate. A lone client's lead comes "
    "from busy polling, which `no-polling` turns off with `busy-poll-us 0`. The bitmap is changed "
    "before each `BITCOUNT`: one bit by `SETBIT`, or all of it by `BITOP`.",
    STRINGS + HASHES + LISTS + SETS + SORTED_SETS + BITS + MESSAGING + CACHING)
