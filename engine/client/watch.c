#include "engine/client/watch.h"

#include "engine/base/alloc.h"
#include "engine/call/call.h"
#include "engine/client/roster.h"
#include "engine/keyspace/db.h"

struct watches {
    struct roster *by_db;
    size_t db_count;
};

struct watches *watches_new(const struct engine *engine) {
    struct watches *w = mem_alloc(sizeof *w);
    w->db_count = (size_t)engine->settings.databases;
    w->by_db = rosters_new(w->db_count, &engine->secret);
    return w;
}

void watches_free(struct watches *w) {
    rosters_free(w->by_db, w->db_count);
    mem_free(w);
}

void watch_add(struct call *call, struct slice key) {
    struct key expired_first; /* or its removal would count as a change */
    key_peek(call, call->db, key, &expired_first);
    roster_join(&call->engine->watches->by_db[call->db->index], key, call->client,
                &call->client->transaction.watches);
}

struct db *watches_db_of(const struct engine *engine, const struct topic *topic) {
    return engine->dbs[topic->roster - engine->watches->by_db];
}

bool watches_hold(struct call *call) {
    struct transaction *t = &call->client->transaction;
    for (struct link *link = t->watches.next; link != &t->watches && !t->stale; link = link->next) {
        const struct topic *topic = MEMBER_OF_CLIENT(link)->topic;
        struct db *db = watches_db_of(call->engine, topic);
        struct key expired_now;
        key_peek(call, db, topic_name(topic), &expired_now);
    }
    return !t->stale;
}

void watches_clear(struct client *client) {
    roster_leave_all(&client->transaction.watches);
    client->transaction.stale = false;
}

void watches_move(struct client *client, struct watches *to) {
    struct link *memberships = &client->transaction.watches;
    size_t left = 0;
    for (const struct link *at = memberships->next; at != memberships; at = at->next) left++;
    while (left--) {
        struct topic *oldest = MEMBER_OF_CLIENT(memberships->next)->topic;
        ptrdiff_t db = oldest->roster - client->engine->watches->by_db;
        roster_join(&to->by_db[db], topic_name(oldest), client, memberships);
        roster_leave(oldest->roster, topic_name(oldest), client, memberships);
    }
}

/* A stale watch stays so until its client lets go of it. */
static void touch(struct topic *topic) {
    if (topic->is_told) return;
    topic->is_told = true;
    for (struct link *link = topic->members.next; link != &topic->members; link = link->next)
        MEMBER_OF_TOPIC(link)->client->transaction.stale = true;
}

void watches_touch(struct watches *w, uint32_t db, struct slice key) {
    struct topic *topic = roster_find(&w->by_db[db], key);
    if (topic) touch(topic);
}

void watches_touch_keys_of(struct watches *w, uint32_t index, const struct db *db) {
    struct table_iterator it = {0};
    for (struct topic *topic; (topic = table_next(&w->by_db[index].topics, &it));) {
        struct slice name = topic_name(topic);
        if (table_get(&db->entries, name)) touch(topic);
    }
}
