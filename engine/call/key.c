#include "engine/call/key.h"

#include <assert.h>

#include "engine/call/hooks.h"
#include "engine/keyspace/access.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/disposal.h"
#include "engine/keyspace/heat.h"
#include "engine/keyspace/packing.h"
#include "engine/keyspace/sliced_copy.h"
#include "engine/keyspace/snapshot.h"

enum { PREFETCH_KEYS_MAX = 64 };

void key_peek(struct call *call, struct db *db, struct slice name, struct key *key) {
    bool hashed = name.data == call->hashed_key && name.size == call->hashed_size && name.size;
    key->db = db;
    key->name = name;
    key->hash = hashed ? call->key_hash : table_hash(&db->entries, name);
    key->entry = table_find(&db->entries, name, key->hash, NULL);
    key->value = key->entry ? entry_value(key->entry) : (struct value){0};
    hook_key_read(call, key);
}

void key_open_entry(struct db *db, struct entry *entry, struct buffer *name, struct key *key) {
    name->size = 0;
    buffer_append(name, entry_key(entry));
    *key = (struct key){.db = db,
                        .name = buffer_slice(name),
                        .hash = table_hash(&db->entries, buffer_slice(name)),
                        .entry = entry,
                        .value = entry_value(entry)};
}

bool key_find(struct call *call, struct slice name, enum type type, struct key *key) {
    key_peek(call, call->db, name, key);
    if (!key->entry) return true;
    const struct client *user = call->engine->running; /* A script's caller, not its own client. */
    if (LIKELY(!user || !user->no_touch)) access_note_use(call->engine, key->entry, false);
    if (entry_has_notes(key->entry)) heat_note_use(call->engine, key);
    if (LIKELY(type == TYPE_ANY || key->value.type == type)) return true;
    call_fail_type(call);
    return false;
}

void key_count_read(struct call *call, const struct key *key) {
    if (key->entry) {
        call->engine->stats.keyspace_hits++;
    } else {
        call->engine->stats.keyspace_misses++;
        key_notify(call, key, EVENT_MISS, "keymiss");
    }
}

bool key_read(struct call *call, struct slice name, enum type type, struct key *key) {
    bool fits = key_find(call, name, type, key);
    key_count_read(call, key);
    return fits;
}

/* Leaves the string's block to the replies that have borrowed it. */
static void unpin_string(struct key *key) {
    struct value pinned = key->value;
    key->value = string_make(string_unpaged(&pinned));
    entry_store_value(key->entry, key->value);
    value_free(&pinned);
}

void key_begin_edit(struct call *call, struct key *key) {
    if (UNLIKELY(string_is_packed(&key->value))) packing_unpack_key(call->engine, key);
    sliced_copy_note_change(call->engine, &key->value);
    if (UNLIKELY(key->db->walk) && key->entry) snapshot_before_edit(call->engine->snapshot, key);
    if (UNLIKELY(string_is_pinned(&key->value))) unpin_string(key);
}

bool key_edit(struct call *call, struct slice name, enum type type, struct key *key) {
    if (!key_find(call, name, type, key)) return false;
    key_begin_edit(call, key);
    return true;
}

void key_prefetch_many(struct call *call, const struct slice *names, size_t count, size_t step) {
    const struct table *entries = &call->db->entries;
    uint64_t hashes[PREFETCH_KEYS_MAX];
    count = MIN(count, COUNT_OF(hashes));
    if (count < 2) return;
    for (size_t i = 0; i < count; i++) {
        hashes[i] = table_hash(entries, names[i * step]);
        table_prefetch_bucket(entries, hashes[i]);
    }
    for (size_t i = 0; i < count; i++) entry_prefetch(entries, hashes[i]);
}

void key_prefetch_from(struct call *call, size_t at, size_t first, size_t end, size_t step) {
    if ((at - first) % (PREFETCH_KEYS_MAX / 2 * step) != 0) return;
    size_t count = MIN((end - at) / step, (size_t)PREFETCH_KEYS_MAX / 2);
    key_prefetch_many(call, &call->argv[at], count, step);
}

int64_t key_deadline_ms(const struct key *key) {
    return key->entry ? entry_deadline_ms(key->entry) : NO_DEADLINE;
}

static struct table_slot slot_of(const struct key *key) {
    struct table_slot slot;
    const struct entry *found = table_find(&key->db->entries, key->name, key->hash, &slot);
    assert(found == key->entry);
    return slot;
}

void key_note_due(const struct key *key) {
    int64_t due_ms = entry_due_ms(key->entry);
    if (due_ms != NO_DEADLINE)
        table_note_deadline(&key->db->entries, slot_of(key), key->hash, due_ms);
}

static void insert(struct call *call, struct key *key, struct value value, int64_t deadline_ms) {
    if (UNLIKELY(key->db->walk)) snapshot_before_edit(call->engine->snapshot, key);
    key->entry = entry_new(&key->db->pool, key->name, value, deadline_ms);
    key->value = entry_value(key->entry);
    entry_set_access(key->entry, access_initial(call->engine));
    table_insert(&key->db->entries, key->entry, key->hash);
    db_count_deadline(key->db, NO_DEADLINE, deadline_ms);
    key_notify(call, key, EVENT_NEW, "new");
}

/* Gives an existing key this value and deadline. The old value has been seen to. */
static void rewrite(struct key *key, struct value value, int64_t deadline_ms) {
    struct entry *old = key->entry;
    int64_t old_deadline_ms = entry_deadline_ms(old);
    if (!entry_overwrite(old, value, deadline_ms)) {
        struct table_slot slot = slot_of(key);
        key->entry = entry_new(&key->db->pool, key->name, value, deadline_ms);
        entry_set_access(key->entry, entry_access(old));
        table_replace(slot, key->entry);
        entry_free(&key->db->pool, old);
    }
    key->value = entry_value(key->entry);
    db_count_deadline(key->db, old_deadline_ms, deadline_ms);
    if (deadline_ms < old_deadline_ms || value_type(&value)->deadline_ms) key_note_due(key);
}

static void drop_value(struct call *call, const struct key *key) {
    sliced_copy_note_change(call->engine, &key->value);
    if (UNLIKELY(key->db->walk) && snapshot_before_drop(call->engine->snapshot, key)) return;
    if (key->value.inline_size == 0) dispose_value(call->engine, key->value);
}

static void put(struct call *call, struct key *key, struct value value, int64_t deadline_ms) {
    if (key->entry) {
        drop_value(call, key);
        rewrite(key, value, deadline_ms);
    } else {
        insert(call, key, value, deadline_ms);
    }
}

void key_notify_replaced(struct call *call, const struct key *key, enum type old_type,
                         enum type type) {
    if (old_type == TYPE_ANY) return;
    key_notify(call, key, EVENT_OVERWRITTEN, "overwritten");
    if (old_type != type) key_notify(call, key, EVENT_TYPE_CHANGED, "type_changed");
}

void key_put(struct call *call, struct key *key, struct value value, int64_t deadline_ms) {
    if (key->entry) key_notify_replaced(call, key, key->value.type, value.type);
    put(call, key, value, deadline_ms);
}

void key_update_string(struct call *call, struct key *key, struct slice bytes) {
    put(call, key, string_make(bytes), key_deadline_ms(key));
}

void key_set_deadline(struct call *call, struct key *key, int64_t deadline_ms) {
    if (UNLIKELY(key->db->walk)) snapshot_before_retime(call->engine->snapshot, key);
    rewrite(key, key->value, deadline_ms);
}

/* The value has been seen to. */
static void remove_entry(struct key *key) {
    db_count_deadline(key->db, entry_deadline_ms(key->entry), NO_DEADLINE);
    table_remove(&key->db->entries, slot_of(key), key->hash);
    entry_free(&key->db->pool, key->entry);
    key->entry = NULL;
    key->value = (struct value){0};
}

void key_delete(struct call *call, struct key *key) {
    drop_value(call, key);
    remove_entry(key);
}

enum type key_vacate(struct call *call, struct key *key) {
    if (!key->entry) return TYPE_ANY;
    enum type type = key->value.type;
    key_delete(call, key);
    return type;
}

void key_move(struct call *call, struct key *from, struct key *to) {
    sliced_copy_note_change(call->engine, &from->value);
    if (UNLIKELY(from->db->walk)) snapshot_before_move(call->engine->snapshot, from, to->db);
    key_put(call, to, from->value, key_deadline_ms(from));
    entry_set_access(to->entry, entry_access(from->entry));
    remove_entry(from);
}

void key_resize_string(struct call *call, struct key *key, size_t size) {
    struct value old = key->entry ? key->value : string_make(SLICE("")), resized;
    uint8_t bytes[STRING_INLINE_MAX];
    if (string_is_inline(&old) && size <= STRING_INLINE_MAX) {
        size_t kept = MIN(size, (size_t)old.inline_size);
        string_read(&old, 0, kept, bytes);
        memset(bytes + kept, 0, size - kept);
        resized = string_make(slice_make(bytes, size));
        resized.encoding = STRING_INLINE_EDITED;
    } else {
        resized = string_resize_apart(old, size);
    }
    if (!key->entry)
        insert(call, key, resized, NO_DEADLINE);
    else if (resized.object != old.object || resized.encoding != old.encoding)
        rewrite(key, resized, key_deadline_ms(key));
}

void key_store(struct key *key) {
    if (!key->entry || key->value.type == TYPE_STRING) return;
    struct value edited = key->value, kept = entry_form(edited);
    rewrite(key, kept, key_deadline_ms(key));
    if (kept.inline_size > 0) value_free(&edited);
}

void key_notify(struct call *call, const struct key *key, enum event_class class,
                const char *event) {
    if (UNLIKELY(call->engine->settings.notify_keyspace_events & class) && event)
        event_publish(call->engine, key->db->index, key->name, event);
}

void key_changed_quietly(struct call *call, const struct key *key, enum event_class class,
                         const char *event) {
    hook_key_changed(call, key, true);
    key_notify(call, key, class, event);
}

void key_changed(struct call *call, struct key *key, enum event_class class, const char *event) {
    struct engine *engine = call->engine;
    key_store(key);
    hook_key_changed(call, key, false);
    key_notify(call, key, class, event);
    if (!key->entry) return;
    if (entry_has_notes(key->entry)) heat_note_change(engine, key);
    if (key->value.type == TYPE_STRING || value_type(&key->value)->may_be_empty) return;
    size_t count = value_count(&key->value);
    if (count > EXPIRY_PARTS_AT_ONCE && value_has_timed_parts(&key->value))
        engine->has_many_timed_parts = true;
    if (count > 0) return;
    key_delete(call, key);
    key_notify(call, key, EVENT_GENERIC, "del");
}

size_t key_store_result(struct call *call, struct slice name, struct value result,
                        enum event_class class, const char *event) {
    size_t count = result.object ? value_count(&result) : 0;
    struct key key;
    key_peek(call, call->db, name, &key);
    if (count > 0) {
        key_set_value(call, &key, result);
        key_changed(call, &key, class, event);
        return count;
    }
    value_free(&result);
    if (key.entry) {
        key_delete(call, &key);
        key_changed(call, &key, EVENT_GENERIC, "del");
    }
    return 0;
}
