"""A full cache of pages that compress: what packing them buys."""
from tests.bench.experiment import Row, Sample, Step, Suite, on_servers
from tests.bench.subject import Subject, fill

# A read that stores the page when it misses, as an application would. Each run repeats the
# trace, so it must name several times the pages that fit, even packed.
TRACE = fill(300_000, "SET page:@z @v NX GET", keys=1_000_000, value_size=8000, compressible=True,
             pipeline=8)


def hit_rate(subject: Subject) -> Sample:
    subject.run(TRACE)
    outcome = subject.run(TRACE)
    return {"value": 100 * (1 - outcome.nulls / outcome.requests),
            "resident_mb": subject.memory_bytes() / 1e6}


PACKING = Suite(
    "A full cache of pages",
    "The hit rate on a Zipf trace over a million JSON pages of 8 KB, with `maxmemory` at 64 MB "
    "and without a log. cairn packs the cold pages, and so holds more of them.",
    [on_servers([], Step(Row(f"packing/zipf-{policy}", "% hits", 1), hit_rate),
                settings={"save": "", "appendonly": "no", "maxmemory": "64mb",
                          "maxmemory_policy": f"allkeys-{policy}"})
     for policy in ("lru", "lfu")])
