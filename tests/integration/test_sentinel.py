"""cairn under an unmodified Sentinel. First come the ways in which Redis loses writes there."""
import re
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.storage import fill, holds, wait_for_checkpoint
from tests.support import ROOT, ReplyError, peer_program, program, run_tool, wait_until
from tests.support.folders import flip_bit, segments
from tests.support.replicas import (make_group, make_replica, replication_info, stopped,
                                    wait_for_link, wait_for_primary)
from tests.support.sentinel import PEERS, Sentinel, make_sentinel
from tests.support.tls import Authority


@pytest.fixture(params=PEERS)
def peer(request):
    return request.param


@pytest.fixture
def members(make_server):
    return make_group(make_server, history_keep=0, checkpoint_keep=1)


@pytest.fixture
def sentinel(make_server, members, peer):
    return make_sentinel(make_server, members[0], peer)


def assert_all_hold(members, values):
    wait_for_primary(members)
    for member in members:
        assert holds(member.client(), values)


def inflict(fault, peer, *options):
    """For what takes a cut link. It has three Sentinels, and clients on each side of the cut."""
    run = run_tool("cairn-crashtest", "failover", "--only", fault, "--rounds", 1, *options,
                   "--sentinel", peer_program(f"{peer}-sentinel"), "--", program("cairn-server"),
                   "--replica-group", "{group}")
    assert re.search(r"^ok: 1 round .* 0 lost, 0 wrong", run.stdout, re.M)


def test_a_primary_that_dies_with_an_unsent_tail_has_not_acknowledged_it(members, sentinel):
    primary, *replicas = members
    writer = primary.client()
    values = fill(writer, 100)
    offset = replication_info(primary)["master_repl_offset"]
    with stopped(primary):
        for replica in replicas:
            replica.kill()
        writer.send("SET", "tail", 1)
    wait_until(lambda: writer.has_reply() or
               replication_info(primary)["master_repl_offset"] > offset)
    primary.kill()
    assert b"+OK" not in writer.read_until_closed()
    for replica in replicas:
        replica.start()
    sentinel.replace(primary, members)
    primary.start()
    assert_all_hold(members, values | {"tail": None})


def test_a_primary_that_is_cut_off_acknowledges_nothing(peer):
    inflict("isolate", peer)


def count_until_refused(client):
    """The last count that the server has acknowledged."""
    count = 0
    try:
        while True:
            count = client("INCR", "n")
    except (ReplyError, ConnectionError, EOFError):
        return count


@pytest.mark.parametrize("manner", [[], ["COORDINATED"]], ids=["forced", "coordinated"])
def test_a_manual_failover_never_has_two_primaries(members, sentinel, peer, manner):
    if manner and peer == "redis":
        pytest.skip("only Valkey's Sentinel coordinates a failover")
    with ThreadPoolExecutor(1) as pool:
        counting = pool.submit(count_until_refused, members[0].client())
        try:
            wait_until(lambda: members[1].client()("GET", "n"))
            sentinel("FAILOVER", "main", *manner)
            successor = sentinel.wait_for_successor(members[0], members)
            acknowledged = counting.result(30)
        finally:
            members[0].kill()
    assert int(successor.client()("GET", "n")) - acknowledged in (0, 1)


def test_a_primary_that_restarts_empty_before_it_is_missed_wipes_nobody(members, sentinel):
    primary = members[0]
    values = fill(primary.client(), 100)
    primary.kill()
    shutil.rmtree(primary.dir)
    assert primary.start().client().error("GET", "key:0").startswith("NOREPLICAS")
    sentinel.replace(primary, members)
    assert_all_hold(members, values)


def test_a_stale_replica_that_is_promoted_gets_the_writes_first(members, sentinel):
    primary, stale, _ = members
    stale.kill()
    values = fill(primary.client(), 100)
    primary.kill()
    stale.start(replica_priority=1)
    sentinel.wait_for_priority(stale, 1)
    assert sentinel.replace(primary, members) is stale
    assert holds(stale.client(), values)


def test_no_promotion_succeeds_while_the_only_other_copy_is_wiped(members, sentinel):
    primary, wiped, stale = members
    stale.kill()
    values = fill(primary.client(), 100)
    primary.kill()
    wiped.kill()
    shutil.rmtree(wiped.dir)
    wiped.start(replica_priority=1), stale.start()
    sentinel.wait_for_priority(wiped, 0)
    sentinel.suspect()
    wait_until(lambda: "-failover-abort-slave-timeout" in sentinel.log, "Sentinel to give up")
    sentinel.trust()
    assert f"+selected-slave slave 127.0.0.1:{wiped.port}" not in sentinel.log
    for member in (wiped, stale):
        assert isinstance(member.client().pipeline([["SET", "k", 1]])[0], ReplyError)
    primary.start()
    assert_all_hold(members, values)


def test_a_replica_keeps_its_data_through_a_sync_that_fails(members, sentinel):
    primary, behind, _ = members
    client = primary.client()
    values = fill(client, 100)
    wait_for_link(behind, primary)
    behind.kill()
    values |= fill(client, 30, size=100_000, prefix="big")
    for _ in range(2):
        client("SET", "other", 1)
        client("BGREWRITEAOF")
        wait_for_checkpoint(client)
    with stopped(primary):
        behind.start()
        resource.prlimit(behind.pid, resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
    wait_until(lambda: "File too large" in behind.log, "the sync to fail")
    assert "Receiving a checkpoint" in behind.log
    primary.kill()
    assert behind.restart().info("keyspace")["db0"].startswith("keys=100,")
    assert holds(sentinel.replace(primary, members).client(), values)


def test_a_lagging_replica_that_is_all_that_sentinel_sees_loses_nothing(peer):
    inflict("laggard", peer, "--wait", 1)


@pytest.mark.parametrize("is_group", [True, False], ids=["group", "replicaof"])
def test_roles_outlive_a_restart_though_config_rewrite_has_failed(make_server, peer, is_group):
    if is_group:
        servers = make_group(make_server)
    else:
        servers = [make_server()]
        servers += [make_replica(make_server, servers[0]) for _ in range(2)]
    sentinel = make_sentinel(make_server, servers[0], peer)
    assert "config file" in servers[1].client().error("CONFIG", "REWRITE")
    servers[0].kill()
    successor = sentinel.replace(servers[0], servers)
    values = fill(successor.client(), 100)
    replicas = [server for server in servers if server is not successor]
    servers[0].start()
    for replica in replicas:
        wait_for_link(replica, successor)
    sentinel.kill()
    for server in servers:
        server.kill()
    for server in servers:
        server.start()
    for replica in replicas:
        wait_for_link(replica, successor)
        assert holds(replica.client(), values)


def test_a_damaged_log_does_not_spread_even_once_salvaged(members, sentinel, tmp_path):
    primary = members[0]
    values = fill(primary.client(), 50) | fill(primary.client(), 50, size=200, prefix="later")
    primary.stop()
    flip_bit(segments(primary.dir)[-1], values["key:7"])
    assert primary.start_refused().status == 1
    run_tool("cairn-recover", "salvage", primary.dir, "--to", tmp_path / "salvaged", status=None)
    primary.start(dir=tmp_path / "salvaged")
    successor = sentinel.replace(primary, members)
    assert holds(successor.client(), values)
    wait_until(lambda: "unrelated" in replication_info(primary).get("cairn_link_error", ""))
    primary.client()("REPLICAOF", "127.0.0.1", successor.port)
    assert_all_hold(members, values)


def test_damage_in_a_running_primarys_log_does_not_reach_a_replica(members, sentinel):
    primary, behind, _ = members
    behind.kill()
    values = fill(primary.client(), 100)
    at = segments(primary.dir)[-1].read_bytes().index(values["key:7"])
    with segments(primary.dir)[-1].open("r+b") as log:
        log.seek(at)
        log.write(b"damage")
    wait_for_link(behind.start(replica_priority=1), primary)
    primary.kill()
    sentinel.replace(primary, members)
    assert_all_hold(members[1:], values)


def test_sentinel_catches_up_with_a_failover_that_it_was_not_told_of(members, sentinel):
    values = fill(members[0].client(), 100)
    members[0].client()("FAILOVER")
    wait_until(lambda: replication_info(members[0])["role"] == "slave")
    assert sentinel.replace(members[0], members) is wait_for_primary(members)
    assert_all_hold(members, values)


def test_over_tls(make_server, peer, tmp_path):
    authority = Authority(tmp_path / "certificates")
    members = [authority.secure(make_server(start=False, tls_replication="yes")) for _ in range(3)]
    ports = [member.settings["tls_port"] for member in members]
    for member in members:
        member.start(replica_group=[f"127.0.0.1:{port}" for port in ports])
    primary = wait_until(lambda: [member for member in members if [
        replication_info(member)[name] for name in ("cairn_group_state", "connected_slaves")
    ] == ["leading", 2]])[0]
    sentinel = authority.secure(make_server(
        f"sentinel monitor main 127.0.0.1 {primary.settings['tls_port']} 1\n"
        "sentinel failover-timeout main 2000\n",
        kind=Sentinel, peer=peer, start=False, tls_replication="yes")).start()
    sentinel.hurry()
    sentinel.wait_for_replicas(2)
    values = fill(authority.connect(primary), 100)
    primary.kill()
    assert holds(authority.connect(sentinel.replace(primary, members)), values)


def packaged(name):
    return (ROOT / "packaging" / name).read_text()


@pytest.mark.parametrize("name", ["cairn-group.conf", "sentinel.conf"])
def test_the_manual_shows_the_packaged_file(name):
    lines = [line for line in packaged(name).splitlines() if line and not line.startswith("#")]
    assert "\n".join(["```", *lines, "```"]) in (ROOT / "docs/replication.md").read_text()


def test_the_packaged_files_fail_over_with_sentinels_own_timers(make_server, peer, tmp_path):
    members = [make_server(tmp_path / f"{i}.conf", start=False, requirepass="app-secret")
               for i in range(3)]
    members.sort(key=lambda member: member.port)  # The first by name founds the group.

    def on_loopback(name):
        text = packaged(name).replace("bind 0.0.0.0", "bind 127.0.0.1")
        return re.sub(r"10\.0\.0\.(\d)([: ])6379",
                      lambda at: f"127.0.0.1{at[2]}{members[int(at[1]) - 1].port}", text)

    def connect(member):
        client = member.client()
        client("AUTH", "app-secret")
        return client

    for member in members:
        member.arguments[0].write_text(on_loopback("cairn-group.conf"))
        member.start()
    primary = wait_for_primary(members)
    assert primary is members[0]
    sentinels = [make_server(on_loopback("sentinel.conf"), kind=Sentinel, peer=peer,
                             requirepass="watch-secret") for _ in range(3)]
    for sentinel in sentinels:
        sentinel.wait_for_replicas(2)
        wait_until(lambda: sentinel.view()["num-other-sentinels"] == "2")
    values = fill(connect(primary), 100)
    primary.kill()
    wait_until(lambda: all(sentinel.primary_among(members) is not primary
                           for sentinel in sentinels), "a failover", timeout_s=120)
    successor = sentinels[0].primary_among(members)
    assert holds(connect(successor), values)
    assert wait_for_primary([primary.start(), *members[1:]]) is successor
    assert [connect(member)("ACL", "LOG") for member in members] == [[]] * 3
    # Whatever Sentinel has had them write into their files, they start from it.
    for server in *sentinels, *members:  # A Sentinel could fail over while they start.
        server.kill()
    assert holds(connect(wait_for_primary([member.start() for member in members])), values)
