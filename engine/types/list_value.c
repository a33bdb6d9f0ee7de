#include "engine/types/list_value.h"

void list_push(struct value *list, enum list_end end, const struct slice *texts, size_t count,
               const struct value_env *env) {
    struct quicklist *edited = list->object;
    quicklist_push(&edited, list_limits(env), end, texts, count);
    list->object = edited;
}

void list_drop(struct value *list, enum list_end end, size_t count, const struct value_env *env) {
    struct quicklist *edited = list->object;
    quicklist_drop(&edited, list_limits(env), end, count);
    list->object = edited;
}

void list_rotate(struct value *list, enum list_end from, enum list_end to,
                 const struct value_env *env) {
    struct quicklist *edited = list->object;
    quicklist_rotate(&edited, list_limits(env), from, to);
    list->object = edited;
}

void list_expect(struct value *list, struct slice text, const struct value_env *env) {
    struct quicklist *edited = list->object;
    quicklist_expect(&edited, list_limits(env), text);
    list->object = edited;
}

void list_insert(struct value *list, size_t pivot, enum list_end side, struct slice text,
                 const struct value_env *env) {
    struct quicklist *edited = list->object;
    quicklist_insert(&edited, list_limits(env), pivot, side, text);
    list->object = edited;
}

void list_replace(struct value *list, size_t index, struct slice text,
                  const struct value_env *env) {
    struct quicklist *edited = list->object;
    quicklist_replace(&edited, list_limits(env), index, text);
    list->object = edited;
}

size_t list_remove(struct value *list, enum list_end from, struct slice text, size_t most,
                   const struct value_env *env) {
    struct quicklist *edited = list->object;
    size_t removed = quicklist_remove(&edited, list_limits(env), from, text, most);
    list->object = edited;
    return removed;
}

static const char *list_encoding_name(const struct value *list) {
    return quicklist_has_spine(list->object) ? "quicklist" : "listpack";
}

static size_t list_memory(const struct value *list) {
    return quicklist_memory(list->object);
}

static void list_free(struct value *list) {
    quicklist_free(list->object);
}

static struct value list_copy(const struct value *list, const struct value_env *env) {
    (void)env;
    return (struct value){.object = quicklist_copy(list->object), .type = TYPE_LIST};
}

static uint64_t list_digest(const struct value *list) {
    struct quicklist_reader reader = quicklist_reader_from(list->object, LIST_HEAD);
    struct integer_text digits;
    uint64_t digest = 0;
    for (size_t left = list_count(list); left > 0; left--)
        digest = digest_bytes(digest, element_text(quicklist_read(&reader), &digits));
    quicklist_reader_close(&reader);
    return digest;
}

static bool list_save(const struct value *list, struct save_cursor *at, size_t budget,
                      struct buffer *out) {
    size_t start = out->size, node_count = quicklist_node_count(list->object);
    struct buffer scratch = {0};
    if (at->done == 0) buffer_append_u8(out, quicklist_has_spine(list->object));
    do buffer_append_sized(out, list_node_read(quicklist_node(list->object, at->done++), &scratch));
    while (at->done < node_count && out->size - start < budget);
    buffer_free(&scratch);
    return at->done == node_count;
}

static struct version *list_freeze(const struct value *list, const struct save_cursor *at) {
    return quicklist_freeze(list->object, at->done);
}

static struct version *list_version(const struct value *list) {
    return quicklist_version(list->object);
}

static struct list_node *load_node(struct cursor *in) {
    struct slice elements = cursor_sized(in);
    size_t count;
    if (elements.size > UINT32_MAX || !element_check(elements, &count)) return NULL;
    return count > 0 && count <= LIST_NODE_MAX_COUNT ? list_node_of(elements, count) : NULL;
}

static bool list_load(struct value *list, struct cursor *in, size_t size_hint,
                      const struct value_env *env) {
    (void)size_hint;
    struct quicklist *loaded = list->object;
    if (!loaded) {
        uint8_t has_spine = cursor_u8(in);
        if (has_spine > 1) return false;
        if (has_spine) loaded = quicklist_new();
    }
    struct list_node *node;
    do {
        node = load_node(in);
        if (node && loaded)
            quicklist_append_node(&loaded, list_limits(env), node);
        else if (node)
            loaded = quicklist_of_node(node);
    } while (node && in->left > 0);
    *list = (struct value){.object = loaded, .type = TYPE_LIST};
    return node != NULL;
}

const struct value_type list_type = {
    .name = "list",
    .encoding_name = list_encoding_name,
    .count = list_count,
    .memory = list_memory,
    .free = list_free,
    .copy = list_copy,
    .digest = list_digest,
    .save = list_save,
    .freeze = list_freeze,
    .version = list_version,
    .load = list_load,
};
