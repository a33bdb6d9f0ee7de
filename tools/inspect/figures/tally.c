#include "tools/inspect/figures/tally.h"

#include <stdlib.h>

enum { MEDIAN_SAMPLES = 63 };

static struct label label_make(uint32_t db, struct slice name) {
    struct label label = {.db = db, .size = (uint32_t)MIN(name.size, UINT32_MAX)};
    slice_copy(label.start, slice_prefix(name, sizeof label.start));
    return label;
}

struct tally tally_make(void) {
    return (struct tally){.rows = sketch_make(sizeof(struct tally_row), TALLY_CAPACITY)};
}

void tally_free(struct tally *t) {
    sketch_free(&t->rows);
}

static uint64_t upper_bound(const struct tally_row *row) {
    return row->count + row->missed;
}

static int compare_numbers(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static bool is_frequent(void *context, void *row) {
    const struct tally *t = context;
    return upper_bound(row) > t->forgotten;
}

static void forget_rarer_half(struct tally *t) {
    uint64_t samples[MEDIAN_SAMPLES];
    for (size_t i = 0; i < MEDIAN_SAMPLES; i++)
        samples[i] = upper_bound(sketch_row(&t->rows, random_below(&t->random, t->rows.count)));
    qsort(samples, MEDIAN_SAMPLES, sizeof *samples, compare_numbers);
    t->forgotten = samples[MEDIAN_SAMPLES / 2];
    sketch_retain(&t->rows, is_frequent, t);
}

void tally_add(struct tally *t, uint32_t db, struct slice name, uint64_t bytes) {
    uint64_t hash = sketch_hash(&t->rows, db, name);
    struct tally_row *row = sketch_find(&t->rows, hash);
    if (!row) {
        if (sketch_is_full(&t->rows)) forget_rarer_half(t);
        row = sketch_add(&t->rows, hash);
        *row =
            (struct tally_row){.hash = hash, .missed = t->forgotten, .label = label_make(db, name)};
    }
    row->count++;
    row->bytes += bytes;
}

static int compare_rows(const void *a, const void *b) {
    const struct tally_row *x = a, *y = b;
    int order = compare_numbers(&y->count, &x->count);
    if (!order) order = compare_numbers(&y->bytes, &x->bytes);
    return order ? order : slice_compare(label_start(&x->label), label_start(&y->label));
}

const struct tally_row *tally_rank(struct tally *t) {
    qsort(t->rows.rows, t->rows.count, t->rows.row_size, compare_rows);
    return sketch_row(&t->rows, 0);
}

void top_k_offer(struct top_k *p, uint32_t db, struct slice key, uint64_t size_bytes,
                 const char *kind, uint64_t lsn) {
    size_t count = ARRAY_COUNT(&p->entries, struct top_entry), at = 0;
    struct top_entry *entries = ARRAY_ITEMS(&p->entries, struct top_entry);
    if (count == p->capacity && size_bytes <= entries[count - 1].size_bytes) return;
    uint64_t hash = hash_checksum(0, key);
    while (at < count && (entries[at].hash != hash || entries[at].label.db != db)) at++;
    if (at < count && size_bytes <= entries[at].size_bytes) return;
    if (at == p->capacity) at--;
    if (at == count) buffer_extend(&p->entries, sizeof *entries);
    entries = ARRAY_ITEMS(&p->entries, struct top_entry);
    for (; at > 0 && entries[at - 1].size_bytes < size_bytes; at--) entries[at] = entries[at - 1];
    entries[at] = (struct top_entry){hash, size_bytes, lsn, kind, label_make(db, key)};
}
