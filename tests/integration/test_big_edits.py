"""Editing a big value while a checkpoint still needs it."""
from tests.support import wait_until


def test_pipelined_edits_keep_their_order_and_stay_out_of_the_checkpoint(server, client):
    count = 100_000
    client("RPUSH", "big", *(f"{i:060}" for i in range(count)))
    edits = [("BGSAVE",), ("RPUSH", "big", "a"), ("LLEN", "big"), ("MULTI",), ("RPUSH", "big", "b"),
             ("EXEC",), ("LRANGE", "big", -2, -1)]
    assert client.pipeline(edits)[1:] == [count + 1, count + 1, "OK", "QUEUED", [count + 2],
                                          [b"a", b"b"]]
    wait_until(lambda: not client.info("persistence")["rdb_bgsave_in_progress"])
    assert server.restart()("LLEN", "big") == count + 2
