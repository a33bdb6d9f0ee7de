/* Tells whether a file's content is unchanged, mostly without reading it all: the same size, time,
 * and first and last bytes count as proof. Only a file that was copied or touched is read whole. */
#pragma once

#include "aof/fs.h"
#include "base/observer.h"

/* A file that cannot be read has this size, and zeros for the rest. */
#define FINGERPRINT_UNREADABLE UINT64_MAX

struct fingerprint {
    uint64_t size;
    int64_t modified_ns;
    uint64_t ends;     /* XXH3 of the last 4 KiB, seeded with that of the first */
    uint64_t checksum; /* CRC-64 of all but the last 8 bytes, which a dump's writer has at hand */
};

/* All but the checksum. */
struct fingerprint fingerprint_glance(struct file *file);
/* Returns false if there is no such file. `earlier` may be NULL. Of a file that is growing, it
 * describes the bytes that were there when it began. */
MUST_USE bool fingerprint_take(struct fs *fs, const char *name, const struct fingerprint *earlier,
                               const struct observer *observer, struct fingerprint *out);

static inline bool fingerprint_same_content(const struct fingerprint *a,
                                            const struct fingerprint *b) {
    return a->size == b->size && a->ends == b->ends && a->checksum == b->checksum;
}
