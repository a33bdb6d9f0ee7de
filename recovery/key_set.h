/* A set of keys, each with its database. */
#pragma once

#include "base/buffer.h"
#include "engine/struct/table.h"

struct key_set {
    struct table members;
    struct buffer probe;
};

struct db_key {
    uint32_t db;
    struct slice name;
};

/* For qsort, of two struct db_key: by database, and then by name. */
int db_key_compare(const void *a, const void *b);

/* Borrows `secret`. */
void key_set_init(struct key_set *s, const struct hash_secret *secret);
void key_set_clear(struct key_set *s); /* Also frees its memory. */
bool key_set_has(struct key_set *s, struct db_key key);
void key_set_add(struct key_set *s, struct db_key key);
void key_set_remove(struct key_set *s, struct db_key key);
/* Appends every member to `keys`, an array of struct db_key. They borrow from the set. */
void key_set_list(const struct key_set *s, struct buffer *keys);
