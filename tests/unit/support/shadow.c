#include "tests/unit/support/shadow.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "engine/client/blocking.h"
#include "engine/client/pubsub.h"
#include "engine/client/reply_reader.h"
#include "engine/dispatch/dispatch.h"
#include "engine/keyspace/disposal.h"
#include "engine/keyspace/heat.h"
#include "engine/keyspace/loader.h"
#include "engine/keyspace/packing.h"
#include "engine/keyspace/snapshot.h"
#include "engine/replay.h"
#include "engine/sections.h"
#include "engine/upkeep/eviction.h"

enum { SHOWN_WORDS = 10, SHOWN_WORD_SIZE = 24, SQUEEZE_BYTES = 500 };
static const int64_t START_US = 1800000000000000;

struct checkpoint {
    struct snapshot *snapshot; /* NULL between checkpoints */
    uint64_t lsn, digest;      /* at the cut */
    struct buffer key_counts;  /* of uint64_t, by database */
    struct buffer sections;
    struct buffer blocks;    /* of struct snapshot_block */
    struct buffer later_log; /* for each payload since the cut: a varint unit count, sized bytes */
};

/* Commands that would keep the main client from going on are sent by another. */
enum role { MAIN, SUBSCRIBER, FIRST_WAITER, SECOND_WAITER, ROLE_COUNT };

/* After how many commands each of these happens, on average. */
struct pace {
    unsigned checkpoint, tick, time_leap, squeeze, pack;
};

struct garbage {
    void (*release)(void *);
    void *object;
};

struct shadow {
    struct random random;
    struct pace pace;
    struct engine *engine, *copy;
    struct client clients[ROLE_COUNT];
    bool awaits_reply[ROLE_COUNT];
    struct buffer garbage; /* of struct garbage */
    struct checkpoint checkpoint;
    unsigned check_interval, unchecked_count;
    /* Those commands: for each, a count of words in one byte, and the words as sized bytes. */
    struct buffer unchecked;
};

static void choose_limits(struct engine_settings *settings, struct random *r) {
    int64_t *const limits[] = {
        &settings->hash_max_listpack_entries, &settings->hash_max_listpack_value,
        &settings->set_max_intset_entries,    &settings->set_max_listpack_entries,
        &settings->set_max_listpack_value,    &settings->zset_max_listpack_entries,
        &settings->zset_max_listpack_value,   &settings->list_max_listpack_size,
        &settings->stream_node_max_entries,
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (random_one_in(r, 2)) *limits[i] = (int64_t)random_below(r, 9);
    settings->list_compress_depth = (int64_t)random_below(r, 3);
    if (random_one_in(r, 2)) settings->hll_sparse_max_bytes = (int64_t)random_below(r, 100);
}

/* With a new secret if `secret` is NULL. */
static struct engine *new_engine(struct random *r, const struct hash_secret *secret) {
    struct engine_settings settings = {0};
    settings_init(engine_setting_table, &settings);
    settings.databases = WORKLOAD_DATABASES;
    choose_limits(&settings, r);
    struct hash_secret fresh;
    random_fill(r, fresh.bytes, sizeof fresh.bytes);
    struct engine *engine =
        engine_new(&settings, secret ? secret : &fresh, random_next(r), (struct engine_host){0});
    engine_set_time(engine, random_one_in(r, 2) ? START_US / 2 : START_US * 10);
    return engine;
}

static void dispose_later(void *context, void (*release)(void *), void *object) {
    struct shadow *s = context;
    *ARRAY_PUSH(&s->garbage, struct garbage) = (struct garbage){release, object};
}

static void collect_garbage(struct shadow *s) {
    const struct garbage *garbage = ARRAY_ITEMS(&s->garbage, struct garbage);
    for (size_t i = 0; i < ARRAY_COUNT(&s->garbage, struct garbage); i++)
        garbage[i].release(garbage[i].object);
    s->garbage.size = 0;
}

/* Each is mostly rare, so that values grow and commands too meet keys that are due. */
static struct pace choose_pace(struct random *r) {
    struct pace pace = {
        .checkpoint = 400, .tick = 300, .time_leap = 200, .squeeze = 3000, .pack = 100};
    if (random_one_in(r, 3)) pace.checkpoint = 30;
    if (random_one_in(r, 4)) pace.tick = 5;
    if (random_one_in(r, 4)) pace.time_leap = 20;
    if (random_one_in(r, 4)) pace.squeeze = 30;
    if (random_one_in(r, 2)) pace.pack = 2;
    return pace;
}

struct shadow *shadow_new(uint64_t seed, unsigned check_interval) {
    struct shadow *s = mem_zalloc(sizeof *s);
    s->random.state = seed;
    s->check_interval = check_interval;
    s->engine = new_engine(&s->random, NULL);
    s->copy = new_engine(&s->random, NULL);
    engine_set_time(s->engine, START_US);
    s->pace = choose_pace(&s->random);
    s->engine->settings.maxmemory_policy =
        (enum eviction_policy)random_below(&s->random, EVICT_NOTHING + 1);
    if (random_one_in(&s->random, 2))
        s->engine->host = (struct engine_host){.context = s, .dispose = dispose_later};
    for (size_t role = 0; role < ROLE_COUNT; role++) {
        client_init(&s->clients[role], s->engine);
        s->clients[role].may_block = role >= FIRST_WAITER;
        s->clients[role].reply.protocol = random_one_in(&s->random, 2) ? 2 : 3;
    }
    if (random_one_in(&s->random, 4)) {
        s->engine->settings.notify_keyspace_events = UINT32_MAX;
        pubsub_subscribe(&s->clients[SUBSCRIBER], SUBSCRIBE_PATTERN, SLICE("*"));
    }
    return s;
}

static size_t block_count(const struct checkpoint *c) {
    return ARRAY_COUNT(&c->blocks, struct snapshot_block);
}

static struct snapshot_block *block_at(const struct checkpoint *c, size_t index) {
    return &ARRAY_ITEMS(&c->blocks, struct snapshot_block)[index];
}

static void checkpoint_clear(struct checkpoint *c) {
    snapshot_end(c->snapshot);
    for (size_t i = 0; i < block_count(c); i++) buffer_free(&block_at(c, i)->bytes);
    buffer_free(&c->key_counts);
    buffer_free(&c->sections);
    buffer_free(&c->blocks);
    buffer_free(&c->later_log);
    *c = (struct checkpoint){0};
}

void shadow_free(struct shadow *s) {
    checkpoint_clear(&s->checkpoint);
    for (size_t role = 0; role < ROLE_COUNT; role++) client_destroy(&s->clients[role]);
    collect_garbage(s);
    buffer_free(&s->garbage);
    engine_free(s->engine);
    engine_free(s->copy);
    buffer_free(&s->unchecked);
    mem_free(s);
}

static enum status replay_on(struct engine *copy, struct slice payload, uint32_t unit_count,
                             struct error *err) {
    if (unit_count == 0) return STATUS_OK;
    struct replay *replay = replay_begin(copy, (struct replay_filter){0});
    enum status st = replay_payload(replay, payload, copy->effects.lsn + 1, unit_count, err);
    replay_end(replay);
    return st;
}

static void note_command(struct shadow *s, struct workload_request request) {
    size_t count = MIN(request.argc, SHOWN_WORDS);
    buffer_append_u8(&s->unchecked, (uint8_t)count);
    for (size_t i = 0; i < count; i++)
        buffer_append_sized(&s->unchecked, slice_prefix(request.argv[i], SHOWN_WORD_SIZE));
    s->unchecked_count++;
}

static enum status blame_commands(const struct shadow *s, enum status st, struct error *err) {
    struct buffer text = {0};
    for (struct cursor in = cursor_over(buffer_slice(&s->unchecked)); in.left;) {
        buffer_printf(&text, "\n ");
        for (size_t left = cursor_u8(&in); left > 0; left--) {
            buffer_append_u8(&text, ' ');
            buffer_append_quoted(&text, cursor_sized(&in));
        }
    }
    error_wrap(err, st, "after%s", buffer_string(&text));
    buffer_free(&text);
    return st;
}

static enum status check_log(struct shadow *s, struct error *err) {
    struct effects *effects = &s->engine->effects;
    struct slice payload = effects_pending(effects).payload;
    if (s->checkpoint.snapshot) {
        buffer_append_varint(&s->checkpoint.later_log, effects->unit_count);
        buffer_append_sized(&s->checkpoint.later_log, payload);
    }
    enum status st = replay_on(s->copy, payload, effects->unit_count, err);
    effects_restart(effects);
    if (st == STATUS_OK && engine_digest(s->copy) != engine_digest(s->engine))
        st = error_set(err, STATUS_DAMAGED, "replay differs from memory");
    if (st != STATUS_OK) return blame_commands(s, st, err);
    collect_garbage(s);
    s->unchecked.size = s->unchecked_count = 0;
    return STATUS_OK;
}

static void checkpoint_begin(struct checkpoint *c, struct engine *engine) {
    c->snapshot = snapshot_begin(engine);
    c->lsn = engine->effects.lsn;
    c->digest = engine_digest(engine);
    sections_save(engine, &c->sections);
    for (uint32_t db = 0; db < engine->settings.databases; db++)
        *ARRAY_PUSH(&c->key_counts, uint64_t) = snapshot_key_count(c->snapshot, db);
}

static bool checkpoint_advance(struct checkpoint *c) {
    struct snapshot_block block = {0};
    if (!snapshot_next(c->snapshot, &block)) {
        buffer_free(&block.bytes);
        return false;
    }
    *ARRAY_PUSH(&c->blocks, struct snapshot_block) = block;
    return true;
}

static enum status fetch_chunk(void *context, uint64_t value_id, uint32_t number,
                               struct slice *chunk, struct error *err) {
    for (size_t i = 0; i < block_count(context); i++) {
        const struct snapshot_block *block = block_at(context, i);
        if (block->value_id != value_id || block->chunk_number != number) continue;
        *chunk = buffer_slice(&block->bytes);
        return STATUS_OK;
    }
    return error_set(err, STATUS_NOT_FOUND, "no more chunks");
}

static enum status checkpoint_load(struct checkpoint *c, struct engine *into, struct error *err) {
    struct chunk_source source = {.context = c, .fetch = fetch_chunk};
    for (size_t i = 0; i < block_count(c); i++) source.size_hint += block_at(c, i)->bytes.size;
    for (uint32_t db = 0; db < ARRAY_COUNT(&c->key_counts, uint64_t); db++)
        loader_reserve(into, db, ARRAY_ITEMS(&c->key_counts, uint64_t)[db], 0);

    struct loader *loader = loader_new(into, source);
    enum status st = STATUS_OK;
    for (size_t i = 0; i < block_count(c) && st == STATUS_OK; i++) {
        const struct snapshot_block *block = block_at(c, i);
        if (block->value_id == 0)
            st = loader_add_block(loader, block->db, 0, (uint64_t)UINT32_MAX + 1,
                                  buffer_slice(&block->bytes), err);
    }
    loader_finish(loader);
    if (st == STATUS_OK) st = sections_load(into, buffer_slice(&c->sections), err);
    into->effects.lsn = c->lsn;
    if (st == STATUS_OK && engine_digest(into) != c->digest)
        st = error_set(err, STATUS_DAMAGED, "it differs from memory at the cut");
    return st;
}

static enum status adopt_checkpoint(struct shadow *s, struct error *err) {
    struct checkpoint *c = &s->checkpoint;
    engine_free(s->copy);
    s->copy = new_engine(&s->random, &s->engine->secret);
    s->copy->settings.maxmemory = random_one_in(&s->random, 2); /* Loading then packs all it can. */
    enum status st = checkpoint_load(c, s->copy, err);
    for (struct cursor log = cursor_over(buffer_slice(&c->later_log));
         log.left && st == STATUS_OK;) {
        uint32_t unit_count = (uint32_t)cursor_varint(&log);
        st = replay_on(s->copy, cursor_sized(&log), unit_count, err);
    }
    error_wrap(err, st, "checkpoint at LSN %" PRIu64, c->lsn);
    checkpoint_clear(c);
    return st;
}

/* How many replies the bytes hold, or SIZE_MAX if they are malformed. */
static size_t count_replies(struct slice bytes) {
    struct cursor in = cursor_over(bytes);
    struct reply_item item;
    size_t count = 0;
    for (; in.left && !in.failed; count++)
        for (size_t left = 1; left > 0 && reply_read(&in, &item); left--) left += item.count;
    return in.failed ? SIZE_MAX : count;
}

/* A command gets one reply, as soon as it does not wait. A subscriber gets any number. */
static enum status take_replies(struct shadow *s, struct error *err) {
    for (size_t role = 0; role < ROLE_COUNT; role++) {
        struct client *client = &s->clients[role];
        size_t count = count_replies(buffer_slice(&client->reply.bytes));
        size_t due = s->awaits_reply[role] && !client->blocked;
        if (count == SIZE_MAX || count < due || (count > due && role != SUBSCRIBER))
            return error_set(err, STATUS_DAMAGED, "client %zu has the wrong replies", role);
        s->awaits_reply[role] = client->blocked;
        client->reply.bytes.size = 0;
    }
    return STATUS_OK;
}

static enum role choose_role(struct shadow *s, const struct command *command) {
    unsigned flags = command ? command->flags : 0;
    if (flags & CMD_PUBSUB && flags & CMD_WHILE_SUBSCRIBED) return SUBSCRIBER;
    if (!(flags & CMD_BLOCKING) || s->clients[MAIN].transaction.open) return MAIN;
    return random_one_in(&s->random, 2) ? FIRST_WAITER : SECOND_WAITER;
}

static bool keys_are_among_arguments(const struct request *r) {
    struct key_list keys = {0};
    bool among = true;
    for (size_t i = key_list_find(&keys, r->command, r->argv, r->argc); i > 0; i--)
        among &= key_list_index(&keys, i - 1) < r->argc;
    key_list_free(&keys);
    return among;
}

static enum status run_command(struct shadow *s, struct workload_request next,
                               struct shadow_outcome *outcome, struct error *err) {
    struct request request = {.argv = next.argv, .argc = next.argc};
    note_command(s, next);
    dispatch_resolve(s->engine, &request);
    if (!keys_are_among_arguments(&request))
        return error_set(err, STATUS_DAMAGED, "a key lies past the last argument");
    enum role role = choose_role(s, request.command);
    request.client = &s->clients[role];
    if (request.client->blocked) blocking_interrupt(request.client, NULL);
    enum status st = take_replies(s, err);
    if (st != STATUS_OK) return st;

    uint64_t visible_lsn = s->engine->effects.visible_lsn;
    dispatch_prepare(s->engine, &request, 1, request.argv);
    if (random_one_in(&s->random, 2)) dispatch_work_ahead(&request);
    dispatch_run(&request);
    s->awaits_reply[role] = true;

    const struct buffer *reply = &request.client->reply.bytes;
    *outcome =
        (struct shadow_outcome){.command = next.leaves_transaction_open ? NULL : request.command,
                                .failed = reply->size > 0 && reply->data[0] == '-',
                                .logged = s->engine->effects.visible_lsn != visible_lsn};
    return take_replies(s, err);
}

/* Now and then, memory is a little over its limit for one command. */
static void choose_maxmemory(struct shadow *s) {
    s->engine->settings.maxmemory = 0;
    if (!random_one_in(&s->random, s->pace.squeeze)) return;
    int64_t over = (int64_t)random_below(&s->random, SQUEEZE_BYTES);
    s->engine->settings.maxmemory = MAX((int64_t)eviction_used_memory(s->engine) - over, 1);
}

static void pack_strings(struct shadow *s) {
    data_charge_to(disposal_account(s->engine->disposal));
    heat_cool_all(s->engine->heat);
    packing_pack_cold(s->engine, SIZE_MAX, SIZE_MAX);
}

static void pass_time(struct shadow *s) {
    uint64_t most_us = random_one_in(&s->random, s->pace.time_leap) ? 3000000 : 5000;
    int64_t passed_us = (int64_t)random_below(&s->random, most_us);
    engine_set_time(s->engine, s->engine->clock_us + passed_us);
    s->engine->steady_us += passed_us;
    if (random_one_in(&s->random, s->pace.tick)) engine_tick(s->engine);
}

enum status shadow_step(struct shadow *s, struct workload *workload, struct shadow_outcome *outcome,
                        struct error *err) {
    choose_maxmemory(s);
    pass_time(s);
    if (random_one_in(&s->random, s->pace.pack)) pack_strings(s);
    enum status st = run_command(s, workload_next(workload, s->engine->now_ms), outcome, err);
    if (st != STATUS_OK) return blame_commands(s, st, err);
    if (s->unchecked_count < s->check_interval) return STATUS_OK;
    if ((st = check_log(s, err)) != STATUS_OK) return st;

    struct checkpoint *c = &s->checkpoint;
    if (!c->snapshot) {
        if (random_below(&s->random, s->pace.checkpoint) < s->check_interval)
            checkpoint_begin(c, s->engine);
    } else if (random_one_in(&s->random, 2) && !checkpoint_advance(c)) {
        return adopt_checkpoint(s, err);
    }
    return STATUS_OK;
}

enum status shadow_finish(struct shadow *s, struct error *err) {
    enum status st = check_log(s, err);
    if (st != STATUS_OK) return st;
    if (!s->checkpoint.snapshot) checkpoint_begin(&s->checkpoint, s->engine);
    while (checkpoint_advance(&s->checkpoint)) continue;
    st = adopt_checkpoint(s, err);
    return st == STATUS_OK ? check_log(s, err) : st;
}
