/* A circular, doubly linked list of structs that embed a `struct link`. The list itself is a link
 * too. A link that is on no list points at itself, so removing it twice is harmless. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

struct link {
    struct link *previous, *next;
};

static inline void link_init(struct link *link) {
    link->previous = link->next = link;
}

/* For a list, whether it is empty; for a member, whether it is on no list. */
static inline bool link_alone(const struct link *link) {
    return link->next == link;
}

/* Puts `link` before `place`: at the end, when `place` is the list. */
static inline void link_before(struct link *place, struct link *link) {
    *link = (struct link){.previous = place->previous, .next = place};
    place->previous->next = link;
    place->previous = link;
}

static inline void link_remove(struct link *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
    link_init(link);
}

/* Moves all members of `from` to the end of `to`. */
static inline void link_splice(struct link *to, struct link *from) {
    if (link_alone(from)) return;
    from->next->previous = to->previous;
    to->previous->next = from->next;
    from->previous->next = to;
    to->previous = from->previous;
    link_init(from);
}
