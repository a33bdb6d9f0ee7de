/* Publishes keyspace notifications. */
#pragma once

#include "engine/core/event_class.h"

struct engine;

/* Says that the next event, which is a hash's, is also about `count` fields that are `step` apart.
 */
void event_note_subkeys(struct engine *engine, const struct slice *names, size_t count,
                        size_t step);
/* Publishes the event. The caller has checked that notify-keyspace-events selects its class. */
void event_publish(struct engine *engine, uint32_t db, struct slice key, const char *event);
