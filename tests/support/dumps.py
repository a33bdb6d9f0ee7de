"""Waiting for saves, and reading dumps through a server."""
import contextlib
import shutil
import tempfile
from pathlib import Path
from typing import Iterator

from tests.support.client import Client
from tests.support.server import RedisServer, Server
from tests.support.waiting import wait_until


def wait_for_saves(client: Client) -> str:
    """Gives the status of the last."""
    wait_until(lambda: not client.info("persistence")["rdb_bgsave_in_progress"], "the save")
    return str(client.info("persistence")["rdb_last_bgsave_status"])


@contextlib.contextmanager
def loaded(dump: Path, peer: str | None = None) -> Iterator[Client]:
    """A client of a new server that has loaded a copy of the dump: cairn, or else that peer."""
    with tempfile.TemporaryDirectory() as scratch:
        with (RedisServer(Path(scratch), peer=peer, sanitize_dump_payload="yes") if peer
              else Server(Path(scratch))) as server:
            server.dir.mkdir(exist_ok=True)
            shutil.copy(dump, server.dir / "dump.rdb")
            yield server.start().client()


def value_in(dump: Path, key: str) -> bytes | None:
    with loaded(dump) as client:
        value: bytes | None = client("GET", key)
        return value
