#include "server/replication/message.h"

/* A message has the fields of its kind, in this order. The last two take the rest of it. */
enum field {
    LSN = 1 << 0,
    NUMBER = 1 << 1,
    FLAG = 1 << 2,
    ACK = 1 << 3,
    MEMBERSHIP = 1 << 4,
    CHANNEL = 1 << 5,
    PIECE = 1 << 6,
    BYTES = 1 << 7,
};

static const unsigned fields_of[] = {
    [MESSAGE_FOLLOW] = MEMBERSHIP | BYTES,
    [MESSAGE_OFFER] = LSN | BYTES,
    [MESSAGE_REFUSAL] = BYTES,
    [MESSAGE_START] = LSN | FLAG,
    [MESSAGE_LOG] = PIECE,
    [MESSAGE_COMMIT] = LSN,
    [MESSAGE_PUBLISH] = LSN | FLAG | CHANNEL | BYTES,
    [MESSAGE_CHECKPOINT] = NUMBER,
    [MESSAGE_CHUNK] = BYTES,
    [MESSAGE_ACK] = ACK,
    [MESSAGE_QUESTION] = NUMBER | MEMBERSHIP,
    [MESSAGE_ANSWER] = NUMBER | MEMBERSHIP,
};

static void encode_membership(const struct membership *m, struct buffer *out) {
    const struct report *r = &m->report;
    buffer_append_le(out, m->group_id, 8);
    buffer_append_le(out, m->run_id, 8);
    buffer_append_u8(out, m->member);
    buffer_append_varint(out, r->promise.term);
    buffer_append_u8(out, r->promise.nominee);
    buffer_append_u8(out, r->promise.has_state);
    buffer_append_u8(out, (uint8_t)r->phase);
    buffer_append_varint(out, r->view.position.term);
    buffer_append_varint(out, r->view.position.lsn);
    buffer_append_u8(out, r->view.is_linked);
    buffer_append_u8(out, r->view.wants_to_lead);
}

void message_encode(const struct message *m, struct buffer *out) {
    size_t start = out->size;
    unsigned fields = fields_of[m->kind];
    buffer_append_le(out, m->kind, MESSAGE_HEADER_SIZE);
    if (fields & LSN) buffer_append_varint(out, m->lsn);
    if (fields & NUMBER) buffer_append_varint(out, m->number);
    if (fields & FLAG) buffer_append_u8(out, m->flag);
    if (fields & ACK) {
        buffer_append_varint(out, m->ack.lsn);
        buffer_append_varint(out, m->ack.synced_lsn);
        buffer_append_u8(out, m->ack.may_lead);
    }
    if (fields & MEMBERSHIP) encode_membership(&m->membership, out);
    if (fields & CHANNEL) buffer_append_sized(out, m->channel);
    if (fields & PIECE) {
        buffer_append_le(out, m->piece.salt, 8);
        buffer_append_varint(out, m->piece.offset);
        buffer_append(out, m->piece.bytes);
    }
    if (fields & BYTES) buffer_append(out, m->bytes);
    message_extend(out, start);
}

void message_extend(struct buffer *out, size_t start) {
    store_le(out->data + start + 1, out->size - start - MESSAGE_HEADER_SIZE, 4);
}

/* Small enough that sums of a few cannot wrap. */
static uint64_t take_number(struct cursor *in) {
    uint64_t number = cursor_varint(in);
    if (number >= AOF_LSN_LIMIT) cursor_fail(in);
    return number;
}

static void decode_membership(struct cursor *in, struct membership *m) {
    struct report *r = &m->report;
    m->group_id = cursor_u64(in);
    m->run_id = cursor_u64(in);
    m->member = cursor_u8(in);
    r->promise.term = take_number(in);
    r->promise.nominee = cursor_u8(in);
    r->promise.has_state = cursor_u8(in);
    r->phase = cursor_u8(in);
    r->view.position.term = take_number(in);
    r->view.position.lsn = take_number(in);
    r->view.is_linked = cursor_u8(in);
    r->view.wants_to_lead = cursor_u8(in);
    if (r->phase >= GROUP_PHASES) cursor_fail(in);
}

static void decode_body(struct cursor *in, struct message *m) {
    unsigned fields = fields_of[m->kind];
    if (fields & LSN) m->lsn = take_number(in);
    if (fields & NUMBER) m->number = take_number(in);
    if (fields & FLAG) m->flag = cursor_u8(in);
    if (fields & ACK) {
        m->ack.lsn = take_number(in);
        m->ack.synced_lsn = take_number(in);
        m->ack.may_lead = cursor_u8(in);
    }
    if (fields & MEMBERSHIP) decode_membership(in, &m->membership);
    if (fields & CHANNEL) m->channel = cursor_sized(in);
    if (fields & PIECE) {
        m->piece.salt = cursor_u64(in);
        m->piece.offset = take_number(in);
        m->piece.bytes = cursor_take(in, in->left);
    }
    if (fields & BYTES) m->bytes = cursor_take(in, in->left);
}

enum status message_decode(struct slice bytes, struct message *m, size_t *size) {
    struct cursor in = cursor_over(bytes);
    uint8_t kind = cursor_u8(&in);
    uint32_t body_size = cursor_u32(&in);
    if (in.failed) return STATUS_NOT_FOUND;
    if (kind < MESSAGE_FOLLOW || kind >= COUNT_OF(fields_of) || body_size > MESSAGE_SIZE_MAX)
        return STATUS_DAMAGED;
    if (body_size > in.left) return STATUS_NOT_FOUND;
    in.left = body_size;
    *m = (struct message){.kind = kind};
    *size = MESSAGE_HEADER_SIZE + body_size;
    decode_body(&in, m);
    return cursor_finished(&in) ? STATUS_OK : STATUS_DAMAGED;
}
