"""When the server writes dump.rdb, and that Redis and Valkey load what it writes."""
import os
import random
import shutil
import stat
import time
from pathlib import Path

import pytest

from tests.integration.redis_files import make
from tests.support import RedisServer, run_tool, wait_until
from tests.support.contents import read_contents
from tests.support.dumps import loaded, value_in, wait_for_saves
from tests.support.folders import checkpoints

REDIS_DUMP = Path(__file__).parent / "redis_files/redis-7.2/rdb/dump.rdb"


@pytest.fixture
def moved(make_server):
    """A server that has taken over a dump of Redis's."""
    def start(**settings):
        server = make_server(start=False, **settings)
        server.dir.mkdir()
        shutil.copy(REDIS_DUMP, server.dir)
        return server.start()
    return start


@pytest.fixture
def server(make_server):
    return make_server(enable_protected_configs="local")


def fill_big_values(client):
    noise = random.Random(1).randbytes
    client("SET", "noise", noise(300_000))
    client("SET", "text", b"".join(b'{"id":%d,"ok":true},' % i for i in range(60_000)))
    client("SETBIT", "sparse", 40_000_000, 1)
    client("SETRANGE", "zeros", 200_000, b"\0")
    client("RPUSH", "long elements", "a", noise(16_378), 1, "b" * 100_000, "c")
    for start in range(0, 20_000, 1000):
        numbers = range(start, start + 1000)
        client("RPUSH", "big list", *[f"item {i}" if i % 3 else i for i in numbers])
        client("SADD", "big set", *[f"member {i}" for i in numbers])
        client("ZADD", "big zset", *[word for i in numbers for word in (i / 7, f"member {i}")])
        client("HSET", "big hash", *[word for i in numbers for word in (f"field {i}", i)])
    client("HSET", "wide hash", *[word for i in range(500) for word in (i, f"{i:x<60}")])
    client.pipeline([("XADD", "big stream", f"{i + 1}-0", "n", i) for i in range(20_000)])
    client("XGROUP", "CREATE", "big stream", "g", 0)
    client("XREADGROUP", "GROUP", "g", "c", "COUNT", 9000, "STREAMS", "big stream", ">")


def give_deadlines(client):
    client("HEXPIRE", "big hash", 100_000, "FIELDS", 1, "field 7")
    client("HSET", "small hash", "a", 1, "b", 2)
    client("HEXPIRE", "small hash", 100_000, "FIELDS", 1, "b")


def test_a_backup_script_gets_the_latest_data(moved):
    server = moved()
    client, dump = server.client(), server.dir / "dump.rdb"
    dump.chmod(0o640)
    client("SET", "k", "new")
    before = client("LASTSAVE")
    wait_until(lambda: time.time() >= before + 1, "the next second")
    assert client("BGSAVE") == "Background saving started"
    wait_until(lambda: client("LASTSAVE") > before, "LASTSAVE to move")
    assert value_in(dump, "k") == b"new" and stat.S_IMODE(dump.stat().st_mode) == 0o640
    client("SET", "k", "newer")
    client("SAVE")
    assert value_in(dump, "k") == b"newer"
    kept, = server.dir.glob("dump.rdb.*")
    assert kept.read_bytes() == REDIS_DUMP.read_bytes() and kept.name in server.log
    assert server.restart()("GET", "k") == b"newer"


@pytest.mark.redis
def test_the_highest_deadline_is_the_same_in_redis(server):
    client, highest = server.client(), 2**63 - 1
    client("SET", "k", "v", "PXAT", highest)
    client("SAVE")
    with loaded(server.dir / "dump.rdb", "redis") as redis:
        assert redis("PEXPIRETIME", "k") == client("PEXPIRETIME", "k") == highest


@pytest.mark.redis
@pytest.mark.parametrize("peer, plain", [("redis", "no"), ("redis", "yes"), ("valkey", "no")])
def test_peers_load_a_dump_of_every_type(make_server, peer, plain):
    packs = "no" if plain == "yes" else "yes"
    server = make_server(rdbcompression=packs, rdbchecksum=packs, appendfsync="no")
    client, dump = server.client(), server.dir / "dump.rdb"
    make.fill_collections(client)
    make.fill_streams(client)
    fill_big_values(client)
    if peer == "redis":
        give_deadlines(client)
    client("SAVE")
    with loaded(dump, peer) as theirs:
        assert read_contents(theirs) == read_contents(client)
    is_plain = plain == "yes"
    assert (dump.stat().st_size > 5_000_000, dump.read_bytes()[-8:] == bytes(8)) == (is_plain,) * 2


@pytest.mark.redis
def test_field_deadlines_go_back_to_valkey_if_they_came_from_it(make_server, tmp_path):
    server = make_server(start=False)
    shutil.copytree(REDIS_DUMP.parents[2] / "valkey-9.1/rdb", server.dir)
    client = server.start().client()
    fill_big_values(client)
    give_deadlines(client)
    client("SAVE")
    run_tool("cairn-recover", "export", server.dir, "--rdb", tmp_path / "out.rdb", "--valkey")
    for dump in server.dir / "dump.rdb", tmp_path / "out.rdb":
        with loaded(dump, "valkey") as theirs:
            assert read_contents(theirs) == read_contents(client)


def test_bgrewriteaof_leaves_the_dump_and_is_no_save(moved):
    server = moved()
    client = server.client()
    client("SET", "k", "v")
    client("BGREWRITEAOF")
    wait_until(lambda: client.info("persistence")["aof_rewrites"] == 1, "the checkpoint")
    info = client.info("persistence")
    assert (info["rdb_saves"], info["rdb_changes_since_last_save"]) == (0, 1)
    assert (server.dir / "dump.rdb").read_bytes() == REDIS_DUMP.read_bytes()


def test_bgsave_behind_a_checkpoint_still_writes_the_dump(server, client):
    client("SET", "k", "v")
    client.pipeline([("BGREWRITEAOF",), ("BGSAVE", "SCHEDULE")])
    assert wait_for_saves(client) == "ok" and value_in(server.dir / "dump.rdb", "k") == b"v"


def test_an_empty_dbfilename_turns_dumps_off(make_server):
    server = make_server(dbfilename="")
    server.client()("SET", "k", "v")
    server.client()("SAVE")
    assert checkpoints(server.dir) and not list(server.dir.glob("*.rdb"))


def test_a_rule_keeps_a_dump_current_but_makes_none(make_server, moved):
    servers = moved(save="1 1"), make_server(save="1 1")
    for server in servers:
        server.client()("SET", "k", "v")
    for server in servers:
        wait_until(lambda: server.client().info("persistence")["rdb_saves"], "the rule")
    assert value_in(servers[0].dir / "dump.rdb", "k") == b"v"
    assert not (servers[1].dir / "dump.rdb").exists()


def test_a_dump_that_a_crash_left_behind_is_caught_up(moved):
    server = moved()
    client = server.client()
    client("SET", "k", "v")
    client("BGREWRITEAOF")
    wait_until(lambda: client.info("persistence")["aof_rewrites"], "the checkpoint")
    client = server.restart(save="1 1")
    wait_until(lambda: client.info("persistence")["rdb_saves"], "the rule")
    assert value_in(server.dir / "dump.rdb", "k") == b"v"


@pytest.mark.parametrize("settings, how, saves", [
    ({}, [], True), ({"appendonly": "no"}, [], True), ({"save": ""}, ["SAVE"], True),
    ({}, ["NOSAVE"], False), ({"save": ""}, [], False)])
def test_a_shutdown_saves_where_redis_would(moved, settings, how, saves):
    server = moved(**settings)
    client = server.client()
    client("SET", "k", "v")
    client.send("SHUTDOWN", *how)
    assert server.wait() == 0
    assert value_in(server.dir / "dump.rdb", "k") == (b"v" if saves else None)
    assert server.start().client()("GET", "k") == b"v"


@pytest.mark.parametrize("command", ["BGREWRITEAOF", "CONFIG SET appendonly yes"])
def test_a_shutdown_saves_what_only_a_checkpoint_has(moved, command):
    server = moved(appendonly="no")
    client = server.client()
    client("SET", "k", "v")
    client(*command.split())
    wait_until(lambda: client.info("persistence")["aof_rewrites"], "the checkpoint")
    server.stop()
    assert value_in(server.dir / "dump.rdb", "k") == b"v"


def test_flushall_and_shutdown_empty_the_dump_but_spare_the_history(moved, make_server):
    server, undone = moved(checkpoint_keep=1), make_server(start=False)
    client = server.client()
    before = read_contents(client)
    client("FLUSHALL")
    wait_until(lambda: client.info("persistence")["rdb_saves"], "the save")
    with loaded(server.dir / "dump.rdb") as reader:
        assert read_contents(reader) == {}
    client("SET", "k", "v")
    server.stop()
    run_tool("cairn-recover", "replay", server.dir, "--to", undone.dir, "--until", "lsn:1")
    assert read_contents(undone.start().client()) == before


def test_flushall_is_saved_when_there_is_no_log(make_server):
    server = make_server(appendonly="no")
    client = server.client()
    client.pipeline([("SET", "k", "v"), ("SAVE",), ("FLUSHALL",)])
    wait_until(lambda: client.info("persistence")["rdb_saves"] == 2, "the save")
    assert server.restart()("DBSIZE") == 0


def test_config_set_dbfilename_makes_a_backup_under_another_name(server, client):
    client("SET", "k", "old")
    client("CONFIG", "SET", "dbfilename", "monday.rdb")
    client("SAVE")
    client("CONFIG", "SET", "dbfilename", "dump.rdb")
    client("SET", "k", "new")
    assert value_in(server.dir / "monday.rdb", "k") == b"old"
    assert server.restart()("GET", "k") == b"new"
    server.stop()
    assert "was not the `dbfilename`" in server.start_refused(dbfilename="monday.rdb").log


@pytest.mark.parametrize("restart_with", ["dump.rdb", "other.rdb"])
def test_a_restart_may_have_either_name_after_config_set(server, client, restart_with):
    client.pipeline([("SET", "k", 1), ("SAVE",), ("CONFIG", "SET", "dbfilename", "other.rdb"),
                     ("SET", "k", 2), ("SAVE",), ("SET", "k", 3)])
    assert (server.dir / "other.rdb").exists()
    assert server.restart(dbfilename=restart_with)("GET", "k") == b"3"


def test_dbfilename_cannot_harm_another_file(server, client):
    for name in "../x.rdb", "HEAD", "REDIS-FILES", "log-00000000000000000001.aof", "x" * 300:
        assert "dbfilename" in client.error("CONFIG", "SET", "dbfilename", name)
    assert client("CONFIG", "GET", "dbfilename")[1] == b"dump.rdb"
    (server.dir / "notes.txt").write_text("mine")
    client("CONFIG", "SET", "dbfilename", "notes.txt")
    assert "not a dump" in client.error("SAVE")
    assert (server.dir / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("saved_before", [False, True])
def test_a_dump_that_another_server_writes_is_left_alone(server, client, saved_before):
    dump = server.dir / "dump.rdb"
    client("SET", "k", "v")
    if saved_before:
        client("SAVE")
    shutil.copy(REDIS_DUMP, dump)
    client("SET", "k", "later")
    client("BGSAVE")
    assert wait_for_saves(client) == "err" and "perhaps another server" in server.log
    assert "left alone" in client.error("SAVE") and client("SET", "k", "last") == "OK"
    server.stop()
    assert dump.read_bytes() == REDIS_DUMP.read_bytes()


def test_a_dump_that_was_touched_or_moved_away_is_written_again(server, client):
    dump = server.dir / "dump.rdb"
    for change in os.utime, os.unlink:
        client("SAVE")
        change(dump)
        client("SET", "k", change.__name__)
        client("SAVE")
        assert value_in(dump, "k") == change.__name__.encode()
    assert not list(server.dir.glob("dump.rdb.*"))


def test_debug_reload_saves_and_reads_the_dump_back(make_server):
    server = make_server(enable_debug_command="yes")
    client = server.client()
    make.fill_streams(client)
    client("SET", "k", "v")
    used = client.info("memory")["used_memory_dataset"]
    assert client("DEBUG", "RELOAD") == "OK" and value_in(server.dir / "dump.rdb", "k") == b"v"
    assert client.info("memory")["used_memory_dataset"] == used
    assert client("DEBUG", "RELOAD", "NOSAVE") == "OK"
    client("SET", "k", "newer")
    assert "cairn-recover resolve" in client.error("DEBUG", "RELOAD", "NOSAVE")
    assert client("GET", "k") == b"newer" and value_in(server.dir / "dump.rdb", "k") == b"v"
    assert client("DEBUG", "RELOAD", "MERGE", "NOFLUSH") == "OK"
    assert value_in(server.dir / "dump.rdb", "k") == b"newer"
    assert "only supports" in client.error("DEBUG", "RELOAD", "NOW")
    assert "not allowed" in make_server().client().error("DEBUG", "RELOAD")


def test_a_save_before_any_write_leaves_a_usable_folder(server, client, tmp_path):
    client("SAVE")
    run_tool("cairn-recover", "check", server.dir)
    assert server.restart()("DBSIZE") == 0 and "Took over" not in server.log


def test_without_dir_the_dump_in_the_working_directory_is_kept_current(make_server):
    server = make_server(start=False, dir=None)
    shutil.copy(REDIS_DUMP, server.scratch)
    client = server.start().client()
    client("SET", "k", "v")
    client("SAVE")
    for folder in server.scratch, server.scratch / "cairn-data":
        assert value_in(folder / "dump.rdb", "k") == b"v"
    assert server.restart()("GET", "k") == b"v"
    server.stop()
    shutil.copy(REDIS_DUMP, server.scratch)
    assert "dump.rdb in the working directory has changed" in server.start_refused().log


@pytest.mark.redis
@pytest.mark.parametrize("appendonly", ["yes", "no"])
@pytest.mark.parametrize("peer, names", [
    ("redis", {}), ("valkey", {}),
    ("redis", {"dbfilename": "d b", "appendfilename": "a o f", "appenddirname": "logs"})])
def test_the_way_back_works_under_either_appendonly(make_server, peer, names, appendonly):
    server = make_server(start=False)
    shutil.copytree(REDIS_DUMP.parents[1] / "aof", server.dir)
    client = server.start().client()
    client("SET", "k", "new")
    theirs = make_server(kind=RedisServer, peer=peer, start=False, appendonly=appendonly, **names)
    options = [word for name, value in names.items() for word in (f"--{name}", value)]
    run_tool("cairn-recover", "export", server.dir, "--to", theirs.dir, *options)
    assert read_contents(theirs.start().client()) == read_contents(client)
    assert "not empty" in run_tool("cairn-recover", "export", server.dir, "--to", theirs.dir,
                                   status=1).stderr
