"""What it costs that cairn syncs before it replies, when the peers do not."""
import os
import statistics
import time
from pathlib import Path

from tests.bench.experiment import SYNCED, Experiment, Round, Row, Suite, on_servers, speed
from tests.bench.subject import Load, scratch_folder

BLOCK_SIZE = 4096
SYNC_COUNT = 1000


def as_shipped(clients: int, pipeline: int) -> Experiment:
    load = Load("SET key:@r @v", pipeline, clients)
    return on_servers([], speed(f"safety/clients-{clients}-p{pipeline}", None, load, 1),
                      for_cairn=SYNCED)


def disk_sync(wanted: set[str], scale: float) -> dict[str, Round]:
    """The median time to overwrite a block and sync it."""
    times_s = []
    with scratch_folder() as folder, Path(folder, "probe").open("wb", buffering=0) as file:
        for _ in range(SYNC_COUNT):
            file.write(bytes(BLOCK_SIZE))
        os.fsync(file.fileno())
        for block in range(SYNC_COUNT):
            began = time.monotonic()
            os.pwrite(file.fileno(), b"x" * BLOCK_SIZE, block * BLOCK_SIZE)
            os.fdatasync(file.fileno())
            times_s.append(time.monotonic() - began)
    return {"safety/disk-sync": {"this disk": {"value": 1e6 * statistics.median(times_s)}}}


SAFETY = Suite(
    "The price of safety",
    "`SET` on cairn with its default `appendfsync always`, beside the peers with `everysec`, which "
    "may lose acknowledged writes. A disk that syncs more slowly widens the gap.",
    [*(as_shipped(clients, pipeline) for clients in (1, 50) for pipeline in (1, 64)),
     Experiment([Row("safety/disk-sync", "µs")], disk_sync)])
