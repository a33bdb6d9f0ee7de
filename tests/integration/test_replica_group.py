"""A replica-group of real servers. `cairn-crashtest group` explores far more orders of events."""
import shutil

import pytest

from tests.support import wait_until
from tests.support.replicas import (as_sentinel, make_group, replication_info, stopped,
                                    wait_for_link, wait_for_primary)


def wait_for_role(server, role):
    wait_until(lambda: replication_info(server)["role"] == role, f"role:{role}")


@pytest.mark.threaded
def test_a_lagging_nominee_takes_the_log_of_the_one_that_has_the_writes(make_server):
    primary, lagging, level = make_group(make_server)
    lagging.kill()
    primary.client().pipeline(["INCR", "n"] for _ in range(100))
    primary.kill()
    lagging.start()
    wait_until(lambda: replication_info(lagging)["cairn_group_state"] == "following")
    assert as_sentinel(lagging, "NO", "ONE")[0] == "OK"
    wait_for_role(lagging, "master")
    assert lagging.client()("INCR", "n") == 101
    assert wait_for_primary([primary.start(), lagging, level]) is lagging
    assert primary.client()("GET", "n") == b"101"


def test_a_primary_without_a_majority_acknowledges_nothing_and_is_replaced(make_server):
    primary, second, third = make_group(make_server)
    writer, watcher = primary.client(), primary.client()
    second.kill()
    third.kill()
    writer.send("SET", "k", "unacknowledged")
    wait_until(lambda: str(watcher.pipeline([["PING"]])[0]).startswith("NOREPLICAS"))
    assert watcher("PUBLISH", "__sentinel__:hello", "x") == 0 and not writer.has_reply()
    with stopped(primary):
        second.start(), third.start()
        wait_until(lambda: as_sentinel(second, "NO", "ONE")[0] == "OK")
        wait_for_role(second, "master")
    assert writer.read_until_closed() == b""
    wait_for_link(primary, second)
    assert primary.client()("GET", "k") is None


def test_a_member_that_steps_down_sends_its_clients_away(make_server):
    primary, *_ = make_group(make_server)
    writer, idler, subscriber, operator = (primary.client() for _ in range(4))
    assert (writer("SET", "k", "v"), idler("PING")) == ("OK", "PONG")
    subscriber("SUBSCRIBE", "news")
    operator("FAILOVER")
    assert [client.read_until_closed() for client in (writer, idler, subscriber)] == [b""] * 3
    assert operator("ROLE")[0] == b"slave"


def test_a_primary_that_restarts_empty_wipes_nobody(make_server):
    primary, second, third = members = make_group(make_server)
    primary.client()("SET", "k", "v")
    primary.kill()
    shutil.rmtree(primary.dir)
    client = primary.start().client()
    assert client.error("SET", "k", "other").startswith("NOREPLICAS")
    assert "ERR" in client.error("REPLICAOF", "NO", "ONE")
    assert "not the primary" in third.client().error("REPLICAOF", "127.0.0.1", second.port)
    as_sentinel(second, "NO", "ONE")
    assert wait_for_primary(members) is second
    assert primary.client()("GET", "k") == b"v"


def test_the_whole_group_restarts_and_hands_over(make_server):
    members = make_group(make_server, 5)
    members[0].client()("SET", "k", "v")
    for member in members:
        member.kill()
    assert wait_for_primary([member.start() for member in members]) is members[0]
    members[0].client()("FAILOVER", "TO", "127.0.0.1", members[3].port)
    wait_for_role(members[3], "master")
    assert wait_for_primary(members).client()("GET", "k") == b"v"


def test_force_goes_on_alone_and_a_group_is_founded_on_the_member_with_data(make_server):
    members = [make_server(start=False) for _ in range(3)]
    members[2].start().client()("SET", "k", 1)
    members[2].stop()
    for member in members:
        member.start(replica_group=[f"127.0.0.1:{other.port}" for other in members])
    assert wait_for_primary(members) is members[2]
    for gone in members[1:]:
        gone.kill()
        shutil.rmtree(gone.dir)
    members[0].client()("REPLICAOF", "NO", "ONE", "FORCE")
    wait_for_role(members[0], "master")
    assert members[0].client()("INCR", "k") == 2
    members[1].start(), members[2].start()
    assert wait_for_primary(members) is members[0]
    assert members[1].client()("GET", "k") == b"2"
