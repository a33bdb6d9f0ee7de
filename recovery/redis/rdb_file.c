#include "recovery/redis/rdb_file.h"

#include <inttypes.h>

#include "base/integer.h"
#include "base/text.h"
#include "engine/rdb/form.h"
#include "engine/rdb/libraries.h"

enum { VERSION_OLDEST = 1 };

static size_t letters_in_magic(struct slice start) {
    if (slice_equal(slice_prefix(start, 5), SLICE("REDIS"))) return 5;
    return slice_equal(slice_prefix(start, 6), SLICE("VALKEY")) ? 6 : 0;
}

bool rdb_has_magic(struct slice start) {
    return letters_in_magic(start) > 0;
}

static void refuse(struct rdb_parser *p, struct wire *w, const char *what, uint64_t number) {
    p->description.size = 0;
    buffer_printf(&p->description, "cairn cannot read %s %" PRIu64, what, number);
    wire_require_limit(w, false, buffer_string(&p->description));
}

void rdb_parse_magic(struct rdb_parser *p, struct wire *w) {
    struct slice magic = cursor_take(&w->in, RDB_MAGIC_SIZE);
    size_t letters = letters_in_magic(magic);
    uint64_t version = 0;
    if (!wire_require(w, parse_uint64(slice_after(magic, letters), &version), "bad RDB version"))
        return;
    p->dialect = letters == 5 ? RDB_REDIS : RDB_VALKEY;
    p->version = (unsigned)version;
    if (p->dialect == RDB_VALKEY ? version != RDB_VERSION_VALKEY
                                 : version < VERSION_OLDEST || version > RDB_VERSION_NEWEST)
        refuse(p, w, "RDB version", version);
}

static void take_note(struct rdb_parser *p, struct wire *w, struct redis_item *item) {
    struct slice name = wire_string(w, &p->room);
    bool is_time = slice_equal(name, SLICE("ctime"));
    bool is_db = slice_equal(name, SLICE("repl-stream-db"));
    uint64_t number;
    if (!parse_uint64(wire_string(w, &p->room), &number)) return;
    if (is_time && number <= INT64_MAX / 1000) item->time_ms = (int64_t)number * 1000;
    if (is_db && number <= INT32_MAX) p->stream_db = (uint32_t)number;
}

static struct buffer *begin_foreign(struct rdb_parser *p, struct redis_item *item,
                                    const char *what) {
    item->kind = REDIS_FOREIGN;
    p->description.size = 0;
    buffer_printf(&p->description, "%s ", what);
    return &p->description;
}

static void take_library(struct rdb_parser *p, struct wire *w, struct redis_item *item) {
    item->kind = REDIS_LIBRARY;
    item->code = wire_string(w, &p->room);
}

static void take_module_data(struct rdb_parser *p, struct wire *w, struct redis_item *item) {
    buffer_printf(begin_foreign(p, item, "data of the module type"), "%s",
                  module_name_of(wire_number(w)).text);
    outline_skip(w, "m");
}

static void describe_foreign_key(struct rdb_parser *p, struct redis_item *item) {
    struct buffer *text = begin_foreign(p, item, "the key");
    struct wire body = {.in = cursor_over(item->value.body)};
    text_append_brief(text, item->key);
    buffer_printf(text, " in database %" PRIu32 ", ", item->db);
    if (item->value.form == FORM_MODULE)
        buffer_printf(text, "of the module type %s", module_name_of(wire_number(&body)).text);
    else
        buffer_printf(text, "an array");
}

static void take_key(struct rdb_parser *p, struct wire *w, uint8_t number,
                     struct redis_item *item) {
    const struct form *form = form_find(p->dialect, number);
    if (!form) {
        refuse(p, w, "a value or record of type", number);
        return;
    }
    item->kind = REDIS_KEY;
    item->key = wire_string(w, &p->room);
    struct cursor body = w->in;
    outline_skip(w, form->outline);
    item->value = (struct rdb_value){
        .dialect = p->dialect, .form = number, .body = cursor_take(&body, body.left - w->in.left)};
    item->rdb_version = p->version;
    if (form->type == TYPE_ANY && wire_ok(w)) describe_foreign_key(p, item);
}

static int64_t key_deadline(int64_t time_ms) {
    return time_ms == -1 ? NO_DEADLINE : MAX(1, MIN(time_ms, NO_DEADLINE - 1));
}

/* Takes the records that describe the next key, and returns the byte after them. */
static uint8_t take_key_prefixes(struct wire *w, struct redis_item *item) {
    item->deadline_ms = NO_DEADLINE;
    for (;;) {
        uint8_t opcode = cursor_u8(&w->in);
        if (opcode == RDB_OP_DEADLINE_MS)
            item->deadline_ms = key_deadline((int64_t)cursor_u64(&w->in));
        else if (opcode == RDB_OP_DEADLINE_SECONDS)
            item->deadline_ms = key_deadline((int64_t)(int32_t)cursor_u32(&w->in) * 1000);
        else if (opcode == RDB_OP_IDLE_TIME)
            wire_number(w);
        else if (opcode == RDB_OP_FREQUENCY)
            cursor_u8(&w->in);
        else
            return opcode;
    }
}

static void take_select(struct wire *w, struct redis_item *item) {
    uint64_t db = wire_number(w);
    if (wire_require(w, db <= INT32_MAX, "a database's number is too high"))
        item->db = (uint32_t)db;
}

/* Returns false, having taken nothing, for a record that is an item. */
static bool take_bookkeeping(struct rdb_parser *p, struct wire *w, uint8_t opcode,
                             struct redis_item *item) {
    switch (opcode) {
    case RDB_OP_SELECT: take_select(w, item); return true;
    case RDB_OP_NOTE: take_note(p, w, item); return true;
    case RDB_OP_DB_SIZES: outline_skip(w, "nn"); return true;
    case RDB_OP_SLOT_SIZES: outline_skip(w, "nnn"); return true;
    case RDB_OP_DIALECTS_OWN:
        wire_require_limit(w, p->dialect == RDB_VALKEY,
                           "cairn cannot read the data that a module keeps about a key");
        outline_skip(w, "s(nn)");
        return true;
    default: return false;
    }
}

enum rdb_record rdb_parse_record(struct rdb_parser *p, struct wire *w, struct redis_item *item) {
    uint8_t opcode = take_key_prefixes(w, item);
    if (take_bookkeeping(p, w, opcode, item)) return RDB_RECORD_OTHER;
    if (opcode == RDB_OP_END) {
        p->stated_checksum = p->version >= RDB_VERSION_CHECKSUM ? cursor_u64(&w->in) : 0;
        return RDB_RECORD_END;
    }
    if (opcode == RDB_OP_LIBRARY)
        take_library(p, w, item);
    else if (opcode == RDB_OP_MODULE_DATA)
        take_module_data(p, w, item);
    else
        take_key(p, w, opcode, item);
    if (item->kind == REDIS_FOREIGN) item->description = buffer_string(&p->description);
    return RDB_RECORD_ITEM;
}

void rdb_parser_free(struct rdb_parser *p) {
    buffer_free(&p->room);
    buffer_free(&p->description);
}
