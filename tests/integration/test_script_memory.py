"""Lua's heap answers for itself: it costs no data, and is given back."""
import pytest

MB = 1 << 20
BUILD = "local t = {} for i = 1, 105 do t[i] = (i .. ('x'):rep(1023)):rep(1024) end "


@pytest.mark.parametrize("policy", ["allkeys-lru", "noeviction"])
def test_a_table_bigger_than_maxmemory_evicts_nothing_and_earns_no_oom(make_server, policy):
    client = make_server(maxmemory="100mb", maxmemory_policy=policy).client()
    client.pipeline(("SET", f"key{i}", "v" * 100) for i in range(1000))
    assert client("EVAL", BUILD + "redis.call('set', 'during', 1) return gcinfo()", 0) > 105 * 1024
    assert client("SET", "after", 1) == "OK"
    assert client("DBSIZE") == 1002


@pytest.mark.parametrize("script", [
    BUILD, BUILD + "error('x')", BUILD + "ARGV[1] = t",
    "local t = {} for i = 1, 3e5 do t[i] = 'x' .. i end",
    "collectgarbage('stop') for i = 1, 3e4 do local t = {} end",
])
def test_the_heap_is_given_back_after_the_script(client, script):
    client.pipeline([("EVAL", script, 0)])
    assert client.info("memory")["used_memory_lua"] < MB


@pytest.mark.parametrize("setting", ["'stop'", "'setpause', 1e6", "'setstepmul', 1"])
def test_the_collectors_settings_last_for_one_script(client, setting):
    client("EVAL", f"collectgarbage({setting})", 0)
    assert client("EVAL", "for i = 1, 2e5 do local t = {} end return gcinfo()", 0) < 2048


def test_garbage_does_not_take_a_script_to_its_limit(make_server):
    client = make_server(script_max_memory="16mb").client()
    script = ("local kept = {} for i = 1, 1e5 do kept[i] = {i} end "
              "for i = 1, 5e5 do local t = {i} end return #kept")
    assert client("EVAL", script, 0) == 100_000
