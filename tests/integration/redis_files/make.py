"""Has real servers write the files in this folder:

    python3 -m tests.integration.redis_files.make redis-6.2=/path/to/redis-server ...

Each NAME gets `rdb` (a dump) and `aof` (with an RDB base or preamble), and in contents.json what
that server said it held; and `plain` (an AOF of commands alone), and in plain.json what Redis 8.8
held after loading that. Redis 8.8 also writes `unsupported`.
"""
import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support import Client, RedisServer, wait_until
from tests.support.contents import read_contents

HERE = Path(__file__).parent
FAR_MS = 4_000_000_000_000
INTEGERS = [0, 12, 13, -1, 127, 128, -4096, 4096, 2**15, -2**23, 2**23, 2**31, -2**63, 2**63 - 1]
TEXTS = ["", "007", "-0", "1.5", b"\x00\xff\r\n", "x" * 63]
SCORES = [0, 3, -2.5, 0.1, 1e-300, 1.7976931348623157e308, 2**53, "inf", "-inf"]
# Low, so that small values take every encoding.
LIMITS = {"hash_max_ziplist_entries": 24, "zset_max_ziplist_entries": 24,
          "set_max_intset_entries": 24, "list_max_ziplist_size": 8, "list_compress_depth": 1,
          "stream_node_max_entries": 4, "enable_debug_command": "yes"}


class Release(RedisServer):
    def executable(self) -> Path:
        return Path(self.peer)


def fill_collections(client: Client) -> None:
    for i, text in enumerate([*INTEGERS[3:], *TEXTS, "squeeze me " * 70]):
        client("SET", f"string:{i}", text)
    client("MSET", "", "no name", 42, "a number's", b"\xff\x00", "binary")
    client("PFADD", "hll", *range(20))
    client("SETBIT", "bits", 900, 1)
    client("GEOADD", "places", 13.361389, 38.115556, "a", 15.087269, 37.502669, "b")
    client("RPUSH", "list:small", 1, "two")
    client("RPUSH", "list:big", *INTEGERS, *TEXTS, "y" * 64, "z" * 300, "after", *["same" * 9] * 20)
    for name, members in {"16": [1, -2], "32": [1, 2**20], "64": INTEGERS, "small": TEXTS,
                          "big": [*range(130), "w" * 70]}.items():
        client("SADD", f"set:{name}", *members)
    for name, members in {"small": INTEGERS + TEXTS, "big": list(range(30))}.items():
        for i, member in enumerate(members):
            client("ZADD", f"zset:{name}", SCORES[i % len(SCORES)], member)
            client("HSET", f"hash:{name}", member, members[-i])
    client("PEXPIREAT", "hash:small", FAR_MS)
    client("SELECT", 9)
    client("SET", "elsewhere", 1, "PXAT", FAR_MS + 100_000)
    client("SELECT", 0)


def fill_streams(client: Client) -> None:
    for i in range(1, 11):
        client("XADD", "stream", f"{i // 3 + 1}-{i}", *(["n", i] if i % 4 else [7, "", "b", -i]))
    client("XDEL", "stream", "2-5", "1-2")
    client("XGROUP", "CREATE", "stream", "readers", 0)
    client("XGROUP", "CREATE", "stream", "late", "$")
    client("XGROUP", "CREATECONSUMER", "stream", "readers", "idle")
    for consumer in "ab":
        (_, entries), = client("XREADGROUP", "GROUP", "readers", consumer, "COUNT", 2, "STREAMS",
                               "stream", ">")
        client("XCLAIM", "stream", "readers", consumer, 0, *dict(entries), "TIME", 1600000000000)
    client("XGROUP", "CREATE", "stream:empty", "g", "$", "MKSTREAM")
    client("XADD", "stream:last", f"{2**64 - 1}-{2**64 - 1}", "k", "v")


def fill_what_is_newer(client: Client) -> None:
    """A release that lacks one of these answers it with an error."""
    client.pipeline([
        ("HSET", "ttl:small", "a", 1, "b", 2, "c", 3), ("HSET", "ttl:big", "a", "v" * 70, "b", 2),
        ("HPEXPIREAT", "ttl:small", FAR_MS + 7, "FIELDS", 1, "a"),
        ("HPEXPIREAT", "ttl:small", FAR_MS, "FIELDS", 1, "c"),
        ("HPEXPIREAT", "ttl:big", FAR_MS + 1, "FIELDS", 1, "a"),
        ("DEBUG", "QUICKLIST-PACKED-THRESHOLD", 100), ("RPUSH", "list:plain", 1, "p" * 9000, 2),
        ("DEBUG", "QUICKLIST-PACKED-THRESHOLD", "1gb")])


def change(client: Client) -> None:
    """What follows the base of the AOF. Some of it is right only if nothing expires in replay."""
    client.pipeline([
        ("SET", "reprieved", 1, "PX", 900), ("INCR", "reprieved"), ("PERSIST", "reprieved"),
        ("SADD", "brief", "a"), ("PEXPIRE", "brief", 900), ("SUNIONSTORE", "copy", "brief"),
        ("DEL", "brief"), ("HSET", "f", "a", 1), ("HPEXPIRE", "f", 900, "FIELDS", 1, "a"),
        ("HINCRBY", "f", "a", 1), ("HPERSIST", "f", "FIELDS", 1, "a"),
        ("HSETEX", "f", "PXAT", FAR_MS, "FIELDS", 1, "b", 1), ("HINCRBYFLOAT", "f", "b", 0.5),
        ("MULTI",), ("LPUSH", "list:small", 0), ("SELECT", 3), ("INCRBYFLOAT", "real", 0.25),
        ("SELECT", 0), ("EXEC",), ("SPOP", "set:big", 3), ("BLPOP", "list:big", 0),
        ("EVAL", "redis.call('incr', 'n') redis.call('append', 'n', 0)", 0),
        ("ZINCRBY", "zset:small", 0.5, 12), ("BZPOPMIN", "zset:big", 0), ("PFADD", "hll", "x"),
        ("PFCOUNT", "hll"), ("SORT", "set:16", "DESC", "STORE", "sorted"), ("MOVE", "string:0", 4),
        ("RESTORE", "restored", FAR_MS, client("DUMP", "zset:small"), "ABSTTL"),
        ("XADD", "stream", "MAXLEN", "~", 6, "9-1", "n", 11), ("XACK", "stream", "readers", "1-1"),
        ("XREADGROUP", "GROUP", "late", "c", "NOACK", "STREAMS", "stream", ">")])


def rewrite(client: Client) -> None:
    client("BGREWRITEAOF")
    wait_until(lambda: b"aof_rewrite_in_progress:0" in client("INFO"), "the rewrite")


def keep(server: RedisServer, pattern: str, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for path in server.dir.glob(pattern):
        (shutil.copytree if path.is_dir() else shutil.copy)(path, folder / path.name)


def note_contents(client: Client, path: Path) -> None:
    wait_until(lambda: b"loading:0" in client("INFO").split(), "the load")
    contents = read_contents(client, as_redis_6=path.parent.name == "redis-6.2")
    path.write_text(json.dumps(contents, indent=0, sort_keys=True) + "\n")


def make(name: str, server: RedisServer) -> None:
    client = server.start().client()
    client.pipeline([("CONFIG", "SET", "aof-timestamp-enabled", "yes")])
    fill_collections(client)
    fill_streams(client)
    fill_what_is_newer(client)
    client("XADD", "stream:wide", "1-1", "a", "x" * 16378, "b", 1)  # Releases end it differently.
    rewrite(client)
    change(client)
    client("SAVE")
    keep(server, "dump.rdb", HERE / name / "rdb")
    keep(server, "appendonly*", HERE / name / "aof")
    note_contents(client, HERE / name / "contents.json")
    client("CONFIG", "SET", "aof-use-rdb-preamble", "no")
    rewrite(client)
    keep(server, "appendonly*", HERE / name / "plain")
    # Commands cannot bring back a pending entry whose stream entry is gone.
    with RedisServer(server.scratch / "reader", appendonly="yes") as reader:
        shutil.copytree(HERE / name / "plain", reader.dir, dirs_exist_ok=True)
        note_contents(reader.start().client(), HERE / name / "plain.json")


def make_unsupported(server: RedisServer) -> None:
    client = server.client()
    client("FLUSHALL")
    rewrite(client)
    client("SET", "kept", 1)
    client("FUNCTION", "LOAD", "#!lua name=helpers\nredis.register_function('f', function() end)")
    client("VADD", "vectors", "VALUES", 2, 1.5, 2, "element")
    client("ARSET", "array", 5, "short", 12, 1.5, "a string that is too long to be short")
    client("XADD", "produced", "IDMP", "producer", "message", "*", "a", 1)
    client("XADD", "released", "1-1", "a", 1)
    client("XGROUP", "CREATE", "released", "g", 0)
    client("XREADGROUP", "GROUP", "g", "c", "STREAMS", "released", ">")
    client("XNACK", "released", "g", "FAIL", "IDS", 1, "1-1")
    client("SAVE")
    keep(server, "dump.rdb", HERE / "unsupported" / "rdb")
    keep(server, "appendonly*", HERE / "unsupported" / "aof")


def main() -> None:
    for name, path in (argument.split("=") for argument in sys.argv[1:]):
        settings = LIMITS | ({"enable_debug_command": None} if name == "redis-6.2" else {})
        with tempfile.TemporaryDirectory() as scratch:
            with Release(Path(scratch), peer=path, appendonly="yes", appendfsync="always",
                         **settings) as server:
                make(name, server)
                if name == "redis-8.8":
                    make_unsupported(server)


if __name__ == "__main__":
    main()
