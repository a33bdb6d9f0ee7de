"""Near maxmemory, cold strings are packed before a key is evicted or a write refused."""
import random
import shutil

import pytest

from tests.integration.test_memory import MIB, data_bytes, process_bytes
from tests.support import is_sanitized, wait_until
from tests.support.replicas import make_replica

LIMIT = 16 * MIB


def page(number, size=8000):
    """Different for each number, and a little over a fifth of its size when packed."""
    part = min(size // 5, 4000)
    return (random.Random(number).randbytes(part) * (size // part + 1))[:size]


def store(client, numbers, size=8000):
    step = max(1, MIB // size)
    return [reply for at in range(0, len(numbers), step)
            for reply in client.pipeline(("SET", i, page(i, size)) for i in numbers[at:at + step])]


def is_packed(client, key):
    return client("MEMORY", "USAGE", key) < client("STRLEN", key)


def start(make_server, policy="allkeys-lru", limit=LIMIT, **settings):
    return make_server(maxmemory=limit, maxmemory_policy=policy, appendfsync="no", save="",
                       **settings)


def test_nothing_is_packed_while_there_is_room(make_server):
    client = start(make_server).client()
    store(client, range(1700))
    assert data_bytes(client) > 0.8 * LIMIT
    assert client.info("stats")["cairn_string_packs"] == 0


@pytest.mark.parametrize("policy", ["noeviction", "allkeys-lru", "volatile-lfu"])
@pytest.mark.parametrize("size", [2000, 100_000, 1_000_000])
def test_twice_the_limit_fits(make_server, policy, size):
    client = start(make_server, policy).client()
    numbers = range(2 * LIMIT // size)
    assert set(store(client, numbers, size)) == {"OK"}
    info = client.info()
    assert info["evicted_keys"] == 0
    assert info["cairn_packed_plain_bytes"] == info["cairn_packed_strings"] * size > LIMIT
    assert client("MGET", *numbers) == [page(i, size) for i in numbers]


def test_a_write_is_refused_only_when_hot_strings_are_packed_too(make_server):
    client = start(make_server, "noeviction").client()
    store(client, range(100))
    client.pipeline([("EXISTS", *range(100))] * 15)
    replies = store(client, range(100, 12000))
    assert "OOM" in str(replies[-1])
    assert client.info("memory")["cairn_packed_strings"] == 100 + replies.count("OK")


def test_a_lowered_limit_is_reached_by_packing_alone(make_server):
    client = start(make_server, limit=0).client()
    store(client, range(4000))
    client("CONFIG", "SET", "maxmemory", LIMIT)
    assert client("SET", "k", "v") == "OK"
    wait_until(lambda: data_bytes(client) < LIMIT)
    assert client("DBSIZE") == 4001


@pytest.mark.parametrize("policy", ["allkeys-lfu", "noeviction"])
def test_hot_strings_stay_plain_and_one_that_turns_hot_is_unpacked(make_server, policy):
    client = start(make_server, policy).client()
    store(client, range(20))
    for first in range(20, 6000, 200):
        client("MGET", *range(20))
        store(client, range(first, first + 200))
    assert not any(is_packed(client, i) for i in range(20))
    assert client.info("stats")["cairn_string_unpacks"] == 0
    cold = next(i for i in range(20, 6000) if is_packed(client, i))
    wait_until(lambda: client("GET", cold) == page(cold) and not is_packed(client, cold))


def test_an_incompressible_string_is_tried_once(make_server):
    client = start(make_server, "noeviction", 4 * MIB).client()
    replies = client.pipeline(("SET", i, random.randbytes(8000), "EX", 999) for i in range(600))
    keys = range(replies.count("OK"))
    for _ in range(3):
        client.pipeline(("EXPIRE", i, 1000) for i in keys)
        assert "OOM" in client.error("SET", "k", "v")
    assert client.info("stats")["cairn_incompressible_strings"] == len(keys)


@pytest.mark.parametrize("source", ["log", "checkpoint", "dump"])
@pytest.mark.parametrize("size", [8000, 1_000_000])
def test_what_fitted_before_a_restart_fits_after_it(make_server, source, size):
    limit = 32 * MIB
    server = start(make_server, "noeviction", limit, enable_debug_command="yes",
                   auto_aof_rewrite_percentage=0)
    client = server.client()
    assert set(store(client, range(3 * limit // size), size)) == {"OK"}
    digest = client("DEBUG", "DIGEST")
    if source != "log":
        client("SAVE")
    server.kill()
    if source == "dump":
        dump = shutil.move(server.dir / "dump.rdb", server.scratch)
        shutil.rmtree(server.dir)
        server.dir.mkdir()
        shutil.move(dump, server.dir)

    client = server.start().client()
    assert is_sanitized() or process_bytes(server.pid, "VmHWM") < 1.2 * limit + 32 * MIB
    assert client("DEBUG", "DIGEST") == digest
    assert client("SET", "k", "v") == "OK"


@pytest.mark.parametrize("source",
                         ["server", pytest.param("redis_server", marks=pytest.mark.redis)])
def test_a_replica_packs_and_unpacks(make_server, request, source):
    primary = request.getfixturevalue(source)
    writer = primary.client()
    writer("CONFIG", "SET", "repl-diskless-sync-delay", 0)
    reader = make_replica(make_server, primary, maxmemory=LIMIT).client()
    store(writer, range(4000))
    wait_until(lambda: reader("DBSIZE") == 4000 and data_bytes(reader) < LIMIT)
    key = next(i for i in range(4000) if is_packed(reader, i))
    writer("DEL", *(i for i in range(4000) if i != key))
    wait_until(lambda: reader.pipeline([("GET", key)] * 20) and not is_packed(reader, key))
    assert reader("GET", key) == page(key)
