"""The count of changes, which the `save` rules go by, grows as in Redis."""
import re

import pytest

from tests.compat.batch import Batch
from tests.compat.generated import generate
from tests.compat.notation import format_command

pytestmark = pytest.mark.redis

# These may count fewer or more than in Redis.
OWN_COUNTS = {b"pfadd", b"xautoclaim", b"xclaim", b"xdelex", b"xgroup", b"xreadgroup", b"xcfgset"}


def changes_by_command(server, commands):
    sent = [each for command in commands for each in (command, [b"INFO", b"persistence"])]
    added, before = {}, 0
    for number, (_, info) in enumerate(Batch(sent).run(server.client())[1::2]):
        if found := re.search(rb"rdb_changes_since_last_save:(\d+)", info):
            added[number], before = int(found[1]) - before, int(found[1])
    return added


def test_random_commands_count_the_changes_of_redis(make_server, redis_server):
    commands = generate(1, 5000)
    ours = changes_by_command(make_server(appendfsync="no", save=""), commands)
    theirs = changes_by_command(redis_server, commands)
    assert sum(count > 1 for count in theirs.values()) > 300
    for number, command in enumerate(commands):
        if command[0].lower() not in OWN_COUNTS:
            assert ours.get(number) == theirs.get(number), format_command(command)
