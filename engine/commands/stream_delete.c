/* Deleting a stream's entries by ID, with or without regard to the groups that refer to them. */
#include "engine/commands/stream.h"

enum outcome { NO_SUCH_ENTRY = -1, DELETED = 1, STILL_REFERRED_TO = 2 };

static const char *const reference_words[] = {
    [REFERENCES_KEEP] = "KEEPREF", [REFERENCES_DELETE] = "DELREF", [REFERENCES_PROTECT] = "ACKED"};

bool parse_stream_references(struct slice word, enum stream_references *references) {
    if (*references != REFERENCES_UNSTATED) return false;
    *references = slice_is(word, "keepref")  ? REFERENCES_KEEP
                  : slice_is(word, "delref") ? REFERENCES_DELETE
                  : slice_is(word, "acked")  ? REFERENCES_PROTECT
                                             : REFERENCES_UNSTATED;
    return *references != REFERENCES_UNSTATED;
}

struct slice stream_references_word(enum stream_references references) {
    return slice_of(reference_words[references]);
}

static enum status cmd_xdel(struct call *call) {
    struct key key;
    if (!key_edit(call, call->argv[1], TYPE_STREAM, &key)) return STATUS_INVALID;
    struct stream *s = stream_of(&key);
    if (!s) return reply_integer(call->reply, 0);
    if (!arg_stream_ids(call, 2, call->argc)) return STATUS_INVALID;
    int64_t removed = 0;
    for (size_t i = 2; i < call->argc; i++) removed += stream_delete(s, stream_id_at(call, i));
    if (removed > 0) key_changed(call, &key, EVENT_STREAM, "xdel");
    call_count_changes(call, (size_t)removed);
    return reply_integer(call->reply, removed);
}

/* One run of XDELEX or XACKDEL. */
struct deletion {
    enum stream_references references;
    size_t first, end; /* of the IDs among the arguments */
    struct stream *stream;
    struct stream_group *group; /* that acknowledges them */
    size_t deleted, acknowledged;
    bool dropped_references;
};

static enum status parse_deletion(struct call *call, size_t at, struct deletion *d) {
    while (at < call->argc) {
        struct slice word = call->argv[at++];
        int64_t count;
        if (parse_stream_references(word, &d->references)) continue;
        if (at == call->argc || !slice_is(word, "ids")) return call_fail_syntax(call);
        if (!arg_in_range(call, call->argv[at++], 1, INT64_MAX,
                          "ERR Number of IDs must be a positive integer", &count))
            return STATUS_INVALID;
        if ((size_t)count > call->argc - at)
            return call_fail(call, "ERR The `numids` parameter must match the number of arguments");
        d->first = at;
        d->end = at += (size_t)count;
    }
    return STATUS_OK; /* The arity leaves no room for a request without IDS. */
}

static enum outcome delete_one(struct deletion *d, struct stream_id id) {
    if (d->group) {
        struct stream_pending *pending = stream_pending_find(d->group, id);
        if (!pending) return NO_SUCH_ENTRY;
        stream_pending_remove(d->group, pending);
        d->acknowledged++;
    }
    if (d->references == REFERENCES_PROTECT && stream_is_referred_to(d->stream, id))
        return STILL_REFERRED_TO;
    if (d->references == REFERENCES_DELETE)
        d->dropped_references |= stream_drop_references(d->stream, id);
    bool was_there = stream_delete(d->stream, id);
    d->deleted += was_there;
    return was_there || d->group ? DELETED : NO_SUCH_ENTRY;
}

static enum status delete_entries(struct call *call, bool acknowledges) {
    struct key key;
    struct deletion d = {0};
    if (acknowledges ? !key_read(call, call->argv[1], TYPE_STREAM, &key)
                     : !key_find(call, call->argv[1], TYPE_STREAM, &key))
        return STATUS_INVALID;
    if (parse_deletion(call, acknowledges ? 3 : 2, &d) != STATUS_OK) return STATUS_INVALID;
    if (acknowledges) d.group = stream_key_group(&key, call->argv[2]);
    d.stream = acknowledges && !d.group ? NULL : stream_of(&key);
    if (d.stream && !arg_stream_ids(call, d.first, d.end)) return STATUS_INVALID;

    key_begin_edit(call, &key);
    reply_array(call->reply, d.end - d.first);
    for (size_t i = d.first; i < d.end; i++)
        reply_integer(call->reply,
                      d.stream ? delete_one(&d, stream_id_at(call, i)) : NO_SUCH_ENTRY);
    if (d.deleted)
        key_changed(call, &key, EVENT_STREAM, "xdel");
    else if (d.acknowledged || d.dropped_references)
        key_changed_quietly(call, &key, EVENT_STREAM, NULL);
    call_count_changes(call, MAX(MAX(d.deleted, d.acknowledged), (size_t)call->changed));
    return STATUS_OK;
}

static enum status cmd_xdelex(struct call *call) {
    return delete_entries(call, false);
}

static enum status cmd_xackdel(struct call *call) {
    return delete_entries(call, true);
}

/* clang-format off */
const struct command stream_delete_commands[] = {
    {.name = "xdel", .run = cmd_xdel, .arity = -3, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_REMOVES_FROM)}, .opcode = OP_XDEL, .syntax = "key id...",
     .summary = "Removes entries by ID, and counts those that were there."},
    {.name = "xdelex", .run = cmd_xdelex, .arity = -5, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_REMOVES_FROM)}, .opcode = OP_XDELEX,
     .syntax = "key " REFERENCES_SYNTAX " IDS numids id...",
     .summary = "Removes entries by ID, from the groups too or only if they are done with them."},
    {.name = "xackdel", .run = cmd_xackdel, .arity = -6, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_EDITS | KEY_REMOVES_FROM)}, .opcode = OP_XACKDEL,
     .syntax = "key group " REFERENCES_SYNTAX " IDS numids id...",
     .summary = "Marks entries as done for a group, and removes them as XDELEX does."},
    {0},
};
/* clang-format on */
