#include "server/io/resp.h"

#include "base/words.h"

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
    return resp_parse_array(input, limits, progress, &arguments->slices);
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

/* Of a type byte, the number and a line end. */
static size_t header_size(size_t number) {
    size_t size = 4;
    for (; number >= 10; number /= 10) size++;
    return size;
}

size_t resp_request_size(const struct slice *argv, size_t argc) {
    size_t size = header_size(argc);
    for (size_t i = 0; i < argc; i++) size += header_size(argv[i].size) + argv[i].size + 2;
    return size;
}

struct slice resp_without_echo(struct slice error) {
    struct slice mark = SLICE(", with args");
    const uint8_t *at = error.size ? memmem(error.data, error.size, mark.data, mark.size) : NULL;
    return at ? slice_prefix(error, (size_t)(at - error.data)) : error;
}
