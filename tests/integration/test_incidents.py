"""The incidents of cairn-aof report, and their undo lines."""
import html
import os
import re
import shlex
import subprocess

import pytest

from tests.support import BUILD, run_tool
from tests.support.contents import read_contents
from tests.support.undoing import named


def incidents(server):
    """Each one's title and undo line."""
    page = run_tool("cairn-aof", "report", server.dir, "-o", "-").stdout
    assert "secret" not in page and "<b>'" not in page
    found = re.findall(r'<h3 class="title">(.*?)</h3>.*?<code class="undo">(.*?)</code>', page)
    return [(html.unescape(title), html.unescape(line)) for title, line in found]


def undo(server, line):
    subprocess.run(["bash", "-c", line.replace("--port PORT", f"--port {server.port}")], check=True,
                   env=os.environ | {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"})


def users(server):
    return {key: about for key, about in read_contents(server.client()).items() if "user:" in key}


@pytest.fixture
def server(make_server):
    """With 600 users, which only a checkpoint remembers."""
    server = make_server(appendfsync="no", checkpoint_keep=1, history_keep=0)
    server.client().pipeline([["SET", f"user:{n}", "secret"] for n in range(600)] + [["SAVE"]])
    return server


@pytest.mark.parametrize("name", ["", "deploy", "-<b>'$x*"])
def test_a_bad_deploy_amid_other_traffic_is_one_incident(server, name):
    before, bad, other = users(server), named(server, name), named(server, "")
    for n in range(501):
        bad(*(["SET", f"user:{n}", "secret?"] if n < 300 else ["DEL", f"user:{n}"]))
        other.pipeline([["INCR", "hits"], ["SET", "latest", n]])
    [(title, line)] = incidents(server)
    assert title == "Deleted 201 keys and overwrote 300"
    undo(server, line)
    assert users(server) == before
    assert other("MGET", "hits", "latest") == [b"501", b"500"]


@pytest.mark.parametrize("name", ["", "app"])
@pytest.mark.parametrize("connections", [3, 60], ids=["pool", "shell loop"])
def test_a_clients_connections_make_one_incident(server, name, connections):
    before, other = users(server), named(server, name)
    clients = [named(server, name) for _ in range(connections)]
    for n in range(60):
        clients[n % connections]("DEL", f"user:{n}")
        other("INCR", "hits")
    [(title, line)] = incidents(server)
    assert title == "Deleted 60 keys"
    undo(server, line)
    assert users(server) == before and other("GET", "hits") == b"60"


def test_one_connections_mistake_is_told_from_its_namesakes_routine(server):
    routine, bad = named(server, "app"), named(server, "app")
    for n in range(100):
        routine("SET", f"user:{n}", "new")
        if 40 <= n < 45:
            bad("DEL", f"user:{n + 500}")
    assert [title for title, _ in incidents(server)] == ["Overwrote 100 keys", "Deleted 5 keys"]
    undo(server, incidents(server)[1][1])
    assert routine("MGET", "user:42", "user:542") == [b"new", b"secret"]


def test_new_keys_expiry_and_moves_are_no_incident(server):
    client = server.client()
    client.pipeline([["SET", f"new:{n}", 1] for n in range(100)] + [["RENAME", "user:1", "moved"]])
    client.pipeline([["PEXPIRE", f"user:{n}", 20] for n in range(100)])
    client("BLPOP", "nothing", 0.03), client("MGET", *(f"user:{n}" for n in range(100)))
    assert incidents(server) == []
    client.pipeline([["FLUSHDB"]] + [["SET", f"new:{n}", 2] for n in range(100)])
    assert [title for title, _ in incidents(server)] == ["FLUSHDB"]


def test_overwritten_fields_and_removed_elements_are_incidents(server):
    loader, bad, worker = server.client(), named(server, "deploy"), named(server, "worker")
    loader.pipeline([["HSET", f"user:h{n}", field, 1] for n in range(30) for field in "ab"] +
                    [["RPUSH", key, *range(50)] for key in ("user:list", "jobs")])
    before = users(server)
    for n in range(30):
        bad.pipeline([["HSET", f"user:h{n}", "a", 2], ["HDEL", f"user:h{n}", "b"],
                      ["SET", f"user:{n % 2}", 1], ["DEL", "user:9"]])
        worker.pipeline([["LREM", "user:list", 1, n], ["LPOP", "jobs"]])
    found = incidents(server)
    assert [title for title, _ in found] == ["Deleted 1 key, overwrote 2 and edited 30",
                                             "Edited 1 key"]
    for _, line in found:
        undo(server, line)
    assert users(server) == before


def test_removed_libraries_come_back_and_no_key_does(server):
    client = server.client()
    client("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('f', function() end)")
    before = client("FUNCTION", "LIST", "WITHCODE")
    client.pipeline([["SAVE"], ["FUNCTION", "FLUSH"], ["SET", "user:1", "later"]])
    [(title, line)] = incidents(server)
    assert title == "FUNCTION FLUSH"
    requests = run_tool(*shlex.split(line.split("|")[0]), text=False).stdout
    client.send_raw(requests)
    assert [client.read(), client.read()] == ["OK", "OK"]  # SELECT and FUNCTION RESTORE
    assert client("FUNCTION", "LIST", "WITHCODE") == before
    assert client("GET", "user:1") == b"later"
