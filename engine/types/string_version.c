#include "engine/types/string_version.h"

#include "engine/struct/paged_string.h"
#include "engine/types/string_value.h"

enum { PAGE_BYTES = PAGED_STRING_PAGE_SIZE };

struct string_version {
    struct version base;
    struct paged_string *live, *old;
    size_t saved, size; /* in bytes */
    uint8_t is_old[];   /* a bit for each page: whether `old` has it */
};

static bool is_old(const struct string_version *v, size_t page) {
    return v->is_old[page / 8] >> page % 8 & 1;
}

static struct paged_run page_of(const struct string_version *v, size_t page) {
    size_t offset = page * PAGE_BYTES;
    return paged_string_run(is_old(v, page) ? v->old : v->live, offset,
                            MIN(offset + PAGE_BYTES, v->size));
}

void string_version_note(struct version *version, size_t offset, size_t size) {
    struct string_version *v = (struct string_version *)version;
    int64_t *account = data_charge_to(version->account);
    size_t end = MIN(offset + size, v->size);
    for (size_t page = MAX(offset, v->saved) / PAGE_BYTES; page * PAGE_BYTES < end; page++) {
        if (is_old(v, page)) continue;
        struct paged_run run = page_of(v, page);
        if (run.data) paged_string_write(v->old, page * PAGE_BYTES, slice_make(run.data, run.size));
        v->is_old[page / 8] |= (uint8_t)(1U << page % 8);
    }
    data_charge_to(account);
}

static bool save(struct version *base, size_t budget, struct buffer *out) {
    struct string_version *v = (struct string_version *)base;
    size_t start = out->size;
    string_save_paged_start(v->size, out);
    do {
        struct paged_run run = page_of(v, v->saved / PAGE_BYTES);
        string_save_run(v->saved, run, out);
        v->saved += run.size;
    } while (v->saved < v->size && out->size - start < budget);
    return v->saved == v->size;
}

static void free_version(struct version *base) {
    struct string_version *v = (struct string_version *)base;
    *paged_string_version(v->live) = NULL;
    paged_string_free(v->old);
    data_free(v);
}

static const struct version_type type = {.save = save, .free = free_version};

/* A packed string is small and never changes, so its version is a copy that it knows nothing of. */
struct packed_version {
    struct version base;
    struct value copy;
    struct save_cursor at;
};

static bool save_packed(struct version *base, size_t budget, struct buffer *out) {
    struct packed_version *v = (struct packed_version *)base;
    return string_type.save(&v->copy, &v->at, budget, out);
}

static void free_packed(struct version *base) {
    value_free(&((struct packed_version *)base)->copy);
    data_free(base);
}

static struct version *packed_version_new(const struct value *string,
                                          const struct save_cursor *at) {
    static const struct version_type packed_type = {.save = save_packed, .free = free_packed};
    struct packed_version *v = data_alloc(sizeof *v);
    *v = (struct packed_version){version_make(&packed_type), string_type.copy(string, NULL), *at};
    return &v->base;
}

struct version *string_version_new(const struct value *string, const struct save_cursor *at) {
    if (string->encoding == STRING_PACKED) return packed_version_new(string, at);
    size_t size = string_size(string);
    struct string_version *v = data_zalloc(sizeof *v + size / PAGE_BYTES / 8 + 1);
    v->base = version_make(&type);
    v->live = string->object;
    v->old = paged_string_new();
    v->saved = at->done;
    v->size = size;
    paged_string_grow(v->old, size);
    return *paged_string_version(v->live) = &v->base;
}
