#include "engine/struct/flat_string.h"

#include <assert.h>

#include "base/data.h"

static void set_size(struct flat_string *s, size_t size) {
    assert(size > 0 && size <= FLAT_STRING_MAX_SIZE);
    s->last = (uint16_t)(size - 1);
}

struct flat_string *flat_string_new(size_t size) {
    struct flat_string *s = data_alloc(sizeof *s + size);
    set_size(s, size);
    atomic_init(&s->holders, 1);
    return s;
}

struct flat_string *flat_string_resize(struct flat_string *s, size_t size) {
    assert(!flat_string_is_lent(s));
    if (sizeof *s + size > mem_good_size(sizeof *s + flat_string_size(s)))
        s = data_realloc(s, sizeof *s + size);
    set_size(s, size);
    return s;
}

void flat_string_free(struct flat_string *s) {
    if (LIKELY(!flat_string_is_lent(s))) {
        data_free(s);
        return;
    }
    data_disown(s);
    flat_string_end_loan(s);
}

struct flat_string *flat_string_lend(struct flat_string *s) {
    if (s->holders == UINT16_MAX) return NULL;
    s->holders++;
    return s;
}

void flat_string_end_loan(struct flat_string *s) {
    if (--s->holders == 0) data_free_disowned(s);
}
