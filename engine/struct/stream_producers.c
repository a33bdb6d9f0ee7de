#include "engine/struct/stream_producers.h"

#include "base/data.h"
#include "base/hash.h"

enum { TIDIED_AT_ONCE = 256, SERIAL_SIZE = 8 };

/* Both are parts (stream_index.h). */
struct producer {
    struct rank_tree by_message;
    struct link by_age;
};

struct kept_receipt {
    struct link in_producer;
    struct producer *producer;
    struct stream_id id;
    /* Its item in the stream's `by_age`: the time of `id`, and a serial number. */
    uint8_t age[sizeof(struct rank_item) + 1 + SERIAL_SIZE];
};

#define ITEM_OF(part) stream_part_item(part, sizeof *(part))
#define NAME_OF(part) stream_part_name(part, sizeof *(part))

static double age_of(const struct kept_receipt *r) {
    return (double)r->id.ms;
}

/* Receipts of this age and below have lapsed. */
static double lapsed_age(const struct stream_producers *p, int64_t now_ms) {
    return (double)(now_ms - 1000 * (int64_t)p->limits.duration_s);
}

static struct kept_receipt *in_producer(const struct link *link) {
    return CONTAINER_OF(link, struct kept_receipt, in_producer);
}

static struct kept_receipt *kept_at(const struct stream_producers *p, size_t rank) {
    return stream_index_at(&p->by_age, offsetof(struct kept_receipt, age), rank);
}

static struct producer *producer_at(const struct stream_producers *p, size_t rank) {
    return stream_index_at(&p->by_name, sizeof(struct producer), rank);
}

static struct producer *find_producer(const struct stream_producers *p, struct slice name) {
    return stream_index_find_name(&p->by_name, sizeof(struct producer), name);
}

static struct kept_receipt *find_kept(const struct producer *producer, struct slice message) {
    return stream_index_find_name(&producer->by_message, sizeof(struct kept_receipt), message);
}

static struct receipt as_receipt(const struct kept_receipt *r) {
    return (struct receipt){NAME_OF(r->producer), NAME_OF(r), r->id};
}

static void *part_new(struct stream_producers *p, size_t size, struct slice name) {
    void *part = stream_part_named(size, name);
    p->part_bytes += data_size(part);
    return part;
}

static void part_free(struct stream_producers *p, void *part) {
    p->part_bytes -= data_size(part);
    data_free(part);
}

static void remove_kept(struct stream_producers *p, struct kept_receipt *r) {
    rank_tree_remove(&p->by_age, (struct rank_item *)r->age);
    rank_tree_remove(&r->producer->by_message, ITEM_OF(r));
    link_remove(&r->in_producer);
    part_free(p, r);
}

static void producer_free(struct stream_producers *p, struct producer *producer) {
    for (struct link *link = producer->by_age.next, *next; link != &producer->by_age; link = next) {
        next = link->next;
        part_free(p, in_producer(link));
    }
    rank_tree_clear(&producer->by_message);
    part_free(p, producer);
}

struct stream_producers *stream_producers_new(struct receipt_limits limits) {
    struct stream_producers *p = data_zalloc(sizeof *p);
    p->limits = limits;
    return p;
}

struct stream_producers *stream_producers_copy(const struct stream_producers *from) {
    struct stream_producers *p = stream_producers_new(from->limits);
    p->added = from->added;
    p->duplicates = from->duplicates;
    for (size_t i = 0; i < from->by_age.count; i++)
        stream_receipt_put(p, stream_receipt_at(from, i));
    return p;
}

void stream_producers_forget_all(struct stream_producers *p) {
    for (size_t i = 0; i < p->by_name.count; i++) producer_free(p, producer_at(p, i));
    rank_tree_clear(&p->by_name);
    rank_tree_clear(&p->by_age);
}

void stream_producers_free(struct stream_producers *p) {
    if (!p) return;
    stream_producers_forget_all(p);
    data_free(p);
}

/* The producers' trees together are about as big as that of all receipts. */
size_t stream_producers_memory(const struct stream_producers *p) {
    return data_size(p) + p->part_bytes + p->by_name.memory + 2 * p->by_age.memory;
}

uint64_t stream_producers_digest(const struct stream_producers *p) {
    uint64_t figures[] = {p->limits.duration_s, p->limits.count, p->added};
    uint64_t sum = hash_checksum(0, slice_make(figures, sizeof figures));
    for (size_t i = 0; i < p->by_age.count; i++) {
        struct receipt r = stream_receipt_at(p, i);
        uint64_t names = hash_checksum(hash_checksum(0, r.producer), r.message);
        sum += hash_checksum(names, slice_make(&r.id, sizeof r.id));
    }
    return sum;
}

bool stream_receipt_find(const struct stream_producers *p, struct receipt *receipt,
                         int64_t now_ms) {
    const struct producer *producer = find_producer(p, receipt->producer);
    const struct kept_receipt *r = producer ? find_kept(producer, receipt->message) : NULL;
    if (!r || age_of(r) <= lapsed_age(p, now_ms)) return false;
    receipt->id = r->id;
    return true;
}

static struct producer *open_producer(struct stream_producers *p, struct slice name) {
    struct producer *producer = find_producer(p, name);
    if (producer) return producer;
    producer = part_new(p, sizeof *producer, name);
    link_init(&producer->by_age);
    rank_tree_insert(&p->by_name, ITEM_OF(producer));
    return producer;
}

void stream_receipt_put(struct stream_producers *p, struct receipt receipt) {
    struct producer *producer = open_producer(p, receipt.producer);
    struct kept_receipt *r = find_kept(producer, receipt.message);
    if (!r && producer->by_message.count >= p->limits.count) r = in_producer(producer->by_age.next);
    if (r) remove_kept(p, r);

    r = part_new(p, sizeof *r, receipt.message);
    r->producer = producer;
    r->id = receipt.id;
    uint8_t serial[SERIAL_SIZE];
    store_be(serial, p->serial++, sizeof serial);
    rank_tree_insert(&p->by_age,
                     rank_item_init(r->age, age_of(r), slice_make(serial, sizeof serial)));
    rank_tree_insert(&producer->by_message, ITEM_OF(r));
    struct link *after = &producer->by_age;
    while (after->previous != &producer->by_age && age_of(in_producer(after->previous)) > age_of(r))
        after = after->previous;
    link_before(after, &r->in_producer);
}

/* It stops only between two ages, since the order within one may change in a restart. */
void stream_receipts_tidy(struct stream_producers *p, int64_t now_ms) {
    double last_age = lapsed_age(p, now_ms);
    struct kept_receipt *r;
    for (size_t count = 1; (r = kept_at(p, 0)) && age_of(r) <= last_age; count++) {
        if (count == TIDIED_AT_ONCE) last_age = age_of(r);
        struct producer *producer = r->producer;
        remove_kept(p, r);
        if (producer->by_message.count > 0) continue;
        rank_tree_remove(&p->by_name, ITEM_OF(producer));
        producer_free(p, producer);
    }
}

struct receipt_counts stream_receipts_count(const struct stream_producers *p, int64_t now_ms) {
    double lapsed = lapsed_age(p, now_ms);
    struct receipt_counts counts = {
        .receipts = p->by_age.count - rank_tree_count_below_score(&p->by_age, lapsed, true)};
    for (size_t i = 0; i < p->by_name.count; i++)
        counts.producers += age_of(in_producer(producer_at(p, i)->by_age.previous)) > lapsed;
    return counts;
}

struct receipt stream_receipt_at(const struct stream_producers *p, size_t rank_by_age) {
    return as_receipt(kept_at(p, rank_by_age));
}

size_t stream_receipts_of(const struct stream_producers *p, size_t rank, struct buffer *receipts) {
    const struct producer *producer = producer_at(p, rank);
    receipts->size = 0;
    for (const struct link *link = producer->by_age.next; link != &producer->by_age;
         link = link->next)
        *ARRAY_PUSH(receipts, struct receipt) = as_receipt(in_producer(link));
    return producer->by_message.count;
}
