import signal
import time

import pytest

from tests.support import wait_until

FAR_MS = 5_000_000_000_000


def fill(client, key, count, *options):
    for first in range(0, count, 1000):
        names = range(first, min(count, first + 1000))
        pairs = [part for i in names for part in (f"f{i}", f"v{i}")]
        client("HSETEX", key, *options, "FIELDS", len(names), *pairs)


@pytest.mark.parametrize("checkpoint", [False, True], ids=["log", "checkpoint"])
@pytest.mark.parametrize("size", [10, 2000], ids=["listpack", "table"])
def test_field_deadlines_survive_a_restart(server, client, size, checkpoint):
    fill(client, "h", size)
    client("HEXPIRE", "h", 1000, "FIELDS", 3, "f0", "f1", "f2")
    client("HPERSIST", "h", "FIELDS", 1, "f1")
    client("HSET", "h", "f2", "fresh")
    client("HGETEX", "h", "PX", 500_000, "FIELDS", 2, "f3", "absent")
    client("HSETEX", "h", "EX", 2000, "FIELDS", 2, "float", "1.5", "integer", 1)
    client("HINCRBYFLOAT", "h", "float", "0.25")
    client("HINCRBY", "h", "integer", 1)
    client("HPEXPIREAT", "h", FAR_MS, "NX", "FIELDS", 2, "f0", "f4")
    client("HEXPIRE", "h", 0, "FIELDS", 1, "f5")
    client("HGETDEL", "h", "FIELDS", 1, "f6")
    names = ["f0", "f1", "f2", "f3", "f4", "f5", "f6", "float", "integer"]
    queries = [("HPEXPIRETIME", "h", "FIELDS", len(names), *names), ("HMGET", "h", *names),
               ("HLEN", "h"), ("OBJECT", "ENCODING", "h")]
    before = client.pipeline(queries)
    assert [min(ms, 0) for ms in before[0]] == [0, -1, -1, 0, 0, -2, -2, 0, 0]
    if checkpoint:
        client("SAVE")
    assert server.restart().pipeline(queries) == before


@pytest.mark.parametrize("checkpoint", [False, True], ids=["log", "checkpoint"])
def test_a_restart_after_a_deadline_shows_what_clients_last_saw(server, client, checkpoint):
    client.pipeline([("MULTI",), ("HSETEX", "h", "PX", 100, "FIELDS", 2, "gone", 1, "kept", 1),
                     ("HINCRBY", "h", "kept", 1), ("HPERSIST", "h", "FIELDS", 1, "kept"),
                     ("EXEC",)])
    if checkpoint:
        client("SAVE")
    server.kill()
    time.sleep(0.11)
    assert server.start().client()("HGETALL", "h") == [b"kept", b"2"]


def test_a_field_that_expired_is_not_revived_by_replay(server, client):
    client("HSET", "h", "other", 1)
    client("HSETEX", "h", "PX", 1, "FIELDS", 1, "n", 41)
    wait_until(lambda: client("HEXISTS", "h", "n") == 0)
    assert client("HINCRBY", "h", "n", 1) == 1
    assert server.restart()("HGET", "h", "n") == b"1"


@pytest.mark.parametrize("size", [10, 40_000], ids=["listpack", "table"])
def test_fields_expire_untouched_and_the_last_takes_the_key(client, size):
    fill(client, "h", size, "PX", 50)
    wait_until(lambda: client.info("stats")["expired_subkeys"] == size)
    assert client("DBSIZE") == 0


def test_copied_and_moved_hashes_keep_expiring(client):
    client.pipeline([("MULTI",), ("HSETEX", "a", "PX", 20, "FIELDS", 1, "f", 1), ("COPY", "a", "b"),
                     ("RENAME", "a", "c"), ("COPY", "b", "d"), ("MOVE", "d", 1), ("EXEC",)])
    wait_until(lambda: client.info("stats")["expired_subkeys"] == 3)


def test_events_name_what_happened_to_fields(server, client):
    client("CONFIG", "SET", "notify-keyspace-events", "KA")
    listener = server.client()
    listener("SUBSCRIBE", "__keyspace@0__:h")
    client("HSETEX", "h", "EX", 100, "FIELDS", 3, "a", 1, "b", 2, "c", 3)
    client("HGETEX", "h", "PERSIST", "FIELDS", 1, "a")
    client("HEXPIRE", "h", 100, "NX", "FIELDS", 1, "b")
    client("HGETDEL", "h", "FIELDS", 1, "a")
    client("HSETEX", "h", "PXAT", 1, "FIELDS", 1, "b", 1)
    client("HPEXPIRE", "h", 1, "FIELDS", 1, "c")
    expected = b"hset hexpire hpersist hdel hset hdel hexpire hexpired del".split()
    assert [listener.read()[2] for _ in expected] == expected


def test_a_hash_that_shrinks_gives_its_memory_back(client):
    fill(client, "h", 50_000)
    full = client("MEMORY", "USAGE", "h")
    client("HDEL", "h", *(f"f{i}" for i in range(50_000) if i % 500))
    assert client("HLEN", "h") == 100
    assert client("MEMORY", "USAGE", "h") < full / 100


def test_no_due_field_shows_when_many_are_due_at_once(server, client):
    client("HSET", "h", "kept", 1)
    fill(client, "h", 20_000)
    client("HPEXPIRE", "h", 200, "FIELDS", 20_000, *(f"f{i}" for i in range(20_000)))
    server.process.send_signal(signal.SIGSTOP)  # So the sweep gets no head start.
    time.sleep(0.21)
    client.send_raw(b"HGET h f1\r\nHSETNX h f2 new\r\nHINCRBY h f3 5\r\nHDEL h f4\r\n"
                    b"HTTL h FIELDS 2 f5 f3\r\nHLEN h\r\n")
    server.process.send_signal(signal.SIGCONT)
    assert [client.read() for _ in range(6)] == [None, 1, 5, 0, [-2, -1], 3]
    assert server.restart()("HMGET", "h", "f1", "f2", "f3") == [None, b"new", b"5"]


def test_values_too_big_to_answer_are_not_removed(client):
    client("HSET", "h", "a", b"x" * 700_000, "b", b"y" * 700_000)
    client("CONFIG", "SET", "max-reply-size", "1mb")
    assert "max-reply-size" in client.error("HGETDEL", "h", "FIELDS", 2, "a", "b")
    assert client("HLEN", "h") == 2
