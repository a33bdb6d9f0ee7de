"""How long a backup script waits for its dump."""
import time

from tests.bench.experiment import Row, Step, Suite, on_servers
from tests.bench.subject import PATIENCE_S, Subject, fill
from tests.bench.suites.headline import MIXED, STRINGS

DOCUMENTS = [fill(4000, "SET doc:@s @v", pipeline=4, value_size=100_000, compressible=True)]


def bgsave(subject: Subject) -> float:
    """Gives the seconds from BGSAVE until LASTSAVE has moved."""
    subject.settle()
    before = subject.client("LASTSAVE")
    began = time.monotonic()
    subject.client("BGSAVE")
    while subject.client("LASTSAVE") == before:
        if time.monotonic() - began > PATIENCE_S:
            raise RuntimeError(f"{subject.name}: the save failed")
        time.sleep(0.005)
    seconds = time.monotonic() - began
    if not (subject.server.dir / "dump.rdb").stat().st_size:
        raise RuntimeError(f"{subject.name}: the dump is empty")
    return seconds


SAVES = Suite(
    "Dumps",
    "From `BGSAVE` until `LASTSAVE` moves, with five million strings, the mix of five million "
    "items, or 4,000 values of 100 KB of JSON. cairn writes a checkpoint as well as `dump.rdb`.",
    [on_servers(fills, Step(Row(f"bgsave/{name}", "s", 2), bgsave))
     for name, fills in [("strings", STRINGS), ("mixed", MIXED), ("documents", DOCUMENTS)]])
