/* A ziplist is a u32 size, the u32 offset of its last entry, a u16 count, entries and the byte 255.
 * An entry is the size of the one before it (a byte, or 254 and a u32) and then one of
 *
 *   00xxxxxx, 01xxxxxx xxxxxxxx, 0x80 u32    a string's size, big-endian, and its bytes
 *   0xfe, 0xc0, 0xf0, 0xd0, 0xe0             a little-endian integer of 1, 2, 3, 4 or 8 bytes
 *   0xf1 to 0xfd                             0 to 12
 *
 * A zipmap is a byte that counts its fields unless it is 254, the fields and the byte 255. A field
 * is the size of its name, the name, the size of its value, a byte that counts the spare bytes
 * after the value, the value and those. A size is a byte, or 254 and a u32. */
#include "engine/rdb/packed.h"

#include "engine/struct/intset.h"

enum { END_BYTE = 255, UNCOUNTED = 65535, LONG_SIZE = 254, ZIPMAP_UNCOUNTED = 254 };

static bool require(struct packed *p, bool condition) {
    static const char *const faults[] = {[PACKING_ZIPMAP] = "a zipmap is malformed",
                                         [PACKING_ZIPLIST] = "a ziplist is malformed",
                                         [PACKING_LISTPACK] = "a listpack is malformed",
                                         [PACKING_INTSET] = "an intset is malformed"};
    return wire_require(p->wire, condition && !p->in.failed, faults[p->packing]);
}

struct packed packed_open(struct wire *w, enum packing packing, struct slice bytes) {
    struct packed p = {.wire = w, .packing = packing, .bytes = bytes, .in = cursor_over(bytes)};
    if (packing == PACKING_INTSET) {
        const struct intset *set = intset_view(bytes);
        cursor_take(&p.in, INTSET_HEADER_SIZE);
        if (require(&p, set != NULL)) p.stated_count = intset_count(set);
        return p;
    }
    size_t size = bytes.size, count;
    if (packing == PACKING_ZIPMAP) {
        size_t fields = cursor_u8(&p.in);
        count = fields == ZIPMAP_UNCOUNTED ? 0 : 2 * fields;
        p.is_counted = fields != ZIPMAP_UNCOUNTED;
    } else {
        size = cursor_u32(&p.in);
        if (packing == PACKING_ZIPLIST) cursor_u32(&p.in);
        count = cursor_le(&p.in, 2);
        p.is_counted = count != UNCOUNTED;
    }
    if (!require(&p, size == bytes.size && count < p.in.left && bytes.data[size - 1] == END_BYTE))
        return p;
    p.stated_count = count;
    p.in.left--;
    return p;
}

bool packed_has_more(struct packed *p) {
    if (!wire_ok(p->wire)) return false;
    if (p->in.left > 0) return true;
    require(p, p->count == p->stated_count || !p->is_counted);
    if (p->packing == PACKING_ZIPLIST)
        require(p, load_le(p->bytes.data + 4, 4) == p->bytes.size - 1 - p->previous_size);
    return false;
}

static struct element take_integer(struct cursor *in, size_t width) {
    return element_of_integer(sign_extend(cursor_le(in, width), 8 * (unsigned)width));
}

static struct element take_string(struct cursor *in, size_t size) {
    struct slice text = cursor_take(in, size);
    return (struct element){.data = text.data, .size = text.size};
}

static struct element take_ziplist_content(struct cursor *in) {
    size_t tag = cursor_u8(in);
    if (tag < 0x40) return take_string(in, tag);
    if (tag < 0x80) return take_string(in, (tag - 0x40) << 8 | cursor_u8(in));
    if (tag >= 0xf1 && tag <= 0xfd) return element_of_integer((int64_t)tag - 0xf1);
    switch (tag) {
    case 0x80: return take_string(in, cursor_be(in, 4));
    case 0xfe: return take_integer(in, 1);
    case 0xc0: return take_integer(in, 2);
    case 0xf0: return take_integer(in, 3);
    case 0xd0: return take_integer(in, 4);
    case 0xe0: return take_integer(in, 8);
    default: cursor_fail(in); return element_of_integer(0);
    }
}

static size_t take_size(struct cursor *in) {
    uint8_t first = cursor_u8(in);
    if (first == END_BYTE) cursor_fail(in);
    return first == LONG_SIZE ? cursor_u32(in) : first;
}

static struct element take_from_zipmap(struct packed *p) {
    bool is_value = p->count % 2 == 0;
    size_t size = take_size(&p->in), spare_size = is_value ? cursor_u8(&p->in) : 0;
    struct element e = take_string(&p->in, size);
    cursor_take(&p->in, spare_size);
    require(p, true);
    return e;
}

static struct element take_from_ziplist(struct packed *p) {
    size_t left = p->in.left, previous_size = take_size(&p->in);
    struct element e = take_ziplist_content(&p->in);
    require(p, previous_size == p->previous_size);
    p->previous_size = left - p->in.left;
    return e;
}

static struct element take_listpack_content(struct cursor *in) {
    size_t tag = cursor_u8(in);
    if (tag < ELEMENT_TAG_STRING6) return element_of_integer((int64_t)tag);
    if (tag < ELEMENT_TAG_INT13) return take_string(in, tag - ELEMENT_TAG_STRING6);
    if (tag < ELEMENT_TAG_STRING12)
        return element_of_integer(sign_extend(tag << 8 | cursor_u8(in), 13));
    if (tag < ELEMENT_TAG_STRING32)
        return take_string(in, (tag - ELEMENT_TAG_STRING12) << 8 | cursor_u8(in));
    if (tag == ELEMENT_TAG_STRING32) return take_string(in, cursor_u32(in));
    if (tag <= ELEMENT_TAG_INT64) return take_integer(in, element_integer_width((uint8_t)tag));
    cursor_fail(in);
    return element_of_integer(0);
}

static struct element take_from_listpack(struct packed *p) {
    size_t left = p->in.left;
    struct element e = take_listpack_content(&p->in);
    size_t size = left - p->in.left, trailer_size = element_trailer_size(size);
    uint8_t byte = cursor_u8(&p->in);
    /* Redis 7.4 and earlier give the sizes 2^14 - 1, 2^21 - 1 and 2^28 - 1 a leading zero. */
    if (byte == 0 && size > 127 && varint_size(size + 1) > trailer_size) trailer_size++;
    size_t stated_size = byte;
    for (size_t i = 1; i < trailer_size; i++) {
        byte = cursor_u8(&p->in);
        require(p, byte & 0x80);
        stated_size = stated_size << 7 | (byte & 0x7f);
    }
    require(p, stated_size == size);
    return e;
}

struct element packed_take(struct packed *p) {
    if (!wire_require(p->wire, p->in.left > 0, "an element is missing"))
        return element_of_integer(0);
    p->count++;
    switch (p->packing) {
    case PACKING_ZIPMAP: return take_from_zipmap(p);
    case PACKING_ZIPLIST: return take_from_ziplist(p);
    case PACKING_LISTPACK: return take_from_listpack(p);
    default: return take_integer(&p->in, load_le(p->bytes.data, 4));
    }
}

struct slice packed_take_text(struct packed *p, struct integer_text *room) {
    return element_text(packed_take(p), room);
}

int64_t packed_take_integer(struct packed *p) {
    struct element e = packed_take(p);
    if (e.data) e = element_of(slice_make(e.data, e.size));
    return wire_require(p->wire, element_is_integer(e), "an element is no integer") ? e.integer : 0;
}
