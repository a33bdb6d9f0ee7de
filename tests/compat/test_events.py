"""Keyspace notifications: the same events in the same order as Redis, for random commands."""
import pytest

from tests.compat.batch import Batch
from tests.compat.generated import generate
from tests.compat.notation import format_command

pytestmark = pytest.mark.redis

COMMANDS = 3000
MARK = b"__keyevent@0__:mark"


def events_by_command(server, commands):
    """A mark that is published after each command tells which events are whose."""
    client, listener = server.client(), server.client()
    client("FLUSHALL")
    client("CONFIG", "SET", "notify-keyspace-events", "EAnoc")
    listener("PSUBSCRIBE", "__keyevent@*")
    Batch([sent for number, command in enumerate(commands)
           for sent in (command, [b"PUBLISH", MARK, b"%d" % number])]).run(client)
    server.client()("PUBLISH", MARK, "end")
    events, pending = {}, []
    while (message := listener.read()[2:]) != [MARK, b"end"]:
        if message[0] == MARK:
            events[int(message[1])], pending = pending, []
        else:
            pending.append(message)
    listener.close()
    return events


@pytest.mark.parametrize("seed", [1, 2])
def test_random_commands_publish_the_events_of_redis(make_server, redis_server, seed):
    commands = generate(seed, COMMANDS)
    ours = events_by_command(make_server(appendfsync="no"), commands)
    theirs = events_by_command(redis_server, commands)
    assert sum(map(len, theirs.values())) > COMMANDS / 4
    for number, command in enumerate(commands):
        assert ours.get(number) == theirs.get(number), format_command(command)
