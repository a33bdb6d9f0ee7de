#include "tests/unit/support/engine_rig.h"

#include "base/alloc.h"

struct engine *engine_rig_new_engine(void) {
    struct engine_settings settings = {0};
    settings_init(engine_setting_table, &settings);
    struct hash_secret secret;
    random_fill(&(struct random){7}, secret.bytes, sizeof secret.bytes);
    struct engine *engine = engine_new(&settings, &secret, 1, (struct engine_host){0});
    engine_set_time(engine, RIG_START_MS * 1000);
    return engine;
}

int engine_rig_setup(void **state) {
    struct engine_rig *rig = *state = mem_zalloc(sizeof *rig);
    rig->engine = engine_rig_new_engine();
    for (size_t i = 0; i < RIG_CLIENTS; i++) {
        client_init(&rig->clients[i], rig->engine);
        rig->clients[i].may_block = true;
    }
    return 0;
}

int engine_rig_teardown(void **state) {
    struct engine_rig *rig = *state;
    for (size_t i = 0; i < RIG_CLIENTS; i++) client_destroy(&rig->clients[i]);
    engine_free(rig->engine);
    buffer_free(&rig->text);
    mem_free(rig);
    return 0;
}

const char *engine_rig_output(struct engine_rig *rig, size_t client) {
    struct buffer *bytes = &rig->clients[client].reply.bytes;
    rig->text.size = 0;
    for (size_t i = 0; i + 2 < bytes->size; i++)
        if (bytes->data[i] != '\r')
            buffer_append_u8(&rig->text, bytes->data[i] == '\n' ? ' ' : bytes->data[i]);
    bytes->size = 0;
    return buffer_string(&rig->text);
}

const char *engine_rig_send(struct engine_rig *rig, size_t client, const char *format, ...) {
    struct buffer line = {0}, argv = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    char *rest = (char *)buffer_string(&line);
    for (const char *word; (word = strsep(&rest, " "));)
        *ARRAY_PUSH(&argv, struct slice) = slice_of(word);
    dispatch_one(&rig->clients[client], ARRAY_ITEMS(&argv, struct slice),
                 ARRAY_COUNT(&argv, struct slice));
    buffer_free(&argv);
    buffer_free(&line);
    return engine_rig_output(rig, client);
}

void engine_rig_advance(struct engine_rig *rig, int64_t ms) {
    engine_set_time(rig->engine, rig->engine->clock_us + ms * 1000);
    rig->engine->steady_us += ms * 1000;
    while (engine_tick(rig->engine) <= rig->engine->now_ms) continue;
}
