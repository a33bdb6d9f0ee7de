"""The example config for twemproxy, over three servers. Only its addresses are changed."""
import socket

import pytest

from tests.support import ROOT, Client, ReplyError, wait_until

DATA = {b"key:%d" % i: b"%d" % i for i in range(300)}


@pytest.fixture
def shards(make_server):
    return [make_server() for _ in range(3)]


@pytest.fixture
def proxy(shards, spawn, tmp_path):
    address = tmp_path / "proxy"
    config = (ROOT / "packaging/nutcracker.yml").read_text()
    addresses = {f"127.0.0.1:{7001 + i}:": f"127.0.0.1:{s.port}:" for i, s in enumerate(shards)}
    for example, actual in (addresses | {"127.0.0.1:22121": str(address)}).items():
        assert example in config
        config = config.replace(example, actual)
    (tmp_path / "nutcracker.yml").write_text(config)

    with socket.socket() as stats:
        stats.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        stats.bind(("127.0.0.1", 0))
        spawn("/usr/sbin/nutcracker", "--conf-file", tmp_path / "nutcracker.yml",
              "--stats-addr", "127.0.0.1", "--stats-port", stats.getsockname()[1])
        with socket.socket(socket.AF_UNIX) as probe:
            wait_until(lambda: probe.connect_ex(str(address)) == 0, "the proxy to listen")
        with Client(address) as client:
            yield client


def test_killed_shard_fails_only_its_own_keys_and_comes_back_with_them(shards, proxy):
    assert proxy("MSET", *(word for pair in DATA.items() for word in pair)) == "OK"
    held = [set(shard.client()("KEYS", "*")) for shard in shards]
    assert all(held) and sorted(key for keys in held for key in keys) == sorted(DATA)

    shards[1].kill()
    replies = dict(zip(DATA, proxy.pipeline([("INCR", key) for key in DATA])))
    assert {key for key in DATA if isinstance(replies[key], ReplyError)} == held[1]

    shards[1].start()
    expected = [b"%d" % (int(value) + (key not in held[1])) for key, value in DATA.items()]
    assert proxy("MGET", *DATA) == expected


def test_keys_with_one_tag_can_be_used_together(shards, proxy):
    keys = [f"{{user:7}}:{i}" for i in range(20)]
    proxy.pipeline([("SADD", key, key) for key in keys])
    assert len(proxy("SUNION", *keys)) == 20
    assert proxy("EVAL", "return redis.call('EXISTS', unpack(KEYS))", 20, *keys) == 20
    assert sorted(shard.client()("DBSIZE") for shard in shards) == [0, 0, 20]
