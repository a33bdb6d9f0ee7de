"""An unmodified Sentinel, Redis's or Valkey's, that watches a primary by the name "main"."""
from pathlib import Path
from typing import Any

import pytest

from tests.support.client import Client
from tests.support.programs import peer_program
from tests.support.replicas import MakeServer
from tests.support.server import RedisServer, Server
from tests.support.waiting import wait_until

PEERS = [pytest.param(peer, marks=pytest.mark.skipif(
    not peer_program(f"{peer}-sentinel").exists(), reason=f"{peer} is not installed"))
    for peer in ("redis", "valkey")]

NEVER_MS = 600_000


class Sentinel(RedisServer):
    """It runs on the config file whose text is `config`."""

    def __init__(self, scratch: Path, config: str, **settings: Any) -> None:
        super().__init__(scratch, scratch / "sentinel.conf", save=None, **settings)
        (scratch / "sentinel.conf").write_text(config)

    def executable(self) -> Path:
        return peer_program(f"{self.peer}-sentinel")

    def __call__(self, *arguments: str | int) -> Any:
        """The reply to SENTINEL with these arguments."""
        with Client(self.port) as client:
            if password := self.settings.get("requirepass"):
                client("AUTH", str(password))
            return client("SENTINEL", *arguments)

    def hurry(self) -> None:
        """Shortens the periods that would have a test wait for ten or twenty seconds."""
        self("DEBUG", "info-period", 200, "ping-period", 200, "publish-period", 200,
             "ask-period", 100, "tilt-period", 500)

    def view(self) -> dict[str, str]:
        return as_fields(self("MASTER", "main"))

    def primary_among(self, servers: list[Server]) -> Server:
        port = int(self.view()["port"])
        return next(server for server in servers if port in ports_of(server))

    def wait_for_replicas(self, count: int) -> None:
        """Returns once it is in no failover, and could promote any of so many."""
        def is_ready() -> bool:
            replicas = map(as_fields, self("REPLICAS", "main"))
            fit = [(r["flags"], r["master-link-status"]) == ("slave", "ok") for r in replicas]
            return self.view()["flags"] == "master" and sum(fit) >= count
        wait_until(is_ready, "Sentinel to know the replicas")

    def wait_for_priority(self, replica: Server, priority: int) -> None:
        wait_until(lambda: (str(replica.port), str(priority)) in [
            (r["port"], r["slave-priority"]) for r in map(as_fields, self("REPLICAS", "main"))],
            "Sentinel to know the priority")

    def suspect(self) -> None:
        """From now on it is quick to take a silent primary for dead."""
        self("SET", "main", "down-after-milliseconds", 500)

    def trust(self) -> None:
        """Undoes `suspect`."""
        self("SET", "main", "down-after-milliseconds", NEVER_MS)

    def wait_for_successor(self, old: Server, servers: list[Server]) -> Server:
        wait_until(lambda: self.primary_among(servers) is not old, "a failover")
        return self.primary_among(servers)

    def replace(self, old: Server, servers: list[Server]) -> Server:
        """Lets it notice that the primary is down, and gives the one that it promotes."""
        self.suspect()
        successor = self.wait_for_successor(old, servers)
        self.trust()
        return successor


def as_fields(pairs: list[bytes]) -> dict[str, str]:
    return {name.decode(): value.decode() for name, value in zip(pairs[::2], pairs[1::2])}


def ports_of(server: Server) -> tuple[object, object]:
    return server.port, server.settings.get("tls_port")


def make_sentinel(make_server: MakeServer, primary: Server, peer: str = "redis",
                  replicas: int = 2) -> Sentinel:
    """One that acts alone, and only after `suspect`, so a busy machine causes no failover."""
    sentinel = make_server(f"sentinel monitor main 127.0.0.1 {primary.port} 1\n"
                           f"sentinel down-after-milliseconds main {NEVER_MS}\n"
                           "sentinel failover-timeout main 2000\n", kind=Sentinel, peer=peer)
    assert isinstance(sentinel, Sentinel)
    sentinel.hurry()
    sentinel.wait_for_replicas(replicas)
    return sentinel
