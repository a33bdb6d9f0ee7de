"""Users in the aclfile and in the config file, and rename-command."""
import pytest

from tests.support import RedisServer, run_tool

AWKWARD_RULES = ["on", ">a b", "~it's", '&"q"', "%RW~*", "%R~\\x", "+select|0",
                 """("~a)" "&b'" "+get|c)")""", "(+@all -config|set)"]


@pytest.fixture
def acl(tmp_path):
    return tmp_path / "users.acl"


@pytest.fixture
def conf(tmp_path):
    return tmp_path / "redis.conf"


def works(server, *credentials):
    return server.client().pipeline([("AUTH", *credentials)]) == ["OK"]


@pytest.mark.parametrize("how", [("ACL", "SAVE"), ("CONFIG", "REWRITE")])
def test_users_come_back_as_they_were_saved(make_server, acl, conf, how):
    acl.write_text("user old on\n")
    conf.write_text(f"aclfile {acl}\n" if how[0] == "ACL" else "# mine\nuser old on\n")
    server = make_server(conf)
    client = server.client()
    for name in ("app", "", 'o"dd'):
        client("ACL", "SETUSER", name, *AWKWARD_RULES)
    client("ACL", "DELUSER", "old")
    listed = client("ACL", "LIST")
    client(*how)
    assert server.restart(acl_pubsub_default="allchannels")("ACL", "LIST") == listed
    assert works(server, "app", "a b")


def test_acl_save_keeps_the_mode_and_a_link(make_server, acl, tmp_path):
    acl.touch(0o640)
    (tmp_path / "link").symlink_to(acl)
    make_server(aclfile=tmp_path / "link").client()("ACL", "SAVE")
    assert acl.read_text().startswith("user default on") and acl.stat().st_mode & 0o777 == 0o640


def test_the_aclfile_may_be_typed_loosely(make_server, acl):
    acl.write_bytes(b"\xef\xbb\xbf# it's ours\r\n\r\n  USER\tapp  on >a\"b   ~x +GET \r\n")
    server = make_server(aclfile=acl)
    assert works(server, "app", 'a"b')
    assert server.client()("ACL", "LIST")[0].endswith(b" ~x resetchannels -@all +get")


@pytest.mark.parametrize("text, cause", [
    (b"user a\nuser a\n", ":2: Duplicate user 'a' found"),
    (b"\nuser a +nope\n", ":2: Error in applying operation '+nope': Unknown command"),
    (b"user a (+get\n", ":1: Unmatched parenthesis"), (b"app on\n", ":1: should start with user"),
    (b"user a on >my password\n", ":1: Syntax error, at word 3 after the name"),
    ("user a\u00a0on nopass\u00a0~*\n".encode(), ":1: the line has a no-break space"),
    ("user a\n".encode("utf-16"), "save it as UTF-8")])
def test_a_bad_aclfile_changes_nothing_and_stops_a_start(make_server, acl, text, cause):
    acl.write_text("user app on >p\n")
    server = make_server(aclfile=acl)
    acl.write_bytes(text)
    assert cause in server.client().error("ACL", "LOAD") and works(server, "app", "p")
    server.kill()
    refusal = server.start_refused()
    assert refusal.status == 1 and cause in refusal.log


def test_acl_load_closes_only_the_connections_that_lose_by_it(make_server, acl):
    names = ("gone", "muted", "kept")
    acl.write_text("".join(f"user {name} on nopass +@all ~* &*\n" for name in names))
    server = make_server(aclfile=acl)
    gone, muted, kept = clients = [server.client(3) for _ in names]
    for name, client in zip(names, clients):
        client.pipeline([("AUTH", name, ""), ("SUBSCRIBE", "news")])
    acl.write_text("user muted on nopass +@all &other\nuser kept on nopass +@all &new*\n")
    server.client()("ACL", "LOAD")
    assert gone.read_until_closed() == muted.read_until_closed() == b""
    assert kept("ACL", "WHOAMI") == b"kept" and kept.error("GET", "k").startswith("NOPERM")


@pytest.mark.parametrize("text, password", [
    ("user app on\n", "a"), ("user default on nopass +@all\n", "a"),
    ("user default on >b +@all\n", "b")])
def test_an_aclfile_can_replace_requirepass_but_not_drop_it(make_server, acl, text, password):
    acl.write_text(text)
    server = make_server(aclfile=acl, requirepass="a")
    assert [word for word in "ab" if works(server, word)] == [password]


def test_a_password_that_was_removed_stays_so_after_a_rewrite(make_server, conf):
    conf.write_text("requirepass a\n")
    server = make_server(conf)
    server.client().pipeline([("AUTH", "a"), ("ACL", "SETUSER", "default", "nopass"),
                              ("CONFIG", "REWRITE")])
    assert server.restart()("PING") == "PONG"


def test_an_empty_requirepass_flag_leaves_a_user_line_in_force(make_server, conf):
    conf.write_text("user default on >a +@all\n")
    assert make_server(conf, requirepass="").client().error("PING").startswith("NOAUTH")


def test_a_rewrite_overrides_the_users_of_an_included_file(make_server, acl, conf):
    acl.write_text("user changed on >a\nuser deleted on >a\n")
    conf.write_text(f"include {acl}\n")
    server = make_server(conf)
    server.client().pipeline([("ACL", "SETUSER", "changed", "<a", ">b"),
                              ("ACL", "DELUSER", "deleted"), ("CONFIG", "REWRITE")])
    server.restart()
    assert works(server, "changed", "b")
    assert not works(server, "changed", "a") and not works(server, "deleted", "a")


def test_a_default_user_from_before_channels_had_rules_keeps_them(make_server, conf):
    conf.write_text("user default on nopass ~* +@all\nuser app on nopass ~* +@all\n")
    assert [line.split()[6] for line in make_server(conf).client()("ACL", "LIST")] == [
        b"resetchannels", b"&*"]


@pytest.mark.parametrize("text, cause", [
    ("user a\nuser a", "line 2: user: Duplicate user"), ("user", "line 1: user: it needs a name"),
    ("\nuser a >hunter2 +nope", "line 2: user: Error in applying operation '+nope'"),
    ("user a #00", "exactly 64 characters"), ("user a db=0", "line 1: user: Syntax error"),
    ("user a >my hunter2", "line 1: user: Syntax error"),
    ("user a on\naclfile x", "there is an aclfile too"), ("aclfile none", "No such file"),
    ("rename-command nope hunter2", "line 1: rename-command: No such command"),
    ("rename-command get set", "already exists"), ("rename-command get", "a new one")])
def test_a_bad_line_stops_the_start(make_server, conf, text, cause):
    conf.write_text(text)
    refusal = make_server(conf, start=False).start_refused()
    assert refusal.status == 1 and cause in refusal.log and "hunter2" not in refusal.log


def test_renamed_commands_answer_to_their_new_names_only(make_server, conf):
    conf.write_text('rename-command KEYS ""\nrename-command VADD ""\n'
                    "rename-command CONFIG A-Long-Secret\nuser app on nopass +@all -config\n")
    client = make_server(conf).client()
    for command in ("KEYS", "CONFIG", ""):
        assert client.error(command, "*").startswith("ERR unknown command")
    assert "Unknown Redis command" in client.error("EVAL", "redis.call('keys', '*')", 0)
    assert client("a-long-secret", "REWRITE") == "OK" and "A-Long-Secret" in conf.read_text()
    assert b"keys" not in client("COMMAND", "LIST") and client("COMMAND", "INFO", "keys") == [None]
    assert len(client("COMMAND")) == client("COMMAND", "COUNT")
    assert b"'config|get'" in client("ACL", "DRYRUN", "app", "a-long-secret", "GET", "port")


def test_the_log_is_the_same_whatever_commands_are_called(make_server, conf):
    conf.write_text("rename-command SET put\nrename-command DEL set\nrename-command GET del\n")
    server = make_server(conf)
    server.client().pipeline([("put", "a", 1), ("put", "b", 2), ("set", "a")])
    assert server.restart()("del", "b") == b"2"
    assert "put" not in run_tool("cairn-aof", "dump", server.dir).stdout.lower()
    conf.write_text("")
    assert server.restart()("MGET", "a", "b") == [None, b"2"]


@pytest.mark.redis
def test_an_aof_that_redis_wrote_under_new_names_is_taken_over(make_server, conf):
    conf.write_text("appendonly yes\nrename-command FLUSHALL wipe\nrename-command INCR bump\n")
    redis = make_server(conf, kind=RedisServer)
    redis.client().pipeline([("SET", "old", 1), ("wipe",), ("bump", "n")])
    redis.stop()
    assert make_server(conf, dir=redis.dir).client()("MGET", "old", "n") == [None, b"1"]


# The lines that concern access in the configs that GitLab's and Bitnami's packages write.
@pytest.mark.parametrize("text, gone", [
    ('rename-command KEYS ""\n', "KEYS"),
    ('acllog-max-len 128\nrename-command FLUSHDB ""\nrename-command FLUSHALL ""\n', "FLUSHALL")])
def test_common_packagings_start(make_server, conf, text, gone):
    conf.write_text(text)
    assert make_server(conf).client().error(gone).startswith("ERR unknown command")
