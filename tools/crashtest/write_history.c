#include "tools/crashtest/write_history.h"

struct mark {
    uint64_t lsn;
    size_t size;
};

void write_history_free(struct write_history *h) {
    buffer_free(&h->records);
    buffer_free(&h->marks);
}

void write_history_note(struct write_history *h, const struct effects *effects) {
    size_t count = ARRAY_COUNT(&h->marks, struct mark);
    if (effects->unit_open ||
        (count && ARRAY_ITEMS(&h->marks, struct mark)[count - 1].lsn == effects->lsn))
        return;
    buffer_append(&h->records, buffer_slice(&effects->bytes));
    *ARRAY_PUSH(&h->marks, struct mark) = (struct mark){effects->lsn, h->records.size};
}

static bool holds(struct slice all, struct slice part) {
    return all.size && memmem(all.data, all.size, part.data, part.size);
}

bool write_history_came_after(const struct write_history *h, struct slice bytes, uint64_t lsn) {
    const struct mark *marks = ARRAY_ITEMS(&h->marks, struct mark);
    size_t kept = 0;
    for (size_t i = 0; i < ARRAY_COUNT(&h->marks, struct mark) && marks[i].lsn <= lsn; i++)
        kept = marks[i].size;
    struct slice records = buffer_slice(&h->records);
    return holds(slice_after(records, kept), bytes) && !holds(slice_prefix(records, kept), bytes);
}
