"""Transcripts: commands with the replies that Redis 8.8 gave, so that tests need no Redis.

    == a case's name is its claim
    SET greeting hello  =>  OK

Each case starts on an empty server with the default settings. To add a case, write its commands
and have Redis fill in the replies:  python3 -m tests.compat.transcript FILE...
"""
import hashlib
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tests.compat.batch import Batch
from tests.compat.notation import Command, format_command, format_reply, parse_command
from tests.support import RedisServer, Server

HEADING = "== "
ARROW = "  =>  "
REPLY_MAX_SIZE = 240


@dataclass
class Case:
    name: str
    commands: list[Command] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)


def read_cases(path: Path) -> list[Case]:
    cases = []
    for line in path.read_text().splitlines():
        if line.startswith(HEADING):
            cases.append(Case(line.removeprefix(HEADING)))
        elif line:
            cases[-1].commands.append(parse_command(line.partition(ARROW)[0]))
            cases[-1].lines.append(line)
    return cases


def _abridged(reply: str) -> str:
    if len(reply) <= REPLY_MAX_SIZE:
        return reply
    return f"{reply[:60]}... (SHA-1 {hashlib.sha1(reply.encode()).hexdigest()[:12]})"


def play(case: Case, server: Server) -> list[str]:
    """The case's lines as this server would have them."""
    replies = Batch(case.commands).run(server.client())
    return [(format_command(command) + ARROW + _abridged(format_reply(reply))).rstrip()
            for command, reply in zip(case.commands, replies)]


def record(cases: list[Case], path: Path) -> None:
    paragraphs = []
    for case in cases:
        with tempfile.TemporaryDirectory() as scratch, RedisServer(Path(scratch)) as redis:
            paragraphs.append("\n".join([HEADING + case.name, *play(case, redis.start())]) + "\n")
    path.write_text("\n".join(paragraphs))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        record(read_cases(Path(name)), Path(name))
