"""Running `cairn-recover undo` and `cairn-aof diff` on a test's server."""
import json
from typing import Any

from tests.support.client import Client
from tests.support.programs import run_tool
from tests.support.server import Server


def named(server: Server, name: str) -> Client:
    client = server.client()
    client("CLIENT", "SETNAME", name)
    return client


def last_lsn(client: Client) -> int:
    return int(client.info("persistence")["cairn_lsn"])


def undo(server: Server, *arguments: object, status: int = 0) -> Any:
    """Gives the JSON report."""
    return json.loads(run_tool("cairn-recover", "undo", server.dir, "--port", server.port,
                               "--json", *arguments, status=status).stdout)


def diff(server: Server, *arguments: object) -> list[Any]:
    output = run_tool("cairn-aof", "diff", server.dir, "--json", *arguments).stdout
    return [json.loads(line) for line in output.splitlines()]
