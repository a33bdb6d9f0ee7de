#include "tools/recover/undo/plan.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/integer.h"
#include "engine/rdb/form.h"
#include "engine/types/hash_value.h"

struct key_notes {
    struct later_write other; /* the first since the first selected write, or since `undone_lsn` */
    uint64_t undone_lsn;      /* when an earlier run last put it back */
    enum key_fate settled;    /* if that is a final one */
    bool was_all_due;         /* It was a hash, and the deadline of every field has passed. */
};

/* ---- Deciding ---- */

/* Gives a value with no object if it cannot be read. */
static struct value decode(struct plan *p, const struct rdb_value *serialized) {
    struct value_env env = {.secret = &p->changes->secret,
                            .settings = p->changes->folder->settings};
    struct value value;
    struct error ignored;
    bool is_sound = rdb_decode(serialized, &env, &p->scratch, &value, &ignored) == STATUS_OK;
    return is_sound ? value : (struct value){0};
}

static bool has_only_due_fields(struct plan *p, struct slice payload) {
    struct rdb_value serialized;
    if (payload.size == 0 || payload.data[0] != FORM_HASH_DEADLINES ||
        !rdb_open_dump(payload, &serialized))
        return false;
    struct value hash = decode(p, &serialized);
    if (!hash.object) return false;
    bool is_all_due = true;
    struct hash_iterator it = {.hash = &hash};
    for (struct field field; is_all_due && hash_next(&it, &field);)
        is_all_due = field.deadline_ms <= p->now_ms;
    value_free(&hash);
    return is_all_due;
}

bool plan_has_expired(const struct plan *p, size_t index) {
    return changes_at(p->changes, index)->before.deadline_ms <= p->now_ms ||
           p->notes[index].was_all_due;
}

static uint64_t goal_digest(const struct plan *p, size_t index) {
    return plan_has_expired(p, index) ? 0 : changes_at(p->changes, index)->before.digest;
}

const struct later_write *plan_obstacle(const struct plan *p, size_t index) {
    const struct key_change *change = changes_at(p->changes, index);
    const struct key_notes *notes = &p->notes[index];
    uint64_t known_lsn = MAX(change->first_lsn, notes->undone_lsn);
    if (notes->other.lsn) return &notes->other;
    if (p->flushall.lsn > known_lsn) return &p->flushall;
    if (change->key.db < ARRAY_COUNT(&p->wide_writes, struct later_write)) {
        const struct later_write *wide =
            &ARRAY_ITEMS(&p->wide_writes, struct later_write)[change->key.db];
        if (wide->lsn > known_lsn) return wide;
    }
    return p->gap.lsn > known_lsn ? &p->gap : NULL;
}

enum key_fate plan_fate(const struct plan *p, size_t index) {
    const struct key_change *change = changes_at(p->changes, index);
    const struct key_notes *notes = &p->notes[index];
    if (fate_is_final(notes->settled)) return notes->settled;
    uint64_t goal = goal_digest(p, index);
    bool looks_done = notes->undone_lsn >= change->last_lsn || change->after.digest == goal;
    const struct later_write *obstacle = plan_obstacle(p, index);
    if (!obstacle && looks_done) return FATE_UNCHANGED;
    if (!obstacle || p->forces) return goal ? FATE_RESTORE : FATE_REMOVE;
    return obstacle == &p->gap && !looks_done && !change->after.digest ? FATE_RESTORE_IF_ABSENT
                                                                       : FATE_LEFT;
}

void plan_settle(struct plan *p, size_t index, enum key_fate fate) {
    p->notes[index].settled = fate;
}

/* ---- Following the log ---- */

static void forget(struct later_write *write) {
    mem_free(write->what);
    *write = (struct later_write){0};
}

static void note(struct plan *p, struct later_write *write) {
    const struct walk *w = &p->walk;
    p->scratch.size = 0;
    buffer_append_upper(&p->scratch, slice_of(w->commands[w->record->opcode]->name));
    if (w->author->kind != AUTHOR_UNKNOWN) buffer_append(&p->scratch, SLICE(" by "));
    author_append_text(&p->scratch, w->author);
    forget(write);
    *write = (struct later_write){w->record->lsn, mem_copy_string(buffer_slice(&p->scratch))};
}

static void note_wide_write(struct plan *p, const struct footprint *f) {
    if (f->scope == SCOPE_SWAP_DBS && f->dbs[0] == f->dbs[1]) return;
    if (f->scope == SCOPE_FLUSH_ALL) note(p, &p->flushall);
    for (size_t i = 0; f->scope != SCOPE_FLUSH_ALL && i < COUNT_OF(f->dbs); i++) {
        while (ARRAY_COUNT(&p->wide_writes, struct later_write) <= f->dbs[i])
            *ARRAY_PUSH(&p->wide_writes, struct later_write) = (struct later_write){0};
        note(p, &ARRAY_ITEMS(&p->wide_writes, struct later_write)[f->dbs[i]]);
    }
}

/* Of the key that a logged RESTORE made; 0 if it cannot be read. */
static uint64_t restored_digest(struct plan *p, const struct record *record) {
    struct rdb_value serialized;
    int64_t deadline_ms;
    if (!parse_int64(record->argv[2], &deadline_ms) || !rdb_open_dump(record->argv[3], &serialized))
        return 0;
    struct value value = decode(p, &serialized);
    if (!value.object) return 0;
    uint64_t digest = key_state_digest(&value, deadline_ms ? deadline_ms : NO_DEADLINE);
    value_free(&value);
    return digest;
}

static bool is_undo(const struct author *author) {
    return slice_equal(author->name, SLICE(UNDO_CLIENT_NAME));
}

/* Whether the record is an undo's, and gave the key what this one would. */
static bool puts_back(struct plan *p, const struct key_change *change) {
    const struct record *record = p->walk.record;
    if (!is_undo(p->walk.author)) return false;
    if (record->opcode == OP_DEL) return goal_digest(p, change->index) == 0;
    return record->opcode == OP_RESTORE && change->before.digest &&
           restored_digest(p, record) == change->before.digest;
}

static void follow_key(struct plan *p, const struct key_change *change, bool is_in_selection) {
    if (!change || p->walk.record->lsn <= change->first_lsn) return;
    struct key_notes *notes = &p->notes[change->index];
    if (notes->settled == FATE_RESTORED || notes->settled == FATE_REMOVED) return;
    if (puts_back(p, change)) {
        notes->undone_lsn = p->walk.record->lsn;
        forget(&notes->other);
    } else if (!is_in_selection && !notes->other.lsn) {
        note(p, &notes->other);
    }
}

static void follow_record(struct plan *p) {
    const struct walk *w = &p->walk;
    const struct key_change *only = NULL;
    if (walk_has_one_key(w)) {
        only = changes_get(p->changes, (struct db_key){w->record->db, w->record->argv[1]});
        if (!only) return;
    }
    /* Nobody wrote these: PFCOUNT only stores the count that it has worked out. */
    if (w->author->kind == AUTHOR_EXPIRY || w->author->kind == AUTHOR_EVICTION ||
        w->record->opcode == OP_PFCOUNT)
        return;
    bool is_in_selection = write_selection_has(p->changes->selection, w->record, w->author);
    if (is_in_selection && !is_undo(w->author)) return;
    const struct footprint *f = walk_footprint(&p->walk);
    if (footprint_is_wide(f) && !is_in_selection) note_wide_write(p, f);
    for (const struct touch *t = f->touches; t < f->touches + f->count; t++)
        if (t->effect != EFFECT_READ)
            follow_key(p, only ? only : changes_get(p->changes, (struct db_key){t->db, t->key}),
                       is_in_selection);
}

static void note_gap(struct plan *p, const struct error *cause) {
    observer_log(&p->changes->folder->observer, SEVERITY_WARNING,
                 "Some later writes are unknown, so only deleted keys that are still absent are "
                 "safe to put back: %s",
                 cause->message);
    forget(&p->gap);
    p->gap = (struct later_write){p->walk.gap.last_lsn,
                                  mem_copy_string(SLICE("the end of a gap in the history"))};
}

static enum status follow(struct plan *p, uint64_t last_lsn, struct error *err) {
    for (;;) {
        enum status st = walk_next(&p->walk, last_lsn, err);
        if (st == STATUS_OK)
            follow_record(p);
        else if (p->walk.has_crossed_gap)
            note_gap(p, err);
        else
            return st == STATUS_NOT_FOUND ? STATUS_OK : st;
    }
}

enum status plan_begin(struct plan *p, struct error *err) {
    if (changes_count(p->changes) == 0) return STATUS_OK;
    p->notes = mem_zalloc(changes_count(p->changes) * sizeof *p->notes);
    for (size_t i = 0; i < changes_count(p->changes); i++)
        p->notes[i].was_all_due = has_only_due_fields(p, changes_at(p->changes, i)->before.payload);
    p->walk = (struct walk){.folder = p->changes->folder,
                            .lsn = p->changes->first_lsn,
                            .activity = "looking for later writes",
                            .needs_authors = true};
    enum status st = follow(p, AOF_LSN_LIMIT, err);
    uint64_t lsn = p->walk.lsn;
    walk_end(&p->walk);
    p->live = *p->changes->folder;
    p->live.fs = NULL;
    p->walk = (struct walk){.folder = &p->live, .lsn = lsn, .needs_authors = true};
    if (st != STATUS_OK) return st;
    return fs_open_folder(fs_path(p->changes->folder->fs), FS_FOLDER_EXISTING, &p->live.fs, err);
}

enum status plan_catch_up(struct plan *p, uint64_t lsn, struct error *err) {
    if (p->walk.lsn >= lsn) return STATUS_OK;
    walk_refresh(&p->walk);
    enum status st = follow(p, lsn, err);
    if (st != STATUS_OK || p->walk.lsn >= lsn) return st;
    return error_set(err, STATUS_INVALID,
                     "the server is at LSN %" PRIu64 ", but the folder's log ends at LSN %" PRIu64,
                     lsn, p->walk.lsn);
}

void plan_free(struct plan *p) {
    for (size_t i = 0; p->notes && i < changes_count(p->changes); i++) forget(&p->notes[i].other);
    for (size_t i = 0; i < ARRAY_COUNT(&p->wide_writes, struct later_write); i++)
        forget(&ARRAY_ITEMS(&p->wide_writes, struct later_write)[i]);
    forget(&p->flushall);
    forget(&p->gap);
    mem_free(p->notes);
    walk_end(&p->walk);
    fs_close(p->live.fs);
    buffer_free(&p->wide_writes);
    buffer_free(&p->scratch);
}
