#include "recovery/past/changes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/glob.h"
#include "base/text.h"
#include "engine/keyspace/db.h"
#include "recovery/past/excerpt.h"

/* A change is followed in memory by its key in the table: the database, and then the name. */
enum { DB_SIZE = sizeof(uint32_t) };

static struct slice table_key(const void *item) {
    const struct key_change *change = item;
    return slice_make(change + 1, DB_SIZE + change->key.name.size);
}

static const struct table_type change_type = {.key = table_key};

struct key_change *changes_get(struct changes *c, struct db_key key) {
    /* Keys mostly come in the order of the list, and then a guess spares two cache misses. */
    struct key_change **list = ARRAY_ITEMS(&c->list, struct key_change *);
    if (c->guess < changes_count(c) && db_key_compare(&list[c->guess]->key, &key) == 0)
        return list[c->guess++];
    c->scratch.size = 0;
    buffer_append_le(&c->scratch, key.db, DB_SIZE);
    buffer_append(&c->scratch, key.name);
    struct key_change *change = table_get(&c->table, buffer_slice(&c->scratch));
    if (change) c->guess = change->index + 1;
    return change;
}

static struct key_change *get_or_add(struct changes *c, struct db_key key) {
    struct key_change *change = changes_get(c, key);
    if (change) return change;
    change = mem_alloc(sizeof *change + c->scratch.size);
    uint8_t *bytes = (uint8_t *)(change + 1);
    *change = (struct key_change){.key = {key.db, slice_make(bytes + DB_SIZE, key.name.size)},
                                  .index = changes_count(c)};
    slice_copy(bytes, buffer_slice(&c->scratch));
    table_insert(&c->table, change, table_hash(&c->table, table_key(change)));
    *ARRAY_PUSH(&c->list, struct key_change *) = change;
    return change;
}

static void free_change(void *item) {
    struct key_change *change = item;
    mem_free((void *)change->before.payload.data);
    mem_free((void *)change->after.payload.data);
    mem_free(change);
}

void changes_free(struct changes *c) {
    for (size_t i = 0; i < changes_count(c); i++)
        free_change(ARRAY_ITEMS(&c->list, struct key_change *)[i]);
    if (c->table.type) table_clear(&c->table, NULL);
    buffer_free(&c->list);
    buffer_free(&c->scratch);
}

void append_way_back_for_libraries(struct buffer *out, const char *path, uint64_t lsn) {
    buffer_printf(out, "cairn-aof dump ");
    text_append_shell_path(out, path);
    buffer_printf(out, " --until lsn:%" PRIu64 " --libraries --resp | redis-cli -p PORT --pipe",
                  lsn - 1);
}

static bool is_selected_key(const struct changes *c, const struct touch *t) {
    return t->effect != EFFECT_READ && globs_accept(&c->selection->globs, t->key);
}

/* ---- The first reading: which keys ---- */

static void note_write(struct changes *c, struct needs *needs, struct walk *walk) {
    if (walk_has_one_key(walk) && !globs_accept(&c->selection->globs, walk->record->argv[1]))
        return;
    const struct footprint *f = walk_footprint(walk);
    bool counts = footprint_is_wide(f);
    if (f->scope == SCOPE_FLUSH_ALL) needs_want_all_dbs(needs);
    for (size_t i = 0; counts && i < COUNT_OF(f->dbs); i++) needs_want_db(needs, f->dbs[i]);
    if (walk->record->opcode == OP_FUNCTION && c->selection->globs.size == 0 &&
        c->function_count++ == 0)
        c->first_function_lsn = walk->record->lsn;
    for (const struct touch *t = f->touches; t < f->touches + f->count; t++) {
        if (!is_selected_key(c, t)) continue;
        if (get_or_add(c, (struct db_key){t->db, t->key})->writes_left++ == 0)
            needs_want_name(needs, t->key);
        counts = true;
    }
    if (!counts) return;
    if (c->write_count++ == 0) c->first_lsn = walk->record->lsn;
    c->last_lsn = walk->record->lsn;
}

/* At the log's end, short of the selection's. */
static enum status check_log_is_whole(const struct changes *c, uint64_t end_lsn,
                                      struct error *err) {
    if (history_last_lsn(c->folder, &(struct history){.last_lsn = end_lsn}) == end_lsn)
        return STATUS_OK;
    return error_set(err, STATUS_INVALID,
                     "the log ends at LSN %" PRIu64 "; later writes are only in a checkpoint",
                     end_lsn);
}

static enum status list_keys(struct changes *c, struct needs *needs, struct error *err) {
    struct write_selection *s = c->selection;
    struct walk walk = {.folder = c->folder,
                        .lsn = s->first_lsn - 1,
                        .activity = "selecting the writes",
                        .needs_authors = true};
    enum status st;
    for (bool in_unit = false; (st = walk_next(&walk, s->last_lsn, err)) == STATUS_OK;
         in_unit = !walk.record->ends_unit) {
        if (!in_unit && walk.record->time_ms > s->until_ms) break;
        c->unsigned_count += walk.author->kind == AUTHOR_UNKNOWN;
        if (write_selection_has(s, walk.record, walk.author)) note_write(c, needs, &walk);
    }
    uint64_t end_lsn = st == STATUS_OK ? walk.record->lsn - 1 : walk.lsn;
    if (st == STATUS_NOT_FOUND)
        st = end_lsn < s->last_lsn ? check_log_is_whole(c, end_lsn, err) : STATUS_OK;
    if (walk.has_crossed_gap) error_wrap(err, st, "select the writes on one side of the gap");
    s->last_lsn = MIN(s->last_lsn, end_lsn);
    walk_end(&walk);
    return st;
}

/* ---- The second reading: their values ---- */

uint64_t key_state_digest(const struct value *value, int64_t deadline_ms) {
    uint64_t digest = digest_integer(value->type, (uint64_t)deadline_ms);
    return digest_integer(digest, value_type(value)->digest(value)) | 1;
}

static void capture(struct changes *c, const struct excerpt *e, struct key_change *change,
                    struct key_state *state) {
    mem_free((void *)state->payload.data);
    *state = (struct key_state){.deadline_ms = NO_DEADLINE};
    const struct entry *entry = excerpt_find(e, change->key.db, change->key.name);
    if (!entry) return;
    struct value value = entry_value(entry);
    state->deadline_ms = entry_deadline_ms(entry);
    state->digest = key_state_digest(&value, state->deadline_ms);
    if (state == &change->after && !c->keeps_after) return;
    buffer_reset(&c->scratch, MIB);
    rdb_dump(&value, &c->scratch);
    state->payload = slice_make(mem_copy_string(buffer_slice(&c->scratch)), c->scratch.size);
}

/* Adds to `touched`, an array of struct key_change *, the keys of a flush or a swap. */
static void list_wide_keys(struct changes *c, const struct excerpt *e, const struct footprint *f,
                           struct buffer *touched) {
    if (f->scope == SCOPE_SWAP_DBS && f->dbs[0] == f->dbs[1]) return;
    for (uint32_t db = 0; db < e->engine->settings.databases; db++) {
        if (!footprint_covers(f, db)) continue;
        struct table_iterator it = {0};
        for (const struct entry *entry; (entry = table_next(&e->engine->dbs[db]->entries, &it));) {
            struct db_key key = {db, entry_key(entry)};
            if (!globs_accept(&c->selection->globs, key.name)) continue;
            *ARRAY_PUSH(touched, struct key_change *) = get_or_add(c, key);
            if (f->scope != SCOPE_SWAP_DBS) continue;
            key.db = f->dbs[db == f->dbs[0]];
            *ARRAY_PUSH(touched, struct key_change *) = get_or_add(c, key);
        }
    }
}

static enum status apply_selected(struct changes *c, struct excerpt *e, struct buffer *touched,
                                  struct error *err) {
    const struct footprint *f = walk_footprint(&e->walk);
    touched->size = 0;
    if (footprint_is_wide(f)) list_wide_keys(c, e, f, touched);
    for (const struct touch *t = f->touches; t < f->touches + f->count; t++) {
        if (!is_selected_key(c, t)) continue;
        struct key_change *change = get_or_add(c, (struct db_key){t->db, t->key});
        change->writes_left--;
        *ARRAY_PUSH(touched, struct key_change *) = change;
    }
    struct key_change **changes = ARRAY_ITEMS(touched, struct key_change *);
    size_t count = ARRAY_COUNT(touched, struct key_change *);
    for (size_t i = 0; i < count; i++) {
        changes[i]->last_lsn = e->walk.record->lsn;
        if (changes[i]->first_lsn) continue;
        changes[i]->first_lsn = changes[i]->last_lsn;
        capture(c, e, changes[i], &changes[i]->before);
    }
    enum status st = excerpt_apply(e, count > 0, err);
    for (size_t i = 0; i < count; i++)
        if (changes[i]->writes_left == 0) capture(c, e, changes[i], &changes[i]->after);
    return st;
}

static enum status find_values(struct changes *c, struct excerpt *e, struct error *err) {
    struct buffer touched = {0};
    enum status st = excerpt_reach(e, c->first_lsn - 1, c->last_lsn, err);
    while (st == STATUS_OK && e->walk.lsn < c->last_lsn &&
           (st = excerpt_next(e, err)) == STATUS_OK) {
        st = write_selection_has(c->selection, e->walk.record, e->walk.author)
                 ? apply_selected(c, e, &touched, err)
                 : excerpt_apply(e, false, err);
    }
    buffer_free(&touched);
    return st;
}

static int compare_changes(const void *a, const void *b) {
    return db_key_compare(&(*(struct key_change *const *)a)->key,
                          &(*(struct key_change *const *)b)->key);
}

enum status changes_find(struct changes *c, struct error *err) {
    platform_random(c->folder->platform, &c->secret, sizeof c->secret);
    table_init(&c->table, &change_type, &c->secret);
    struct excerpt excerpt;
    excerpt_init(&excerpt, c->folder, &c->selection->globs);
    enum status st = write_selection_find_start(c->selection, c->folder, &c->start, err);
    if (st == STATUS_OK) st = list_keys(c, &excerpt.needs, err);
    if (st == STATUS_OK && c->write_count) st = find_values(c, &excerpt, err);
    excerpt_free(&excerpt);

    struct key_change **list = ARRAY_ITEMS(&c->list, struct key_change *);
    if (c->list.size) qsort(list, changes_count(c), sizeof *list, compare_changes);
    for (size_t i = 0; i < changes_count(c); i++) list[i]->index = i;
    return st;
}
