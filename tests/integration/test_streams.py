"""Streams: what the comparison with Redis cannot see, such as waiting, the clock and restarts."""
import time

import pytest

from tests.support import wait_until

READ_GROUP = ("XREADGROUP", "GROUP", "workers")


def entry(name):
    return [name.encode(), [b"job", name.encode()]]


def add(client, *names, key="jobs"):
    client.pipeline(("XADD", key, name, "job", name) for name in names)


def test_every_plain_reader_gets_what_came_after_it_began_to_wait(client, block):
    add(client, "1-0")
    readers = [block("XREAD", "BLOCK", 0, "STREAMS", "other", "jobs", "$", "$"),
               block("XREAD", "BLOCK", 0, "STREAMS", "jobs", "1")]
    later = block("XREAD", "BLOCK", 0, "STREAMS", "jobs", "2")
    add(client, "2-0")
    assert [reader.read() for reader in readers] == [[[b"jobs", [entry("2-0")]]]] * 2
    add(client, "3-0")
    assert later.read() == [[b"jobs", [entry("3-0")]]]


def test_a_reader_of_the_last_entry_waits_only_while_there_is_none(client, block):
    reader = block("XREAD", "BLOCK", 0, "STREAMS", "jobs", "+")
    client("EVAL", "redis.call('XADD', KEYS[1], '1-0', 'job', '1-0')", 1, "jobs")
    assert reader.read() == [[b"jobs", [entry("1-0")]]]
    add(client, "2-0")
    assert client("XREAD", "BLOCK", 0, "STREAMS", "jobs", "+") == [[b"jobs", [entry("2-0")]]]


def test_a_plain_reader_outlasts_its_key(client, block):
    add(client, "1-0")
    reader = block("XREAD", "BLOCK", 0, "STREAMS", "jobs", "$")
    client("SET", "jobs", "text")
    client("DEL", "jobs")
    add(client, "2-0")
    assert reader.read() == [[b"jobs", [entry("2-0")]]]


def test_a_timeout_ends_in_a_null_array_and_never_early(client):
    start = time.monotonic()
    client.send("XREAD", "BLOCK", 50, "STREAMS", "jobs", "$")
    assert client.read_raw(5) == b"*-1\r\n"
    assert time.monotonic() - start >= 0.049


def test_a_groups_waiters_get_an_entry_each_in_turn_and_keep_it_after_a_kill(server, client, block):
    client("XGROUP", "CREATE", "jobs", "workers", "$", "MKSTREAM")
    waiters = [block(*READ_GROUP, name, "BLOCK", 0, "STREAMS", "jobs", ">") for name in "bac"]
    add(client, "1-0", "2-0")
    assert waiters[0].read() == [[b"jobs", [entry("1-0")]]]
    assert waiters[1].read() == [[b"jobs", [entry("2-0")]]]
    assert client.info("clients")["blocked_clients"] == 1
    client = server.restart()
    assert [row[:2] for row in client("XPENDING", "jobs", "workers", "-", "+", 9)] == [
        [b"1-0", b"b"], [b"2-0", b"a"]]
    assert len(client("XINFO", "CONSUMERS", "jobs", "workers")) == 3


@pytest.mark.parametrize("change, code", [
    (("XGROUP", "DESTROY", "jobs", "workers"), "NOGROUP"),
    (("DEL", "jobs"), "NOGROUP"),
    (("PEXPIRE", "jobs", 1), "NOGROUP"),
    (("FLUSHALL",), "NOGROUP"),
    (("SWAPDB", 0, 1), "NOGROUP"),
    (("SET", "jobs", "text"), "WRONGTYPE"),
], ids=lambda value: value[0] if isinstance(value, tuple) else value)
def test_a_groups_waiter_fails_when_the_group_goes(client, block, change, code):
    client("XGROUP", "CREATE", "jobs", "workers", "$", "MKSTREAM")
    waiter = block(*READ_GROUP, "ann", "BLOCK", 0, "STREAMS", "jobs", ">")
    client(*change)
    assert waiter.read_raw(len(code) + 1) == b"-" + code.encode()


def test_generated_ids_follow_the_clock_but_never_go_back(client):
    before_ms = time.time_ns() // 1_000_000
    ms, sequence = map(int, client("XADD", "jobs", "*", "a", 1).split(b"-"))
    assert before_ms <= ms <= time.time_ns() // 1_000_000 and sequence == 0
    client("XSETID", "jobs", f"{2**63}-{2**64 - 1}")
    assert client("XADD", "jobs", "*", "a", 1) == f"{2**63 + 1}-0".encode()


def work_on_jobs(client):
    ids = client.pipeline(("XADD", "jobs", "MAXLEN", "~", 2950, "*", "job", "x" * (i % 90))
                          for i in range(3300))
    client("XGROUP", "CREATE", "jobs", "workers", 0)
    client("XGROUP", "CREATE", "jobs", "watchers", 0)
    client(*READ_GROUP, "ann", "COUNT", 2000, "STREAMS", "jobs", ">")
    client(*READ_GROUP, "bob", "COUNT", 800, "STREAMS", "jobs", ">")
    client("XREADGROUP", "GROUP", "watchers", "eve", "NOACK", "COUNT", 7, "STREAMS", "jobs", ">")
    client("XACK", "jobs", "workers", *ids[1000:1100])
    client("XDEL", "jobs", *ids[1090:1110])
    client(*READ_GROUP, "ann", "COUNT", 900, "STREAMS", "jobs", 0)
    client("XCLAIM", "jobs", "workers", "cat", 0, *ids[1105:1200], "IDLE", 3_600_000)
    _, taken, gone = client("XAUTOCLAIM", "jobs", "workers", "dan", 600_000, ids[1095], "COUNT", 20)
    assert (len(taken), len(gone)) == (15, 5)
    client("XCLAIM", "jobs", "watchers", "eve", 0, ids[-1], "FORCE", "RETRYCOUNT", 9,
           "LASTID", ids[-9])
    client("XTRIM", "jobs", "MINID", "~", ids[555])


def whole_state(server):
    state = server.client(3)("XINFO", "STREAM", "jobs", "FULL", "COUNT", 0)
    return {name: value for name, value in state.items() if not name.startswith(b"radix")}


@pytest.mark.parametrize("checkpoint", [False, True], ids=["log", "checkpoint"])
def test_groups_counts_and_times_survive_a_kill_and_other_settings(server, client, checkpoint):
    work_on_jobs(client)
    if checkpoint:
        client("SAVE")
        client(*READ_GROUP, "bob", "STREAMS", "jobs", ">")
    before = whole_state(server)
    server.restart(stream_node_max_entries=7)
    assert whole_state(server) == before


def test_a_poll_that_finds_nothing_is_no_write(client):
    client("XGROUP", "CREATE", "jobs", "workers", "$", "MKSTREAM")
    client(*READ_GROUP, "ann", "STREAMS", "jobs", ">")
    changes = client.info("persistence")["rdb_changes_since_last_save"]
    assert client(*READ_GROUP, "ann", "STREAMS", "jobs", ">") is None
    assert client("XAUTOCLAIM", "jobs", "workers", "ann", 0, 0) == [b"0-0", [], []]
    assert client.info("persistence")["rdb_changes_since_last_save"] == changes


def test_a_group_is_given_only_what_fits_in_the_reply(make_server):
    server = make_server(max_reply_size="1mb")
    client = server.client()
    for key in ("jobs", "more"):
        client("XGROUP", "CREATE", key, "workers", 0, "MKSTREAM")
        client.pipeline([("XADD", key, "*", "job", "x" * 300_000)] * 4)
    [[key, entries]] = client(*READ_GROUP, "ann", "STREAMS", "jobs", "more", ">", ">")
    assert (key, len(entries)) == (b"jobs", 3)
    client = server.restart()
    assert [client("XPENDING", key, "workers")[0] for key in ("jobs", "more")] == [3, 0]


def test_a_waiting_claim_takes_an_entry_once_it_is_idle_or_released(server, client, block):
    client("XGROUP", "CREATE", "jobs", "workers", 0, "MKSTREAM")
    client("XADD", "jobs", "1-0", "a", 1)
    client(*READ_GROUP, "ann", "STREAMS", "jobs", ">")
    [[_, [[_, _, idle_ms, count]]]] = client(*READ_GROUP, "bob", "BLOCK", 0, "CLAIM", 50,
                                             "STREAMS", "jobs", ">")
    assert idle_ms >= 50 and count == 1
    patient = [*READ_GROUP, "cy", "CLAIM", 3_600_000, "BLOCK"]
    assert client(*patient, 10, "STREAMS", "jobs", ">") is None
    waiter = block(*patient, 0, "STREAMS", "jobs", ">")
    client("XNACK", "jobs", "workers", "FAIL", "IDS", 1, "1-0")
    assert waiter.read()[0][1][0][3] == 2
    assert server.restart()("XPENDING", "jobs", "workers", "-", "+", 1)[0][1::2] == [b"cy", 3]


def test_a_waiting_claim_hears_of_old_entries_that_become_pending(client, block):
    client("XADD", "jobs", "1-0", "a", 1)
    client("XGROUP", "CREATE", "jobs", "workers", "$")
    waiter = block(*READ_GROUP, "bob", "BLOCK", 0, "CLAIM", 50, "STREAMS", "jobs", ">")
    client("XGROUP", "SETID", "jobs", "workers", 0)
    client(*READ_GROUP, "ann", "STREAMS", "jobs", ">")
    [[_, [[entry_id, _, idle_ms, count]]]] = waiter.read()
    assert (entry_id, count) == (b"1-0", 1) and idle_ms >= 50


def test_a_producer_is_remembered_through_a_kill_until_its_time_is_up(make_server):
    server = make_server(stream_idmp_duration=2, stream_idmp_maxsize=500)
    client = server.client()
    adds = [("XADD", "jobs", "IDMP", "p", n, "MAXLEN", 0, "*", "a", 1) for n in range(200)]
    ids = client.pipeline(adds)
    client("XCFGSET", "jobs", "IDMP-DURATION", 1000)
    assert not set(ids) & set(ids := client.pipeline(adds))
    client = server.restart(stream_idmp_maxsize=1)
    assert client.pipeline(adds) == ids
    client("XCFGSET", "jobs", "IDMP-DURATION", 1)
    ids = client.pipeline(adds)
    with_receipts = client("MEMORY", "USAGE", "jobs")
    wait_until(lambda: server.client(3)("XINFO", "STREAM", "jobs")[b"iids-tracked"] == 0)
    assert client(*adds[0]) != ids[0]
    assert client("MEMORY", "USAGE", "jobs") < with_receipts / 10


def test_each_change_has_its_keyspace_event(server, client):
    client("CONFIG", "SET", "notify-keyspace-events", "Kt")
    listener = server.client()
    listener("SUBSCRIBE", "__keyspace@0__:jobs")
    client.pipeline(command.split() for command in [
        "XADD jobs 1 a 1", "XADD jobs MAXLEN 1 2 a 1", "XGROUP CREATE jobs g 0",
        "XREADGROUP GROUP g ann STREAMS jobs >", "XACK jobs g 2", "XGROUP DELCONSUMER jobs g ann",
        "XGROUP SETID jobs g 0", "XTRIM jobs MAXLEN 5", "XDEL jobs 2", "XSETID jobs 9",
        "XGROUP DESTROY jobs g"])
    events = (b"xadd xadd xtrim xgroup-create xgroup-createconsumer xgroup-delconsumer "
              b"xgroup-setid xdel xsetid xgroup-destroy").split()
    assert [listener.read()[2] for _ in events] == events
