/* Whether a frame of the log is worth packing. lz4 runs on the command thread, and is slower than a
 * good disk. So a frame is packed
 *
 *   - within an allowance of bytes a second, which ordinary loads never use up, and
 *   - beyond that whenever the disk is the limit: it is slow, behind with its syncs, or small.
 *
 * No I/O here. All zeros is a new policy, and a disk of which nothing is known counts as slow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How fast a disk takes bytes, apart from the time that any sync takes. */
struct disk_speed {
    int64_t quickest_sync_us;
    uint64_t bytes, transfer_us; /* of recent syncs, the older ones counting for less */
};

void disk_speed_note_sync(struct disk_speed *speed, uint64_t bytes, int64_t took_us);

struct packing_policy {
    uint64_t spent_bytes; /* of the allowance, as of `spent_ms` */
    int64_t spent_ms;
};

struct packing_facts {
    uint64_t payload_bytes;
    bool reply_waits; /* for this frame's sync */
    int64_t now_ms;
    int64_t unsynced_since_ms; /* INT64_MAX if all is synced */
    struct disk_speed speed;
    uint64_t segment_bytes;
    uint64_t free_bytes; /* 0 if the frame might not fit unpacked */
};

bool packing_policy_decide(struct packing_policy *policy, const struct packing_facts *facts);
