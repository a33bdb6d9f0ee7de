#include "engine/call/command.h"

#include "engine/base/integer.h"

bool command_find_keys(const struct command *c, const struct slice *argv, size_t argc,
                       struct buffer *indexes) {
    if (c->find_keys) {
        c->find_keys(argv, argc, indexes);
        return true;
    }
    struct key_spec keys = c->keys;
    size_t last = keys.last < 0 ? argc - (size_t)-keys.last : (size_t)keys.last;
    for (size_t at = (size_t)keys.first; at && at <= last && at < argc; at += (size_t)keys.step)
        *ARRAY_PUSH(indexes, size_t) = at;
    if (!keys.count_at) return true;

    size_t first = (size_t)keys.count_at + 1, step = (size_t)keys.count_step;
    int64_t count;
    if (first > argc || !parse_int64(argv[keys.count_at], &count) || count < 0 ||
        (uint64_t)count > (argc - first) / step)
        return false;
    for (size_t i = 0; i < (size_t)count; i++) *ARRAY_PUSH(indexes, size_t) = first + i * step;
    return true;
}

size_t key_list_find(struct key_list *keys, const struct command *c, const struct slice *argv,
                     size_t argc) {
    keys->argv = argv;
    keys->indexes.size = 0;
    bool fits =
        c && command_arity_fits(c, argc) && command_find_keys(c, argv, argc, &keys->indexes);
    return fits ? ARRAY_COUNT(&keys->indexes, size_t) : 0;
}

void key_list_free(struct key_list *keys) {
    buffer_free(&keys->indexes);
}
