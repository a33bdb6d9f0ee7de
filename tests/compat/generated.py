"""Random commands from tools/workload, and the settings to run them under."""
import io

from tests.compat.notation import Command, parse_command
from tests.support import run_tool
from tests.support.resp import FrameReader

# Name: (the default, a value so low that ordinary commands cross it all the time).
ENCODING_LIMITS = {
    "hash-max-listpack-entries": (512, 5), "hash-max-listpack-value": (64, 8),
    "set-max-intset-entries": (512, 6), "set-max-listpack-entries": (128, 4),
    "set-max-listpack-value": (64, 8), "zset-max-listpack-entries": (128, 5),
    "zset-max-listpack-value": (64, 8), "list-max-listpack-size": (-2, 4),
    "list-compress-depth": (0, 1), "hll-sparse-max-bytes": (3000, 60),
    "stream-node-max-entries": (100, 4), "stream-node-max-bytes": (4096, 120),
}


def generate(seed: int, count: int, groups: str | None = None) -> list[Command]:
    arguments = [seed, count] + ([groups] if groups else [])
    output = run_tool("workload_feed", *arguments, text=False).stdout
    reader = FrameReader(io.BytesIO(output).read)
    commands: list[Command] = []
    while not commands or reader.buffered:
        commands.append([word for _, word in reader.frame()[1]])
    return commands


def set_limits(low: bool) -> list[Command]:
    pairs = " ".join(f"{name} {values[low]}" for name, values in ENCODING_LIMITS.items())
    return [parse_command(f"CONFIG SET {pairs}")]


def set_protocol(version: int) -> list[Command]:
    return [[b"HELLO", b"3"]] if version == 3 else []
