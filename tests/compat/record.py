"""Writes transcripts/random.txt: a few random commands of each group, with Redis's replies.

Run it after a change to the command table or the workload:  python3 -m tests.compat.record
"""
from pathlib import Path

from tests.compat.generated import generate, set_limits, set_protocol
from tests.compat.notation import format_command
from tests.compat.transcript import Case, record

RECORDED = Path(__file__).with_name("transcripts") / "random.txt"
GROUPS = ["string", "generic", "hash", "list", "set", "sorted-set", "geo", "bitmap", "hyperloglog",
          "stream"]
COMMANDS_PER_CASE = 120
LINE_MAX_SIZE = 200


def make_case(group: str, protocol: int) -> Case:
    commands = [command for command in generate(protocol, COMMANDS_PER_CASE, group)
                if len(format_command(command)) <= LINE_MAX_SIZE]
    return Case(f"{group} in RESP{protocol}",
                set_protocol(protocol) + set_limits(low=True) + commands)


if __name__ == "__main__":
    record([make_case(group, protocol) for group in GROUPS for protocol in (2, 3)], RECORDED)
