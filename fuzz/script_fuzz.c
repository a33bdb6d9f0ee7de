/* What scripts parse. The input is run as a script, which is killed if it takes long. It is also
 * read as JSON, as a number, as MessagePack, and as a `struct` format with its data. */
#include "engine/client/reply_reader.h"
#include "engine/engine.h"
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
    "if not values[1] and values[2]:find('invalid format option') then return 1 end\n"
    "assert(not fixed or values[1] == (size <= #ARGV[1]))\n"
    "if not values[1] then return 1 end\n"
    "local packs, packed = pcall(struct.pack, ARGV[1], unpack(values, 2))\n"
    "assert(not fixed or (packs and #packed == size and values[#values] == size + 1))\n"
    "return 1\n";

/* Any bytes survive as a JSON string, and what decodes survives being encoded again. */
static const char check_json[] =
    "local json = cjson.new()\n"
    "json.encode_invalid_numbers(true)\n"
    "assert(json.decode(json.encode(ARGV[1])) == ARGV[1])\n"
    "local ok, value = pcall(json.decode, ARGV[1])\n"
    "if not ok then return (value:find('at character') or value:find('UTF')) and 1 end\n"
    "local function covers(a, b)\n"
    "  if type(a) == 'number' then return a ~= a and b ~= b or tonumber(a .. '') == b end\n"
    "  if type(a) ~= 'table' then return a == b end\n"
    "  for key, item in pairs(a) do if not covers(item, b[key]) then return false end end\n"
    "  return #a == #b\n"
    "end\n"
    "return covers(value, json.decode(json.encode(value))) and 1\n";

/* The quick `tonumber` and `tostring` agree with Lua's own ways. */
static const char check_numbers[] =
    "local number, plainly = tonumber(ARGV[1]), tonumber(ARGV[1], 10)\n"
    "assert(number == plainly or number ~= number and plainly ~= plainly)\n"
    "number = number or struct.unpack('d', ARGV[1] .. '12345678')\n"
    "return tostring(number) == number .. '' and 1\n";

static struct slice reply_to(struct client *client, const struct slice *argv, size_t argc) {
    client->reply.bytes.size = 0;
    dispatch_one(client, argv, argc);
    return buffer_slice(&client->reply.bytes);
}

static void pass_a_minute(void *engine) {
    ((struct engine *)engine)->steady_us += 60 * 1000 * 1000;
}

static void kill_script(void *engine) {
    struct client killer;
    client_init(&killer, engine);
    const struct slice kill[] = {SLICE("script"), SLICE("kill")};
    FUZZ_CHECK(slice_equal(reply_to(&killer, kill, COUNT_OF(kill)), SLICE("+OK\r\n")));
    client_destroy(&killer);
}

/* Whatever it does, it gets one whole reply. */
static void run_as_script(struct client *client, struct slice source) {
    struct engine *engine = client->engine;
    struct engine_settings settings = engine->settings;
    engine->settings.script_max_memory = engine->settings.max_reply_size = MIB;
    engine->host = (struct engine_host){.context = engine, .set_time = pass_a_minute};
    engine->listener = (struct engine_listener){.context = engine, .interrupt = kill_script};

    const struct slice eval[] = {SLICE("eval_ro"), source, SLICE("1"), SLICE("key"), source};
    struct cursor reply = cursor_over(reply_to(client, eval, COUNT_OF(eval)));
    struct reply_item item;
    for (size_t left = 1; left > 0; left += item.count - 1) FUZZ_CHECK(reply_read(&reply, &item));
    FUZZ_CHECK(reply.left == 0);

    engine->listener = (struct engine_listener){0};
    engine->settings = settings;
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
    if (loaded) run_as_script(&client, input);

    /* These come after it, so that they also show any harm that it has left behind. */
    const char *const checks[] = {check_json, check_numbers, check_unpacking, check_struct};
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        const struct slice eval[] = {SLICE("eval"), slice_of(checks[i]), SLICE("0"), input};
        reply = reply_to(&client, eval, COUNT_OF(eval));
        if (!slice_equal(reply, SLICE(":1\r\n"))) fuzz_fail("%.*s", SLICE_ARGS(reply));
    }

    client_destroy(&client);
    engine_free(engine);
}

static const char *const scripts[] = {
    "return cjson.encode({1, 2.5, 'a/\\0', {k = cjson.null, [3] = true}, cjson.decode('[1,{}]')})",
    "cjson.encode_sparse_array(true, 2, 3) cjson.decode_array_with_array_mt('on') "
    "cjson.encode_invalid_numbers('null') return cjson.encode({[9] = 1/0, cjson.decode('[]')})",
    "cjson.encode_max_depth(2) cjson.decode_max_depth(2) cjson.encode_number_precision(3) "
    "cjson.encode_keep_buffer(false) cjson.decode_invalid_numbers(false) cjson.decode('-01')",
    "return {cmsgpack.unpack_limit(cmsgpack.pack({1, {a = 0.5}}, -2^40, 'x'), 2, 0)}",
    "return {bit.tohex(bit.band(-1, bit.rol(5, 33), bit.bor(1, 2), bit.bxor(3)), -2^31), "
    "bit.ror(bit.bnot(1), bit.bswap(2)), bit.lshift(1, bit.rshift(9, bit.arshift(bit.tobit(1), "
    "1)))}",
    "return {pcall(unpack, {1, nil, 3}, -2^31, 2^31 - 1), unpack(ARGV)}",
    "local s = 'return [==[x]==]' return load(function() local t = s s = collectgarbage() and nil "
    "return t end)(), loadstring('\\27Lua', 'name')",
    "local t = {} while true do t = {t, ('x'):rep(999)} end",
    "while true do xpcall(coroutine.wrap(function() while true do end end), tostring) end",
    "for k in pairs(_G) do pcall(rawset, _G, k, rawget(math, next(math))) end "
    "setmetatable(getmetatable('').__index, {})",
    "math.randomseed(7) collectgarbage('setpause', 0) local t = {math.random(9), math.random()} "
    "table.insert(t, 1, os.clock()) table.sort(t) return table.concat(t):gsub('(%d)%.?', '%1')",
    "redis.setresp(3) redis.log(0, redis.sha1hex(1)) return {redis.call('hgetall', KEYS[1]), "
    "server.pcall('echo', 0.1), {map = {a = {double = 1}}}, {set = {1}}, redis.error_reply('E x')}",
    "error({err = redis.status_reply('x').ok, redis.acl_check_cmd('get', 1), redis.set_repl(3)})",
};

static const char *const words[] = {
    "#!lua ", "flags=", "return ", "local ", "function(...) ", " end ", "nil", "null",    "true",
    "false",  "2^31",   "-2^63",   "0/0",    "1e308",          ":rep(", "\\u", "\\ud83d", "inf"};

void fuzz_describe(struct fuzz_plan *plan) {
    fuzz_target(plan, "engine/script");
    fuzz_max_size(plan, 300);
    fuzz_seed(plan, SLICE("#!lua flags=no-writes,allow-oom,no-cluster\r\nreturn 'a\\.b' -- c"));
    fuzz_seed(plan, SLICE("\x94\x81\xa1k\xc3\xd1\xff\x01\xca\x3f\xc0\x01\x01\xd9\x01x"));
    fuzz_seed(plan, SLICE("\xcb\xff\xff\xff\xff\xff\xff\xff\xff"));
    fuzz_seed(plan, SLICE("\xdd\xff\xff\xff\xff\xc0"));
    fuzz_seed(plan, SLICE("!4bi3>hx<fc2\0 and its data, to unpack"));
    fuzz_seed(plan, SLICE("sBc0d\0\2ab\xff\xff\xff\xff\xff\xff\xff\xff"));
    fuzz_seed(plan,
              SLICE("{\"a\": [1, -2.5e3, true, null, \"\\u00e9\\ud83d\\ude00\\n\"], \"b\": {}}"));
    fuzz_seed(plan, SLICE("-1234.5678"));
    for (size_t i = 0; i < COUNT_OF(scripts); i++) fuzz_seed(plan, slice_of(scripts[i]));
    for (size_t i = 0; i < COUNT_OF(words); i++) fuzz_word(plan, slice_of(words[i]));
}
