#include "engine/keyspace/event.h"

#include "engine/client/pubsub.h"

enum { EVENT_ALL = EVENT_NEW - 1 }; /* what "A" stands for */

/* The letter of each class, from the lowest bit up. */
static const char letters[] = "g$lshzxetdanocKEm";

static void publish(struct engine *engine, const char *kind, uint32_t db, struct slice suffix,
                    struct slice message) {
    struct buffer channel = {0};
    buffer_printf(&channel, "__%s@%u__:", kind, db);
    buffer_append(&channel, suffix);
    pubsub_publish(engine, buffer_slice(&channel), message, false);
    buffer_free(&channel);
}

void event_publish(struct engine *engine, uint32_t db, struct slice key, const char *event) {
    if (pubsub_name_count(engine->pubsub, SUBSCRIBE_CHANNEL) == 0 &&
        pubsub_name_count(engine->pubsub, SUBSCRIBE_PATTERN) == 0)
        return;
    uint32_t classes = engine->settings.notify_keyspace_events;
    if (classes & EVENT_TO_KEYSPACE) publish(engine, "keyspace", db, key, slice_of(event));
    if (classes & EVENT_TO_KEYEVENT) publish(engine, "keyevent", db, slice_of(event), key);
}

enum status event_classes_parse(void *field, struct slice text, struct error *err) {
    uint32_t classes = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *letter = memchr(letters, text.data[i], sizeof letters - 1);
        if (!letter && text.data[i] != 'A')
            return error_set(err, STATUS_INVALID, "Invalid event class character. Use 'A%s'.",
                             letters);
        classes |= letter ? 1U << (letter - letters) : EVENT_ALL;
    }
    *(uint32_t *)field = classes;
    return STATUS_OK;
}

void event_classes_format(const void *field, struct buffer *out) {
    uint32_t classes = *(const uint32_t *)field;
    if ((classes & EVENT_ALL) == EVENT_ALL) {
        buffer_append_u8(out, 'A');
        classes &= ~(uint32_t)EVENT_ALL;
    }
    for (size_t i = 0; letters[i]; i++)
        if (classes >> i & 1) buffer_append_u8(out, (uint8_t)letters[i]);
}
