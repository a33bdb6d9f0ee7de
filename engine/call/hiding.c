#include "engine/call/hiding.h"

#include "engine/types/hash_value.h"

void hiding_release(struct engine *engine) {
    struct buffer *copies = &engine->hiding.copies;
    for (size_t i = 0; i < ARRAY_COUNT(copies, struct value); i++)
        value_free(&ARRAY_ITEMS(copies, struct value)[i]);
    buffer_free(copies);
}

static void copy_if_live(struct engine *engine, const struct field *field, struct value *copy) {
    if (field->deadline_ms >= engine->now_ms)
        hash_put(copy, field->name, field->value, field->deadline_ms, &engine->env);
}

/* A command that names its fields needs only those, however big the hash is. */
static struct value copy_live_fields(const struct call *call, const struct value *hash,
                                     bool only_named) {
    struct value copy = hash_new();
    struct hash_iterator it = {.hash = hash};
    struct field field;
    for (size_t i = 2; only_named && i < call->argc; i++)
        if (hash_find(hash, call->argv[i], &field)) copy_if_live(call->engine, &field, &copy);
    while (!only_named && hash_next(&it, &field)) copy_if_live(call->engine, &field, &copy);
    return copy;
}

void hiding_apply(struct call *call, struct key *key) {
    struct engine *engine = call->engine;
    if (key_deadline_ms(key) >= engine->now_ms) {
        bool only_named = call->command && call->command->flags & CMD_NAMED_PARTS;
        if (only_named && !command_key_spec_count(call->command)) return; /* It sees no field. */
        if (engine->hiding.command != engine->stats.commands) hiding_release(engine);
        engine->hiding.command = engine->stats.commands;
        key->value = copy_live_fields(call, &key->value, only_named);
        *ARRAY_PUSH(&engine->hiding.copies, struct value) = key->value;
        if (hash_count(&key->value) > 0) return;
    }
    key->entry = NULL;
    key->value = (struct value){0};
}
