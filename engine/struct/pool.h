/* Memory for very many small items, with no bytes spent on each: sizes go in steps of 1 or 4 rather
 * than malloc's 16 to 64, which is most of what a short key costs beyond its own bytes.
 *
 * Items of one size share a slab. A slab is freed when its last item is, and pool_clear frees them
 * all without visiting any item. Items are not aligned. One thread at a time. */
#pragma once

#include "engine/base/link.h"
#include "engine/base/slab.h"
#include "engine/base/slice.h"

enum {
    POOL_ITEM_MIN = 2,   /* A free item holds the offset of the next. */
    POOL_EXACT_MAX = 48, /* Above this the steps are POOL_STEP. */
    POOL_STEP = 4,
    POOL_ITEM_MAX = 640, /* Bigger items are allocated one by one. */
    POOL_CLASSES = POOL_EXACT_MAX + (POOL_ITEM_MAX - POOL_EXACT_MAX) / POOL_STEP + 1,
};

/* It must not move once initialised. */
struct pool {
    struct pool_class {
        struct link with_room;
        size_t free_items;
    } classes[POOL_CLASSES];
    struct link full;
    struct link singles; /* the items allocated one by one */
    size_t held_bytes;   /* taken from the heap */
    size_t used_bytes;   /* of those, in live items */
};

void pool_init(struct pool *p);
void pool_clear(struct pool *p); /* Leaves it empty and usable. */
/* Moves all items of `from` to `to`. Their addresses stay. */
void pool_absorb(struct pool *to, struct pool *from);

void *pool_alloc(struct pool *p, size_t size);
/* `size` is one that pool_same_room finds the same as the size that was asked for. */
void pool_free(struct pool *p, void *item, size_t size);
/* Whether an item of `size` bytes may become one of `new_size` where it is. */
bool pool_same_room(size_t size, size_t new_size);
/* What an item of `size` bytes really takes. */
size_t pool_room(size_t size);

/* Empties one sparsely used slab into the others of its size and frees it, if that is possible.
 * `moved` is told of each item once it has been copied. */
bool pool_compact(struct pool *p, void (*moved)(void *context, void *from, void *to),
                  void *context);
