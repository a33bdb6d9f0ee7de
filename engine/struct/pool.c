#include "engine/struct/pool.h"

#include <assert.h>
#include <sanitizer/asan_interface.h>

#include "base/bytes.h"
#include "base/data.h"

/* The header of a slab. Offsets count from it, and a free item starts with that of the next. */
struct slab {
    struct link link;
    uint16_t item_size;
    uint16_t capacity;
    uint16_t used;
    uint16_t first_free; /* 0 if there is none */
    uint16_t untouched;  /* where the items that were never used start */
};

struct pool_class {
    struct link with_room;
    size_t free_items;
};

enum { COMPACTION_CANDIDATES = 16, GAP_SHARE = 16 };
#define CLASSES_BYTES (POOL_CLASSES * sizeof(struct pool_class))

size_t pool_room(size_t size) {
    if (size <= POOL_EXACT_MAX) return MAX(size, POOL_ITEM_MIN);
    if (size <= POOL_ITEM_MAX) return roundup(size, POOL_STEP);
    return sizeof(struct link) + size;
}

bool pool_same_room(size_t size, size_t new_size) {
    return pool_room(size) == pool_room(new_size);
}

static struct pool_class *class_of(struct pool *p, size_t room) {
    if (room <= POOL_EXACT_MAX) return &p->classes[room];
    return &p->classes[POOL_EXACT_MAX + (room - POOL_EXACT_MAX) / POOL_STEP];
}

static void init(struct pool *p, enum pool_use use, size_t spare_bytes) {
    *p = (struct pool){.use = use, .spare_bytes = spare_bytes};
    link_init(&p->full);
    link_init(&p->singles);
}

void pool_init(struct pool *p) {
    init(p, POOL_SCRATCH, 4 * (size_t)SLAB_SIZE);
}

void pool_init_for_keys(struct pool *p, size_t spare_bytes) {
    init(p, POOL_KEYS, spare_bytes);
}

void pool_init_for_elements(struct pool *p) {
    init(p, POOL_ELEMENTS, SIZE_MAX / 2);
}

size_t pool_memory(const struct pool *p) {
    return p->held_bytes + (p->classes ? CLASSES_BYTES : 0);
}

/* For a change in what slabs hold. Singles are charged by the heap. */
static void count_held(struct pool *p, int64_t bytes) {
    p->held_bytes += (size_t)bytes;
    if (p->use == POOL_ELEMENTS) data_charge(bytes);
}

static void count_used(struct pool *p, int64_t bytes) {
    p->used_bytes += (size_t)bytes;
    if (p->use == POOL_KEYS) data_charge(bytes);
}

static size_t single_size(const struct pool *p, const struct link *single) {
    return p->use == POOL_SCRATCH ? mem_size(single) : data_size(single);
}

static void *add_single(struct pool *p, size_t room) {
    size_t size = room > POOL_ITEM_MAX ? room : sizeof(struct link) + room;
    struct link *single = p->use == POOL_SCRATCH ? mem_alloc(size) : data_alloc(size);
    link_before(&p->singles, single);
    size = single_size(p, single);
    p->held_bytes += size;
    p->used_bytes += size;
    return single + 1;
}

static void free_single(struct pool *p, struct link *single) {
    size_t size = single_size(p, single);
    p->held_bytes -= size;
    p->used_bytes -= size;
    link_remove(single);
    (p->use == POOL_SCRATCH ? mem_free : data_free)(single);
}

static void free_slabs(struct link *list) {
    for (struct link *next, *link = list->next; link != list; link = next) {
        next = link->next;
        slab_free(link);
    }
}

void pool_clear(struct pool *p) {
    while (!link_alone(&p->singles)) free_single(p, p->singles.next);
    for (size_t i = 0; p->classes && i < POOL_CLASSES; i++) free_slabs(&p->classes[i].with_room);
    free_slabs(&p->full);
    if (p->held_bytes > 0) slab_trim(p->held_bytes / SLAB_SIZE);
    count_used(p, -(int64_t)p->used_bytes);
    count_held(p, -(int64_t)p->held_bytes);
    mem_free(p->classes);
    init(p, p->use, p->spare_bytes);
}

static void need_classes(struct pool *p) {
    if (p->classes) return;
    p->classes = mem_zalloc(CLASSES_BYTES);
    for (size_t i = 0; i < POOL_CLASSES; i++) link_init(&p->classes[i].with_room);
}

void pool_absorb(struct pool *to, struct pool *from) {
    assert(to->use == from->use);
    if (from->classes) need_classes(to);
    for (size_t i = 0; from->classes && i < POOL_CLASSES; i++) {
        link_splice(&to->classes[i].with_room, &from->classes[i].with_room);
        to->classes[i].free_items += from->classes[i].free_items;
    }
    link_splice(&to->full, &from->full);
    link_splice(&to->singles, &from->singles);
    to->held_bytes += from->held_bytes;
    to->used_bytes += from->used_bytes;
    mem_free(from->classes);
    init(from, from->use, from->spare_bytes);
}

/* How many more bytes its slabs may leave unused. */
static int64_t gap_budget(const struct pool *p) {
    size_t allowed = p->spare_bytes + (p->use == POOL_ELEMENTS ? 0 : p->used_bytes / GAP_SHARE);
    return (int64_t)allowed - (int64_t)(p->held_bytes - p->used_bytes);
}

static void add_slab(struct pool *p, size_t room) {
    need_classes(p);
    struct pool_class *class = class_of(p, room);
    struct slab *slab = slab_alloc();
    *slab = (struct slab){
        .item_size = (uint16_t)room,
        .capacity = (uint16_t)((SLAB_SIZE - sizeof *slab) / room),
        .untouched = sizeof *slab,
    };
    ASAN_POISON_MEMORY_REGION(slab + 1, SLAB_SIZE - sizeof *slab);
    link_before(&class->with_room, &slab->link);
    class->free_items += slab->capacity;
    count_held(p, SLAB_SIZE);
}

/* Takes the slab out of service; any items that it still has are the caller's to move. */
static void retire_slab(struct pool *p, struct pool_class *class, struct slab *slab) {
    link_remove(&slab->link);
    class->free_items -= (size_t)(slab->capacity - slab->used);
    count_held(p, -SLAB_SIZE);
    count_used(p, -(int64_t)slab->used * slab->item_size);
}

void *pool_alloc(struct pool *p, size_t size) {
    size_t room = pool_room(size);
    if (UNLIKELY(size > POOL_ITEM_MAX)) return add_single(p, room);
    if (UNLIKELY(!p->classes || class_of(p, room)->free_items == 0)) {
        if (gap_budget(p) < SLAB_SIZE) return add_single(p, room);
        add_slab(p, room);
    }
    struct pool_class *class = class_of(p, room);
    class->free_items--;
    count_used(p, (int64_t)room);

    struct slab *slab = (struct slab *)class->with_room.next;
    uint8_t *item = (uint8_t *)slab + (slab->first_free ? slab->first_free : slab->untouched);
    ASAN_UNPOISON_MEMORY_REGION(item, room);
    if (slab->first_free)
        slab->first_free = (uint16_t)load_le(item, 2);
    else
        slab->untouched += slab->item_size;
    if (++slab->used == slab->capacity) {
        link_remove(&slab->link);
        link_before(&p->full, &slab->link);
    }
    return item;
}

void pool_free(struct pool *p, void *item, size_t size) {
    if (UNLIKELY(!slab_contains(item))) {
        free_single(p, (struct link *)item - 1);
        return;
    }
    size_t room = pool_room(size);
    count_used(p, -(int64_t)room);
    struct pool_class *class = class_of(p, room);
    struct slab *slab = slab_of(item);
    assert(slab->item_size == room);
    store_le(item, slab->first_free, 2);
    ASAN_POISON_MEMORY_REGION(item, room);
    slab->first_free = (uint16_t)((uint8_t *)item - (uint8_t *)slab);
    class->free_items++;
    if (slab->used-- == slab->capacity) {
        link_remove(&slab->link);
        link_before(&class->with_room, &slab->link);
    } else if (slab->used == 0) {
        retire_slab(p, class, slab);
        slab_free(slab);
    }
}

/* A sparse slab of the size with the most free bytes, if the others can take its items. Where the
 * gaps are far past their budget, the heap will. */
static struct slab *choose_victim(struct pool *p) {
    if (!p->classes) return NULL;
    bool to_heap = gap_budget(p) < -SLAB_SIZE;
    struct link *list = NULL;
    size_t most = 0;
    for (struct pool_class *class = p->classes; class < p->classes + POOL_CLASSES; class ++) {
        if (class->free_items == 0) continue;
        const struct slab *first = (struct slab *)class->with_room.next;
        size_t free_bytes = class->free_items * first->item_size;
        if ((class->free_items < first->capacity && !to_heap) || free_bytes <= most) continue;
        most = free_bytes;
        list = &class->with_room;
    }
    if (!list) return NULL;
    /* From the far end, which allocation is not about to fill. */
    struct slab *victim = (struct slab *)list->previous;
    struct link *link = list->previous;
    for (size_t i = 0; i < COMPACTION_CANDIDATES && link != list; i++, link = link->previous)
        if (((struct slab *)link)->used < victim->used) victim = (struct slab *)link;
    return victim;
}

bool pool_compact(struct pool *p, void (*moved)(void *context, void *from, void *to),
                  void *context) {
    struct slab *slab = choose_victim(p);
    if (!slab) return false;
    size_t room = slab->item_size;
    retire_slab(p, class_of(p, room), slab);
    ASAN_UNPOISON_MEMORY_REGION(slab, SLAB_SIZE);

    uint8_t *start = (uint8_t *)slab;
    bool is_free[SLAB_SIZE / POOL_ITEM_MIN] = {0};
    for (size_t at = slab->first_free; at; at = load_le(start + at, 2))
        is_free[at / POOL_ITEM_MIN] = true;
    for (size_t at = sizeof *slab; at < slab->untouched; at += room)
        if (!is_free[at / POOL_ITEM_MIN])
            moved(context, start + at, memcpy(pool_alloc(p, room), start + at, room));
    slab_free(slab);
    return true;
}
