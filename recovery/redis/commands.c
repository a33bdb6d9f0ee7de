#include "recovery/redis/commands.h"

#include "base/text.h"
#include "engine/call/registry.h"
#include "engine/dispatch/dispatch.h"

static const struct command *find_renamed(const struct engine *engine, struct slice name) {
    const struct command *meant = registry_find(engine->settings.renamed, name);
    return registry_find_original(engine->registry, meant ? slice_of(meant->name) : name);
}

void redis_command_resolve(const struct engine *engine, struct request *request) {
    if (LIKELY(!engine->settings.renamed)) {
        dispatch_resolve(engine, request);
        return;
    }
    const struct command *command = find_renamed(engine, request->argv[0]);
    if (command && command->subcommands && request->argc > 1)
        command = registry_find_subcommand(command, request->argv[1]);
    request->command = command;
}

/* The words of the option of XADD or XTRIM that `argv` starts with, or 0. It has two or more. */
static size_t stream_option_size(const struct slice *argv) {
    static const struct {
        const char *name;
        size_t size;
    } options[] = {{"nomkstream", 1}, {"keepref", 1},  {"delref", 1}, {"acked", 1},
                   {"limit", 2},      {"idmpauto", 2}, {"idmp", 3}};
    if (slice_is(argv[0], "maxlen") || slice_is(argv[0], "minid"))
        return slice_is(argv[1], "=") || slice_is(argv[1], "~") ? 3 : 2;
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (slice_is(argv[0], options[i].name)) return options[i].size;
    return 0;
}

static void keep_words(struct redis_mending *m, const struct slice *words, size_t count) {
    buffer_append(&m->argv, slice_make(words, count * sizeof *words));
}

/* Redis logs a trim as an exact one, but may leave in the LIMIT that only "~" allows. */
static void drop_trim_limit(struct redis_mending *m, const struct request *r) {
    size_t at = 2;
    keep_words(m, r->argv, at);
    for (size_t size;
         at + 1 < r->argc && (size = stream_option_size(&r->argv[at])) && size <= r->argc - at;
         at += size)
        if (!slice_is(r->argv[at], "limit")) keep_words(m, &r->argv[at], size);
    keep_words(m, &r->argv[at], r->argc - at);
}

/* Redis takes the low 32 bits of LSET's index, and logs the index as it was given. */
static void narrow_list_index(struct redis_mending *m, const struct request *r) {
    int64_t index;
    keep_words(m, r->argv, r->argc);
    if (parse_int64(r->argv[2], &index))
        ARRAY_ITEMS(&m->argv, struct slice)[2] = integer_text(&m->digits, (int32_t)index);
}

void redis_command_mend(struct redis_mending *m, struct request *request) {
    enum opcode opcode = request->command->opcode;
    if (LIKELY(opcode != OP_XADD && opcode != OP_XTRIM && opcode != OP_LSET)) return;
    m->argv.size = 0;
    if (opcode == OP_LSET)
        narrow_list_index(m, request);
    else
        drop_trim_limit(m, request);
    size_t argc = ARRAY_COUNT(&m->argv, struct slice);
    if (!command_arity_fits(request->command, argc)) return;
    request->argv = ARRAY_ITEMS(&m->argv, struct slice);
    request->argc = argc;
}

struct slice redis_command_error(const struct client *client) {
    const struct buffer *reply = &client->reply.bytes;
    bool failed = reply->size > 3 && reply->data[0] == '-';
    return failed ? slice_make(reply->data + 1, reply->size - 3) : (struct slice){0};
}

const char *redis_command_describe(const struct request *request, struct slice error,
                                   struct buffer *text) {
    text->size = 0;
    buffer_printf(text, "the command");
    for (size_t i = 0; i < MIN(request->argc, 2); i++) {
        buffer_append_u8(text, ' ');
        text_append_brief(text, request->argv[i]);
    }
    buffer_printf(text, ", which fails with ");
    text_append_brief(text, error);
    return buffer_string(text);
}
