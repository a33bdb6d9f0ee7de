"""Replicas beside the other features, and under an operator's tools."""
import shutil

import pytest

from tests.integration.storage import fill, holds, wait_for_checkpoint
from tests.support import ROOT, Push, run_tool, wait_until
from tests.support.dumps import value_in, wait_for_saves
from tests.support.folders import checkpoints, fill_disk, following, small_disk
from tests.support.replicas import (make_awaited_replica, make_group, make_replica,
                                    replication_info, stopped, wait_for_link, wait_for_primary,
                                    wait_for_refusal)
from tests.support.tls import Authority
from tests.support.undoing import last_lsn, undo

LIBRARY = """#!lua name=lib
redis.register_function{function_name='f', callback=function() return %d end, flags={'no-writes'}}
"""


@pytest.fixture
def primary(make_server):
    return make_server(enable_debug_command="yes", replica_ack_timeout=30000)


@pytest.fixture
def replica(make_server, primary):
    return make_awaited_replica(make_server, primary, enable_debug_command="yes")


def assert_same(replica, primary):
    wait_for_link(replica, primary)
    assert replica.client()("DEBUG", "DIGEST") == primary.client()("DEBUG", "DIGEST")


def test_only_the_primary_evicts(primary, replica):
    writer, reader = primary.client(), replica.client()
    reader("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", 1)
    fill(writer, 3000, size=1000)
    assert reader("DBSIZE") == 3000
    writer("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", 2_000_000)
    fill(writer, 100, prefix="more")
    assert writer("DBSIZE") < 3000
    writer("CONFIG", "SET", "maxmemory", 0)  # or it may still evict between the two digests
    assert_same(replica, primary)
    reader("REPLICAOF", "NO", "ONE")
    reader.pipeline([["SET", "k", 1]])
    wait_until(lambda: reader("DBSIZE") == 0)


def test_relaxed_writes_reach_a_replica_without_the_sync_of_each_second(primary, replica):
    writer, reader = primary.client(), replica.client()
    writer("CONFIG", "SET", "relaxed-keys", "cache:*")

    def relay():
        count = int(reader("GET", "cache:n") or 0)
        writer("SET", "cache:n", count + 1)
        return count == 60
    wait_until(relay, "each write to follow the arrival of the last")


def test_a_promoted_replica_expires_what_was_due(primary, replica):
    primary.client().pipeline([["MULTI"], ["SET", "k", 1, "PX", 50], ["HSET", "h", "f", 1],
                               ["HPEXPIRE", "h", 50, "FIELDS", 1, "f"],
                               ["CLIENT", "PAUSE", 30000, "WRITE"], ["EXEC"]])
    primary.kill()
    client = replica.client()
    assert client("DBSIZE") == 2
    client("REPLICAOF", "NO", "ONE")
    wait_until(lambda: client("DBSIZE") == 0)


def test_functions_and_cached_keys_follow_the_stream_and_a_full_sync(make_server, primary, replica):
    writer, reader, watcher = primary.client(), replica.client(3), replica.client()
    writer.pipeline([["FUNCTION", "LOAD", LIBRARY % 1], ["SET", "k", 1]])
    reader("CLIENT", "TRACKING", "ON")
    assert (reader("FCALL_RO", "f", 0), reader("GET", "k")) == (1, b"1")
    writer("SET", "k", 2)
    assert reader.read() == Push([b"invalidate", [b"k"]])
    reader("GET", "k")
    watcher("WATCH", "k")

    other = make_server()
    other.client().pipeline([["FUNCTION", "LOAD", LIBRARY % 2], ["SET", "k", 3]])
    replica.client()("REPLICAOF", "127.0.0.1", other.port)
    wait_for_link(replica, other)
    assert [reader.read(), reader.read()] == [Push([b"invalidate", None])] * 2  # around the load
    assert watcher.pipeline([["MULTI"], ["EXEC"]])[1] is None
    assert (reader("FCALL_RO", "f", 0), reader("GET", "k")) == (2, b"3")
    other.client()("DEL", "k")
    assert reader.read() == Push([b"invalidate", [b"k"]])


def test_a_full_sync_over_tls(make_server, tmp_path):
    authority = Authority(tmp_path / "tls")
    primary = authority.secure(make_server(start=False)).start()
    values = fill(primary.client(), 3000, size=1000)
    replica = authority.secure(make_server(start=False)).start(
        tls_replication="yes", replicaof=["127.0.0.1", primary.settings["tls_port"]])
    wait_until(lambda: replication_info(primary).get("cairn_awaited_replicas") == 1)
    values |= fill(primary.client(), 20, size=300_000, prefix="late")
    assert holds(replica.client(), values)
    assert f"port={replica.settings['tls_port']}," in replication_info(primary)["slave0"]


def test_a_replica_with_a_full_disk_catches_up_when_there_is_room(make_server, tmp_path):
    primary = make_server(replica_ack_timeout=50)
    with small_disk(tmp_path / "disk", 16) as disk:
        replica = make_replica(make_server, primary, dir=disk / "data")
        ballast = fill_disk(disk)
        values = fill(primary.client(), 30, size=100_000)
        assert replica.client()("DBSIZE") < 30
        ballast.unlink()
        wait_for_link(replica, primary)
        assert holds(replica.client(), values)
        replica.kill()


def test_failover_is_given_up_if_the_replica_cannot_save_its_promotion(primary, replica):
    (replica.dir / "REPLICATION.tmp").mkdir()
    assert primary.client().pipeline([["FAILOVER"], ["SET", "k", 1]]) == ["OK", "OK"]
    wait_for_link(replica, primary)
    assert "cannot take over" in replica.log


def test_a_full_sync_without_room_keeps_the_old_data(make_server, primary, tmp_path):
    values = fill(primary.client(), 30, size=100_000)
    with small_disk(tmp_path / "disk", 16) as disk:
        replica = make_server(dir=disk / "data")
        client = replica.client()
        client("SET", "old", 1)
        ballast = fill_disk(disk, leaving_bytes=1_000_000)
        client("REPLICAOF", "127.0.0.1", primary.port)
        wait_for_refusal(replica, "No space")
        assert client("KEYS", "*") == [b"old"]
        ballast.unlink()
        wait_for_link(replica, primary)
        assert holds(client, values)
        replica.kill()


def test_undo_goes_through_the_primary_also_after_a_failover(primary, replica):
    client = primary.client()
    values = fill(client, 10)
    client("FLUSHALL")
    flush = last_lsn(client)
    refused = run_tool("cairn-recover", "undo", replica.dir, "--port", replica.port, "--lsn", flush,
                       status=1)
    assert "replica" in refused.stderr
    replica.client()("BGREWRITEAOF")
    wait_for_checkpoint(replica.client())
    assert list(replica.dir.glob("flush-*"))
    client("FAILOVER")
    wait_for_link(primary, replica)
    assert undo(replica, "--lsn", flush)["restored"] == 10
    wait_for_link(primary, replica)
    assert holds(client, values)


def test_a_backup_notices_that_its_source_has_dropped_writes(primary, replica, tmp_path):
    fill(primary.client(), 3)
    replica.stop()
    primary.client()("SET", "dropped", 1)
    run_tool("cairn-recover", "backup", primary.dir, "--to", tmp_path / "copy")
    primary.kill()
    replica.start().client()("REPLICAOF", "NO", "ONE")
    fill(replica.client(), 3, prefix="new")
    primary.start().client()("REPLICAOF", "127.0.0.1", replica.port)
    wait_for_link(primary, replica)
    run = run_tool("cairn-recover", "backup", primary.dir, "--to", tmp_path / "copy", status=1)
    assert "not in the source's log" in run.stderr
    run_tool("cairn-recover", "check", tmp_path / "copy")


@pytest.mark.parametrize("begins_segment", [False, True])
def test_follow_ends_when_its_source_drops_writes(primary, replica, tmp_path, begins_segment):
    fill(primary.client(), 3)
    replica.stop()
    (primary.restart() if begins_segment else primary.client())("SET", "dropped", 1)
    with following(primary.dir, tmp_path / "copy") as follower:
        follower.stdout.readline()
        primary.kill()
        replica.start().client()("REPLICAOF", "NO", "ONE")
        fill(replica.client(), 3, prefix="new")
        primary.start().client()("REPLICAOF", "127.0.0.1", replica.port)
        complaint = follower.communicate(timeout=30)[1]
    assert b"ends at LSN 4; go on into a new folder" in complaint and b"salvage" not in complaint
    run_tool("cairn-recover", "check", tmp_path / "copy")


def test_a_rewound_primary_replaces_a_replica_only_with_consent(primary, replica, tmp_path):
    fill(primary.client(), 5)
    primary.stop()
    run_tool("cairn-recover", "replay", primary.dir, "--to", tmp_path / "new", "--until", 2)
    fill(primary.start(dir=tmp_path / "new").client(), 5, prefix="new")
    wait_for_refusal(replica, "unrelated")
    replica.client()("REPLICAOF", "127.0.0.1", primary.port)
    assert_same(replica, primary)


def test_a_group_is_restored_from_the_backup_of_a_replica(make_server, tmp_path):
    members = make_group(make_server)
    values = fill(members[0].client(), 5)
    wait_for_link(members[2], members[0])
    run_tool("cairn-recover", "backup", members[2].dir, "--to", tmp_path / "copy")
    members[0].client()("FLUSHALL")
    for member in members:
        member.stop()
        shutil.rmtree(member.dir)
    shutil.copytree(tmp_path / "copy", members[1].dir)
    assert wait_for_primary([member.start() for member in members]) is members[1]
    assert holds(members[0].client(), values)


def restore_dump(make_server, server):
    """Has a stopped server take its data from a dump."""
    other = make_server()
    other.client().pipeline([["SET", "k", "restored"], ["SAVE"]])
    shutil.copy(other.dir / "dump.rdb", server.dir)
    run_tool("cairn-recover", "resolve", server.dir, "--keep", "redis")


def test_a_dump_restored_on_the_primary_needs_the_replicas_consent(make_server, primary, replica):
    primary.client()("SET", "k", "old")
    primary.stop()
    restore_dump(make_server, primary)
    assert primary.start().client()("GET", "k") == b"restored"
    wait_for_refusal(replica, "unrelated")
    replica.client()("REPLICAOF", "127.0.0.1", primary.port)
    assert_same(replica, primary)


def test_a_dump_restored_on_a_replica_does_not_pass_for_the_primarys(make_server, primary, replica):
    client = primary.client()
    client("SET", "k", "old")
    replica.stop()
    restore_dump(make_server, replica)
    client("SET", "a", 1), client("SET", "b", 1)
    assert_same(replica.start(), primary)


def test_the_folder_of_0_1_0_feeds_a_replica(make_server, tmp_path):
    folder = shutil.copytree(ROOT / "tests/integration/releases/0.1.0/data", tmp_path / "old")
    primary = make_server(dir=folder, enable_debug_command="yes")
    replica = make_replica(make_server, primary, enable_debug_command="yes")
    primary.client()("SET", "new", 1)
    replica.restart()
    assert_same(replica, primary)
    run_tool("cairn-aof", "verify", replica.dir)


def test_a_dump_waits_until_its_writes_are_committed(primary, replica):
    client = primary.client()
    with stopped(replica):
        client.send_raw(b"SET k v\r\nBGSAVE\r\n")
        wait_until((primary.dir / "cairn-dump.tmp").exists, "the dump's draft")
        assert not client.has_reply(0.2) and not (primary.dir / "dump.rdb").exists()
    assert wait_for_saves(primary.client()) == "ok"
    assert value_in(primary.dir / "dump.rdb", "k") == b"v"


def test_a_dump_fails_if_its_writes_stay_uncommitted(primary, replica):
    with stopped(replica):
        primary.client().send_raw(b"SET k v\r\nBGSAVE\r\n")
        watcher = primary.client()
        wait_until(lambda: watcher.info("persistence")["rdb_last_bgsave_status"] == "err")
    assert not list(primary.dir.glob("*dump*"))


def test_a_purge_ends_once_its_checkpoint_is_committed(primary, replica):
    client = primary.client()
    client.pipeline([["SET", "k", "secret"], ["BGREWRITEAOF"]])
    wait_for_checkpoint(client)
    client("CONFIG", "SET", "history-keep", 0, "checkpoint-keep", 1)
    with stopped(replica):
        primary.client().send_raw(b"DEL k\r\nBGREWRITEAOF\r\n")
        wait_until(lambda: primary.log.count("Checkpoint done") == 2)
        assert len(checkpoints(primary.dir)) == 2
    wait_until(lambda: len(checkpoints(primary.dir)) == 1, "the old checkpoint to go")
