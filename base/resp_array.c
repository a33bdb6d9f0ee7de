#include "base/resp_array.h"

#include "base/integer.h"

enum {
    UNAUTHENTICATED_ARGUMENTS = 10,
    UNAUTHENTICATED_BULK_SIZE = 16 * 1024,
    SHORT_HEADER_SIZE = 6, /* "$123\r\n" */
    STORED_DIGITS_MAX = 10,
};

/* Always a constant, so each of the two gets code without the other's checks. */
enum source { FROM_CLIENT, FROM_FILE };

enum header_state { HEADER_GOOD, HEADER_INCOMPLETE, HEADER_TOO_LONG, HEADER_NOT_NUMBER };

/* A line of one type byte and a number. */
struct header {
    enum header_state state;
    uint32_t size;
    int64_t number;
};

static struct header read_client_header(struct slice text) {
    const uint8_t *cr = memchr(text.data, '\r', MIN(text.size, (size_t)RESP_MAX_LINE));
    if (!cr)
        return (struct header){.state =
                                   text.size < RESP_MAX_LINE ? HEADER_INCOMPLETE : HEADER_TOO_LONG};
    size_t size = (size_t)(cr - text.data);
    if (size + 2 > text.size) return (struct header){.state = HEADER_INCOMPLETE};
    int64_t number = 0;
    bool numeric = size > 0 && parse_int64(slice_make(text.data + 1, size - 1), &number);
    return (struct header){numeric ? HEADER_GOOD : HEADER_NOT_NUMBER, (uint32_t)size + 2, number};
}

/* Whether `text` starts with CR LF, or with as much of that as it has room for. */
static inline bool may_end_line(struct slice text) {
    if (LIKELY(text.size >= 2)) return memcmp(text.data, "\r\n", 2) == 0;
    return text.size == 0 || text.data[0] == '\r';
}

/* Unlike a client's, it may have leading zeros, and is bad from its first wrong byte. */
static struct header read_stored_header(struct slice text) {
    size_t end = 1;
    int64_t number = 0;
    for (; end < text.size && text.data[end] - (unsigned)'0' < 10; end++) {
        if (end > STORED_DIGITS_MAX) return (struct header){.state = HEADER_TOO_LONG};
        number = number * 10 + (text.data[end] - '0');
    }
    if ((end == 1 && text.size > 1) || !may_end_line(slice_after(text, end)))
        return (struct header){.state = HEADER_NOT_NUMBER};
    if (end + 2 > text.size) return (struct header){.state = HEADER_INCOMPLETE};
    return (struct header){HEADER_GOOD, (uint32_t)end + 2, number};
}

static inline bool ends_header(const uint8_t *c, enum source source) {
    return c[0] == '\r' && (source == FROM_CLIENT || c[1] == '\n');
}

/* Nearly every header has one to three digits. `text` is not empty. */
static inline struct header read_header(struct slice text, enum source source) {
    const uint8_t *c = text.data;
    if (LIKELY(text.size >= SHORT_HEADER_SIZE && c[0] != '\r')) {
        unsigned first = c[1] - '0', second = c[2] - '0', third = c[3] - '0';
        if (first < 10 && ends_header(c + 2, source)) return (struct header){HEADER_GOOD, 4, first};
        if (first - 1 < 9 && second < 10) {
            unsigned two = 10 * first + second;
            if (ends_header(c + 3, source)) return (struct header){HEADER_GOOD, 5, two};
            if (third < 10 && ends_header(c + 4, source))
                return (struct header){HEADER_GOOD, 6, 10 * two + third};
        }
    }
    return source == FROM_CLIENT ? read_client_header(text) : read_stored_header(text);
}

static enum resp_verdict judge_count(struct header h, const struct resp_limits *limits) {
    if (h.state == HEADER_INCOMPLETE) return RESP_INCOMPLETE;
    if (h.state == HEADER_TOO_LONG) return RESP_COUNT_TOO_LONG;
    if (h.state != HEADER_GOOD || h.number > (int64_t)limits->max_arguments) return RESP_BAD_COUNT;
    if (limits->unauthenticated && h.number > UNAUTHENTICATED_ARGUMENTS)
        return RESP_COUNT_NEEDS_AUTH;
    return RESP_REQUEST;
}

static inline enum resp_verdict judge_length(struct header h, uint8_t type,
                                             const struct resp_limits *limits, enum source source) {
    if (h.state == HEADER_INCOMPLETE) return RESP_INCOMPLETE;
    if (h.state == HEADER_TOO_LONG) return RESP_LENGTH_TOO_LONG;
    if (type != '$') return RESP_NOT_BULK;
    if (h.state != HEADER_GOOD) return RESP_BAD_LENGTH;
    if ((uint64_t)h.number > limits->max_bulk_size)
        return source == FROM_FILE ? RESP_BULK_TOO_BIG : RESP_BAD_LENGTH;
    if (h.number > UNAUTHENTICATED_BULK_SIZE && limits->unauthenticated)
        return RESP_LENGTH_NEEDS_AUTH;
    return RESP_REQUEST;
}

/* Moves `*p` over the strings that are whole, appending them to `slices` unless that is NULL. */
static ALWAYS_INLINE enum resp_verdict read_strings(struct slice input,
                                                    const struct resp_limits *limits,
                                                    struct resp_progress *p, struct buffer *slices,
                                                    enum source source) {
    for (; p->arguments_left; p->arguments_left--) {
        struct slice rest = slice_make(input.data + p->checked_size, input.size - p->checked_size);
        if (UNLIKELY(rest.size == 0)) return RESP_INCOMPLETE;
        if (source == FROM_FILE && UNLIKELY(rest.data[0] != '$')) return RESP_NOT_BULK;
        struct header h = read_header(rest, source);
        enum resp_verdict verdict = judge_length(h, rest.data[0], limits, source);
        if (UNLIKELY(verdict != RESP_REQUEST)) return verdict;
        size_t size = h.size + (size_t)h.number + 2;
        if (source == FROM_FILE && size - 2 < rest.size &&
            UNLIKELY(!may_end_line(slice_after(rest, size - 2))))
            return RESP_BAD_BULK_END;
        if (UNLIKELY(size > rest.size)) return RESP_INCOMPLETE;
        if (slices)
            *ARRAY_PUSH(slices, struct slice) = slice_make(rest.data + h.size, (size_t)h.number);
        p->checked_size += size;
    }
    return RESP_REQUEST;
}

static struct resp_result stop_at(struct resp_progress reached, enum resp_verdict verdict,
                                  struct resp_progress *progress) {
    *progress = verdict == RESP_INCOMPLETE ? reached : (struct resp_progress){0};
    return (struct resp_result){verdict, reached.checked_size};
}

struct resp_result resp_parse_array(struct slice input, const struct resp_limits *limits,
                                    struct resp_progress *progress, struct buffer *slices) {
    if (UNLIKELY(progress->arguments_left)) {
        struct resp_progress reached = *progress;
        enum resp_verdict verdict = read_strings(input, limits, &reached, NULL, FROM_CLIENT);
        if (verdict != RESP_REQUEST) return stop_at(reached, verdict, progress);
    }
    struct header h = read_header(input, FROM_CLIENT);
    enum resp_verdict verdict = judge_count(h, limits);
    if (UNLIKELY(verdict != RESP_REQUEST))
        return stop_at((struct resp_progress){0}, verdict, progress);

    size_t size_before = slices->size;
    struct resp_progress reached = {h.size, (size_t)MAX(h.number, 0)};
    verdict = read_strings(input, limits, &reached, slices, FROM_CLIENT);
    if (UNLIKELY(verdict != RESP_REQUEST)) slices->size = size_before;
    return stop_at(reached, verdict, progress);
}

static size_t missing_size(struct slice input, const struct resp_progress *progress,
                           enum source source) {
    if (!progress->arguments_left || progress->checked_size >= input.size) return 0;
    struct slice rest = slice_after(input, progress->checked_size);
    struct header h = read_header(rest, source);
    if (h.state != HEADER_GOOD || h.number < 0) return 0;
    size_t size = h.size + (size_t)h.number + 2;
    return size - MIN(size, rest.size);
}

size_t resp_missing_size(struct slice input, const struct resp_progress *progress) {
    return missing_size(input, progress, FROM_CLIENT);
}

struct resp_result resp_parse_stored_array(struct slice input, size_t max_bulk_size,
                                           struct buffer *slices) {
    if (UNLIKELY(input.data[0] != '*')) return (struct resp_result){.verdict = RESP_BAD_COUNT};
    const struct resp_limits limits = {.max_arguments = INT64_MAX, .max_bulk_size = max_bulk_size};
    struct header h = read_header(input, FROM_FILE);
    struct resp_progress reached = {h.size, (size_t)h.number};
    enum resp_verdict verdict = judge_count(h, &limits);
    if (LIKELY(verdict == RESP_REQUEST))
        verdict = read_strings(input, &limits, &reached, slices, FROM_FILE);
    if (LIKELY(verdict != RESP_INCOMPLETE))
        return (struct resp_result){verdict, reached.checked_size};
    /* The argument's CR LF is left out: a file that ends within it may yet prove damaged. */
    size_t missing = missing_size(input, &reached, FROM_FILE);
    return (struct resp_result){verdict, input.size + (missing > 2 ? missing - 2 : 1)};
}
