"""What it takes to make a backup, and to keep it up to date."""
from tests.bench.experiment import EVERYSEC, Experiment, Round, Row, Suite
from tests.bench.subject import fill, started
from tests.bench.suites.undoing import run_timed

KEYS = {"small": 10_000, "large": 5_000_000}
ROWS = {size: [Row(f"backup/{size}-{step}", "s") for step in ("first", "update")]
        for size in KEYS}


def back_up_twice(size: str) -> Experiment:
    def measure(wanted: set[str], scale: float) -> dict[str, Round]:
        rounds: dict[str, Round] = {}
        with started("cairn", EVERYSEC, scale) as subject:
            for row, keys in zip(ROWS[size], [KEYS[size], KEYS["small"]]):
                subject.run(fill(keys, "SET key:@s @v", value_size=200))
                subject.settle()
                sample, _ = run_timed("cairn-recover", "backup", subject.server.dir,
                                      "--to", subject.server.scratch / "copy")
                rounds[row.name] = {"cairn": sample}
        return rounds
    return Experiment(ROWS[size], measure)


BACKUPS = Suite(
    "Backups",
    "`cairn-recover backup` to the same disk, of a running server with 10,000 or five million "
    "strings of 200 bytes and their history. The update follows 10,000 more writes.",
    [back_up_twice(size) for size in KEYS])
