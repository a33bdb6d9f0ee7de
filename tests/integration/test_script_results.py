"""Results that scripts rely on, and that another make of Lua would change. They are Redis 8.8's."""
import pytest

RESULTS = [
    ("cjson.encode({user = 1, item = 2, qty = 3})", b'{"qty":3,"item":2,"user":1}'),
    ("""cjson.encode(cjson.decode('{"user":1,"item":2,"qty":3}'))""",
     b'{"qty":3,"item":2,"user":1}'),
    ("select('#', unpack({'a', nil, 'c'}))", 3),
    ("string.format('%.2f %.0f', 10.625, 2.5)", b"10.62 2"),
    ("(function(...) return arg.n end)(1, nil, 3)", 3),
    ("tostring(tonumber('0b1'))", b"nil"),
    ("(function() local t = os.clock() while os.clock() == t do end return os.clock() > t end)()",
     1),
    ("(function() cjson.decode_array_with_array_mt(true) "
     "return cjson.encode(cjson.decode('[[],{}]')) end)()", b"[[],{}]"),
    ("(function() cjson.new().encode_number_precision(1) return cjson.encode(0.25) end)()",
     b"0.25"),
    ("(function() math.randomseed(5) math.random() return math.random(100) end)()", 28),
    ("(function() local before = table.concat(redis.call('time')) for i = 1, 1e6 do end "
     "return table.concat(redis.call('time')) == before end)()", 1),
    ("getmetatable('').__index == string", 1),
    ("(function() ARGV[2], ARGV[4] = nil return #ARGV end)()", 1),
]
COMMANDS = [("EVAL", f"return {expression}", 0, *range(7)) for expression, _ in RESULTS]


def test_results_are_those_of_lua_5_1_in_every_process(server):
    for _ in range(2):
        assert server.restart().pipeline(COMMANDS) == [result for _, result in RESULTS]


@pytest.mark.redis
def test_redis_still_gives_those_results(redis_server):
    assert redis_server.client().pipeline(COMMANDS) == [result for _, result in RESULTS]


def test_a_job_encoded_after_a_restart_removes_the_one_from_before(server, client):
    job = "cjson.encode({user = 1, item = 2, qty = 3, tags = {gift = true, rush = false}})"
    client("EVAL", f"redis.call('rpush', 'jobs', {job})", 0)
    assert server.restart()("EVAL", f"return redis.call('lrem', 'jobs', 1, {job})", 0) == 1


def test_valkeys_name_for_the_redis_table_works(client):
    assert client("EVAL", "server.call('set', 'k', 'v') return server.pcall('get', 'k')", 0) == b"v"
