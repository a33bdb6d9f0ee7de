"""Sends random commands to a Redis or Valkey that cairn replicates from, and compares the data.

Each round takes a full sync, and follows the stream through a broken link and a kill of cairn.
Redis does not replicate everything exactly, so a key may also equal that of its *twin*, a replica
that is the same program as the primary. The exit status is 1 if anything differs, or if
replication stops.
"""
import sys
import tempfile
from pathlib import Path
from typing import Callable

from tests.compat.generated import generate
from tests.compat.notation import Command
from tests.compat.options import add_group, add_rounds, make_parser
from tests.support import Client, RedisServer, Server, ServerExited, peer_program, wait_until
from tests.support.contents import read_contents
from tests.support.replicas import is_level, replication_info, wait_for_link

PART_COMMANDS = 700
BLOCKED_S = 0.005


class Release(RedisServer):
    def __init__(self, scratch: Path, path: Path, **settings: object) -> None:
        super().__init__(scratch, peer=str(path), repl_diskless_sync_delay=0,
                         repl_backlog_size="100mb", **settings)

    def executable(self) -> Path:
        return Path(self.peer)


def send_all(server: Server, commands: list[Command]) -> None:
    """One at a time, as Valkey can stall on a pipeline of them. Some block in older releases."""
    with Client(server.port) as client, Client(server.port) as other:
        identity = client("CLIENT", "ID")
        for command in commands:
            client.send(*command)
            while not client.has_reply(BLOCKED_S):
                other("CLIENT", "UNBLOCK", identity)
            client.read()
        client.send("QUIT")
        client.read_until_closed()


def contents_of(server: Server, is_redis_6: bool) -> dict[str, str]:
    with Client(server.port) as client:
        return read_contents(client, is_redis_6)


def find_differences(cairn: Server, primary: Server, twin: Server) -> list[str]:
    def trouble() -> list[str]:
        text = replication_info(cairn).get("cairn_link_error", "")
        return [text] if "stopped" in text else []

    wait_until(lambda: trouble() or is_level(cairn, primary), "cairn to catch up")
    wait_for_link(twin, primary)
    is_redis_6 = primary.client().info("server")["redis_version"].startswith("6.")
    ours, theirs, twins = (contents_of(server, is_redis_6) for server in (cairn, primary, twin))
    return trouble() or [f"{key}: {ours.get(key)} in cairn, {theirs.get(key)} in the primary"
                         for key in sorted(ours | theirs)
                         if ours.get(key) not in (theirs.get(key), twins.get(key))]


def run_round(scratch: Path, path: Path, seed: int, groups: str | None = None) -> list[str]:
    parts = [generate(4 * seed + part, PART_COMMANDS, groups) for part in range(4)]
    with Release(scratch / "primary", path, repl_diskless_sync=["no", "yes"][seed % 2]) as primary:
        client = primary.start().client()
        send_all(primary, parts[0])
        address = ["127.0.0.1", primary.port]
        with (Server(scratch / "cairn", replicaof=address) as cairn,
              Release(scratch / "twin", path, replicaof=address) as twin):
            differences = find_differences(cairn.start(), primary, twin.start())
            upsets: list[Callable[[], object]] = [
                lambda: client("CLIENT", "KILL", "TYPE", "replica"), cairn.restart, lambda: None]
            for commands, upset in zip(parts[1:], upsets):
                if differences:
                    return differences
                send_all(primary, commands)
                upset()
                differences = find_differences(cairn, primary, twin)
            if not differences and client.info("stats")["sync_full"] != 2:
                return ["a replica needed a second full sync"]
            return differences


def main() -> int:
    parser = make_parser("following", __doc__)
    parser.add_argument("--server", type=Path, default=peer_program("redis-server"),
                        help="the primary's program; Redis 8.8 by default")
    add_group(parser)
    add_rounds(parser, 10)
    options = parser.parse_args()
    failed = 0
    for seed in range(options.seed, options.seed + options.rounds):
        with tempfile.TemporaryDirectory() as folder:
            try:
                differences = run_round(Path(folder), options.server, seed, options.group)
            except ServerExited as exited:
                if "BUG REPORT" not in exited.log:
                    raise
                print(f"seed {seed}: left out, as the commands crash that release")
                continue
        failed += bool(differences)
        for difference in differences:
            print(f"seed {seed}: {difference}")
    print(f"{options.rounds} rounds, {failed} with differences")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
