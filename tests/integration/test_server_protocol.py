"""Bytes on the wire: parsing, pipelines, back-pressure, half-closed sockets and limits."""
import os
import random
import socket
from pathlib import Path

import pytest

from tests.support import ReplyError, wait_until
from tests.support.programs import is_sanitized
from tests.support.resp import encode_command

MB = 1 << 20

FLOOD = "local m = ('m'):rep(50000) for i = 1, ARGV[1] do redis.call('PUBLISH', 'news', m) end"
MALFORMED = {
    b"*x\r\n": "invalid multibulk length",
    b"*2147483648\r\n": "invalid multibulk length",
    b"*1\r\n+a\r\n": "expected '$', got '+'",
    b"*1\r\n\r\n": "expected '$', got ' '",
    b"*1\r\n$-1\r\n": "invalid bulk length",
    b"*1\r\n$04\r\nping\r\n": "invalid bulk length",
    b"*1\r\n$536870913\r\n": "invalid bulk length",
    b"*1\r\n$99999999999999999999\r\n": "invalid bulk length",
    b'echo "a\n': "unbalanced quotes in request",
    b'echo "a"b\n': "unbalanced quotes in request",
    b"a" * 65537: "too big inline request",
    b"*" + b"1" * 65536: "too big mbulk count string",
}
ODD_BUT_VALID = {
    b"*-1\r\n*0\r\n\r\n\nping\r\n": "PONG",
    b'echo a"b c"\n': b"ab c",
    b"echo 'a\\'b\\n'\n": b"a'b\\n",
    b' ECHO\t"\\x4g\\x41\\q\\n"  \r\n': b"x4gAq\n",
    b"*2\r\n$4\r\necho\r\n$0\r\n\r\n": b"",
}


@pytest.fixture(params=["server", pytest.param("redis_server", marks=pytest.mark.redis)])
def either(request):
    """What is expected of cairn is checked against Redis too."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def capped(make_server):
    """A server that aborts if its heap grows by a few hundred MB. Sanitizers need more."""
    return make_server(wrapper=[] if is_sanitized() else ["prlimit", f"--data={400 * MB}"],
                       appendfsync="no")


def peak_resident_bytes(server):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def send_until_closed(client, chunk, times):
    with pytest.raises(ConnectionError):
        for _ in range(times):
            client.send_raw(chunk)


def test_malformed_input_gets_an_error_after_the_earlier_replies(either):
    bystander = either.client()
    for request, fault in MALFORMED.items():
        client = either.client()
        client.send_raw(b"PING\r\n" + request)
        assert client.read_until_closed() == f"+PONG\r\n-ERR Protocol error: {fault}\r\n".encode()
    assert bystander("PING") == "PONG"


def test_odd_requests_are_understood(either):
    client = either.client()
    for request, reply in ODD_BUT_VALID.items():
        client.send_raw(request)
        assert client.read() == reply


@pytest.mark.parametrize("request_head", [b"POST / HTTP/1.1\r\n", b"GET / HTTP/1.1\r\nHost: x\r\n"])
def test_a_browser_is_dropped_before_its_body_runs(server, client, request_head):
    browser = server.client()
    browser.send_raw(request_head + b"\r\nSET planted 1\r\n")
    assert browser.read_until_closed() == b""
    assert client("EXISTS", "planted") == 0
    assert "spoke HTTP" in server.log


def test_interleaved_pieces_of_many_clients_stay_apart(server):
    dice = random.Random(1)
    clients = [server.client() for _ in range(40)]
    values = {client: [dice.randbytes(dice.choice([0, 5, 300, 20_000, 300_000 * (i == 3)]))
                       for i in range(12)] for client in clients}
    unsent = {client: b"".join(encode_command(["ECHO", value]) for value in values[client])
              for client in clients}
    while unsent:
        client, size = dice.choice(list(unsent)), dice.choice([1, 7, 1000, 50_000])
        client.send_raw(unsent[client][:size])
        unsent[client] = unsent[client][size:]
        if not unsent[client]:
            del unsent[client]
    for client in clients:
        assert [client.read() for _ in values[client]] == values[client]


def test_a_long_pipeline_of_inline_commands_keeps_its_order(client):
    words = [b"%d" % i * (1 + i % 3 * 3000) for i in range(200)]
    frames = client.exchange(b"".join(b"ECHO %s\r\n" % word for word in words), len(words))
    assert [payload for _, payload in frames] == words


def test_a_client_may_write_a_huge_pipeline_before_it_reads(client):
    value, count = b"v" * 10_000, 4000
    client.send_raw(encode_command(["ECHO", value]) * count)
    reply = b"$10000\r\n%s\r\n" % value
    assert client.read_raw(len(reply) * count) == reply * count


def test_a_client_that_does_not_read_waits_instead_of_taking_memory(capped):
    watcher, lazy = capped.client(), capped.client()
    watcher("SET", "big", b"x" * MB)
    lazy.send_raw(b"GET big\r\nINCR done\r\n" * 2000)
    wait_until(lambda: watcher("GET", "done"), "the first requests")
    assert int(watcher("GET", "done")) < 50
    assert watcher.info("clients")["client_recent_max_output_buffer"] < 10 * MB
    for i in range(1, 60):
        assert (len(lazy.read()), lazy.read()) == (MB, i)


def test_replies_reach_a_client_that_has_stopped_sending(server):
    client = server.client()
    client.send_raw(b"INCR n\r\n" * 50_000 + b"*2\r\n$3\r\nDEL")
    client.socket.shutdown(socket.SHUT_WR)
    assert client.read_until_closed() == b"".join(b":%d\r\n" % i for i in range(1, 50_001))


def test_requests_behind_a_blocked_one_wait_for_it(server, client):
    worker = server.client()
    worker.send_raw(b"BLPOP jobs 0\r\nINCR n\r\nBLPOP jobs 0\r\n*2\r\n$4\r\nINCR\r\n$1")
    client.wait_for_blocked()
    worker.send_raw(b"\r\nn\r\n")
    assert client("GET", "n") is None
    client("RPUSH", "jobs", "a", "b")
    assert [worker.read() for _ in range(4)] == [[b"jobs", b"a"], 1, [b"jobs", b"b"], 2]


def test_a_blocked_client_that_leaves_takes_no_element(server, client):
    for count in range(1, 20):
        worker = server.client()
        worker.send_raw(b"BLPOP jobs 0\r\nPING\r\n")
        client.wait_for_blocked()
        worker.close()
        assert client("RPUSH", "jobs", count) == 1
        assert client("LPOP", "jobs") == b"%d" % count


def test_announced_lengths_take_no_memory(capped):
    for _ in range(20):
        capped.client().send_raw(b"*67108864\r\n$536870912\r\nabc")
    client = capped.client()
    wait_until(lambda: client("CLIENT", "LIST").count(b" qbuf=26 ") == 21,
               "the requests, and CLIENT LIST itself, which is as long")
    assert client.info("memory")["mem_clients_normal"] < MB
    client.send_raw(b"*67108865\r\n")
    assert client.read() == ReplyError("ERR Protocol error: invalid multibulk length")


def test_the_limit_on_an_argument_follows_its_setting(client):
    client("CONFIG", "SET", "proto-max-bulk-len", "1mb")
    assert client("SET", "k", b"x" * MB) == "OK"
    client.send_raw(b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n" % (MB + 1))
    assert client.read() == ReplyError("ERR Protocol error: invalid bulk length")


@pytest.mark.parametrize("opening, chunk", [
    (b"*2\r\n$4\r\nECHO\r\n$500000000\r\n", b"x" * MB),
    (b"*100000\r\n", b"$1000\r\n%s\r\n" % (b"x" * 1000) * 1000),
    (b"BLPOP nothing 0\r\n", b"PING\r\n" * 200_000),
    (b"MULTI\r\n", encode_command(["SET", "k", b"x" * MB])),
], ids=["one argument", "many arguments", "behind a block", "queued"])
def test_too_much_input_closes_only_that_client(capped, opening, chunk):
    watcher, greedy = capped.client(), capped.client()
    watcher("CONFIG", "SET", "client-query-buffer-limit", "2mb")
    greedy.send_raw(opening)
    send_until_closed(greedy, chunk, 500)
    assert watcher.info("stats")["client_query_buffer_limit_disconnections"] == 1
    assert "client-query-buffer-limit" in capped.log


@pytest.mark.parametrize("limit", ["pubsub 2mb 0 0", "pubsub 0 1mb 0"], ids=["hard", "soft"])
def test_a_slow_subscriber_is_closed_and_a_quick_one_is_not(capped, limit):
    publisher, slow, quick = capped.client(), capped.client(), capped.client()
    publisher("CONFIG", "SET", "client-output-buffer-limit", limit)
    slow("SUBSCRIBE", "news")
    quick("SUBSCRIBE", "news")
    message = b"m" * 100_000
    for _ in range(1000):
        receivers = publisher("PUBLISH", "news", message)
        assert quick.read() == [b"message", b"news", message]
        if receivers == 1:
            break
    assert receivers == 1
    assert publisher.info("stats")["client_output_buffer_limit_disconnections"] == 1


def test_each_of_many_subscribers_gets_every_message_in_order(server, client):
    subscribers = [server.client() for _ in range(70)]
    for subscriber in subscribers:
        subscriber("SUBSCRIBE", "news")
    for number in range(50):
        client("SET", "latest", number)
        assert client("PUBLISH", "news", number) == len(subscribers)
    client.send_raw(encode_command(["PUBLISH", "news", 50]) + encode_command(["SHUTDOWN"]))
    for subscriber in subscribers:
        assert [int(subscriber.read()[2]) for _ in range(51)] == list(range(51))


def test_an_earlier_message_does_not_wait_for_a_runaway_script(make_server):
    server = make_server(appendfsync="no", busy_reply_threshold=10)
    publisher, runner, *subscribers = (server.client() for _ in range(70))
    for subscriber in subscribers:
        subscriber("SUBSCRIBE", "news")
    runner.send_raw(b"BLPOP go 0\r\nEVAL \"redis.call('set', 'k', 1) while true do end\" 0\r\n")
    publisher.wait_for_blocked()
    publisher.pipeline([("PUBLISH", "news", "early"), ("RPUSH", "go", 1)])
    assert {subscriber.read()[2] for subscriber in subscribers} == {b"early"}


@pytest.mark.parametrize("listen", ["SUBSCRIBE news", "MONITOR"])
def test_a_script_cannot_flood_a_listener_past_its_limit(capped, listen):
    publisher, listener = capped.client(), capped.client()
    publisher("CONFIG", "SET", "client-output-buffer-limit", "pubsub 1mb 0 0 replica 1mb 0 0")
    listener(*listen.split())
    publisher("EVAL", FLOOD, 0, 1500)
    assert len(listener.read_until_closed()) < 2 * MB
    assert publisher.info("stats")["client_output_buffer_limit_disconnections"] == 1
    assert is_sanitized() or peak_resident_bytes(capped) < 50 * MB


def test_a_subscriber_cannot_flood_itself_and_leave_before_it_is_noticed(capped):
    client = capped.client(3)
    client.pipeline([("SUBSCRIBE", "news"), ("MULTI",), ("EVAL", FLOOD, 0, 20_000),
                     ("UNSUBSCRIBE",)])
    client.send("EXEC")
    assert client.read_until_closed() == b""
    assert capped.client()("PING") == "PONG"


def test_a_stranger_may_send_only_what_logging_in_needs(make_server):
    server = make_server(requirepass="secret")
    for request, fault in (b"*11\r\n", "multibulk"), (b"*1\r\n$16385\r\n", "bulk"):
        stranger = server.client()
        stranger.send_raw(request)
        assert stranger.read() == ReplyError(f"ERR Protocol error: unauthenticated {fault} length")
    send_until_closed(server.client(), b"PING\r\n" * 100_000, 500)
    pipeline = [("AUTH", "secret"), ("RPUSH", "k", *range(20), b"x" * 20_000)]
    assert server.client().pipeline(pipeline) == ["OK", 21]


def test_clients_past_maxclients_are_refused_until_one_leaves(server, client):
    client("CONFIG", "SET", "maxclients", 2)
    second = server.client()
    second("PING")
    assert server.client().read_until_closed() == b"-ERR max number of clients reached\r\n"
    second("QUIT")
    assert server.client()("PING") == "PONG"
    assert client.info("stats")["rejected_connections"] == 1


def test_clients_cannot_take_the_files_that_the_store_needs(make_server):
    server = make_server(wrapper=["prlimit", "--nofile=116"])
    client = server.client()
    assert client("CONFIG", "GET", "maxclients") == [b"maxclients", b"52"]
    assert "room for 52 clients" in client.error("CONFIG", "SET", "maxclients", 53)
    crowd = [server.client() for _ in range(120)]
    assert crowd[-1].read() == ReplyError("ERR max number of clients reached")
    assert client.pipeline([("SET", "k", 1), ("SAVE",)]) == ["OK", "OK"]


def test_a_client_that_does_little_costs_little(server, client):
    for _ in range(200):
        server.client()("PING")
    assert client.info("memory")["mem_clients_normal"] < 200 * 1024


def test_closed_connections_leave_no_descriptor(server, client):
    def descriptors():
        return len(os.listdir(Path("/proc") / str(server.pid) / "fd"))
    client("PING")
    before = descriptors()
    for request in b"", b"PING\r\n", b"*3\r\n$3\r\nSE", b"SUBSCRIBE a\r\n", b"WAITAOF 0 1 0\r\n":
        with server.client() as other:
            other.send_raw(request)
    client("PING")
    wait_until(lambda: descriptors() <= before, "them to be closed")
