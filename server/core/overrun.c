#include "server/core/overrun.h"

#include "engine/call/registry.h"

static struct db_key key_at(const struct overrun *o, size_t i) {
    return (struct db_key){.name = key_list_at(&o->found, i)};
}

static void gather_keys(struct overrun *o, const struct engine *engine) {
    struct record_reader reader = {0};
    record_reader_start(&reader, buffer_slice(&engine->effects.bytes), o->logged_lsn + 1);
    key_set_init(&o->keys, &engine->secret);
    for (const struct record *r; (r = record_reader_next(&reader));) {
        const struct command *command = registry_by_opcode(engine->registry, r->opcode);
        size_t count = key_list_find(&o->found, command, r->argv, r->argc);
        o->touches_everything |= count == 0; /* a flush or a swap */
        for (size_t i = 0; i < count; i++) key_set_add(&o->keys, key_at(o, i));
    }
    record_reader_free(&reader);
}

bool overrun_update(struct overrun *o, const struct engine *engine) {
    const struct effects *effects = &engine->effects;
    uint64_t logged_lsn = effects->lsn - effects->unit_count;
    uint64_t lsn = effects->visible_lsn > logged_lsn && !engine->running ? effects->visible_lsn : 0;
    if (LIKELY(lsn == o->lsn)) return false;
    overrun_clear(o);
    if (!lsn) return false;
    *o = (struct overrun){.lsn = lsn, .logged_lsn = logged_lsn};
    gather_keys(o, engine);
    return true;
}

/* Plain INFO counts keys. */
static bool shows_no_data(const struct request *request) {
    const struct command *command = request->command;
    const char *name = command->parent ? command->parent->name : command->name;
    if (strcmp(name, "info") == 0)
        return request->argc == 2 && slice_is(request->argv[1], "persistence");
    if (command->flags & CMD_BLOCKING) return false; /* WAITAOF tells what has been logged. */
    return command->categories & CATEGORY_CONNECTION || strcmp(name, "config") == 0;
}

static bool reads_only_its_keys(const struct command *command) {
    return command->categories & CATEGORY_READ && !(command->flags & CMD_UNNAMED_KEYS);
}

bool overrun_may_show_in(struct overrun *o, const struct request *request) {
    if (request->client->engine->effects.visible_lsn != o->lsn) return true;
    if (shows_no_data(request)) return false;
    if (o->touches_everything || !reads_only_its_keys(request->command)) return true;
    size_t count = key_list_find(&o->found, request->command, request->argv, request->argc);
    for (size_t i = 0; i < count; i++)
        if (key_set_has(&o->keys, key_at(o, i))) return true;
    return count == 0;
}

void overrun_clear(struct overrun *o) {
    if (o->lsn) key_set_clear(&o->keys);
    key_list_free(&o->found);
    o->lsn = 0;
}
