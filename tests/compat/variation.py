"""Every way in which two right replies to one command may differ, and nothing else.

A rule turns a command into a probe: the commands to send in its place, and a function that makes
one comparable reply out of theirs. The extra commands are witnesses (the whole set that a random
member must come from), or keep two servers in step. A command without a rule must match exactly.
"""
import time
from dataclasses import dataclass
from functools import partial
from typing import Callable

from tests.compat.notation import NOTE, Command, format_reply
from tests.support.resp import Frame

HOUR_MS = 3600 * 1000
DAY_MS = 24 * HOUR_MS
# The workload's durations are whole hours below this, and its fixed deadlines are beyond it.
CENTURY_MS = 36500 * DAY_MS
SPARE_KEY = b"spare copy"
ALL_AT_ONCE = [b"COUNT", b"1000000"]
EMBSTR_MAX_SIZE = 44
DIGEST_SIZE = 16
VARYING_STREAM_FIELDS = (b"idle", b"inactive", b"seen-time", b"active-time",
                         b"radix-tree-keys", b"radix-tree-nodes", b"pids-tracked", b"iids-tracked")


@dataclass(frozen=True)
class Probe:
    commands: list[Command]
    settle: Callable[..., Frame]  # Takes the reply to each command.
    main: int = 0  # Which of the commands is the one under test.


def _note(text: str) -> Frame:
    return NOTE, text


def _has(command: Command, *keywords: bytes) -> bool:
    return any(word.upper() in keywords for word in command[2:])


def _after(command: Command, *keywords: bytes) -> list[bytes]:
    return [word for before, word in zip(command[2:], command[3:]) if before.upper() in keywords]


def _leaves(frame: Frame) -> list[Frame]:
    if not isinstance(frame[1], list):
        return [frame]
    return [leaf for item in frame[1] for leaf in _leaves(item)]


def _rows(frames: list[Frame], width: int) -> list[tuple[Frame, ...]]:
    return [tuple(frames[at:at + width]) for at in range(0, len(frames), width)]


def _sorted(frame: Frame, width: int = 1) -> Frame:
    kind, items = frame
    if not isinstance(items, list):
        return frame
    return kind, [item for row in sorted(_rows(items, width), key=repr) for item in row]


def _shape(frame: Frame) -> Frame:
    kind, payload = frame
    if isinstance(payload, list):
        return kind, [_shape(item) for item in payload]
    return frame if payload is None or kind == "_" else _note("string" if kind == "$" else kind)


def _as_it_is(reply: Frame) -> Frame:
    return reply


def _only_shape(command: Command) -> Probe:
    return Probe([command], _shape)


def _only_kind(command: Command) -> Probe:
    return Probe([command], lambda reply: _note(f"a reply of type {reply[0]}"))


# Order


def _any_order(command: Command) -> Probe:
    return Probe([command], _sorted)


def _order_by_encoding(command: Command, width: int = 1) -> Probe:
    """Applications come to rely on the order of a small hash and of a set of integers."""
    def settle(reply: Frame, encoding: Frame) -> Frame:
        ordered = b"intset" if command[0].lower() == b"smembers" else b"listpack"
        return reply if encoding[1] == ordered else _sorted(reply, width)
    return Probe([command, [b"OBJECT", b"ENCODING", command[1]]], settle)


def _scan(command: Command, cursor_at: int, width: int) -> Probe:
    """Cursors are private, so only a scan from the start, made to finish in one call, compares."""
    if command[cursor_at:cursor_at + 1] != [b"0"]:
        return _only_kind(command)
    width = 1 if _has(command, b"NOVALUES") else width
    options_at = cursor_at + 1
    whole = command + ALL_AT_ONCE
    if command[options_at:] and command[-1].upper() in (b"MATCH", b"TYPE", b"COUNT"):
        whole = command  # An option without its value: keep the mistake as it is.
    return Probe([whole], lambda reply: ("*", [reply[1][0], _sorted(reply[1][1], width)]))


def _unspecified_choice(command: Command, destinations: list[bytes]) -> Probe:
    """What was stored may differ, so it is deleted."""
    return Probe([command] + [[b"DEL", key] for key in destinations],
                 lambda reply, *_: reply if reply[0] == ":" else _note(f"{len(reply[1])} items"))


def _on_a_copy(probe: Probe, key: bytes) -> Probe:
    """Has the command under test work on a copy of its first key."""
    commands = list(probe.commands)
    commands[probe.main] = [commands[probe.main][0], SPARE_KEY, *commands[probe.main][2:]]
    return Probe([[b"COPY", key, SPARE_KEY], *commands, [b"DEL", SPARE_KEY]],
                 lambda *replies: probe.settle(*replies[1:-1]), probe.main + 1)


def _sort_order(command: Command) -> Probe:
    """A set has no order of its own, and equal ALPHA weights have none."""
    patterns, destinations = _after(command, b"BY"), _after(command, b"STORE")
    unsorted = any(b"*" not in pattern for pattern in patterns)
    if patterns and not unsorted and _has(command, b"ALPHA"):
        if destinations or _has(command, b"LIMIT"):
            return _unspecified_choice(command, destinations)
        return _any_order(command)

    def settle(reply: Frame, key_type: Frame) -> Frame:
        if not unsorted or destinations or key_type[1] != b"set":
            return reply
        return _note(f"{len(reply[1])} items") if _has(command, b"LIMIT") else _sorted(reply)
    return Probe([command, [b"TYPE", command[1]]], settle)


def _sort(command: Command) -> Probe:
    """Sorts a copy, because Redis changes the encoding of a sorted set that it sorts."""
    return _on_a_copy(_sort_order(command), command[1])


def _geo_search(command: Command) -> Probe | None:
    if _has(command, b"ANY"):
        stores = command[0].lower() == b"geosearchstore"
        return _unspecified_choice(
            command, command[1:2] if stores else _after(command, b"STORE", b"STOREDIST"))
    return None if _has(command, b"ASC", b"DESC", b"COUNT") else _any_order(command)


# Chance


def _drawn(reply: Frame, population: list[tuple[Frame, ...]], width: int, distinct: bool) -> Frame:
    if reply[1] is None or reply[0] == "_":
        return reply
    drawn = _rows(_leaves(reply), width)
    if not set(drawn) <= {row[:width] for row in population}:
        return _note(f"not all members: {format_reply(reply)}")
    if distinct and len(set(drawn)) < len(drawn):
        return _note(f"a member twice: {format_reply(reply)}")
    return _shape(reply)


def _random_members(command: Command, everything: Command, width: int) -> Probe:
    repeats = any(count.startswith(b"-") for count in command[2:3])
    return Probe([command, everything], lambda reply, whole: _drawn(
        reply, _rows(_leaves(whole), width), 2 if len(command) > 3 else 1, not repeats))


def _spop(command: Command) -> Probe:
    """Pops from a copy, so that both servers keep the same set."""
    def settle(reply: Frame, left: Frame, whole: Frame) -> Frame:
        popped = [leaf for leaf in _leaves(reply) if leaf[0] == "$" and leaf[1] is not None]
        if sorted(popped + left[1]) != sorted(whole[1]):
            return _note(f"{format_reply(reply)} leaves {format_reply(left)}")
        return _shape(reply)
    witnesses = [[b"SMEMBERS", SPARE_KEY], [b"SMEMBERS", command[1]]]
    return _on_a_copy(Probe([command, *witnesses], settle), command[1])


# The clock


def _settle_time(frame: Frame, unit_ms: int, relative: bool) -> Frame:
    if isinstance(frame[1], list):
        return frame[0], [_settle_time(item, unit_ms, relative) for item in frame[1]]
    if frame[0] != ":" or int(frame[1]) < 0:
        return frame
    now_ms = time.time_ns() // 1_000_000
    deadline_ms = int(frame[1]) * unit_ms + (now_ms if relative else 0)
    if deadline_ms - now_ms < CENTURY_MS:
        return _note(f"in {round((deadline_ms - now_ms) / HOUR_MS)} h")
    return _note(f"on day {round(deadline_ms / DAY_MS)}") if relative else frame


def _time(unit_ms: int, relative: bool) -> Callable[[Command], Probe]:
    return lambda command: Probe([command], lambda reply: _settle_time(reply, unit_ms, relative))


def _dbsize(command: Command) -> Probe:
    """Redis counts a key that was written with a past deadline, until something looks at it."""
    scan = [b"SCAN", b"0", *ALL_AT_ONCE]
    return Probe([scan, command], lambda _, reply: _as_it_is(reply), main=1)


def _blank_at(frame: Frame, index: int) -> Frame:
    return frame[0], [*frame[1][:index], _shape(frame[1][index]), *frame[1][index + 1:]]


def _without_idle_times(frame: Frame) -> Frame:
    """A pending entry is a row of an ID, perhaps more, a time and a count of deliveries."""
    kind, items = frame
    if not isinstance(items, list):
        return frame
    if len(items) in (3, 4) and items[0][0] == "$" and items[-2][0] == items[-1][0] == ":":
        return _blank_at(frame, len(items) - 2)
    return kind, [_shape(item) if before[1] in VARYING_STREAM_FIELDS else _without_idle_times(item)
                  for before, item in zip([_note("")] + items, items)]


def _stream_report(command: Command) -> Probe:
    if command[1].lower() == b"help":
        return _only_kind(command)
    return Probe([command], _without_idle_times)


# Representation


def _sorted_libraries(frame: Frame) -> Frame:
    """Each library is a name, an engine, its functions and perhaps its code."""
    kind, libraries = frame
    if not isinstance(libraries, list):
        return frame
    return kind, sorted((shape, [*parts[:5], (parts[5][0], sorted(parts[5][1])), *parts[6:]])
                        for shape, parts in libraries)


def _function(command: Command) -> Probe | None:
    subcommand = command[1].lower()
    if subcommand == b"list":
        return Probe([command], _sorted_libraries)
    return _only_kind(command) if subcommand in (b"help", b"dump") else None


def _object(command: Command) -> Probe | None:
    """A string of up to 44 bytes is embstr here, whereas Redis 8.8 also counts its key."""
    subcommand = command[1].lower()
    if subcommand == b"help":
        return _only_kind(command)
    if subcommand in (b"idletime", b"refcount"):
        return _only_shape(command)
    if subcommand != b"encoding" or len(command) != 3:
        return None

    def settle(reply: Frame, size: Frame) -> Frame:
        if reply[1] not in (b"embstr", b"raw"):
            return reply
        disputed = EMBSTR_MAX_SIZE - 8 - len(command[2]) < int(size[1]) <= EMBSTR_MAX_SIZE
        return _note("embstr or raw") if disputed else reply
    return Probe([command, [b"STRLEN", command[2]]], settle)


# Faults of Redis


def _set(command: Command) -> Probe | None:
    """With GET and a digest of the wrong size, Redis 8.8 sends two replies, so GET is left out."""
    if all(len(digest) == DIGEST_SIZE for digest in _after(command, b"IFDEQ", b"IFDNE")):
        return None
    return Probe([[word for word in command if word.upper() != b"GET"]], _as_it_is)


def _lset(command: Command) -> Probe | None:
    """Redis 8.8 keeps the low 32 bits of an index, so the extremes give way to one that fits."""
    if command[2:3] not in ([b"%d" % -2**63], [b"%d" % (2**63 - 1)]):
        return None
    return Probe([[*command[:2], b"%d" % (2**31 - 1), *command[3:]]], _as_it_is)


def _restore(command: Command) -> Probe | None:
    """Redis 8.8 drops the key when its TTL overflows, so that gives way to a bad one."""
    if command[2:3] != [b"%d" % (2**63 - 1)]:
        return None
    return Probe([[*command[:2], b"-1", *command[3:]]], _as_it_is)


def _unsigned_zeros(frame: Frame) -> Frame:
    if isinstance(frame[1], list):
        return frame[0], [_unsigned_zeros(item) for item in frame[1]]
    return (frame[0], b"0") if frame[1] == b"-0" else frame


def agree(command: Command, ours: Frame, theirs: Frame) -> bool:
    """Allows for two things in which Redis remembers how a value came about, and cairn does not."""
    if ours == theirs:
        return True
    name = command[0].lower()
    if name == b"object":  # A whole number that came from a float increment stays text there.
        return ours == ("$", b"int") and theirs == ("$", b"embstr")
    # A score of -0 loses its sign there whenever it passes through a listpack.
    return name.startswith((b"z", b"bz")) and _unsigned_zeros(ours) == _unsigned_zeros(theirs)


Rule = Callable[[Command], Probe | None]

_RULES: dict[str, Rule] = {
    "keys sinter sunion sdiff": _any_order,
    "smembers hkeys hvals": _order_by_encoding,
    "hgetall": partial(_order_by_encoding, width=2),
    "scan": partial(_scan, cursor_at=1, width=1),
    "sscan": partial(_scan, cursor_at=2, width=1),
    "hscan zscan": partial(_scan, cursor_at=2, width=2),
    "sort sort_ro": _sort,
    "georadius georadius_ro georadiusbymember georadiusbymember_ro geosearch geosearchstore":
        _geo_search,
    "randomkey": lambda c: _random_members(c, [b"KEYS", b"*"], 1),
    "srandmember": lambda c: _random_members(c, [b"SMEMBERS", c[1]], 1),
    "hrandfield": lambda c: _random_members(c, [b"HGETALL", c[1]], 2),
    "zrandmember": lambda c: _random_members(c, [b"ZRANGE", c[1], b"0", b"-1", b"WITHSCORES"], 2),
    "spop": _spop,
    "ttl httl": _time(1000, relative=True),
    "pttl hpttl": _time(1, relative=True),
    "expiretime hexpiretime": _time(1000, relative=False),
    "pexpiretime hpexpiretime": _time(1, relative=False),
    "xinfo xpending xreadgroup": _stream_report,
    "object": _object,
    "function": _function,
    "dbsize": _dbsize,
    "set": _set,
    "lset": _lset,
    "restore": _restore,
    "dump": _only_shape,
    "hello": _only_kind,
}
_RULE_BY_NAME = {name.encode(): rule for names, rule in _RULES.items() for name in names.split()}


def probe_for(command: Command) -> Probe | None:
    name = command[0].lower()
    if name not in _RULE_BY_NAME or (len(command) < 2 and name not in (b"randomkey", b"dbsize")):
        return None
    return _RULE_BY_NAME[name](command)
