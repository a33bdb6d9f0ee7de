#include "engine/client/watch.h"

#include "base/alloc.h"
#include "engine/client/waiters.h"
#include "engine/keyspace/db.h"

struct watches {
    struct waiter_index *by_db;
    size_t db_count;
};

struct watches *watches_new(const struct engine *engine) {
    struct watches *w = mem_alloc(sizeof *w);
    w->db_count = (size_t)engine->settings.databases;
    w->by_db = waiter_indexes_new(w->db_count, &engine->secret);
    return w;
}

void watches_free(struct watches *w) {
    waiter_indexes_free(w->by_db, w->db_count);
    mem_free(w);
}

size_t watches_key_count(const struct watches *w) {
    size_t count = 0;
    for (size_t i = 0; i < w->db_count; i++) count += w->by_db[i].names.count;
    return count;
}

void watch_add(struct client *client, struct slice key) {
    waiters_join(&client->engine->watches->by_db[client->db_index], key, client,
                 &client->transaction.watches);
}

struct db *watches_db_of(const struct engine *engine, const struct waiters *waiters) {
    return engine->dbs[waiters->waiter_index - engine->watches->by_db];
}

void watches_clear(struct client *client) {
    waiters_leave_all(&client->transaction.watches);
    client->transaction.dirty_watch = false;
    client->transaction.watches_quiet_changes = false;
}

void watches_move(struct client *client, struct watches *to) {
    struct link *memberships = &client->transaction.watches;
    size_t left = 0;
    for (const struct link *at = memberships->next; at != memberships; at = at->next) left++;
    while (left--) {
        struct waiters *oldest = MEMBER_OF_CLIENT(memberships->next)->waiters;
        ptrdiff_t db = oldest->waiter_index - client->engine->watches->by_db;
        waiters_join(&to->by_db[db], waiters_name(oldest), client, memberships);
        waiters_leave(oldest->waiter_index, waiters_name(oldest), client, memberships);
    }
}

/* `dirty_watch` stays set until the client unwatches, so each member need be told only once. */
static void touch(struct waiters *waiters) {
    if (waiters->is_told) return;
    waiters->is_told = true;
    for (struct link *link = waiters->members.next; link != &waiters->members; link = link->next)
        MEMBER_OF_WAITERS(link)->client->transaction.dirty_watch = true;
}

void watches_touch(struct watches *w, uint32_t db, struct slice key) {
    struct waiters *waiters = waiters_find(&w->by_db[db], key);
    if (waiters) touch(waiters);
}

void watches_touch_quietly(struct watches *w, uint32_t db, struct slice key) {
    struct waiters *waiters = waiters_find(&w->by_db[db], key);
    if (!waiters || waiters->is_told) return;
    for (struct link *link = waiters->members.next; link != &waiters->members; link = link->next) {
        struct transaction *t = &MEMBER_OF_WAITERS(link)->client->transaction;
        t->dirty_watch |= t->watches_quiet_changes;
    }
}

void watches_touch_keys_of(struct watches *w, uint32_t index, const struct db *db) {
    struct table_iterator it = {0};
    for (struct waiters *waiters; (waiters = table_next(&w->by_db[index].names, &it));) {
        struct slice name = waiters_name(waiters);
        if (table_get(&db->entries, name)) touch(waiters);
    }
}
