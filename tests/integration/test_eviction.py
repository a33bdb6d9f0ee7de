"""maxmemory: which keys go, that the limit holds, and that eviction is durable."""
import random
import time

import pytest

from tests.support import ReplyError, wait_until

MIB = 1 << 20
VALUE = "v" * 300


def counted(client):
    info = client.info("memory")
    return info["used_memory"] - info["mem_not_counted_for_evict"]


def limit(client, policy, room=4 * MIB):
    """Leaves `room` bytes above what counts now."""
    maxmemory = counted(client) + room
    client("CONFIG", "SET", "maxmemory", maxmemory, "maxmemory-policy", policy)
    return maxmemory


def fill(client, prefix, count, *options):
    replies = []
    for first in range(0, count, 500):
        replies += client.pipeline(("SET", f"{prefix}{i}", VALUE, *options)
                                   for i in range(first, min(first + 500, count)))
    return replies


def survivors(client, prefix, count):
    return client("EXISTS", *(f"{prefix}{i}" for i in range(count)))


@pytest.fixture
def client(make_server):
    return make_server(appendfsync="no").client()


def test_without_a_policy_growth_is_refused_until_there_is_room(client):
    limit(client, "noeviction", 2 * MIB)
    replies = fill(client, "k", 12000)
    assert replies[0] == "OK"
    assert replies[-1] == ReplyError("OOM command not allowed when used memory > 'maxmemory'.")
    assert client("DBSIZE") == replies.count("OK")
    assert client("GET", "k0") == VALUE.encode()
    assert client("DEL", "k0") == 1
    client("FLUSHALL")
    assert client("SET", "k", "v") == "OK"


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-lfu", "allkeys-random", "allkeys-lrm"])
def test_a_cache_stays_within_its_limit(client, policy):
    maxmemory = limit(client, policy)
    assert set(fill(client, "k", 25000)) == {"OK"}
    info = client.info()
    assert maxmemory - MIB < counted(client) < maxmemory + MIB // 2
    assert info["db0"].startswith(f"keys={25000 - info['evicted_keys']},")


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-lfu"])
def test_keys_in_use_stay(client, policy):
    limit(client, policy)
    fill(client, "hot", 500)
    for round_number in range(6):
        fill(client, f"cold{round_number}:", 4000)
        if policy == "allkeys-lru":
            time.sleep(0.26)  # The clock of last use ticks four times a second.
        client("MGET", *(f"hot{i}" for i in range(500)))
    assert client.info("stats")["evicted_keys"] > 5000
    assert survivors(client, "hot", 500) > 490


@pytest.mark.parametrize("policy", ["volatile-lru", "volatile-lfu", "volatile-random"])
def test_volatile_policies_spare_keys_without_a_deadline(client, policy):
    limit(client, policy)
    fill(client, "kept", 3000)
    assert set(fill(client, "cached", 15000, "EX", 1000)) == {"OK"}
    assert survivors(client, "kept", 3000) == 3000
    assert "OOM" in str(fill(client, "more", 15000)[-1])
    assert survivors(client, "cached", 15000) == 0


def test_volatile_ttl_takes_the_nearest_deadlines(client):
    limit(client, "volatile-ttl")
    fill(client, "late", 3000, "EX", 100000)
    fill(client, "soon", 20000, "EX", 1000)
    assert survivors(client, "soon", 20000) < 15000
    assert survivors(client, "late", 3000) == 3000


def test_a_lowered_limit_is_reached_with_no_writes(client):
    fill(client, "k", 20000)
    maxmemory = limit(client, "allkeys-lru", -3 * MIB)
    wait_until(lambda: counted(client) < maxmemory + MIB // 4)
    assert 5000 < client("DBSIZE") < 15000


def test_survivors_keep_their_bytes_as_sizes_shift_under_checkpoints(make_server):
    server = make_server(appendfsync="no", auto_aof_rewrite_min_size="1mb")
    client = server.client()
    limit(client, "allkeys-random", 16 * MIB)
    for size in (4000, 30000):
        client.pipeline(("SET", f"{size}:{i}", random.Random(i).randbytes(size))
                        for i in range(20 * MIB // size))
    client("CONFIG", "SET", "maxmemory", 0)
    keys = client("KEYS", "4000:*")
    assert len(keys) > 100
    assert client("MGET", *keys) == [random.Random(int(key[5:])).randbytes(4000) for key in keys]
    server.kill()
    assert server.start().client()("EXISTS", *keys) == len(keys)


def test_evicted_keys_stay_gone_and_a_restart_drops_nothing(make_server):
    server = make_server(appendfsync="no")
    client = server.client()
    limit(client, "allkeys-random")
    fill(client, "k", 20000)
    client("CONFIG", "SET", "maxmemory", 0)
    keys = sorted(client("KEYS", "*"))
    assert len(keys) < 20000
    server.kill()
    assert sorted(server.start(maxmemory="1mb").client()("KEYS", "*")) == keys


def test_memory_usage_follows_the_size_of_a_value(client):
    assert client("MEMORY", "USAGE", "missing") is None
    client("SET", "small", "v")
    client("SADD", "big", *(f"member:{i}" for i in range(10000)))
    assert 12 <= client("MEMORY", "USAGE", "small") <= 40
    assert 110000 < client("MEMORY", "USAGE", "big", "SAMPLES", 0) < 400000
    stats = client("MEMORY", "STATS")
    assert dict(zip(stats[::2], stats[1::2]))[b"keys.count"] == 2
    assert client("MEMORY", "PURGE") == "OK"


def test_object_tells_frequency_or_idle_time_by_policy(client):
    client("SET", "k", "v")
    wait_until(lambda: client("OBJECT", "IDLETIME", "k") >= 1)
    touch_and_ask = [("MULTI",), ("TOUCH", "k"), ("OBJECT", "IDLETIME", "k"), ("EXEC",)]
    assert client.pipeline(touch_and_ask)[-1] == [1, 0]
    assert "not selected" in client.error("OBJECT", "FREQ", "k")
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu", "lfu-log-factor", 0,
           "lfu-decay-time", 0)
    client("SET", "counted", "v")
    client.pipeline([("GET", "counted")] * 10)
    assert client("OBJECT", "FREQ", "counted") == 15


@pytest.mark.parametrize("seconds", [1000, 2 ** 50])
def test_a_few_keys_with_deadlines_are_found_among_many_without(client, seconds):
    fill(client, "kept", 10000)
    fill(client, "timed", 300, "EX", seconds)
    client("CONFIG", "SET", "maxmemory", 1, "maxmemory-policy", "volatile-lru")
    wait_until(lambda: client("DBSIZE") == 10000)
    assert survivors(client, "kept", 10000) == 10000


@pytest.mark.parametrize("change", [
    "XACK s g 1-1", "XREADGROUP GROUP g c STREAMS s >", "XCLAIM s g c 0 1-1", "XSETID s 9-9",
    "XAUTOCLAIM s g c 0 0", "XGROUP CREATE s h 0", "XGROUP DELCONSUMER s g c"])
def test_a_change_to_a_streams_groups_counts_as_a_change(client, change):
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lrm")
    for line in ("XADD s 1-1 a b", "XADD s 2-1 a b", "XGROUP CREATE s g 0",
                 "XREADGROUP GROUP g c COUNT 1 STREAMS s >"):
        client(*line.split())
    client("RESTORE", "s", 0, client("DUMP", "s"), "REPLACE", "IDLETIME", 1000)
    client("XINFO", "STREAM", "s")
    assert client("OBJECT", "IDLETIME", "s") >= 1000
    client(*change.split())
    assert client("OBJECT", "IDLETIME", "s") < 1000
