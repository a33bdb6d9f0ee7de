#include "tools/inspect/output/printer.h"

#include <inttypes.h>

#include "base/cli/terminal.h"
#include "base/integer.h"
#include "engine/client/reply.h"
#include "engine/script/libraries.h"
#include "recovery/author_filter.h"

struct printer printer_make(struct buffer *out, enum print_form form) {
    return (struct printer){.out = out,
                            .form = form,
                            .bold = terminal_colour(stdout, COLOUR_BOLD),
                            .red = terminal_colour(stdout, COLOUR_RED),
                            .plain = terminal_colour(stdout, COLOUR_PLAIN)};
}

void printer_free(struct printer *p) {
    buffer_free(&p->json.text);
    buffer_free(&p->scratch);
}

/* NULL for NO_TIME. */
static const char *time_text(struct printer *p, int64_t time_ms) {
    if (time_ms == NO_TIME) return NULL;
    if (time_ms != p->time_ms) p->time = format_time(p->time_ms = time_ms);
    return p->time.text;
}

void printer_begin_line(struct printer *p, uint64_t lsn, int64_t time_ms) {
    const char *time = time_text(p, time_ms);
    buffer_printf(p->out, "%9" PRIu64 "  %s  ", lsn, time ? time : "-");
}

static void add_line(struct printer *p, const struct change *c, struct slice remark) {
    struct buffer *out = p->out;
    printer_begin_line(p, c->lsn, c->time_ms);
    buffer_printf(out, "db%-2" PRIu32 " ", c->db);
    enum opcode op = c->command ? c->command->opcode : OP_NONE;
    bool destroys = op == OP_DEL || op == OP_FLUSHDB || op == OP_FLUSHALL || op == OP_SWAPDB;
    buffer_append(out, slice_of(destroys ? p->red : p->bold));
    change_append_name(out, c);
    buffer_append(out, slice_of(p->plain));
    change_append_arguments(out, c, p->shortens);
    if (remark.size) buffer_printf(out, "  # %.*s", SLICE_ARGS(remark));
    if (c->author.kind != AUTHOR_UNKNOWN) {
        buffer_append(out, SLICE("  # "));
        author_append_text(out, &c->author);
    }
    buffer_append_u8(out, '\n');
}

/* An object, or null for an unknown author. */
static void author_to_json(struct json *j, const char *name, const struct author *author) {
    if (author->kind == AUTHOR_UNKNOWN) {
        json_text(j, name, NULL);
        return;
    }
    json_begin_object(j, name);
    json_text(j, "kind", author_kind_name(author->kind));
    if (author->user.size) json_bytes(j, "user", author->user);
    if (author->name.size) json_bytes(j, "name", author->name);
    if (author->address.size) json_bytes(j, "address", author->address);
    json_end_object(j);
}

static void add_json(struct printer *p, const struct change *c) {
    struct json *j = &p->json;
    j->text.size = p->scratch.size = 0;
    j->needs_comma = false;
    change_append_name(&p->scratch, c);
    json_begin_object(j, NULL);
    json_count(j, "lsn", c->lsn);
    json_text(j, "time", time_text(p, c->time_ms));
    json_count(j, "db", c->db);
    json_bytes(j, "command", buffer_slice(&p->scratch));
    json_begin_array(j, "args");
    for (size_t i = 1; i < c->argc; i++) json_bytes(j, NULL, c->argv[i]);
    json_end_array(j);
    author_to_json(j, "who", &c->author);
    json_end_object(j);
    buffer_append(p->out, buffer_slice(&j->text));
    buffer_append_u8(p->out, '\n');
}

static void add_request(struct printer *p, struct slice name, const struct slice *arguments,
                        size_t count) {
    struct reply resp = {.bytes = *p->out, .protocol = 2, .limit = SIZE_MAX};
    reply_array(&resp, 1 + count);
    reply_bulk(&resp, name);
    for (size_t i = 0; i < count; i++) reply_bulk(&resp, arguments[i]);
    *p->out = resp.bytes;
}

void printer_end_unit(struct printer *p) {
    if (p->in_transaction) add_request(p, SLICE("EXEC"), NULL, 0);
    p->in_transaction = false;
}

static void add_resp(struct printer *p, const struct change *c) {
    if (c->lsn != p->lsn) printer_end_unit(p);
    if (!p->has_db || c->db != p->db) {
        struct integer_text room;
        struct slice index = integer_text(&room, c->db);
        add_request(p, SLICE("SELECT"), &index, 1);
    }
    if (c->in_transaction && !p->in_transaction) add_request(p, SLICE("MULTI"), NULL, 0);
    p->scratch.size = 0;
    change_append_name(&p->scratch, c);
    add_request(p, buffer_slice(&p->scratch), c->argv + 1, c->argc - 1);
    p->has_db = true;
    p->db = c->db;
    p->lsn = c->lsn;
    p->in_transaction = c->in_transaction;
}

void printer_add(struct printer *p, const struct change *c, struct slice remark) {
    switch (p->form) {
    case PRINT_TEXT: add_line(p, c, remark); break;
    case PRINT_JSON: add_json(p, c); break;
    case PRINT_RESP: add_resp(p, c); break;
    }
}

void printer_add_libraries(struct printer *p, struct change at, const struct libraries *libraries,
                           bool flushes) {
    if (libraries->set.by_name.count == 0 && !flushes) return;
    struct buffer payload = {0};
    libraries_dump(libraries, &payload);
    struct slice argv[] = {SLICE("FUNCTION"), SLICE("RESTORE"), buffer_slice(&payload),
                           flushes ? SLICE("FLUSH") : SLICE("REPLACE")};
    at.argv = argv;
    at.argc = COUNT_OF(argv);
    printer_add(p, &at, SLICE(""));
    buffer_free(&payload);
}

void printer_add_restore(struct printer *p, struct change at, struct slice key, int64_t deadline_ms,
                         struct slice payload) {
    struct integer_text room;
    bool expires = deadline_ms != NO_DEADLINE;
    struct slice deadline = integer_text(&room, expires ? MAX(deadline_ms, 1) : 0);
    struct slice argv[] = {SLICE("RESTORE"), key, deadline, payload, SLICE("REPLACE"),
                           SLICE("ABSTTL")};
    at.argv = argv;
    at.argc = COUNT_OF(argv) - !expires;
    printer_add(p, &at, SLICE(""));
}
