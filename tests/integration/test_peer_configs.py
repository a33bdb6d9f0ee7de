"""Config files as Redis and Valkey write them, and flags as their users give them."""
import grp
import hashlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import RedisServer
from tests.support.programs import is_sanitized

PEERS = ["redis", "valkey"]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "redis.conf").touch()
    return tmp_path / "redis.conf"


def setting(server, name):
    return server.client()("CONFIG", "GET", name)[1].decode()


def accepted(server, *passwords):
    """Those of the passwords that AUTH takes, on a server that must ask for one."""
    assert server.client().error("PING").startswith("NOAUTH")
    return [word for word in passwords if server.client().pipeline([("AUTH", word)]) == ["OK"]]


def user_line(password):
    digest = hashlib.sha256(password.encode()).hexdigest()
    return f"user default on sanitize-payload #{digest} ~* &* +@all\n"


@pytest.mark.redis
@pytest.mark.parametrize("peer", PEERS)
def test_every_setting_that_a_peer_lists_or_rewrites_is_taken(make_server, path, peer):
    client = make_server(path, kind=RedisServer, peer=peer, enable_debug_command="yes").client(3)
    client("CONFIG", "SET", "slowlog-max-len", 7)
    client("DEBUG", "CONFIG-REWRITE-FORCE-ALL")  # hidden settings too
    assert setting(make_server(path), "slowlog-max-len") == "7"
    path.write_bytes(b"".join(b'%s "%s"\n' % pair for pair in client("CONFIG", "GET", "*").items()))
    assert setting(make_server(path), "slowlog-max-len") == "7"


@pytest.mark.redis
@pytest.mark.parametrize("peer", PEERS)
@pytest.mark.parametrize("commands, passwords", [
    ([("CONFIG", "SET", "requirepass", "a")], ["a"]),
    ([("ACL", "SETUSER", "default", ">a", ">b", "skip-sanitize-payload")], ["a", "b"]),
    ([("CONFIG", "SET", "requirepass", "a"), ("ACL", "SETUSER", "default", "<a", ">b")], ["b"]),
])
def test_the_passwords_that_a_peer_wrote_are_those_that_work(make_server, path, peer, commands,
                                                             passwords):
    replies = make_server(path, kind=RedisServer, peer=peer).client().pipeline(
        [*commands, ("CONFIG", "REWRITE")])
    assert set(replies) == {"OK"}
    assert accepted(make_server(path), "a", "b", "") == passwords


def test_a_user_line_without_a_password_leaves_requirepass_in_force(make_server, path):
    path.write_text("requirepass a\nuser default on nopass sanitize-payload ~* &* alldbs +@all\n")
    assert accepted(make_server(path), "a", "b") == ["a"]


def test_the_flag_overrides_a_user_line(make_server, path):
    path.write_text(user_line("a"))
    assert accepted(make_server(path, requirepass="b"), "a", "b") == ["b"]


def test_a_changed_password_outlasts_the_user_line(make_server, path):
    path.write_text(user_line("a"))
    server = make_server(path)
    server.client().pipeline([("AUTH", "a"), ("CONFIG", "SET", "requirepass", "b"),
                              ("CONFIG", "REWRITE")])
    assert accepted(server, "a", "b") == ["b"]
    assert path.read_text().count("user ") == 1 and user_line("b") in path.read_text()
    server.restart()
    assert accepted(server, "a", "b") == ["b"]


@pytest.mark.parametrize("flags, rules", [
    (["--save", '""'], ""), (['--save ""'], ""), (["--save ''"], ""), (['--save=""'], ""),
    (["--save", "''"], ""), (['--save "5 6"'], "5 6"), (["--save 5 6", "--save 7 8"], "5 6 7 8")])
def test_save_may_come_with_its_quotes(make_server, flags, rules):
    assert setting(make_server(*flags), "save") == rules


@pytest.mark.parametrize("flag", ['--requirepass "top secret"', "--requirepass top secret",
                                  '--user default on ">top secret" ~* +@all'])
def test_a_password_inside_one_argument_works_and_is_hidden(make_server, flag):
    server = make_server(flag)
    assert accepted(server, "top", "top secret") == ["top secret"]
    assert b"top secret" not in Path(f"/proc/{server.pid}/cmdline").read_bytes()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("option, rules, kept", [("save", "", b"1"), ("nosave", "3600 1", None)])
def test_a_signal_saves_as_its_setting_says(make_server, how, option, rules, kept):
    server = make_server(f"--shutdown-on-{how.name.lower()}", option, "now", appendonly="no",
                         save=rules)
    server.client()("SET", "k", 1)
    server.process.send_signal(how)
    assert server.wait() == 0
    assert server.start().client()("GET", "k") == kept


def test_config_rewrite_makes_dir_absolute(make_server, path):
    path.write_text("dir data\n")
    server = make_server(path, dir=None)
    server.client()("CONFIG", "REWRITE")
    assert f"dir {server.scratch.resolve()}/data\n" in path.read_text()


def test_the_unix_socket_gets_its_group(make_server, tmp_path):
    allowed = [group for group in grp.getgrall() if os.getuid() == 0 or group.gr_gid == os.getgid()]
    server = make_server(start=False, unixsocket=tmp_path / "s", unixsocketgroup="no such")
    assert "there is no group no such" in server.start_refused().log
    server.start(unixsocketgroup=allowed[-1].gr_name)
    assert (tmp_path / "s").stat().st_gid == allowed[-1].gr_gid


def test_a_bulk_limit_beyond_the_longest_string_is_lowered(make_server):
    server = make_server(proto_max_bulk_len="4gb")
    assert setting(server, "proto-max-bulk-len") == str(1 << 30)
    assert "proto-max-bulk-len is lowered" in server.log


def test_config_rewrite_and_info_need_no_proc(make_server, path):
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c",
               'mount -t tmpfs none /proc && exec "$@"', "sh"]
    if is_sanitized() or subprocess.run([*wrapper, "true"]).returncode:
        pytest.skip("/proc cannot be hidden here, or a sanitizer needs it")
    server = make_server(path, wrapper=wrapper, timeout=7)
    assert server.client()("CONFIG", "REWRITE") == "OK" and "timeout 7" in path.read_text()
    info = server.client().info()
    assert info["used_memory_rss"] > 0 and info["executable"] == str(server.executable().resolve())
