/* Memory for very many small items, with no bytes spent on each: sizes go in steps of 1 or 4 rather
 * than malloc's 16 to 64, which is most of what a short key costs beyond its own bytes.
 *
 * Items of one size share a slab. A slab is freed when its last item is, and pool_clear frees them
 * all without visiting any item. A part-filled slab for each size would dwarf a pool of few items,
 * so such a pool takes them one by one from the heap, whose pages all pools share.
 *
 * Items are not aligned. One thread at a time. */
#pragma once

#include "base/link.h"
#include "base/slab.h"
#include "base/slice.h"

enum {
    POOL_ITEM_MIN = 2,   /* A free item holds the offset of the next. */
    POOL_EXACT_MAX = 48, /* Above this the steps are POOL_STEP. */
    POOL_STEP = 4,
    POOL_ITEM_MAX = 640, /* Bigger items are allocated one by one. */
    POOL_CLASSES = POOL_EXACT_MAX + (POOL_ITEM_MAX - POOL_EXACT_MAX) / POOL_STEP + 1,
};

enum pool_use { POOL_SCRATCH, POOL_KEYS, POOL_ELEMENTS };

/* It must not move once initialised. */
struct pool {
    struct pool_class *classes; /* POOL_CLASSES of them, from the first slab on */
    struct link full;
    struct link singles; /* the items allocated one by one */
    size_t held_bytes;   /* in slabs and singles */
    size_t used_bytes;   /* of those, in live items */
    size_t spare_bytes;  /* that slabs may leave unused, besides a sixteenth of `used_bytes` */
    enum pool_use use;
};

/* For what is not data. */
void pool_init(struct pool *p);
/* For a database's entries. The live ones count as data; the gaps are left to compaction. */
void pool_init_for_keys(struct pool *p, size_t spare_bytes);
/* For a big value's elements. They go in slabs from the start, which count as data whole. */
void pool_init_for_elements(struct pool *p);
void pool_clear(struct pool *p); /* Leaves it empty and usable. */
size_t pool_memory(const struct pool *p);
/* Moves all items of `from` to `to`. Their addresses stay. Both have the same use. */
void pool_absorb(struct pool *to, struct pool *from);

void *pool_alloc(struct pool *p, size_t size);
/* `size` is one that pool_same_room finds the same as the size that was asked for. */
void pool_free(struct pool *p, void *item, size_t size);
/* Whether an item of `size` bytes may become one of `new_size` where it is. */
bool pool_same_room(size_t size, size_t new_size);
/* What an item of `size` bytes takes in a pool of many. */
size_t pool_room(size_t size);

/* Empties one sparsely used slab into the others of its size, or the heap, and frees it if it can.
 * `moved` is told of each item once it has been copied. */
bool pool_compact(struct pool *p, void (*moved)(void *context, void *from, void *to),
                  void *context);
