"""Recipes and limits that a transcript cannot express."""
import pytest

from tests.support import wait_until


def block(server, *command):
    watcher, blocked = server.client(), server.client()
    before = watcher.info("clients")["blocked_clients"]
    blocked.send(*command)
    wait_until(lambda: watcher.info("clients")["blocked_clients"] > before, "the client to block")
    return blocked


def test_waiting_workers_are_served_in_turn(server, client):
    first, second = block(server, "BRPOP", "jobs", 0), block(server, "BRPOP", "jobs", 0)
    client("LPUSH", "jobs", "one", "two")
    assert first.read() == [b"jobs", b"one"]
    assert second.read() == [b"jobs", b"two"]


def test_a_worker_that_leaves_takes_no_job(server, client):
    block(server, "BLPOP", "jobs", 0).close()
    client.wait_for_blocked(0)
    client("RPUSH", "jobs", "one")
    assert client("LRANGE", "jobs", 0, -1) == [b"one"]


def test_a_delay_queue_wakes_its_consumer(server, client):
    consumer = block(server, "BZPOPMIN", "due", 0)
    client("ZADD", "due", 1900000000, "invoice")
    assert consumer.read() == [b"due", b"invoice", b"1900000000"]


def test_a_lock_frees_itself(client):
    assert client("SET", "lock", "a", "NX", "PX", 20) == "OK"
    wait_until(lambda: client("SET", "lock", "b", "NX"), "the lock to expire")
    assert client("GET", "lock") == b"b"


def test_a_raffle_draws_each_entrant_once(client):
    entrants = {b"%d" % number for number in range(30)}
    client("SADD", "entrants", *entrants)
    winners = [client("SPOP", "entrants")] + client("SPOP", "entrants", 99)
    assert sorted(winners) == sorted(entrants)
    assert client("EXISTS", "entrants") == 0


@pytest.mark.parametrize("add, scan, width", [("HSET", "HSCAN", 2), ("SADD", "SSCAN", 1),
                                              ("ZADD", "ZSCAN", 2)])
def test_a_big_value_is_read_in_batches(client, add, scan, width):
    client.pipeline([add, "big", *[number] * width] for number in range(3000))
    seen, cursor, calls = set(), 0, 0
    while cursor != b"0":
        cursor, items = client(scan, "big", cursor, "COUNT", 100)
        seen.update(items)
        calls += 1
    assert seen == {b"%d" % number for number in range(3000)}
    assert calls > 5


@pytest.mark.parametrize("add, limit, compact, large", [
    (lambda n: ("HSET", "k", n, "v"), 512, b"listpack", b"hashtable"),
    (lambda n: ("SADD", "k", n), 512, b"intset", b"hashtable"),
    (lambda n: ("SADD", "k", f"m{n}"), 128, b"listpack", b"hashtable"),
    (lambda n: ("ZADD", "k", n, n), 128, b"listpack", b"skiplist"),
], ids=["hash", "integers", "set", "sorted set"])
def test_a_compact_encoding_holds_up_to_its_count(client, add, limit, compact, large):
    client.pipeline(map(add, range(limit)))
    assert client("OBJECT", "ENCODING", "k") == compact
    client(*add(limit))
    assert client("OBJECT", "ENCODING", "k") == large


@pytest.mark.parametrize("add, limit, compact, large", [
    (("SET", "a key of some length"), 44, b"embstr", b"raw"),
    (("HSET", "k", "f"), 64, b"listpack", b"hashtable"),
    (("SADD", "k"), 64, b"listpack", b"hashtable"),
    (("ZADD", "k", 1), 64, b"listpack", b"skiplist"),
], ids=["string", "hash", "set", "sorted set"])
def test_a_compact_encoding_holds_up_to_its_size(client, add, limit, compact, large):
    for size, encoding in (limit, compact), (limit + 1, large):
        client(*add, "x" * size)
        assert client("OBJECT", "ENCODING", add[1]) == encoding


def test_a_long_list_is_a_quicklist(client):
    client("RPUSH", "k", "short")
    assert client("OBJECT", "ENCODING", "k") == b"listpack"
    client("RPUSH", "k", *["x" * 100] * 100)
    assert client("OBJECT", "ENCODING", "k") == b"quicklist"


def test_the_last_bit_of_a_bitmap_costs_little(client):
    before = client.info("memory")["used_memory"]
    assert client("SETBIT", "far", 2**32 - 1, 1) == 0
    assert client("STRLEN", "far") == 512 * 2**20
    assert client("BITPOS", "far", 1) == 2**32 - 1
    assert client.info("memory")["used_memory"] - before < 4 * 2**20


def test_a_hyperloglog_stays_at_12_kb_and_within_its_error(client):
    count, standard_error = 50_000, 0.0081
    client.pipeline(("PFADD", "visitors", *range(n, n + 1000)) for n in range(0, count, 1000))
    assert client("STRLEN", "visitors") == 16 + 12 * 1024
    assert client("PFCOUNT", "visitors") == pytest.approx(count, rel=3 * standard_error)


def test_a_key_made_by_a_failed_bitfield_survives_a_kill(server, client):
    assert client("BITFIELD", "k", "OVERFLOW", "FAIL", "SET", "u1", 0, 2) == [None]
    assert server.restart()("GET", "k") == b"\0"
