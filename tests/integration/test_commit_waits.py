"""A reply waits for the writes that it could show, and for no others."""
from tests.support import wait_until


def test_relaxed_keys_need_no_sync_and_survive_a_kill(make_server):
    server = make_server(relaxed_keys=["cache:*", "tmp:?"])
    client = server.client()
    assert client("CONFIG", "GET", "relaxed-keys")[1] == b"cache:* tmp:?"

    def is_synced_at_reply(*command):
        client(*command)
        info = client.info("persistence")
        return info["cairn_synced_lsn"] == info["cairn_lsn"]
    assert all(is_synced_at_reply("INCR", "job") for _ in range(20))
    assert not all(is_synced_at_reply("INCR", "cache:a") for _ in range(20))
    assert all(is_synced_at_reply("MSET", "cache:b", 1, "job", 1) for _ in range(20))

    client("SET", "tmp:c", 1)
    wait_until(lambda: is_synced_at_reply("PING"), "the relaxed write to be synced")
    client("SET", "tmp:d", 1)
    assert is_synced_at_reply("CONFIG", "SET", "relaxed-keys", "")
    assert client.error("CONFIG", "SET", "relaxed-keys", "x" * 2000).endswith("1024 bytes in all")
    client("CONFIG", "SET", "relaxed-keys", "*")
    client("SET", "last", 1)
    assert server.restart()("EXISTS", "tmp:c", "tmp:d", "last") == 3
