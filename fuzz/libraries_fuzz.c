/* Function libraries. The input is restored as the records of a FUNCTION DUMP payload, and loaded
 * as a library's code. A failure changes nothing, and what is accepted comes back the same from a
 * dump and from a checkpoint's sections. */
#include "engine/engine.h"
#include "engine/rdb/libraries.h"
#include "engine/rdb/rdb.h"
#include "engine/script/libraries.h"
#include "engine/sections.h"
#include "fuzz/harness.h"
#include "tests/unit/support/engine_rig.h"

#define FIRST "#!lua name=first\nredis.register_function('one', function() return 1 end)"

static void pass_a_minute(void *engine) {
    ((struct engine *)engine)->steady_us += 60 * 1000 * 1000;
}

static struct engine *new_engine(size_t memory) {
    struct engine *engine = engine_rig_new_engine();
    engine->settings.script_max_memory = (int64_t)memory;
    engine->host = (struct engine_host){.context = engine, .set_time = pass_a_minute};
    return engine;
}

/* Replaces `reply`, and returns whether the command succeeded. */
static bool run_function(struct engine *engine, const char *action, const struct slice *arguments,
                         size_t count, struct buffer *reply) {
    struct slice argv[4] = {SLICE("function"), slice_of(action)};
    for (size_t i = 0; i < count; i++) argv[2 + i] = arguments[i];
    struct client client;
    client_init(&client, engine);
    uint64_t before = engine_digest(engine);
    dispatch_one(&client, argv, 2 + count);
    reply->size = 0;
    buffer_append(reply, buffer_slice(&client.reply.bytes));
    client_destroy(&client);
    FUZZ_CHECK(reply->data[0] != '-' || engine_digest(engine) == before);
    return reply->data[0] != '-';
}

/* Frees `copy`. */
static void check_same(struct engine *engine, struct engine *copy) {
    struct buffer ours = {0}, theirs = {0};
    FUZZ_CHECK(run_function(engine, "list", &SLICE("withcode"), 1, &ours));
    FUZZ_CHECK(run_function(copy, "list", &SLICE("withcode"), 1, &theirs));
    FUZZ_CHECK(slice_equal(buffer_slice(&ours), buffer_slice(&theirs)));
    buffer_free(&ours);
    buffer_free(&theirs);
    engine_free(copy);
}

static void check_copies(struct engine *engine) {
    struct buffer bytes = {0}, reply = {0};
    struct engine *restored = new_engine(64 * MIB), *loaded = new_engine(MIB);
    libraries_dump(engine->libraries, &bytes);
    FUZZ_CHECK(
        run_function(restored, "restore", (struct slice[]){buffer_slice(&bytes)}, 1, &reply));
    check_same(engine, restored);
    struct error err;
    bytes.size = 0;
    sections_save(engine, &bytes);
    FUZZ_CHECK(sections_load(loaded, buffer_slice(&bytes), &err) == STATUS_OK);
    check_same(engine, loaded);
    buffer_free(&bytes);
    buffer_free(&reply);
}

void fuzz_one(struct slice input) {
    static const char *const policies[] = {"append", "replace", "flush"};
    struct engine *engine = new_engine(MIB);
    struct buffer payload = {0}, reply = {0};
    FUZZ_CHECK(run_function(engine, "load", &SLICE(FIRST), 1, &reply));
    buffer_append(&payload, input);
    rdb_seal(&payload, 0, RDB_VERSION_PORTABLE);
    struct slice policy = slice_of(policies[input.size % COUNT_OF(policies)]);
    bool changed = run_function(engine, "restore", &input, 1, &reply);
    changed |= run_function(engine, "restore", (struct slice[]){buffer_slice(&payload), policy}, 2,
                            &reply);
    changed |= run_function(engine, "load", (struct slice[]){SLICE("replace"), input}, 2, &reply);
    if (changed) check_copies(engine);
    buffer_free(&payload);
    buffer_free(&reply);
    engine_free(engine);
}

static const char *const libraries[] = {
    FIRST,
    "#!LUA \"name=b\"\r\nlocal r = redis r.log(r.LOG_DEBUG, 1) for i = 1, 3 do "
    "r.register_function(('x'):rep(i), r.log) end",
    "#!lua name=c\nserver.register_function{function_name = 'ONE', callback = redis.log, "
    "description = 5, flags = {'no-writes', 'allow-oom'}}",
    "#!lua name=d\nlocal t = {} while true do t = {t, ('x'):rep(999)} end",
    "#!lua name=e\nwhile true do end",
};

void fuzz_describe(struct fuzz_plan *plan) {
    fuzz_target(plan, "engine/rdb/libraries.c");
    fuzz_target(plan, "engine/script/libraries.c");
    fuzz_target(plan, "engine/script/function.c");
    fuzz_max_size(plan, 400);
    struct buffer records = {0};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        fuzz_seed(plan, slice_of(libraries[i]));
        if (i >= 3) continue;
        rdb_put_library(&records, slice_of(libraries[i]));
        fuzz_seed(plan, buffer_slice(&records));
    }
    buffer_free(&records);
    fuzz_word(plan, SLICE("redis.register_function"));
    fuzz_word(plan, SLICE("name="));
}
