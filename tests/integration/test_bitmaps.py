"""Bitmaps too big to be flat, and what of them a restart keeps."""
import random

import pytest

MAX_BITS = 1 << 32
MEGABYTE = 1_000_000
PAGE_BITS = 8 * 4096
SCATTERED = sorted(random.Random(1).sample(range(MAX_BITS), 49)) + [MAX_BITS - 1]


def ones(client, key):
    found = [-1]
    while (position := client("BITPOS", key, 1, found[-1] + 1, -1, "BIT")) >= 0:
        found.append(position)
    return found[1:]


def scatter(client, key, positions):
    assert set(client.pipeline(("SETBIT", key, position, 1) for position in positions)) == {0}


def test_fifty_bits_over_512_mib_cost_under_a_megabyte_in_memory_and_on_disk(server, client):
    scatter(client, "far", SCATTERED)
    assert client("MEMORY", "USAGE", "far") < MEGABYTE
    client("SAVE")
    [checkpoint] = server.dir.glob("checkpoint-*.mdb")
    assert checkpoint.stat().st_size < MEGABYTE

    client = server.restart()
    assert client("STRLEN", "far") == MAX_BITS // 8
    assert client("BITCOUNT", "far") == 50
    assert ones(client, "far") == SCATTERED
    assert client("MEMORY", "USAGE", "far") < MEGABYTE


def test_combining_sparse_bitmaps_keeps_them_sparse(server, client):
    a, b = set(SCATTERED[:30]), set(SCATTERED[20:])
    scatter(client, "a", a)
    scatter(client, "b", b)
    expected = {"AND": a & b, "OR": a | b, "XOR": a ^ b, "ONE": a ^ b, "DIFF": a - b,
                "DIFF1": b - a, "ANDOR": a & b}
    for operator in expected:
        assert client("BITOP", operator, operator, "a", "b") == MAX_BITS // 8
        assert client("MEMORY", "USAGE", operator) < MEGABYTE
    client = server.restart()
    for operator, positions in expected.items():
        assert ones(client, operator) == sorted(positions)


@pytest.mark.parametrize("size", [100, 5000, 700_000])
def test_bitop_replaces_its_destination_whatever_that_held(server, client, size):
    rng = random.Random(size)
    a, b = rng.randbytes(size // 2) + bytes(size // 2), rng.randbytes(size)
    both = (int.from_bytes(a, "big") & int.from_bytes(b, "big")).to_bytes(size, "big")
    client("MSET", "a", a, "b", b, "longer", b"\xff" * (2 * size), "shorter", b"\xff" * (size // 2))
    client("SET", "alike", b"\xff" * size, "EX", 1000)
    client("COPY", "alike", "copy")
    destinations = ["longer", "shorter", "alike", "b"]
    for destination in destinations:
        assert client("BITOP", "AND", destination, "a", "b") == size
    expected = [both] * len(destinations) + [b"\xff" * size]
    assert client("MGET", *destinations, "copy") == expected
    assert client("TTL", "alike") == -1
    assert server.restart()("MGET", *destinations, "copy") == expected


def test_a_field_may_straddle_two_pages(client):
    offset = 100 * PAGE_BITS - 29
    assert client("BITFIELD", "k", "SET", "i64", offset, -2, "INCRBY", "i64", offset, 1) == [0, -1]
    assert client("BITCOUNT", "k") == 64
    assert client("BITPOS", "k", 1) == offset
    assert client("BITPOS", "k", 0, offset, -1, "BIT") == offset + 64


def test_a_key_that_a_refused_bitfield_made_or_grew_survives_a_restart(server, client):
    client("SET", "grown", "x")
    for key in ("made", "grown"):
        assert client("BITFIELD", key, "OVERFLOW", "FAIL", "SET", "u1", 16, 2) == [None]
    assert server.restart()("MGET", "made", "grown") == [b"\0\0\0", b"x\0\0"]


def test_a_far_bit_is_replayed_under_a_lower_size_limit(server, client):
    client("SETBIT", "k", MAX_BITS - 1, 1)
    client = server.restart(proto_max_bulk_len="1mb")
    assert client("BITPOS", "k", 1) == MAX_BITS - 1
    assert "bit offset" in client.error("SETBIT", "k", MAX_BITS - 1, 0)


def test_the_furthest_field_leaves_a_string_that_a_checkpoint_can_load(server, client):
    client("CONFIG", "SET", "proto-max-bulk-len", "1gb")
    furthest = 8 * ((1 << 30) - 8) - 1
    assert "bit offset" in client.error("BITFIELD", "k", "SET", "i64", furthest + 1, -1)
    assert client("BITFIELD", "k", "SET", "i64", furthest, -1) == [0]
    client("SAVE")
    assert server.restart().pipeline([("STRLEN", "k"), ("BITCOUNT", "k")]) == [1 << 30, 64]
    assert list(server.dir.glob("checkpoint-*.mdb")), "the checkpoint was set aside"
