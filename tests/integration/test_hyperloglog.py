"""HyperLogLogs move between cairn and Redis, and come back from the log byte for byte."""
import hashlib
import random

import pytest

STALE_SPARSE_HEADER = b"HYLL\x01" + bytes(10) + b"\x80"
DENSE_SIZE = 12304
DAMAGED = "INVALIDOBJ Corrupted HLL object detected"

# What Redis 8.8 held after PFADD of visitors(n) and PFCOUNT: the count, and a digest of the bytes.
RECORDED = {
    900: (890, "5c68ea1864612858a25a0de0"),
    1600: (1603, "92c1ebbb6d3595a81c74c3e7"),
    1800: (1800, "c815c71e6d4aff907b3017d8"),
    60000: (60543, "b25ee9bd2e9bccd81d4e7c96"),
}
RECORDED_TWELVE = bytes.fromhex(
    "48594c4c010000000c00000000000000446f804727804207804380804fa280421d8042398042"
    "4d80404d844e8684430e80415684454e")


def visitors(count, first=0):
    return [f"visitor:{i}" for i in range(first, first + count)]


def digest(value):
    return hashlib.sha256(value).hexdigest()[:24]


def test_bytes_and_counts_are_those_recorded_from_redis(client):
    for count, recorded in RECORDED.items():
        client("PFADD", count, *visitors(count))
        assert (client("PFCOUNT", count), digest(client("GET", count))) == recorded


def test_one_that_redis_began_goes_on_as_it_would_have_there(client):
    client("SET", "h", RECORDED_TWELVE)
    assert client("PFADD", "h", *visitors(12)) == 0
    assert client("PFCOUNT", "h", "missing") == 12
    client("PFADD", "h", *visitors(1800))
    assert (client("PFCOUNT", "h"), digest(client("GET", "h"))) == RECORDED[1800]


@pytest.mark.redis
def test_they_move_both_ways_between_live_servers(client, redis_server):
    both = [client, redis_server.client()]
    rng = random.Random(1)
    for turn in range(40):
        key, source = rng.choices("abcdef", k=2)
        elements = [rng.randbytes(rng.randrange(20)) for _ in range(rng.choice([1, 30, 700]))]
        both[turn % 2]("PFADD", key, *elements)
        both[1 - turn % 2]("SET", key, both[turn % 2]("GET", key))
        commands = [("PFMERGE", key, source), ("PFCOUNT", key), ("GET", key)]
        assert both[0].pipeline(commands) == both[1].pipeline(commands)


@pytest.mark.parametrize("written_under, replayed_under", [(100, 3000), (3000, 0)])
def test_replay_gives_the_same_bytes_under_another_sparse_limit(
        make_server, written_under, replayed_under):
    server = make_server(hll_sparse_max_bytes=written_under)
    client = server.client()
    client("PFADD", "small", *visitors(20))
    client("PFADD", "other", *visitors(20, first=20))
    client("PFMERGE", "merged", "small", "other")
    client("PFADD", "big", "first")
    client("EXPIREAT", "big", 1 << 33)
    client("PFADD", "big", *visitors(2000))
    client("PFMERGE", "from-dense", "big")
    client("PFCOUNT", "small")
    keys = ["small", "other", "merged", "big", "from-dense"]
    before = client("MGET", *keys)
    assert (len(before[2]) == DENSE_SIZE) == (written_under == 100)

    client = server.restart(hll_sparse_max_bytes=replayed_under)
    assert client("MGET", *keys) == before
    assert client("EXPIRETIME", "big") == 1 << 33


def test_elements_added_before_damage_was_met_survive_a_restart(server, client):
    half_the_registers = STALE_SPARSE_HEADER + b"\x5f\xff"
    client("SET", "h", half_the_registers)
    assert client.error("PFADD", "h", "d", "a") == DAMAGED
    left = client("GET", "h")
    assert left != half_the_registers
    assert server.restart()("GET", "h") == left


def test_runs_that_would_overflow_the_register_index_are_damage(client):
    for repeats in (2, 10_000, 1 << 18):
        client("SET", "h", STALE_SPARSE_HEADER + b"\x7f\xff" * repeats + b"\x83")
        for command in (["PFCOUNT", "h"], ["PFCOUNT", "h", "h"], ["PFMERGE", "new", "h"]):
            assert client.error(*command) == DAMAGED
    assert client("EXISTS", "new") == 0


def test_a_damaged_one_too_long_to_be_flat_is_read_but_never_changed(client):
    client("PFADD", "h", *visitors(1600))
    count = client("PFCOUNT", "h")
    client("SETRANGE", "h", 200_000, "x")
    before = client("GET", "h")
    assert client("PFADD", "h", *visitors(1600)) == 0
    assert client("PFCOUNT", "h") == count
    client("CONFIG", "SET", "hll-sparse-max-bytes", 1_000_000)
    replies = client.pipeline(("PFADD", "h", visitor) for visitor in visitors(200, first=1600))
    assert set(map(str, replies)) == {"0", DAMAGED}
    assert client("GET", "h") == before
