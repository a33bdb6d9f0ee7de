#include "tools/recover/undo/target.h"

#include "base/cli/format.h"
#include "base/integer.h"
#include "store/folder_mark.h"

enum {
    /* A batch holds the server up for a few milliseconds. */
    BATCH_KEYS_MAX = 4096,
    BATCH_BYTES_MAX = 256 * KIB,
    PART_BYTES = MIB,   /* the least that proto-max-bulk-len can be */
    FRAMING_BYTES = 64, /* of a request, and of a part */
    LONE_ATTEMPTS_MAX = 100,
};

static enum status expect_status(struct target *t, struct error *err) {
    struct reply_item reply = {0};
    enum status st = connection_expect(&t->connection, REPLY_KIND_STATUS, &reply, err);
    t->is_replica = st == STATUS_INVALID && reply_has_code(&reply, "READONLY ");
    if (!t->is_replica) return st;
    return error_set(err, st, "it is a replica: undo on its primary, with the primary's folder");
}

static enum status name_server(const struct target *t, enum status st, struct error *err) {
    struct buffer name = {0};
    endpoint_append_text(&name, t->endpoint);
    error_wrap(err, st, "the server at %s", buffer_string(&name));
    buffer_free(&name);
    return st;
}

/* ---- Connecting ---- */

static enum status ask_about_folder(struct target *t, int64_t *mark, struct error *err) {
    struct reply_item reply, figures[3] = {0};
    REQUEST(&t->connection, SLICE("UNDO"), SLICE("FOLDER"));
    enum status st = connection_read(&t->connection, &reply, err);
    if (st != STATUS_OK) return st;
    if (reply_has_code(&reply, "ERR unknown command"))
        return error_set(err, STATUS_INVALID,
                         "it has no UNDO command: it is not cairn, or is an older release");
    if (reply.kind != REPLY_KIND_ARRAY || reply.count != COUNT_OF(figures))
        return connection_refuse(&reply, err);
    for (size_t i = 0; st == STATUS_OK && i < COUNT_OF(figures); i++)
        st = connection_expect(&t->connection, REPLY_KIND_INTEGER, &figures[i], err);
    *mark = figures[0].integer;
    t->lsn = (uint64_t)figures[1].integer;
    t->request_bytes_max = (size_t)figures[2].integer;
    return st;
}

/* -1, which is no server's, if the folder has none. */
static int64_t own_mark(const struct target *t) {
    struct fs *fs;
    struct error ignored;
    int64_t mark = -1;
    enum status st = fs_open_folder(t->folder, FS_FOLDER_EXISTING, &fs, &ignored);
    if (st == STATUS_OK) st = folder_mark_read(fs, &mark, &ignored);
    fs_close(fs);
    return st == STATUS_OK ? mark : -1;
}

/* The mark moves on at a checkpoint, so it is read on both sides of the question. */
static enum status check_folder(struct target *t, struct error *err) {
    int64_t earlier = own_mark(t), mark = 0;
    enum status st = ask_about_folder(t, &mark, err);
    if (st != STATUS_OK || mark == earlier || mark == own_mark(t)) return st;
    return error_set(err, STATUS_INVALID, "it does not run on %s; CONFIG GET dir names its folder",
                     t->folder);
}

enum status target_connect(struct target *t, struct error *err) {
    target_close(t);
    enum status st = connection_open(&t->connection, t->endpoint, err);
    if (st == STATUS_OK) st = check_folder(t, err);
    if (st != STATUS_OK) return name_server(t, st, err);
    REQUEST(&t->connection, SLICE("CLIENT"), SLICE("SETNAME"), SLICE(UNDO_CLIENT_NAME));
    return name_server(t, expect_status(t, err), err);
}

void target_close(struct target *t) {
    connection_close(&t->connection);
}

/* ---- One batch ---- */

struct batch {
    struct target *target;
    struct plan *plan;
    size_t keys[BATCH_KEYS_MAX]; /* their indexes in the plan; all of one database */
    size_t count;
    size_t limit; /* falls while others get in the way */
    unsigned lone_attempts;
    uint64_t done_count, total_count;
};

static const struct key_change *change_at(const struct batch *b, size_t i) {
    return changes_at(b->plan->changes, b->keys[i]);
}

static size_t part_count(struct slice payload) {
    return (payload.size + PART_BYTES - 1) / PART_BYTES;
}

static size_t request_bytes(const struct key_change *change, enum key_fate fate) {
    struct slice payload = fate == FATE_REMOVE ? (struct slice){0} : change->before.payload;
    return change->key.name.size + payload.size + FRAMING_BYTES * (1 + part_count(payload));
}

/* Takes keys from `*next` on, which it moves past those that need nothing. */
static void gather(struct batch *b, size_t *next, bool takes_removals) {
    size_t bytes = 0;
    b->count = 0;
    for (size_t i = *next; i < changes_count(b->plan->changes) && b->count < b->limit; i++) {
        const struct key_change *change = changes_at(b->plan->changes, i);
        enum key_fate fate = plan_fate(b->plan, i);
        if (!fate_is_final(fate) && request_bytes(change, fate) > b->target->request_bytes_max)
            plan_settle(b->plan, i, fate = FATE_TOO_BIG);
        if (fate_is_final(fate) || (fate == FATE_REMOVE) != takes_removals) {
            if (b->count == 0) *next = i + 1;
            continue;
        }
        bytes += request_bytes(change, fate);
        if (b->count && (bytes > BATCH_BYTES_MAX || change->key.db != change_at(b, 0)->key.db))
            break;
        b->keys[b->count++] = i;
    }
}

/* Selects the database and watches the keys, and then drops those that have been written. */
static enum status watch(struct batch *b, struct error *err) {
    struct connection *c = &b->target->connection;
    struct integer_text digits;
    REQUEST(c, SLICE("SELECT"), integer_text(&digits, change_at(b, 0)->key.db));
    if (b->plan->forces) return expect_status(b->target, err);
    connection_begin_request(c, 2 + b->count);
    connection_add_argument(c, SLICE("UNDO"));
    connection_add_argument(c, SLICE("WATCH"));
    for (size_t i = 0; i < b->count; i++) connection_add_argument(c, change_at(b, i)->key.name);

    struct reply_item lsn;
    enum status st = expect_status(b->target, err);
    if (st == STATUS_OK) st = connection_expect(c, REPLY_KIND_INTEGER, &lsn, err);
    if (st == STATUS_OK) st = plan_catch_up(b->plan, (uint64_t)lsn.integer, err);
    size_t kept = 0;
    for (size_t i = 0; i < b->count; i++)
        if (!fate_is_final(plan_fate(b->plan, b->keys[i]))) b->keys[kept++] = b->keys[i];
    b->count = kept;
    return st;
}

static void request_change(struct connection *c, const struct key_change *change,
                           enum key_fate fate) {
    if (fate == FATE_REMOVE) {
        REQUEST(c, SLICE("DEL"), change->key.name);
        return;
    }
    const struct key_state *goal = &change->before;
    struct integer_text digits;
    const struct slice start[] = {
        SLICE("UNDO"), SLICE("RESTORE"), change->key.name,
        integer_text(&digits, goal->deadline_ms == NO_DEADLINE ? 0 : goal->deadline_ms),
        fate == FATE_RESTORE ? SLICE("REPLACE") : SLICE("NX")};
    connection_begin_request(c, COUNT_OF(start) + part_count(goal->payload));
    for (size_t i = 0; i < COUNT_OF(start); i++) connection_add_argument(c, start[i]);
    for (size_t at = 0; at < goal->payload.size; at += PART_BYTES)
        connection_add_argument(c, slice_prefix(slice_after(goal->payload, at), PART_BYTES));
}

static enum status read_outcome(struct batch *b, size_t index, struct error *err) {
    struct reply_item reply;
    enum status st = connection_read(&b->target->connection, &reply, err);
    if (st != STATUS_OK) return st;
    enum key_fate fate = FATE_RESTORED;
    if (reply.kind == REPLY_KIND_INTEGER)
        fate = reply.integer ? FATE_REMOVED : FATE_UNCHANGED;
    else if (reply_has_code(&reply, "OOM "))
        fate = FATE_NO_MEMORY;
    else if (reply_has_code(&reply, "BUSYKEY "))
        fate = FATE_LEFT;
    else if (reply.kind != REPLY_KIND_STATUS)
        return connection_refuse(&reply, err);
    plan_settle(b->plan, index, fate);
    b->done_count += fate != FATE_NO_MEMORY;
    return STATUS_OK;
}

static void back_off(struct batch *b) {
    b->limit = MAX(b->count / 2, 1U);
    if (b->count != 1 || ++b->lone_attempts < LONE_ATTEMPTS_MAX) return;
    plan_settle(b->plan, b->keys[0], FATE_TOO_BUSY);
    b->lone_attempts = 0;
}

static enum status commit(struct batch *b, struct error *err) {
    struct connection *c = &b->target->connection;
    REQUEST(c, SLICE("MULTI"));
    enum status st = expect_status(b->target, err); /* Were it refused, the rest would just run. */
    if (st != STATUS_OK) return st;
    for (size_t i = 0; i < b->count; i++)
        request_change(c, change_at(b, i), plan_fate(b->plan, b->keys[i]));
    REQUEST(c, SLICE("EXEC"));

    struct reply_item reply;
    for (size_t i = 0; st == STATUS_OK && i < b->count; i++) st = expect_status(b->target, err);
    if (st == STATUS_OK) st = connection_read(c, &reply, err);
    if (st != STATUS_OK) return st;
    if (reply.kind == REPLY_KIND_NULL) {
        back_off(b);
        return STATUS_OK;
    }
    if (reply.kind != REPLY_KIND_ARRAY || reply.count != b->count)
        return connection_refuse(&reply, err);
    b->limit = MIN(b->limit * 2, (size_t)BATCH_KEYS_MAX);
    b->lone_attempts = 0;
    for (size_t i = 0; st == STATUS_OK && i < b->count; i++) st = read_outcome(b, b->keys[i], err);
    return st;
}

/* ---- All of them ---- */

static enum status send_all(struct batch *b, bool takes_removals, struct error *err) {
    enum status st = STATUS_OK;
    for (size_t next = 0; st == STATUS_OK;) {
        gather(b, &next, takes_removals);
        if (b->count == 0) break;
        st = watch(b, err);
        if (st == STATUS_OK) st = commit(b, err);
        progress_line_show(b->target->progress, "undoing: %s of %s",
                           format_count(b->done_count).text, counted(b->total_count, "key").text);
    }
    return st;
}

enum status target_carry_out(struct target *t, struct plan *plan, struct error *err) {
    struct batch batch = {.target = t, .plan = plan, .limit = BATCH_KEYS_MAX};
    size_t count = changes_count(plan->changes);
    for (size_t i = 0; i < count; i++) batch.total_count += !fate_is_final(plan_fate(plan, i));

    /* What frees memory comes first, and what found no room is tried again after all that. */
    enum status st = send_all(&batch, true, err);
    if (st == STATUS_OK) st = send_all(&batch, false, err);
    for (size_t i = 0; st == STATUS_OK && i < count; i++)
        if (plan_fate(plan, i) == FATE_NO_MEMORY) plan_settle(plan, i, FATE_RESTORE);
    if (st == STATUS_OK) st = send_all(&batch, false, err);
    if (st == STATUS_OK) st = ask_about_folder(t, &(int64_t){0}, err);
    return name_server(t, st, err);
}
