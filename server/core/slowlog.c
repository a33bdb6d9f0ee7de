#include "server/core/slowlog.h"

#include "base/alloc.h"
#include "server/core/connection.h"

struct slowlog_entry {
    struct link link;
    struct reply reply; /* which is the same in RESP2 and RESP3 */
};

void slowlog_init(struct slowlog *log) {
    *log = (struct slowlog){0};
    link_init(&log->entries);
}

static void reply_arguments(const struct server_settings *settings, const struct request *request,
                            struct reply *reply) {
    size_t count = MIN(request->argc, (size_t)settings->slowlog_entry_max_argc);
    struct buffer text = {0};
    reply_array(reply, count);
    for (size_t i = 0; i < count; i++) {
        struct slice whole = command_shown_argument(request->command, request->argv, i);
        struct slice kept = slice_prefix(whole, (size_t)settings->slowlog_entry_max_string_len);
        text.size = 0;
        if (i + 1 == count && count < request->argc) {
            buffer_printf(&text, "... (%zu more arguments)", request->argc - i);
        } else {
            buffer_append(&text, kept);
            if (kept.size < whole.size)
                buffer_printf(&text, "... (%zu more bytes)", whole.size - kept.size);
        }
        reply_bulk(reply, buffer_slice(&text));
    }
    buffer_free(&text);
}

void slowlog_record(struct server *s, const struct request *request, const struct connection *c,
                    uint64_t elapsed_ns) {
    struct slowlog *log = &s->slowlog;
    struct slowlog_entry *entry = mem_alloc(sizeof *entry);
    struct reply *reply = &entry->reply;
    *reply = (struct reply){.protocol = 2, .limit = SIZE_MAX};
    reply_array(reply, 6);
    reply_integer(reply, (int64_t)log->next_id++);
    reply_integer(reply, s->engine->clock_us / 1000000);
    reply_integer(reply, (int64_t)(elapsed_ns / 1000));
    reply_arguments(s->settings, request, reply);
    reply_text(reply, c ? connection_peer_text(s, c).text : "");
    reply_text(reply, c && c->name ? c->name : "");

    link_before(log->entries.next, &entry->link);
    log->count++;
    log->lsn = engine_lsn(s->engine) + engine_unit_is_open(s->engine);
    slowlog_trim(log, (size_t)s->settings->slowlog_max_len);
}

void slowlog_trim(struct slowlog *log, size_t count) {
    for (; log->count > count; log->count--) {
        struct slowlog_entry *oldest =
            CONTAINER_OF(log->entries.previous, struct slowlog_entry, link);
        link_remove(&oldest->link);
        buffer_free(&oldest->reply.bytes);
        mem_free(oldest);
    }
}

enum status slowlog_reply(const struct slowlog *log, size_t count, struct reply *reply) {
    count = MIN(count, log->count);
    reply_array(reply, count);
    for (struct link *at = log->entries.next; count--; at = at->next) {
        const struct slowlog_entry *entry = CONTAINER_OF(at, struct slowlog_entry, link);
        buffer_append(&reply->bytes, buffer_slice(&entry->reply.bytes));
    }
    return STATUS_OK;
}
