/* The request parser. However the input is split between reads, it must find the same requests and
 * the same fault as a plain parser that sees it all at once. */
#include "base/alloc.h"
#include "base/integer.h"
#include "base/text.h"
#include "base/words.h"
#include "fuzz/harness.h"
#include "server/io/resp.h"

enum { MAX_ARGUMENTS = 1000, MAX_BULK_SIZE = 20000, UNAUTHENTICATED = 1, PADDED = 2 };

/* What a parser made of the input: each argument and each request's end, and how it stopped. */
struct outcome {
    struct buffer transcript;
    enum resp_verdict verdict;
    size_t consumed;
};

static void record(struct outcome *o, const struct buffer *slices, size_t size) {
    for (size_t i = 0; i < ARRAY_COUNT(slices, struct slice); i++)
        buffer_append_sized(&o->transcript, ARRAY_ITEMS(slices, struct slice)[i]);
    o->consumed += size;
    buffer_printf(&o->transcript, "<%zu>", o->consumed);
}

/* Takes a line that ends in CR and one more byte. */
static enum resp_verdict model_line(struct slice *rest, enum resp_verdict too_long,
                                    struct slice *line) {
    size_t size = 0;
    while (size < rest->size && rest->data[size] != '\r') size++;
    if (size >= RESP_MAX_LINE) return too_long;
    if (size + 2 > rest->size) return RESP_INCOMPLETE;
    *line = slice_prefix(*rest, size);
    *rest = slice_after(*rest, size + 2);
    return RESP_REQUEST;
}

static enum resp_verdict model_array(struct slice *rest, bool stranger, struct buffer *slices) {
    struct slice line;
    int64_t count, size;
    enum resp_verdict verdict = model_line(rest, RESP_COUNT_TOO_LONG, &line);
    if (verdict != RESP_REQUEST) return verdict;
    if (!parse_int64(slice_after(line, 1), &count) || count > MAX_ARGUMENTS) return RESP_BAD_COUNT;
    if (stranger && count > 10) return RESP_COUNT_NEEDS_AUTH;
    for (; count > 0; count--) {
        if ((verdict = model_line(rest, RESP_LENGTH_TOO_LONG, &line)) != RESP_REQUEST)
            return verdict;
        if (line.size == 0 || line.data[0] != '$') return RESP_NOT_BULK;
        if (!parse_int64(slice_after(line, 1), &size) || size < 0 || size > MAX_BULK_SIZE)
            return RESP_BAD_LENGTH;
        if (stranger && size > 16384) return RESP_LENGTH_NEEDS_AUTH;
        if ((size_t)size + 2 > rest->size) return RESP_INCOMPLETE;
        *ARRAY_PUSH(slices, struct slice) = slice_prefix(*rest, (size_t)size);
        *rest = slice_after(*rest, (size_t)size + 2);
    }
    return RESP_REQUEST;
}

static enum resp_verdict model_inline(struct slice *rest, struct resp_arguments *arguments) {
    size_t size = 0;
    while (size < rest->size && rest->data[size] != '\n') size++;
    if (size > RESP_MAX_LINE) return RESP_LINE_TOO_LONG;
    if (size == rest->size) return RESP_INCOMPLETE;
    if (!words_split(slice_prefix(*rest, size), arguments->text, &arguments->slices))
        return RESP_UNBALANCED_QUOTES;
    *rest = slice_after(*rest, size + 1);
    return RESP_REQUEST;
}

static struct outcome model(struct slice input, bool stranger, struct resp_arguments *arguments) {
    struct outcome o = {0};
    for (struct slice rest = input;;) {
        arguments->slices.size = 0;
        o.verdict = rest.size && rest.data[0] == '*'
                        ? model_array(&rest, stranger, &arguments->slices)
                        : model_inline(&rest, arguments);
        if (o.verdict != RESP_REQUEST) return o;
        record(&o, &arguments->slices, input.size - rest.size - o.consumed);
    }
}

/* Each call gets a block of exactly the bytes that have come, so reading past them is caught. */
static void parse_what_came(struct outcome *o, struct slice came, const struct resp_limits *limits,
                            struct resp_progress *progress, struct resp_arguments *arguments) {
    came = slice_after(came, o->consumed);
    uint8_t *copy = mem_alloc(MAX(came.size, 1));
    slice_copy(copy, came);
    for (struct slice rest = slice_make(copy, came.size);;) {
        arguments->slices.size = arguments->text_size = 0;
        struct resp_result result = resp_parse(rest, limits, progress, arguments);
        o->verdict = result.verdict;
        if (result.verdict > RESP_INCOMPLETE) {
            struct buffer message = {0};
            resp_describe_fault(result, rest, &message);
            FUZZ_CHECK(message.size > strlen("ERR Protocol error: "));
            buffer_free(&message);
        }
        if (result.verdict != RESP_REQUEST) break;
        record(o, &arguments->slices, result.size);
        rest = slice_after(rest, result.size);
    }
    FUZZ_CHECK(arguments->slices.size == 0);
    mem_free(copy);
}

static void check_split(struct slice input, size_t step, const struct resp_limits *limits,
                        const struct outcome *expected, struct resp_arguments *arguments) {
    struct outcome o = {.verdict = RESP_INCOMPLETE};
    struct resp_progress progress = {0};
    for (size_t came = 0; came < input.size && o.verdict == RESP_INCOMPLETE;) {
        came += step;
        parse_what_came(&o, slice_prefix(input, came), limits, &progress, arguments);
    }
    FUZZ_CHECK(o.verdict == expected->verdict);
    FUZZ_CHECK(slice_equal(buffer_slice(&o.transcript), buffer_slice(&expected->transcript)));
    buffer_free(&o.transcript);
}

/* Any bytes, written as a word, must read back as that one word. */
static void check_quoting(struct slice word) {
    struct buffer line = {0}, room = {0}, words = {0};
    text_append_word(&line, word);
    FUZZ_CHECK(words_split(buffer_slice(&line), buffer_reserve(&room, line.size), &words));
    FUZZ_CHECK(ARRAY_COUNT(&words, struct slice) == 1);
    FUZZ_CHECK(slice_equal(ARRAY_ITEMS(&words, struct slice)[0], word));
    buffer_free(&line);
    buffer_free(&room);
    buffer_free(&words);
}

/* The first byte has options and the second a size of read. Padding reaches the limits on lines. */
void fuzz_one(struct slice input) {
    if (input.size < 2) return;
    for (struct slice rest = input; rest.size;) check_quoting(words_take_plain(&rest));
    uint8_t options = input.data[0];
    size_t step = input.data[1] + (size_t)1, scale = options & PADDED ? 4096 : 1;
    struct buffer bytes = {0};
    buffer_append(&bytes, slice_after(input, 2));
    if (options & PADDED) memset(buffer_extend(&bytes, RESP_MAX_LINE - 2), '1', RESP_MAX_LINE - 2);
    if (options & PADDED) buffer_append(&bytes, SLICE("\r\n"));

    const struct resp_limits limits = {MAX_ARGUMENTS, MAX_BULK_SIZE, options & UNAUTHENTICATED};
    struct resp_arguments *arguments = mem_alloc(sizeof *arguments);
    arguments->slices = (struct buffer){0};
    struct outcome expected = model(buffer_slice(&bytes), limits.unauthenticated, arguments);
    const size_t steps[] = {scale, scale + step, bytes.size};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        check_split(buffer_slice(&bytes), steps[i], &limits, &expected, arguments);

    buffer_free(&expected.transcript);
    buffer_free(&arguments->slices);
    mem_free(arguments);
    buffer_free(&bytes);
}

void fuzz_describe(struct fuzz_plan *plan) {
    static const char *const seeds[] = {
        "03*3\r\n$3\r\nSET\r\n$10\r\n0123456789\r\n$0\r\n\r\n*0\r\n*-1\r\nPING\r\n\n",
        "05set \"a\\x41\\n\\q\" 'b\\'\\c' d\"e\"\necho \"x\"y\n",
        "00*1\r\n+OK\r\n",
        "00*1001\r\n",
        "00*1\r\n$04\r\nping\r\n",
        "10*11\r\n",
        "10*1\r\n$16385\r\n",
        "20*1",
        "20*1\r\n$1",
        "20ping",
    };
    static const char *const words[] = {"\r\n", "*2\r\n", "$1\r\n", "$100\r\n",
                                        "-1",   "\\x",    "\"",     "'"};
    fuzz_target(plan, "base/resp_array.c");
    fuzz_target(plan, "server/io/resp.c");
    fuzz_target(plan, "base/words.c");
    fuzz_max_size(plan, 512);
    for (size_t i = 0; i < COUNT_OF(seeds); i++) fuzz_seed(plan, slice_of(seeds[i]));
    for (size_t i = 0; i < COUNT_OF(words); i++) fuzz_word(plan, slice_of(words[i]));
}
