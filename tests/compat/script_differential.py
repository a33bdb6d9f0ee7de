"""Runs random Lua scripts on cairn and on Redis 8.8, and compares the bytes of the replies.

The exit status is 1 if any differ.
"""
import sys
import tempfile
from itertools import islice
from pathlib import Path
from typing import Iterator

from tests.compat.lua_source import LIBRARIES, generate_bodies, whole_script
from tests.compat.options import add_count, make_parser
from tests.support import RedisServer, Server

BATCH_SIZE = 500
SHOWN_SIZE = 600
REDIS_ENVIRONMENT = {"LC_ALL": "C"}  # Redis compares strings by its locale.


def find_differences(cairn: Server, redis: Server, bodies: list[str]) -> Iterator[str]:
    with cairn.client() as ours, redis.client() as theirs:
        for start in range(0, len(bodies), BATCH_SIZE):
            batch = bodies[start:start + BATCH_SIZE]
            commands = [("EVAL", whole_script(body), 0) for body in batch]
            for body, our, their in zip(batch, ours.pipeline(commands), theirs.pipeline(commands)):
                if our != their or not isinstance(our, bytes):
                    yield (f"{body}\n    redis: {repr(their)[:SHOWN_SIZE]}\n"
                           f"    cairn: {repr(our)[:SHOWN_SIZE]}")


def main() -> int:
    parser = make_parser("scripts", __doc__)
    parser.add_argument("--library", action="append", choices=LIBRARIES, help="only these")
    add_count(parser, "scripts")
    options = parser.parse_args()

    bodies = generate_bodies(options.seed, options.count, options.library or LIBRARIES)
    with (tempfile.TemporaryDirectory() as scratch,
          Server(Path(scratch, "cairn"), appendfsync="no") as cairn,
          RedisServer(Path(scratch, "redis"), env=REDIS_ENVIRONMENT) as redis):
        reports = list(islice(find_differences(cairn.start(), redis.start(), bodies),
                              options.max_differences))
    outcome = f"{len(reports)} differences" if reports else f"{options.count} scripts agree"
    print(*reports, f"seed {options.seed}: {outcome}", sep="\n")
    return 1 if reports else 0


if __name__ == "__main__":
    sys.exit(main())
