/* The classes of keyspace notifications, as `notify-keyspace-events` chooses among them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum event_class {
    EVENT_GENERIC = 1 << 0,
    EVENT_STRING = 1 << 1,
    EVENT_LIST = 1 << 2,
    EVENT_SET = 1 << 3,
    EVENT_HASH = 1 << 4,
    EVENT_ZSET = 1 << 5,
    EVENT_EXPIRED = 1 << 6,
    EVENT_EVICTED = 1 << 7,
    EVENT_STREAM = 1 << 8,
    EVENT_MODULE = 1 << 9, /* Accepted as part of "A"; cairn has no such values. */
    EVENT_ARRAY = 1 << 10, /* The same. */
    EVENT_NEW = 1 << 11,
    EVENT_OVERWRITTEN = 1 << 12,
    EVENT_TYPE_CHANGED = 1 << 13,
    EVENT_TO_KEYSPACE = 1 << 14,
    EVENT_TO_KEYEVENT = 1 << 15,
    EVENT_MISS = 1 << 16,
    /* These four also tell which fields of a hash an event is about. */
    EVENT_TO_SUBKEYSPACE = 1 << 17,
    EVENT_TO_SUBKEYEVENT = 1 << 18,
    EVENT_TO_SUBKEYSPACE_ITEM = 1 << 19,
    EVENT_TO_SUBKEYSPACE_EVENT = 1 << 20,
    EVENT_TO_ANY_SUBKEY = 15 << 17,
};

/* The setting's text form; `field` is a uint32_t. */
enum status event_classes_parse(void *field, struct slice text, struct error *err);
void event_classes_format(const void *field, struct buffer *out);
