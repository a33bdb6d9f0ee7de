#include "server/core/monitor.h"

#include <inttypes.h>

#include "engine/call/call.h"
#include "engine/client/unit.h"
#include "engine/keyspace/db.h"

enum { KEPT_LINE_BYTES = 64 * 1024 };

static void append_origin(const struct server *s, const struct client *client, struct buffer *out) {
    if (!s->current)
        buffer_append(out, SLICE("master"));
    else if (client != &s->current->client)
        buffer_append(out, SLICE("lua"));
    else if (s->current->peer.any.sa_family == AF_UNIX)
        buffer_printf(out, "unix:%s", s->unix_path);
    else
        buffer_append(out, slice_of(connection_peer_text(s, s->current).text));
}

static void append_line(const struct server *s, const struct call *call, struct buffer *out) {
    int64_t now_us = s->engine->clock_us;
    buffer_printf(out, "+%" PRId64 ".%06" PRId64 " [%" PRIu32 " ", now_us / 1000000,
                  now_us % 1000000, call->db->index);
    append_origin(s, call->client, out);
    buffer_append_u8(out, ']');
    for (size_t i = 0; i < call->argc; i++) {
        buffer_append_u8(out, ' ');
        if (i == 0 && call->argv[0].size == 0) /* A primary's record has no name. */
            buffer_append_quoted(
                out,
                slice_of((call->command->parent ? call->command->parent : call->command)->name));
        else
            buffer_append_quoted(out, command_shown_argument(call->command, call->argv, i));
    }
    buffer_append(out, SLICE("\r\n"));
}

static void add_exec_line(struct server *s) {
    buffer_append(&s->monitor_lines, buffer_slice(&s->monitor_exec_line));
    s->monitor_exec_line.size = 0;
}

/* One script or transaction can make any number of lines before they are delivered. */
static void drop_monitors_if_flooded(struct server *s) {
    size_t limit = (size_t)s->settings->output_limits[CLASS_REPLICA].hard_bytes;
    if (!limit || s->monitor_lines.size < limit) return;
    FOR_EACH_CONNECTION(c, &s->monitors, monitor) {
        c->client.lost_output = true;
        connection_queue_write(s, c);
    }
    s->monitor_lines.size = 0;
}

/* EXEC runs before its commands, but is shown after them. A script is shown before its own, which
 * is all that its CMD_SKIP_MONITOR stands for. */
static void observe(void *context, const struct call *call) {
    struct server *s = context;
    const struct command *command = call->command;
    if (command->flags & CMD_ADMIN) return;
    bool is_exec = command->flags & CMD_EXEC;
    if (is_exec || !s->current || !(s->current->client.last_command->flags & CMD_EXEC))
        add_exec_line(s);
    append_line(s, call, is_exec ? &s->monitor_exec_line : &s->monitor_lines);
    drop_monitors_if_flooded(s);
}

void monitor_add(struct server *s, struct connection *c) {
    if (!link_alone(&c->monitor)) return;
    monitor_deliver(s);
    link_before(&s->monitors, &c->monitor);
    s->engine->listener.observe = observe;
}

void monitor_remove(struct server *s, struct connection *c) {
    link_remove(&c->monitor);
    if (link_alone(&s->monitors)) s->engine->listener.observe = NULL;
}

void monitor_deliver(struct server *s) {
    if (s->monitor_exec_line.size) add_exec_line(s);
    if (s->monitor_lines.size == 0) return;
    FOR_EACH_CONNECTION(c, &s->monitors, monitor) {
        if (c == s->busy) continue;
        buffer_append(&c->client.reply.bytes, buffer_slice(&s->monitor_lines));
        client_await(&c->client, unit_latest_write(s->engine));
        connection_queue_write(s, c);
    }
    buffer_reset(&s->monitor_lines, KEPT_LINE_BYTES);
}
