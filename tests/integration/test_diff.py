"""cairn-aof diff, and reaching a point of the history."""
import os
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import program, run_tool
from tests.support.folders import checkpoints, flip_bit, segments
from tests.support.programs import is_sanitized
from tests.support.undoing import diff, last_lsn, named

FAR_MS = 4_102_444_800_000


def write(client, *commands):
    for command in commands:
        client(*command.split())


def text(server, *arguments, status=0):
    return run_tool("cairn-aof", "diff", server.dir, *arguments, status=status,
                    env={"TZ": "UTC"})


@pytest.fixture
def edited(client):
    """Keys of every type, edited from LSN 9 on."""
    write(client, "MSET text old gone 1 same 1", "RPUSH list a b c", "SADD set x y",
          "ZADD zset 1 a 2 b", "HSET hash f 1 g 2", "XADD stream 1-1 f v",
          "XGROUP CREATE stream g 0", "SET kind 1")
    write(client, f"SET text new PXAT {FAR_MS}", "DEL gone", "SET same 1", "LSET list 1 B",
          "SMOVE set made y", "ZINCRBY zset 0.5 b", f"HPEXPIREAT hash {FAR_MS} FIELDS 1 g",
          "XREADGROUP GROUP g me STREAMS stream >", "COPY made kind REPLACE")


def test_text_shows_only_what_differs(server, edited):
    done = text(server, "--since", 9)
    assert done.stdout == """\
removed db0 gone  (string; LSN 10)
  - 1
changed db0 hash  (hash; LSN 15)
  - g 2
  + g 2 (expires at 2100-01-01T00:00:00.000+00:00)
changed db0 kind  (string, then set; LSN 17)
  - 1
  + y
changed db0 list  (list; LSN 12)
  - [1] b
  + [1] B
added   db0 made  (set; LSN 13)
  + y
changed db0 set  (set; LSN 13)
  - y
changed db0 stream  (stream; LSN 16)
  - group g 0-0
  + group g 1-1
  + pending g 1-1 me 1
  + consumer g me
changed db0 text  (string; LSN 9)
  - old
  + new
  + (the key expires at 2100-01-01T00:00:00.000+00:00)
changed db0 zset  (zset; LSN 14)
  - b 2
  + b 2.5
"""
    assert "1 key added, 1 removed and 7 changed" in done.stderr


def test_json_has_both_values_whole(server, edited):
    changes = {change["key"]: change for change in diff(server, "--since", 9)}
    assert changes["gone"] == {
        "db": 0, "key": "gone", "change": "removed", "first_lsn": 10, "last_lsn": 10,
        "before": {"type": "string", "value": "1", "deadline_ms": None}, "after": None}
    assert {key: change["after"]["value"] for key, change in changes.items() if key != "gone"} == {
        "text": "new", "list": ["a", "B", "c"], "set": ["x"], "made": ["y"], "kind": ["y"],
        "zset": [["a", "1"], ["b", "2.5"]], "hash": [["f", "1"], ["g", "2", FAR_MS]],
        "stream": [["1-1", "f", "v"]]}
    assert changes["text"]["after"]["deadline_ms"] == FAR_MS
    assert changes["stream"]["before"]["state"] == [
        ["group", "g", "0-0"], ["last-id", "1-1"], ["entries-read", "g", "-1"],
        ["entries-added", "1"], ["max-deleted-id", "0-0"]]


def test_a_stream_whose_entries_stay_shows_what_did_change(server, client):
    write(client, "XADD s 5-1 f v", "XGROUP CREATE s g 0", "XREADGROUP GROUP g me STREAMS s >")
    for command, line in [
            ("XCFGSET s IDMP-DURATION 50 IDMP-MAXSIZE 7", "idmp-limits 50 7"),
            ("XSETID s 5-1 ENTRIESADDED 9", "entries-added 9"),
            ("XSETID s 5-1 MAXDELETEDID 2-0", "max-deleted-id 2-0"),
            ("XGROUP SETID s g 5-1 ENTRIESREAD 4", "entries-read g 4"),
            ("XCLAIM s g me 0 5-1 TIME 1234 JUSTID", "delivered g 5-1 1234"),
            ("XIDMPRECORD s producer message 5-1", "receipt producer message 5-1")]:
        write(client, command)
        assert f"  + {line}\n" in text(server, "--since", last_lsn(client)).stdout
        [change] = diff(server, "--since", last_lsn(client))
        assert line.split() in change["after"]["state"]


def test_long_values_are_shortened_and_bytes_stay_text(server, client):
    client("SET", "long", "a" * 500 + "b")
    client("SET", "long", "a" * 500 + "c")
    client("SADD", b"\x1b[2J\xff", *range(100))
    shown = text(server, "--since", 2).stdout
    assert '"\\x1b[2J\\xff"' in shown and "(80 more; --full shows all)" in shown
    assert f"+ (from byte 480) {'a' * 20}c\n" in shown
    assert text(server, "--since", 2, "--full").stdout.count("\n") == 104
    assert diff(server, "--since", 3)[0]["key"] == {"base64": "G1sySv8="}


def test_a_time_is_found_without_reading_what_came_before(server, client):
    client("SET", "filler", "MARK")
    client("SAVE")
    client("SET", "filler", "SPOIL")
    moments = []
    for i in range(8):
        client.pipeline([("SET", "filler", os.urandom(100000))] * 5)
        if i == 5:
            client("SAVE")
        time.sleep(0.003)
        moments.append(f"@{time.time():.3f}")
        time.sleep(0.003)
        client("SET", "k", i)
    for i in range(1, 7):
        change, = diff(server, "--since", moments[i], "--until", moments[i + 1], "--key", "k")
        assert (change["before"]["value"], change["after"]["value"]) == (str(i - 1), str(i))
    flip_bit(segments(server.dir)[0], b"MARK")
    assert len(diff(server, "--since", moments[6], "--key", "k")) == 1
    listed = run_tool("cairn-aof", "dump", server.dir, "--since", moments[3], "--until", moments[5],
                      "--key", "k").stdout
    assert listed.count("SET k") == 2
    flip_bit(segments(server.dir)[1], b"SPOIL")
    assert "checksum" in text(server, "--since", moments[3], status=1).stderr


def test_a_bad_checkpoint_is_passed_over(server, client):
    write(client, "SET k 1", "SAVE", "SET k 2")
    flip_bit(checkpoints(server.dir)[0], 100)
    done = text(server, "--since", 2)
    assert done.stdout.endswith("  - 1\n  + 2\n") and "Passing over" in done.stderr


def test_with_a_client_it_shows_what_that_client_left(server, client):
    client("SET", "k", "good")
    named(server, "bad")("SET", "k", "bad")
    write(client, "SET k later", "SET other 1")
    change, = diff(server, "--since", 1, "--client", "bad")
    assert (change["before"]["value"], change["after"]["value"]) == ("good", "bad")
    assert len(diff(server, "--since", 1, "--user", "default")) == 2
    assert diff(server, "--since", 1, "--user", "ann") == []


def test_high_databases_need_no_option(make_server):
    server = make_server(databases=3000)
    write(server.client(), "SET k 1", "MOVE k 2999", "SAVE", "SWAPDB 2999 2000")
    assert [(change["db"], change["change"]) for change in diff(server, "--since", 3)] == [
        (2000, "added"), (2999, "removed")]


def test_a_key_is_followed_back_through_more_renames_than_are_held_at_once(server, client):
    names = [f"{i}:".ljust(2000, "x") for i in range(5000)]
    client("SET", names[0], "first")
    client.pipeline([("RENAME", a, b) for a, b in zip(names, [*names[1:], "k"])])
    client("APPEND", "k", "!")
    assert diff(server, "--since", last_lsn(client))[0]["after"]["value"] == "first!"


def test_wrong_usage_is_refused(server, client):
    write(client, "SET k 1", "SAVE")
    assert "--since is required" in text(server, status=2).stderr
    assert "comes after" in text(server, "--since", 2, "--until", 1, status=2).stderr
    assert "not a data folder" in run_tool("cairn-aof", "diff", server.dir / "dump.rdb", "--since",
                                           1, status=2).stderr


@pytest.mark.skipif(is_sanitized(), reason="the sanitizer has memory of its own")
@pytest.mark.parametrize("query", ["diff --since 101 --json", "dump --until 100 --resp"])
def test_memory_follows_the_selected_keys(server, client, query):
    client.pipeline([("SET", f"k:{i}", os.urandom(1000000)) for i in range(100)])
    write(client, "RENAME k:7 moved", "FLUSHALL")
    with subprocess.Popen([program("cairn-aof"), *query.split(), server.dir, "--key", "k:7"],
                          stdout=subprocess.PIPE) as tool:
        assert b"k:7" in tool.stdout.read(100)  # The rest does not fit the pipe, so it waits.
        peak_kb = int(Path(f"/proc/{tool.pid}/status").read_text().split("VmHWM:")[1].split()[0])
        tool.stdout.read()
    assert tool.returncode == 0 and peak_kb < 70000
