#include "engine/client/blocking.h"

#include "base/alloc.h"
#include "engine/client/unit.h"
#include "engine/client/waiters.h"
#include "engine/keyspace/db.h"
#include "engine/struct/timers.h"

enum { RETRY_DELAY_MS = 10 };

struct blocking {
    struct waiter_index *by_db;
    size_t db_count;
    size_t client_count, timeout_count;
    size_t delete_watcher_count; /* Without any, a key that is gone concerns nobody. */
    struct link ready;           /* of struct waiters, for keys that may now serve a client */
    struct timers timeouts;      /* of those blocked who have a deadline or a retry */
};

struct blocked {
    struct timer timeout;
    struct link keys;
    struct client *client;
    const struct command *command;
    struct wait wait; /* Its `argv` points into this allocation; its `keys` are not kept. */
    bool again;
};

struct blocking *blocking_new(const struct engine *engine) {
    struct blocking *b = mem_zalloc(sizeof *b);
    b->db_count = (size_t)engine->settings.databases;
    b->by_db = waiter_indexes_new(b->db_count, &engine->secret);
    link_init(&b->ready);
    return b;
}

void blocking_free(struct blocking *b) {
    waiter_indexes_free(b->by_db, b->db_count);
    timers_free(&b->timeouts);
    mem_free(b);
}

static bool wakes_any_on_delete(const struct waiters *waiters) {
    for (struct link *at = waiters->members.next; at != &waiters->members; at = at->next)
        if (MEMBER_OF_WAITERS(at)->client->blocked->wait.wake_on_delete) return true;
    return false;
}

struct blocking_totals blocking_totals(const struct blocking *b) {
    struct blocking_totals totals = {.timeouts = b->timeout_count};
    for (size_t i = 0; i < b->db_count; i++) {
        const struct table *names = &b->by_db[i].names;
        totals.keys += names->count;
        struct table_iterator it = {0};
        for (const struct waiters *w; b->delete_watcher_count && (w = table_next(names, &it));)
            totals.keys_woken_by_delete += wakes_any_on_delete(w);
    }
    return totals;
}

const struct wait *blocking_wait(const struct client *client) {
    return &client->blocked->wait;
}

static struct blocked *blocked_new(struct client *client, const struct command *command,
                                   const struct wait *wait) {
    const struct slice *argv = wait->argv;
    size_t argc = wait->argc, size = 0;
    for (size_t i = 0; i < argc; i++) size += sizeof *argv + argv[i].size;
    struct blocked *blocked = mem_alloc(sizeof *blocked + size);
    struct slice *copies = (struct slice *)(blocked + 1);
    uint8_t *bytes = (uint8_t *)(copies + argc);
    for (size_t i = 0; i < argc; i++) {
        copies[i] = slice_make(bytes, argv[i].size);
        bytes = slice_copy(bytes, argv[i]);
    }
    *blocked = (struct blocked){.client = client, .command = command, .wait = *wait};
    blocked->wait.keys = NULL;
    blocked->wait.argv = copies;
    link_init(&blocked->keys);
    return blocked;
}

enum status blocking_reply_timeout(struct reply *r, const struct wait *wait) {
    return wait->on_timeout ? wait->on_timeout(r) : reply_null_array(r);
}

static int64_t next_event_ms(const struct wait *wait) {
    return wait->retry_ms ? MIN(wait->retry_ms, wait->deadline_ms) : wait->deadline_ms;
}

static void set_timer(struct blocking *b, struct blocked *blocked, int64_t retry_ms) {
    timers_remove(&b->timeouts, &blocked->timeout);
    blocked->wait.retry_ms = retry_ms;
    if (next_event_ms(&blocked->wait) != NO_DEADLINE)
        timers_add(&b->timeouts, &blocked->timeout, next_event_ms(&blocked->wait));
}

void blocking_add(struct client *client, const struct command *command, const struct wait *wait) {
    if (client->blocked) {
        client->blocked->again = true;
        if (wait->retry_ms != client->blocked->wait.retry_ms)
            set_timer(client->engine->blocking, client->blocked, wait->retry_ms);
        return;
    }
    struct blocking *b = client->engine->blocking;
    struct blocked *blocked = client->blocked = blocked_new(client, command, wait);
    for (size_t i = 0; i < wait->key_count; i++)
        waiters_join(&b->by_db[client->db_index], wait->keys[i], client, &blocked->keys);
    set_timer(b, blocked, wait->retry_ms);
    b->client_count++;
    b->timeout_count += wait->deadline_ms != NO_DEADLINE;
    b->delete_watcher_count += wait->wake_on_delete;
}

void blocking_cancel(struct client *client) {
    if (!client->blocked) return;
    waiters_leave_all(&client->blocked->keys);
    timers_remove(&client->engine->blocking->timeouts, &client->blocked->timeout);
    client->engine->blocking->delete_watcher_count -= client->blocked->wait.wake_on_delete;
    client->engine->blocking->timeout_count -= client->blocked->wait.deadline_ms != NO_DEADLINE;
    mem_free(client->blocked);
    client->blocked = NULL;
    client->engine->blocking->client_count--;
}

void blocking_interrupt(struct client *client, const char *error) {
    if (error)
        client_reply_error(client, slice_of(error));
    else
        blocking_reply_timeout(&client->reply, &client->blocked->wait);
    /* That its keys are still empty may be the work of another client's pop. */
    client_await(client, unit_latest_write(client->engine));
    const struct engine_listener *listener = &client->engine->listener;
    if (listener->wait_ended) listener->wait_ended(listener->context, client, error != NULL);
    blocking_cancel(client);
    client_wake(client);
}

static void mark_ready(struct blocking *b, struct waiters *waiters) {
    if (link_alone(&waiters->queued)) link_before(&b->ready, &waiters->queued);
}

/* The command may write, so it waits while clients' writes do. */
static void retry(struct engine *engine, struct blocked *blocked) {
    bool may_write = engine->role == ROLE_PRIMARY && !engine_is_paused(engine);
    set_timer(engine->blocking, blocked, may_write ? 0 : engine_steady_ms(engine) + RETRY_DELAY_MS);
    if (may_write) mark_ready(engine->blocking, MEMBER_OF_CLIENT(blocked->keys.next)->waiters);
}

int64_t blocking_tick(struct engine *engine) {
    int64_t steady_ms = engine_steady_ms(engine);
    for (struct timer *timer; (timer = timers_first(&engine->blocking->timeouts));) {
        struct blocked *first = CONTAINER_OF(timer, struct blocked, timeout);
        /* Past it, not at it: the clock is rounded down, and a wait must not end early. */
        int64_t left_ms = next_event_ms(&first->wait) - steady_ms;
        if (left_ms >= 0) return engine->now_ms + MIN(left_ms, (int64_t)INT32_MAX) + 1;
        if (first->wait.deadline_ms >= steady_ms) {
            retry(engine, first);
            return engine->now_ms;
        }
        blocking_interrupt(first->client, NULL);
    }
    return NO_DEADLINE;
}

void blocking_signal(struct blocking *b, uint32_t db, struct slice key) {
    struct waiters *waiters = b->client_count ? waiters_find(&b->by_db[db], key) : NULL;
    if (waiters) mark_ready(b, waiters);
}

void blocking_signal_db(struct blocking *b, uint32_t db) {
    struct table_iterator it = {0};
    for (struct waiters *waiters; (waiters = table_next(&b->by_db[db].names, &it));)
        mark_ready(b, waiters);
}

static void wake(struct blocked *blocked, blocking_runner *run_again) {
    struct client *client = blocked->client;
    blocked->again = false;
    run_again(client, blocked->command, &blocked->wait);
    if (blocked->again) return;
    blocking_cancel(client);
    client_wake(client);
}

static enum type type_of(const struct db *db, struct slice name) {
    const struct entry *e = table_get(&db->entries, name);
    return e ? e->type : TYPE_ANY;
}

/* Serving the last member frees `waiters`, which must not be read after that. */
static void serve_waiters(struct engine *engine, const struct waiters *waiters,
                          blocking_runner *run_again) {
    const struct db *db = engine->dbs[waiters->waiter_index - engine->blocking->by_db];
    struct link *link = waiters->members.next;
    enum type type = type_of(db, waiters_name(waiters));
    for (size_t left = waiters->member_count; left > 0; left--) {
        if (type == TYPE_ANY && engine->blocking->delete_watcher_count == 0) return;
        struct blocked *blocked = MEMBER_OF_WAITERS(link)->client->blocked;
        link = link->next;
        if (type != blocked->wait.type && !blocked->wait.wake_on_delete) continue;
        wake(blocked, run_again);
        if (left > 1) type = type_of(db, waiters_name(waiters));
    }
}

/* Apart, so that the usual case in blocking_serve costs no call. */
static NO_INLINE void serve_ready(struct engine *engine, blocking_runner *run_again) {
    struct link *ready = &engine->blocking->ready;
    while (!link_alone(ready)) {
        struct waiters *waiters = CONTAINER_OF(ready->next, struct waiters, queued);
        link_remove(&waiters->queued);
        serve_waiters(engine, waiters, run_again);
    }
}

bool blocking_serve(struct engine *engine, blocking_runner *run_again) {
    if (LIKELY(link_alone(&engine->blocking->ready))) return false;
    serve_ready(engine, run_again);
    return true;
}
