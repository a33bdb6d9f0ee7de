/* ACL rules, as the text of an aclfile. Whatever users it gives must come back the same from the
 * files that ACL SAVE and CONFIG REWRITE would write, and allow the same requests. */
#include "base/words.h"
#include "engine/dispatch/dispatch.h"
#include "engine/dispatch/permission.h"
#include "engine/engine.h"
#include "fuzz/harness.h"
#include "server/acl/user_text.h"
#include "server/acl/users_file.h"
#include "server/commands/families.h"

/* Building the table of commands takes far longer than an input, and no input changes it. */
static struct client *asker(void) {
    static struct client client;
    if (client.engine) return &client;
    struct engine_settings settings = {0};
    settings_init(engine_setting_table, &settings);
    client_init(&client,
                engine_new(&settings, &(struct hash_secret){0}, 1, (struct engine_host){0}));
    server_add_commands(client.engine->registry);
    return &client;
}

static void check_same_verdict(const struct user *a, const struct user *b, struct slice text) {
    struct slice argv[8];
    struct request request = {.client = asker(), .argv = argv};
    while (text.size) argv[request.argc++] = words_take_plain(&text);
    dispatch_resolve(request.client->engine, &request);
    struct denial first = permission_check(a, &request), second = permission_check(b, &request);
    FUZZ_CHECK(first.reason == second.reason && first.index == second.index);
    FUZZ_CHECK(a->is_restricted || !first.reason);
}

static void check_same_user(const struct user *a, const struct user *b) {
    static const char *const requests[] = {"get a",       "set b 1 get",    "copy a b",
                                           "select 0",    "config get a",   "debug digest",
                                           "publish a b", "psubscribe a* b"};
    for (size_t i = 0; i < COUNT_OF(requests); i++) check_same_verdict(a, b, slice_of(requests[i]));
    struct reply first = {.protocol = 3, .limit = SIZE_MAX}, second = first;
    user_reply(a, &first);
    user_reply(b, &second);
    FUZZ_CHECK(strcmp(a->name, b->name) == 0);
    FUZZ_CHECK(slice_equal(buffer_slice(&first.bytes), buffer_slice(&second.bytes)));
    reply_free(&first);
    reply_free(&second);
}

static void check_same(const struct users *users, const struct users *again) {
    FUZZ_CHECK(users_count(users) == users_count(again));
    for (size_t i = 0; i < users_count(users); i++) {
        struct user *copy = user_copy(users_at(again, i));
        check_same_user(users_at(users, i), copy);
        user_free(copy);
    }
}

static void check_aclfile(const struct users *users, const struct rule_context *context) {
    struct buffer text = {0};
    struct users again = {0};
    struct error err;
    users_write_aclfile(users, &text);
    if (users_read_aclfile(&again, buffer_slice(&text), "saved", context, &err) != STATUS_OK)
        fuzz_fail("%s", err.message);
    check_same(users, &again);
    users_free(&again);
    buffer_free(&text);
}

static void check_config(const struct users *users, const struct rule_context *context) {
    struct buffer text = {0};
    struct users again = {0};
    struct config config;
    struct error err;
    config_init(&config);
    users_write_config(users, &config, &text);
    if (config_read_text(&config, buffer_slice(&text), "rewritten", &err) != STATUS_OK ||
        users_read_config(&again, &config, context, &err) != STATUS_OK)
        fuzz_fail("%s", err.message);
    if (!text.size) user_free(users_put(&again, user_new_default()));
    check_same(users, &again);
    users_free(&again);
    config_free(&config);
    buffer_free(&text);
}

void fuzz_one(struct slice input) {
    struct rule_context context = {asker()->engine->registry, .grants_channels = input.size % 2};
    struct users users = {0};
    struct error err;
    if (users_read_aclfile(&users, input, "input", &context, &err) == STATUS_OK) {
        if (!users_default(&users)) user_free(users_put(&users, user_new_default()));
        context.grants_channels = !context.grants_channels;
        check_aclfile(&users, &context);
        check_config(&users, &context);
    } else {
        FUZZ_CHECK(strncmp(err.message, "input", strlen("input")) == 0);
    }
    users_free(&users);
}

void fuzz_describe(struct fuzz_plan *plan) {
    static const char *const seeds[] = {
        "\xef\xbb\xbf# users\r\nuser a on >p >q <p ~a* %R~b %W~b resetchannels &a* +@read -get\r\n",
        "user default off nopass allkeys allchannels +@all -config +config|get\nuser  on \n",
        "user a +select|0 +debug|digest -vadd (+set ~b) ( '~it\\'s' \"&a)\" +copy )\n",
        "user a %RW~* ~a (+get) clearselectors reset skip-sanitize-payload alldbs\nuser a\n",
        ("user a #ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb <a "
         "!ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"),
        "user a +nope",
        "user a (>p",
    };
    static const char *const words[] = {"user ",   "resetkeys", "resetpass",   "nocommands",
                                        "+@slow",  "-@fast",    "+psubscribe", "+publish",
                                        "-select", "-debug",    "%RW~",        "\\x00"};
    fuzz_target(plan, "server/acl/selector.c");
    fuzz_target(plan, "server/acl/user.c");
    fuzz_target(plan, "server/acl/user_text.c");
    fuzz_target(plan, "server/acl/users_file.c");
    fuzz_max_size(plan, 400);
    for (size_t i = 0; i < COUNT_OF(seeds); i++) fuzz_seed(plan, slice_of(seeds[i]));
    for (size_t i = 0; i < COUNT_OF(words); i++) fuzz_word(plan, slice_of(words[i]));
}
