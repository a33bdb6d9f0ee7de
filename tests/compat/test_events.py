"""Keyspace notifications: the same events in the same order as Redis, for random commands."""
import pytest

from tests.compat.batch import Batch
from tests.compat.generated import generate
from tests.compat.notation import format_command

pytestmark = pytest.mark.redis

COMMANDS = 3000
MARK = b"__keyevent@0__:mark"


def events_by_command(server, commands, classes):
    """A mark that is published after each command tells which events are whose."""
    client, listener = server.client(), server.client()
    client("FLUSHALL")
    client("CONFIG", "SET", "notify-keyspace-events", classes)
    listener("PSUBSCRIBE", "__*")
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


def stores_expired_keys(command):
    """Redis expires MSETEX's keys when it comes across them, and cairn at once."""
    return command[0] == b"msetex" and any(
        option.lower() in (b"exat", b"pxat") and len(time) <= len(b"1000000000") and time < b"2"
        for option, time in zip(command, command[1:]))


@pytest.mark.parametrize("seed, groups, classes",
                         [(1, None, "EAnoc"), (2, None, "EAnoc"), (3, "hash", "KEAnSTIV")])
def test_random_commands_publish_the_events_of_redis(make_server, redis_server, seed, groups,
                                                     classes):
    commands = [each for each in generate(seed, COMMANDS, groups) if not stores_expired_keys(each)]
    ours = events_by_command(make_server(appendfsync="no"), commands, classes)
    theirs = events_by_command(redis_server, commands, classes)
    assert sum(map(len, theirs.values())) > COMMANDS / 4
    for number, command in enumerate(commands):
        assert ours.get(number) == theirs.get(number), format_command(command)


def test_fields_that_expire_are_named(make_server, redis_server):
    for server in make_server(), redis_server:
        client, listener = server.client(), server.client()
        client("CONFIG", "SET", "notify-keyspace-events", "hT")
        listener("SUBSCRIBE", "__subkeyevent@0__:hexpired")
        client.pipeline([("HSET", "k", "gone", 1, "stays", 2),
                         ("HPEXPIRE", "k", 1, "FIELDS", 1, "gone")])
        assert listener.read()[2] == b"1:k|4:gone"


def test_msetex_with_a_past_deadline_sets_its_keys_and_expires_them(make_server, redis_server):
    commands = [(b"set", b"a", b"1"), b"msetex 2 a 2 b 3 pxat 5".split(), (b"exists", b"a", b"b")]
    server = make_server()
    ours, theirs = (sum(events_by_command(each, commands, "EA").values(), [])
                    for each in (server, redis_server))
    assert len(ours) == 7 and sorted(ours) == sorted(theirs)
    replies = server.client().pipeline([("MULTI",), commands[1], ("DBSIZE",), ("EXEC",)])
    assert replies[-1] == [1, 0] and server.restart()("DBSIZE") == 0
