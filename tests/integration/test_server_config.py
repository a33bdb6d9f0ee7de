"""Config files and flags, CONFIG, and the server as a process."""
import os
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import Client, run_tool, wait_until
from tests.support.programs import ROOT
from tests.support.tls import Authority


@pytest.fixture
def conf(tmp_path):
    """conf(text) writes a config file and gives its path."""
    def write(text, name="redis.conf"):
        path = tmp_path / name
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path
    return write


def settings(server, *names):
    found = server.client(3)("CONFIG", "GET", *names)
    return {name.decode(): value.decode() for name, value in found.items()}


@pytest.mark.parametrize("start, ending", [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_a_file_is_read_however_it_was_saved(make_server, conf, start, ending):
    lines = ["MaxMemory 2GB", "", "  # it's a comment", "\tappendfsync  'everysec' ", "save 900 1",
             "save 60 10", "timeout 5", "timeout 6", r'syslog-ident "a \x41\"#"']
    server = make_server(conf(start + ending.join(lines)))
    assert settings(server, "maxmemory", "appendfsync", "save", "timeout", "syslog-ident") == {
        "maxmemory": str(2 << 30), "appendfsync": "everysec", "save": "900 1 60 10", "timeout": "6",
        "syslog-ident": 'a A"#'}


def test_flags_override_the_file_and_what_it_includes(make_server, conf, tmp_path):
    conf("timeout 1\nmaxclients 11\ndatabases 3", "a.part")
    conf("timeout 2", "b.part")
    path = conf(f"save 1 1\ninclude {tmp_path}/*.part\ninclude {tmp_path}/*.none\nmaxclients 12")
    server = make_server(path, "--databases=4", "--save", 5, 6, "--save", "7 8",
                         "--loglevel verbose")
    assert settings(server, "timeout", "maxclients", "databases", "save", "loglevel") == {
        "timeout": "2", "maxclients": "12", "databases": "4", "save": "5 6 7 8",
        "loglevel": "verbose"}


@pytest.mark.parametrize("line, message", [
    ("requirepas hunter2", "line 2: requirepas: no such directive"),
    ("requirepass=hunter2", "line 2: requirepass=: no such directive"),
    ("requirepass\u00a0hunter2", "no such directive"),
    ('requirepass "hunter2', "line 2: unbalanced quotes"),
    ("requirepass hunter2 x", "line 2: requirepass: it takes one value, not 2"),
    ("timeout 1 # why", "a comment needs a line of its own"),
    ("maxmemory", "line 2: maxmemory: it needs a value"),
    ("port 70000", "line 2: port: argument must be between 0 and 65535"),
    ("\x1b[2Jx 1", r"\x1b[2Jx: no such directive"),
    ("include missing.conf", "line 2: include: cannot open missing.conf"),
    ("include redis.conf", "does one include itself?"),
    ("import-mode yes", "would go on expiring"),
    ("rdma-port 6380", "no RDMA"),
    ("cluster-enabled yes", "no cluster mode"),
    ("p\0o\0", "save it as UTF-8"),
])
def test_a_bad_or_dangerous_line_stops_the_start(conf, tmp_path, line, message):
    conf(f"port 0\n{line}\n")
    done = run_tool("cairn-server", "redis.conf", status=1, cwd=tmp_path)
    assert message in done.stderr
    assert "hunter2" not in done.stderr
    assert not (tmp_path / "cairn-data").exists()


@pytest.mark.parametrize("arguments, status, message", [
    (["--prot", 1], 2, "--prot: no such directive"),
    (["--port"], 2, "--port: it needs a value"),
    (["-p", 1], 2, "expected --name before '-p'"),
    (["missing.conf"], 1, "cannot open missing.conf"),
    (["--port", 0], 1, "nothing to listen on"),
    (["--port", 0, "--logfile", "no/such/file"], 1, "cannot open the logfile"),
    (["--help"], 0, "Usage: cairn-server"),
    (["-v"], 0, "cairn-server 0."),
])
def test_the_command_line_explains_itself(tmp_path, arguments, status, message):
    done = run_tool("cairn-server", *arguments, status=status, cwd=tmp_path)
    assert message in done.stdout + done.stderr


def test_the_file_may_come_on_the_standard_input(tmp_path):
    done = run_tool("cairn-server", "-", input="port 0\ntypo 1\n", status=1, cwd=tmp_path)
    assert "line 2: typo" in done.stderr


def test_directives_without_meaning_are_named_once(make_server, conf):
    server = make_server(conf("hz 10\nHZ 20\ndynamic-hz no\ncluster-enabled no\ntls-port 0\n"))
    client = server.client()
    for name in "hz", "activedefrag", "activedefrag":
        assert client("CONFIG", "SET", name, "1") == "OK"
    assert "no meaning in cairn: hz, dynamic-hz\n" in server.log
    assert (server.log.count(" hz"), server.log.count("activedefrag")) == (1, 1)


def test_config_get_tells_how_cairn_behaves_whatever_was_asked_for(make_server):
    server = make_server(lazyfree_lazy_expire="no")
    assert settings(server, "lazyfree-lazy-expire", "tls-port", "rdma-bind") == {
        "lazyfree-lazy-expire": "yes", "tls-port": "0"}


def test_ignored_directives_read_back_as_they_were_set(make_server):
    server = make_server(repl_backlog_size="2mb", activedefrag="no")
    server.client()("CONFIG", "SET", "ActiveDefrag", "yes", "bio-cpulist", "1k")
    server.client().error("CONFIG", "SET", "repl-backlog-ttl", 1, "maxmemory", "lots")
    assert settings(server, "repl-backlog-*", "activedefrag", "bio-cpulist") == {
        "repl-backlog-size": "2097152", "repl-backlog-ttl": "3600", "activedefrag": "yes",
        "bio-cpulist": "1k"}
    server.stop()


@pytest.mark.redis
def test_every_setting_of_redis_can_be_read_and_given_its_default(server, client, redis_server):
    theirs = settings(redis_server, "*")
    assert not set(theirs) - set(settings(server, "*"))
    for name in set(theirs) - {"port", "bind"}:
        request = [("CONFIG", "SET", name, theirs[name])]
        if client.pipeline(request) != ["OK"]:
            with redis_server.client() as redis:
                assert redis.pipeline(request) != ["OK"], name


@pytest.mark.redis
def test_every_directive_of_redis_is_known(make_server, redis_server, conf):
    own = {"dir", "port", "replicaof", "slaveof"}
    lines = [f'{name} "{value}"' for name, value in settings(redis_server, "*").items()
             if name not in own]
    server = make_server(conf("\n".join(lines)))
    assert settings(server, "appendfsync") == {"appendfsync": "everysec"}


@pytest.mark.redis
@pytest.mark.parametrize("password", ["", "secret"])
def test_a_file_that_redis_has_rewritten_works(make_server, redis_server, conf, password):
    redis_server.stop()
    redis_server.arguments = [path := conf("")]
    redis = redis_server.start().client()
    redis.pipeline([("CONFIG", "SET", "requirepass", password), ("CONFIG", "REWRITE")])
    assert "user default" in path.read_text()
    client = make_server(path).client()
    assert ("NOAUTH" in str(client.pipeline([("PING",)]))) == bool(password)


def test_the_example_gives_the_defaults(make_server, server):
    example = settings(make_server(ROOT / "packaging/cairn.conf"), "*")
    assert {name for name, _ in example.items() ^ settings(server, "*").items()} == {"port", "dir"}
    assert (example["bind"], example["appendfsync"]) == ("127.0.0.1 -::1", "always")


@pytest.mark.parametrize("text, flags, rules", [
    ("appendonly no", [], "3600 1 300 100 60 10000"),
    ("", ["--appendonly", "no"], "3600 1 300 100 60 10000"),
    ("appendonly no", ["--appendonly", "yes"], "3600 1"),
    ("save 3600 1", ["--appendonly", "no"], "3600 1"),
    ('appendonly no\nsave ""', [], ""),
])
def test_without_the_log_save_has_the_default_of_redis(make_server, conf, text, flags, rules):
    assert settings(make_server(conf(text), *flags), "save") == {"save": rules}


@pytest.mark.parametrize("text, change", [("appendonly no", ("save", "3600 1")),
                                          ("appendonly no", ("appendonly", "yes")),
                                          ("", ("appendonly", "no"))])
def test_config_rewrite_keeps_save_whatever_its_default_becomes(make_server, conf, text, change):
    server = make_server(conf(text))
    server.client().pipeline([("CONFIG", "SET", *change), ("CONFIG", "REWRITE")])
    before = settings(server, "save")
    server.restart()
    assert settings(server, "save") == before


OWN_NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-c",
               'ip link set lo up && ip address add 192.0.2.1/32 dev lo && exec "$@"', "sh"]
PING = """import socket, ssl, sys
s = socket.create_connection((sys.argv[1], int(sys.argv[2])), 10)
if sys.argv[3:]:
    s = ssl.create_default_context(cafile=sys.argv[3]).wrap_socket(s, server_hostname="127.0.0.1")
with s:
    s.sendall(b"PING\\r\\n")
    print(s.recv(100).decode())"""


@pytest.mark.parametrize("given, remote_reply", [({}, "-DENIED"), ({"requirepass": "p"}, "-NOAUTH"),
                                                 ({"protected_mode": "no"}, "+PONG")])
def test_protected_mode_refuses_other_machines(make_server, tmp_path, given, remote_reply):
    """In a network namespace, an address that is not loopback's stands for another machine."""
    probe = subprocess.run([*OWN_NETWORK, "true"], capture_output=True, text=True)
    if probe.returncode:
        pytest.skip(f"a network namespace cannot be set up here: {probe.stderr}")
    server = make_server(start=False, wrapper=OWN_NETWORK, bind="*", **given)
    authority = Authority(tmp_path / "tls")
    authority.secure(server).spawn(tls_auth_clients="no")
    wait_until(lambda: "Ready to accept" in server.log, "the server to start")

    def ping(*arguments):
        return subprocess.check_output(
            ["nsenter", "--target", str(server.pid), "--user", "--net", "--preserve-credentials",
             sys.executable, "-c", PING, *map(str, arguments)], text=True)
    for way in [server.port], [server.settings["tls_port"], authority.root.cert]:
        assert ping("192.0.2.1", *way).startswith(remote_reply)
        assert not ping("127.0.0.1", *way).startswith("-DENIED")


def test_config_set_changes_all_or_nothing(server, client):
    client.error("CONFIG", "SET", "timeout", 9, "appendfsync", "no", "maxmemory", "lots")
    assert settings(server, "timeout", "appendfsync") == {"timeout": "0", "appendfsync": "always"}
    client("CONFIG", "SET", "timeout", 9, "appendonly", "no")
    assert (settings(server, "timeout"), client.info()["aof_enabled"]) == ({"timeout": "9"}, 0)


def test_a_client_cannot_choose_where_files_go(client, tmp_path):
    for name in "dir", "dbfilename", "logfile", "pidfile", "unixsocket":
        assert "can't set" in client.error("CONFIG", "SET", name, str(tmp_path / "x"))


def test_config_rewrite_touches_only_what_changed(make_server, conf):
    path = conf("# mine\r\nTimeout 5\r\nhz 10\r\nsave 1 2\r\nsave 3 4\r\nmaxmemory 1GB")
    path.chmod(0o640)
    server = make_server(path)
    server.client().pipeline([("CONFIG", "SET", "save", "5 6", "requirepass", "a b\nport 1"),
                              ("CONFIG", "REWRITE"), ("CONFIG", "REWRITE")])
    assert path.read_bytes().decode().split("\r\n") == [
        "# mine", "Timeout 5", "hz 10", "save 5 6", "maxmemory 1GB", f"port {server.port}",
        r'requirepass "a b\nport 1"', f"dir {server.dir}", ""]
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert server.restart()("AUTH", "a b\nport 1") == "OK"


def test_config_rewrite_wins_over_an_included_file(make_server, conf):
    server = make_server(conf(f"timeout 1\ninclude {conf('timeout 2', 'a')}\n"
                              f"include {conf('save 1 2', 'b')}\n"))
    server.client().pipeline([("CONFIG", "SET", "timeout", 30, "save", "3 4"),
                              ("CONFIG", "REWRITE")])
    server.restart()
    assert settings(server, "timeout", "save") == {"timeout": "30", "save": "3 4"}


def test_a_unix_socket_serves_survives_a_kill_and_is_removed(make_server, tmp_path):
    path = tmp_path / "s"
    server = make_server(port=0, unixsocket=path, unixsocketperm=660)
    assert stat.S_IMODE(path.stat().st_mode) == 0o660
    assert b" flags=U " in server.restart()("CLIENT", "INFO")
    server.stop()
    assert not path.exists()


def test_a_second_server_takes_nothing_from_the_first(make_server, tmp_path):
    files = {"unixsocket": tmp_path / "s", "pidfile": tmp_path / "pid"}
    first = make_server(**files)
    for clash in {"dir": first.dir}, {"port": first.port}, {}:
        assert make_server(start=False, **files, **clash).start_refused().status == 1
        assert files["pidfile"].read_text() == f"{first.pid}\n"
        with Client(files["unixsocket"]) as client:
            assert client.info("server")["process_id"] == first.pid


def test_a_file_in_the_place_of_the_socket_is_kept(make_server, conf):
    path = conf("precious")
    assert "cannot listen" in make_server(start=False, unixsocket=path).start_refused().log
    assert path.read_text() == "precious"


def test_the_logfile_is_in_dir_and_may_be_rotated(make_server):
    server = make_server(logfile="server.log", loglevel="verbose")
    log = server.dir / "server.log"
    assert "Ready to accept connections" in log.rename(server.scratch / "old.log").read_text()
    server.process.send_signal(signal.SIGHUP)
    server.client().pipeline([("CONFIG", "SET", "loglevel", "warning")])
    server.stop()
    assert "Accepted 127.0.0.1" in log.read_text() and "Received SIGTERM" in log.read_text()
    assert "ready to exit" not in log.read_text()
    assert server.log == ""


def test_a_daemon_returns_when_ready_and_reports_failure(make_server, tmp_path):
    pidfile = tmp_path / "pid"
    server = make_server(start=False, daemonize="yes", pidfile=pidfile)
    server.spawn()
    assert server.wait() == 0
    pid = int(pidfile.read_text())
    try:
        assert server.client().info("server")["process_id"] == pid == os.getsid(pid)
        refusal = server.start_refused()
        assert (refusal.status, "cannot listen" in refusal.log) == (1, True)
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not Path(pidfile).exists(), "the daemon to end")


def test_systemd_hears_of_readiness_and_stopping(make_server, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "n"))
        systemd.settimeout(10)
        server = make_server(supervised="auto", daemonize="yes",
                             env={"NOTIFY_SOCKET": str(tmp_path / "n")})
        assert b"READY=1" in systemd.recv(200)
        server.stop()
        assert systemd.recv(200) == b"STOPPING=1"
