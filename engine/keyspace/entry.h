/* A key, its deadline and its value in one allocation from the database's pool:
 *
 *   6 bytes     the header below
 *   0, 6 or 8   the deadline
 *   0 or 4      the key's size, if that is ENTRY_LONG_KEY or more
 *   ...         the key
 *   ... or 8    an inline value's bytes, or the pointer to any other value
 *   0 or 2      the notes on a string that is not inline */
#pragma once

#include "engine/struct/pool.h"
#include "engine/types/string_value.h"

enum { ENTRY_LONG_KEY = 255, ENTRY_ACCESS_BITS = 24 };

struct __attribute__((packed)) entry {
    uint16_t type : 3;
    uint16_t encoding : 2;
    uint16_t deadline_form : 2; /* none, 6 bytes or 8 */
    uint16_t value_size : 9;
    uint8_t key_size;
    uint8_t access[3]; /* when or how often it was used: see access.h */
    uint8_t rest[];
};

enum { NOTES_HEAT_BITS = 4, NOTES_PERIOD_BITS = 10 };

/* What packing.h and heat.h keep on a large string. */
struct __attribute__((packed)) string_notes {
    uint16_t is_packed : 1; /* in place of the header's encoding, which has no room for it */
    uint16_t is_incompressible : 1;
    uint16_t heat : NOTES_HEAT_BITS; /* as it was in `period` */
    uint16_t period : NOTES_PERIOD_BITS;
};

extern const struct table_type entry_table_type;

static inline size_t entry_deadline_size(const struct entry *e) {
    return 0x860U >> 4 * e->deadline_form & 0xf;
}

static inline int64_t entry_deadline_ms(const struct entry *e) {
    if (e->deadline_form == 0) return NO_DEADLINE;
    return (int64_t)(e->deadline_form == 1 ? load_le(e->rest, 6) : load_le(e->rest, 8));
}

/* The highest time stands for no deadline, so a key that is given it gets the one before. */
#define LAST_DEADLINE (NO_DEADLINE - 1)

static inline int64_t deadline_as_shown_ms(int64_t deadline_ms) {
    return deadline_ms == LAST_DEADLINE ? INT64_MAX : deadline_ms;
}

static inline struct slice entry_key(const struct entry *e) {
    const uint8_t *at = e->rest + entry_deadline_size(e);
    if (LIKELY(e->key_size < ENTRY_LONG_KEY)) return slice_make(at, e->key_size);
    return slice_make(at + 4, load_le(at, 4));
}

static inline uint8_t *entry_payload(const struct entry *e) {
    struct slice key = entry_key(e);
    return (uint8_t *)key.data + key.size;
}

static inline size_t entry_size(const struct entry *e) {
    return (size_t)(entry_payload(e) - (const uint8_t *)e) + e->value_size;
}

static inline bool entry_has_notes(const struct entry *e) {
    return e->type == TYPE_STRING && e->encoding >= STRING_FLAT;
}

static inline struct string_notes *entry_notes(const struct entry *e) {
    return (struct string_notes *)(entry_payload(e) + sizeof(void *));
}

static ALWAYS_INLINE struct value entry_value(const struct entry *e) {
    struct value v = {.object = entry_payload(e), .type = e->type, .encoding = e->encoding};
    if (v.type == TYPE_STRING ? string_is_inline(&v) : e->value_size != sizeof v.object) {
        v.inline_size = e->value_size;
        return v;
    }
    if (v.type == TYPE_STRING && entry_notes(e)->is_packed) v.encoding = STRING_PACKED;
    memcpy(&v.object, entry_payload(e), sizeof v.object);
    return v;
}

static inline uint32_t entry_access(const struct entry *e) {
    return (uint32_t)(load_le(e->access, 2) | (uint32_t)e->access[2] << 16);
}

static inline void entry_set_access(struct entry *e, uint32_t access) {
    store_le(e->access, access, sizeof e->access);
}

/* The second step of looking up many keys. Most entries reach into a second cache line. */
static inline const struct entry *entry_prefetch(const struct table *entries, uint64_t hash) {
    const uint8_t *entry = table_prefetch_item(entries, hash);
    if (entry) PREFETCH(entry + CACHE_LINE);
    return (const struct entry *)entry;
}

/* When the key, or a part of its value, is next due. */
int64_t entry_due_ms(const struct entry *e);

size_t entry_value_memory(const struct entry *e); /* 0 if the value is inline */
size_t entry_memory(const struct entry *e);       /* with its value and its place in the table */

/* The value as an entry should have it: a collection that is short enough becomes a borrowed view
 * of itself. Once an entry has that, `value` is the caller's to free. */
static inline struct value entry_form(struct value value) {
    if (value.inline_size > 0 || !value_type(&value)->block) return value;
    size_t size = value_type(&value)->block(&value).size;
    if (size > sizeof value.object && size <= VALUE_INLINE_MAX) value.inline_size = (uint16_t)size;
    return value;
}

struct entry *entry_new(struct pool *pool, struct slice key, struct value value,
                        int64_t deadline_ms);
/* Gives the entry this value and deadline where it is, if they fit, and returns whether they did.
 * The old value is the caller's to free. */
MUST_USE bool entry_overwrite(struct entry *e, struct value value, int64_t deadline_ms);
/* After a value that is not inline has moved or changed its form. A string keeps its notes. */
void entry_store_value(struct entry *e, struct value value);
/* The same for a string that has been packed. It leaves the header alone, so other threads may be
 * reading the key meanwhile. */
void entry_store_packed(struct entry *e, struct value packed);

static inline void entry_free(struct pool *pool, struct entry *e) { /* Not its value. */
    pool_free(pool, e, entry_size(e));
}
