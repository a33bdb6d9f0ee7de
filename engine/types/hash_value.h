/* Hashes: fields with values, and perhaps deadlines. A small one is a listpack of name and value.
 * Once a field may expire that becomes name, value and deadline (0 for none), with the earliest
 * first and those without one last. A big one is a table of these items:
 *
 *   varint  the name's size * 2, plus 1 if there is a deadline
 *   varint  the value's size
 *   ...     the name, the value, and the deadline, if any, in 6 little-endian bytes
 *
 * As in Redis, a hash moves along that order and never back.
 *
 * The first chunk of a saved hash is its encoding as a byte, and then
 *   HASH_LISTPACK, HASH_LISTPACK_EX   the listpack's bytes; there is no other chunk
 *   HASH_TABLE                        the count as a varint, and items; later chunks are more items
 */
#pragma once

#include "engine/struct/element.h"
#include "engine/struct/item_table.h"
#include "engine/types/value.h"

enum hash_encoding {
    HASH_LISTPACK,    /* `object` is a struct listpack */
    HASH_LISTPACK_EX, /* the same */
    HASH_TABLE,       /* a struct item_table */
};

/* A field's deadline is from 1 up to this, or NO_DEADLINE. */
#define FIELD_DEADLINE_MAX_MS (((int64_t)1 << 46) - 1)
#define KEEP_DEADLINE ((int64_t)-1) /* for hash_put */

extern const struct item_type hash_item_type;

/* A view of a field, good until the hash changes. It may point into itself, so do not copy it. */
struct field {
    struct slice name, value;
    int64_t deadline_ms;
    size_t place; /* in a listpack */
    struct integer_text name_digits, value_digits;
};

struct value hash_new(void);
/* Moves to a table at once if `incoming` fields alone would need one. */
void hash_expect(struct value *hash, size_t incoming, const struct value_env *env);
/* Turns HASH_LISTPACK into HASH_LISTPACK_EX. Putting a field with a deadline does it too. */
void hash_allow_deadlines(struct value *hash);

size_t hash_count(const struct value *hash);
MUST_USE bool hash_find(const struct value *hash, struct slice name, struct field *field);

/* `field` is a view of one of its fields. Unless that has no deadline and gets none, call
 * hash_allow_deadlines before finding it. */
void hash_set_deadline(struct value *hash, const struct field *field, int64_t deadline_ms);

/* What these two are given must not point into the same hash. */

/* Returns whether the field is new. */
bool hash_put(struct value *hash, struct slice name, struct slice value, int64_t deadline_ms,
              const struct value_env *env);
/* Returns whether the field was there. */
bool hash_remove(struct value *hash, struct slice name);

/* Appends, as sized strings, the names of up to about `limit` fields
 * whose deadline is before `now_ms`, removes those fields and returns how many they were. */
size_t hash_remove_due(struct value *hash, int64_t now_ms, size_t limit, struct buffer *names);
/* Appends a pointer to each item of a table that is not due at `now_ms`. Gives up and returns false
 * as soon as such items seem to be more than an eighth of the table. */
MUST_USE bool hash_list_survivors(const struct item_table *t, int64_t now_ms,
                                  struct buffer *survivors);
/* No field is due before this. */
int64_t hash_earliest_ms(const struct value *hash);

/* Gives each field once, while the hash does not change:
 *
 *   struct hash_iterator it = {.hash = hash};
 *   for (struct field field; hash_next(&it, &field);) use(&field); */
struct hash_iterator {
    const struct value *hash;
    size_t at;
    struct table_iterator items;
};
MUST_USE bool hash_next(struct hash_iterator *it, struct field *field);

/* For those who find a field by other means: in an item of the table, or at a place in the
 * listpack, where each takes hash_stride elements. The second returns the next field's place. */
void hash_read_item(const void *item, struct field *field);
size_t hash_read_place(const struct value *hash, size_t place, struct field *field);

static inline size_t hash_stride(const struct value *hash) {
    return hash->encoding == HASH_LISTPACK_EX ? 3 : 2;
}
