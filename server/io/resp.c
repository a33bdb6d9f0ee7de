#include "server/io/resp.h"

#include "base/integer.h"
#include "base/words.h"

enum {
    UNAUTHENTICATED_ARGUMENTS = 10,
    UNAUTHENTICATED_BULK_SIZE = 16 * 1024,
    SHORT_HEADER_SIZE = 6, /* "$123\r\n" */
};

enum header_state { HEADER_GOOD, HEADER_INCOMPLETE, HEADER_TOO_LONG, HEADER_NOT_NUMBER };

/* A line of one type byte and a number. As in Redis, the byte after its CR is not looked at. */
struct header {
    enum header_state state;
    uint32_t size;
    int64_t number;
};

static struct header read_any_header(struct slice text) {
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

/* Nearly every header has one to three digits. `text` is not empty. */
static inline struct header read_header(struct slice text) {
    const uint8_t *c = text.data;
    if (LIKELY(text.size >= SHORT_HEADER_SIZE && c[0] != '\r')) {
        unsigned first = c[1] - '0', second = c[2] - '0', third = c[3] - '0';
        if (first < 10 && c[2] == '\r') return (struct header){HEADER_GOOD, 4, first};
        if (first - 1 < 9 && second < 10) {
            unsigned two = 10 * first + second;
            if (c[3] == '\r') return (struct header){HEADER_GOOD, 5, two};
            if (third < 10 && c[4] == '\r')
                return (struct header){HEADER_GOOD, 6, 10 * two + third};
        }
    }
    return read_any_header(text);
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
                                             const struct resp_limits *limits) {
    if (h.state == HEADER_INCOMPLETE) return RESP_INCOMPLETE;
    if (h.state == HEADER_TOO_LONG) return RESP_LENGTH_TOO_LONG;
    if (type != '$') return RESP_NOT_BULK;
    if (h.state != HEADER_GOOD || (uint64_t)h.number > limits->max_bulk_size)
        return RESP_BAD_LENGTH;
    if (h.number > UNAUTHENTICATED_BULK_SIZE && limits->unauthenticated)
        return RESP_LENGTH_NEEDS_AUTH;
    return RESP_REQUEST;
}

/* Moves `*p` over the strings that are whole, appending them to `slices` unless that is NULL. */
static inline enum resp_verdict read_strings(struct slice input, const struct resp_limits *limits,
                                             struct resp_progress *p, struct buffer *slices) {
    for (; p->arguments_left; p->arguments_left--) {
        struct slice rest = slice_make(input.data + p->checked_size, input.size - p->checked_size);
        if (UNLIKELY(rest.size == 0)) return RESP_INCOMPLETE;
        struct header h = read_header(rest);
        enum resp_verdict verdict = judge_length(h, rest.data[0], limits);
        if (UNLIKELY(verdict != RESP_REQUEST)) return verdict;
        size_t size = h.size + (size_t)h.number + 2;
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

static struct resp_result parse_array(struct slice input, const struct resp_limits *limits,
                                      struct resp_progress *progress, struct buffer *slices) {
    struct header h = read_header(input);
    enum resp_verdict verdict = judge_count(h, limits);
    if (UNLIKELY(verdict != RESP_REQUEST))
        return stop_at((struct resp_progress){0}, verdict, progress);

    size_t size_before = slices->size;
    struct resp_progress reached = {h.size, (size_t)MAX(h.number, 0)};
    verdict = read_strings(input, limits, &reached, slices);
    if (UNLIKELY(verdict != RESP_REQUEST)) slices->size = size_before;
    return stop_at(reached, verdict, progress);
}

static struct resp_result parse_inline(struct slice input, struct resp_arguments *arguments) {
    const uint8_t *end = memchr(input.data, '\n', MIN(input.size, (size_t)RESP_MAX_LINE + 1));
    if (!end)
        return (struct resp_result){.verdict = input.size > RESP_MAX_LINE ? RESP_LINE_TOO_LONG
                                                                          : RESP_INCOMPLETE};
    struct slice line = slice_prefix(input, (size_t)(end - input.data));
    size_t size_before = arguments->slices.size;
    if (!words_split(line, arguments->text + arguments->text_size, &arguments->slices)) {
        arguments->slices.size = size_before;
        return (struct resp_result){.verdict = RESP_UNBALANCED_QUOTES};
    }
    arguments->text_size += line.size;
    return (struct resp_result){RESP_REQUEST, line.size + 1};
}

struct resp_result resp_parse(struct slice input, const struct resp_limits *limits,
                              struct resp_progress *progress, struct resp_arguments *arguments) {
    if (input.size == 0) return (struct resp_result){.verdict = RESP_INCOMPLETE};
    if (UNLIKELY(input.data[0] != '*')) return parse_inline(input, arguments);
    if (UNLIKELY(progress->arguments_left)) {
        struct resp_progress reached = *progress;
        enum resp_verdict verdict = read_strings(input, limits, &reached, NULL);
        if (verdict != RESP_REQUEST) return stop_at(reached, verdict, progress);
    }
    return parse_array(input, limits, progress, &arguments->slices);
}

size_t resp_missing_size(struct slice input, const struct resp_progress *progress) {
    if (!progress->arguments_left || progress->checked_size >= input.size) return 0;
    struct slice rest = slice_after(input, progress->checked_size);
    struct header h = read_header(rest);
    if (h.state != HEADER_GOOD || h.number < 0) return 0;
    size_t size = h.size + (size_t)h.number + 2;
    return size - MIN(size, rest.size);
}

void resp_describe_fault(struct resp_result fault, struct slice input, struct buffer *out) {
    static const char *const texts[] = {
        [RESP_LINE_TOO_LONG] = "too big inline request",
        [RESP_UNBALANCED_QUOTES] = "unbalanced quotes in request",
        [RESP_COUNT_TOO_LONG] = "too big mbulk count string",
        [RESP_BAD_COUNT] = "invalid multibulk length",
        [RESP_COUNT_NEEDS_AUTH] = "unauthenticated multibulk length",
        [RESP_NOT_BULK] = "expected '$', got ",
        [RESP_LENGTH_TOO_LONG] = "too big bulk count string",
        [RESP_BAD_LENGTH] = "invalid bulk length",
        [RESP_LENGTH_NEEDS_AUTH] = "unauthenticated bulk length",
    };
    buffer_printf(out, "ERR Protocol error: %s", texts[fault.verdict]);
    if (fault.verdict == RESP_NOT_BULK) buffer_printf(out, "'%c'", input.data[fault.size]);
}
