#include "engine/types/string_value.h"

#include <assert.h>

#include "base/data.h"
#include "base/integer.h"
#include "engine/struct/packed_string.h"
#include "engine/struct/paged_string.h"
#include "engine/types/string_version.h"

enum { EMBSTR_MAX = 44 };

static struct value flat_new(size_t size) {
    return (struct value){
        .object = flat_string_new(size), .type = TYPE_STRING, .encoding = STRING_FLAT};
}

static struct value paged_new(struct slice bytes) {
    struct paged_string *paged = paged_string_new();
    paged_string_write(paged, 0, bytes);
    return (struct value){.object = paged, .type = TYPE_STRING, .encoding = STRING_PAGED};
}

struct value string_make(struct slice bytes) {
    if (LIKELY(bytes.size <= STRING_INLINE_MAX))
        return (struct value){.object = bytes.size ? (void *)bytes.data : "",
                              .type = TYPE_STRING,
                              .encoding = STRING_INLINE,
                              .inline_size = (uint16_t)bytes.size};
    if (bytes.size > STRING_FLAT_MAX) return paged_new(bytes);
    struct value v = flat_new(bytes.size);
    memcpy(string_bytes(&v), bytes.data, bytes.size);
    return v;
}

size_t string_size(const struct value *v) {
    if (v->encoding == STRING_PAGED) return paged_string_size(v->object);
    if (v->encoding == STRING_PACKED) return packed_string_size(v->object);
    return v->encoding == STRING_FLAT ? flat_string_size(v->object) : v->inline_size;
}

struct slice string_flatten(const struct value *v, struct buffer *scratch) {
    if (v->encoding <= STRING_FLAT) return string_unpaged(v);
    scratch->size = 0;
    string_read(v, 0, string_size(v), buffer_extend(scratch, string_size(v)));
    return buffer_slice(scratch);
}

void string_read(const struct value *v, size_t offset, size_t size, uint8_t *out) {
    if (v->encoding == STRING_PAGED)
        paged_string_read(v->object, offset, out, size);
    else if (v->encoding == STRING_PACKED)
        packed_string_read(v->object, offset, out, size);
    else
        slice_copy(out, slice_make(string_bytes(v) + offset, size));
}

static struct version *string_version(const struct value *v) {
    return v->encoding == STRING_PAGED ? *paged_string_version(v->object) : NULL;
}

void string_write(struct value *v, size_t offset, struct slice bytes) {
    assert(!string_is_pinned(v) && !string_is_packed(v));
    if (UNLIKELY(string_version(v))) string_version_note(string_version(v), offset, bytes.size);
    if (v->encoding == STRING_PAGED)
        paged_string_write(v->object, offset, bytes);
    else
        slice_copy(string_bytes(v) + offset, bytes);
}

static void string_free(struct value *v) {
    if (v->encoding == STRING_PAGED) paged_string_free(v->object);
    if (v->encoding == STRING_PACKED) packed_string_free(v->object);
    if (v->encoding == STRING_FLAT) flat_string_free(v->object);
}

struct value string_resize_apart(struct value v, size_t size) {
    assert(v.encoding != STRING_PACKED);
    if (v.encoding != STRING_PAGED && size > STRING_FLAT_MAX) {
        struct value paged = paged_new(string_unpaged(&v));
        string_free(&v);
        v = paged;
    }
    size_t old_size = string_size(&v);
    if (v.encoding == STRING_PAGED) {
        assert(size >= old_size);
        paged_string_grow(v.object, size);
        return v;
    }
    if (string_is_inline(&v)) {
        struct value flat = flat_new(size);
        string_read(&v, 0, MIN(size, old_size), string_bytes(&flat));
        v = flat;
    } else {
        v.object = flat_string_resize(v.object, size);
    }
    if (size > old_size) memset(string_bytes(&v) + old_size, 0, size - old_size);
    return v;
}

static const char *string_encoding_name(const struct value *v) {
    int64_t number;
    if (v->encoding != STRING_INLINE || v->inline_size > EMBSTR_MAX) return "raw";
    return parse_int64(string_unpaged(v), &number) ? "int" : "embstr";
}

/* A paged string counts its pages, which is what freeing it costs. */
static size_t string_count(const struct value *v) {
    if (v->encoding != STRING_PAGED) return 1;
    return 1 + paged_string_memory(v->object) / PAGED_STRING_PAGE_SIZE;
}

static size_t string_memory(const struct value *v) {
    if (v->encoding == STRING_PAGED) return paged_string_memory(v->object);
    return string_is_inline(v) ? 0 : data_size(v->object);
}

bool string_may_pack(const struct value *v) {
    if (v->encoding == STRING_FLAT) return string_size(v) > STRING_INLINE_MAX;
    return v->encoding == STRING_PAGED && string_size(v) > STRING_FLAT_MAX &&
           string_size(v) <= STRING_PACKED_MAX;
}

size_t string_own_memory(const struct value *v, bool is_in_twins) {
    if (v->encoding == STRING_PAGED) return paged_string_own_memory(v->object, is_in_twins);
    return string_memory(v);
}

bool string_pack(const struct value *v, size_t own_bytes, struct value *packed) {
    struct buffer scratch = {0};
    /* A saving of less than a quarter is not worth slower reads. */
    size_t most_bytes = MIN(own_bytes, string_size(v)) / 4 * 3;
    *packed = (struct value){.object = packed_string_new(string_flatten(v, &scratch), most_bytes),
                             .type = TYPE_STRING,
                             .encoding = STRING_PACKED};
    buffer_free(&scratch);
    return packed->object != NULL;
}

struct value string_unpack(const struct value *v) {
    struct buffer scratch = {0};
    struct value plain = string_make(string_flatten(v, &scratch));
    buffer_free(&scratch);
    return plain;
}

bool string_is_movable(const struct value *v) {
    return string_is_packed(v) || (v->encoding == STRING_FLAT && !string_is_pinned(v));
}

bool string_is_one_chunk(const struct value *v) {
    if (v->encoding == STRING_PACKED) return string_size(v) <= STRING_FLAT_MAX;
    return v->encoding != STRING_PAGED;
}

static struct value string_copy(const struct value *v, const struct value_env *env) {
    (void)env;
    struct value copy = *v;
    if (v->encoding == STRING_PAGED) copy.object = paged_string_copy(v->object);
    if (v->encoding == STRING_PACKED) copy.object = packed_string_copy(v->object);
    return v->encoding == STRING_FLAT ? string_make(string_unpaged(v)) : copy;
}

static struct paged_run page_at(const struct value *v, size_t offset) {
    size_t size = string_size(v);
    if (v->encoding == STRING_PAGED) return paged_string_run(v->object, offset, size);
    return (struct paged_run){string_bytes(v) + offset,
                              MIN(size - offset, (size_t)PAGED_STRING_PAGE_SIZE)};
}

static bool is_all_zero(struct paged_run run) {
    return !run.data || slice_is_all_zero(slice_make(run.data, run.size));
}

static uint64_t digest_plain(const struct value *v) {
    uint64_t digest = digest_integer(0, string_size(v));
    for (size_t offset = 0; offset < string_size(v);) {
        struct paged_run run = page_at(v, offset);
        if (!is_all_zero(run))
            digest = digest_bytes(digest_integer(digest, offset), slice_make(run.data, run.size));
        offset += run.size;
    }
    return digest;
}

static uint64_t string_digest(const struct value *v) {
    if (v->encoding != STRING_PACKED) return digest_plain(v);
    struct value plain = string_unpack(v);
    uint64_t digest = digest_plain(&plain);
    string_free(&plain);
    return digest;
}

void string_save_paged_start(size_t size, struct buffer *out) {
    buffer_append_u8(out, STRING_PAGED);
    buffer_append_varint(out, size);
}

void string_save_run(size_t offset, struct paged_run run, struct buffer *out) {
    if (is_all_zero(run)) return;
    buffer_append_varint(out, offset);
    buffer_append_sized(out, slice_make(run.data, run.size));
}

/* Saves one piece as the pages that it was made from. */
static bool save_packed_piece(const struct value *v, struct save_cursor *at, struct buffer *out) {
    uint8_t piece[PACKED_STRING_PIECE_SIZE];
    size_t size = MIN(string_size(v) - at->done, sizeof piece);
    string_read(v, at->done, size, piece);
    string_save_paged_start(string_size(v), out);
    for (size_t i = 0; i < size; i += PAGED_STRING_PAGE_SIZE) {
        struct paged_run run = {piece + i, MIN(size - i, (size_t)PAGED_STRING_PAGE_SIZE)};
        string_save_run(at->done + i, run, out);
    }
    at->done += size;
    return at->done == string_size(v);
}

static bool string_save(const struct value *v, struct save_cursor *at, size_t budget,
                        struct buffer *out) {
    if (UNLIKELY(v->encoding == STRING_PACKED)) {
        if (!string_is_one_chunk(v)) return save_packed_piece(v, at, out);
        buffer_append_u8(out, STRING_FLAT);
        string_read(v, 0, string_size(v), buffer_extend(out, string_size(v)));
        return true;
    }
    if (v->encoding != STRING_PAGED) {
        buffer_append_u8(out, v->encoding);
        buffer_append(out, string_unpaged(v));
        return true;
    }
    size_t size = string_size(v), start = out->size;
    string_save_paged_start(size, out);
    do {
        if (at->done == size) break;
        struct paged_run run = page_at(v, at->done);
        string_save_run(at->done, run, out);
        at->done += run.size;
    } while (out->size - start < budget);
    return at->done == size;
}

static bool load_pages(struct value *v, struct cursor *in) {
    uint64_t size = cursor_varint(in);
    if (size > STRING_SIZE_MAX) return false;
    if (!v->object) {
        *v = paged_new((struct slice){0});
        paged_string_grow(v->object, size);
    }
    if (v->encoding != STRING_PAGED || size != string_size(v)) return false;
    while (in->left) {
        uint64_t offset = cursor_varint(in);
        struct slice bytes = cursor_sized(in);
        if (in->failed || offset > size || bytes.size > size - offset) return false;
        string_write(v, offset, bytes);
    }
    return !in->failed;
}

static bool string_load(struct value *v, struct cursor *in, size_t size_hint,
                        const struct value_env *env) {
    (void)size_hint, (void)env;
    uint8_t encoding = cursor_u8(in);
    if (encoding == STRING_PAGED) return load_pages(v, in);
    if (in->failed || encoding > STRING_PAGED || v->object) return false;
    *v = string_make(cursor_take(in, in->left));
    if (string_is_inline(v) && encoding != STRING_INLINE) v->encoding = STRING_INLINE_EDITED;
    return true;
}

const struct value_type string_type = {
    .name = "string",
    .encoding_name = string_encoding_name,
    .count = string_count,
    .memory = string_memory,
    .free = string_free,
    .copy = string_copy,
    .digest = string_digest,
    .save = string_save,
    .freeze = string_version_new,
    .version = string_version,
    .load = string_load,
};
