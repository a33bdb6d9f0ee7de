#include "server/from_redis/psync.h"

#include "base/integer.h"
#include "base/text.h"

enum { LINE_SIZE_MAX = 4096 };

static void append_command(struct buffer *out, const struct slice *words, size_t count) {
    buffer_printf(out, "*%zu\r\n", count);
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "$%zu\r\n%.*s\r\n", words[i].size, SLICE_ARGS(words[i]));
}

void psync_begin(struct psync *p, const struct redis_position *from, struct buffer *out) {
    *p = (struct psync){.position = *from};
    bool resumes = from->id[0];
    struct integer_text next;
    struct slice words[] = {SLICE("PSYNC"), slice_of(resumes ? from->id : "?"),
                            integer_text(&next, resumes ? (int64_t)(from->offset + 1) : -1)};
    append_command(out, words, COUNT_OF(words));
}

void psync_append_ack(struct buffer *out, uint64_t offset, const uint64_t *synced_offset) {
    struct integer_text held, synced;
    struct slice words[] = {SLICE("REPLCONF"), SLICE("ACK"), integer_text(&held, (int64_t)offset),
                            SLICE("FACK"),
                            integer_text(&synced, synced_offset ? (int64_t)*synced_offset : 0)};
    append_command(out, words, synced_offset ? 5 : 3);
}

static bool take_prefix(struct slice *text, const char *prefix) {
    struct slice wanted = slice_of(prefix);
    if (!slice_equal(slice_prefix(*text, wanted.size), wanted)) return false;
    *text = slice_after(*text, wanted.size);
    return true;
}

static bool take_id(struct psync *p, struct slice *text) {
    if (!redis_position_set_id(&p->position, slice_prefix(*text, REDIS_ID_SIZE))) return false;
    *text = slice_after(*text, REDIS_ID_SIZE);
    return true;
}

static bool read_answer(struct psync *p, struct slice line) {
    if (take_prefix(&line, "+CONTINUE")) {
        p->phase = PSYNC_DONE;
        bool asked_to = p->position.id[0];
        return asked_to && (!take_prefix(&line, " ") || take_id(p, &line)) && line.size == 0;
    }
    p->phase = PSYNC_AWAITING_RDB;
    p->is_full = true;
    p->position = (struct redis_position){0};
    return take_prefix(&line, "+FULLRESYNC ") && take_id(p, &line) && take_prefix(&line, " ") &&
           parse_uint64(line, &p->position.offset) && p->position.offset <= INT64_MAX;
}

static bool read_rdb_header(struct psync *p, struct slice line) {
    p->phase = PSYNC_RECEIVING_RDB;
    p->has_mark = take_prefix(&line, "$EOF:");
    if (!p->has_mark)
        return take_prefix(&line, "$") && parse_uint64(line, &p->rdb_bytes) && p->rdb_bytes > 0;
    if (line.size != PSYNC_MARK_SIZE) return false;
    slice_copy(p->mark, line);
    return true;
}

static enum status fail_at(struct slice line, struct error *err) {
    bool is_error = take_prefix(&line, "-");
    struct buffer text = {0};
    text_append_brief(&text, line);
    error_set(err, STATUS_INVALID, "the primary answered PSYNC with %s%s", buffer_string(&text),
              is_error ? "" : ", which is not of Redis's protocol");
    buffer_free(&text);
    return is_error ? STATUS_BUSY : STATUS_INVALID;
}

/* Holds back what may be the start of the mark. */
static struct slice take_marked(struct psync *p, struct slice *input) {
    if (input->size < PSYNC_MARK_SIZE) return (struct slice){0};
    const uint8_t *mark = memmem(input->data, input->size, p->mark, PSYNC_MARK_SIZE);
    struct slice rdb = slice_prefix(*input, mark ? (size_t)(mark - input->data)
                                                 : input->size - (PSYNC_MARK_SIZE - 1));
    *input = slice_after(*input, rdb.size + (mark ? PSYNC_MARK_SIZE : 0));
    if (mark) p->phase = PSYNC_DONE;
    return rdb;
}

static struct slice take_sized(struct psync *p, struct slice *input) {
    struct slice rdb = slice_prefix(*input, p->rdb_bytes - p->received_bytes);
    *input = slice_after(*input, rdb.size);
    if (p->received_bytes + rdb.size == p->rdb_bytes) p->phase = PSYNC_DONE;
    return rdb;
}

enum status psync_read(struct psync *p, struct slice *input, struct slice *rdb, struct error *err) {
    *rdb = (struct slice){0};
    while (p->phase < PSYNC_RECEIVING_RDB && input->size) {
        struct slice line = slice_prefix(*input, LINE_SIZE_MAX);
        const uint8_t *end = memchr(line.data, '\n', line.size);
        if (!end) return line.size < LINE_SIZE_MAX ? STATUS_OK : fail_at(line, err);
        line.size = (size_t)(end - line.data);
        *input = slice_after(*input, line.size + 1);
        if (line.size == 0) continue;
        line.size -= end[-1] == '\r';
        if (!(p->phase == PSYNC_ASKED ? read_answer(p, line) : read_rdb_header(p, line)))
            return fail_at(line, err);
    }
    if (p->phase != PSYNC_RECEIVING_RDB) return STATUS_OK;
    *rdb = p->has_mark ? take_marked(p, input) : take_sized(p, input);
    p->received_bytes += rdb->size;
    return STATUS_OK;
}
