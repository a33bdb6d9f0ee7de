/* HyperLogLogs, which are strings in the format of engine/struct/hll.h.
 *
 * When one turns dense depends on a setting. So replay lets a sparse one grow without limit, and a
 * call that turned one dense is logged as the value that it left. */
#include "engine/commands/hyperloglog.h"

#include "engine/commands/families.h"
#include "engine/struct/hll_kernels.h"
#include "engine/struct/hll_self_test.h"
#include "engine/types/string_value.h"

_Static_assert((size_t)HLL_MAX_SIZE < STRING_FLAT_MAX, "a sound HyperLogLog is never paged");

static enum status fail_damaged(struct call *call) {
    return call_fail(call, "INVALIDOBJ Corrupted HLL object detected");
}

/* A key that is missing or starts like a HyperLogLog. */
struct hll_key {
    struct key key;
    struct slice bytes;
    /* A paged string is stood in for by as much of its front as shows that it is damaged. A
     * packed one is read into this too. */
    uint8_t front[HLL_MAX_SIZE + 1];
};

static bool is_paged(const struct hll_key *hll) {
    return hll->key.entry && hll->key.value.encoding == STRING_PAGED;
}

/* Finds the bytes of a key that has just been opened as a string. */
static bool check_header(struct call *call, struct hll_key *hll) {
    if (!hll->key.entry) return true;
    if (is_paged(hll) || string_is_packed(&hll->key.value)) {
        hll->bytes = slice_make(hll->front, MIN(sizeof hll->front, string_size(&hll->key.value)));
        string_read(&hll->key.value, 0, hll->bytes.size, hll->front);
    } else {
        hll->bytes = string_unpaged(&hll->key.value);
    }
    if (hll_has_header(hll->bytes)) return true;
    return call_refuse(call, "WRONGTYPE Key is not a valid HyperLogLog string value.");
}

static bool read_hll(struct call *call, struct slice name, struct hll_key *hll) {
    return key_read(call, name, TYPE_STRING, &hll->key) && check_header(call, hll);
}

struct edit {
    struct call *call;
    struct hll_editor editor;
    bool was_dense;
    struct hll_key hll;
};

static uint8_t *edit_key(void *owner, size_t size) {
    struct edit *e = owner;
    struct key *key = &e->hll.key;
    if (is_paged(&e->hll)) return e->hll.front;
    if (size != e->editor.bytes.size || key->value.encoding == STRING_INLINE)
        key_resize_string(e->call, key, size);
    return string_bytes(&key->value);
}

/* Never more than a sound one can need, so that a damaged one cannot grow into pages. */
static size_t sparse_max_bytes(const struct call *call) {
    if (call->policy & POLICY_NO_LIMITS) return HLL_MAX_SIZE;
    return (size_t)MIN(call->engine->settings.hll_sparse_max_bytes, HLL_MAX_SIZE);
}

/* Opens the call's first key for editing, and creates it if it is missing. */
static bool begin_edit(struct call *call, struct edit *e) {
    struct key *key = &e->hll.key;
    if (!key_edit(call, call->argv[command_first_key_at(call->command)], TYPE_STRING, key))
        return false;
    bool is_new = !key->entry;
    if (is_new) {
        key_resize_string(call, key, hll_empty().size);
        string_write(&key->value, 0, hll_empty());
    }
    if (!check_header(call, &e->hll)) return false;
    e->call = call;
    e->was_dense = hll_is_dense(e->hll.bytes);
    e->editor = (struct hll_editor){.bytes = e->hll.bytes,
                                    .sparse_max_bytes = sparse_max_bytes(call),
                                    .edit = edit_key,
                                    .owner = e,
                                    .changed = is_new};
    return true;
}

static bool turned_dense(const struct edit *e) {
    return !e->was_dense && hll_is_dense(e->editor.bytes);
}

static void finish_edit(struct edit *e, bool log_value) {
    if (!e->editor.changed) return;
    if (log_value) CALL_LOG(e->call, OP_SET, e->hll.key.name, e->editor.bytes, SLICE("KEEPTTL"));
    key_changed(e->call, &e->hll.key, EVENT_STRING, "pfadd");
}

static enum status cmd_pfadd(struct call *call) {
    struct edit e;
    if (!begin_edit(call, &e)) return STATUS_INVALID;
    bool sound = true;
    for (size_t i = 2; i < call->argc && sound; i++)
        sound = hll_add(&e.editor, hll_mark_of(call->argv[i]));
    if (e.editor.changed && is_paged(&e.hll)) return fail_damaged(call);
    /* Elements before the one that met damage stay added, and a call that fails cannot replay. */
    finish_edit(&e, !sound || turned_dense(&e));
    return sound ? reply_integer(call->reply, e.editor.changed) : fail_damaged(call);
}

static bool prefetch_pfadd(struct prefetch *p) {
    if (p->value.encoding != STRING_FLAT || p->argc < 3) return false;
    struct slice bytes = string_unpaged(&p->value);
    if (hll_has_header(bytes)) hll_prefetch(bytes, p->argv[2]);
    return false;
}

/* Adds all of the call's keys to `sum`. */
static bool merge_keys(struct call *call, struct hll_registers *sum, bool *any_dense) {
    *any_dense = false;
    for (size_t i = 1; i < call->argc; i++) {
        struct hll_key hll;
        if (!read_hll(call, call->argv[i], &hll)) return false;
        if (!hll.key.entry) continue;
        *any_dense |= hll_is_dense(hll.bytes);
        if (!hll_merge_into(sum, hll.bytes)) {
            fail_damaged(call);
            return false;
        }
    }
    return true;
}

static enum status count_union(struct call *call) {
    struct hll_registers sum = {0};
    bool any_dense;
    if (!merge_keys(call, &sum, &any_dense)) return STATUS_INVALID;
    return reply_integer(call->reply, hll_registers_count(&sum));
}

static enum status cmd_pfcount(struct call *call) {
    if (call->argc > 2) return count_union(call);
    struct hll_key hll;
    if (!read_hll(call, call->argv[1], &hll)) return STATUS_INVALID;
    int64_t count = 0;
    if (!hll.key.entry || hll_cached_count(hll.bytes, &count))
        return reply_integer(call->reply, count);

    if (!hll_count(hll.bytes, &count)) return fail_damaged(call);
    if (call_may_write(call)) { /* GET shows the cached count, so storing it is a write. */
        key_begin_edit(call, &hll.key);
        string_write(&hll.key.value, HLL_COUNT_OFFSET, slice_make(&count, sizeof count));
        key_changed(call, &hll.key, EVENT_STRING, NULL);
    }
    return reply_integer(call->reply, count);
}

static enum status cmd_pfmerge(struct call *call) {
    struct hll_registers sum = {0};
    bool any_dense;
    struct edit e;
    if (!merge_keys(call, &sum, &any_dense) || !begin_edit(call, &e)) return STATUS_INVALID;
    hll_store(&e.editor, &sum, any_dense);
    finish_edit(&e, !any_dense && turned_dense(&e));
    return reply_ok(call->reply);
}

static enum status debug_simd(struct call *call) {
    bool is_on = slice_is(call->argv[2], "on");
    if (!is_on && !slice_is(call->argv[2], "off"))
        return call_fail(call, "ERR Argument must be ON or OFF");
    hll_kernels_allow_vectors(is_on);
    return reply_status(call->reply,
                        hll_kernels_best() == &hll_kernels_portable ? "disabled" : "enabled");
}

static enum status debug_decode(struct call *call, struct slice hll) {
    if (hll_is_dense(hll)) return call_fail(call, "ERR HLL encoding is not sparse");
    struct buffer text = {0};
    hll_sparse_describe(slice_after(hll, HLL_HEADER_SIZE), &text);
    reply_bulk(call->reply, buffer_slice(&text));
    buffer_free(&text);
    return STATUS_OK;
}

enum status cmd_pfselftest(struct call *call) {
    const char *fault = hll_self_test();
    return fault ? call_fail(call, "TESTFAILED %s", fault) : reply_ok(call->reply);
}

enum status cmd_pfdebug(struct call *call) {
    struct slice action = call->argv[1];
    if (slice_is(action, "simd")) return debug_simd(call);
    struct edit e;
    if (!key_find(call, call->argv[2], TYPE_STRING, &e.hll.key)) return STATUS_INVALID;
    if (!e.hll.key.entry) return call_fail(call, "ERR The specified key does not exist");
    if (!begin_edit(call, &e)) return STATUS_INVALID;
    if (slice_is(action, "encoding"))
        return reply_status(call->reply, e.was_dense ? "dense" : "sparse");
    if (slice_is(action, "decode")) return debug_decode(call, e.hll.bytes);
    if (!slice_is(action, "todense") && !slice_is(action, "getreg"))
        return call_fail(call, "ERR Unknown PFDEBUG subcommand '%.*s'",
                         SLICE_ARGS(slice_prefix(action, 128)));

    struct hll_registers registers = {0};
    if (!hll_merge_into(&registers, e.hll.bytes)) return fail_damaged(call);
    if (!e.was_dense) hll_store(&e.editor, &registers, true);
    finish_edit(&e, true);
    if (slice_is(action, "todense")) return reply_integer(call->reply, !e.was_dense);
    reply_array(call->reply, HLL_REGISTERS);
    for (size_t i = 0; i < HLL_REGISTERS; i++) reply_integer(call->reply, registers.values[i]);
    return STATUS_OK;
}

static const struct command commands[] = {
    {.name = "pfadd",
     .run = cmd_pfadd,
     .arity = -2,
     .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
     .keys = {KEY_AT(1, KEY_ADDS_TO)},
     .opcode = OP_PFADD,
     .syntax = "key [element]...",
     .summary = "Adds elements to a HyperLogLog, and says whether that changed it.",
     .difference =
         "A damaged value over 64 KiB is never changed; Redis changes it unless it must grow.",
     .prefetch = prefetch_pfadd,
     .prefetch_type = TYPE_STRING},
    {.name = "pfcount",
     .run = cmd_pfcount,
     .arity = -2,
     .flags = CMD_READ | CMD_MAY_WRITE,
     .keys = {KEYS_FROM(1, KEY_RW | KEY_ACCESS)},
     .opcode = OP_PFCOUNT,
     .syntax = "key...",
     .summary = "Estimates how many distinct elements the HyperLogLogs hold between them.",
     .difference = "A sparse value that ends in half a run is damaged; Redis reads on past it."},
    {.name = "pfmerge",
     .run = cmd_pfmerge,
     .arity = -2,
     .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_ADDS_TO | KEY_ACCESS), KEYS_FROM(2, KEY_READS)},
     .opcode = OP_PFMERGE,
     .syntax = "destkey [sourcekey]...",
     .summary = "Adds all the elements of other HyperLogLogs to the first."},
    {0},
};

const struct command_family hyperloglog_family = {"hyperloglog", COMMAND_TABLES(commands)};
