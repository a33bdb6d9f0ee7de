"""The Sentinel clients of redis-py and ioredis follow a failover, and lose no write."""
import contextlib
import json
import subprocess
from pathlib import Path

import pytest
import redis.sentinel

from tests.support import wait_until
from tests.support.replicas import make_group, wait_for_primary
from tests.support.sentinel import PEERS, make_sentinel
from tests.support.waiting import PATIENCE_S


@pytest.fixture
def members(make_server):
    return make_group(make_server)


@pytest.fixture(params=PEERS)
def sentinel(request, make_server, members):
    return make_sentinel(make_server, members[0], request.param)


def fail_over_twice(members, sentinel, wait_for_writes):
    """After a kill and then by hand, which leaves the old primary running. Gives the last one."""
    wait_for_writes(members[0])
    members[0].kill()
    second = sentinel.replace(members[0], members)
    wait_for_writes(second)
    members[0].start()
    wait_for_primary(members)
    sentinel.wait_for_replicas(2)
    sentinel("FAILOVER", "main")
    third = sentinel.wait_for_successor(second, members)
    wait_for_writes(third)
    return third


def test_redis_py(members, sentinel):
    watcher = redis.sentinel.Sentinel([("127.0.0.1", sentinel.port)], socket_timeout=PATIENCE_S)
    db, acknowledged = watcher.master_for("main"), []

    def write():
        with contextlib.suppress(redis.ConnectionError):
            db.sadd("numbers", len(acknowledged))
            acknowledged.append(len(acknowledged))
        return len(acknowledged)

    def wait_for_writes(_):
        goal = len(acknowledged) + 10
        wait_until(lambda: write() >= goal, "redis-py to write")

    primary = fail_over_twice(members, sentinel, wait_for_writes)
    assert watcher.discover_master("main") == ("127.0.0.1", primary.port)
    assert sorted(map(int, primary.client()("SMEMBERS", "numbers"))) == acknowledged
    wait_for_primary(members)
    sentinel.wait_for_replicas(2)
    replica = watcher.slave_for("main")
    assert (replica.role()[0], replica.scard("numbers")) == (b"slave", len(acknowledged))


def test_ioredis(members, sentinel, spawn):
    program = spawn("node", Path(__file__).with_name("ioredis_sentinel.js"), sentinel.port,
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def wait_for_writes(primary):
        client = primary.client()
        goal = client("SCARD", "numbers") + 10
        wait_until(lambda: client("SCARD", "numbers") >= goal, "ioredis to write")

    primary = fail_over_twice(members, sentinel, wait_for_writes)
    report = json.loads(program.communicate(timeout=PATIENCE_S)[0])
    assert report["heard"] == "done"
    assert sorted(map(int, primary.client()("SMEMBERS", "numbers"))) == list(
        range(report["acknowledged"]))
