/* Idempotent producers: XADD's IDMP and IDMPAUTO, XCFGSET and XIDMPRECORD. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "engine/commands/stream.h"

static uint64_t rotate_left(uint64_t bits) {
    return bits << 1 | bits >> 63;
}

/* The same bytes as in Redis, so that a producer's receipts hold across a move either way. */
struct slice stream_content_id(struct stream_content_id *room, struct stream_fields fields) {
    XXH128_hash_t sum = {0}, mix = {0};
    XXH3_state_t state;
    for (const struct slice *name = fields.texts; name < fields.texts + 2 * fields.count;
         name += 2) {
        uint8_t name_size[8];
        store_le(name_size, name->size, sizeof name_size);
        XXH3_128bits_reset(&state);
        XXH3_128bits_update(&state, name->data, name->size);
        XXH3_128bits_update(&state, name_size, sizeof name_size);
        XXH3_128bits_update(&state, name[1].data, name[1].size);
        XXH128_hash_t pair = XXH3_128bits_digest(&state);
        sum = (XXH128_hash_t){sum.low64 + pair.low64, sum.high64 + pair.high64};
        mix = (XXH128_hash_t){mix.low64 ^ pair.low64, mix.high64 ^ pair.high64};
    }
    store_le(room->bytes, sum.low64 ^ rotate_left(mix.high64), 8);
    store_le(room->bytes + 8, sum.high64 ^ rotate_left(mix.low64), 8);
    return slice_make(room->bytes, sizeof room->bytes);
}

static struct stream_producers *open_producers(struct stream *s) {
    if (!s->producers) s->producers = stream_producers_new(USUAL_RECEIPT_LIMITS);
    return s->producers;
}

static void set_limits(struct call *call, const struct key *key, struct receipt_limits limits) {
    if (receipt_limits_equal(limits, stream_receipt_limits(stream_of(key)))) return;
    struct stream_producers *p = open_producers(stream_of(key));
    stream_producers_forget_all(p);
    p->limits = limits;
    if (stream_producers_are_blank(p)) {
        stream_producers_free(p);
        stream_of(key)->producers = NULL;
    }
    struct integer_text duration, count;
    CALL_LOG(call, OP_XCFGSET, key->name, SLICE("IDMP-DURATION"),
             integer_text(&duration, limits.duration_s), SLICE("IDMP-MAXSIZE"),
             integer_text(&count, limits.count));
    key_changed_quietly(call, key, EVENT_STREAM, NULL);
}

void stream_apply_settings(struct call *call, const struct key *key) {
    const struct engine_settings *settings = &call->engine->settings;
    if (!stream_call_is_recorded(call))
        set_limits(call, key,
                   (struct receipt_limits){(uint32_t)settings->stream_idmp_duration,
                                           (uint32_t)settings->stream_idmp_maxsize});
}

void stream_note_receipt(struct call *call, const struct key *key, struct receipt receipt) {
    struct stream_producers *p = open_producers(stream_of(key));
    stream_receipt_put(p, receipt);
    p->added++;
    struct stream_id_text id;
    CALL_LOG(call, OP_XIDMPRECORD, key->name, receipt.producer, receipt.message,
             stream_id_text(&id, receipt.id));
}

struct limit_option {
    const char *name, *unit;
    int64_t most;
    uint32_t *value;
    bool is_given;
};

static enum status parse_limit(struct call *call, struct slice arg, struct limit_option *option) {
    int64_t value;
    if (option->is_given) return call_fail(call, "ERR %s specified multiple times", option->name);
    if (!arg_int64(call, arg, &value)) return STATUS_INVALID;
    if (value < 1 || value > option->most)
        return call_fail(call, "ERR %s must be between 1 and %d %s", option->name,
                         (int)option->most, option->unit);
    *option->value = (uint32_t)value;
    option->is_given = true;
    return STATUS_OK;
}

static enum status cmd_xcfgset(struct call *call) {
    struct key key;
    if (!key_edit(call, call->argv[1], TYPE_STREAM, &key)) return STATUS_INVALID;
    if (!key.entry) return call_fail(call, "ERR no such key");
    if (call->argc == 2) return call_fail(call, "ERR At least one parameter must be specified");
    struct receipt_limits limits = stream_receipt_limits(stream_of(&key));
    struct limit_option duration = {"IDMP-DURATION", "seconds", RECEIPT_DURATION_MAX_S,
                                    &limits.duration_s, false},
                        count = {"IDMP-MAXSIZE", "entries", RECEIPT_COUNT_MAX, &limits.count,
                                 false};
    for (size_t i = 2; i < call->argc; i += 2) {
        bool is_duration = slice_is(call->argv[i], "idmp-duration");
        if (i + 1 == call->argc || (!is_duration && !slice_is(call->argv[i], "idmp-maxsize")))
            return call_fail_syntax(call);
        if (parse_limit(call, call->argv[i + 1], is_duration ? &duration : &count) != STATUS_OK)
            return STATUS_INVALID;
    }
    set_limits(call, &key, limits);
    return reply_ok(call->reply);
}

static enum status cmd_xidmprecord(struct call *call) {
    struct receipt receipt = {.producer = call->argv[2], .message = call->argv[3]}, old = receipt;
    if (!arg_stream_id(call, call->argv[4], &receipt.id)) return STATUS_INVALID;
    if (receipt.producer.size == 0) return call_fail(call, "ERR producer ID must be non-empty");
    if (receipt.message.size == 0) return call_fail(call, "ERR idempotent ID must be non-empty");
    struct key key;
    if (!key_edit(call, call->argv[1], TYPE_STREAM, &key)) return STATUS_INVALID;
    const struct stream *s = stream_of(&key);
    struct stream_entry entry;
    if (!s) return call_fail(call, "ERR no such key");
    if (!stream_log_find(&s->log, receipt.id, &entry))
        return call_fail(call, "ERR No such message in stream");
    if (!s->producers || !stream_receipt_find(s->producers, &old, call->engine->now_ms)) {
        stream_note_receipt(call, &key, receipt);
        key_changed_quietly(call, &key, EVENT_STREAM, NULL);
    } else if (!stream_id_equal(old.id, receipt.id)) {
        return call_fail(call,
                         "ERR IID already exists for this producer with a different stream ID");
    }
    return reply_ok(call->reply);
}

/* clang-format off */
const struct command stream_producer_commands[] = {
    {.name = "xcfgset", .run = cmd_xcfgset, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_EDITS)}, .opcode = OP_XCFGSET,
     .syntax = "key [IDMP-DURATION idmp-duration] [IDMP-MAXSIZE idmp-maxsize]",
     .summary = "Sets how long a stream remembers idempotent producers' messages, and how many."},
    {.name = "xidmprecord", .run = cmd_xidmprecord, .arity = 5,
     .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST, .keys = {KEY_AT(1, KEY_EDITS)},
     .opcode = OP_XIDMPRECORD, .syntax = "key pid iid stream-id",
     .summary = "Remembers an entry as a message of an idempotent producer."},
    {0},
};
/* clang-format on */
