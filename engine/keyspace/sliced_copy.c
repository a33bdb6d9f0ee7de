#include "engine/keyspace/sliced_copy.h"

#include <assert.h>

#include "engine/keyspace/disposal.h"

enum {
    SLICED_FROM_BYTES = 256 * 1024,
    SLICE_BYTES = 64 * 1024,
    TRIES_MAX = 3,
    PATIENCE_MS = 200,
};

/* The value is saved and loaded again a chunk at a time, as a checkpoint would do it. */
struct sliced_copy {
    const struct client *owner;
    int64_t asked_ms;
    struct value source, copy;
    struct save_cursor at;
    bool is_whole;
    int64_t account; /* The copy counts as data only once a key has it. */
    struct buffer chunk;
};

void sliced_copy_cancel(struct engine *engine) {
    struct sliced_copy *c = engine->copy;
    if (!c) return;
    *disposal_account(engine->disposal) += c->account;
    int64_t *account = data_charge_to(disposal_account(engine->disposal));
    if (c->copy.object) dispose_value(engine, c->copy);
    data_charge_to(account);
    buffer_free(&c->chunk);
    mem_free(c);
    engine->copy = NULL;
}

void sliced_copy_release(struct engine *engine, const struct client *owner) {
    if (engine->copy && engine->copy->owner == owner) sliced_copy_cancel(engine);
}

void sliced_copy_tick(struct engine *engine) {
    if (engine->copy && engine_steady_ms(engine) - engine->copy->asked_ms > PATIENCE_MS)
        sliced_copy_cancel(engine);
}

static bool is_of(const struct sliced_copy *c, const struct value *value) {
    return c && c->source.object == value->object;
}

void sliced_copy_cancel_if_of(struct engine *engine, const struct value *value) {
    if (is_of(engine->copy, value)) sliced_copy_cancel(engine);
}

bool sliced_copy_holds(const struct engine *engine, const struct client *client,
                       struct value value) {
    return is_of(engine->copy, &value) && engine->copy->owner != client;
}

static void copy_chunk(struct engine *engine, struct sliced_copy *c) {
    const struct value_type *type = value_type(&c->source);
    c->chunk.size = 0;
    c->is_whole = type->save(&c->source, &c->at, SLICE_BYTES, &c->chunk);
    struct cursor in = cursor_over(buffer_slice(&c->chunk));
    int64_t *account = data_charge_to(&c->account);
    bool is_sound = type->load(&c->copy, &in, LOAD_AS_IT_COMES, &engine->env);
    data_charge_to(account);
    assert(is_sound);
}

/* A big string's copy shares its pages. */
static bool is_quick_to_copy(const struct value *v) {
    return v->type == TYPE_STRING || v->inline_size > 0 ||
           value_type(v)->memory(v) < SLICED_FROM_BYTES;
}

bool sliced_copy_work(struct engine *engine, const struct client *owner, struct value source,
                      unsigned *begun) {
    struct sliced_copy *c = engine->copy;
    if (!is_of(c, &source) && is_quick_to_copy(&source)) return true;
    if (c && c->owner != owner) return false;
    if (c && !is_of(c, &source)) return true; /* One transaction has several. */
    if (!c) {
        if (*begun == TRIES_MAX) return true;
        ++*begun;
        c = engine->copy = mem_alloc(sizeof *c);
        *c = (struct sliced_copy){.owner = owner, .source = source};
    }
    c->asked_ms = engine_steady_ms(engine);
    if (!c->is_whole) copy_chunk(engine, c);
    return c->is_whole;
}

struct value sliced_copy_finish(struct engine *engine, const struct value *source) {
    struct sliced_copy *c = engine->copy;
    if (!is_of(c, source)) return value_type(source)->copy(source, &engine->env);
    while (!c->is_whole) copy_chunk(engine, c);
    struct value copy = c->copy;
    c->copy.object = NULL;
    sliced_copy_cancel(engine);
    return copy;
}
