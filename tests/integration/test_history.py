"""history-keep and history-max-size on a real server."""
import os
import time

import pytest

from tests.support import run_tool, wait_until
from tests.support.folders import checkpoints, fill_disk, segments, small_disk
from tests.support.replicas import stopped


def on_disk(folder, text):
    try:
        return any(text in path.read_bytes() for path in folder.iterdir())
    except FileNotFoundError:  # retired meanwhile
        return True


def churn(client, megabytes):
    for _ in range(megabytes):
        writes = [("SET", f"other:{i % 5}", os.urandom(20000)) for i in range(50)]
        assert set(client.pipeline(writes)) == {"OK"}


def value_at(make_server, source, lsn, key):
    target = source.parent / f"at-{lsn}"
    run_tool("cairn-recover", "replay", source, "--to", target, "--until", lsn)
    return make_server(dir=target).client()("GET", key)


def setting(client, name):
    return client("CONFIG", "GET", name)[1].decode()


def test_defaults_follow_the_disk_and_the_eviction_policy(make_server, tmp_path):
    with small_disk(tmp_path / "disk", 50) as disk:
        client = make_server(dir=disk / "data").client()
        assert setting(client, "history-max-size") == str(5 << 20)
        assert setting(client, "history-keep") == "24h"
        client("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
        assert setting(client, "history-keep") == "0"


@pytest.mark.parametrize("given, shown", [("90", "90s"), ("120M", "2h"), ("7d", "7d"), ("0", "0"),
                                          ("1500ms", "1500ms"), ("AUTO", "24h")])
def test_durations_have_units(client, given, shown):
    client("CONFIG", "SET", "history-keep", given)
    assert setting(client, "history-keep") == shown


def test_bad_amounts_are_refused(client):
    for bad in "", "-1", "1.5h", "h", "1w", "99999999999999999999", "9999999d":
        assert "as in 90s" in client.error("CONFIG", "SET", "history-keep", bad)
    assert "memory value" in client.error("CONFIG", "SET", "history-max-size", "-1")


def test_rewrite_writes_what_was_given_and_not_what_was_chosen(make_server, tmp_path):
    path = tmp_path / "cairn.conf"
    path.write_text("")
    client = make_server(path).client()
    client.pipeline([("CONFIG", "SET", "history-keep", "24h"), ("CONFIG", "REWRITE")])
    assert [line for line in path.read_text().splitlines() if line.startswith("history")] == [
        "history-keep 24h"]


def test_history_outlasts_automatic_checkpoints(make_server):
    server = make_server(appendfsync="no", auto_aof_rewrite_min_size="500kb")
    client, began = server.client(), int(time.time())
    client.pipeline([("SET", "k", "good"), ("SET", "k", "bad")])
    while server.log.count("Checkpoint done") < 6:
        churn(client, 1)
    info = client.info("persistence")
    assert info["cairn_history_oldest_lsn"] == 0 and info["cairn_history_oldest_time"] >= began
    assert info["cairn_history_checkpoints"] == 1
    assert value_at(make_server, server.dir, 1, "k") == b"good"


def test_flushed_data_stays_when_later_history_has_gone(make_server, tmp_path):
    server = make_server(appendfsync="no", history_max_size="4mb")
    client = server.client()
    client.pipeline([("SET", "k", "good"), ("FLUSHALL",), ("SAVE",)])
    for _ in range(10):
        churn(client, 1)
        client("SAVE")
    assert sum(path.stat().st_size for path in segments(server.dir)[:-1]) <= 4 << 20
    assert client.info("persistence")["cairn_history_older_flushes"] == 1
    run_tool("cairn-recover", "backup", server.dir, "--to", tmp_path / "copy")
    for folder in server.dir, tmp_path / "copy":
        assert "no longer kept" in run_tool("cairn-recover", "check", folder).stdout
        assert "FLUSHALL" in run_tool("cairn-aof", "dump", folder, "--command", "flushall").stdout
    assert value_at(make_server, tmp_path / "copy", 1, "k") == b"good"
    skip = run_tool("cairn-recover", "replay", server.dir, "--skip", 2, "--to", tmp_path / "new",
                    status=1)
    assert "no longer kept" in skip.stderr and "salvage" not in skip.stderr
    run_tool("cairn-recover", "undo", server.dir, "--lsn", 2, "--port", server.port)
    assert client("GET", "k") == b"good"


def test_deleted_data_leaves_a_quiet_server(make_server):
    server = make_server(history_keep="300ms", dbfilename="")
    server.client().pipeline([("MSET", "k", "SWORDFISH", "other", 1), ("SAVE",), ("DEL", "k")])
    wait_until(lambda: not on_disk(server.dir, b"SWORDFISH"), "the value to leave")
    assert server.restart()("KEYS", "*") == [b"other"]


def test_history_gives_way_to_writes_on_a_small_disk(make_server, tmp_path):
    with small_disk(tmp_path / "disk", 16) as disk:
        server = make_server(dir=disk / "data", history_max_size="1gb")
        client = server.client()
        churn(client, 40)
        assert "bytes of history" in server.log
        client("SAVE")
        with stopped(server):
            fill_disk(disk)
        wait_until(lambda: len(checkpoints(server.dir)) == 1 or
                   client.info("persistence")["cairn_disk_state"] == "ample", "old files to go")
        wait_until(lambda: client.pipeline([("SET", "k", os.urandom(100000))]) == ["OK"], "room")
        run_tool("cairn-recover", "check", server.dir)
