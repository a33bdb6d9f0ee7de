/* Memory for items that are freed all at once. They lie end to end, with no padding and no
 * alignment, in blocks that grow with the total. All zeros is an empty arena. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

struct arena {
    void *newest; /* Each block starts with a pointer to the one before. */
    uint8_t *next, *end;
    size_t held_bytes;
};

void arena_add_block(struct arena *a, size_t size);
void arena_clear(struct arena *a); /* Leaves it empty and usable. */

/* `size` is not 0. */
static inline void *arena_alloc(struct arena *a, size_t size) {
    if (UNLIKELY(size > (uintptr_t)a->end - (uintptr_t)a->next)) arena_add_block(a, size);
    a->next += size;
    return a->next - size;
}
