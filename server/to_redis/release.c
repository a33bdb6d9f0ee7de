#include "server/to_redis/release.h"

#include "base/integer.h"

static bool take_part(struct slice *text, uint64_t *part) {
    size_t size = 0;
    while (size < text->size && text->data[size] != '.') size++;
    struct slice digits = slice_prefix(*text, size);
    *text = slice_after(*text, MIN(size + 1, text->size));
    return parse_uint64(digits, part) && *part < 100;
}

bool release_parse(struct slice text, unsigned *number) {
    uint64_t major, minor;
    if (!take_part(&text, &major) || !take_part(&text, &minor) || major == 0) return false;
    *number = RELEASE((unsigned)major, (unsigned)minor);
    return true;
}

struct release release_of(const struct greeting *g, unsigned stated) {
    if (g->valkey_number) return (struct release){RDB_VALKEY, g->valkey_number};
    /* With no keys there is no copy to go wrong: such a peer only watches. */
    if (g->wants_no_keys) return (struct release){RDB_REDIS, RELEASE(8, 8)};
    if (stated) return (struct release){RDB_REDIS, stated};
    return (struct release){RDB_REDIS, g->is_redis_8 ? RELEASE(8, 8) : RELEASE(7, 2)};
}

const char *release_name(struct release r) {
    return r.dialect == RDB_VALKEY ? "Valkey" : "Redis";
}

/* The first Redis that reads each version after the portable one. */
static unsigned first_redis_for(unsigned rdb_version) {
    switch (rdb_version) {
    case RDB_VERSION_FIELD_DEADLINES: return RELEASE(7, 4);
    case RDB_VERSION_PRODUCERS: return RELEASE(8, 6);
    case RDB_VERSION_RELEASED_ENTRIES: return RELEASE(8, 8);
    default: return 0;
    }
}

bool release_reads(struct release r, unsigned rdb_version) {
    return rdb_version <= RDB_VERSION_PORTABLE ||
           release_reaches(r, first_redis_for(rdb_version),
                           rdb_version == RDB_VERSION_VALKEY ? RELEASE(9, 0) : 0);
}

struct rdb_format release_format(struct release r) {
    unsigned version = RDB_VERSION_NEWEST;
    while (!release_reads(r, version)) version--;
    return (struct rdb_format){.dialect = r.dialect,
                               .least_version = version,
                               .has_plain_streams = version < RDB_VERSION_NEWEST};
}

struct release release_after_loading(struct release r, unsigned rdb_version) {
    if (r.dialect == RDB_REDIS) r.number = MAX(r.number, first_redis_for(rdb_version));
    return r;
}
