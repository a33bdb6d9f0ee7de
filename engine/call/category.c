#include "engine/call/category.h"

#include "engine/call/command.h"

/* In the order of their bits. */
static const struct {
    const char *name;
    const char *group; /* whose commands are in it, unless they name their categories */
    unsigned flag;     /* that puts a command in it */
} categories[CATEGORY_COUNT] = {
    {"keyspace", .group = "generic"},
    {"read", .flag = CMD_READ},
    {"write", .flag = CMD_WRITE},
    {"set", .group = "set"},
    {"sortedset", .group = "sorted-set"},
    {"list", .group = "list"},
    {"hash", .group = "hash"},
    {"string", .group = "string"},
    {.name = "array"},
    {"bitmap", .group = "bitmap"},
    {"hyperloglog", .group = "hyperloglog"},
    {"geo", .group = "geo"},
    {"stream", .group = "stream"},
    {"pubsub", .flag = CMD_PUBSUB},
    {"admin", .flag = CMD_ADMIN},
    {"fast", .flag = CMD_FAST},
    {.name = "slow"},
    {"blocking", .flag = CMD_BLOCKING},
    {"dangerous", .flag = CMD_ADMIN},
    {"connection", .group = "connection"},
    {"transaction", .group = "transactions"},
    {"scripting", .group = "scripting"},
};

const char *category_name(unsigned bit) {
    return categories[bit].name;
}

unsigned category_named(struct slice name) {
    for (unsigned bit = 0; bit < CATEGORY_COUNT; bit++)
        if (slice_is(name, categories[bit].name)) return 1U << bit;
    return 0;
}

unsigned categories_of(const struct command *row, const char *group,
                       const struct command *container_row) {
    unsigned found = row->categories | (container_row ? container_row->categories : 0);
    bool goes_by_group = !found && row->run;
    for (unsigned bit = 0; bit < CATEGORY_COUNT; bit++) {
        const char *its_group = categories[bit].group;
        if (row->flags & categories[bit].flag ||
            (goes_by_group && its_group && strcmp(its_group, group) == 0))
            found |= 1U << bit;
    }
    if (!(found & CATEGORY_FAST)) found |= CATEGORY_SLOW;
    /* Allowing @read must not allow running code. */
    return found & CATEGORY_SCRIPTING ? found & ~(unsigned)CATEGORY_READ : found;
}
