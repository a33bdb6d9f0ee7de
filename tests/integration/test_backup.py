"""cairn-recover backup, on an earlier backup and with --follow."""
import json
import os
import random
import shutil
import time

import pytest

from tests.support import run_tool, wait_until
from tests.support.folders import checkpoints, contents, flip_bit, following, segments, small_disk


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "copy"


def back_up(source, target, status=0):
    done = run_tool("cairn-recover", "backup", source, "--to", target, "--json", status=status)
    return json.loads(done.stdout)


def lsn_of(folder):
    done = run_tool("cairn-recover", "check", folder, "--json", status=None)
    return json.loads(done.stdout)["lsn"]


def test_an_update_copies_what_is_new_even_after_a_trial_start(make_server, server, client, copy):
    client.pipeline([("SET", "big", os.urandom(1000000)), ("SAVE",), ("SET", "k", 1)])
    assert back_up(server.dir, copy)["size_bytes"] > 2000000
    trial = make_server(dir=copy)
    assert trial.client()("GET", "k") == b"1"
    assert "in use" in back_up(server.dir, copy, status=1)["error"]
    trial.stop()
    client("SET", "k", 2)
    server.restart()("SET", "k", 3)
    done = back_up(server.dir, copy)
    assert (done["earlier_lsn"], done["lsn"]) == (2, 4) and done["size_bytes"] < 1000
    assert trial.start().client()("GET", "k") == b"3"


@pytest.mark.parametrize("case", ["served", "swapped", "stranger", "itself", "cut short"])
def test_a_folder_that_is_no_earlier_backup_is_left_alone(make_server, server, client, copy, case):
    client("SET", "k", 1)
    back_up(server.dir, copy)
    client.pipeline([("SET", "k", 2), ("SET", "k", 3)])
    server.stop()
    source, target = server.dir, copy
    if case == "stranger":
        shutil.rmtree(copy)
    if case in ("served", "stranger"):
        other = make_server(dir=copy)
        other.client()("SET", "k", "other")
        other.stop()
    if case == "cut short":
        os.truncate(segments(copy)[0], 70)
    if case in ("swapped", "itself"):
        source, target = copy if case == "swapped" else server.dir, server.dir
    before = contents(target)
    assert str(target) in back_up(source, target, status=1)["error"]
    assert contents(target) == before


def test_damage_in_the_history_is_passed_over_with_a_warning(make_server, server, client, copy):
    for value in "MARK", "second", "third":
        client.pipeline([("SET", "k", value), ("SAVE",)])
    flip_bit(segments(server.dir)[0], b"MARK")
    flip_bit(checkpoints(server.dir)[-1], 5000)
    warnings = " ".join(back_up(server.dir, copy)["warnings"])
    assert "The history has a gap" in warnings and "Passing over a checkpoint" in warnings
    assert make_server(dir=copy).client()("GET", "k") == b"third"


def test_a_full_disk_leaves_the_earlier_backup(server, client, tmp_path):
    with small_disk(tmp_path / "disk", 1) as disk:
        client("SET", "k", 1)
        back_up(server.dir, disk / "copy")
        client("SET", "big", os.urandom(2000000))
        assert "the disk is full" in back_up(server.dir, disk / "copy", status=1)["error"]
        assert lsn_of(disk / "copy") == 1


def test_what_the_source_purges_leaves_the_backup(make_server, copy):
    server = make_server(history_keep=0, checkpoint_keep=1)
    client = server.client()
    client.pipeline([("SET", "k", "SWORDFISH"), ("DEL", "k")])
    back_up(server.dir, copy)
    client("SAVE")
    back_up(server.dir, copy)
    assert not any(b"SWORDFISH" in data for data in contents(copy).values())
    client("SET", "k", 1)
    assert back_up(server.dir, copy)["lsn"] == lsn_of(copy) == 3


@pytest.mark.threaded
def test_follow_keeps_up_through_checkpoints_and_a_restart(make_server, copy):
    server = make_server(history_keep=0)
    with following(server.dir, copy) as follower:
        follower.stdout.readline()
        server.client().pipeline([("INCR", "n"), ("SAVE",)] * 5 + [("INCR", "n")])
        client = server.restart()
        client("INCR", "n")
        wait_until(lambda: lsn_of(copy) == 7, "the copy to catch up")
        client.pipeline([("INCR", "n"), ("SAVE",)])
        follower.terminate()
        assert follower.wait() == 0
    run_tool("cairn-recover", "check", copy)
    assert [path.name for path in checkpoints(copy)] == [
        path.name for path in checkpoints(server.dir)]
    assert make_server(dir=copy).client()("GET", "n") == b"8"


def test_follow_ends_when_the_source_is_moved(server, copy):
    with following(server.dir, copy) as follower:
        follower.stdout.readline()
        server.dir.rename(server.dir.with_name("moved"))
        assert follower.wait(30) == 1 and b"moved or removed" in follower.stderr.read()


def test_follow_takes_no_checkpoint_of_another_folder(make_server, server, client, copy):
    other = make_server()
    other.client().pipeline([("INCR", "n")] * 5 + [("SAVE",)])
    client("SET", "k", 1)
    with following(server.dir, copy) as follower:
        follower.stdout.readline()
        [stranger] = checkpoints(other.dir)
        stranger.rename(server.dir / stranger.name)
        assert follower.wait(30) == 1 and b"another data folder" in follower.stdout.read()
    assert lsn_of(copy) == 1


def test_a_killed_update_leaves_a_folder_that_starts(make_server, copy):
    server = make_server(appendfsync="no", auto_aof_rewrite_min_size="1mb", history_max_size="3mb")
    client, dice = server.client(), random.Random(1)
    reached = back_up(server.dir, copy)["lsn"]
    for _ in range(10):
        client.pipeline([("SET", i % 7, os.urandom(20000)) for i in range(60)])
        with following(server.dir, copy):
            time.sleep(dice.uniform(0, 0.03))
        trial = make_server(dir=copy)
        earlier, reached = reached, trial.client().info("persistence")["cairn_lsn"]
        assert reached >= earlier
        trial.kill()
    assert back_up(server.dir, copy)["lsn"] == 600
    assert make_server(dir=copy).client()("MGET", *range(7)) == client("MGET", *range(7))
