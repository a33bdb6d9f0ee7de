"""INFO's counts of hits, misses, calls and errors, which dashboards and alerts are built on."""
import re

import pytest

from tests.compat.batch import Batch
from tests.compat.generated import generate
from tests.compat.notation import format_command

pytestmark = pytest.mark.redis

TOTALS = re.compile(rb"(keyspace_hits|keyspace_misses|total_error_replies):(\d+)")
# When these fail, Redis has looked up keys that it had no need of.
FAIL_SOONER = {b"sort", b"sort_ro", b"xautoclaim"}
SCRIPTS = """
return redis.call('incr', 'set')
return redis.pcall('incr', 'set')
redis.pcall('incr', 'set') return 1
error(redis.pcall('incr', 'set'))
error(select(2, pcall(redis.call, 'incr', 'set')))
return {err = redis.pcall('incr', 'set').err}
return {1, redis.pcall('incr', 'set')}
return {{err = 'MINE a'}, {err = 'B-2 b'}}
return redis.error_reply('MINE a')
error({err = 'MINE a'})
error('text')
return {err = 'oneword'}
return {err = 'a:b#c d'}
return {err = ('A'):rep(30) .. ' b'}
return {err = ('A'):rep(31) .. ' b'}
return redis.call('nothing')
redis.pcall('nothing') return 1
redis.pcall('get') return 1
redis.call('multi')
redis.pcall('get', {}) return 1
redis.sha1hex()
not lua
""".strip().splitlines()


def steps(server, commands):
    """What each command adds to the totals, but for those that FAIL_SOONER."""
    sent = [each for command in commands for each in (command, [b"INFO", b"stats"])]
    replies = Batch(sent).run(server.client())
    added, before = {}, [0, 0, 0]
    for number, command in enumerate(commands):
        (kind, _), (_, info) = replies[2 * number:2 * number + 2]
        after = [int(count) for _, count in sorted(TOTALS.findall(info))]
        if not after:  # In a transaction that was not run.
            continue
        if not (kind == "-" and command[0] in FAIL_SOONER):
            added[number] = [now - then for now, then in zip(after, before)]
        before = after
    return added


def test_random_commands_count_the_hits_misses_and_errors_of_redis(make_server, redis_server):
    commands = generate(1, 5000)
    ours, theirs = steps(make_server(appendfsync="no"), commands), steps(redis_server, commands)
    assert min(map(sum, zip(*theirs.values()))) > 300
    for number, command in enumerate(commands):
        assert ours.get(number) == theirs.get(number), format_command(command)


def error_counts(client, script):
    client.pipeline([("SADD", "set", 1), ("CONFIG", "RESETSTAT"), ("EVAL", script, 0)])
    return {name: re.sub(r"usec.*?,(?=rejected)", "", str(value))
            for name, value in client.info("everything").items()
            if name.startswith(("errorstat_", "total_error_", "cmdstat_"))}


def test_an_error_in_a_script_is_counted_once(client, redis_server):
    redis = redis_server.client()
    for script in SCRIPTS:
        assert error_counts(client, script) == error_counts(redis, script), script


def test_errors_outside_a_command_are_counted(server, client, block):
    block("BLPOP", "k", 0)
    waiter = re.search(rb"id=(\d+).*flags=b", client("CLIENT", "LIST"))[1]
    client("CLIENT", "UNBLOCK", waiter, "ERROR")
    garbler = server.client()
    garbler.send_raw(b"*x\r\n")
    garbler.read_until_closed()
    assert client.info("errorstats") == {"errorstat_UNBLOCKED": "count=1",
                                         "errorstat_ERR": "count=1"}
