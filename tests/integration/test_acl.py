"""Users and their rules on a running server. tests/compat has the exact replies."""
import hashlib

import pytest

from tests.support import ReplyError, run_tool

NO_KEY = "NOPERM No permissions to access a key"


@pytest.fixture
def log_in(server, client):
    """log_in(rules) creates the user `app` and gives a connection of it."""
    def connect(rules, protocol=2, name="app"):
        client("ACL", "SETUSER", name, "on", ">secret", *rules.split())
        user = server.client(protocol)
        user("AUTH", name, "secret")
        return user
    return connect


def refusals(client):
    entries = [dict(zip(entry[::2], entry[1::2])) for entry in client("ACL", "LOG")]
    return [tuple(it[field] for field in (b"count", b"reason", b"context", b"object"))
            for it in entries]


def test_a_refused_write_changes_nothing_and_is_logged(client, log_in):
    app = log_in("+@all %R~r:* ~w:*")
    assert app.pipeline([("MSET", "w:1", 1, "r:1", 2)] * 2) == [ReplyError(NO_KEY)] * 2
    assert app("SET", "w:2", 1) == "OK" and client("KEYS", "*") == [b"w:2"]
    assert refusals(client) == [(2, b"key", b"toplevel", b"r:1")]
    assert b" cmd=mset user=app " in client("ACL", "LOG")[0][13]
    assert client.info("stats")["acl_access_denied_key"] == 2
    assert "rejected_calls=2" in client.info("commandstats")["cmdstat_mset"]


def test_a_rule_with_a_mistake_leaves_the_user_as_it_was(client, log_in):
    app = log_in("+get ~*")
    client.error("ACL", "SETUSER", "app", "-get", "+nope")
    client.error("ACL", "SETUSER", "new", "on", "+nope")
    assert app("GET", "k") is None and client("ACL", "USERS") == [b"app", b"default"]


def test_a_queued_command_is_checked_again_at_exec(client, log_in):
    app = log_in("+@all ~* &*")
    app.pipeline([("MULTI",), ("INCR", "a"), ("SET", "b", 1), ("PUBLISH", "c", 1), ("SET", "a", 5)])
    client("ACL", "SETUSER", "app", "-incr", "resetkeys", "~a", "resetchannels")
    assert [str(reply).split("no permission to ")[-1] for reply in app("EXEC")] == [
        "execute the command or subcommand", "touch the specified keys",
        "access one of the channels used as arguments", "OK"]
    assert client("MGET", "a", "b") == [b"5", None]
    assert {context for _, _, context, _ in refusals(client)} == {b"multi"}


def test_a_script_has_the_rights_of_its_caller(client, log_in):
    app = log_in("+@all ~a")
    script = "return redis.call('SET', 'b', 1)"
    assert client("EVAL", script, 0) == "OK"
    assert app.error("EVAL", script, 0).startswith("ERR ACL failure in script: No permissions")
    assert client("EVAL", script, 0) == "OK"
    assert refusals(client) == [(1, b"key", b"lua", b"b")]


def test_a_function_has_the_rights_of_its_caller(client, log_in):
    client("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('put', "
           "function(keys, args) return redis.call('SET', args[1], 1) end)")
    app = log_in("+@all ~a")
    assert app("FCALL", "put", 0, "a") == client("FCALL", "put", 0, "c") == "OK"
    assert app.error("FCALL", "put", 0, "b").startswith("ERR ACL failure in script: No permissions")
    assert app.error("FCALL", "put", 1, "b", "a") == NO_KEY


def test_a_subcommand_of_debug_is_not_allowed_by_a_category_of_its_own(log_in):
    assert log_in("+@write ~*").error("DEBUG", "POPULATE", 1).endswith("run the 'debug' command")


def test_a_refusal_does_not_wait_out_a_pause(client, log_in):
    app = log_in("+@all ~a")
    client("CLIENT", "PAUSE", 1_000_000, "WRITE")
    assert app.error("SET", "b", 1) == NO_KEY


def test_requirepass_may_hold_any_byte(server, client):
    client("CONFIG", "SET", "requirepass", "a\0b")
    replies = server.client().pipeline([("AUTH", "a"), ("AUTH", "a\0b")])
    assert str(replies[0]).startswith("WRONGPASS") and replies[1] == "OK"


def test_sort_looks_up_other_keys_only_for_who_may_read_all(client, log_in):
    client.pipeline([("RPUSH", "list", 1), ("SET", "hidden:1", "x")])
    app = log_in("+sort ~list (+get ~*)")
    assert "GET option of SORT denied" in app.error("SORT", "list", "GET", "hidden:*")
    assert "BY option of SORT denied" in app.error("SORT", "list", "BY", "hidden:*")
    assert app("SORT", "list", "BY", "nosort") == [b"1"]
    client("ACL", "SETUSER", "app", "%R~*")
    assert app("SORT", "list", "GET", "hidden:*") == [b"x"]


def test_a_blocked_client_that_has_lost_its_key_gets_nothing(client, log_in, block):
    app = log_in("+@all ~*")
    app.send("BLPOP", "jobs", 0)
    next_in_line = block("BLPOP", "jobs", 0)
    client("ACL", "SETUSER", "app", "resetkeys")
    client("RPUSH", "jobs", "a", "b")
    assert app.read() == ReplyError(NO_KEY) and next_in_line.read() == [b"jobs", b"a"]
    assert client("LRANGE", "jobs", 0, -1) == [b"b"]


@pytest.mark.parametrize("command, name", [("SUBSCRIBE", "a:1"), ("SSUBSCRIBE", "a:1"),
                                           ("PSUBSCRIBE", "a:*")])
def test_a_subscriber_is_closed_when_it_loses_its_channel(client, log_in, command, name):
    app = log_in("+@all &a:*")
    app(command, name)
    client("ACL", "SETUSER", "app", "resetchannels", "(&a:*)")
    assert app("PING") == [b"pong", b""]
    client("ACL", "SETUSER", "app", "clearselectors", "&b:*")
    assert app.read_until_closed() == b""


def test_deleting_a_user_closes_its_connections_and_ends_its_transaction(client, log_in):
    app, other = log_in("+@all ~*"), log_in("")
    replies = app.pipeline([("MULTI",), ("ACL", "DELUSER", "app"), ("SET", "k", 1), ("EXEC",)])
    assert replies[-1] == [1, ReplyError("NOAUTH Authentication required.")]
    assert app.read_until_closed() == other.read_until_closed() == b""
    assert client("DBSIZE") == 0


def test_client_kill_and_reset_go_by_the_user(client, log_in):
    app, other = log_in("+@all"), log_in("")
    assert other.pipeline([("RESET",), ("ACL", "WHOAMI")]) == ["RESET", b"default"]
    assert client("CLIENT", "KILL", "USER", "app") == 1
    assert app.read_until_closed() == b"" and other("PING") == "PONG"


def test_the_log_names_the_user_of_each_write(server, client, log_in):
    app = log_in("+@all ~*")
    app.pipeline([("SET", "mine", 1), ("AUTH", "default", ""), ("SET", "theirs", 1)])
    shown = run_tool("cairn-aof", "dump", server.dir, "--user", "app").stdout
    assert "mine" in shown and "theirs" not in shown


def test_the_acl_log_keeps_to_its_length(client, log_in):
    app = log_in("+get")
    client("CONFIG", "SET", "acllog-max-len", 2)
    app.pipeline([("GET", key) for key in ("a", "b", "c" * 100_000)])
    assert [len(it[3]) for it in refusals(client)] == [16384, 1]


@pytest.mark.parametrize("rules, cause", [
    (["~" + "x" * 5000], "longer than 4096"), ([f"~{n}" for n in range(16385)], "more than 16384"),
    (["+get|a b"], "Syntax error"), (["(~a'b)"], "Syntax error")], ids=range(4))
def test_rules_past_a_limit_or_unfit_for_a_file_are_refused(client, rules, cause):
    assert cause in client.error("ACL", "SETUSER", "app", *rules)


def test_no_password_is_shown_anywhere(make_server, tmp_path):
    (tmp_path / "users.acl").write_text("")
    server = make_server("--rename-command", "config", "cfg", aclfile=tmp_path / "users.acl",
                         loglevel="debug", slowlog_log_slower_than=0)
    monitor, client = server.client(), server.client()
    monitor("MONITOR")
    shown = client.pipeline([
        *(("ACL", "SETUSER", "u", *rules) for rules in (
            [">hunter2"], ["<hunter2x"], ["#hunter2"], ["!hunter2"], ["(>hunter2)"],
            ["(+get", ">hunter2", ")"], ["(>hunter2"], ["(+get '>hunter2')"])),
        ("AUTH", "u", "hunter2"), ("HELLO", 2, "AUTH", "u", "hunter2"),
        ("ACL", "DRYRUN", "u", "AUTH", "hunter2"), ("CONFIG", "SET", "requirepass", "hunter2"),
        ("ACL", "SAVE"), ("ACL", "LIST"), ("ACL", "LOG"), ("SLOWLOG", "GET", -1)])
    saved = (tmp_path / "users.acl").read_text()
    (tmp_path / "users.acl").write_text("user u >my hunter2\n")
    shown.append(client.error("ACL", "LOAD"))
    server.stop()
    assert hashlib.sha256(b"hunter2").hexdigest() in saved
    assert "hunter2" not in f"{shown} {monitor.read_until_closed()} {server.log} {saved}"


@pytest.mark.parametrize("request_text", [
    "HELLO 3 AUTH u my hunter2", "cfg SET requirepass my hunter2 x", "cfg SET masterauth=hunter2 x",
    "cfg SET requirepass my hunter2", "CONFIG requirepass hunter2",
    "COMMAND GETKEYS MIGRATE h 1 k 0 1 AUTH hunter2", "COMMAND GETKEYSANDFLAGS AUTH hunter2",
    "MIGRATE 127.0.0.1 {port} k 0 1 KEYS a AUTH2 u hunter2",
    "MIGRATE 127.0.0.1 {port} AUTH hunter2 0 1"])
def test_a_password_in_an_odd_place_is_not_shown(make_server, request_text):
    server = make_server("--rename-command", "config", "cfg", slowlog_log_slower_than=0)
    monitor = server.client()
    monitor("MONITOR")
    shown = server.client().pipeline([request_text.format(port=server.port).split(),
                                      ("SLOWLOG", "GET", -1)])
    server.stop()
    assert "(redacted)" in str(shown)
    assert "hunter2" not in f"{shown} {monitor.read_until_closed()}"


def test_hello_shows_the_name_that_follows_a_password(server, client):
    client("MONITOR")
    server.client()("HELLO", 2, "AUTH", "default", "hunter2", "SETNAME", "me")
    assert client.read().endswith('"AUTH" "(redacted)" "(redacted)" "SETNAME" "me"')


@pytest.mark.parametrize("line, flag", [
    ("requirepass>hunter2", "--daemonize=no"), ("", "--requirepass:hunter2"),
    ("", "-requirepass=hunter2"), ("", "requirepass hunter2")])
def test_a_password_joined_to_its_setting_is_not_shown(make_server, tmp_path, line, flag):
    (tmp_path / "conf").write_text(line)
    log = make_server(tmp_path / "conf", flag, start=False).start_refused().log
    assert "requirepass" in log and "hunter2" not in log
