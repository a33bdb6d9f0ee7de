"""A small disk with little data makes writes wait, and never refuses them."""
import os

import pytest

from tests.integration.storage import fill, wait_for_checkpoint, with_fault
from tests.support.folders import small_disk

SET_BY_SCRIPT = ("EVAL", "return redis.call('set', KEYS[1], ARGV[1])", 1)


def slow_checkpoints():
    return with_fault("pwrite64", "delay_enter=100ms:when=1..20")  # Only LMDB makes this call.


@pytest.mark.parametrize("command", [("SET",), SET_BY_SCRIPT], ids=["plain", "by script"])
def test_big_writes_that_outrun_a_checkpoint_are_not_refused(make_server, tmp_path, command):
    with small_disk(tmp_path / "disk", 30) as disk:
        server = make_server(dir=disk / "data", **slow_checkpoints())
        client = server.client()
        noise = os.urandom(1000000)
        for i in range(40):
            assert client(*command, f"key:{i % 3}", noise) == "OK"
        assert "Checkpoint failed" not in server.log


def test_write_bigger_than_the_room_waits_for_the_log_to_be_freed(make_server, tmp_path):
    with small_disk(tmp_path / "disk", 30) as disk:
        server = make_server(dir=disk / "data", auto_aof_rewrite_percentage=0)
        client = server.client()
        noise = os.urandom(7000000)
        for _ in range(260):
            client("SET", "k", noise[:100000])
        assert "Checkpoint" not in server.log
        assert client("SET", "k", noise) == "OK"
        assert server.restart()("GET", "k") == noise


def test_writes_leave_room_for_a_dump_that_is_under_way(make_server, tmp_path):
    with small_disk(tmp_path / "disk", 29) as disk:
        server = make_server(dir=disk / "data", auto_aof_rewrite_percentage=0, **slow_checkpoints())
        client = server.client()
        fill(client, 80, size=100000)
        client("BGSAVE")
        noise = os.urandom(100000)
        for i in range(150):
            assert client("SET", f"key:{i % 80}", noise) == "OK"
        assert wait_for_checkpoint(client)["rdb_last_bgsave_status"] == "ok"
        assert "Dump done" in server.log and "Checkpoint failed" not in server.log


def test_room_is_kept_for_copies_that_share_their_memory(make_server, tmp_path):
    with small_disk(tmp_path / "disk", 36) as disk:
        server = make_server(dir=disk / "data")
        client = server.client()
        noise = os.urandom(1 << 20)
        client.pipeline([("SET", "big", noise), *(("COPY", "big", i) for i in range(12)),
                         ("BGREWRITEAOF",)])
        wait_for_checkpoint(client)
        for _ in range(400):
            assert client("SET", "k", noise[:100000]) == "OK"
        assert server.restart()("GET", 11) == noise
