"""What CLIENT TRACKING costs a reader."""
from tests.bench.experiment import MANUAL, Suite, on_servers, speed
from tests.bench.subject import Load
from tests.bench.suites.headline import KEYS

TRACKED_READS = " ; ".join(["CLIENT TRACKING ON"] + ["GET key:@r"] * 15)

TRACKING = Suite(
    "Client-side caching",
    "Each request is `CLIENT TRACKING ON` and 15 GETs, whose keys the server remembers for each of "
    "the clients.",
    [on_servers(KEYS, speed("tracking/get-p8", 2, Load(TRACKED_READS, 8)), settings=MANUAL)])
