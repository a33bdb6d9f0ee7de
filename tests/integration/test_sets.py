"""Sets, and what hashes share with them: scanning and random picks."""
import collections
import itertools

import pytest


def add(client, kind, names):
    if kind == "S":
        client("SADD", "k", *names)
    else:
        client("HSET", "k", *(part for name in names for part in (name, 1)))


def members(prefix, count):
    return [b"%s%d" % (prefix, i) for i in range(count)]


ENCODINGS = [pytest.param(members(b"", 40), 512, id="intset"),
             pytest.param(members(b"m", 40), 512, id="listpack"),
             pytest.param(members(b"m", 40), 0, id="table")]


@pytest.mark.parametrize("kind, remove, options", [("S", "SREM", []), ("H", "HDEL", ["NOVALUES"])])
def test_a_scan_gives_each_lasting_member_once_while_others_come_and_go(client, kind, remove,
                                                                        options):
    lasting, passing = members(b"stay", 2000), members(b"pass", 40_000)
    add(client, kind, lasting)
    seen, cursor = [], 0
    for step in itertools.count():
        cursor, found = client(kind + "SCAN", "k", cursor, "COUNT", 200, "MATCH", "stay*", *options)
        seen += found
        if cursor == b"0":
            break
        if step == 2:
            add(client, kind, passing)
        if step == 60:
            client(remove, "k", *passing)
    assert step > 60
    assert sorted(seen) == sorted(lasting)


@pytest.mark.parametrize("count", [1, 4, 30, -30, -100])
@pytest.mark.parametrize("names, limit", ENCODINGS)
def test_random_picks_are_fair_and_repeat_only_when_asked(client, names, limit, count):
    client("CONFIG", "SET", "set-max-listpack-entries", limit)
    add(client, "S", names)
    replies = client.pipeline([("SRANDMEMBER", "k", count)] * (6000 // abs(count)))
    assert all(len(set(reply) if count > 0 else reply) == abs(count) for reply in replies)
    tally = collections.Counter(itertools.chain(*replies))
    assert set(tally) == set(names)
    assert all(60 < times < 260 for times in tally.values())  # 150, give or take 7 deviations


@pytest.mark.parametrize("kind, command", [("S", "SRANDMEMBER"), ("H", "HRANDFIELD")])
def test_a_huge_negative_count_is_refused(client, kind, command):
    add(client, kind, ["a"])
    for count in (-10_000_001, -2**62, -2**63):
        assert client.error(command, "k", count).startswith("ERR value is out of range")
    assert client(command, "k", -2) == [b"a", b"a"]
    assert client(command, "k", 2**63 - 1) == [b"a"]
    assert client(command, "absent", -2**62) == []


@pytest.mark.parametrize("names, limit", ENCODINGS)
def test_what_was_popped_stays_popped_after_a_restart(server, client, names, limit):
    client("CONFIG", "SET", "set-max-listpack-entries", limit)
    add(client, "S", names)
    popped = [client("SPOP", "k"), *client("SPOP", "k", 3), *client("SPOP", "k", 20)]
    client = server.restart()
    assert sorted(popped + client("SPOP", "k", 100)) == sorted(names)
    assert server.restart()("EXISTS", "k") == 0


def test_a_pop_too_big_to_answer_takes_nothing(client):
    add(client, "S", members(b"m" * 1000, 3000))
    client("CONFIG", "SET", "max-reply-size", "1mb")
    for count in (2000, 3000):
        client.error("SPOP", "k", count)
    assert client("SCARD", "k") == 3000


def test_big_sets_combine_and_come_back_from_a_checkpoint(server, client):
    names = members(b"m", 60_000)
    client("SADD", "a", *names[:40_000])
    client("SADD", "b", *names[25_000:])
    assert client("SINTERCARD", 2, "a", "b") == 15_000
    assert client("SINTERCARD", 2, "a", "b", "LIMIT", 77) == 77
    assert client("SUNIONSTORE", "all", "a", "b") == 60_000
    assert client("SDIFFSTORE", "a", "a", "b") == 25_000
    client("SAVE")
    client = server.restart()
    assert set(client("SMEMBERS", "all")) == set(names)
    assert set(client("SINTER", "all", "a")) == set(names[:25_000])
