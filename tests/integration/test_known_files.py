"""What a start makes of Redis's files that are new, changed or left over."""
import os
import re
import shlex
import shutil
import struct
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import RedisServer, encode_command, run_tool, wait_until
from tests.support.contents import read_contents
from tests.support.dumps import loaded, value_in

FILES = Path(__file__).parent / "redis_files"
REDIS_DUMP = FILES / "redis-7.2/rdb/dump.rdb"


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def take_way_out(log, keep):
    """Runs the command as the refusal prints it."""
    command, = re.findall(f"`(cairn-recover [^`]* --keep {keep})`", log)[:1]
    run_tool(*shlex.split(command))


@pytest.fixture
def pair(make_server):
    """A running Redis, and a cairn on the same folder that is not started yet."""
    def make(**settings):
        redis = make_server(kind=RedisServer, appendfsync="always", **settings)
        return redis, make_server(start=False, dir=redis.dir)
    return make


@pytest.mark.redis
@pytest.mark.parametrize("appendonly", ["yes", "no"])
def test_the_move_after_a_rehearsal_has_what_redis_took_since(pair, appendonly):
    redis, cairn = pair(appendonly=appendonly, save="3600 1")
    theirs = redis.client()
    theirs.pipeline([("RPUSH", "jobs", 1), ("SET", "brief", "v", "PX", 300), ("SAVE",)])
    ours = cairn.start().client()
    theirs("RPUSH", "jobs", 2)
    wait_until(lambda: ours("GET", "brief") is None, "cairn to log an expiry")
    dump = (redis.dir / "dump.rdb").read_bytes()
    cairn.stop()
    assert (redis.dir / "dump.rdb").read_bytes() == dump
    theirs("RPUSH", "jobs", 3)
    redis.stop()
    assert cairn.start().client()("LRANGE", "jobs", 0, -1) == [b"1", b"2", b"3"]
    assert "Taking over again" in cairn.log
    cairn.client()("RPUSH", "jobs", 4)
    assert cairn.restart()("LLEN", "jobs") == 4 and "Took over" not in cairn.log
    run_tool("cairn-recover", "check", cairn.dir)


@pytest.mark.redis
@pytest.mark.parametrize("upkeep", ["expired_keys", "evicted_keys"])
@pytest.mark.parametrize("client_writes", [False, True])
def test_what_cairn_removes_by_itself_is_no_write_of_a_client(pair, upkeep, client_writes):
    redis, cairn = pair(appendonly="yes", save="3600 1")
    theirs = redis.client()
    theirs.pipeline([("SET", "big", os.urandom(3 << 20)), ("SET", "brief", "v", "PX", 500),
                     ("SAVE",)])
    dump = (redis.dir / "dump.rdb").read_bytes()
    ours = cairn.start(maxmemory="1gb").client()
    assert ours("EVAL", "return redis.call('exists', 'big')", 0) == 1
    if upkeep == "evicted_keys":
        ours("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", "2mb")
    wait_until(lambda: ours("DBSIZE") < 2, f"{upkeep} to rise")
    if client_writes:
        ours("SET", "k", "ours")
    cairn.stop()
    assert ((redis.dir / "dump.rdb").read_bytes() != dump) == client_writes
    theirs("SET", "k", "theirs")
    redis.stop()
    if client_writes:
        assert "clients have written to cairn" in cairn.start_refused().log
    else:
        assert cairn.start().client()("GET", "k") == b"theirs"


@pytest.mark.redis
@pytest.mark.parametrize("keep, value", [("redis", b"theirs"), ("cairn", b"ours")])
def test_a_rehearsal_with_writes_needs_a_decision(pair, keep, value):
    redis, cairn = pair(appendonly="yes")
    redis.client()("SET", "k", "old")
    cairn.start().client()("SET", "k", "ours")
    redis.client()("SET", "k", "theirs")
    cairn.stop()
    redis.stop()
    refusal = cairn.start_refused()
    assert "incr.aof has changed" in refusal.log
    take_way_out(refusal.log, keep)
    assert cairn.start().client()("GET", "k") == value
    cairn.client()("SET", "k", "later")
    assert cairn.restart()("GET", "k") == b"later"


@pytest.mark.parametrize("keep, value", [("redis", b"saved"), ("cairn", b"latest")])
def test_a_restored_dump_is_refused_with_the_ways_out(make_server, tmp_path, keep, value):
    server = make_server(start=False, appendonly="yes")
    shutil.copytree(FILES / "redis-7.2/aof", server.dir)  # which must not win over the dump
    client, dump = server.start().client(), server.dir / "dump.rdb"
    client.pipeline([("SET", "k", "saved"), ("SAVE",)])
    shutil.copy(dump, tmp_path / "backup")
    client("SET", "k", "latest")
    server.stop()
    shutil.copy(tmp_path / "backup", dump)
    before = snapshot(server.dir)
    refusal = server.start_refused()
    assert refusal.status == 1 and "dump.rdb has changed" in refusal.log
    assert snapshot(server.dir) == before

    take_way_out(refusal.log, keep)
    assert server.start().client()("GET", "k") == value
    assert "in use" in run_tool("cairn-recover", "resolve", server.dir, "--keep", "redis",
                                status=1).stderr
    server.client()("SET", "k", "later")
    server.stop()
    assert value_in(dump, "k") == b"later"
    shutil.copy(REDIS_DUMP, dump)
    assert "dump.rdb has changed" in server.start_refused().log  # The decision held only once.


def test_data_that_was_replaced_is_in_the_history(server, client, make_server):
    client("SET", "k", "ours")
    server.stop()
    shutil.copy(REDIS_DUMP, server.dir)
    take_way_out(server.start_refused().log, "redis")
    assert server.start().client()("GET", "k") is None
    undone = make_server(start=False)
    run_tool("cairn-recover", "replay", server.dir, "--to", undone.dir, "--until", "lsn:1")
    assert undone.start().client()("GET", "k") == b"ours"


def test_a_change_in_the_middle_of_a_file_is_noticed(server, client):
    client("CONFIG", "SET", "rdbcompression", "no", "rdbchecksum", "no")
    client.pipeline([("SET", "k", "a" * 50_000 + "old" + "a" * 50_000), ("SAVE",)])
    server.stop()
    dump = server.dir / "dump.rdb"
    dump.write_bytes(dump.read_bytes().replace(b"old", b"new"))
    os.utime(dump, (time.time() + 1,) * 2)
    assert "dump.rdb has changed" in server.start_refused().log


@pytest.fixture
def used(make_server):
    """A stopped server whose folder has an AOF, a dump and a client's write."""
    server = make_server(start=False)
    shutil.copytree(FILES / "redis-7.2/aof", server.dir)
    server.start().client().pipeline([("SET", "k", "saved"), ("SAVE",), ("SET", "k", "v")])
    server.kill()
    return server


def test_a_copied_folder_starts(used, make_server):
    copy = make_server(start=False)
    subprocess.run(["cp", "-r", used.dir, copy.dir], check=True)
    assert copy.start().client()("GET", "k") == b"v" and copy.client()("SAVE") == "OK"


def test_a_folder_starts_when_redis_files_are_deleted(used):
    next(used.dir.glob("*/*.incr.aof")).unlink()
    (used.dir / "dump.rdb").unlink()
    assert used.start().client()("GET", "k") == b"v"


def test_a_folder_that_remembers_nothing_knows_its_files_from_then_on(used):
    (used.dir / "REDIS-FILES").unlink()
    shutil.copy(REDIS_DUMP, used.dir)
    assert used.start().client()("GET", "k") == b"v"
    used.stop()
    assert value_in(used.dir / "dump.rdb", "k") == b"v"
    with next(used.dir.glob("*/*.incr.aof")).open("ab") as aof:
        aof.write(encode_command(["SET", "k", "theirs"]))
    assert "incr.aof has changed" in used.start_refused().log


def test_a_damaged_memory_vouches_for_no_file(used):
    (used.dir / "REDIS-FILES").write_bytes(b"rubbish")
    refusal = used.start_refused()
    assert "REDIS-FILES has a bad checksum" in refusal.log
    take_way_out(refusal.log, "cairn")
    assert used.start().client()("GET", "k") == b"v"


@pytest.mark.parametrize("tool", ["backup", "replay", "salvage"])
def test_a_folder_that_a_tool_wrote_does_not_pass_over_a_dump(used, make_server, tool):
    server = make_server(start=False)
    until = ["--until", "lsn:3"] if tool == "replay" else []
    run_tool("cairn-recover", tool, used.dir, "--to", server.dir, *until)
    assert not list(server.dir.glob("*.rdb"))
    shutil.copy(REDIS_DUMP, server.dir)
    assert "dump.rdb is new" in server.start_refused().log
    (server.dir / "dump.rdb").unlink()
    assert server.start().client()("GET", "k") == b"v"


@pytest.mark.redis
@pytest.mark.parametrize("appendonly, value", [("no", b"new"), ("yes", b"old"), (None, None)])
def test_appendonly_chooses_between_an_aof_and_a_newer_dump(pair, appendonly, value):
    redis, cairn = pair(appendonly="yes")
    for command in "SET k old", "CONFIG SET appendonly no", "SET k new", "SAVE":
        redis.client()(*command.split())
    redis.kill()
    if appendonly:
        assert cairn.start(appendonly=appendonly).client()("GET", "k") == value
    else:
        assert "dump.rdb seems newer than the AOF" in cairn.start_refused().log


@pytest.mark.parametrize("release", ["redis-6.2", "redis-7.4", "redis-8.8", "valkey-9.1"])
def test_a_newer_dump_with_the_same_data_is_no_obstacle(make_server, release):
    server = make_server(start=False)
    shutil.copytree(FILES / release / "aof", server.dir)
    shutil.copy(FILES / release / "rdb/dump.rdb", server.dir)
    assert server.start().client()("DBSIZE") > 0


@pytest.mark.redis
def test_an_older_dump_is_passed_over(pair):
    redis, cairn = pair(appendonly="yes")
    redis.client().pipeline([("SET", "k", "old"), ("SAVE",)])
    time.sleep(0.02)  # for the coarse clock of files
    redis.client()("SET", "k", "new")
    assert cairn.start().client()("GET", "k") == b"new"


def sized(data):
    return (bytes([len(data)]) if len(data) < 64 else struct.pack(">H", 0x4000 | len(data))) + data


def old_dump(version):
    zipmap = b"\x02\x01a\x01\x02x??\x01b\xfe%s\0%s\xff" % (struct.pack("<I", 300), b"y" * 300)
    deadline = (b"\xfd" + struct.pack("<i", 2**31 - 1) if version < 3
                else b"\xfc" + struct.pack("<q", (2**31 - 1) * 1000))
    return b"".join([
        b"REDIS%04d\xfe\x00" % version,
        deadline, b"\x00", sized(b"string"), sized(b"v"),
        b"\x09", sized(b"zipmap"), sized(zipmap),
        b"\x09", sized(b"uncounted"), sized(b"\xfe\x01a\x02\x0012\xff"),
        b"\xfe\x03\x03", sized(b"zset"), b"\x01", sized(b"m"), sized(b"1.5"), b"\xff"])


@pytest.mark.redis
@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_the_oldest_dumps_load_as_in_redis(tmp_path, version):
    dump = tmp_path / "old.rdb"
    dump.write_bytes(old_dump(version))
    with loaded(dump) as ours, loaded(dump, "redis") as theirs:
        assert read_contents(ours) == read_contents(theirs)
        assert ours("HMGET", "zipmap", "a", "b") == [b"x", b"y" * 300]


def test_an_lset_whose_index_redis_wrapped_is_replayed(make_server):
    server = make_server(start=False)
    server.dir.mkdir()
    commands = [["RPUSH", "l", "a", "b", "c"], ["LSET", "l", 2**63 - 1, "z"],
                ["LSET", "l", 2**32, "y"]]
    (server.dir / "appendonly.aof").write_bytes(b"".join(map(encode_command, commands)))
    assert server.start().client()("LRANGE", "l", 0, -1) == [b"y", b"b", b"z"]


def read_only(folder):
    """A wrapper under which the server sees the folder as a read-only file system."""
    script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder)]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("mounting a file system is not permitted here")
    return wrapper


@pytest.mark.parametrize("holds", ["cairn's", "Redis's", "nothing", "no folder"])
def test_a_server_that_saves_nothing_serves_from_a_read_only_folder(used, make_server, holds):
    folder = used.dir if holds == "cairn's" else used.scratch / "other"
    folder.mkdir(exist_ok=True)
    if holds == "Redis's":
        shutil.copy(used.dir / "dump.rdb", folder)
    server = make_server(dir=folder / "new" if holds == "no folder" else folder, save="",
                         appendonly="no", wrapper=read_only(folder))
    client = server.client()
    assert client("GET", "k") == {"cairn's": b"v", "Redis's": b"saved"}.get(holds)
    assert client("SET", "k", "in memory") == "OK"
    assert "read-only" in client.error("SAVE")
    assert "read-only" in client.error("CONFIG", "SET", "appendonly", "yes")
    server.stop()
    assert "Read-only file system" in server.start_refused(appendonly="yes").log
