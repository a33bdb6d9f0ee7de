#include <cairn.h>

#include "base/alloc.h"
#include "base/host.h"
#include "engine/dispatch/dispatch.h"
#include "store/embed/housekeeper.h"
#include "store/embed/reply_tree.h"

/* What a store has handed to one thread. */
struct caller {
    struct caller *next;
    pthread_t thread;
    struct reply_tree reply;
    struct buffer setting_text;
};

struct cairn {
    unsigned fork_depth; /* of the process that opened it */
    struct store *store;
    struct housekeeper housekeeper;
    struct client client;
    struct buffer arguments; /* of struct slice */
    struct caller *callers;
    locale_t host_locale; /* of the thread whose call is under way */
};

/* The forks that lie between this process and the one that first opened a store. */
static unsigned fork_depth;

static void note_fork(void) {
    fork_depth++;
}

static void watch_for_forks(void) {
    if (pthread_atfork(NULL, NULL, note_fork) != 0) mem_fail("out of memory: no fork handler");
}

/* A child has the store's memory, but neither its threads nor its lock. */
static bool is_inherited(const struct cairn *db) {
    return UNLIKELY(db->fork_depth != fork_depth);
}

const char *cairn_version(void) {
    return CAIRN_VERSION;
}

static enum cairn_status report(enum cairn_status st, const char *message,
                                struct cairn_error *out) {
    if (out) {
        struct slice kept = slice_prefix(slice_of(message), sizeof out->message - 1);
        *slice_copy((uint8_t *)out->message, kept) = '\0';
    }
    return st;
}

static enum cairn_status publish(enum status st, const struct error *err, struct cairn_error *out) {
    static const enum cairn_status public_statuses[] = {
        [STATUS_INVALID] = CAIRN_INVALID, [STATUS_NOT_FOUND] = CAIRN_IO,
        [STATUS_DAMAGED] = CAIRN_DAMAGED, [STATUS_FULL] = CAIRN_FULL,
        [STATUS_BUSY] = CAIRN_BUSY,       [STATUS_IO] = CAIRN_IO};
    return st == STATUS_OK ? CAIRN_OK : report(public_statuses[st], err->message, out);
}

static enum cairn_status refuse_child(const struct cairn_reply **reply, struct cairn_error *err) {
    if (reply) *reply = NULL;
    return report(CAIRN_INVALID, "the store was opened before a fork: only the parent can use it",
                  err);
}

/* The two structs that hold the library's settings. */
struct layers {
    struct store_settings *store;
    struct engine_settings *engine;
};

struct found_setting {
    const struct setting *row;
    void *values;
};

static enum status find_setting(struct layers layers, const char *name, struct found_setting *found,
                                struct error *err) {
    *found =
        (struct found_setting){settings_find(store_setting_table, slice_of(name)), layers.store};
    if (!found->row)
        *found = (struct found_setting){settings_find(engine_setting_table, slice_of(name)),
                                        layers.engine};
    return found->row ? STATUS_OK : error_set(err, STATUS_INVALID, "no such setting");
}

static enum status parse_settings(struct layers layers, const char *dir, const char *const *pairs,
                                  struct error *err) {
    for (; pairs && pairs[0]; pairs += 2) {
        struct found_setting found;
        enum status st = find_setting(layers, pairs[0], &found, err);
        if (st == STATUS_OK && slice_is(slice_of(pairs[0]), "dir"))
            st = error_set(err, STATUS_INVALID, "the folder is an argument of cairn_open");
        if (st == STATUS_OK)
            st = pairs[1] ? setting_parse(found.row, found.values, slice_of(pairs[1]), err)
                          : error_set(err, STATUS_INVALID, "it has no value");
        if (st != STATUS_OK) return error_wrap(err, st, "%s", pairs[0]);
    }
    const struct setting *folder = settings_find(store_setting_table, SLICE("dir"));
    return setting_parse(folder, layers.store, slice_of(dir ? dir : ""), err);
}

static enum status open_store(const char *dir, const char *const *pairs, struct store **store,
                              struct error *err) {
    struct store_settings settings = {0};
    struct engine_settings engine_settings = {0};
    store_settings_init(&settings);
    settings_init(engine_setting_table, &engine_settings);
    struct store_options options = {
        .settings = &settings, .engine_settings = &engine_settings, .memory_only = !dir};
    enum status st = parse_settings((struct layers){&settings, &engine_settings}, dir, pairs, err);
    if (st == STATUS_OK) st = store_open(&options, store, err);
    settings_free(store_setting_table, &settings);
    settings_free(engine_setting_table, &engine_settings);
    return st;
}

enum cairn_status cairn_open(const char *dir, const char *const *settings, struct cairn **out,
                             struct cairn_error *err) {
    struct store *store = NULL;
    struct error cause;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    if (dir) host_fill_standard_streams();
    locale_t host_locale = host_use_c_locale();
    enum status st = open_store(dir, settings, &store, &cause);
    uselocale(host_locale);
    *out = NULL;
    if (st != STATUS_OK) return publish(st, &cause, err);
    struct cairn *db = mem_zalloc(sizeof *db);
    db->fork_depth = fork_depth;
    db->store = store;
    client_init(&db->client, store_engine(store));
    db->client.reply.protocol = 3;
    db->client.may_block = false;
    housekeeper_start(&db->housekeeper, store);
    *out = db;
    return CAIRN_OK;
}

enum cairn_status cairn_close(struct cairn *db, struct cairn_error *err) {
    if (!db) return CAIRN_OK;
    if (is_inherited(db)) return refuse_child(NULL, err);
    locale_t host_locale = host_use_c_locale();
    housekeeper_stop(&db->housekeeper);
    client_destroy(&db->client);
    struct error cause;
    enum status st = store_shutdown(db->store, STORE_SAVE_IF_NEEDED, &cause);
    store_close(db->store);
    buffer_free(&db->arguments);
    for (struct caller *next, *caller = db->callers; caller; caller = next) {
        next = caller->next;
        reply_tree_free(&caller->reply);
        buffer_free(&caller->setting_text);
        mem_free(caller);
    }
    mem_free(db);
    uselocale(host_locale);
    return publish(st, &cause, err);
}

/* Commands that would make the store's one client wait for messages. */
static bool is_subscription(const struct command *command) {
    unsigned both = CMD_PUBSUB | CMD_WHILE_SUBSCRIBED;
    return command && (command->flags & both) == both;
}

static bool may_write(const struct command *command) {
    return command && command->flags & (CMD_WRITE | CMD_MAY_WRITE | CMD_MAY_GROW | CMD_EXEC);
}

static void push_argument(struct cairn *db, struct slice argument) {
    *ARRAY_PUSH(&db->arguments, struct slice) = argument;
}

static void push_arguments(struct cairn *db, const struct cairn_bytes *argv, size_t argc) {
    for (size_t i = 0; i < argc; i++) push_argument(db, slice_make(argv[i].data, argv[i].size));
}

/* Makes a request of the arguments that were pushed. */
static enum status take_request(struct cairn *db, struct request *request, struct error *err) {
    *request = (struct request){.client = &db->client,
                                .argv = ARRAY_ITEMS(&db->arguments, struct slice),
                                .argc = ARRAY_COUNT(&db->arguments, struct slice)};
    db->arguments.size = 0;
    if (request->argc == 0) return error_set(err, STATUS_INVALID, "a command needs a name");
    dispatch_resolve(db->client.engine, request);
    if (is_subscription(request->command))
        return error_set(err, STATUS_INVALID, "subscriptions need cairn-server");
    return STATUS_OK;
}

static enum status run_alone(struct cairn *db, struct error *err) {
    struct request request;
    enum status st = take_request(db, &request, err);
    if (st != STATUS_OK) return st;
    if (UNLIKELY(db->client.engine->pause.for_checkpoint) && may_write(request.command))
        housekeeper_wait_out_pause(&db->housekeeper);
    dispatch_prefetch_bucket(&request);
    store_set_time(db->store); /* while the bucket is on its way */
    dispatch_prefetch_entry(&request);
    dispatch_run(&request);
    return STATUS_OK;
}

static enum status queue_in_batch(struct cairn *db, struct error *err) {
    struct request request;
    enum status st = take_request(db, &request, err);
    if (st != STATUS_OK) return st;
    if (request.command && (request.command->flags & CMD_NOT_QUEUED))
        return error_set(err, STATUS_INVALID, "%s cannot be part of a batch",
                         request.command->name);
    dispatch_run(&request);
    return STATUS_OK;
}

static void run_word(struct cairn *db, struct slice word) {
    dispatch_one(&db->client, &word, 1);
}

/* Every call on an open store lies between these two. */
MUST_USE static bool enter(struct cairn *db) {
    if (is_inherited(db)) return false;
    housekeeper_enter(&db->housekeeper);
    db->host_locale = host_use_c_locale();
    return true;
}

static void leave(struct cairn *db) {
    locale_t host_locale = db->host_locale;
    housekeeper_leave(&db->housekeeper);
    uselocale(host_locale);
}

static struct caller *this_caller(struct cairn *db) {
    pthread_t self = pthread_self();
    for (struct caller *caller = db->callers; caller; caller = caller->next)
        if (pthread_equal(caller->thread, self)) return caller;
    struct caller *caller = mem_alloc(sizeof *caller);
    *caller = (struct caller){.next = db->callers, .thread = self};
    return db->callers = caller;
}

static bool is_committed(const struct cairn *db) {
    return commit_point_reached(db->client.awaited, store_commit_point(db->store));
}

/* Waits until whatever the reply may show is as safe as the policy promises. */
static enum status await_commit(struct cairn *db, struct error *err) {
    if (is_committed(db) && !store_failure(db->store)) return STATUS_OK;
    enum status st = store_commit(db->store, true, err);
    if (st == STATUS_OK && !is_committed(db)) st = store_sync(db->store, err);
    if (st != STATUS_FULL) return st;
    return error_wrap(err, st, "a write is kept in memory until the disk has room for it");
}

/* Ends a call that has run commands, with the last of their replies. */
static enum cairn_status answer(struct cairn *db, enum status st, struct error *cause,
                                const struct cairn_reply **reply, struct cairn_error *err) {
    if (st == STATUS_OK) st = await_commit(db, cause);
    const struct cairn_reply *root = NULL;
    if (st == STATUS_OK) root = reply_tree_build(&this_caller(db)->reply, &db->client.reply.bytes);
    db->client.reply.bytes.size = 0;
    leave(db);

    enum cairn_status outcome = publish(st, cause, err);
    if (root && root->type == CAIRN_ERROR)
        outcome = report(strstr(root->text, STORE_DISK_REFUSAL) ? CAIRN_FULL : CAIRN_REJECTED,
                         root->text, err);
    if (reply) *reply = outcome == CAIRN_FULL ? NULL : root;
    return outcome;
}

enum cairn_status cairn_run(struct cairn *db, const struct cairn_bytes *argv, size_t argc,
                            const struct cairn_reply **reply, struct cairn_error *err) {
    struct error cause;
    if (!enter(db)) return refuse_child(reply, err);
    push_arguments(db, argv, argc);
    return answer(db, run_alone(db, &cause), &cause, reply, err);
}

enum cairn_status cairn_call(struct cairn *db, const struct cairn_reply **reply,
                             struct cairn_error *err, ...) {
    struct error cause;
    if (!enter(db)) return refuse_child(reply, err);
    va_list words;
    va_start(words, err);
    for (const char *word; (word = va_arg(words, const char *));) push_argument(db, slice_of(word));
    va_end(words);
    return answer(db, run_alone(db, &cause), &cause, reply, err);
}

/* Leaves one reply: EXEC's, or the error of the command that could not be queued. */
static enum status run_batch(struct cairn *db, const struct cairn_command *commands, size_t count,
                             struct error *err) {
    struct client *client = &db->client;
    if (client->transaction.open) return error_set(err, STATUS_INVALID, "MULTI is already open");
    run_word(db, SLICE("MULTI"));
    enum status st = STATUS_OK;
    for (size_t i = 0; i < count && st == STATUS_OK && !client->transaction.dirty_exec; i++) {
        client->reply.bytes.size = 0;
        push_arguments(db, commands[i].argv, commands[i].argc);
        st = error_wrap(err, queue_in_batch(db, err), "command %zu", i + 1);
    }
    if (st == STATUS_OK && !client->transaction.dirty_exec) {
        client->reply.bytes.size = 0;
        run_word(db, SLICE("EXEC"));
    } else {
        size_t error_size = client->reply.bytes.size;
        run_word(db, SLICE("DISCARD"));
        client->reply.bytes.size = error_size;
    }
    return st;
}

enum cairn_status cairn_batch(struct cairn *db, const struct cairn_command *commands, size_t count,
                              const struct cairn_reply **reply, struct cairn_error *err) {
    struct error cause;
    if (!enter(db)) return refuse_child(reply, err);
    housekeeper_wait_out_pause(&db->housekeeper);
    store_set_time(db->store);
    return answer(db, run_batch(db, commands, count, &cause), &cause, reply, err);
}

static struct layers live_layers(struct cairn *db) {
    return (struct layers){store_settings(db->store), &db->client.engine->settings};
}

static enum status configure(struct cairn *db, const char *name, const char *value,
                             struct error *err) {
    struct found_setting found;
    enum status st = find_setting(live_layers(db), name, &found, err);
    if (st != STATUS_OK) return st;
    if (found.row->flags & SETTING_FIXED)
        return error_set(err, STATUS_INVALID, "it is fixed once the store is open");
    struct store_settings before = *store_settings(db->store);
    st = setting_parse(found.row, found.values, slice_of(value), err);
    if (st == STATUS_OK) st = store_apply_settings(db->store, err);
    if (st != STATUS_OK) *store_settings(db->store) = before;
    return st;
}

enum cairn_status cairn_configure(struct cairn *db, const char *name, const char *value,
                                  struct cairn_error *err) {
    struct error cause;
    if (!enter(db)) return refuse_child(NULL, err);
    store_set_time(db->store);
    enum status st = error_wrap(&cause, configure(db, name, value, &cause), "%s", name);
    leave(db);
    return publish(st, &cause, err);
}

enum cairn_status cairn_setting(struct cairn *db, const char *name, const char **value,
                                struct cairn_error *err) {
    struct found_setting found;
    struct error cause;
    *value = NULL;
    if (!enter(db)) return refuse_child(NULL, err);
    enum status st = find_setting(live_layers(db), name, &found, &cause);
    if (st == STATUS_OK) {
        struct buffer *text = &this_caller(db)->setting_text;
        text->size = 0;
        setting_format(found.row, found.values, text);
        *value = buffer_string(text);
    }
    leave(db);
    return publish(error_wrap(&cause, st, "%s", name), &cause, err);
}

static enum cairn_status on_store(struct cairn *db,
                                  enum status (*act)(struct store *, struct error *),
                                  struct cairn_error *err) {
    struct error cause;
    if (!enter(db)) return refuse_child(NULL, err);
    store_set_time(db->store);
    enum status st = act(db->store, &cause);
    leave(db);
    return publish(st, &cause, err);
}

enum cairn_status cairn_sync(struct cairn *db, struct cairn_error *err) {
    return on_store(db, store_sync, err);
}

enum cairn_status cairn_checkpoint(struct cairn *db, struct cairn_error *err) {
    return on_store(db, store_checkpoint, err);
}
