/* What scripts parse. The input is compiled as a script, with any "#!" line, but never run; and it
 * is unpacked as MessagePack, and as a `struct` format with its data. */
#include "engine/script/scripts.h"
#include "fuzz/harness.h"
#include "tests/unit/support/engine_rig.h"

/* A value needs its last byte and no more, and one that is no table survives being packed again. */
static const char check_unpacking[] =
    "local ok, stop, value = pcall(cmsgpack.unpack_one, ARGV[1])\n"
    "if not ok or #ARGV[1] == 0 then return 1 end\n"
    "local whole = ARGV[1]:sub(1, stop)\n"
    "assert(cmsgpack.unpack_one(whole) == -1)\n"
    "assert(#whole == 1 or not pcall(cmsgpack.unpack, whole:sub(1, -2)))\n"
    "local back, again = pcall(cmsgpack.unpack, cmsgpack.pack(value))\n"
    /* A table that is too deep is packed as nil, which cannot be a key. */
    "if not back and #whole > 16 and again:find('index is nil') then return 1 end\n"
    "assert(back, again)\n"
    "assert(type(again) == type(value))\n"
    "assert(type(value) == 'table' or again == value or value ~= value)\n"
    "return 1\n";

/* The format is the input up to its first NUL. Unpacking reads as many bytes as `size` says. */
static const char check_struct[] =
    "local values = {pcall(struct.unpack, ARGV[1], ARGV[1])}\n"
    "local fixed, size = pcall(struct.size, ARGV[1])\n"
    "assert(not fixed or values[1] == (size <= #ARGV[1]))\n"
    "if not values[1] then return 1 end\n"
    "local packs, packed = pcall(struct.pack, ARGV[1], unpack(values, 2))\n"
    "assert(not fixed or (packs and #packed == size and values[#values] == size + 1))\n"
    "return 1\n";

static struct slice reply_to(struct client *client, const struct slice *argv, size_t argc) {
    client->reply.bytes.size = 0;
    dispatch_one(client, argv, argc);
    return buffer_slice(&client->reply.bytes);
}

void fuzz_one(struct slice input) {
    struct engine *engine = engine_rig_new_engine();
    struct client client;
    client_init(&client, engine);

    const struct slice load[] = {SLICE("script"), SLICE("load"), input};
    struct slice reply = reply_to(&client, load, COUNT_OF(load));
    bool loaded = slice_equal(slice_prefix(reply, 5), SLICE("$40\r\n"));
    FUZZ_CHECK(loaded || slice_equal(slice_prefix(reply, 5), SLICE("-ERR ")));
    FUZZ_CHECK(scripts_count(engine->scripts) == loaded);

    const char *const checks[] = {check_unpacking, check_struct};
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        const struct slice eval[] = {SLICE("eval"), slice_of(checks[i]), SLICE("0"), input};
        reply = reply_to(&client, eval, COUNT_OF(eval));
        if (!slice_equal(reply, SLICE(":1\r\n"))) fuzz_fail("%.*s", SLICE_ARGS(reply));
    }

    client_destroy(&client);
    engine_free(engine);
}

void fuzz_describe(struct fuzz_plan *plan) {
    fuzz_target(plan, "engine/script/scripts.c");
    fuzz_target(plan, "engine/script/cmsgpack_library.c");
    fuzz_target(plan, "engine/script/struct_library.c");
    fuzz_target(plan, "engine/script/chunk.c");
    fuzz_max_size(plan, 300);
    fuzz_seed(plan, SLICE("#!lua flags=no-writes,allow-oom,no-cluster\r\nreturn 'a\\.b' -- c"));
    fuzz_seed(plan, SLICE("\x94\x81\xa1k\xc3\xd1\xff\x01\xca\x3f\xc0\x01\x01\xd9\x01x"));
    fuzz_seed(plan, SLICE("\xcb\xff\xff\xff\xff\xff\xff\xff\xff"));
    fuzz_seed(plan, SLICE("\xdd\xff\xff\xff\xff\xc0"));
    fuzz_seed(plan, SLICE("!4bi3>hx<fc2\0 and its data, to unpack"));
    fuzz_seed(plan, SLICE("sBc0d\0\2ab\xff\xff\xff\xff\xff\xff\xff\xff"));
    fuzz_word(plan, SLICE("#!lua "));
    fuzz_word(plan, SLICE("flags="));
}
