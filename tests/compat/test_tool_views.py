"""What tools read: SLOWLOG, MONITOR, LATENCY, HOTKEYS, INFO, CLIENT LIST and DEBUG, as in Redis.

Each `observe` function runs on both servers, and gives what must be the same.
"""
import re

import pytest

from tests.compat.scenes import differences, play
from tests.support import RedisServer, wait_until

pytestmark = pytest.mark.redis


@pytest.fixture
def both(make_server):
    return (make_server(enable_debug_command="yes", appendfsync="no"),
            make_server(kind=RedisServer, enable_debug_command="yes"))


def on_one_connection(commands, name="a"):
    return ";".join(f"{name} {command}" for command in re.split(r"[;\n]", commands) if command)


HOTKEYS = """hotkeys; hotkeys get; hotkeys stop; hotkeys reset; hotkeys start; hotkeys start metrics
hotkeys start metrics 1; hotkeys start count 1 cpu; hotkeys start metrics 0
hotkeys start metrics 3 cpu net cpu; hotkeys start metrics x cpu; hotkeys start metrics 2 cpu
hotkeys start metrics 2 cpu cpu; hotkeys start metrics 2 net net; hotkeys start metrics 1 foo
hotkeys start metrics 1 cpu count 0; hotkeys start metrics 1 cpu count 65
hotkeys start metrics 1 cpu count; hotkeys start metrics 1 cpu duration 0
hotkeys start metrics 1 cpu duration 1000001; hotkeys start metrics 1 cpu sample 0
hotkeys start metrics 1 cpu sample 9999999999; hotkeys start metrics 1 cpu slots 1 1
hotkeys start metrics 1 cpu foo 1; info hotkeys; hotkeys start metrics 2 cpu foo; info hotkeys
hotkeys start metrics 9; hotkeys reset; hotkeys stop; hotkeys stop; hotkeys reset; hotkeys get"""
LATENCY = """latency graph x; latency history x; latency latest; latency reset; latency reset x
latency histogram x; config set latency-monitor-threshold -1; config get latency-tracking
config set latency-tracking-info-percentiles x; config set latency-tracking-info-percentiles 101
config set latency-tracking-info-percentiles "0 50.0 99.99 100 1e1"
config get latency-tracking-info-percentiles; config set latency-tracking-info-percentiles ""
config set latency-tracking no; info latencystats; config resetstat; ping; latency histogram"""
DEBUG = ";".join(f"debug protocol {kind}" for kind in (
    "string integer double bignum null array set map push verbatim true false other".split())) + """
debug error "MINE text"; debug digest; debug digest-value none; debug object none; debug log text
debug sleep 0; debug set-active-expire 1; set p:1 mine; debug populate 3 p 10; mget p:0 p:1 p:2 p:3
debug populate 1 q 2; get q:0; debug populate 2; get key:1; debug populate -1; debug populate 1 a b
debug pause-cron 1; debug pause-cron 0; pfdebug encoding h; pfadd h a b c; pfdebug encoding h
pfdebug decode h; pfselftest; pfdebug other h; pfdebug todense h; pfdebug decode h
pfdebug todense h; pfdebug encoding h; pfadd g a b
pfdebug getreg g; pfdebug encoding g; pfcount g h; pfdebug getreg p:1; client unblock 1 error x
"""
SIZES = """set e ""; set one 1; setrange long 5000 x; setrange huge 2097152 x; rpush l a b c d
sadd s a; zadd z 1 a 2 b 3 c; hset h a 1 b 2; xadd x 1 f v; hexpire h 100 fields 1 a; select 3
sadd s 1 2; info keysizes keyspace"""
PAUSED = r'''w set k 1; w function load "#!lua name=l\n redis.register_function{function_name='f',
flags={'no-writes'}, callback=function() return 7 end}"'''.replace("\n", " ") + r'''
w script load "#!lua flags=no-writes\nreturn 2"; d multi; d fcall f 0; d incr n
w client pause 60000 write
a eval "#!lua flags=no-writes\nreturn redis.call('get', 'k')" 0; a eval_ro "return 1" 0
a evalsha SHA 0; a fcall f 0; a multi; a get k; a eval "#!lua flags=no-writes\nreturn 3" 0; a exec
b eval "return 4" 0 &; c eval "#!lua\nreturn 5" 0 &
d exec &; w client unpause'''


def test_replies_and_errors(both):
    sha = both[1].client()("SCRIPT", "LOAD", "#!lua flags=no-writes\nreturn 2").decode()
    scenes = {f"{text.split()[0]} by {name}": on_one_connection(text, name)
              for text in (HOTKEYS, DEBUG, SIZES, LATENCY) for name in "aA"}
    del scenes["latency by A"]  # Its first run has changed the settings.
    assert not (found := differences(*both, scenes | {"pause": PAUSED.replace("SHA", sha)})), found


NESTED = """a multi; a set k 1; a eval "return redis.call('get', 'k')" 0; a exec
b blpop l 0 &; a lpush l 1; c blpop l 0 &; a client unblock @c error; b blpop l 0.001"""


def observe_slowlog(server):
    client = server.client()
    client("CONFIG", "SET", "slowlog-log-slower-than", 0, "slowlog-max-len", 1000)
    play(server, NESTED)
    return [(entry[3], bool(entry[4])) for entry in client("SLOWLOG", "GET", -1)
            if entry[3][0].islower() and entry[3][0] != b"client"]


def observe_monitor(server):
    monitor = server.client()
    monitor("MONITOR")
    play(server, NESTED)
    server.client()("ECHO", "end")
    lines = iter(lambda: re.sub(r"^\S+ \[0 (lua)?.*?\]", r"\1", monitor.read()), ' "ECHO" "end"')
    return [line for line in lines if re.match(r'(lua)? "(?!client)[a-z]', line)]


def observe_commandstats(server):
    client = server.client()
    server.client().send("BRPOP", "never", 0)
    play(server, NESTED)
    info = client.info("commandstats")
    counts = {name: re.sub(r"usec.*?,(?=rejected)|,slowlog.*", "", info.get(f"cmdstat_{name}", ""))
              for name in ("exec", "set", "eval", "get", "blpop", "brpop", "lpush")}
    histograms = server.client(3)("LATENCY", "HISTOGRAM", *counts)
    return counts, {name: histogram[b"calls"] for name, histogram in histograms.items()}


def observe_client_list(server):
    client, waiter = server.client(), server.client()
    waiter("CLIENT", "TRACKING", "ON", "BCAST")
    waiter.send("BLPOP", "list", 0)
    server.client().wait_for_blocked()
    client.pipeline([("MULTI",), ("EVAL", "return redis.call('ping')", 0), ("EXEC",)])
    lines = [client("CLIENT", "INFO")] + re.findall(rb".*cmd=blpop.*", client("CLIENT", "LIST"))
    own = rb"\b(id|l?addr|fd|age|idle|qbuf-free|rbs|rbp|tot-mem|read-events|avg-pipeline-len-cnt)"
    return [re.sub(own + rb"=\S+", rb"\1", line) for line in lines]


def observe_waiting_and_tracking(server):
    client = server.client(3)
    client.pipeline([("XGROUP", "CREATE", "g", "g", 0, "MKSTREAM"), ("WATCH", "a", "b"),
                     ("CLIENT", "TRACKING", "ON"), ("MGET", "x", "y")])
    server.client().pipeline([("CLIENT", "TRACKING", "ON"), ("GET", "x")])
    server.client()("CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", "p", "PREFIX", "q")
    for command in ("BLPOP l s 0", "XREAD BLOCK 0 STREAMS s $",
                    "XREADGROUP GROUP g c BLOCK 99000 STREAMS g >"):
        server.client().send(*command.split())
    client.wait_for_blocked(3)
    return {name: value for name, value in client.info().items()
            if re.match("tracking_|total_blocking|total_watched|clients_in_timeout", name)}


def observe_latency_monitor(server):
    client = server.client(3)
    client("CONFIG", "SET", "latency-monitor-threshold", 100)
    client("DEBUG", "SLEEP", 0.11)
    (_, _, latest_ms, worst_ms), = (e for e in client("LATENCY", "LATEST") if e[0] == b"command")
    history = client("LATENCY", "HISTORY", "command")
    assert 100 <= latest_ms <= worst_ms and history[-1][1] == latest_ms
    assert b"command: " in client("LATENCY", "DOCTOR")
    graph = re.sub(rb"\d+", b"N", client("LATENCY", "GRAPH", "command")).splitlines()[:2]
    (bound_us, calls), = client("LATENCY", "HISTOGRAM", "debug").popitem()[1][
        b"histogram_usec"].items()
    assert bound_us in (135266, 270532, 541065, 1082130, 2164260) and bound_us >= 1000 * latest_ms
    percentiles = re.sub(r"=\d+\.\d{3}", "", client.info("all")["latency_percentiles_usec_ping"])
    return graph, calls, percentiles, client("LATENCY", "RESET", "command", "command")


def observe_hotkeys(server):
    client = server.client(3)
    client("HOTKEYS", "START", "METRICS", 2, "CPU", "NET", "COUNT", 3)
    client.pipeline([("SET", "a", "x" * 100), ("GET", "a"), ("MSET", "b", 1, "b", 22), ("PING",),
                     ("EVAL", "return redis.call('get', 'inner')", 1, "named"), ("GET", "c")])
    # Redis does not rank a key whose commands each took less than a microsecond.
    client.pipeline(("EVAL", "for i = 1, 10000 do end", 1, key) for key in ("a", "b", "named"))
    client("HOTKEYS", "STOP")
    report, = client("HOTKEYS", "GET")
    assert len(report[b"by-cpu-time-us"]) == 6
    return [(name, None if re.search(rb"-[mu]s$", name) else value)
            for name, value in report.items()]


def observe_expiry_in_a_pause(server):
    client = server.client()
    client.pipeline([("MULTI",), ("SET", "k", 1, "PX", 1), ("CLIENT", "PAUSE", 60000, "WRITE"),
                     ("EXEC",)])
    wait_until(lambda: client("GET", "k") is None)
    during = client.info("stats")["expired_keys"], client("DBSIZE")
    client("CLIENT", "UNPAUSE")
    wait_until(lambda: client.info("stats")["expired_keys_active"] == 1)
    return during


@pytest.mark.parametrize("observe", [
    observe_slowlog, observe_monitor, observe_commandstats, observe_client_list,
    observe_waiting_and_tracking, observe_latency_monitor, observe_hotkeys,
    observe_expiry_in_a_pause])
def test_tools_see_the_same(both, observe):
    expected = observe(both[1])
    assert expected and observe(both[0]) == expected
