"""The log says who made each write, and cairn-aof selects by it."""
import json

import pytest

from tests.support import run_tool, wait_until
from tests.support.folders import contents, segments
from tests.support.undoing import named


def aof(*arguments, status=0):
    return run_tool("cairn-aof", *arguments, status=status)


def rows(*arguments):
    return [json.loads(line) for line in aof("dump", *arguments, "--json").stdout.splitlines()]


def authors(*arguments):
    """Each command's first argument, and its client's name or else its kind of author."""
    return [(row["args"][0], row["who"].get("name", row["who"]["kind"]))
            for row in rows(*arguments)]


def address_of(client):
    return dict(field.split("=") for field in client("CLIENT", "INFO").decode().split())["addr"]


@pytest.fixture
def server(make_server):
    return make_server(appendfsync="no")


def test_each_write_has_the_name_that_its_connection_had_then(server):
    client = server.client()
    for command in ("SET a 1", "CLIENT SETNAME one", "SET b 1", "HELLO 2 SETNAME two", "SET c 1",
                    "MULTI", "SET d 1", "CLIENT SETNAME three", "SET e 1", "EXEC", "RESET",
                    "SET f 1"):
        client(*command.split())
    assert authors(server.dir) == [("a", "client"), ("b", "one"), ("c", "two"), ("d", "two"),
                                   ("e", "three"), ("f", "client")]
    assert rows(server.dir)[1]["who"] == {
        "kind": "client", "user": "default", "name": "one", "address": address_of(client)}
    assert aof("history", "b", server.dir).stdout.endswith(
        f"SET b 1  # user=default name=one addr={address_of(client)}\n")


def test_scripts_and_blocked_pops_belong_to_their_clients(server):
    waiter, pusher = named(server, "waiter"), named(server, "pusher")
    waiter.send("BLPOP", "queue", 0)
    pusher.wait_for_blocked()
    pusher("EVAL", "redis.call('RPUSH', 'queue', 'job')", 0)
    waiter.read()
    assert authors(server.dir) == [("queue", "pusher"), ("queue", "waiter")]


def test_expiry_and_eviction_are_told_from_a_clients_delete(server):
    client = named(server, "app")
    client.pipeline([["SET", "swept", 1, "PX", 1], ["HSETEX", "h", "PX", 1, "FIELDS", 1, "f", 1],
                     ["SET", "deleted", 1], ["DEL", "deleted"], ["SET", "evicted", "x" * 100000]])
    wait_until(lambda: client("DBSIZE") == 1)
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-random", "maxmemory", 1)
    wait_until(lambda: client("DBSIZE") == 0)
    assert dict(authors(server.dir, "--command", "del,hdel")) == {
        "swept": "expiry", "h": "expiry", "deleted": "app", "evicted": "eviction"}
    assert aof("dump", server.dir, "--client", "eviction").stdout.endswith(
        "DEL evicted  # eviction\n")


def test_no_password_reaches_the_folder(make_server):
    server = make_server()
    client = server.client()
    client("CONFIG", "SET", "requirepass", "sesame")
    client.pipeline([["AUTH", "sesame"], ["SET", "a", 1], ["AUTH", "wrong-sesame"], ["SET", "b", 1],
                     ["HELLO", 2, "AUTH", "default", "sesame"], ["SET", "c", 1]])
    assert [row["who"]["user"] for row in rows(server.dir)] == ["default"] * 3
    assert not any(b"sesame" in data for data in contents(server.dir).values())


def test_a_segment_alone_and_a_late_start_know_who(server):
    client = named(server, "app")
    client("SET", "a", 1), client("SAVE"), client("SET", "b", 1), client("SET", "c", 1)
    client("CONFIG", "SET", "appendonly", "no"), client("CONFIG", "SET", "appendonly", "yes")
    client("SET", "d", 1)
    assert authors(server.dir, "--since", 3) == [("c", "app"), ("d", "app")]
    assert [authors(segment) for segment in segments(server.dir)] == [
        [("a", "app")], [("b", "app"), ("c", "app")], [("d", "app")]]


def test_dump_and_stats_select_by_client_and_user(server):
    web, job, nameless = named(server, "web"), named(server, "job"), server.client()
    web("SET", "w", 1), job("SET", "j", 1), nameless("SET", "n", 1), web("DEL", "j")
    for options, lsns in [("--client web", [1, 4]), ("--client web --client job", [1, 2, 4]),
                          (f"--client {address_of(nameless)}", [3]), ("--client nobody", []),
                          ("--client 127.0.0.1", [1, 2, 3, 4]), ("--user default", [1, 2, 3, 4]),
                          ("--user web", []), ("--user default --client job", [2])]:
        assert [row["lsn"] for row in rows(server.dir, *options.split())] == lsns, options
    found = json.loads(aof("stats", server.dir, "--json").stdout)
    assert {row["client"]: row["writes"] for row in found["clients"]} == {
        "web": 2, "job": 1, "127.0.0.1": 1}
    assert [(row["user"], row["writes"]) for row in found["users"]] == [("default", 4)]
    found = json.loads(aof("stats", server.dir, "--client", "web", "--json").stdout)
    assert found["log"]["commands"] == 2
    assert {row["key"] for row in found["hottest_keys"]} == {"w", "j"}
    assert "empty" in aof("dump", server.dir, "--client", "", status=2).stderr


def test_a_long_name_is_cut_and_still_selects(server):
    named(server, "n" * 100000)("SET", "a", 1)
    assert authors(server.dir, "--client", "n" * 100000) == [("a", "n" * 255)]


def test_each_write_has_the_user_that_its_connection_had_then(server):
    client = server.client()
    client("ACL", "SETUSER", "ann", "on", ">sesame", "+@all", "~*")
    client.pipeline([["SET", "a", 1], ["AUTH", "ann", "sesame"], ["SET", "b", 1],
                     ["AUTH", "bob", "x"], ["SET", "c", 1], ["RESET"], ["SET", "d", 1]])
    assert [row["args"][0] for row in rows(server.dir, "--user", "ann")] == ["b", "c"]
    assert not any(b"sesame" in data for data in contents(server.dir).values())
