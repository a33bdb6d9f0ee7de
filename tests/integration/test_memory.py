"""Only data counts towards maxmemory, and the process takes little more than its data."""
import os
import random
import resource
import signal
from pathlib import Path

import pytest

from tests.support import is_sanitized, wait_until

MIB = 1 << 20
POLICIES = ["allkeys-lru", "noeviction"]

needs_jemalloc = pytest.mark.skipif(is_sanitized(), reason="a sanitizer has its own allocator")


def process_bytes(pid, field="VmRSS"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field + ":"))


def data_bytes(client):
    return client.info("memory")["used_memory_dataset"]


def fill(client, count, value, prefix="key:"):
    step = max(1, min(1000, MIB // len(value)))
    replies = client.pipeline(
        ("MSET", *(word for i in range(first, min(first + step, count))
                   for word in (f"{prefix}{i}", value)))
        for first in range(0, count, step))
    assert set(replies) == {"OK"}


def assert_writes_cost_no_key(client, writes=100):
    assert set(client.pipeline([("SET", "a", 1)] * writes)) == {"OK"}
    assert client.info("stats")["evicted_keys"] == 0


@pytest.mark.parametrize("policy", POLICIES)
def test_a_checkpoint_evicts_nothing(make_server, policy):
    client = make_server(maxmemory="24mb", maxmemory_policy=policy, appendfsync="no").client()
    fill(client, 100_000, random.randbytes(200))
    assert data_bytes(client) > 21 * MIB
    client("BGSAVE")
    while client.info("persistence")["rdb_bgsave_in_progress"]:
        assert_writes_cost_no_key(client)
    assert_writes_cost_no_key(client, 3000)


@pytest.mark.parametrize("policy", POLICIES)
def test_what_connections_hold_evicts_nothing(make_server, policy):
    server = make_server(maxmemory="8mb", maxmemory_policy=policy, appendfsync="no")
    client = server.client()
    value = b"v" * (2 * MIB)
    fill(client, 2, value)
    for _ in range(20):
        assert server.client().pipeline([("GET", "key:0"), ("PING",)]) == [value, "PONG"]
    server.client().pipeline([("MULTI",), *[("ECHO", value)] * 5])
    server.client().send_raw(b"*2\r\n$4\r\nECHO\r\n$9000000\r\n" + value * 4)
    assert_writes_cost_no_key(client)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_scripts_heap_evicts_nothing(make_server, policy):
    client = make_server(maxmemory="10mb", maxmemory_policy=policy).client()
    fill(client, 1000, b"v" * 1000)
    script = """local parts = {}
                for i = 1, 15000 do parts[i] = string.rep('x', 1000) .. i end
                return redis.call('set', 'count', #parts)"""
    assert client("EVAL", script, 0) == "OK"
    assert_writes_cost_no_key(client)


@pytest.mark.parametrize("removal", ["FLUSHALL", "DEL"])
def test_what_only_a_checkpoint_still_needs_leaves_room(make_server, removal):
    client = make_server(maxmemory="24mb", appendfsync="no").client()
    value = random.randbytes(2 * MIB)
    fill(client, 10, value, "old:")
    keys = [f"old:{i}" for i in range(10)] if removal == "DEL" else []
    refill = [("SETRANGE", f"new:{i}", 0, value) for i in range(10)]
    assert client.pipeline([("BGSAVE",), (removal, *keys), *refill])[2:] == [len(value)] * 10


@needs_jemalloc
def test_many_small_databases_take_little_more_than_their_keys(make_server):
    server = make_server(databases=1000, appendfsync="no", enable_debug_command="yes")
    client = server.client()
    empty = process_bytes(server.pid)
    for db in range(1000):
        pairs = (word for i in range(100) for word in (f"key:{i}", "v" * random.randint(1, 200)))
        client.pipeline([("SELECT", db), ("MSET", *pairs)])
    client("MEMORY", "PURGE")
    assert process_bytes(server.pid) - empty < 26 * MIB
    client.pipeline([("SWAPDB", 0, 999), ("FLUSHDB",), ("SAVE",)])
    digest, before = client("DEBUG", "DIGEST"), data_bytes(client)

    client = server.restart()
    assert client("DEBUG", "DIGEST") == digest
    assert data_bytes(client) == pytest.approx(before, rel=0.03)
    client("MEMORY", "PURGE")
    assert process_bytes(server.pid) - empty < 26 * MIB


@pytest.mark.parametrize("source", ["log", "checkpoint"])
def test_copies_of_a_big_string_fit_after_a_restart_as_they_did_before(make_server, source):
    server = make_server(maxmemory="8mb", appendfsync="no", save="")
    client = server.client()
    value = random.randbytes(4 * MIB + 1)
    client("SET", "original", value)
    assert client.pipeline(("COPY", "original", i, "DB", i % 2) for i in range(30)) == [1] * 30
    client("SETRANGE", 0, MIB, "edited")
    before = data_bytes(client)
    if source == "checkpoint":
        client("SAVE")

    client = server.restart()
    assert data_bytes(client) <= before * 1.01
    assert is_sanitized() or process_bytes(server.pid, "VmHWM") < 64 * MIB
    client("APPEND", 2, "!")
    edited = value[:MIB] + b"edited" + value[MIB + 6:]
    assert client("MGET", 0, 2, 4) == [edited, value + b"!", value]


@needs_jemalloc
def test_an_abort_for_lack_of_memory_says_why_in_the_log(make_server, tmp_path):
    server = make_server(logfile=tmp_path / "log", appendonly="no", save="")
    limit = process_bytes(server.pid, "VmSize") + 64 * MIB
    resource.prlimit(server.pid, resource.RLIMIT_AS, (limit, limit))
    resource.prlimit(server.pid, resource.RLIMIT_CORE, (0, 0))
    with pytest.raises(ConnectionError):
        client = server.client()
        for i in range(1000):
            client("SET", i, b"v" * MIB)
    assert server.wait() == -signal.SIGABRT
    assert "out of memory: the system refused" in (tmp_path / "log").read_text()


@needs_jemalloc
def test_a_daemon_gives_memory_back(make_server, tmp_path):
    server = make_server(start=False, daemonize="yes", pidfile=tmp_path / "pid", appendonly="no",
                         save="")
    server.spawn()
    assert server.wait() == 0
    pid = int((tmp_path / "pid").read_text())
    try:
        empty = process_bytes(pid)
        fill(server.client(), 30_000, b"v" * 3000)
        assert process_bytes(pid) > empty + 80 * MIB
        server.client()("FLUSHALL")
        wait_until(lambda: process_bytes(pid) < empty + 20 * MIB, "memory to go back")
    finally:
        os.kill(pid, signal.SIGKILL)


@needs_jemalloc
def test_a_cache_stays_near_its_limit_as_sizes_shift_in_many_databases(make_server):
    limit = 32 * MIB
    server = make_server(maxmemory=limit, maxmemory_policy="allkeys-lru", databases=100,
                         appendfsync="no", auto_aof_rewrite_min_size="16mb")
    client = server.client()
    for size in (400, 3000, 500, 20000):
        for db in range(100):
            client("SELECT", db)
            fill(client, limit // 100 // size, random.randbytes(size + db), f"{size}:")
    assert client.info("stats")["evicted_keys"] > 100_000
    assert process_bytes(server.pid, "VmHWM") < 1.2 * limit + 32 * MIB
