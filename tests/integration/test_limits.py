"""The limits on commands in docs/limits.md, under caps on memory and processor time."""
import signal

import pytest

from tests.support import is_sanitized

MB = 1 << 20


@pytest.fixture
def capped(make_server):
    """A sanitizer needs more address space than any cap would leave."""
    caps = ["--cpu=20", "--core=0"] + ([] if is_sanitized() else [f"--data={400 * MB}"])
    return make_server(wrapper=["prlimit", *caps], appendfsync="no", max_reply_size="16mb")


@pytest.mark.parametrize("command, error", [
    (("SETRANGE", "text", 512 * MB, "x"), "maximum allowed size"),
    (("SETRANGE", "text", 2**63 - 1, "x"), "maximum allowed size"),
    (("SETBIT", "text", 2**32, 1), "out of range"),
    (("LCS", "text", "text"), "Insufficient memory"),
    (("MGET", *["text"] * 10000), "max-reply-size"),
    (("SRANDMEMBER", "set", -2**62), "out of range"),
    (("HRANDFIELD", "hash", -10000001, "WITHVALUES"), "out of range"),
    (("ZRANDMEMBER", "zset", -2**40), "out of range"),
    (("SRANDMEMBER", "set", -10000000), "max-reply-size"),
    (("KEYS", "*a" * 2049), "longer than 4096"),
    (("SSCAN", "set", 0, "MATCH", "?" * 4097), "longer than 4096"),
    (("PSUBSCRIBE", "?" * 4097), "longer than 4096"),
], ids=lambda value: value[0] if isinstance(value, tuple) else value)
def test_too_much_is_refused_and_the_server_goes_on(capped, command, error):
    client = capped.client()
    client.pipeline([("SET", "text", "x" * MB), ("SADD", "set", "m" * 1000),
                     ("HSET", "hash", "f", "v"), ("ZADD", "zset", 1, "m")])
    assert error in client.error(*command)
    assert client("STRLEN", "text") == MB


def test_a_pattern_built_to_backtrack_finishes(capped):
    client = capped.client()
    client("SET", "a" * 10000, 1)
    assert client("KEYS", "*a" * 2000 + "b") == []
    assert client("KEYS", "*" + "a" * 4000 + "b") == []


def test_the_biggest_lcs_fits(capped):
    client = capped.client()
    client("MSET", "a", "ab" * 5790, "b", "ba" * 5790)
    assert client("LCS", "a", "b", "LEN") == 11579


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer cannot run under a cap on memory")
def test_running_out_of_memory_loses_no_acknowledged_write(capped):
    client, value, written = capped.client(), b"v" * (4 * MB), 0
    with pytest.raises(ConnectionError):
        while written < 200:
            client("SET", written, value)
            written += 1
    assert capped.wait() == -signal.SIGABRT
    capped.wrapper = []
    client = capped.start().client()
    assert client("EXISTS", *range(written)) == written > 10
    assert client("GET", written - 1) == value


@pytest.mark.parametrize("command", [
    ("GETDEL", "text"), ("GETEX", "text", "PXAT", 1), ("GETSET", "text", "y"),
    ("SET", "text", "y", "GET"),
], ids=lambda command: command[0])
def test_a_string_too_long_for_the_reply_is_not_lost(make_server, command):
    client = make_server(max_reply_size="1mb").client()
    client("SET", "text", "x" * 2 * MB)
    assert "max-reply-size" in client.error(*command)
    assert client("STRLEN", "text") == 2 * MB
