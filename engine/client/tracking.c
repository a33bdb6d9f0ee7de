#include "engine/client/tracking.h"

#include "base/alloc.h"
#include "engine/client/broadcast.h"
#include "engine/client/push.h"
#include "engine/client/read_keys.h"
#include "engine/client/unit.h"

enum {
    FREED_AT_ONCE_MAX = 1024, /* keys; a bigger table goes to the host */
    EVICTIONS_PER_TICK = 512,
    KEPT_MESSAGE_BYTES = 64 * 1024,
};

struct tracking {
    struct hash_secret secret; /* a copy, since this may move to another engine */
    struct table trackers;     /* that are on, by their client's id */
    struct read_keys keys;
    struct broadcast broadcast;
    struct reply message;
    bool has_moved;
};

static struct slice id_of(const void *tracker) {
    const struct client *client = ((const struct tracker *)tracker)->client;
    return slice_make(&client->id, sizeof client->id);
}

static const struct table_type tracker_type = {.key = id_of};

static struct tracking *tracking_new(const struct engine *engine) {
    struct tracking *t = mem_alloc(sizeof *t);
    *t = (struct tracking){.secret = engine->secret, .message = {.limit = SIZE_MAX}};
    table_init(&t->trackers, &tracker_type, &t->secret);
    read_keys_init(&t->keys, &t->secret);
    broadcast_init(&t->broadcast, &t->secret);
    return t;
}

static void forget_keys(struct engine *engine) {
    struct read_keys *keys = &engine->tracking->keys;
    if (keys->table.count > FREED_AT_ONCE_MAX && engine->host.dispose)
        engine->host.dispose(engine->host.context, read_keys_free_garbage,
                             read_keys_take_all(keys));
    else
        read_keys_free_garbage(read_keys_take_all(keys));
}

static void tracking_free(struct engine *engine) {
    struct tracking *t = engine->tracking;
    forget_keys(engine);
    table_clear(&t->trackers, NULL);
    broadcast_free(&t->broadcast);
    reply_free(&t->message);
    mem_free(t);
    engine->tracking = NULL;
}

/* ---- Clients ---- */

static struct tracker *tracker_of(struct client *client) {
    if (client->tracker) return client->tracker;
    struct tracker *tracker = client->tracker = mem_alloc(sizeof *tracker);
    *tracker = (struct tracker){.client = client};
    link_init(&tracker->prefixes);
    link_init(&tracker->in_sources);
    link_init(&tracker->sources);
    return tracker;
}

static void set_redirect(struct tracker *tracker, struct client *to) {
    link_remove(&tracker->in_sources);
    tracker->redirect_id = to ? to->id : 0;
    tracker->redirect = to ? tracker_of(to) : NULL;
    tracker->is_broken = false;
    if (to) link_before(&tracker->redirect->sources, &tracker->in_sources);
}

void tracking_start(struct client *client, unsigned options, struct client *redirect) {
    struct engine *engine = client->engine;
    if (!engine->tracking) engine->tracking = tracking_new(engine);
    struct tracker *tracker = tracker_of(client);
    struct table *trackers = &engine->tracking->trackers;
    if (!tracker->is_on) table_insert(trackers, tracker, table_hash(trackers, id_of(tracker)));
    tracker->is_on = true;
    tracker->options = options;
    set_redirect(tracker, redirect);
}

void tracking_add_prefix(struct client *client, struct slice prefix) {
    broadcast_join(&client->engine->tracking->broadcast, prefix, client,
                   &client->tracker->prefixes);
}

void tracking_list_prefixes(const struct client *client, struct buffer *names) {
    if (!client->tracker) return;
    const struct link *prefixes = &client->tracker->prefixes;
    for (struct link *at = prefixes->next; at != prefixes; at = at->next)
        *ARRAY_PUSH(names, struct slice) = waiters_name(MEMBER_OF_CLIENT(at)->waiters);
}

void tracking_stop(struct client *client) {
    if (!tracking_is_on(client)) return;
    struct tracking *t = client->engine->tracking;
    struct tracker *tracker = client->tracker;
    tracker->is_on = false;
    tracker->options = 0;
    tracker->caching = NULL;
    set_redirect(tracker, NULL);
    broadcast_leave_all(&t->broadcast, &tracker->prefixes);
    table_take(&t->trackers, id_of(tracker), table_hash(&t->trackers, id_of(tracker)));
    if (t->trackers.count == 0) tracking_free(client->engine);
}

void tracking_forget(struct client *client) {
    if (!client->tracker) return;
    tracking_stop(client);
    for (struct link *sources = &client->tracker->sources; !link_alone(sources);) {
        struct tracker *source = CONTAINER_OF(sources->next, struct tracker, in_sources);
        link_remove(&source->in_sources);
        source->redirect = NULL;
    }
    mem_free(client->tracker);
    client->tracker = NULL;
}

void tracking_move(struct client *client, struct engine *to) {
    struct engine *from = client->engine;
    if (!from->tracking) return;
    to->tracking = from->tracking;
    to->tracking->has_moved = true;
    from->tracking = NULL;
}

struct tracking_totals tracking_totals(const struct engine *engine) {
    const struct tracking *t = engine->tracking;
    if (!t) return (struct tracking_totals){0};
    return (struct tracking_totals){t->trackers.count, t->keys.table.count, t->keys.id_count,
                                    t->broadcast.prefixes->names.count};
}

/* ---- Invalidations ---- */

static struct reply *begin_message(struct client *to, size_t part_count) {
    struct reply *message = &to->engine->tracking->message;
    buffer_reset(&message->bytes, KEPT_MESSAGE_BYTES);
    message->protocol = to->reply.protocol;
    reply_header(message, REPLY_PUSH, part_count);
    return message;
}

static void report_broken_redirect(struct tracker *tracker) {
    tracker->is_broken = true;
    if (tracker->client->reply.protocol != 3) return;
    struct reply *message = begin_message(tracker->client, 2);
    reply_text(message, "tracking-redir-broken");
    reply_integer(message, (int64_t)tracker->redirect_id);
    push_send(tracker->client, buffer_slice(&message->bytes));
}

/* NULL `keys` are all keys. RESP2 can take this only as a message to another, subscribed client. */
static void invalidate(struct tracker *tracker, const struct slice *keys, size_t count) {
    if (tracker->redirect_id && !tracker->redirect) {
        report_broken_redirect(tracker);
        return;
    }
    struct client *to = tracker->redirect ? tracker->redirect->client : tracker->client;
    bool is_push = to->reply.protocol == 3;
    if (!is_push && !(tracker->redirect && client_is_subscribed(to))) return;

    struct reply *message = begin_message(to, is_push ? 2 : 3);
    if (!is_push) reply_text(message, "message");
    reply_text(message, is_push ? "invalidate" : "__redis__:invalidate");
    if (keys)
        reply_array(message, count);
    else
        reply_null(message);
    for (size_t i = 0; i < count; i++) reply_bulk(message, keys[i]);
    push_send(to, buffer_slice(&message->bytes));
}

/* `changer` may be NULL. */
static void invalidate_for_readers(struct tracking *t, struct slice name,
                                   const struct client *changer) {
    struct read_key *key = read_keys_take(&t->keys, name);
    if (!key) return;
    for (size_t i = 0; i < key->count; i++) {
        struct tracker *reader =
            table_get(&t->trackers, slice_make(&key->ids[i], sizeof(uint64_t)));
        if (!reader || reader->options & TRACK_BROADCAST) continue;
        if (reader->options & TRACK_NO_LOOP && reader->client == changer) continue;
        invalidate(reader, &name, 1);
    }
    mem_free(key);
}

/* As in Redis, NOLOOP takes in a client's scripts, except with BCAST. */
void tracking_key_changed(struct engine *engine, struct slice key, const struct client *by) {
    invalidate_for_readers(engine->tracking, key, by ? engine->running : NULL);
    broadcast_note_change(&engine->tracking->broadcast, key, by ? by->id : 0);
}

void tracking_invalidate_all(struct engine *engine) {
    struct table_iterator it = {0};
    for (struct tracker *tracker; (tracker = table_next(&engine->tracking->trackers, &it));)
        invalidate(tracker, NULL, 0);
    forget_keys(engine);
}

static void broadcast_to_prefix(const struct prefix_match *matches, size_t count) {
    const struct link *members = &matches->prefix->members;
    struct slice *names = mem_alloc(count * sizeof *names);
    for (struct link *at = members->next; at != members; at = at->next) {
        const struct client *client = MEMBER_OF_WAITERS(at)->client;
        bool wants_own = !(client->tracker->options & TRACK_NO_LOOP);
        size_t wanted = 0;
        for (size_t i = 0; i < count; i++)
            if (wants_own || matches[i].key->by_id != client->id)
                names[wanted++] = changed_key_name(matches[i].key);
        if (wanted) invalidate(client->tracker, names, wanted);
    }
    mem_free(names);
}

/* Not inlined, or every unit would pay for the registers that this needs. */
NO_INLINE void tracking_end_unit(struct engine *engine) {
    broadcast_flush(&engine->tracking->broadcast, broadcast_to_prefix);
}

/* ---- Reads ---- */

static bool is_over_limit(const struct engine *engine) {
    size_t limit = (size_t)engine->settings.tracking_table_max_keys;
    return limit && engine->tracking->keys.table.count > limit;
}

static void evict_one(struct engine *engine) {
    struct tracking *t = engine->tracking;
    invalidate_for_readers(t, read_key_name(table_random(&t->keys.table, &engine->random)), NULL);
}

bool tracking_wants_reads(const struct client *client) {
    const struct tracker *tracker = client->tracker;
    if (!tracking_is_on(client) || tracker->options & TRACK_BROADCAST) return false;
    return !(tracker->options & (tracker->caching ? TRACK_OPT_OUT : TRACK_OPT_IN));
}

void tracking_remember(struct client *client, struct slice key) {
    struct tracking *t = client->engine->tracking;
    read_keys_add(&t->keys, key, client->id, &t->trackers);
    if (is_over_limit(client->engine)) evict_one(client->engine);
}

bool tracking_tick(struct engine *engine) {
    struct tracking *t = engine->tracking;
    if (!t->has_moved && !is_over_limit(engine)) return false;
    if (t->has_moved) tracking_invalidate_all(engine);
    t->has_moved = false;
    for (size_t i = 0; i < EVICTIONS_PER_TICK && is_over_limit(engine); i++) evict_one(engine);
    unit_end(engine);
    return is_over_limit(engine);
}
