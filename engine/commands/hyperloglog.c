/* HyperLogLogs, which are strings in the format of engine/struct/hll.h.
 *
 * When one turns dense depends on a setting. So replay lets a sparse one grow without limit, and a
 * call that turned one dense is logged as the value that it left. */
#include "engine/commands/call.h"
#include "engine/commands/families.h"
#include "engine/keyspace/string_value.h"
#include "engine/struct/hll.h"

_Static_assert(HLL_MAX_SIZE + HLL_REGISTERS <= STRING_FLAT_MAX, "adding never makes one paged");

static enum status fail_damaged(struct call *call) {
    return call_fail(call, "INVALIDOBJ Corrupted HLL object detected");
}

static struct slice flat_bytes(const struct value *v) {
    return slice_make(string_bytes(v), string_size(v));
}

/* Fails the call unless the key, a string, is missing or starts like a HyperLogLog. */
static bool check_header(struct call *call, const struct key *key) {
    if (!key->entry) return true;
    if (string_size(&key->value) <= HLL_MAX_SIZE) {
        if (hll_has_header(flat_bytes(&key->value))) return true;
    } else {
        uint8_t header[HLL_HEADER_SIZE];
        string_read(&key->value, 0, sizeof header, header);
        if (hll_has_header(slice_make(header, sizeof header))) {
            fail_damaged(call);
            return false;
        }
    }
    call_fail(call, "WRONGTYPE Key is not a valid HyperLogLog string value.");
    return false;
}

struct open_hll {
    struct call *call;
    struct key key;
    struct hll_editor editor;
    bool was_dense;
};

static uint8_t *edit_key(void *owner, size_t size) {
    struct open_hll *hll = owner;
    if (size != hll->editor.bytes.size || hll->key.value.encoding == STRING_INLINE)
        key_resize_string(hll->call, &hll->key, size);
    return string_bytes(&hll->key.value);
}

/* Opens the call's first key for editing, and creates it if it is missing. */
static bool open_hll(struct call *call, struct open_hll *hll) {
    if (!key_edit(call, call->argv[1], TYPE_STRING, &hll->key) || !check_header(call, &hll->key))
        return false;
    bool is_new = !hll->key.entry;
    if (is_new) {
        key_resize_string(call, &hll->key, hll_empty().size);
        string_write(&hll->key.value, 0, hll_empty());
    }
    const struct engine *engine = call->engine;
    hll->call = call;
    hll->editor = (struct hll_editor){
        .bytes = flat_bytes(&hll->key.value),
        .sparse_max_bytes =
            engine->replaying ? SIZE_MAX : (size_t)engine->settings.hll_sparse_max_bytes,
        .edit = edit_key,
        .owner = hll,
        .changed = is_new,
    };
    hll->was_dense = hll_is_dense(hll->editor.bytes);
    return true;
}

static bool turned_dense(const struct open_hll *hll) {
    return !hll->was_dense && hll_is_dense(hll->editor.bytes);
}

static void finish_edit(struct open_hll *hll, bool log_value) {
    if (!hll->editor.changed) return;
    if (log_value) CALL_LOG(hll->call, OP_SET, hll->key.name, hll->editor.bytes, SLICE("KEEPTTL"));
    key_changed(hll->call, &hll->key, EVENT_STRING, "pfadd");
}

static enum status cmd_pfadd(struct call *call) {
    struct open_hll hll;
    if (!open_hll(call, &hll)) return STATUS_INVALID;
    bool sound = true;
    for (size_t i = 2; i < call->argc && sound; i++)
        sound = hll_add(&hll.editor, hll_mark_of(call->argv[i]));
    /* Elements before the one that met damage stay added, and a call that fails cannot replay. */
    finish_edit(&hll, !sound || turned_dense(&hll));
    return sound ? reply_integer(call->reply, hll.editor.changed) : fail_damaged(call);
}

static bool prefetch_pfadd(struct prefetch *p) {
    if (p->value.encoding != STRING_FLAT || p->argc < 3) return false;
    struct slice bytes = flat_bytes(&p->value);
    if (hll_has_header(bytes)) hll_prefetch(bytes, p->argv[2]);
    return false;
}

/* Adds all of the call's keys to `sum`. */
static bool merge_keys(struct call *call, struct hll_registers *sum, bool *any_dense) {
    *any_dense = false;
    for (size_t i = 1; i < call->argc; i++) {
        struct key key;
        if (!key_read(call, call->argv[i], TYPE_STRING, &key) || !check_header(call, &key))
            return false;
        if (!key.entry) continue;
        *any_dense |= hll_is_dense(flat_bytes(&key.value));
        if (!hll_merge_into(sum, flat_bytes(&key.value))) {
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
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_STRING, &key) || !check_header(call, &key))
        return STATUS_INVALID;
    int64_t count = 0;
    if (!key.entry || hll_cached_count(flat_bytes(&key.value), &count))
        return reply_integer(call->reply, count);

    if (!hll_count(flat_bytes(&key.value), &count)) return fail_damaged(call);
    if (call_may_write(call)) { /* GET shows the cached count, so storing it is a write. */
        key_begin_edit(call, &key);
        string_write(&key.value, HLL_COUNT_OFFSET, slice_make(&count, sizeof count));
        key_changed(call, &key, EVENT_STRING, NULL);
    }
    return reply_integer(call->reply, count);
}

static enum status cmd_pfmerge(struct call *call) {
    struct hll_registers sum = {0};
    bool any_dense;
    struct open_hll hll;
    if (!merge_keys(call, &sum, &any_dense) || !open_hll(call, &hll)) return STATUS_INVALID;
    hll_store(&hll.editor, &sum, any_dense);
    finish_edit(&hll, !any_dense && turned_dense(&hll));
    return reply_ok(call->reply);
}

static const struct command commands[] = {
    {"pfadd", cmd_pfadd, -2, CMD_WRITE | CMD_GROWS | CMD_FAST, KEYS_FIRST, OP_PFADD,
     .syntax = "key [element]...",
     .summary = "Adds elements to a HyperLogLog, and says whether that changed it.",
     .difference = "A sparse value that is longer than any sound one is refused as damaged at "
                   "once; Redis notices only when it reads that far.",
     .prefetch = prefetch_pfadd, .prefetch_type = TYPE_STRING},
    {"pfcount", cmd_pfcount, -2, CMD_READ, KEYS_ALL, OP_PFCOUNT, .syntax = "key...",
     .summary = "Estimates how many distinct elements the HyperLogLogs hold between them.",
     .difference = "A sparse value that ends in half a run is damaged; Redis reads on past it."},
    {"pfmerge", cmd_pfmerge, -2, CMD_WRITE | CMD_GROWS, KEYS_ALL, OP_PFMERGE,
     .syntax = "destkey [sourcekey]...",
     .summary = "Adds all the elements of other HyperLogLogs to the first."},
    {0},
};

const struct command_family hyperloglog_family = {"hyperloglog", COMMAND_TABLES(commands)};
