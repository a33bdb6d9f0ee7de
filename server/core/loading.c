#include "server/core/loading.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/data.h"
#include "server/core/connection.h"
#include "server/core/listeners.h"

enum {
    /* Clients of a server with little data are better off waiting a moment than being refused. */
    MUCH_DATA_BYTES = 1024 * 1024,
    QUIET_WITH_MUCH_DATA_MS = 20,
    QUIET_MS = 500,
    QUIET_TURN_MS = 10,

    REST_US = 1000, /* after each turn, so that impatient clients cannot slow the load */
};

struct loading {
    struct server *server;
    struct worker *worker;
    atomic_bool ended;
    struct server_settings log_settings;
    struct logger log;
    struct buffer first_settings; /* as note_settings has them */

    pthread_mutex_t lock;    /* guards the rest */
    struct progress step;    /* as last reported */
    uint64_t earlier_bytes;  /* of the steps before it */
    uint64_t expected_bytes; /* of all steps, as the first report has it */
};

/* The registry goes along, since queued commands and their counters are in its rows. */
static void carry_over_clients(struct server *s, struct engine *to) {
    struct engine *from = s->engine;
    struct registry *unused = to->registry;
    to->registry = from->registry;
    from->registry = unused;
    to->listener = from->listener;
    from->listener = (struct engine_listener){0};
    to->stats = from->stats;
    to->last_client_id = from->last_client_id;
    to->pause.until_ms = from->pause.until_ms;
    to->pause.reads_too = from->pause.reads_too;
    FOR_EACH_CONNECTION(c, &s->connections, all) client_move(&c->client, to);
}

/* Appends each setting's value, sized. */
static void note_settings(const struct server *s, struct buffer *out) {
    struct buffer room = {0};
    struct config_item item;
    for (size_t i = 0; (item = config_item_at(server_config(s), i)).row; i++)
        buffer_append_sized(out, config_format(item, &room));
    buffer_free(&room);
}

enum status loading_begin(struct server *s, struct error *err) {
    struct config_view settings = s->store ? server_config(s) : config_view(s->config);
    struct store_options options = {.settings = settings.store,
                                    .engine_settings = settings.engine,
                                    .memory_only = true,
                                    .platform = &s->platform};
    struct store *empty;
    enum status st = store_open(&options, &empty, err);
    if (st == STATUS_OK && s->store) carry_over_clients(s, store_engine(empty));
    if (st == STATUS_OK) st = server_use_store(s, empty, err);
    if (st != STATUS_OK) return st;
    engine_begin_loading(s->engine);

    struct loading *l = s->loading = mem_alloc(sizeof *l);
    *l = (struct loading){.server = s,
                          .log_settings = *s->settings,
                          .log = s->log,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .step.activity = ""};
    l->log.settings = &l->log_settings;
    note_settings(s, &l->first_settings);
    return STATUS_OK;
}

const struct logger *loading_logger(const struct loading *l) {
    return &l->log;
}

struct progress loading_progress(struct loading *l) {
    pthread_mutex_lock(&l->lock);
    struct progress all = {l->step.activity, l->earlier_bytes + l->step.done_bytes,
                           l->earlier_bytes + MAX(l->step.total_bytes, l->step.done_bytes)};
    all.total_bytes = MAX(all.total_bytes, l->expected_bytes);
    pthread_mutex_unlock(&l->lock);
    return all;
}

static bool is_time_to_answer(struct loading *l) {
    bool much_data = loading_progress(l).total_bytes >= MUCH_DATA_BYTES;
    return l->server->now_ms - l->server->started_ms >=
           (much_data ? QUIET_WITH_MUCH_DATA_MS : QUIET_MS);
}

/* A job of the worker, which submits the next. */
static void take_turn(void *context) {
    struct loading *l = context;
    struct server *s = l->server;
    if (l->ended) return;
    if (!s->accepting && is_time_to_answer(l)) s->failure = listeners_start(s, &s->error);
    if (!s->accepting) s->wait_ms = MIN(s->wait_ms, QUIET_TURN_MS);
    s->stopped = s->failure != STATUS_OK;
    int64_t *account = data_charge_to(NULL); /* A simulated worker shares the loader's thread. */
    if (!s->stopped) server_turn(s);
    data_charge_to(account);

    /* A load cannot be called off, but may be killed at any point. */
    if (s->stopped && s->process.is_ours) server_exit(s);
    if (s->accepting && s->process.is_ours) usleep(REST_US);
    if (!s->stopped) worker_submit(l->worker, take_turn, l);
}

/* A Unix socket that cannot be opened may be another server's, and so may the pid file. The error
 * is reported by the second try, after the load. */
static void start_worker(struct loading *l) {
    struct server *s = l->server;
    struct error ignored;
    if (listeners_open_unix(s, &ignored) == STATUS_OK)
        process_write_pid_file(&s->process, s->config, &s->log);
    l->worker = worker_start(s->platform.scheduler, "cairn-loading", (struct job){0});
    worker_submit(l->worker, take_turn, l);
}

void loading_report(struct loading *l, const struct progress *progress) {
    pthread_mutex_lock(&l->lock);
    if (progress->done_bytes < l->step.done_bytes ||
        strcmp(progress->activity, l->step.activity) != 0)
        l->earlier_bytes += MAX(l->step.total_bytes, l->step.done_bytes);
    l->step = *progress;
    if (!l->worker) {
        l->expected_bytes = progress->total_bytes;
        l->step.total_bytes = 0;
    }
    pthread_mutex_unlock(&l->lock);
    if (!l->worker) start_worker(l);
}

/* The real store was opened with the settings as they were when the load began. */
static enum status carry_over_settings(struct server *s, struct slice first_settings,
                                       struct store *loaded, struct error *err) {
    struct config_view to = {s->settings, store_settings(loaded), &store_engine(loaded)->settings};
    struct cursor first = cursor_over(first_settings);
    struct buffer wanted = {0};
    enum status st = STATUS_OK;
    struct config_item item;
    for (size_t i = 0; st == STATUS_OK && (item = config_item_at(to, i)).row; i++) {
        struct slice value = config_format(config_item_at(server_config(s), i), &wanted);
        if (!slice_equal(value, cursor_sized(&first)))
            st = setting_parse(item.row, item.values, value, err);
    }
    buffer_free(&wanted);
    return st == STATUS_OK ? store_apply_settings(loaded, err) : st;
}

enum status loading_end(struct server *s, struct store *loaded, struct error *err) {
    struct loading *l = s->loading;
    l->ended = true;
    store_wake(s->store);
    worker_stop(l->worker);
    s->loading = NULL;
    enum status st =
        loaded ? carry_over_settings(s, buffer_slice(&l->first_settings), loaded, err) : STATUS_OK;
    buffer_free(&l->first_settings);
    mem_free(l);
    if (!loaded) return STATUS_OK;

    struct store *empty = s->store;
    carry_over_clients(s, store_engine(loaded));
    enum status watched = server_use_store(s, loaded, err);
    int64_t *account = data_charge_to(NULL);
    store_close(empty);
    data_charge_to(account);
    if (s->failure == STATUS_OK) return st == STATUS_OK ? watched : st;
    *err = s->error;
    return s->failure;
}
