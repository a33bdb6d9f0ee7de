/* Finds the keys with the most weight in a stream of any length, in bounded memory.
 *
 * It is Misra and Gries's summary. When the table is full, the median credit is taken from every
 * key and those left with none are dropped. So a key with over a 2,000th of all the weight stays.
 * Its total is exact unless it was once dropped, and then it is too low by at most that much. */
#pragma once

#include "base/buffer.h"
#include "engine/struct/table.h"

struct heavy_key {
    uint64_t total, credit;
    size_t name_size;
    uint8_t name[];
};

struct heavy_keys {
    struct table table;
    size_t name_bytes;
};

void heavy_keys_init(struct heavy_keys *h, const struct hash_secret *secret);
void heavy_keys_free(struct heavy_keys *h);
void heavy_keys_add(struct heavy_keys *h, struct slice name, uint64_t weight);
/* Fills `list` with all, as struct heavy_key *, the highest total first. */
void heavy_keys_rank(const struct heavy_keys *h, struct buffer *list);
