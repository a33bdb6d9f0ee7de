"""Sends the same random commands to cairn and to Redis 8.8, and compares the replies.

Each round starts empty and ends by reading back every key. Rounds take turns with RESP2 and RESP3
and with default and low encoding limits. Some also take a checkpoint half-way, or kill cairn at the
end and compare it with itself, or have cairn pack its strings every few commands. The exit status
is 1 if anything differs.
"""
import contextlib
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Generator, Iterator

from tests.compat.batch import Batch
from tests.compat.generated import generate, set_limits, set_protocol
from tests.compat.notation import Command, format_command, format_reply, parse_command
from tests.compat.options import add_count, add_group, make_parser
from tests.compat.shrink import shrink
from tests.compat.variation import agree
from tests.support import Client, RedisServer, Server, ServerExited
from tests.support.resp import Frame

ROUND_COMMANDS = 4000
DATABASES = 3
SHOWN_SIZE = 600
CHECKPOINT = [b"BGSAVE"]
# A write that changes nothing, under a limit that has cairn pack its strings. It may be refused.
SQUEEZE = [b"SET", b"no such key", b"", b"XX"]
NO_LIMIT = [b"CONFIG", b"SET", b"maxmemory", b"0"]
PACK = [[b"CONFIG", b"SET", b"maxmemory", b"129kb"], SQUEEZE, NO_LIMIT]
PACK_EVERY = 10
RESTART, FAILURE = "a restart", "staying up"
# The command that shows a value of each type, without its key.
READ_BACK = {
    "string": "GET", "list": "LRANGE 0 -1", "set": "SMEMBERS", "hash": "HGETALL",
    "zset": "ZRANGE 0 -1 WITHSCORES", "stream": "XRANGE - +",
}


@dataclass(frozen=True)
class Round:
    commands: list[Command]
    protocol: int
    low_limits: bool
    kill: bool


@dataclass(frozen=True)
class Difference:
    subject: str  # A command's name, RESTART or FAILURE.
    commands: list[Command]  # Those that lead to it.
    detail: str


def _plan_read_back(redis: Server) -> list[Command]:
    """Commands that show all that the server holds."""
    commands = []
    with Client(redis.port) as client:
        for db in range(DATABASES):
            commands += [[b"SELECT", b"%d" % db], [b"KEYS", b"*"]]
            client("SELECT", db)
            keys = sorted(client("KEYS", "*"))
            for key, kind in zip(keys, client.pipeline(("TYPE", key) for key in keys)):
                name, *rest = parse_command(READ_BACK[kind])
                commands += [[name, key, *rest], [b"PEXPIRETIME", key],
                             [b"OBJECT", b"ENCODING", key]]
                if kind == "hash":
                    fields = sorted(client("HKEYS", key))
                    commands.append([b"HPEXPIRETIME", key, b"FIELDS", b"%d" % len(fields), *fields])
    return commands


def _end_of_unit(commands: list[Command], at: int) -> int:
    for end in range(at, len(commands)):
        if commands[end] in ([b"exec"], [b"discard"]):
            return end + 1
        if commands[end] == [b"multi"] and end > at:
            break
    return at + 1


def _connect(server: Server, round: Round) -> Client:
    client = Client(server.port, round.protocol)
    for command in [[b"FLUSHALL"], NO_LIMIT, *set_limits(round.low_limits)]:
        client(*command)
    return client


class Comparison:
    def __init__(self, cairn: Server, redis: Server) -> None:
        self._cairn, self._redis = cairn, redis
        with Client(redis.port) as client:
            self._reads = {row[0] for row in client("COMMAND") if "readonly" in row[2]}
        self._reads.add(b"object")

    def _compare(self, commands: list[Command], ours: list[Frame],
                 theirs: list[Frame]) -> Iterator[Difference]:
        """Stops at the first difference that may have put the servers out of step."""
        for at, (command, our, their) in enumerate(zip(commands, ours, theirs)):
            if agree(command, our, their) or command in (CHECKPOINT, SQUEEZE):
                continue
            name = command[0].lower()
            yield Difference(name.decode(), commands[:_end_of_unit(commands, at)],
                             f"  {format_command(command)[:SHOWN_SIZE]}\n"
                             f"    redis: {format_reply(their)[:SHOWN_SIZE]}\n"
                             f"    cairn: {format_reply(our)[:SHOWN_SIZE]}")
            if name not in self._reads and not our[0] == their[0] == "-":
                return

    def _survives_kill(self) -> bool:
        with Client(self._cairn.port) as client:
            before = client("DEBUG", "DIGEST")
        with self._cairn.restart() as client:
            return bool(client("DEBUG", "DIGEST") == before)

    def _revive(self) -> str:
        """Starts cairn afresh, and gives the end of its last log."""
        with contextlib.suppress(AssertionError, ServerExited):
            self._cairn.kill()
        log = self._cairn.log[-4000:]
        shutil.rmtree(self._cairn.dir)
        self._cairn.start()
        return log

    def check(self, round: Round, read_back: bool) -> list[Difference]:
        commands = round.commands
        batches = [Batch(commands)]
        with _connect(self._redis, round) as redis:
            theirs = batches[0].run(redis)
            if read_back:
                reads = _plan_read_back(self._redis)
                commands = commands + reads
                batches.append(Batch(reads))
                theirs += batches[1].run(redis)
        try:
            with _connect(self._cairn, round) as cairn:
                ours = [reply for batch in batches for reply in batch.run(cairn)]
            found = list(self._compare(commands, ours, theirs))
            if round.kill and not self._survives_kill():
                found.append(Difference(RESTART, commands, "  the data changed across a kill"))
            return found
        except (OSError, ValueError, ServerExited) as error:
            return [Difference(FAILURE, commands, f"  {error!r}\n{self._revive()}")]

    def explain(self, round: Round, difference: Difference) -> str:
        subject = difference.subject
        round = replace(round, kill=round.kill and subject in (RESTART, FAILURE))

        def still_differs(commands: list[Command], **changes: bool) -> bool:
            nonlocal difference
            found = self.check(replace(round, commands=commands, **changes), read_back=False)
            same = [each for each in found if each.subject == subject]
            difference = same[0] if same else difference
            return bool(same)

        if not still_differs(difference.commands):
            return f"{subject} differed, but not a second time:\n{difference.detail}\n"
        commands = shrink(difference.commands, still_differs)
        if round.low_limits and still_differs(commands, low_limits=False):
            round = replace(round, low_limits=False)
        setup = set_protocol(round.protocol) + (set_limits(low=True) if round.low_limits else [])
        lines = "".join(f"    {format_command(command)}\n" for command in setup + commands)
        return f"{subject} differs:\n{difference.detail}\n  to reproduce:\n{lines}"


def plan_rounds(seed: int, count: int, groups: str | None) -> Iterator[Round]:
    for number, done in enumerate(range(0, count, ROUND_COMMANDS)):
        commands = generate(seed * 1_000_000 + number, min(ROUND_COMMANDS, count - done), groups)
        if number % 5 == 1:
            commands.insert(_end_of_unit(commands, len(commands) // 2), CHECKPOINT)
        if number % 3 != 0:
            for at in range(len(commands) - PACK_EVERY, 0, -PACK_EVERY):
                end = _end_of_unit(commands, at)
                commands[end:end] = PACK
        yield Round(commands, protocol=2 + number % 2, low_limits=number % 4 in (1, 2),
                    kill=number % 3 == 1)


def find_differences(scratch: Path, rounds: Iterator[Round]) -> Generator[str, None, None]:
    """A report for each command that differs, the first time that it does."""
    reported = set()
    # A high hz lets Redis notice a short timeout sooner.
    with (Server(scratch / "cairn", appendfsync="no", enable_debug_command="local") as cairn,
          RedisServer(scratch / "redis", hz=500, env={"LC_ALL": "C"}) as redis):
        comparison = Comparison(cairn.start(), redis.start())
        for round in rounds:
            for difference in comparison.check(round, read_back=True):
                if difference.subject not in reported:
                    reported.add(difference.subject)
                    yield comparison.explain(round, difference)
        cairn.stop()


def main() -> int:
    parser = make_parser("", __doc__)
    add_group(parser)
    add_count(parser, "commands")
    options = parser.parse_args()
    try:
        generate(options.seed, 1, options.group)
    except (AssertionError, FileNotFoundError) as error:
        parser.error(str(error))

    start, differences = time.monotonic(), 0
    rounds = plan_rounds(options.seed, options.count, options.group)
    with (tempfile.TemporaryDirectory() as scratch,
          contextlib.closing(find_differences(Path(scratch), rounds)) as reports):
        for differences, report in enumerate(islice(reports, options.max_differences), 1):
            print(report, flush=True)
    outcome = f"{differences} differences" if differences else f"{options.count} commands agree"
    print(f"seed {options.seed}: {outcome} ({time.monotonic() - start:.0f} s)")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
