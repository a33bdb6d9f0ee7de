"""The tools on a folder whose server is appending, rotating and retiring files."""
import subprocess
import threading

import pytest

from tests.support import RedisServer, program, run_tool, wait_until
from tests.support.folders import segments


def test_no_tool_is_troubled_by_a_server_that_checkpoints_without_pause(make_server, tmp_path):
    server = make_server(appendfsync="no", checkpoint_keep=1)
    writer, stop = server.client(), threading.Event()
    writer("MSET", *(word for n in range(3000) for word in (n, n)))

    def keep_busy():
        while not stop.is_set():
            writer.pipeline([("INCR", "a")] * 20 + [("BGREWRITEAOF",), ("BGSAVE",)])
    load = threading.Thread(target=keep_busy)
    load.start()
    try:
        for attempt in range(5):
            for command in (["check"], ["export", "--rdb", tmp_path / f"{attempt}.rdb"],
                            *([name, "--to", tmp_path / f"{name}{attempt}"]
                              for name in ("replay", "backup", "salvage"))):
                said = run_tool("cairn-recover", *command, server.dir).stdout
                assert "Passing over" not in said and "Lost" not in said
            for command in (["verify"], ["dump", "--with-keys"], ["dump", "--resp"], ["stats"],
                            ["history", "a"], ["report", "-o", "-"]):
                run_tool("cairn-aof", *command, server.dir, text=False)
    finally:
        stop.set()
        load.join()


def dump_while(folder, disturb):
    """The keys in a dump that is held up, by a full pipe, while `disturb` runs."""
    with subprocess.Popen([program("cairn-aof"), "dump", folder, "--with-keys"], text=True,
                          stdout=subprocess.PIPE) as dump:
        lines = [dump.stdout.readline()]
        disturb()
        lines += dump.stdout.readlines()
    assert dump.returncode == 0
    return [line.split()[4] for line in lines]


def test_a_dump_outlives_the_files_that_it_has_yet_to_read(make_server):
    server = make_server(appendfsync="no", history_keep=0)
    client = server.client()
    client.pipeline([("SET", "a", "x" * 100000)] * 10 + [("SAVE",), ("SET", "b", 1)])
    old_segments = segments(server.dir)

    def retire_all():
        client.pipeline([("SET", "c", 1), ("SAVE",)] * 3)
        assert not any(path.exists() for path in old_segments)
    assert dump_while(server.dir, retire_all) == ["a"] * 10 + ["b"]


@pytest.mark.redis
def test_a_dump_outlives_a_rewrite_by_redis(make_server):
    redis = make_server(kind=RedisServer, appendonly="yes", appendfsync="always",
                        rdbcompression="no")
    client = redis.client()

    def rewrite():
        [increment] = redis.dir.glob("appendonlydir/*.incr.aof")
        client("BGREWRITEAOF")
        wait_until(lambda: not increment.exists())
    client.pipeline([("SET", n, bytes(range(256)) * 400) for n in range(10)])
    rewrite()
    client("SET", "last", 1)
    assert dump_while(redis.dir, rewrite)[10:] == ["last"]
