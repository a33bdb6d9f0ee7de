"""Under noeviction, the gaps that deleted values leave do not take the process past its bound."""
import random

from tests.integration.test_memory import MIB, data_bytes, needs_jemalloc, process_bytes
from tests.support import ReplyError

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
