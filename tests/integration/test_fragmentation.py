"""The gaps that deleted values leave do not take the process past its bound."""
import random

from tests.integration.test_memory import MIB, data_bytes, needs_jemalloc, process_bytes
from tests.support import ReplyError, wait_until
from tests.support.replicas import make_replica

LIMIT = 96 * MIB
pytestmark = needs_jemalloc


def fill_and_thin_out(client, command, size):
    """Writes until it is refused, deletes seven keys in eight, and returns the most data held."""
    value, count, replies = random.randbytes(size), 0, [None]
    while not isinstance(replies[-1], ReplyError):
        replies = client.pipeline((command, f"{size}:{i}", value)
                                  for i in range(count, count + 500))
        count += 500
    held = data_bytes(client)
    client("DEL", *(f"{size}:{i}" for i in range(count) if i % 8))
    return held


def test_values_that_can_move_leave_room_for_other_sizes(make_server):
    server = make_server(maxmemory=LIMIT, appendonly="no", save="")
    for size in (1200, 1700, 2500, 3400):
        assert fill_and_thin_out(server.client(), "SET", size) > 0.97 * LIMIT
    assert process_bytes(server.pid, "VmHWM") < 1.2 * LIMIT + 32 * MIB


def test_gaps_that_cannot_be_closed_count_as_data(make_server):
    server = make_server(maxmemory=LIMIT, appendonly="no", save="")
    for size in (1200, 1700, 2500, 3400):
        fill_and_thin_out(server.client(), "SADD", size)
    assert process_bytes(server.pid, "VmHWM") < 1.2 * LIMIT + 32 * MIB


def test_a_replica_closes_the_gaps_of_its_primarys_evictions(make_server):
    settings = dict(maxmemory=LIMIT, maxmemory_policy="allkeys-random", appendonly="no", save="")
    primary = make_server(**settings)
    replica, client = make_replica(make_server, primary, **settings), primary.client()
    for size in (700, 1500, 3000, 6000):
        value = random.randbytes(size)
        for at in range(0, LIMIT // size, 2000):
            client.pipeline(("SET", f"{size}:{i}", value) for i in range(at, at + 2000))
    wait_until(lambda: process_bytes(replica.pid, "VmRSS") < 1.2 * LIMIT + 32 * MIB)
