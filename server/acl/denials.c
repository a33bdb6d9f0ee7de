#include "server/acl/denials.h"

#include "base/alloc.h"

enum {
    GROUPING_MS = 60 * 1000,
    GROUPING_DEPTH = 10, /* how many of the newest entries a refusal may be counted in */
    KEPT_NAME_BYTES = 16 * 1024,
};

struct denial_entry {
    struct link link;
    enum denial_reason reason;
    const char *context;
    struct buffer object, username, client_info;
    int64_t id, count, created_ms, updated_ms;
};

void denials_init(struct denials *log) {
    *log = (struct denials){0};
    link_init(&log->entries);
}

static struct slice kept(struct slice name) {
    return slice_prefix(name, KEPT_NAME_BYTES);
}

static struct denial_entry *find_like(const struct denials *log, const struct denial_report *r) {
    struct link *at = log->entries.next;
    for (size_t i = 0; i < MIN(log->count, (size_t)GROUPING_DEPTH); i++, at = at->next) {
        struct denial_entry *e = CONTAINER_OF(at, struct denial_entry, link);
        if (e->reason == r->reason && strcmp(e->context, r->context) == 0 &&
            r->unix_ms - e->updated_ms <= GROUPING_MS &&
            slice_equal(buffer_slice(&e->object), kept(r->object)) &&
            slice_equal(buffer_slice(&e->username), kept(r->username)))
            return e;
    }
    return NULL;
}

void denials_add(struct denials *log, const struct denial_report *report) {
    struct denial_entry *e = find_like(log, report);
    if (e) {
        link_remove(&e->link);
    } else {
        e = mem_alloc(sizeof *e);
        *e = (struct denial_entry){.reason = report->reason,
                                   .context = report->context,
                                   .id = log->next_id++,
                                   .created_ms = report->unix_ms};
        buffer_append(&e->object, kept(report->object));
        buffer_append(&e->username, kept(report->username));
        log->count++;
    }
    link_before(log->entries.next, &e->link);
    e->count++;
    e->updated_ms = report->unix_ms;
    e->client_info.size = 0;
    buffer_append(&e->client_info, kept(report->client_info));
}

void denials_trim(struct denials *log, size_t count) {
    for (; log->count > count; log->count--) {
        struct denial_entry *oldest =
            CONTAINER_OF(log->entries.previous, struct denial_entry, link);
        link_remove(&oldest->link);
        buffer_free(&oldest->object);
        buffer_free(&oldest->username);
        buffer_free(&oldest->client_info);
        mem_free(oldest);
    }
}

static void reply_entry(const struct denial_entry *e, int64_t unix_ms, struct reply *r) {
    static const char *const reasons[DENIAL_REASONS] = {
        [DENIED_COMMAND] = "command",          [DENIED_KEY] = "key",
        [DENIED_CHANNEL] = "channel",          [DENIED_AUTH] = "auth",
        [DENIED_TLS_CERTIFICATE] = "tls-cert",
    };
    reply_map(r, 10);
    reply_text(r, "count"), reply_integer(r, e->count);
    reply_text(r, "reason"), reply_text(r, reasons[e->reason]);
    reply_text(r, "context"), reply_text(r, e->context);
    reply_text(r, "object"), reply_bulk(r, buffer_slice(&e->object));
    reply_text(r, "username"), reply_bulk(r, buffer_slice(&e->username));
    reply_text(r, "age-seconds"), reply_double(r, (double)(unix_ms - e->updated_ms) / 1000);
    reply_text(r, "client-info"), reply_bulk(r, buffer_slice(&e->client_info));
    reply_text(r, "entry-id"), reply_integer(r, e->id);
    reply_text(r, "timestamp-created"), reply_integer(r, e->created_ms);
    reply_text(r, "timestamp-last-updated"), reply_integer(r, e->updated_ms);
}

enum status denials_reply(const struct denials *log, size_t count, int64_t unix_ms,
                          struct reply *reply) {
    count = MIN(count, log->count);
    reply_array(reply, count);
    for (const struct link *at = log->entries.next; count--; at = at->next)
        reply_entry(CONTAINER_OF(at, struct denial_entry, link), unix_ms, reply);
    return STATUS_OK;
}
