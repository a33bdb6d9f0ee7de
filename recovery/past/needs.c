#include "recovery/past/needs.h"

#include "base/alloc.h"
#include "base/glob.h"
#include "recovery/past/walk.h"

#define FOREVER UINT64_MAX
#define STRETCH_BYTES (8 * MIB) /* of links, in memory at a time */

struct needed_name {
    uint64_t end_place; /* It is needed at places below this. */
    size_t size;
    uint8_t bytes[];
};

static struct slice name_of(const void *item) {
    const struct needed_name *needed = item;
    return slice_make(needed->bytes, needed->size);
}

static const struct table_type needed_name_type = {.key = name_of};

void needs_init(struct needs *n, const struct hash_secret *secret, const struct buffer *globs) {
    *n = (struct needs){.globs = globs, .db_count = 1};
    table_init(&n->names, &needed_name_type, secret);
}

void needs_free(struct needs *n) {
    table_clear(&n->names, mem_free);
    buffer_free(&n->db_places);
}

static void need_name(struct needs *n, struct slice name, uint64_t end_place) {
    uint64_t hash = table_hash(&n->names, name);
    struct needed_name *needed = table_find(&n->names, name, hash, NULL);
    if (!needed) {
        needed = mem_alloc(sizeof *needed + name.size);
        *needed = (struct needed_name){.size = name.size};
        slice_copy(needed->bytes, name);
        table_insert(&n->names, needed, hash);
    }
    needed->end_place = MAX(needed->end_place, end_place);
}

static void need_db(struct needs *n, uint32_t db, uint64_t end_place) {
    if (db >= NEEDS_DB_LIMIT) return; /* The replay refuses it. */
    while (ARRAY_COUNT(&n->db_places, uint64_t) <= db) *ARRAY_PUSH(&n->db_places, uint64_t) = 0;
    uint64_t *known = &ARRAY_ITEMS(&n->db_places, uint64_t)[db];
    *known = MAX(*known, end_place);
}

void needs_want_name(struct needs *n, struct slice name) {
    need_name(n, name, FOREVER);
}

void needs_want_db(struct needs *n, uint32_t db) {
    need_db(n, db, FOREVER);
}

void needs_want_all_dbs(struct needs *n) {
    n->has_all_dbs = true;
}

static bool needs_db(const struct needs *n, uint32_t db, uint64_t place) {
    return n->has_all_dbs || (db < ARRAY_COUNT(&n->db_places, uint64_t) &&
                              place < ARRAY_ITEMS(&n->db_places, uint64_t)[db]);
}

bool needs_key(const struct needs *n, uint32_t db, struct slice name, uint64_t place) {
    if (needs_db(n, db, place) && globs_accept(n->globs, name)) return true;
    const struct needed_name *needed = table_get(&n->names, name);
    return needed && place < needed->end_place;
}

bool needs_only_names(const struct needs *n, uint32_t db) {
    return !needs_db(n, db, 0);
}

bool needs_next_name(const struct needs *n, struct table_iterator *it, struct slice *name) {
    const struct needed_name *needed = table_next(&n->names, it);
    if (needed) *name = name_of(needed);
    return needed != NULL;
}

/* ---- Tracing ----
 *
 * A *link* is a record that can carry data from one key or database to another. Needs flow back in
 * time along links, and the log reads only forwards, so the links are gathered and then followed in
 * reverse. Where they are too many to hold, that is done a stretch of the log at a time. */

struct link_record {
    uint64_t place;
    bool is_swap;
    uint32_t dbs[2];
    size_t touches_at, touch_count;
};

/* Where a stretch begins. */
struct mark {
    uint64_t lsn, place;
};

struct tracing {
    struct needs *needs;
    const struct recovery *folder;
    struct buffer links;   /* of struct link_record */
    struct buffer touches; /* of each: its database, whether it is written and a source, its name */
    struct buffer marks;   /* of struct mark */
};

static void count_db(struct needs *n, uint32_t db) {
    if (db >= n->db_count && db < NEEDS_DB_LIMIT) n->db_count = db + 1;
}

static void note_record(struct tracing *t, const struct footprint *f, uint64_t place) {
    count_db(t->needs, MAX(f->dbs[0], f->dbs[1]));
    if (f->count < 2 && f->scope != SCOPE_SWAP_DBS) return;
    *ARRAY_PUSH(&t->links, struct link_record) = (struct link_record){
        place, f->scope == SCOPE_SWAP_DBS, {f->dbs[0], f->dbs[1]}, t->touches.size, f->count};
    for (const struct touch *touch = f->touches; touch < f->touches + f->count; touch++) {
        buffer_append_varint(&t->touches, touch->db);
        buffer_append_u8(&t->touches, touch->effect != EFFECT_READ);
        buffer_append_u8(&t->touches, touch->is_source);
        buffer_append_sized(&t->touches, touch->key);
    }
}

static void follow_keys(struct tracing *t, const struct link_record *link) {
    struct slice touches = slice_after(buffer_slice(&t->touches), link->touches_at);
    bool writes_needed = false;
    for (int turn = 0; turn <= writes_needed; turn++) {
        struct cursor in = cursor_over(touches);
        for (size_t i = 0; i < link->touch_count; i++) {
            uint32_t db = (uint32_t)cursor_varint(&in);
            bool is_written = cursor_u8(&in), is_source = cursor_u8(&in);
            struct slice name = cursor_sized(&in);
            if (turn == 0)
                writes_needed |= is_written && needs_key(t->needs, db, name, link->place);
            else if (is_source && !needs_key(t->needs, db, name, link->place))
                need_name(t->needs, name, link->place + 1);
        }
    }
}

static void follow_swap(struct needs *n, const struct link_record *link) {
    for (size_t i = 0; i < 2; i++)
        if (needs_db(n, link->dbs[i], link->place)) need_db(n, link->dbs[!i], link->place + 1);
}

static void follow_links(struct tracing *t) {
    const struct link_record *links = ARRAY_ITEMS(&t->links, struct link_record);
    for (size_t i = ARRAY_COUNT(&t->links, struct link_record); i-- > 0;) {
        if (links[i].is_swap)
            follow_swap(t->needs, &links[i]);
        else
            follow_keys(t, &links[i]);
    }
}

/* Gathers the links from the last mark through `last_lsn`. Whenever they grow too many, it drops
 * them and sets a new mark. */
static enum status gather_links(struct tracing *t, uint64_t last_lsn, struct error *err) {
    struct mark at = ARRAY_ITEMS(&t->marks, struct mark)[ARRAY_COUNT(&t->marks, struct mark) - 1];
    struct walk walk = {.folder = t->folder, .lsn = at.lsn, .activity = "tracing the keys"};
    t->links.size = t->touches.size = 0;
    enum status st;
    while ((st = walk_next(&walk, last_lsn, err)) == STATUS_OK) {
        at = (struct mark){walk.lsn, at.place + 1};
        count_db(t->needs, walk.record->db);
        if (!walk_has_one_key(&walk)) note_record(t, walk_footprint(&walk), at.place);
        if (t->links.size + t->touches.size < STRETCH_BYTES || !walk.record->ends_unit ||
            walk.lsn == last_lsn)
            continue;
        *ARRAY_PUSH(&t->marks, struct mark) = at;
        t->links.size = t->touches.size = 0;
    }
    walk_end(&walk);
    return st == STATUS_NOT_FOUND ? STATUS_OK : st;
}

enum status needs_trace(struct needs *n, const struct recovery *folder, uint64_t base_lsn,
                        uint64_t last_lsn, struct error *err) {
    struct tracing t = {.needs = n, .folder = folder};
    *ARRAY_PUSH(&t.marks, struct mark) = (struct mark){.lsn = base_lsn};
    enum status st = STATUS_OK;
    while (t.marks.size > 0 && (st = gather_links(&t, last_lsn, err)) == STATUS_OK) {
        follow_links(&t);
        t.marks.size -= sizeof(struct mark);
        last_lsn = ARRAY_ITEMS(&t.marks, struct mark)[ARRAY_COUNT(&t.marks, struct mark)].lsn;
    }
    buffer_free(&t.links);
    buffer_free(&t.touches);
    buffer_free(&t.marks);
    return st;
}
