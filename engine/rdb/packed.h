/* Reads the elements of an untrusted zipmap, ziplist, listpack or intset, checking as it goes. It
 * is looser than listpack_view, as it must take what every release has written. Faults go to the
 * wire that the bytes came from. */
#pragma once

#include "engine/rdb/form.h"
#include "engine/struct/element.h"

struct packed {
    struct wire *wire;
    enum packing packing;
    struct slice bytes;
    struct cursor in;     /* the elements that are left */
    size_t stated_count;  /* a hint until the end, where it is checked */
    bool is_counted;      /* or there were too many to state */
    size_t count;         /* so far */
    size_t previous_size; /* of a ziplist's last entry */
};

struct packed packed_open(struct wire *w, enum packing packing, struct slice bytes);
/* Whether another element follows. Call it until it says no, which checks the totals. */
MUST_USE bool packed_has_more(struct packed *p);
/* These fail if there is no element, and the last if it is no integer. */
struct element packed_take(struct packed *p);
struct slice packed_take_text(struct packed *p, struct integer_text *room);
int64_t packed_take_integer(struct packed *p);
