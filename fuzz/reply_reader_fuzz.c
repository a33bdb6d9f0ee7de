/* Replies read back: each item lies within the input, and a string or an integer is read the same
 * once it has been written again. */
#include "engine/client/reply.h"
#include "engine/client/reply_reader.h"
#include "fuzz/harness.h"

static void check_writing_again(const struct reply_item *item) {
    struct reply reply = {.protocol = 3, .limit = SIZE_MAX};
    switch (item->kind) {
    case REPLY_KIND_INTEGER: reply_integer(&reply, item->integer); break;
    case REPLY_KIND_BULK: reply_bulk(&reply, item->text); break;
    case REPLY_KIND_VERBATIM: reply_formatted(&reply, item->format, item->text); break;
    default: return;
    }
    struct cursor in = cursor_over(buffer_slice(&reply.bytes));
    struct reply_item again;
    FUZZ_CHECK(reply_read(&in, &again) && cursor_finished(&in));
    FUZZ_CHECK(again.kind == item->kind && again.integer == item->integer);
    FUZZ_CHECK(slice_equal(again.text, item->text) && slice_equal(again.format, item->format));
    buffer_free(&reply.bytes);
}

void fuzz_one(struct slice input) {
    struct cursor in = cursor_over(input);
    struct reply_item item;
    for (size_t left = in.left; reply_read(&in, &item); left = in.left) {
        FUZZ_CHECK(in.left + item.text.size < left && item.count <= in.left);
        check_writing_again(&item);
    }
    FUZZ_CHECK(in.failed);
}

void fuzz_describe(struct fuzz_plan *plan) {
    fuzz_target(plan, "engine/client/reply_reader.c");
    fuzz_max_size(plan, 200);
    fuzz_seed(plan, SLICE("*3\r\n:-12\r\n$2\r\nab\r\n$-1\r\n+OK\r\n-ERR no\r\n*-1\r\n"));
    fuzz_seed(plan, SLICE("%1\r\n=6\r\ntxt:hi\r\n~1\r\n,1e400\r\n>2\r\n#t\r\n_\r\n(12\r\n"));
    fuzz_word(plan, SLICE("\r\n"));
}
