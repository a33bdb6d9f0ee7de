#include "recovery/past/excerpt.h"

#include <inttypes.h>

#include "engine/call/call.h"
#include "engine/keyspace/db.h"
#include "recovery/checkpoint/reader.h"

void excerpt_init(struct excerpt *e, const struct recovery *folder, const struct buffer *globs) {
    *e = (struct excerpt){.folder = folder};
    platform_random(folder->platform, &e->secret, sizeof e->secret);
    needs_init(&e->needs, &e->secret, globs);
}

void excerpt_free(struct excerpt *e) {
    walk_end(&e->walk);
    replay_end(e->replay);
    engine_free(e->engine);
    needs_free(&e->needs);
}

const struct entry *excerpt_find(const struct excerpt *e, uint32_t db, struct slice name) {
    return db < e->engine->settings.databases ? table_get(&e->engine->dbs[db]->entries, name)
                                              : NULL;
}

static struct call call_in(const struct excerpt *e, uint32_t db) {
    return (struct call){.engine = e->engine, .db = e->engine->dbs[db], .policy = POLICY_RECORDED};
}

/* ---- The checkpoint ---- */

static enum status load_key(struct excerpt *e, struct checkpoint_view *view, uint32_t db,
                            const struct block_record *record, struct error *err) {
    struct chunk_source chunks = checkpoint_view_chunks(view);
    struct value value;
    enum status st = block_load_value(record, &chunks, &e->engine->env, &value, err);
    if (st != STATUS_OK) return st;
    struct call call = call_in(e, db);
    struct key key;
    key_peek(&call, call.db, record->key, &key);
    key_put(&call, &key, value, record->deadline_ms);
    key_changed(&call, &key, EVENT_GENERIC, NULL);
    return STATUS_OK;
}

static enum status look_up_names(struct excerpt *e, struct checkpoint_view *view, uint32_t db,
                                 struct error *err) {
    struct table_iterator it = {0};
    for (struct slice name; needs_next_name(&e->needs, &it, &name);) {
        struct block_record record;
        enum status st = checkpoint_find_key(view, db, name, &record, err);
        if (st == STATUS_OK) st = load_key(e, view, db, &record, err);
        if (st != STATUS_OK && st != STATUS_NOT_FOUND) return st;
    }
    return STATUS_OK;
}

static enum status load_database(struct excerpt *e, struct checkpoint_view *view, uint32_t db,
                                 struct error *err) {
    const struct checkpoint *c = view->checkpoint;
    struct block_range range = checkpoint_find_blocks(c, db, 0, TABLE_END);
    if (needs_only_names(&e->needs, db) && e->needs.names.count < range.end - range.next)
        return look_up_names(e, view, db, err);

    enum status st = STATUS_OK;
    for (; st == STATUS_OK && range.next < range.end; range.next++) {
        struct slice records = {0};
        st = checkpoint_read_block(view, range.next, &records, err);
        struct cursor in = cursor_over(records);
        for (struct block_record record; st == STATUS_OK && block_next(&in, &record);)
            if (needs_key(&e->needs, db, record.key, 0)) st = load_key(e, view, db, &record, err);
        if (in.failed) st = error_set(err, STATUS_DAMAGED, "a block's records are malformed");
        observer_progress(&e->folder->observer, "reading the checkpoint",
                          c->size_bytes * range.next /
                              ARRAY_COUNT(&c->blocks, struct checkpoint_entry),
                          c->size_bytes);
    }
    return st;
}

/* `base` is NULL to start with no keys. */
static enum status make_engine(struct excerpt *e, const struct checkpoint *base,
                               struct error *err) {
    const struct buffer *list = base ? &base->manifest.databases : &(struct buffer){0};
    const struct manifest_database *dbs = ARRAY_ITEMS(list, struct manifest_database);
    size_t count = ARRAY_COUNT(list, struct manifest_database);
    uint32_t highest_db = count ? dbs[count - 1].index : 0;
    if (highest_db >= NEEDS_DB_LIMIT)
        return error_set(err, STATUS_DAMAGED, "%s has too many databases", file_name(base->file));
    struct engine_settings settings = *e->folder->settings;
    settings.databases = MAX(e->needs.db_count, highest_db + 1);
    e->engine = recovery_empty_engine(e->folder->platform, &settings);
    e->replay = replay_begin(e->engine, (struct replay_filter){0});

    struct checkpoint_view view = {.checkpoint = base};
    enum status st = STATUS_OK;
    for (size_t i = 0; st == STATUS_OK && i < count; i++)
        st = error_wrap(err, load_database(e, &view, dbs[i].index, err), "%s",
                        file_name(base->file));
    checkpoint_view_free(&view);
    return st;
}

/* The newest good checkpoint at or before `lsn`, or else NULL. */
static enum status open_base(const struct recovery *r, uint64_t lsn, struct checkpoint **out,
                             struct error *err) {
    struct parallel parallel = parallel_all_cores(r->platform, r->observer);
    const uint64_t *lsns = ARRAY_ITEMS(&r->checkpoints, uint64_t);
    *out = NULL;
    for (size_t i = ARRAY_COUNT(&r->checkpoints, uint64_t); i-- > 0;) {
        if (lsns[i] > lsn) continue;
        enum status st = checkpoint_open(r->fs, checkpoint_name(lsns[i]).text, &parallel, out, err);
        /* The keys of a checkpoint at LSN 0 are in no log. */
        if (st != STATUS_DAMAGED || lsns[i] == 0) return st;
        observer_log(&r->observer, SEVERITY_WARNING, "Passing over a checkpoint: %s", err->message);
    }
    if (!fs_lacks(r->fs, aof_segment_name(1).text)) return STATUS_OK;
    return error_set(err, STATUS_INVALID, "the history has no checkpoint from before LSN %" PRIu64,
                     lsn + 1);
}

/* ---- The log ---- */

static enum status step(struct excerpt *e, uint64_t last_lsn, struct error *err) {
    enum status st = walk_next(&e->walk, last_lsn, err);
    e->place += st == STATUS_OK;
    if (st != STATUS_NOT_FOUND || e->walk.lsn >= last_lsn) return st;
    return error_set(err, STATUS_INVALID, "the log ends at LSN %" PRIu64, e->walk.lsn);
}

enum status excerpt_next(struct excerpt *e, struct error *err) {
    return step(e, e->last_lsn, err);
}

static bool writes_needed_key(const struct excerpt *e, const struct footprint *f) {
    for (const struct touch *t = f->touches; t < f->touches + f->count; t++)
        if (t->effect != EFFECT_READ && needs_key(&e->needs, t->db, t->key, e->place)) return true;
    return false;
}

static void drop_unneeded_keys(struct excerpt *e, const struct footprint *f, uint64_t place) {
    for (const struct touch *t = f->touches; t < f->touches + f->count; t++) {
        if (!excerpt_find(e, t->db, t->key) || needs_key(&e->needs, t->db, t->key, place)) continue;
        struct call call = call_in(e, t->db);
        struct key key;
        key_peek(&call, call.db, t->key, &key);
        key_delete(&call, &key);
    }
}

enum status excerpt_apply(struct excerpt *e, bool writes_wanted_key, struct error *err) {
    const struct record *record = e->walk.record;
    if (walk_has_one_key(&e->walk)) {
        bool runs =
            writes_wanted_key || needs_key(&e->needs, record->db, record->argv[1], e->place);
        return runs ? replay_record(e->replay, record, err) : STATUS_OK;
    }
    const struct footprint *f = walk_footprint(&e->walk);
    if (!writes_wanted_key && !footprint_is_wide(f) && !writes_needed_key(e, f)) return STATUS_OK;
    /* A destination that is no longer followed could be of the wrong type by now. */
    if (f->count > 1) drop_unneeded_keys(e, f, e->place);
    enum status st = replay_record(e->replay, record, err);
    if (f->count > 1) drop_unneeded_keys(e, f, e->place + 1);
    return st;
}

enum status excerpt_reach(struct excerpt *e, uint64_t lsn, uint64_t last_lsn, struct error *err) {
    struct checkpoint *base;
    enum status st = open_base(e->folder, lsn, &base, err);
    uint64_t base_lsn = base ? base->manifest.label.lsn : 0;
    if (st == STATUS_OK) st = needs_trace(&e->needs, e->folder, base_lsn, last_lsn, err);
    if (st == STATUS_OK) st = make_engine(e, base, err);
    checkpoint_close(base);

    e->last_lsn = last_lsn;
    e->walk = (struct walk){.folder = e->folder,
                            .lsn = base_lsn,
                            .activity = "replaying the log",
                            .needs_authors = true};
    while (st == STATUS_OK && e->walk.lsn < lsn) {
        st = step(e, lsn, err);
        if (st == STATUS_OK) st = excerpt_apply(e, false, err);
    }
    return st;
}
