"""cairn-recover undo, on a running server."""
import contextlib
import os
import pty
import select
import shutil
import socket
import ssl
import subprocess
import threading
import time

import pytest

from tests.support import RedisServer, program, run_tool, wait_until
from tests.support.contents import read_contents
from tests.support.folders import checkpoints, segments
from tests.support.replicas import make_replica, wait_for_link
from tests.support.tls import make_certificate
from tests.support.undoing import diff, last_lsn, named, undo


def write(client, *commands):
    for command in commands:
        client(*command.split())


def fill(client, count, value, prefix="k"):
    for start in range(0, count, 1000):
        client("MSET", *(word for i in range(start, min(start + 1000, count))
                         for word in (f"{prefix}:{i}", value)))


def run_undo(folder, *arguments, status=0, **options):
    return run_tool("cairn-recover", "undo", folder, *arguments, status=status, **options)


@contextlib.contextmanager
def relay(server, before_request=lambda data: False, tls=None):
    """A port that passes one connection after another on to the server. `before_request` is shown
    what the tool sends, and cuts the connection by returning true."""
    def pump(near, far):
        while True:
            for source in select.select([near, far], [], [])[0]:
                data = source.recv(1 << 16)
                if not data or (source is near and before_request(data)):
                    return
                (far if source is near else near).sendall(data)

    def serve():
        with contextlib.suppress(OSError):
            while accepted := listener.accept()[0]:
                with (contextlib.suppress(OSError), accepted,
                      tls.wrap_socket(accepted, server_side=True) if tls else accepted as near,
                      socket.create_connection(("127.0.0.1", server.port)) as far):
                    pump(near, far)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


def test_a_bad_deploy_an_hour_ago_while_other_traffic_went_on(make_server):
    """A few seconds with many checkpoints and a restart stand for the hour."""
    server = make_server(appendfsync="everysec", auto_aof_rewrite_min_size="256kb")
    web = named(server, "web")
    web.pipeline([("HSET", f"user:{i}", "name", f"name {i}", "plan", "paid") for i in range(500)])
    web.pipeline([("SET", f"cart:{i}", i, "PXAT", 4 * 10 ** 12 + i) for i in range(500)])
    good = read_contents(web)

    @contextlib.contextmanager
    def traffic():
        def run():
            while not done.is_set():
                client.pipeline([("INCR", "hits"), ("SET", "page", os.urandom(4000))] * 10)
                hits.append(10)
                time.sleep(0.002)
        client, done = named(server, "traffic"), threading.Event()
        thread = threading.Thread(target=run)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    hits = []
    with traffic():
        time.sleep(0.005)
        since = f"@{time.time():.3f}"
        time.sleep(0.005)
        deploy = named(server, "deploy-42")
        for i in range(300):
            deploy.pipeline([("HSET", f"user:{i}", "plan", "free"), ("DEL", f"cart:{i}"),
                             ("SET", f"junk:{i}", 1)])
        write(web, "HSET user:7 name renamed", "SET cart:8 refilled")
        rewrites = web.info("persistence")["aof_rewrites"]
        wait_until(lambda: web.info("persistence")["aof_rewrites"] > rewrites + 3, "checkpoints")
    web = server.restart()
    later = read_contents(web)

    with traffic():
        deletes = run_tool("cairn-aof", "dump", server.dir, "--since", since, "-c", "del").stdout
        assert "deploy-42" in deletes.splitlines()[0]
        changes = diff(server, "--since", since, "--client", "deploy-42")
        assert [change["change"] for change in changes] == (
            ["removed"] * 300 + ["added"] * 300 + ["changed"] * 300)
        report = undo(server, "--since", since, "--client", "deploy-42")
    assert (report["restored"], report["removed"]) == (598, 300)
    assert [key["key"] for key in report["left_keys"]] == ["cart:8", "user:7"]
    assert "HSET by user=default name=web" in report["left_keys"][1]["reason"]
    web = server.restart()
    assert int(web("GETDEL", "hits")) == sum(hits) and web("DEL", "page")
    assert read_contents(web) == good | {key: later[key] for key in ("0 cart:8", "0 user:7")}


def make_every_type(client):
    far_ms = 4 * 10 ** 12
    write(client, f"SET text hello PXAT {far_ms}", "RPUSH list a b c", "SADD ints 1 2 3",
          "SADD words x y", "ZADD zset 1.5 a -inf b", "HSET hash f 1 g 2", "PFADD hll a b",
          f"HPEXPIREAT hash {far_ms} FIELDS 1 g", "GEOADD places 13.4 52.5 berlin",
          "SETBIT bits 8000000 1", "XADD stream 1-1 f v", "XADD stream 2-1 f w", "XDEL stream 1-1",
          "XGROUP CREATE stream g 0", "XREADGROUP GROUP g me STREAMS stream >",
          "XGROUP CREATE empty g $ MKSTREAM", "SELECT 9", "SET text other")
    client("SET", b"", b"")
    client("SET", b"\xff\x00\r\n", os.urandom(2500000)[:1000000])
    client("APPEND", b"\xff\x00\r\n", "tail")
    for start in range(0, 30000, 10000):
        client("HSET", "big", *(word for i in range(start, start + 10000)
                                for word in (i, os.urandom(80))))
    client("HPEXPIREAT", "big", far_ms, "FIELDS", 2, 5, 6)


@pytest.mark.parametrize("saves", [False, True], ids=["from the log", "from a checkpoint"])
def test_flushall_of_every_type_and_of_values_longer_than_an_argument(make_server, saves):
    server = make_server(proto_max_bulk_len="1mb", enable_debug_command="yes")
    client = server.client()
    make_every_type(client)
    digest = client("DEBUG", "DIGEST")
    write(client, *["SAVE"] * saves, "FLUSHALL")
    lsn = last_lsn(client)
    write(client, "SET later kept")
    assert undo(server, "--lsn", lsn)["restored"] == 15
    client("DEL", "later")
    assert client("DEBUG", "DIGEST") == digest
    assert undo(server, "--lsn", lsn)["unchanged"] == 15
    assert server.restart()("DEBUG", "DIGEST") == digest


def test_the_report_says_what_was_done_and_how_to_take_it_back(server, client):
    write(client, "MSET a 1 b 1", "MSET a 2 b 2 c 2")
    named(server, "web")("SET", "b", 3)
    arguments = server.dir, "--lsn", 2, "--port", server.port
    preview = run_undo(*arguments, "--dry-run").stdout
    assert "Would restore db0 a\nWould remove db0 c\nWould leave db0 b: written since" in preview
    assert last_lsn(client) == 3

    lines = run_undo(*arguments).stdout.splitlines()
    assert lines[0] == "Selected 3 writes to 3 keys, in LSN 2."
    assert lines[1].startswith("Left db0 b: written since, at LSN 3: SET by user=default name=web")
    assert lines[2] == "Restored 1 key and removed 1."
    assert client("MGET", "a", "b", "c") == [b"1", b"3", None]
    run_undo(server.dir, "--port", server.port, *lines[-1].split(": ")[1].split())
    assert client("MGET", "a", "b", "c") == [b"2", b"3", b"2"]
    assert undo(server, "--lsn", 2, "--force")["forced"] == 3
    assert client("MGET", "a", "b", "c") == [b"1", b"1", None]


def test_swapping_a_database_with_itself_changes_no_key(server, client):
    write(client, "SET k 1", "SWAPDB 0 0", "SET k 2", "SWAPDB 0 0")
    assert undo(server, "--lsn", 2, "--force")["keys"] == 0
    assert undo(server, "--lsn", 3)["restored"] == 1


def test_expiry_and_a_count_are_not_somebody_writing(server, client):
    write(client, "SET session 1", "HSET hash f 1", "PFADD hll a")
    bad = server.client()
    bad.pipeline([("SET", "brief", 1, "PX", 500), ("CLIENT", "SETNAME", "bad"),
                  ("SET", "brief", 2)])
    write(bad, "PEXPIRE session 1", "HPEXPIRE hash 1 FIELDS 1 f", "PFADD hll b")
    assert client("PFCOUNT", "hll") == 2
    wait_until(lambda: not client("EXISTS", "session", "hash"))
    time.sleep(0.5)
    report = undo(server, "--client", "bad")
    assert (report["restored"], report["removed"], report["expired"]) == (3, 1, 1)
    assert client.pipeline([("PTTL", "session"), ("HPTTL", "hash", "FIELDS", 1, "f"),
                            ("PFCOUNT", "hll"), ("EXISTS", "brief")]) == [-1, [-1], 1, 0]
    assert undo(server, "--client", "bad")["unchanged"] == 4


def test_a_hash_whose_fields_are_all_due_is_not_said_to_be_back(server, client):
    client.pipeline(command.split() for command in [
        "MULTI", "HSETEX due PX 1 FIELDS 1 f v", "HSETEX mixed PX 1 FIELDS 1 f v",
        "HSET mixed g v", "CLIENT SETNAME bad", "DEL due mixed", "EXEC"])
    due_s = time.time() + 0.002
    wait_until(lambda: time.time() > due_s)
    report = undo(server, "--client", "bad")
    assert (report["restored"], report["expired"]) == (1, 1)
    assert client("HGETALL", "mixed") == [b"g", b"v"] and not client("EXISTS", "due")


@pytest.mark.parametrize("late_write", ["XADD s 3-1 f v", "XREADGROUP GROUP g me STREAMS s >"])
def test_a_write_between_the_check_and_the_change_is_kept(server, client, late_write):
    write(client, "XGROUP CREATE s g 0 MKSTREAM", "SET k good")
    write(named(server, "bad"), "XADD s 2-1 f v", "SET k bad")
    expected = []

    def write_late(data):
        if b"MULTI" in data and not expected:
            write(client, late_write)
            expected.append(read_contents(client)["0 s"])

    with relay(server, write_late) as port:
        report = undo(server, "--client", "bad", "--port", port)
    assert [key["key"] for key in report["left_keys"]] == ["s"]
    assert read_contents(client)["0 s"] == expected[0] and client("GET", "k") == b"good"


def test_it_goes_on_after_an_interruption_and_shows_progress(server, client):
    fill(client, 20000, "good")
    fill(named(server, "bad"), 20000, "bad")
    lsn = last_lsn(client)
    with relay(server, lambda data: last_lsn(client) > lsn) as port:
        report = undo(server, "--client", "bad", "--port", port, status=1)
    assert "run this again" in report["error"]
    client = server.restart()

    screen, terminal = pty.openpty()
    with relay(server, lambda data: time.sleep(0.11 * (b"WATCH" in data))) as port:
        done = subprocess.run([program("cairn-recover"), "undo", server.dir, "--client", "bad",
                               "--port", str(port)], stdout=subprocess.PIPE, stderr=terminal,
                              text=True, check=True)
    assert b"undoing: " in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert "Nothing to do for" in done.stdout and "Left" not in done.stdout
    assert set(client("MGET", *client("KEYS", "*"))) == {b"good"} and client("DBSIZE") == 20000


def test_checkpoints_meanwhile_change_nothing(server, client):
    fill(client, 20000, "good")
    fill(named(server, "bad"), 20000, "bad")

    def rotate(data):
        if b"WATCH" in data:
            client.pipeline([("SET", "k:9999", "mine"), ("SAVE",), ("INCR", "n"), ("BGSAVE",)])

    with relay(server, rotate) as port:
        assert undo(server, "--client", "bad", "--port", port)["restored"] == 19999
    assert server.restart()("MGET", "k:0", "k:9999") == [b"good", b"mine"]


def test_a_mistake_that_filled_the_memory_is_undone_while_it_is_full(server, client):
    fill(client, 2000, "good")
    named(server, "bad").pipeline([("SET", f"k:{i}", os.urandom(2000)) for i in range(2000)])
    client("CONFIG", "SET", "maxmemory", "1mb")
    assert client.error("SET", "x", 1).startswith("OOM")
    assert undo(server, "--client", "bad")["restored"] == 2000
    assert client("SET", "x", 1) == "OK"


def test_what_has_no_room_waits_for_another_run(server, client):
    client.pipeline([("SET", f"k:{i}", os.urandom(2000)) for i in range(2000)])
    write(client, "FLUSHALL", "CONFIG SET maxmemory 2mb")
    assert "raise maxmemory" in undo(server, "--lsn", 2001, status=1)["error"]
    assert 0 < client("DBSIZE") < 1100
    client("CONFIG", "SET", "maxmemory", "20mb")
    undo(server, "--lsn", 2001)
    assert client("DBSIZE") == 2000


def test_evictions_stand_in_no_way_and_can_be_undone(make_server):
    server = make_server(maxmemory_policy="allkeys-lru", history_keep="1h")
    client = server.client()
    client.pipeline([("SET", f"k:{i}", os.urandom(2000)) for i in range(2000)])
    named(server, "bad").pipeline([("APPEND", f"k:{i}", "!") for i in range(2000)])
    client("CONFIG", "SET", "maxmemory", "2mb")
    wait_until(lambda: client("DBSIZE") < 1100, "evictions")
    assert undo(server, "--client", "bad")["restored"] == 2000
    assert {client("STRLEN", key) for key in client("KEYS", "*")} <= {2000, 0}
    write(client, "CONFIG SET maxmemory 0")
    undo(server, "--client", "eviction", "--force")
    assert client("DBSIZE") == 2000


def test_a_value_that_no_request_can_hold_is_listed_and_the_rest_goes_on(server, client):
    client("SET", "big", os.urandom(3000000))
    write(client, "SET small 1", "FLUSHALL", "CONFIG SET client-query-buffer-limit 2mb")
    report = undo(server, "--lsn", 3, status=1)
    assert "client-query-buffer-limit" in report["left_keys"][0]["reason"]
    assert client("KEYS", "*") == [b"small"]
    client("CONFIG", "SET", "client-query-buffer-limit", 3001000)
    assert undo(server, "--lsn", 3)["restored"] == 1


@pytest.mark.parametrize("size", [1, 5 << 20], ids=["short log", "log that is read ahead"])
@pytest.mark.parametrize("after", ["SET later 1", "PING"])
def test_across_a_gap_only_keys_that_are_still_absent_come_back(server, client, size, after):
    write(client, "MSET gone 1 remade 1 edited 1")
    write(named(server, "bad"), "DEL gone remade", "SET edited bad")
    client("SET", "filler", bytes(size))
    write(client, "CONFIG SET appendonly no", "SET remade 2", "CONFIG SET appendonly yes", "SAVE",
          after)
    assert "lacks LSNs 5 to 5" in undo(server, "--client", "bad", status=1)["error"]
    report = undo(server, "--lsn", "2-3")
    assert [key["key"] for key in report["left_keys"]] == ["edited", "remade"]
    assert client("MGET", "gone", "remade", "edited") == [b"1", b"2", b"bad"]


def test_a_point_before_the_history_is_refused(make_server):
    server = make_server(history_keep=0, checkpoint_keep=1)
    client = server.client()
    write(client, "SET k 1", "SET k 2", "SAVE", "SET k 3")
    wait_until(lambda: len(segments(server.dir)) == len(checkpoints(server.dir)) == 1)
    for selection in ("--lsn", 2), ("--since", "1 hour ago"):
        report = undo(server, *selection, status=1)
        assert report["earliest_lsn"] == 3 and "before the history" in report["error"]
    undo(server, "--key", "k")
    assert client("GET", "k") == b"2"


@pytest.mark.parametrize("arguments, message", [
    ("--port PORT", "select the writes"),
    ("--lsn 1", "name the server"),
    ("--lsn 1 --host localhost", "name the server"),
    ("--lsn 2-1 --port PORT", "not an LSN"),
    ("--lsn 1 --lsn 2 --port PORT", "only once"),
    ("--since 2 --until 1 --port PORT", "comes after"),
    ("--lsn 1 --port PORT --cacert ca.pem", "go with --tls"),
    ("--lsn 1 --port PORT --auth-user ann", "REDISCLI_AUTH")])
def test_wrong_usage_is_refused(server, client, arguments, message):
    client("SET", "k", 1)
    words = arguments.replace("PORT", str(server.port)).split()
    assert message in run_undo(server.dir, *words, status=2).stderr
    assert client("EXISTS", "k")


def test_a_server_that_is_not_the_folders_is_refused(make_server, server, client, tmp_path):
    client("SET", "k", 1)
    copy = shutil.copytree(server.dir, tmp_path / "copy")

    def refusal(folder, port, *selection):
        return run_undo(folder, *selection or ("--lsn", 1), "--port", port, status=1).stderr

    assert "does not run on" in refusal(copy, server.port)
    assert "does not run on" in refusal(server.dir, make_server(dir=copy).port)
    assert "does not run on" in refusal(server.dir, make_server().port)
    assert "Connection refused" in refusal(server.dir, make_server(start=False).port)
    assert "no write in the history" in refusal(server.dir, server.port, "--client", "nobody")
    assert "no write in the history" in refusal(server.dir, server.port, "--lsn", 2 ** 63)
    client("CONFIG", "SET", "appendonly", "no")
    assert "appendonly is off" in refusal(server.dir, server.port)
    assert client("EXISTS", "k")


@pytest.mark.redis
def test_redis_is_refused(make_server, server):
    redis = make_server(kind=RedisServer)
    assert "not cairn" in run_undo(server.dir, "--lsn", 1, "--port", redis.port, status=1).stderr


def test_unix_socket_and_password(make_server, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "socket"
    server = make_server(port=0, unixsocket=path, requirepass="secret")
    client = server.client()
    write(client, "AUTH secret", "SET a 1", "SET b 1")
    arguments = server.dir, "--socket", path, "--key"
    assert "NOAUTH" in run_undo(*arguments, "a", status=1).stderr
    assert "WRONGPASS" in run_undo(*arguments, "a", "--password", "wrong", status=1).stderr
    run_undo(*arguments, "a", "--password", "secret")
    run_undo(*arguments, "b", env={"REDISCLI_AUTH": "secret"})
    assert client("DBSIZE") == 0


def test_it_selects_by_user_and_needs_the_rights_of_its_own(server, client):
    write(client, "SET k good", "ACL SETUSER deploy on >d ~* +@all -@admin",
          "ACL SETUSER narrow on >n ~other:* +@all", "ACL SETUSER unguarded on >u ~* +@all -multi",
          "ACL SETUSER rescue on >r ~* +undo +del +select +multi +exec +client|setname")
    write(server.client(), "AUTH deploy d", "SET k bad", "SET made 1")
    write(client, "SET mine 1")
    for user in "deploy", "narrow", "unguarded":
        assert "NOPERM" in undo(server, "--user", "deploy", "--auth-user", user, "--password",
                                user[0], status=1)["error"]
        assert client("MGET", "k", "made") == [b"bad", b"1"]
    undo(server, "--user", "deploy", "--auth-user", "rescue", "--password", "r")
    assert client("MGET", "k", "made", "mine") == [b"good", None, b"1"]
    assert len(diff(server, "--since", 1, "--user", "rescue")) == 2


def test_the_least_rights_do_without_a_password_too(server, client):
    write(client, "SET k good", "SET k bad",
          "ACL SETUSER default -@all +undo +del +select +multi +exec +client|setname")
    assert undo(server, "--lsn", 2)["restored"] == 1


def test_a_replica_is_pointed_to_its_primary_until_it_is_promoted(make_server, server, client):
    replica = make_replica(make_server, server)
    write(client, "SET k good", "SET k bad")
    wait_for_link(replica, server)
    selection = "--lsn", last_lsn(client)
    error = undo(replica, *selection, status=1)["error"]
    assert "on its primary" in error and "run this again" not in error
    replica.client()("REPLICAOF", "NO", "ONE")
    assert undo(replica, *selection)["restored"] == 1


def test_changes_to_libraries_are_named_and_left(server, client):
    client("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('f', function() end)")
    write(client, "SET k 1", "SAVE", "FUNCTION FLUSH", "DEL k")
    report = undo(server, "--since", 3)
    assert report["restored"] == 1 and "1 FUNCTION command" in report["warnings"][0]
    assert "--until lsn:2 --libraries --resp" in report["warnings"][0]


def test_a_flush_is_undone_after_the_log_since_has_given_way(make_server):
    server = make_server(history_max_size="2mb")
    client = server.client()
    write(client, "MSET a 1 b 1", "SAVE", "FLUSHALL", "SAVE", "SET b 2")
    for _ in range(8):
        client.pipeline([("SET", "filler", os.urandom(500000)), ("SAVE",)])
    report = undo(server, "--lsn", 2)
    assert "later writes are unknown" in report["warnings"][0]
    assert client("MGET", "a", "b") == [b"1", b"2"]


def test_tls_checks_the_server_and_shows_a_certificate(server, client, tmp_path):
    ours = make_certificate(tmp_path, "tool", "DNS:tool")
    theirs = make_certificate(tmp_path, "server", "DNS:cairn.test,IP:127.0.0.1")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ours[0])
    tls.load_cert_chain(*theirs)
    tls.verify_mode = ssl.CERT_REQUIRED
    client("MSET", "a", os.urandom(3000000), "b", 1)
    client("DEL", "a", "b")
    trust, identity = ["--cacert", theirs[0]], ["--cert", ours[0], "--cert-key", ours[1]]
    with relay(server, tls=tls) as port:
        def attempt(*arguments, status=1):
            return undo(server, "--lsn", 2, "--port", port, *arguments, status=status).get("error")

        assert attempt()
        assert attempt("--tls", *trust)
        assert "not trusted" in attempt("--tls", "--cacert", ours[0], *identity)
        assert "not for other.test" in attempt("--tls", *trust, *identity, "--sni", "other.test")
        assert "No such file" in attempt("--tls", "--cacert", tmp_path / "none")
        assert client("DBSIZE") == 0
        attempt("--tls", *trust, *identity, "--key", "a", status=0)
        attempt("--tls", *trust, *identity, "--sni", "cairn.test", status=0)
    assert client("STRLEN", "a") == 3000000 and client("GET", "b") == b"1"
