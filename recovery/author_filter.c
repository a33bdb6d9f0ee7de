#include "recovery/author_filter.h"

#include "base/text.h"

static void add(struct buffer *list, const char *text) {
    *ARRAY_PUSH(list, struct slice) = slice_prefix(slice_of(text), AUTHOR_TEXT_MAX);
}

void author_filter_add_client(struct author_filter *f, const char *client) {
    add(&f->clients, client);
}

void author_filter_add_user(struct author_filter *f, const char *user) {
    add(&f->users, user);
}

void author_filter_free(struct author_filter *f) {
    buffer_free(&f->clients);
    buffer_free(&f->users);
}

static struct slice without_port(struct slice address) {
    const uint8_t *colon = address.size ? memrchr(address.data, ':', address.size) : NULL;
    return colon ? slice_prefix(address, (size_t)(colon - address.data)) : address;
}

struct slice author_host(const struct author *author) {
    struct slice host = without_port(author->address);
    bool has_brackets = host.size > 2 && host.data[0] == '[' && host.data[host.size - 1] == ']';
    return has_brackets ? slice_make(host.data + 1, host.size - 2) : host;
}

bool author_has_port(const struct author *author) {
    struct slice port = slice_after(author->address, without_port(author->address).size);
    return port.size > 0 && !slice_equal(port, SLICE(":0"));
}

/* An empty text is in no list, so that an unset shell variable selects nothing. */
static bool has(const struct buffer *list, struct slice text) {
    for (size_t i = 0; text.size > 0 && i < ARRAY_COUNT(list, struct slice); i++)
        if (slice_equal(ARRAY_ITEMS(list, struct slice)[i], text)) return true;
    return false;
}

static bool has_client(const struct buffer *list, const struct author *a) {
    return has(list, a->name) || has(list, a->address) || has(list, without_port(a->address)) ||
           has(list, author_host(a)) ||
           (a->kind > AUTHOR_CLIENT && has(list, slice_of(author_kind_name(a->kind))));
}

bool author_filter_accepts(const struct author_filter *f, const struct author *author) {
    return (f->clients.size == 0 || has_client(&f->clients, author)) &&
           (f->users.size == 0 || has(&f->users, author->user));
}

void author_append_text(struct buffer *out, const struct author *author) {
    static const char *const labels[] = {"user=", "name=", "addr="};
    const struct slice texts[] = {author->user, author->name, author->address};
    size_t start = out->size;
    if (author->kind > AUTHOR_CLIENT) buffer_append(out, slice_of(author_kind_name(author->kind)));
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (texts[i].size == 0) continue;
        if (out->size > start) buffer_append_u8(out, ' ');
        buffer_append(out, slice_of(labels[i]));
        text_append_word(out, texts[i]);
    }
}
