#include "engine/core/event_class.h"

enum { EVENT_ALL = EVENT_NEW - 1 }; /* what "A" stands for */

/* The letter of each class, from the lowest bit up. */
static const char letters[] = "g$lshzxetdanocKEmSTIV";

enum status event_classes_parse(void *field, struct slice text, struct error *err) {
    uint32_t classes = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *letter = memchr(letters, text.data[i], sizeof letters - 1);
        if (!letter && text.data[i] != 'A')
            return error_set(err, STATUS_INVALID,
                             "Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.");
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
