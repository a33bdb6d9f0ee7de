"""cairn-recover, and the commands of docs/runbook.md."""
import json
import os
import re
import subprocess
import threading
import time

import pytest

from tests.integration.storage import wait_for_checkpoint
from tests.support import BUILD, ROOT, run_tool, wait_until
from tests.support.folders import checkpoints, contents, fill_disk, flip_bit, segments, small_disk
from tests.support.programs import peer_program
from tests.support.replicas import make_replica, stopped


def recover(*arguments, status=0, **options):
    return run_tool("cairn-recover", *arguments, status=status, **options)


def report(*arguments, status=0):
    return json.loads(recover(*arguments, "--json", status=status).stdout)


def write(server, *commands):
    """Each command gets a frame of its own, and in a new folder the LSNs count from 1."""
    client = server.client()
    for command in commands:
        client(*command.split())


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new"


@pytest.fixture
def strings_in(make_server):
    def read(folder):
        client = make_server(dir=folder).client()
        return {key.decode(): client("GET", key).decode() for key in client("KEYS", "*")}
    return read


@pytest.mark.parametrize("command", [[], ["check"], ["replay"], ["salvage"], ["backup"]], ids=str)
def test_help_has_examples_and_wrong_usage_exits_2(command):
    assert "Examples:" in recover(*command, "--help").stdout
    assert re.fullmatch(r"cairn-recover \d+\.\d+\.\d+\n", recover(*command, "--version").stdout)
    assert "unknown option '--wrong'" in recover(*command, "--wrong", status=2).stderr
    assert "--help" in recover(*command, status=2).stderr


@pytest.mark.parametrize("arguments, complaint", [
    ("mend dir", "unknown command 'mend'"),
    ("replay dir", "--to NEWDIR is required"),
    ("replay dir --to", "--to needs a value"),
    ("replay dir --to new --until soon", "neither an LSN nor a time"),
    ("replay dir --to new --skip 0", "not an LSN"),
    ("check dir other", "unexpected argument 'other'"),
    ("check dir --json=yes", "--json takes no value"),
])
def test_wrong_usage_is_explained(arguments, complaint):
    assert complaint in recover(*arguments.split(), status=2).stderr


def test_folder_that_is_missing_or_not_cairns_is_a_problem(tmp_path):
    assert "No such file" in report("check", tmp_path / "typo", status=1)["error"]
    assert "no log and no checkpoint" in report("check", tmp_path, status=1)["error"]


@pytest.mark.parametrize("name", ["dump.rdb", "other.db"])
def test_check_foresees_the_refusal_of_a_dump_that_was_put_back(make_server, name):
    server = make_server(dbfilename=name)
    write(server, "SET a 1", "SAVE")
    older = (server.dir / name).read_bytes()
    write(server, "SET a 2", "SAVE")
    server.stop()
    assert report("check", server.dir)["would_start"]
    (server.dir / name).write_bytes(older)
    found = report("check", server.dir, status=1)
    assert not found["would_start"] and not found["damaged"]
    assert found["refusal"] in server.start_refused().log
    recover("resolve", server.dir, "--keep", "cairn")
    assert report("check", server.dir)["would_start"]


@pytest.mark.parametrize("memory", ["damaged", "a backup's"])
def test_check_foresees_the_refusal_of_a_dump_that_nothing_remembers(server, new, memory):
    write(server, "SET a 1", "SAVE")
    server.stop()
    folder = server.dir if memory == "damaged" else new
    if memory == "damaged":
        flip_bit(folder / "REDIS-FILES", 30)
    else:
        recover("backup", server.dir, "--to", folder)
        (server.dir / "dump.rdb").rename(folder / "dump.rdb")
    found = report("check", folder, status=1)
    assert not found["would_start"] and found["damaged"] == (memory == "damaged")
    assert found["refusal"] in server.start_refused(dir=folder).log


def test_check_foresees_the_refusal_of_a_damaged_role(make_server, server):
    replica = make_replica(make_server, server)
    replica.stop()
    assert report("check", replica.dir)["would_start"]
    flip_bit(replica.dir / "REPLICATION", 14)
    found = report("check", replica.dir, status=1)
    assert found["damaged"] and not found["would_start"] and "REPLICATION" in found["refusal"]
    assert "salvage" not in recover("check", replica.dir, status=1).stdout
    assert "REPLICATION" in replica.start_refused().log


def test_check_counts_no_log_as_a_spare_that_ends_before_the_checkpoint(server):
    write(server, "SET a 1", "CONFIG SET appendonly no", "SET b 1", "SAVE")
    found = report("check", server.dir)
    assert (found["spares"], found["earliest_lsn"]) == (0, 2)


def test_replay_tells_a_pause_in_logging_from_damage(server, client, new):
    write(server, "SET a 1", "DEL a", "CONFIG SET appendonly no", "SET b 1",
          "CONFIG SET appendonly yes")
    wait_for_checkpoint(client)
    for later in [], ["SET c 1"]:
        write(server, *later)
        complaint = recover("replay", server.dir, "--to", new, "--skip", 2, status=1).stderr
        assert "LSNs 3 to 3 were never logged" in complaint and "salvage" not in complaint


def test_check_says_what_start_up_would_do(server):
    write(server, "SET a 1", "SAVE", "SET b MARK", "SET c 3")
    server.stop()
    assert "would start with 3 keys at LSN 3" in recover("check", server.dir).stdout

    with segments(server.dir)[-1].open("ab") as segment:
        segment.write(b"torn")
    assert "would cut the torn tail" in recover("check", server.dir).stdout

    flip_bit(checkpoints(server.dir)[0], 5000)
    found = report("check", server.dir, status=1)
    assert found["would_start"] and found["damaged"] and found["checkpoints"][0]["error"]

    flip_bit(segments(server.dir)[-1], b"MARK")
    before = contents(server.dir)
    text = recover("check", server.dir, status=1).stdout
    assert "would refuse to start" in text and "LSN 2 lost" in text and "\033" not in text
    assert contents(server.dir) == before


def test_replay_compacts_into_a_folder_of_a_new_identity(server, new, strings_in):
    write(server, "INCR n", "SAVE", "INCR n")
    server.stop()
    before = contents(server.dir)
    recover("replay", server.dir, "--to", new)
    assert contents(server.dir) == before
    assert sorted(new.iterdir()) == [new / "REDIS-FILES", *checkpoints(new)]
    (server.dir / checkpoints(new)[0].name).write_bytes(checkpoints(new)[0].read_bytes())
    assert "another data folder" in server.start_refused().log
    assert strings_in(new) == {"n": "2"}


def test_target_that_has_files_is_left_alone(server):
    write(server, "SET a 1")
    server.stop()
    before = contents(server.dir)
    for command in "replay", "salvage", "backup":
        assert "not empty" in recover(command, server.dir, "--to", server.dir, status=1).stderr
    assert contents(server.dir) == before


@pytest.mark.parametrize("command", ["replay", "backup"])
def test_target_that_fills_up_keeps_nothing(server, tmp_path, command):
    server.client()("SET", "big", os.urandom(2 << 20))
    with small_disk(tmp_path / "disk", 1) as disk:
        complaint = recover(command, server.dir, "--to", disk, status=1).stderr
        assert re.search(f"write {disk}: .*(No space left|disk is full)", complaint)
        assert not list(disk.iterdir())


def test_unfinished_target_is_not_served(make_server):
    server = make_server(start=False)
    server.dir.mkdir()
    (server.dir / "UNFINISHED").touch()
    assert "did not finish" in server.start_refused().log


def test_until_a_local_time_names_the_zone(server, new, strings_in):
    write(server, "SET k early")
    moment = time.time() + 0.002
    time.sleep(0.005)
    write(server, "SET k late")
    text = time.strftime("%F %T", time.gmtime(moment + 9 * 3600)) + f"{moment % 1:.6f}"[1:]
    done = recover("replay", server.dir, "--to", new, "--until", text, env={"TZ": "JST-9"})
    assert "local time (JST)" in done.stdout
    assert strings_in(new) == {"k": "early"}


def test_point_outside_the_history_names_its_ends(server, new):
    write(server, "CONFIG SET history-keep 0")
    write(server, "INCR n", "INCR n", "SAVE", "INCR n", "SAVE", "INCR n")
    for option in ("--until", "1"), ("--until", "2 days ago"), ("--skip", "2"):
        assert "earliest point is LSN 2" in recover("replay", server.dir, "--to", new, *option,
                                                    status=1).stderr
    assert "the last is 4" in recover("replay", server.dir, "--to", new, "--until", 5,
                                      status=1).stderr
    assert not new.exists()


def test_skip_undoes_a_flush_that_a_checkpoint_has_passed(server, new, strings_in):
    write(server, "SET old text", "FLUSHALL", "SET later 1", "INCR old", "SAVE", "SET last 1")
    found = report("replay", server.dir, "--to", new, "--skip", 2)
    assert [item["command"] for item in found["skipped"]["commands"]] == ["FLUSHALL"]
    assert [item["lsn"] for item in found["inapplicable"]["commands"]] == [4]
    assert strings_in(new) == {"old": "text", "later": "1", "last": "1"}


def test_key_keeps_matches_even_when_made_from_other_keys(server, new, strings_in):
    write(server, "MSET user:1 a draft b other c x 1", "RENAME draft user:2", "DEL user:1")
    recover("replay", server.dir, "--to", new, "--until", 2, "--key", "user:*", "--key", "x")
    assert strings_in(new) == {"user:1": "a", "user:2": "b", "x": "1"}


def test_salvage_keeps_both_sides_of_a_damaged_record(make_server, new):
    server = make_server(appendfsync="no")
    write(server, *(f"SET key:{i} value-{i}." for i in range(1, 21)))
    server.client().pipeline(("SET", f"key:{i}", i) for i in range(21, 10001))
    server.stop()
    flip_bit(segments(server.dir)[0], b"value-10.")
    before = contents(server.dir)
    assert "salvage" in recover("replay", server.dir, "--to", new, status=1).stderr
    assert "salvage" in recover("backup", server.dir, "--to", new, status=1).stderr
    assert "LSN 10 lost" in recover("salvage", server.dir, "--to", new, "--dry-run").stdout
    assert not list(new.glob("*"))

    found = report("salvage", server.dir, "--to", new)
    assert found["lsns_lost"] == 1
    assert found["likely_stale_keys"] == [{"db": 0, "key": "key:10"}]
    assert len(found["possibly_stale_keys"]) == 9
    assert contents(server.dir) == before
    client = make_server(dir=new).client()
    assert client("DBSIZE") == 9999 and not client("EXISTS", "key:10")


def test_salvage_follows_a_stale_key_into_other_databases(server):
    write(server, "MSET moved 1 swapped 1", "MSET moved MARK swapped 2",
          "COPY moved copied DB 1", "MOVE moved 2", "SWAPDB 0 3")
    server.stop()
    flip_bit(segments(server.dir)[0], b"MARK")
    likely = report("salvage", server.dir, "--dry-run")["likely_stale_keys"]
    assert [(each["db"], each["key"]) for each in likely] == [
        (1, "copied"), (2, "moved"), (3, "moved"), (3, "swapped")]


def run_in_shell(command, cwd):
    return subprocess.run(["bash", "-c", command], cwd=cwd, capture_output=True, text=True,
                          env=os.environ | {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"})


@pytest.mark.parametrize("name", ["my data", "it's $HOME; `x` *", "-é", "line\nbreak\x1b\\"],
                         ids=["space", "specials", "dash", "controls"])
def test_suggested_commands_can_be_pasted_into_a_shell(make_server, tmp_path, name):
    server = make_server(dir=tmp_path / name, databases=32)
    write(server, "SELECT 20", "SET a 1", "SET b MARK", "SET c 3")
    server.stop()
    flip_bit(segments(server.dir)[0], b"MARK")

    [check] = re.findall(r"`(cairn-recover check .*?)` says", server.start_refused().log)
    assert "would refuse to start" in run_in_shell(f"{check} --databases 32", tmp_path).stdout

    checked = recover("check", "--databases=32", "--", name, status=1, cwd=tmp_path).stdout
    failed = recover("replay", "--databases=32", "--to=x", "--", name, status=1,
                     cwd=tmp_path).stderr
    commands = re.findall(r"cairn-recover salvage .*", checked + failed)
    assert len(commands) == 3
    for number, command in enumerate(commands):
        done = run_in_shell(command.replace("NEWDIR", f"new-{number}"), tmp_path)
        assert "2 keys" in done.stdout, done.stderr

    wrote = recover("salvage", server.dir, "--databases=32", f"--to={name}2", cwd=tmp_path).stdout
    [arguments] = re.findall(r"cairn-server --dir (.*)", wrote)
    assert "2 keys" in run_in_shell(f"cairn-recover check {arguments}", tmp_path).stdout


def test_keys_and_commands_are_quoted_as_cairn_aof_quotes_them(server, new):
    client = server.client()
    for key in "plain", "é", "a b\x1b":
        client("SET", key, "1")
    write(server, "SET b MARK", "SET c 3")
    server.stop()
    dumped = run_tool("cairn-aof", "dump", server.dir).stdout
    skipped = recover("replay", server.dir, "--to", new, "--skip", "1-3").stdout
    flip_bit(segments(server.dir)[0], b"MARK")
    stale = recover("salvage", server.dir, "--dry-run").stdout
    for word in "plain", "é", r'"a b\x1b"':
        assert f"SET {word} 1  # " in dumped and f"SET {word} 1\n" in skipped
        assert f"db 0: {word}\n" in stale


def test_json_gives_a_binary_key_in_base64(server):
    client = server.client()
    for key, value in [(b"\xff\xfe", "1"), ("b", "MARK"), ("c", "3")]:
        client("SET", key, value)
    server.stop()
    flip_bit(segments(server.dir)[0], b"MARK")
    found = report("salvage", server.dir, "--dry-run")
    assert found["possibly_stale_keys"] == [{"db": 0, "key": {"base64": "//4="}}]


def test_salvage_is_not_fooled_by_frames_inside_a_value(server, new, strings_in):
    write(server, "INCR n")
    frames = segments(server.dir)[0].read_bytes().rstrip(b"\0")
    server.client()("SET", "copy", frames)
    write(server, "SET after 1")
    server.stop()
    flip_bit(segments(server.dir)[0], len(frames) + 10)  # in the header before the value
    recover("salvage", server.dir, "--to", new)
    assert strings_in(new) == {"n": "1", "after": "1"}


@pytest.mark.threaded
def test_backup_of_a_busy_server_is_consistent(make_server, tmp_path, strings_in):
    server = make_server(appendfsync="no", auto_aof_rewrite_min_size="1kb",
                         auto_aof_rewrite_percentage=20)
    writer, reader, stop = server.client(), server.client(), threading.Event()

    def keep_writing():
        while not stop.is_set():
            writer.pipeline([("MULTI",), ("INCR", "a"), ("INCR", "b"), ("EXEC",)] * 50)
    reader("MSET", "a", 0, "b", 0)
    load = threading.Thread(target=keep_writing)
    load.start()
    try:
        for attempt in range(4):
            acknowledged = int(reader("GET", "a"))
            recover("backup", server.dir, "--to", tmp_path / f"copy{attempt}")
            copy = strings_in(tmp_path / f"copy{attempt}")
            assert int(copy["a"]) == int(copy["b"]) >= acknowledged
    finally:
        stop.set()
        load.join()


RUNBOOK = dict(section.split("\n", 1)
               for section in (ROOT / "docs/runbook.md").read_text().split("\n## ")[1:])


def follow_runbook(heading, server, **variables):
    """Runs a section's commands. Those marked as expected to fail must exit with 1."""
    script = "\n".join(re.findall(r"```sh\n(.*?)```", RUNBOOK[heading], re.S))
    script = re.sub(r"(.*?) +# exits with 1", r"if \1; then false; else test $? = 1; fi", script)
    env = {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}", "DIR": server.dir, **variables}
    subprocess.run(["bash", "-euc", script], check=True, cwd=server.scratch,
                   env={name: str(value) for name, value in env.items()})
    return (server if server.running else server.start()).client()


def test_runbook_has_no_untested_commands():
    assert [heading for heading, text in RUNBOOK.items() if "```sh" in text] == [
        "A bad deploy changed keys", "Someone ran FLUSHALL", "Going back in time",
        "The server will not start", "The disk is full", "Purging deleted data", "Backups",
        "Restoring a dump", "Moving to another machine"]


def test_runbook_server_will_not_start(server):
    write(server, "SET a 1", "SET b MARK", "SET c 3")
    server.stop()
    flip_bit(segments(server.dir)[0], b"MARK")
    assert follow_runbook("The server will not start", server)("DBSIZE") == 2


def test_runbook_disk_is_full(make_server, tmp_path):
    with small_disk(tmp_path / "disk", 2) as disk:
        server = make_server(dir=disk / "data")
        write(server, "SET a 1")
        fill_disk(disk)
        server.stop()
        server.settings["dir"] = bigger = tmp_path / "bigger"
        client = follow_runbook("The disk is full", server, DIR=disk / "data", NEWDIR=bigger)
        assert client("INCR", "a") == 2


def test_older_checkpoint_makes_room_for_a_new_one_unasked(make_server, tmp_path):
    with small_disk(tmp_path / "disk", 16) as disk:
        server = make_server(dir=disk / "data", auto_aof_rewrite_percentage=0)
        client = server.client()
        client.pipeline([("SET", "a", os.urandom(2000000)), ("SAVE",),
                         ("SET", "a", os.urandom(1000000)), ("SAVE",), ("SET", "b", 1)])
        with stopped(server):
            fill_disk(disk, leaving_bytes=100000)
        wait_until(lambda: len(checkpoints(server.dir)) == 1, "the spare to go")
        recover("check", server.dir)
        wait_until(lambda: client.pipeline([("SET", "c", os.urandom(100000))]) == ["OK"], "room")
        assert client("SAVE") == "OK"
        assert server.restart()("DBSIZE") == 3


def test_runbook_bad_deploy(server):
    write(server, "MSET a good b good")
    write(server, "CLIENT SETNAME deploy", "SET a bad", "DEL b")
    write(server, "SET c later")
    client = follow_runbook("A bad deploy changed keys", server, KEY="a", WHEN="1 hour ago",
                            CLIENT="deploy", PORT=server.port)
    assert client("MGET", "a", "b", "c") == [b"good", b"good", b"later"]


def test_runbook_someone_ran_flushall(server):
    write(server, "SET before 1", "FLUSHALL", "SET after 1")
    assert follow_runbook("Someone ran FLUSHALL", server, LSN=2, PORT=server.port)("DBSIZE") == 2


def test_runbook_going_back_in_time(server):
    write(server, "SET k good")
    moment = time.time() + 0.002
    time.sleep(0.005)
    write(server, "SET k bad")
    server.stop()
    assert follow_runbook("Going back in time", server, WHEN=f"@{moment}")("GET", "k") == b"good"


@pytest.mark.redis
def test_runbook_purging_deleted_data(server):
    write(server, "SET k SWORDFISH", "SAVE", "SET other 1", "SAVE", "FLUSHALL", "SET kept 1")
    path = f"{peer_program('redis-cli').parent}:{os.environ['PATH']}"
    client = follow_runbook("Purging deleted data", server, PORT=server.port, PATH=path)
    assert not any(b"SWORDFISH" in data for data in contents(server.dir).values())
    assert client("CONFIG", "GET", "history-keep")[1] == b"24h"
    assert server.restart()("KEYS", "*") == [b"kept"]


def test_runbook_backups(server, tmp_path, new, strings_in):
    places = {"COPY": tmp_path / "copy", "REMOTE": tmp_path / "remote"}
    write(server, "SET k first", "SAVE", "SET k second", "SAVE")
    recover("backup", server.dir, "--to", places["COPY"])
    subprocess.run(["rsync", "-a", f"{places['COPY']}/", places["REMOTE"]], check=True)
    write(server, "SET k third", "SAVE", "SET k last")
    server.stop()
    assert follow_runbook("Backups", server, **places)("GET", "k") == b"last"
    assert contents(places["REMOTE"]).keys() == contents(places["COPY"]).keys()
    recover("replay", places["REMOTE"], "--to", new, "--until", 1)
    assert strings_in(new) == {"k": "first"}


def test_runbook_restoring_a_dump(server, tmp_path):
    write(server, "SET k old", "SAVE")
    dump = tmp_path / "old.rdb"
    dump.write_bytes((server.dir / "dump.rdb").read_bytes())
    write(server, "SET k new", "SAVE", "SET later 1")
    server.stop()
    client = follow_runbook("Restoring a dump", server, DUMP=dump)
    assert client("MGET", "k", "later") == [b"old", None]


def test_runbook_moving_to_another_machine(server, tmp_path):
    write(server, "SET a 1", "SAVE", "SET b 2")
    server.stop()
    source, server.settings["dir"] = server.dir, tmp_path / "there"
    client = follow_runbook("Moving to another machine", server, DIR=source, NEWDIR=server.dir)
    assert client("DBSIZE") == 2
