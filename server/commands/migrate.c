/* MIGRATE: RESTOREs keys on another server, and deletes each here once that has said OK. Everyone
 * waits meanwhile, so a key is always on one of the two, and after a failure perhaps on both.
 *
 * The target is one more reader, so it is shown only what is committed. */
#include "base/integer.h"
#include "engine/commands/expire.h"
#include "engine/rdb/rdb.h"
#include "server/commands/families.h"
#include "server/io/resp.h"

enum { AT_HOST = 1, AT_PORT, AT_KEY, AT_DB, AT_TIMEOUT, AT_OPTIONS };
enum { KEY_MIGRATES = KEY_TAKES_FROM | KEY_WHOLE };
enum {
    DEFAULT_TIMEOUT_MS = 1000,
    COMMIT_PATIENCE_MS = 1000,
    BATCH_KEYS = 1024,
    BATCH_BYTES = 1 * MIB,
};

/* ---- Arguments ---- */

struct options {
    bool copies, replaces;
    struct slice user, password; /* NULL data if not given */
    size_t first_key, keys_end;  /* in argv */
    const char *error;
};

static size_t secret_count(struct slice option) {
    return slice_is(option, "auth") ? 1 : slice_is(option, "auth2") ? 2 : 0;
}

static struct options parse_options(const struct slice *argv, size_t argc) {
    struct options o = {.first_key = AT_KEY, .keys_end = AT_KEY + 1};
    for (size_t i = AT_OPTIONS; i < argc; i++) {
        size_t secrets = secret_count(argv[i]);
        if (slice_is(argv[i], "copy")) {
            o.copies = true;
        } else if (slice_is(argv[i], "replace")) {
            o.replaces = true;
        } else if (secrets && i + secrets < argc) {
            if (secrets == 2) o.user = argv[++i];
            o.password = argv[++i];
        } else if (!slice_is(argv[i], "keys")) {
            o.error = "ERR syntax error";
        } else {
            o.first_key = i + 1;
            o.keys_end = argv[AT_KEY].size ? o.first_key : argc;
            if (argv[AT_KEY].size && !o.error)
                o.error = "ERR When using MIGRATE KEYS option, the key argument must be set to the "
                          "empty string";
            break;
        }
    }
    return o;
}

/* A request with a fault, such as AUTH in the place of the timeout or after KEYS, still hides its
 * password. */
static bool is_secret(const struct slice *argv, size_t index) {
    return index > AT_KEY && (secret_count(argv[index - 1]) || secret_count(argv[index - 2]) == 2);
}

static void find_keys(struct key_list *keys) {
    struct options o = parse_options(keys->argv, keys->argc);
    for (size_t i = o.first_key; i < o.keys_end; i++) key_list_add(keys, i, KEY_MIGRATES);
    if (o.first_key == keys->argc && keys->argv[AT_KEY].size == 0)
        key_list_add(keys, AT_KEY, KEY_MIGRATES);
}

/* ---- Only what is committed ---- */

/* Commits the client's and the keys' last writes, if this server can do that alone. */
static bool commit_keys(const struct client *client, struct db *db, const struct slice *argv,
                        const struct options *o) {
    struct server *s = client->engine->listener.context;
    const struct visibility *v = &client->engine->visibility;
    struct commit_point needed = {MAX(client->awaited.lsn, v->db_lsns[db->index]),
                                  v->latest.relaxed_lsn};
    for (size_t i = o->first_key; i < o->keys_end; i++)
        needed.lsn = MAX(needed.lsn, visibility_key_lsn(v, table_hash(&db->entries, argv[i])));
    struct error ignored; /* A final failure comes again at the end of the round. */
    if (commit_point_reached(needed, store_commit_point(s->store))) return true;
    if (store_commit(s->store, false, &ignored) != STATUS_OK) return false;
    if (commit_point_reached(needed, store_commit_point(s->store))) return true;
    uint64_t began = latency_begin(s);
    enum status st = store_sync(s->store, &ignored);
    latency_end(s, LATENCY_LOG_SYNC, began);
    return st == STATUS_OK && commit_point_reached(needed, store_commit_point(s->store));
}

/* In a group, a commit needs turns of the event loop. A key that is written all the time may never
 * be found committed, so the wait has an end. */
static bool await_commit(struct client *client, struct db *db, const struct slice *argv,
                         size_t argc) {
    const struct server *s = client->engine->listener.context;
    if (!command_arity_fits(migrate_commands, argc) || s->loading ||
        replication_primary(s->replication))
        return true;
    struct options o = parse_options(argv, argc);
    if (o.error || commit_keys(client, db, argv, &o) || store_info(s->store).disk_full) return true;
    int64_t *until_ms = &connection_of(client)->migrate_waits_until_ms;
    if (s->now_ms > *until_ms + COMMIT_PATIENCE_MS) *until_ms = s->now_ms + COMMIT_PATIENCE_MS;
    return s->now_ms >= *until_ms;
}

/* How far the unit under way has changed the data. */
static struct unit_mark unit_mark(const struct engine *engine) {
    return (struct unit_mark){engine_lsn(engine), engine->visibility.changed_slots.size};
}

static bool check_committed(struct call *call, const struct options *o) {
    struct unit_mark now = unit_mark(call->engine), last = call_server(call)->after_migrate;
    if (now.changes && (now.lsn != last.lsn || now.changes != last.changes))
        return call_refuse(call, "ERR MIGRATE cannot follow a write in the same transaction or "
                                 "script, since that write is not committed yet");
    return commit_keys(call->engine->running, call->db, call->argv, o) ||
           call_refuse(call, "TRYAGAIN The last write to a key is not committed yet");
}

/* ---- The exchange ---- */

struct migration {
    struct call *call;
    struct server *server;
    struct options options;
    int64_t db;
    int timeout_ms;

    struct channel *channel;
    struct reply requests;
    struct buffer sent_keys;   /* of struct slice: those in `requests` */
    struct buffer refusal;     /* the target's first error */
    const char *failed_step;   /* for IOERR, or NULL */
    bool has_heard, is_reused; /* of the channel, during this call */
};

#define PUT_REQUEST(m, ...)                                                                        \
    put_request(m, (const struct slice[]){__VA_ARGS__},                                            \
                sizeof((const struct slice[]){__VA_ARGS__}) / sizeof(struct slice))

static void put_request(struct migration *m, const struct slice *argv, size_t argc) {
    reply_array(&m->requests, argc);
    for (size_t i = 0; i < argc; i++) reply_bulk(&m->requests, argv[i]);
}

static bool send_requests(struct migration *m) {
    if (!channel_write(m->channel, buffer_slice(&m->requests.bytes)))
        m->failed_step = "writing to target instance";
    m->requests.bytes.size = 0;
    return !m->failed_step;
}

/* Returns whether the next reply is OK. */
static bool take_reply(struct migration *m) {
    struct slice line;
    if (channel_read_line(m->channel, &line)) {
        m->has_heard = true;
        if (slice_equal(line, SLICE("+OK"))) return true;
        if (line.size > 1 && line.data[0] == '-') {
            if (!m->refusal.size) buffer_append(&m->refusal, slice_after(line, 1));
            return false;
        }
    }
    m->failed_step = "reading to target instance";
    return false;
}

/* No key leaves before these are answered, or it could land in another database. */
static bool prepare_channel(struct migration *m) {
    struct channel *c = m->channel;
    const struct options *o = &m->options;
    struct integer_text digits;
    c->timeout_ms = m->timeout_ms;
    if (o->password.data) {
        if (o->user.data) PUT_REQUEST(m, SLICE("AUTH"), o->user, o->password);
        if (!o->user.data) PUT_REQUEST(m, SLICE("AUTH"), o->password);
        c->has_logged_in = true;
        if (!send_requests(m) || !take_reply(m)) {
            m->refusal.size = resp_without_echo(buffer_slice(&m->refusal)).size;
            return false;
        }
    }
    if (c->has_db && c->db == m->db) return true;
    PUT_REQUEST(m, SLICE("SELECT"), integer_text(&digits, m->db));
    c->db = m->db;
    c->has_db = send_requests(m) && take_reply(m);
    return c->has_db;
}

static void drop_channel(struct migration *m) {
    channel_close(m->channel);
    m->channel = NULL;
}

static bool find_channel(struct migration *m) {
    struct server *s = m->server;
    const struct slice *argv = m->call->argv;
    struct endpoint target;
    int64_t port;
    if (!parse_int64(argv[AT_PORT], &port) || !endpoint_make(argv[AT_HOST], port, &target)) {
        m->failed_step = "writing to target instance";
        return false;
    }
    /* One caller's login is not lent to the next. */
    m->channel = channel_cache_take(&s->migrate_channels, &target);
    if (m->channel && ((m->channel->has_logged_in && !m->options.password.data) ||
                       (m->channel->ssl != NULL) != s->settings->tls.for_migrate))
        drop_channel(m);
    m->is_reused = m->channel != NULL;
    if (m->is_reused) return true;

    struct error err;
    enum status st =
        channel_open(s->transport, s->config, &target, m->timeout_ms, &m->channel, &err);
    if (st == STATUS_OK) return true;
    logger_write(&s->log, LEVEL_NOTICE, "MIGRATE cannot connect to %s port %u: %s", target.host,
                 target.port, err.message);
    m->failed_step = st == STATUS_IO ? "writing to target instance" : "connecting to the client";
    return false;
}

static void put_restore(struct migration *m, const struct key *key) {
    int64_t deadline_ms = key_deadline_ms(key), now_ms = clock_wall_ms(m->server->platform.clock);
    struct integer_text digits;
    struct buffer payload = {0};
    rdb_dump(&key->value, &payload);
    struct slice argv[] = {
        SLICE("RESTORE"), key->name,
        integer_text(&digits, deadline_ms == NO_DEADLINE ? 0 : MAX(deadline_ms - now_ms, 1)),
        buffer_slice(&payload), SLICE("REPLACE")};
    put_request(m, argv, COUNT_OF(argv) - !m->options.replaces);
    buffer_free(&payload);
    *ARRAY_PUSH(&m->sent_keys, struct slice) = key->name;
}

static void exchange_batch(struct migration *m) {
    size_t count = send_requests(m) ? ARRAY_COUNT(&m->sent_keys, struct slice) : 0;
    for (size_t i = 0; i < count && !m->failed_step; i++) {
        if (!take_reply(m) || m->options.copies) continue;
        struct key key;
        key_peek(m->call, m->call->db, ARRAY_ITEMS(&m->sent_keys, struct slice)[i], &key);
        if (key.entry) delete_and_log(m->call, &key); /* It may have been named twice. */
    }
    m->sent_keys.size = 0;
}

static void transfer(struct migration *m) {
    if (!find_channel(m) || !prepare_channel(m)) return;
    for (size_t i = m->options.first_key; i < m->options.keys_end && !m->failed_step; i++) {
        struct key key;
        key_peek(m->call, m->call->db, m->call->argv[i], &key);
        if (key.entry) put_restore(m, &key);
        if (i + 1 == m->options.keys_end || m->requests.bytes.size >= BATCH_BYTES ||
            ARRAY_COUNT(&m->sent_keys, struct slice) == BATCH_KEYS)
            exchange_batch(m);
    }
}

static enum status migrate(struct migration *m) {
    transfer(m);
    if (m->failed_step && m->is_reused && !m->has_heard && !m->channel->has_timed_out) {
        drop_channel(m); /* The target had closed it while it was idle. */
        m->failed_step = NULL;
        transfer(m);
    }
    if (m->failed_step)
        drop_channel(m);
    else
        channel_cache_put(&m->server->migrate_channels, m->channel,
                          clock_steady_ms(m->server->platform.clock));
    if (m->refusal.size)
        return call_fail(m->call, "ERR Target instance replied with error: %.*s",
                         SLICE_ARGS(buffer_slice(&m->refusal)));
    if (m->failed_step) return call_fail(m->call, "IOERR error or timeout %s", m->failed_step);
    return reply_ok(m->call->reply);
}

static size_t count_present_keys(struct call *call, const struct options *o) {
    size_t count = 0;
    for (size_t i = o->first_key; i < o->keys_end; i++) {
        struct key key;
        count += key_read(call, call->argv[i], TYPE_ANY, &key) && key.entry;
    }
    return count;
}

static enum status cmd_migrate(struct call *call) {
    struct migration m = {.call = call,
                          .server = call_server(call),
                          .options = parse_options(call->argv, call->argc),
                          .requests = {.protocol = 2, .limit = SIZE_MAX}};
    if (m.server->current) m.server->current->migrate_waits_until_ms = 0;
    int64_t timeout_ms;
    if (m.options.error) return call_fail(call, "%s", m.options.error);
    if (!arg_int64(call, call->argv[AT_TIMEOUT], &timeout_ms) ||
        !arg_int64(call, call->argv[AT_DB], &m.db) || !check_committed(call, &m.options))
        return STATUS_INVALID;
    if (count_present_keys(call, &m.options) == 0) return reply_status(call->reply, "NOKEY");
    if (!m.server->process.is_ours) return call_fail(call, "ERR a simulated server cannot MIGRATE");

    m.timeout_ms = timeout_ms > 0 ? (int)MIN(timeout_ms, INT32_MAX) : DEFAULT_TIMEOUT_MS;
    enum status st = migrate(&m);
    m.server->after_migrate = unit_mark(call->engine);
    buffer_free(&m.requests.bytes);
    buffer_free(&m.sent_keys);
    buffer_free(&m.refusal);
    return st;
}

/* clang-format off */
const struct command migrate_commands[] = {
    {.name = "migrate", .run = cmd_migrate, .arity = -6, .flags = CMD_WRITE,
     .keys = {KEY_AT(AT_KEY, KEY_MIGRATES), {KEY_MIGRATES, KEY_SEARCH_KEYWORD, -2, -1, 1, "KEYS"}},
     .categories = CATEGORY_KEYSPACE | CATEGORY_DANGEROUS,
     .find_keys = find_keys, .is_secret = is_secret, .work_ahead = await_commit,
     .syntax = "host port key destination-db timeout [COPY] [REPLACE] "
               "[<AUTH password|AUTH2 username password>] [KEYS key...]",
     .summary = "Moves keys to another cairn, Redis or Valkey. Other clients wait meanwhile.",
     .difference = "It sends only what is committed, so it cannot follow another write within a "
                   "transaction or script. No key is sent if AUTH or SELECT fails there."},
    {0},
};
/* clang-format on */
