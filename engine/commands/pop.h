/* Pops from the first of several keys that exists, for types with two ends: BLPOP, LMPOP, BZPOPMIN,
 * ZMPOP and their kin. */
#pragma once

#include "engine/call/call.h"

/* What these commands need of a data type. */
struct popper {
    enum type type;
    const char *end_names[2]; /* in lower case */
    /* Pops from a key that exists and is open for editing, logs that and gives the whole reply, the
     * key's name included. A `count` of 0 asks for one element that is not in an array. */
    enum status (*pop)(struct call *call, struct key *key, unsigned end, int64_t count);
};

/* The whole of a command of the form "key... timeout". */
enum status pop_one_or_wait(struct call *call, const struct popper *popper, unsigned end);
/* The whole of one of the form "numkeys key... end [COUNT count]", after a timeout if it `waits`.
 */
enum status pop_counted(struct call *call, const struct popper *popper, bool waits);
