/* The simulated group's clients, and the judgement of what they are shown. */
#include <inttypes.h>

#include "base/data.h"
#include "base/integer.h"
#include "engine/client/reply_reader.h"
#include "engine/dispatch/dispatch.h"
#include "tools/crashtest/group_world.h"

enum { PATIENCE_US = 3000000 };
#define SHOWS_NOTHING UINT64_MAX

static uint64_t shown_count(const struct group_world *w, unsigned list) {
    return ARRAY_COUNT(&w->shown[list], uint64_t);
}

static void note_shown(struct group_world *w, unsigned node, unsigned list, uint64_t place,
                       uint64_t number) {
    while (shown_count(w, list) <= place) *ARRAY_PUSH(&w->shown[list], uint64_t) = 0;
    uint64_t *known = &ARRAY_ITEMS(&w->shown[list], uint64_t)[place];
    if (*known && *known != number)
        group_world_fail(w,
                         "a write is lost: a client was shown %" PRIu64 " at place %" PRIu64
                         " of list %u, where node %u has %" PRIu64,
                         *known, place, list, node + 1, number);
    *known = number;
}

/* A failover counts once a write is acknowledged by another node, in a later term. */
static void note_primary(struct group_world *w, const struct node *n) {
    w->acknowledged_us = w->now_us;
    w->totals->writes++;
    if (!n->is_running || n->server.engine->role != ROLE_PRIMARY) return;
    struct term term = terms_last(&store_role(n->server.store)->terms);
    if (term.number <= w->term.number) return;
    w->totals->failovers += w->term.number && n->index != w->primary;
    w->term = term;
    w->primary = n->index;
}

/* Returns false if the server has refused. */
static bool hear(struct group_world *w, const struct group_client *c, const struct question *q,
                 const struct reply_item *reply) {
    uint64_t number;
    if (reply->kind == REPLY_KIND_ERROR) return false;
    if (q->number == SHOWS_NOTHING || reply->kind == REPLY_KIND_NULL) return true;
    if (q->number) {
        number = q->number;
        note_primary(w, &w->nodes[c->node]);
    } else if (parse_uint64(reply->text, &number)) {
        w->totals->reads++;
    } else {
        group_world_fail(w, "node %u gives a reply that fits no request", c->node + 1);
        return false;
    }
    uint64_t place = q->number ? (uint64_t)reply->integer - 1 : q->place;
    group_world_trace(w, "    %u %s %" PRIu64 " at %u[%" PRIu64 "]", c->node + 1,
                      q->number ? "acknowledges" : "shows", number, q->list, place);
    note_shown(w, c->node, q->list, place, number);
    return true;
}

/* Returns whether the connection is still of use. */
static bool read_replies(struct group_world *w, struct group_client *c) {
    bool is_served = true;
    while (c->answered_count < c->asked_count && c->wire->inbox.size) {
        struct cursor in = cursor_over(buffer_slice(&c->wire->inbox));
        struct reply_item reply;
        if (!reply_read(&in, &reply)) break;
        is_served &= hear(w, c, &c->asked[c->answered_count++], &reply);
        buffer_drop_front(&c->wire->inbox, c->wire->inbox.size - in.left);
        if (c->answered_count == c->asked_count)
            c->act_us = w->now_us + (int64_t)random_below(&w->random, (uint64_t)w->pace_us + 1);
    }
    return is_served && !c->wire->is_ended && !c->wire->is_reset;
}

/* Reads go for the places that are just being written. Keys that expire make a primary write by
 * itself. */
static struct question make_question(struct group_world *w, bool reads, struct buffer *text) {
    struct question q = {.list = (unsigned)random_below(&w->random, GROUP_LISTS)};
    if (reads) {
        q.place = shown_count(w, q.list) + random_below(&w->random, 3);
        q.place -= q.place > 0;
        buffer_printf(text, "LINDEX list%u %" PRIu64 "\r\n", q.list, q.place);
    } else if (random_one_in(&w->random, 8)) {
        q.number = SHOWS_NOTHING;
        buffer_printf(text, "SET key%u v PX %u\r\n", q.list,
                      1 + (unsigned)random_below(&w->random, 300));
    } else {
        q.number = ++w->last_number;
        buffer_printf(text, "RPUSH list%u %" PRIu64 "\r\n", q.list, q.number);
    }
    return q;
}

static void ask(struct group_world *w, struct group_client *c) {
    struct buffer text = {0};
    if (!c->wire) c->wire = group_network_connect(&w->network, c->node);
    c->answered_count = 0;
    c->asked_count =
        1 + random_below(&w->random, random_one_in(&w->random, 8) ? PIPELINE_DEPTH : 3);
    for (size_t i = 0; i < c->asked_count; i++)
        c->asked[i] = make_question(w, c->only_reads, &text);
    group_network_send(&w->network, c->wire, buffer_slice(&text));
    buffer_free(&text);
    c->act_us = w->now_us + 1 + (int64_t)random_below(&w->random, PATIENCE_US);
}

/* A writer looks for a node that calls itself the primary, though that may be a deposed one. */
static void move_on(struct group_world *w, struct group_client *c) {
    if (c->wire) group_network_close(&w->network, c->wire);
    c->wire = NULL;
    c->asked_count = c->answered_count = 0;
    c->act_us = w->now_us + (int64_t)random_below(&w->random, (uint64_t)w->pace_us + 1);
    for (unsigned tries = c->only_reads ? 1 : 2 * w->size; tries > 0; tries--) {
        c->node = (unsigned)random_below(&w->random, w->size);
        const struct node *n = &w->nodes[c->node];
        if (n->is_running && !replication_primary(n->server.replication)) return;
    }
}

int64_t group_clients_act(struct group_world *w) {
    int64_t next_us = INT64_MAX;
    for (struct group_client *c = w->clients; c < w->clients + GROUP_CLIENTS; c++) {
        if (c->wire && !read_replies(w, c)) move_on(w, c);
        if (!w->pace_us) continue;
        if (c->act_us <= w->now_us) {
            if (c->answered_count < c->asked_count || random_one_in(&w->random, 20)) move_on(w, c);
            ask(w, c);
        }
        next_us = MIN(next_us, c->act_us);
    }
    return next_us;
}

static void audit_list(struct group_world *w, const struct node *n, unsigned list,
                       struct slice reply) {
    struct cursor in = cursor_over(reply);
    struct reply_item items, item;
    uint64_t number, count = reply_read(&in, &items) ? items.count : 0;
    if (count < shown_count(w, list))
        group_world_fail(w, "a write is lost: list %u of node %u ends at %" PRIu64 " of %" PRIu64,
                         list, n->index + 1, count, shown_count(w, list));
    for (uint64_t place = 0; reply_read(&in, &item) && parse_uint64(item.text, &number); place++)
        note_shown(w, n->index, list, place, number);
}

void group_clients_audit(struct group_world *w, struct node *n) {
    struct client client;
    client_init(&client, n->server.engine);
    for (unsigned list = 0; list < GROUP_LISTS; list++) {
        char name[] = {'l', 'i', 's', 't', (char)('0' + list), 0};
        struct slice argv[] = {SLICE("LRANGE"), slice_of(name), SLICE("0"), SLICE("-1")};
        client.reply.bytes.size = 0;
        dispatch_one(&client, argv, COUNT_OF(argv));
        audit_list(w, n, list, buffer_slice(&client.reply.bytes));
    }
    client_destroy(&client);
    data_charge_to(NULL);
}
