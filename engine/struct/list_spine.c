#include "engine/struct/list_spine.h"

#include "base/data.h"
#include "engine/struct/list_version.h"

enum { MIN_CAPACITY = 2 };

static struct list_spine *allocate(size_t capacity) {
    struct list_spine *spine = data_alloc(sizeof *spine + capacity * sizeof(struct list_slot));
    *spine = (struct list_spine){.kind = LIST_SPINE, .capacity = capacity};
    return spine;
}

struct list_spine *list_spine_new(void) {
    return allocate(MIN_CAPACITY);
}

static void resize(struct list_spine **place) {
    struct list_spine *old = *place, *spine = allocate(MAX(old->length * 2, MIN_CAPACITY));
    spine->element_count = old->element_count;
    spine->length = old->length;
    spine->version = old->version;
    if (spine->version) list_version_follow(spine->version, spine);
    for (size_t i = 0; i < old->length; i++) spine->slots[i] = *list_spine_slot(old, i);
    data_free(old);
    *place = spine;
}

static void move_slot(struct list_spine *spine, size_t to, size_t from) {
    *list_spine_slot(spine, to) = *list_spine_slot(spine, from);
}

/* Gives starts to the slots from `from` up to `to`, and to the fewer of those on either side. */
static void renumber(struct list_spine *spine, size_t from, size_t to) {
    if (from < spine->length - to) {
        for (size_t i = to, start = list_spine_slot(spine, to)->start; i-- > 0;)
            list_spine_slot(spine, i)->start = start -= list_spine_slot(spine, i)->count;
        return;
    }
    for (size_t i = MAX(from, 1); i < spine->length; i++) {
        const struct list_slot *before = list_spine_slot(spine, i - 1);
        list_spine_slot(spine, i)->start = before->start + before->count;
    }
}

void list_spine_recount(struct list_spine *spine, size_t from, size_t to) {
    bool changed = false;
    for (size_t i = from; i < to; i++) {
        struct list_slot *slot = list_spine_slot(spine, i);
        changed |= slot->count != slot->node->count;
        spine->element_count += (size_t)slot->node->count - slot->count;
        slot->count = slot->node->count;
    }
    if (changed) renumber(spine, from, to);
}

void list_spine_insert(struct list_spine **place, size_t number, struct list_node *node) {
    if ((*place)->length == (*place)->capacity) resize(place);
    struct list_spine *spine = *place;
    if (number < spine->length - number) {
        spine->first = (spine->first ? spine->first : spine->capacity) - 1;
        for (size_t i = 0; i < number; i++) move_slot(spine, i, i + 1);
    } else {
        for (size_t i = spine->length; i > number; i--) move_slot(spine, i, i - 1);
    }
    *list_spine_slot(spine, number) = (struct list_slot){.node = node, .count = node->count};
    spine->length++;
    spine->element_count += node->count;
    renumber(spine, number, number + 1);
}

void list_spine_remove(struct list_spine **place, size_t number, size_t count) {
    struct list_spine *spine = *place;
    if (count == 0) return;
    for (size_t i = 0; i < count; i++)
        spine->element_count -= list_spine_slot(spine, number + i)->count;
    spine->length -= count;
    if (number < spine->length - number) {
        for (size_t i = number; i-- > 0;) move_slot(spine, i + count, i);
        spine->first = (spine->first + count) % spine->capacity;
    } else {
        for (size_t i = number; i < spine->length; i++) move_slot(spine, i, i + count);
    }
    renumber(spine, number, number);
    if (spine->length < spine->capacity / 4) resize(place);
}

size_t list_spine_locate(const struct list_spine *spine, size_t *index) {
    size_t offset = list_spine_slot(spine, 0)->start, number = 0;
    for (size_t left = spine->length, half; (half = left / 2) > 0; left -= half)
        number += list_spine_slot(spine, number + half)->start - offset <= *index ? half : 0;
    *index -= list_spine_slot(spine, number)->start - offset;
    return number;
}
