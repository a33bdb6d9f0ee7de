"""Every suite, in the order of running and of the page."""
from tests.bench.suites import cache, endurance, headline, pauses, programs, safety, saves, wide

CHARTED = [headline.THROUGHPUT, headline.FOOTPRINT]
SUITES = [*CHARTED, saves.SAVES, safety.SAFETY, pauses.PAUSES, cache.CACHE, programs.EMBEDDED,
          programs.TOOLS, wide.WIDE, endurance.SCALE, endurance.SOAK]
