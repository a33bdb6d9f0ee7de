"""What tracking, HOTKEYS, the doctors and DEBUG do that Redis cannot be the measure of."""
import random
import re

from tests.support import wait_until
from tests.support.client import Push


def test_a_cache_that_heeds_invalidations_is_right_under_eviction_expiry_and_a_full_table(
        make_server):
    server = make_server(appendfsync="no", maxmemory="1mb", maxmemory_policy="allkeys-random",
                         tracking_table_max_keys=1500)
    reader, writer, cache, dice = server.client(3), server.client(), {}, random.Random(1)
    reader("CLIENT", "TRACKING", "ON")

    def read(*command):
        reader.send(*command)
        while isinstance(reply := reader.read(), Push):
            for key in reply[1] or list(cache):
                cache.pop(key, None)
        return reply

    for turn in range(30):
        keys = [b"%d" % dice.randrange(4000) for _ in range(400)]
        writer.pipeline(("SET", key, dice.randbytes(1000), "PX", dice.choice([20, 10**6]))
                        for key in keys[:200])
        cache |= zip(keys[100:], read("MGET", *keys[100:]))
        if turn % 10 == 5:
            writer("BGREWRITEAOF")
    wait_until(lambda: writer.info("stats")["expired_keys"], "a key to expire")
    info = writer.info("stats")
    assert info["evicted_keys"] and info["tracking_total_keys"] <= 1500

    names = list(cache)
    truth = dict(zip(names, writer("MGET", *names)))
    read("PING")
    assert len(cache) > 500 and cache.items() <= truth.items()


def test_a_tracker_that_never_reads_is_closed_at_its_output_limit(make_server):
    server = make_server(appendfsync="no", client_output_buffer_limit=["normal", "1mb", 0, 0])
    server.client(3)("CLIENT", "TRACKING", "ON", "BCAST")
    writer = server.client()

    def is_closed():
        writer.pipeline(("SET", "k" * 100_000, 1) for _ in range(20))
        return writer.info("clients")["tracking_clients"] == 0
    wait_until(is_closed, "the tracker to be closed")


def test_hotkeys_finds_a_key_that_turns_hot_among_many_and_stops_on_time(client):
    client("HOTKEYS", "START", "METRICS", 1, "NET", "COUNT", 1)
    client.pipeline(("GET", "hot" if i > 15_000 and i % 50 == 0 else i) for i in range(30_000))
    name, total = client("HOTKEYS", "GET")[0][-1]
    assert name == b"hot" and 0.9 * 299 * 27 <= total <= 299 * 27
    client("HOTKEYS", "STOP")
    client("HOTKEYS", "START", "METRICS", 1, "CPU", "DURATION", 1, "SAMPLE", 10)
    wait_until(lambda: client.info("hotkeys")["hotkeys-tracking-active"] == 0, "its end")


def test_the_doctors_say_what_they_find(make_server):
    client = make_server(maxmemory="4mb", appendfsync="no").client()
    assert client("LATENCY", "DOCTOR").startswith(b"The latency monitor is off")
    assert client("MEMORY", "DOCTOR").startswith(b"Nothing is unusual")
    client.pipeline(("SET", i, random.randbytes(4000)) for i in range(1200))
    assert b"the policy is noeviction" in client("MEMORY", "DOCTOR")
    client("CONFIG", "SET", "maxmemory", 0)
    client("SETRANGE", "big", 0, b"x" * 50_000_000)
    assert b"peak.allocated" in client("MEMORY", "STATS")
    client("FLUSHALL")
    wait_until(lambda: b"Use peaked at" in client("MEMORY", "DOCTOR"), "the memory to be freed")
    wait_until(lambda: client.info("memory")["lazyfree_pending_objects"] == 0, "the worker")
    assert client("MEMORY", "MALLOC-STATS")


def test_memory_stats_and_info_agree(client):
    client("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('f', function() end)")
    client("EVAL", "return redis.call('set', 'k', 1)", 0)
    reply, info = client("MEMORY", "STATS"), client.info("default")
    stats = dict(zip(reply[::2], reply[1::2]))
    assert stats[b"functions.caches"] == info["used_memory_functions"] > 0
    assert stats[b"script.VMs"] == info["used_memory_vm_total"] > 0
    assert stats[b"overhead.db.hashtable.lut"] == stats[b"db.0"][1] > 0
    assert stats[b"allocator-rss.bytes"] == \
        stats[b"allocator.resident"] - stats[b"allocator.active"]
    assert {b"allocator-rss.ratio", b"rss-overhead.ratio", b"rss-overhead.bytes"} <= stats.keys()
    assert re.fullmatch(r"libc|jemalloc-[\d.]+", info["mem_allocator"])
    assert info["current_fork_perc"] == "0.00" and info["gcc_version"].count(".") == 2


def test_the_glob_matcher_passes_its_own_test(make_server):
    client = make_server(enable_debug_command="yes").client()
    assert client("DEBUG", "STRINGMATCH-TEST").endswith("test passed")


def test_every_debug_subcommand_is_refused_by_default(client):
    for row in client("COMMAND", "INFO", "debug")[0][9]:
        name = row[0].split(b"|")[1]
        if name != b"help":
            assert "not allowed" in client.error("DEBUG", name, *[1] * (abs(row[1]) - 2))


def test_what_debug_writes_is_logged_and_loads_again(make_server):
    server = make_server(enable_debug_command="yes")
    client = server.client()
    client.pipeline([("DEBUG", "POPULATE", 1000), ("PFADD", "h", 1), ("PFDEBUG", "TODENSE", "h")])
    assert "at most 1 GiB" in client.error("DEBUG", "POPULATE", 10**12)
    assert client("DEBUG", "LOADAOF") == "OK"
    assert "written already" in str(client.pipeline(
        [("MULTI",), ("SET", "same", "value:1"), ("DEBUG", "LOADAOF"), ("EXEC",)])[-1][1])
    first, second, same = client("DEBUG", "DIGEST-VALUE", "key:1", "key:2", "same")
    assert first == same != second
    assert "encoding:embstr serializedlength:8 " in client("DEBUG", "OBJECT", "key:1")
    digest = client("DEBUG", "DIGEST")
    assert server.restart()("DEBUG", "DIGEST") == digest


def test_without_active_expiry_a_key_stays_until_it_is_looked_up(make_server):
    client = make_server(enable_debug_command="yes").client()
    client("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    client.pipeline([("SET", "a", 1, "PX", 1), ("SET", "b", 1, "PX", 1), ("DEBUG", "SLEEP", 0.06)])
    assert (client("PING"), client("DBSIZE"), client("GET", "a"), client("DBSIZE")) == \
        ("PONG", 2, None, 1)
    client("DEBUG", "SET-ACTIVE-EXPIRE", 1)
    wait_until(lambda: client("DBSIZE") == 0, "the sweep")
