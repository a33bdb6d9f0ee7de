/* The arguments, errors and replies that stream commands have in common. */
#include <ctype.h>

#include "engine/commands/stream.h"

enum { ID_MAX_SIZE = 127 };

/* Redis lets spaces and a plus sign come first. */
static bool parse_id_part(struct slice text, uint64_t *value) {
    if (LIKELY(parse_uint64(text, value))) return true;
    while (text.size > 0 && isspace(text.data[0])) text = slice_after(text, 1);
    return parse_uint64(slice_after(text, text.size > 0 && text.data[0] == '+'), value);
}

bool parse_stream_id(struct slice text, uint64_t default_sequence, struct stream_id *id) {
    if (text.size == 0 || text.size > ID_MAX_SIZE) return false;
    const uint8_t *dash = memchr(text.data, '-', text.size);
    size_t ms_size = dash ? (size_t)(dash - text.data) : text.size;
    id->sequence = default_sequence;
    return parse_id_part(slice_prefix(text, ms_size), &id->ms) &&
           (!dash || parse_id_part(slice_after(text, ms_size + 1), &id->sequence));
}

static bool arg_id(struct call *call, struct slice arg, uint64_t default_sequence,
                   struct stream_id *id) {
    if (parse_stream_id(arg, default_sequence, id)) return true;
    return call_refuse(call, "ERR Invalid stream ID specified as stream command argument");
}

bool arg_stream_id(struct call *call, struct slice arg, struct stream_id *id) {
    return arg_id(call, arg, 0, id);
}

bool arg_stream_ids(struct call *call, size_t first, size_t end) {
    struct stream_id id;
    for (size_t i = first; i < end; i++)
        if (!arg_stream_id(call, call->argv[i], &id)) return false;
    return true;
}

struct stream_id stream_id_at(const struct call *call, size_t index) {
    struct stream_id id = STREAM_ID_MIN;
    return parse_stream_id(call->argv[index], 0, &id) ? id : STREAM_ID_MIN;
}

bool arg_stream_position(struct call *call, struct slice arg, uint64_t default_sequence,
                         struct stream_id *id) {
    if (!slice_is(arg, "-") && !slice_is(arg, "+")) return arg_id(call, arg, default_sequence, id);
    *id = slice_is(arg, "-") ? STREAM_ID_MIN : STREAM_ID_MAX;
    return true;
}

bool arg_stream_bound(struct call *call, struct slice arg, enum stream_bound bound,
                      struct stream_id *id) {
    bool is_end = bound == STREAM_END;
    uint64_t default_sequence = is_end ? UINT64_MAX : 0;
    if (arg.size < 2 || arg.data[0] != '(')
        return arg_stream_position(call, arg, default_sequence, id);
    if (!arg_id(call, slice_after(arg, 1), default_sequence, id)) return false;
    if (is_end ? stream_id_decrement(id) : stream_id_increment(id)) return true;
    call_fail(call, "ERR invalid %s ID for the interval", is_end ? "end" : "start");
    return false;
}

enum status call_fail_no_group(struct call *call) {
    return call_fail(call, "NOGROUP No such consumer group '%.*s' for key name '%.*s'",
                     SLICE_ARGS(call->argv[3]), SLICE_ARGS(call->argv[2]));
}

enum status reply_stream_id(struct reply *r, struct stream_id id) {
    struct stream_id_text text;
    return reply_bulk(r, stream_id_text(&text, id));
}

enum status reply_stream_fields(struct reply *r, struct stream_entry *entry) {
    reply_array(r, 2 * entry->field_count);
    for (size_t i = 0; i < entry->field_count; i++) {
        struct slice name, value;
        stream_entry_next_field(entry, &name, &value);
        reply_bulk(r, name);
        reply_bulk(r, value);
    }
    return STATUS_OK;
}

enum status reply_stream_entry(struct reply *r, struct stream_entry *entry) {
    reply_array(r, 2);
    reply_stream_id(r, entry->id);
    return reply_stream_fields(r, entry);
}

enum status reply_stream_entries(struct reply *r, struct stream_reader *reader, size_t most) {
    size_t mark = reply_mark(r), count = 0;
    for (struct stream_entry entry; count < most && !r->overflowed && stream_read(reader, &entry);
         count++)
        reply_stream_entry(r, &entry);
    return reply_header_at(r, mark, REPLY_ARRAY, count);
}
