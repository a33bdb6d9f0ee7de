"""The server answers while it loads."""
import contextlib
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from tests.support import Client, run_tool, wait_until
from tests.support.replicas import wait_for_link

LOADING = "LOADING Redis is loading the dataset in memory"


@contextlib.contextmanager
def loading(server, path, nth=1, **settings):
    """Starts the server, and holds up its nth read of `path` until the block ends."""
    reads = "read,pread64,mmap"
    server.wrapper = ["strace", "-D", "-f", "-o", os.devnull, "-P", str(path), f"--trace={reads}",
                      f"--inject={reads}:delay_enter=600s:when={nth}"]
    server.spawn(**settings)
    server.wrapper = []
    with connect(server) as client:
        client.pipeline([("PING",)])  # A reply shows that the other ports are open too.
    status = Path(f"/proc/{server.pid}/status").read_text()
    tracer = os.pidfd_open(int(re.findall(r"TracerPid:\s*(\d+)", status)[0]))
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(tracer, signal.SIGKILL)
        os.close(tracer)


def connect(server):
    def listens():
        with contextlib.suppress(ConnectionError), Client(server.port):
            return True
        return False
    wait_until(listens, "the port to open")
    return server.client()


def await_ready(server):
    wait_until(lambda: "Ready to accept" in server.log, "the load to end")


@pytest.fixture
def stopped(make_server):
    """A stopped server whose `k` is in a checkpoint, and whose `later` is only in the log."""
    server = make_server(dbfilename="")
    server.client().pipeline([("SET", "k", 1), ("SAVE",), ("SET", "later", 2)])
    server.stop()
    return server


def checkpoint_of(server):
    return max(server.dir.glob("checkpoint-*"))


@pytest.mark.parametrize("source", ["checkpoint", "log", "dump"])
def test_every_kind_of_load_is_answered_on_every_socket(stopped, tmp_path, source):
    path = checkpoint_of(stopped) if source == "checkpoint" else max(stopped.dir.glob("log-*"))
    if source == "dump":
        path = tmp_path / "redis" / "dump.rdb"
        path.parent.mkdir()
        run_tool("cairn-recover", "export", stopped.dir, "--rdb", path)
        stopped.settings |= {"dir": path.parent, "dbfilename": path.name}
    with loading(stopped, path, unixsocket=tmp_path / "s", pidfile=tmp_path / "pid"):
        clients = [connect(stopped)]
        assert clients[0].error("PING") == LOADING
        clients.append(Client(tmp_path / "s"))
        assert clients[1].error("SET", "k", 9) == LOADING
        assert (tmp_path / "pid").read_text() == f"{stopped.pid}\n"
        assert clients[1].info("persistence")["loading"] == 1
    await_ready(stopped)
    for client in clients:
        with client:
            assert client("MGET", "k", "later") == [b"1", b"2"]
            assert client.info("persistence")["loading"] == 0
            assert "errorstat_LOADING" in client.info("errorstats")
    stopped.stop()


def test_info_shows_how_far_the_load_has_come(stopped):
    log_bytes = max(stopped.dir.glob("log-*")).stat().st_size
    with loading(stopped, max(stopped.dir.glob("log-*")), nth=2):  # The first only identifies it.
        client = connect(stopped)
        wait_until(lambda: "checkpoint" in client.info()["cairn_loading_step"], "the checkpoint")
        info = client.info("persistence")
    done, total = info["loading_loaded_bytes"], info["loading_total_bytes"]
    assert 0 < total and done <= total
    assert total == 2 * checkpoint_of(stopped).stat().st_size + log_bytes  # so it need not grow
    assert info["loading_loaded_perc"] == f"{100 * done / total:.2f}"
    assert info["loading_start_time"] > 0 and info["loading_eta_seconds"] >= 0


def test_what_clients_set_up_during_a_load_lasts(stopped):
    with loading(stopped, checkpoint_of(stopped), requirepass="p"):
        admin, subscriber, monitor, watcher, stranger = [connect(stopped) for _ in range(5)]
        for client in admin, subscriber, monitor, watcher:
            client("AUTH", "p")
        admin("HELLO", 3, "SETNAME", "admin")
        admin("CONFIG", "SET", "maxmemory", "1gb", "appendfsync", "no", "timeout", 99)
        subscriber.pipeline([("SUBSCRIBE", "a"), ("SUBSCRIBE", "b"), ("PSUBSCRIBE", "b*")])
        watcher.pipeline([("SELECT", 1), ("WATCH", "w"), ("MULTI",)])
        first_id = admin("CLIENT", "ID")
        admin.pipeline([("SELECT", 1), ("MULTI",), ("ECHO", "queued")])
        monitor("MONITOR")
    await_ready(stopped)
    assert admin.pipeline([("SET", "w", 1), ("EXEC",)]) == ["QUEUED", [b"queued", "OK"]]
    assert '"queued"' in monitor.read()
    assert watcher("EXEC") is None
    assert admin("PUBLISH", "b", "hi") == 2
    assert subscriber.read() == [b"message", b"b", b"hi"]
    assert admin("CONFIG", "GET", "maxmemory", "appendfsync", "timeout") == {
        b"maxmemory": b"%d" % (1 << 30), b"appendfsync": b"no", b"timeout": b"99"}
    assert stranger.error("GET", "k").startswith("NOAUTH")
    assert stopped.client()("HELLO", 3, "AUTH", "default", "p")[b"id"] > first_id + 4
    stopped.stop()


def test_a_rewrite_during_a_full_sync_does_not_pass_for_an_edit(make_server, stopped, tmp_path):
    config = tmp_path / "cairn.conf"
    config.write_text("")
    primary, replica = stopped.start(), make_server(config, start=False)
    with loading(replica, replica.dir / "incoming.tmp"):
        await_ready(replica)
        client = connect(replica)
        client("REPLICAOF", "127.0.0.1", primary.port)
        wait_until(lambda: client.info("persistence")["loading"], "the full sync to load")
        client("CONFIG", "REWRITE")
    wait_for_link(replica, primary)
    client("REPLICAOF", "NO", "ONE")
    assert replica.restart()("ROLE")[0] == b"master"


@pytest.mark.parametrize("how", ["SHUTDOWN", "SHUTDOWN SAVE", "SIGTERM"])
def test_a_load_can_be_ended_and_nothing_is_lost(stopped, tmp_path, how):
    files = {"unixsocket": tmp_path / "s", "pidfile": tmp_path / "pid"}
    with loading(stopped, checkpoint_of(stopped), **files):
        client = connect(stopped)
        assert client.error("PING") == LOADING
        if how == "SIGTERM":
            os.kill(stopped.pid, signal.SIGTERM)
        else:
            client.send(*how.split())
        wait_until(lambda: not any(path.exists() for path in files.values()), "the files to go")
    assert stopped.wait() == 0
    assert stopped.start().client()("MGET", "k", "later") == [b"1", b"2"]


def test_a_load_that_fails_closes_its_clients(stopped, tmp_path):
    checkpoint_of(stopped).write_bytes(b"x" * checkpoint_of(stopped).stat().st_size)
    for path in stopped.dir.glob("log-*"):
        path.unlink()
    with loading(stopped, checkpoint_of(stopped), pidfile=tmp_path / "pid"):
        client = connect(stopped)
        assert client("SUBSCRIBE", "a")[0] == b"subscribe"
    assert (stopped.wait(), client.read_until_closed()) == (1, b"")
    assert "cannot recover" in stopped.log and not (tmp_path / "pid").exists()


def test_a_daemon_returns_only_after_the_load(stopped):
    with loading(stopped, checkpoint_of(stopped), daemonize="yes"):
        client = connect(stopped)
        pid = client.info("server")["process_id"]
        returned_early = stopped.process.poll() is not None
    try:
        assert (returned_early, stopped.wait(), client("GET", "k")) == (False, 0, b"1")
    finally:
        os.kill(pid, signal.SIGKILL)


def test_systemd_hears_of_readiness_only_after_the_load(stopped, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "n"))
        stopped.env["NOTIFY_SOCKET"] = str(tmp_path / "n")
        with loading(stopped, checkpoint_of(stopped), supervised="systemd"):
            assert connect(stopped).error("PING") == LOADING
            with contextlib.suppress(BlockingIOError):
                while True:
                    assert b"READY" not in systemd.recv(200, socket.MSG_DONTWAIT)
        systemd.settimeout(10)
        wait_until(lambda: b"READY=1" in systemd.recv(200), "the notice")
