"""Sorted sets and GEO: what random single commands do not reach."""
import random

import pytest


def flat(rows):
    return [part for row in rows for part in row]


def test_blocked_pops_are_served_in_order_and_stay_popped(server, client):
    waiters = [server.client() for _ in range(3)]
    commands = [("BZPOPMAX", "other", "z", 0), ("BZMPOP", 0, 1, "z", "MIN", "COUNT", 2),
                ("BZPOPMIN", "z", 0)]
    for count, (waiter, command) in enumerate(zip(waiters, commands), 1):
        waiter.send(*command)
        client.wait_for_blocked(count)
    client("ZADD", "z", 1, "a", 2, "b", 3, "c", 4, "d", 5, "e")
    assert [waiter.read() for waiter in waiters] == [
        [b"z", b"e", b"5"], [b"z", [[b"a", b"1"], [b"b", b"2"]]], [b"z", b"c", b"3"]]
    assert server.restart()("ZRANGE", "z", 0, -1) == [b"d"]


def test_a_stored_result_wakes_a_blocked_pop(server, client):
    waiter = server.client()
    waiter.send("BZPOPMIN", "union", 0)
    client.wait_for_blocked(1)
    client("SADD", "s", "a")
    assert client("ZUNIONSTORE", "union", 1, "s") == 1
    assert waiter.read() == [b"union", b"a", b"1"]


def test_each_change_has_its_event(make_server):
    server = make_server(notify_keyspace_events="KA")
    client, listener = server.client(), server.client()
    client("GEOADD", "g", 1, 1, "a", 1, 1, "b")
    listener("SUBSCRIBE", "__keyspace@0__:z")
    for command, events in [
        ("ZADD z 1 a 2 b 3 c 4 d 5 e 6 f", "zadd"), ("ZADD z 1 a", ""), ("ZREM z x", ""),
        ("ZINCRBY z 1 f", "zincr"), ("ZREM z f", "zrem"), ("ZPOPMAX z", "zpopmax"),
        ("ZMPOP 1 z MIN", "zpopmin"), ("ZREMRANGEBYRANK z 0 0", "zremrangebyrank"),
        ("ZREMRANGEBYSCORE z 3 3", "zremrangebyscore"),
        ("ZREMRANGEBYLEX z - +", "zremrangebylex del"), ("ZDIFFSTORE z 2 g g", ""),
        ("ZUNIONSTORE z 1 g", "zunionstore"), ("ZINTERSTORE z 1 g", "zinterstore"),
        ("ZDIFFSTORE z 1 g", "zdiffstore"), ("ZRANGESTORE z g 0 0", "zrangestore"),
        ("GEOSEARCHSTORE z g FROMMEMBER a BYRADIUS 1 m", "geosearchstore"),
        ("GEORADIUS g 1 1 1 km STORE z", "georadiusstore"),
        ("GEORADIUS g 9 9 1 km STORE z", "del"), ("GEOADD z 1 1 a", "zadd"),
    ]:
        client(*command.split())
        assert [listener.read()[2].decode() for _ in events.split()] == events.split(), command


def test_replay_under_other_thresholds_gives_the_same_sets(server, client):
    """Lexical ranges among unequal scores fall differently in each encoding."""
    rng = random.Random(1)
    keys = [f"z{i}" for i in range(20)]
    for key in keys:
        client("ZADD", key, *flat((rng.random(), member) for member in range(100)))
        client("ZRANGESTORE", f"{key}:copy", key, "[2", "[8", "BYLEX")
        client("ZREMRANGEBYLEX", key, "[2", "[8")
    client("GEOADD", "g", *flat((rng.random(), rng.random(), member) for member in range(100)))
    assert client("GEORADIUS", "g", 0, 0, 90, "km", "COUNT", 9, "ANY", "STOREDIST", "near") == 9
    reads = [("ZRANGE", key, 0, -1, "WITHSCORES") for key in client("KEYS", "*")]
    before = client.pipeline(reads)
    assert server.restart(zset_max_listpack_entries=0).pipeline(reads) == before


def assert_same_replies(client, redis_server, commands):
    expected = redis_server.client().pipeline(commands)
    for command, ours, theirs in zip(commands, client.pipeline(commands), expected):
        assert ours == theirs, command[:16]


@pytest.mark.redis
def test_big_sets_answer_as_redis_does(client, redis_server):
    rng = random.Random(2)
    commands = [("ZADD", key, *flat((rng.randrange(3000) / 7, rng.randrange(60000))
                                    for _ in range(count)))
                for key, count in [("a", 50000), ("b", 3000), ("c", 100)]]
    commands += [("SADD", "s", *rng.sample(range(60000), 2000))]
    for operation in ("ZUNIONSTORE", "ZINTERSTORE", "ZDIFFSTORE"):
        for sources in ("ab", "bsa", "bcccccccccc"):
            commands += [(operation, "d", len(sources), *sources), ("OBJECT", "ENCODING", "d"),
                         ("ZRANGE", "d", 0, 1500, "WITHSCORES")]
    for _ in range(400):
        member, score, rank = rng.randrange(60000), rng.randrange(3000) / 7, rng.randrange(9000)
        commands += [("ZINCRBY", "a", 0.5, member), ("ZREVRANK", "a", member),
                     ("ZRANGE", "a", f"({score}", "-inf", "BYSCORE", "REV", "LIMIT", 3, 40),
                     ("ZREMRANGEBYSCORE", "a", score, score + 0.5), ("ZPOPMAX", "a", 5),
                     ("ZREMRANGEBYRANK", "a", rank, rank + 40), ("ZCOUNT", "a", score, "inf")]
    assert_same_replies(client, redis_server, commands)


@pytest.mark.redis
@pytest.mark.parametrize("longitude, latitude, spread", [
    (116, 39, 0.05), (0, 0, 0.001), (180, -17, 2), (20, 83, 2), (0, 0, 180)])
def test_searches_find_what_redis_finds_in_the_same_order(client, redis_server, longitude,
                                                          latitude, spread):
    rng = random.Random(3)

    def point():
        return ((longitude + rng.uniform(-spread, spread) + 180) % 360 - 180,
                latitude + rng.uniform(-1, 1) * min(spread, 85))

    def size_km():
        return spread * 100 * rng.random() ** 4

    commands = [("GEOADD", key, *flat((*point(), member) for member in range(count)))
                for key, count in [("big", 1100), ("small", 100)]]
    for _ in range(150):
        shape = rng.choice([("BYRADIUS", size_km()), ("BYBOX", size_km(), size_km())])
        choice = rng.choice(["", "DESC", "COUNT 7", "DESC COUNT 7", "COUNT 7 ANY"]).split()
        commands += [("GEOSEARCH", rng.choice(["big", "small"]), "FROMLONLAT", *point(), *shape,
                      "km", *choice, "WITHDIST", "WITHCOORD")]
    assert_same_replies(client, redis_server, commands)
