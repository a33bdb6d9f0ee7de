"""A real Redis or Valkey as cairn's replica, and the tools that speak a replica's protocol."""
import os
import random
import subprocess
import time

import pytest

from tests.compat.generated import generate
from tests.support import Client, RedisServer, Server, encode_command, peer_program, wait_until
from tests.support.contents import read_contents
from tests.support.replicas import make_group, make_replica, replication_info, stopped, syncs
from tests.support.tls import Authority

SEED = int(os.environ.get("CAIRN_SEED", 1))
ROUNDS = int(os.environ.get("CAIRN_REPLICA_ROUNDS", 1))
LIBRARY = "#!lua name={0}\nredis.register_function{{function_name='{0}', flags={{'no-writes'}}, " \
          "callback=function() return '{0}' end}}"
NOT_IN_VALKEY = {b"xdelex", b"xackdel", b"xnack", b"delref", b"acked", b"diff", b"diff1", b"andor",
                 b"one", b"aggregate"}

redis_only = pytest.mark.redis
each_peer = pytest.mark.parametrize("peer", [
    pytest.param(name, marks=pytest.mark.skipif(not peer_program(f"{name}-server").exists(),
                                                reason=f"{name} is not installed"))
    for name in ("redis", "valkey")])


def is_level(replica: Server, primary: Server) -> bool:
    client = primary.client()
    client("SET", "mark", time.monotonic_ns())
    return (client("WAIT", 1, 200) >= 1 and
            replica.client().pipeline([("GET", "mark")]) == [client("GET", "mark")])


@pytest.fixture
def follow(make_server):
    """follow(primary) gives a Redis that has caught up, and that dies of any command that fails."""
    def make(primary: Server, peer="redis", port=None, **settings) -> Server:
        replica = make_server(kind=RedisServer, peer=peer, propagation_error_behavior="panic",
                              replicaof=["127.0.0.1", port or primary.port], **settings)
        wait_until(lambda: replication_info(replica)["master_link_status"] == "up", "the link")
        return replica
    return make


def assert_same(replica: Server, primary: Server) -> None:
    wait_until(lambda: is_level(replica, primary), "the replica to catch up")
    assert (read_contents(replica.client(), with_delivery_times=False) ==
            read_contents(primary.client(), with_delivery_times=False))


class Listener:
    """A replica that is only a socket."""

    def __init__(self, server: Server, *request, options=()) -> None:
        self.client = server.client()
        if options:
            self.client("REPLCONF", *options)
        self.client.send(*(request or ("PSYNC", "?", -1)))
        self.offset = 0

    def line(self) -> str:
        text = b""
        while not text.endswith(b"\r\n"):
            text += self.client.read_raw(1)
        return text.strip().decode()

    def sync(self) -> "Listener":
        word, self.id, offset = self.line().split()
        assert word == "+FULLRESYNC"
        self.offset = int(offset)
        self.dump = self.client.read_raw(int(self.line()[1:]))
        return self

    def commands(self, count: int) -> list[str]:
        found = [self.client.read() for _ in range(count)]
        self.offset += sum(len(encode_command(command)) for command in found)
        return [b" ".join(command).decode(errors="replace") for command in found]

    def ack(self, *more) -> None:
        self.client.send("REPLCONF", "ACK", self.offset, *more)


# ---- Real replicas ----

@each_peer
@pytest.mark.threaded
def test_full_sync_brings_field_deadlines_and_functions(server, client, follow, peer):
    client.pipeline([("SET", f"k{i}", os.urandom(i), "EX", 1000) for i in range(1500)])
    client.pipeline([("FUNCTION", "LOAD", LIBRARY.format("early")), ("SELECT", 3),
                     ("HSETEX", "h", "EX", 1000, "FIELDS", 1, "f", "v")])
    saved = client("LASTSAVE"), client.info("persistence")["rdb_changes_since_last_save"]
    replica = follow(server, peer)
    assert (client("LASTSAVE"), client.info("persistence")["rdb_changes_since_last_save"]) == saved
    assert not [path for path in server.dir.iterdir() if "rdb" in path.name or "tmp" in path.name]

    client.pipeline([("HINCRBYFLOAT", "h", "n", 1.5), ("FUNCTION", "LOAD", LIBRARY.format("late"))])
    assert_same(replica, server)
    assert [replica.client()("FCALL_RO", name, 0) for name in ("early", "late")] == [
        b"early", b"late"]
    assert client("ROLE")[2][0][:2] == [b"127.0.0.1", str(replica.port).encode()]
    assert client.error("FAILOVER", "TO", "127.0.0.1", replica.port).startswith("ERR FAILOVER")


def random_commands(seed: int, peer: str, groups: str | None = None):
    """Among them are deadlines that pass before a stopped replica hears of them."""
    dice = random.Random(seed)
    for command in generate(seed, 1500, groups):
        if peer != "redis" and NOT_IN_VALKEY & {word.lower() for word in command}:
            continue
        if len(command) > 2 and dice.random() < 0.2:
            words, life_ms = command[2:], dice.choice([1, 5, 30])
            yield (("HPEXPIRE", command[1], life_ms, "FIELDS", len(words), *words)
                   if command[0].lower().startswith(b"h") else ("PEXPIRE", command[1], life_ms))
        yield command


@each_peer
@pytest.mark.parametrize("seed", range(SEED, SEED + ROUNDS))
def test_random_commands_leave_the_same_data_across_checkpoints_and_broken_links(
        server, client, follow, peer, seed):
    client.pipeline(random_commands(10 * seed, peer))
    replica = follow(server, peer)
    for number, groups in enumerate([None, "hash", "stream"], 1):
        with stopped(replica):
            client.pipeline([("BGREWRITEAOF",), *random_commands(10 * seed + number, peer, groups)])
            time.sleep(0.04)
        if number == 2:
            replica.client()("CLIENT", "KILL", "TYPE", "master")
        assert_same(replica, server)
    assert syncs(server) == (1, 1)


@each_peer
def test_a_replica_that_lags_behind_deadlines_ends_the_same(server, client, follow, peer):
    replica = follow(server, peer)
    with stopped(replica):
        client.pipeline([
            ("MULTI",), ("SET", "kept", 1, "PX", 20), ("INCR", "kept"), ("PERSIST", "kept"),
            ("SET", "gone", 1, "PX", 20),
            ("HSETEX", "h", "PX", 20, "FIELDS", 3, "kept", 1, "moved", 1, "gone", 1),
            ("HINCRBY", "h", "kept", 1), ("HINCRBYFLOAT", "h", "moved", 1),
            ("HPERSIST", "h", "FIELDS", 1, "kept"), ("HEXPIRE", "h", 999, "FIELDS", 1, "moved"),
            ("EXEC",)])
        wait_until(lambda: client("HLEN", "h") == 2 and client("DBSIZE") == 2, "the expiries")
    assert_same(replica, server)
    assert replica.client().pipeline([("DBSIZE",), ("HLEN", "h")]) == [3, 2]


@each_peer
def test_restore_of_another_dialect_is_translated(server, client, follow, peer):
    client.pipeline([("HSET", "h", "plain", 1), ("HSETEX", "h", "EX", 999, "FIELDS", 1, "f", 2),
                     ("XADD", "s", "IDMP", "producer", "message", "*", "f", "v")])
    replica = follow(server, peer)
    for key in "hs":
        client("RESTORE", key + "2", 999000, client("DUMP", key))
    assert_same(replica, server)
    assert syncs(server) == (1, 0)
    assert ("without their idempotent producers" in server.log) == (peer == "valkey")


@redis_only
def test_evictions_reach_the_replica(make_server, follow):
    server = make_server(maxmemory="2mb", maxmemory_policy="allkeys-random")
    replica, client = follow(server), server.client()
    client.pipeline([("SET", i, os.urandom(10000)) for i in range(400)])
    assert_same(replica, server)
    assert client.info("stats")["evicted_keys"] > 0


@redis_only
def test_what_a_release_lacks_stops_the_stream_and_a_full_sync_mends_it(make_server, follow):
    server = make_server(redis_replica_version="8.0")
    replica, client = follow(server), server.client()
    client.pipeline([("SET", "a", "ab"), ("SET", "b", "b"), ("BITOP", "DIFF", "c", "a", "b")])
    assert_same(replica, server)
    for log in server.log, replica.log:
        assert "Redis 8.0 has no BITOP DIFF" in log
    assert syncs(server) == (2, 0) and replication_info(server)["cairn_redis_replica_halts"] == 1


@redis_only
def test_a_restart_without_a_log_and_a_password_over_tls(make_server, follow, tmp_path):
    authority = Authority(tmp_path / "tls")
    server = authority.secure(make_server(start=False, appendonly="no", save="")).start()
    users = ("ACL", "SETUSER", "copy", "on", ">secret", "+psync", "+replconf", "+ping")
    client = server.client()
    client.pipeline([users, ("SET", "big", os.urandom(1 << 20))])
    replica = follow(server, port=server.settings["tls_port"], tls_replication="yes",
                     masteruser="copy", masterauth="secret", tls_cert_file=authority.client.cert,
                     tls_key_file=authority.client.key, tls_ca_cert_file=authority.root.cert)
    client("SET", "bigger", os.urandom(3 << 20))
    assert_same(replica, server)
    server.restart().pipeline([users, ("SET", "later", 1)])
    assert_same(replica, server)


@redis_only
def test_the_way_back(server, client, follow):
    replica = follow(server, appendonly="yes", appendfsync="always")
    subscriber = replica.client()
    subscriber("SUBSCRIBE", "news")
    client.pipeline([("CONFIG", "SET", "min-replicas-to-write", 1), ("PUBLISH", "news", "hello")])
    assert subscriber.read() == [b"message", b"news", b"hello"]
    wait_until(lambda: client.pipeline([("SET", "k", 1)]) == ["OK"], "the replica to count")
    assert client("WAITAOF", 1, 1, 0) == [1, 1]

    client("CLIENT", "PAUSE", 60000, "WRITE")
    wait_until(lambda: f"offset={(info := replication_info(server))['master_repl_offset']},"
               in info["slave0"], "the offsets to meet")
    assert replica.client().pipeline([("REPLICAOF", "NO", "ONE"), ("INCR", "k")]) == ["OK", 2]
    client("CLIENT", "UNPAUSE")
    wait_until(lambda: "NOREPLICAS" in str(client.pipeline([("SET", "k", 1)])), "the refusal")


@redis_only
def test_a_replica_passes_its_primary_s_writes_on(make_server, server, client, follow):
    middle = make_replica(make_server, server)
    client("SET", "early", 1)
    end = follow(middle).client()
    client("SET", "late", 2)
    wait_until(lambda: end("MGET", "early", "late") == [b"1", b"2"], "the writes to arrive")


# ---- redis-cli ----

def redis_cli(server: Server, *arguments) -> list[str]:
    return [str(word) for word in (peer_program("redis-cli"), "-p", server.port, *arguments)]


@redis_only
@pytest.mark.parametrize("option, keys", [("--rdb", [b"k"]), ("--functions-rdb", [])])
def test_redis_cli_fetches_a_dump_and_leaves_no_trace(make_server, option, keys):
    server = make_server(appendonly="no")
    server.client().pipeline([("SET", "k", 1), ("FUNCTION", "LOAD", LIBRARY.format("f"))])
    files = set(server.dir.iterdir())
    redis = make_server(kind=RedisServer, start=False)
    subprocess.run(redis_cli(server, option, redis.dir / "dump.rdb"), check=True, timeout=30)
    assert redis.start().client().pipeline([("KEYS", "*"), ("FCALL_RO", "f", 0)]) == [keys, b"f"]
    assert set(server.dir.iterdir()) == files
    wait_until(lambda: replication_info(server)["connected_slaves"] == 0, "the link to end")


@redis_only
def test_redis_cli_watches_the_stream(server, client):
    with subprocess.Popen(redis_cli(server, "--replica"), stdout=subprocess.PIPE, text=True) as cli:
        try:
            wait_until(lambda: "online" in replication_info(server).get("slave0", ""), "the link")
            client("SET", "k", "v")
            lines = iter(cli.stdout.readline, "")
            assert next(line for line in lines if "SET" in line) == '"SET","k","v"\n'
        finally:
            cli.kill()


# ---- The protocol ----

def test_the_stream_has_effects_in_units(make_server):
    server = make_server(repl_ping_replica_period=1)
    client, listener = server.client(), Listener(server).sync()
    client.pipeline([("SELECT", 2), ("SADD", "s", "a", "b"), ("SPOP", "s", 2),
                     ("EVAL", "redis.call('incr', 'a') redis.call('lpush', 'l', 1)", 0),
                     ("HINCRBYFLOAT", "h", "f", 0.5), ("SPUBLISH", "c", "m")])
    expected = ["SELECT 2", "SADD s a b", "DEL s", "MULTI", "INCR a", "LPUSH l 1", "EXEC",
                "HSET h f 0.5", "SPUBLISH c m"]
    heard = listener.commands(len(expected) + 1)
    heard.remove("PING")
    assert heard == expected


@pytest.mark.parametrize("options, stated, magic", [
    ((), "", b"REDIS0011"), (("capa", "rdb-channel-repl"), "", b"REDIS0014"),
    (("capa", "rdb-channel-repl"), "8.2", b"REDIS0012"),
    (("version", "9.1.0"), "8.8", b"REDIS0011")])
def test_the_dump_loads_only_in_the_release_that_the_stream_is_for(client, server, options, stated,
                                                                   magic):
    client("CONFIG", "SET", "redis-replica-version", stated)
    assert Listener(server, options=options).sync().dump.startswith(magic)


def test_a_replica_that_cannot_load_the_dump_does_not_get_one_after_another(server):
    Listener(server, options=("listening-port", 1)).sync().client.close()
    wait_until(lambda: "redis-replica-version" in server.log, "the warning")
    answers = []

    def is_let_in():
        answers.append(Listener(server, options=("listening-port", 1)).line())
        return answers[-1].startswith("+FULLRESYNC")
    wait_until(is_let_in, "the rest to end")
    assert all(answer.startswith("-NOMASTERLINK") for answer in answers[:-1])
    assert syncs(server) == (2, 0) and len(answers) > 1


def test_equivalents_for_an_older_release(server, client):
    client.pipeline([("CONFIG", "SET", "redis-replica-version", "7.4"), ("XADD", "s", 1, "f", 1)])
    listener = Listener(server).sync()
    client.pipeline([("HSETEX", "h", "PXAT", 1 << 45, "FIELDS", 1, "f", "v"),
                     ("XDELEX", "s", "KEEPREF", "IDS", 1, "1-0")])
    assert listener.commands(6) == ["SELECT 0", "MULTI", "HSET h f v",
                                    f"HPEXPIREAT h {1 << 45} FIELDS 1 f", "EXEC", "XDEL s 1-0"]


def test_wait_counts_only_what_is_acknowledged(server, client):
    listener = Listener(server).sync()
    listener.ack()
    client("SET", "k", 1)
    assert client("WAIT", 1, 20) == 0
    listener.client.send("REPLCONF", "ACK", 1 << 40)
    assert listener.commands(1) == ["SELECT 0"]
    listener.ack()
    assert client("WAIT", 1, 20) == 0
    before = listener.offset
    assert listener.commands(2) == ["SET k 1", "REPLCONF GETACK *"]
    listener.ack("FACK", before)
    assert client("WAIT", 1, 0) == 1 and client("WAITAOF", 0, 1, 20)[1] == 0
    listener.ack("FACK", listener.offset)
    assert client("WAITAOF", 0, 1, 0)[1] == 1


@pytest.mark.parametrize("taken", range(9))
def test_a_link_resumes_after_any_command(server, client, taken):
    first = Listener(server).sync()
    expected = []
    for batch, heard in [([("SELECT", 1), ("INCR", "a"), ("INCR", "b")], 3),
                         ([("PUBLISH", "c", 1), ("PUBLISH", "c", 2)], 2),
                         ([("INCR", "c"), ("SELECT", 2), ("INCR", "d")], 3)]:
        client.pipeline(batch)
        expected += [(command, first.offset) for _ in range(heard) for command in first.commands(1)]
    offset = expected[taken - 1][1] if taken else expected[0][1] - len(
        encode_command(("SELECT", 1)))
    second = Listener(server, "PSYNC", first.id, offset + 1)
    assert second.line().startswith("+CONTINUE")
    client("INCR", "e")
    rest = [command for command, _ in expected[taken:] if "PUBLISH" not in command] + ["INCR e"]
    assert second.commands(len(rest)) == rest
    Listener(server, "PSYNC", first.id, offset + 1).sync()


def test_neither_dump_nor_stream_shows_what_is_not_committed(make_server):
    primary, *others = make_group(make_server)
    streaming, writer = Listener(primary).sync(), primary.client()
    with stopped(*others):
        writer.send("SET", "doubtful", 1)
        wait_until(lambda: "db0" in primary.client().info("keyspace"), "the write to run")
        dumping = Listener(primary)
        wait_until(lambda: "Dump started" in primary.log.partition("Feeding")[2], "the dump")
        assert not streaming.client.has_reply(0.1) and not dumping.client.has_reply()
    assert writer.read() == "OK"
    assert streaming.commands(2)[1] == "SET doubtful 1" and b"doubtful" in dumping.sync().dump


def test_a_replica_that_reads_nothing_costs_no_memory(server, client):
    listener, value = Listener(server).sync(), b"v" * 100_000
    client.pipeline([("SET", "k", value)] * 100)
    before = client.info("memory")["used_memory"]
    for _ in range(4):
        client.pipeline([("SET", "k", value)] * 100)
    assert client.info("memory")["used_memory"] < before + 8_000_000
    listener.commands(1)
    assert all(listener.client.read()[2] == value for _ in range(500))


def test_a_replica_whose_log_is_retired_is_told_and_gets_a_full_sync(make_server):
    server = make_server(history_keep=0)
    client, listener = server.client(), Listener(server).sync()
    client.pipeline([("SET", "k", b"v" * 1_000_000)] * 30)
    for _ in range(4):
        client.pipeline([("INCR", "n"), ("SAVE",)])
    assert listener.client.read_until_closed().count(b"INCR") < 4 and "cannot follow" in server.log
    request = "PSYNC", listener.id, listener.offset + 1
    wait_until(lambda: Listener(server, *request).line().startswith("+FULLRESYNC"), "a full sync")


@pytest.mark.threaded
def test_dumps_for_replicas_take_turns_with_saves_and_may_be_left(server, client):
    client("EVAL", "for i = 0, 29999 do redis.call('SET', 'key:' .. i, i) end", 0)
    listeners = [Listener(server) for _ in range(4)]
    for leaver in listeners[::2]:
        leaver.client.close()
    assert client("BGSAVE").startswith("Background saving")
    assert all(b"key:29999" in listener.sync().dump for listener in listeners[1::2])
    wait_until((server.dir / "dump.rdb").exists, "the save")
    Listener(server)
    server.stop()


def test_only_a_user_with_the_right_gets_data(make_server):
    server = make_server(requirepass="secret")
    with Client(server.port) as client:
        requests = [("SYNC",), ("PSYNC", "?", -1)]
        assert all(client.error(*request).startswith("NOAUTH") for request in requests)
        client.pipeline([("AUTH", "secret"),
                         ("ACL", "SETUSER", "app", "on", "nopass", "~*", "+@all",
                          "-@admin"), ("AUTH", "app", "")])
        assert all(client.error(*request).startswith("NOPERM") for request in requests)


def test_bad_requests_are_refused(server, client):
    for request in [("REPLCONF", "version", "x"), ("REPLCONF", "rdb-filter-only", "keys"),
                    ("REPLCONF", "rdb-only", 2), ("REPLCONF", "ip-address", "a\r\nb"),
                    ("PSYNC", "?", "x"), ("PSYNC", "?", 1, "FAILOVER"),
                    ("CONFIG", "SET", "redis-replica-version", "6.2")]:
        assert client.error(*request).startswith("ERR")
    listener = Listener(server).sync()
    listener.client.send_raw(b"\n\n*1\r\n$999999\r\n")
    assert listener.client.read_until_closed() == b""
