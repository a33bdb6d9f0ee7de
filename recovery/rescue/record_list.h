/* Logged commands that a report lists. All zeros is an empty list. */
#pragma once

#include "engine/engine.h"

enum { RECORD_LIST_LIMIT = 10000 }; /* more are only counted */

struct listed_record {
    uint64_t lsn;
    uint32_t db;
    char *command; /* printable, with its arguments quoted and shortened */
    char *reply;   /* the error that it gave, or NULL */
};

struct record_list {
    uint64_t count;
    struct buffer items; /* of struct listed_record */
};

/* `reply` is empty for a record that did not fail. */
void record_list_add(struct record_list *list, const struct engine *engine,
                     const struct record *record, struct slice reply);
void record_list_free(struct record_list *list);
