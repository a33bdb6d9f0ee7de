"""CLIENT TRACKING: the same replies and invalidations as Redis, in the same order."""
import pytest

from tests.compat.batch import Batch
from tests.compat.generated import generate
from tests.compat.notation import format_command
from tests.compat.scenes import differences

pytestmark = pytest.mark.redis

OPTIONS = """
foo; foo bar; on redirect; on redirect x; on redirect 999999; on redirect 0; off redirect -1
on redirect @a redirect @a; off prefix a; on prefix a; on prefix; on bcast optin; on optin optout
on bcast prefix a prefix ab; on bcast prefix ab prefix c prefix a; on bcast prefix a prefix a
on noloop; on bcast; on optin; on optout; on optin optout; on; on optout redirect @a; off
on bcast; on bcast prefix a; on bcast; on; off
on bcast prefix b prefix aa; on bcast prefix a; on bcast prefix aab; on bcast prefix ab; ON BCAST
""".replace("\n", ";").strip(";").split(";")
INQUIRIES = "; ".join(f"{{0}} client {words}" for words in (
    "getredir", "caching yes", "caching no", "caching maybe", "trackinginfo"))

SCENES = {
    **{f"options_{name}": "a ping;" + "".join(
        f"{name} client tracking {options}; {INQUIRIES.format(name)}; {name} ping;"
        for options in OPTIONS) for name in "bB"},
    "told_once": """a client tracking on; a mget x y; w set x 1; w set x 2; a get x; w select 1
        w mset x 1 y 1; a lpush l 1; a get l; w select 0; w del l""",
    "own_writes_come_after_the_reply": """a client tracking on; a mget x y; a set x 1; a get x
        a multi; a set x 2; a get x; a set y 2; a exec; w set x 3""",
    "only_reads_count": """a client tracking on; a getex x; a touch y; a watch z; a incr n
        a object encoding o; a sort_ro s by w*; a spublish c 1
        w mset x 1 y 1 z 1 n 1 o 1 s 1 c 1""",
    "scripts": """a client tracking on; a eval "return redis.call('get','x')" 1 y
        a eval_ro "return redis.call('get','p')" 1 q; w mset y 1 q 1 x 1 p 1; a get x
        a eval "redis.call('set','x',1) return 1" 0""",
    "flushes": """a client tracking on; b client tracking on bcast noloop; a get x; w flushdb
        w set x 1; b flushall async; a multi; a flushdb; a get x; a exec""",
    "off_and_reset": """b client tracking on; a client tracking on; a mget x y z
        a client tracking off; w set x 1; a client tracking on bcast prefix p; w set y 1; a reset
        w set p 1; a client getredir""",
    "prefixes": """a client tracking on bcast prefix b prefix a; b client tracking on bcast
        c client tracking on bcast prefix a1 noloop; w mset a1 1 b1 1 a0 1 c 1 a1 2
        c set a1 1; c eval "redis.call('set','a12',1)" 0; w multi; w del a0; w incr b; w exec""",
    "noloop": """a client tracking on noloop; a mget x y z; a set x 1; w set x 2; w set y 1
        a eval "redis.call('set','z',1)" 0""",
    "optin": """a client tracking on optin; a get a; a client caching yes; a get b; a get c
        a client caching yes; a multi; a get d; a get e; a exec; a get f
        a multi; a get g; a client caching yes; a get h; a exec; a get i
        a client caching yes; a client id; a get j; a client caching yes; a nosuch; a get k
        w mset a 1 b 1 c 1 d 1 e 1 f 1 g 1 h 1 i 1 j 1 k 1""",
    "optout": """a client tracking on optout; a get a; a client caching no; a get b; a get c
        w mset a 1 b 1 c 1""",
    "redirects": """R subscribe __redis__:invalidate; S subscribe other; N ping; r ping
        A client tracking on redirect @R; B client tracking on redirect @S
        C client tracking on redirect @N; D client tracking on redirect @r; E client tracking on
        f client tracking on redirect @R; A get x; B get x; C get x; D get x; E get x; f get x
        w set x 1; f reset; D reset; w flushall""",
    "broken_redirect": """R ping; a client tracking on redirect @R; B client tracking on redirect @R
        a get x; B get x; w client kill id @R; a client trackinginfo; w set x 1
        a client trackinginfo; B client trackinginfo; w flushall; a client tracking on
        a client trackinginfo""",
    "replies_off": """a client tracking on; a mget x y z; a client reply off !; w set x 1
        a set y 1 !; a client reply on; a client reply skip !; a set z 1 !; a ping""",
    "blocked": """a client tracking on; a xread block 0 streams s $ &; w xadd s 1 f v
        w xadd s 2 f v; b client tracking on; b llen to; b blmove from to left left 0 &
        w rpush from 1""",
}


def test_scenes_play_as_in_redis(server, redis_server):
    assert not (found := differences(server, redis_server, SCENES)), found


def with_marks(commands):
    """Publishes the number of each command after it. A transaction counts as one."""
    is_queued = False
    for number, command in enumerate(commands):
        yield command
        name = command[0].lower()
        is_queued = name == b"multi" or (is_queued and name not in (b"exec", b"discard"))
        if not is_queued:
            yield [b"PUBLISH", b"marks", b"%d" % number]


def invalidations_by_command(server, commands, options):
    """Invalidations are redirected to a subscriber, which gets a mark after each command."""
    client, listener = server.client(), server.client(3)
    client("CLIENT", "TRACKING", "ON", "REDIRECT", listener("CLIENT", "ID"), *options)
    listener("SUBSCRIBE", "marks")
    if "BCAST" in options:  # Redis gathers the keys of all requests that come together.
        for command in with_marks(commands):
            client.send(*command)
            client.read()
    else:
        Batch(list(with_marks(commands))).run(client)
    server.client()("PUBLISH", "marks", "end")
    told, pending = {}, []
    while (push := listener.read()) != [b"message", b"marks", b"end"]:
        if push[0] == b"message":
            told[int(push[2])], pending = sorted(pending), []
        else:
            pending += push[1] or [b"(all)"]
    return told


@pytest.mark.parametrize("count, options", [(6000, []), (1500, ["BCAST"])])
def test_random_commands_invalidate_what_redis_does(make_server, redis_server, count, options):
    left_out = {b"swapdb"} | ({b"spop"} if options else set())
    commands = [command for command in generate(1, count) if command[0].lower() not in left_out]
    ours = invalidations_by_command(make_server(appendfsync="no"), commands, options)
    theirs = invalidations_by_command(redis_server, commands, options)
    assert sum(map(len, theirs.values())) > count / 20
    for number, command in enumerate(commands):
        assert ours.get(number) == theirs.get(number), format_command(command)
