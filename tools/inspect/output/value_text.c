#include "tools/inspect/output/value_text.h"

#include "base/cli/format.h"
#include "base/text.h"
#include "engine/call/databases.h"
#include "engine/client/reply_reader.h"
#include "engine/dispatch/dispatch.h"
#include "engine/keyspace/db.h"
#include "tools/inspect/source/change.h"

/* A value is shown by asking for it as a client would, which spares knowing its encodings. */
struct listing {
    const char *request[6]; /* ends with NULL */
    const char *noun;
    size_t replies_per_line;
};

#define KEY "k"

static const struct listing listings[TYPE_COUNT] = {
    [TYPE_STRING] = {{"GET", KEY}, "byte", 1},
    [TYPE_LIST] = {{"LRANGE", KEY, "0", "-1"}, "element", 1},
    [TYPE_SET] = {{"SMEMBERS", KEY}, "member", 1},
    [TYPE_ZSET] = {{"ZRANGE", KEY, "0", "-1", "WITHSCORES"}, "member", 2},
    [TYPE_HASH] = {{"HGETALL", KEY}, "field", 2},
    [TYPE_STREAM] = {{"XRANGE", KEY, "-", "+"}, "record", 1},
};

/* Appends the strings of the next `count` replies, however those are nested. */
static void append_strings(struct buffer *out, struct cursor *in, size_t count, bool shortened) {
    for (struct reply_item item; count && reply_read(in, &item); count--) {
        if (item.kind == REPLY_KIND_ARRAY) count += item.count;
        if (item.kind != REPLY_KIND_BULK) continue;
        buffer_append_u8(out, ' ');
        if (shortened)
            append_shortened(out, item.text, item.text.size);
        else
            text_append_word(out, item.text);
    }
}

static void append_lines(struct buffer *out, struct slice reply, const struct listing *listing,
                         int indent, bool shortened) {
    struct cursor in = cursor_over(reply);
    struct reply_item whole;
    if (!reply_read(&in, &whole)) return;
    bool is_string = whole.kind != REPLY_KIND_ARRAY;
    size_t lines = is_string ? 1 : whole.count / listing->replies_per_line;
    size_t shown = shortened ? MIN(lines, SHORTENED_WORDS) : lines;
    if (is_string) in = cursor_over(reply);
    buffer_printf(out, " of %s\n",
                  counted(is_string ? whole.text.size : lines, listing->noun).text);
    for (size_t i = 0; i < shown; i++) {
        buffer_printf(out, "%*s", indent - 1, "");
        append_strings(out, &in, listing->replies_per_line, shortened);
        buffer_append_u8(out, '\n');
    }
    if (shown < lines)
        buffer_printf(out, "%*s... (%s more; --full shows all)\n", indent, "",
                      format_count(lines - shown).text);
}

void value_append_text(struct buffer *out, struct engine *engine, struct value value, int indent,
                       bool shortened) {
    const struct listing *listing = &listings[value.type];
    buffer_printf(out, "a %s", value_type(&value)->name);
    struct db *db = engine->dbs[0];
    table_insert(&db->entries, entry_new(&db->pool, SLICE(KEY), value, NO_DEADLINE),
                 table_hash(&db->entries, SLICE(KEY)));

    struct slice argv[COUNT_OF(listing->request)];
    size_t argc = 0;
    for (; listing->request[argc]; argc++) argv[argc] = slice_of(listing->request[argc]);
    struct client client;
    client_init(&client, engine);
    client.reply.limit = SIZE_MAX;
    dispatch_one(&client, argv, argc);
    append_lines(out, buffer_slice(&client.reply.bytes), listing, indent, shortened);
    client_destroy(&client);
    db_flush(engine, 0);
}
