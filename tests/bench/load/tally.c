#include "tests/bench/load/tally.h"

static uint64_t size_in(const uint8_t *line) {
    uint64_t size = 0;
    while (*++line != '\r') size = size * 10 + (uint64_t)(*line - '0');
    return size;
}

static void count_line(struct tally *t, const uint8_t *line) {
    if (t->items_left) t->items_left--;
    switch (line[0]) {
    case '_': t->nulls++; break;
    case '$':
    case '=':
        if (line[1] == '-')
            t->nulls++;
        else
            t->bytes_left = size_in(line) + 2;
        break;
    case '*':
    case '~':
    case '>':
        if (line[1] == '-')
            t->nulls++;
        else
            t->items_left += size_in(line);
        break;
    case '%': t->items_left += 2 * size_in(line); break;
    default: break;
    }
}

enum status tally_count(struct tally *t, struct slice *bytes, struct error *err) {
    const uint8_t *next = bytes->data, *end = next + bytes->size;
    struct tally now = *t; /* A copy can stay in registers. */
    while (next < end) {
        if (!now.bytes_left) {
            const uint8_t *last = next;
            while (last < end && *last != '\n') last++;
            if (last == end) break;
            if (*next == '-')
                return error_set(err, STATUS_INVALID, "%.*s", (int)(last - next - 2), next + 1);
            count_line(&now, next);
            next = last + 1;
        }
        size_t passed = MIN(now.bytes_left, (size_t)(end - next));
        next += passed;
        now.bytes_left -= passed;
        now.replies += !now.bytes_left && !now.items_left;
    }
    *t = now;
    *bytes = slice_make(next, (size_t)(end - next));
    return STATUS_OK;
}
