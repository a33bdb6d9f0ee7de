"""Every suite, in the order of running and of the page."""
from tests.bench.suites import (backups, cache, endurance, everyday, headline, moving, packing,
                                pauses, programs, replicas, safety, saves, tracking, undoing, users,
                                wide)

CHARTED = [everyday.SLOW_DISK, headline.THROUGHPUT, headline.FOOTPRINT]
SUITES = [*CHARTED, everyday.PAGES, saves.SAVES, safety.SAFETY, pauses.PAUSES, cache.CACHE,
          packing.PACKING, programs.EMBEDDED, programs.TOOLS, undoing.UNDO, backups.BACKUPS,
          moving.MOVING, users.USERS, tracking.TRACKING, replicas.REPLICAS, wide.WIDE,
          endurance.SCALE, endurance.SOAK]
