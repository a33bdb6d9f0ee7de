/* Counts the replies in a stream of RESP2 or RESP3 without decoding or keeping them. It trusts the
 * server to speak the protocol. All zeros is the start of a stream. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

struct tally {
    uint64_t replies;
    uint64_t nulls;
    uint64_t items_left; /* of the reply that has begun */
    uint64_t bytes_left; /* of the string that has begun, with its CR LF */
};

/* Leaves in `bytes` an unfinished line, to be given again with what follows it. An error reply is a
 * failure: a benchmark of refusals would measure the wrong thing. */
MUST_USE enum status tally_count(struct tally *t, struct slice *bytes, struct error *err);
