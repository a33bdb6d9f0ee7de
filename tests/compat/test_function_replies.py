"""FUNCTION and FCALL reply as in Redis, byte for byte, and libraries move both ways."""
import pytest

from tests.support import RedisServer, encode_command

pytestmark = pytest.mark.redis

F = "function() return 1 end"
BODY = f"\nredis.register_function('f', {F})"

FIRST_LINES = [
    "", "x", " #!lua name=a", "#!", "#!lua", "#! lua name=a", "#!lua name=", "#!lua name=a-b",
    "#!lua name=a name=b", "#!lua name", "#!lua name=a flags=x", "#!js name=a", "#!js name=a-b",
    "#!js", '#!lua name="a', '#!lua name="a\\x00b"', "#!lua name=a\0", "#!LUA NAME=a\r",
    '#!lua  name="b" ', '#!lua\t"name=c"', "#!lua name='d'"]

NAMED = ["", "function_name = 'a'", f"callback = {F}", "function_name = {}", "callback = 1",
         "description = {}", "x = 1", "1, 2", "[true] = 1", f"FUNCTION_NAME = 1, Callback = {F}"]
NAMED += [f"function_name = 'a', callback = {F}, {more}" for more in [
    "description = 5", "description = ''", "flags = 1", "flags = {}", "flags = {1}", "flags = {{}}",
    "flags = {'x'}", "flags = {a = 'x'}", "flags = {'NO-WRITES', nil, 'x'}",
    "flags = {'allow-cross-slot-keys', 'no-cluster', 'allow-stale', 'allow-oom', 'no-writes'}"]]

CODE = ["x x", "return 1", "a = 1", "redis.x = 1", "local x = nil x()", "return redis[1]",
        "local function f() return 1 + f() end f()", "redis.log(0)", "redis.log(9, 'x')",
        "redis.log(redis.LOG_DEBUG, redis.REDIS_VERSION, redis.REDIS_VERSION_NUM)" + BODY,
        BODY + BODY, f"redis.register_function(('x'):rep(3) .. (... or ''), {F})"]
CODE += [f"return {name}" for name in """_G _VERSION KEYS error pcall pairs type getmetatable math
    string cjson os redis.call redis.setresp redis.sha1hex redis.REPL_ALL""".split()]
CODE += [f"redis.register_function({arguments})" for arguments in [
    "", "1", "1, 2, 3", "'a', 1", f"{{}}, {F}", f"12, {F}", f"'', {F}", f"'a b', {F}"]]
CODE += [f"redis.register_function{{{arguments}}}" for arguments in NAMED]

BODIES = [
    "error('x')", "error({err = 'A b'})", "redis.call('nope')", "return KEYS", "x = 1",
    "return redis.register_function", "return register('a', type)", "return early.call('ping')",
    "early.x = 1", "return type(redis.replicate_commands)", "getmetatable(_G).__index = 1",
    "setmetatable(_G, {})", "return loadstring('return type(redis.call)')()",
    "keys[1] = 1 return {keys, args, more}", "return redis.call('function', 'list')",
    "return redis.call('fcall', 'f', 0)", "return redis.error_reply('x')",
    "redis.call('set', 'a', 'b') return redis.call('incr', 'a')",
    "return redis.call('publish', 'a', 1)", "calls = calls + 1 return calls",
    "local t = {} for k in pairs(redis) do t[#t + 1] = k end table.sort(t) return t",
    "local t = {} for k in pairs(early) do t[#t + 1] = k end table.sort(t) return t"]

ODD_ARGUMENTS = """FUNCTION; FUNCTION x; FUNCTION LOAD x y; FUNCTION LOAD replace replace y;
    FUNCTION LIST x; FUNCTION LIST WITHCODE WITHCODE; FUNCTION LIST LIBRARYNAME;
    FUNCTION LIST LIBRARYNAME a LIBRARYNAME b; FUNCTION LIST LIBRARYNAME A*; FUNCTION STATS;
    FUNCTION KILL; FUNCTION FLUSH x; FUNCTION FLUSH sync x; FUNCTION DELETE A; FUNCTION RESTORE x;
    FUNCTION RESTORE x y; FUNCTION RESTORE x flush y; FCALL f; FCALL F 0; FCALL f x; FCALL f -1;
    FCALL f 01; FCALL f 2 a; FCALL none x; FCALL_RO f 0; FCALL_RO f x; SCRIPT FLUSH; FLUSHALL;
    FCALL f 0; DEBUG DIGEST; CONFIG SET maxmemory 1; FCALL f 0; FUNCTION LOAD x; FUNCTION DELETE a;
    FCALL f 0"""


@pytest.fixture
def compare(make_server, protocol):
    servers = make_server(appendfsync="no", enable_debug_command="yes"), make_server(
        kind=RedisServer, enable_debug_command="yes")

    def run(commands):
        requests = b"".join(map(encode_command, commands))
        ours, theirs = (each.client(protocol).exchange(requests, len(commands)) for each in servers)
        assert [found for found in zip(commands, ours, theirs) if found[1] != found[2]] == []
    return run


def test_loading_and_listing(compare):
    codes = FIRST_LINES + [line + BODY for line in FIRST_LINES]
    codes += [f"#!lua name=a\n{code}" for code in CODE]
    compare([command for code in codes for command in [
        ("FUNCTION", "LOAD", code), ("FUNCTION", "LIST", "WITHCODE"), ("FUNCTION", "FLUSH")]])


def test_calling(compare):
    compare([command for body in BODIES for flags in ("", "'no-writes'") for command in [
        ("FUNCTION", "LOAD", "REPLACE",
         "#!lua name=a\nlocal early, register, calls = redis, redis.register_function, 0\n"
         f"register{{function_name = 'f', flags = {{{flags}}}, "
         f"callback = function(keys, args, more) {body} end}}"),
        ("FCALL", "f", 1, "k", "v"), ("SCRIPT", "FLUSH"), ("FCALL_RO", "f", 0)]])


def test_conflicts_and_odd_arguments(compare):
    compare([("FUNCTION", "LOAD", f"#!lua name={name}{body}") for name, body in [
        ("a", BODY), ("a", "\nx x"), ("A", BODY), ("b", BODY.replace("'f'", "'F'"))]]
        + [command.split() for command in ODD_ARGUMENTS.split(";")])


def test_a_dump_is_restored_by_either_server(client, redis_server):
    for source, target in (client, redis_server.client()), (redis_server.client(), client):
        source("FUNCTION", "FLUSH")
        assert target("FUNCTION", "RESTORE", source("FUNCTION", "DUMP"), "FLUSH") == "OK"
        for name in "ab":
            source("FUNCTION", "LOAD", f"#!lua name={name}\n--{'padding ' * 50}\n"
                                       f"redis.register_function('{name}', {F})")
        target("FUNCTION", "LOAD", f"#!lua name=b\nredis.register_function('a', {F})")
        dump = source("FUNCTION", "DUMP")
        assert target.error("FUNCTION", "RESTORE", dump) == "ERR Library b already exists"
        assert target("FUNCTION", "RESTORE", dump, "REPLACE") == "OK"
        listed = [sorted(each("FUNCTION", "LIST", "WITHCODE")) for each in (source, target)]
        assert listed[0] == listed[1] and len(listed[0]) == 2


@pytest.mark.parametrize("full_when", ["queued", "executed"])
def test_functions_in_a_transaction_over_maxmemory(server, redis_server, full_when):
    def replies(server):
        client, operator, seen = server.client(), server.client(), {}
        for flags in "", "'allow-oom'", "'no-writes'":
            for command in "'GET', 'k'", "'SET', 'k', 1", "'DEL', 'k'":
                operator("CONFIG", "SET", "maxmemory", 0)
                client("FUNCTION", "LOAD", "REPLACE", "#!lua name=a\nredis.register_function{"
                       f"function_name = 'f', flags = {{{flags}}}, "
                       f"callback = function() return redis.call({command}) end}}")
                for call in "FCALL", "FCALL_RO":
                    operator("CONFIG", "SET", "maxmemory", int(full_when == "queued"))
                    queued = client.pipeline([["MULTI"], [call, "f", 0]])
                    operator("CONFIG", "SET", "maxmemory", 1)
                    seen[flags, command, call] = queued + client.pipeline([["EXEC"]])
        return seen
    assert replies(server) == replies(redis_server)
