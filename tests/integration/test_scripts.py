"""Lua scripts: the API as Redis has it, the sandbox, the limits, and durability."""
import hashlib

import pytest

from tests.support import ReplyError, wait_until

SAME_AS_REDIS = [
    "return {1, {err='x y'}, 3.9, true, false, {ok='a'}, nil, 4}",
    "return {{double=3.5}, {big_number='12'}, {map={a=1}}, {set={a=1}}}",
    "return {verbatim_string={format='md', string='x'}}",
    "return {KEYS[1], ARGV[1], #KEYS, #ARGV, 1e100, -0.5}",
    "redis.setresp(3) return {true, false}",
    "redis.setresp(3) redis.call('zadd', 'z', 1.5, 'm') redis.call('hset', 'h', 'f', 'v') "
    "return {redis.call('zscore', 'z', 'm'), redis.call('hgetall', 'h'), redis.call('get', 'no')}",
    "return {redis.call('echo', 1e15), redis.call('echo', 0.1), redis.call('echo', 1e20), "
    "redis.call('echo', 7368140589133824), redis.call('get', 'no'), redis.call('ping')}",
    "return x", "x = 1", "redis.x = 1", "error('boo')", "error({err='MY bad'})", "error({})",
    "error(true)", "error({err=5})", "loadstring('\\nerror(1)', '=inner')()", "coroutine.yield()",
    "local function f()\nreturn redis.call('nope')\nend\nreturn f()", "rawset(redis, 'x', 1)",
    "local f = coroutine.wrap(function() end) f() f()",
    "coroutine.wrap(function() error('x') end)()",
    "coroutine.wrap(function() redis.call('nope') end)()", "coroutine.resume(1)",
    "redis.set_repl()", "redis.set_repl(9)", "redis.acl_check_cmd('get')", "return _G[1]",
    "local t = {} t[1] = t return cjson.encode(t)", "return cjson.decode(('['):rep(1001))",
    "error()", "return +", "return redis.call()", "return redis.call('nope')",
    "return redis.pcall('nope')", "return redis.call('get')", "return redis.call('get', {})",
    "return redis.call('multi')", "return {pcall(redis.call, 'nope')}",
    "redis.call('set', 's', 'v')\n\nredis.call('lpush', 's', 1)\nreturn 1",
    "return redis.call('blpop', 'none', 0)",
    "return redis.error_reply('x')", "return redis.error_reply('-MY x')",
    "return redis.error_reply()", "return redis.status_reply('FINE')", "return redis.sha1hex('')",
    "redis.setresp(4)", "redis.log(9, 'a')", "return redis.replicate_commands()",
    "return {redis.REDIS_VERSION, redis.REDIS_VERSION_NUM, redis.REPL_ALL, redis.LOG_WARNING}",
    "local text = cjson.encode(type)",
    "return cjson.encode({[1] = 1, [4] = 4})",
    "return {pcall(cjson.encode, {[1e9] = 1})}",
    "return {(pcall(cjson.encode)), (pcall(cjson.encode, 1, 2)), cjson.encode(nil)}",
    "return cjson.encode({1, 2.5, 'a/b', {k=cjson.null}, {}})",
    "local t = cjson.decode('{\"a\": [1, \"\\\\u00e9\", true]}') return t.a",
    "return cmsgpack.pack({1, -200, 1.5, 0.1, 'abc', {k=false}, {}, 2^40}, string.rep('x', 40))",
    "return {cmsgpack.unpack(cmsgpack.pack({1, {2, 'b'}}, 7))}",
    "return {cmsgpack.unpack_one('\\1\\2')}", "return {cmsgpack.unpack_limit('\\1\\2', 5, 1)}",
    "local v = cmsgpack.unpack('\\146')", "local v = cmsgpack.unpack('\\193')",
    "return #cmsgpack.unpack(('\\145'):rep(100) .. '\\1')",
    "local v = cmsgpack.unpack('\\221\\255\\255\\255\\255')",
    "local t = {-1, -33, -129, -2^15 - 1, -2^31 - 1, 128, 256, 2^16, 2^32, ('x'):rep(300), true} "
    "return cmsgpack.unpack(cmsgpack.pack(t))",
    "redis.call('sadd', 'set', 'b', 'c', 'a') return redis.call('sort', 'set', 'by', 'nosort')",
    "redis.setresp(3) return redis.call('increx', 'huge', 'byfloat', '1e400')",
    "return {redis.pcall('zadd', 'tiny', '2e-324', 'm'), redis.pcall('zadd', 'tiny', '1e-343', 1)}",
    "return {xpcall(function() error('x', 0) end, function(e) return e .. 'y' end)}",
    "local f = coroutine.wrap(function(a) return coroutine.yield(a + 1) end) return {f(1), f(5)}",
    r"""return {'a\.\-\x41\z b\\.\'\65\n', "'\[", [[\.]], [=[]]'\.]=]} -- it's \.""",
    "--[[ ' ]] -- \"\nlocal t = {'\\%'} return t[1] .. '\\%'", "redis.debug(1) redis.breakpoint()",
    "return {bit.band(12, 10), bit.tohex(255), string.format('%5.2f', math.pi), unpack({1, 2})}",
    "local t = {3, 1} table.insert(t, 2) table.sort(t) return {table.concat(t), table.getn(t)}",
    "return loadstring('return 1 + 1')()",
    "return struct.pack('bBhH>iIlL<Tfd', -1, 300.7, -2, 3, -4, 5, -2^40, 2^63, 1/0, 1.5, 0.1)",
    "return struct.pack('>i3 I10 !bxi!4bd sc0c2c', -2, -2, 1, 2, 3, 4, 'ab', 'cd', 'efg', 'hi')",
    "return {struct.size('!bd'), struct.size('!2blc5'), struct.size('xi3I32'), struct.size('')}",
    "local f = '>i3<I3!hi10lfds' "
    "return {struct.unpack(f, struct.pack(f, -2, -1, -3, -4, 2^40, 8, 9, 'x'))}",
    r"return {struct.unpack('bxc0s', '.\2.abcd\0e', 2)}", "return {struct.unpack('!h', 'abcd', 2)}",
    r"local nan = struct.unpack('d', ('\255'):rep(8)) return {type(nan), nan ~= nan}",
    *(f"local v = struct.{call}" for call in [
        "size('s')", "size('c0')", "size('i33')", "size('!3')", "size('c99999999999')",
        "pack('=b', 1)", "pack('b', 'x')", "unpack('c0', 'a')", "unpack('s', 'abc')",
        "unpack('i', 'abc')", r"unpack('bc0', '\255a')", "unpack('b', 'abc', 0)",
        "unpack('b', 'abc', -1)", "unpack('!bi', 'ab')"]),
    "#!lua\nreturn 1", "#!lua flags=no-writes\nredis.call('set', 'a', 1)",
    "return redis.call('pfcount', 'none')", "#!lua flags=no-writes\nredis.call('pfcount', 'none')",
    "#!lua flags=odd\nreturn 1", "#!js\nreturn 1", "#!lua x=1\nreturn 1", "#!lua",
]


@pytest.mark.redis
def test_scripts_answer_as_in_redis(server, redis_server, protocol):
    ours, theirs = server.client(protocol=protocol), redis_server.client(protocol=protocol)
    commands = [(name, script, 1, "key", "arg")
                for script in SAME_AS_REDIS for name in ("EVAL", "EVAL_RO")]
    for command, actual, expected in zip(commands, ours.pipeline(commands),
                                         theirs.pipeline(commands)):
        assert actual == expected, command


def test_the_cache_keeps_loaded_scripts_and_only_the_last_evaluated(client):
    sha = hashlib.sha1(b"return 7").hexdigest()
    assert client.error("EVALSHA", sha, 0).startswith("NOSCRIPT")
    assert client("SCRIPT", "LOAD", "return 7") == sha.encode()
    client.pipeline(("EVAL", f"return {i}.0", 0) for i in range(600))
    assert client("EVALSHA", sha.upper(), 0) == 7
    shas = [hashlib.sha1(b"return %d.0" % i).hexdigest() for i in (0, 599)]
    assert client("SCRIPT", "EXISTS", *shas) == [0, 1]
    client("SCRIPT", "FLUSH")
    assert client("SCRIPT", "EXISTS", sha) == [0]


@pytest.mark.parametrize("scripts, error", [
    ([f"return {name}" for name in "io debug ffi jit require package dofile loadfile print "
      "getfenv setfenv newproxy".split()], "nonexistent global variable"),
    (["_G.x = 1", "rawset(_G, 'x', 1)", "rawset(redis, 'call', 1)", "table.insert(math, 1)",
      "string.len = nil", "loadstring('x = 1')()", "KEYS = {}", "cjson.encode = 1",
      "setmetatable(_G, nil)", "setmetatable(redis, {})", "getmetatable('').__index.len = nil",
      "server.call = nil", "os.clock = nil"], "readonly"),
    (["getmetatable(_G).__index.x = 1"], "attempt to index"),
    (["return string.dump(function() end)", "os.exit()", "os.getenv('HOME')"], "attempt to call"),
    (["\x1bLuaQ\x00", "assert(loadstring('\\27LuaQ\\0'))"], "unexpected symbol"),
    (["redis.set_repl(redis.REPL_NONE)"], "every write is logged"),
    (["local t = {} t[1] = t return t"], "stack limit"),
    (["local function f() return 1 + f() end return f()"], "stack overflow"),
    (["local function f() string.gsub('a', 'a', f) end f()",
      "local function f() coroutine.wrap(f)() end f()",
      "local function f() table.sort({1, 2}, f) end f()"], "C stack overflow"),
    (["local f = type for i = 1, 1e5 do f = coroutine.wrap(f) end f(1)"], "Lua function expected"),
    (["cmsgpack.unpack(('\\145'):rep(1e5))"], "nested too deeply"),
])
def test_the_sandbox_refuses(client, scripts, error):
    for script in scripts:
        assert error in client.error("EVAL", script, 0), script
    assert client("EVAL", "return redis.call('echo', ('ab'):len())", 0) == b"2"


def test_a_script_cannot_take_unbounded_memory(make_server):
    client = make_server(script_max_memory="4mb", max_reply_size="1mb").client()
    doubled = "local t = {'x'} for i = 1, %d do t = {t, t, t, t} end return "
    for script in ["local t = {} for i = 1, 1e9 do t[i] = i .. 'x' end", "return ('x'):rep(1e9)",
                   doubled % 40 + "cjson.encode(t)", doubled % 14 + "cmsgpack.pack(t)",
                   "return cjson.encode(('\\1'):rep(5e5))",
                   "local s = ('x'):rep(8e5) return struct.pack('sss', s, s, s)",
                   "cjson.encode_sparse_array(false, 0) return cjson.encode({[1e9] = 1})"]:
        assert "script-max-memory" in client.error("EVAL", script, 0), script
    assert "max-reply-size" in client.error("EVAL", doubled % 40 + "t", 0)
    assert client("EVAL", "return #('x'):rep(1e5)", 0) == 100000


@pytest.mark.parametrize("script", [
    "return cmsgpack.unpack('\\221\\1\\0\\0\\0' .. ('\\144'):rep(2e5))",
    "local t = {} pcall(function() while true do t = {t} end end) error('x')",
    "local t = {} while true do t = {t, coroutine.create(function() end)} end",
])
def test_the_interpreter_recovers_from_running_out_of_memory(make_server, script):
    client = make_server(script_max_memory="4mb").client()
    for _ in range(2):
        assert "script-max-memory" in client.error("EVAL", script, 0)
    assert client("EVAL", "return #('x'):rep(1e6)", 0) == 1000000


def start_runaway(server, script):
    runner, other = server.client(), server.client()
    runner.send("EVAL", script, 0)
    wait_until(lambda: str(other.pipeline([("PING",)])[0]).startswith("BUSY"))
    return runner, other


@pytest.mark.parametrize("catching", ["pcall(spin)", "xpcall(spin, spin)",
                                      "coroutine.resume(coroutine.create(spin))", "load(spin)",
                                      "local function f() while true do "
                                      "pcall(string.gsub, 'a', 'a', f) end end f()"])
def test_a_runaway_script_can_be_killed_however_it_catches_errors(make_server, catching):
    server = make_server(busy_reply_threshold=10)
    runner, other = start_runaway(
        server, f"local function spin() while true do end end while true do {catching} end")
    assert other("SCRIPT", "KILL") == "OK"
    assert "Script killed by user" in str(runner.read())
    assert runner("EVAL", "for i = 1, 10 do end return 1", 0) == 1
    assert other.error("SCRIPT", "KILL").startswith("NOTBUSY")


def test_a_runaway_script_that_wrote_is_unkillable_and_leaves_nothing(make_server):
    server = make_server(busy_reply_threshold=10)
    server.client()("SET", "k", "before")
    _, other = start_runaway(server, "redis.call('set', 'k', 'half') while true do end")
    assert other.error("SCRIPT", "KILL").startswith("UNKILLABLE")
    other.send("SHUTDOWN", "NOSAVE")
    assert server.wait() == 0
    assert server.start().client()("GET", "k") == b"before"


def test_writes_survive_a_kill_even_those_of_a_script_that_failed(server, client):
    client("EVAL", "redis.call('select', 2) redis.call('set', 'r', math.random(1e9))", 0)
    client.error("EVAL", "redis.call('incr', 'n') redis.call('lpush', 'n', 1)", 0)
    reads = [("GET", "n"), ("SELECT", 2), ("GET", "r")]
    before = client.pipeline(reads)
    assert before[0] == b"1" and before[2].isdigit()
    server.kill()
    assert server.start().client().pipeline(reads) == before


def test_a_script_wakes_a_blocked_client_once_it_has_ended(server, client):
    waiter = server.client()
    waiter.send("BZPOPMIN", "z", 0)
    client.wait_for_blocked()
    client("EVAL", "redis.call('zadd', 'z', 2, 'b') redis.call('zadd', 'z', 1, 'a')", 0)
    assert waiter.read() == [b"z", b"a", b"1"]


def test_over_maxmemory_only_the_first_write_is_refused(client):
    client("SET", "data", "v")
    client("CONFIG", "SET", "maxmemory", 1)
    assert client.error("EVAL", "redis.call('set', 'k', 1)", 0).startswith("OOM")
    assert client("EVAL", "redis.call('del', 'k') return redis.call('incr', 'k')", 0) == 1
    assert client.pipeline([("EVAL", "#!lua\nreturn 1", 0)]) == [
        ReplyError("OOM command not allowed when used memory > 'maxmemory'.")]
    assert client("EVAL", "#!lua flags=allow-oom\nreturn redis.call('incr', 'k')", 0) == 2


@pytest.mark.parametrize("flags", ["", "flags=allow-oom", "flags=no-writes"])
@pytest.mark.parametrize("full_when_queued", [True, False])
def test_over_maxmemory_a_transaction_goes_by_its_scripts_flags(server, client, flags,
                                                                full_when_queued):
    client("CONFIG", "SET", "maxmemory", int(full_when_queued))
    queued = client.pipeline([("MULTI",), ("EVAL", f"#!lua {flags}\nreturn 1", 0)])[1]
    server.client()("CONFIG", "SET", "maxmemory", 1)
    assert str(queued).startswith("OOM" if full_when_queued and not flags else "QUEUED")
    if flags:
        assert client("EXEC") == [1]
    else:
        assert client.error("EXEC").startswith("EXECABORT")


def test_redis_log_writes_one_line(server, client):
    client("EVAL", "redis.log(redis.LOG_WARNING, 'from\\nlua', 7)", 0)
    assert any("from" in line and "lua 7" in line for line in server.log.splitlines())


def test_sliding_window_limiter(client):
    limiter = """
        local now, window, limit = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
        redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - window)
        if redis.call('ZCARD', KEYS[1]) >= limit then return 0 end
        redis.call('ZADD', KEYS[1], now, redis.call('TIME')[1] .. '/' .. math.random())
        return redis.call('EXPIRE', KEYS[1], window)"""
    allowed = [client("EVAL", limiter, 1, "rate", now, 60, 3) for now in (0, 1, 1, 2, 60, 60, 61)]
    assert allowed == [1, 1, 1, 0, 1, 0, 1]


def test_a_lock_is_released_only_by_its_holder(client):
    release = "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0"
    assert client("SET", "lock", "mine", "NX", "EX", 30) == "OK"
    assert client("SET", "lock", "yours", "NX", "EX", 30) is None
    assert client("EVAL", release, 1, "lock", "yours") == 0
    assert client("EVAL", release, 1, "lock", "mine") == 1
    assert client("EXISTS", "lock") == 0
