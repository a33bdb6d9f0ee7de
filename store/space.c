#include "store/space.h"

#include "base/macros.h"

#define FIXED_BYTES (64 * KIB) /* LMDB's own pages, and the next segment */
#define SMALL_CHANGE_BYTES (64 * KIB)
#define LEAST_ROOM (64 * KIB)
#define MARGIN_BYTES (256 * KIB)

static uint64_t growth(const struct space_history *h) {
    /* COPY and its kind add much data with little log. */
    return MAX(h->log_bytes, h->data_bytes - MIN(h->data_bytes, h->data_bytes_at_cut));
}

/* Data mostly takes less room in a checkpoint than in memory. But copies of a big string share
 * their memory and are each saved whole, which the last checkpoint shows. */
static uint64_t most_bytes(const struct space_history *h) {
    return h->data_bytes + h->checkpoint_bytes - MIN(h->checkpoint_bytes, h->data_bytes_at_cut);
}

uint64_t space_for_checkpoint(const struct space_history *h) {
    uint64_t bytes = most_bytes(h);
    if (!h->ran_out) bytes = MIN(bytes, h->checkpoint_bytes + growth(h));
    return bytes + bytes / 16 + FIXED_BYTES; /* LMDB rounds each block up to whole pages. */
}

bool space_checkpoint_pays(const struct space_history *h) {
    uint64_t shrinkage = h->checkpoint_bytes - MIN(h->checkpoint_bytes, most_bytes(h));
    return h->log_bytes > 0 &&
           MAX(growth(h), shrinkage) >= h->checkpoint_bytes / 16 + SMALL_CHANGE_BYTES;
}

uint64_t space_for_deletes(uint64_t checkpoint_bytes) {
    return MIN(checkpoint_bytes / 16 + 16 * KIB, 4 * MIB);
}

static uint64_t margin_for(uint64_t checkpoint_bytes) {
    return checkpoint_bytes / 32 + MARGIN_BYTES;
}

uint64_t space_for_ample(uint64_t checkpoint_bytes) {
    return checkpoint_bytes / 2 + margin_for(checkpoint_bytes);
}

static bool has_room(const struct space_facts *f, uint64_t bytes) {
    return f->room >= (int64_t)bytes;
}

enum space_state space_decide(enum space_state was, const struct space_facts *f) {
    uint64_t margin = margin_for(f->checkpoint_bytes);
    if (f->is_logging) {
        if (f->files_are_lost) return f->mending_failed ? SPACE_LOST : SPACE_WAITING;
        if (f->log_is_refused) return SPACE_FULL;
        if (was == SPACE_FULL && !has_room(f, margin)) return SPACE_FULL; /* or it would flap */
        /* A write takes room in the log and again in the checkpoint, and another may follow. */
        if (f->more_is_coming && !has_room(f, margin + 4 * f->request_bytes)) return SPACE_WAITING;
        if (!has_room(f, LEAST_ROOM)) return SPACE_FULL;
    }
    return has_room(f, space_for_ample(f->checkpoint_bytes)) ? SPACE_AMPLE : SPACE_LOW;
}

const char *space_state_name(enum space_state state) {
    static const char *const names[] = {
        [SPACE_AMPLE] = "ample", [SPACE_LOW] = "low",   [SPACE_WAITING] = "waiting",
        [SPACE_FULL] = "full",   [SPACE_LOST] = "lost",
    };
    return names[state];
}
