"""The real server on real files, killed and damaged. cairn-crashtest simulates power cuts."""
import contextlib
import os
import random
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.storage import fill, holds, wait_for_checkpoint, with_fault
from tests.support import ServerExited, encode_command, wait_until
from tests.support.folders import checkpoints, contents, flip_bit, segments


def transfer_until_killed(client, name):
    """Returns the last count that was acknowledged. Each transaction changes two keys."""
    unit = [("MULTI",), ("INCR", name), ("RPUSH", f"{name}:list", "x" * 50), ("EXEC",)]
    batch = b"".join(map(encode_command, unit)) * 8
    acknowledged = 0
    with contextlib.suppress(ConnectionError, EOFError):
        while True:
            client.send_raw(batch)
            for _ in range(8):
                acknowledged = [client.read() for _ in unit][-1][0]
    return acknowledged


@pytest.mark.threaded
@pytest.mark.parametrize("policy", ["always", "everysec", "no"])
def test_kill_under_load_loses_no_acknowledged_write(make_server, policy):
    server = make_server(appendfsync=policy, auto_aof_rewrite_min_size="8kb")
    names = ["a", "b", "c"]
    for _ in range(3):
        watcher = server.client()
        goal = int(watcher("GET", "a") or 0) + 300
        with ThreadPoolExecutor(len(names)) as pool:
            loads = [pool.submit(transfer_until_killed, server.client(), name) for name in names]
            try:
                wait_until(lambda: int(watcher("GET", "a") or 0) > goal, "some writes")
            finally:
                server.kill()
        client = server.start().client()
        for name, load in zip(names, loads):
            assert client("LLEN", f"{name}:list") == int(client("GET", name) or 0) >= load.result()


@pytest.mark.parametrize("size", [1, 1 << 20])
@pytest.mark.parametrize("garbage", [False, True], ids=["zeros", "garbage"])
def test_tail_of_zeros_or_garbage_starts_unattended(server, size, garbage):
    values = fill(server.client(), 50)
    server.stop()
    tail = b"\xff" + random.Random(1).randbytes(size - 1) if garbage else bytes(size)
    with segments(server.dir)[-1].open("ab") as segment:
        segment.write(tail)
    assert holds(server.start().client(), values)
    assert ("torn tail" in server.log) == garbage
    assert [kept.read_bytes() for kept in server.dir.glob("torn-*")] == [tail] * garbage


def test_segment_with_a_torn_header_is_copied_aside_and_used_again(server):
    server.client()("SET", "old", 1)
    server.stop()
    (server.dir / f"log-{2:020}.aof").write_bytes(b"torn")
    server.start().client()("SET", "new", 2)
    assert "Recovered 1 key at" in server.log
    assert [kept.read_bytes() for kept in server.dir.glob("torn-*")] == [b"torn"]
    assert server.restart()("MGET", "old", "new") == [b"1", b"2"]
    assert "torn" not in server.log.replace(str(server.dir), "")


def test_log_cut_inside_a_transaction_gives_a_whole_prefix(server):
    client = server.client()
    head = (server.dir / "HEAD").read_bytes()  # which vouches for nothing yet
    for _ in range(2):
        client.pipeline([("MULTI",), ("INCR", "a"), ("INCR", "b"), ("EXEC",)])
    server.stop()
    log = segments(server.dir)[0]
    whole = log.read_bytes()
    for cut in (1, 4, 30):
        shutil.rmtree(server.dir)
        server.dir.mkdir()
        (server.dir / "HEAD").write_bytes(head)
        log.write_bytes(whole[:-cut])
        server.start().client()("SET", "new", "write")
        assert server.restart()("MGET", "a", "b", "new") == [b"1", b"1", b"write"]
        server.kill()


def test_flipped_bit_is_healed_or_refused(make_server):
    server = make_server(dbfilename="")
    client = server.client()
    values = {}
    for prefix in "abc":
        values |= fill(client, 100, prefix=prefix)
        if prefix != "c":
            client("SAVE")
    server.stop()
    original = contents(server.dir)
    refused = []
    for name in original:
        flip_bit(server.dir / name, len(original[name]) // 2)
        try:
            assert holds(server.start().client(), values)
            server.kill()
        except ServerExited as refusal:
            assert refusal.status == 1
            assert f"{name}: byte " in refusal.log and "cairn-recover salvage" in refusal.log
            refused.append(name)
        shutil.rmtree(server.dir)
        server.dir.mkdir()
        for each, data in original.items():
            (server.dir / each).write_bytes(data)
    assert refused == [segments(server.dir)[-1].name]


def test_value_made_of_log_frames_fools_nobody(server):
    client = server.client()
    client("INCR", "n")
    frames = segments(server.dir)[0].read_bytes().rstrip(b"\0")
    client("SET", "copy", frames * 3)
    assert server.restart()("MGET", "n", "copy") == [b"1", frames * 3]


def test_failed_sync_is_not_acknowledged_and_ends_the_server(make_server):
    server = make_server(**with_fault("fdatasync", "error=EIO:when=20"))
    client = server.client()
    acknowledged = 0
    with pytest.raises((ConnectionError, EOFError)):
        while acknowledged < 100:
            acknowledged = client("INCR", "n")
    assert server.wait() == 1
    assert "Input/output error" in server.log
    server.wrapper = ()
    assert int(server.start().client()("GET", "n")) - acknowledged in (0, 1)


def test_kills_during_checkpoints_leave_nothing_to_pile_up(make_server):
    server = make_server(history_keep=0)
    client = server.client()
    values = fill(client, 100, size=20000)
    for round in range(int(os.environ.get("CAIRN_CHECKPOINT_KILLS", 12))):
        client("INCR", "round")
        client("BGSAVE")
        time.sleep(round % 12 / 1500)
        client = server.restart()
    client("SAVE")
    assert not list(server.dir.glob("*.tmp"))
    assert len(checkpoints(server.dir)) <= 2 and holds(client, values)
    assert sum(path.stat().st_size for path in server.dir.iterdir()) < 4 * 2100000  # with a dump


def test_second_server_on_the_folder_exits_touching_nothing(server, make_server):
    server.process.send_signal(signal.SIGSTOP)  # So that any change is the second one's.
    os.waitid(os.P_PID, server.pid, os.WSTOPPED)
    before = contents(server.dir)
    refusal = make_server(start=False, dir=server.dir).start_refused()
    after = contents(server.dir)
    server.process.send_signal(signal.SIGCONT)
    assert refusal.status == 1 and str(server.dir) in refusal.log
    assert after == before


@pytest.mark.parametrize("files", [segments, checkpoints])
def test_file_of_another_folder_is_refused_by_name(make_server, files):
    ours, theirs = make_server(), make_server()
    for server, count in (ours, 3), (theirs, 5):
        fill(server.client(), count)
        server.client()("SAVE")
        server.stop()
    stranger = files(theirs.dir)[-1]
    shutil.copy(stranger, ours.dir)
    refusal = ours.start_refused()
    assert refusal.status == 1 and f"{stranger.name} belongs to another" in refusal.log


def test_folder_of_redis_is_not_served_empty(make_server):
    server = make_server(start=False)
    (server.dir / "appendonlydir").mkdir(parents=True)
    refusal = server.start_refused()
    assert refusal.status == 1 and "appendonlydir" in refusal.log


def test_switching_appendonly_either_way_keeps_the_data(server):
    server.client()("SET", "logged", 1)
    client = server.restart(appendonly="no")
    client("SET", "unlogged", 1)
    client = server.restart(kill=False, appendonly="yes")
    client("CONFIG", "SET", "appendonly", "no")
    client("SET", "off", 1)
    client("CONFIG", "SET", "appendonly", "yes")
    wait_for_checkpoint(client)
    client("SET", "on", 1)
    assert server.restart()("DBSIZE") == 4


def test_failing_checkpoints_refuse_writes_that_nothing_else_would_keep(server, client):
    obstacle = server.dir / "checkpoint.tmp"
    (obstacle / "in-the-way").mkdir(parents=True)
    client("SET", "k", 1)
    client.error("SAVE")
    assert client("SET", "k", 2) == "OK"
    client("CONFIG", "SET", "appendonly", "no")
    for write in ("SET", "k", 3), ("EVAL", "redis.call('DEL', 'k')", 0):
        assert client.error(*write).startswith("MISCONF")
    assert client("GET", "k") == b"2"
    for name, lenient, strict in ("stop-writes-on-bgsave-error", "no", "yes"), ("save", "", "99 9"):
        client("CONFIG", "SET", name, lenient)
        assert client("SET", "k", 4) == "OK"
        client("CONFIG", "SET", name, strict)
        assert client.error("SET", "k", 5).startswith("MISCONF")
    shutil.rmtree(obstacle)
    wait_until(lambda: client.pipeline([("SET", "k", 6)]) == ["OK"], "writes to resume")


def test_restart_after_an_old_deadline_gives_what_clients_last_saw(server):
    client = server.client()
    client.pipeline([("MULTI",), ("SET", "kept", 1, "PX", 50), ("INCR", "kept"),
                     ("PERSIST", "kept"), ("SET", "gone", 1, "PX", 50), ("INCR", "gone"),
                     ("EXEC",)])
    server.kill()
    time.sleep(0.06)
    assert server.start().client()("MGET", "kept", "gone") == [b"2", None]


@pytest.mark.parametrize("saved", [False, True], ids=["log", "checkpoint"])
def test_stricter_settings_drop_nothing(server, saved):
    client = server.client()
    client("SELECT", 9)
    values = fill(client, 300, size=10000)
    client("HSET", "hash", "a", 1, "b", 2)
    if saved:
        client("SAVE")
    client = server.restart(maxmemory="1mb", hash_max_listpack_entries=1, proto_max_bulk_len="1mb")
    client("SELECT", 9)
    assert holds(client, values) and client("HLEN", "hash") == 2
    server.kill()
    refusal = server.start_refused(databases=4)
    assert refusal.status == 1 and "databases" in refusal.log


def test_key_made_by_a_failed_bitfield_survives(server):
    assert server.client()("BITFIELD", "k", "OVERFLOW", "FAIL", "SET", "u1", 0, 2) == [None]
    assert server.restart()("EXISTS", "k") == 1


def test_mdb_stat_opens_a_checkpoint(server):
    fill(server.client(), 1000)
    server.client()("SAVE")
    report = subprocess.run(["mdb_stat", "-n", "-a", checkpoints(server.dir)[0]], check=True,
                            capture_output=True, text=True).stdout
    assert "Status of blocks" in report and "Status of manifest" in report
    assert server.restart()("DBSIZE") == 1000
