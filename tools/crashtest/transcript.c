#include "tools/crashtest/transcript.h"

#include "engine/client/reply_reader.h"

void transcript_free(struct transcript *t) {
    buffer_free(&t->requests);
    buffer_free(&t->exchanges);
    buffer_free(&t->moments);
}

void transcript_note_moment(struct transcript *t, struct moment now) {
    const struct moment *moments = ARRAY_ITEMS(&t->moments, struct moment);
    size_t count = ARRAY_COUNT(&t->moments, struct moment);
    if (count && moments[count - 1].offset == now.offset) t->moments.size -= sizeof now;
    *ARRAY_PUSH(&t->moments, struct moment) = now;
}

/* Moves `*index` on to the last moment at or before `offset`. */
static struct moment moment_at(const struct transcript *t, size_t offset, size_t *index) {
    const struct moment *moments = ARRAY_ITEMS(&t->moments, struct moment);
    while (*index + 1 < ARRAY_COUNT(&t->moments, struct moment) &&
           moments[*index + 1].offset <= offset)
        ++*index;
    return moments[*index];
}

struct slice transcript_take_reply(struct cursor *in) {
    struct slice rest = slice_make(in->next, in->left);
    struct reply_item item;
    for (size_t left = 1; left > 0 && reply_read(in, &item); left--) left += item.count;
    return slice_prefix(rest, rest.size - in->left);
}

void transcript_take_words(struct cursor *in, struct buffer *words) {
    struct reply_item header = {0}, word;
    words->size = 0;
    if (!reply_read(in, &header)) return;
    for (size_t i = 0; i < header.count && reply_read(in, &word); i++)
        *ARRAY_PUSH(words, struct slice) = word.text;
}

static bool contains(struct slice bytes, const char *text) {
    return memmem(bytes.data, bytes.size, text, strlen(text)) != NULL;
}

/* Anywhere in the reply, since transactions and scripts pass these on. */
static bool is_refusal(struct slice reply) {
    return contains(reply, "-OOM ") || contains(reply, "-MISCONF ") || contains(reply, "-BUSY ") ||
           contains(reply, "-EXECABORT ");
}

/* Subscribers speak RESP3, where the reply to PSUBSCRIBE is a push too. */
static bool is_message(struct slice reply) {
    struct slice start = slice_prefix(reply, 20);
    return reply.data[0] == '>' && (contains(start, "pmessage") || contains(start, "invalidate"));
}

bool transcript_read(const struct transcript *t, struct slice output, struct buffer *answers) {
    const struct exchange *exchanges = ARRAY_ITEMS(&t->exchanges, struct exchange);
    struct answer open = {0};
    size_t answered = 0, reply_count = 0, moment_index = 0;
    for (struct cursor in = cursor_over(output); in.left;) {
        size_t offset = output.size - in.left;
        struct slice reply = transcript_take_reply(&in);
        if (in.failed) return output.data[offset] && strchr("+-:$*>%_,~=(#", output.data[offset]);
        struct moment moment = moment_at(t, offset, &moment_index);
        if (is_message(reply) || (t->is_monitor && answered > 0)) {
            *ARRAY_PUSH(answers, struct answer) =
                (struct answer){NULL, reply, false, moment, moment};
            continue;
        }
        if (answered == ARRAY_COUNT(&t->exchanges, struct exchange)) return false;
        if (reply_count++ == 0)
            open = (struct answer){.exchange = &exchanges[answered], .first_moment = moment};
        open.last = reply;
        open.last_moment = moment;
        open.was_refused |= is_refusal(reply);
        if (reply_count < open.exchange->request_count) continue;
        *ARRAY_PUSH(answers, struct answer) = open;
        reply_count = 0;
        answered++;
    }
    return true;
}

size_t transcript_count_answered(const struct transcript *t, struct slice output) {
    struct buffer answers = {0};
    size_t count = 0;
    if (transcript_read(t, output, &answers))
        for (size_t i = 0; i < ARRAY_COUNT(&answers, struct answer); i++)
            count += ARRAY_ITEMS(&answers, struct answer)[i].exchange != NULL;
    buffer_free(&answers);
    return count;
}
