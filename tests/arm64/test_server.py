"""The arm64 server under qemu-user."""
import subprocess

import pytest

from tests.support import BUILD, program

SCRIPT = """
redis.call('zincrby', KEYS[1], 0.1, 'a')
local parts = {}
for i = 1, 20000 do parts[i] = {i} end
return {cjson.encode({user=1, item=2, qty=3}), string.format('%.2f', 10.625), #parts,
        bit.tohex(-1), cmsgpack.unpack(cmsgpack.pack(-5)), redis.call('zscore', KEYS[1], 'a')}
"""


# With pages of 64 KiB, qemu 7.2 crashes in the dynamic loader. slab_test simulates that size.
@pytest.fixture(params=[4096, 16384])
def qemu(request):
    return ["qemu-aarch64", "-L", str(BUILD / "sysroot"), "-p", str(request.param)]


def test_a_script_gives_what_it_does_elsewhere(make_server, qemu):
    assert make_server(wrapper=qemu).client()("EVAL", SCRIPT, 1, "z") == [
        b'{"qty":3,"item":2,"user":1}', b"10.62", 20000, b"ffffffff", -5, b"0.1"]


def test_keys_outlast_their_neighbours_pages_and_a_checkpoint(make_server, qemu):
    server = make_server(wrapper=qemu, databases=1)
    client = server.client()
    values = {f"{size}:{i}": b"%d" % (i % 10) * size for size in range(100, 400, 4)
              for i in range(100)}
    client.pipeline(("SET", key, value) for key, value in values.items())
    kept = {key: value for key, value in values.items() if len(value) % 8 == 0}
    client("DEL", *(values.keys() - kept.keys()))
    client("MEMORY", "PURGE")
    assert client("MGET", *kept) == list(kept.values())
    client("SAVE")
    assert server.restart()("MGET", *kept) == list(kept.values())


def test_acknowledged_writes_survive_kills(qemu):
    subprocess.run([*qemu, program("cairn-crashtest"), "kill", "--rounds", "3", "--",
                    *qemu, program("cairn-server")], check=True)
