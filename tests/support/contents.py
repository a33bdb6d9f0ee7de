"""All of a server's data, read with ordinary commands, in a form that compares across servers."""
import hashlib
from typing import Any

from tests.support.client import Client, ReplyError


def _pairs(flat: list[Any]) -> dict[Any, Any]:
    return dict(zip(flat[::2], flat[1::2]))


def _picked(flat: list[Any], names: str) -> list[Any]:
    return [_pairs(flat)[name.encode()] for name in names.split()]


def _stream(client: Client, key: bytes, as_redis_6: bool, with_delivery_times: bool) -> Any:
    info = client("XINFO", "STREAM", key, "FULL", "COUNT", 0)
    counters = "" if as_redis_6 else " entries-added max-deleted-entry-id"
    groups = [(_picked(group, "name last-delivered-id pending"),
               [_picked(consumer, "name pending") for consumer in _pairs(group)[b"consumers"]])
              for group in _pairs(info)[b"groups"]]
    for figures, consumers in [] if with_delivery_times else groups:
        for *_, pending in figures, *consumers:
            for entry in pending:
                del entry[-2]
    return _picked(info, "length last-generated-id entries" + counters), groups


def _hash(client: Client, key: bytes) -> Any:
    fields = sorted(_pairs(client("HGETALL", key)).items())
    names = [name for name, _ in fields]
    deadlines, = client.pipeline([("HPEXPIRETIME", key, "FIELDS", len(names), *names)])
    return fields, [-1] * len(names) if isinstance(deadlines, ReplyError) else deadlines


def _value(client: Client, key: bytes, kind: str, as_redis_6: bool,
           with_delivery_times: bool) -> Any:
    match kind:
        case "string": return client("GET", key)
        case "list": return client("LRANGE", key, 0, -1)
        case "set": return sorted(client("SMEMBERS", key))
        case "hash": return _hash(client, key)
        case "stream": return _stream(client, key, as_redis_6, with_delivery_times)
    scored = _pairs(client("ZRANGE", key, 0, -1, "WITHSCORES"))
    return [(member, float(score) + 0.0) for member, score in scored.items()]


def _deadline_ms(client: Client, key: bytes, as_redis_6: bool) -> int:
    if not as_redis_6:
        return int(client("PEXPIRETIME", key))
    left_ms = client("PTTL", key)
    return int(left_ms if left_ms < 0 else round(int(client("TIME")[0]) * 1000 + left_ms, -5))


def read_contents(client: Client, as_redis_6: bool = False,
                  with_delivery_times: bool = True) -> dict[str, str]:
    """Maps "DB KEY" to its type, its deadline and a digest of its value.

    Redis 6 has no counters in its streams, and tells deadlines only roughly.
    """
    found = {}
    for db in reversed(range(16)):
        client("SELECT", db)
        for key in client("KEYS", "*"):
            kind = client("TYPE", key)
            value = _value(client, key, kind, as_redis_6, with_delivery_times)
            digest = hashlib.sha256(repr(value).encode())
            found[f"{db} {repr(key)[2:-1]}"] = (
                f"{kind} {_deadline_ms(client, key, as_redis_6)} {digest.hexdigest()[:12]}")
    return found
