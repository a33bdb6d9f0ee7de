"""Gives cairn and Redis 8.8 the same random ACL rules, and compares what each then allows.

A round builds a user from random rules, mistakes among them, and compares the replies and how the
user is shown. Random commands then go through ACL DRYRUN, and are run as that user: directly, in
transactions and from scripts. Their refusals, ACL LOG and INFO's counters must agree. The exit
status is 1 if anything differs.
"""
import hashlib
import random
import re
import sys
import tempfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Iterator

from tests.compat.generated import generate
from tests.compat.notation import Command, format_command
from tests.compat.options import MAX_DIFFERENCES, add_rounds, make_parser
from tests.support import Client, RedisServer, ReplyError, Server

ROUND_COMMANDS = 150
ODD_RULES = [
    b"", b"+", b"-", b"+@", b"-@nope", b"+nope", b"+get|", b"+|get", b"-get|a", b"+get|a|b",
    b"+config|", b"+config|nope", b"+config|get|x", b"%", b"%~a", b"%RR~a", b"%X~a", b"%W", b"~",
    b"&", b"~a b", b"&a\tb", b"(", b")", b"()", b"(on)", b"(+get (+set))", b"nope", b"#00", b"!AB",
    b"<absent", b"+ARGET", b"-script|debug", b"-cluster|reset", b"+@array",
    b"+debug|digest", b"+debug|1", b"-debug|digest", b"( +get  '~a' )"]
USER_RULES = [
    b"on", b"OFF", b"nopass", b"resetpass", b"reset", b"clearselectors", b"sanitize-payload",
    b"skip-sanitize-payload", b">a", b">b c", b">", b"<a",
    *(sign + hashlib.sha256(b"a").hexdigest().encode() for sign in (b"#", b"!"))]
SWEEPING_RULES = [
    b"allkeys", b"~*", b"resetkeys", b"allchannels", b"&*", b"resetchannels", b"+@all", b"+@ALL",
    b"allcommands", b"-@all", b"nocommands", b"%R~*", b"%W~*"]
# What would change the connection, or wait for ever once the commands around it are refused.
NOT_RUN = re.compile(rb"[ps]?(un)?subscribe|b[lrz]\w+|xread\w*|multi|exec|discard|wait\w*|hello",
                     re.IGNORECASE)
RUN_IN_SCRIPT = b"""
if not redis.acl_check_cmd(unpack(ARGV)) then return redis.call(unpack(ARGV)) end
local reply = redis.pcall(unpack(ARGV)) return type(reply) == 'table' and reply.err and reply"""
LOGGED_FIELDS = (b"count", b"reason", b"context", b"object", b"username")


@dataclass(frozen=True)
class Round:
    protocol: int
    setup: list[Command]  # for the default user
    runs: list[Command]   # for the user that it makes


def arities(client: Client) -> dict[bytes, int]:
    rows = client("COMMAND")
    return {row[0]: row[1] for row in rows + [sub for row in rows for sub in row[9]]}


class Dice:
    """Draws rules that bear on one round's commands."""

    def __init__(self, seed: int, arity_of: dict[bytes, int], categories: list[bytes]) -> None:
        self.random = random.Random(seed)
        self.arity_of, self.categories = arity_of, categories
        self.commands = [command for command in generate(seed, ROUND_COMMANDS)
                         if sum(map(len, command)) < 1000]
        self.words = [word for command in self.commands for word in command[1:3]
                      if re.fullmatch(rb"[\w:.{}-]{1,30}", word)]

    def pattern(self) -> bytes:
        word = self.random.choice(self.words)
        return self.random.choice([word, word[:1] + b"*", word[:2] + b"*", b"*" + word[-1:],
                                   word[:-1] + b"?", b"[a-m]*", b"[^s]*", b"\\" + word, b"**"])

    def permission(self) -> bytes:
        choose = self.random.choice
        sign, command = choose([b"+", b"+", b"-"]), choose(self.commands)
        first = command[1] if command[1:] and command[1] in self.words else b"0"
        return choose([
            choose(SWEEPING_RULES), sign + b"@" + choose(self.categories),
            b"+@" + choose([b"read", b"write", b"fast", b"slow"]), sign + command[0],
            sign + choose(list(self.arity_of)).upper(), b"+%s|%s" % (command[0], first),
            b"~" + self.pattern(), b"&" + self.pattern(),
            choose([b"%R~", b"%W~", b"%rw~"]) + self.pattern()])

    def rules(self) -> Command:
        match self.random.randrange(8):
            case 0: return [self.random.choice(USER_RULES) for _ in range(3)]
            case 1: return [self.permission(), self.random.choice(ODD_RULES), self.permission()]
            case 2:
                selector = b"(%s)" % b" ".join(self.permission() for _ in range(8))
                return self.random.choice([[selector], selector.split()])
        return [self.permission() for _ in range(self.random.randint(1, 4))]

    def odd_request(self) -> Command:
        """Any command at all, with arguments that make no sense."""
        name = self.random.choice(list(self.arity_of))
        request, arity = name.split(b"|"), self.arity_of[name]
        size = abs(arity) + (self.random.randrange(6) if arity < 0 else 0)
        keywords = [b"0", b"1", b"2", b"-1", b"store", b"STOREDIST", b"get", b"by", b"streams"]
        return request + [self.random.choice(self.random.choice([keywords, self.words]))
                          for _ in range(size - len(request))]


def refusal(reply: Any) -> Any:
    """Only what the rules decide; the rest of a reply is the other differential test's matter."""
    if isinstance(reply, ReplyError) and re.match("NOPERM|ERR ACL fail|.*ACL permi", str(reply)):
        return reply
    return None


def normalised(reply: Any) -> Any:
    """cairn hides passwords in errors, and writes %RW~* where ~* could not be read back."""
    if isinstance(reply, ReplyError):
        return re.sub(r"(modifier '(.*?[ (])??[<>#!]).*': ", r"\1': ", str(reply))
    if isinstance(reply, dict):
        return {name: normalised(item) for name, item in reply.items()}
    if isinstance(reply, list):
        return list(map(normalised, reply))
    return reply.replace(b"%RW~*", b"~*") if isinstance(reply, bytes) else reply


def can_be_run(command: Command) -> bool:
    """Redis may answer a SET with a digest twice."""
    return not NOT_RUN.fullmatch(command[0]) and \
        not {b"ifdeq", b"ifdne"} & {word.lower() for word in command}


def comparable(requests: list[Command], cairn: Client, redis: Client) -> list[Command]:
    """Where the two find other keys in a request, it is left out, provided that it cannot run."""
    asked = [[b"COMMAND", b"GETKEYS", *request] for request in requests]
    return [request
            for request, ours, theirs in zip(requests, cairn.pipeline(asked), redis.pipeline(asked))
            if ours == theirs or not isinstance(cairn.pipeline([request])[0], ReplyError)]


def plan_round(seed: int, dice: Dice, cairn: Client, redis: Client) -> Round:
    changes = [[b"ACL", b"SETUSER", b"u", *dice.rules()] for _ in range(dice.random.randint(3, 25))]
    commands = comparable(dice.commands, cairn, redis)
    requests = commands + comparable([dice.odd_request() for _ in commands], cairn, redis)
    channels = b"resetchannels" if seed % 3 else b"allchannels"
    setup = [[b"ACL", b"DELUSER", b"u"], [b"ACL", b"LOG", b"RESET"],
             [b"CONFIG", b"SET", b"acl-pubsub-default", channels],
             *changes, [b"ACL", b"GETUSER", b"u"], [b"ACL", b"LIST"],
             [b"ACL", b"SETUSER", b"u", b"on", b">p", b"+multi", b"+discard", b"+eval"],
             *([b"ACL", b"DRYRUN", b"u", *request] for request in requests)]
    runs = [[b"AUTH", b"u", b"wrong"], [b"AUTH", b"u", b"p"]]
    for command in filter(can_be_run, commands):
        runs += dice.random.choice([[command], [[b"MULTI"], command, [b"DISCARD"]],
                                    [[b"EVAL", RUN_IN_SCRIPT, b"0", *command]]])
    return Round(2 + seed % 2, setup, runs)


def observe(server: Server, round: Round) -> Iterator[tuple[Command, Any]]:
    """Each step of a round, with what came of it."""
    with Client(server.port, round.protocol) as admin, Client(server.port) as user:
        before = admin.info("stats")
        yield from zip(round.setup, map(normalised, admin.pipeline(round.setup)))
        yield from zip(round.runs, map(refusal, user.pipeline(round.runs)))
        admin("HELLO", 3)
        yield [b"ACL", b"LOG"], [[entry[field] for field in LOGGED_FIELDS]
                                 for entry in admin("ACL", "LOG", 1000)]
        yield [b"INFO"], {name: count - before[name] for name, count in admin.info("stats").items()
                          if name.startswith("acl_")}


def find_differences(scratch: Path, seeds: range) -> Iterator[str]:
    """A report for the first difference of each round."""
    with (Server(scratch / "cairn", appendfsync="no") as cairn,
          RedisServer(scratch / "redis") as redis):
        clients = cairn.start().client(), redis.start().client()
        ours, theirs = map(arities, clients)
        shared = {name: theirs[name] for name in sorted(ours.keys() & theirs.keys() - {b"cluster"})}
        categories = clients[1]("ACL", "CAT")
        for seed in seeds:
            round = plan_round(seed, Dice(seed, shared, categories), *clients)
            steps = [list(observe(server, round)) for server in (cairn, redis)]
            for (command, our), (_, their) in zip(*steps):
                if our != their:
                    yield (f"round {seed}: {format_command(command)}\n  redis: {their!r}\n"
                           f"  cairn: {our!r}\n  {clients[1]('ACL', 'LIST')[-1]!r}")
                    break
        cairn.stop()


def main() -> int:
    parser = make_parser("acl", __doc__)
    add_rounds(parser, 500)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        seeds = range(options.seed, options.seed + options.rounds)
        reports = list(islice(find_differences(Path(scratch), seeds), MAX_DIFFERENCES))
    print("\n".join(reports) or f"{options.rounds} rounds agree")
    return 1 if reports else 0


if __name__ == "__main__":
    sys.exit(main())
