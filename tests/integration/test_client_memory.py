"""Requests and replies have bounds of their own, and never cost data."""
import pytest

from tests.support import wait_until

MB = 1 << 20


def evicted(client):
    return client.info("stats")["evicted_clients"]


def names(client):
    fields = client("CLIENT", "LIST").decode().split()
    return {field.removeprefix("name=") for field in fields if field.startswith("name=")} - {""}


def hoarder(server, name, size):
    """A client that has sent `size` bytes of a request that it never finishes."""
    client = server.client()
    client("CLIENT", "SETNAME", name)
    client.send_raw(b"*2\r\n$4\r\nECHO\r\n$%d\r\n%s" % (size + 1, b"x" * size))
    return client


def await_input(client, size):
    wait_until(lambda: client.info("stats")["total_net_input_bytes"] > size, "the input to arrive")


@pytest.mark.parametrize("all_at_once", [False, True])
def test_many_big_replies_cost_no_key_and_no_client(make_server, all_at_once):
    server = make_server(maxmemory="32mb", maxmemory_policy="allkeys-lru", appendfsync="no")
    client = server.client()
    client.pipeline(("SETRANGE", key, 2 * MB - 1, "x") for key in range(8))
    readers = [server.client() for _ in range(60)]
    for group in [readers] if all_at_once else [[reader] for reader in readers]:
        for reader in group:
            reader.send("GET", 0)
        for reader in group:
            assert len(reader.read()) == 2 * MB
    assert [reader("PING") for reader in readers] == ["PONG"] * len(readers)
    assert client.info("memory")["mem_clients_normal"] < 17 * MB
    assert client("SET", "k", 1) == "OK"
    assert (client("DBSIZE"), evicted(client)) == (9, 0)


@pytest.mark.parametrize("limit", ["5mb", "5%"])
def test_the_largest_clients_go_until_the_rest_fit(make_server, limit):
    server = make_server(maxmemory="100mb")
    client = server.client()
    for name, size in ("small", MB), ("large", 4 * MB), ("medium", 3 * MB):
        hoarder(server, name, size)
    await_input(client, 8 * MB)
    client("CONFIG", "SET", "maxmemory-clients", limit)
    assert (names(client), evicted(client)) == ({"small", "medium"}, 1)
    assert "name=large" in server.log and "maxmemory-clients" in server.log


@pytest.mark.parametrize("commands", [
    [("GET", "big")],
    [("MULTI",), *[("SET", "k", "x" * 1000)] * 3000],
    [("SUBSCRIBE", "news")],
    [("WATCH", f"{key:01000}") for key in range(3000)],
], ids=["reply", "transaction", "messages", "watches"])
def test_whatever_a_client_piles_up_counts(make_server, commands):
    server = make_server(maxmemory_clients="2mb", client_output_buffer_limit="pubsub 0 0 0")
    client, victim = server.client(), server.client()
    client("SETRANGE", "big", 3 * MB, "x")
    try:
        for command in commands:
            victim.send(*command)
    except ConnectionError:
        pass
    wait_until(lambda: client("PUBLISH", "news", "x" * MB) == 0 and evicted(client), "an eviction")
    assert client.info("clients")["connected_clients"] == 1


def test_no_evict_exempts_a_client_until_it_is_turned_off(make_server):
    server = make_server(maxmemory_clients="1mb")
    client, exempt = server.client(), server.client()
    client("SETRANGE", "big", 8 * MB - 1, "x")
    exempt("CLIENT", "NO-EVICT", "ON")
    exempt.send("GET", "big")
    assert exempt.has_reply(10)
    assert (client("PING"), len(exempt.read()), evicted(client)) == ("PONG", 8 * MB, 0)
    exempt("CLIENT", "NO-EVICT", "OFF")
    exempt.send("GET", "big")
    assert (exempt.read_until_closed(), evicted(client)) == (b"", 1)


@pytest.mark.parametrize("limit", ["0", "1%"])
def test_zero_or_a_share_of_no_maxmemory_is_no_limit(make_server, limit):
    assert len(make_server(maxmemory_clients=limit).client()("ECHO", "x" * 4 * MB)) == 4 * MB


def test_the_limit_is_read_as_redis_reads_it(client):
    for given, shown in ("10%", b"10%"), ("0%", b"0"), ("auto", b"auto"), ("1", b"1"):
        client("CONFIG", "SET", "maxmemory-clients", given)
        assert client("CONFIG", "GET", "maxmemory-clients")[1] == shown
    assert "less or equal to 100" in client.error("CONFIG", "SET", "maxmemory-clients", "101%")
    for bad in "-1", "%", "-1%", "x":
        assert "memory or percent" in client.error("CONFIG", "SET", "maxmemory-clients", bad)
