"""What is not the server: the C API and the offline tools."""
import subprocess
import time

from tests.bench.experiment import Experiment, Round, Row, Step, Suite, on_servers
from tests.bench.subject import Subject, fill, scratch_folder
from tests.support import peer_program, program, run_tool

# By their labels in embedded_bench's table.
EMBEDDED_ROWS = {
    "reads": Row("embedded/read", "ops/s", 2),
    "writes, synced": Row("embedded/write-synced", "ops/s", 2),
    "writes, synced, 100 a commit": Row("embedded/batch-synced", "ops/s", 2),
    "writes, unsynced": Row("embedded/write-unsynced", "ops/s", 2),
    "writes, unsynced, 100 a commit": Row("embedded/batch-unsynced", "ops/s", 2),
}


def embedded(wanted: set[str], scale: float) -> dict[str, Round]:
    with scratch_folder() as folder:
        table = run_tool("embedded_bench", folder, scale).stdout
    header, _, *lines = (line.strip("| ").split(" | ")[:-1] for line in table.splitlines())
    return {EMBEDDED_ROWS[label].name: {column: {"value": float(rate)}
                                        for column, rate in zip(header[1:], rates)}
            for label, *rates in lines}


def time_program(*words: object) -> float:
    began = time.monotonic()
    subprocess.run([str(word) for word in words], check=True, capture_output=True)
    return time.monotonic() - began


def peer_check_s(subject: Subject, kind: str, pattern: str) -> float:
    return time_program(peer_program(f"{subject.name.lower()}-check-{kind}"),
                        next(subject.server.dir.rglob(pattern)))


def check_log_s(subject: Subject) -> float:
    subject.settle()
    if subject.name == "cairn":
        return time_program(program("cairn-aof"), "verify", subject.server.dir)
    return peer_check_s(subject, "aof", "*.incr.aof")


def check_checkpoint_s(subject: Subject) -> float:
    subject.checkpoint()
    if subject.name == "cairn":
        return time_program(program("cairn-recover"), "check", subject.server.dir)
    return peer_check_s(subject, "rdb", "*.base.rdb")


EMBEDDED = Suite(
    "The C API",
    "One thread on a million keys, beside LMDB and SQLite in WAL mode at equal durability. A batch "
    "is 100 writes. See [embedding.md](embedding.md).",
    [Experiment(list(EMBEDDED_ROWS.values()), embedded)])
TOOLS = Suite(
    "The tools",
    "Two million strings: `cairn-aof verify` beside `redis-check-aof`, and `cairn-recover check`, "
    "which reads the log and rehearses start-up too, beside `redis-check-rdb`.",
    [on_servers([fill(2_000_000, "SET key:@s @v")],
                Step(Row("offline/check-log", "s", 1), check_log_s),
                Step(Row("offline/check-checkpoint", "s", 1), check_checkpoint_s))])
