"""Big values: edits while a checkpoint still needs them, and long work while others are served."""
import shlex
import shutil

import pytest

from tests.support import ReplyError, wait_until

COUNT = 20_000
TEXT = "x" * 1000
FILLS = {
    "hash": lambda i: ("HSET", "big", i, TEXT),
    "set": lambda i: ("SADD", "big", f"{i}{TEXT}"),
    "zset": lambda i: ("ZADD", "big", i, f"{i}{TEXT}"),
    "list": lambda i: ("RPUSH", "big", f"{i}{TEXT}"),
    "stream": lambda i: ("XADD", "big", f"{i + 1}-0", "f", TEXT),
    "string": lambda i: ("APPEND", "big", TEXT),
}
# Each has another outcome if it is replayed on a checkpoint that has it already.
EDITS = {"hash": "HINCRBY big n 1", "set": "SMOVE big other 7" + TEXT, "zset": "ZPOPMAX big",
         "list": "RPOP big", "stream": "XADD big * f v", "string": "APPEND big more"}
ROUTES = {
    "plain": ["{edit}"],
    "renamed": ["RENAME big aside", "RENAME aside big", "{edit}"],
    "moved": ["MOVE big 1", "SWAPDB 0 1", "{edit}"],
    "transaction": ["SELECT 1", "MULTI", "SELECT 0", "{edit}", "EXEC"],
    "undeclared": ["EVAL 'return redis.call(unpack(ARGV))' 0 {edit}"],
}


def fill(client, kind):
    client.pipeline(FILLS[kind](i) for i in range(COUNT))


def run_in_checkpoint(client, commands, start="BGREWRITEAOF"):
    """Checks that the checkpoint was under way throughout, and that it kept only a little."""
    # The checkpoint begins while WAIT waits. The rest then runs with no step of it in between.
    *replies, stats, info = client.pipeline([(start,), ("WAIT", 1, 1), *commands,
                                             ("MEMORY", "STATS"), ("INFO", "persistence")])
    assert not [reply for reply in replies if isinstance(reply, ReplyError)]
    running = "rdb_bgsave_in_progress" if start == "BGSAVE" else "aof_rewrite_in_progress"
    assert f"{running}:1".encode() in info
    assert 0 < stats[stats.index(b"checkpoint.buffer") + 1] < COUNT * len(TEXT) / 10
    wait_until(lambda: not client.info("persistence")[running])
    assert client.info("persistence")["aof_last_bgrewrite_status"] == "ok"


def check_restart(server, client):
    digest = client("DEBUG", "DIGEST")
    client = server.restart()
    assert client.info("persistence")["cairn_recovery_keys"] > 0
    assert client("DEBUG", "DIGEST") == digest
    return client


@pytest.fixture
def server(make_server):
    return make_server(auto_aof_rewrite_percentage=0, enable_debug_command="yes")


@pytest.mark.parametrize("kind", FILLS)
def test_no_route_to_a_big_value_copies_it_or_reaches_the_checkpoint(server, client, kind):
    fill(client, kind)
    for route in ROUTES.values():
        run_in_checkpoint(client, [shlex.split(line.format(edit=EDITS[kind])) for line in route])
        client = check_restart(server, client)
        client("SAVE")  # It outlasts the start's tidying of history, which delays a checkpoint.


@pytest.mark.parametrize("kind", FILLS)
def test_a_dump_has_the_value_as_it_was_when_saving_began(server, client, make_server, kind):
    fill(client, kind)
    digest = client("DEBUG", "DIGEST")
    run_in_checkpoint(client, [shlex.split(EDITS[kind])] * 3, start="BGSAVE")
    other = make_server(start=False, enable_debug_command="yes")
    other.dir.mkdir(exist_ok=True)
    shutil.copy(server.dir / "dump.rdb", other.dir)
    assert other.start().client()("DEBUG", "DIGEST") == digest


def test_a_field_that_expires_does_not_copy_its_hash(server, client):
    fill(client, "hash")
    run_in_checkpoint(client, [("HPEXPIRE", "big", 1, "FIELDS", 1, 7), ("WAIT", 1, 2),
                               ("HLEN", "big")])
    assert check_restart(server, client)("HLEN", "big") == COUNT - 1


def test_a_client_that_is_woken_does_not_copy_its_list(server, client, block):
    fill(client, "list")
    waiter = block("BLMOVE", "empty", "big", "LEFT", "RIGHT", 0)
    run_in_checkpoint(client, [("RPUSH", "empty", "last")])
    assert waiter.read() == b"last"
    assert check_restart(server, client)("LLEN", "big") == COUNT + 1


def test_others_are_served_during_copy_and_writers_of_its_source_wait(server, client):
    fill(client, "hash")
    copier = server.client()
    copier.send_raw(b"SET begun 1\r\nCOPY big twin\r\n")
    seen = set()
    while (1, 1) not in seen:
        seen.add(tuple(client.pipeline([("EXISTS", "begun"), ("EXISTS", "twin")])))
        if (1, 0) in seen:
            assert client("HSET", "big", "later", "v") == 1
            break
    assert (1, 0) in seen
    assert [copier.read(), copier.read()] == ["OK", 1]
    assert client("HLEN", "twin") == COUNT
