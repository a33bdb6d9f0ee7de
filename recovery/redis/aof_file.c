#include "recovery/redis/aof_file.h"

#include "base/integer.h"
#include "base/resp_array.h"

enum { ANNOTATION_SIZE_MAX = 4096 };

static const char *describe_fault(enum resp_verdict verdict) {
    switch (verdict) {
    case RESP_COUNT_TOO_LONG:
    case RESP_BAD_COUNT: return "expected a command, which starts with '*' and a count";
    case RESP_BULK_TOO_BIG: return "an argument is longer than 1 GiB";
    case RESP_BAD_BULK_END: return "an argument does not end where its size says";
    default: return "expected an argument, which starts with '$' and a size";
    }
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
    argv->size = 0;
    struct resp_result parsed = resp_parse_stored_array(bytes, GIB, argv);
    if (UNLIKELY(parsed.verdict == RESP_INCOMPLETE)) return unfinished(parsed.size, NULL);
    if (UNLIKELY(parsed.verdict != RESP_REQUEST))
        return unfinished(0, describe_fault(parsed.verdict));
    if (UNLIKELY(argv->size == 0)) return unfinished(0, "a command has no name");
    return (struct redis_record){.kind = REDIS_RECORD_COMMAND, .size = parsed.size};
}
