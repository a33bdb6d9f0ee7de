"""Moving data in from Redis's files and out again, and DUMP and RESTORE."""
import json
import shutil
from pathlib import Path

import pytest

from tests.integration.redis_files import make
from tests.support import RedisServer, encode_command, peer_program, run_tool
from tests.support.contents import read_contents
from tests.support.folders import checkpoints, flip_bit

FILES = Path(__file__).parent / "redis_files"
RELEASES = sorted(path.parent.name for path in FILES.glob("*/contents.json"))


def assert_holds(client, release, listing="contents.json"):
    expected = json.loads((FILES / release / listing).read_text())
    assert read_contents(client, as_redis_6=release == "redis-6.2") == expected


def tree(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def aof(*commands):
    return b"".join(encode_command(command.split()) for command in commands)


@pytest.fixture
def beside(make_server):
    """A server that is not started yet, whose folder has those fixtures or that single AOF."""
    def make_beside(*fixtures, appendonly_aof=None, **settings):
        server = make_server(start=False, **settings)
        server.dir.mkdir()
        for fixture in fixtures:
            shutil.copytree(FILES / fixture, server.dir, dirs_exist_ok=True)
        if appendonly_aof is not None:
            (server.dir / "appendonly.aof").write_bytes(appendonly_aof)
        return server
    return make_beside


@pytest.fixture(params=["redis", "valkey"])
def peer(request, make_server):
    if not peer_program(f"{request.param}-server").exists():
        pytest.skip(f"{request.param} is not installed: tools/install-peers")
    return make_server(kind=RedisServer, peer=request.param, start=False,
                       sanitize_dump_payload="yes")


@pytest.mark.parametrize("kind", ["rdb", "aof", "plain"])
@pytest.mark.parametrize("release", RELEASES)
def test_files_of_each_release_are_taken_over(beside, release, kind):
    server = beside(f"{release}/{kind}").start()
    assert "Took over" in server.log
    assert_holds(server.client(), release, "plain.json" if kind == "plain" else "contents.json")


def test_taking_over_happens_once_and_leaves_the_originals(beside):
    server = beside("redis-8.8/aof", "redis-7.0/rdb", appendonly="yes", save="")
    originals = tree(server.dir)
    assert_holds(server.start().client(), "redis-8.8")
    assert "Passing over dump.rdb" in server.log
    assert_holds(server.restart(), "redis-8.8")
    server.client()("FLUSHALL")
    assert server.restart()("DBSIZE") == 0 and "Took over" not in server.log
    assert originals.items() <= tree(server.dir).items()


@pytest.mark.parametrize("appendonly", ["yes", "no"])
def test_a_dump_put_beside_an_empty_log_is_loaded(make_server, appendonly):
    server = make_server(appendonly=appendonly)
    server.client()("SAVE")
    server.stop()
    shutil.copy(FILES / "redis-7.4/rdb/dump.rdb", server.dir)
    assert_holds(server.start().client(), "redis-7.4")
    assert_holds(server.restart(), "redis-7.4")


def test_names_come_from_the_config(beside):
    server = beside("redis-7.2/rdb")
    (server.dir / "dump.rdb").rename(server.dir / "cache.db")
    assert "cache.db looks like Redis's data" in server.start_refused().log
    assert_holds(server.start(dbfilename="cache.db").client(), "redis-7.2")

    server = beside(appenddirname="logs", appendfilename="a b")
    (server.dir / "logs").mkdir()
    (server.dir / "logs/a b.manifest").write_text(
        '# edited\r\nfile gone seq 1 type h\r\n\r\ntype i file "a b.2.incr.aof" seq 2')
    (server.dir / "logs/a b.2.incr.aof").write_bytes(aof("SET k v"))
    assert server.start().client()("GET", "k") == b"v"


def test_without_dir_the_working_directory_is_taken_over(make_server):
    server = make_server(start=False, dir=None)
    shutil.copy(FILES / "redis-7.2/rdb/dump.rdb", server.scratch)
    assert_holds(server.start().client(), "redis-7.2")
    assert checkpoints(server.scratch / "cairn-data")


def test_an_empty_aof_does_not_hide_a_dump(beside):
    refusal = beside("redis-7.2/rdb", appendonly_aof=b"").start_refused()
    assert refusal.status == 1 and "the AOF is empty but dump.rdb is not" in refusal.log


def test_nothing_expires_or_is_evicted_until_the_aof_has_loaded(beside):
    commands = aof("SET gone 1 PXAT 5", "INCR gone", "COPY gone kept", "PERSIST kept",
                   "HSET h a 1 b 1", "HPEXPIREAT h 5 FIELDS 1 a", "HINCRBY h a 1")
    script = encode_command(["EVAL", "redis.call('incr', 'kept')", 0])
    client = beside(appendonly_aof=commands + script, maxmemory=1).start().client()
    assert client("DBSIZE") == 2
    assert (client("GET", "kept"), client("HKEYS", "h")) == (b"3", [b"b"])


def test_a_logged_trim_is_exact_whatever_its_limit(beside):
    commands = aof(*[f"XADD s {i} limit 1" for i in range(1, 6)], "XTRIM s MINID = 3 LIMIT 1",
                   "XADD s KEEPREF NOMKSTREAM LIMIT 1 MAXLEN = 2 6-0 limit 1")
    entries = beside(appendonly_aof=commands).start().client()("XRANGE", "s", "-", "+")
    assert entries == [[b"5-0", [b"limit", b"1"]], [b"6-0", [b"limit", b"1"]]]


def test_a_multi_or_exec_too_many_is_passed_over(beside):
    commands = aof("MULTI", "INCR n", "MULTI", "INCR n", "EXEC", "INCR n", "EXEC")
    assert beside(appendonly_aof=commands).start().client()("GET", "n") == b"3"


@pytest.mark.parametrize("tail, cause", [(aof("SET b 2")[:-3], "inside a command"),
                                         (aof("MULTI", "SET b 2"), "inside a transaction")])
def test_a_torn_tail_is_reported_and_left_out(beside, tail, cause):
    server = beside(appendonly_aof=aof("SET a 1") + tail).start()
    assert server.client()("KEYS", "*") == [b"a"]
    assert f"{len(tail)} bytes from appendonly.aof at byte 27" in server.log
    assert cause in server.log


@pytest.mark.parametrize("fixture, name, spoil, cause", [
    ("rdb", "dump.rdb", lambda path: flip_bit(path, b"no name"), "checksum"),
    ("rdb", "dump.rdb", lambda path: path.write_bytes(path.read_bytes()[:-9]), "ends early"),
    ("rdb", "dump.rdb", lambda path: path.write_bytes(b""), "does not start as an RDB"),
    ("rdb", "dump.rdb", lambda path: path.write_bytes(b"REDIS0015\xff"), "RDB version 15"),
    ("aof", "*/*.incr.aof", lambda path: flip_bit(path, b"$9\r\nreprieved"), "expected an arg"),
    ("aof", "*/*.incr.aof", Path.unlink, "is missing"),
    ("aof", "*/*.manifest", lambda path: path.write_text("file ../x seq 1 type i"), "line 1"),
    ("plain", "*/*.base.aof", lambda path: path.write_bytes(path.read_bytes()[:-1]), "ends inside"),
])
def test_damage_stops_the_take_over_by_name(beside, fixture, name, spoil, cause):
    server = beside(f"redis-8.8/{fixture}")
    path, = server.dir.glob(name)
    spoil(path)
    before = tree(server.dir)
    refusal = server.start_refused()
    assert refusal.status == 1 and path.name in refusal.log and cause in refusal.log
    assert tree(server.dir) == before | {server.dir / "LOCK": b""}


def test_too_few_databases_stop_the_take_over(beside):
    refusal = beside("redis-8.8/rdb", databases=9, import_skip_unsupported="yes").start_refused()
    assert "database 9 is beyond the 9 that `databases` allows" in refusal.log


@pytest.mark.parametrize("kind, names", [
    ("rdb", ["an array", "module type vectorset"]),
    ("aof", ["VADD vectors", "ARSET array"])])
def test_what_cairn_cannot_hold_is_named_and_left_out_only_on_request(beside, kind, names):
    server = beside(f"unsupported/{kind}")
    log = server.start_refused().log
    assert names[0] in log and "--import-skip-unsupported yes" in log
    client = server.start(import_skip_unsupported="yes").client()
    assert [name for name in names if name not in server.log] == []
    assert sorted(client("KEYS", "*")) == [b"kept", b"produced", b"released"]
    assert client("XLEN", "produced") == client("XPENDING", "released", "g")[0] == 1
    assert client("FUNCTION", "LIST")[0][1] == b"helpers"
    assert client("XPENDING", "released", "g", "-", "+", 1)[0][1:3] == [b"", -1]


@pytest.mark.parametrize("path", ["rdb/dump.rdb", "aof", "aof/appendonlydir",
                                  "aof/appendonlydir/appendonly.aof.manifest"])
def test_import_takes_a_file_or_a_folder(make_server, path):
    server = make_server(start=False)
    done = run_tool("cairn-recover", "import", FILES / "valkey-9.1" / path, "--to", server.dir,
                    "--json")
    client = server.start().client()
    assert json.loads(done.stdout)["keys"] == len(read_contents(client))
    assert_holds(client, "valkey-9.1")


def test_a_failed_import_says_why_and_writes_nothing(tmp_path):
    def errors(path, *options, status=1):
        return run_tool("cairn-recover", "import", path, "--to", tmp_path / "new", *options,
                        status=status).stderr
    assert "not an RDB file" in errors(FILES / "make.py")
    assert "has no dump.rdb" in errors(tmp_path)
    assert "--skip-unsupported" in errors(FILES / "unsupported/rdb")
    assert not (tmp_path / "new").exists()
    errors(FILES / "unsupported/rdb", "--skip-unsupported", status=0)
    assert "is not empty" in errors(FILES / "redis-7.0/rdb")


@pytest.mark.parametrize("release, version", [("redis-7.2", 11), ("valkey-9.1", 12)])
def test_export_takes_the_lowest_version_and_reads_back(beside, release, version):
    source, target = beside(f"{release}/aof").start(), beside()
    dump = target.dir / "dump.rdb"
    done = run_tool("cairn-recover", "export", source.dir, "--rdb", dump)
    assert dump.read_bytes().startswith(b"REDIS%04d" % version)
    assert ("Valkey does not read" in done.stdout) == (version == 12)
    assert "--force" in run_tool("cairn-recover", "export", source.dir, "--rdb", dump,
                                 status=1).stderr
    run_tool("cairn-recover", "export", source.dir, "--rdb", dump, "--force")
    assert_holds(target.start().client(), release)


def test_export_refuses_a_folder_that_is_not_cairns(tmp_path):
    done = run_tool("cairn-recover", "export", tmp_path, "--rdb", tmp_path / "out", status=1)
    assert "none of cairn's files" in done.stderr and list(tmp_path.iterdir()) == []


def test_peers_load_what_came_from_them(beside, peer):
    release = "redis-8.8" if peer.peer == "redis" else "redis-7.2"
    source = beside(f"{release}/aof").start()
    run_tool("cairn-recover", "export", source.dir, "--rdb", peer.dir / "dump.rdb")
    assert_holds(peer.start().client(), release)


def test_dump_and_restore_go_both_ways(client, peer):
    theirs = peer.start().client()
    make.fill_collections(theirs)
    make.fill_streams(theirs)
    if peer.peer == "redis":
        make.fill_what_is_newer(theirs)
    expected = {key: value for key, value in read_contents(theirs).items() if key[0] == "0"}
    for source, target in (theirs, client), (client, theirs):
        target("FLUSHALL")
        for key in source("KEYS", "*"):
            deadline_ms = max(source("PEXPIRETIME", key), 0)
            target("RESTORE", key, deadline_ms, source("DUMP", key), "ABSTTL")
        assert read_contents(target) == expected


def test_restore_has_its_options_and_survives_a_kill(server, client):
    client("RPUSH", "list", "a", 1)
    payload = client("DUMP", "list")
    assert client("DUMP", "missing") is None
    assert client.error("RESTORE", "list", 0, payload).startswith("BUSYKEY")
    assert "checksum" in client.error("RESTORE", "k", 0, payload[:-1] + b"?")
    assert "Invalid TTL" in client.error("RESTORE", "k", -1, payload)
    assert "invalid expire time" in client.error("RESTORE", "k", 2**63 - 1, payload)
    assert "syntax" in client.error("RESTORE", "k", 0, payload, "FREQ", 1, "IDLETIME", 1)
    client("RESTORE", "idle", 500_000, payload, "IDLETIME", 1000)
    assert 999 <= client("OBJECT", "IDLETIME", "idle") < 2000
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu", "lfu-decay-time", 0)
    client("RESTORE", "often", 0, payload, "FREQ", 200)
    assert client("OBJECT", "FREQ", "often") == 200
    client("RESTORE", "list", 1, payload, "ABSTTL", "REPLACE")
    before = read_contents(client)
    assert sorted(before) == ["0 idle", "0 often"] and 0 < client("PTTL", "idle") <= 500_000
    assert read_contents(server.restart()) == before
