"""Clients and proxies route and refuse commands by what COMMAND tells them."""
import pytest

from tests.compat.batch import QUEUED, Batch
from tests.compat.generated import generate
from tests.compat.notation import format_command
from tests.support import ROOT

pytestmark = pytest.mark.redis

COMPLETE_GROUPS = {b"string", b"generic", b"hash", b"list", b"set", b"sorted-set", b"geo",
                   b"bitmap", b"hyperloglog", b"transactions", b"pubsub", b"stream"}
# These are about replication, clusters and modules.
IGNORED_FLAGS = {"no_async_loading", "asking", "module"}


def rows(server):
    """Name: (arity, flags, first key, last key, step, tips), subcommands included."""
    listed = server.client()("COMMAND")
    listed += [sub for row in listed for sub in row[9]]
    return {row[0]: (row[1], sorted(set(row[2]) - IGNORED_FLAGS), *row[3:6], sorted(row[7]))
            for row in listed}


def groups(server):
    return {name: docs[b"group"] for name, docs in server.client(3)("COMMAND", "DOCS").items()}


def differences(ours, theirs):
    return "\n".join(f"{name}: {ours[name]}, but in Redis {theirs[name]}"
                     for name in ours if name in theirs and ours[name] != theirs[name])


def test_arity_flags_and_key_positions_are_those_of_redis(server, redis_server):
    expected = rows(redis_server)
    for name in (b"replicaof", b"slaveof"):  # They also take FORCE.
        expected[name] = (-3, *expected[name][1:])
    arity, flags, *keys = expected[b"psync"]  # Members with no primary reach each other by it.
    expected[b"psync"] = (arity, sorted([*flags, "stale"]), *keys)
    assert not (found := differences(rows(server), expected)), found


def test_no_command_that_exists_is_listed_as_absent(server):
    listed = (ROOT / "server/acl/absent.c").read_text().split("names[] =")[1].split(";")[0]
    absent = set(listed.replace('"', " ").encode().split())
    assert b"vadd" in absent and not absent & set(rows(server))


def test_each_command_is_in_the_same_group_as_in_redis(server, redis_server):
    assert not (found := differences(groups(server), groups(redis_server))), found


def test_no_command_of_a_complete_group_is_missing(server, redis_server):
    group_of = groups(redis_server)
    expected = {name for name in rows(redis_server)
                if group_of[name.split(b"|")[0]] in COMPLETE_GROUPS}
    assert not expected - set(rows(server))


def field_of_each(server, field):
    """Name: that part of its row in COMMAND, subcommands included."""
    listed = server.client()("COMMAND")
    listed += [sub for row in listed for sub in row[9]]
    return {row[0]: row[field] for row in listed}


def test_key_specifications_are_those_of_redis(server, redis_server):
    def plain(spec):
        parts = dict(zip(spec[::2], spec[1::2]))
        return sorted(set(parts[b"flags"]) - {"incomplete"}), \
            parts[b"begin_search"], parts[b"find_keys"]

    def specs(of):
        return {name: [plain(spec) for spec in listed]
                for name, listed in field_of_each(of, 8).items()}

    assert not (found := differences(specs(server), specs(redis_server))), found


def test_acl_categories_are_those_of_redis(server, redis_server):
    assert not (found := differences(field_of_each(server, 6), field_of_each(redis_server, 6))), \
        found


@pytest.mark.parametrize("subcommand", [b"GETKEYS", b"GETKEYSANDFLAGS"])
def test_the_keys_of_a_request_are_those_that_redis_finds(server, redis_server, subcommand):
    commands = generate(1, 5000)
    redis = redis_server.client()
    accepted = [command for command, reply in zip(commands, Batch(commands).run(redis))
                if reply[0] != "-" and reply != QUEUED]

    def keys(client):
        replies = client.pipeline((b"COMMAND", subcommand, *command) for command in accepted)
        return {format_command(command)[:200]: sorted(reply) if isinstance(reply, list) else reply
                for command, reply in zip(accepted, replies)}

    assert not (found := differences(keys(server.client()), keys(redis))), found
