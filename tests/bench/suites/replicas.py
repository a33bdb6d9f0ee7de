"""A primary with a replica, a replica that starts empty, and a group of three."""
import contextlib
import time

from tests.bench.experiment import (MANUAL, SERVERS, SYNCED, Experiment, Round, Row, Sample, Suite,
                                    throughput)
from tests.bench.subject import PATIENCE_S, Load, Settings, Subject, fill, started
from tests.support import wait_until

KEYS = 5_000_000
WRITES = Load("SET key:@r @v", pipeline=16, seconds=2)
# Otherwise the peers wait five seconds for more replicas to come.
PROMPT: Settings = MANUAL | {"repl_diskless_sync_delay": 0}
FULL_SYNC = Row("replica/full-sync", "s", 5)


def follow(replica: Subject, primary: Subject) -> float:
    """Gives the seconds until the replica serves all that the primary has."""
    keys = primary.client("DBSIZE")

    def is_level() -> bool:
        return (replica.client.info("replication")["master_link_status"] == "up" and
                replica.client.pipeline([["DBSIZE"]]) == [keys])
    began = time.monotonic()
    replica.client("REPLICAOF", "127.0.0.1", primary.server.port)
    wait_until(is_level, "the full sync", PATIENCE_S)
    return time.monotonic() - began


def write_with_replica(name: str, settings: Settings, scale: float) -> Sample:
    with started(name, settings, scale) as primary, started(name, settings, scale) as replica:
        primary.run(fill(WRITES.keys, "SET key:@s @v"))
        follow(replica, primary)
        primary.client("SET", "ready", 1)
        primary.client("WAIT", 1, 0)
        if name == "cairn":
            wait_until(lambda: int(primary.client.info("replication")["cairn_awaited_replicas"]))
        sample = throughput(primary, WRITES)
        if primary.client.info("replication").get("cairn_replicas_left_behind"):
            raise RuntimeError("the replica did not acknowledge every write")
        return sample


def writes(row: Row, settings: Settings) -> Experiment:
    return Experiment([row], lambda wanted, scale: {
        row.name: {name: write_with_replica(name, settings, scale) for name in SERVERS}})


def sync_fully(wanted: set[str], scale: float) -> dict[str, Round]:
    columns: Round = {}
    for name in SERVERS:
        with contextlib.ExitStack() as stack:
            primary, replica = (stack.enter_context(started(name, PROMPT, scale)) for _ in range(2))
            primary.run(fill(KEYS, "SET key:@s @v"))
            columns[name] = {"value": follow(replica, primary)}
    return {FULL_SYNC.name: columns}


REPLICAS = Suite(
    "Replication",
    "Primary, replica and load share the machine. 50 clients pipeline 16 SETs each, under "
    "`everysec` or `always`: cairn's replica acknowledges each write before its reply, and the "
    "peers' replicas are asynchronous. The full sync is of five million strings of 64 bytes, from "
    "a primary that has no checkpoint yet, until the replica serves them. Most of cairn's "
    "time there goes to the first touch of memory, for two copies of the checkpoint and the data, "
    "which is slow in a virtual machine.",
    [writes(Row("replica/set-pipelined", "ops/s", 1.5), PROMPT),
     writes(Row("replica/set-pipelined-always", "ops/s", 1.5), PROMPT | SYNCED),
     Experiment([FULL_SYNC], sync_fully)])
