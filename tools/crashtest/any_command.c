#include "tools/crashtest/any_command.h"

#include "engine/client/reply.h"

/* Workloads leave these commands out. Each now and then gets the arguments of one that is like it.
 */
static const struct stand_in {
    const char *drawn, *words[2];
} stand_ins[] = {
    {"type", {"MEMORY", "USAGE"}},
    {"pfcount", {"PFDEBUG", "GETREG"}},
    {"eval", {"EVAL_RO"}},
    {"restore", {"RESTORE-ASKING"}},
};

static void add_request(struct reply *resp, struct workload_request request, struct random *r) {
    struct slice name[2] = {request.argv[0]};
    for (const struct stand_in *s = stand_ins; s < stand_ins + COUNT_OF(stand_ins); s++)
        if (slice_is(request.argv[0], s->drawn) && random_one_in(r, 2))
            for (size_t i = 0; i < COUNT_OF(name) && s->words[i]; i++)
                name[i] = slice_of(s->words[i]);
    reply_array(resp, request.argc + (name[1].size > 0));
    reply_bulk(resp, name[0]);
    if (name[1].size) reply_bulk(resp, name[1]);
    for (size_t i = 1; i < request.argc; i++) reply_bulk(resp, request.argv[i]);
}

void any_command_add(struct transcript *t, struct workload *workload, struct random *r) {
    struct exchange exchange = {.kind = SHOWS_DATA, .start = t->requests.size, .request_count = 2};
    struct reply resp = {.bytes = t->requests, .protocol = 2, .limit = SIZE_MAX};
    char db = (char)('0' + (random_one_in(r, 8) ? random_below(r, WORKLOAD_DATABASES) : 0));
    struct slice select[] = {SLICE("SELECT"), slice_make(&db, 1)}, unwatch = SLICE("UNWATCH");
    add_request(&resp, (struct workload_request){.argv = select, .argc = COUNT_OF(select)}, r);
    add_request(&resp, (struct workload_request){.argv = &unwatch, .argc = 1}, r);
    struct workload_request request;
    do {
        request = workload_next(workload, 0); /* Its deadlines are free of the clock. */
        add_request(&resp, request, r);
        exchange.request_count++;
    } while (request.leaves_transaction_open);
    t->requests = resp.bytes;
    exchange.end = t->requests.size;
    *ARRAY_PUSH(&t->exchanges, struct exchange) = exchange;
}
