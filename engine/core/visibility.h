/* Which write a reply could reveal, so that it waits for that one to be committed and for no other.
 *
 * Each key hashes to a slot, which holds the LSN of the last write to any of its keys, and each
 * database has one for flushes and swaps. A slot never falls, so a collision only delays. Each
 * lookup raises what the current atomic unit shows to the slot, whether or not it finds the key.
 * Most collisions are told apart by the slot's tag, which is more of the written key's hash.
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

enum {
    VISIBILITY_SLOTS = 1 << 14, /* which fit the second cache */
    VISIBILITY_ANY_KEY = 0,     /* the tag of a slot whose uncommitted writes may be to several */
};

struct visibility {
    uint64_t *key_lsns, *db_lsns;
    uint8_t *key_tags;
    uint64_t committed_lsn;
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

static inline uint8_t visibility_tag(uint64_t hash) {
    return (uint8_t)(hash / VISIBILITY_SLOTS);
}

/* No lower than the last uncommitted write to that key. */
static inline uint64_t visibility_key_lsn(const struct visibility *v, uint64_t hash) {
    uint64_t lsn = *visibility_slot(v, hash);
    if (LIKELY(lsn <= v->committed_lsn)) return lsn;
    uint8_t tag = v->key_tags[hash % VISIBILITY_SLOTS];
    return tag == VISIBILITY_ANY_KEY || tag == visibility_tag(hash) ? lsn : 0;
}

/* `lsn` is what a slot holds. */
static inline void visibility_see(struct visibility *v, uint64_t lsn) {
    v->shown = commit_point_max(v->shown, (struct commit_point){lsn, v->latest.relaxed_lsn});
}

static inline void visibility_see_key(struct visibility *v, uint32_t db, uint64_t hash) {
    if (!v->is_settled) visibility_see(v, MAX(visibility_key_lsn(v, hash), v->db_lsns[db]));
}

static inline void visibility_see_all(struct visibility *v) {
    v->shown = commit_point_max(v->shown, v->latest);
}

static inline void visibility_change(struct visibility *v, uint64_t *slot, bool is_relaxed) {
    *ARRAY_PUSH(&v->changed_slots, uint64_t *) = slot;
    v->is_strict |= !is_relaxed;
}

static inline void visibility_change_key(struct visibility *v, uint64_t hash, bool is_relaxed) {
    uint64_t *slot = visibility_slot(v, hash);
    uint8_t *tag = &v->key_tags[hash % VISIBILITY_SLOTS];
    /* The unit's earlier changes have yet to raise their slots, of which this may be one. */
    bool is_free = *slot <= v->committed_lsn && v->changed_slots.size == 0;
    *tag = is_free || *tag == visibility_tag(hash) ? visibility_tag(hash) : VISIBILITY_ANY_KEY;
    visibility_change(v, slot, is_relaxed);
}

/* Returns what the unit shows. `lsn` is its own, or 0 if it has logged nothing that can be seen. */
struct commit_point visibility_end_unit(struct visibility *v, uint64_t lsn);

/* For the host, whenever the log has been committed further. Optional. */
static inline void visibility_note_commit(struct visibility *v, struct commit_point committed) {
    v->committed_lsn = committed.lsn;
    v->is_settled = commit_point_reached(v->latest, committed);
}
