"""Lists: what the comparison with Redis cannot see, such as waiting, encodings and restarts."""
import time

import pytest

from tests.support import ReplyError


def test_waiters_are_served_in_the_order_in_which_they_came(client, block):
    first = block("BLPOP", "other", "queue", 0)
    second = block("BLMPOP", 0, 1, "queue", "LEFT", "COUNT", 2)
    third = block("BRPOP", "queue", 0)
    fourth = block("BLPOP", "queue", 0)
    assert client("RPUSH", "queue", "a", "b", "c", "d") == 4
    assert first.read() == [b"queue", b"a"]
    assert second.read() == [b"queue", [b"b", b"c"]]
    assert third.read() == [b"queue", b"d"]
    assert client.info("clients")["blocked_clients"] == 1
    assert client("RPUSH", "queue", "e") == 1
    assert fourth.read() == [b"queue", b"e"]
    assert client("EXISTS", "queue") == 0


@pytest.mark.parametrize("command", [
    ("BLPOP", "queue", "0.05"),
    ("BLMPOP", "0.05", 1, "queue", "RIGHT"),
    ("BRPOPLPUSH", "queue", "taken", "0.05"),
], ids=lambda command: command[0])
def test_a_fractional_timeout_ends_in_a_null_array_and_never_early(client, command):
    start = time.monotonic()
    client.send(*command)
    assert client.read_raw(5) == b"*-1\r\n"
    assert time.monotonic() - start >= 0.049


def test_a_client_that_leaves_takes_no_element(client, block):
    block("BLPOP", "queue", 0).close()
    client.wait_for_blocked(0)
    client("RPUSH", "queue", "job")
    assert client("LRANGE", "queue", 0, -1) == [b"job"]


def test_a_move_wakes_those_who_wait_for_its_destination(client, block):
    last = block("BLPOP", "c", 0)
    movers = [block("BLMOVE", "b", "c", "LEFT", "RIGHT", 0), block("BRPOPLPUSH", "a", "b", 0)]
    client("LPUSH", "a", "job")
    assert [mover.read() for mover in movers] == [b"job", b"job"]
    assert last.read() == [b"c", b"job"]
    assert client("DBSIZE") == 0


def test_a_move_to_another_type_fails_and_leaves_the_element_to_the_next(client, block):
    mover, popper = block("BRPOPLPUSH", "queue", "text", 0), block("BLPOP", "queue", 0)
    client("SET", "text", "x")
    client("LPUSH", "queue", "job")
    assert str(mover.read()).startswith("WRONGTYPE")
    assert popper.read() == [b"queue", b"job"]


def test_a_waiter_sees_only_what_a_transaction_leaves(client, block):
    waiter = block("BLPOP", "queue", 0)
    client.pipeline([("MULTI",), ("LPUSH", "queue", "undone"), ("DEL", "queue"), ("EXEC",)])
    client("RPUSH", "unsorted", 2, 1)
    client("SORT", "unsorted", "STORE", "queue")
    assert waiter.read() == [b"queue", b"1"]


def test_served_pops_and_moves_survive_a_kill(server, client, block):
    popper = block("BRPOP", "queue", 0)
    mover = block("BLMOVE", "queue", "taken", "LEFT", "LEFT", 0)
    client("RPUSH", "queue", "a", "b", "c")
    assert (popper.read(), mover.read()) == ([b"queue", b"c"], b"a")
    client = server.restart()
    assert client("LRANGE", "queue", 0, -1) == [b"b"]
    assert client("LRANGE", "taken", 0, -1) == [b"a"]


def test_a_pop_whose_reply_is_too_big_takes_nothing(make_server):
    client = make_server(max_reply_size="1mb").client()
    client("RPUSH", "queue", *["x" * 300_000] * 4)
    with pytest.raises(ReplyError):
        client("LPOP", "queue", 4)
    assert client("LLEN", "queue") == 4


@pytest.mark.parametrize("limit, fitting", [(10, 10), (-1, 120), (-2, 240)])
def test_a_list_is_a_quicklist_from_past_one_node_until_back_at_half(client, limit, fitting):
    client("CONFIG", "SET", "list-max-listpack-size", limit)
    client.pipeline([("LPUSH", "list", "x" * 32)] * fitting)
    assert client("OBJECT", "ENCODING", "list") == b"listpack"
    client("LPUSH", "list", "x" * 32)
    assert client("OBJECT", "ENCODING", "list") == b"quicklist"
    client("LPOP", "list", fitting // 2)
    assert client("OBJECT", "ENCODING", "list") == b"quicklist"
    client("LPOP", "list")
    assert client("OBJECT", "ENCODING", "list") == b"listpack"


def test_a_compressed_list_comes_back_from_a_checkpoint_under_other_settings(make_server):
    server = make_server(list_compress_depth=1)
    client = server.client()
    elements = [b"element %d" % i for i in range(20_000)] + [b"y" * 200_000, b"-7", b""]
    client("RPUSH", "long", *elements)
    client("RPUSH", "short", "a", 1)
    client("SAVE")
    client = server.restart(list_compress_depth=0, list_max_listpack_size=5)
    assert client("LRANGE", "long", 0, -1) == elements
    assert client("LRANGE", "short", 0, -1) == [b"a", b"1"]
    assert client("OBJECT", "ENCODING", "short") == b"listpack"


def test_a_capped_list_and_a_reliable_queue_work(client):
    for number in range(150):
        client.pipeline([("LPUSH", "news", number), ("LTRIM", "news", 0, 99)])
    assert client("LRANGE", "news", 0, -1) == [b"%d" % n for n in range(149, 49, -1)]

    assert client("LMOVE", "news", "working", "RIGHT", "LEFT") == b"50"
    assert client("LREM", "working", -1, 50) == 1
    assert client("EXISTS", "working") == 0


def test_a_huge_index_does_not_wrap_around_to_an_element(client):
    client("RPUSH", "list", "a", "b")
    for index in [2**32, 2**63 - 1, -2**63]:
        assert client.error("LSET", "list", index, "x") == "ERR index out of range"


def test_sort_weighs_and_fetches_through_other_keys(client):
    client("SADD", "ids", 1, 2, 3)
    client("MSET", "name:1", "one", "name:3", "three")
    for member, age in [(1, 30), (2, 10), (3, 20)]:
        client("HSET", f"user:{member}", "age", age)
    assert client("SORT_RO", "ids", "BY", "user:*->age", "GET", "#", "GET", "name:*") == [
        b"2", None, b"3", b"three", b"1", b"one"]


@pytest.mark.parametrize("order", ["ASC", "DESC"])
def test_a_page_of_a_sort_is_that_part_of_the_whole(client, order):
    numbers = [n * 7919 % 1009 - 500 for n in range(5000)]
    client("RPUSH", "numbers", *numbers)
    for option, key in [("ALPHA", str), (order, int)]:
        whole = [b"%d" % n for n in sorted(numbers, key=key, reverse=order == "DESC")]
        assert client("SORT", "numbers", order, option) == whole
        assert client("SORT", "numbers", order, option, "LIMIT", 30, 10) == whole[30:40]


def test_a_stored_sort_survives_a_kill_though_its_weights_have_expired(server, client):
    client("RPUSH", "list", "a", "b")
    client("SET", "weight:a", 1, "PX", 60_000)
    assert client("SORT", "list", "BY", "weight:*", "STORE", "list") == 2
    client("PEXPIRE", "weight:a", 1)
    assert server.restart()("LRANGE", "list", 0, -1) == [b"b", b"a"]
