#include "engine/struct/pool.h"

#include <assert.h>
#include <sanitizer/asan_interface.h>

#include "engine/base/alloc.h"
#include "engine/base/bytes.h"

/* The header of a slab. Offsets count from it, and a free item starts with that of the next. */
struct slab {
    struct link link;
    uint16_t item_size;
    uint16_t capacity;
    uint16_t used;
    uint16_t first_free; /* 0 if there is none */
    uint16_t untouched;  /* where the items that were never used start */
};

enum { COMPACTION_CANDIDATES = 16 };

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

void pool_init(struct pool *p) {
    *p = (struct pool){0};
    for (size_t i = 0; i < POOL_CLASSES; i++) link_init(&p->classes[i].with_room);
    link_init(&p->full);
    link_init(&p->singles);
}

static void free_all(struct link *list, void (*release)(void *)) {
    for (struct link *next, *link = list->next; link != list; link = next) {
        next = link->next;
        release(link);
    }
}

void pool_clear(struct pool *p) {
    for (size_t i = 0; i < POOL_CLASSES; i++) free_all(&p->classes[i].with_room, slab_free);
    free_all(&p->full, slab_free);
    free_all(&p->singles, mem_free);
    slab_trim(p->held_bytes / SLAB_SIZE);
    pool_init(p);
}

void pool_absorb(struct pool *to, struct pool *from) {
    for (size_t i = 0; i < POOL_CLASSES; i++) {
        link_splice(&to->classes[i].with_room, &from->classes[i].with_room);
        to->classes[i].free_items += from->classes[i].free_items;
    }
    link_splice(&to->full, &from->full);
    link_splice(&to->singles, &from->singles);
    to->held_bytes += from->held_bytes;
    to->used_bytes += from->used_bytes;
    pool_init(from);
}

static void add_slab(struct pool *p, struct pool_class *class, size_t room) {
    struct slab *slab = slab_alloc();
    *slab = (struct slab){
        .item_size = (uint16_t)room,
        .capacity = (uint16_t)((SLAB_SIZE - sizeof *slab) / room),
        .untouched = sizeof *slab,
    };
    ASAN_POISON_MEMORY_REGION(slab + 1, SLAB_SIZE - sizeof *slab);
    link_before(&class->with_room, &slab->link);
    class->free_items += slab->capacity;
    p->held_bytes += SLAB_SIZE;
}

/* Takes the slab out of service; any items that it still has are the caller's to move. */
static void retire_slab(struct pool *p, struct pool_class *class, struct slab *slab) {
    link_remove(&slab->link);
    class->free_items -= (size_t)(slab->capacity - slab->used);
    p->held_bytes -= SLAB_SIZE;
    p->used_bytes -= (size_t)slab->used * slab->item_size;
}

void *pool_alloc(struct pool *p, size_t size) {
    size_t room = pool_room(size);
    p->used_bytes += room;
    if (UNLIKELY(size > POOL_ITEM_MAX)) {
        struct link *single = mem_alloc(room);
        link_before(&p->singles, single);
        p->held_bytes += room;
        return single + 1;
    }
    struct pool_class *class = class_of(p, room);
    if (UNLIKELY(class->free_items == 0)) add_slab(p, class, room);
    class->free_items--;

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
    size_t room = pool_room(size);
    p->used_bytes -= room;
    if (UNLIKELY(size > POOL_ITEM_MAX)) {
        struct link *single = (struct link *)item - 1;
        link_remove(single);
        mem_free(single);
        p->held_bytes -= room;
        return;
    }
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

/* A sparse slab of the size with the most free bytes, if the others can take its items. */
static struct slab *choose_victim(struct pool *p) {
    struct link *list = NULL;
    size_t most = 0;
    for (struct pool_class *class = p->classes; class < p->classes + POOL_CLASSES; class ++) {
        if (class->free_items == 0) continue;
        const struct slab *first = (struct slab *)class->with_room.next;
        size_t free_bytes = class->free_items * first->item_size;
        if (class->free_items < first->capacity || free_bytes <= most) continue;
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
