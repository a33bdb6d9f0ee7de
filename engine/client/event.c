#include "engine/client/event.h"

#include "engine/client/pubsub.h"

enum { KEPT_SUBKEY_BYTES = 64 * 1024 };

void event_note_subkeys(struct engine *engine, const struct slice *names, size_t count,
                        size_t step) {
    uint32_t classes = engine->settings.notify_keyspace_events;
    if (LIKELY(!(classes & EVENT_TO_ANY_SUBKEY)) || !(classes & EVENT_HASH)) return;
    for (size_t i = 0; i < count; i++) buffer_append_sized(&engine->event_subkeys, names[i * step]);
}

/* One event on its way to the channels of one database. */
struct notice {
    struct engine *engine;
    uint32_t db;
    struct slice key, event;
};

static void publish(const struct notice *n, const char *kind, struct slice suffix,
                    struct slice message) {
    struct buffer channel = {0};
    buffer_printf(&channel, "__%s@%u__:", kind, n->db);
    buffer_append(&channel, suffix);
    pubsub_publish(n->engine, buffer_slice(&channel), message, false);
    buffer_free(&channel);
}

/* Good until the next use of `room`. */
static struct slice join(struct buffer *room, struct slice a, uint8_t separator, struct slice b) {
    room->size = 0;
    buffer_append(room, a);
    buffer_append_u8(room, separator);
    buffer_append(room, b);
    return buffer_slice(room);
}

static void append_with_size(struct buffer *out, struct slice name) {
    buffer_printf(out, "%zu:", name.size);
    buffer_append(out, name);
}

static void publish_subkeys(const struct notice *n, uint32_t classes, struct slice subkeys) {
    struct buffer list = {0}, key = {0}, room = {0};
    for (struct cursor in = cursor_over(subkeys); in.left;) {
        if (list.size) buffer_append_u8(&list, ',');
        append_with_size(&list, cursor_sized(&in));
    }
    append_with_size(&key, n->key);
    struct slice names = buffer_slice(&list);
    if (classes & EVENT_TO_SUBKEYSPACE)
        publish(n, "subkeyspace", n->key, join(&room, n->event, '|', names));
    if (classes & EVENT_TO_SUBKEYEVENT)
        publish(n, "subkeyevent", n->event, join(&room, buffer_slice(&key), '|', names));
    /* A line feed in the key would make the channel ambiguous. */
    if (classes & EVENT_TO_SUBKEYSPACE_ITEM && !memchr(key.data, '\n', key.size))
        for (struct cursor in = cursor_over(subkeys); in.left;)
            publish(n, "subkeyspaceitem", join(&room, n->key, '\n', cursor_sized(&in)), n->event);
    if (classes & EVENT_TO_SUBKEYSPACE_EVENT)
        publish(n, "subkeyspaceevent", join(&room, n->event, '|', n->key), names);
    buffer_free(&list);
    buffer_free(&key);
    buffer_free(&room);
}

void event_publish(struct engine *engine, uint32_t db, struct slice key, const char *event) {
    if (pubsub_name_count(engine->pubsub, SUBSCRIBE_CHANNEL) > 0 ||
        pubsub_name_count(engine->pubsub, SUBSCRIBE_PATTERN) > 0) {
        struct notice n = {engine, db, key, slice_of(event)};
        uint32_t classes = engine->settings.notify_keyspace_events;
        if (classes & EVENT_TO_KEYSPACE) publish(&n, "keyspace", key, n.event);
        if (classes & EVENT_TO_KEYEVENT) publish(&n, "keyevent", n.event, key);
        if (engine->event_subkeys.size)
            publish_subkeys(&n, classes, buffer_slice(&engine->event_subkeys));
    }
    buffer_reset(&engine->event_subkeys, KEPT_SUBKEY_BYTES);
}
