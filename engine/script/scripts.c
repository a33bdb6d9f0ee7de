/* The interpreter's life, and the cache. */
#include "engine/script/scripts.h"

#include <assert.h>
#include <sha1.h>

#include "base/alloc.h"
#include "engine/script/interpreter.h"

enum { UNPINNED_MAX = 500, KEPT_BUFFER_SIZE = 256 * 1024 };

void sha1_text(struct slice bytes, char text[SHA_TEXT_SIZE + 1]) {
    SHA1Data(bytes.size ? bytes.data : (const uint8_t *)"", bytes.size, text);
}

struct cached_script {
    struct script script;
    struct link by_use; /* unless it is pinned */
    char sha[SHA_TEXT_SIZE + 1];
};

static struct slice sha_of(const void *cached) {
    return slice_make(((const struct cached_script *)cached)->sha, SHA_TEXT_SIZE);
}

static const struct table_type script_table_type = {.key = sha_of};

struct scripts *scripts_new(struct engine *engine, bool is_for_functions) {
    struct scripts *s = mem_zalloc(sizeof *s);
    s->engine = engine;
    s->is_for_functions = is_for_functions;
    table_init(&s->by_sha, &script_table_type, &engine->secret);
    link_init(&s->by_use);
    client_init(&s->client, engine);
    s->random_state = random_next(&engine->random);
    s->lua = script_heap_open(&s->heap);
    bool opened =
        lua_cpcall(s->lua, sandbox_open, NULL) == 0 && lua_cpcall(s->lua, runner_open, NULL) == 0;
    assert(opened);
    return s;
}

void scripts_enter(struct scripts *s) {
    if (UNLIKELY(s->heap.needs_settling)) script_heap_settle(&s->heap, s->lua);
    s->heap.limit = (size_t)s->engine->settings.script_max_memory;
}

void scripts_leave(struct scripts *s) {
    s->heap.limit = SIZE_MAX;
    lua_settop(s->lua, 0);
    if (UNLIKELY(script_heap_is_unsettled(&s->heap))) {
        runner_forget_arguments(s);
        script_heap_settle(&s->heap, s->lua);
    }
    buffer_reset(&s->client.reply.bytes, KEPT_BUFFER_SIZE);
    buffer_reset(&s->text, KEPT_BUFFER_SIZE);
}

void scripts_free(struct scripts *s) {
    if (!s) return;
    script_heap_close(&s->heap, s->lua);
    table_clear(&s->by_sha, mem_free);
    client_destroy(&s->client);
    buffer_free(&s->arguments);
    buffer_free(&s->text);
    mem_free(s);
}

size_t scripts_count(const struct scripts *s) {
    return s ? s->by_sha.count : 0;
}

size_t scripts_memory(const struct scripts *s) {
    return s ? s->heap.bytes : 0;
}

static struct cached_script *find_cached(struct engine *engine, struct slice sha) {
    struct scripts *s = engine->scripts;
    if (!s || sha.size != SHA_TEXT_SIZE) return NULL;
    uint8_t lower[SHA_TEXT_SIZE];
    for (size_t i = 0; i < SHA_TEXT_SIZE; i++) lower[i] = ascii_lower(sha.data[i]);
    sha = slice_make(lower, SHA_TEXT_SIZE);
    struct cached_script *script = table_get(&s->by_sha, sha);
    if (script && !link_alone(&script->by_use)) {
        link_remove(&script->by_use);
        link_before(&s->by_use, &script->by_use);
    }
    return script;
}

struct script *script_find(struct engine *engine, struct slice sha) {
    struct cached_script *cached = find_cached(engine, sha);
    return cached ? &cached->script : NULL;
}

static void forget_oldest(struct scripts *s) {
    struct cached_script *script = CONTAINER_OF(s->by_use.next, struct cached_script, by_use);
    table_take(&s->by_sha, sha_of(script), table_hash(&s->by_sha, sha_of(script)));
    link_remove(&script->by_use);
    s->unpinned_count--;
    s->engine->stats.evicted_scripts++;
    luaL_unref(s->lua, LUA_REGISTRYINDEX, script->script.function);
    mem_free(script);
}

/* Takes what comes before the first `separator`, or everything, off `rest`. */
static struct slice take_until(struct slice *rest, uint8_t separator) {
    const uint8_t *found = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    struct slice taken = slice_prefix(*rest, found ? (size_t)(found - rest->data) : rest->size);
    *rest = slice_after(*rest, taken.size + (found != NULL));
    return taken;
}

const char *const script_flag_names[] = {
    "no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys", NULL};

unsigned script_flag_named(struct slice name) {
    for (unsigned i = 0; script_flag_names[i]; i++)
        if (slice_is(name, script_flag_names[i])) return 1U << i;
    return 0;
}

static enum status parse_flags(struct slice names, unsigned *flags, struct error *err) {
    while (names.size) {
        struct slice name = take_until(&names, ',');
        unsigned flag = script_flag_named(name);
        *flags |= flag;
        if (!flag)
            return error_set(err, STATUS_INVALID, "Unexpected flag in script shebang: %.*s",
                             SLICE_ARGS(name));
    }
    return STATUS_OK;
}

/* Takes any "#!lua flags=a,b" line off `source`, but for its end, so that line numbers hold. */
static enum status parse_shebang(struct slice *source, unsigned *flags, struct error *err) {
    if (!slice_equal(slice_prefix(*source, 2), SLICE("#!"))) return STATUS_OK;
    struct slice rest = *source, line = take_until(&rest, '\n');
    if (line.size == source->size) return error_set(err, STATUS_INVALID, "Invalid script shebang");
    *source = slice_after(*source, line.size);
    *flags = SCRIPT_DECLARES_FLAGS;
    line.size -= line.data[line.size - 1] == '\r';

    struct slice language = take_until(&line, ' ');
    if (!slice_equal(language, SLICE("#!lua")))
        return error_set(err, STATUS_INVALID, "Unexpected engine in script shebang: %.*s",
                         SLICE_ARGS(language));
    while (line.size) {
        struct slice option = take_until(&line, ' '), names = option;
        if (option.size && !slice_is(take_until(&names, '='), "flags"))
            return error_set(err, STATUS_INVALID, "Unknown lua shebang option: %.*s",
                             SLICE_ARGS(option));
        if (parse_flags(names, flags, err) != STATUS_OK) return STATUS_INVALID;
    }
    return STATUS_OK;
}

unsigned script_declared_flags(struct slice source) {
    unsigned flags = 0;
    struct error err;
    return parse_shebang(&source, &flags, &err) == STATUS_OK ? flags : 0;
}

struct compilation {
    struct slice source;
    int function;
};

static int compile(lua_State *lua) {
    struct compilation *c = lua_touserdata(lua, 1);
    if (!chunk_compile(lua, c->source, "@user_script")) return lua_error(lua);
    c->function = luaL_ref(lua, LUA_REGISTRYINDEX);
    return 0;
}

static struct cached_script *add_script(struct call *call, struct slice source, const char *sha) {
    struct engine *engine = call->engine;
    if (!engine->scripts) engine->scripts = scripts_new(engine, false);
    struct scripts *s = engine->scripts;
    struct compilation c = {.source = source};
    unsigned flags = 0;
    struct error err;
    if (parse_shebang(&c.source, &flags, &err) != STATUS_OK) {
        call_fail(call, "ERR %s", err.message);
        return NULL;
    }
    if (s->unpinned_count >= UNPINNED_MAX) forget_oldest(s);
    scripts_enter(s);
    if (lua_cpcall(s->lua, compile, &c) != 0)
        call_fail(call, "ERR Error compiling script (new function): %s", lua_tostring(s->lua, -1));
    scripts_leave(s);
    if (call->failed) return NULL;
    struct cached_script *script = mem_alloc(sizeof *script);
    script->script = (struct script){
        .interpreter = s, .name = script->sha, .function = c.function, .flags = flags};
    memcpy(script->sha, sha, sizeof script->sha);
    table_insert(&s->by_sha, script, table_hash(&s->by_sha, sha_of(script)));
    link_before(&s->by_use, &script->by_use);
    s->unpinned_count++;
    return script;
}

struct script *script_load(struct call *call, struct slice source, bool pinned) {
    char sha[SHA_TEXT_SIZE + 1];
    sha1_text(source, sha);
    struct cached_script *script = find_cached(call->engine, slice_of(sha));
    if (!script) script = add_script(call, source, sha);
    if (script && pinned && !link_alone(&script->by_use)) {
        link_remove(&script->by_use);
        call->engine->scripts->unpinned_count--;
    }
    return script ? &script->script : NULL;
}
