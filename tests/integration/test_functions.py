"""Function libraries: their durability, the tools, and the limits of loading and running."""
import json
import shutil

import pytest

from tests.support import RedisServer, run_tool, wait_until
from tests.support.folders import flip_bit, segments
from tests.support.replicas import replication_info
from tests.support.undoing import undo


def library(name, **functions):
    return f"#!lua name={name}\n" + "\n".join(
        f"redis.register_function('{function}', function(keys, args) {body} end)"
        for function, body in functions.items())


def big_library(letter):
    """It holds 3 MB, which it makes in one step."""
    return (f"#!lua name=a\nlocal big = ('{letter}'):rep(3e6) "
            "redis.register_function('f', function() return #big end)")


def change_libraries(client, checkpoint=lambda: None):
    """Leaves `moved` and `count`, by way of every command that changes libraries."""
    client("FUNCTION", "LOAD", library("flushed", gone="return 0"))
    client("FUNCTION", "FLUSH")
    client("FUNCTION", "LOAD", library("a", count="return redis.call('INCR', keys[1])"))
    client("FUNCTION", "LOAD", library("b", moved="return 'b'"))
    dump = client("FUNCTION", "DUMP")
    client("FUNCTION", "LOAD", library("deleted", gone="return 0"))
    checkpoint()
    client("FUNCTION", "LOAD", "REPLACE", library("b", other="return 0"))
    client("FUNCTION", "LOAD", "REPLACE", library("a", moved="return 'a'"))
    client("FUNCTION", "RESTORE", dump, "REPLACE")
    client("FUNCTION", "DELETE", "deleted")
    client("FCALL", "count", 1, "n")


def assert_has_libraries(client):
    assert sorted(each[1] for each in client("FUNCTION", "LIST")) == [b"a", b"b"]
    assert client.info("memory")["number_of_functions"] == 2
    assert client("FCALL", "moved", 0) == b"b"
    assert client("FCALL", "count", 1, "n") == 2


@pytest.mark.parametrize("way", ["log", "checkpoint and log", "checkpoint", "reload"])
def test_libraries_survive(make_server, way):
    server = make_server(enable_debug_command="yes")
    client = server.client()
    change_libraries(client, lambda: way == "checkpoint and log" and client("SAVE"))
    if way == "reload":
        client("DEBUG", "RELOAD")
    elif way == "checkpoint":
        client("SAVE")
        server.stop()
        run_tool("cairn-recover", "backup", server.dir, "--to", server.scratch / "copy")
        client = server.start(dir=server.scratch / "copy").client()
    else:
        client = server.restart()
    assert_has_libraries(client)


def test_a_library_alone_is_saved_at_shutdown_with_the_log_off(make_server):
    server = make_server(appendonly="no")
    server.client()("FUNCTION", "LOAD", library("a", f="return 7"))
    assert server.restart(kill=False)("FCALL", "f", 0) == 7


def test_a_lower_memory_limit_at_a_restart_loses_no_library(server, client):
    client("FUNCTION", "LOAD", big_library("x"))
    client = server.restart(script_max_memory="1mb")
    assert client.info("memory")["number_of_functions"] == 1
    client("CONFIG", "SET", "script-max-memory", "100mb")
    assert client("FCALL", "f", 0) == 3_000_000


@pytest.mark.redis
@pytest.mark.parametrize("form", ["dump", "aof", "rewritten aof"])
def test_libraries_come_from_redis(make_server, form):
    redis = make_server(kind=RedisServer, appendonly="no" if form == "dump" else "yes",
                        aof_use_rdb_preamble="no")
    client = redis.client()
    change_libraries(client)
    if form != "aof":
        client("SAVE" if form == "dump" else "BGREWRITEAOF")
        wait_until(lambda: not client.info("persistence")["aof_rewrite_in_progress"])
    redis.stop()
    assert_has_libraries(make_server(dir=redis.dir).restart())


@pytest.mark.redis
def test_what_redis_restored_is_taken_whatever_the_limits(make_server):
    redis = make_server(kind=RedisServer, appendonly="yes")
    client = redis.client()
    client("FUNCTION", "LOAD", big_library("x"))
    dump = client("FUNCTION", "DUMP")
    client("FUNCTION", "LOAD", library("flushed", gone="return 0"))
    client("FUNCTION", "RESTORE", dump, "FLUSH")
    redis.stop()
    client = make_server(dir=redis.dir, script_max_memory="1mb").client()
    client("CONFIG", "SET", "script-max-memory", "100mb")
    assert len(client("FUNCTION", "LIST")) == 1 and client("FCALL", "f", 0) == 3_000_000


@pytest.mark.redis
def test_a_redis_replica_follows_a_restore_that_moves_functions(make_server, server, client):
    replica = make_server(kind=RedisServer, replicaof=["127.0.0.1", server.port])
    wait_until(lambda: replication_info(replica)["master_link_status"] == "up", "the link")
    client("FUNCTION", "LOAD", library("a", f="return 'f of a'"))
    client("FUNCTION", "LOAD", library("b", g="return 'g of b'"))
    dump = client("FUNCTION", "DUMP")
    client("FUNCTION", "FLUSH")
    client("FUNCTION", "LOAD", library("a", g="return 'g of a'"))
    client("FUNCTION", "LOAD", library("b", f="return 'f of b'"))
    client("FUNCTION", "RESTORE", dump, "REPLACE")
    client("SET", "done", 1)
    follower = replica.client()
    wait_until(lambda: follower("EXISTS", "done"), "the replica to catch up")
    follower("REPLICAOF", "NO", "ONE")
    for each in follower, server.restart():
        assert [each("FCALL", name, 0) for name in "fg"] == [b"f of a", b"g of b"]


@pytest.mark.redis
def test_libraries_go_to_redis_by_save_and_by_export(make_server, server, client, tmp_path):
    change_libraries(client)
    client("SAVE")
    (tmp_path / "saved").mkdir()
    shutil.copy(server.dir / "dump.rdb", tmp_path / "saved")
    run_tool("cairn-recover", "export", server.dir, "--to", tmp_path / "exported")
    for folder in "saved", "exported":
        assert_has_libraries(make_server(kind=RedisServer, dir=tmp_path / folder).client())


@pytest.mark.parametrize("options", [[], ["--verbatim"]])
@pytest.mark.parametrize("source", ["folder", "dump"])
def test_dump_resp_carries_the_libraries_of_a_checkpoint(make_server, source, options):
    server, target = make_server(checkpoint_keep=1, history_keep=0), make_server().client()
    client = server.client()
    change_libraries(client, lambda: client("SAVE"))
    wait_until(lambda: "00001.aof" not in segments(server.dir)[0].name)
    if source == "dump":
        client("SAVE")
    path = server.dir / "dump.rdb" if source == "dump" else server.dir
    target.send_raw(run_tool("cairn-aof", "dump", path, "--resp", *options, text=False).stdout)
    target.send("ECHO", "done")
    while (reply := target.read()) != b"done":
        assert not isinstance(reply, Exception), reply
    assert_has_libraries(target)


def move_function(client):
    """LSN 2 deletes the library that had `f`."""
    client("FUNCTION", "LOAD", library("first", f="return 1"))
    client("FUNCTION", "DELETE", "first")
    client("FUNCTION", "LOAD", library("second", F="return 2"))


@pytest.mark.parametrize("command", ["replay --skip 2", "salvage"])
def test_libraries_that_a_missing_write_leaves_in_a_clash_are_named(server, client, command):
    def warnings(*arguments):
        return json.loads(run_tool("cairn-recover", *arguments, "--json").stdout)["warnings"]
    move_function(client)
    server.stop()
    assert warnings("export", server.dir, "--to", server.scratch / "sound") == []
    if command == "salvage":
        flip_bit(segments(server.dir)[0], b"DELETE")
    new = server.scratch / "new"
    [warning] = warnings(*command.split(), server.dir, "--to", new)
    assert "libraries first and second both have the function F" in warning
    [warning] = warnings("export", new, "--to", server.scratch / "exported")
    assert "first" in warning and "second" in warning


@pytest.mark.parametrize("until, names", [(1, [b"first"]), (2, [])])
def test_dump_libraries_can_take_the_later_ones_away(server, client, until, names):
    move_function(client)
    assert "--flush" in undo(server, "--since", 2, status=1)["warnings"][0]
    client.send_raw(run_tool("cairn-aof", "dump", server.dir, "--libraries", "--resp",
                             "--flush", "--until", until, text=False).stdout)
    client.send("ECHO", "done")
    assert set(iter(client.read, b"done")) <= {"OK"}
    assert [each[1] for each in client("FUNCTION", "LIST")] == names


@pytest.mark.parametrize("code, error", [
    ("while true do end", "FUNCTION LOAD timeout"),
    ("local s = ('x'):rep(1e8)", "needs more than script-max-memory"),
    ("for i = 1, 1e9 do redis.register_function('f' .. i, redis.log) end", "script-max-memory"),
    ("redis.register_function('g', redis.log) redis.register_function('G', redis.log)",
     "Function already exists in the library")])
def test_a_load_that_fails_leaves_the_old_library(make_server, code, error):
    client = make_server(script_max_memory="2mb").client()
    client("FUNCTION", "LOAD", library("a", f="return type(math.floor)"))
    assert error in client.error("FUNCTION", "LOAD", "REPLACE", f"#!lua name=a\n{code}")
    assert client("FCALL", "f", 0) == b"function"
    assert client.info("memory")["used_memory_vm_functions"] < 1 << 20


@pytest.mark.parametrize("removal", [("DELETE", "a"),
                                     ("LOAD", "REPLACE", library("a", f="return 0"))])
def test_a_library_that_has_gone_leaves_its_room_to_the_next(make_server, removal):
    client = make_server(script_max_memory="10mb").client()
    client("FUNCTION", "LOAD", library("b", fill="return #('z'):rep(3e6)"))
    for letter in "xy":
        client("FUNCTION", "LOAD", "REPLACE", f"#!lua name=a\nlocal held = {{}} "
               f"for i = 1, 6 do held[i] = ('{letter}'):rep(1e6 + i) end "
               "redis.register_function('f', function() return #held end)")
        client("FUNCTION", *removal)
    assert client("FCALL", "fill", 0) == 3_000_000


def start_runaway(server, *command):
    runner, other = server.client(), server.client(3)
    runner.send(*command)
    wait_until(lambda: str(other.pipeline([("PING",)])[0]).startswith("BUSY"))
    return runner, other


def test_each_kind_of_runaway_has_its_own_kill(make_server):
    server = make_server(busy_reply_threshold=10)
    server.client()("FUNCTION", "LOAD", library("a", spin="while true do end"))
    runner, other = start_runaway(server, "FCALL", "spin", 0, "x")
    running = other("FUNCTION", "STATS")[b"running_script"]
    assert running[b"command"] == [b"FCALL", b"spin", b"0", b"x"] and running[b"duration_ms"] >= 10
    assert "only call FUNCTION KILL" in other.error("SCRIPT", "KILL")
    assert other("FUNCTION", "KILL") == "OK"
    assert "Script killed by user" in str(runner.read())

    runner, other = start_runaway(server, "EVAL", "while true do end", 0)
    assert "only call SCRIPT KILL" in other.error("FUNCTION", "KILL")
    assert "only call SCRIPT KILL" in other.error("FUNCTION", "STATS")
    assert other("SCRIPT", "KILL") == "OK"


def test_a_runaway_function_that_wrote_is_unkillable_and_leaves_nothing(make_server):
    server = make_server(busy_reply_threshold=10)
    server.client()("FUNCTION", "LOAD", library("a", f="redis.call('INCR', 'k') while 1 do end"))
    _, other = start_runaway(server, "FCALL", "f", 0)
    assert other.error("FUNCTION", "KILL").startswith("UNKILLABLE")
    other.send("SHUTDOWN", "NOSAVE")
    assert server.wait() == 0
    client = server.start().client()
    assert client("GET", "k") is None and len(client("FUNCTION", "LIST")) == 1
