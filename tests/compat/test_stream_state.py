"""Idempotent producers, released entries and CLAIM, compared with Redis on streams whose IDs lie in
the future, so that the clock decides nothing. Their state also moves between the two."""
import random

import pytest

from tests.compat.batch import Batch
from tests.compat.notation import format_command
from tests.support import RedisServer, run_tool

pytestmark = pytest.mark.redis

FUTURE_MS = 32503680000000
START = [f"XADD s {FUTURE_MS}-0 f v", "XGROUP CREATE s g 0", "XGROUP CREATE s h 0"]
REPORT = ["XINFO STREAM s FULL COUNT 0", "XPENDING s g - + 1000"]


def draw(seed, count):
    pick = random.Random(seed).choice
    commands = []
    for number in range(count):
        def ids():
            return "IDS 2 " + " ".join(f"{FUTURE_MS}-{max(number // 5 - pick(range(25)), 0)}"
                                       for _ in range(2))
        references = pick(["", "KEEPREF", "DELREF", "ACKED", "ACKED"])
        producer = pick([f"IDMP p{pick('12')} {pick(range(12))}", f"IDMPAUTO p{pick('13')}", ""])
        fields = " ".join(pick(["a 1", "bb 2", "c 333"]) for _ in range(pick([1, 2, 3])))
        add = f"XADD s {producer} {references} {pick(['', 'MAXLEN 30'])} * {fields}"
        read = (f"XREADGROUP GROUP {pick('gh')} {pick('xy')} COUNT {pick('125')} "
                f"{pick(['', 'CLAIM 0', 'CLAIM 3600000'])} STREAMS s >")
        commands.append(pick([
            add, add, add, read, read, f"XDELEX s {references} {ids()}",
            f"XACKDEL s {pick('gh')} {references} {ids()}",
            f"XNACK s g {pick(['SILENT', 'FAIL', 'FATAL'])} {ids()} {pick(['', 'FORCE'])}",
            pick([*REPORT * 5, f"XCFGSET s IDMP-MAXSIZE {pick('359')}"])]))
    return commands


def run(server, commands):
    words = [[word.encode() for word in command.split()] for command in commands]
    return list(zip(map(format_command, words), Batch(words).run(server.client())))


def counters(server):
    info = server.client(3)("XINFO", "STREAM", "s")
    return {name: info[name] for name in info if name.startswith((b"idmp", b"pids", b"iids"))}


def assert_agree(ours, theirs, commands):
    for our_reply, their_reply in zip(run(ours, commands), run(theirs, commands)):
        assert our_reply == their_reply


@pytest.mark.parametrize("checkpoint", [False, True])
def test_replies_agree_also_after_a_kill(make_server, redis_server, checkpoint):
    server = make_server(appendfsync="no")
    commands = draw(checkpoint, 2400)
    assert_agree(server, redis_server, START + commands[:1200])
    assert counters(server) == counters(redis_server) and counters(server)[b"iids-duplicates"] > 20
    if checkpoint:
        server.client()("SAVE")
    server.restart()
    assert_agree(server, redis_server, [each for each in commands[1200:] if "XINFO" not in each])


@pytest.mark.parametrize("way", ["DUMP to Redis", "DUMP from Redis", "export", "AOF from Redis"])
def test_the_state_moves(make_server, way):
    from_redis = "from" in way
    servers = make_server(start=False), make_server(start=False, kind=RedisServer, appendonly="yes")
    target, source = servers if from_redis else reversed(servers)
    run(source.start(), START + draw(2, 600))
    if "DUMP" in way:
        target.start().client()("RESTORE", "s", 0, source.client()("DUMP", "s"))
    elif from_redis:
        source.stop()
        run_tool("cairn-recover", "import", source.dir, "--to", target.dir)
        source.start(), target.start()
    else:
        run_tool("cairn-recover", "export", source.dir, "--to", target.scratch / "new")
        target.start(dir=target.scratch / "new")
    assert counters(source)[b"iids-tracked"] == counters(target)[b"iids-tracked"] > 5
    assert_agree(source, target, [
        "XPENDING s g - + 1000", "XREADGROUP GROUP g z CLAIM 3600000 STREAMS s >",
        *(each for each in draw(3, 200) if each.startswith("XADD"))])


def test_an_export_for_valkey_says_what_it_leaves_out(make_server, server, tmp_path):
    run(server, [*START, "XADD s IDMP p m * f v", "XREADGROUP GROUP g x STREAMS s >",
                 f"XNACK s g FAIL IDS 1 {FUTURE_MS}-0"])
    done = run_tool("cairn-recover", "export", server.dir, "--to", tmp_path / "new", "--valkey")
    assert "left out the producers" in done.stdout and "RDB version 11" in done.stdout
    peer = make_server(kind=RedisServer, dir=tmp_path / "new").client()
    assert peer("XPENDING", "s", "g")[3] == [[b"", b"1"], [b"x", b"1"]]
