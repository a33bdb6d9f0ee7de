"""Servers that replicate: a replica that has caught up, and a group of three or five."""
import contextlib
import signal
from pathlib import Path
from typing import Any, Callable, Iterator

from tests.support.client import Client
from tests.support.server import Server
from tests.support.waiting import wait_until

MakeServer = Callable[..., Server]


def replication_info(server: Server) -> dict[str, Any]:
    def ask() -> dict[str, Any]:
        with Client(server.port) as client:
            if password := server.settings.get("requirepass"):
                client("AUTH", str(password))
            return client.info("replication")
    try:
        return ask()
    except (ConnectionError, EOFError):  # A member that steps down closes its connections.
        return ask()


def syncs(server: Server) -> tuple[int, int]:
    """How many full syncs and partial ones it has served."""
    stats = server.client().info("stats")
    return stats["sync_full"], stats["sync_partial_ok"]


def is_level(replica: Server, primary: Server) -> bool:
    """Whether the replica follows that primary, and has all that the primary has."""
    own = replication_info(replica)
    return bool(own.get("master_link_status") == "up" and own["master_port"] == primary.port and
                own["slave_repl_offset"] == replication_info(primary)["master_repl_offset"])


def wait_for_link(replica: Server, primary: Server) -> None:
    wait_until(lambda: is_level(replica, primary), "the replica to catch up")


def make_replica(make_server: MakeServer, primary: Server, **settings: object) -> Server:
    replica = make_server(replicaof=["127.0.0.1", primary.port], **settings)
    wait_for_link(replica, primary)
    return replica


def make_awaited_replica(make_server: MakeServer, primary: Server, **settings: object) -> Server:
    """The only one, and every write waits for it."""
    replica = make_replica(make_server, primary, **settings)
    wait_until(lambda: int(replication_info(primary)["cairn_awaited_replicas"]) == 1)
    return replica


def wait_for_refusal(replica: Server, words: str) -> None:
    wait_until(lambda: words in replication_info(replica).get("cairn_link_error", ""), words)


def wait_for_primary(members: list[Server]) -> Server:
    """The one that leads these members, once all the others follow it and could be promoted."""
    def find() -> Server | None:
        states = [replication_info(member).get("cairn_group_state") for member in members]
        if sorted(map(str, states)) != ["following"] * (len(members) - 1) + ["leading"]:
            return None
        leader = members[states.index("leading")]
        return leader if all(m is leader or is_level(m, leader) for m in members) else None
    primary = wait_until(find, "the group to settle")
    assert primary
    return primary


def make_group(make_server: MakeServer, size: int = 3, **settings: object) -> list[Server]:
    """A new group, with its primary first."""
    members = [make_server(start=False, **settings) for _ in range(size)]
    for member in members:
        member.start(replica_group=[f"127.0.0.1:{other.port}" for other in members])
    primary = wait_for_primary(members)
    return [primary, *(member for member in members if member is not primary)]


def _stands_still(server: Server) -> bool:
    status = Path(f"/proc/{server.pid}/status").read_text().lower()
    return "\nstate:\tt " in status


@contextlib.contextmanager
def stopped(*servers: Server) -> Iterator[None]:
    """They neither run nor hang up meanwhile."""
    for server in servers:
        server.process.send_signal(signal.SIGSTOP)
    try:
        wait_until(lambda: all(map(_stands_still, servers)), "the signal to arrive")
        yield
    finally:
        for server in servers:
            if server.running:
                server.process.send_signal(signal.SIGCONT)


def as_sentinel(server: Server, *target: str | int) -> list[Any]:
    """Changes the server's role with Sentinel's transaction, and gives EXEC's reply."""
    with Client(server.port) as client:
        *_, replies = client.pipeline([
            ["MULTI"], ["SLAVEOF", *target], ["CONFIG", "REWRITE"],
            ["CLIENT", "KILL", "TYPE", "normal"], ["CLIENT", "KILL", "TYPE", "pubsub"], ["EXEC"]])
    assert isinstance(replies, list), replies
    return replies
