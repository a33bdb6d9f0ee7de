"""Long strings are sent from where they lie, which no client can tell."""
import os

import pytest

from tests.support import wait_until

MB = 1 << 20
SIZES = [16000, 2 * MB]


def stalled_reader(server, size):
    """A client that has asked for `k` more often than its socket holds. Gives it and how often."""
    reader, count = server.client(), 32 * MB // size
    reader.send("MGET", *["k"] * count)
    assert reader.has_reply(10)
    return reader, count


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("change", [
    ("SET", "k", "x" * 16000), ("SETRANGE", "k", 5000, "edit"), ("APPEND", "k", "x" * 70000),
    ("UNLINK", "k"), ("FLUSHALL", "ASYNC"), ("PEXPIREAT", "k", 1),
    ("CONFIG", "SET", "maxmemory", 1), ("DEBUG", "RELOAD"),
], ids=lambda change: change[0])
def test_a_reply_on_its_way_keeps_the_old_value(make_server, size, change):
    server = make_server(maxmemory_policy="allkeys-lru", enable_debug_command="yes")
    client, value = server.client(), os.urandom(size)
    client("SET", "k", value)
    reader, count = stalled_reader(server, size)
    client(*change)
    client.pipeline([("SET", "other", "y" * size)])  # It would take over memory that was freed.
    assert reader.read() == [value] * count
    server.stop()


@pytest.mark.parametrize("size", SIZES)
def test_an_unsent_value_counts_as_the_clients_memory(server, client, size):
    client("SET", "k", "x" * size)
    reader, _ = stalled_reader(server, size)
    assert client.info("memory")["mem_clients_normal"] > 16 * MB
    client("CONFIG", "SET", "client-output-buffer-limit", "normal 8mb 0 0")
    wait_until(lambda: client.info("clients")["connected_clients"] == 1, "the reader to be closed")
    assert len(reader.read_until_closed()) < 16 * MB


@pytest.mark.parametrize("size", SIZES)
def test_a_skipped_reply_sends_nothing_of_its_value(client, size):
    client("SET", "k", "x" * size)
    for command in ("GET", "k"), ("CLIENT", "REPLY", "SKIP"), ("GET", "k"), ("PING",):
        client.send(*command)
    assert (client.read(), client.read()) == (b"x" * size, "PONG")


def test_a_stated_length_takes_memory_only_in_proportion_to_what_came(server, client):
    liar = server.client()
    liar.send_raw(b"*2\r\n$4\r\nECHO\r\n$%d\r\n%s" % (400 * MB, b"x" * 100000))
    wait_until(lambda: client.info("stats")["total_net_input_bytes"] > 100000, "the input")
    assert client.info("memory")["mem_clients_normal"] < 3 * MB


@pytest.mark.parametrize("policy", ["always", "no"])
def test_short_requests_that_log_much_do_not_gather_in_one_frame(make_server, policy):
    server = make_server(appendfsync=policy)
    client, page = server.client(), os.urandom(MB // 4)
    client("SET", "page", page)
    script = "return redis.call('append', KEYS[1], redis.call('get', 'page'))"
    client.pipeline(("EVAL", script, 1, i % 4) for i in range(128))
    info = client.info("persistence")
    assert info["cairn_log_payload_bytes"] / info["cairn_log_frames"] < 3 * MB
    assert server.restart()("MGET", 0, 1, 2, 3) == [page * 32] * 4
