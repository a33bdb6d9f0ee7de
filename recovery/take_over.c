#include "recovery/take_over.h"

#include <inttypes.h>

#include "base/text.h"
#include "engine/keyspace/db.h"
#include "engine/script/libraries.h"
#include "engine/types/stream_value.h"
#include "engine/types/string_value.h"
#include "recovery/import.h"

/* A base is not touched once it is written, so one whose file is this much younger was copied. */
#define COPIED_AFTER_MS ((int64_t)10 * 60 * 1000)

static enum status open_source(const struct take_over *t, bool dump, struct redis_reader **out,
                               struct error *err) {
    struct redis_names names = redis_names_of(t->settings);
    if (dump) names.appendfilename = "";
    return redis_reader_open_folder(t->fs, names, out, err);
}

/* What can be told of the dump or the AOF without loading it. */
struct glance {
    bool has_items, is_empty; /* neither, if it is damaged */
    int64_t made_ms;          /* as the dump, or the AOF's base, says itself; or 0 */
    int64_t first_modified_ms, last_modified_ns;
};

static struct glance glance_at(const struct take_over *t, bool dump) {
    struct glance g = {0};
    struct redis_reader *reader;
    const struct redis_item *item;
    struct error ignored;
    if (open_source(t, dump, &reader, &ignored) != STATUS_OK) return g;
    enum status st = redis_reader_next(reader, &item, &ignored);
    g.has_items = st == STATUS_OK;
    g.is_empty = st == STATUS_NOT_FOUND;
    g.made_ms = g.has_items ? item->time_ms : 0;
    for (size_t i = 0; i < redis_reader_file_count(reader); i++) {
        struct file *file;
        if (fs_open(t->fs, redis_reader_file(reader, i)->name.text, FILE_READ, &file, &ignored) !=
            STATUS_OK)
            continue;
        int64_t modified_ns = file_modified_ns(file);
        if (i == 0) g.first_modified_ms = modified_ns / 1000000;
        g.last_modified_ns = MAX(g.last_modified_ns, modified_ns);
        file_close(file);
    }
    redis_reader_close(reader);
    return g;
}

/* The times of copied files say nothing, and a dump is then older only if the base is younger. */
static bool may_be_newer(const struct glance *dump, const struct glance *aof) {
    bool were_copied = aof->made_ms && aof->first_modified_ms - aof->made_ms > COPIED_AFTER_MS;
    return dump->last_modified_ns >= aof->last_modified_ns ||
           (were_copied && dump->made_ms > aof->made_ms);
}

/* Without the times and counts of deliveries, which an AOF does not keep exactly. */
static uint64_t digest_stream(const struct stream *s) {
    uint64_t digest = digest_bytes(s->log.count, slice_make(&s->last_id, sizeof s->last_id));
    const struct stream_group *group;
    for (size_t i = 0; (group = stream_group_at(&s->groups, i)); i++) {
        digest = digest_bytes(digest, stream_group_name(group));
        digest = digest_bytes(digest, slice_make(&group->last_id, sizeof group->last_id));
        digest = digest_integer(digest, group->pending.count);
    }
    struct stream_reader reader = stream_log_all(&s->log);
    for (struct stream_entry entry; stream_read(&reader, &entry);) {
        digest = digest_bytes(digest, slice_make(&entry.id, sizeof entry.id));
        for (size_t i = 0; i < entry.field_count; i++) {
            struct slice name, value;
            stream_entry_next_field(&entry, &name, &value);
            digest = digest_bytes(digest_bytes(digest, name), value);
        }
    }
    return digest;
}

/* A HyperLogLog caches its count in its first 16 bytes, and not every release logs that. */
static uint64_t digest_value(const struct value *v) {
    if (v->type == TYPE_STREAM) return digest_stream(v->object);
    if (v->type != TYPE_STRING || string_size(v) <= 16 || string_size(v) > STRING_FLAT_MAX)
        return value_type(v)->digest(v);
    struct buffer scratch = {0};
    struct slice bytes = string_flatten(v, &scratch);
    uint64_t digest = slice_equal(slice_prefix(bytes, 4), SLICE("HYLL"))
                          ? digest_bytes(0, slice_after(bytes, 16))
                          : value_type(v)->digest(v);
    buffer_free(&scratch);
    return digest;
}

static uint64_t digest_data(const struct recovery *r) {
    uint64_t sum = 0, done = 0, count = recovery_count_keys(r->engine);
    for (uint32_t db = 0; db < r->engine->settings.databases; db++) {
        struct table_iterator it = {0};
        for (const struct entry *e; (e = table_next(&r->engine->dbs[db]->entries, &it));) {
            struct value v = entry_value(e);
            uint64_t digest = digest_bytes(digest_integer(db, v.type), entry_key(e));
            sum += digest_integer(digest_integer(digest, (uint64_t)entry_deadline_ms(e)),
                                  digest_value(&v));
            if (++done % 4096 == 0)
                observer_progress(&r->observer, "comparing the dump with the AOF", done, count);
        }
    }
    return sum + libraries_digest(r->engine->libraries);
}

static enum status advise(const struct redis_import *import, enum status st, struct error *err) {
    if (st != STATUS_DAMAGED && !import->met_unsupported) return st;
    struct error cause = *err;
    return error_set(err, STATUS_INVALID, "%s. %s", cause.message,
                     st == STATUS_DAMAGED
                         ? "Redis's files are as they were; mend them or move them out"
                         : "To go without it, start with --import-skip-unsupported yes");
}

/* `source` gets the name of what was read. */
static enum status load(struct take_over *t, bool dump, int64_t now_us, struct recovery *r,
                        struct buffer *source, struct error *err) {
    engine_free(r->engine);
    r->engine = recovery_empty_engine(r->platform, r->settings);
    struct redis_import import = {.observer = r->observer,
                                  .skip_unsupported = t->settings->import_skip_unsupported};
    enum status st = open_source(t, dump, &import.reader, err);
    if (st == STATUS_OK) st = redis_import_run(&import, r->engine, now_us, err);
    if (st == STATUS_OK) {
        source->size = 0;
        buffer_printf(source, "%s%s", redis_reader_file(import.reader, 0)->name.text,
                      redis_reader_file_count(import.reader) > 1 ? " and its increments" : "");
        t->dialect = import.dialect;
    }
    redis_reader_close(import.reader);
    return advise(&import, st == STATUS_NOT_FOUND ? STATUS_IO : st, err);
}

/* Sets `chose_dump`, and says whether the AOF stands only if the dump has the same data. */
static enum status choose(struct take_over *t, bool *must_agree, struct error *err) {
    const struct take_over_settings *settings = t->settings;
    t->chose_dump =
        t->has_dump && (!t->has_aof || (settings->appendonly_given && !settings->appendonly));
    *must_agree = false;
    if (t->chose_dump || !t->has_dump) return STATUS_OK;
    struct glance dump = glance_at(t, true), aof = glance_at(t, false);
    *must_agree = !settings->appendonly_given && may_be_newer(&dump, &aof);
    /* Turning appendonly on in redis.conf leaves an AOF with nothing in it beside the real data. */
    if (dump.has_items && aof.is_empty)
        return error_set(err, STATUS_INVALID,
                         "the AOF is empty but %s is not; move out the one that is stale",
                         settings->dbfilename);
    return STATUS_OK;
}

enum status take_over_run(struct take_over *t, struct recovery *r, struct error *err) {
    const char *dump_name = t->settings->dbfilename;
    int64_t now_us = clock_wall_us(r->platform->clock);
    struct buffer source = {0};
    bool must_agree;
    enum status st = choose(t, &must_agree, err);
    if (st == STATUS_OK && must_agree) st = load(t, true, now_us, r, &source, err);
    uint64_t dump_digest = st == STATUS_OK && must_agree ? digest_data(r) : 0;
    if (st == STATUS_OK) st = load(t, t->chose_dump, now_us, r, &source, err);
    if (st == STATUS_OK && must_agree && digest_data(r) != dump_digest)
        st = error_set(err, STATUS_INVALID,
                       "%s seems newer than the AOF, and holds other data. To take the AOF, start "
                       "with --appendonly yes. To take the dump, move the AOF out, or start with "
                       "--appendonly no",
                       dump_name);
    if (st == STATUS_OK && t->has_dump && t->has_aof)
        observer_log(&r->observer, SEVERITY_NOTICE, "Passing over %s, as %s",
                     t->chose_dump ? "the AOF" : dump_name,
                     t->chose_dump ? "appendonly is no" : "there is an AOF");
    if (st == STATUS_OK) {
        uint64_t keys = recovery_count_keys(r->engine);
        observer_log(&r->observer, SEVERITY_NOTICE,
                     "Took over %" PRIu64 " key%s from Redis's %s in %s", keys, text_plural(keys),
                     buffer_string(&source), fs_path(t->fs));
    }
    buffer_free(&source);
    return error_wrap(err, st, "take over Redis's data in %s", fs_path(t->fs));
}
