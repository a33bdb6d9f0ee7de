"""cairn-aof, and the examples of docs/inspecting-logs.md."""
import base64
import contextlib
import html
import json
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import time
import unicodedata

import pytest

from tests.integration.storage import wait_for_checkpoint
from tests.support import (BUILD, ROOT, RedisServer, encode_command, peer_program, program,
                           run_tool, wait_until)
from tests.support.folders import checkpoints, contents, flip_bit, segments

HOSTILE = "<img src=x onerror=alert(1)>&lt;\x1b[2J\x9b\u202e\u2066\u2028\r\n'\"".encode() + b"\xff"
ISO_TIME = r"\d{4}-\d\d-\d\dT[\d:.]+[+-]\d\d:\d\d"


def aof(*arguments, status=0, **options):
    return run_tool("cairn-aof", *arguments, status=status, **options)


def rows(*arguments, status=0):
    return [json.loads(line)
            for line in aof("dump", *arguments, "--json", status=status).stdout.splitlines()]


def lsns(*arguments, status=0):
    return [row["lsn"] for row in rows(*arguments, status=status)]


def stats(*arguments):
    return json.loads(aof("stats", *arguments, "--json").stdout)


def history(*arguments):
    """Its lines, without LSNs, times and clients."""
    text = re.sub(rf"(?m)^ *(\d+  ({ISO_TIME}|-)  )?", "", aof("history", *arguments).stdout)
    text = re.sub("(?m)  # user=.*", "", text)
    return re.sub(" +", " ", text).splitlines()


def write(server, *commands):
    client = server.client()
    for command in commands:
        client(*(shlex.split(command) if isinstance(command, str) else command))


def shell(script, cwd, **variables):
    path = f"{BUILD / 'bin'}:{peer_program('redis-cli').parent}:{os.environ['PATH']}"
    return subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=cwd, check=True,
                          env={"PATH": path, "TZ": "UTC", **variables}, text=True,
                          stdout=subprocess.PIPE).stdout


def data_of(server):
    reads = {"string": "GET {}", "list": "LRANGE {} 0 -1", "hash": "HGETALL {}",
             "set": "SMEMBERS {}", "zset": "ZRANGE {} 0 -1 WITHSCORES"}
    client, data = server.client(3), {}
    for db in range(3):
        client("SELECT", db)
        for key in client("KEYS", "*"):
            request = [key if word == "{}" else word for word in reads[client("TYPE", key)].split()]
            data[db, key] = client(*request), client("PEXPIRETIME", key)
    return data


def undo_lines(source, status=0, kind="undo"):
    page = aof("report", source, "-o", "-", status=status).stdout
    return [html.unescape(line) for line in re.findall(f'<code class="{kind}">(.*?)</code>', page)]


@pytest.fixture
def server(make_server):
    return make_server(appendfsync="no", history_keep=0)


@pytest.fixture(params=[pytest.param(peer, marks=pytest.mark.redis)
                        for peer in ["redis", "valkey"]])
def peer(request, make_server):
    if not peer_program(f"{request.param}-server").exists():
        pytest.skip(f"{request.param} is not installed: tools/install-peers")
    # Under `everysec` a peer may reply before it has written to its file.
    return make_server(kind=RedisServer, peer=request.param, appendonly="yes", appendfsync="always",
                       aof_timestamp_enabled="yes")


def rewrite(peer):
    client = peer.client()
    client("BGREWRITEAOF")
    wait_for_checkpoint(client)


@contextlib.contextmanager
def following(source, output):
    """Gives a function that waits for a last key, and returns every LSN and key so far."""
    def seen(last_key):
        wait_until(lambda: re.search(rf"SET {last_key} .*\n", output.read_text()), last_key)
        return [(int(line.split()[0]), line.split()[4]) for line in output.read_text().splitlines()]
    with output.open("w") as file, subprocess.Popen(
            [program("cairn-aof"), "dump", source, "--follow"], stdout=file) as follower:
        try:
            yield seen
        finally:
            follower.terminate()


# ---- Manners ----

@pytest.mark.parametrize("command", ["", "dump", "history", "verify", "stats", "report"])
def test_help_has_examples_and_wrong_usage_exits_2(command, tmp_path):
    assert "Examples:" in aof(*command.split(), "--help").stdout
    assert "unknown option '--wrong'" in aof(*command.split(), "--wrong", status=2).stderr
    assert "--help" in aof(*command.split(), status=2, cwd=tmp_path).stderr


def test_bad_input_names_its_cause(server, tmp_path):
    (tmp_path / "notes").write_text("hello")
    assert "No such file" in aof("dump", tmp_path / "absent", status=1).stderr
    for path in tmp_path, tmp_path / "notes":
        assert "holds no log" in aof("verify", path, status=1).stderr
    for options, cause in [("--json --resp", "either"), ("--since 9 --until 3", "comes after"),
                           ("--command sett", "no 'sett'"), ("--since soon", "--since")]:
        assert cause in aof("dump", server.dir, *options.split(), status=2).stderr
    assert "never logged" in aof("dump", server.dir, "--command", "expire").stderr


def test_a_live_read_only_folder_is_read_and_left_alone(server, tmp_path):
    write(server, "SET a 1", "SAVE", "SET b 2")
    assert lsns(server.dir) == [1, 2]
    server.stop()
    before = contents(server.dir)
    trace = tmp_path / "trace"
    for command in ["dump"], ["history", "a"], ["verify"], ["stats"], ["report", "-o", "-"]:
        subprocess.run(["strace", "-fo", trace, "-e", "trace=%file,flock", program("cairn-aof"),
                        *command, server.dir], check=True, stdout=subprocess.DEVNULL,
                       env={"ASAN_OPTIONS": "detect_leaks=0", "PATH": os.environ["PATH"]})
        assert not re.search("O_RDWR|O_WRONLY|O_CREAT|flock|rename|unlink", trace.read_text())
    aof("report", server.dir, "-o", segments(server.dir)[0], status=2)
    assert contents(server.dir) == before


@pytest.mark.parametrize("options", [[], ["--follow", "--command", "del"]])
def test_a_closed_pipe_ends_it_quietly(server, options):
    write(server, "SET a 1")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([program("cairn-aof"), "dump", server.dir, *options], stdout=writer,
                          stderr=subprocess.PIPE, restore_signals=False, timeout=30)
    os.close(writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


def test_colour_is_for_terminals(server):
    write(server, "FLUSHALL")
    ours, theirs = pty.openpty()
    subprocess.run([program("cairn-aof"), "dump", server.dir], stdout=theirs, env={}, check=True)
    assert b"\x1b[31mFLUSHALL" in os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)
    assert "\x1b" not in aof("dump", server.dir).stdout


def test_hostile_keys_stay_text_in_every_output(server):
    write(server, ["HSET", HOSTILE + b":x", HOSTILE, HOSTILE], "SAVE",
          ["RENAME", HOSTILE + b":x", HOSTILE[:-1]], ["DEL", HOSTILE[:-1]])
    for command in (["dump"], ["dump", "--json"], ["stats"], ["stats", "--json"],
                    ["history", "--hex", (HOSTILE + b":x").hex()], ["report", "-o", "-"]):
        text = aof(*command, server.dir, text=False).stdout.decode()
        assert "onerror" in text
        assert {c for c in text if unicodedata.category(c) in ("Cc", "Cf", "Zl")} == {"\n"}
    assert "<img" not in text


# ---- dump ----

def test_filters_combine(server):
    write(server, "SET a:1 x", "RENAME a:1 b", "SELECT 2", "LPUSH a:3 x")
    time.sleep(0.005)
    middle = f"@{time.time():.3f}"
    time.sleep(0.005)
    write(server, "DEL b", "MULTI", "SET c a:4", "INCR d", "EXEC")
    for options, expected in [
            ("", [1, 2, 3, 4, 5, 5]), ("--key a:*", [1, 2, 3]), ("--key b --key d", [2, 4, 5]),
            ("--command DEL,lpush", [3, 4]), ("--db 2", [3]), ("--key a:* --db 0", [1, 2]),
            ("--since 2 --until 3", [2, 3]), ("--since 5", [5, 5]), ("--since 99", []),
            (f"--since {middle}", [4, 5, 5]), (f"--until {middle}", [1, 2, 3]),
            ("--follow --until 5", [1, 2, 3, 4, 5, 5])]:
        assert lsns(server.dir, *options.split()) == expected, options


def test_json_is_lossless(server):
    values = [bytes(range(256)), b"\xff", b"\xff\xfe", b"\xed\xb3\xbf", b"", HOSTILE[:-1]]
    write(server, ["RPUSH", "k", *values])
    [row] = rows(server.dir)
    assert list(row) == ["lsn", "time", "db", "command", "args", "who"]
    assert [arg.encode() if isinstance(arg, str) else base64.b64decode(arg["base64"])
            for arg in row["args"][1:]] == values


MIXED = ["SET s 1 EX 1000", ["SET", HOSTILE, bytes(range(256))], "RPUSH l a b", "SELECT 1",
         "HSET h f v", "ZADD z 1.5 m", "SADD t 1 x"]
LATER = ["MULTI", "INCR s", "SELECT 2", "LPUSH l c", "EXEC", "SWAPDB 1 2", "SET last 1"]


def pipe_into(target, source, options=""):
    fed = shell(f'cairn-aof dump "$DIR" --resp {options} | redis-cli -p "$PORT" --pipe',
                target.scratch, DIR=str(source), PORT=str(target.port))
    assert "errors: 0" in fed


@pytest.mark.redis
@pytest.mark.parametrize("saves", [[], ["SAVE", "INCR n", "SAVE"]], ids=["log", "checkpoint"])
@pytest.mark.parametrize("options", ["", "--verbatim"])
def test_resp_rebuilds_the_data_in_redis(server, redis_server, saves, options):
    write(server, *MIXED, *saves)
    write(server, *LATER)
    pipe_into(redis_server, server.dir, options)
    assert data_of(redis_server) == data_of(server)
    if options:
        assert redis_server.client().info("commandstats")["cmdstat_exec"].startswith("calls=1,")


@pytest.mark.redis
@pytest.mark.parametrize("options", ["", "--verbatim", "--since 1"])
def test_resp_carries_streams_and_field_deadlines(server, redis_server, options):
    write(server, "XADD x * f 1", "XADD x MAXLEN ~ 5 * f 2", "XGROUP CREATE x g 0",
          "XREADGROUP GROUP g c STREAMS x >", "XAUTOCLAIM x g d 0 0 COUNT 1", "HSET h f 1",
          "HEXPIRE h 1000 FIELDS 1 f", "HINCRBYFLOAT h f 0.5", "PFADD p a", "PFCOUNT p")
    pipe_into(redis_server, server.dir, options)
    reads = [read.split() for read in ["XRANGE x - +", "XPENDING x g", "XINFO GROUPS x",
                                       "HGETALL h", "HPEXPIRETIME h FIELDS 1 f", "PFCOUNT p"]]
    assert redis_server.client().pipeline(reads) == server.client().pipeline(reads)


@pytest.mark.parametrize("until", ["2", "2020-01-01"])
def test_resp_refuses_a_point_before_the_oldest_keys(server, until):
    write(server, "CONFIG SET history-keep 0")
    write(server, "SET a 1", "SET b 2", "SET c 3", "SAVE", "SET d 4", "SAVE")
    refused = aof("dump", server.dir, "--until", until, "--resp", status=1)
    assert refused.stdout == "" and "before the oldest keys" in refused.stderr
    assert lsns(server.dir, "--until", "3", "--with-keys") == [3, 3, 3]


def test_follow_crosses_checkpoints_and_restarts(server, tmp_path):
    with following(server.dir, tmp_path / "out") as seen:
        for key in "abc":
            write(server, f"SET {key} 1")
            seen(key)
            write(server, "SAVE")
        server.restart()("SET", "d", 1)
        assert seen("d") == [(1, "a"), (2, "b"), (3, "c"), (4, "d")]


def test_one_file_is_known_under_any_name(server, tmp_path):
    write(server, "SET a 1", "SAVE", "SET b 2")
    server.stop()
    assert lsns(shutil.copy(segments(server.dir)[1], tmp_path / "copy")) == [2]
    copy = shutil.copy(checkpoints(server.dir)[0], tmp_path / "copy")
    assert stats(copy)["checkpoint"]["keys"] == 1
    assert [row["command"] for row in rows(copy, "--with-keys")] == ["RESTORE"]


# ---- Damage ----

def test_damage_comes_after_all_that_precedes_it(server):
    write(server, "SET a 1", "FLUSHALL", "SET b MARK", "SET c 3", "SET d SPOT", "SET e 5")
    server.stop()
    [segment] = segments(server.dir)
    offset = segment.read_bytes().rindex(b"\xc4FRM", 0, segment.read_bytes().index(b"MARK"))
    flip_bit(segment, b"MARK")
    flip_bit(segment, b"SPOT")
    for command in ["dump"], ["history", "a"], ["stats"], ["report", "-o", "-"]:
        done = aof(*command, server.dir, status=1)
        assert re.search(f"{segment.name}: byte {offset}: .*checksum", done.stderr)
        assert "FLUSHALL" in done.stdout
    assert lsns(server.dir, status=1) == [1, 2]
    assert lsns(server.dir, "--keep-going", status=1) == [1, 2, 4, 6]
    assert "DAMAGED: 2 problems" in aof("verify", server.dir, status=1).stdout
    assert "1 key at LSN 2" in shell(undo_lines(server.dir, 1, "replay")[0], server.scratch)


@pytest.mark.parametrize("harm, cause", [
    (lambda folder: segments(folder)[0].unlink(), "the segment is missing"),
    (lambda folder: segments(folder)[-1].unlink(), "the segment is missing"),
    (lambda folder: os.truncate(segments(folder)[-1], 70), "byte 60"),
    (lambda folder: flip_bit(checkpoints(folder)[0], 5000), "bad checksum"),
    (lambda folder: (folder / "HEAD").unlink(), "HEAD is missing")])
def test_verify_notices(server, harm, cause):
    write(server, "CONFIG SET history-keep 0")
    write(server, "SET a 1", "SAVE", "SET b 2", "SAVE", "SET c 3")
    server.stop()
    assert "OK" in aof("verify", server.dir).stdout
    harm(server.dir)
    assert cause in aof("verify", server.dir, status=1).stderr


def test_a_torn_tail_and_unlogged_writes_are_no_damage(server):
    write(server, "SET a 1", "CONFIG SET appendonly no", "SET b 2", "CONFIG SET appendonly yes")
    wait_for_checkpoint(server.client())
    write(server, "SET c 3")
    server.stop()
    with segments(server.dir)[-1].open("ab") as segment:
        segment.write(b"half a frame")
    notes = aof("verify", server.dir).stderr
    assert "LSN 2: never logged" in notes and "torn tail" in notes
    assert lsns(server.dir) == [1, 3]


# ---- history ----

def test_history_follows_a_key_through_databases(server):
    write(server, "CONFIG SET history-keep 0")
    write(server, "ZADD k 1.5 m", "PEXPIREAT k 4102444800000", "SAVE", "SET other 1", "SAVE",
          "ZUNIONSTORE copy 1 k", "MOVE k 1", "FLUSHDB", "SWAPDB 1 2", "SWAPDB 0 1", "SELECT 2",
          "COPY k k DB 3", "FLUSHDB", "FLUSHALL", "FLUSHALL", "SET new 1", "RENAME new k")
    lines = history("k", server.dir)
    assert re.fullmatch(f"db0 in the checkpoint, to expire at {ISO_TIME}: a zset of 1 member",
                        lines[0])
    assert lines[1:] == [
        "m 1.5", "db0 MOVE k 1 # moved from db0 to db1", "db0 SWAPDB 1 2 # now in db2",
        "db2 COPY k k DB 3", "db2 FLUSHDB", "db2 FLUSHALL",
        "db2 RENAME new k # its value came from new"]
    assert history(server.dir, "k", "--db", 3) == [
        "not in the checkpoint", "db2 COPY k k DB 3", "db2 FLUSHALL"]


def test_history_shows_a_stream(server):
    write(server, "XADD s 1-1 f v g w", "SAVE", "XGROUP CREATE s readers 0")
    assert history("s", server.dir)[-3:-1] == [
        "db0 in the checkpoint: a stream of 1 record", "1-1 f v g w"]
    assert history("s", server.dir)[-1].startswith("db0 XGROUP CREATE s readers 0")


def test_history_shortens_big_values(server):
    write(server, ["RPUSH", "l", *range(20000)], ["SET", "s", "x" * 100000], "SAVE")
    assert history("l", server.dir)[-1] == "... (19,980 more; --full shows all)"
    assert history("l", server.dir, "--full")[-20000:] == [str(n) for n in range(20000)]
    assert history("s", server.dir)[-1] == "x" * 80 + "... (100.0 kB)"


# ---- stats ----

def test_stats_are_exact_for_few_keys(server):
    write(server, "SET u:1 old", "SET u:1 new", "INCR hits", "INCR hits", "INCR hits",
          ["RPUSH", "q:a:b", *["x" * 1000] * 100], "EXPIRE q:a:b 600", "SAVE")
    found = stats(server.dir, "--depth", 2)
    assert {row["command"]: row["count"] for row in found["commands"]} == {
        "INCR": 3, "SET": 2, "RPUSH": 1, "PEXPIREAT": 1}
    assert found["hottest_keys"][0].items() >= {"key": "hits", "writes": 3, "exact": True}.items()
    assert {row["prefix"]: row["writes"] for row in found["prefixes"]} == {
        "": 3, "u:": 2, "q:a:": 2}
    assert found["largest_values"][0].items() >= {"key": "q:a:b", "bytes": 100000}.items()
    assert found["log"]["superseded_bytes"] == found["hottest_keys"][2]["bytes"] / 2
    assert found["log"]["stored_bytes"] < 10000 < found["log"]["saved_bytes"]
    assert {row["type"]: row["keys"] for row in found["checkpoint_types"]} == {
        "string": 2, "list": 1}
    assert {row["ttl"]: row["keys"] for row in found["checkpoint_ttls"]} == {
        "up to an hour": 1, "none": 2}
    assert found["checkpoint_largest"][0]["bytes"] >= 100000


def test_estimates_say_so(server):
    write(server, ["MSET", *(word for n in range(70000) for word in (f"{n}:", 1))],
          *["INCR late"] * 20)
    text = aof("stats", server.dir).stdout
    assert re.search(r"Superseded share +about 0\.\d%", text)
    assert re.search(r"late +0 +at least 20 ", text)
    assert not stats(server.dir)["log"]["exact"]


def test_tables_line_up_around_wide_characters(server):
    write(server, "SET 東京都 1", "SET abcdef 1")
    assert re.search(r"\n  東京都   0 .*\n  abcdef   0 ", aof("stats", server.dir).stdout)


# ---- report ----

@pytest.mark.parametrize("mistake", ["FLUSHALL", "FLUSHDB", "SWAPDB 0 20"])
def test_the_replay_line_restores_the_data(make_server, tmp_path, mistake):
    server = make_server(dir=tmp_path / "it's $here\x1b", databases=32)
    write(server, "SET early 1", "SAVE", *MIXED, "SAVE")
    expected = data_of(server) | {(0, b"after"): (b"1", -1)}
    write(server, mistake, "SET after 1")
    [line] = undo_lines(server.dir, kind="replay")
    shell(line, tmp_path)
    [restored] = tmp_path.glob("without-*")
    assert data_of(make_server(dir=restored, databases=32)) == expected


def test_no_undo_is_promised_without_a_start(server):
    write(server, "CONFIG SET history-keep 0")
    write(server, "SET a 1", "SAVE", "FLUSHALL", "SAVE")
    flip_bit(checkpoints(server.dir)[0], 5000)
    assert undo_lines(server.dir, status=1) == []


def test_the_report_in_a_narrow_browser(server, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH: tools/install-packages test")
    write(server, ["SET", HOSTILE, 1], "SAVE", ["DEL", HOSTILE], "SET a 1", "FLUSHALL")
    aof("report", server.dir, "-o", tmp_path / "report.html")
    (tmp_path / "probe.html").write_text("""<iframe src="report.html" width="390" onload="
        const page = this.contentDocument, all = what => [...page.querySelectorAll(what)];
        const drawn = what => all(what).filter(e => e.getBoundingClientRect().height > 1).length;
        document.body.textContent = JSON.stringify({
            drawn: ['svg .checkpoint', 'svg .wipe', 'svg .incident', '.undo'].map(drawn),
            bars: drawn('.bar') > 0,
            styled: page.defaultView.getComputedStyle(all('.tiles')[0]).display,
            overflows: all('html, section').some(e => e.scrollWidth > e.clientWidth),
            foreign: all('script, img, link, [src], [href]:not([href^=\\'#\\'])').length,
            targets: all('svg a').map(a => page.querySelector(a.href.baseVal + ' dd').innerText),
            key: all('#hottest_keys td')[0].innerText})"></iframe>""")
    dom = subprocess.run(
        [chromium, *(["--no-sandbox"] if os.geteuid() == 0 else []), "--headless", "--disable-gpu",
         "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--allow-file-access-from-files",
         f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom",
         (tmp_path / "probe.html").as_uri()],
        capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.S)[1]))
    assert seen.pop("key").startswith('"<img src=x onerror=alert(1)>&lt;\\x1b[2J')
    assert seen == {"drawn": [1, 1, 1, 2], "bars": True, "styled": "grid", "overflows": False,
                    "foreign": 0, "targets": ["LSN 2, in db0", "LSN 4, in db0"]}


# ---- Redis and Valkey ----

def test_a_peers_files_are_read(peer, server):
    write(peer, *MIXED)
    rewrite(peer)
    write(peer, *LATER)
    folder = peer.dir / "appendonlydir"
    for path in peer.dir, folder, *folder.glob("*.manifest"), *folder.glob("*.incr.aof"):
        assert [(row["lsn"], row["db"], row["command"]) for row in rows(path)] == [
            (1, 0, "INCR"), (1, 2, "LPUSH"), (2, 2, "SWAPDB"), (3, 2, "SET")]
    assert lsns(folder, "--since", "1 minute ago") == [1, 1, 2, 3]
    assert history("h", folder) == ["db1 in the checkpoint: a hash of 1 field", "f v",
                                    "db2 SWAPDB 1 2 # now in db2"]
    assert stats(folder)["checkpoint"]["keys"] == 6
    assert "6 keys" in aof("verify", folder).stdout
    pipe_into(server, folder)
    assert data_of(server) == data_of(peer)


def test_a_peers_flush_is_undone(peer, server):
    write(peer, *MIXED)
    rewrite(peer)
    expected = data_of(peer)
    write(peer, "FLUSHALL")
    [line] = undo_lines(peer.dir)
    shell(f"{line}; redis-cli -p {server.port} --pipe < before-1.resp", server.scratch)
    assert data_of(server) == expected


def test_follow_crosses_a_peers_rewrites(peer, tmp_path):
    with following(peer.dir, tmp_path / "out") as seen:
        for key in "ab":
            write(peer, f"SET {key} 1")
            seen(key)
            rewrite(peer)
        write(peer, "SET c 1")
        assert seen("c") == [(1, "a"), (2, "b"), (3, "c")]


def test_a_plain_aof_with_a_torn_tail_or_damage(tmp_path):
    path = tmp_path / "appendonly.aof"
    sound = encode_command(["set", "a", 1]) + encode_command([HOSTILE, "k"])
    path.write_bytes(sound + encode_command(["MULTI"]) + encode_command(["SET", "b", 2]))
    assert [(row["lsn"], row["time"]) for row in rows(path)] == [(1, None), (2, None)]
    assert "\x1b" not in aof("dump", path).stdout + aof("stats", path).stdout
    assert "torn tail" in aof("verify", path).stdout
    assert "no times" in aof("dump", path, "--since", "now", status=1).stderr
    assert "no times" in aof("report", path, "-o", "-").stdout
    path.write_bytes(sound + b"?junk\r\n" + sound)
    assert lsns(path, status=1) == [1, 2]
    assert f"appendonly.aof: byte {len(sound)}: " in aof("verify", path, status=1).stderr


@pytest.mark.parametrize("folder", sorted((ROOT / "tests/integration/redis_files").glob("*/*/")),
                         ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_files_of_every_release_are_read(folder):
    assert "OK" in aof("verify", folder).stdout
    found = stats(folder)
    listed = [row for row in rows(folder, "--with-keys")
              if row["lsn"] or row["command"] != "FUNCTION"]
    assert found["log"]["commands"] + found.get("checkpoint", {}).get("keys", 0) == len(listed) > 0


# ---- The manual ----

@pytest.mark.redis
def test_the_examples_in_the_docs(make_server, redis_server, tmp_path):
    page = (ROOT / "docs/inspecting-logs.md").read_text()
    write(make_server(dir=tmp_path / "cairn-data"), *re.findall(r"(?m)^(.*?)  =>  ", page))
    sessions = "".join(re.findall(r"```console\n(.*?)```", page, re.S))
    for example in re.split(r"(?m)^\$ ", sessions)[1:]:
        command, expected = example.split("\n", 1)
        output = shell(command, tmp_path, PORT=str(redis_server.port))
        varying = rf"{ISO_TIME}|127\.0\.0\.1:\d+"
        assert re.sub(varying, "", output) == re.sub(varying, "", expected), command
    assert sorted(redis_server.client()("KEYS", "*")) == [b"user:1", b"user:2"]
