/* What idempotent producers have lately added to a stream (XADD IDMP), so that a message that is
 * sent again is not added twice. A *receipt* ties a producer's own ID for a message to its entry's
 * ID.
 *
 * A receipt lapses `duration_s` after the time in its entry's ID, and from then on no function here
 * shows it. Its memory goes when entries are next added. That depends only on the times given, so
 * replay does the same. Everything takes O(log n) unless it says otherwise. One thread at a time.
 */
#pragma once

#include "base/link.h"
#include "engine/struct/stream_index.h"

enum {
    RECEIPT_USUAL_DURATION_S = 100,
    RECEIPT_DURATION_MAX_S = 86400,
    RECEIPT_USUAL_COUNT = 100,
    RECEIPT_COUNT_MAX = 10000,
};

struct receipt_limits {
    uint32_t duration_s;
    uint32_t count; /* for each producer */
};

#define USUAL_RECEIPT_LIMITS                                                                       \
    ((struct receipt_limits){RECEIPT_USUAL_DURATION_S, RECEIPT_USUAL_COUNT})

static inline bool receipt_limits_equal(struct receipt_limits a, struct receipt_limits b) {
    return a.duration_s == b.duration_s && a.count == b.count;
}

static inline bool receipt_limits_make(uint64_t duration_s, uint64_t count,
                                       struct receipt_limits *limits) {
    *limits = (struct receipt_limits){(uint32_t)duration_s, (uint32_t)count};
    return duration_s >= 1 && duration_s <= RECEIPT_DURATION_MAX_S && count >= 1 &&
           count <= RECEIPT_COUNT_MAX;
}

struct stream_producers {
    struct receipt_limits limits;
    uint64_t added, duplicates; /* ever. Duplicates are not logged. */
    struct rank_tree by_name;   /* of producers, none of them without a receipt */
    struct rank_tree by_age;    /* of all receipts */
    uint64_t serial;
    size_t part_bytes;
};

/* Then a stream does without the struct. */
static inline bool stream_producers_are_blank(const struct stream_producers *p) {
    return !p->added && !p->by_age.count && receipt_limits_equal(p->limits, USUAL_RECEIPT_LIMITS);
}

struct receipt {
    struct slice producer, message;
    struct stream_id id;
};

struct stream_producers *stream_producers_new(struct receipt_limits limits);
struct stream_producers *stream_producers_copy(const struct stream_producers *from);
void stream_producers_forget_all(struct stream_producers *p);
void stream_producers_free(struct stream_producers *p); /* Accepts NULL. */
size_t stream_producers_memory(const struct stream_producers *p);
uint64_t stream_producers_digest(const struct stream_producers *p);

/* Fills in `receipt->id`, if there is such a receipt. */
MUST_USE bool stream_receipt_find(const struct stream_producers *p, struct receipt *receipt,
                                  int64_t now_ms);
/* Replaces any of the same message, or else the oldest of a producer that is at its limit. */
void stream_receipt_put(struct stream_producers *p, struct receipt receipt);
/* Frees a few hundred of those that have lapsed. */
void stream_receipts_tidy(struct stream_producers *p, int64_t now_ms);

struct receipt_counts {
    size_t producers, receipts;
};

struct receipt_counts stream_receipts_count(const struct stream_producers *p,
                                            int64_t now_ms); /* O(producers) */

/* These two include what has lapsed. Putting receipts in either's order builds the same again. */
struct receipt stream_receipt_at(const struct stream_producers *p, size_t rank_by_age);
/* Fills an array of struct receipt with those of the producer of that rank, and returns how many.
 */
size_t stream_receipts_of(const struct stream_producers *p, size_t rank, struct buffer *receipts);
