#include "recovery/redis/aof_file.h"

#include "base/integer.h"

enum { DIGITS_MAX = 10, ANNOTATION_SIZE_MAX = 4096 };

struct scan {
    const uint8_t *at, *end;
    size_t missing; /* bytes, at the least */
    const char *fault;
};

static bool fail(struct scan *s, const char *fault) {
    s->fault = fault;
    return false;
}

static inline bool take_line_end(struct scan *s, const char *fault) {
    if (LIKELY(s->end - s->at >= 2)) {
        s->at += 2;
        return LIKELY(memcmp(s->at - 2, "\r\n", 2) == 0) || fail(s, fault);
    }
    return fail(s, s->at < s->end && *s->at != '\r' ? fault : NULL);
}

/* A line of `mark` and a number. */
static inline bool take_header(struct scan *s, uint8_t mark, const char *fault, size_t *number) {
    if (UNLIKELY(s->at == s->end)) return false;
    if (UNLIKELY(*s->at != mark)) return fail(s, fault);
    const uint8_t *digits = ++s->at;
    *number = 0;
    for (; s->at < s->end && (uint8_t)(*s->at - '0') <= 9; s->at++)
        *number = *number * 10 + (size_t)(*s->at - '0');
    if (UNLIKELY(s->at - digits > DIGITS_MAX || (s->at == digits && s->at < s->end)))
        return fail(s, fault);
    return take_line_end(s, fault);
}

static inline bool take_command(struct scan *s, struct buffer *argv) {
    size_t count, size;
    if (!take_header(s, '*', "expected a command, which starts with '*' and a count", &count))
        return false;
    if (UNLIKELY(count == 0)) return fail(s, "a command has no name");
    for (argv->size = 0; count > 0; count--) {
        if (!take_header(s, '$', "expected an argument, which starts with '$' and a size", &size))
            return false;
        if (UNLIKELY(size > (size_t)(s->end - s->at))) {
            s->missing = size - (size_t)(s->end - s->at);
            return fail(s, size > GIB ? "an argument is longer than 1 GiB" : NULL);
        }
        *ARRAY_PUSH(argv, struct slice) = slice_make(s->at, size);
        s->at += size;
        if (!take_line_end(s, "an argument does not end where its size says")) return false;
    }
    return true;
}

static struct redis_record unfinished(size_t least_size, const char *fault) {
    return (struct redis_record){.kind = fault ? REDIS_RECORD_MALFORMED : REDIS_RECORD_INCOMPLETE,
                                 .size = least_size,
                                 .fault = fault};
}

static struct redis_record parse_annotation(struct slice bytes) {
    const uint8_t *end = memchr(bytes.data, '\n', MIN(bytes.size, ANNOTATION_SIZE_MAX));
    if (!end)
        return unfinished(bytes.size + 1,
                          bytes.size >= ANNOTATION_SIZE_MAX ? "an annotation does not end" : NULL);
    struct redis_record record = {.kind = REDIS_RECORD_ANNOTATION,
                                  .size = (size_t)(end + 1 - bytes.data)};
    struct slice text = slice_prefix(bytes, record.size - 1 - (end[-1] == '\r'));
    uint64_t seconds;
    if (slice_equal(slice_prefix(text, 4), SLICE("#TS:")) &&
        parse_uint64(slice_after(text, 4), &seconds) && seconds <= INT64_MAX / 1000)
        record.time_ms = (int64_t)seconds * 1000;
    return record;
}

struct redis_record redis_record_parse(struct slice bytes, struct buffer *argv) {
    if (UNLIKELY(bytes.size == 0)) return unfinished(1, NULL);
    if (UNLIKELY(bytes.data[0] == '#')) return parse_annotation(bytes);
    struct scan s = {.at = bytes.data, .end = bytes.data + bytes.size, .missing = 1};
    if (UNLIKELY(!take_command(&s, argv))) return unfinished(bytes.size + s.missing, s.fault);
    return (struct redis_record){.kind = REDIS_RECORD_COMMAND, .size = (size_t)(s.at - bytes.data)};
}
