"""MIGRATE, to cairn and to Redis."""
import socket
import threading

import pytest

from tests.integration.storage import with_fault
from tests.support import RedisServer, ReplyError, Server, wait_until
from tests.support.replicas import make_awaited_replica, make_group, stopped
from tests.support.tls import Authority

HOST = "127.0.0.1"
PATIENT = 20000
EITHER_KIND = pytest.mark.parametrize(
    "kind", [Server, pytest.param(RedisServer, marks=pytest.mark.redis)])


def migrate(target, *keys, db=0, timeout=PATIENT, options=()):
    return ["MIGRATE", HOST, target.port, "", db, timeout, *options, "KEYS", *keys]


class Mock:
    """A target that calls `answer` with its first connection."""

    def __init__(self, answer):
        self.listener = socket.create_server((HOST, 0))
        self.port = self.listener.getsockname()[1]
        self.thread = threading.Thread(target=self.serve, args=[answer], daemon=True)
        self.thread.start()

    def serve(self, answer):
        with self.listener, self.listener.accept()[0] as connection:
            connection.recv(100)
            connection.sendall(b"+OK\r\n")  # for SELECT
            connection.recv(1000)
            answer(connection)


@EITHER_KIND
def test_every_type_arrives_with_its_deadlines_and_stays_gone(server, client, make_server, kind):
    target = make_server(kind=kind)
    reads = [["GET", "s"], ["LRANGE", "l", 0, -1], ["HGETALL", "h"], ["SMEMBERS", "e"],
             ["ZRANGE", "z", 0, -1, "WITHSCORES"], ["XRANGE", "x", "-", "+"],
             ["HPEXPIRETIME", "h", "FIELDS", 1, "f"], ["XINFO", "GROUPS", "x"]]
    many = [f"k{i}" for i in range(2500)]
    client.pipeline([
        ["SET", "s", b"\0\r\n" * 1000000, "EX", 1000], ["RPUSH", "l", *range(5000)],
        ["HSETEX", "h", "EX", 1000, "FIELDS", 1, "f", "v"], ["SADD", "e", 1, 2],
        ["ZADD", "z", 1.5, "m"], ["XADD", "x", "*", "f", "v"], ["XGROUP", "CREATE", "x", "g", 0],
        *(["SET", key, key] for key in many), ["SET", "stays", 1]])
    before = client.pipeline(reads)
    assert client(*migrate(target, *"slhezx", "missing", *many, db=3)) == "OK"
    there = target.client()
    there("SELECT", 3)
    assert there.pipeline(reads) == before
    assert 900 < there("TTL", "s") <= 1000 and there("TTL", "l") == -1
    assert there("DBSIZE") == 6 + len(many)
    assert server.restart()("KEYS", "*") == [b"stays"]


@pytest.mark.redis
def test_replies_are_those_of_redis(server, redis_server, make_server):
    target = make_server(kind=RedisServer)
    there = target.client()
    tails = [
        "k 0 9000", "k 0 9000 COPY", "taken 0 9000", "taken 0 9000 replace copy", "none 0 9000",
        "_ 0 9000 KEYS k taken none j", "_ 0 9000 KEYS", "_ 0 9000", "k 0 9000 KEYS j", "k x 9000",
        "k 0 x", "k x x bad", "k 99 -1", "k 1099511627776 0", "k 0 9000 AUTH", "k 0 9000 AUTH2 a",
        "k 0 9000 AUTH2 default any", "k 0 9000 AUTH2 nobody a", "k 0 9000 AUTH a",
        "_ 1 9000 KEYS k k", "_ 1 9000 REPLACE KEYS k k", "_ 0 9000 AUTH2 default KEYS KEYS j"]
    requests = [["MIGRATE", HOST, target.port, *(word.strip("_") for word in tail.split())]
                for tail in tails]
    with socket.create_server((HOST, 0)) as silent:
        requests += [["MIGRATE", HOST, port, "k", 0, 20]
                     for port in (target.reserve_port(), silent.getsockname()[1])]
        clients = server.client(), redis_server.client()
        for request in requests:
            outcomes = []
            for client in clients:
                there.pipeline([["FLUSHALL"], ["SET", "taken", 0]])
                outcomes.append(client.pipeline([
                    ["MSET", "k", 1, "j", 2, "taken", 3], request, ["MGET", "k", "j", "taken"],
                    ["COMMAND", "GETKEYSANDFLAGS", *request]]))
            assert outcomes[0] == outcomes[1], request


@pytest.mark.parametrize("replies, left", [
    (b"", 3), (b"+OK\r\n", 2), (b"+OK\r\n+O", 2), (b"+OK\r\n-ERR no\r\n+OK\r\n", 1),
    (b"HTTP/1.1 400 Bad Request\r\n\r\n\r\n", 3), (b"+QUEUED\r\n" * 3, 3)])
def test_only_a_key_that_the_target_took_is_deleted(server, client, replies, left):
    client("MSET", "a", 1, "b", 2, "c", 3)
    client.error(*migrate(Mock(lambda connection: connection.sendall(replies)), *"abc"))
    assert client("DBSIZE") == left and client("EXISTS", "b")
    assert server.restart()("DBSIZE") == left


def test_a_key_sent_to_the_server_itself_is_kept(server, client):
    client("SET", "k", 1)
    assert client.error(*migrate(server, "k", timeout=20, options=["REPLACE"])).startswith("IOERR")
    assert client("GET", "k") == b"1"


def test_no_key_is_sent_after_a_failed_select(client, make_server):
    target = make_server()
    client("SET", "k", 1)
    assert "out of range" in client.error(*migrate(target, "k", db=99))
    assert (client("DBSIZE"), target.client()("DBSIZE")) == (1, 0)


@pytest.mark.parametrize("wrap", [
    lambda command: [command], lambda command: [["MULTI"], command, ["EXEC"]],
    lambda command: [["EVAL", "return redis.call(unpack(ARGV))", 0, *command]]],
    ids=["alone", "transaction", "script"])
def test_what_the_target_is_shown_survives_a_kill(server, client, wrap):
    target = Mock(lambda connection: server.kill())
    with stopped(server):  # so that all are in one round
        for request in [["SET", "k", "new"], *wrap(migrate(target, "k"))]:
            client.send(*request)
    target.thread.join()
    assert server.start().client()("GET", "k") == b"new"


def test_a_transaction_can_migrate_twice_but_not_after_a_write(client, make_server):
    target = make_server()
    client("MSET", "a", 1, "b", 2)
    *_, replies = client.pipeline([["MULTI"], migrate(target, "a"), migrate(target, "b"),
                                   ["SET", "c", 3], migrate(target, "c"), ["EXEC"]])
    assert replies[:3] == ["OK"] * 3 and "not committed" in str(replies[3])
    assert sorted(target.client()("KEYS", "*")) == [b"a", b"b"]


def test_in_a_group_it_waits_for_the_majority(make_server):
    target = make_server()
    primary, *others = make_group(make_server)
    client = primary.client()
    assert client.pipeline([["SET", "a", 1], migrate(target, "a")]) == ["OK", "OK"]
    writer, observer = primary.client(), primary.client()
    lsn = observer.info("persistence")["cairn_lsn"]
    with stopped(*others):
        writer.send("SET", "b", 1)
        wait_until(lambda: observer.info("persistence")["cairn_lsn"] > lsn, "the write")
        client.send(*migrate(target, "b"))
        wait_until(lambda: observer.info("errorstats"), "a refusal")
        assert target.client()("KEYS", "*") == [b"a"]


def test_its_wait_for_the_disk_is_not_blamed_on_the_next_client(make_server):
    server = make_server(slowlog_log_slower_than=900000, latency_monitor_threshold=900,
                         **with_fault("fdatasync", "delay_exit=1s"))
    replica = make_awaited_replica(make_server, server)
    mover, other = server.client(), server.client()
    assert mover("PING") == other("PING")
    with stopped(replica):
        with stopped(server):  # so that all are in one round
            mover.send("SET", "k", 1)
            mover.send(*migrate(replica, "k"))
            other.send("ECHO", "quick")
        assert other.read() == b"quick"
        assert "ECHO" not in str(other("SLOWLOG", "GET"))
        assert other("LATENCY", "HISTORY", "aof-fsync-always")


def test_a_connection_is_kept_and_renewed_but_its_login_is_not_lent(client, make_server):
    target = make_server(requirepass="secret")
    login = ["AUTH", "secret"]
    client("MSET", "a", 1, "b", 2, "c", 3)
    assert client(*migrate(target, "a", options=login)) == "OK"
    assert client.info("stats")["migrate_cached_sockets"] == 1
    target.restart()
    assert client(*migrate(target, "b", options=login)) == "OK"
    assert "NOAUTH" in client.error(*migrate(target, "c"))


def test_no_password_is_shown_or_stored(make_server):
    server = make_server(slowlog_log_slower_than=0, loglevel="debug")
    target = make_server(requirepass="hunter2")
    client, monitor = server.client(), server.client()
    monitor("MONITOR")
    client("MSET", "a", 1, "b", 2)
    replies = client.pipeline([
        migrate(target, "a", options=["AUTH", "hunter2"]),
        migrate(target, "b", options=["COPY", "AUTH2", "default", "hunter2"]),
        migrate(target, "b", options=["bad", "AUTH", "hunter2"]), ["ECHO", "end"]])
    assert replies[:3] == ["OK", "OK", ReplyError("ERR syntax error")]
    seen = [monitor.read()]
    while "end" not in seen[-1]:
        seen.append(monitor.read())
    shown = str(seen) + str(client("SLOWLOG", "GET", -1)) + server.log
    assert "(redacted)" in shown and "hunter2" not in shown
    assert not any(b"hunter2" in path.read_bytes() for path in server.dir.glob("log-*"))


@EITHER_KIND
def test_tls_cluster_makes_it_use_tls(make_server, tmp_path, kind):
    ours, theirs = Authority(tmp_path / "ours"), Authority(tmp_path / "theirs")
    client = ours.secure(make_server(start=False, tls_cluster="yes")).start().client()
    target = ours.secure(make_server(start=False, kind=kind)).start()
    stranger = theirs.secure(make_server(start=False, kind=kind)).start()
    value = b"v" * 5000000
    client("SET", "k", value)
    tail = ["k", 0, PATIENT]
    assert client.error("MIGRATE", HOST, stranger.settings["tls_port"], *tail).startswith("IOERR")
    assert client("MIGRATE", HOST, target.settings["tls_port"], *tail) == "OK"
    assert target.client()("GET", "k") == value


def test_it_uses_the_certificates_in_force_and_not_their_files(make_server, tmp_path):
    authority = Authority(tmp_path / "tls")
    client = authority.secure(make_server(start=False, tls_cluster="yes")).start().client()
    target = authority.secure(make_server(start=False)).start()
    authority.issue("renewed").cert.replace(authority.server.cert)  # Its key is yet to follow.
    client("SET", "k", 1)
    assert client("MIGRATE", HOST, target.settings["tls_port"], "k", 0, PATIENT) == "OK"


@pytest.mark.redis
def test_a_password_that_the_target_repeats_is_left_out_of_the_error(client, make_server):
    target = make_server("--rename-command", "auth", "", kind=RedisServer)
    client("SET", "a", 1)
    assert client.error(*migrate(target, "a", options=["AUTH", "hunter2"])).endswith(
        "unknown command 'AUTH'")
