"""Taking a mistake back, and reaching a point of a long history."""
import json
import os
import subprocess
import time

from tests.bench.experiment import EVERYSEC, SYNCED, Experiment, Round, Row, Sample, Suite
from tests.bench.subject import Subject, fill, started
from tests.support import program
from tests.support.folders import segments

KEYS = 1_000_000
OVERWRITES = Row("undo/million-overwrites", "s", limit=10)
FLUSH = Row("undo/million-flushed", "s", limit=10)
VALUES_AT_POINT = Row("undo/values-at-a-point", "s", limit=1)
COMMANDS_AT_POINT = Row("undo/commands-at-a-point", "s", limit=1)
REPLAY_TO_POINT = Row("undo/replay-to-a-point", "s", limit=1)
RESP_AT_POINT = Row("undo/resp-at-a-point", "s", limit=1)

HISTORY_BYTES = 8 << 30
TRAFFIC = fill(200_000, "SET key:@r @v", keys=500_000, value_size=200)
POINTS = 12


def run_timed(name: str, *arguments: object) -> tuple[Sample, str]:
    began = time.monotonic()
    with subprocess.Popen([program(name), *map(str, arguments)], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace") as tool:
        assert tool.stdout is not None
        output = tool.stdout.read()
        _, status, usage = os.wait4(tool.pid, 0)
    if status:
        raise RuntimeError(f"{name} failed: {output}")
    return {"value": time.monotonic() - began, "resident_mb": usage.ru_maxrss / 1024}, output


def next_lsn(subject: Subject) -> int:
    return int(subject.client.info("persistence")["cairn_lsn"]) + 1


def undo_since(subject: Subject, lsn: int) -> Round:
    sample, report = run_timed("cairn-recover", "undo", subject.server.dir, "--since", lsn,
                               "--port", subject.server.port, "--json")
    if json.loads(report)["restored"] != subject.scaled(KEYS):
        raise RuntimeError(f"not every key came back: {report}")
    return {"cairn": sample}


def undo_a_million(wanted: set[str], scale: float) -> dict[str, Round]:
    with started("cairn", EVERYSEC | SYNCED, scale) as subject:
        subject.run(fill(KEYS, "SET key:@s @v"))
        lsn = next_lsn(subject)
        subject.run(fill(KEYS, "SET key:@s wrong"))
        overwrites = undo_since(subject, lsn)
        lsn = next_lsn(subject)
        subject.client("FLUSHALL")
        return {OVERWRITES.name: overwrites, FLUSH.name: undo_since(subject, lsn)}


def make_history(subject: Subject) -> list[str]:
    """Gives moments just before each of some writes to the key `probe`."""
    moments, size = [], round(HISTORY_BYTES * subject.scale)
    subject.client("CONFIG", "SET", "history-max-size", 2 * HISTORY_BYTES)
    while sum(path.stat().st_size for path in segments(subject.server.dir)) < size:
        subject.run(TRAFFIC)
        time.sleep(0.002)
        moments.append(f"@{time.time():.3f}")
        time.sleep(0.002)
        subject.client("INCR", "probe")
        time.sleep(0.02)
    return moments[::max(len(moments) // POINTS, 1)]


def slowest(subject: Subject, command: str, moments: list[str]) -> Round:
    samples = []
    for since in moments:
        until = f"@{float(since[1:]) + 1:.3f}"
        sample, output = run_timed("cairn-aof", command, subject.server.dir, "--since", since,
                                   "--until", until, "--key", "probe")
        if " probe " not in output:
            raise RuntimeError(f"{command} missed the write at {since}: {output}")
        samples.append(sample)
    return {"cairn": {name: max(sample[name] for sample in samples) for name in samples[0]}}


def rebuild_at(subject: Subject, moment: str) -> dict[str, Round]:
    folder = subject.server.dir
    replay, _ = run_timed("cairn-recover", "replay", folder, "--until", moment,
                          "--to", subject.server.scratch / "rewound")
    resp, output = run_timed("cairn-aof", "dump", folder, "--until", moment, "--key", "probe",
                             "--resp")
    if "probe" not in output:
        raise RuntimeError(f"dump --resp missed the key at {moment}: {output}")
    return {REPLAY_TO_POINT.name: {"cairn": replay}, RESP_AT_POINT.name: {"cairn": resp}}


def reach_points(wanted: set[str], scale: float) -> dict[str, Round]:
    with started("cairn", EVERYSEC, scale) as subject:
        moments = make_history(subject)
        subject.server.stop()
        return {VALUES_AT_POINT.name: slowest(subject, "diff", moments),
                COMMANDS_AT_POINT.name: slowest(subject, "dump", moments),
                **rebuild_at(subject, moments[len(moments) // 2])}


UNDO = Suite(
    "Undo",
    "`cairn-recover undo` of a million overwritten strings, and of a FLUSHALL of them, on a "
    "running server with `appendfsync always`. Then the slowest of a dozen points in 8 GB of log "
    "over 500,000 strings of 200 bytes: `cairn-aof diff` and `dump` of one key during the second "
    "after the point. `diff` takes longer with more data, as the checkpoints then lie further "
    "apart. Then `cairn-recover replay` of all the data to the middle point, and `dump --resp` of "
    "one key there. The peers have nothing like these.",
    [Experiment([OVERWRITES, FLUSH], undo_a_million),
     Experiment([VALUES_AT_POINT, COMMANDS_AT_POINT, REPLAY_TO_POINT, RESP_AT_POINT],
                reach_points)])
