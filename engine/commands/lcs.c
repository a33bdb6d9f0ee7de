/* LCS: the longest common subsequence of two strings.
 *
 * Along a row of the classic table the length goes up by 0 or 1, so a row is kept as a bit for each
 * column, and one addition carries the recurrence across 64 columns at once. */
#include "base/alloc.h"
#include "engine/commands/string.h"

struct lcs_options {
    bool length_only, indexes, with_match_length;
    int64_t shortest_match;
};

struct steps {
    uint64_t *rows; /* one per byte of `a`; bit j is 0 where b[j] makes the length go up */
    size_t words;   /* in a row */
};

static struct steps fill_steps(struct slice a, struct slice b) {
    size_t words = howmany(b.size, 64), mask_count = 1;
    size_t mask_of[UINT8_MAX + 1] = {0}; /* Mask 0 takes the bytes that `a` lacks. */
    for (size_t i = 0; i < a.size; i++)
        if (!mask_of[a.data[i]]) mask_of[a.data[i]] = mask_count++;
    uint64_t *masks = mem_zalloc(mask_count * words * sizeof *masks);
    for (size_t j = 0; j < b.size; j++)
        masks[mask_of[b.data[j]] * words + j / 64] |= (uint64_t)1 << j % 64;

    uint64_t *rows = mem_alloc(a.size * words * sizeof *rows);
    for (size_t i = 0; i < a.size; i++) {
        const uint64_t *matches = &masks[mask_of[a.data[i]] * words];
        unsigned __int128 sum = 0;
        for (size_t w = 0; w < words; w++) {
            uint64_t above = i ? rows[(i - 1) * words + w] : UINT64_MAX;
            sum = (sum >> 64) + above + (above & matches[w]);
            rows[i * words + w] = (uint64_t)sum | (above & ~matches[w]);
        }
    }
    mem_free(masks);
    return (struct steps){rows, words};
}

static void reply_match(struct reply *r, size_t a_start, size_t b_start, size_t length,
                        bool with_length) {
    reply_array(r, 2 + with_length);
    for (size_t side = 0; side < 2; side++) {
        size_t start = side ? b_start : a_start;
        reply_array(r, 2);
        reply_integer(r, (int64_t)start);
        reply_integer(r, (int64_t)(start + length - 1));
    }
    if (with_length) reply_integer(r, (int64_t)length);
}

/* Walks back from the ends, filling `common` from its end. Returns the subsequence. */
static struct slice trace(struct reply *r, struct slice a, struct slice b,
                          const struct lcs_options *o, uint8_t *common_end) {
    struct steps steps = fill_steps(a, b);
    uint8_t *common = common_end;
    size_t mark = reply_mark(r), match_count = 0;
    for (size_t i = a.size, j = b.size; i && j;) {
        size_t length = 0;
        for (; i && j && a.data[i - 1] == b.data[j - 1]; j--, length++) *--common = a.data[--i];
        if (length == 0) {
            bool flat = steps.rows[(i - 1) * steps.words + (j - 1) / 64] >> (j - 1) % 64 & 1;
            j -= flat;
            i -= !flat;
        } else if (o->indexes && (int64_t)length >= o->shortest_match) {
            reply_match(r, i, j, length, o->with_match_length);
            match_count++;
        }
    }
    if (o->indexes) reply_header_at(r, mark, REPLY_ARRAY, match_count);
    mem_free(steps.rows);
    return slice_make(common, (size_t)(common_end - common));
}

static enum status reply_lcs(struct reply *r, struct slice a, struct slice b,
                             const struct lcs_options *o) {
    if (o->indexes) {
        reply_map(r, 2);
        reply_text(r, "matches");
    }
    size_t longest = MIN(a.size, b.size);
    uint8_t *room = mem_alloc(longest);
    struct slice common = trace(r, a, b, o, room + longest);
    if (o->indexes) reply_text(r, "len");
    if (o->indexes || o->length_only)
        reply_integer(r, (int64_t)common.size);
    else
        reply_bulk(r, common);
    mem_free(room);
    return STATUS_OK;
}

static enum status parse_options(struct call *call, struct lcs_options *o) {
    for (size_t i = 3; i < call->argc; i++) {
        struct slice option = call->argv[i];
        if (slice_is(option, "len"))
            o->length_only = true;
        else if (slice_is(option, "idx"))
            o->indexes = true;
        else if (slice_is(option, "withmatchlen"))
            o->with_match_length = true;
        else if (!slice_is(option, "minmatchlen") || i + 1 == call->argc)
            return call_fail_syntax(call);
        else if (!arg_int64(call, call->argv[++i], &o->shortest_match))
            return STATUS_INVALID;
    }
    if (o->length_only && o->indexes)
        return call_fail(call, "ERR If you want both the length and indexes, please just use IDX.");
    return STATUS_OK;
}

static enum status cmd_lcs(struct call *call) {
    struct value strings[2];
    for (size_t i = 0; i < 2; i++) {
        struct key key;
        if (!key_read(call, call->argv[1 + i], TYPE_ANY, &key)) return STATUS_INVALID;
        strings[i] = key.entry ? key.value : string_make(SLICE(""));
    }
    if (strings[0].type != TYPE_STRING || strings[1].type != TYPE_STRING)
        return call_fail(call, "ERR The specified keys must contain string values");
    struct lcs_options o = {0};
    if (parse_options(call, &o) != STATUS_OK) return STATUS_INVALID;
    size_t cells = (string_size(&strings[0]) + 1) * (string_size(&strings[1]) + 1);
    if (cells > (size_t)call->engine->settings.proto_max_bulk_len / 4)
        return call_fail(
            call, "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len");

    struct buffer a = {0}, b = {0};
    reply_lcs(call->reply, string_flatten(&strings[0], &a), string_flatten(&strings[1], &b), &o);
    buffer_free(&a);
    buffer_free(&b);
    return STATUS_OK;
}

/* clang-format off */
const struct command lcs_commands[] = {
    {.name = "lcs", .run = cmd_lcs, .arity = -3, .flags = CMD_READ,
     .keys = {KEYS_BETWEEN(1, 2, 1, KEY_READS)},
     .syntax = "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
     .summary = "Gives the longest subsequence that two strings have in common."},
    {0},
};
/* clang-format on */
