"""cairn as the replica of a real Redis."""
import os

import pytest

from tests.support import Client, RedisServer, Server, run_tool, wait_until
from tests.support.contents import read_contents
from tests.support.folders import fill_disk, small_disk
from tests.support.job_move import count_faults, move_under_load
from tests.support.replicas import (make_replica, replication_info, stopped, syncs, wait_for_link,
                                    wait_for_refusal)
from tests.support.tls import Authority

pytestmark = pytest.mark.redis

LIBRARY = "#!lua name={0}\nredis.register_function{{function_name='{0}', flags={{'no-writes'}}, " \
          "callback=function() return '{0}' end}}"


@pytest.fixture
def make_redis(make_server):
    return lambda **settings: make_server(kind=RedisServer, repl_diskless_sync_delay=0, **settings)


@pytest.fixture
def redis(make_redis):
    return make_redis()


@pytest.fixture
def replica(make_server, redis):
    replica = make_replica(make_server, redis)
    yield replica
    if replica.running:
        replica.stop()


def wait_for_halt(replica: Server) -> str:
    def reason():
        text = replication_info(replica).get("cairn_link_error", "")
        return text if "stopped until" in text else None
    text = wait_until(reason, "replication to stop")
    assert text in replica.log and replication_info(replica)["master_link_status"] == "down"
    return text


def assert_same(replica: Server, redis: Server) -> None:
    wait_for_link(replica, redis)
    assert read_contents(replica.client()) == read_contents(redis.client())


@pytest.mark.threaded
@pytest.mark.parametrize("diskless", ["yes", "no"])
def test_full_sync_replaces_the_data_and_survives_a_kill(server, make_redis, diskless):
    redis = make_redis(repl_diskless_sync=diskless)
    source, client = redis.client(), server.client()
    source.pipeline([("SET", f"k{i}", "v" * i, "EX", 1000) for i in range(1500)])
    source.pipeline([("FUNCTION", "LOAD", LIBRARY.format("early")), ("SELECT", 3),
                     ("HSETEX", "h", "EX", 1000, "FIELDS", 1, "f", "v")])
    client("SET", "old", 1)
    assert client("REPLICAOF", "127.0.0.1", redis.port) == "OK"
    wait_for_link(server, redis)
    source.pipeline([("RPUSH", "l", "a"), ("FUNCTION", "LOAD", LIBRARY.format("late"))])
    assert source("WAIT", 1, 0) == 1
    assert client.error("SET", "k", 1).startswith("READONLY")

    with stopped(redis):
        client = server.restart()
        assert [client("FCALL_RO", name, 0) for name in ("early", "late")] == [b"early", b"late"]
    source("RPUSH", "l", "b")  # with no SELECT before it
    assert_same(server, redis)
    assert syncs(redis) == (1, 1)
    assert not list(server.dir.glob("incoming*"))


def test_stream_resumes_after_a_broken_link_and_from_a_checkpoint(replica, redis):
    source = redis.client()
    source.pipeline([("SELECT", 2), ("INCR", "n"), ("WAIT", 1, 0),
                     ("CLIENT", "KILL", "TYPE", "replica"), ("INCR", "n"), ("WAIT", 1, 0)])
    replica.client()("SAVE")
    replica.stop()
    source("INCR", "n")
    assert_same(replica.start(), redis)
    assert syncs(redis) == (1, 2)
    assert replication_info(replica)["master_replid"] == replication_info(redis)["master_replid"]


def test_outage_beyond_the_backlog_takes_a_full_sync(replica, redis):
    replica.stop()
    redis.client().pipeline([("SET", i, "v" * 100_000) for i in range(30)])
    assert_same(replica.start(), redis)
    assert syncs(redis) == (2, 0)


def wait_for_key(server: Server, key: str) -> None:
    def has_it() -> bool:
        with Client(server.port) as client:
            return client.pipeline([("EXISTS", key)]) == [1]
    wait_until(has_it, f"{key} to arrive")


def test_a_further_replica_keeps_its_data_when_another_redis_is_followed(make_server, make_redis,
                                                                         redis, replica):
    further = make_replica_of_cairn(make_server, replica)
    redis.client()("SET", "early", 1)
    wait_for_key(further, "early")
    replica.client()("REPLICAOF", "127.0.0.1", make_redis().port)
    wait_for_refusal(further, "unrelated")
    assert further.client()("GET", "early") == b"1"


def test_a_further_replica_follows_a_full_sync_from_the_same_redis(make_server, redis, replica):
    further = make_replica_of_cairn(make_server, replica)
    redis.client()("SET", "early", 1)
    wait_for_key(further, "early")
    replica.stop()
    redis.client().pipeline([("SET", i, "v" * 100_000) for i in range(30)])
    assert_same(replica.start(), redis)
    redis.client()("SET", "late", 1)
    wait_for_key(further, "late")
    assert read_contents(further.client()) == read_contents(redis.client())
    assert syncs(redis)[0] == 2 and not list(further.dir.glob("dropped-*"))
    replica.stop()
    run_tool("cairn-recover", "check", replica.dir)


def test_replica_follows_a_failover_of_redis(make_server, make_redis, redis):
    """It hangs off a replica of Redis, whose stream begins with no SELECT."""
    source = redis.client()
    middle = make_redis(replicaof=["127.0.0.1", redis.port])
    wait_for_link(middle, redis)
    source.pipeline([("SELECT", 5), ("INCR", "n"), ("WAIT", 1, 0)])
    replica = make_replica(make_server, middle)
    source.pipeline([("INCR", "n"), ("WAIT", 1, 0)])
    middle.client().pipeline([("REPLICAOF", "NO", "ONE"), ("SET", "after", 1)])
    assert_same(replica, middle)
    assert syncs(middle)[0] == 1


def test_redis_that_restarts_empty_does_not_wipe_the_replica(replica, redis):
    redis.client().pipeline([("SET", "k", 1), ("WAIT", 1, 0)])
    redis.restart()
    assert "repeating REPLICAOF" in wait_for_halt(replica)
    client = replica.client()
    assert client("GET", "k") == b"1"
    client("REPLICAOF", "127.0.0.1", redis.port)
    assert_same(replica, redis)


def test_a_restored_backup_follows_only_when_told_to(make_server, replica, redis, tmp_path):
    source = redis.client()
    source.pipeline([("SET", "k", 1), ("WAIT", 1, 0)])
    run_tool("cairn-recover", "backup", replica.dir, "--to", tmp_path / "backup")
    source("DEL", "k")
    restored = make_server(dir=tmp_path / "backup", replicaof=["127.0.0.1", redis.port])
    assert "not known to be from there" in wait_for_halt(restored)
    assert restored.client()("GET", "k") == b"1"
    restored.client()("REPLICAOF", "127.0.0.1", redis.port)
    assert_same(restored, redis)
    assert syncs(redis) == (1, 1)


def test_writes_are_logged_as_the_primarys_and_vouched_for(replica, redis):
    source = redis.client()
    source.pipeline([("MULTI",), ("SET", "a", 1), ("SET", "b", 2), ("EXEC",)])
    assert source("WAITAOF", 0, 1, 0) == [0, 1]
    lines = run_tool("cairn-aof", "dump", replica.dir).stdout.splitlines()
    writes = [line for line in lines if " SET " in line]
    assert len(writes) == 2 and len({line.split()[0] for line in writes}) == 1
    assert "primary" in writes[0] and f"127.0.0.1:{redis.port}" in writes[0]


def test_messages_and_writes_reach_readers_and_a_further_replica(make_server, replica, redis):
    further = make_replica_of_cairn(make_server, replica)
    listeners = [server.client() for server in (replica, further)]
    for listener in listeners:
        listener("SUBSCRIBE", "news")
    reader, monitor = replica.client(), replica.client()
    reader.send("XREAD", "BLOCK", 0, "STREAMS", "s", 0)
    monitor("MONITOR")
    redis.client().pipeline([("XADD", "s", "1-1", "f", "v"), ("PUBLISH", "news", "hello")])
    assert [listener.read()[2] for listener in listeners] == [b"hello", b"hello"]
    assert reader.read() == [[b"s", [[b"1-1", [b"f", b"v"]]]]]
    wait_until(lambda: 'master] "XADD"' in monitor.read(), "MONITOR to show the write")
    assert further.client()("XLEN", "s") == 1


def make_replica_of_cairn(make_server, primary: Server) -> Server:
    further = make_server(replicaof=["127.0.0.1", primary.port])
    wait_until(lambda: replication_info(further)["master_link_status"] == "up", "the link")
    return further


def test_only_the_primary_expires_keys(make_server, make_redis):
    redis = make_redis(enable_debug_command="yes")
    source = redis.client()
    source.pipeline([("DEBUG", "SET-ACTIVE-EXPIRE", 0), ("SET", "early", 1, "PX", 1)])
    replica = make_replica(make_server, redis)
    source.pipeline([("SET", "late", 1, "PX", 1), ("WAIT", 1, 0)])
    client = replica.restart()
    wait_until(lambda: client("MGET", "early", "late") == [None, None], "the deadlines")
    assert client("DBSIZE") == 2
    source.pipeline([("GET", "early"), ("SET", "k", 1), ("WAIT", 1, 0)])
    assert client("DBSIZE") == 2 and client("EXISTS", "k")
    client("REPLICAOF", "NO", "ONE")
    wait_until(lambda: client("DBSIZE") == 1, "the new primary to expire the key")


def test_what_cairn_lacks_stops_replication_and_is_named(replica, redis):
    source, client = redis.client(), replica.client()
    source.pipeline([("SET", "before", 1), ("ARSET", "array", 0, "v"), ("SET", "after", 1)])
    assert "the command ARSET array" in wait_for_halt(replica)
    assert replication_info(replica)["slave_priority"] == 0
    client("REPLICAOF", "127.0.0.1", redis.port)
    assert "the key array in database 0, an array" in wait_for_halt(replica)
    assert client("KEYS", "*") == [b"before"] and not list(replica.dir.glob("incoming*"))

    client.pipeline([("CONFIG", "SET", "import-skip-unsupported", "yes"),
                     ("REPLICAOF", "127.0.0.1", redis.port)])
    wait_for_link(replica, redis)
    source.pipeline([("ARSET", "array", 1, "v"), ("SET", "last", 1), ("WAIT", 1, 0)])
    assert sorted(client("KEYS", "*")) == [b"after", b"before", b"last"]
    assert "Left out the key array" in replica.log and "Left out the command ARSET" in replica.log


def test_a_full_disk_holds_the_stream_back_and_stops_a_full_sync(make_server, redis, tmp_path):
    source = redis.client()
    with small_disk(tmp_path / "disk", 16) as disk:
        replica = make_replica(make_server, redis, dir=disk / "data")
        client = replica.client()
        ballast = fill_disk(disk)
        source.pipeline([("SET", i, os.urandom(100_000)) for i in range(30)])
        wait_until(lambda: client.info("persistence")["cairn_refused_writes"])
        assert client("DBSIZE") < 30 and source("WAIT", 1, 50) == 0
        ballast.unlink()
        assert_same(replica, redis)
        assert syncs(redis) == (1, 0)

        client.pipeline([("REPLICAOF", "NO", "ONE"), ("SET", "own", 1)])
        source("SET", "too big", os.urandom(16_000_000))
        client("REPLICAOF", "127.0.0.1", redis.port)
        assert "No space left" in wait_for_halt(replica)
        assert client("DBSIZE") == 31 and not list(replica.dir.glob("incoming*"))
        replica.kill()


def test_a_user_with_the_right_to_replicate_logs_in(make_server, make_redis):
    redis = make_redis(requirepass="secret")
    source = redis.client()
    source.pipeline([("AUTH", "secret"), ("SET", "k", 1),
                     ("ACL", "SETUSER", "copier", "on", ">word", "+psync", "+replconf", "+ping")])
    replica = make_server(replicaof=["127.0.0.1", redis.port], masteruser="copier", masterauth="no")
    wait_until(lambda: "WRONGPASS" in replication_info(replica).get("cairn_link_error", ""))
    client = replica.client()
    client("CONFIG", "SET", "masterauth", "word")
    wait_for_link(replica, redis)
    assert client("GET", "k") == b"1"


def test_a_password_that_redis_repeats_is_not_shown(make_server, make_redis):
    redis = make_redis(rename_command=["AUTH", "LOGIN"])
    replica = make_server(replicaof=["127.0.0.1", redis.port], masterauth="hush-hush")
    trouble = wait_until(lambda: replication_info(replica).get("cairn_link_error"))
    assert "unknown command" in trouble and "hush" not in trouble + replica.log


def test_promotion_during_a_full_sync_keeps_the_old_data(server, make_redis):
    redis = make_redis(rdb_key_save_delay=100_000)
    redis.client().pipeline([("SET", i, i) for i in range(300)])
    client = server.client()
    client.pipeline([("SET", "old", 1), ("REPLICAOF", "127.0.0.1", redis.port)])
    wait_until(lambda: replication_info(server)["master_sync_in_progress"], "the sync")
    assert client("GET", "old") == b"1"
    assert client.pipeline([("REPLICAOF", "NO", "ONE"), ("INCR", "old")]) == ["OK", 2]
    assert not list(server.dir.glob("incoming*"))
    redis.stop()  # and its fork with it


def test_the_link_can_use_tls(make_server, make_redis, tmp_path):
    authority = Authority(tmp_path / "certificates")
    redis = authority.secure(make_redis(start=False)).start()
    source = redis.client()
    source.pipeline([("SET", i, os.urandom(10_000)) for i in range(100)])
    replica = authority.secure(make_server(start=False, tls_replication="yes"))
    replica.start(replicaof=["127.0.0.1", redis.settings["tls_port"]])
    source("WAIT", 1, 0)
    source.pipeline([("SET", "big", os.urandom(3_000_000)), ("WAIT", 1, 0)])
    assert read_contents(replica.client()) == read_contents(source)


def test_a_move_under_a_queues_load_loses_no_job(server, redis):
    queue = move_under_load(redis, server, jobs=100)
    server.restart()
    assert count_faults(queue, server) == 0
    assert 200 <= redis.client()("DBSIZE") < server.client()("DBSIZE")
