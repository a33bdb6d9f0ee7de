#include "engine/call/field_expiry.h"

#include "base/integer.h"
#include "engine/keyspace/disposal.h"
#include "engine/keyspace/snapshot.h"
#include "engine/types/hash_value.h"

enum {
    REBUILT_FROM = 4096, /* due fields: fewer are removed within a millisecond */
    LOGGED_BYTES_PER_DUE_FIELD = 16,
    RECORD_FRAMING = 32,
};

/* Tells the log and all others of the `count` fields in `names`, and frees that. */
static void report_expired(struct call *call, struct key *key, struct buffer *names, size_t count) {
    if (count > 0) {
        call_log_begin(call, OP_HDEL, 1 + count);
        call_log_argument(call, key->name);
        for (struct cursor in = cursor_over(buffer_slice(names)); in.left > 0;) {
            struct slice name = cursor_sized(&in);
            call_log_argument(call, name);
            event_note_subkeys(call->engine, &name, 1, 1);
        }
        call->engine->stats.expired_fields += count;
        key_changed(call, key, EVENT_HASH, "hexpired");
    }
    buffer_free(names);
}

/* Whether logging these items afresh takes no more than naming all the others would. */
static bool rebuilding_pays(const struct key *key, void *const *survivors, size_t count) {
    size_t due = hash_count(&key->value) - count, bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += RECORD_FRAMING + key->name.size + hash_item_type.size(survivors[i]);
    return count == 0 || (due >= REBUILT_FROM && bytes <= due * LOGGED_BYTES_PER_DUE_FIELD);
}

static void log_field(struct call *call, struct slice key, const struct field *field) {
    struct integer_text digits;
    if (field->deadline_ms == NO_DEADLINE)
        CALL_LOG(call, OP_HSET, key, field->name, field->value);
    else
        CALL_LOG(call, OP_HSETEX, key, SLICE("PXAT"), integer_text(&digits, field->deadline_ms),
                 SLICE("FIELDS"), SLICE("1"), field->name, field->value);
}

/* Gives the key a new table of just these items, and leaves the old one to another thread. */
static void rebuild(struct call *call, struct key *key, void *const *survivors, size_t count) {
    struct engine *engine = call->engine;
    struct value old = key->value;
    key->value.object = item_table_new(&hash_item_type, engine->env.secret, count);
    CALL_LOG(call, OP_DEL, key->name);
    for (size_t i = 0; i < count; i++) {
        struct field field;
        hash_read_item(survivors[i], &field);
        hash_put(&key->value, field.name, field.value, field.deadline_ms, &engine->env);
        log_field(call, key->name, &field);
    }
    struct integer_text digits;
    if (count > 0 && key_deadline_ms(key) != NO_DEADLINE)
        CALL_LOG(call, OP_PEXPIREAT, key->name, integer_text(&digits, key_deadline_ms(key)));
    engine->stats.expired_fields += hash_count(&old) - count;
    key_changed(call, key, EVENT_HASH, "hexpired");
    if (!snapshot_take_frozen(engine, old)) dispose_value(engine, old);
}

/* Where nearly all of a table is due, keeping the rest is far quicker than removing those. */
static bool expire_by_rebuilding(struct call *call, struct key *key) {
    if (key->value.encoding != HASH_TABLE ||
        call->engine->settings.notify_keyspace_events & EVENT_TO_ANY_SUBKEY)
        return false;
    struct buffer list = {0};
    bool are_few = hash_list_survivors(key->value.object, call->engine->now_ms, &list);
    void *const *survivors = ARRAY_ITEMS(&list, void *);
    size_t count = ARRAY_COUNT(&list, void *);
    bool rebuilds = are_few && rebuilding_pays(key, survivors, count);
    if (rebuilds) rebuild(call, key, survivors, count);
    buffer_free(&list);
    return rebuilds;
}

void field_expiry_remove_due(struct call *call, struct key *key, size_t limit) {
    if (limit == SIZE_MAX && expire_by_rebuilding(call, key)) return;
    struct buffer names = {0};
    size_t count = hash_remove_due(&key->value, call->engine->now_ms, limit, &names);
    report_expired(call, key, &names, count);
}

void field_expiry_remove_named(struct engine *engine, struct key *key, const struct slice *names,
                               size_t count) {
    struct call call = {.engine = engine, .db = key->db, .expiring = true};
    key_begin_edit(&call, key);
    struct buffer due = {0};
    size_t removed = 0;
    for (size_t i = 0; i < count; i++) {
        struct field field;
        if (!hash_find(&key->value, names[i], &field) || field.deadline_ms >= engine->now_ms)
            continue;
        buffer_append_sized(&due, names[i]);
        removed += hash_remove(&key->value, names[i]);
    }
    report_expired(&call, key, &due, removed);
}
