"""Blocked clients: who is served, with what and in which order of events, as in Redis."""
import pytest

from tests.compat.notation import parse_command

pytestmark = pytest.mark.redis

# What is there first, the commands that then block in turn, and what another client does.
SCENES = [
    ("", "BLPOP a b 0; BRPOP b a 0; BLPOP b b 0", "MULTI; RPUSH b 1 2; RPUSH a 3; EXEC"),
    ("", "BLMOVE a b LEFT LEFT 0; BLMOVE b a LEFT LEFT 0; BLPOP a 0; BLPOP b 0", "RPUSH a 1"),
    ("", "BLMOVE a a LEFT RIGHT 0; BRPOPLPUSH a a 0; BLMPOP 0 2 b a LEFT COUNT 5", "RPUSH a 1 2"),
    ("", "BZPOPMIN a 0; BLPOP a 0; BZMPOP 0 1 a MAX COUNT 2", "RPUSH a 1; ZADD a 1 x 2 y 3 z 4 w"),
    ("", "BLPOP a b 0", "SET a text; RPUSH b 1"),
    ("", "BLPOP a 0", "MULTI; RPUSH a 1; DEL a; EXEC; SET a text; DEL a"),
    ("RPUSH b 1 2", "BLPOP a 0; BLPOP c 0; BLPOP d 0", "COPY b a; SORT b STORE c; RENAME b d"),
    ("SELECT 1; RPUSH a 1; RPUSH b 2", "BLPOP a 0; BLPOP b 0", "MOVE a 0; SWAPDB 0 1"),
    ("ZADD b 1 x", "BZPOPMAX a 0; BZPOPMAX c 0", "ZUNIONSTORE a 1 b; ZRANGESTORE c b 0 -1"),
    ("", "BLPOP a 0", "FLUSHALL; EVAL \"return redis.call('rpush', 'a', 1, 2)\" 0"),
    ("XGROUP CREATE s g 0 MKSTREAM",
     "XREADGROUP GROUP g x BLOCK 0 STREAMS s >; XREADGROUP GROUP g y BLOCK 0 STREAMS s >; "
     "XREAD BLOCK 0 STREAMS s $", "XADD s 1 f v"),
    ("XGROUP CREATE s g 0 MKSTREAM",
     "XREADGROUP GROUP g x BLOCK 0 STREAMS s >; XREAD BLOCK 0 STREAMS s $", "DEL s"),
]


def commands_of(text):
    return [parse_command(command.strip()) for command in text.split(";") if command]


def play(server, setup, blocking, actions):
    """Gives the actor's replies, each waiter's reply or None, and the events."""
    actor, listener, waiters = server.client(), server.client(), []
    actor.pipeline(commands_of(f"FLUSHALL; CONFIG SET notify-keyspace-events EA;{setup}"))
    listener("PSUBSCRIBE", "*")
    for command in commands_of(blocking):
        waiters.append(server.client())
        waiters[-1].send(*command)
        actor.wait_for_blocked(len(waiters))
    replies = [actor.pipeline([command]) for command in commands_of(actions)]
    for line in actor("CLIENT", "LIST").splitlines():
        actor("CLIENT", "UNBLOCK", line.split()[0].removeprefix(b"id="))
    actor("PUBLISH", "end", "")
    events = list(iter(lambda: listener.read()[2:], [b"end", b""]))
    listener.close()
    return replies, [waiter.read() for waiter in waiters], events


def test_blocked_clients_are_served_as_in_redis(server, redis_server):
    for scene in SCENES:
        assert play(server, *scene) == play(redis_server, *scene), scene
