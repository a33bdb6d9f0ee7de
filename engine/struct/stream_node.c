#include "engine/struct/stream_node.h"

#include "base/data.h"
#include "engine/struct/listpack.h"

enum {
    OFFSET_SIZE = sizeof(uint32_t),
    FIRST_ENTRY_OVERHEAD = 16, /* enough for the count of names, and mostly for all else */
};

#define NODE_MAX_SIZE GIB /* With one entry more, offsets still fit 32 bits. */

size_t stream_entry_size(struct stream_fields fields) {
    size_t size = 0;
    for (size_t i = 0; i < 2 * fields.count; i++) size += fields.texts[i].size;
    return size;
}

static size_t listpack_integer_size(uint64_t value) {
    return value < 128 ? 2 : element_encoded_size(element_of_integer((int64_t)value));
}

static size_t listpack_text_size(struct slice text) {
    return element_encoded_size(element_of(text));
}

/* Where the offset of the `slot`th entry from the back is kept. */
static uint8_t *offset_place(const struct stream_node *n, size_t slot) {
    return n->bytes + n->capacity - (slot + 1) * OFFSET_SIZE;
}

static const uint8_t *entry_start(const struct stream_node *n, size_t index) {
    return n->bytes + load_le(offset_place(n, n->first + index), OFFSET_SIZE);
}

static size_t needed_size(const struct stream_node *n) {
    return n->used + (size_t)n->end * OFFSET_SIZE;
}

/* Gives `n` a new block with the contents of `from`, which may be a copy of `n`. */
static void fill_block(struct stream_node *n, const struct stream_node *from, size_t size) {
    n->capacity = (uint32_t)mem_good_size(size);
    n->bytes = data_alloc(n->capacity);
    if (!from->bytes) return;
    size_t offsets_size = (size_t)n->end * OFFSET_SIZE;
    memcpy(n->bytes, from->bytes, n->used);
    memcpy(n->bytes + n->capacity - offsets_size, from->bytes + from->capacity - offsets_size,
           offsets_size);
}

static void resize(struct stream_node *n, size_t size) {
    struct stream_node old = *n;
    fill_block(n, &old, size);
    data_free(old.bytes);
}

static uint8_t *reserve(struct stream_node *n, size_t extra) {
    size_t needed = needed_size(n) + extra;
    if (UNLIKELY(needed > n->capacity)) resize(n, MAX(needed, MIN(2 * needed_size(n), GIB)));
    return n->bytes + n->used;
}

/* Of every `step`th text. */
static size_t strings_size(const struct slice *texts, size_t count, size_t step) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += varint_size(texts[i * step].size) + texts[i * step].size;
    return size;
}

static bool has_names(const struct stream_node *n, struct stream_fields fields) {
    uint64_t count;
    const uint8_t *at = load_varint(n->bytes, &count);
    if (count != fields.count) return false;
    for (size_t i = 0; i < count; i++)
        if (!slice_equal(stream_take_string(&at), fields.texts[2 * i])) return false;
    return true;
}

static void add_entry(struct stream_node *n, struct stream_id id, struct stream_fields fields) {
    struct stream_id base = stream_node_base(n);
    bool shared = has_names(n, fields);
    const struct slice *texts = fields.texts + shared;
    size_t count = shared ? fields.count : 2 * fields.count, step = shared ? 2 : 1;
    size_t own_names = shared ? 0 : fields.count;

    size_t head_size =
        varint_size(id.ms - base.ms) + varint_size(id.sequence) + varint_size(own_names);
    uint8_t *to = reserve(n, head_size + strings_size(texts, count, step) + OFFSET_SIZE);
    store_le(offset_place(n, n->end++), n->used, OFFSET_SIZE);
    to = store_varint(store_varint(store_varint(to, id.ms - base.ms), id.sequence), own_names);

    /* In a listpack: flags, the ID less the base, any count of names, the texts, and a count of
     * all these. */
    size_t packed = listpack_integer_size(0) + listpack_integer_size(id.ms - base.ms) +
                    listpack_integer_size(id.sequence - base.sequence) +
                    (shared ? 0 : listpack_integer_size(own_names)) +
                    listpack_integer_size(3 + !shared + count);
    for (size_t i = 0; i < count; i++) {
        to = store_sized(to, texts[i * step]);
        packed += listpack_text_size(texts[i * step]);
    }
    n->used = (uint32_t)(to - n->bytes);
    n->listpack_size += (uint32_t)packed;
    n->last_id = id;
    n->added++;
}

struct stream_node *stream_node_new(struct stream_id id, struct stream_fields fields,
                                    size_t expected_size) {
    struct stream_node *n = stream_part_numbered(sizeof *n, id);
    size_t least = FIRST_ENTRY_OVERHEAD + strings_size(fields.texts, 2 * fields.count, 1);
    uint8_t *to = store_varint(reserve(n, MAX(least, expected_size)), fields.count);
    size_t packed =
        LISTPACK_EMPTY_SIZE + listpack_integer_size(fields.count) + listpack_integer_size(0);
    for (size_t i = 0; i < fields.count; i++) {
        to = store_sized(to, fields.texts[2 * i]);
        packed += listpack_text_size(fields.texts[2 * i]);
    }
    n->used = (uint32_t)(to - n->bytes);
    n->listpack_size = (uint32_t)packed;
    add_entry(n, id, fields);
    return n;
}

struct stream_node *stream_node_copy(const struct stream_node *n) {
    struct stream_node *copy = stream_part_numbered(sizeof *n, stream_node_base(n));
    *copy = *n;
    copy->previous = copy->next = NULL;
    fill_block(copy, n, needed_size(n));
    return copy;
}

void stream_node_free(struct stream_node *n) {
    data_free(n->bytes);
    data_free(n);
}

size_t stream_node_memory(const struct stream_node *n) {
    return data_size(n) + n->capacity;
}

bool stream_node_append(struct stream_node *n, struct stream_limits limits, struct stream_id id,
                        struct stream_fields fields) {
    if (limits.node_entries && n->added >= limits.node_entries) return false;
    size_t count = stream_node_count(n), size = stream_entry_size(fields);
    size_t packed =
        n->listpack_size + listpack_integer_size(count) + listpack_integer_size(n->added - count);
    if (limits.node_bytes && packed + size >= limits.node_bytes) return false;
    if (MAX(packed, needed_size(n)) + size >= NODE_MAX_SIZE) return false;
    add_entry(n, id, fields);
    return true;
}

void stream_node_shrink(struct stream_node *n) {
    if (mem_good_size(needed_size(n)) < n->capacity) resize(n, needed_size(n));
}

void stream_node_remove(struct stream_node *n, size_t index) {
    uint8_t *place = offset_place(n, n->first + index);
    size_t after = stream_node_count(n) - 1 - index;
    if (index <= after) {
        memmove(place, place + OFFSET_SIZE, index * OFFSET_SIZE);
        n->first++;
    } else {
        uint8_t *last = offset_place(n, --n->end);
        memmove(last + OFFSET_SIZE, last, after * OFFSET_SIZE);
    }
}

static const uint8_t *read_id(const uint8_t *at, uint64_t base_ms, struct stream_id *id) {
    at = load_varint(load_varint(at, &id->ms), &id->sequence);
    id->ms += base_ms;
    return at;
}

void stream_node_read(const struct stream_node *n, size_t index, struct stream_entry *entry) {
    const uint8_t *at = read_id(entry_start(n, index), stream_node_base(n).ms, &entry->id);
    uint64_t count;
    entry->values = load_varint(at, &count);
    entry->names = count ? NULL : load_varint(n->bytes, &count);
    entry->field_count = count;
}

size_t stream_node_count_below(const struct stream_node *n, struct stream_id id, bool or_equal) {
    uint64_t base_ms = stream_node_base(n).ms;
    size_t low = 0, high = stream_node_count(n);
    while (low < high) {
        size_t middle = (low + high) / 2;
        struct stream_id found;
        read_id(entry_start(n, middle), base_ms, &found);
        if (or_equal ? !stream_id_less(id, found) : stream_id_less(found, id))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct slice through_strings(const uint8_t *start, const uint8_t *strings, size_t count) {
    while (count-- > 0) stream_take_string(&strings);
    return slice_make(start, (size_t)(strings - start));
}

static struct slice entry_bytes(const struct stream_node *n, size_t index) {
    struct stream_entry entry;
    stream_node_read(n, index, &entry);
    return through_strings(entry_start(n, index), entry.values,
                           entry.field_count * (entry.names ? 1 : 2));
}

static void save_remaining_entries(const struct stream_node *n, struct buffer *out) {
    uint64_t name_count;
    const uint8_t *first_name = load_varint(n->bytes, &name_count);
    struct slice names = through_strings(n->bytes, first_name, name_count);
    size_t size = names.size;
    for (size_t i = 0; i < stream_node_count(n); i++) size += entry_bytes(n, i).size;
    buffer_append_varint(out, size);
    buffer_append(out, names);
    for (size_t i = 0; i < stream_node_count(n); i++) buffer_append(out, entry_bytes(n, i));
}

void stream_node_save(const struct stream_node *n, struct buffer *out) {
    buffer_append_stream_id(out, stream_node_base(n));
    buffer_append_stream_id(out, n->last_id);
    buffer_append_varint(out, n->added);
    buffer_append_varint(out, n->listpack_size);
    buffer_append_varint(out, stream_node_count(n));
    if (stream_node_count(n) == n->added)
        buffer_append_sized(out, slice_make(n->bytes, n->used));
    else
        save_remaining_entries(n, out);
}

static void skip_strings(struct cursor *in, uint64_t count) {
    for (; count > 0 && !in->failed; count--) cursor_sized(in);
}

/* Checks the node's bytes, and notes where each of its `end` entries starts. */
static bool find_entries(struct stream_node *n) {
    struct cursor in = cursor_over(slice_make(n->bytes, n->used));
    struct stream_id base = stream_node_base(n), least = base, id = base;
    uint64_t name_count = cursor_varint(&in);
    skip_strings(&in, name_count);
    for (size_t i = 0; i < n->end; i++) {
        store_le(offset_place(n, i), n->used - in.left, OFFSET_SIZE);
        id = cursor_stream_id(&in);
        id.ms += base.ms; /* If this wraps, it falls below the base. */
        uint64_t own_names = cursor_varint(&in);
        skip_strings(&in, own_names);
        skip_strings(&in, own_names ? own_names : name_count);
        if (in.failed || (i ? !stream_id_less(least, id) : stream_id_less(id, least))) return false;
        least = id;
    }
    return name_count > 0 && cursor_finished(&in) && !stream_id_less(n->last_id, id);
}

struct stream_node *stream_node_load(struct cursor *in) {
    struct stream_id base = cursor_stream_id(in);
    struct stream_id last_id = cursor_stream_id(in);
    uint64_t added = cursor_varint(in);
    uint64_t listpack_size = cursor_varint(in);
    uint64_t count = cursor_varint(in);
    struct slice bytes = cursor_sized(in);
    if (in->failed || stream_id_is_zero(base) || count == 0 || count > bytes.size) return NULL;
    size_t size = bytes.size + count * OFFSET_SIZE;
    if (added < count || added > NODE_MAX_SIZE || MAX(size, listpack_size) > 3 * GIB) return NULL;

    struct stream_node *n = stream_part_numbered(sizeof *n, base);
    slice_copy(reserve(n, size), bytes);
    n->last_id = last_id;
    n->used = (uint32_t)bytes.size;
    n->end = (uint32_t)count;
    n->added = (uint32_t)added;
    n->listpack_size = (uint32_t)listpack_size;
    if (find_entries(n)) return n;
    stream_node_free(n);
    return NULL;
}
