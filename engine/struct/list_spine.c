#include "engine/struct/list_spine.h"

#include "engine/base/alloc.h"

enum { MIN_CAPACITY = 2 };

static struct list_spine *allocate(size_t capacity) {
    struct list_spine *spine = mem_alloc(sizeof *spine + capacity * sizeof(struct list_slot));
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
    for (size_t i = 0; i < old->length; i++) spine->slots[i] = *list_spine_slot(old, i);
    mem_free(old);
    *place = spine;
}

static void move_slot(struct list_spine *spine, size_t to, size_t from) {
    *list_spine_slot(spine, to) = *list_spine_slot(spine, from);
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
    if (spine->length < spine->capacity / 4) resize(place);
}

size_t list_spine_locate(const struct list_spine *spine, size_t *index) {
    size_t number, start;
    if (*index < spine->element_count / 2) {
        for (number = 0, start = 0; start + list_spine_slot(spine, number)->count <= *index;)
            start += list_spine_slot(spine, number++)->count;
    } else {
        for (number = spine->length, start = spine->element_count; start > *index;)
            start -= list_spine_slot(spine, --number)->count;
    }
    *index -= start;
    return number;
}
