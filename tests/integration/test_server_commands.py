"""The server's own commands: sessions, CLIENT, MONITOR, SLOWLOG, COMMAND, INFO and saving."""
import random
import re
import signal

import pytest

from tests.support import ReplyError, RedisServer, run_tool, wait_until
from tests.support.client import parse_info
from tests.support.programs import ROOT

SAME_AS_REDIS = """
hello 4; hello x; hello 2 foo; hello 2 auth a b; hello 2 auth default; hello 2 setname "a b"
auth x; auth default x; auth a b; auth a b c; reset
config get; config set a; config set a b; config set maxmemory 1 x; config set maxmemory x
config set maxmemory 0 maxmemory 0; config set databases 3; config set dir /; config rewrite
config set dbfilename x; config set daemonize yes; config foo; config resetstat
config set timeout -1; config set loglevel x; config set protected-mode x
config get MAXMEMORY; config get timeout timeou?; config get io-threads; config get nothing
config set maxmemory-clients 50%; config get maxmemory-clients; config get tls-port
config get replicaof
config set client-output-buffer-limit "foo 1 1 1"; config set client-output-buffer-limit "normal 1"
config set client-output-buffer-limit "normal x 1 1"
config set client-output-buffer-limit "replica 1mb 1k 5"; config get client-output-buffer-limit
waitaof 1 0 0; waitaof 0 0 0; waitaof 2 0 0; waitaof 0 -1 0; waitaof 0 0 -1; waitaof 0 1 1
bgsave x; shutdown x; shutdown abort; shutdown save nosave
client getname; client setname a; client getname; client setname "a b"; client setname ""
client getname; client setinfo a b; client setinfo lib-name "a b"; client setinfo LIB-VER 1
client list type x; client list type master; client list id x; client list id 0; client list x
client kill x; client kill id 0; client kill id 99999; client kill type x; client kill user x
client kill skipme x; client kill maxage x; client kill maxage 0; client kill maxage 9999
client kill a b; client kill id 1 x; client unblock x; client unblock 1 x; client unblock 99999
client reply x; client reply on; client no-evict x; client no-evict on
client no-touch x; client no-touch on; client no-touch off; client unpause; client pause 0
client pause x; client pause -1; client pause 1 x; client pause x x; client pause 1 write x
client pause 9223372036854775807; client pause 1 all; client pause 1 write; set paused 1
client maint_notifications on; client
slowlog get -2; slowlog get x; slowlog get 1 1; slowlog reset; slowlog get 0
latency latest; latency history x; latency reset; latency histogram x
readonly; readwrite; asking; cluster info; replicaof no one; acl whoami; info foo
command getkeys foo; command getkeys ping; command getkeys get; command getkeys mset a 1 b 2
command getkeys zunionstore d 2 a b; command getkeys zunionstore d 5 a; command getkeys blpop a b 0
command getkeys object encoding k; command list x; command list filterby x y
command list filterby pattern config|r?w*; command list filterby module x
command info foo get|x; command docs foo
multi; monitor; waitaof 0 1 0; exec; multi; save; exec; multi; shutdown; discard
multi; ssubscribe c; exec
config set requirepass p; ping; reset; ping; hello; hello 3; auth x; hello 2 auth default x; auth p
"""


def client_fields(line):
    return dict(field.split("=", 1) for field in line.decode().split())


@pytest.mark.redis
def test_replies_are_those_of_redis(make_server, redis_server, protocol):
    ours, theirs = make_server(appendonly="no").client(protocol), redis_server.client(protocol)
    differences = {}
    for line in re.split(r"; |\n", SAME_AS_REDIS.strip()):
        mine, expected = (each.exchange(line.encode() + b"\r\n", 1) for each in (ours, theirs))
        if mine != expected:
            differences[line] = mine, expected
    assert differences == {}


@pytest.mark.redis
def test_info_and_client_list_use_only_the_names_of_redis(make_server, client):
    redis = make_server(kind=RedisServer, appendonly="yes").client()
    own = set(client.info()) - set(redis.info())
    assert [name for name in own if not name.startswith("cairn_")] == []
    ours, theirs = (set(client_fields(each("CLIENT", "INFO"))) for each in (client, redis))
    assert ours <= theirs


def test_info_divides_memory_into_data_and_the_rest(server):
    client = server.client(3)
    client.pipeline(("SET", key, 1) for key in range(10_000))
    text, stats = client.pipeline([("MULTI",), ("INFO",), ("MEMORY", "STATS"), ("EXEC",)])[-1]
    info = parse_info(text)
    assert info["used_memory_dataset"] >= stats[b"dataset.bytes"] > 0
    assert info["used_memory_overhead"] == info["mem_not_counted_for_evict"] > 0
    assert info["used_memory_overhead"] + info["used_memory_dataset"] == info["used_memory"]
    assert 0 < float(info["used_memory_peak_perc"].removesuffix("%")) <= 100


def test_hello_logs_in_names_and_switches_at_once(make_server):
    client = make_server(requirepass="secret").client()
    for guess in "", "secre", "secrets", "secretsecret", "SECRET":
        assert client.error("AUTH", guess).startswith("WRONGPASS")
    greeting = client("HELLO", 3, "AUTH", "default", "secret", "SETNAME", "me")
    assert greeting == {b"server": b"redis", b"version": b"8.8.0", b"proto": 3, b"modules": [],
                        b"id": client("CLIENT", "ID"), b"mode": b"standalone", b"role": b"master"}
    assert client("CLIENT", "GETNAME") == b"me"


def test_reset_forgets_everything_about_the_connection(server):
    client = server.client(3)
    client.pipeline([("SELECT", 2), ("CLIENT", "SETNAME", "x"), ("WATCH", "k"), ("SUBSCRIBE", "c"),
                     ("MULTI",)])
    assert client("RESET") == "RESET"
    expected = {"db": "0", "name": "", "watch": "0", "sub": "0", "multi": "-1", "resp": "2"}
    assert expected.items() <= client_fields(client("CLIENT", "INFO")).items()


def test_nothing_runs_after_quit(server, client):
    leaver = server.client()
    leaver.send_raw(b"SET a 1\r\nQUIT\r\nSET b 1\r\n")
    assert leaver.read_until_closed() == b"+OK\r\n+OK\r\n"
    assert client("MGET", "a", "b") == [b"1", None]


def test_client_list_shows_each_connection(server, client):
    worker, subscriber = server.client(), server.client(3)
    worker.pipeline([("CLIENT", "SETNAME", "w"), ("CLIENT", "SETINFO", "lib-name", "lib"),
                     ("SELECT", 3)])
    subscriber("PSUBSCRIBE", "a*")
    worker.send("BLPOP", "jobs", 0)
    client.wait_for_blocked()
    _, blocked, subscribed = map(client_fields, client("CLIENT", "LIST").splitlines())
    assert {"name": "w", "flags": "b", "db": "3", "cmd": "blpop", "lib-name": "lib",
            "addr": "%s:%d" % worker.socket.getsockname(),
            "laddr": f"127.0.0.1:{server.port}"}.items() <= blocked.items()
    assert {"flags": "P", "psub": "1", "resp": "3"}.items() <= subscribed.items()
    for choice in ("TYPE", "pubsub"), ("ID", subscribed["id"]):
        assert client_fields(client("CLIENT", "LIST", *choice))["id"] == subscribed["id"]


def test_pause_of_writes_keeps_the_data_still_until_it_is_lifted(server, client):
    writes = [b"INCR n\r\nGET n\r\n", b"EVAL 'return 1' 0\r\n", b"PUBLISH c m\r\n", b"EXEC\r\n"]
    *writers, leaver = (server.client() for _ in range(len(writes) + 1))
    writers[-1].pipeline([("MULTI",), ("SET", "queued", 1)])
    client.pipeline([("MULTI",), ("SET", "brief", 1, "PX", 1), ("CLIENT", "PAUSE", 100000, "WRITE"),
                     ("CLIENT", "PAUSE", 1, "WRITE"), ("EXEC",)])
    for writer, requests in zip([*writers, leaver], [*writes, b"SET abandoned 1\r\n"]):
        writer.send_raw(requests)
    client.wait_for_blocked(5)
    leaver.close()
    client.wait_for_blocked(4)
    assert not writers[0].has_reply(within_s=0.15)
    assert client.pipeline([("DBSIZE",), ("GET", "n")]) == [1, None]

    assert client("CLIENT", "UNPAUSE") == "OK"
    assert [each.read() for each in (writers[0], *writers)] == [1, b"1", 1, 0, ["OK"]]
    wait_until(lambda: client("DBSIZE") == 2, "expiry to resume")


def test_a_pause_holds_back_no_malformed_or_anonymous_request(server, client):
    client.pipeline([("CONFIG", "SET", "requirepass", "x"), ("CLIENT", "PAUSE", 100000, "WRITE")])
    assert client.error("SET", "k").startswith("ERR wrong number")
    assert server.client().error("SET", "k", 1).startswith("NOAUTH")


def test_client_list_names_the_command_that_a_pause_holds_back(server, client):
    writer = server.client()
    writer_id = writer("CLIENT", "ID")
    client("CLIENT", "PAUSE", 100000, "WRITE")
    writer.send("SET", "k", 1)
    client.wait_for_blocked()
    assert client_fields(client("CLIENT", "LIST", "ID", writer_id))["cmd"] == "set"


def test_pause_of_all_holds_reads_back_and_ends_by_itself(client):
    before, _, after = client.pipeline([("TIME",), ("CLIENT", "PAUSE", 50), ("TIME",)])
    began_us, ended_us = (int(s) * 10**6 + int(us) for s, us in (before, after))
    assert ended_us - began_us > 49_000  # The pause counts whole milliseconds.


def test_no_touch_leaves_a_key_unused_but_for_touch(make_server):
    client = make_server(maxmemory_policy="allkeys-lfu", lfu_log_factor=0,
                         lfu_decay_time=0).client()
    client.pipeline([("SET", "k", 1), ("CLIENT", "NO-TOUCH", "ON"), ("GET", "k"),
                     ("EVAL", "return redis.call('get', 'k')", 0)])
    assert (client("OBJECT", "FREQ", "k"), b" flags=T " in client("CLIENT", "INFO")) == (5, True)
    assert client.pipeline([("TOUCH", "k"), ("RESET",), ("GET", "k"),
                            ("OBJECT", "FREQ", "k")])[-1] == 7


def test_client_kill_closes_those_that_match(server, client):
    by_id, by_address, by_type, spared = (server.client() for _ in range(4))
    by_type("SUBSCRIBE", "c")
    assert client("CLIENT", "KILL", "ID", by_id("CLIENT", "ID")) == 1
    assert client("CLIENT", "KILL", "%s:%d" % by_address.socket.getsockname()) == "OK"
    assert client("CLIENT", "KILL", "TYPE", "pubsub", "USER", "default") == 1
    assert [each.read_until_closed() for each in (by_id, by_address, by_type)] == [b""] * 3
    assert spared("PING") == "PONG"
    assert client("CLIENT", "KILL", "LADDR", f"127.0.0.1:{server.port}", "SKIPME", "no") == 2
    assert client.read_until_closed() == b""


@pytest.mark.parametrize("wait, at_timeout", [(("BLPOP", "k", 0), None),
                                              (("WAITAOF", 0, 1, 0), [1, 0])])
def test_client_unblock_ends_a_wait(server, client, wait, at_timeout):
    waiter = server.client()
    waiter_id = waiter("CLIENT", "ID")
    unblocked = ReplyError("UNBLOCKED client unblocked via CLIENT UNBLOCK")
    for reason, reply in ("TIMEOUT", at_timeout), ("ERROR", unblocked):
        waiter.send(*wait)
        client.wait_for_blocked()
        assert client("CLIENT", "UNBLOCK", waiter_id, reason) == 1
        assert waiter.read() == reply


def test_client_reply_drops_replies_but_runs_the_commands(client):
    client.send_raw(b"INCR n\nCLIENT REPLY SKIP\nINCR n\nINCR n\nCLIENT REPLY SKIP\nBLPOP k 0.01\n"
                    b"CLIENT REPLY OFF\nINCR n\nNONSENSE\nBLPOP k 0.01\nCLIENT REPLY ON\nINCR n\n")
    assert [client.read() for _ in range(4)] == [1, 3, "OK", 5]
    client.send_raw(b"CLIENT REPLY SKIP\nRESET\nPING\nCLIENT REPLY OFF\nRESET\n")
    assert [client.read() for _ in range(2)] == ["PONG", "RESET"]


def test_an_idle_client_times_out_but_a_waiting_one_does_not(server, client, block):
    blocked, subscriber = block("BLPOP", "k", 0), server.client(3)
    subscriber("SUBSCRIBE", "c")
    client("CONFIG", "SET", "timeout", 1)
    assert client.read_until_closed() == b""
    assert subscriber("RPUSH", "k", "v") == 1
    assert blocked.read() == [b"k", b"v"]


def test_monitor_shows_each_command_once(server, client):
    monitor, worker = server.client(), server.client()
    monitor("MONITOR")
    worker.send("BLPOP", "k", 0)
    assert monitor.read().endswith('"BLPOP" "k" "0"')
    client.pipeline([("RPUSH", "k", b"a\r\n\xff"), ("CONFIG", "GET", "port"), ("SELECT", 1),
                     ("MULTI",), ("GET", "k"), ("EXEC",), ("PING",)])
    address = "%s:%d" % client.socket.getsockname()
    layout = re.compile(rf"\d+\.\d{{6}} \[(\d) {address}\] (.*)")
    lines = [layout.fullmatch(monitor.read()) for _ in range(6)]
    assert [line[2] for line in lines] == [
        r'"RPUSH" "k" "a\r\n\xff"', '"SELECT" "1"', '"MULTI"', '"GET" "k"', '"EXEC"', '"PING"']
    assert (lines[0][1], lines[-1][1]) == ("0", "1")


def test_slowlog_keeps_the_latest_and_shortens_them(client):
    client("CLIENT", "SETNAME", "me")
    client("CONFIG", "SET", "slowlog-log-slower-than", 0, "slowlog-max-len", 2)
    client("SET", "k", "v" * 200)
    client("DEL", *range(40))
    newest, older = client("SLOWLOG", "GET", -1)
    assert newest[0] == older[0] + 1
    assert older[3:] == [[b"SET", b"k", b"v" * 128 + b"... (72 more bytes)"],
                         b"%s:%d" % (b"127.0.0.1", client.socket.getsockname()[1]), b"me"]
    assert newest[3][30:] == [b"29", b"... (10 more arguments)"]
    client("CONFIG", "SET", "slowlog-log-slower-than", -1)
    assert [client("SLOWLOG", action) for action in ("LEN", "RESET", "LEN")] == [2, "OK", 0]


def test_passwords_are_shown_nowhere(make_server):
    server = make_server(requirepass="hunter2", loglevel="debug", slowlog_log_slower_than=0)
    monitor, client = server.client(), server.client()
    monitor.pipeline([("AUTH", "hunter2"), ("MONITOR",)])
    client.pipeline([
        ("AUTH", "hunter2x"), ("AUTH", "default", "hunter2"), ("HELLO", 9, "AUTH", "u", "hunter2"),
        ("HELLO", 2, "SETNAME", "n", "auth", "default", "hunter2"), ("MULTI",), ("AUTH", "hunter2"),
        ("EXEC",), ("CONFIG", "SET", "timeout", 0, "REQUIREPASS", "hunter2"),
        ("CONFIG", "SET", "masterauth", "hunter2"), ("ACL", "SETUSER", "u", ">hunter2")])
    slow = str(client("SLOWLOG", "GET", -1))
    client("QUIT")
    monitor.send("QUIT")
    shown = monitor.read_until_closed().decode()
    assert "(redacted)" in slow and "(redacted)" in shown
    with open(f"/proc/{server.pid}/cmdline") as arguments:
        assert "hunter2" not in slow + shown + server.log + arguments.read()


def test_info_counts_what_happened(server, client):
    client("CONFIG", "RESETSTAT")
    client.pipeline([("SET", "a", 1), ("SET", "b", 1, "EX", 100), ("GET", "a"), ("GET", "none"),
                     ("LPUSH", "a", 1), ("GET",), ("SELECT", 5), ("SET", "big", b"x" * 5_000_000)])
    info = client.info("all")
    assert {"keyspace_hits": 1, "keyspace_misses": 1, "total_error_replies": 2, "aof_enabled": 1,
            "errorstat_WRONGTYPE": "count=1", "connected_clients": 1, "role": "master",
            "db5": "keys=1,expires=0,avg_ttl=0,subexpiry=0", "redis_version": "8.8.0",
            "cairn_lsn": 3,
            "process_id": server.pid, "tcp_port": server.port, "rdb_changes_since_last_save": 3,
            "maxmemory_policy": "noeviction", "loading": 0}.items() <= info.items()
    assert re.fullmatch(r"keys=2,expires=1,avg_ttl=\d+,subexpiry=0", info["db0"])
    assert re.fullmatch(r"calls=2,usec=\d+,usec_per_call=[\d.]+,rejected_calls=1,failed_calls=0",
                        info["cmdstat_get"])
    assert min(info["used_memory"], info["used_memory_rss"], info["total_net_input_bytes"]) > 5e6
    assert set(client.info("CLUSTER", "keyspace")) == {"cluster_enabled", "db0", "db5"}
    assert b"\n" not in client("INFO").replace(b"\r\n", b"")


def test_command_describes_every_command(server):
    client = server.client(3)
    docs = client("COMMAND", "DOCS")
    assert [row[0] for row in client("COMMAND")] == list(docs)
    assert len(docs) == client("COMMAND", "COUNT")
    assert all(entry[b"summary"] for entry in docs.values())
    assert docs[b"mset"][b"arguments"] == [
        {b"name": b"key", b"type": b"block", b"flags": {"multiple"}, b"arguments": [
            {b"name": b"key", b"type": b"key"}, {b"name": b"value", b"type": b"string"}]}]
    assert b"config|get" in docs[b"config"][b"subcommands"]
    assert client("COMMAND", "INFO", "GET")[0][:7] == [
        b"get", 2, {"readonly", "fast"}, 1, 1, 1, {"@read", "@string", "@fast"}]
    assert b"pfadd" in client("COMMAND", "LIST", "FILTERBY", "ACLCAT", "hyperloglog")


@pytest.mark.parametrize("page, topic", [("commands", "commands"), ("configuration", "settings")])
def test_the_reference_is_current(page, topic):
    tables = (ROOT / "docs" / f"{page}.md").read_text().partition(" in the source. -->\n")[2]
    assert tables == run_tool("cairn-server", "--manual", topic).stdout, "run tools/update-docs"


@pytest.mark.threaded
@pytest.mark.parametrize("command, reply", [
    ("SAVE", "OK"), ("BGSAVE", "Background saving started"),
    ("BGREWRITEAOF", "Background append only file rewriting started")])
def test_a_requested_checkpoint_survives_a_kill(make_server, command, reply):
    server = make_server(appendonly="no", save="")
    client = server.client()
    client("SET", "k", "saved")
    assert client(command) == reply
    wait_until(lambda: not client.info("persistence")["rdb_bgsave_in_progress"], "the checkpoint")
    info = client.info("persistence")
    assert (info["rdb_saves"], info["rdb_last_save_time"]) == (1, client("LASTSAVE"))
    assert server.restart()("GET", "k") == b"saved"


@pytest.mark.threaded
@pytest.mark.parametrize("policy", ["always", "everysec", "no"])
def test_waitaof_returns_once_the_write_is_synced(make_server, policy):
    client = make_server(appendfsync=policy).client()
    _, synced, info = client.pipeline([("SET", "k", 1), ("WAITAOF", 1, 0, 0), ("INFO",)])
    assert synced == [1, 0]
    assert b"cairn_synced_lsn:1\r\n" in info


@pytest.mark.parametrize("settings, how, kept", [
    ({}, "SHUTDOWN NOSAVE", True),
    ({}, signal.SIGINT, True),
    ({"appendonly": "no"}, signal.SIGTERM, True),
    ({"appendonly": "no"}, "SHUTDOWN", True),
    ({"appendonly": "no"}, "SHUTDOWN NOSAVE NOW", False),
    ({"appendonly": "no", "save": ""}, "SHUTDOWN SAVE", True),
])
def test_a_shutdown_keeps_what_it_should(make_server, settings, how, kept):
    server = make_server(**settings)
    client = server.client()
    if isinstance(how, str):
        client.send_raw(f"SET k 1\r\n{how}\r\nSET late 1\r\n".encode())
        assert client.read_until_closed() == b"+OK\r\n"
    else:
        client("SET", "k", 1)
        server.process.send_signal(how)
    assert server.wait() == 0
    assert server.start().client()("KEYS", "*") == [b"k"] * kept


def test_a_shutdown_that_cannot_save_is_refused_unless_forced(make_server):
    server = make_server(appendonly="no", wrapper=["prlimit", "--fsize=2000000"])
    client = server.client()
    client("SET", "k", random.Random(1).randbytes(3_000_000))
    assert client.error("SHUTDOWN") == "ERR Errors trying to SHUTDOWN. Check logs."
    assert client("STRLEN", "k") == 3_000_000
    client.send("SHUTDOWN", "FORCE")
    assert server.wait() == 0


def test_debug_digest_needs_its_setting(make_server, client):
    assert "not allowed" in client.error("DEBUG", "DIGEST")
    allowed = make_server(enable_debug_command="local").client()
    empty, _, filled = allowed.pipeline([("DEBUG", "DIGEST"), ("SET", "k", 1), ("DEBUG", "DIGEST")])
    assert int(empty, 16) == 0 != int(filled, 16)
