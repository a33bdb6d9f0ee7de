"""A cairn primary and its cairn replicas, without a group."""
import os
import shutil

import pytest

from tests.support import ReplyError, run_tool, wait_until
from tests.support.replicas import (as_sentinel, make_awaited_replica, make_replica,
                                    replication_info, stopped, syncs, wait_for_link,
                                    wait_for_refusal)

READONLY = "READONLY You can't write against a read only replica."


@pytest.fixture
def primary(make_server):
    return make_server(enable_debug_command="yes", replica_ack_timeout=30000)


@pytest.fixture
def replica(make_server, primary):
    return make_awaited_replica(make_server, primary, enable_debug_command="yes")


def fill(server, count, prefix="k", size=10):
    server.client().pipeline(["SET", f"{prefix}{i}", "v" * size] for i in range(count))


def assert_equal_data(*servers):
    assert len({server.client()("DEBUG", "DIGEST") for server in servers}) == 1


def test_writes_arrive_and_the_replica_takes_none(primary, replica):
    writer, reader = primary.client(), replica.client()
    writer.pipeline([["SET", "a", 1], ["SELECT", 3], ["RPUSH", "l", "x", "y"], ["PFADD", "h", 1]])
    assert reader("GET", "a") == b"1"
    assert reader.error("SET", "a", 2) == READONLY
    assert "READONLY" in reader.error("EVAL", "return redis.call('del', 'a')", 0)
    assert reader.pipeline([["MULTI"], ["DEL", "a"], ["EXEC"]])[1] == ReplyError(READONLY)
    assert reader.pipeline([["SELECT", 3], ["PFCOUNT", "h"]])[1] == 1
    assert writer("ROLE") == [b"master", 3, [[b"127.0.0.1", b"%d" % replica.port, b"3"]]]
    assert reader("ROLE") == [b"slave", b"127.0.0.1", primary.port, b"connected", 3]
    assert_equal_data(primary, replica)


def test_a_replica_hides_what_is_due_and_removes_nothing(primary, replica):
    writer, reader = primary.client(), replica.client()
    writer.pipeline([["MULTI"], ["SET", "k", "v", "PX", 50], ["HSET", "h", "a", 1, "b", 2],
                     ["HPEXPIRE", "h", 50, "FIELDS", 1, "a"], ["CLIENT", "PAUSE", 30000, "WRITE"],
                     ["EXEC"]])
    wait_until(lambda: reader("HMGET", "h", "a", "b") == [None, b"2"])
    assert reader.pipeline([["GET", "k"], ["HGETALL", "h"], ["HGET", "h", "b"], ["RANDOMKEY"],
                            ["DBSIZE"]]) == [None, [b"b", b"2"], b"2", b"h", 2]
    assert replication_info(replica)["slave_repl_offset"] == 1
    writer("CLIENT", "UNPAUSE")
    wait_until(lambda: reader("DBSIZE") == 1)


@pytest.mark.threaded
@pytest.mark.parametrize("appendonly", ["yes", "no"])
def test_full_sync_keeps_clients_and_survives_a_kill(make_server, appendonly):
    primary = make_server(enable_debug_command="yes", appendonly=appendonly)
    replica = make_server(enable_debug_command="yes", appendonly=appendonly)
    fill(primary, 3000, size=500)
    fill(replica, 10, "old")
    client = replica.client()
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    client("SAVE")
    assert client("REPLICAOF", "127.0.0.1", primary.port) == "OK"
    wait_for_link(replica, primary)
    assert client("CONFIG", "GET", "maxmemory-policy")[1] == b"allkeys-lru"
    replica.kill()
    fill(primary, 10, "late")
    replica.start()
    wait_for_link(replica, primary)
    assert_equal_data(primary, replica)
    assert primary.client().info("stats")["sync_full"] == 1
    replica.stop()
    run_tool("cairn-recover", "check", replica.dir)


def test_a_replica_that_the_log_no_longer_covers_gets_a_checkpoint(primary, replica):
    client = primary.client()
    client("CONFIG", "SET", "history-keep", 0, "checkpoint-keep", 1)
    fill(primary, 5)
    replica.stop()
    fill(primary, 5, "more")
    client("SAVE")
    wait_for_link(replica.start(), primary)
    assert_equal_data(primary, replica)
    assert client.info("stats")["sync_partial_err"] == 1


def test_a_write_waits_for_the_replica_until_it_is_left_behind(primary, replica):
    writer, reader, other = primary.client(), primary.client(), primary.client()
    with stopped(replica):
        writer.send("SET", "k", "v")
        wait_until(lambda: other.info("replication")["master_repl_offset"] == 1)
        reader.send("GET", "k")
        assert other("PING") == "PONG" and not writer.has_reply(0.05) and not reader.has_reply()
        other("CONFIG", "SET", "replica-ack-timeout", 20)
        assert (writer.read(), reader.read()) == ("OK", b"v")
        assert writer("WAIT", 1, 10) == 0
        assert "is left behind" in primary.log
    assert writer("WAIT", 1, 0) == 1
    wait_until(lambda: other.info("replication")["cairn_awaited_replicas"] == 1)


def test_only_what_shows_a_write_waits_for_the_replica(primary, replica):
    client, writer, subscriber, popper, copier = (primary.client() for _ in range(5))
    client("CONFIG", "SET", "relaxed-keys", "cache:*")
    subscriber("SUBSCRIBE", "c")
    popper.send("BLPOP", "q", 0)
    client.wait_for_blocked()
    with stopped(replica):
        writer.send_raw(b"MULTI\r\nRPUSH q x y\r\nPUBLISH c m\r\nEXEC\r\n")
        client.wait_for_blocked(0)
        copier.send("COPY", "q", "cache:q")
        assert client.pipeline([["SET", "cache:a", 1], ["GET", "cache:a"]]) == ["OK", b"1"]
        assert not any(held.has_reply(0.02) for held in (subscriber, popper, copier))
    assert (subscriber.read()[2], popper.read()[1], copier.read()) == (b"m", b"x", 1)


def test_a_slow_replica_costs_no_memory(make_server):
    primary = make_server(replica_ack_timeout=0, appendfsync="no")
    replica = make_replica(make_server, primary)
    client = primary.client()
    value = bytes(range(256)) * 1000
    client("SET", "k", value)
    before = client.info("memory")["used_memory"]
    with stopped(replica):
        for i in range(160):
            client("SET", "k", value + b"%d" % i)
        assert client.info("memory")["used_memory"] < before + 8_000_000
    wait_for_link(replica, primary)
    assert replica.client()("GET", "k") == value + b"159"


def test_waitaof_and_min_replicas(make_server):
    primary = make_server(appendfsync="no", min_replicas_to_write=1)
    client = primary.client()
    assert client.error("SET", "k", 1) == "NOREPLICAS Not enough good replicas to write."
    replica = make_replica(make_server, primary, appendfsync="no")
    assert client("WAIT", 1, 0) == 1
    assert client.pipeline([["SET", "k", 1], ["WAITAOF", 1, 1, 0]]) == ["OK", [1, 1]]
    assert client("WAITAOF", 0, 2, 10) == [1, 1]
    assert "replica instances" in replica.client().error("WAIT", 1, 0)


def test_subscribers_monitors_and_blocked_readers_hear_in_a_chain(make_server, primary, replica):
    last = make_replica(make_server, replica)
    subscriber, reader, monitor = last.client(), replica.client(), replica.client()
    subscriber("SUBSCRIBE", "c")
    reader.send("XREAD", "BLOCK", 0, "STREAMS", "s", 0)
    replica.client().wait_for_blocked()
    monitor("MONITOR")
    primary.client().pipeline([["MULTI"], ["PUBLISH", "c", "m"], ["XADD", "s", "1-1", "f", "v"],
                               ["EXEC"]])
    assert subscriber.read() == [b"message", b"c", b"m"]
    assert last.client()("XLEN", "s") == 1
    assert reader.read() == [[b"s", [[b"1-1", [b"f", b"v"]]]]]
    assert '[0 master] "xadd" "s"' in monitor.read()


def test_a_promoted_replica_makes_the_primary_follow_it(primary, replica):
    fill(primary, 3)
    blocked = primary.client()
    blocked.send("BLPOP", "nothing", 0)
    primary.client().wait_for_blocked()
    replica.client()("REPLICAOF", "NO", "ONE")
    assert str(blocked.read()).startswith("UNBLOCKED")
    fill(replica, 3, "new")
    wait_for_link(primary, replica)
    assert_equal_data(primary, replica)
    assert replica.restart()("ROLE")[0] == b"master"
    assert primary.restart()("ROLE")[0] == b"slave"


def test_a_primary_that_is_replaced_sends_its_clients_away(primary, replica):
    """Sentinel would, but finds it a replica already."""
    idler = primary.client()
    assert idler("PING") == "PONG"
    as_sentinel(replica, "NO", "ONE")
    wait_for_link(primary, replica)
    assert idler.read_until_closed() == b""


@pytest.fixture
def step_down_in_doubt(make_server, primary, replica):
    """Makes the primary step down with an uncommitted write, for one that cannot be reached."""
    def step_down():
        with stopped(replica):
            primary.client().send("SET", "k", 1)
            wait_until(lambda: replication_info(primary)["master_repl_offset"] == 1)
            primary.client()("REPLICAOF", "127.0.0.1", make_server(start=False).port)
        wait_for_refusal(primary, "refused")
    return step_down


def test_blocked_clients_are_released_though_writes_are_in_doubt(primary, step_down_in_doubt):
    blocked = primary.client()
    blocked.send("BLPOP", "q", 0)
    primary.client().wait_for_blocked()
    step_down_in_doubt()
    assert str(blocked.read()).startswith("UNBLOCKED")


def test_what_shows_no_data_is_answered_though_writes_are_in_doubt(primary, step_down_in_doubt):
    step_down_in_doubt()
    for command in ("LASTSAVE", "MONITOR", "DEBUG SLEEP 0", "DEBUG LOG x", "DEBUG ERROR x",
                    "DEBUG PROTOCOL true", "DEBUG STRINGMATCH-TEST", "DEBUG JMAP"):
        assert primary.client().pipeline([command.split()])
    digester = primary.client()
    digester.send("DEBUG", "DIGEST")
    assert not digester.has_reply(0.05)


def test_slowlog_waits_only_for_the_writes_that_it_shows(primary, step_down_in_doubt):
    client = primary.client()
    client("CONFIG", "SET", "slowlog-log-slower-than", 0)
    client("CONFIG", "SET", "slowlog-log-slower-than", -1)
    step_down_in_doubt()
    assert client("SLOWLOG", "LEN") == len(client("SLOWLOG", "GET")) > 0
    assert client("SLOWLOG", "RESET") == "OK"


def test_slowlog_shows_no_write_that_is_in_doubt(primary, step_down_in_doubt):
    client = primary.client()
    client("CONFIG", "SET", "slowlog-log-slower-than", 0)
    step_down_in_doubt()
    client.send("SLOWLOG", "GET", -1)
    assert not client.has_reply(0.05)


def test_a_transaction_may_write_and_then_step_down(make_server, primary):
    nowhere = ["127.0.0.1", make_server(start=False).port]
    client = primary.client()
    assert client.pipeline([["MULTI"], ["SET", "k", 1], ["REPLICAOF", *nowhere], ["EXEC"]])[-1] == [
        "OK", "OK"]
    assert client.pipeline([["GET", "k"], ["SET", "k", 2]]) == [b"1", ReplyError(READONLY)]


def test_a_paused_primary_refuses_writes_as_soon_as_it_steps_down(make_server, primary):
    client = primary.client()
    client("CLIENT", "PAUSE", 100000, "WRITE")
    client("REPLICAOF", "127.0.0.1", make_server(start=False).port)
    assert client.error("SET", "k", 1) == READONLY


def test_a_write_just_before_a_step_down_is_in_doubt(make_server, primary, replica):
    client = primary.client()
    client.send_raw(b"MULTI\r\nSET k 1\r\nREPLICAOF 127.0.0.1 %d\r\nEXEC\r\n" %
                    make_server(start=False).port)
    assert b"*2" not in client.read_until_closed()
    assert primary.client().error("GET", "k").startswith("MASTERDOWN")


def test_a_replica_with_priority_0_leaves_the_primary_alone(make_server, primary):
    copy = make_replica(make_server, primary, replica_priority=0)
    copy.client()("REPLICAOF", "NO", "ONE")
    wait_until(lambda: replication_info(primary)["connected_slaves"] == 0)
    assert primary.client()("SET", "k", 1) == "OK"


def test_failover_changes_roles_and_can_time_out(primary, replica):
    client = primary.client()
    client("CONFIG", "SET", "replica-ack-timeout", 0)
    with stopped(replica):
        client("SET", "a", 1)
        assert client.pipeline([["FAILOVER", "TIMEOUT", 20], ["SET", "b", 1]]) == ["OK", "OK"]
    assert client.pipeline([["FAILOVER", "TO", "127.0.0.1", replica.port], ["SET", "c", 1]]) == [
        "OK", ReplyError(READONLY)]
    wait_for_link(primary, replica)
    assert replica.client()("MGET", "a", "b", "c") == [b"1", b"1", None]


@pytest.mark.parametrize("command, words", [("FAILOVER", "FAILOVER has begun"),
                                            ("SHUTDOWN", "Waiting for the replicas")])
def test_reads_log_nothing_while_a_replica_is_waited_for(primary, replica, command, words):
    client = primary.client()
    client("CONFIG", "SET", "replica-ack-timeout", 0, "shutdown-timeout", 600)
    client("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    with stopped(replica):
        client.pipeline([["HSET", "h", "due", 1, "kept", 2], ["SET", "k", 1, "PX", 1],
                         ["HPEXPIRE", "h", 1, "FIELDS", 1, "due"]])
        written_us = client.info("server")["server_time_usec"]
        wait_until(lambda: client.info("server")["server_time_usec"] > written_us + 5000)
        primary.client().send(command)
        wait_until(lambda: words in primary.log)
        offset = replication_info(primary)["master_repl_offset"]
        assert client.pipeline([["GET", "k"], ["HKEYS", "h"]]) == [None, [b"kept"]]
        assert replication_info(primary)["master_repl_offset"] == offset


@pytest.fixture
def laggard(make_server, primary, replica):
    """A second replica that writes wait for."""
    laggard = make_replica(make_server, primary)
    wait_until(lambda: replication_info(primary)["cairn_awaited_replicas"] == 2)
    return laggard


def send_write(primary, replica):
    """Gives its client once the replica has the write."""
    writer = primary.client()
    writer.send("SET", "k", 1)
    wait_until(lambda: replication_info(replica)["slave_repl_offset"] == 1)
    return writer


def test_failover_acknowledges_the_writes_that_the_successor_has(primary, replica, laggard):
    with stopped(laggard):
        writer = send_write(primary, replica)
        primary.client()("FAILOVER")
        assert writer.read() == "OK"


def test_a_chain_shows_all_that_it_has_once_the_primary_is_gone(make_server, primary, replica,
                                                                laggard):
    last = make_replica(make_server, replica)
    with stopped(laggard):
        send_write(primary, replica)
        primary.kill()
    wait_for_link(last, replica)
    assert last.client()("GET", "k") == b"1"


def test_reads_on_a_replica_do_not_wait_for_a_silent_primary(primary, replica, laggard):
    reader = replica.client()
    reader("CONFIG", "SET", "repl-timeout", 3600)
    with stopped(laggard):
        send_write(primary, replica)
        with stopped(primary):
            assert reader("GET", "k") == b"1"


def test_replicaof_is_refused_during_a_failover(primary, replica):
    client = primary.client()
    client("CONFIG", "SET", "replica-ack-timeout", 0)
    with stopped(replica):
        client.pipeline([["SET", "k", 1], ["FAILOVER"]])
        for target in ["127.0.0.1", replica.port], ["NO", "ONE"]:
            assert "while failing over" in client.error("REPLICAOF", *target)
    wait_for_link(primary, replica)


def test_a_replica_can_connect_during_a_failover(make_server, primary, replica):
    client = primary.client()
    client("CONFIG", "SET", "replica-ack-timeout", 0)
    with stopped(replica):
        client.pipeline([["SET", "k", 1], ["FAILOVER"]])
        successor = make_server(replicaof=["127.0.0.1", primary.port])
        wait_for_link(primary, successor)
    assert successor.client()("INCR", "k") == 2


def test_info_counts_the_links_bytes_until_it_is_reset(primary, replica):
    client = primary.client()
    size = 100_000
    client("SET", "k", os.urandom(size))
    assert client.info("stats")["total_net_repl_output_bytes"] > size
    assert replica.client().info("stats")["total_net_repl_input_bytes"] > size
    assert client.info("memory")["mem_clients_slaves"] > 0
    client("CONFIG", "RESETSTAT")
    assert client.info("stats")["total_net_repl_output_bytes"] < size and syncs(primary) == (0, 0)


def test_a_shutdown_waits_for_a_replica_that_lags(primary, replica):
    client, stopper, writer = primary.client(), primary.client(), primary.client()
    client("CONFIG", "SET", "replica-ack-timeout", 0, "shutdown-timeout", 30)
    with stopped(replica):
        client.pipeline(["SET", i, os.urandom(100_000)] for i in range(200))
        stopper.send("SHUTDOWN")
        wait_until(lambda: "Waiting for the replicas" in primary.log)
        writer.send("SET", "paused", 1)
        assert client("DBSIZE") == 200 and not writer.has_reply(0.05)
        assert client("SHUTDOWN", "ABORT") == "OK" and writer.read() == "OK"
        assert "Errors trying to SHUTDOWN" in str(stopper.read())
        primary.process.terminate()
        wait_until(lambda: primary.log.count("Waiting for the replicas") == 2)
    assert primary.wait() == 0 and replica.client()("DBSIZE") == 201


@pytest.mark.parametrize("timeout, options", [(0, []), (3600, ["NOW"])])
def test_a_shutdown_can_leave_a_replica_behind(primary, replica, timeout, options):
    client = primary.client()
    client("CONFIG", "SET", "replica-ack-timeout", 0, "shutdown-timeout", timeout)
    with stopped(replica):
        client("SET", "k", 1)
        client.send("SHUTDOWN", *options)
        assert primary.wait() == 0


def test_writes_past_a_promotion_are_dropped_and_kept_aside(primary, replica):
    fill(primary, 3)
    replica.stop()
    primary.client()("SET", "lost", "precious")
    primary.kill()
    as_sentinel(replica.start(), "NO", "ONE")
    fill(replica, 3, "new")
    as_sentinel(primary.start(), "127.0.0.1", replica.port)
    wait_for_link(primary, replica)
    assert_equal_data(primary, replica)
    assert replica.client().info("stats")["sync_full"] == 0
    [aside] = primary.dir.glob("dropped-*.aof")
    assert "precious" in run_tool("cairn-aof", "dump", aside).stdout


@pytest.mark.parametrize("state, words", [("empty", "it is empty"), ("other", "unrelated"),
                                          ("older", "fewer writes")])
def test_data_is_given_up_only_with_consent(primary, replica, tmp_path, state, words):
    fill(primary, 2)
    primary.stop()
    shutil.copytree(primary.dir, tmp_path / "older")
    wait_for_link(replica, primary.start())
    fill(primary, 5)
    wait_for_link(replica, primary)
    primary.kill()
    with stopped(replica):
        primary.start(dir=tmp_path / state)
        fill(primary, state == "other", "other")
    wait_for_refusal(replica, words)
    as_sentinel(replica, "127.0.0.1", primary.port)
    assert replica.client()("DBSIZE") == 5
    replica.client()("REPLICAOF", "127.0.0.1", primary.port)
    wait_for_link(replica, primary)
    assert_equal_data(primary, replica)


def test_only_a_user_with_the_right_may_replicate(make_server):
    primary = make_server(requirepass="secret")
    client = primary.client()
    client("AUTH", "secret")
    client("ACL", "SETUSER", "copier", "on", ">word", "+replconf")
    replica = make_server(replicaof=["127.0.0.1", primary.port])
    wait_for_refusal(replica, "NOAUTH")
    replica.client()("CONFIG", "SET", "masteruser", "copier", "masterauth", "word")
    wait_for_refusal(replica, "NOPERM")
    assert replication_info(replica)["slave_priority"] == 0
    client("ACL", "SETUSER", "copier", "+psync")
    wait_for_link(replica, primary)
    assert client("CLIENT", "KILL", "TYPE", "replica") == 1


def test_a_record_that_cannot_be_applied_stops_replication(make_server, primary):
    replica = make_replica(make_server, primary, databases=2)
    primary.client()("SET", "before", 1)
    primary.client().pipeline([["MULTI"], ["SET", "half", 1], ["SELECT", 5], ["SET", "k", 1],
                               ["EXEC"]])
    wait_for_refusal(replica, "`databases`")
    wait_until(lambda: replica.client().pipeline([["KEYS", "*"]]) == [[b"before"]])
    replica.restart(databases=16)
    wait_for_link(replica, primary)


def test_client_list_and_kill_see_both_ends_of_a_link(primary, replica):
    def listed(server, *choice):
        return [dict(field.split("=") for field in line.split())
                for line in server.client()("CLIENT", "LIST", *choice).decode().splitlines()]
    [down], [up] = listed(primary, "TYPE", "replica"), listed(replica, "TYPE", "master")
    assert (down["flags"], up["flags"], up["user"]) == ("S", "M", "(superuser)")
    assert (up["addr"], up["laddr"]) == (down["laddr"], down["addr"]) and list(up) == list(down)
    assert [line["id"] for line in listed(replica)].count(up["id"]) == 1
    assert listed(replica, "ID", up["id"])[0]["flags"] == "M"
    assert listed(primary, "TYPE", "master") == []

    client = replica.client()
    client.pipeline([["CLIENT", "KILL", "TYPE", "normal"], ["CLIENT", "KILL", "USER", "default"]])
    for field in "id", "addr", "laddr":
        [link] = wait_until(lambda: listed(replica, "TYPE", "master"), "a link")
        assert (link["id"] == up["id"]) == (field == "id")
        assert client("CLIENT", "KILL", "TYPE", "master", field, link[field]) == 1


def test_stale_data_can_be_refused(primary, replica):
    client = replica.client()
    client("CONFIG", "SET", "replica-serve-stale-data", "no")
    primary.kill()
    wait_until(lambda: str(client.pipeline([["GET", "k"]])[0]).startswith("MASTERDOWN"))
    assert client.error("PING").startswith("MASTERDOWN") and client("PUBLISH", "c", "m") == 0
    assert client.error("EVAL", "return 1", 0).startswith("MASTERDOWN")
    assert client.error("EVAL", "#!lua\nreturn 1", 0) == READONLY
    assert client("EVAL", "#!lua flags=no-writes,allow-stale\nreturn 1", 0) == 1
    relay = "#!lua flags=no-writes,allow-stale\nreturn redis.pcall(unpack(ARGV))"
    assert client("EVAL", relay, 0, "ECHO", "x") == b"x"
    for command in ["GET", "k"], ["SET", "k", 1], ["PING"]:
        assert client.error("EVAL", relay, 0, *command) == (
            "ERR Can not execute the command on a stale replica")


def test_the_role_outlives_a_restart_until_the_config_is_edited(make_server, primary, tmp_path):
    config = tmp_path / "cairn.conf"
    config.write_text("maxclients 100\n")
    server = make_server(config)
    assert as_sentinel(server, "localhost", primary.port)[:2] == ["OK", "OK"]
    assert f"replicaof localhost {primary.port}\n" in config.read_text()
    wait_for_link(server, primary)
    server.stop()
    config.write_text("maxclients 100\n")
    assert server.start().client()("ROLE")[0] == b"master"
    server.client()("REPLICAOF", "127.0.0.1", primary.port)
    assert server.restart()("ROLE")[0] == b"slave"
    as_sentinel(server, "NO", "ONE")
    assert "replicaof" not in config.read_text()


def test_links_are_opened_from_bind_source_addr(make_server, primary):
    replica = make_replica(make_server, primary, bind_source_addr="127.0.0.7")
    assert replication_info(primary)["slave0"].startswith("ip=127.0.0.7,")
    assert "IP address" in replica.client().error("CONFIG", "SET", "bind-source-addr", "a.name")
