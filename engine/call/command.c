#include "engine/call/command.h"

#include "base/integer.h"

bool command_keys_move(const struct command *c) {
    for (size_t i = 0; i < command_key_spec_count(c); i++)
        if (c->keys[i].search != KEY_SEARCH_RANGE) return true;
    return false;
}

struct slice command_shown_argument(const struct command *c, const struct slice *argv,
                                    size_t index) {
    return c->is_secret && index > 0 && c->is_secret(argv, index) ? SLICE("(redacted)")
                                                                  : argv[index];
}

void key_list_add(struct key_list *keys, size_t index, unsigned access) {
    *ARRAY_PUSH(&keys->uses, struct key_use) = (struct key_use){index, access};
}

static void add_range(struct key_list *keys, const struct key_spec *spec) {
    size_t last = spec->last < 0 ? keys->argc - (size_t)-spec->last : (size_t)spec->last;
    for (size_t at = (size_t)spec->first; at <= last && at < keys->argc; at += (size_t)spec->step)
        key_list_add(keys, at, spec->access);
}

/* Returns false if the count is wrong. */
static bool add_counted(struct key_list *keys, const struct key_spec *spec) {
    size_t first = (size_t)spec->first + 1, step = (size_t)spec->step;
    int64_t count;
    if (first > keys->argc || !parse_int64(keys->argv[spec->first], &count) || count < 0 ||
        (uint64_t)count > (keys->argc - first) / step)
        return false;
    for (size_t i = 0; i < (size_t)count; i++) key_list_add(keys, first + i * step, spec->access);
    return true;
}

static bool add_specified(struct key_list *keys) {
    for (size_t i = 0; i < command_key_spec_count(keys->command); i++) {
        const struct key_spec *spec = &keys->command->keys[i];
        if (spec->search == KEY_SEARCH_RANGE) add_range(keys, spec);
        if (spec->search == KEY_SEARCH_COUNTED && !add_counted(keys, spec)) return false;
    }
    return true;
}

size_t key_list_find(struct key_list *keys, const struct command *c, const struct slice *argv,
                     size_t argc) {
    *keys = (struct key_list){.command = c, .argv = argv, .argc = argc, .uses = keys->uses};
    keys->uses.size = 0;
    if (!c || !command_arity_fits(c, argc)) return 0;
    if (c->find_keys)
        c->find_keys(keys);
    else if (!add_specified(keys))
        return 0;
    return ARRAY_COUNT(&keys->uses, struct key_use);
}

void key_list_free(struct key_list *keys) {
    buffer_free(&keys->uses);
}
