/* Which write a reply could reveal, so that it waits for that one to be committed and for no other.
 *
 * Each key hashes to a slot, which holds the LSN of the last write to any of its keys, and each
 * database has one for flushes and swaps. A slot never falls, so a collision only delays. Each
 * lookup raises what the current atomic unit shows to the slot, whether or not it finds the key.
 *
 * Say the log is committed up to LSN 6, and SET a becomes LSN 7. Then GET a shows 7 and waits with
 * it, while GET b shows some old LSN and is answered at once. DBSIZE shows 7 too.
 *
 * A unit that changes only `relaxed-keys` is committed sooner, as under `everysec`. Its own LSN
 * goes to no slot. They get what the unit itself has seen, since it may have copied that. */
#pragma once

#include "base/buffer.h"

/* How far the log must be, or is, committed: by the policy, and as `everysec` would have it. */
struct commit_point {
    uint64_t lsn, relaxed_lsn;
};

static inline bool commit_point_reached(struct commit_point needed, struct commit_point committed) {
    return needed.lsn <= committed.lsn && needed.relaxed_lsn <= committed.relaxed_lsn;
}

static inline struct commit_point commit_point_max(struct commit_point a, struct commit_point b) {
    return (struct commit_point){MAX(a.lsn, b.lsn), MAX(a.relaxed_lsn, b.relaxed_lsn)};
}

/* With 100 writes waiting, 6 reads in 1,000 collide with one. The slots fit the second cache. */
enum { VISIBILITY_SLOTS = 1 << 14 };

struct visibility {
    uint64_t *key_lsns, *db_lsns;
    struct commit_point latest; /* the last unit of either kind that a reply could reveal */
    bool is_settled;            /* `latest` is committed, so lookups need not look at the slots */

    /* Of the unit under way. */
    struct commit_point shown;
    struct buffer changed_slots; /* of uint64_t *, to be raised when its LSN is known */
    bool is_strict;              /* it has changed something that is not relaxed */
};

void visibility_init(struct visibility *v, size_t db_count);
void visibility_free(struct visibility *v);

/* A key is known by its hash alone, so the same name in another database collides. */
static inline uint64_t *visibility_slot(const struct visibility *v, uint64_t hash) {
    return &v->key_lsns[hash % VISIBILITY_SLOTS];
}

static inline void visibility_see_key(struct visibility *v, uint32_t db, uint64_t hash) {
    if (v->is_settled) return;
    uint64_t lsn = MAX(*visibility_slot(v, hash), v->db_lsns[db]);
    v->shown = commit_point_max(v->shown, (struct commit_point){lsn, v->latest.relaxed_lsn});
}

static inline void visibility_see_all(struct visibility *v) {
    v->shown = commit_point_max(v->shown, v->latest);
}

static inline void visibility_change(struct visibility *v, uint64_t *slot, bool is_relaxed) {
    *ARRAY_PUSH(&v->changed_slots, uint64_t *) = slot;
    v->is_strict |= !is_relaxed;
}

/* Returns what the unit shows. `lsn` is its own, or 0 if it has logged nothing that can be seen. */
struct commit_point visibility_end_unit(struct visibility *v, uint64_t lsn);

/* For the host, whenever the log has been committed further. Optional. */
static inline void visibility_note_commit(struct visibility *v, struct commit_point committed) {
    v->is_settled = commit_point_reached(v->latest, committed);
}
