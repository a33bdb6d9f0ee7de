"""cairn-aof dump --resp puts selected keys back, and queries say where the history begins."""
import contextlib
import re
import shlex
import socket
import subprocess
import time

import pytest

from tests.compat.generated import generate
from tests.integration.storage import wait_for_checkpoint
from tests.support import RedisServer, program, run_tool, wait_until
from tests.support.contents import read_contents
from tests.support.folders import flip_bit, segments


@pytest.fixture
def source(make_server):
    return make_server(appendfsync="no", history_keep=0)


@pytest.fixture
def target(make_server):
    return make_server(appendfsync="no")


def write(server, commands):
    server.client().pipeline([shlex.split(command) for command in commands.split(";")])


def dump(folder, options, status=0):
    return run_tool("cairn-aof", "dump", folder, *shlex.split(options), status=status, text=False)


def pipe(folder, options, target):
    client = target.client()
    client.send_raw(dump(folder, f"--resp {options}").stdout)
    client.send("ECHO", "done")
    while (reply := client.read()) != b"done":
        assert not isinstance(reply, Exception), reply


def assert_holds(server, commands, make_server):
    expected = make_server(appendfsync="no")
    write(expected, commands)
    assert read_contents(server.client()) == read_contents(expected.client())


@contextlib.contextmanager
def mirroring(source, options, target):
    """Gives a function that waits until the target has caught up."""
    def catch_up():
        count = source.client()("INCR", "in:mark")
        wait_until(lambda: target.client()("GET", "in:mark") == b"%d" % count)
        source.client()("DEL", "in:mark")
        wait_until(lambda: not target.client()("EXISTS", "in:mark"))
    command = [program("cairn-aof"), "dump", source.dir, "--follow", "--resp", *options.split()]
    with socket.create_connection(("127.0.0.1", target.port)) as link, subprocess.Popen(
            command, stdout=link.fileno()) as follower:
        try:
            yield catch_up
        finally:
            follower.terminate()


BEFORE = ("INCRBY in:n 5; RPUSH out:q a b c; LMOVE out:q in:q LEFT LEFT; SADD out:s x;"
          "SUNIONSTORE in:s out:s; SET out:r v; RENAME out:r in:r; SET in:gone 1; DEL in:gone;"
          "SELECT 20; SET in:far 1")
AFTER = ("INCR in:n; DEL in:q; SET in:new 1; SET in:gone 2; RPUSH out:q d; SET out:r w;"
         "SADD out:s y; SWAPDB 20 3")
MENDED = ("SET in:n 5; RPUSH in:q a; SADD in:s x; SET in:r v; RPUSH out:q b c d; SET out:r w;"
          "SADD out:s x y; SELECT 20; SET in:far 1")


@pytest.mark.parametrize("kind, start", [
    ("cairn", "PING"), ("cairn", "SET in:n 0; SAVE; DEL in:n; SAVE"),
    pytest.param("redis", "PING", marks=pytest.mark.redis)])
def test_selected_keys_get_their_old_values_and_no_other_is_touched(make_server, kind, start):
    server = (make_server(databases=32) if kind == "cairn" else
              make_server(kind=RedisServer, databases=32, appendonly="yes", appendfsync="always"))
    write(server, f"{start}; {BEFORE}")
    until = dump(server.dir, "").stdout.splitlines()[-1].split()[0].decode()
    write(server, AFTER)
    for _ in range(2):
        pipe(server.dir, f"--key in:* --until {until}", server)
    write(server, "SWAPDB 20 4")
    assert_holds(server, MENDED.replace("SELECT 20", "SELECT 4"), make_server)


def test_a_flush_in_the_history_reaches_only_selected_keys(source, target, make_server):
    write(source, "SET in:a 1; FLUSHALL; SET in:b 2; SELECT 1; SET in:c 3")
    write(target, "SET in:a stale; SET own 1")
    pipe(source.dir, "--db 0", target)
    assert_holds(target, "SET in:b 2; SET own 1", make_server)


def test_until_a_time(source, target):
    write(source, "INCR n")
    time.sleep(0.005)
    moment = time.time()
    time.sleep(0.005)
    write(source, "INCR n")
    write(target, "SET n 7")
    pipe(source.dir, f"--until @{moment:.3f}", target)
    assert target.client()("GET", "n") == b"1"
    refused = dump(source.dir, "--resp --until 2020-01-01", status=1)
    assert refused.stdout == b"" and b"begins at LSN 1" in refused.stderr


def test_writes_that_went_unlogged_come_from_their_checkpoint(source, target, make_server):
    write(source, "INCR n; CONFIG SET appendonly no; INCR n; INCR n; CONFIG SET appendonly yes")
    wait_for_checkpoint(source.client())
    write(source, "INCR n")
    pipe(source.dir, "", target)
    assert_holds(target, "SET n 4", make_server)
    assert dump(source.dir, "--resp --until 2", status=1).stdout == b""


def test_unlogged_writes_at_the_end_of_the_log_are_no_damage(source, target, make_server):
    write(source, "INCR n; CONFIG SET appendonly no; INCR n; CONFIG SET appendonly yes")
    wait_for_checkpoint(source.client())
    assert "LSN 2: never logged" in run_tool("cairn-aof", "verify", source.dir).stderr
    pipe(source.dir, "", target)
    assert_holds(target, "SET n 2", make_server)
    assert b"LSN 2: not in the log" in dump(source.dir, "--resp --since 1", status=1).stderr


def moment():
    """A time after all that has been written, and before all that will be."""
    point_ms = time.time_ns() // 1_000_000 + 1
    wait_until(lambda: time.time_ns() // 1_000_000 > point_ms)
    return f"@{point_ms // 1000}.{point_ms % 1000:03}"


@pytest.mark.parametrize("resumes", [False, True])
def test_a_time_among_unlogged_writes_is_in_doubt(make_server, tmp_path, resumes):
    source = make_server()
    write(source, "SET a 1")
    certain = moment()
    write(source, "SAVE; CONFIG SET appendonly no; SET a 2")
    doubtful = moment()
    write(source, "SAVE")
    if resumes:
        write(source, "CONFIG SET appendonly yes")
        wait_for_checkpoint(source.client())
        write(source, "SET a 3")
    for options in "", "--key a", "--since 1":
        assert dump(source.dir, f"--resp --until {certain} {options}").stdout
        done = dump(source.dir, f"--resp --until {doubtful} {options}", status=1)
        assert b"LSN 2: not in the log" in done.stderr and b"RESTORE" not in done.stdout
    assert b"LSN 2: not in" in dump(source.dir, f"--resp --since {doubtful}", status=1).stderr
    assert dump(source.dir, f"--resp --since {moment()}").stdout == b""
    for until in certain, doubtful:
        said = run_tool("cairn-recover", "replay", source.dir, "--until", until,
                        "--to", tmp_path / until).stdout
        assert ("may be missing" in said) == (until == doubtful)


def test_values_in_doubt_are_not_sent(source):
    write(source, "SET a 1")
    write(source, "SET a MARK")
    write(source, "SET b 1")
    source.stop()
    flip_bit(segments(source.dir)[0], b"MARK")
    assert dump(source.dir, "--resp", status=1).stdout == b""
    assert b"RESTORE" in dump(source.dir, "--resp --until 1", status=1).stdout


EXTENDED = ("MULTI; SET in:a 1 PX 50; PEXPIRE in:a 900000; RPUSH in:l x; PEXPIRE in:l 50;"
            "RPUSH in:l y; PERSIST in:l; HSET in:h f 1 g 2; HPEXPIRE in:h 50 FIELDS 2 f g;"
            "HPERSIST in:h FIELDS 1 g; HPERSIST in:h FIELDS 1 f; SADD in:s x; PEXPIRE in:s 50;"
            "SUNIONSTORE in:copy in:s; DEL in:s; EXEC")


@pytest.mark.parametrize("options", ["", "--since 1", "--key in:*"])
def test_a_key_outlives_a_deadline_that_was_extended(source, target, options):
    write(source, EXTENDED)
    time.sleep(0.06)
    with mirroring(source, options, target) as catch_up:
        catch_up()
        assert target.client()("DBSIZE") == 4
        assert read_contents(target.client()) == read_contents(source.client())


def test_a_follower_touches_only_selected_keys(source, target, make_server):
    own = "RPUSH out:q own; SET out:r own"
    write(target, own)
    with mirroring(source, "--key in:*", target) as catch_up:
        catch_up()
        write(source, "SET in:old 1; FLUSHALL; RPUSH out:q a b; LMOVE out:q in:q LEFT LEFT;"
                      "SET in:r 1; RENAME in:r out:r; INCR in:n; INCR in:n; SWAPDB 0 1")
        catch_up()
    assert_holds(target, f"{own}; SELECT 1; RPUSH in:q a; SET in:n 2", make_server)


def test_random_commands_reach_the_selected_keys_alone(source, target):
    def contents(server):
        """A stream's digest has the times of deliveries, which go by each server's clock."""
        return {name: value if not value.startswith("stream") else "stream"
                for name, value in read_contents(server.client()).items()}
    client, commands = source.client(), generate(seed=1, count=3000)
    client.pipeline(commands[:1000])
    with mirroring(source, "--key *[01] --key in:mark", target) as catch_up:
        for start in range(1000, len(commands), 500):
            catch_up()
            client.pipeline(commands[start:start + 500])
        catch_up()
        selected = {name: value for name, value in contents(source).items() if name[-1] in "01"}
        assert contents(target) == selected != {}


@pytest.mark.parametrize("query, status", [
    ("dump --command flushall", 0), ("dump --since 1 --json", 0), ("dump --since 2020-01-01", 0),
    ("dump --until 2", 1), ("dump --until 2020-01-01", 1), ("history a", 0), ("stats", 0),
    ("report -o -", 0)])
def test_a_query_that_reaches_too_far_back_says_where_the_history_begins(source, query, status):
    write(source, "SET a 1; FLUSHALL; SAVE; SET b 1; SAVE")
    said = run_tool("cairn-aof", *query.split(), source.dir, status=status).stderr
    assert re.search(r"the history begins at LSN 3, at \d{4}-", said)


def test_a_query_within_the_history_gets_no_note(source):
    write(source, "SET a 1; SAVE")
    assert dump(source.dir, "").stderr == b""
    write(source, "SET b 1; SAVE")
    assert dump(source.dir, "--since 2").stderr == dump(source.dir, "--since now").stderr == b""


@pytest.mark.parametrize("selection", ["", "--key in:*"])
def test_only_the_history_near_the_point_and_the_end_is_read(make_server, selection):
    server = make_server(appendfsync="no", checkpoint_keep=9)
    write(server, "SET in:a EARLY; SET in:a 1; SAVE; SET in:b 2; SET in:b 3; SAVE;"
                  "SET in:a MIDDLE; SET in:c 4; SET in:a 5; SAVE; SET in:d 6; SAVE; SET in:e 7")
    flip_bit(segments(server.dir)[0], b"EARLY")
    flip_bit(segments(server.dir)[2], b"MIDDLE")
    pipe(server.dir, f"{selection} --until 3", server)
    assert_holds(server, "SET in:a 1; SET in:b 2", make_server)
