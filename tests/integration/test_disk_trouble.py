"""Disks that fill up, folders that vanish and systems that lack things: trouble passes."""
import itertools
import os
import random
import re
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.integration.storage import fill, holds, wait_for_checkpoint, with_fault
from tests.support import ReplyError, wait_until
from tests.support.folders import checkpoints, fill_disk, mounted, segments, small_disk
from tests.support.programs import BUILD
from tests.support.replicas import stopped


def wait_for_writes(client, key="written"):
    wait_until(lambda: client.pipeline([("SET", key, "x" * 5000)]) == ["OK"], "writes to resume")


def write_until_refused(client, key_count, size):
    """Returns the values that were acknowledged."""
    values = {}
    with pytest.raises(ReplyError, match="^MISCONF"):
        for i in range(100000):
            key, value = f"key:{i % key_count}", os.urandom(size)
            client("SET", key, value)
            values[key] = value
    return values


@pytest.mark.parametrize("kind, megabytes", [("tmpfs", 4), ("ext4", 8), ("btrfs", 120)])
def test_full_disk_refuses_writes_and_recovers_by_itself(make_server, tmp_path, kind, megabytes):
    with small_disk(tmp_path / "disk", megabytes, kind) as disk:
        server = make_server(dir=disk / "data")
        client = server.client()
        client("SET", "early", "bird")
        ballast = fill_disk(disk)
        with pytest.raises(ReplyError, match="^MISCONF.*No space left on device$"):
            for written in itertools.count():
                client("RPUSH", "list", os.urandom(2000))
        assert client("LLEN", "list") == written
        assert client.info("persistence")["aof_last_write_status"] == "err"

        client = server.restart()
        assert client("LLEN", "list") == written
        ballast.unlink()
        wait_for_writes(client, "late")
        assert server.restart()("EXISTS", "early", "late") == 2


@pytest.mark.parametrize("policy", ["always", "no"])
def test_write_that_overruns_a_full_disk_holds_back_only_what_could_show_it(make_server, tmp_path,
                                                                            policy):
    with small_disk(tmp_path / "disk", 8) as disk:
        server = make_server(dir=disk / "data", appendfsync=policy, checkpoint_keep=1)
        client, subscriber = server.client(), server.client()
        client("SADD", "big", *(random.Random(i).randbytes(1000) for i in range(1000)))
        client.pipeline([("SAVE",), ("SET", "other", "fine"), ("RPUSH", "ids", "ig"),
                         ("CONFIG", "SET", "notify-keyspace-events", "Es")])
        subscriber("SUBSCRIBE", "__keyevent@0__:spop")
        with stopped(server):
            ballast = fill_disk(disk)
        requests = {("SPOP", "big", 999): None, ("SCARD", "big"): 1, ("EXISTS", "other", "big"): 2,
                    ("DBSIZE",): 3, ("EVAL_RO", "return redis.call('scard', 'big')", 1, "other"): 1,
                    ("SORT_RO", "ids", "BY", "nosort", "GET", "b*"): [None],
                    ("WAITAOF", 1, 0, 0): [1, 0]}
        held = {request: server.client() for request in requests}
        for request, each in held.items():
            each.send(*request)
            wait_until(lambda: client.info("persistence")["aof_buffer_length"], "the overrun")
        assert "is full" in server.log
        assert client.pipeline([("GET", "other"), ("PING",)]) == [b"fine", "PONG"]
        assert client.error("SET", "other", "changed").startswith("MISCONF")
        assert client("EVAL_RO", "return redis.call('get', 'other')", 0) == b"fine"
        assert not any(each.has_reply() for each in (subscriber, *held.values()))

        ballast.unlink()
        assert len(held.pop(("SPOP", "big", 999)).read()) == 999
        assert [each.read() for each in held.values()] == list(requests.values())[1:]
        assert subscriber.read()[-1] == b"big"
        assert server.restart()("SCARD", "big") == 1


@pytest.mark.threaded
def test_disk_filling_during_a_checkpoint_leaves_the_old_state(make_server, tmp_path):
    with small_disk(tmp_path / "disk", 16) as disk:
        server = make_server(dir=disk / "data", checkpoint_keep=1)
        client = server.client()
        values = fill(client, 300, size=10000)
        client("SAVE")
        client("SET", "after", "it")
        good = checkpoints(server.dir)
        fill_disk(disk, leaving_bytes=1500000)
        client("BGSAVE")
        assert wait_for_checkpoint(client)["rdb_last_bgsave_status"] == "err"
        assert "No space left on device. The last good one is" in server.log
        assert checkpoints(server.dir) == good and not list(server.dir.glob("*.tmp"))
        assert client.error("SET", "takes", "the checkpoint's room").startswith("MISCONF")
        assert holds(server.restart(), values | {"after": b"it"})


@pytest.mark.parametrize("writers, depth", [(1, 10), (8, 30)])
def test_fifty_megabytes_of_disk_carry_any_amount_of_writing(make_server, tmp_path, writers, depth):
    with small_disk(tmp_path / "disk", 50) as disk:
        server = make_server(dir=disk / "data")
        value = os.urandom(200000)

        def write(client):
            return {reply for _ in range(750 // writers // depth) for reply in client.pipeline(
                ("SET", f"key:{i % 10}", value) for i in range(depth))}
        with ThreadPoolExecutor(writers) as pool:
            clients = [server.client() for _ in range(writers)]
            assert list(pool.map(write, clients)) == [{"OK"}] * writers
        assert server.restart()("DBSIZE") == 10


@pytest.mark.threaded
def test_reads_go_on_while_writes_wait_for_a_checkpoint(make_server, tmp_path):
    with small_disk(tmp_path / "disk", 8) as disk:
        # Only LMDB makes this call, so the checkpoint stands still for as long as strace lives.
        server = make_server(dir=disk / "data", **with_fault("pwrite64", "delay_exit=600s"))
        status = Path(f"/proc/{server.pid}/status").read_text()
        tracer = re.search(r"TracerPid:\s*([1-9]\d*)", status)
        reader, writer = server.client(), server.client()
        try:
            reader("BGSAVE")
            unread = 0
            while "writes wait until the checkpoint is done" not in server.log:
                if not unread:
                    writer.send("SET", "k", os.urandom(200000))
                unread = not writer.has_reply(within_s=0.01) or writer.read() != "OK"
            writer.send("INCR", "n")
            writer.socket.shutdown(socket.SHUT_WR)
            reader("PING")  # Now the server has seen the INCR.
            assert reader.pipeline([("STRLEN", "k"), ("GET", "n")]) == [200000, None]
        finally:
            os.kill(int(tracer[1]), signal.SIGKILL)
        assert [writer.read() for _ in range(unread + 1)] == ["OK"] * unread + [1]


@pytest.mark.parametrize("kind, megabytes", [("tmpfs", 30), ("btrfs", 120)])
def test_disk_that_was_full_for_a_while_carries_writes_for_good(make_server, tmp_path, kind,
                                                                megabytes):
    with small_disk(tmp_path / "disk", megabytes, kind) as disk:
        server = make_server(dir=disk / "data")
        client = server.client()
        values = fill(client, 10, size=100000)
        ballast = fill_disk(disk)
        values |= write_until_refused(client, 10, 100000)
        for _ in range(6):  # so that the next attempt is half a minute away
            client("BGREWRITEAOF")
            wait_for_checkpoint(client)
        assert holds(client, values)
        ballast.unlink()
        wait_for_writes(client)
        value = os.urandom(100000)
        for i in range(600):
            client("SET", f"key:{i % 10}", value)
        assert server.restart()("GET", "key:9") == value


@pytest.mark.parametrize("deletes", [[("FLUSHALL",)], [("DEL", f"key:{i}") for i in range(100)]],
                         ids=["flushall", "del"])
@pytest.mark.parametrize("crowded", [False, True], ids=["by data", "by another file"])
def test_deleting_data_gets_a_server_out_of_a_full_disk(make_server, tmp_path, deletes, crowded):
    with small_disk(tmp_path / "disk", 12) as disk:
        server = make_server(dir=disk / "data")
        client = server.client()
        if crowded:
            fill(client, 101, size=40000)
            client("BGREWRITEAOF")
            wait_for_checkpoint(client)
            client("SET", "reserves", "room")
            with stopped(server):
                fill_disk(disk)
        values = write_until_refused(client, 101 if crowded else 1000, 40000)
        assert crowded or len(values) > 120  # nearly half of the disk
        for delete in deletes:
            client(*delete)
        wait_for_writes(client)
        keys = client("DBSIZE")
        assert server.restart()("DBSIZE") == keys


def remove_all(pattern):
    return lambda folder: [path.unlink() for path in folder.glob(pattern)]


def replace_with_an_empty_folder(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)


@pytest.mark.threaded
@pytest.mark.parametrize("mishap", [
    lambda folder: shutil.rmtree(folder.parent, ignore_errors=True), replace_with_an_empty_folder,
    remove_all("*"), remove_all("*.mdb"), remove_all("HEAD"),
    lambda folder: segments(folder)[-1].unlink(), lambda folder: segments(folder)[-2].unlink(),
], ids=["parent", "folder", "files", "checkpoints", "HEAD", "live segment", "earlier segment"])
def test_deleted_files_are_replaced(make_server, tmp_path, mishap):
    server = make_server(dir=tmp_path / "parent" / "data")
    values = fill(server.client(), 10, prefix="checkpoint")
    server.client()("BGREWRITEAOF")
    wait_for_checkpoint(server.client())
    values |= fill(server.client(), 10, prefix="earlier")
    client = server.restart()
    values |= fill(client, 10, prefix="live")
    mishap(server.dir)
    wait_until(lambda: "were deleted" in server.log, "the loss to be noticed")
    values |= fill(client, 10, prefix="later")
    assert make_server(start=False, dir=server.dir).start_refused().status == 1  # It is locked.
    assert holds(server.restart(), values)
    assert "HEAD was missing" not in server.log


def test_shutdown_right_after_the_folder_was_removed_keeps_the_data(server):
    values = fill(server.client(), 10)
    shutil.rmtree(server.dir, ignore_errors=True)
    assert holds(server.restart(kill=False), values)


def test_data_folder_put_in_the_place_of_a_removed_one_is_left_alone(server, make_server):
    other = make_server()
    other.client()("SET", "theirs", 1)
    other.stop()
    client = server.client()
    values = fill(client, 10)
    server.process.send_signal(signal.SIGSTOP)
    shutil.rmtree(server.dir)
    other.dir.rename(server.dir)
    server.process.send_signal(signal.SIGCONT)
    wait_until(lambda: client.info("persistence")["cairn_disk_full"], "the refusal")
    assert client.error("DEL", "key:1").startswith("MISCONF") and holds(client, values)
    assert "replaced by another data folder" in server.log

    server.dir.rename(other.dir)
    wait_for_writes(client)
    assert holds(server.restart(), values)
    assert other.start().client()("KEYS", "*") == [b"theirs"]


def test_moved_folder_is_followed(server, tmp_path):
    client = server.client()
    server.dir.rename(tmp_path / "moved")
    values = fill(client, 10)
    client("SAVE")
    assert holds(server.restart(dir=tmp_path / "moved"), values)


@pytest.mark.parametrize("what", [".", "log-*", "HEAD"])
def test_unwritable_folder_is_waited_out(make_server, tmp_path, what):
    with small_disk(tmp_path / "disk", 20, "ext4") as disk:
        server = make_server(dir=disk / "data")
        client = server.client()
        values = fill(client, 10)
        frozen = [server.dir] if what == "." else list(server.dir.glob(what))
        subprocess.run(["chattr", "+i", *frozen], check=True)
        client("BGREWRITEAOF")
        wait_for_checkpoint(client)
        assert holds(client, values)
        writer = server.client()
        writer.send("SET", "meanwhile", 1)
        assert client("PING") == "PONG"
        subprocess.run(["chattr", "-i", *frozen], check=True)
        if writer.read() == "OK":
            values["meanwhile"] = b"1"
        wait_for_writes(client)
        client("SAVE")
        assert holds(server.restart(), values)


def test_failed_write_of_the_log_is_retried(make_server):
    server = make_server(**with_fault("pwritev", "error=EIO:when=20..22"))
    client = server.client()
    for count in range(1, 40):
        wait_until(lambda: client.pipeline([("INCR", "n")]) == [count], "the write")
    assert "Input/output error" in server.log
    server.wrapper = ()
    assert server.restart()("GET", "n") == b"39"


def assert_saves_and_restarts(server):
    client = server.client()
    values = fill(client, 100, size=100000)
    assert client("SAVE") == "OK"
    values |= fill(client, 10, prefix="later")
    assert holds(server.restart(), values) and "Loaded 100 keys" in server.log


@pytest.mark.parametrize("arguments", ["-t ramfs none", "-t tmpfs -o size=0 none"])
def test_file_system_without_a_size_has_room(make_server, tmp_path, arguments):
    with mounted(tmp_path / "disk", *arguments.split()) as disk:
        assert_saves_and_restarts(make_server(dir=disk / "data"))


@pytest.mark.parametrize("call", ["sync_file_range", "fstatfs", "ioctl"])
def test_missing_hint_is_harmless(make_server, call):
    assert_saves_and_restarts(make_server(**with_fault(call, "error=ENOSYS")))


def test_no_proc_is_needed(make_server):
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c",
               'mount -t tmpfs none /proc && exec "$@"', "sh"]
    if BUILD.name != "build-test" or subprocess.run([*wrapper, "true"]).returncode:
        pytest.skip("/proc cannot be hidden here, or a sanitizer needs it")
    assert_saves_and_restarts(make_server(wrapper=wrapper))
