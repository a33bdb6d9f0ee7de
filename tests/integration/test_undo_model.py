"""Seeded histories of three clients: `diff` and `undo` must do what a model says."""
import os
import random
from fnmatch import fnmatch
from typing import NamedTuple

import pytest

from tests.support.undoing import diff, last_lsn, named, undo

DBS = range(3)
NAMES = [f"{family}:{i}" for family in "ab" for i in range(5)]
FAR_MS = 4_000_000_000_000


class Held(NamedTuple):
    type: str
    value: object  # a string, or a tuple, which for a set is sorted
    deadline_ms: int | None = None


class Write(NamedTuple):
    lsn: int
    client: str
    keys: set
    dbs: set  # that it flushed or swapped
    before: dict
    after: dict


def choose_on_databases(rng, data, db):
    other = rng.choice([each for each in DBS if each != db])
    command, dbs = rng.choice([(("FLUSHALL",), set(DBS)), (("FLUSHDB",), {db}),
                               (("SWAPDB", db, other), {db, other})] * 2)
    changes = {key: None for key in data if key[0] in dbs}
    if command[0] == "SWAPDB":
        changes |= {(db + other - key[0], key[1]): data[key] for key in changes}
    return command, changes, dbs


def choose_on_keys(rng, data, db):
    """A command that changes something, and each key's new state; or None."""
    a, b = rng.sample(NAMES, 2)
    other, word = rng.choice([each for each in DBS if each != db]), f"v{rng.randrange(10 ** 6)}"
    x, y = data.get((db, a)), data.get((db, b))

    def fits(held, kind):
        return not held or held.type == kind

    def holding(held, kind, items):
        items = tuple(sorted(set(items)) if kind == "set" else items)
        return Held(kind, items, held and held.deadline_ms) if items else None

    xs, ys = (held.value if held else () for held in (x, y))
    match rng.randrange(11):
        case 0:
            return ("SET", a, word), {(db, a): Held("string", word)}
        case 1 if x and x.type == "string":
            return ("APPEND", a, word), {(db, a): x._replace(value=x.value + word)}
        case 2 if fits(x, "list"):
            return ("RPUSH", a, word), {(db, a): holding(x, "list", [*xs, word])}
        case 3 if fits(x, "set"):
            return ("SADD", a, word), {(db, a): holding(x, "set", [*xs, word])}
        case 4 if x:
            return ("DEL", a), {(db, a): None}
        case 5 if x:
            deadline_ms = FAR_MS + rng.randrange(10 ** 6)
            return ("PEXPIREAT", a, deadline_ms), {(db, a): x._replace(deadline_ms=deadline_ms)}
        case 6 if x:
            return ("RENAME", a, b), {(db, a): None, (db, b): x}
        case 7 if x:
            return ("COPY", a, b, "DB", other, "REPLACE"), {(other, b): x}
        case 8 if x and (other, a) not in data:
            return ("MOVE", a, other), {(db, a): None, (other, a): x}
        case 9 if x and x.type == "list" and fits(y, "list"):
            return ("LMOVE", a, b, "LEFT", "RIGHT"), {(db, a): holding(x, "list", xs[1:]),
                                                      (db, b): holding(y, "list", [*ys, xs[0]])}
        case 10 if x and x.type == "set" and fits(y, "set"):
            return ("SUNIONSTORE", b, a, b), {(db, b): holding(None, "set", [*xs, *ys])}
    return None


def make_history(rng, server):
    clients = {name: named(server, name) for name in ("red", "green", "blue")}
    data, writes = {}, []
    while len(writes) < 150:
        name, db = rng.choice(list(clients)), rng.choice(DBS)
        if rng.random() < 0.012:
            command, changes, dbs = choose_on_databases(rng, data, db)
        elif chosen := choose_on_keys(rng, data, db):
            (command, changes), dbs = chosen, set()
        else:
            continue
        clients[name]("SELECT", db)
        clients[name](*command)
        after = {key: held for key, held in (data | changes).items() if held}
        writes.append(Write(len(writes) + 1, name, set(changes), dbs, data, after))
        data = after
        if rng.random() < 0.015:
            clients[name]("SAVE")
    assert last_lsn(clients["red"]) == len(writes)
    return writes


def read_data(client):
    data = {}
    for db in DBS:
        client("SELECT", db)
        for name in client("KEYS", "*"):
            kind, deadline_ms = client("TYPE", name), client("PEXPIRETIME", name)
            if kind == "string":
                value = client("GET", name).decode()
            else:
                value = tuple(map(bytes.decode, client("LRANGE", name, 0, -1) if kind == "list"
                                  else sorted(client("SMEMBERS", name))))
            data[db, name.decode()] = Held(kind, value, deadline_ms if deadline_ms > 0 else None)
    return data


def select(rng, writes):
    """Options for both tools, the selected writes, and those of them that changed each key."""
    first = rng.randrange(1, len(writes))
    last = min(first + rng.choice([0, 10, 150]), len(writes))
    client, glob = rng.choice([None, "red"]), rng.choice([None, "a:*", "b:3"])
    options = ["--since", first, "--until", last]
    options += ["--client", client] * bool(client) + ["--key", glob] * bool(glob)
    selected = [write for write in writes[first - 1:last] if client in (None, write.client)]
    by_key = {}
    for write in selected:
        for key in write.keys:
            if fnmatch(key[1], glob or "*"):
                by_key.setdefault(key, []).append(write)
    return options, selected, by_key


def as_held(side):
    return side and Held(side["type"], side["value"] if side["type"] == "string"
                         else tuple(side["value"]), side["deadline_ms"])


@pytest.mark.parametrize("round", range(int(os.environ.get("CAIRN_UNDO_ROUNDS", 12))))
def test_diff_and_undo_follow_the_model(make_server, round):
    rng = random.Random(f"{os.environ.get('CAIRN_SEED', 1)} {round}")
    server = make_server(appendfsync="no", dbfilename="")
    writes = make_history(rng, server)
    for _ in range(4):
        options, _, by_key = select(rng, writes)
        ends = {key: (own[0].before.get(key), own[-1].after.get(key))
                for key, own in by_key.items()}
        assert [((line["db"], line["key"]), (as_held(line["before"]), as_held(line["after"])))
                for line in diff(server, *options)] == sorted(
            item for item in ends.items() if item[1][0] != item[1][1]), options

    by_key = {}
    while not by_key:
        options, selected, by_key = select(rng, writes)
    forces = rng.random() < 0.3
    options += ["--force"] * forces
    selected_lsns = {write.lsn for write in selected}
    left = {key for key, own in by_key.items() if not forces and any(
        write.lsn not in selected_lsns and (key in write.keys or key[0] in write.dbs)
        for write in writes[own[0].lsn:])}
    undone = writes[-1].after | {key: own[0].before.get(key) for key, own in by_key.items()
                                 if key not in left}
    client = server.client()

    report = undo(server, *options)
    assert read_data(client) == {key: held for key, held in undone.items() if held}, options
    assert {(key["db"], key["key"]) for key in report["left_keys"]} == left
    lsn = last_lsn(client)
    assert undo(server, *options)["left_keys"] == report["left_keys"]
    assert last_lsn(client) == lsn
    if lsn > len(writes):
        undo(server, "--lsn", f"{report['undo_first_lsn']}-{report['undo_last_lsn']}")
    assert read_data(server.restart()) == writes[-1].after
