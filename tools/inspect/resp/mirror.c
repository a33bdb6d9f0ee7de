#include "tools/inspect/resp/mirror.h"

#include "base/clock.h"
#include "engine/rdb/rdb.h"

/* How long a request is allowed to take to reach the target, by the target's clock. */
enum { TRANSIT_MS = 60 * 1000 };

void mirror_free(struct mirror *m) {
    buffer_free(&m->payload);
}

/* ---- Sending values ---- */

/* `unit` gives the LSN and says whether to send inside MULTI. `entry` is NULL to delete the key. */
static void send_key(struct mirror *m, struct change unit, struct db_key key,
                     const struct entry *entry) {
    int64_t deadline_ms = entry ? entry_deadline_ms(entry) : NO_DEADLINE;
    bool is_overdue = deadline_ms != NO_DEADLINE && deadline_ms <= clock_wall_ms(&system_clock);
    m->overdue_count += is_overdue;
    unit.db = key.db;
    if (entry && !is_overdue) {
        struct value value = entry_value(entry);
        m->payload.size = 0;
        rdb_dump(&value, &m->payload);
        printer_add_restore(m->printer, unit, key.name, deadline_ms, buffer_slice(&m->payload));
    } else {
        struct slice argv[] = {SLICE("DEL"), key.name};
        unit.argv = argv;
        unit.argc = COUNT_OF(argv);
        printer_add(m->printer, &unit, SLICE(""));
    }
}

enum sending { SEND_VALUES, SEND_DELETES };

static void send_database(struct mirror *m, struct change unit, uint32_t db, enum sending what) {
    const struct table *entries = model_entries(m->model, db);
    if (!entries || !selection_has_db(m->selection, db)) return;
    struct table_iterator it = {0};
    for (const struct entry *e; (e = table_next(entries, &it)) && inspection_spill(m->in);)
        if (selection_has_name(m->selection, entry_key(e)))
            send_key(m, unit, (struct db_key){db, entry_key(e)}, what == SEND_VALUES ? e : NULL);
}

void mirror_send_all(struct mirror *m, const struct key_set *names) {
    struct buffer list = {0};
    key_set_list(names, &list);
    const struct db_key *keys = ARRAY_ITEMS(&list, struct db_key);
    for (size_t i = 0; i < ARRAY_COUNT(&list, struct db_key) && inspection_spill(m->in); i++)
        if (selection_has_key(m->selection, keys[i]) && !model_find(m->model, keys[i]))
            send_key(m, (struct change){0}, keys[i], NULL);
    buffer_free(&list);
    for (uint32_t db = 0; model_entries(m->model, db); db++)
        send_database(m, (struct change){0}, db, SEND_VALUES);
    if (selection_has_all_keys(m->selection))
        printer_add_libraries(m->printer, (struct change){0}, m->model->source->engine->libraries,
                              m->selection->flushes_libraries);
}

/* ---- Following changes ---- */

static void send_databases(struct mirror *m, const struct change *c, const struct footprint *f,
                           enum sending what) {
    struct change unit = {.lsn = c->lsn, .in_transaction = true};
    for (uint32_t db = 0; model_entries(m->model, db); db++)
        if (f->scope == SCOPE_FLUSH_ALL || db == f->dbs[0] || db == f->dbs[1])
            send_database(m, unit, db, what);
}

static enum status apply_to_databases(struct mirror *m, const struct change *c,
                                      const struct footprint *f, struct error *err) {
    bool by_value = !selection_has_all_keys(m->selection);
    if (by_value) send_databases(m, c, f, SEND_DELETES);
    enum status st = model_apply(m->model, c, err);
    if (by_value)
        send_databases(m, c, f, SEND_VALUES);
    else
        printer_add(m->printer, c, SLICE(""));
    return st;
}

static struct db_key key_of(const struct touch *touch) {
    return (struct db_key){touch->db, touch->key};
}

/* When the first of the keys that a change builds on, or a field of one, is due. */
static int64_t first_due_ms(const struct mirror *m, const struct footprint *f, bool *is_field) {
    int64_t due_ms = NO_DEADLINE;
    for (const struct touch *t = f->touches; t < f->touches + f->count; t++) {
        const struct entry *e =
            t->effect == EFFECT_REPLACED ? NULL : model_find(m->model, key_of(t));
        if (!e || entry_due_ms(e) >= due_ms) continue;
        due_ms = entry_due_ms(e);
        *is_field = due_ms != entry_deadline_ms(e);
    }
    return due_ms;
}

static enum status apply_to_keys(struct mirror *m, const struct change *c,
                                 const struct footprint *f, struct error *err) {
    bool is_field = false;
    int64_t due_ms = first_due_ms(m, f, &is_field), now_ms = clock_wall_ms(&system_clock);
    enum status st = model_apply(m->model, c, err);

    /* An edit that leaves a key's deadline alone is safe: if the key is gone when the edit arrives,
     * the DEL that the source logs for its expiry follows. */
    bool may_outlive_deadline =
        due_ms < now_ms + TRANSIT_MS &&
        (due_ms <= now_ms || f->count > 1 || is_field || first_due_ms(m, f, &is_field) != due_ms);
    size_t selected = 0;
    for (const struct touch *t = f->touches; t < f->touches + f->count; t++)
        selected += selection_has_key(m->selection, key_of(t));
    if (selected == f->count && !may_outlive_deadline) {
        if (selected || selection_has_all_keys(m->selection)) printer_add(m->printer, c, SLICE(""));
        return st;
    }
    struct change unit = {.lsn = c->lsn, .in_transaction = c->in_transaction || selected > 1};
    for (const struct touch *t = f->touches; t < f->touches + f->count; t++)
        if (t->effect != EFFECT_READ && selection_has_key(m->selection, key_of(t)))
            send_key(m, unit, key_of(t), model_find(m->model, key_of(t)));
    return st;
}

enum status mirror_apply(struct mirror *m, const struct change *c, const struct footprint *f,
                         struct error *err) {
    bool names_keys = f->scope == SCOPE_KEYS || f->scope == SCOPE_MOVE;
    return names_keys ? apply_to_keys(m, c, f, err) : apply_to_databases(m, c, f, err);
}
